"""What is new in .NET 11: it streams while suspended, its buffer can block, and runtime-async."""

import os
import signal

import pytest
from harness import DOTNET, ROOT, target, until
from oracle import assert_complete, assert_recovered
from recording import (
    MODES,
    NUMBERS,
    Recording,
    assert_has_work,
    freeze,
    numbers_in,
    record_more,
    status,
)

RUNTIME_ASYNC = ROOT / "out/dotnet/bin/RuntimeAsync/release/RuntimeAsync.dll"


@pytest.mark.parametrize("mode", MODES)
def test_a_stop_gives_a_complete_trace(box, mode):
    flags = ["--on-stop=keep"] if mode == "launch" else []
    run = Recording(box, mode, *flags, runtime="11").flowing()
    box.ntrace("stop")
    assert_has_work(run.assert_stopped("command", survives=True))


def test_a_kill_leaves_a_trace_with_names(box):
    run = Recording(box, "launch", runtime="11").flowing().flowing()
    os.kill(run.pid, signal.SIGKILL)
    run.front.finish(None)
    assert_has_work(assert_recovered(run.trace))


@pytest.mark.parametrize("runtime", ["10", "11"])
def test_a_session_without_events_is_still_seen_to_run(box, runtime):
    run = Recording(box, "port", "--providers=Silent", "--no-recovery", runtime=runtime)
    box.ntrace("stop")
    assert_complete(run.trace)


@pytest.mark.parametrize("mode", ["attach", "port"])
def test_no_stop_reaches_a_runtime_that_someone_else_keeps_suspended(box, mode):
    env = {"DOTNET_DefaultDiagnosticPortSuspend": "1"}
    if mode == "port":
        env["DOTNET_DiagnosticPorts"] = str(box / "port")
    app = box.start(*target("work", "end", runtime="11"), env=env)
    until(lambda: list(box.tmp.glob("dotnet-diagnostic-*")), "the runtime")
    where = ("--dport", "port") if mode == "port" else ("-p", app.pid, "--resume-runtime=false")
    front = box.start_ntrace("collect", "--session=s", *where, "--stop-timeout=2s")
    until(lambda: status(box)["traces"], "the session")
    box.ntrace("stop", code=None)
    assert "was still suspended" in front.finish(None).err and app.out == ""


@pytest.mark.parametrize("mode", ["block", "drop"])
def test_a_blocking_buffer_loses_nothing_while_the_recorder_is_frozen(box, mode):
    count = 100_000  # some 15 MB in the runtime's buffer
    flags = "--buffering-mode", mode, "--buffersize=1", "--providers", NUMBERS, "--rundown=false"
    run = Recording(box, "attach", *flags, scenario=("flood", count, "go", "end"), runtime="11")
    recorder = status(box)["recorder_pid"]
    freeze(recorder)
    (box / "go").touch()
    if mode == "drop":
        run.app.expect("flooded")
    else:
        # Its work wakes it many times a second, so it stands still only at the full buffer.
        switches = []
        until(lambda: switches.append(wakings(run.pid)) or switches[-20:-19] == switches[-1:])
        assert "flooded" not in run.app.out
    os.kill(recorder, signal.SIGCONT)
    run.app.expect("flooded")
    # The runtime's own closing event is dropped if a stop finds the buffer still full.
    until(lambda: mode == "drop" or status(box)["events"] >= count)
    [trace] = box.ntrace("stop", "--json").json["traces"]
    assert (numbers_in(run.trace) == list(range(count))) == (mode == "block")
    assert (trace["events_lost"] == 0) == (mode == "block")


def wakings(pid):
    with open(f"/proc/{pid}/status") as lines:
        return [line for line in lines if "ctxt_switches" in line]


@pytest.mark.parametrize("flags", [[], ["--with=awaits"]])
def test_a_runtime_async_await_is_said_to_be_out_of_sight(box, flags):
    command = DOTNET["11"], RUNTIME_ASYNC
    front = box.start_ntrace("collect", "--session=s", "-o", "t.nettrace", *flags, "--", *command)
    front.ready()
    record_more(box, 5000)
    box.ntrace("stop")
    report = box.ntrace("report", "t.nettrace", "--json").json
    [hint] = report["hints"]
    assert "runtime-async cannot be seen" in hint["text"]
    assert (hint["flags"] is None) == bool(flags) == report["recorded"]["awaits"]
