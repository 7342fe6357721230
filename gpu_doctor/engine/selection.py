"""Which checks run: the level, --only, --skip and --require."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

from gpu_doctor.core.errors import InputError
from gpu_doctor.core.results import Finding, Level, Status
from gpu_doctor.engine.catalog import Catalog
from gpu_doctor.engine.check import Check, Measurements


def matches(check_id: str, globs: Iterable[str]) -> bool:
    """A family's bare name stands for all of it."""
    return any(fnmatchcase(check_id, glob.lower()) or check_id.startswith(f"{glob.lower()}.") for glob in globs)


@dataclass(frozen=True)
class Selection:
    level: Level = Level.STANDARD
    only: Sequence[str] = ()
    skip: Sequence[str] = ()
    require: Sequence[str] = ()

    def validate(self, ids: Sequence[str], catalog: Catalog) -> None:
        for option in ("only", "skip", "require"):
            for glob in getattr(self, option):
                if not any(matches(check_id, [glob]) for check_id in ids):
                    why = catalog.errors[0].message if catalog.errors else "see `gpu-doctor list`"
                    raise InputError(f"--{option} {glob!r} matches no check of this command; {why}")

    def exclusion(self, check: Check) -> str | None:
        """Why the check was not asked for, if it was not."""
        if self.only and not matches(check.id, self.only):
            return "left out by --only"
        if matches(check.id, self.skip):
            return "left out by --skip"
        if not self.level.includes(check.level):
            return f"runs at --level {check.level}"
        return None

    def divide(self, checks: Sequence[Check]) -> tuple[list[Check], dict[str, str]]:
        """The checks to run, with their prerequisites, and the reason for leaving out each of the others."""
        by_id = {check.id: check for check in checks}

        def with_prerequisites(check: Check) -> set[str]:
            return {check.id}.union(*(with_prerequisites(by_id[need]) for need in check.needs))

        selection, excluded, wanted = self._with_verdicts(checks), {}, set()
        for check in checks:
            group = with_prerequisites(check)
            above = [by_id[other].level for other in sorted(group) if not self.level.includes(by_id[other].level)]
            if reason := selection.exclusion(check) or (f"runs at --level {above[0]}" if above else None):
                excluded[check.id] = reason
            else:
                wanted |= group
        running = [check for check in checks if check.id in wanted]
        return running, {check_id: reason for check_id, reason in excluded.items() if check_id not in wanted}

    def _with_verdicts(self, checks: Sequence[Check]) -> Selection:
        """--only must not part a measurement from the checks of its family that judge it."""
        families = {check.id.partition(".")[0] for check in checks if matches(check.id, self.only)}
        verdicts = [each.id for each in checks if each.takes(Measurements) and each.id.partition(".")[0] in families]
        return replace(self, only=(*self.only, *verdicts))

    def mark_required(self, finding: Finding) -> Finding:
        if finding.status is Status.SKIP and matches(finding.id, self.require):
            return replace(finding, required=True, message=f"required, but did not run: {finding.message}")
        return finding
