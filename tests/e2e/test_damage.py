"""Files that came to harm after they were recorded, or that go on after their end."""

import functools
import gzip
import os
import random
import re
import subprocess

import pytest
from harness import NTRACE
from oracle import assert_complete, assert_recovered, judge
from self_traced import NAMES, SAMPLES, recording, saved, verified

from nettrace import ARRAY, I32, RUNTIME, STRING, STRUCT, Trace, blocks_of, pack, utf16

CASES = int(os.environ.get("DAMAGE_CASES", 25))  # of each kind of harm
FIRST_SEED = int(os.environ.get("DAMAGE_SEED", 0))
DATE = {4: 53, 6: 24}  # its offset in each version of the format


def good(version=4, pid=4242, samples=2):
    trace = Trace(version, pid=pid)
    for _ in range(samples):
        trace.sample(0x1010)
    return trace.rundown(Main=0x1000).end()


def crafted(version):
    """Small, so that most harm strikes something other than a payload."""
    trace = Trace(version).module((RUNTIME, 152)).load("Other", 0x2000)
    fields = [("n", I32), ("s", (STRUCT, [("text", STRING)])), ("a", (ARRAY, I32))]
    for _ in range(8):
        trace.event("App", 1, pack("i", 1) + utf16("x") + pack("Hi", 1, 2), "Step", fields)
        trace.sample(0x1010, 0x2010).sample(0x1010).sequence_point()
    return trace.rundown(Main=0x1000).end().data


@functools.cache
def originals():
    providers = f"{SAMPLES},{NAMES},Target-Numbers:0xFF:5"
    return [recording("brief", "100", "50", providers=providers), crafted(4), crafted(6)]


def somewhere(data, dice):
    """Half the time each block is as likely as another, since the small ones matter most."""
    blocks = list(blocks_of(bytes(data)))
    if blocks and dice.random() < 0.5:
        return dice.randrange(*dice.choice(blocks)[1:])
    return dice.randrange(len(data))


def zeroed_page(data, dice):
    size = 4096 if len(data) > 50_000 else 64
    start = max(somewhere(data, dice) // size, 2) * size
    data[start : start + size] = bytes(len(data[start : start + size]))


def dropped_bytes(data, dice):
    start = somewhere(data, dice)
    del data[start : start + dice.choice([1, 2, 3, 4, 8, 100, 4096])]


def flipped_bits(data, dice):
    for place in [somewhere(data, dice) for _ in range(dice.choice([1, 1, 5, 30]))]:
        data[place] ^= 1 << dice.randrange(8)


def bad_date(data, dice):
    data[DATE[4 if data[8] else 6] + dice.randrange(16)] = dice.randrange(256)


@pytest.mark.parametrize("harm", [zeroed_page, dropped_bytes, flipped_bits, bad_date])
def test_what_repair_calls_good_opens_in_traceevent(box, harm):
    for seed in range(FIRST_SEED, FIRST_SEED + CASES):
        dice = random.Random(seed)
        data = bytearray(originals()[seed % 3])
        harm(data, dice)
        length = dice.choice([len(data), dice.randint(len(data) // 2, len(data))])
        saved(box, data[:length], f"{seed}.nettrace")
    said = re.findall(
        r"^(\S+): (?:already )?(\w+),", box.ntrace("repair", ".", code=None).out, re.M
    )
    assert len(said) >= CASES * 0.7, "only harm to a header or a block's size makes it give up"
    found = verified(box, *(name for name, _ in said), code=None)
    assert [entry["status"] for entry in found] == [status for _, status in said]
    errors = {name: judge(box / name)["error"] for name, _ in said}
    refusals = [f"{name}: {error[:400]}" for name, error in errors.items() if error]
    assert not refusals, "\n".join(refusals)


@pytest.mark.parametrize("version", [4, 6])
def test_an_impossible_date_is_named_and_costs_no_event(box, version):
    data = bytearray(good(version).data)
    data[DATE[version] + 2] = 13
    path = saved(box, data)
    assert not judge(path)["opens"]
    assert "date is impossible" in box.ntrace("verify", path, code=2).out
    box.ntrace("repair", path)
    verdict = assert_recovered(path)
    assert verdict["samples"] == 2 and verdict["start"].startswith("1970-01-01")


def test_stacks_keep_their_meaning_when_a_sequence_point_is_lost(box):
    trace = Trace().sample(0x1010).sequence_point().sample(0x2010).sample(0x2010)
    data = trace.rundown(Before=0x1000, After=0x2000).end().data
    start, end = next(block[1:] for block in blocks_of(data) if block[0] == "SPBlock")
    path = saved(box, data[:start] + bytes(end - start) + data[end:])
    box.ntrace("repair", path)
    selves = {name: counts["self"] for name, counts in assert_recovered(path)["methods"].items()}
    assert selves == {"App.Before()": 1, "App.After()": 2}


def test_a_flipped_bit_is_not_taken_for_the_end(box):
    data = bytearray(good(samples=5).data)
    data[[start for kind, start, _ in blocks_of(data) if kind == "EventBlock"][2]] ^= 4
    box.ntrace("repair", saved(box, data))
    assert assert_recovered(box / "a.nettrace")["samples"] == 4


READERS = [
    ["report", "--json"],
    ["report"],
    ["report", "--html", "page.html"],
    ["events"],
    ["convert", "--format", "folded"],
    ["convert", "--format", "nettrace", "-o", "copy"],
]


@pytest.mark.parametrize("version", [4, 6])
@pytest.mark.parametrize("second", [True, False], ids=["another trace", "other bytes"])
def test_no_reader_is_silent_on_bytes_after_the_end(box, second, version):
    path = saved(box, good(version).data + (good(pid=7).data if second else bytes(3)))
    cause = "Another trace follows" if second else "goes on after the end"
    for command, *flags in READERS:
        assert cause in box.ntrace(command, path, *flags).err, command
    assert cause in box.ntrace("verify", path, code=2 if second else 0).out
    assert cause in box.ntrace("verify", "--strict", path, code=2).out


@pytest.mark.parametrize("first", ["whole", "without its end tag", "cut within a block"])
def test_repair_gives_each_of_several_traces_a_file(box, first):
    one = good(pid=1, samples=1).data
    one = one[: len(one) - {"whole": 0, "without its end tag": 1, "cut within a block": 60}[first]]
    two, three = good(6, pid=2, samples=2).data, recording("spin", "500")
    taken = saved(box, b"of another run", "a.2.nettrace")
    path = saved(box, one + two + three)
    path.chmod(0o600)
    assert "moved the trace that followed it to a.3" in box.ntrace("repair", "a.nettrace").out
    verdict = (assert_complete if first == "whole" else assert_recovered)(path)
    assert (verdict["pid"], verdict["samples"]) == (1, 1)
    assert first != "whole" or path.read_bytes() == one
    rest = {p.name: p.read_bytes() for p in box.dir.iterdir() if p not in (path, taken)}
    assert rest == {"a.3.nettrace": two, "a.4.nettrace": three}
    assert taken.read_bytes() == b"of another run"
    assert (box / "a.4.nettrace").stat().st_mode & 0o777 == 0o600


def test_repair_keeps_other_bytes_too_and_from_a_pipe(box):
    content = Trace().sample(0x1010).rundown(lost=1, Main=0x1000).end().data + b"precious"
    box.ntrace("repair", saved(box, content))
    piped = box.start_ntrace("repair", "-", "-o", "b.nettrace", stdin=subprocess.PIPE)
    piped.communicate(gzip.compress(content))
    piped.finish()
    for stem in "ab":
        assert_recovered(box / f"{stem}.nettrace")
        assert (box / f"{stem}.2.trailer").read_bytes() == b"precious"


def test_repair_changes_nothing_if_it_cannot_save_what_follows(box):
    content = good().data + bytes(200_000)
    path = saved(box, content)
    limited = "prlimit", "--fsize=100000", NTRACE
    assert "file too large" in box.run(*limited, "repair", path, code=2).err
    assert list(box.dir.iterdir()) == [path] and path.read_bytes() == content
