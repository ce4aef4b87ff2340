"""Marks, perf maps, event triggers, rotation, snapshots and --keep-on."""

import os
import signal
from collections import Counter
from pathlib import Path

import pytest
from harness import NTRACE, SHUT, alive, target, until
from oracle import assert_complete, assert_named, assert_recovered, assert_whole, events_of, judge
from recording import (
    NUMBERS,
    Recording,
    assert_nothing_left,
    assert_true_of_file,
    compile_once,
    freeze,
    numbers_in,
    read_summary,
    record_more,
    status,
)
from sampling import SAMPLER

CLR = "Microsoft-Windows-DotNETRuntime"
WITH_NUMBERS = "--providers", NUMBERS, "--profile", "dotnet-sampled-thread-time"


def labels(verdict):
    return [mark["label"] for mark in verdict["marks"]]


@pytest.mark.parametrize("ending", ["stop", "kill"])
def test_marks_bracket_a_phase_on_the_traces_clock(box, ending):
    run = Recording(box, "launch", *WITH_NUMBERS, scenario=("flood", 100, "go", "end"))
    box.ntrace("mark", "s", "wärm </b>")
    (box / "go").touch()
    run.front.expect("flooded")
    box.ntrace("mark", "s", "done")
    record_more(box, 500)
    os.kill(run.pid, signal.SIGKILL) if ending == "kill" else (box / "end").touch()
    run.front.finish(None)
    verdict = (assert_recovered if ending == "kill" else assert_complete)(run.trace)
    assert labels(verdict) == ["wärm </b>", "done"] and verdict["events_lost"] == 0
    times = [
        event["time_ms"] for event in events_of(run.trace, NUMBERS) if event["name"] == "Number"
    ]
    assert verdict["marks"][0]["time_ms"] < min(times) < max(times) < verdict["marks"][1]["time_ms"]
    assert_true_of_file(read_summary(box)["traces"][0])
    phase = box.ntrace(
        "events", run.trace, "--event", "Number", "--from", "wärm </b>", "--to", "done"
    )
    assert len(phase.out.splitlines()) == 100
    assert labels(box.ntrace("report", run.trace, "--json").json) == labels(verdict)


def test_a_mark_reaches_every_live_trace_even_a_silent_one(box):
    box.ntrace(
        "collect", "--detach", "--session=s", "--dport=port", "--providers", "Silent", "-o", "t/"
    )
    assert "in no trace" in box.ntrace("mark", "s", "early").err
    for _ in range(2):
        box.start(*target("work"), env={"DOTNET_DiagnosticPorts": str(box / "port")}).ready()
    box.ntrace("mark", "s", "here")
    traces = box.ntrace("stop", "--json").json["traces"]
    assert [labels(assert_complete(trace["path"])) for trace in traces] == [["here"]] * 2
    box.ntrace("mark", "s", "late", code=1)


@pytest.mark.parametrize(
    "name, number, label",
    [("usr2", 12, "SIGUSR2-1"), ("SIGRTMIN+6", 40, "SIG40-1"), ("40", 40, "SIG40-1")],
)
def test_a_mark_signal_which_a_launched_runtime_ignores(box, name, number, label):
    env = {"DOTNET_PerfMapJitDumpPath": str(box.tmp)}
    run = Recording(box, "launch", "--mark-signal", name, "--perf-map", env=env)
    os.kill(run.pid, number)
    run.front.send_signal(number)
    record_more(box)
    (box / "end").touch()
    assert labels(run.assert_stopped("exit")) == [label]
    assert "Program::WorkUntil" in (box.tmp / f"perf-{run.pid}.map").read_text()


@pytest.mark.parametrize("runtime", ["10", "8", "6"])
def test_a_perf_map_on_attach(box, runtime):
    run = Recording(box, "attach", "--perf-map", runtime=runtime).flowing()
    box.ntrace("stop")
    run.assert_stopped("command")
    if runtime == "6":
        assert "only on .NET 8 or later" in run.front.err
        return
    perf_map = Path(f"/tmp/perf-{run.pid}.map")  # whatever the TMPDIR
    text = perf_map.read_text()
    perf_map.unlink()
    assert "Program::WorkUntil" in text


def stopping_event(provider, name=None, payload=None):
    parts = {"provider-name": provider, "event-name": name, "payload-filter": payload}
    return [f"--stopping-event-{key}={value}" for key, value in parts.items() if value]


def test_a_stopping_event_of_an_event_source(box):
    trigger = stopping_event(NUMBERS.lower(), "Number", "value:5001, text:odd")
    run = Recording(box, "launch", *WITH_NUMBERS, *trigger, scenario=("count", "end"))
    run.assert_stopped("trace-event", 124)
    assert 5001 in numbers_in(run.trace)


def test_a_filter_that_does_not_fit_stops_nothing(box):
    trigger = stopping_event(NUMBERS, "Number", "value:51,text:even")
    Recording(box, "launch", *WITH_NUMBERS, *trigger, scenario=("flood", 100)).front.finish()
    assert (read_summary(box)["stop_reason"], read_summary(box)["warnings"]) == ("exit", [])


def test_a_stopping_event_of_the_runtime(box):
    trigger = stopping_event(
        CLR, "Method/JittingStarted", "MethodNamespace:Program,MethodName:Suffer"
    )
    flags = "--providers", f"{CLR}:0x10:5", "--profile", "cpu-sampling", *trigger
    run = Recording(box, "attach", *flags, scenario=["mishaps"])
    record_more(box, 500)
    (box / "io").touch()
    run.assert_stopped("trace-event")
    assert "Suffer" in [event["payload"].get("MethodName") for event in events_of(run.trace, CLR)]


@pytest.mark.parametrize(
    "trigger, cause",
    [
        (stopping_event("Absent"), "Absent is not turned on"),
        (stopping_event(CLR, "Method/JittingStarted"), f"needs --providers {CLR}:0x100003801d:5"),
        (stopping_event(CLR, "GC/Strat"), "no runtime event named GC/Strat"),
        (stopping_event(CLR, "GC/Start", "Dept:2"), "no field named Dept"),
    ],
)
def test_a_trigger_that_can_never_fire(box, trigger, cause):
    first_line = box.ntrace("collect", *trigger, "--", "true").err.splitlines()[0]
    assert "can never fire" in first_line and cause in first_line


@pytest.mark.parametrize(
    "wanted, mishap",
    [
        ("", None),
        ("ioexception", "io"),
        ("System.IO.IOException", "io"),
        ("Shop.Till+JammedException", "nested"),
        ("MissingException", "generic"),
        ("Shop.MissingException<int>", "generic"),
    ],
)
def test_stop_on_exception_turns_on_what_it_needs(box, wanted, mishap):
    flags = "--profile", "dotnet-sampled-thread-time", f"--stop-on=exception={wanted}"
    run = Recording(box, "launch", *flags, scenario=["mishaps"])
    record_more(box, 500)
    (box / "format").touch()
    if wanted:
        until(lambda: not (box / "format").exists())
        record_more(box, 500)
        (box / mishap).touch()
    assert run.assert_stopped("trace-event", survives=True)["exceptions"] == (2 if wanted else 1)


def test_a_lower_case_provider_still_turns_the_runtime_on(box):
    flags = "--providers", CLR.lower() + ":1:4", "--stop-on=gc-pause=0"
    run = Recording(box, "launch", *flags, "--profile=cpu-sampling", scenario=["mishaps"]).flowing()
    (box / "gc").touch()
    run.assert_stopped("trace-event", survives=True)


@pytest.mark.parametrize(
    "trigger, hint",
    [
        (stopping_event(NUMBERS, "Nubmer"), "sent no event named Nubmer"),
        (stopping_event(NUMBERS, "Number", "valeu:1"), "has no field named valeu"),
    ],
)
def test_a_misspelt_event_of_an_event_source_is_noticed(box, trigger, hint):
    front = Recording(box, "launch", *WITH_NUMBERS, *trigger, scenario=("flood", 100)).front
    assert front.finish().err.count(hint) == 1


def test_an_unhandled_exception_counts_as_the_trigger(box):
    # A runtime that dies before its next flush takes the event along, so this one dies slowly.
    scenario = "crash", "throw", "now", "die"
    run = Recording(box, "launch", "--stop-on=exception", "--stop-delay=1h", scenario=scenario)
    (box / "now").touch()
    run.front.expect("triggered by.*InvalidOperationException")
    (box / "die").touch()
    run.front.finish(134)
    assert judge(run.trace)["exceptions"] == 1
    assert read_summary(box)["stop_reason"] == "trace-event"


def test_stop_on_gc_pause_with_a_delay_and_not_on_the_samplers_pauses(box):
    flags = "--profile=dotnet-sampled-thread-time", "--stop-on=gc-pause=1us", "--stop-delay=700ms"
    run = Recording(box, "attach", *flags, scenario=["mishaps"]).flowing()
    assert "triggered" not in run.front.err
    (box / "gc").touch()
    run.assert_stopped("trace-event")
    events = events_of(run.trace, CLR)
    first = next(event["time_ms"] for event in events if event["name"] == "GC/Start")
    assert events[-1]["time_ms"] - first > 600


def test_a_short_gc_pause_stops_nothing(box):
    run = Recording(box, "attach", "--stop-on=gc-pause=1m", scenario=["mishaps"])
    (box / "gc").touch()
    until(lambda: not (box / "gc").exists())
    record_more(box)
    (box / "end").touch()
    assert run.assert_stopped("exit")["gc_starts"] > 0


def test_max_size(box):
    run = Recording(box, "launch", *WITH_NUMBERS, "--max-size=300kb", scenario=("count", "end"))
    run.assert_stopped("max-size", survives=True)
    assert run.trace.stat().st_size > 300 * 1024


def await_rotation(box):
    until((box / f"t.{len(list(box.dir.glob('t.*.nettrace'))) + 1:04}.nettrace").exists)


def assert_has_each_round(path, thread):
    """The sampler stops the runtime for each round, however few a busy machine lets it take. A
    file's edge can fall between that event and the sample."""
    events = events_of(path, CLR)
    stops = Counter(e["thread"] for e in events if e["name"] == "GC/SuspendEEStart")
    samples = sum(sample["thread"] == thread for sample in events_of(path, SAMPLER))
    assert abs(samples - max(stops.values(), default=0)) <= 1, path
    return samples


@pytest.mark.parametrize("runtime", ["10", "8"])
@pytest.mark.parametrize("flags", ["--rotate-size 200KB", "--rotate-time 400ms --no-recovery"])
def test_each_event_is_in_exactly_one_rotated_file(box, flags, runtime):
    flags = "--providers", f"{NUMBERS},{CLR}:1:4", *WITH_NUMBERS[2:], *flags.split()
    run = Recording(box, "launch", *flags, scenario=("count", "end"), runtime=runtime)
    await_rotation(box)
    box.ntrace("mark", "s", "midway")
    for _ in range(3):
        await_rotation(box)
    (box / "end").touch()
    count = int(run.front.finish().expect(r"counted (\d+)")[1])
    traces = read_summary(box)["traces"]
    assert [Path(trace["path"]) for trace in traces] == sorted(box.dir.glob("t.*"))
    numbers, marks = [], []
    for trace in traces:
        assert_true_of_file(trace)
        verdict = judge(trace["path"])
        assert (trace["status"], verdict["events_lost"]) == ("complete", 0)
        numbers, marks = numbers + numbers_in(trace["path"]), marks + labels(verdict)
    assert numbers == list(range(count)) and marks == ["midway"]
    # Before and after its Main, a thread has no stack to sample.
    amid = [trace["path"] for trace in traces if numbers_in(trace["path"])][1:-1]
    # A rundown alone lacks the precompiled stubs, in which a slow start-up spends its time.
    for path in amid if "--no-recovery" in flags else [trace["path"] for trace in traces[1:-1]]:
        assert_whole(path)
    rounds = [assert_has_each_round(path, run.pid) for path in amid]
    assert any(rounds)
    assert_nothing_left(box)


@pytest.mark.parametrize("killed", ["target", "recorder too"])
def test_a_flight_recorder_keeps_the_newest_files_through_a_kill(box, killed):
    compile_once(box)
    (box / "t.0001.nettrace").write_text("of another run")
    run = Recording(
        box, "attach", *WITH_NUMBERS, "--rotate-time=500ms", "--keep=2", scenario=("count", "end")
    )
    until((box / "t.0005.nettrace").exists)
    if killed != "target":
        recorder = status(box)["recorder_pid"]
        os.kill(recorder, signal.SIGKILL)
        until(lambda: not alive(recorder))
    run.app.kill()
    run.front.finish(None)
    assert (box / "t.0001.nettrace").read_text() == "of another run"
    (box / "t.0001.nettrace").unlink()
    box.ntrace("repair", box.dir)
    kept = sorted(box.dir.glob("t.*.nettrace"))
    assert len(kept) in ([2] if killed == "target" else [2, 3, 4])
    numbers = [number for path in kept for number in numbers_in(path)]
    assert numbers == list(range(numbers[0], numbers[-1] + 1))
    for path in kept:
        verdict = judge(path)
        assert not verdict["samples"] or any("Program.Count" in m for m in verdict["methods"])
    assert assert_named(kept[0])["samples"] > 0


def test_rotation_without_a_rundown(box):
    run = Recording(
        box,
        "launch",
        "--providers",
        NUMBERS,
        "--rundown=false",
        "--rotate-size=50KB",
        scenario=("flood", 5000),
    )
    run.front.finish()
    traces = read_summary(box)["traces"]
    assert {trace["status"] for trace in traces} == {"complete"}
    assert [n for trace in traces for n in numbers_in(trace["path"])] == list(range(5000))


@pytest.mark.parametrize("flags", [[], ["--no-recovery"], ["--rotate-time=1h"]], ids=str)
def test_a_snapshot_while_recording_goes_on(box, flags):
    run = Recording(box, "launch", *flags).flowing()
    if "--no-recovery" in flags:  # so that work outweighs the stubs of start-up, as above
        record_more(box, 2 * status(box)["events"])
    assert (
        box.ntrace("snapshot", "s", "-o", "now/copy.nettrace").out
        == f"{box / 'now/copy.nettrace'}\n"
    )
    first = assert_whole(box / "now/copy.nettrace")
    [second] = box.ntrace("snapshot", "--json").json
    assert_true_of_file(second)
    assert second["path"].endswith(".snapshot.nettrace")
    [live] = status(box)["traces"]
    assert "in use" in box.ntrace("snapshot", "-o", live["path"], code=2).err
    (box / "end").touch()
    run.front.finish()
    assert (
        first["samples"]
        < judge(second["path"])["samples"]
        <= assert_complete(live["path"])["samples"]
    )
    assert_nothing_left(box)


@pytest.mark.parametrize("runtime, check", [(SHUT, assert_recovered), ("10", assert_whole)])
def test_a_snapshot_of_a_frozen_process(box, runtime, check):
    run = Recording(box, "attach", runtime=runtime).flowing()
    freeze(run.pid)
    box.ntrace("snapshot", "-o", "copy.nettrace")
    assert check(box / "copy.nettrace")["samples"]
    run.app.send_signal(signal.SIGCONT)
    box.ntrace("stop")
    run.assert_stopped("command")


@pytest.mark.parametrize(
    "flags, scenario, code, kept",
    [
        ([], ("family", 1), 0, 0),
        (["--format=folded", "--duration=1h"], ("spin", 100), 0, 0),
        ([], ("exit", 3), 3, 1),
        (["--duration={}s"], ["work"], 124, 1),
        (["--duration={}s", "--on-stop=terminate"], ["work"], 0, 1),
        ([*WITH_NUMBERS, *stopping_event(NUMBERS), "--on-stop=keep"], ("flood", 1), 0, 1),
    ],
    ids=["passes", "converted", "fails", "hangs", "terminated", "triggered"],
)
def test_keep_on_failure(box, flags, scenario, code, kept):
    def start(seconds):
        (box / "traces").mkdir()
        (box / "traces/other.nettrace").write_text("of another run")
        keeping = "-o", "traces", "--keep-on", "failure", "--summary", "summary.json"
        timed = [flag.format(seconds) for flag in flags]
        front = box.start_ntrace("collect", *keeping, *timed, "--", *target(*scenario))
        if timed != flags:
            front.ready()
        return front

    box.ahead_of_timer(start).finish(code)
    paths = [Path(trace["path"]) for trace in read_summary(box)["traces"]]
    assert len(paths) == kept and all(judge(path)["dc_end_complete"] for path in paths)
    assert sorted((box / "traces").iterdir()) == [*paths, box / "traces/other.nettrace"]


@pytest.mark.parametrize("milliseconds", [500, 550, 600])
def test_a_rotation_that_meets_the_exit_uses_the_last_rundown(box, milliseconds):
    flags = "--strict", "--rotate-time=150ms", "--summary=summary.json"
    box.ntrace("collect", *flags, "--", *target("spin", milliseconds, runtime=SHUT))
    traces = read_summary(box)["traces"]
    assert len(traces) > 1
    for trace in traces:
        assert_true_of_file(trace)


def test_the_time_limit_outlives_a_size_limit_but_not_a_stop_by_hand(box):
    def reach_the_size(seconds):
        flags = "--keep-on=failure", "--summary=summary.json", "--max-size=1KB"
        front = box.start_ntrace("collect", *flags, f"--duration={seconds}s", "--", *target("work"))
        front.expect("stopping")
        return front

    def stop_by_hand(seconds):
        script = f"{NTRACE} stop; echo stopped by hand; sleep {seconds + 1}"
        front = box.start_ntrace("collect", f"--duration={seconds}s", "--", "sh", "-c", script)
        front.expect("stopped by hand\n")
        return front

    box.ahead_of_timer(reach_the_size).finish(124)
    assert read_summary(box)["stop_reason"] == "max-size" and read_summary(box)["traces"]
    box.ahead_of_timer(stop_by_hand, seconds=1).finish(0)
