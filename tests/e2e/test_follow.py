"""`--follow`: one session across the restarts of a process."""

import os
import signal
from pathlib import Path

from harness import until
from oracle import assert_complete, assert_recovered
from recording import assert_nothing_left, freeze, read_summary, record_more, status


class Follower:
    def __init__(self, box, *flags):
        self.box = box
        self.name, self.command = box.target_of_its_own_name("work", "end")
        where = "--session", "s", "--summary", "summary.json", "-o", "f/"
        self.front = box.start_ntrace("collect", "-n", self.name, "--follow", *where, *flags)

    def start_app(self):
        app = self.box.start(*self.command)
        self.front.expect(rf"tracing .* \(pid {app.ready()}\)")
        record_more(self.box)
        return app

    def await_none(self):
        until(lambda: status(self.box)["state"] == "waiting")

    def stop(self):
        self.box.ntrace("stop")
        self.front.finish()
        return read_summary(self.box)


def test_it_waits_for_the_process_and_goes_on_after_a_kill_and_an_exit(box):
    run = Follower(box)
    run.front.expect("waiting for a process named App")
    killed = run.start_app()
    os.kill(killed.pid, signal.SIGKILL)
    run.await_none()
    ended = run.start_app()
    (box / "end").touch()
    ended.finish()
    run.await_none()
    (box / "end").unlink()
    last = run.start_app()

    summary = run.stop()
    traces = {trace["pid"]: trace["path"] for trace in summary["traces"]}
    assert set(traces) == {killed.pid, ended.pid, last.pid} and summary["warnings"] == []
    assert_recovered(traces[killed.pid])
    assert_complete(traces[ended.pid])
    assert_complete(traces[last.pid])
    assert_nothing_left(box)


def test_a_successor_that_starts_early_is_traced_once_its_predecessor_has_gone(box):
    run = Follower(box)
    old, new = run.start_app(), box.start(*run.command)
    new.ready()
    os.kill(old.pid, signal.SIGKILL)
    run.front.expect(rf"\(pid {new.pid}\)")
    assert {trace["pid"] for trace in run.stop()["traces"]} == {old.pid, new.pid}


def test_a_process_that_did_not_answer_is_tried_again(box):
    run = Follower(box, "--connect-timeout", "1s")
    app = run.start_app()
    successor = box.start(*run.command)
    freeze(successor.ready())
    app.kill()
    run.front.expect(rf"no trace of .* \(pid {successor.pid}\)")
    os.kill(successor.pid, signal.SIGCONT)
    run.front.expect(rf"tracing .* \(pid {successor.pid}\)")


def test_a_crash_loop_stays_within_the_bound_on_disk(box):
    run = Follower(box, "--keep-size", "1KB")
    for _ in range(3):
        app = run.start_app()
        os.kill(app.pid, signal.SIGKILL)
        run.await_none()
    [trace] = run.stop()["traces"]
    assert trace["pid"] == app.pid and list((box / "f").iterdir()) == [Path(trace["path"])]


def test_a_process_that_never_comes_is_said_so(box):
    assert "no .NET process was named" in Follower(box, "--duration", "100ms").front.finish().err
