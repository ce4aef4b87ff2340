"""`--after-each`."""

import os
import signal

import pytest
from harness import alive, target, until
from oracle import assert_complete, assert_whole
from recording import Recording, assert_nothing_left, read_summary, status

pytestmark = pytest.mark.untiered


def test_it_gets_each_final_file_once_and_its_path_stays_text(box):
    folder = box / "ä b'\"; touch spliced; $(touch spliced)"
    (box / "copies").mkdir()
    command = 'cp "$NTRACE_FILE" copies && echo "$NTRACE_FILE_KIND $NTRACE_FILE" >>seen'
    app = box.start(*target("work"))
    flags = "--rotate-time=300ms", "--after-each", command, "--session=s", "--detach"
    box.ntrace("collect", "-p", app.ready(), "-o", f"{folder}/", *flags)
    until(lambda: list(folder.glob("*.0003.nettrace")))
    [snapshot] = box.ntrace("snapshot", "--json").json
    summary = box.ntrace("stop", "--json").json

    expected = [f"trace {t['path']}" for t in summary["traces"]] + [f"snapshot {snapshot['path']}"]
    assert sorted((box / "seen").read_text().splitlines()) == sorted(expected)
    for copy in (box / "copies").iterdir():
        assert copy.read_bytes() == (folder / copy.name).read_bytes()
    assert summary["warnings"] == [] and not (box / "spliced").exists()
    assert_nothing_left(box)


def test_a_file_that_it_carries_off_is_no_loss(box):
    flags = "--strict", "--summary=summary.json", "--after-each", 'mv "$NTRACE_FILE" moved'
    box.ntrace("collect", *flags, "--", *target("spin", 200))
    [trace] = read_summary(box)["traces"]
    assert (trace["status"], trace["moved"], read_summary(box)["warnings"]) == (
        "complete",
        True,
        [],
    )
    assert_complete(box / "moved")


def test_a_flaw_still_counts_once_the_file_is_carried_off(box):
    run = Recording(box, "attach", "--strict", "--after-each", 'rm "$NTRACE_FILE"').flowing()
    run.app.kill()
    run.front.finish(2)
    assert read_summary(box)["traces"][0]["status"] == "recovered"


def test_keep_still_deletes_the_conversions_of_traces_that_it_removed(box):
    flags = "--rotate-time=200ms", "--keep=1", "--format=speedscope"
    Recording(box, "attach", *flags, "--after-each", 'rm "$NTRACE_FILE"')
    until(lambda: any(int(p.name.split(".")[1]) > 3 for p in box.dir.glob("t.*.nettrace")))
    box.ntrace("stop")
    assert len(list(box.dir.glob("*.speedscope.json"))) == 1


@pytest.mark.parametrize(
    "command, words",
    [("echo one; echo no route >&2; exit 7", "failed: no route"), ("no-such-program", "not found")],
)
def test_a_failure_costs_a_warning_and_not_the_jobs_exit_code(box, command, words):
    flags = "--summary=summary.json", "-o", "t.nettrace", "--after-each", command
    run = box.ntrace("collect", *flags, "--", *target("spin", 200, 5), code=5)
    [warning] = read_summary(box)["warnings"]
    assert words in warning and "t.nettrace" in warning and "one" not in run.out
    assert_complete(box / "t.nettrace")


HANG = "sleep 999 & echo $! >pid.new; mv pid.new pid; wait"


def hung_pid(box):
    until((box / "pid").exists)
    return int((box / "pid").read_text())


def test_a_hang_holds_up_no_rotation_and_is_killed_at_the_end(box):
    run = Recording(box, "attach", "--rotate-time=200ms", "--after-each", HANG, "--stop-timeout=3s")
    pid = hung_pid(box)
    until((box / "t.0005.nettrace").exists)
    box.ntrace("stop")
    run.front.finish()
    summary = read_summary(box)
    assert any("--after-each was killed" in warning for warning in summary["warnings"])
    assert all(assert_whole(trace["path"]) for trace in summary["traces"][:4])
    until(lambda: not alive(pid), "the command's child to be killed")
    assert_nothing_left(box)


def test_a_hang_does_not_keep_a_signal_from_the_job(box):
    run = Recording(box, "launch", "--after-each", HANG, "--stop-timeout=1h").flowing()
    run.front.send_signal(signal.SIGTERM)
    pid = hung_pid(box)
    until(lambda: not alive(run.pid), "the job to end")
    assert alive(pid) and run.front.poll() is None
    run.front.send_signal(signal.SIGINT)
    run.front.finish(None)
    until(lambda: not alive(pid), "the command's child to be killed")


def test_the_recording_outlives_the_helper(box):
    run = Recording(box, "attach", "--after-each", "true").flowing()
    [helper] = (pid for pid, words in box.processes().items() if words[1:2] == ["hook"])
    os.kill(helper, signal.SIGKILL)
    run.front.expect("--after-each runs no more")
    assert status(box)["state"] == "recording"
    box.ntrace("stop")
    run.assert_stopped("command")
