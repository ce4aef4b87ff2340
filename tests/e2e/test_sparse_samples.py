"""--sample-interval, the threads' CPU times, and what `collect` says of the runtime's sampler."""

import json
import os
import re
import signal

import pytest
from fake_runtime import FakeRuntime
from harness import DOTNET_TRACE, target, until
from oracle import assert_complete, assert_recovered, assert_whole, events_of, judge
from recording import Recording, assert_has_work, await_report, freeze, read_summary
from sampling import (
    SAMPLER,
    assert_in_order,
    assert_sparse,
    live_samples,
    own_events,
    round_times,
    thread_names,
    thread_seconds,
)
from workloads import workload

from nettrace import MILLISECOND

THINNED = "smaller, but the program no faster"


def record(box, mode, interval, *flags, samples=12, **options):
    recording = Recording(box, mode, "--sample-interval", interval, *flags, **options)
    until(lambda: live_samples(box, recording.trace) >= samples, "samples")
    return recording


def end(box, recording):
    """Lets the scenario end by itself. Returns TraceEvent's verdict."""
    (box / "end").touch()
    if recording.mode == "port":
        recording.app.finish()
        box.ntrace("stop", "s")
    recording.front.finish()
    (recording.app or recording.front).expect("done")
    verdict = assert_in_order(assert_complete(recording.trace))
    assert_has_work(verdict)
    return verdict


def suspenders(path):
    """The threads that stopped the runtime, other than for a collection."""
    events = events_of(path, "Microsoft-Windows-DotNETRuntime")
    stops = [event for event in events if event["name"] == "GC/SuspendEEStart"]
    return {stop["thread"] for stop in stops if stop["payload"]["Reason"] == 0}


@pytest.mark.parametrize(
    ("mode", "runtime", "interval_ms"),
    [("launch", "8", 150), ("attach", "10", 20), ("port", "11", 150)],
)
def test_rounds_come_from_outside_at_any_interval(box, mode, runtime, interval_ms):
    recording = record(box, mode, f"{interval_ms}ms", runtime=runtime)
    end(box, recording)
    assert_sparse(recording.trace, interval_ms, extra=3 * (mode == "launch"))
    assert "warning" not in recording.front.err
    assert len(suspenders(recording.trace)) <= 1, "only tiered compilation stops the runtime"


def test_pulses_give_one_round_in_each_interval(box):
    recording = record(box, "attach", "150ms", runtime="6")
    end(box, recording)
    assert_sparse(recording.trace, 150)
    assert "warning" not in recording.front.err
    stoppers = suspenders(recording.trace)
    assert len(stoppers) >= len(round_times(recording.trace)), "each pulse has a sampler of its own"


def test_the_runtimes_rounds_are_thinned_and_their_cost_is_told(box):
    recording = record(box, "launch", "20ms", samples=40, runtime="6")
    end(box, recording)
    assert_sparse(recording.trace, 20)
    assert THINNED in recording.front.err


@pytest.mark.parametrize("runtime", ["8", "10"])
def test_a_frozen_process_has_whole_stacks_and_a_running_thread_is_told(box, runtime):
    recording = record(box, "attach", "20ms", scenario=("awkward", 300_000), runtime=runtime)

    def samples():
        lines = box.ntrace("events", "--stacks", "t.nettrace").out.splitlines()
        return [json.loads(line) for line in lines if '"Thread/Sample"' in line]

    def types_in(method, samples):
        return {s["payload"]["Type"] for s in samples if method in " ".join(s["stack"])}

    until(lambda: '"Type":2' in box.ntrace("events", "t.nettrace", code=None).out, "a runner")
    freeze(recording.pid)
    before = live_samples(box, recording.trace)
    until(lambda: live_samples(box, recording.trace) >= before + 100, "samples while it is frozen")
    os.kill(recording.pid, signal.SIGCONT)
    box.ntrace("stop", "s")
    assert_in_order(assert_complete(recording.trace))
    taken = samples()
    assert 2 in types_in("ProcessOrders", taken) and types_in("Thread.Sleep", taken) == {1}
    assert not types_in("IL_STUB", taken)
    deepest = max((sample["stack"] for sample in taken), key=len)
    assert sum("Descend" in frame for frame in deepest) == 151 and "Thread" in deepest[-1]


def test_a_process_that_ends_within_an_interval_has_samples(box):
    """The first gaps grow with its age, so after a slow start it has to work for longer."""
    flags = "--sample-interval", "1h", "-o", "t"
    front = box.start_ntrace("collect", *flags, "--", *target("work", "end"))
    front.ready()
    await_report(box, "Program.WorkUntil", "t")
    (box / "end").touch()
    front.finish()
    assert "Program.WorkUntil" in box.ntrace("report", "t", "--metric", "wall").out
    assert round_times(box / "t")


def test_pulses_work_on_the_oldest_runtime_and_its_leak_is_told(box):
    recording = record(box, "attach", "100ms", runtime="3.1")
    end(box, recording)
    assert "keep the run short" in recording.front.err


def test_the_users_own_sampling_rate_wins_and_is_told(box):
    slow = {"DOTNET_EventPipeThreadSamplingRate": "9"}
    command = target("spin", 300)
    front = box.ntrace("collect", "--sample-interval", "1ms", "-o", "t", "--", *command, env=slow)
    assert "only every 9ms" in front.err
    assert_sparse(box / "t", 9)


def test_a_round_has_every_thread_and_other_tools_show_it(box):
    recording = record(box, "attach", "100ms", samples=500, scenario=("sleepers", 100))
    box.ntrace("stop", "s")
    verdict = assert_in_order(assert_complete(recording.trace))
    sampled = {sample["thread"] for sample in events_of(recording.trace, SAMPLER)}
    assert len(sampled) >= 101
    assert verdict["samples"] >= 100 * (len(round_times(recording.trace)) - 1)
    assert "Thread.Sleep" in box.run(DOTNET_TRACE, "report", recording.trace, "topN").out


def test_sparse_samples_have_names_after_a_kill(box):
    recording = record(box, "attach", "100ms", samples=30)
    os.kill(recording.pid, signal.SIGKILL)
    recording.front.finish()
    assert_has_work(assert_in_order(assert_recovered(recording.trace)))


@pytest.mark.parametrize("interval_ms", [20, 100])
def test_each_rotated_file_stands_alone(box, interval_ms):
    flags = "--sample-interval", f"{interval_ms}ms", "--rotate-time", "1s"
    recording = Recording(box, "attach", *flags)

    def later_files_with_samples():
        return sum(live_samples(box, path) > 0 for path in sorted(box.dir.glob("t.*.nettrace"))[1:])

    until(lambda: later_files_with_samples() >= 2, "samples after two rotations")
    box.ntrace("stop", "s")
    paths = [trace["path"] for trace in read_summary(box)["traces"]]
    verdicts = [assert_in_order(assert_whole(path)) for path in paths]
    assert sum(verdict["samples"] > 0 for verdict in verdicts[1:]) >= 2
    for path in paths:
        assert own_events(path, "Sampling")
        assert thread_names(path)[recording.pid] == "dotnet"


def test_pulses_go_on_after_a_freeze(box):
    recording = record(box, "attach", "100ms", runtime="6")
    freeze(recording.pid)
    box.ntrace("mark", "s", "frozen")
    before = live_samples(box, recording.trace)
    os.kill(recording.pid, signal.SIGCONT)
    until(lambda: live_samples(box, recording.trace) >= before + 10, "more samples")
    (box / "end").touch()
    recording.front.finish()
    recording.app.finish()
    assert judge(recording.trace)["events_lost"] == 0


@pytest.mark.parametrize("runtime", ["6", "8", "10"])
def test_an_exit_at_any_moment_of_a_round_is_the_programs_own(box, runtime):
    script = 'for ms in 100 125 150 175; do ("$@" $ms 7; echo "code $?") & done; wait'
    flags = "--sample-interval", "100ms", "-o", "traces/", "--summary", "summary.json"
    job = "bash", "-c", script, "-", *target("spin", runtime=runtime)
    assert box.ntrace("collect", *flags, "--", *job).out.count("code 7") == 4
    traces = read_summary(box)["traces"]
    assert [trace["status"] for trace in traces] == ["complete"] * 4
    for trace in traces:
        assert_in_order(judge(trace["path"]))


def test_an_interval_turns_thread_samples_on(box):
    recording = record(box, "attach", "100ms", "--profile", "gc-collect", samples=4)
    end(box, recording)


@pytest.mark.parametrize("container", [(), ("unshare", "-rpmf", "--mount-proc")])
def test_thread_times_are_those_of_the_threads_own_clock(box, container):
    command = *container, *workload("native", 0.5)
    flags = "--cpu-samples", "off", "-o", "t", "--summary", "summary.json"
    front = box.ntrace("collect", *flags, "--", *command)
    truth = json.loads(front.out.splitlines()[-1])
    main_thread, seconds = front.ready(), thread_seconds(box / "t")
    user, kernel = seconds[main_thread]
    assert main_thread in {sample["thread"] for sample in events_of(box / "t", SAMPLER)}
    assert user and kernel and sum(truth["parts"].values()) <= user + kernel
    assert sum(map(sum, seconds.values())) <= read_summary(box)["cpu_s"]
    assert any(name.startswith(".NET") for name in thread_names(box / "t").values())
    assert_in_order(judge(box / "t"))


def test_a_trace_without_samples_has_nothing_about_them(box):
    box.ntrace("collect", "--profile", "gc-collect", "-o", "t", "--", *target("spin", 50))
    assert {event["name"] for event in events_of(box / "t", "ntrace")} == {"Process", "Recording"}


@pytest.mark.parametrize(
    "lengths_us, said",
    [([1000] * 500, ["49"]), ([100] * 1000, []), ([100] * 50 + [900_000] + [100] * 50, [])],
    ids=["long rounds", "short rounds", "one stall"],
)
def test_collect_says_when_the_sampler_held_the_program(box, lengths_us, said):
    class Sampled(FakeRuntime):
        """A round has a sample every 0.1 ms, and the next begins a millisecond after its last."""

        def begin(self, session):
            for length in lengths_us * session.is_users:
                session.trace.sample(0x1010)
                for _ in range(length // 100):
                    session.trace.now -= MILLISECOND - 100_000
                    session.trace.sample(0x1010)
            self.send(session.stream, session.unsent())

    front = box.start_ntrace("collect", "--dport", Sampled(box / "fake").address)
    front.expect("tracing")
    box.ntrace("stop")
    assert (
        re.findall(r"held .* for (\d+)% of the time.*--sample-interval", front.finish().err) == said
    )


@pytest.mark.parametrize(
    ("flags", "says"),
    [
        (("--sample-interval", "0"), "from 1ms to 1h"),
        (("--sample-interval", "2h"), "from 1ms to 1h"),
        (("--sample-interval", "often"), "--sample-interval"),
        (("--cpu-interval", "5s"), "--cpu-interval"),
        (("--cpu-samples", "yes"), "auto|on|off"),
    ],
)
def test_a_bad_value_is_refused_before_the_command_runs(box, flags, says):
    assert says in box.ntrace("collect", *flags, "--", "touch", "ran", code=3).err
    assert not (box / "ran").exists()
