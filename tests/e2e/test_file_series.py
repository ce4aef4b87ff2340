"""Outputs that are no files, and what holds while rotations and snapshots crowd each other."""

import os
import shlex
import subprocess

import pytest
from harness import target, until
from oracle import assert_complete
from recording import Recording, assert_nothing_left, assert_true_of_file, read_summary, status


@pytest.mark.parametrize("output", ["pipe", "/dev/null"])
@pytest.mark.parametrize("flag", ["--rotate-time=1s", "--rotate-size=1MB", "--format=speedscope"])
def test_what_a_pipe_or_device_cannot_do_is_refused(box, output, flag):
    os.mkfifo(box / "pipe")
    said = box.ntrace("collect", "-o", output, flag, "--", "touch", "ran", code=3).err
    assert "a pipe or a device" in said
    assert os.listdir(box.dir) == ["pipe"]


@pytest.mark.parametrize("flags, code", [([], 0), (["--strict"], 2)])
def test_a_pipe_takes_one_process_and_no_other_file_appears(box, flags, code):
    os.mkfifo(box / "pipe")
    with open(box.home / "copy.nettrace", "wb") as copy:
        reader = box.start("cat", "pipe", stdout=copy, stderr=subprocess.DEVNULL)
    step = shlex.join(map(str, target("spin", 100)))
    front = box.ntrace(
        "collect", "-o", "pipe", *flags, "--", "sh", "-c", f"{step}; {step}", code=code
    )
    assert "runs untraced" in front.err and "takes only one trace" in front.err
    assert front.out.count("ready") == 2 and os.listdir(box.dir) == ["pipe"]
    reader.finish()
    assert_complete(box.home / "copy.nettrace")


def test_the_count_of_events_never_falls_during_rotations(box):
    Recording(box, "attach", "--rotate-time=50ms", "--keep=1")
    counts = []

    def has_rotated_often():
        counts.append(status(box)["events"])
        return any(int(path.name.split(".")[1]) > 12 for path in box.dir.glob("t.*.nettrace"))

    until(has_rotated_often)
    assert counts == sorted(counts) and counts[0] < counts[-1]


def test_many_snapshots_at_once_take_turns_with_the_rotations(box):
    run = Recording(box, "attach", "--rotate-time=100ms").flowing()
    takers = [box.start_ntrace("snapshot", "-o", f"copy{n}.nettrace", "--json") for n in range(6)]
    copies = [taker.finish().json[0] for taker in takers]
    box.ntrace("stop")
    run.front.finish()
    for trace in copies + read_summary(box)["traces"]:
        assert (trace["status"], trace["events_lost"]) == ("complete", 0)
        assert_true_of_file(trace)
    assert_nothing_left(box)
