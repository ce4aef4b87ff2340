"""What ntrace adds to a trace must not change what Microsoft's tools make of it."""

import json
import os
import re
import signal

import pytest
from harness import DOTNET_TRACE, target, until
from oracle import events_of, thread_time
from recording import record_more
from released import unpack


def assert_undisturbed(path):
    """Thread time is as if no EventSource had written. Returns the views."""
    views = thread_time(path)
    assert any("Program." in row for row in views["sampled"]), path
    assert views["sampled"] == views["sampled_alone"], path
    return views


def test_the_check_sees_the_rows_that_format_2_had(box):
    unpack(box, "569c6e4")
    views = thread_time(box / "cpu.nettrace")
    assert "EventName: ntrace/CpuSample" in views["sampled"].keys() - views["sampled_alone"].keys()


def test_thread_time_ignores_our_events_in_every_kind_of_file(box):
    """With marks and the kernel's samples, if permitted: complete, rotated, a snapshot, sealed."""
    flags = "--session=s", "-o", "t.nettrace", "--rotate-time=1h", "--summary=summary.json"
    front = box.start_ntrace("collect", *flags, "--", *target("work"))
    pid = front.ready()
    box.ntrace("mark", "s", "here")
    record_more(box, 600)
    snapshots = [box.ntrace("snapshot", *last).out.strip() for last in ([], ["--last=1m"])]
    os.kill(pid, signal.SIGKILL)
    front.finish(None)
    [sealed] = json.loads((box / "summary.json").read_text())["traces"]
    for path in *snapshots, sealed["path"]:
        views = assert_undisturbed(box / path)

    # They are still there to be read, by name and field, and ntrace knows their threads.
    theirs = events_of(sealed["path"], "ntrace")
    named = {event["name"]: event["payload"] for event in theirs}
    assert named["Mark"] == {"Label": "here"} and named["Seal"]["Reason"]
    if named["Sampling"]["CpuIntervalNs"]:
        assert any(name.startswith("Program.Burn") for name in views["cpu_sample_leaves"])
        assert pid in {event["thread"] for event in theirs if event["name"] == "CpuSample"}
    listed = box.ntrace("events", sealed["path"], "--event=ThreadTime", "--event=ThreadName")
    ours = [json.loads(line) for line in listed.out.splitlines()]
    assert all(event["thread"] == event["payload"]["ThreadId"] for event in ours)
    assert pid in {event["thread"] for event in ours}


@pytest.mark.heavy
@pytest.mark.parametrize("preset", ["ci", "service"])
def test_thread_time_ignores_our_events_under_a_preset(box, preset):
    flags = f"--preset={preset}", "--sample-interval=100ms", "--keep-on=always", "--session=s"
    front = box.start_ntrace("collect", *flags, "-o", "traces/", "--", *target("work", "end"))
    front.ready()
    front.expect("tracing Target")  # under a preset, it does not wait for that
    until(lambda: "WorkUntil" in box.ntrace("report", box.ntrace("snapshot").out.strip()).out)
    box.ntrace("mark", "s", "here")
    (box / "end").touch()
    front.finish()
    [trace] = (path for path in (box / "traces").glob("*.nettrace") if "snapshot" not in path.name)
    views = thread_time(trace)
    # A preset also turns on EventSources of .NET's, which dotnet-trace's own trace would show too.
    assert any("WorkUntil" in row for row in views["sampled"])
    assert not [row for rows in views.values() for row in rows if "EventName: ntrace" in row]


@pytest.mark.heavy
def test_dotnet_trace_finds_the_same_top_rows_as_in_its_own_trace(box):
    app = box.start(*target("sleepers", 2))
    attach = "-p", app.ready()
    # In a process's first session, its EventSources start up.
    box.ntrace("collect", *attach, "--duration=100ms", "-o", "first.nettrace")
    box.run(DOTNET_TRACE, "collect", *attach, "--duration", "00:00:01", "-o", "its.nettrace")
    for kernel in "auto", "off":
        flags = f"--cpu-samples={kernel}", "--session=s", "-o", f"{kernel}.nettrace"
        front = box.start_ntrace("collect", *flags, *attach)
        record_more(box, 500)
        box.ntrace("mark", "s", "here")
        record_more(box, 500)
        box.ntrace("stop", "s")
        front.finish()

    # As a session starts, the runtime calls its EventSources on a thread that is otherwise unseen.
    # If that is sampled, dotnet-trace charges those calls with all the time until its next sample.
    folded = "--format=folded", "--metric=wall", "-o", "-"
    callbacks = "".join(
        stack
        for name in ("its", "auto", "off")
        for stack in box.ntrace("convert", f"{name}.nettrace", *folded).out.splitlines()
        if "EventPipeEventProvider.Callback(" in stack
    )

    def rows(name):
        table = box.run(DOTNET_TRACE, "report", f"{name}.nettrace", "topN", "-n", "100", "-v").out
        assert "EventName" not in table and "EventData" not in table
        shares = re.findall(r"^\d+\. +(.*?) +([\d.]+)% +[\d.]+%", table, re.M)
        return {row for row, inclusive in shares if float(inclusive) > 20 and row not in callbacks}

    its = rows("its")
    assert any("Sleep" in row for row in its)
    assert rows("auto") == rows("off") == its
