"""--stop-on CONDITION."""

import os
import shlex
import signal

import pytest
from harness import NTRACE, alive, target, until
from oracle import assert_complete, judge
from recording import Recording, assert_nothing_left, read_summary, record_more, status

SAMPLES_ONLY = "--profile=dotnet-sampled-thread-time"


def labels(path):
    return [mark["label"] for mark in judge(path)["marks"]]


@pytest.mark.parametrize(
    "conditions, mishap, label",
    [
        (["exception=IOException", "exception=FormatException"], "format", "exception: System.Fo"),
        ([" Exception = IOException , GC-Pause=1m"], "io", "exception: System.IO.IOException"),
        (["exception=IOException", "gc-pause=1us"], "gc", "gc-pause: a GC pause of "),
    ],
)
def test_any_of_several_conditions_stops_and_leaves_a_mark(box, conditions, mishap, label):
    flags = [f"--stop-on={condition}" for condition in conditions]
    run = Recording(box, "launch", SAMPLES_ONLY, *flags, scenario=["mishaps"])
    record_more(box, 500)
    (box / mishap).touch()
    run.assert_stopped("trace-event", survives=True)
    [mark] = labels(run.trace)
    assert mark.startswith(label)


@pytest.mark.parametrize("rotation", [[], ["--rotate-time=1h"]])
def test_a_mark_can_be_the_stopping_event(box, rotation):
    run = Recording(box, "attach", "--stopping-event-provider-name=ntrace", *rotation).flowing()
    assert status(box)["state"] == "recording"
    box.ntrace("mark", "s", "now")
    run.front.finish()
    assert read_summary(box)["stop_reason"] == "trace-event"


@pytest.mark.parametrize(
    "text, cause",
    [
        ("exeption", "did you mean exception?"),
        ("lunch", "write exception[=TYPE], gc-pause=TIME"),
        ("gc-pause", "needs a time"),
        ("gc-pause=200", "--stop-on: "),
        ("parent-exit=1", "takes no value"),
        (" ", "--stop-on"),
    ],
)
def test_a_wrong_condition_is_refused_before_the_command_runs(box, text, cause):
    assert cause in box.ntrace("collect", "--stop-on", text, "--", "touch", "ran", code=3).err
    assert not (box / "ran").exists()


def under_a_shell(box, *flags):
    """Returns the shell, which is the parent of `collect`, and the app's process id."""
    words = NTRACE, "collect", "--session=s", "-o", "t.nettrace", "--summary=summary.json", *flags
    line = shlex.join(map(str, [*words, "--", *target("work", "end")]))
    shell = box.start("sh", "-c", f"{line}; sleep 300")
    until(lambda: "tracing Target" in shell.err or "--detach" in flags and shell.out)
    record_more(box)
    return shell, status(box)["traces"][0]["pid"]


@pytest.mark.parametrize("flags", [[], ["--detach"]])
def test_parent_exit_ends_the_trace_and_then_the_command(box, flags):
    shell, pid = under_a_shell(box, "--stop-on=parent-exit", *flags)
    os.kill(shell.pid, signal.SIGKILL)
    summary = box.ntrace("wait", "s", "--json", code=124).json
    assert summary["stop_reason"] == "parent-exit" and not alive(pid)
    assert assert_complete(box / "t.nettrace")["samples"] > 0
    assert labels(box / "t.nettrace") == ["parent-exit"]
    assert_nothing_left(box)


def test_parent_exit_still_ends_a_command_whose_trace_was_stopped(box):
    shell, pid = under_a_shell(box, "--stop-on=parent-exit")
    box.ntrace("stop")
    assert alive(pid)
    os.kill(shell.pid, signal.SIGKILL)
    assert box.ntrace("wait", "s", "--json", code=124).json["stop_reason"] == "command"


def test_without_it_the_parent_may_go(box):
    shell, pid = under_a_shell(box)
    os.kill(shell.pid, signal.SIGKILL)
    shell.wait()
    record_more(box)
    assert alive(pid) and status(box)["state"] == "recording"
