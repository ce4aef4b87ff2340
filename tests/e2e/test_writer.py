"""Marks and the splitter, on traces whose content is known, as TraceEvent reads the result."""

from collections import Counter

import pytest
from harness import NTRACE
from oracle import assert_complete, events_of, judge
from self_traced import SAMPLES, recording, saved, verified

from nettrace import RUNTIME, Trace, pack

REWRITE = NTRACE.parent / "tests/rewrite"


@pytest.fixture
def original(box):
    providers = f"{SAMPLES},{RUNTIME}:0xC001:4,Target-Orders:0xFFFFFFFFFFFFFFFF:5"
    return saved(box, recording("eventful", "400", providers=providers))


def split(box, path):
    box.run(REWRITE, "split", path, "part")
    parts = sorted(box.dir.glob("part.*"), key=lambda part: int(part.suffix[1:]))
    assert len(parts) > 1
    return parts


def test_marks_change_nothing_else(box, original):
    box.run(REWRITE, "mark", original, "marked")
    was, now = judge(original), judge(box / "marked")
    labels = [mark["label"] for mark in now["marks"]]
    assert len(labels) > 4 and sorted(labels) == sorted(f"{n}{'.' * n}" for n in range(len(labels)))
    assert now["providers"] == {**was["providers"], "ntrace": len(labels)}
    assert (now["methods"], now["events_lost"]) == (was["methods"], 0)
    assert verified(box, "marked")["status"] == "complete"


def test_each_event_is_in_one_part_and_each_part_stands_alone(box, original):
    parts = split(box, original)
    was, verdicts = judge(original), [judge(part) for part in parts]
    for verdict, ours in zip(verdicts, verified(box, *parts), strict=True):
        assert verdict["opens"] and verdict["dc_end_complete"] and not verdict["sealed"]
        assert verdict["marks"] and verdict["events_lost"] == ours["events_lost"] == 0
        assert (ours["status"], ours["events"]) == ("complete", verdict["events"])
    assert verdicts[0]["start"] == was["start"] != verdicts[-1]["start"]

    totals = Counter()
    for verdict in verdicts:
        totals.update({name: counts["total"] for name, counts in verdict["methods"].items()})
    assert totals == {name: counts["total"] for name, counts in was["methods"].items()}

    def contents(paths, provider):
        events = [event for path in paths for event in events_of(path, provider)]
        assert min(event["time_ms"] for event in events) >= 0
        return Counter((event["name"], event["thread"], str(event["payload"])) for event in events)

    for provider in RUNTIME, "Target-Orders":
        assert contents(parts, provider) == contents([original], provider)


@pytest.mark.parametrize("pointer_size", [4, 8])
def test_parts_show_the_real_losses_and_no_others(box, pointer_size):
    trace = Trace(pointer_size=pointer_size)
    for lost in 0, 0, 1, 10, 0, 100, 0, 0, 1000, 0:
        trace.sample(0x1010, lost=lost)
    trace.sequence += 10000
    trace.block("SPBlock", pack("QIQI", trace.now, 1, 77, trace.sequence))
    trace.sample(0x1020).sample(0x1020)
    path = trace.rundown(Main=0x1000).end().save(box / "a.nettrace")
    parts = split(box, path)
    losses = [assert_complete(part)["events_lost"] for part in parts]
    assert losses == [found["events_lost"] for found in verified(box, *parts)]
    assert sum(losses) == judge(path)["events_lost"] == 11111


@pytest.mark.parametrize("thread, rundown", [(77, "partial"), (78, "full")])
def test_only_its_own_thread_loses_part_of_a_rundown(box, thread, rundown):
    trace = Trace().sample(0x1010).sample(0x1010).sample(0x1010).rundown(Main=0x1000)
    reached = 5 + (trace.sequence if thread == 77 else 0)
    trace.block("SPBlock", pack("QIQI", trace.now, 1, thread, reached))
    path = trace.end().save(box / "a.nettrace")
    for found in verified(box, path, split(box, path)[-1], code=None):
        assert (found["rundown"], found["events_lost"]) == (rundown, 5)
