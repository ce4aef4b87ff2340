"""Sparse samples and thread times, with ntrace.exe and .NET for Windows."""

import functools
import json
import re

import pytest
from harness import until
from oracle import assert_complete, events_of
from sampling import SAMPLER, assert_in_order, assert_sparse, live_samples, thread_seconds
from scenes import assert_shows_work
from windows import RUNTIMES, dos, target
from workloads import WORKLOADS


@pytest.mark.parametrize(
    ("runtime", "interval_ms", "attaches"), [("8", 200, True), ("10", 200, False), ("10", 50, True)]
)
def test_sparse_samples_and_thread_times(win, runtime, interval_ms, attaches):
    command, trace = target("work", "end", runtime=runtime), win / "t.nettrace"
    app = win.start(*command) if attaches else None
    where = ["-p", app.ready()] if app else ["--", *command]
    flags = "--preset", "service", "--rotate-time", "0", "--rotate-size", "0"
    front = win.start_front(*flags, "--sample-interval", f"{interval_ms}ms", *where)
    (app or front).ready()
    until(lambda: live_samples(win, trace) >= 30, "samples")
    (win / "end").touch()
    front.finish()
    assert "done" in (app or front).finish().out
    assert_shows_work(assert_in_order(assert_complete(trace)))
    assert_sparse(trace, interval_ms)
    sampled = {sample["thread"] for sample in events_of(trace, SAMPLER)}
    assert sampled & set(thread_seconds(trace))


def test_further_events_are_recorded_and_reported(win):
    flags = "--with", "alloc,locks,exceptions", "--cpu-samples=auto", "--cpu-interval=5ms"
    front = win.start_front(*flags, "--", *target("mishaps"))
    front.ready()
    (win / "io").touch()
    thrown = "events", "t.nettrace", "--event", "Exception/Start"
    until(lambda: win.ntrace(*thrown, code=None).out, "the exception")
    (win / "end").touch()
    front.finish()
    report = win.ntrace("report", "t.nettrace", "--json").json
    assert report["metrics"]["exception"]["places"][0]["type"] == "System.IO.IOException"
    assert report["recorded"]["locks"] and report["recorded"]["alloc"]


def sample(win, runtime, program):
    """Returns the stacks, each with its frames from the root down."""
    # Under Wine, .NET 10 crashes as it frees a dynamic method, which reflection would make.
    settings = json.loads(WORKLOADS.with_suffix(".runtimeconfig.json").read_text())
    switch = "Switch.System.Reflection.ForceInterpretedInvoke"
    settings["runtimeOptions"]["configProperties"][switch] = True
    (win / "settings.json").write_text(json.dumps(settings))
    host = dos(RUNTIMES[runtime]), "exec", "--runtimeconfig", "settings.json"
    command = *host, dos(WORKLOADS), program, 3600
    flags = "--cpu-samples=on", "--sample-interval=200ms", "--on-stop=terminate"
    front = win.start_front(*flags, "--", *command)
    front.ready()
    counted = functools.partial(live_samples, win, win / "t.nettrace", "cpu_samples")
    enough = counted() + 300
    until(lambda: counted() > enough, "CPU samples")
    win.ntrace("stop")
    front.finish(None)
    until(lambda: "ntrace.exe" not in str(win.processes()), "the recorder and its helpers to end")
    assert_complete(win / "t.nettrace")
    assert win.ntrace("report", "--json", "t.nettrace").json["cpu"]["source"] == "interrupts"
    flags = "--metric", "cpu", "--format", "folded", "-o", "-"
    return win.ntrace("convert", "t.nettrace", *flags).out.splitlines()


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_cpu_samples_have_managed_and_native_frames_down_to_the_root(win, runtime):
    stacks = sample(win, runtime, "mixed")
    for part in "CallLeaf", "AllocateObjects", "Hash", "Compress":
        assert any(re.search(rf"RtlUserThreadStart.*Program\.Main.*{part}\(", s) for s in stacks)
    assert any(re.search(r"Parts\.Hash\(.*;(?i:bcrypt)\.dll!BCrypt\w+", s) for s in stacks)
