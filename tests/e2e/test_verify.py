"""The reader, through `ntrace verify`."""

import gzip
import json
import re
import resource
import subprocess

import pytest
from harness import SANITIZED
from oracle import assert_complete, events_of, judge
from self_traced import NAMES, SAMPLES, recording, saved, verified

from nettrace import (
    ARRAY,
    I32,
    RUNDOWN,
    RUNTIME,
    STRING,
    STRUCT,
    Trace,
    before_rundown,
    opening,
    pack,
    sized,
    utf16,
    var,
    vstr,
)


def good():
    return Trace().sample(0x1010).rundown(Main=0x1000).end()


def printed_events(box, path, provider):
    lines = box.ntrace("events", path, "--provider", provider).out.splitlines()
    return [json.loads(line) for line in lines]


def test_public_traces_read_as_in_traceevent(box, shared_traces):
    expected = json.loads((shared_traces / "expected.json").read_text())
    found = verified(box, *(shared_traces / name for name in expected))
    for (name, theirs), ours in zip(expected.items(), found, strict=True):
        for key in "events", "events_lost", "samples":
            assert ours[key] == theirs[key], (name, key)
        assert ours["status"] == "complete"
        assert ours["rundown"] == ("full" if theirs["dc_end_complete"] else "none")
        assert ours["pointer_size"] == (4 if name.startswith("HeartRate") else 8)
        if theirs["named_frames"] is None:
            assert ours["named_frames"] is None
        else:
            assert round(ours["named_frames"], 4) >= theirs["named_frames"], name


@pytest.mark.parametrize("runtime", ["8", "10"])
def test_a_real_trace_reads_as_in_traceevent(box, runtime):
    path = saved(box, recording("spin", "500", runtime=runtime))
    ours, theirs = verified(box, path), judge(path)
    for key in "events", "events_lost", "samples", "pid":
        assert ours[key] == theirs[key], key
    assert ours["named_frames"] == pytest.approx(theirs["named_frames"])
    assert (ours["status"], ours["bytes"]) == ("complete", path.stat().st_size)
    assert ours["duration_s"] > 0.5


@pytest.mark.parametrize("compressed", [True, False])
@pytest.mark.parametrize("pointer_size", [4, 8])
@pytest.mark.parametrize("version", [4, 6])
def test_each_layout_reads_as_in_traceevent(box, version, pointer_size, compressed):
    """The addresses are those of 32-bit ARM: odd, and from 0x80000000 up."""
    trace = Trace(version, pointer_size, compressed=compressed)
    trace.sample(0x80000011, 0xF0000021).sequence_point().sample(0xF0000031, lost=3)
    trace.sample(0x90000001)
    path = trace.rundown(Low=0x80000000, High=0xF0000000).end().save(box / "a.nettrace")

    ours, theirs = verified(box, path), judge(path)
    assert theirs["opens"], theirs["error"]
    for key, value in dict(events=8, samples=3, events_lost=3, named_frames=0.75, pid=4242).items():
        assert ours[key] == theirs[key] == value, key
    assert (ours["status"], ours["pointer_size"]) == ("complete", pointer_size)
    assert theirs["methods"]["App.High()"] == {"self": 1, "total": 2}
    methods = box.ntrace("report", "--json", path).json["methods"]
    assert [(m["self"], m["total"]) for m in methods if m["name"] == "App!App.High()"] == [(1, 2)]


def test_sign_extended_thumb_addresses_are_named(box):
    trace = Trace(pointer_size=4).sample(0xF0000001, 0xF00000FF)
    path = trace.rundown(Thumb=0xFFFFFFFFF0000001).end().save(box / "a.nettrace")
    assert verified(box, path)["named_frames"] == 1


@pytest.mark.parametrize("version", [4, 6])
def test_payloads_read_as_in_traceevent(box, version):
    point = STRUCT, [("x", 14), ("tags", (ARRAY, STRING))]
    fields = [("n", I32), ("text", STRING), ("point", point), ("id", 17), ("ok", 3)]
    payload = pack("i", -7) + utf16("Grüße 😀") + pack("dH", 2.5, 2) + utf16("a", "b")
    payload += bytes(range(16)) + pack("I", 1)
    expected = {"n": -7, "text": "Grüße 😀", "point": {"x": 2.5, "tags": ["a", "b"]}}
    expected |= {"id": "03020100-0504-0706-0809-0a0b0c0d0e0f", "ok": True}
    if version == 6:
        fields += [("signed", 20), ("pair", (22, 6, pack("H", 2))), ("far", (24, 8))]
        payload += b"\5\1\2" + pack("HHHH", 0, 4, 10, 20)
        expected |= {"signed": -3, "pair": [1, 2], "far": [10, 20]}
    path = Trace(version).event("App", 1, payload, "Work", fields).end().save(box / "a.nettrace")
    [event] = printed_events(box, path, "App")
    assert event["payload"] == expected and "raw" not in event
    assert events_of(path, "App")[0]["payload"] == expected


@pytest.mark.parametrize("provider", [RUNTIME, RUNDOWN])
def test_runtime_events_are_named_as_in_traceevent(box, provider):
    path = saved(box, recording("eventful", providers=f"{RUNTIME}:0xCB00003D03F:5"))
    theirs = {event["id"]: event for event in reversed(events_of(path, provider))}
    ours = {event["id"]: event for event in reversed(printed_events(box, path, provider))}
    both = ours.keys() & theirs.keys()
    known = {n: ours[n] for n in both if "EventID" not in ours[n]["event"] + theirs[n]["name"]}
    assert len(known) > 8
    for number, event in known.items():
        assert event["event"] == theirs[number]["name"]
        # TraceEvent hides the tier within MethodFlags.
        for field in event["payload"].keys() & theirs[number]["payload"].keys() - {"MethodFlags"}:
            value, other = event["payload"][field], theirs[number]["payload"][field]
            if isinstance(value, str) and value.startswith("0x"):
                value = int(value, 16)
            assert value == other or (value - other) % 2**32 == 0, (event["event"], field)


def test_a_reused_address_is_named_by_time(box):
    path = saved(box, recording("unloading", "6", providers=f"{SAMPLES},{NAMES}"))
    loads = [e for e in events_of(path, RUNTIME) if e["name"] == "Method/LoadVerbose"]
    loads = [load for load in loads if load["payload"]["MethodName"].startswith("Phase")]
    starts = {}  # of the phases that were sampled; a sampler that is held up can miss one
    for line in box.ntrace("events", path, "--event=Thread/Sample", "--stacks").out.splitlines():
        for phase in re.findall(r"\.(Phase\d)\(", line):
            time_ms = 1000 * json.loads(line)["time_s"]
            latest = [load["payload"] for load in loads if load["time_ms"] < time_ms][-1]
            assert phase == latest["MethodName"]
            starts[phase] = latest["MethodStartAddress"]
    assert len(set(starts.values())) < len(starts)
    names = " ".join(m["name"] for m in box.ntrace("report", "--json", path).json["methods"])
    assert set(re.findall(r"\.(Phase\d)\(", names)) == set(starts)


def test_gzip_and_stdin_read_like_the_file(box):
    data = recording("spin", "500")
    members = gzip.compress(data[:5000]) + gzip.compress(data[5000:])
    plain, packed = verified(box, saved(box, data), saved(box, members, "a.gz"))
    assert {**packed, "path": plain["path"], "bytes": len(data)} == plain
    for piped in data, members:
        process = box.start_ntrace("verify", "--json", "-", stdin=subprocess.PIPE)
        process.communicate(piped)
        assert process.finish().json[0]["events"] == plain["events"]
    cut = verified(box, saved(box, members[: len(members) // 2], "cut.gz"), code=2)
    assert cut["status"] == "truncated" and 0 < cut["events"] < plain["events"]


def test_a_killed_trace_says_why_and_what_to_do(box):
    path = saved(box, before_rundown(recording("spin", "500")))
    text = box.ntrace("verify", path, code=2).out
    for part in ": truncated", " 0.0% of frames named", "`ntrace repair`", "from the rundown":
        assert part in text
    assert "\x1b" not in text


def test_a_rundown_that_lost_events_is_not_complete(box):
    path = Trace().sample(0x1010).rundown(lost=5, Main=0x1000).end().save(box / "a.nettrace")
    found = verified(box, path, code=2)
    assert (found["status"], found["rundown"], found["events_lost"]) == ("truncated", "partial", 5)
    assert "--buffersize" in " ".join(found["notes"])


def test_min_named_and_strict_are_gates(box):
    trace = Trace().sample(0x1010, 0x1020, 0x1030).sample(0x9000, lost=1)
    path = trace.rundown(Main=0x1000).end().save(box / "a.nettrace")
    for share, code in ("0.75", 0), ("75%", 0), (" 76 % ", 2), ("1", 2), ("75", 3), ("most", 3):
        box.ntrace("verify", path, "--min-named", share, code=code)
    assert "events were lost" in box.ntrace("verify", "--strict", path, code=2).out

    unnamed = Trace().sample(0x1010).end().save(box / "b.nettrace")
    assert verified(box, unnamed)["status"] == "complete"
    deduced = Trace().entry("Run", 0x1000).sample(0x1010).end().save(box / "e.nettrace")
    assert "PerfView" in box.ntrace("verify", deduced).out
    assert "--rundown false" in box.ntrace("verify", path, unnamed, code=2).out

    cut = saved(box, good().data[:-1], "c.nettrace")
    box.ntrace("repair", cut)
    box.ntrace("verify", cut)
    box.ntrace("verify", "--strict", cut, code=2)
    box.ntrace("verify", "--strict", good().save(box / "d.nettrace"))
    assert_complete(box / "d.nettrace")


@pytest.mark.parametrize(
    "content, named",
    [
        (b"", "empty"),
        (b"Hello, this is some text\n", "not a nettrace file"),
        (pack("I", 20) + b"!FastSerialization.1" + bytes(99), "netperf"),
        (pack("I", 65536) + bytes(68) + b"\2\0\2\xc0" + bytes(99), "ETL"),
        (b"PERFILE2" + bytes(99), "perf.data"),
        (gzip.compress(b'{"profiles": []}'), "JSON"),
        (b"Nettrace" + pack("III", 0, 7, 0), "version 7"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_foreign_file_is_named_as_such_and_left_alone(box, content, named):
    path = saved(box, content, "grüße.nettrace")
    result = box.ntrace("verify", "--json", path, good().save(box / "b.nettrace"), code=3)
    assert named in result.err and "grüße.nettrace" in result.err
    assert [found["status"] for found in result.json] == [None, "complete"]
    assert named in box.ntrace("repair", path, code=3).err
    assert path.read_bytes() == content


def test_a_folder_means_the_traces_that_repair_would_take(box):
    (box / "traces/deeper").mkdir(parents=True)
    (box / "traces/deeper/loop").symlink_to("..")
    saved(box, b"no trace", "traces/notes.txt")
    saved(box, recording("spin"), "traces/a.nettrace")
    saved(box, before_rundown(recording("spin")), "traces/deeper/b.nettrace")

    def statuses(code):
        found = box.ntrace("verify", "traces", "--json", "--min-named", "0", code=code).json
        return {entry["path"]: entry["status"] for entry in found}

    assert statuses(2) == {"traces/a.nettrace": "complete", "traces/deeper/b.nettrace": "truncated"}
    box.ntrace("repair", "traces")
    assert sorted(statuses(0).values()) == ["complete", "recovered"]


def test_a_missing_file_or_an_empty_folder_is_named(box):
    assert "nothing.nettrace: no such file" in box.ntrace("verify", "nothing.nettrace", code=3).err
    assert "holds no .nettrace file" in box.ntrace("verify", ".", code=3).err


def nested(depth):
    return (STRUCT, [("inner", nested(depth - 1))]) if depth else I32


def repeated(fill, times):
    """A header, then so many gzip members with the same blocks, which `fill` adds."""
    trace = Trace(6)
    head, trace.data = trace.data, b""
    fill(trace)
    return gzip.compress(head) + gzip.compress(trace.data) * times


def many_types():
    trace = Trace(6)
    fields = trace.describe_fields([("", I32)] * 4000)
    rows = [sized(var(n) + vstr("App") + var(n) + vstr("") + fields + bytes(2)) for n in range(400)]
    trace.block("MetadataBlock", bytes(2) + b"".join(rows))
    return trace.data


def many_threads():
    trace = Trace()
    rows = b"".join(pack("QI", thread, 0) for thread in range(1_100_000))
    trace.block("SPBlock", pack("QI", 0, 1_100_000) + rows)
    return trace.data


def many_stacks(trace):
    trace.block("StackBlock", pack("II", 1, 1000) + (pack("I", 800) + bytes(800)) * 1000)


PAST_A_LIMIT = {
    "block": lambda: Trace().data + opening("EventBlock", 2) + pack("I", 2**31),
    "name": lambda: Trace().event("A" * 5000, 1, b"").data,
    "nesting": lambda: Trace().event("App", 1, b"", "Deep", [("a", nested(40))]).data,
    "fields": lambda: Trace().event("App", 1, b"", "Wide", [("a", I32)] * 5000).data,
    "descriptions": many_types,
    "stacks": lambda: repeated(many_stacks, 10_000),
    "threads": many_threads,
}


@pytest.mark.both_builds
@pytest.mark.parametrize("what", PAST_A_LIMIT)
def test_a_file_past_a_limit_is_refused_under_a_memory_cap(box, what):
    def cap():
        resource.setrlimit(resource.RLIMIT_CPU, (10, 10))
        if not SANITIZED:
            resource.setrlimit(resource.RLIMIT_AS, (256 << 20, 256 << 20))

    content = PAST_A_LIMIT[what]()
    path = saved(box, content)
    for command in "verify", "repair":
        error = box.ntrace(command, path, code=3, preexec_fn=cap).err
        assert "limit" in error and what in error
    assert path.read_bytes() == content


def test_a_file_at_the_limits_is_read(box):
    trace = Trace().event("A" * 4096, 1, pack("i", 1), "Deep", [("a", nested(32))])
    assert verified(box, trace.end().save(box / "a.nettrace"))["events"] == 1
