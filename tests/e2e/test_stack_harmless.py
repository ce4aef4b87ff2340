"""`ntrace stack`, and CPU samples by interrupts, leave a process as it was. tests/tools has the
threads that would notice harm (fragile_threads.c), and what makes ntrace lose each race
(unlucky_ptrace.c)."""

import ctypes
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from harness import DOTNET, NTRACE, WITHOUT_PERF, stat_fields, until
from stuck import Graph, Setup, look, until_still

FRAGILE = NTRACE.parent / "tests/libfragile_threads.so"
UNLUCKY = NTRACE.parent / "tests/libunlucky_ptrace.so"
BROKEN_BY_A_STOP = "epoll_wait", "sigtimedwait", "recv", "semop"
DUMP_ON_CRASH = {"DOTNET_DbgEnableMiniDump": "1", "DOTNET_DbgMiniDumpType": "1"}


@pytest.fixture
def semaphore(box):
    private, remove = 0, 0
    libc = ctypes.CDLL(None)
    number = libc.semget(private, 1, 0o600)
    box.env["FRAGILE_SEMAPHORE"] = str(number)
    yield
    libc.semctl(number, 0, remove)


def start(box, calls, when="WHEN_TRACED", env=None):
    env = {"LD_PRELOAD": str(FRAGILE), f"FRAGILE_{when}": calls, **(env or {})}
    process = box.start(DOTNET["10"], Setup().program, "threads", 1, env=env, stdin=subprocess.PIPE)
    process.ready()
    return process


def finish(process):
    process.stdin.close()
    process.finish()


def start_unlucky(box, process, **luck):
    """It is in our session, since ^Z does nothing to a group without a parent there."""
    env = {"LD_PRELOAD": str(UNLUCKY), **{f"UNLUCKY_{k.upper()}": str(v) for k, v in luck.items()}}
    group = {"start_new_session": False, "process_group": 0}
    return box.start_ntrace("stack", "-p", process.pid, "--json", env=env, **group)


def look_late(box, process, **luck):
    return Graph(start_unlucky(box, process, late=1, **luck).finish().json, process.pid)


def thread_id(process, name):
    assert process.poll() is None, process.err
    names = Path(f"/proc/{process.pid}/task").glob("*/comm")
    return min(int(path.parent.name) for path in names if path.read_text() == name + "\n")


def state(process, name):
    """A thread's state, and the id of its tracer."""
    status = Path(f"/proc/{thread_id(process, name)}/status").read_text()
    letter, tracer = re.search(r"State:\s(.).*TracerPid:\s(\d+)", status, re.S).groups()
    return letter, int(tracer)


def functions(graph, thread):
    (node,) = (i for i, n in enumerate(graph.nodes) if n["kind"] == "thread" and n["id"] == thread)
    return " ".join(frame["name"] for frame in graph.frames(node))


@pytest.mark.parametrize("call", BROKEN_BY_A_STOP)
def test_a_call_that_begins_just_before_the_stop_goes_on(box, semaphore, call):
    process = start(box, call)
    graph = look_late(box, process)
    until(lambda: state(process, call) == ("S", 0), "the call to go on")
    assert "repeat" in functions(graph, thread_id(process, call))
    finish(process)
    assert "returned" not in process.out


@pytest.mark.heavy
@pytest.mark.parametrize("calls", ["epoll_wait sigtimedwait", "recv semop", "write"])
def test_threads_that_run_and_wait_in_turn_notice_nothing(box, semaphore, calls):
    process = start(box, calls, "OFTEN")
    for _ in range(40):
        box.ntrace("stack", "-p", process.pid, code=None)
    finish(process)
    assert all(f"{call} returned" in process.out for call in calls.split())


@pytest.mark.parametrize("luck", [{}, {"alone": 1}], ids=["by a process", "by a thread"])
def test_a_signal_that_comes_before_the_stop_arrives_once(box, luck):
    process = start(box, "sigqueue")
    graph = look_late(box, process, **luck)
    process.expect("sigqueue returned")
    assert "repeat" in functions(graph, thread_id(process, "sigqueue"))
    finish(process)


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSTOP, signal.SIGTSTP, signal.SIGINT])
def test_a_signal_to_ntrace_in_mid_stop_leaves_the_thread_in_its_call(box, number):
    process = start(box, "epoll_wait")
    reader = start_unlucky(box, process, late=1, signal=int(number))
    news = os.waitid(os.P_PID, reader.pid, os.WEXITED | os.WSTOPPED | os.WNOWAIT)
    assert news.si_status == number
    until(lambda: state(process, "epoll_wait") == ("S", 0), "the call to go on")
    if news.si_code == os.CLD_STOPPED:
        reader.send_signal(signal.SIGCONT)
        reader.finish()
    finish(process)


def test_a_tracer_that_hangs_lets_go(box):
    process = start(box, "sigqueue")
    look_late(box, process, hang=1)
    process.expect("sigqueue returned")
    finish(process)


@pytest.mark.parametrize("call", ["vfork", "disk"])
def test_a_thread_that_never_reaches_its_stop_is_let_go(box, call):
    process = start(box, call)
    graph = look_late(box, process)
    assert state(process, call) == ("D", 0)
    assert "clone" in functions(graph, thread_id(process, call))


def test_a_stopped_process_is_read_and_stays_stopped(box):
    process = start(box, "sigqueue")
    tasks = Path(f"/proc/{process.pid}/task")
    process.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, process.pid, os.WSTOPPED)
    graph = look(box, process.pid)
    assert [found["kind"] for found in graph.findings] == ["stopped"]
    assert "Descend" in graph.describe(set(range(len(graph.nodes))))
    assert "repeat" in functions(graph, thread_id(process, "sigqueue"))
    assert {stat_fields(task.name)[0] for task in tasks.iterdir()} == {"T"}
    process.send_signal(signal.SIGCONT)
    finish(process)


def test_another_tracer_keeps_its_thread_and_hears_nothing(box):
    seize, wait_for_all = 0x4206, 0x40000000
    process = Setup().start(box, "running")
    tasks = Path(f"/proc/{process.pid}/task")

    def busy():
        ids = {int(task.name) for task in tasks.iterdir()} - {process.pid}
        return [id for id in ids if int(stat_fields(f"{process.pid}/task/{id}")[11]) > 10]

    (spinner,) = until(busy, "a thread to spin")
    assert ctypes.CDLL(None).ptrace(seize, spinner, None, None) == 0
    try:
        graph = look(box, process.pid)
        assert os.waitpid(spinner, os.WNOHANG | wait_for_all) == (0, 0)
    finally:
        process.kill()
        os.waitpid(spinner, wait_for_all)
    assert "Running" in functions(graph, process.pid) and not functions(graph, spinner)
    assert not graph.findings


def test_no_thread_is_traced_while_a_createdump_is_on_its_way(box):
    """This one never gets as far as to attach."""
    process = start(box, "abort")
    box.start(shutil.copy(shutil.which("sleep"), box / "createdump"), process.pid, "1h")
    assert "Serve" in functions(look_late(box, process), process.pid)
    finish(process)


def test_no_thread_is_traced_while_a_fork_may_become_createdump(box):
    process = start(box, "vfork sigqueue")
    look_late(box, process)
    assert state(process, "vfork") == ("D", 0)
    assert not functions(look_late(box, process), thread_id(process, "sigqueue"))


def test_a_dump_that_is_being_written_succeeds(box):
    process = start(box, "sigqueue")
    maps = Path(f"/proc/{process.pid}/maps").read_text()
    createdump = re.search(r"(/.*/)libcoreclr.so", maps)[1] + "createdump"
    os.mkfifo(box / "dump")
    dumper = box.start(createdump, "--normal", "-f", box / "dump", process.pid)
    with open(box / "dump", "rb") as dump:
        assert dump.read(4) == b"\x7fELF"
        assert "Serve" in functions(look(box, process.pid), process.pid)
        dump.read()
    assert "successfully" in dumper.finish().out
    finish(process)


def test_a_crash_in_mid_look_gets_its_dump(box):
    process = start(box, "abort", env={**DUMP_ON_CRASH, "DOTNET_DbgMiniDumpName": "dump"})
    start_unlucky(box, process, late=1).finish(None)
    assert "successfully" in process.finish(-signal.SIGABRT).out


def start_sampling(box, process, **luck):
    env = {"LD_PRELOAD": str(UNLUCKY), **{f"UNLUCKY_{k.upper()}": str(v) for k, v in luck.items()}}
    flags = "--cpu-samples=on", "--cpu-interval=0.5ms", "--profile=gc-collect", "--session=s"
    where = "-p", process.pid, "-o", "t.nettrace"
    return box.start(WITHOUT_PERF, NTRACE, "collect", *flags, *where, env=env)


def cpu_samples(box):
    listed = box.ntrace("events", "t.nettrace", "--event", "CpuSample", code=None).out
    return len(listed.splitlines())


@pytest.mark.heavy
@pytest.mark.parametrize("luck", [{}, {"alone": 1}], ids=["by a process", "by a thread"])
@pytest.mark.x64
def test_sampled_threads_that_run_and_wait_in_turn_notice_nothing(box, semaphore, luck):
    calls = *BROKEN_BY_A_STOP, "write", "sendmsg", "getrandom", "sigqueue"
    process = start(box, " ".join(calls), "OFTEN")
    front = start_sampling(box, process, **luck)
    until(lambda: process.poll() is not None or cpu_samples(box) > 1000, "samples")
    finish(process)
    front.finish()
    assert all(f"{call} returned" in process.out for call in calls)


@pytest.mark.parametrize("call", ["write", "sendmsg"])
@pytest.mark.x64
def test_a_transfer_that_a_sample_cuts_short_is_finished(box, call):
    process = start(box, call)
    start_sampling(box, process, late=1)
    until(lambda: process.poll() is not None or "returned" in process.out, "the call")
    finish(process)


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSTOP])
@pytest.mark.x64
def test_a_signal_to_the_recorder_in_mid_sample_leaves_the_thread_in_its_call(box, number):
    process = start(box, "epoll_wait")
    front = start_sampling(box, process, late=1, signal=int(number))
    until(lambda: state(process, "epoll_wait") == ("S", 0), "the call to go on")
    if number == signal.SIGKILL:
        assert "recorder" in front.finish(None).err
    else:
        assert "T" in [stat_fields(pid)[0] for pid in box.processes()]
    assert process.poll() is None and "returned" not in process.out


@pytest.mark.x64
def test_a_crash_in_mid_sample_gets_its_dump(box):
    process = start(box, "abort", env={**DUMP_ON_CRASH, "DOTNET_DbgMiniDumpName": "dump"})
    start_sampling(box, process, late=1)
    assert "successfully" in process.finish(-signal.SIGABRT).out


LAUNCHER = """
import subprocess, sys, threading
pipes = dict(stdin=subprocess.PIPE, stdout=subprocess.PIPE)
helper = subprocess.Popen(["cat"], **pipes)
threading.Thread(target=helper.stdout.read).start()
job = subprocess.Popen(sys.argv[1:], stdin=subprocess.PIPE)
threading.Event().wait()
"""


def test_a_launcher_and_its_idle_helper_are_no_cycle(box):
    """Each waits to hear from the other, and the job for input from the launcher."""
    launcher = box.start(
        sys.executable, "-c", LAUNCHER, DOTNET["10"], Setup().program, "threads", 1
    )
    job = launcher.ready()
    until_still(launcher)
    graph = look(box, job)
    assert launcher.pid in [node["id"] for node in graph.nodes if node["kind"] == "process"]
    assert not graph.findings
