"""`stack` and the preset where memory is shut, as it always is on macOS.

Linux shuts a process of another group to an ntrace without CAP_SYS_PTRACE. It then also hides
what the process reads and writes, as macOS does. That takes root."""

import os
import re
import sys

import orders
import pytest
from harness import NTRACE, until
from oracle import assert_complete
from stuck import Setup, cases, lines_in
from verdicts import ENDED, HANG, faults_in, said_in, verdict_in

IS_LINUX = sys.platform == "linux"
KERNEL = [int(part) for part in re.findall(r"\d+", os.uname().release)[:2]]
WEAK_NTRACE = ["setpriv", "--bounding-set=-sys_ptrace"] * IS_LINUX + [NTRACE]
OTHER_GROUP = ["setpriv", "--regid=1", "--clear-groups"] * IS_LINUX

pytestmark = pytest.mark.skipif(IS_LINUX and os.geteuid() != 0, reason="needs root")


# It leaves its child a zombie for longer than ntrace takes from one look to the next.
SLOW_PARENT = """
import os, subprocess, sys, time
child = subprocess.Popen(sys.argv[1:])
os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOWAIT)
time.sleep(0.5)
sys.exit(child.wait() != 0)
"""


def start(box, framework, runner, failure, *flags, parent=()):
    job = orders.job(box, framework, runner, failure=failure)
    command = *OTHER_GROUP, *parent, *job.command
    words = "collect", "--preset", "ci", "-o", "traces/", *flags, "--", *command
    return job, box.start(*WEAK_NTRACE, *words, env=job.env | {"GITHUB_ACTIONS": ""})


@pytest.mark.parametrize(("name", "runtime"), [("TwoMonitors", "8"), ("Spin", "10")])
def test_stack_shows_where_threads_are_and_says_what_it_lacks(box, name, runtime):
    setup, wanted = Setup(runtime), set(cases()[name].marks["CAUSE"])
    dotnet = orders.DOTNET[runtime]
    pid = box.start(*OTHER_GROUP, dotnet, setup.program, name).ready()
    command = *WEAK_NTRACE, "stack", "-p", pid
    until(lambda: wanted <= lines_in(box.run(*command).out), "the lines of the hang")
    [process] = box.run(*command, "--json").json["processes"]
    assert (process["source"], process["findings"]) == ("eventpipe", [])
    assert "owners" in process["gaps"]


@pytest.mark.parametrize(
    ("name", "flags"),
    [("child-wait", []), ("busy-loop", []), ("lock-ring", ["--with", "locks"])],
    ids=["child-wait", "busy-loop", "lock-ring"],
)
def test_a_hung_test_gets_its_cause_and_line(box, name, flags):
    _, front = start(box, "xunit3", "direct", name, "--stop-on", f"hang={HANG}", *flags)
    assert not faults_in(front.finish(ENDED).err, name), front.err
    assert_complete(*box.dir.glob("traces/*.nettrace"))


def test_without_history_a_deadlock_is_only_said_to_be_blocked(box):
    _, front = start(box, "xunit3", "direct", "lock-ring", "--stop-on", f"hang={HANG}")
    assert faults_in(front.finish(ENDED).err, "lock-ring") == ["cause"], front.err
    assert "\n  blocked: " in verdict_in(front.err)[0]


def test_a_cancelled_job_says_where_it_was(box):
    """NUnit sends no events, so one round of samples is all that is known of its tests."""
    job, front = start(box, "nunit", "direct", "lock-ring")
    command = *WEAK_NTRACE, "stack", "-p", job.reach_failure()
    failure = orders.FAILURES["lock-ring"]
    place = f"{failure.file.name}:{failure.line}"
    until(lambda: place in box.run(*command).out, "the deadlock")
    front.terminate()
    assert re.search(rf"was waiting at {place}\b", said_in(front.finish(None).err)), front.err


def test_a_crash_gets_its_test_and_line(box):
    _, front = start(box, "nunit", "vstest", "native-crash", "--crash-reports")
    assert not faults_in(front.finish(1).err, "native-crash"), front.err


@pytest.mark.skipif(IS_LINUX and KERNEL < [6, 15], reason="it does not tell how a process ended")
def test_a_killed_host_is_told_of(box):
    _, front = start(box, "nunit", "vstest", "killed")
    assert "was ended by signal 9" in said_in(front.finish(1).err), front.err


@pytest.mark.skipif(not IS_LINUX, reason="only there does a zombie pass for one that exited with 0")
def test_a_crash_is_told_of_although_its_parent_is_slow_to_notice(box):
    parent = sys.executable, "-c", SLOW_PARENT
    _, front = start(box, "nunit", "direct", "native-crash", "--crash-reports", parent=parent)
    assert not faults_in(front.finish(1).err, "native-crash"), front.err
