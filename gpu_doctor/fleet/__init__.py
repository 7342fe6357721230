"""Saved runs, merged and compared."""
