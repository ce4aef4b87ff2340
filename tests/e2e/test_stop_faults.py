"""Stops that a runtime, or a disk, does not serve properly."""

import os
import signal
import socket
import threading
import time

import pytest
from fake_runtime import FakeRuntime
from harness import target, until
from oracle import assert_complete, assert_recovered
from recording import (
    NUMBERS,
    Recording,
    assert_nothing_left,
    freeze,
    read_summary,
    record_more,
    resident_kb,
    status,
)

from nettrace import RUNDOWN, pack


def collect_from(box, runtime, *flags, code=0):
    flags = "-o", "t.nettrace", "--summary", "summary.json", "--duration", "50ms", *flags
    return box.ntrace("collect", "--dport", runtime.address, *flags, code=code)


def only_trace(box):
    [trace] = read_summary(box)["traces"]
    return trace


@pytest.mark.parametrize("newest", [1, 2, 3, 4, 5])
def test_the_newest_command_that_the_runtime_knows(box, newest):
    runtime = type("Old", (FakeRuntime,), {"newest": newest})(box / "fake")
    collect_from(box, runtime)
    assert {session.version for session in runtime.sessions} == {newest}
    assert runtime.commands.count((2, 1)) == len(runtime.sessions), "each is stopped once"
    assert {(session.buffer_mb, session.format) for session in runtime.sessions} == {(256, 1)}
    assert only_trace(box)["status"] == "complete"


def test_a_rundown_that_trickles_is_not_cut_short(box):
    class Trickling(FakeRuntime):
        def stop_users(self, session, client):
            session.trace.event(RUNDOWN, 148, pack("H", 0))
            for number in range(35):
                session.trace.method(f"M{number}", 0x9000 + number * 0x100)
                self.send(session.stream, session.unsent())
                time.sleep(0.1)  # the fault itself
            self.stop(session, client)

    front = collect_from(box, Trickling(box / "fake"), "--stop-timeout", "2s")
    assert "still stopping" in front.err and "rundown" in front.err
    assert only_trace(box)["status"] == "complete"
    assert_complete(box / "t.nettrace")


def test_a_stop_that_is_accepted_and_never_finished(box):
    class Stuck(FakeRuntime):
        def stop_users(self, session, client):
            self.reply(client, pack("Q", 1))

    front = collect_from(box, Stuck(box / "fake"), "--stop-timeout", "500ms")
    assert "no progress with the stop for 500ms" in front.err
    assert only_trace(box)["status"] == "recovered"
    assert assert_recovered(box / "t.nettrace")["samples"] == 3


def test_a_stop_too_early_for_a_rundown_does_not_blame_the_buffer(box):
    class Starting(FakeRuntime):
        def stop_users(self, session, client):
            session.rundown = 0
            self.stop(session, client)

    front = collect_from(box, Starting(box / "fake"))
    assert "it was still starting" in front.err and "--buffersize" not in front.err
    assert only_trace(box)["status"] == "recovered"


def test_megabytes_of_rundown_come_before_the_reply(box):
    class Large(FakeRuntime):
        def stop_users(self, session, client):
            for number in range(200):
                session.trace.method("M" * 10000 + str(number), 0x9000 + number * 0x100)
                self.send(session.stream, session.unsent())
            self.stop(session, client)

    collect_from(box, Large(box / "fake"))
    assert only_trace(box)["status"] == "complete" and only_trace(box)["bytes"] > 4_000_000


def test_an_end_tag_without_a_rundown_is_not_complete(box):
    class Hasty(FakeRuntime):
        def stop_users(self, session, client):
            session.rundown = 0
            self.stop(session, client)

    collect_from(box, Hasty(box / "fake"))
    assert only_trace(box)["status"] == "recovered"
    assert_recovered(box / "t.nettrace")


def test_a_stream_that_is_no_trace_is_kept_as_it_came(box):
    class Garbled(FakeRuntime):
        def begin(self, session):
            super().begin(session)
            self.send(session.stream, b"garbage" * 10 * session.is_users)

    front = collect_from(box, Garbled(box / "fake"), "--stop-timeout", "300ms", code=2)
    assert "cannot read" in front.err and only_trace(box)["status"] == "truncated"
    assert b"garbage" * 10 in (box / "t.nettrace").read_bytes()


@pytest.mark.parametrize("from_command", [(4, 4), (2, 6)])
def test_a_runtime_that_closes_before_any_reply(box, from_command):
    class Rude(FakeRuntime):
        def command(self, client, *command):
            if from_command in self.commands:
                client.close()
            else:
                super().command(client, *command)

    (box / "t.nettrace").write_text("precious")
    [line] = collect_from(box, Rude(box / "fake"), "--duration", "1m", code=1).err.splitlines()
    assert "closed the connection without a reply" in line
    assert (box / "t.nettrace").read_text() == "precious"
    assert_nothing_left(box)


def test_a_silent_client_blocks_the_stop_while_samples_flow(box):
    run = Recording(box, "attach", "--stop-timeout", "1s").flowing()
    with socket.socket(socket.AF_UNIX) as silent:
        silent.connect(str(next(box.tmp.glob("dotnet-diagnostic-*"))))
        record_more(box)
        assert "blocking its diagnostic channel" in box.ntrace("stop").err
    assert only_trace(box)["status"] == "recovered"
    assert assert_recovered(run.trace)["samples"] > 500
    (box / "end").touch()
    run.app.finish()


@pytest.mark.parametrize("ending", ["deadline", "signal"])
def test_a_target_that_is_frozen_before_the_attach(box, ending):
    app = box.start(*target("work", "end"))
    freeze(app.ready())
    patience = "300ms" if ending == "deadline" else "1h"
    front = box.start_ntrace("collect", "-p", app.pid, "--session=s", "--connect-timeout", patience)
    if ending == "signal":
        status(box)
        front.terminate()
    [error] = [line for line in front.finish(1).err.splitlines() if "error" in line]
    assert "SIGSTOP" in error and list(box.dir.iterdir()) == []
    app.send_signal(signal.SIGCONT)
    (box / "end").touch()
    app.finish()


@pytest.mark.parametrize("ending", ["deadline", "second signal"])
def test_a_target_that_is_frozen_during_the_stop(box, ending):
    run = Recording(box, "attach", "--stop-timeout", "500ms" if ending == "deadline" else "1h")
    freeze(run.flowing().pid)
    run.front.send_signal(signal.SIGINT)
    if ending != "deadline":
        run.front.expect("stopping")
        run.front.terminate()
    assert "SIGSTOP" in run.front.finish().err
    assert_recovered(run.trace)
    run.app.send_signal(signal.SIGCONT)
    (box / "end").touch()
    run.app.finish()


def test_a_slow_disk_holds_up_no_trigger_and_leaves_the_backlog_in_the_runtime(box):
    os.mkfifo(box / "t.nettrace")
    pipe = os.open(box / "t.nettrace", os.O_RDONLY | os.O_NONBLOCK)
    flood = "flood", 300_000, "go", "end"
    run = Recording(box, "attach", "--providers", NUMBERS, "--stop-on-file", scenario=flood)
    (box / "go").touch()
    run.app.expect("flooded")
    (box / "ntrace.stop").touch()
    run.front.expect("stopping")
    assert status(box)["events"] < 300_000
    os.set_blocking(pipe, True)
    with open(pipe, "rb") as source:
        (box / "copy.nettrace").write_bytes(source.read())
    run.front.finish()
    assert assert_complete(box / "copy.nettrace")["providers"][NUMBERS] >= 300_000


@pytest.mark.parametrize("ending", ["deadline", "second signal"])
def test_a_write_that_never_returns_does_not_hold_the_target(box, ending):
    os.mkfifo(box / "t.nettrace")
    run = Recording(box, "attach", "--stop-timeout", "500ms" if ending == "deadline" else "1h")
    (box / "end").touch()
    run.front.terminate()
    run.app.finish()
    if ending != "deadline":
        run.front.send_signal(signal.SIGINT)
    assert "the write does not return" in run.front.finish(2).err
    assert "--buffersize" not in run.front.err
    threading.Thread(target=(box / "t.nettrace").read_bytes, daemon=True).start()
    assert_nothing_left(box)


def test_the_recorder_is_idle_when_no_data_flows(box):
    run = Recording(box, "attach", "--providers", NUMBERS, scenario=("flood", 5000, "go", "end"))
    recorder = status(box)["recorder_pid"]
    (box / "go").touch()
    until(lambda: status(box)["events"] >= 5000, "the flood")

    def wakeups():
        return resident_kb(recorder, "\nvoluntary_ctxt_switches")

    def stays_asleep():
        before = wakeups()
        time.sleep(0.5)  # the span that is observed
        return wakeups() == before

    until(stays_asleep, "the recorder to idle")
    run.front.terminate()
    run.front.finish()


def test_a_process_that_dies_before_its_checkpoint(box):
    class Dying(FakeRuntime):
        def stop(self, session, client):
            for connection in self.held:
                connection.close()

    assert "may lack names" in collect_from(box, Dying(box / "fake")).err
    assert only_trace(box)["status"] == "recovered"


def test_a_file_that_is_cut_before_its_checkpoint_takes_the_last_files_names(box):
    class DyingAtRotation(FakeRuntime):
        checkpoints = 0

        def stop(self, session, client):
            self.checkpoints += 1
            if self.checkpoints == 1:
                return super().stop(session, client)
            self.send(
                self.users[0].stream, self.users[0].trace.sample(0x1010) and self.users[0].unsent()
            )
            for connection in self.held:
                connection.close()

    collect_from(box, DyingAtRotation(box / "fake"), "--duration=1m", "--rotate-time=500ms")
    traces = read_summary(box)["traces"]
    assert [assert_recovered(trace["path"])["samples"] for trace in traces] == [3, 1]
    assert_nothing_left(box)
