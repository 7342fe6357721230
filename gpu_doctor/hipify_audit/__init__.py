"""Reads source, build and deployment files for the audit. It runs none of them."""
