"""Opens a page in headless Chromium and evaluates an expression in it."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
needs_chromium = pytest.mark.skipif(not CHROMIUM, reason="no Chromium")


def chromium(folder, *arguments):
    flags = [
        "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
        "--disable-component-update", "--disable-sync", f"--user-data-dir={folder / 'profile'}",
        *(["--no-sandbox"] if os.geteuid() == 0 else []),
    ]  # fmt: skip
    return subprocess.run(
        [CHROMIUM, *flags, *arguments], capture_output=True, text=True, timeout=120, check=True
    ).stdout


def evaluate(page, expression, width=1200, dark=False):
    """The page goes in a frame, since Chromium's window cannot be as narrow as a phone."""
    script = f"document.body.textContent = JSON.stringify((document => ({expression}))(frames[0].document))"
    frame = page.with_name("frame.html")
    frame.write_text(
        f'<body><iframe src="{page.name}" width={width} height=800 onload="{html.escape(script)}"></iframe>'
    )
    scheme = f"--blink-settings=preferredColorScheme={int(not dark)}"
    dom = chromium(page.parent, "--allow-file-access-from-files", scheme, "--dump-dom", frame.as_uri())
    return json.loads(html.unescape(re.search(r"<body>(.*)</body>", dom, re.DOTALL)[1]))
