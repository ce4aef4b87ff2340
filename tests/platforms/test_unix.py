"""A short set that needs no /proc, for macOS and ARM machines. NTRACE names the binary."""

import json
import os
import signal

from harness import target, until
from oracle import assert_complete, assert_recovered
from recording import await_report, read_summary
from scenes import assert_shows_work, await_samples


def test_attach_to_a_runtime_with_a_long_tmpdir(box):
    long = box.tmp / ("t" * (70 - len(str(box.tmp))))
    long.mkdir()
    app = box.start(*target("work", "end"), env={"TMPDIR": str(long)})
    pid = app.ready()
    assert [p["name"] for p in box.ntrace("ps", "--json").json if p["pid"] == pid] == ["Target"]
    front = box.start_ntrace("collect", "-p", pid, "-o", "t.nettrace")
    front.expect("has started")
    await_samples(box / "t.nettrace")
    await_report(box, "Program.WorkUntil")
    app.kill()
    front.finish()
    assert_shows_work(assert_recovered(box / "t.nettrace"))


def test_killing_the_front(box):
    flags = ["-o", "t.nettrace", "--summary", "summary.json"]
    front = box.start_ntrace("collect", *flags, "--", *target("work", "end"))
    front.ready()
    await_samples(box / "t.nettrace")
    front.send_signal(signal.SIGKILL)
    until((box / "summary.json").exists, "the summary")
    assert json.loads((box / "summary.json").read_text())["stop_reason"] == "killed"
    assert_shows_work(assert_complete(box / "t.nettrace"))


def test_a_runtime_that_starts_after_the_command_has_gone_runs(box):
    script = '(until [ -e go ]; do sleep 0.1; done; "$@" && touch ran) >/dev/null 2>&1 &'
    box.ntrace("collect", "--", "/bin/sh", "-c", script, "sh", *target("exit"))
    (box / "go").touch()
    until((box / "ran").exists, "the late runtime")


def test_an_orphan_is_among_the_jobs_processes(box):
    script = '(sleep 1000 & echo "ready $!"); exec "$@"'
    flags = "-o", "t.nettrace", "--session", "s", "--summary", "summary.json"
    front = box.start_ntrace(
        "collect", *flags, "--", "/bin/sh", "-c", script, "sh", *target("work", "end")
    )
    orphan = front.ready()
    await_samples(box / "t.nettrace")
    box.ntrace("snapshot", "s", "-o", "now.nettrace")  # which takes a census
    os.kill(orphan, signal.SIGKILL)
    (box / "end").touch()
    assert read_summary(box)["command_exit_code"] == 0
    report = box.ntrace("report", "t.nettrace", "--json").json
    assert orphan in [process["pid"] for process in report["processes"]]
