"""The names and lines that are read in a live process, beside those of its own rundown."""

import subprocess
from collections import Counter

import pytest
from harness import NTRACE, ROOT
from stuck import RUNTIMES, Setup

LARGE = ROOT / "out/dotnet/bin/Large/release/Large.dll"
LIVE_NAMES = NTRACE.parent / "tests/live_names"
DEAD_NAMES = NTRACE.parent / "tests/dead_names"
# It has a PDB within it, and thousands of methods.
FSHARP = Setup("8").program.with_name("FSharp.Core.dll")


def record(box, *command, env=None):
    """Starts a program, and takes its rundown into large.nettrace."""
    process = box.start(*command, env=env, stdin=subprocess.PIPE)
    pid = process.ready()
    events = "--providers", "Microsoft-Windows-DotNETRuntime:0:0", "--rundown", "true"
    box.ntrace("collect", "-p", pid, *events, "--duration", "1ms", "-o", "large.nettrace")
    return process


def rows_of(tool):
    """One for each method. The tool's source in tests/tools has the columns."""
    return [row.split("\t") for row in tool.finish().out.splitlines() if row != "ready"]


@pytest.mark.parametrize(
    "runtime", [pytest.param(r, marks=[pytest.mark.heavy] * (r != "10")) for r in RUNTIMES]
)
def test_names_agree_with_a_rundown_in_life_and_after_a_kill(box, runtime):
    process = record(box, RUNTIMES[runtime], LARGE, FSHARP)
    rows = rows_of(box.start(LIVE_NAMES, process.pid, "large.nettrace"))
    assert not [row for row in rows if row[0] == "wrong"]
    missing = [row for row in rows if row[0] == "missing"]
    assert len(missing) <= len(rows) / 1000, missing
    # Only a rundown tells of a method that the JIT optimized at once, as it does for tail calls.
    assert len([row for row in rows if row[0] == "unmarked"]) < len(rows) / 500
    kinds = Counter((code, lines) for _, code, lines, *_ in rows)
    assert kinds["precompiled", "none"] > 10_000 and kinds["jit", "lines"] > 1_000

    reader = box.start(DEAD_NAMES, process.pid, "large.nettrace", stdin=subprocess.PIPE)
    reader.expect("ready\n")
    process.kill()
    process.wait()
    reader.communicate(b"\n")
    rows = rows_of(reader)
    assert not [row for row in rows if row[0] == "wrong"]
    # The names of dynamic methods die with the process, and those of emitted types are never read.
    missing = {name for verdict, code, name, _ in rows if verdict != "right" and code != "dynamic"}
    assert missing == {"Emitted!Made.Proxy.Call"}
    assert len(rows) > 50_000
