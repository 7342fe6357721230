"""Says whether a GPU node or a codebase is ready for PyTorch on NVIDIA and AMD, and what to fix."""

__version__ = "0.1.0"
