"""Files and sockets that others delete, swap or empty: statuses stay true, and names are kept."""

import fcntl
import os
import shlex
import shutil
import signal
from pathlib import Path

import pytest
from harness import NTRACE, SHUT, alive, target, until
from oracle import assert_complete, assert_named, assert_recovered, assert_whole, judge
from recording import (
    NUMBERS,
    Recording,
    assert_has_work,
    assert_nothing_left,
    assert_true_of_file,
    compile_everything,
    compile_once,
    on_small_disk,
    read_summary,
    record_more,
    status,
)

GIT = "git", "-c", "user.name=ntrace", "-c", "user.email=ntrace@example.invalid"


def end(run, code=0):
    """Ends the app, and returns the summary's traces."""
    (run.box / "end").touch()
    run.front.finish(code)
    return read_summary(run.box)["traces"]


def start_repository(box):
    box.run(*GIT, "init", "-q")
    box.run(*GIT, "commit", "-q", "--allow-empty", "-m", "first")


@pytest.mark.parametrize("strict", [False, True])
def test_a_final_trace_that_the_job_cleans_away_is_reported_as_lost(box, strict):
    start_repository(box)
    step = shlex.join(map(str, target("spin", 100)))
    script = f"{step}; until [ -e go ]; do sleep 0.02; done; git clean -qxfd; {step}"
    flags = "--session=s", "-o", "traces/", "--summary=summary.json", *["--strict"] * strict
    front = box.start_ntrace("collect", *flags, "--", "sh", "-c", script)
    until(lambda: [t["status"] for t in status(box)["traces"]] == ["complete"])
    (box / "go").touch()
    assert "is lost: another program deleted or moved it" in front.finish(2 * strict).err
    first, second = read_summary(box)["traces"]
    assert (first["status"], second["status"]) == ("lost", "complete")
    assert f"ntrace report traces/{Path(second['path']).name}" in front.err
    assert_true_of_file(second)


@pytest.mark.parametrize(
    "change, expected",
    [
        ("cp t.nettrace x; mv x t.nettrace", "complete"),
        ("truncate -s 30000 t.nettrace", "truncated"),
        (": > t.nettrace", "lost"),
        ("cp other.nettrace t.nettrace", "lost"),
    ],
)
def test_a_final_trace_is_checked_again_before_the_summary(box, change, expected):
    box.ntrace("collect", "-o", "other.nettrace", "--", *target("exit"))
    run = Recording(box, "launch").flowing()
    box.ntrace("stop")
    box.run("sh", "-c", change)
    [trace] = end(run)
    assert trace["status"] == expected
    if expected != "lost":
        assert trace["bytes"] == run.trace.stat().st_size
        assert_true_of_file(trace)


def test_stop_wait_and_sessions_do_not_repeat_a_status_that_has_become_untrue(box):
    run = Recording(box, "attach", "--strict", "--rotate-time=200ms")
    first = until(lambda: [t for t in status(box)["traces"] if t["status"] == "complete"])[0]
    os.rename(first["path"], box / "away")
    assert status(box)["traces"][0]["status"] == "lost"
    os.rename(box / "away", first["path"])
    assert {t["status"] for t in box.ntrace("stop", "--json").json["traces"]} == {"complete"}
    run.front.finish()
    os.unlink(first["path"])
    for command in "stop", "wait":
        assert box.ntrace(command, "s", "--json", code=2).json["traces"][0]["status"] == "lost"


def test_git_stash_and_pop_during_the_recording(box):
    start_repository(box)
    run = Recording(box, "attach").flowing()
    box.run(*GIT, "stash", "-u")
    record_more(box)
    box.run(*GIT, "stash", "pop")
    record_more(box)
    recorded = status(box)["events"]
    run.app.kill()
    run.front.finish()
    [trace] = read_summary(box)["traces"]
    assert trace["path"] == str(run.trace) and trace["events"] >= recorded
    assert_true_of_file(trace)
    assert_has_work(assert_recovered(run.trace))
    assert_nothing_left(box)


def test_another_file_in_the_traces_place_is_left_alone(box):
    run = Recording(box, "attach").flowing()
    (box / "theirs").write_text("not ours")
    (box / "theirs").rename(run.trace)
    [trace] = end(run)
    assert run.trace.read_text() == "not ours" and "has taken the place" in run.front.err
    assert (Path(trace["path"]).name, trace["status"]) == ("t-2.nettrace", "complete")
    assert_true_of_file(trace)
    assert_nothing_left(box)


@pytest.mark.parametrize("mode, code", [("attach", 2), ("launch", 0)])
def test_a_live_trace_that_is_emptied_is_lost(box, mode, code):
    run = Recording(box, mode).flowing()
    run.trace.write_bytes(b"")
    run.front.expect("nothing more can be added")
    [trace] = end(run, code)
    assert (trace["status"], trace["reason"]) == ("lost", "another program emptied or overwrote it")
    assert_nothing_left(box)


def test_so_is_one_that_has_got_its_size_back(box):
    """As when it is emptied just before a write."""
    run = Recording(box, "attach").flowing()
    with open(run.trace, "r+b") as file:
        file.write(bytes(run.trace.stat().st_size))
    run.front.expect("nothing more can be added")
    [trace] = end(run, 2)
    assert trace["status"] == "lost"


def test_a_live_trace_that_is_shortened_keeps_what_is_left(box):
    run = Recording(box, "attach").flowing()
    size = until(lambda: (size := run.trace.stat().st_size) > 20_000 and size)
    os.truncate(run.trace, size - 3000)
    run.front.expect("nothing more can be added")
    [trace] = end(run)
    assert trace["status"] == "recovered" and "changed the file's length" in trace["reason"]
    assert_true_of_file(trace)
    assert_recovered(run.trace)


def test_a_flight_recorder_begins_another_file_if_its_live_one_is_emptied(box):
    run = Recording(box, "attach", "--rotate-time=1h").flowing()
    (box / "t.0001.nettrace").write_bytes(b"")
    until((box / "t.0002.nettrace").exists)
    record_more(box)
    first, second = end(run, 2)
    assert (first["status"], second["status"]) == ("lost", "complete")
    assert_has_work(assert_complete(second["path"]))


def test_a_snapshot_of_a_deleted_trace(box):
    run = Recording(box, "attach").flowing()
    run.trace.unlink()
    box.ntrace("snapshot", "-o", "copy.nettrace")
    assert_has_work(assert_whole(box / "copy.nettrace"))
    assert not run.trace.exists()  # the job may count on that
    assert_true_of_file(end(run)[0])


def test_a_deleted_trace_on_a_small_disk_still_stops_in_time(box):
    app = shlex.join(map(str, target("count", "end", 300)))
    script = (
        f"{app} & until [ -s disk/out/t.nettrace ]; do sleep 0.02; done; rm -r disk/out; wait; "
        "head -c 1000000 /dev/zero > disk/mine"
    )
    flags = "--providers", NUMBERS, "--profile=cpu-sampling", "-o", "disk/out/t.nettrace"
    front = on_small_disk(
        box, "12m", NTRACE, "collect", *flags, "--summary=summary.json", "--", "sh", "-c", script
    )
    summary = read_summary(box)
    (box / "end").touch()
    front.finish()
    [trace] = summary["traces"]
    assert summary["stop_reason"] == "disk" and (box / "copy/mine").stat().st_size == 1_000_000
    if trace["status"] == "lost":  # a backlog can take the room that the copy needs
        assert "cannot be put back" in trace["reason"]
    else:
        assert_true_of_file({**trace, "path": box / "copy/out/t.nettrace"})


def delete_socket(box):
    [socket] = box.tmp.glob("dotnet-diagnostic-*-socket")
    socket.unlink()


@pytest.mark.parametrize("killed", ["target", "recorder too"])
def test_a_flight_recorder_keeps_its_names_when_the_runtimes_socket_is_deleted(box, killed):
    compile_once(box)
    run = Recording(box, "attach", "--rotate-time=300ms", "--keep=2", runtime=SHUT).flowing()
    delete_socket(box)
    run.front.expect("something has deleted its diagnostic socket")
    newest = max(int(path.name.split(".")[1]) for path in box.dir.glob("t.*.nettrace"))
    until((box / f"t.{newest + 3:04}.nettrace").exists)
    record_more(box, 500)
    if killed != "target":
        kill_recorder(box)
    run.app.kill()
    run.front.finish(None)
    assert run.front.err.count("deleted its diagnostic socket") == 1
    box.ntrace("repair", box.dir)
    kept = sorted(box.dir.glob("t.*.nettrace"))
    assert len(kept) <= 4
    assert_has_work(assert_recovered(kept[0]))
    for path in kept:
        assert_named(path)
    assert not list(box.dir.glob("*.names"))


def test_a_stop_does_not_wait_for_a_runtime_whose_socket_is_deleted(box):
    run = Recording(box, "attach", "--stop-timeout=1h").flowing()
    delete_socket(box)
    [trace] = box.ntrace("stop", "--json").json["traces"]
    assert "something has deleted its diagnostic socket" in trace["reason"]
    assert_has_work(assert_recovered(run.trace))
    (box / "end").touch()
    run.app.finish()


def kill_recorder(box):
    recorder = status(box)["recorder_pid"]
    os.kill(recorder, signal.SIGKILL)
    until(lambda: not alive(recorder))


def test_the_newest_file_has_names_if_everything_is_killed_just_after_a_rotation(box):
    """A client that sends nothing holds up the new file's checkpoint, and so holds the moment."""
    compile_once(box)
    flags = "--rotate-size=150KB", "--connect-timeout=1h"
    run = Recording(box, "attach", *flags, runtime=SHUT)
    [socket] = box.tmp.glob("dotnet-diagnostic-*-socket")
    blocker = box.start("socat", "-d", "-d", "-u", "EXEC:sleep 300", f"UNIX-CONNECT:{socket}")
    blocker.expect("starting data transfer")
    shared = until(lambda: list(box.dir.glob("*.earlier.checkpoint")))
    newest = Path(str(shared[0]).removesuffix(".earlier.checkpoint"))
    until(lambda: newest.stat().st_size > 20_000)
    kill_recorder(box)
    run.app.kill()
    alone = box / "alone"
    alone.mkdir()
    for path in box.dir.glob(f"{newest.name}*"):
        shutil.move(path, alone)
    box.ntrace("repair", alone)
    assert_has_work(assert_recovered(alone / newest.name))
    assert [path.name for path in alone.iterdir()] == [newest.name]


@pytest.mark.heavy
def test_seals_that_fail_after_a_rotation_keep_the_sidecars_for_repair(box):
    environment = {
        "LD_PRELOAD": str(NTRACE.parent / "tests/libfailing_write.so"),
        "FAIL_WRITE": "1+",
        "FAIL_WRITE_PROOF": str(box / "proof"),
        "FAIL_WRITE_ONLY_SEALS": "1",
    }
    compile_once(box)
    compile_everything(box)
    run = Recording(box, "attach", "--rotate-time=300ms", env=environment, runtime=SHUT).flowing()
    delete_socket(box)
    run.front.expect("something has deleted its diagnostic socket")
    record_more(box)
    run.app.kill()
    run.front.finish(2)
    traces = read_summary(box)["traces"]
    assert len(traces) > 1 and {trace["status"] for trace in traces} == {"truncated"}
    for trace in traces:
        box.ntrace("repair", trace["path"])
        assert_named(trace["path"])
    assert_has_work(judge(traces[-2]["path"]))
    assert_nothing_left(box)


@pytest.mark.parametrize("back", ["before the job ends", "after it"])
def test_a_lost_trace_that_comes_back_is_not_lost(box, back):
    run = Recording(box, "launch", "--rotate-time=200ms")
    until(lambda: any(trace["status"] == "complete" for trace in status(box)["traces"]))
    first = box / "t.0001.nettrace"
    first.rename(box / "stash")
    assert box.ntrace("stop", "s", "--json").json["traces"][0]["status"] == "lost"
    if back == "before the job ends":
        (box / "stash").rename(first)
    (box / "end").touch()
    run.front.finish()
    if back == "after it":
        (box / "stash").rename(first)
    else:
        assert read_summary(box)["traces"][0]["status"] == "complete"
    trace = box.ntrace("wait", "s", "--json").json["traces"][0]
    assert trace["status"] == "complete" and "reason" not in trace
    assert_true_of_file(trace)


@pytest.mark.parametrize(
    "change", ["rm t.nettrace", "rm t.nettrace; echo mine >t.nettrace", ": >t.nettrace"]
)
def test_a_trace_that_is_harmed_while_it_is_sealed(box, change):
    run = Recording(box, "launch").flowing()
    # A seal looks at the trace, reads the sidecars, and then writes. A lease on one makes it wait.
    with open(box / "t.nettrace.checkpoint", "x") as pause:
        fcntl.fcntl(pause, fcntl.F_SETSIG, signal.SIGURG)  # which does nothing, unlike SIGIO
        fcntl.fcntl(pause, fcntl.F_SETLEASE, fcntl.F_WRLCK)
        os.kill(run.pid, signal.SIGKILL)
        until(lambda: fcntl.fcntl(pause, fcntl.F_GETLEASE) != fcntl.F_WRLCK, "the seal")
        box.run("sh", "-c", f"rm t.nettrace.checkpoint; {change}")
    run.front.finish(137)
    [trace] = read_summary(box)["traces"]
    if change.startswith(":"):
        assert trace["status"] == "lost" and run.trace.read_bytes() == b""
        return
    assert_true_of_file(trace)
    assert_has_work(assert_recovered(trace["path"]))
    assert "mine" not in change or run.trace.read_text() == "mine\n"
