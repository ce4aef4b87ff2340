"""A NativeAOT program has no method events, and calls every sample a wait."""

import os
import shutil
import signal

import pytest
from cpu_story import CpuStory
from harness import ROOT, until
from oracle import assert_named
from recording import record_more

from nettrace import pack, utf16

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

    running = {method["name"]: method["running_total"] for method in report["methods"]}
    assert running["Aot!Shop.Burn"] > 0
    for sleeper in "Aot!Shop.Nap", "Aot!Shop.Queue":
        [thread] = [t for t in report["threads"] if sleeper in t["last_stack"]]
        assert thread["running_samples"] < thread["samples"]
    [queue] = [g for g in report["thread_groups"] if g["method"] == "Aot!Shop.Queue"]
    assert queue["blocked_on"] == "lock"
    assert any(m["name"] == "Aot!Shop.Burn" and m["self_s"] for m in report["cpu"]["methods"])


def test_a_threads_clock_says_which_samples_were_work(box):
    story = CpuStory().at(0).own(17, pack("QQ", 0x10000, 0x10000) + utf16("/app/App", ""))
    story.at(0).framework("System.Threading.Thread", "Sleep")
    story.at(0).framework("System.Buffer", "Memmove")
    # Each has a stack, and the milliseconds of every 20 for which it has a core.
    threads = [("Burn", 20), ("Starve", 1), ("Idle", 0), ("Copy Memmove", 20), ("Nap Sleep", 20)]
    for time in range(1, 101):
        for thread, (stack, used) in enumerate(threads, 1):
            story.at(time, thread).seen(stack, running=False)
            if time % 20 == 0 and used:
                story.at(time, thread).used(used)
    report = box.ntrace("report", story.finish(box / "p"), "--json").json
    running = {thread["id"]: thread["running_samples"] for thread in report["threads"]}
    assert running == {1: 100, 2: 100, 3: 0, 4: 100, 5: 0}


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
