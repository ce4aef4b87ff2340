"""Inspections that are stored in a trace, and what `report` makes of them."""

import datetime
import json
import os
import re
import signal
import time

import pytest
from hang_story import HangStory
from harness import DOTNET, target, until
from job_story import HERE, IN_HANG, RUNNING, SDK, SIGNAL, tell
from oracle import assert_named, assert_whole, judge
from recording import assert_nothing_left, assert_true_of_file, read_summary
from sampling import own_events
from story import MAIN, Story
from stuck import RUNTIMES, Setup, cases, look, until_still

from nettrace import pack, utf16

HOSTILE = "</script><b>\x1b[2J\n::error ##vso[x]"
SECRET = "hunter2hunter2"


def start_hung(box, name, runtime="10", **options):
    process = box.start(RUNTIMES[runtime], Setup(runtime).program, name, **options)
    process.ready()
    until_still(process)
    return process


def stored(path):
    """The last inspection, as TraceEvent reads it."""
    verdict = assert_whole(path)
    assert (verdict["events_lost"], verdict["time_inversions"]) == (0, 0)
    parts = [event["payload"] for event in own_events(path, "Inspection")]
    parts = parts[-1 - parts[-1]["Part"] :]
    assert [(p["Part"], p["Flags"]) for p in parts] == [
        (number, number == len(parts) - 1) for number in range(len(parts))
    ]
    return json.loads("".join(part["Json"] for part in parts))


def page_report(box, path):
    page = box.ntrace("report", path, "--html", "-").out
    assert "</script><b>" not in page
    data = json.loads(re.search(r'application/json">(.*?)</script>', page, re.S)[1])
    return data["report"] | {"diagnoses": data["diagnoses"]}


def unwrapped(text):
    return " ".join(text.split())


def assert_shows(box, path, finding):
    """Every form of the report has each line of that finding of `ntrace stack --json`."""
    report = box.ntrace("report", path, "--json").json
    for process in stored(box / path), report["inspection"]["process"]:
        assert [found["text"] for found in process["findings"]] == [finding["text"]]
    for shown in report, page_report(box, path):
        assert finding["text"] in "\n".join(shown["inspection"]["text"])
        assert [diagnosis["kind"] for diagnosis in shown["diagnoses"]] == [finding["kind"]]
    for flags in [], ["--markdown"]:
        assert unwrapped(finding["text"]) in unwrapped(box.ntrace("report", path, *flags).out)
    return report


@pytest.mark.parametrize("name", ["Cctor", "AwaitCycle"])
def test_the_trace_of_a_hang_says_what_stack_says(box, name):
    process = start_hung(box, name)
    [finding] = look(box, process.pid).findings
    flags = "--stop-on", "hang=1s", "--verdict", "-o", "t.nettrace"
    front = box.ntrace("collect", "-p", process.pid, *flags)
    summary, *waits = finding["text"].splitlines()
    assert re.search(rf"  {re.escape(summary)}, at \w+\.cs:\d+ in ", front.err)
    assert unwrapped("\n".join(waits)) in unwrapped(front.err)
    source = assert_shows(box, "t.nettrace", finding)["diagnoses"][0]["source"]
    assert f"{os.path.basename(source['file'])}:{source['line']}" in cases()[name].marks["CAUSE"]
    assert process.poll() is None


def attach(box, process, *flags):
    front = box.start_ntrace("collect", "-p", process.pid, "--session=s", "-o=t.nettrace", *flags)
    front.expect("tracing Stuck")


@pytest.mark.parametrize(
    ("name", "recording", "reach"),
    [("TwoMonitors", [], []), ("FullPipe", ["--rotate-size", "50MB"], ["--last", "1h"])],
)
def test_a_snapshot_says_what_stack_says(box, name, recording, reach):
    """A full pipe takes longer to confirm than all the rest of a snapshot takes."""
    process = start_hung(box, name, "8")
    [finding] = look(box, process.pid).findings
    attach(box, process, "--sample-interval", "200ms", *recording)
    box.ntrace("snapshot", "s", "-o", "now.nettrace", *reach)
    assert_shows(box, "now.nettrace", finding)


def test_snapshots_of_a_busy_job_find_nothing_and_keep_its_exit_code(box):
    """A running thread is stopped for a moment, and the recorder is its process's parent."""
    flags = "--session=s", "--sample-interval", "200ms", "-o=t.nettrace"
    front = box.start_ntrace("collect", *flags, "--", *target("work", "end", 5))
    front.ready()
    front.expect("tracing Target")
    for number in range(2):
        box.ntrace("snapshot", "s", "-o", f"{number}.nettrace")
        process = stored(box / f"{number}.nettrace")
        assert "Program.Work" in [frame["brief"] for frame in process["frames"]]
        assert not process["findings"]
    (box / "end").touch()
    assert "done" in front.finish(5).out


def test_a_label_keeps_no_secret_and_stays_text(box):
    folder = box.tmp / SECRET / "</script><b>\x1b[2J"
    folder.mkdir(parents=True)
    process = start_hung(box, "FifoWithNoWriter", env={"TMPDIR": str(folder), "API_TOKEN": SECRET})
    attach(box, process, "--sample-interval", "200ms")
    box.ntrace("snapshot", "s", "-o", "now.nettrace")
    label = f"{folder}/{process.pid}-input".replace(SECRET, "*" * len(SECRET))
    assert label in [node["label"] for node in stored(box / "now.nettrace")["nodes"]]
    assert utf16(SECRET)[:-2] not in (box / "now.nettrace").read_bytes()
    assert label in "".join(page_report(box, "now.nettrace")["inspection"]["text"])
    for command in ("report", "now.nettrace"), ("stack", "-p", process.pid):
        text = box.ntrace(*command).out
        assert "**/</script><b>" in text and "\x1b" not in text and SECRET not in text


def launch_until_hung(box, *flags):
    """Returns while the inspection is under way, since a full pipe takes a second to confirm."""
    flags = "--stop-on", "hang=1s", "--sample-interval", "200ms", "--summary=summary.json", *flags
    command = DOTNET["10"], Setup().program, "FullPipe"
    front = box.start_ntrace("collect", *flags, "-o", "t.nettrace", "--", *command)
    front.expect("triggered by a hang")
    return front


def test_a_dump_waits_for_the_inspection(box):
    front = launch_until_hung(box, "--dump-on", "hang=1s")
    until(lambda: any(path.stat().st_size for path in box.dir.glob("*.dmp")), "the dump")
    begun = time.time()
    front.finish(124)
    summary, process = read_summary(box), stored(box / "t.nettrace")
    [finding] = process["findings"]
    assert finding["kind"] == "full-pipe" and len(summary["dumps"]) == 1 and not summary["warnings"]
    report = box.ntrace("report", "t.nettrace", "--json").json
    started = datetime.datetime.fromisoformat(report["started_at"]).timestamp()
    assert started + report["inspection"]["time_s"] < begun


@pytest.mark.parametrize("ending", ["job killed", "two signals"])
def test_a_run_that_ends_during_an_inspection(box, ending):
    front = launch_until_hung(box)
    if ending == "job killed":
        os.kill(front.ready(), signal.SIGKILL)
    else:
        front.send_signal(signal.SIGINT)
        front.send_signal(signal.SIGTERM)
    front.finish(None)
    live, *stand_ins = traces = read_summary(box)["traces"]
    for trace in traces:
        assert_true_of_file(trace)
        assert judge(trace["path"])["opens"]
    # A second signal closes the live trace at once, and an inspection then gets a file of its own.
    assert not stand_ins or ending == "two signals"
    assert len(stand_ins) + bool(own_events(live["path"], "Inspection")) <= 1
    for path in (trace["path"] for trace in stand_ins):  # these have names, but no rundown
        assert_named(path)
        assert box.ntrace("report", path, "--json").json["inspection"]["process"]["nodes"]
    assert_nothing_left(box)


# Made-up traces.


def deadlock(label="Account"):
    """The JSON of a thread that waits for a lock that it holds."""
    frame = dict(
        name="App!Bank.Pay()", brief="Bank.Pay", origin="application", file="/B.cs", line=7
    )
    nodes = [
        dict(kind="thread", id=7, stack=[0], waitsFor=[1], steadyNs=10**9),
        dict(kind="lock", id=1, label=label, waitsFor=[0], steadyNs=10**9),
    ]
    return json.dumps(dict(pid=MAIN, name="App", frames=[frame], nodes=nodes))


def tell_of(story, text, kept=(0, 1, 2)):
    third = len(text) // 3 + 1
    for part in kept:
        story.event("ntrace", 20, pack("II", part, part == 2) + utf16(text[part * third :][:third]))
    return story


def hostile_labels(path):
    story = HangStory().at(4000).process(MAIN, 1, "dotnet App.dll", RUNNING, flags=IN_HANG)
    return tell_of(story, deadlock(HOSTILE)).finish(path)


def test_hostile_text_in_a_trace_stays_text(box):
    path = hostile_labels(box / "t.nettrace")
    for flags in [], ["-v"], ["--markdown"], ["--json"]:
        text = box.ntrace("report", path, *flags).out
        assert "[2J" in text and "\x1b" not in text and "##vso" not in text
        assert not re.search(r"^\s*::error", text, re.M)
    assert HOSTILE in "".join(page_report(box, path)["inspection"]["text"])


@pytest.mark.parametrize("kept", [(1, 2), (0, 2), (0, 1)])
def test_an_inspection_that_lacks_a_part_gives_way_to_the_one_before(box, kept):
    story = tell_of(HangStory().at(1000), deadlock("Earlier"))
    path = tell_of(story.at(4000), deadlock("Later"), kept).finish(box / "t.nettrace")
    shown = box.ntrace("report", path, "--json").json["inspection"]
    assert shown["process"]["nodes"][1]["label"] == "Earlier" and shown["time_s"] < 2


def test_a_range_has_its_own_last_inspection(box):
    story = tell_of(HangStory().at(1000), deadlock("Earlier"))
    path = tell_of(story.at(4000), deadlock("Later")).finish(box / "t.nettrace")
    assert "(Later)" in box.ntrace("report", path).out
    assert "(Earlier)" in box.ntrace("report", path, "--to", "2s").out
    assert "Who waited" not in box.ntrace("report", path, "--from", "2s", "--to", "3s").out


def test_an_inspection_that_makes_no_sense_is_left_out(box):
    path = tell_of(HangStory(), deadlock().replace("[1]", "[2]")).finish(box / "t.nettrace")
    report = box.ntrace("report", path, "--json").json
    assert report["inspection"] is None and not report["diagnoses"]


def test_a_process_that_went_on_to_exit_has_no_diagnosis(box):
    story = HangStory().at(4000).process(MAIN, 1, "dotnet App.dll")
    path = tell_of(story, deadlock()).finish(box / "t.nettrace", exits=True)
    report = box.ntrace("report", path, "--json").json
    assert report["inspection"]["process"]["findings"] and not report["diagnoses"]


# Diagnoses from made-up inspections.


def node(kind, label="", place=None, to=(), flags=(), age=0, **rest):
    """`place` is "Cart.Pay:7", and `to` has the numbers of nodes."""
    facts = dict(kind=kind, label=label, waitsFor=[*to], flags=[*flags], steadyNs=age * 10**9)
    return facts | dict(place=place, **rest)


def inspection(*nodes, pid=MAIN, **rest):
    frames = []
    for each in (each for each in nodes if each["place"]):
        name, line = each["place"].split(":")
        each["stack"], file = [len(frames)], f"/{name.split('.')[0]}.cs"
        frames += [dict(name=name, brief=name, origin="application", file=file, line=int(line))]
    return json.dumps(dict(pid=pid, name="App", frames=frames, nodes=nodes, **rest))


def at_a_gate(*flags, **rest):
    return inspection(
        node("test", "CartTests.Pays", to=[1], flags=flags, age=4, id=5),
        node("await", place="Cart.Pay:7", to=[2], flags=["lingering"]),
        node("semaphore", "SemaphoreSlim"),
        *rest.pop("more", []),
        **rest,
    )


def diagnoses(box, *words):
    return box.ntrace("report", *words, "--json").json["diagnoses"]


def failed_job(box, code=1):
    more = node("failure", "TimeoutException", id=5), node("set-up", "MailTests.Begin", age=1)
    text = at_a_gate("failed", more=more, watchedNs=4 * 10**9, crowdedNs=3 * 10**9)
    story = tell_of(HangStory().at(4000), text).process(MAIN, 1, "dotnet App.dll", code=code)
    return story.finish(box / "t.nettrace", exits=True)


def test_a_failed_test_has_its_wait_its_exception_its_stall_and_its_neighbours(box):
    [diagnosis] = diagnoses(box, failed_job(box))
    assert diagnosis["headline"] == f"App (pid {MAIN}) failed after 4.0s in CartTests.Pays"
    assert (diagnosis["kind"], diagnosis["source"]["line"]) == ("failed-test", 7)
    assert diagnosis["text"] == (
        "it was waiting at Cart.cs:7 in Cart.Pay for a SemaphoreSlim with no free slot"
    )
    assert diagnosis["evidence"][1:] == [
        "it then failed with TimeoutException",
        "it left an await stuck at Cart.cs:7 in Cart.Pay",
        "the machine stalled it: the process waited for a core for 3.0s of the last 4.0s",
        "beside it ran MailTests.Begin",
    ]


def test_a_test_that_failed_in_a_job_that_passed_is_told_of_only_on_request(box):
    path = failed_job(box, code=0)
    assert diagnoses(box, path) == []
    assert [found["test"] for found in diagnoses(box, path, "--test", "Pays")] == ["CartTests.Pays"]
    assert "\n  failed test: it was waiting at " in box.ntrace("report", path, "--test=Cart*").out
    assert "no test that matches 'Other'" in box.ntrace("report", path, "--test=Other", code=3).err


def test_a_host_has_exited_within_a_test_unless_ntrace_interrupted_it(box):
    def exit_after(*texts):
        story = HangStory()
        for text in texts:
            tell_of(story.at(4000), text)
        return diagnoses(box, story.process(MAIN, 1, "dotnet App.dll", code=3).finish(box / "t"))

    [diagnosis] = exit_after(at_a_gate("ended"))
    assert (diagnosis["kind"], diagnosis["test"]) == ("exited", None)  # that one only waited
    assert diagnosis["text"] == "the test host exited with code 3 while a test was running"
    assert exit_after(at_a_gate()) == exit_after(at_a_gate(), at_a_gate("ended")) == []
    [diagnosis] = exit_after(at_a_gate("ended", "timed"))
    assert diagnosis["kind"] == "failed-test" and "time limit" in diagnosis["evidence"][1]
    exiting = node("test", "A.Quits", to=[4], flags=["ended"]), node("thread", "", "A.Quits:2", [5])
    [diagnosis] = exit_after(at_a_gate("ended", "timed", more=[*exiting, node("exit-handlers")]))
    assert (diagnosis["kind"], diagnosis["test"]) == ("exited", "A.Quits")


@pytest.mark.parametrize("call", ["AppContext.OnUnhandledException", "Cart.Dispose"])
def test_an_exception_at_a_threads_root_is_a_crash_only_within_its_handlers(box, call):
    """Otherwise a `finally` block may have hung before anything could catch it."""
    text = json.loads(
        at_a_gate(more=[node("failure", "IOException", "Cart.Save:3"), node("thread")])
    )
    for each, name in zip(text["nodes"][-2:], ["ExecutionContext.RunInternal", call], strict=True):
        each["stack"] = [*each.get("stack", []), len(text["frames"])]
        text["frames"] += [dict(name=name, brief=name, origin="runtime", code="managed")]
    story = tell_of(HangStory().at(4000), json.dumps(text)).mark("hang=4s")
    story.process(MAIN, 1, "dotnet App.dll", RUNNING, flags=IN_HANG)
    [diagnosis] = diagnoses(box, story.finish(box / "t"))
    expected = ("crash", 3) if "Unhandled" in call else ("endless-await", 7)
    assert (diagnosis["kind"], diagnosis["source"]["line"]) == expected


@pytest.mark.parametrize("child", ["createdump", "git"])
def test_a_crash_without_a_report_is_of_the_thread_that_awaited_the_reporter(box, child):
    crashed = node("test", "A.Scans", to=[4], flags=["ended"]), node("thread", "", "A.Scans:2", [5])
    text = at_a_gate("ended", more=[*crashed, node("child", to=[6]), node("process", child)])
    story = tell_of(HangStory().at(4000), text).process(MAIN, 1, "dotnet App.dll", SIGNAL, code=11)
    [diagnosis] = diagnoses(box, story.finish(box / "t"))
    assert diagnosis["kind"] == "crash" and diagnosis["text"].startswith("SIGSEGV")
    assert diagnosis["test"] == ("A.Scans" if child == "createdump" else None)


def test_an_exit_that_no_look_saw_blames_the_host_and_no_test(box):
    story = HangStory().at(4000).process(MAIN, 1, "dotnet exec testhost.dll", code=3)
    [diagnosis] = diagnoses(box, story.finish(box / "t", exits=True))
    assert (diagnosis["kind"], diagnosis["test"]) == ("exited", None)
    assert "code 3, as by Environment.Exit; which test did that is not known" in diagnosis["text"]


def test_the_running_tests_of_a_report_come_from_its_inspection(box):
    path = tell_of(HangStory().at(4500), at_a_gate()).finish(box / "t")
    [test] = box.ntrace("report", path, "--json").json["tests"]["running"]
    assert (test["name"], test["duration_s"], test["source"]["line"]) == ("CartTests.Pays", 4, 7)
    assert "1 test CartTests.Pays → Cart.Pay" in unwrapped(box.ntrace("report", path).out)


def hung_job(box, *processes):
    """Each process is its id, its parent's, its flags and its nodes."""
    for pid, parent, flags, *nodes in processes:
        story = tell_of(Story(pid).at(4000), inspection(*nodes, pid=pid)).mark("hang=4s")
        flags |= HERE | IN_HANG
        tell(story, pid, parent, f"p{pid}", pid, 4000, RUNNING, flags=flags, idle=4000)
        story.finish(box / f"{pid}.nettrace")
    return diagnoses(box, box.dir)


def main_at(place, kind, label=""):
    return node("thread", place=place, to=[1], flags=["main"], id=1), node(kind, label)


def test_a_wait_is_followed_into_the_child_and_not_into_another(box):
    host = (
        node("fixture", "DbTests.Prepare", to=[1], age=4),
        node("thread", place="Db.Migrate:9", to=[2], id=1),
        node("child", to=[3]),
        node("process", "p40", id=40),
    )
    [diagnosis] = hung_job(
        box,
        (10, 1, SDK, *main_at("Sdk.Run:1", "event")),
        (20, 10, 0, *host),
        (30, 20, 0, *main_at("Helper.Serve:2", "event")),
        (40, 20, 0, *main_at("Tool.Connect:3", "socket-read", "127.0.0.1:5432")),
    )
    assert diagnosis["headline"] == "p20 (pid 20) hung for 4.0s in the fixture DbTests.Prepare"
    assert diagnosis["kind"] == "child-wait" and "Helper" not in str(diagnosis)
    assert diagnosis["text"] == (
        "thread 1 waits at Db.cs:9 in Db.Migrate for the child p40 (pid 40) to exit; in p40, "
        "thread 1 (main) waits at Tool.cs:3 in Tool.Connect for a read from 127.0.0.1:5432"
    )


def test_without_a_test_neither_the_sdk_nor_a_listening_server_is_blamed(box):
    [diagnosis] = hung_job(
        box,
        (10, 1, SDK, *main_at("Sdk.Run:1", "event")),
        (20, 10, 0, *main_at("Server.Listen:2", "socket-accept")),
        (30, 10, 0, *main_at("Client.Ask:3", "event")),
    )
    assert (diagnosis["kind"], diagnosis["pid"]) == ("blocked", 30)


def test_where_no_wait_leads_to_the_users_code_a_bystander_is_only_listed(box):
    nodes = node("thread", flags=["main"], id=1), node("await", place="Heart.Beat:4")
    [diagnosis] = hung_job(box, (20, 1, 0, *nodes))
    assert (diagnosis["kind"], diagnosis["source"]) == ("stalled", None)
    assert diagnosis["text"].startswith("I do not know why") and "Heart" not in diagnosis["text"]
    assert "Heart.Beat (Heart.cs:4)" in diagnosis["evidence"][-1]
