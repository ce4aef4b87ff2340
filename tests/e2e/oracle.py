"""What Microsoft's TraceEvent reads from a trace, through one process of tests/oracle."""

import atexit
import functools
import json
import os
import subprocess
from pathlib import Path

from harness import DOTNET, ROOT

ORACLE = ROOT / "out/dotnet/bin/Oracle/release/Oracle.dll"


@functools.cache
def _process():
    # Without diagnostics it is invisible to the tests that look for .NET processes.
    process = subprocess.Popen(
        [DOTNET["10"], ORACLE],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env={**os.environ, "DOTNET_EnableDiagnostics": "0"},
        text=True,
    )
    atexit.register(process.communicate)
    return process


def _ask(path, **request):
    process = _process()
    print(json.dumps({"path": str(Path(path).absolute()), **request}), file=process.stdin)
    process.stdin.flush()
    answer = process.stdout.readline()
    if not answer:
        _process.cache_clear()
        raise AssertionError(f"TraceEvent crashed on {path}, or scripts/setup has not been run")
    return json.loads(answer)


def judge(path):
    """A dict of: opens, error, events, events_lost, samples, named_frames (None without samples),
    dc_end_complete, sealed, pid, start, gc_starts, exceptions, providers {name: events},
    marks [{label, time_ms}] and methods {"Type.Method(args)": {self, total}}."""
    verdict = _ask(path)
    del verdict["selected"]
    return verdict


def events_of(path, provider):
    """That provider's events in time order: [{name, id, time_ms, thread, payload}]."""
    verdict = _ask(path, provider=provider)
    assert verdict["opens"], verdict["error"]
    return verdict["selected"]


def _assert_opens_with_names(path):
    verdict = judge(path)
    assert verdict["opens"], f"{path}: {verdict['error']}"
    named = verdict["named_frames"]
    assert named is None or named >= 0.99, f"{path}: only {named:.2%} of frames are named"
    return verdict


def assert_complete(path):
    """Returns the verdict."""
    verdict = _assert_opens_with_names(path)
    assert verdict["dc_end_complete"], f"{path} has no DCEndComplete"
    return verdict


def assert_recovered(path):
    """Returns the verdict."""
    verdict = _assert_opens_with_names(path)
    assert verdict["sealed"], f"{path} has no seal"
    return verdict
