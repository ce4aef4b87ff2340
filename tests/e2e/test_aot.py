"""A NativeAOT program has no method events, and calls every sample a wait."""

import os
import shutil
import signal

import pytest
from harness import ROOT, until
from oracle import assert_named
from recording import record_more

PUBLISHED = ROOT / "out/dotnet/publish/Aot/release"


def record(box, mode, *flags, files=("Aot", "Aot.dbg")):
    """Returns the front and the program's id, once there are samples."""
    for name in files:
        shutil.copy(PUBLISHED / name, box / name)
    app = box.start("./Aot") if mode == "attach" else None
    where = ("-p", app.ready()) if app else ("--", "./Aot")
    front = box.start_ntrace("collect", "--session=s", "-o", "t.nettrace", *flags, *where)
    pid = (app or front).ready()
    record_more(box, 3000)
    return front, pid


def assert_true_of_threads(box, path="t.nettrace"):
    assert "Shop.Burn" in " ".join(assert_named(box / path)["methods"])
    report = box.ntrace("report", path, "--json").json
    # A recorder that the machine holds up for a moment loses CPU samples.
    assert not [note for note in report["notes"] if "CPU samples were lost" not in note]

    def thread_in(method):
        [thread] = [t for t in report["threads"] if f"Aot!Shop.{method}" in t["last_stack"]]
        return thread["running_samples"] / thread["samples"]

    assert thread_in("Main") > 0.9 and thread_in("Nap") < 0.05 and thread_in("Queue") < 0.05
    [queue] = [g for g in report["thread_groups"] if g["method"] == "Aot!Shop.Queue"]
    assert queue["blocked_on"] == "lock"
    assert max(report["cpu"]["methods"], key=lambda m: m["self_s"])["name"] == "Aot!Shop.Burn"


@pytest.mark.parametrize("mode, kernel", [("launch", "auto"), ("attach", "off")])
def test_samples_are_named_and_work_is_told_from_waiting(box, mode, kernel):
    front, _ = record(box, mode, "--cpu-samples", kernel, "--with", "locks")
    snapshot = box.ntrace("snapshot", "--last", "1m").out.strip()
    (box / "stop").touch()
    front.finish()
    assert_true_of_threads(box)
    assert_true_of_threads(box, snapshot)
    assert "held by thread 1 " not in box.ntrace("report", "t.nettrace").out


def test_the_program_is_killed(box):
    front, pid = record(box, "launch")
    os.kill(pid, signal.SIGKILL)
    front.finish(None)
    assert_true_of_threads(box)


@pytest.mark.parametrize("is_rebuilt", [False, True])
def test_ntrace_is_killed_too_and_repair_takes_no_other_builds_symbols(box, is_rebuilt):
    record(box, "launch", "--cpu-samples=off")
    everyone = box.processes()
    for number in signal.SIGSTOP, signal.SIGKILL:
        for pid in everyone:
            os.kill(pid, number)
    until(lambda: not box.processes(), "all to end")
    assert "`ntrace repair` names them" in box.ntrace("report", "t.nettrace").out.replace("\n", " ")
    if is_rebuilt:
        data = bytearray((box / "Aot.dbg").read_bytes())
        data[data.index(b"\x14\0\0\0\3\0\0\0GNU\0") + 12] ^= 1
        (box / "Aot.dbg").write_bytes(data)
    box.ntrace("repair", "t.nettrace")
    if is_rebuilt:
        assert "Shop" not in box.ntrace("report", "t.nettrace", "--json").out
    else:
        assert_true_of_threads(box)


def test_without_its_symbols_the_reason_is_given(box):
    front, _ = record(box, "launch", files=["Aot"])
    (box / "stop").touch()
    front.finish()
    assert ".dbg file" in " ".join(box.ntrace("report", "t.nettrace", "--json").json["notes"])
    assert ".dbg file" in box.ntrace("verify", "t.nettrace", "--min-named=0.9", code=2).out


def test_a_program_that_is_replaced_while_it_runs(box):
    for name in "Aot", "Aot.dbg":
        shutil.copy(PUBLISHED / name, box / name)
    pid = box.start("./Aot").ready()
    (box / "Aot").unlink()
    box.start_ntrace("collect", "--session=s", "-o", "t.nettrace", "-p", pid)
    record_more(box, 3000)
    box.ntrace("stop")
    assert_true_of_threads(box)


def test_a_trace_that_does_not_know_its_program_draws_a_warning(box):
    box.start(PUBLISHED / "Aot").ready()
    [socket] = box.tmp.glob("dotnet-diagnostic-*")
    box.start_ntrace("collect", "--session=s", "-o", "t.nettrace", "--dport", f"{socket},connect")
    record_more(box)
    box.ntrace("stop")
    [note] = box.ntrace("report", "t.nettrace", "--json").json["notes"]
    assert "NativeAOT" in note and "waiting" in note
    assert "NativeAOT" in box.ntrace("verify", "t.nettrace", "--min-named=0.9", code=2).out
