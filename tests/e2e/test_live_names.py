"""The names and lines that are read in a live process, beside those of its own rundown."""

import subprocess
from collections import Counter

import pytest
from harness import NTRACE, ROOT
from stuck import RUNTIMES, Setup

LARGE = ROOT / "out/dotnet/bin/Large/release/Large.dll"
LIVE_NAMES = NTRACE.parent / "tests/live_names"
# It has a PDB within it, and thousands of methods.
FSHARP = Setup("8").program.with_name("FSharp.Core.dll")


def compare(box, *command, env=None):
    """A row for each method; tests/tools/live_names.c has the columns."""
    process = box.start(*command, env=env, stdin=subprocess.PIPE)
    pid = process.ready()
    events = "--providers", "Microsoft-Windows-DotNETRuntime:0:0", "--rundown", "true"
    box.ntrace("collect", "-p", pid, *events, "--duration", "1ms", "-o", "large.nettrace")
    rows = box.run(LIVE_NAMES, pid, "large.nettrace").out.splitlines()
    return [row.split("\t") for row in rows]


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_names_and_lines_agree_with_a_rundown(box, runtime):
    rows = compare(box, RUNTIMES[runtime], LARGE, FSHARP)
    assert not [row for row in rows if row[0] == "wrong"]
    missing = [row for row in rows if row[0] == "missing"]
    assert len(missing) <= len(rows) / 1000, missing
    # Only a rundown tells of a method that the JIT optimized at once, as it does for tail calls.
    assert len([row for row in rows if row[0] == "unmarked"]) < len(rows) / 500
    kinds = Counter((code, lines) for _, code, lines, *_ in rows)
    assert kinds["precompiled", "none"] > 10_000 and kinds["jit", "lines"] > 1_000
