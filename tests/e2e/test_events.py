"""`ntrace events`."""

import collections
import gzip
import json
import math
import subprocess

import oracle
import pytest
from harness import NTRACE, target
from story import Story, frame, phases

from nettrace import ARRAY, I32, RUNTIME, SAMPLER, STRING, STRUCT, Trace, pack, utf16

pytestmark = pytest.mark.both_builds


def events(box, *arguments, **options):
    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    lines = box.ntrace("events", *arguments, **options).out.split("\n")[:-1]
    return [json.loads(line, parse_constant=refuse) for line in lines]


def assert_all_in_order(listed, verdict):
    times = [event["time_s"] for event in listed]
    assert times == sorted(times) and len(listed) == verdict["events"]


@pytest.mark.parametrize("runtime", ["6", "10"])
def test_a_real_trace(box, runtime):
    flags = (
        "-o",
        "a.nettrace",
        "--providers",
        f"Target-Orders:0xF00000000000,{RUNTIME}:0xC019:5,{SAMPLER}",
    )
    box.ntrace("collect", *flags, "--", *target("eventful", runtime=runtime))
    listed, verdict = events(box, "a.nettrace"), oracle.assert_complete(box / "a.nettrace")
    assert_all_in_order(listed, verdict)
    assert collections.Counter(event["provider"] for event in listed) == verdict["providers"]

    [placed] = events(box, "a.nettrace", "--provider", "target-orders", "--event", "placed")
    [theirs] = [e for e in oracle.events_of(box / "a.nettrace", "Target-Orders") if e["id"] == 1]
    assert placed["payload"] == {"id": 7, "customer": 'Grüße "x"\n', "price": 2.5, "paid": True}
    assert placed["time_s"] * 1000 == pytest.approx(theirs["time_ms"])
    assert placed["thread"] == theirs["thread"]

    thrown = events(box, "a.nettrace", "--event", "Exception/Start", "--stacks")
    assert [e["payload"]["ExceptionMessage"] for e in thrown] == ['no "answer"'] * 3 + ["bad"] * 2
    assert all(any("Program.Eventful" in call for call in e["stack"]) for e in thrown)


def test_public_traces(box, shared_traces):
    for name, expected in json.loads((shared_traces / "expected.json").read_text()).items():
        assert_all_in_order(events(box, shared_traces / name), expected)


def test_threads_that_were_written_one_after_another(box):
    story = Story()
    for thread, times in (1, [1000, 3000, 5000]), (2, [2000, 3000, 4000]):
        for time in times:
            story.at(time, thread, sorted=time == 1000).seen("Main")
    (box / "p.gz").write_bytes(gzip.compress(story.at(6000).finish(box / "p").read_bytes()))
    with open(box / "p.gz") as pipe:
        listed = events(box, "-", "--provider", SAMPLER, stdin=pipe)
    order = [(event["time_s"], event["thread"]) for event in listed]
    assert order == [(1, 1), (2, 2), (3, 1), (3, 2), (4, 2), (5, 1)]


def test_payloads(box):
    fields = [("list", (ARRAY, I32)), ("inner", (STRUCT, [("x\n", STRING)])), ("a", 14), ("b", 14)]
    payload = pack("Hii", 2, -1, 5) + utf16("\x1b\x9b") + pack("dd", math.nan, -math.inf)
    trace = Trace().event("P", 1, payload, "Rich", fields).event("P", 2, b"\1\xff", "Opaque")
    trace.event("P", 3, b"\1", "Short", [("n", I32)]).end().save(box / "p")
    rich, opaque, short = events(box, "p")
    assert rich["payload"] == {
        "list": [-1, 5],
        "inner": {"x\n": "\x1b\x9b"},
        "a": "NaN",
        "b": "-Infinity",
    }
    assert (opaque["raw"], short["raw"]) == ("01ff", "01") and "raw" not in rich
    assert box.ntrace("events", "p").out.isascii()


def test_filters_and_windows(box):
    phases(box / "p")
    listed = events(box, "p", "--event", "gcstart, 80", "--event", "Mark")
    assert [e["event"] for e in listed] == ["Mark", "GC/Start", "Exception/Start", "Mark"]
    assert events(box, "p", "--event", "80", "--stacks")[0]["stack"][0] == frame("Solve")
    window = "--provider", SAMPLER, "--from", "warm", "--to", "done"
    with open(box / "p") as pipe:
        assert len(events(box, "p", *window)) == len(events(box, "-", *window, stdin=pipe)) == 400


def test_what_is_said_when_nothing_is_listed(box):
    phases(box / "p")
    assert "did you mean --event GC/Start" in box.ntrace("events", "p", "--event", "GC/Strat").err
    assert f"providers are {SAMPLER}," in box.ntrace("events", "p", "--provider", "Mine").err
    assert "its marks are" in box.ntrace("events", "p", "--to", "x", code=3).err
    with open(box / "p") as pipe:
        assert "App.Solve" in box.ntrace("events", "-", "--stacks", stdin=pipe).out


def test_a_reader_that_leaves_early_is_no_error(box):
    process = box.start(NTRACE, "events", phases(box / "p"), stdout=subprocess.PIPE)
    process.stdout.read(1)
    process.stdout.close()
    assert process.finish().err == ""
