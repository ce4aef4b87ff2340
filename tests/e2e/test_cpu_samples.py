"""The CPU samplers, judged by programs that time themselves with their threads' clocks."""

import ctypes
import json
import os
import platform
import re
import shutil
import signal
import struct
from pathlib import Path

import pytest
from conftest import NO_PERF
from harness import DOTNET_TRACE, NTRACE, TARGET, WITHOUT_PERF, stat_fields, target, until
from oracle import assert_complete, assert_named, assert_recovered, assert_whole
from recording import descendants, freeze, read_summary, status
from sampling import assert_in_order, own_events
from workloads import workload

NOBODY = 65534
SPARSE = "--sample-interval", "200ms"  # or the runtime's sampler would be most of the work


@pytest.fixture
def permitted():
    """Asks the kernel itself, so that a fault of ntrace's cannot turn into a skip."""
    number = {"x86_64": 298, "aarch64": 241}[platform.machine()]
    exclude_kernel = 1 << 5
    attributes = ctypes.create_string_buffer(struct.pack("II32xQ16x", 1, 64, exclude_kernel))
    descriptor = ctypes.CDLL(None).syscall(number, attributes, 0, -1, -1, 0)
    if descriptor < 0:
        pytest.skip(NO_PERF)
    os.close(descriptor)


def sees_kernel():
    paranoia = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())
    return os.geteuid() == 0 or paranoia < 2


class User:
    """Runs ntrace and Target without privileges: as `nobody`, if the tests run as root."""

    def __init__(self, box):
        self.box, self.options = box, {}
        self.program = shutil.copy(NTRACE, box.home)
        self.dll = shutil.copytree(TARGET.parent, box.home / "app") / TARGET.name
        if os.geteuid() == 0:
            self.options = dict(user=NOBODY, group=NOBODY, extra_groups=[])
            for folder in box.home, box.dir, box.tmp, box.home / "logs":
                os.chown(folder, NOBODY, NOBODY)

    def target(self, *args):
        return ["dotnet", self.dll, *args]

    def refusing(self, *option):
        return [shutil.copy(WITHOUT_PERF, self.box.home), *option]

    def start(self, *command):
        return self.box.start(*command, **self.options)

    def collect(self, *args, prefix=()):
        return self.start(*prefix, self.program, "collect", "-o", "t.nettrace", *args)


def cpu_of(box, path="t.nettrace"):
    return box.ntrace("report", "--json", path).json["cpu"]


def stacks_of(box, path="t.nettrace"):
    """[(frames from the root down, joined by semicolons; seconds)]"""
    folded = box.ntrace("convert", path, "--metric", "cpu", "--format", "folded", "-o", "-").out
    rows = (line.rsplit(" ", 1) for line in folded.splitlines())
    return [(stack, int(nanoseconds) / 1e9) for stack, nanoseconds in rows]


def seconds_in(stacks, pattern):
    return sum(seconds for stack, seconds in stacks if re.search(pattern, stack))


def assert_has_both_parts(box, path="t.nettrace", caller="CpuParts"):
    """Each is seen under its caller, although neither keeps a frame pointer."""
    stacks = stacks_of(box, path)
    assert seconds_in(stacks, rf"{caller}.*Program\.Stir\(.*Program\.StirOnce\(")
    assert seconds_in(stacks, r"CpuParts.*HashNatively.*libcrypto\.so[^;]*!")


def assert_counted_once(stacks, method, seconds):
    """The method worked until its thread's clock showed `seconds`. Samples can be lost."""
    assert 0 < seconds_in(stacks, method) < 1.5 * seconds


def assert_sampled_by(box, source):
    assert_has_both_parts(box)
    assert cpu_of(box)["source"] == source
    assert_in_order(assert_complete(box / "t.nettrace"))


def run_parts(box, front):
    front.expect("worked")
    (box / "end").touch()
    front.finish()


@pytest.mark.parametrize("runtime", ["8", "6"])
@pytest.mark.both_builds
def test_managed_and_native_work_is_seen_under_its_callers(box, permitted, runtime):
    command = target("cpu-parts", "end", runtime=runtime)
    front = box.start_ntrace("collect", "-o", "t.nettrace", *SPARSE, "--", *command)
    run_parts(box, front)
    assert_sampled_by(box, "kernel" if sees_kernel() else "interrupts")


def test_without_privileges_or_ptrace(box, permitted):
    user = User(box)
    flags = "--cpu-samples", "on", *SPARSE, "--", *user.target("cpu-parts", "end")
    run_parts(box, user.collect(*flags, prefix=user.refusing("--only-ptrace")))
    assert_sampled_by(box, "kernel")


@pytest.mark.parametrize("runtime", ["8", "10"])
@pytest.mark.x64
def test_without_the_kernels_sampler_threads_are_interrupted(box, runtime):
    command = target("cpu-parts", "end", runtime=runtime)
    flags = "--cpu-samples", "on", "-o", "t.nettrace", *SPARSE
    run_parts(box, box.start(WITHOUT_PERF, NTRACE, "collect", *flags, "--", *command))
    assert_sampled_by(box, "interrupts")
    cpu = cpu_of(box)
    assert "interrupting" in cpu["description"] and "seccomp" in cpu["advice"]
    assert cpu["ranks_methods"] and cpu["unsampled_kernel_s"] == 0


def test_events_for_each_cpu_keep_nothing_of_other_processes(box, permitted, root):
    box.start("sha1sum", "/dev/zero")
    flags = "-o", "t.nettrace", "--cpu-interval", "10ms", *SPARSE
    box.ntrace("collect", *flags, "--", *target("cpu-deep"))
    assert_counted_once(stacks_of(box), "StirFor", 0.3)
    samples = own_events(box / "t.nettrace", "CpuSample")
    assert int(samples[0]["payload"]["WeightNs"]) > 10_000_000, "each thread has its own event"
    threads = {int(e["payload"]["ThreadId"]) for e in own_events(box / "t.nettrace", "ThreadTime")}
    others = {int(pid) for pid, words in box.processes().items() if words[:1] == ["sha1sum"]}
    sampled = {event["thread"] for event in samples}
    assert others and not sampled & others and sampled & threads


def test_by_default_and_dotnet_trace_still_reads_it(box, permitted):
    run_parts(
        box, box.start_ntrace("collect", "-o", "t.nettrace", "--", *target("cpu-parts", "end"))
    )
    # To stop a thread, the runtime's sampler puts a stub in the place of a return address.
    assert_has_both_parts(box, caller=r"Program\.Main\([^;]*;[^;]*(CpuParts|libcoreclr)")
    assert_in_order(assert_complete(box / "t.nettrace"))
    [verdict] = box.ntrace("verify", "--json", "t.nettrace").json
    assert verdict["cpu_samples"] == len(own_events(box / "t.nettrace", "CpuSample")) > 0
    assert "Program.Stir" in box.run(DOTNET_TRACE, "report", "t.nettrace", "topN", "-n", 50).out
    box.run(DOTNET_TRACE, "convert", "t.nettrace", "--format", "speedscope")
    assert "HashNatively" in (box / "t.speedscope.json").read_text()


def test_time_in_the_kernel_has_its_frames(box, permitted, root):
    box.ntrace("collect", "-o", "t.nettrace", "--", *target("cpu-deep"))
    symbols = [event["payload"] for event in own_events(box / "t.nettrace", "NativeSymbol")]
    assert {"kernel", "libcoreclr.so"} <= {symbol["Module"] for symbol in symbols}
    assert seconds_in(stacks_of(box), r"libcoreclr\.so!.*;kernel![a-z_]*(fault|sys)") > 0


@pytest.mark.heavy
def test_sparse_samples_name_the_kernels_frames_only_after_a_while(box, permitted, root):
    flags = "--cpu-interval", "10ms", *SPARSE, "-o", "t.nettrace"
    box.start_ntrace("collect", *flags, "--", *workload("native", 1000))

    def times_of_names():
        listed = box.ntrace("events", "t.nettrace", "--event", "NativeSymbol", code=None).out
        return [
            event["time_s"]
            for event in map(json.loads, listed.splitlines())
            if event["payload"]["Module"] == "kernel" and event["payload"]["Name"] != "unknown"
        ]

    assert min(until(times_of_names)) > 2


@pytest.mark.parametrize(
    "prefix",
    [[], pytest.param([WITHOUT_PERF], marks=pytest.mark.x64)],
    ids=["kernel", "interrupts"],
)
def test_a_stack_deeper_than_its_copy_is_whole(box, permitted, prefix):
    box.run(*prefix, NTRACE, "collect", "-o", "t.nettrace", *SPARSE, "--", *target("cpu-deep"))
    whole = r"Program\.CpuDeep\(([^;]*;[^;]*StirBelow){60}[^;]*;[^;]*StirFor"
    assert seconds_in(stacks_of(box), whole)
    assert b"password" not in (box / "t.nettrace").read_bytes()


def test_in_a_time_namespace(box, permitted):
    shifted = "unshare", "-r", "--time", "--fork", "--monotonic=-5"
    box.run(*shifted, NTRACE, "collect", "-o", "t.nettrace", *SPARSE, "--", *target("cpu-deep"))
    assert_counted_once(stacks_of(box), "StirFor", 0.3)
    times = [event["time_ms"] for event in own_events(box / "t.nettrace", "CpuSample")]
    assert len(set(times)) > len(times) / 2


def attach_to_threads(box, user, prefix=(), wrapper=()):
    app = user.start(*wrapper, *user.target("cpu-threads", "go", "end"))
    app.ready()
    [pid] = descendants(app.pid) if wrapper else [app.pid]
    front = user.collect("-p", pid, *SPARSE, prefix=prefix)
    # A file gets this event once it is known whether the process is sampled.
    trace, mark = box / "t.nettrace", "CpuIntervalNs".encode("utf-16-le")
    until(lambda: trace.exists() and mark in trace.read_bytes(), "the sampler to start")
    (box / "go").touch()
    app.expect("worked")
    (box / "end").touch()
    front.finish()
    return cpu_of(box)


def assert_each_thread_counts_once(box):
    stacks = stacks_of(box)
    for method in "OnOldThread", "OnNewThread":
        assert_counted_once(stacks, method, 0.3)
    assert_in_order(assert_complete(box / "t.nettrace"))


def test_an_attach_covers_old_threads_and_those_born_meanwhile(box, permitted):
    frugal = "prlimit", "--nofile=256:", f"--memlock={os.cpu_count() * 200 * 1024}"
    user = User(box)
    prefix = *frugal, *user.refusing("--only-ptrace")
    assert attach_to_threads(box, user, prefix)["source"] == "kernel"
    assert_each_thread_counts_once(box)


def test_threads_in_a_container_have_their_own_ids(box, permitted):
    attach_to_threads(box, User(box), wrapper=["unshare", "-rpmf", "--mount-proc", "--kill-child"])
    assert_each_thread_counts_once(box)
    trace = box / "t.nettrace"
    assert 1 in {event["thread"] for event in own_events(trace, "CpuSample")}
    assert seconds_in(stacks_of(box), r"libcoreclr\.so!coreclr_execute_assembly") > 0


@pytest.mark.x64
def test_too_few_descriptors_leave_interrupts(box, permitted):
    cpu = attach_to_threads(box, User(box), ("prlimit", "--nofile=512"))
    assert cpu["source"] == "interrupts" and "ulimit -Hn" in cpu["advice"]
    assert_each_thread_counts_once(box)


def test_on_fails_an_attach_that_cannot_have_them(box, permitted):
    app = box.start(*target("cpu-threads", "go", "end", 600))
    flags = "-o", "t.nettrace", "--cpu-samples", "on", *SPARSE, "-p", app.ready()
    prefix = WITHOUT_PERF, "--only-ptrace", "prlimit", "--nofile=1024"
    run = box.run(*prefix, NTRACE, "collect", *flags, code=2)
    assert "descriptors for each thread" in run.err


def test_a_child_is_not_counted_as_its_parent(box, permitted):
    flags = "-o", "traces/", "--summary", "summary.json", *SPARSE
    box.ntrace("collect", *flags, "--", *target("cpu-parent"))
    paths = [trace["path"] for trace in read_summary(box)["traces"]]
    [child] = [stacks for path in paths if seconds_in(stacks := stacks_of(box, path), "StirFor")]
    assert_counted_once(child, "StirFor", 0.5)
    threads = [{event["thread"] for event in own_events(path, "CpuSample")} for path in paths]
    assert all(threads) and not threads[0] & threads[1]


def start_parts(box, *flags):
    flags = "--session", "s", "--summary", "summary.json", *SPARSE, *flags
    front = box.start_ntrace("collect", *flags, "--", *target("cpu-parts", "end"))
    front.expect("worked")
    return front, front.ready()


def test_names_survive_a_snapshot_and_a_kill(box, permitted):
    front, pid = start_parts(box, "-o", "t.nettrace")
    box.ntrace("snapshot", "-o", "early.nettrace")
    os.kill(pid, signal.SIGKILL)
    front.finish(128 + signal.SIGKILL)
    assert_in_order(assert_named(box / "early.nettrace"))
    assert_in_order(assert_recovered(box / "t.nettrace"))
    for path in "early.nettrace", "t.nettrace":
        assert_has_both_parts(box, path)


def test_names_survive_a_killed_recorder_and_repair(box, permitted):
    front, _ = start_parts(box, "-o", "t.nettrace")
    for _ in range(3):  # the names of the newest code come a flush later
        events = status(box)["events"]
        until(lambda events=events: status(box)["events"] > events, "another flush")
    os.kill(status(box)["recorder_pid"], signal.SIGKILL)
    (box / "end").touch()
    front.finish(None)
    box.ntrace("repair", "t.nettrace")
    assert_in_order(assert_named(box / "t.nettrace"))
    assert_has_both_parts(box)


def test_each_rotated_file_has_its_own_names(box, permitted):
    front, _ = start_parts(box, "-o", "traces/", "--rotate-time", "1s")
    until(lambda: len(list(box.dir.glob("traces/*.nettrace"))) >= 4, "three rotations")
    (box / "end").touch()
    front.finish()
    paths = [trace["path"] for trace in read_summary(box)["traces"]]
    for path in paths:
        assert_in_order(assert_whole(path))
    for path in paths[-3:-1]:
        assert_has_both_parts(box, path)


def test_lost_samples_are_counted(box, permitted):
    flags = "--session", "s", "-o", "t.nettrace", "--cpu-interval", "1ms", *SPARSE
    app = box.start(*target("cpu-parts", "end"))
    front = box.start_ntrace("collect", *flags, "-p", app.ready())
    until(lambda: status(box)["events"] > 300, "samples")
    recorder = status(box)["recorder_pid"]
    freeze(recorder)
    ticks = cpu_ticks(app.pid)
    until(lambda: cpu_ticks(app.pid) > ticks + 70, "0.7 s of work")
    os.kill(recorder, signal.SIGCONT)
    box.ntrace("stop")
    front.finish()
    cpu = cpu_of(box)
    assert cpu["lost_samples"] > 0
    assert cpu["lost_s"] == pytest.approx(cpu["lost_samples"] / 1000)
    assert (cpu["samples"] + cpu["lost_samples"]) / 1000 < 1.5 * cpu["clock_s"], "counted twice"
    assert_in_order(assert_complete(box / "t.nettrace"))


def cpu_ticks(pid):
    return sum(map(int, stat_fields(pid)[11:13]))


def test_without_thread_samples_verify_judges_these(box, permitted):
    flags = "--cpu-samples", "on", "--profile", "gc-collect"
    box.ntrace("collect", "-o", "t.nettrace", *flags, "--", *target("cpu-deep"))
    [verdict] = box.ntrace("verify", "--json", "t.nettrace").json
    assert verdict["samples"] == 0 < verdict["cpu_samples"] and verdict["named_frames"] > 0.95
    flags += "--no-recovery", "--rundown", "false"
    box.ntrace("collect", "-o", "bare.nettrace", *flags, "--", *target("cpu-deep"))
    [verdict] = box.ntrace("verify", "--json", "bare.nettrace", code=2).json
    assert verdict["named_frames"] < 0.5


def test_refusing_both_system_calls_leaves_the_estimate(box):
    user = User(box)
    refusing = user.refusing("--nor-ptrace")
    front = user.collect("--", *user.target("spin", 300), prefix=refusing).finish()
    assert "perf" not in front.err
    cpu = cpu_of(box)
    assert cpu["source"] == "estimate" and not cpu["ranks_methods"]
    assert "seccomp" in cpu["advice"] and "ptrace is refused" in cpu["advice"]
    assert not own_events(box / "t.nettrace", "CpuSample")
    front = user.collect("--cpu-samples", "on", "--", "touch", "ran", prefix=refusing).finish(3)
    assert "--cpu-samples on" in front.err and "seccomp" in front.err
    assert not (box / "ran").exists()


def test_off_takes_none(box):
    box.ntrace("collect", "-o", "t.nettrace", "--cpu-samples", "off", "--", *target("spin", 300))
    assert not own_events(box / "t.nettrace", "CpuSample")
    assert "--cpu-samples off" in cpu_of(box)["advice"]
