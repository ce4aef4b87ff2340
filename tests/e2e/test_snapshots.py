"""`snapshot --last`, and the snapshots that conditions ask for."""

import datetime
import os
import re
import shlex
import signal
import socket
from pathlib import Path

import pytest
from harness import alive, target, until
from oracle import assert_complete, assert_whole, events_of
from recording import (
    NUMBERS,
    Recording,
    assert_nothing_left,
    compile_everything,
    numbers_in,
    read_summary,
    status,
)
from test_presets import asked_for
from test_report import report
from workloads import CAUSES, ask_for, start_service

WITH_NUMBERS = (
    "--providers",
    f"{NUMBERS}:FFFFFFFFFFFFFFFF:5",
    "--profile",
    "dotnet-sampled-thread-time",
)


def assert_sound(path):
    verdict = assert_whole(path)
    assert (verdict["events_lost"], verdict["time_inversions"], verdict["sealed"]) == (0, 0, False)
    return verdict


def saved(front):
    """[(path, reason)] of the snapshots so far."""
    return re.findall(r"saved (.*) because of (.*)\n", front.err)


def await_snapshots(front, count):
    until(lambda: len(saved(front)) >= count, f"{count} snapshots")
    return saved(front)


def await_file(box, number):
    until((box / f"t.{number:04}.nettrace").exists, f"file {number}")


@pytest.mark.parametrize("runtime", ["3.1", "10"])
def test_last_has_each_event_of_several_files_once(box, runtime):
    flags = *WITH_NUMBERS, "--rotate-time", "200ms"
    Recording(box, "attach", *flags, scenario=("count", "end", 2), runtime=runtime)
    await_file(box, 5)
    box.ntrace("snapshot", "--last", "1h", "-o", "all.nettrace")
    box.ntrace("stop")

    early = [n for file in range(1, 5) for n in numbers_in(box / f"t.{file:04}.nettrace")]
    numbers = numbers_in(box / "all.nettrace")
    assert numbers == list(range(early[0], numbers[-1] + 1)) and numbers[-1] >= early[-1]
    assert any("Program.Count" in name for name in assert_sound(box / "all.nettrace")["methods"])
    box.ntrace("verify", "--strict", "all.nettrace")
    rotated = sorted(box.dir.glob("t.*.nettrace"))
    folded = "--format", "folded", "-o", "-"
    assert box.ntrace("convert", ".", *folded).out == box.ntrace("convert", *rotated, *folded).out


def test_last_leaves_out_what_is_older_but_keeps_how_it_was_sampled(box):
    flags = *WITH_NUMBERS, "--sample-interval", "100ms", "--rotate-time", "3s"
    Recording(box, "attach", *flags, scenario=("count", "end", 2))
    await_file(box, 2)
    asked = datetime.datetime.now(datetime.UTC)
    box.ntrace("snapshot", "--last", "1.5s", "-o", "last.nettrace")
    answered = datetime.datetime.now(datetime.UTC)
    box.ntrace("stop")

    assert_sound(box / "last.nettrace")
    last = report(box, "last.nettrace")
    start = datetime.datetime.fromisoformat(last["started_at"]) + datetime.timedelta(seconds=1.5)
    assert asked - datetime.timedelta(seconds=0.05) < start < answered
    assert numbers_in(box / "last.nettrace")[0] > numbers_in(box / "t.0001.nettrace")[0]
    assert (last["recorded"]["samples"], last["recorded"]["locks"]) == (True, False)


def test_last_names_methods_that_were_unloaded_several_files_ago(box):
    def phases(path):
        folded = box.ntrace("convert", path, "--format", "folded", "-o", "-").out
        return set(re.findall(r"Phase\d+", folded))

    app = box.start(*target("unloading", 1000))
    flags = "--rotate-time", "200ms", "--session", "s", "-o", "t.nettrace", "--detach"
    box.ntrace("collect", "-p", app.ready(), *flags)
    await_file(box, 6)
    box.ntrace("snapshot", "--last", "1h", "-o", "all.nettrace")
    box.ntrace("stop")
    assert set() < phases("t.0001.nettrace") | phases("t.0002.nettrace") < phases("all.nettrace")
    assert_sound(box / "all.nettrace")


def test_last_reaches_back_only_to_a_file_that_is_missing(box):
    Recording(box, "attach", *WITH_NUMBERS, "--rotate-time=200ms", scenario=("count", "end", 2))
    await_file(box, 5)

    def files():
        return sorted(box.dir.glob("t.*.nettrace"))

    # A starved process leaves some files without any.
    until(lambda: '"Number"' in box.ntrace("events", files()[-2], code=None).out, "later numbers")
    (box / "t.0002.nettrace").unlink()
    box.ntrace("snapshot", "--last", "1h", "-o", "rest.nettrace")
    box.ntrace("stop")
    numbers = numbers_in(box / "rest.nettrace")
    first = next(number for file in files()[1:] for number in numbers_in(file))
    assert numbers == list(range(first, numbers[-1] + 1))


@pytest.mark.heavy
@pytest.mark.parametrize("runtime", ["8", "10"])
def test_each_slow_request_is_saved_and_its_report_names_the_method(box, runtime):
    compile_everything(box)
    service, port = start_service(box, runtime=runtime)
    ask_for(port, [1])
    flags = "--preset", "service", "--snapshot-on", "request=500ms", "--snapshot-cooldown", "1s"
    more = "--rotate-size", "1MB", "--summary", "summary.json", "-o", "f/"
    front = box.start_ntrace("collect", "-p", service.pid, *flags, *more)
    front.expect("tracing")

    for order, (_, method) in CAUSES.items():
        ask_for(port, [*range(1000, 2000), order, *range(2000, 2100)])
        path = front.expect(
            rf"saved (.*) because of a request of 500ms or more, GET /orders/{order}\n"
        )[1]
        text = " ".join(box.ntrace("report", path).out.split())
        assert re.search(rf"Slowest requests .*? GET /orders/{order}, from \S+ [^;]*{method}", text)
        assert "GET /orders/{id}" in text and "This is that moment" in text
        assert_sound(path)
    box.ntrace("stop")
    front.finish()
    summary = read_summary(box)
    assert [s["path"] for s in summary["snapshots"]] == [path for path, _ in saved(front)]
    assert {s["condition"] for s in summary["snapshots"]} == {"request"}
    assert summary["warnings"] == [] and alive(service.pid)


def test_a_request_that_never_ends_stops_the_recording(box):
    service, port = start_service(box)
    flags = "--stop-on", "request=1s", "--summary", "summary.json", "-o", "t.nettrace"
    front = box.start_ntrace("collect", "-p", service.pid, "--profile", "gc-verbose", *flags)
    front.expect("tracing")
    with socket.create_connection(("127.0.0.1", port)) as client:
        client.sendall(b"GET /orders/99 HTTP/1.0\r\n\r\n")
        front.finish()
    assert read_summary(box)["stop_reason"] == "trace-event" and alive(service.pid)
    [request] = report(box, "t.nettrace")["requests"]["slowest"]
    assert (request["request"], request["finished"]) == ("GET /orders/99", False)
    assert request["duration_s"] >= 1


def test_a_storm_gets_one_snapshot_and_one_mark_for_each_cooldown(box):
    flags = "--snapshot-on", "exception", "--snapshot-cooldown", "1h"
    run = Recording(box, "attach", *flags, scenario=("storm",))
    [(path, reason)] = await_snapshots(run.front, 1)
    goal = status(box)["events"] + 20_000
    until(lambda: status(box)["events"] > goal)
    box.ntrace("stop")
    run.front.finish()
    assert reason == "System.FormatException" and len(read_summary(box)["snapshots"]) == 1
    assert "too late for a snapshot" in run.front.err
    assert len(assert_complete(run.trace)["marks"]) == 2
    [trigger] = (e for e in events_of(path, "ntrace") if e["name"] == "Trigger")
    assert trigger["payload"]["Condition"] == "exception"
    assert_nothing_left(box)


def test_a_moment_within_the_cooldown_is_saved_at_its_end(box):
    flags = "--snapshot-on", "exception", "--snapshot-cooldown", "4s"
    run = Recording(box, "attach", *flags, scenario=("mishaps",))
    (box / "format").touch()
    await_snapshots(run.front, 1)
    (box / "io").touch()
    first, second = (report(box, path) for path, _ in await_snapshots(run.front, 2))
    assert (first["trigger"]["what"], second["trigger"]["what"]) == (
        "System.FormatException",
        "System.IO.IOException",
    )
    assert second["started_at"] != first["started_at"] or second["to_s"] > first["to_s"] + 1


def test_each_process_gets_its_turn(box):
    flags = "--snapshot-on", "exception", "--snapshot-cooldown", "2s", "--sample-interval", "1s"
    step = shlex.join(map(str, target("storm")))
    front = box.start_ntrace("collect", *flags, "-o", "f/", "--", "sh", "-c", f"{step} & {step}")
    until(lambda: len({report(box, path)["pid"] for path, _ in saved(front)}) == 2, "both")


def test_a_moment_whose_file_is_gone_gets_a_warning_and_no_snapshot(box):
    flags = "--snapshot-on=exception", "--stop-delay=5s", "--rotate-time=100ms", "--keep=1"
    run = Recording(box, "attach", *flags, scenario=("mishaps",))
    (box / "io").touch()
    run.front.expect("no snapshot of System.IO.IOException: the file with that moment was deleted")
    assert not list(box.dir.glob("*snapshot*"))


def test_snapshots_take_only_half_of_the_bound_on_disk(box):
    flags = "--snapshot-on=exception", "--snapshot-cooldown=0", "--rotate-size=500KB"
    run = Recording(box, "attach", *flags, "--keep-size=4MB", scenario=("storm",))
    first = await_snapshots(run.front, 1)[0][0]
    until(lambda: not Path(first).exists(), "the first snapshot to make room")
    await_file(box, 12)
    box.ntrace("stop")
    run.front.finish()
    summary = read_summary(box)
    files = {Path(entry["path"]) for entry in summary["traces"] + summary["snapshots"]}
    assert files == set(box.dir.glob("*.nettrace")) and box / "t.0001.nettrace" not in files
    assert sum(file.stat().st_size for file in files) <= 4 << 20
    made = [str(path) for path, _ in saved(run.front)]
    assert summary["snapshots_omitted"] > 0
    assert [entry["path"] for entry in summary["snapshots"]] == made[summary["snapshots_omitted"] :]


@pytest.mark.parametrize(
    "condition, words", [("CPU = 5 %", "5% of a core"), ("memory=1mb", "1.0 MB")]
)
def test_high_use_is_saved_once_for_each_stretch(box, condition, words):
    flags = "--snapshot-on", condition, "--snapshot-cooldown=0", "--sample-interval=1s"
    run = Recording(box, "attach", *flags, scenario=("spin", 300_000))
    [(path, reason)] = await_snapshots(run.front, 1)
    assert words in reason
    trigger = report(box, path)["trigger"]
    assert trigger["time_s"] - trigger["from_s"] >= 5
    goal = status(box)["elapsed_ms"] + 2500
    until(lambda: status(box)["elapsed_ms"] > goal)
    box.ntrace("stop")
    assert len(read_summary(box)["snapshots"]) == 1


def test_a_healthy_service_draws_no_snapshot(box):
    service, port = start_service(box)
    ask_for(port, [1])
    flags = "--preset", "service", "--snapshot-on", "request=5s,cpu=150,memory=8GB"
    more = "--stop-on", "memory=1MB", "--stop-delay", "2s", "--summary", "summary.json"
    front = box.start_ntrace("collect", "-p", service.pid, *flags, *more)
    front.expect("tracing")
    ask_for(port, range(1000, 2000))
    front.finish()
    summary = read_summary(box)
    assert (summary["stop_reason"], summary["snapshots"], summary["warnings"]) == ("memory", [], [])
    assert "snapshot" not in front.err


def test_a_snapshot_keeps_the_traces_of_a_job_that_passes(box):
    flags = "--snapshot-on", "exception", "--keep-on", "failure"
    run = Recording(box, "launch", *flags, scenario=("mishaps",))
    (box / "io").touch()
    [(path, _)] = await_snapshots(run.front, 1)
    (box / "end").touch()
    run.front.finish()
    assert run.trace.exists() and f"ntrace report {Path(path).name}" in run.front.err


def test_a_process_that_is_killed_before_its_snapshot_still_has_its_trace(box):
    flags = "--snapshot-on", "exception", "--stop-delay", "1h"
    run = Recording(box, "attach", *flags, scenario=("storm",))
    until(lambda: b"e\0x\0c\0e\0p\0t\0i\0o\0n\0:" in run.trace.read_bytes(), "the mark")
    os.kill(run.pid, signal.SIGKILL)
    run.front.finish()
    assert "too late for a snapshot of System.FormatException" in run.front.err
    assert read_summary(box)["traces"][0]["status"] == "recovered"


@pytest.mark.parametrize(
    "flags, complaint",
    [
        ("--snapshot-on request", "request needs a time"),
        ("--snapshot-on cpu", "cpu needs a percentage"),
        ("--snapshot-on cpu=lots", "not a percentage"),
        ("--snapshot-on cpu=9999999", "more than any machine has"),
        ("--snapshot-on memory=80%", "80%"),
        ("--snapshot-on requests=1s", "did you mean request?"),
        ("--snapshot-on crash", "only for --dump-on"),
        ("--snapshot-on cpu=5 -o /dev/null", "a pipe or a device"),
        ("--follow", "needs -n"),
        ("--after-each=", "--after-each"),
    ],
)
def test_what_cannot_work_is_refused(box, flags, complaint):
    assert complaint in box.ntrace("collect", *flags.split(), "--", "touch", "ran", code=3).err
    assert os.listdir(box.dir) == []


def test_the_condition_request_asks_in_a_way_that_old_runtimes_answer(box):
    """With a mask of 0 they send no numbered event of an EventSource."""
    keywords, *_ = asked_for(box, "--snapshot-on", "request=1s")["Microsoft.AspNetCore.Hosting"]
    assert keywords == 2**64 - 1
