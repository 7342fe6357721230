"""The examples in the docs work as they are printed."""

import re
import subprocess
import sys

from machines import ROOT, doctor, write

from gpu_doctor.core.config import Timeouts, parse_config


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


def test_the_config_example_shows_the_defaults():
    config = parse_config(blocks("configuration.md", "yaml")[0].encode())
    assert (config.timeouts, config.expect_gpus, len(config.waivers)) == (Timeouts(), 8, 2)


def test_the_plugin_examples(machine):
    checks, rules = (
        write(machine.folder / f"{number}.py", code) for number, code in enumerate(blocks("plugins.md", "python"))
    )
    assert machine.check("--allow-cpu", "--plugin", checks, "--only", "site")["site.sum"]["status"] == "pass"
    write(machine.folder / "k.cu", "void f() { fast_copy(a); }\n" + blocks("audit.md", "cpp")[0])
    run = doctor("audit", "k.cu", "--plugin", rules, "--json", "-", cwd=machine.folder)
    assert (run["audit.site-fast-copy"]["message"], run["audit.inline-ptx"]["waiver"]) == (
        "fast_copy of a",
        "built for NVIDIA only",
    )


def test_the_table_of_checks_is_current():
    assert (
        subprocess.check_output([sys.executable, ROOT / "tools/check_table.py"], text=True)
        == (ROOT / "docs/checks.md").read_text()
    )
