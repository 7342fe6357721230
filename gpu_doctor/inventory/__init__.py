"""Reads a System into facts about the GPUs, the host and the Python stack, without root and without torch."""
