"""The data tables that ship with the package."""

import functools
import re
from pathlib import Path
from typing import Any


@functools.cache
def load_table(beside: str, name: str) -> Any:
    """The YAML file `name` in the folder of the module file `beside`."""
    import yaml

    loader = yaml.CSafeLoader if yaml.__with_libyaml__ else yaml.SafeLoader
    return yaml.load(Path(beside).with_name(name).read_bytes(), loader)


def version_key(version: str) -> tuple[int, ...]:
    """The leading numbers of a version, for ordering: "2.14.1+cu130" gives (2, 14, 1)."""
    match = re.match(r"\d{1,9}(?:\.\d{1,9})*", version)
    return tuple(map(int, match[0].split("."))) if match else ()
