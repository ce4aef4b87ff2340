"""What Microsoft's TraceEvent reads from a trace, through one process of tests/oracle."""

import atexit
import functools
import hashlib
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
        env={**os.environ, "DOTNET_EnableDiagnostics": "0", "DOTNET_EnableWriteXorExecute": "0"},
        text=True,
        start_new_session=True,  # Linux may share out the CPU by sessions, and each app has one
    )
    atexit.register(process.communicate)
    return process


def _answer(path, provider, **more):
    process = _process()
    request = {"path": str(path.absolute()), "provider": provider, **more}
    print(json.dumps(request), file=process.stdin)
    process.stdin.flush()
    answer = process.stdout.readline()
    if not answer:
        _process.cache_clear()
        raise AssertionError(f"TraceEvent crashed on {path}, or scripts/setup has not been run")
    return answer


_last = {}  # the latest answer, by what was asked: helpers often judge one file in turn


def _ask(path, provider=None):
    path = Path(path)
    if not path.is_file():
        return json.loads(_answer(path, provider))
    with path.open("rb") as file:
        question = path, hashlib.file_digest(file, "sha1").digest(), provider
    if question not in _last:
        _last.clear()
        _last[question] = _answer(path, provider)
    return json.loads(_last[question])


def judge(path):
    """A dict of: opens, error, events, events_lost, samples, named_frames and named_leaves (shares
    of the samples' frames and innermost frames; None without any), time_inversions (events that
    TraceEvent delivers with an earlier time than the one before), dc_end_complete, sealed, pid,
    start, gc_starts, exceptions, providers {name: events}, marks [{label, time_ms}] and
    methods {"Type.Method(args)": {self, total}}."""
    verdict = _ask(path)
    del verdict["selected"], verdict["thread_time"]
    return verdict


def events_of(path, provider):
    """That provider's events in time order: [{name, id, time_ms, thread, payload}]."""
    verdict = _ask(path, provider=provider)
    assert verdict["opens"], verdict["error"]
    return verdict["selected"]


def thread_time(path):
    """{view: {row: inclusive milliseconds}}. The views are sampled (dotnet-trace's and PerfView's
    thread time), sampled_alone (the same without any EventSource's events), and cpu_sample_leaves
    (the innermost methods of ntrace's CPU samples)."""
    verdict = json.loads(_answer(Path(path), None, thread_time=True))
    assert verdict["opens"], verdict["error"]
    return verdict["thread_time"]


def assert_named(path):
    """It opens, and its samples have names. Returns the verdict."""
    verdict = judge(path)
    assert verdict["opens"], f"{path}: {verdict['error']}"
    if verdict["samples"]:
        frames, leaves = verdict["named_frames"], verdict["named_leaves"]
        assert frames is not None, f"{path}: no sample has a stack"
        assert frames >= 0.99, f"{path}: only {frames:.2%} of frames are named"
        # A deep stack dilutes an unnamed leaf. A few are expected: stubs that no rundown names,
        # and code that first ran just before a kill.
        assert leaves >= 0.9, f"{path}: only {leaves:.2%} of the innermost frames are named"
    return verdict


def assert_complete(path):
    """Returns the verdict."""
    verdict = assert_named(path)
    assert verdict["dc_end_complete"], f"{path} has no DCEndComplete"
    return verdict


def assert_whole(path):
    """A rotated file or a snapshot that is `complete`, with a rundown or without. Returns the
    verdict."""
    verdict = assert_named(path)
    assert not verdict["sealed"], f"{path} has a seal"
    assert verdict["dc_end_complete"] or has_read_names(path), f"{path} has no names of its own"
    return verdict


def has_read_names(path):
    return any(event["name"] == "Module" for event in events_of(path, "ntrace"))


def assert_stand_in(path):
    """It was written without a runtime, and is in order. Returns the verdict."""
    verdict = assert_named(path)
    assert not verdict["dc_end_complete"] and not verdict["sealed"], f"{path} is a runtime's"
    assert (verdict["events_lost"], verdict["time_inversions"]) == (0, 0)
    assert verdict["named_frames"] in (None, 1)
    return verdict


def assert_recovered(path):
    """Returns the verdict."""
    verdict = assert_named(path)
    assert verdict["sealed"], f"{path} has no seal"
    assert verdict["samples"], f"{path} has no samples, so its names prove nothing"
    return verdict
