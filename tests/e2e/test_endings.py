"""However the run ends, the trace opens and has names, and its status is true."""

import itertools
import json
import os
import shlex
import shutil
import signal
import socket

import pytest
from fake_runtime import FakeRuntime
from harness import NTRACE, SHUT, alive, target, until
from oracle import assert_complete, assert_named, assert_recovered, judge
from recording import (
    NUMBERS,
    Recording,
    assert_has_work,
    assert_nothing_left,
    assert_true_of_file,
    on_small_disk,
    read_summary,
    record_more,
    status,
)

both_modes = pytest.mark.parametrize("mode", ["launch", "attach"])
both_runtimes = pytest.mark.parametrize("runtime", ["10", "8"])
CODES = {"SIGKILL": 137, "SIGTERM": 143, "throw": 134, "failfast": 134, "overflow": 134}


@both_modes
@both_runtimes
@pytest.mark.parametrize(
    "death", [pytest.param(d, marks=[pytest.mark.both_builds] * (d == "SIGKILL")) for d in CODES]
)
def test_the_target_dies(box, mode, runtime, death):
    run = Recording(box, mode, scenario=("crash", death, "now"), runtime=runtime)
    record_more(box, 5000)  # dying runs much new code
    if death.startswith("SIG"):
        os.kill(run.pid, signal.Signals[death])
    else:
        (box / "now").touch()
    run.front.finish(CODES[death] if mode == "launch" else 0)
    [trace] = read_summary(box)["traces"]
    assert_true_of_file(trace)
    # Before .NET 10, SIGTERM is an orderly exit.
    check = assert_complete if (death, runtime) == ("SIGTERM", "8") else assert_recovered
    assert_has_work(check(run.trace))
    assert box.ntrace("verify", "--json", run.trace).json[0]["status"] == trace["status"]
    assert_nothing_left(box)


@pytest.mark.both_builds
@both_modes
@both_runtimes
def test_recorder_and_target_are_killed_together(box, mode, runtime):
    run = Recording(box, mode, runtime=runtime).flowing()
    box.ntrace("mark", "s", "last words")
    assert "being written" in box.ntrace("repair", run.trace, code=None).err
    victims = status(box)["recorder_pid"], run.pid
    for pid in victims:
        os.kill(pid, signal.SIGKILL)
    run.front.finish(2)
    until(lambda: not any(map(alive, victims)))
    assert box.ntrace("verify", "--json", run.trace, code=2).json[0]["status"] == "truncated"
    box.ntrace("repair", box.dir)
    assert [mark["label"] for mark in assert_recovered(run.trace)["marks"]] == ["last words"]
    assert list(box.dir.glob("t.nettrace.*")) == []


def test_an_earlier_runs_sidecars_go_with_its_trace(box):
    (box / "t.nettrace.checkpoint").write_text("of an earlier run")
    box.ntrace("collect", "-o", "t.nettrace", "--", "true")
    assert (box / "t.nettrace.checkpoint").exists()
    Recording(box, "launch")
    assert not (box / "t.nettrace.checkpoint").exists()


def test_a_process_that_joined_late_through_a_port(box):
    app = box.start(*target("work"), env={"DOTNET_DiagnosticPorts": f"{box / 'port'},nosuspend"})
    app.ready()
    front = box.start_ntrace("collect", "--dport=port", "--once", "--session=s", "-o", "t.nettrace")
    front.expect("tracing Target")
    record_more(box)
    app.kill()
    front.finish()
    assert_recovered(box / "t.nettrace")


def test_no_recovery_still_opens_and_strict_fails_a_recovered_trace(box):
    run = Recording(box, "attach", "--no-recovery", "--strict").flowing()
    assert list(box.dir.glob("t.nettrace.*")) == []
    run.app.kill()
    assert "without method names" in run.front.finish(2).err
    verdict = judge(run.trace)
    assert verdict["opens"] and verdict["named_frames"] < 0.5
    box.ntrace("stop", "s", code=2)


def test_a_1_mb_buffer_loses_events_and_rundown(box):
    # Many methods, so that the rundown cannot fit either.
    flags = "--buffersize", 1, "--providers", NUMBERS, "--profile", "cpu-sampling"
    run = Recording(box, "attach", *flags, scenario=("bloat", 500_000, "go", "end")).flowing()
    (box / "go").touch()
    run.app.expect("flooded")
    stop = box.ntrace("stop", "--json")
    [trace] = stop.json["traces"]
    assert trace["status"] == "recovered" and trace["events_lost"] > 0
    assert "--buffersize" in stop.err
    assert_true_of_file(trace)
    assert assert_recovered(run.trace)["events_lost"] > 0


@pytest.mark.parametrize(
    "load", [("count", "end", 300), ("flood", 1_000_000, "go", "end")], ids=["steady", "flood"]
)
def test_a_nearly_full_disk(box, load):
    flags = "--session=s", "--providers", NUMBERS, "--profile=cpu-sampling", "-o", "disk/t.nettrace"
    front = on_small_disk(
        box, "6m", NTRACE, "collect", *flags, "--summary=summary.json", "--", *target(*load)
    )
    front.ready()
    record_more(box, 3000)
    (box / "go").touch()
    summary = read_summary(box)
    assert summary["stop_reason"] == "disk" and alive(front.ready())
    (box / "end").touch()
    front.finish()
    [trace] = summary["traces"]
    assert "error" not in trace and trace["bytes"] > 4 << 20
    assert_true_of_file({**trace, "path": box / "copy/t.nettrace"})
    assert assert_named(box / "copy/t.nettrace")["samples"] > 0


@pytest.mark.parametrize("limit", ["ulimit -f 1000", "ln -s /dev/full t.nettrace"])
def test_a_failed_write_never_holds_up_the_target(box, limit):
    app = box.start(*target("count", "end", 100))
    flags = f"-p {app.ready()} --providers {NUMBERS} -o t.nettrace --summary summary.json"
    front = box.run(
        "bash", "-c", f"{limit}; exec {shlex.quote(str(NTRACE))} collect {flags}", code=2
    )
    assert "cannot write" in front.err and read_summary(box)["stop_reason"] == "disk"
    assert_true_of_file(read_summary(box)["traces"][0])
    if "ulimit" in limit:
        assert (box / "t.nettrace").stat().st_size > 800_000
    (box / "end").touch()
    app.finish()


def assert_outcome_is_true(box, front, folder):
    if front.returncode == 1:
        assert list(folder.glob("*.nettrace*")) == []
        return "none"
    [trace] = json.loads((folder / "summary.json").read_text())["traces"]
    assert_true_of_file(trace)
    assert front.returncode == (2 if "error" in trace or trace["status"] == "truncated" else 0)
    if trace["status"] == "truncated":
        assert box.ntrace("verify", trace["path"], code=None).returncode != 0
    return trace["status"]


# Each file has a sweep of its own, since their writes come in no fixed order.
@pytest.mark.parametrize("extension", [".nettrace", ".names", ".checkpoint"])
@pytest.mark.parametrize("lasting", ["", "+"], ids=["once", "from then on"])
def test_the_nth_write_fails(box, lasting, extension):
    runtime = "10" if extension == ".nettrace" else SHUT
    app, seen = box.start(*target("work", "end", runtime=runtime)), set()
    for n in itertools.count(1):
        folder = box / str(n)
        env = {
            "LD_PRELOAD": str(NTRACE.parent / "tests/libfailing_write.so"),
            "FAIL_WRITE": f"{n}{lasting}",
            "FAIL_WRITE_EXTENSION": extension,
            "FAIL_WRITE_PROOF": str(folder / "proof"),
        }
        flags = "-o", folder / "t.nettrace", "--summary", folder / "summary.json", "--session", n
        front = box.start_ntrace("collect", "-p", app.ready(), *flags, env=env)
        front.expect("tracing Target|stopping|error")
        box.ntrace("stop", n, code=None)
        seen.add(assert_outcome_is_true(box, front.finish(None), folder))
        if not (folder / "proof").exists():
            break
    assert n > 1 and "complete" in seen
    assert extension != ".nettrace" or ("truncated" if lasting else "recovered") in seen
    (box / "end").touch()
    app.finish()


@pytest.mark.parametrize("everything", [False, True], ids=["one connection", "the process"])
def test_the_connection_drops_at_the_nth_message(box, everything):
    class Dropping(FakeRuntime):
        def send(self, connection, data):
            self.left -= 1
            if self.left == 0:
                connection.sendall(data[: len(data) // 2])
                for dropped in [self.server, *self.held] if everything else [connection]:
                    if dropped.fileno() >= 0:
                        dropped.shutdown(socket.SHUT_RDWR)
            connection.sendall(data)

    seen = set()
    for n in itertools.count(1):
        runtime, folder = Dropping(box.tmp / str(n)), box / str(n)
        runtime.left = n
        flags = (
            "-o",
            folder / "t.nettrace",
            "--summary",
            folder / "summary.json",
            "--duration=100ms",
        )
        front = box.ntrace(
            "collect", "--dport", runtime.address, "--stop-timeout=2s", *flags, code=None
        )
        seen.add(assert_outcome_is_true(box, front, folder))
        if runtime.left > 0:
            break
    assert seen == {"none", "recovered", "complete"}
    assert_nothing_left(box)


@pytest.mark.parametrize("ending", ["exit", "kill"])
@pytest.mark.parametrize("runtime", ["10", SHUT])
def test_the_job_deletes_the_trace_and_its_sidecars(box, runtime, ending):
    run = Recording(box, "attach", "-o", "out/t.nettrace", runtime=runtime).flowing()
    shutil.rmtree(box / "out")
    run.app.kill() if ending == "kill" else (box / "end").touch()
    run.front.finish()
    assert_true_of_file(read_summary(box)["traces"][0])
    assert (assert_recovered if ending == "kill" else assert_complete)(box / "out/t.nettrace")[
        "samples"
    ] > 200
    assert_nothing_left(box)


def test_a_sidecar_that_cannot_be_written_draws_a_warning(box):
    (box / "t.nettrace.names").mkdir()
    Recording(box, "launch", runtime=SHUT).front.expect("will lack names if its process is killed")


def test_a_complete_trace_gets_the_names_that_its_rundown_lacks(box):
    named = {}
    for flags in [], ["--no-recovery"]:
        run = Recording(box, "launch", *flags, scenario=["listen"]).flowing()
        run.front.terminate()
        run.front.finish(143)
        assert_true_of_file(read_summary(box)["traces"][0])
        verdict = judge(run.trace)
        assert verdict["dc_end_complete"] and not verdict["sealed"] and not verdict["events_lost"]
        named[bool(flags)] = any("WaitForSocketEvents" in name for name in verdict["methods"])
    assert named == {False: True, True: False}
