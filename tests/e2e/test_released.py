"""The two promises: scripts written for a release keep working, and what it stored opens whole."""

import json

import pytest
from harness import ROOT
from oracle import assert_recovered, judge
from recording import assert_has_work
from released import RELEASES, interface, unpack

pytestmark = pytest.mark.parametrize("release", sorted(path.name for path in RELEASES.iterdir()))


def test_nothing_is_gone_from_the_interface(box, release):
    promised = set((RELEASES / release / "interface.txt").read_text().splitlines())
    gone = promised - interface(box, release, ROOT / "share/ntrace.targets")
    assert promised and not gone, "\n".join(sorted(gone))


@pytest.mark.parametrize("run", ["complete", "deadlock", "recovered", "rotated"])
def test_its_traces_open_whole(box, release, run):
    unpack(box, release)
    traces = json.loads((box / f"{run}.json").read_text())["traces"]
    assert len(traces) == (2 if run == "rotated" else 1)
    for trace in traces:
        path = box / trace["path"].removeprefix("/traces/")
        stored, theirs = path.read_bytes(), judge(path)
        [found] = box.ntrace("verify", "--json", "--min-named=99%", path).json
        for key in "status", "pid", "bytes", "events", "events_lost":
            assert found[key] == trace[key], key
        report = box.ntrace("report", "--json", path)
        assert report.json["samples"] == theirs["samples"] > 0 and report.err == ""
        assert [m["label"] for m in report.json["marks"]] == [m["label"] for m in theirs["marks"]]
        assert box.ntrace("events", path).out.count("\n") == theirs["events"]
        assert "left as it is" in box.ntrace("repair", path).out and path.read_bytes() == stored


def test_its_sidecars_name_a_killed_trace(box, release):
    unpack(box, release)
    box.ntrace("repair", "killed.nettrace")
    verdict = assert_recovered(box / "killed.nettrace")
    assert_has_work(verdict)
    assert [mark["label"] for mark in verdict["marks"]] == ["last words"]
    assert list(box.dir.glob("killed.nettrace.*")) == []


@pytest.mark.parametrize("command", ["stop", "wait"])
def test_its_finished_session_still_gives_its_summary(box, release, command):
    unpack(box, release)
    box.state.mkdir(mode=0o700)
    entry, summary = (
        (box / name).read_text().replace('"/traces/', f'"{box.dir}/')
        for name in ("_s.session", "complete.json")
    )
    (box.state / "_s.session").write_text(entry)
    summary = json.loads(summary)
    assert box.ntrace(command, "s", "--json").json.items() >= summary.items()
