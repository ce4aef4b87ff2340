"""`ntrace report`: real runtimes judged by TraceEvent, and made-up traces for exact figures."""

import collections
import gzip
import json
import os
import pty
import re
import signal
import subprocess
from datetime import UTC, datetime

import oracle
import pytest
from harness import DOTNET_TRACE, NTRACE, ROOT, SHUT, target, until
from story import MAIN, Story, frame, phases

from nettrace import RUNTIME, SAMPLER, Trace, pack

MANAGED = 2
CUT = "[stack cut at 100 frames]"
TASKS = "System.Threading.Tasks.TplEventSource"


def record(box, *scenario, flags=(), runtime="10"):
    box.ntrace("collect", "-o", "a.nettrace", *flags, "--", *target(*scenario, runtime=runtime))
    return box / "a.nettrace"


def report(box, trace, *flags, **options):
    return box.ntrace("report", trace, "--json", *flags, **options).json


def documented_flags(section):
    """What docs/collecting.md says to record with, for a section of the report."""
    page = (ROOT / "docs/collecting.md").read_text()
    return re.search(rf"^\| {section} \| `(--[^`]+)` \|$", page, re.M)[1].split()


def start_hang(box, *scenario, stuck=1, flags=(), runtime="10"):
    """Returns the collector and the target's id, once so many threads have stood still."""
    command = "-o", "a.nettrace", *flags, "--", *target(*scenario, runtime=runtime)
    collector = box.start_ntrace("collect", "--session", "s", *command)
    pid, ready_at = collector.ready(), datetime.now(UTC)
    until(lambda: (box / "a.nettrace").exists() and (box / "a.nettrace").stat().st_size)

    def all_are_stuck():
        summary = report(box, "a.nettrace")
        # Only the time since `ready` counts: a slow start can stand still too.
        start = datetime.fromisoformat(summary["started_at"])
        if summary["duration_s"] < (ready_at - start).total_seconds() + 0.3:
            return False
        still = [t["id"] for t in summary["threads"] if t["at_end"] and t["unchanged_s"] > 0.3]
        return pid in still and len(still) >= stuck

    until(all_are_stuck)
    return collector, pid


def record_hang(box, *scenario, **options):
    collector, pid = start_hang(box, *scenario, **options)
    box.ntrace("stop", "s")
    os.kill(pid, signal.SIGKILL)
    collector.finish(128 + signal.SIGKILL)
    return box / "a.nettrace"


def shown_groups(text):
    """The lines of each group under "Threads at the end"."""
    section = text.split("Threads at the end")[1]
    return re.split(r"\n +(?=Thread \d|\d+ threads,)", section)[1:]


def page_data(box, trace):
    page = box.ntrace("report", trace, "--html", "-").out
    return json.loads(re.search(r'application/json">(.*?)</script>', page, re.S)[1])


def method(summary, part):
    [found] = [m for m in summary["methods"] if part in m["name"]]
    return found


def lasting(name):
    """Without the addresses in a generated method's signature, which differ between runs."""
    return re.sub(r"pMT: (0x)?[0-9A-Fa-f]+", "pMT", name)


def selves(summary):
    return {m["name"]: m["self"] for m in summary["methods"] if m["self"]}


def assert_methods_agree(summary, verdict):
    """TraceEvent's names have no module, it keeps the poll frames that ntrace folds, and it
    names no native frame."""
    ours = collections.defaultdict(list)
    for row in summary["methods"]:
        if not row["name"].startswith((CUT, "?!?", "libcoreclr.so!")):
            ours[row["name"].split("!", 1)[1]].append(row)
    theirs = {lasting(n): row for n, row in verdict["methods"].items() if "PollGC" not in n}
    folded = sum(row["self"] for name, row in verdict["methods"].items() if "PollGC" in name)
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
    assert sleeper["running_total"] < sleeper["total"]
    assert not any("PollGC" in name for name in selves(summary))
    running, waiting = box.ntrace("report", trace, "-n", "50").out.split("\nWaiting")
    assert "Program.Burn" in running and re.search(r"Program.Doze.* in Thread.Sleep", waiting)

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
    collector, pid = start_hang(box, "deadlock", stuck=4)
    os.kill(pid, signal.SIGKILL)
    collector.finish(128 + signal.SIGKILL)

    text = box.ntrace("report", "a.nettrace").out
    others, main = shown_groups(text)[:2]
    assert text.startswith("Target  recovered")
    assert f"Thread {pid} (main), waiting here for" in main and "Program.ConnectToDatabase" in main
    assert others.startswith("3 threads, waiting here for") and "Program.ReadSettings" in others
    assert "an exception that ended the process" in text and "may have moved on" in text
    assert report(box, "a.nettrace")["end_missing"]
    assert "ended the process" not in box.ntrace("report", "a.nettrace", "--to", "100ms").out


# The main thread, eight workers, the two culprits, and four of the runtime's.
CROWD = 15


def assert_culprits_come_first(box, trace):
    """Returns their two groups, as the text shows them."""
    for flags in ["--markdown"], []:
        groups = shown_groups(box.ntrace("report", trace, *flags).out)
        assert {re.search(r"Program\.(Debit|Credit)", g)[1] for g in groups[:2]} == {
            "Debit",
            "Credit",
        }
        assert "(main)" in groups[2] and all("Idlers" in group for group in groups[3:])
    ranked = [group["threads"] for group in report(box, trace)["thread_groups"]]
    assert [f"Thread {ids[0]}" for ids in ranked[:2]] == [g.split(",")[0] for g in groups[:2]]
    assert [group["threads"] for group in page_data(box, trace)["groups"]] == ranked
    return groups[:2]


@pytest.mark.parametrize(
    "runtime, kind, call",
    [
        ("10", "Monitor", "Monitor.Enter"),
        ("10", "Lock", " Lock.Enter"),
        ("10", "ReaderWriterLock", "ReaderWriterLock.AcquireWriterLock"),
        *((r, "ReaderWriterLockSlim", "LockSlim.EnterWriteLock") for r in ("6", "8", "10")),
    ],
)
def test_a_deadlock_among_idle_workers_comes_first(box, runtime, kind, call):
    trace = record_hang(box, "crowd", kind, stuck=CROWD - 1, runtime=runtime)
    for group in assert_culprits_come_first(box, trace):
        assert ", on a lock\n" in group and call in group

    text = box.ntrace("report", trace).out
    rows = re.search(r"Threads at the end.*; -n (\d+) shows all", text)[1]
    groups = shown_groups(box.ntrace("report", trace, "-n", rows).out)
    assert len(groups) == int(rows) and sum("Idlers" in group for group in groups) == 8
    assert all(re.search("ThreadPool|TimerQueue|GC\\.", group) for group in groups[11:])
    assert "moved on" not in text and "ended the process" not in text


@pytest.mark.parametrize("runtime", ["6", "8"])
def test_a_lock_without_a_frame_comes_first_with_the_flags_that_prove_it(box, runtime):
    trace = record_hang(box, "crowd", "Monitor", stuck=CROWD - 1, runtime=runtime)
    assert all("perhaps on a lock" in g for g in assert_culprits_come_first(box, trace))
    flags = box.ntrace("report", trace).out.splitlines()[-1].split()
    assert flags == documented_flags("Lock contention")

    trace.unlink()
    record_hang(box, "crowd", "Monitor", stuck=CROWD - 1, runtime=runtime, flags=flags)
    assert all(", on a lock" in group for group in assert_culprits_come_first(box, trace))
    assert not report(box, trace)["hints"]


@pytest.mark.parametrize("kind", ["Mutex", "SemaphoreSlim"])
def test_a_deadlock_that_looks_like_any_wait_is_still_shown(box, kind):
    trace = record_hang(box, "crowd", kind, stuck=CROWD - 1)
    likeliest = "".join(shown_groups(box.ntrace("report", trace).out)[:4])
    assert "Program.Debit" in likeliest and "Program.Credit" in likeliest


def test_a_shortened_stack_keeps_the_wait_and_whose_it_is(box):
    trace = record_hang(box, "unanswered", "GetResult", stuck=4)
    text = box.ntrace("report", trace).out
    assert re.search(r"TaskAwaiter.GetResult\n +Program.Unanswered", text)
    assert re.search(r"WaitHandle.WaitOneNoCheck.*\n +TimerQueue.TimerThread", text)
    assert "-v shows" in text and "-v shows" not in box.ntrace("report", trace, "-v").out


@pytest.mark.parametrize("kind", ["Monitor", "Lock"])
def test_waits_that_never_end_are_counted(box, kind):
    flags = documented_flags("Lock contention")
    trace = record_hang(box, "crowd", kind, stuck=CROWD - 1, flags=flags)
    summary = report(box, trace)
    assert summary["contention"]["still_waiting"] == 2 and summary["contention"]["wait_ms"] > 600
    assert re.search(r"Lock contention.* 2 still waiting", box.ntrace("report", trace).out)

    end = round(1000 * max(thread["last_sample_s"] for thread in summary["threads"]))
    part = report(box, trace, "--from", f"{end - 200}ms", "--to", f"{end - 100}ms")["contention"]
    assert (part["count"], part["still_waiting"], part["wait_ms"]) == (2, 2, 200)


def test_a_wait_that_timed_out_is_no_deadlock(box):
    summary = report(box, record_hang(box, "give-up", flags=documented_flags("Lock contention")))
    assert summary["contention"]["count"] and not summary["contention"]["still_waiting"]
    assert not any(group["blocked_on"] for group in summary["thread_groups"])


def test_lock_waits_count_for_their_part_in_the_window(box):
    story = Story()
    story.at(10, 1).event(RUNTIME, 81, bytes(3), stack=story.frames("Main Early"))
    story.at(20, 2).event(RUNTIME, 81, bytes(3), stack=story.frames("Main Dropped"))
    story.at(30, 2).event("Other", 1, b"", lost=1)
    story.at(50, 1).event(RUNTIME, 91, bytes(3) + pack("d", 40e6))
    story.at(60).finish(box / "p")

    def waits(*window):
        sums = report(box, "p", *window)["contention"]
        return sums["count"], sums["still_waiting"], sums["wait_ms"]

    assert waits() == (2, 0, 40)
    assert waits("--from", "35ms") == (1, 0, 15)
    assert waits("--to", "25ms") == (2, 2, 20)
    assert waits("--from", "55ms") == (0, 0, 0)


@pytest.mark.parametrize("way", ["GetResult", "Wait", "Result", "WaitAll", "WaitAny"])
def test_a_thread_blocked_on_a_task_draws_a_hint(box, way):
    trace = record_hang(box, "unanswered", way)
    text = box.ntrace("report", trace).out
    assert ", on a task" in shown_groups(text)[0] and "is on no stack" in text
    assert text.splitlines()[-1].split() == documented_flags("Awaits at the end")
    assert report(box, trace)["awaits"] is None


@pytest.mark.parametrize("runtime", ["6", "8", "10"])
def test_pending_awaits(box, runtime):
    flags = documented_flags("Awaits at the end")
    trace = record_hang(box, "unanswered", "Wait", flags=flags, runtime=runtime)
    summary = report(box, trace)
    pending = {re.search("<(.*)>", m["method"])[1]: m for m in summary["awaits"]["methods"]}
    assert {name: m["pending"] for name, m in pending.items()} == {
        "AwaitReply": 3,
        "FetchOrders": 1,
    }
    assert summary["awaits"]["begun"] > 4 and pending["AwaitReply"]["longest_s"] > 0.2
    assert summary["samples"] and not any("task" in hint["text"] for hint in summary["hints"])
    for flags in [], ["--markdown"]:
        assert re.search(r" 3 .*Program.AwaitReply", box.ntrace("report", trace, *flags).out)


def test_awaits_whose_ends_were_not_recorded_draw_a_hint(box):
    flags = "--profile", "dotnet-sampled-thread-time", "--providers", f"{TASKS}:0x2:4"
    trace = record_hang(box, "unanswered", "Wait", flags=flags)
    assert "No await was seen to end" in box.ntrace("report", trace).out


@pytest.mark.heavy
def test_too_many_awaits_are_given_up_on(box):
    flags = *documented_flags("Awaits at the end"), "--buffersize", "1024"
    summary = report(box, record_hang(box, "unanswered", "Wait", "300000", flags=flags))
    assert summary["awaits"] is None and "Too many awaits" in summary["hints"][-1]["text"]


def test_a_task_that_throws_blocks_nobody(box):
    def blocked_on(kind, name):
        trace = (
            Trace().entry(name, 0x1000, kind).entry("Wait", 0x2000, "System.Threading.Tasks.Task")
        )
        trace.event(SAMPLER, 0, pack("I", 1), version=0, stack=(0x1010, 0x2010, 0x3010))
        trace.rundown(Main=0x3000).end().save(box / "p")
        return report(box, "p")["thread_groups"][0]["blocked_on"]

    assert blocked_on("System.Threading.ManualResetEventSlim", "Wait") == "task"
    assert blocked_on("System.Threading.Tasks.Task", "ThrowIfExceptional") is None


def test_awaits_in_any_order_and_beside_a_wait_that_timed_out(box):
    story = Story()

    def begin(task, stack, behaviour=2):
        story.event(TASKS, 10, pack("5I", 1, 0, task, behaviour, 0), stack=story.frames(stack))

    def end(task):
        story.event(TASKS, 11, pack("3I", 1, 0, task))

    story.at(2, sorted=False), end(1)
    begin(2, "Stuck"), begin(2, "Impatient", behaviour=1), end(2)
    for task in range(10, 3000):
        begin(task, "Quick"), end(task)
    story.at(1, thread=7, sorted=False), begin(1, "Overtaken")
    story.at(9000)
    awaits = report(box, story.finish(box / "p"))["awaits"]
    assert [(m["method"], m["pending"]) for m in awaits["methods"]] == [(frame("Stuck"), 1)]


@pytest.mark.parametrize("section", ["Lock contention", "Allocations", "Counters"])
def test_the_documented_flags_add_to_the_defaults(box, section):
    trace = record(box, "eventful", "2500", flags=documented_flags(section))
    text, summary = box.ntrace("report", trace).out, report(box, trace)
    assert f"\n{section}  " in text and "Program.Doze" in text
    assert summary["gc"]["induced"] == 3 and len(summary["exceptions"]) == 2


def test_a_handful_of_samples_gives_no_percentages(box):
    story = Story()
    for time in range(200):
        story.at(time).seen(f"Main Start{time}" if time < 5 else "Main Wait", running=time < 5)
    story.finish(box / "p")

    def running(*flags):
        return box.ntrace("report", "p", *flags).out.split("Running")[1].split("\nWaiting")[0]

    assert running() == "  5 of 200 samples, on 1 thread (too few to rank; -n 5 lists them)\n"
    assert re.search(r" 1 +1  App.Start4", running("-n", "5")) and "%" not in running("-n", "5")
    assert "App.Start0" in running("--to", "9ms") and "%" not in running("--to", "9ms")


def test_a_killed_recorders_file_points_to_repair_and_says_it_once(box):
    start_hang(box, "deadlock", stuck=4, runtime=SHUT)
    assert "ntrace snapshot" in box.ntrace("report", "a.nettrace").out
    [recorder] = [pid for pid, words in box.processes().items() if words[1:2] == ["recorder"]]
    os.kill(recorder, signal.SIGKILL)
    until(lambda: recorder not in box.processes())

    def warnings(text):
        text = " ".join(text.split())
        return text.count("is truncated"), text.count("run `ntrace repair` on it")

    assert warnings(box.ntrace("report", "a.nettrace", stderr=subprocess.STDOUT).out) == (1, 1)
    piped = box.run("sh", "-c", '"$@" | cat', "-", NTRACE, "report", "a.nettrace")
    assert warnings(piped.out + piped.err) == (1, 1)
    assert warnings(box.ntrace("report", "a.nettrace").err) == (1, 1)
    ours, theirs = pty.openpty()
    shown = box.ntrace("report", "a.nettrace", stdout=theirs, env={"TERM": "dumb"})
    assert warnings(os.read(ours, 65536).decode() + shown.err) == (1, 1)
    os.close(ours), os.close(theirs)

    box.ntrace("repair", "a.nettrace")
    assert "Program.ReadSettings" in box.ntrace("report", "a.nettrace").out


def test_controls_and_long_messages_reach_no_output(box):
    trace = record(box, "shout")
    for flags in [], ["-v"], ["--markdown"], ["--json"], ["--html", "-"]:
        text = box.ntrace("report", trace, *flags).out
        assert "u202egnp.exe" in text and not re.search("[\u202e\u009b\u2066]", text)
    events = box.ntrace("events", trace, "--event", "Exception/Start").out
    assert r"\u202egnp.exe\u009b\u2066" in events
    assert "x" * 400 not in box.ntrace("report", trace, "--markdown").out
    assert report(box, trace)["exceptions"][0]["message"].startswith("\u202egnp.exe\u009b")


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
    theirs = {lasting(f["name"]) for f in frames if "!" in f["name"] and "PollGC" not in f["name"]}
    assert theirs - {"?!?"} <= {m["name"] for m in report(box, trace)["methods"]}

    def shape(text):
        return [re.sub(r"[\d.]+% *", "% ", line).rstrip()[2:] for line in text.splitlines()[:2]]

    top = "report", trace, "topN", "-n", "9"
    assert shape(box.ntrace(*top).out) == shape(box.run(DOTNET_TRACE, *top).out)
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
        piped = box.ntrace("report", "-", "--to", "lap", "--json", stdin=pipe).json
    assert piped["samples"] == report(box, "p", "--to", "lap")["samples"] == 10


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
        ("p p", "p is named twice"),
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
