"""The names that the recorder reads from a process, and when it asks the runtime instead."""

import json
import os
import re
import shutil
import signal

import pytest
from harness import CPU, target, until
from oracle import assert_complete, assert_recovered, assert_whole
from recording import Recording, assert_has_work, read_summary, status

from nettrace import utf16


def sidecars(box):
    return [path.name for kind in ("names", "checkpoint") for path in box.dir.glob(f"*.{kind}")]


@pytest.mark.parametrize("runtime, mode", [("8", "launch"), ("10", "attach"), ("11", "launch")])
def test_a_trace_has_its_names_while_it_is_written(box, runtime, mode):
    run = Recording(box, mode, runtime=runtime).flowing()
    until(lambda: "Program.WorkUntil" in box.ntrace("report", run.trace, code=None).out, "names")
    assert "still being recorded" in box.ntrace("report", run.trace).out
    shutil.copy(run.trace, box / "copy.nettrace")
    assert sidecars(box) == []
    os.kill(run.pid, signal.SIGKILL)
    run.front.finish(None)
    box.ntrace("repair", "copy.nettrace")
    for path in run.trace, box / "copy.nettrace":
        assert_has_work(assert_recovered(path))
    process = box.ntrace("report", "--json", run.trace).json
    assert (process["platform"], process["runtime"].split(".")[0]) == (f"Linux {CPU}", runtime)


def test_rotations_and_snapshots_ask_nothing_of_the_runtime(box):
    """Without the runtime's file in memory, nothing can be read after the kill either."""
    box.env["DOTNET_EnableWriteXorExecute"] = "0"
    run = Recording(box, "attach", "--rotate-time=200ms").flowing()
    [socket] = box.tmp.glob("dotnet-diagnostic-*-socket")
    socket.unlink()
    later = box / f"t.{len(status(box)['traces']) + 3:04}.nettrace"
    until(later.exists)
    box.ntrace("snapshot", "--last", "1h", "-o", "all.nettrace")
    run.app.kill()
    run.front.finish()
    *cut, last = read_summary(box)["traces"]
    assert {trace["status"] for trace in cut} == {"complete"} and last["status"] == "recovered"
    verdicts = [assert_whole(trace["path"]) for trace in cut]
    assert not any(verdict["dc_end_complete"] for verdict in verdicts)
    assert_has_work(assert_whole(box / "all.nettrace"))
    assert "warning" not in run.front.err


def test_a_name_that_is_not_in_memory_comes_from_the_runtime(box):
    run = Recording(box, "launch", scenario=["emitted"])
    checkpoint = box / "t.nettrace.checkpoint"
    until(lambda: checkpoint.exists() and utf16("Write2_Lingering") in checkpoint.read_bytes())
    os.kill(run.pid, signal.SIGKILL)
    run.front.finish(None)
    assert any("Write2_Lingering" in name for name in assert_recovered(run.trace)["methods"])


@pytest.mark.parametrize("runtime", ["8", "10"])
def test_code_that_takes_the_address_of_other_code_never_gives_that_its_name(box, runtime):
    """Each phase ends with three collections, which tell whose a sample is."""
    box.ntrace("collect", "-o", "t.nettrace", "--", *target("unloading", 20, runtime=runtime))
    assert_complete(box / "t.nettrace")
    wanted = "--event=Thread/Sample", "--event=GC/Start", "--stacks"
    events = map(json.loads, box.ntrace("events", "t.nettrace", *wanted).out.splitlines())
    collections, named = 0, set()
    for event in sorted(events, key=lambda event: event["time_s"]):
        collections += event["event"] == "GC/Start"
        for phase in re.findall(r"\.Phase(\d+)\(", json.dumps(event)):
            assert int(phase) == collections // 3
            named.add(phase)
    assert len(named) > 1
