import contextlib
from collections.abc import Iterator


class InputError(Exception):
    """A bad argument, config file or input. The command prints the message as one line and exits 2."""


@contextlib.contextmanager
def refusing_damaged_runs() -> Iterator[None]:
    """A saved run's summary, devices and parameters are free-form, so damage to them shows only when they are used."""
    from jinja2 import UndefinedError

    try:
        yield
    except (LookupError, TypeError, AttributeError, ValueError, ArithmeticError, UndefinedError) as error:
        raise InputError(f"a saved run is not as gpu-doctor wrote it: {error!r:.200}") from error
