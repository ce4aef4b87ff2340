"""Tools that scripts/setup may have had to leave out. A test that needs one is then skipped, but
in CI it fails."""

import os
import re
import shutil
import subprocess

import pytest
from harness import TOOLS

NOT_INSTALLED = "is not installed, because"


def skip(name, why):
    assert not os.environ.get("CI"), f"{name} is missing"
    pytest.skip(f"{name} {NOT_INSTALLED} {why}")


def from_conda(path):
    if not path.exists():
        skip(path.name, "it comes from conda-forge, and there is no micromamba")
    return path


def find_actionlint():
    return from_conda(TOOLS / "actionlint-1.7.12/bin/actionlint")


def find_node():
    """Node.js 20 or later: the system's, or else the one that scripts/setup installed."""
    found = shutil.which("node")
    if found and re.match(rb"v[2-9]\d\.", subprocess.check_output([found, "--version"])):
        return found
    return from_conda(TOOLS / "nodejs-20/bin/node")


def need_browser(name):
    if not shutil.which({"firefox": "firefox-esr"}.get(name, name)):
        skip(name, "apt does not have it on this system")
