"""The built-in checks, by family. They are loaded just as plugins are."""

NODE_CHECKS = [f"{__name__}.{family}" for family in ("gpu", "health", "stack", "eager", "compile", "bench", "tune")]
