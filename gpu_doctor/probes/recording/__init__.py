"""Goes first on PYTHONPATH while a command is recorded, so it holds nothing that could hide a module."""
