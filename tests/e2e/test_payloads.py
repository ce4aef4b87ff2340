"""What an EventSource wrote is what `events` shows, or else `raw` says that it may not be."""

import json
import os
import subprocess

import pytest
from harness import DOTNET, target
from story import Story

from nettrace import ARRAY, I32, RUNTIME, STRING, Trace, pack, utf16

SEED = int(os.environ.get("PAYLOAD_SEED", "1"))
BOOL, CHAR, I16, I64 = 3, 4, 7, 11


def events_of(box, path, *flags):
    return [json.loads(line) for line in box.ntrace("events", path, *flags).out.splitlines()]


@pytest.mark.parametrize("runtime", DOTNET)
def test_random_events_of_a_real_runtime(box, runtime):
    app = box.start(*target("payloads", SEED, 200, runtime=runtime), stdin=subprocess.PIPE)
    providers = ",".join(f"Payload{number}:FFFFFFFFFFFFFFFF:5" for number in range(200))
    front = box.start_ntrace("collect", "-p", app.ready(), "--providers", providers, "-o", "t")
    front.expect("tracing Target")
    app.stdin.close()
    front.finish()
    written = [json.loads(line) for line in app.finish().out.splitlines()[1:]]
    read = events_of(box, "t", "--event", "Fields")
    assert len(read) == len(written) == 200
    doubtful = 0
    for (form, types, values), event in zip(written, read, strict=True):
        if form == "undescribed":
            assert event["raw"] and event["payload"] == {}
        elif "raw" in event:
            # Only a text can make up for the bytes by which two layouts differ.
            assert "String" in types and event["payload"].keys() == values.keys(), (form, types)
            doubtful += 1
        else:
            assert event["payload"] == values, (form, types)
    assert doubtful <= 6


def test_a_filter_sees_past_one_byte_truth_values(box):
    stop = ["--stopping-event-provider-name=Flags", "--stopping-event-event-name=Flag"]
    stop += ["--stopping-event-payload-filter=n:7,second:False"]
    app = box.start(*target("flags", "never"))
    box.ntrace("collect", "-p", app.pid, "--providers=Flags", *stop, "-o", "t.nettrace")
    event = events_of(box, "t.nettrace", "--provider", "Flags")[0]
    assert event["payload"] == {"first": True, "n": 7, "second": False, "text": "end"}
    assert "raw" not in event


@pytest.mark.parametrize(
    "types, payload, values, is_certain",
    [
        ([I32], pack("i", 7), [7], True),
        ([I32], pack("q", 7), [7], False),
        ([I32, STRING], pack("i", 7) + utf16("a\0b"), [7], False),
        ([I32, STRING, I32], pack("i", 7) + utf16("a\0b") + pack("i", 8), [7], False),
        ([BOOL], pack("i", -1), [True], True),
        ([I16, I32], pack("ii", -2, 7), [-2, 7], True),
        ([I16, I64, STRING], pack("hq", 5, 0) + utf16("abc"), [5, 0, "abc"], False),
        ([(ARRAY, CHAR)], pack("4H", 3, 97, 0, 98), [], False),
    ],
    ids=[
        "exact",
        "too long",
        "NUL last",
        "NUL",
        "any truth",
        "small enum",
        "two readings",
        "chars",
    ],
)
def test_a_payload_that_may_be_misread_is_also_raw(box, types, payload, values, is_certain):
    fields = list(zip("abc", types, strict=False))
    Trace().event("Lab", 1, payload, "E", fields).end().save(box / "t.nettrace")
    [event] = events_of(box, "t.nettrace")
    assert list(event["payload"].values()) == values
    assert event.get("raw") == (None if is_certain else payload.hex())


def test_a_runtime_event_with_more_than_the_known_fields_is_also_raw(box):
    Trace().event(RUNTIME, 2, pack("IIHB", 3, 1, 0, 9)).end().save(box / "t.nettrace")
    [event] = events_of(box, "t.nettrace")
    assert (event["payload"]["Count"], event["raw"]) == (3, "0300000001000000000009")


def test_a_nul_in_a_message_does_not_make_a_throw_a_rethrow(box):
    """Read from the NUL on, the rest of this message would be the flag of a rethrow."""
    story = Story().at(1).throw("App.Oops", "again", "Main").at(2)
    story.throw("App.Oops", "a\0" + "\4" * 8, "Main Solve").finish(box / "t.nettrace")
    report = box.ntrace("report", "t.nettrace", "--json").json
    assert (report["exceptions"][0]["count"], report["rethrows"]) == (2, 0)
    sound, damaged = events_of(box, "t.nettrace", "--event", "Exception/Start")
    assert sound["payload"]["ExceptionMessage"] == "again"
    assert damaged["payload"] == {} and damaged["raw"]
