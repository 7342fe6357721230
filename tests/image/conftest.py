import itertools

import pytest
from images import judge, oci, system


@pytest.fixture(autouse=True)
def no_user_state(tmp_path, monkeypatch):
    for name in ("XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_RUNTIME_DIR", "DOCKER_CONFIG"):
        monkeypatch.setenv(name, str(tmp_path / "state"))
    monkeypatch.delenv("REGISTRY_AUTH_FILE", raising=False)


@pytest.fixture
def gate(tmp_path):
    """Judges a small Linux with these layers on top."""
    numbers = itertools.count()

    def run(*layers, on="h100", driver=None, packages=(), python=None, base=None, **settings):
        layout = oci(tmp_path / f"image{next(numbers)}", base or system(), *layers, **settings)
        return judge(layout, on, driver, packages=packages, python=python)

    return run
