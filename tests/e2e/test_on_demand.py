"""--on-demand, which --preset ci has: nothing is recorded until there is a reason."""

import contextlib
import json
import shlex
import sys
from pathlib import Path

import pytest
from harness import alive, target, until
from job_story import IN_HANG
from oracle import assert_complete, assert_stand_in, judge, thread_time
from recording import assert_nothing_left, assert_true_of_file, freeze, read_summary, status
from sampling import own_events
from stuck import RUNTIMES, Setup, until_still

FILES = "--session=s", "-o", "traces/", "--summary=summary.json"
CI = "collect", "--preset=ci", *FILES
DEADLOCK = RUNTIMES["10"], Setup().program, "TwoMonitors"
SECRET = "hunter2hunter2"
MUTE_RUNTIME = """
import os, signal, socket, struct
port = socket.socket(socket.AF_UNIX)
port.connect(os.environ["DOTNET_DiagnosticPorts"].split(",")[0])
port.send(b"ADVR_V1\\0" + os.urandom(16) + struct.pack("<QH", os.getpid(), 0))
print("ready", os.getpid())
signal.pause()
"""


def line(*args, **options):
    return shlex.join(map(str, target(*args, **options)))


def traces(box):
    """{pid: path}. They are all that was left, and the summary is true of them."""
    listed = read_summary(box)["traces"]
    for trace in listed:
        assert_true_of_file(trace)
    paths = {trace["pid"]: Path(trace["path"]) for trace in listed}
    assert sorted((box / "traces").glob("*.nettrace")) == sorted(paths.values())
    return paths


def own_facts(path):
    [facts] = [e["payload"] for e in own_events(path, "Process") if e["payload"]["Flags"] & 1]
    return facts


def has_session(pid):
    """Each has a thread, named after the one that takes commands, or else the main one."""
    names = []
    for thread in Path(f"/proc/{pid}/task").iterdir():
        with contextlib.suppress(OSError):
            names.append((thread / "comm").read_text())
    return names.count(".NET EventPipe\n") + names.count("dotnet\n") > 2


def watched(box, front):
    pid = front.ready()
    until(lambda: status(box)["state"] == "watching")
    return pid


def test_a_green_job_is_not_recorded(box):
    script = f"{line('family', 2)}; {line('work', 'end')}"
    front = box.start_ntrace(*CI, "--strict", "--stop-on=hang=5m", "--", "sh", "-c", script)
    pid = watched(box, front)
    assert status(box)["bytes"] == 0 and not list((box / "traces").iterdir())
    assert "warning" not in box.ntrace("mark", "s", "here").err
    assert "Program.WorkUntil" in box.ntrace("stack", "s", "-v").out
    assert not has_session(pid)
    (box / "end").touch()
    assert front.finish().err == "ntrace: session s has started\n"
    assert traces(box) == {} and read_summary(box)["traces_deleted"] == 0
    assert_nothing_left(box)


@pytest.mark.parametrize(
    "flag, kinds",
    [
        ("--keep-on=always", "samples"),
        ("--with=locks", "samples,locks"),
        ("--stop-on=exception", "samples,exceptions"),
    ],
)
def test_history_is_recorded_for_those_who_ask(box, flag, kinds):
    front = box.start_ntrace(*CI, flag, "--", *target("work", "end", 3))
    until(lambda: has_session(front.ready()))
    front.expect("tracing Target")
    (box / "end").touch()
    front.finish(3)
    [path] = traces(box).values()
    assert_complete(path)
    assert own_events(path, "Recording")[-1]["payload"]["Kinds"] == kinds
    assert own_events(path, "Sampling")[-1]["payload"]["ThreadIntervalNs"] == 500e6


def test_a_red_job_leaves_one_trace_and_not_one_for_each_child(box):
    script = f"{line('family', 2)}; {line('work', 'end', 3, f'--api-key={SECRET}')}"
    flags = '--after-each=cp "$NTRACE_FILE" copy', "--format=speedscope"
    front = box.start_ntrace(*CI, *flags, "--", "sh", "-c", script)
    pid = front.ready()
    assert "Program.WorkUntil" in box.ntrace("stack", "s", "-v").out
    box.ntrace("mark", "s", "here")
    (box / "end").touch()
    assert "warning" not in front.finish(3).err
    [(traced, path)] = traces(box).items()
    assert traced == pid == own_facts(path)["Pid"]
    assert [mark["label"] for mark in assert_stand_in(path)["marks"]] == ["here"]
    assert "--api-key=***" in own_facts(path)["CommandLine"]
    assert SECRET.encode("utf-16-le") not in path.read_bytes()
    assert (box / "copy").read_bytes() == path.read_bytes()
    box.ntrace("verify", "--strict", path)
    assert "the process was not recorded" in box.ntrace("report", path).out


def test_the_trace_of_a_hang_has_its_inspection_and_shows_its_stacks_elsewhere(box):
    flags = "--stop-on=hang=1s", "--format=speedscope", "--dump-on=hang=1s"
    front = box.ntrace(*CI, *flags, "--", *DEADLOCK, code=124)
    assert "deadlock" in front.err and "warning" not in front.err
    [(pid, path)] = traces(box).items()
    assert [mark["label"] for mark in assert_stand_in(path)["marks"]] == ["hang=1.0s"]
    assert own_facts(path)["Flags"] & IN_HANG and own_facts(path)["Ending"] == 0
    stored = json.loads("".join(e["payload"]["Json"] for e in own_events(path, "Inspection")))
    assert [finding["kind"] for finding in stored["findings"]] == ["deadlock"]
    assert {"stuck!TwoMonitors.Run()", "stuck!TwoMonitors.Save()"} < {*thread_time(path)["sampled"]}
    summary = read_summary(box)
    assert "TwoMonitors.Save" in Path(summary["traces"][0]["converted"]).read_text()
    assert [dump["pid"] for dump in summary["dumps"]] == [pid]


def test_a_crash_is_told_with_its_report(box):
    (box / "now").touch()
    script = f"{line('crash', 'throw', 'now')}; {line('exit', 1)}"
    front = box.ntrace(*CI, "--crash-reports", "--", "sh", "-c", script, code=1)
    [(pid, path)] = traces(box).items()
    assert pid == front.ready() and assert_stand_in(path)
    [crash] = own_events(path, "Crash")
    assert crash["payload"]["ExceptionType"] == "System.InvalidOperationException"
    frames = [event["payload"] for event in own_events(path, "CrashFrame")]
    assert any(frame["File"].endswith("Recording.cs") and frame["Line"] for frame in frames)


@pytest.mark.parametrize("ending", ["--stop-on=hang=", "--duration="])
def test_a_runtime_whose_memory_cannot_be_read_is_traced_at_the_end(box, ending):
    def start(seconds):
        front = box.start_ntrace(*CI, f"{ending}{seconds}s", "--", *target("deadlock", runtime="6"))
        watched(box, front)
        return front

    box.ahead_of_timer(start).finish(124)
    [path] = traces(box).values()
    verdict = assert_complete(path)
    assert any("Program.ConnectToDatabase" in name for name in verdict["methods"])
    assert [mark["label"][:5] for mark in verdict["marks"]] == ["hang="] * ("hang" in ending)


# Either would outlast the tests' patience.
TIMEOUTS = "--stop-timeout=1h", "--connect-timeout=1h"


def test_a_frozen_process_costs_no_timeout(box):
    front = box.start_ntrace(*CI, *TIMEOUTS, "--", *target("work", runtime="6"))
    pid = watched(box, front)
    freeze(pid)
    box.ntrace("stop", "s")
    assert_stand_in(traces(box)[pid])


def test_a_process_that_never_answers_costs_no_timeout(box):
    front = box.start_ntrace(*CI, *TIMEOUTS, "--", sys.executable, "-uc", MUTE_RUNTIME)
    pid = watched(box, front)
    front.terminate()
    front.finish(None)
    assert_stand_in(traces(box)[pid])


def test_a_snapshot_is_a_demand(box):
    front = box.start_ntrace(*CI, "--", *target("work", "end"))
    watched(box, front)
    box.ntrace("snapshot", "s", "-o", "now.nettrace")
    assert any("Program.WorkUntil" in name for name in judge(box / "now.nettrace")["methods"])
    (box / "end").touch()
    front.finish()
    assert traces(box) == {}


def test_a_session_without_a_command_keeps_only_what_is_amiss(box):
    box.ntrace("collect", "--on-demand", "--detach", "--strict", *FILES)
    env = dict(entry.split("=", 1) for entry in box.ntrace("env", "s").out.splitlines())
    box.run(*target("spin", 100), env=env)
    hung = box.start(*DEADLOCK, env=env)
    hung.ready()
    until_still(hung)
    assert "warning" not in box.ntrace("stop", "s").err
    [(pid, path)] = traces(box).items()
    assert pid == hung.pid and alive(pid)
    assert "TwoMonitors.Save()" in assert_stand_in(path)["methods"]


def test_a_trace_that_cannot_be_written_leaves_the_jobs_exit_code(box):
    script = f"{line('spin', 100)}; rmdir traces; touch traces; exit 3"
    assert "cannot create" in box.ntrace(*CI, "--", "sh", "-c", script, code=3).err
    assert read_summary(box)["traces"] == []
