"""The built-in audit rules, by family. They are loaded just as plugins are."""

_FAMILIES = """api headers signatures assembly lane_masks warp_width guards kernels dialect definitions numerics
    runtime python_cuda triton packages build_flags deployment"""
AUDIT_RULES = [f"{__name__}.{family}" for family in _FAMILIES.split()]
