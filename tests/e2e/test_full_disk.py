"""A recording that rotates outlasts a full disk, and one that cannot says that it has failed."""

import contextlib
import shlex
from pathlib import Path

from harness import NTRACE, SHUT, target, until
from oracle import assert_named, judge
from recording import (
    NUMBERS,
    Recording,
    await_report,
    on_small_disk,
    read_summary,
    record_more,
    status,
)


class SmallDisk:
    """Session "s" of a process that counts, recorded on a tmpfs that the test can fill."""

    def __init__(self, box, size, pace, *flags):
        app = shlex.join(map(str, target("count", "end", pace)))
        script = f'{app} > app & until [ -s app ]; do sleep 0.02; done; "$@" -p $!'
        flags = "--providers", NUMBERS, "--session=s", "--summary=summary.json", *flags
        collect = NTRACE, "collect", "-o", "disk/t.nettrace", *flags
        self.box, self.front = box, on_small_disk(box, size, "sh", "-c", script, "-", *collect)
        self.front.expect("tracing")
        self.folder = Path(f"/proc/{self.front.pid}/root{box.dir}/disk")

    def fill(self):
        with contextlib.suppress(OSError), open(self.folder / "filler", "wb", 0) as filler:
            while True:
                filler.write(bytes(1 << 20))
        until(lambda: status(self.box)["state"] == "paused", "a pause")

    def finished(self):
        return [t["path"] for t in status(self.box)["traces"] if t["status"] != "recording"]


def test_the_recording_resumes_and_the_gap_shows(box):
    run = SmallDisk(box, "32m", 2, "--preset=service", "--with=gc", "--sample-interval=100ms")
    record_more(box, 100)
    run.fill()
    assert "goes unrecorded from" in status(box)["warnings"][0]
    assert "warning: the disk is nearly full" in box.ntrace("sessions").out
    began = status(box)["elapsed_ms"]
    until(lambda: status(box)["elapsed_ms"] > began + 1000)
    record_more(box, 100)  # the stream is still read
    (run.folder / "filler").unlink()
    until(run.finished, "the file before the gap")
    assert status(box)["state"] == "recording"
    record_more(box, 100)
    box.ntrace("stop")
    run.front.finish()

    summary = read_summary(box)
    assert summary["stop_reason"] == "command" and "has a gap of" in summary["warnings"][-1]
    assert [(t["status"], t["events_lost"]) for t in summary["traces"]] == [("complete", 0)] * 2
    for trace in (box / "copy").iterdir():
        assert_named(trace)
    # The names of its last samples may have found the disk full.
    assert judge(box / "copy/t.0001.nettrace")["dc_end_complete"]
    [gap] = box.ntrace("report", "copy", "--json").json["gaps"]
    assert gap["to_s"] - gap["from_s"] > 0.9


def test_a_disk_that_is_full_for_a_moment_costs_no_history(box):
    run = SmallDisk(box, "32m", 2, "--preset=service", "--rotate-time=300ms")
    history = until(lambda: len(paths := run.finished()) >= 3 and paths, "three files")
    run.fill()
    began = status(box)["elapsed_ms"]
    until(lambda: status(box)["elapsed_ms"] > began + 600)
    (run.folder / "filler").unlink()
    until(lambda: status(box)["state"] == "recording")
    assert all((run.folder / Path(path).name).exists() for path in history)


FAILING = {"LD_PRELOAD": str(NTRACE.parent / "tests/libfailing_write.so")}


def test_a_quota_is_a_full_disk_although_the_disk_has_room(box):
    quota = box / "limited" / "exceeded"
    env = FAILING | {"FAIL_WRITE_QUOTA": str(quota)}
    flags = "--rotate-time=1h", "-o", "limited/t.nettrace"
    run = Recording(box, "attach", *flags, env=env).flowing()
    quota.touch()
    until(lambda: status(box)["state"] == "paused", "a pause")
    began = status(box)["elapsed_ms"]
    until(lambda: status(box)["elapsed_ms"] > began + 600)
    quota.unlink()
    until(lambda: status(box)["state"] == "recording")
    record_more(box, 100)
    box.ntrace("stop")
    run.front.finish()
    before, after = read_summary(box)["traces"]
    assert after["path"].endswith("t.0003.nettrace") and after["status"] == "complete"
    assert_named(before["path"])


def test_names_that_found_no_room_are_renewed_at_once(box):
    env = FAILING | {"FAIL_WRITE": "1", "FAIL_WRITE_EXTENSION": ".names"}
    env |= {"FAIL_WRITE_PROOF": str(box / "proof"), "FAIL_WRITE_QUOTA": str(box / "never")}
    run = Recording(box, "attach", "--rotate-time=1h", env=env, runtime=SHUT)
    run.front.expect("it goes on in")
    await_report(box, "WorkUntil", "t.0003.nettrace")
    assert "will lack names" not in run.front.err


def test_a_recording_that_ends_on_a_full_disk_has_failed(box):
    run = SmallDisk(box, "32m", 2, "--rotate-time=1h")
    run.fill()
    box.ntrace("stop", code=None)  # it cannot see the disk
    run.front.finish(2)
    assert "still full" in read_summary(box)["warnings"][-1]


def test_so_has_one_that_a_full_disk_ends(box):
    run = SmallDisk(box, "4m", 300)
    run.front.finish(2)
    summary = read_summary(box)
    assert summary["stop_reason"] == "disk" and "ends early" in summary["warnings"][0]


def test_the_oldest_files_make_room_on_a_disk_that_is_smaller_than_the_bound(box):
    run = SmallDisk(box, "8m", 300, "--preset=service")
    until(lambda: status(box)["bytes"] > 12 << 20, "more than the disk holds")
    until(lambda: status(box)["state"] == "recording")
    (run.folder / "the service's own").write_bytes(bytes(500_000))
    assert any("deleted sooner" in warning for warning in status(box)["warnings"])
    assert not (run.folder / "t.0001.nettrace").exists()
