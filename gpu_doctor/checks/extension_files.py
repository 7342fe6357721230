"""Are the installed packages' libraries whole?"""

from __future__ import annotations

import shlex
from collections.abc import Iterator

from gpu_doctor.checks.fixes import pip_install
from gpu_doctor.core.wording import count, some
from gpu_doctor.inventory.packages import Package
from gpu_doctor.plugin import Outcome, Outcomes, Software, Stack, Tree, check, fail, ok, skip, warn


@check("stack.extension-files", needs="stack.torch-build")
def extension_files(stack: Stack, software: Software, files: Tree) -> Outcomes:
    """The installed packages' shared libraries are whole, and this user can read them.

    An install that ran out of disk leaves them empty or cut short. That fails for a package that needs torch, and
    warns otherwise. torch's own files are tested by importing it.
    """
    found = [*_damaged(stack, software), *_unreadable(stack, files)]
    return found or [ok("no library is damaged or unreadable") if software.owners else skip("no package has a library")]


def _damaged(stack: Stack, software: Software) -> Iterator[Outcome]:
    faults = dict.fromkeys(software.hollow, "is not a shared library")
    faults |= {each.path: f"is damaged: {each.binary.damage}" for each in software.in_use if each.binary.damage}
    by_package: dict[Package, list[str]] = {}
    for path in sorted(faults.keys() & software.owners.keys()):
        by_package.setdefault(software.owners[path], []).append(path)
    for package, (path, *others) in by_package.items():
        release = shlex.quote(f"{package.name}=={package.version}" if package.version else package.name)
        fix = pip_install(stack, f"--force-reinstall --no-deps {release}")
        message = f"{path} {faults[path]}" + (f"; likewise {count(len(others), 'other file')}" if others else "")
        yield (fail if "torch" in package.requires(False) else warn)(message, fix=fix, package=package.name, path=path)


def _unreadable(stack: Stack, files: Tree) -> Iterator[Outcome]:
    for site in dict.fromkeys(filter(None, map(files.resolve, stack.search_path))):
        paths = sorted(path for path in files.unreadable if path.startswith(f"{site}/"))
        if paths and site.endswith("-packages"):
            names = some((path[len(site) + 1 :] for path in paths), 3)
            message = f"{names} in {site} could not be read, and so not checked: {files.unreadable[paths[0]]}"
            yield warn(message, fix=f"chmod -R a+rX {shlex.quote(site)}  # as its owner", path=paths[0])
