"""The built-in checks, by family. They are loaded just as plugins are."""

_MODULES = """
    image gpu health health_links kernel_log host rdma
    stack conflicts extension_files gpu_code linkage driver_libraries variables image_driver
    eager compile_setup compile multi
    bench.kernels bench.models bench.links bench.sustained bench.verdicts tune tune_files tuning
"""
CHECKS = [f"{__name__}.{module}" for module in _MODULES.split()]
