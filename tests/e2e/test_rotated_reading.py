"""The rotated files of a process, read as one trace."""

import datetime
import shutil

import pytest
from harness import Sandbox, target, until
from story import phases
from test_report import report


def folded_weight(box, path):
    out = box.ntrace("convert", path, "--format", "folded", "-o", "-").out
    return sum(int(line.rsplit(" ", 1)[1]) for line in out.splitlines())


@pytest.fixture(scope="module")
def rotated():
    """A sandbox whose folder `f` has at least four files."""
    box = Sandbox()
    app = box.start(*target("work"))
    flags = "--rotate-time", "300ms", "--session", "s", "-o", "f/", "--detach"
    box.ntrace("collect", "-p", app.ready(), *flags)
    until(lambda: len(list((box / "f").glob("*.0005.nettrace"))), "five files")
    box.ntrace("stop", "s")
    yield box
    box.close()


def test_a_folder_is_the_sum_of_its_files(rotated):
    files = sorted((rotated / "f").glob("*.nettrace"))
    whole, parts = report(rotated, "f"), [report(rotated, file) for file in files]
    assert (whole["files"], whole["gaps"]) == (len(files), [])
    for key in "samples", "events":
        assert whole[key] == sum(part[key] for part in parts) > 0
    assert whole["named_frames"] > 0.99
    assert folded_weight(rotated, "f") == whole["samples"]
    assert len(rotated.ntrace("events", "f").out.splitlines()) == whole["events"]


def test_a_missing_file_is_a_gap(box, rotated):
    shutil.copytree(rotated / "f", box / "f")
    [missing] = (box / "f").glob("*.0003.nettrace")
    lost = report(box, missing)["samples"]
    missing.unlink()
    rest = report(box, "f")
    [gap] = rest["gaps"]
    assert rest["samples"] == report(rotated, "f")["samples"] - lost
    assert 0 < gap["from_s"] < gap["to_s"] < rest["duration_s"]
    # It says nothing of the threads in a range that ends before it.
    earlier = "--to", f"{gap['from_s'] * 900:.0f}ms"
    threads = report(box, "f", *earlier)["threads"]
    assert threads == report(rotated, "f", *earlier)["threads"]
    assert any(thread["at_end"] for thread in threads)


def test_a_time_of_day_and_a_time_before_the_end(box):
    whole = report(box, phases(box / "p"))
    start = datetime.datetime.fromisoformat(whole["started_at"].replace("Z", "+00:00"))
    moment = start + datetime.timedelta(seconds=0.25)
    expected = report(box, "p", "--from", "250ms")["samples"]
    assert 0 < expected < whole["samples"]
    assert (
        report(box, "p", "--from", moment.isoformat(timespec="milliseconds"))["samples"] == expected
    )
    local = (moment + datetime.timedelta(hours=3)).time().isoformat(timespec="milliseconds")
    ahead = box.ntrace("report", "p", "--from", local, "--json", env={"TZ": "EAST-3"})
    assert ahead.json["samples"] == expected
    assert report(box, "p", "--from", "-100ms")["from_s"] == pytest.approx(whole["to_s"] - 0.1)
