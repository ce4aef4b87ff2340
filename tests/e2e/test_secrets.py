"""Secrets reach no file and no output."""

import gzip
import os
import signal

import pytest
from fake_runtime import FakeRuntime
from hang_story import HangStory
from harness import SHUT, alive, target, until
from oracle import assert_complete, events_of, judge
from recording import await_report, status

from nettrace import pack, utf16

# Each secret has this word in it, so that the rest of one that was masked in part is found too.
PLANTED = "PLANTED"
WORDS = [
    *("--api-key", "PLANTED-d", "-p:Password=two PLANTED words", "-e", "MODE=PLANTED-e"),
    *("https://me:PLANTED-f@host/", "PLANTED-in-our-environment", "--keyfile", "a.snk"),
]
OURS = {"DEPLOY_SECRET": "PLANTED-in-our-environment"}
EVENTPIPE = "Microsoft-DotNETCore-EventPipe"


def job(runtime="10"):
    """A shell stays beside the program, which has a variable that ntrace has not."""
    script = 'SHOP_TOKEN=$(echo planted-only-there | tr a-z A-Z) "$@"; exit 3'
    return "--", "sh", "-c", script, "sh", *target("leak", "end", *WORDS, runtime=runtime)


def assert_no_leak(*folders):
    """Of a sandbox's home, that is all its files, its state and what any command has printed."""
    files = [path for folder in folders for path in folder.rglob("*") if path.is_file()]
    assert files
    for path in files:
        data = path.read_bytes()
        data = gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data
        for encoding in "utf-8", "utf-16-le":
            at = data.find(PLANTED.encode(encoding))
            assert at < 0, f"{path}: {data[max(at - 80, 0) : at + 40].replace(bytes(1), b'')}"


def read_in_every_way(box, trace):
    for flags in [], ["--json"], ["--markdown"], ["--html", "page.html"]:
        box.ntrace("report", trace, *flags)
    box.ntrace("events", trace)
    for kind in "speedscope", "chromium", "pprof":
        box.ntrace("convert", trace, "--format", kind, "-o", f"converted-{kind}")


def assert_still_usable(box, trace):
    commands = [event["payload"]["CommandLine"] for event in events_of(box / trace, EVENTPIPE)]
    assert commands
    for command in commands:
        assert "Target.dll leak end --api-key ********* -p:Password=" in command.replace('"', "")
        assert command.endswith(" --keyfile a.snk")
    tests = box.ntrace("report", trace, "--json").json["tests"]
    assert 'Tests.Logs(password: "*********")' in [test["name"] for test in tests["slowest"]]
    return [test["name"] for test in tests["running"]]


@pytest.mark.parametrize("runtime", ["6", "10"])
def test_a_job_that_ends(box, runtime):
    (box / "end").touch()
    flags = "--with=tests", "--verdict", "--summary=summary.json", "--log=log", "--only=*PLANTED-d*"
    box.ntrace("collect", "-o", "t.nettrace", *flags, *job(runtime), env=OURS, code=3)
    assert_complete(box / "t.nettrace")
    assert_still_usable(box, "t.nettrace")
    assert "Host=db;Password=*********; refused ****" in box.ntrace("events", "t.nettrace").out
    read_in_every_way(box, "t.nettrace")
    assert_no_leak(box.home)


@pytest.mark.parametrize("runtime", [SHUT, "10"])
@pytest.mark.parametrize("flags", [[], ["--rotate-time=1h"]], ids=["copied", "rewritten"])
def test_a_job_that_is_killed_with_its_recorder(box, flags, runtime):
    flags = "--session=s", "--with=tests", "-o", "t.nettrace", *flags
    front = box.start_ntrace("collect", *flags, *job(runtime), env=OURS)
    pid = front.ready()
    [trace] = until(lambda: list(box.dir.glob("t*.nettrace")), "the trace")
    await_report(box, "Tests.Logs", trace.name)
    box.ntrace("snapshot", "s", "-o", "snapshot.nettrace")
    [listed] = [row for row in box.ntrace("ps", "--json").json if row["pid"] == pid]
    assert "--api-key ********* " in listed["command"]
    for victim in status(box)["recorder_pid"], pid:
        os.kill(victim, signal.SIGKILL)
    until(lambda: not alive(pid), "the job to end")
    front.finish(None)
    assert bool(list(box.dir.glob("*.names"))) == (runtime == SHUT)
    assert_no_leak(box.home)

    box.ntrace("repair", trace, code=None)
    assert judge(trace)["opens"]
    assert assert_still_usable(box, "snapshot.nettrace") == ['Tests.Logs(password: "********2")']
    read_in_every_way(box, trace)
    assert_no_leak(box.home)


def test_a_trace_on_a_pipe(box):
    (box / "end").touch()
    os.mkfifo(box / "pipe")
    reader = box.start("cat", "pipe")
    box.ntrace("collect", "--with=tests", "-o", "pipe", *job(), env=OURS, code=3)
    assert utf16("a.snk") in reader.finish().logs[0].read_bytes()
    assert_no_leak(box.home)


@pytest.mark.parametrize("fault", ["cut", "damaged"])
def test_streams_that_end_badly(box, fault):
    class Failing(FakeRuntime):
        def stop(self, session, client):
            sent = len(session.trace.data)
            session.trace.event(EVENTPIPE, 1, utf16("app --token PLANTED", "Linux", "x64"))
            session.trace.event(EVENTPIPE, 1, utf16("app https://me:PLANTED@host", "Linux", "x64"))
            data = session.trace.data[sent:]
            cut = data[: data.index("@host".encode("utf-16-le"))]
            self.send(session.stream, cut if fault == "cut" else b"junk" * 9 + b"?" + data)
            session.stream.close()

    runtime = Failing(box / "fake")
    front = box.start_ntrace("collect", "--diagnostic-port", runtime.address, "-o", "t.nettrace")
    until(
        lambda: all((box / f"t.nettrace.{kind}").exists() for kind in ("names", "checkpoint")),
        "the sidecars",
    )
    for kind in "names", "checkpoint":
        os.link(box / f"t.nettrace.{kind}", box / f"kept.{kind}")
    front.expect("tracing Fake")
    front.send_signal(signal.SIGINT)
    front.finish(None)
    assert utf16("app --token *******") in (box / "kept.checkpoint").read_bytes()
    assert judge(box / "t.nettrace")["opens"] == (fault == "cut")
    assert_no_leak(box.home)


def test_messages_about_a_command(box):
    assert "--password=****" in box.ntrace("collect", "--password=PLANTED", code=3).err
    assert "cannot run" in box.ntrace("collect", "--", "app --token PLANTED", code=127).err
    assert_no_leak(box.home)


def test_what_is_made_from_a_trace_that_holds_secrets(box, tmp_path):
    story = HangStory().stays_in(11, "Program.Main:2", 100, 900)
    story.at(1).event(EVENTPIPE, 1, utf16("dotnet App.dll --token PLANTED", "Linux", "x64"))
    story.process(72, 4242, "curl https://me:PLANTED@host")
    story.at(2).throw("App.Oops", "no entry for PLANTED-in-our-environment")
    arguments = pack("H", 1) + utf16("ConnectionString", "Host=db;Password=PLANTED")
    story.event("Microsoft-Diagnostics-DiagnosticSource", 6, utf16("Sql", "Before") + arguments)
    # The slower of two cases ends on another thread, whose events come later in the file.
    story.at(100, 11).xunit("start", 'Shop.Tests.Logs(password: "PLANTED1")')
    story.at(700, 11, sorted=False).xunit("start", 'Shop.Tests.Logs(password: "PLANTED2")')
    story.at(600, 12, sorted=False).xunit("stop", 'Shop.Tests.Logs(password: "PLANTED1")')
    story.at(800, 12, sorted=False).xunit("stop", 'Shop.Tests.Logs(password: "PLANTED2")')
    old = story.finish(tmp_path / "old.nettrace")
    box.env |= OURS

    read_in_every_way(box, old)
    box.ntrace("convert", old, "--format", "nettrace", "-o", "copy.nettrace")
    box.ntrace("repair", old, "-o", "repaired.nettrace")
    assert (box / "copy.nettrace").stat().st_size == old.stat().st_size
    for trace in old, "copy.nettrace":
        slowest = box.ntrace("report", trace, "--json").json["tests"]["slowest"]
        assert [(test["name"], test["duration_s"]) for test in slowest] == [
            ('Tests.Logs(password: "********")', 0.5),
            ('Tests.Logs(password: "*******2")', 0.1),
        ]
    assert_no_leak(box.home)


def test_a_known_value_that_is_one_digit_from_the_message_before(box, tmp_path):
    story = HangStory().stays_in(11, "Program.Main:2", 100, 900)
    story.at(2).throw("App.Oops", "no entry for PLANTED-1233")
    story.at(3).throw("App.Oops", "no entry for PLANTED-1234")
    box.env["BUILD_TOKEN"] = "PLANTED-1234"

    shown = box.ntrace("events", story.finish(tmp_path / "old.nettrace")).out
    assert "PLANTED-1233" in shown and "PLANTED-1234" not in shown
