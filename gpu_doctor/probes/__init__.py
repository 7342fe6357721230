"""Runs inside the examined Python (3.9+, torch 2.4+), which need not have the doctor installed."""
