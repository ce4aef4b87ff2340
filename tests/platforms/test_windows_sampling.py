"""Sparse samples and thread times, with ntrace.exe and .NET for Windows."""

import pytest
from harness import until
from oracle import assert_complete, events_of
from sampling import SAMPLER, assert_in_order, assert_sparse, live_samples, thread_seconds
from scenes import assert_shows_work
from windows import target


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
