"""`ntrace convert`, and the programs that read what it writes."""

import collections
import gzip
import json
import random
import re
import resource

import pytest
from harness import NTRACE, target
from story import MAIN, Story, frame, phases

from nettrace import MILLISECOND, pack, var

pytestmark = pytest.mark.both_builds

ODD = 'q"\\ Grüße 😀;\n'


def convert(box, trace, format, *flags):
    return box.ntrace("convert", trace, "--format", format, "-o", "-", *flags)


def speedscope_spans(document):
    """{thread: [(stack, milliseconds)]}"""
    names = [f["name"] for f in document["shared"]["frames"]]
    return {
        p["name"]: [
            ([names[i] for i in stack], weight)
            for stack, weight in zip(p["samples"], p["weights"], strict=True)
        ]
        for p in document["profiles"]
    }


def chromium_spans(document):
    """[(thread, name, start, end)], having checked that the calls nest."""
    open_calls, latest, spans = collections.defaultdict(list), {}, []
    for event in document["traceEvents"]:
        if event["ph"] in "BE":
            assert event["ts"] >= latest.get(event["tid"], 0)
            latest[event["tid"]] = event["ts"]
        if event["ph"] == "B":
            open_calls[event["tid"]].append(event)
        elif event["ph"] == "E":
            begin = open_calls[event["tid"]].pop()
            assert begin["name"] == event["name"]
            spans.append((event["tid"], event["name"], begin["ts"], event["ts"]))
    assert not any(open_calls.values())
    return spans


def test_folded(box):
    assert sorted(convert(box, phases(box / "p"), "folded").out.splitlines()) == [
        f"{frame('Main')};{frame('Load')} 100",
        f"{frame('Main')};{frame('Save')} 100",
        f"{frame('Main')};{frame('Solve')};{frame('Step')} 200",
        f"{frame('Worker')};{frame('Idle')} 400",
    ]
    only = convert(box, "p", "FOLDED", "--managed-only", "--from", "done").out
    assert only == f"{frame('Main')};{frame('Save')} 100\n"


def test_speedscope(box):
    assert speedscope_spans(convert(box, phases(box / "p"), "speedscope").json) == {
        f"Thread ({MAIN})": [
            ([frame("Main"), frame("Load")], 100),
            ([frame("Main"), frame("Solve"), frame("Step")], 200),
            ([frame("Main"), frame("Save")], 100),
        ],
        "Thread (7)": [([frame("Worker"), frame("Idle")], 400)],
    }


def test_chromium_with_marks(box):
    document = convert(box, phases(box / "p"), "chromium", "--managed-only").json
    assert chromium_spans(document) == [
        (MAIN, "App.Load()", 0, 100_000),
        (MAIN, "App.Step()", 100_000, 300_000),
        (MAIN, "App.Solve()", 100_000, 300_000),
        (MAIN, "App.Save()", 300_000, 400_000),
        (MAIN, "App.Main()", 0, 400_000),
    ]
    marks = [(e["name"], e["ts"]) for e in document["traceEvents"] if e["ph"] == "i"]
    assert marks == [("warm", 99_500), ("done", 299_500)]


def test_time_in_which_a_thread_was_not_seen_is_nobodys(box):
    story = Story()
    for time in range(10):
        story.at(time).seen("Main")
        if time in (2, 3, 8):
            story.at(time, 7).seen("Job")
    spans = speedscope_spans(convert(box, story.finish(box / "p"), "speedscope").json)
    assert spans["Thread (7)"] == [([frame("Job")], 2), ([], 4), ([frame("Job")], 1)]
    calls = chromium_spans(convert(box, "p", "chromium").json)
    assert [call[2:] for call in calls if call[0] == 7] == [(2000, 4000), (8000, 9000)]


def test_equal_timestamps_and_odd_names(box):
    story = Story()
    for time, stack in (1, ["A", ODD]), (1, ["B"]), (1, ["A", "B"]), (2, ["A", ODD]), (1.5, ["B"]):
        story.at(time).seen(stack)
    story.at(5).finish(box / "p")
    assert f"App.{ODD}()" in {
        call[1] for call in chromium_spans(convert(box, "p", "chromium").json)
    }
    [spans] = speedscope_spans(convert(box, "p", "speedscope").json).values()
    assert spans[0][0] == [frame("A"), frame(ODD)] and min(weight for _, weight in spans) == 0
    assert f'{frame("A")};App!App.q"\\ Grüße 😀:\\x0a() 2\n' in convert(box, "p", "folded").out


@pytest.mark.parametrize(
    "trace, format, output, written",
    [
        ("a.b.nettrace", "Speedscope", None, "a.b.speedscope.json"),
        ("é 世.nettrace.gz", "chromium", None, "é 世.chromium.json"),
        ("a.nettrace.gz", "nettrace", None, "a.nettrace"),
        ("a", "pprof", None, "a.pprof"),
        ("a.nettrace", "speedscope", "new/b.json", "new/b.speedscope.json"),
        ("a.nettrace", "speedscope", "b.speedscope.json", "b.speedscope.json"),
        ("a.nettrace", "folded", "b.txt", "b.txt"),
        ("a.nettrace", "folded", "new/", "new/a.folded"),
        ("a.nettrace", "speedscope", "/dev/null", None),
    ],
)
def test_file_names(box, trace, format, output, written):
    plain = phases(box / trace).read_bytes()
    if trace.endswith(".gz"):
        (box / trace).write_bytes(gzip.compress(plain))
    result = box.ntrace("convert", trace, "--format", format, *(["-o", output] if output else []))
    files = {str(path.relative_to(box.dir)) for path in box.dir.rglob("*") if path.is_file()}
    assert files == {trace, written or trace} and f"wrote {written or output}" in result.err
    assert format != "nettrace" or (box / written).read_bytes() == plain


def test_stdin_goes_to_stdout(box):
    with open(phases(box / "p")) as pipe:
        piped = box.ntrace("convert", "-", "--format", "folded", stdin=pipe)
    assert piped.out == convert(box, "p", "folded").out


def test_a_failed_write_leaves_the_old_file(box):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (300, 300))

    phases(box / "p")
    (box / "p.chromium.json").write_text("old")
    failed = box.ntrace("convert", "p", "--format", "chromium", code=2, preexec_fn=limit)
    assert "cannot write p.chromium.json: file too large" in failed.err
    assert sorted(path.name for path in box.dir.iterdir()) == ["p", "p.chromium.json"]
    assert (box / "p.chromium.json").read_text() == "old"


def test_a_link_stays_a_link(box):
    (box / "real").write_text("old")
    (box / "link").symlink_to("real")
    box.ntrace("convert", phases(box / "p"), "--format", "folded", "-o", "link")
    assert (box / "link").is_symlink() and frame("Main") in (box / "real").read_text()


@pytest.mark.parametrize(
    "arguments, code, message",
    [
        ("p", 3, "add --format"),
        ("p --format svg", 3, "is not one of"),
        ("p --format folded -o p", 3, "would replace the trace"),
        ("p --format nettrace -o q --from warm", 3, "copies the whole trace"),
        ("p --format folded -o p/q", 2, "cannot write p/q"),
        ("p --format folded --from 401ms", 2, "no samples between"),
        (f"{NTRACE} --format folded -o q", 3, "not a nettrace file"),
        (f"{NTRACE} --format nettrace -o q", 3, "not a nettrace file"),
    ],
)
def test_refusals(box, arguments, code, message):
    phases(box / "p")
    assert message in box.ntrace("convert", *arguments.split(), code=code).err
    assert list(box.dir.iterdir()) == [box / "p"]


def write_gigabyte(path):
    """1 GB of samples, no two with the same stack."""
    story, depth, per_block, blocks = Story().seen([f"M{i}" for i in range(16)]), 96, 128, 10800
    count = per_block * blocks
    frames = bytearray(pack("Q", 0x10008) * (count + depth))
    frames[1::8] = (
        random.Random(1).randbytes(count + depth).translate(bytes(range(0, 256, 16)) * 16)
    )
    size, running = pack("I", 8 * depth), pack("I", 2)
    later = b"".join(b"\x08" + var(i + 1) + var(MILLISECOND) + running for i in range(1, per_block))
    with open(path, "wb") as file:
        for first in range(0, count, per_block):
            stacks = (frames[8 * i : 8 * (i + depth)] for i in range(first, first + per_block))
            story.sequence_point()
            story.block("StackBlock", pack("II", 1, per_block) + size + size.join(stacks))
            story.now += MILLISECOND
            story.record("EventBlock", 1, 1, running + later, story.sequence + 1, len(running))
            story.now += (per_block - 1) * MILLISECOND
            story.sequence += per_block
            written = len(story.data) // 4 * 4  # the rest decides the next block's padding
            file.write(story.data[:written])
            story.data = story.data[written:]
        file.write(story.rundown(**story.addresses).end().data)


@pytest.mark.heavy
def test_a_gigabyte_in_256_mb_and_no_temporary_file(box):
    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (256 << 20, 256 << 20))
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))

    write_gigabyte(box / "p")
    assert (box / "p").stat().st_size > 1 << 30
    said = box.ntrace("convert", "p", "--format", "speedscope", "-o", "/dev/null", preexec_fn=limit)
    assert re.match(r"ntrace: wrote /dev/null \(3\d\d MB\)", said.err)


def test_collect_converts(box):
    box.ntrace("collect", "-o", "a.nettrace", "--format", "Chromium", "--", *target("spin"))
    spans = chromium_spans(json.loads((box / "a.chromium.json").read_text()))
    assert "Program.Burn(int32)" in {span[1] for span in spans}


@pytest.mark.heavy
def test_go_tool_pprof_has_the_same_totals(box):
    def pprof(*flags):
        env = {"HOME": str(box.tmp), "GOCACHE": str(box.tmp / "go")}
        flags = "-top", "-nodefraction=0", "-nodecount=100000", *flags
        text = box.run("go", "tool", "pprof", *flags, "a.pprof", env=env).out
        rows = re.findall(r"^ *(\d+) +\S+% +\S+% +(\d+) +\S+% +(.*!Program\..*)$", text, re.M)
        return text, {name: (int(flat), int(cumulative)) for flat, cumulative, name in rows}

    box.ntrace("collect", "-o", "a.nettrace", "--", *target("awkward"))
    box.ntrace("convert", "a.nettrace", "--format", "pprof")
    summary = box.ntrace("report", "a.nettrace", "--json").json
    own = [m for m in summary["methods"] if "!Program." in m["name"]]
    text, rows = pprof()
    assert f"of {summary['samples']} total" in text
    assert rows == {m["name"]: (m["self"], m["total"]) for m in own} and len(rows) > 4
    assert pprof("-tagfocus=state=running")[1] == {
        m["name"]: (m["running_self"], m["running_total"]) for m in own if m["running_total"]
    }
