"""`ntrace report`: real runtimes judged by TraceEvent, and made-up traces for exact figures."""

import collections
import gzip
import json
import os
import pty
import re
import signal

import oracle
import pytest
from harness import DOTNET_TRACE, NTRACE, target, until
from story import MAIN, Story, frame, phases

from nettrace import RUNTIME, SAMPLER, Trace

MANAGED = 2
CUT = "[stack cut at 100 frames]"


def record(box, *scenario, flags=(), runtime="10"):
    box.ntrace("collect", "-o", "a.nettrace", *flags, "--", *target(*scenario, runtime=runtime))
    return box / "a.nettrace"


def report(box, trace, *flags, **options):
    return box.ntrace("report", trace, "--json", *flags, **options).json


def method(summary, part):
    [found] = [m for m in summary["methods"] if part in m["name"]]
    return found


def selves(summary):
    return {m["name"]: m["self"] for m in summary["methods"] if m["self"]}


def assert_methods_agree(summary, verdict):
    """TraceEvent's names have no module, and it keeps the poll frames that ntrace folds."""
    ours = collections.defaultdict(list)
    for row in summary["methods"]:
        if row["name"] not in (CUT, "?!?"):
            ours[row["name"].split("!", 1)[1]].append(row)
    theirs = {name: row for name, row in verdict["methods"].items() if "PollGC" not in name}
    folded = sum(row["self"] for name, row in verdict["methods"].items() if name not in theirs)
    gained = [sum(r["self"] for r in ours[name]) - row["self"] for name, row in theirs.items()]

    assert summary["samples"] == verdict["samples"]
    assert {name for name in ours if "PollGC" not in name} == set(theirs)
    assert min(gained, default=0) >= 0 and sum(gained) <= folded
    for name, row in theirs.items():
        if len(ours[name]) == 1:  # else several modules have a method of this name
            assert ours[name][0]["total"] == row["total"], name


def test_public_traces(box, shared_traces):
    for name, expected in json.loads((shared_traces / "expected.json").read_text()).items():
        summary = report(box, shared_traces / name)
        assert summary["samples"] == expected["samples"]
        assert summary["gc"]["count"] == expected["gc_starts"]
        assert sum(e["count"] for e in summary["exceptions"]) == expected["exceptions"]
        # Without a rundown, ntrace also names the precompiled code that TraceEvent cannot.
        if expected["dc_end_complete"]:
            (box / "plain").write_bytes(gzip.decompress((shared_traces / name).read_bytes()))
            assert_methods_agree(summary, oracle.judge(box / "plain"))


@pytest.mark.parametrize("runtime", ["6", "8", "10"])
def test_awkward_program(box, runtime):
    trace = record(box, "awkward", "600", runtime=runtime)
    summary = report(box, trace)
    assert_methods_agree(summary, oracle.assert_complete(trace))
    assert summary["name"] == "Target" and summary["runtime"].startswith(runtime)

    spinner, sleeper = method(summary, "ProcessOrders"), method(summary, "Program.Doze")
    managed = [s for s in oracle.events_of(trace, SAMPLER) if s["payload"]["Type"] == MANAGED]
    assert summary["running_samples"] == len(managed)
    assert spinner["running_total"] > 0  # how far above depends on what else wants the cores
    assert sleeper["running_total"] < sleeper["total"] / 10
    assert not any("PollGC" in name for name in selves(summary))
    running, waiting = box.ntrace("report", trace, "-n", "50").out.split("\nWaiting")
    assert "Program.Burn" in running and "from Program.Doze" in waiting

    lines = box.ntrace("convert", trace, "--format", "folded", "-o", "-").out.splitlines()
    assert any(line.startswith(f"{CUT};Target!Program.Descend") for line in lines)
    assert not any(line.startswith("Target!Program.Descend") for line in lines)


@pytest.mark.parametrize("runtime", ["6", "10"])
def test_findings(box, runtime):
    providers = f"{RUNTIME}:0xC001:5,{SAMPLER},System.Runtime:0:4:EventCounterIntervalSec=0.1"
    trace = record(box, "eventful", "1200", flags=["--providers", providers], runtime=runtime)
    summary, verdict = report(box, trace), oracle.assert_complete(trace)

    assert summary["gc"]["count"] == verdict["gc_starts"] >= summary["gc"]["induced"] == 3
    assert 0 < summary["gc"]["max_pause_ms"] <= summary["gc"]["pause_ms"]
    assert summary["gc"]["peak_heap_bytes"] > 0
    assert [(e["type"], e["count"], e["message"]) for e in summary["exceptions"]] == [
        ("System.TimeoutException", 3, 'no "answer"'),
        ("System.FormatException", 2, "bad"),
    ]
    assert "Program.Eventful" in summary["exceptions"][0]["thrown_in"]
    assert any("HoldGate" in s["method"] and s["wait_ms"] for s in summary["contention"]["sites"])
    assert summary["allocations"][0]["type"] == "System.Decimal[]"
    assert any(c["name"] == "System.Runtime/working-set" and c["min"] for c in summary["counters"])
    text = box.ntrace("report", trace).out
    for part in "3 induced", "TimeoutException", "Program.HoldGate", "Decimal[]", "working-set":
        assert part in text


def test_a_hang_at_start_up_that_is_killed_shows_where_it_was_stuck(box):
    collector = box.start_ntrace("collect", "-o", "a.nettrace", "--", *target("deadlock"))
    pid = collector.ready()

    def all_are_stuck():
        threads = report(box, "a.nettrace")["threads"]
        return sum(t["at_end"] and t["unchanged_s"] > 0.3 for t in threads) >= 4

    until(lambda: (box / "a.nettrace").exists() and (box / "a.nettrace").stat().st_size)
    until(all_are_stuck)
    os.kill(pid, signal.SIGKILL)
    collector.finish(128 + signal.SIGKILL)

    head, threads = box.ntrace("report", "a.nettrace").out.split("Threads at the end")
    assert head.startswith("Target  recovered")
    main, others = threads.split("3 threads, waiting here for")
    assert f"Thread {pid} (main), waiting here for" in main and "Program.ConnectToDatabase" in main
    assert "Program.ReadSettings" in others


def test_marks_of_a_real_session_cut_out_a_phase(box):
    flags = "--session", "s", "-o", "a.nettrace"
    collector = box.start_ntrace("collect", *flags, "--", *target("work", "stop"))
    collector.ready()
    for label in "warm", "done":
        size = (box / "a.nettrace").stat().st_size
        until(lambda size=size: (box / "a.nettrace").stat().st_size > size + 20000)
        box.ntrace("mark", "s", label)
    (box / "stop").touch()
    collector.finish()

    times = [mark["time_ms"] for mark in oracle.assert_complete(box / "a.nettrace")["marks"]]
    samples = oracle.events_of(box / "a.nettrace", SAMPLER)
    with open(box / "a.nettrace") as pipe:
        phase = report(box, "-", "--from", "warm", "--to", "done", stdin=pipe)
    assert [mark["time_s"] * 1000 for mark in phase["marks"]] == pytest.approx(times)
    assert phase["samples"] == sum(times[0] <= s["time_ms"] <= times[1] for s in samples) > 0


@pytest.mark.heavy
def test_names_and_columns_are_those_of_dotnet_trace(box):
    trace = record(box, "awkward", "600")
    box.run(DOTNET_TRACE, "convert", trace, "--format", "speedscope", "-o", "theirs")
    frames = json.loads((box / "theirs.speedscope.json").read_text())["shared"]["frames"]
    theirs = {f["name"] for f in frames if "!" in f["name"] and "PollGC" not in f["name"]}
    assert theirs <= {m["name"] for m in report(box, trace)["methods"]}

    def shape(text):
        return [re.sub(r"[\d.]+% *", "% ", line).rstrip() for line in text.splitlines()[:2]]

    ours = box.ntrace("report", trace, "topN").out
    assert shape(ours) == shape(box.run(DOTNET_TRACE, "report", trace, "topN").out)
    assert "ProcessOrders" in box.ntrace("report", trace, "topN", "--inclusive", "-n", "40").out


def test_no_samples_is_said_with_its_reason(box):
    trace = record(box, "eventful", flags=["--profile", "gc-collect"])
    text = box.ntrace("report", trace).out
    assert "no samples" in text and "dotnet-sampled-thread-time" in text and "3 induced" in text
    assert "no samples" in box.ntrace("report", trace, "--html", "a.html").err
    assert "without the sampler" in box.ntrace("report", trace, "topN", code=2).err
    for format in "speedscope", "chromium", "folded", "pprof":
        assert "no samples" in box.ntrace("convert", trace, "--format", format, code=2).err
    assert sorted(path.name for path in box.dir.iterdir()) == ["a.html", "a.nettrace"]


def test_exact_figures(box):
    summary = report(box, phases(box / "p"))
    assert (summary["samples"], summary["running_samples"]) == (800, 400)
    assert list(selves(summary).items()) == [
        (frame(name), n) for name, n in [("Idle", 400), ("Step", 200), ("Load", 100), ("Save", 100)]
    ]
    assert summary["gc"]["generations"] == [0, 0, 1] and summary["gc"]["pause_ms"] == 0.5
    assert summary["exceptions"][0]["thrown_in"] == frame("Solve")
    assert summary["marks"] == [
        {"label": "warm", "time_s": 0.0995},
        {"label": "done", "time_s": 0.2995},
    ]
    assert [(t["id"], t["last_stack"], t["unchanged_s"]) for t in summary["threads"]] == [
        (MAIN, [frame("Save"), frame("Main")], 0.099),
        (7, [frame("Idle"), frame("Worker")], 0.399),
    ]
    assert report(box, "p", "--managed-only")["samples"] == 400
    assert re.search(r"0\.\d+s  warm\n +0\.\d+s  done", box.ntrace("report", "p").out)


def test_top_n(box):
    lines = box.ntrace("report", phases(box / "p"), "TOPN", "-n", "2", "--inclusive").out
    assert [line.split() for line in lines.splitlines()] == [
        ["Top", "2", "Functions", "(Inclusive)", "Inclusive", "Exclusive"],
        ["1.", frame("Idle"), "50%", "50%"],
        ["2.", frame("Main"), "50%", "0%"],
    ]


@pytest.mark.parametrize(
    "window, expected",
    [
        ("--from warm --to done", {"Step": 200}),
        ("--from WARM --to 150ms", {"Step": 51}),
        ("--to warm", {"Load": 100}),
        ("--from 0.29s", {"Step": 10, "Save": 100}),
        ("--from 00:00:00.3 --to 1h", {"Save": 100}),
    ],
)
def test_windows_from_a_file_gzip_and_a_pipe(box, window, expected):
    flags = "--managed-only", *window.split()
    (box / "p.gz").write_bytes(gzip.compress(phases(box / "p").read_bytes()))
    piped = box.run("sh", "-c", 'cat p.gz | "$@"', "-", NTRACE, "report", "-", "--json", *flags)
    for summary in report(box, "p", *flags), report(box, "p.gz", *flags), piped.json:
        assert selves(summary) == {frame(name): count for name, count in expected.items()}
        assert summary["gc"]["count"] == (expected.get("Step") == 200)


def test_a_repeated_label_and_a_mark_that_comes_late(box):
    story = Story()
    for time in range(1, 31):
        story.at(time).seen("Main")
    story.at(4.5).mark("Lap").at(10.5).mark("lap").at(25.5).mark("lap").at(28.5).mark("lap")
    story.at(31).finish(box / "p")
    assert report(box, "p", "--from", "lap", "--to", "lap")["samples"] == 15
    assert report(box, "p", "--from", "Lap", "--to", "lap")["samples"] == 6
    with open(box / "p") as pipe:
        refused = box.ntrace("report", "-", "--to", "lap", stdin=pipe, code=3)
    assert "cannot be read again" in refused.err


@pytest.mark.parametrize(
    "arguments, message",
    [
        ("p --from wram", "its marks are 'warm', 'done'"),
        ("p --to 5", "neither a time with a unit"),
        ("p --from done --to warm", "no mark 'warm' comes after --from"),
        ("p --from 2s --to 1s", "later than --to"),
        ("p --from 1m", "the trace ends at"),
        ("p --json --markdown", "choose one"),
        ("p --inclusive", "goes with topN"),
        ("p p", "takes one trace"),
        ("topN p", "the file comes first"),
        ("p --html p", "would replace the trace"),
        ("p --html other.nettrace", "is a trace's name"),
        ("absent", "absent"),
    ],
)
def test_refusals(box, arguments, message):
    before = phases(box / "p").read_bytes()
    assert message in box.ntrace("report", *arguments.split(), code=3).err
    assert (box / "p").read_bytes() == before


def test_a_truncated_trace_is_read_as_far_as_it_goes(box):
    whole = phases(box / "p").read_bytes()
    (box / "cut").write_bytes(whole[: len(whole) // 2])
    result = box.ntrace("report", "cut", "--json")
    assert "warning: The trace is truncated" in result.err and "have no name" in result.err
    assert result.json["status"] == "truncated" and 350 < result.json["samples"] < 450
    assert "Missing Symbol" in box.ntrace("report", "cut", "topN").out
    for length in 20, 102:
        (box / "cut").write_bytes(whole[:length])
        assert "ends before its first event" in box.ntrace("report", "cut").out


def test_the_samplers_suspensions_are_no_pauses(box):
    story = Story().at(1, 9).suspend(0).at(2).suspend(1).at(3, 9).restart()
    story.at(4).collect(0).at(6).restart().at(7, 9).suspend(0).at(9, 9).restart()
    assert report(box, story.finish(box / "p"))["gc"]["pause_ms"] == 4


def test_threads_that_ended_are_not_at_the_end(box):
    story = Story()
    for time in range(10):
        story.at(time).seen("Main")
        for thread in (1, 2) if time > 3 else (1, 2, 3):
            story.at(time, thread).seen("Run Block", running=False)
    summary = report(box, story.finish(box / "p"))
    assert [t["at_end"] for t in summary["threads"]] == [True, True, True, False]
    assert "2 threads, waiting here for 9ms  1, 2\n" in box.ntrace("report", "p").out


def test_recursion_counts_once(box):
    summary = report(box, Story().seen("Main A B A B A").finish(box / "p"))
    assert {m["total"] for m in summary["methods"]} == {1}


def test_32_bit_odd_high_addresses(box):
    trace = Trace(pointer_size=4).sample(0xF0000011, 0x80000021)
    trace.rundown(Inner=0xF0000000, Outer=0x80000000).end().save(box / "p")
    assert report(box, "p")["threads"][0]["last_stack"] == [frame("Inner"), frame("Outer")]


def test_an_address_that_changes_hands(box):
    trace = Trace().load("First", 0x1000).sample(0x2010).sample(0x1010).unload("First", 0x1000)
    trace.load("Second", 0x1000).sample(0x1010).sample(0x1010)
    trace.rundown(Second=0x1000, Other=0x2000).end().save(box / "p")
    assert selves(report(box, "p")) == {frame("First"): 1, frame("Other"): 1, frame("Second"): 2}


def test_text_from_a_trace_stays_text(box):
    name = "a|b``c\x1b[31m\n<img src=x>"
    story = Story().seen([name]).throw("T|\x1b", "[x](y) <b>\n# h", [name]).mark("`\x07")
    story.finish(box / "p")
    for flags in [], ["-v"], ["topN"], ["--markdown"]:
        assert not re.search(r"[\x00-\x09\x0b-\x1f]", box.ntrace("report", "p", *flags).out)
    markdown = box.ntrace("report", "p", "--markdown").out
    assert r"| ``` App.a\|b``c\x1b[31m\x0a<img src=x> ``` |" in markdown
    assert r"\[x\](y) \<b\>\\x0a\# h |" in markdown
    assert report(box, "p")["methods"][0]["name"] == frame(name)


@pytest.mark.parametrize("no_colour", ["", "1"])
def test_colour_on_a_terminal(box, no_colour):
    ours, theirs = pty.openpty()
    env = {"TERM": "xterm", "NO_COLOR": no_colour}
    box.ntrace("report", phases(box / "p"), stdout=theirs, env=env)
    shown = os.read(ours, 65536)
    os.close(ours), os.close(theirs)
    assert b"Running" in shown and (b"\x1b[" in shown) == (not no_colour)
