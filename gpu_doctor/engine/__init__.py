"""The plugin interface, the runner, the probe launcher and known errors."""
