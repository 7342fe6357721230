"""A script that prints where this Python keeps its packages, without importing any of them."""

import os
import sys

if sys.path and os.path.realpath(sys.path[0]) == os.path.dirname(os.path.realpath(__file__)):
    del sys.path[0]

import importlib.util
import json
import sysconfig

torch_spec = importlib.util.find_spec("torch")
scheme = "posix_prefix"  # as Triton does, because Debian's default scheme points under /usr/local
description = {
    "version": ".".join(map(str, sys.version_info[:3])),
    "path": [os.path.abspath(folder) for folder in sys.path],
    # A leftover folder with no __init__.py imports as an empty namespace.
    "torch": os.path.dirname(torch_spec.origin) if torch_spec and torch_spec.origin else None,
    "include": sysconfig.get_path("include", scheme),
    "externally_managed": sys.prefix == sys.base_prefix
    and os.path.exists(os.path.join(sysconfig.get_path("stdlib"), "EXTERNALLY-MANAGED")),
}
print(sys.argv[1] + json.dumps(description))
