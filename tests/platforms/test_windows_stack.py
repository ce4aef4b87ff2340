"""`ntrace stack` on Windows, judged by the same table of hangs as on Linux.

Under Wine a sample of it is run, unless EVERY_HANG is set."""

import os
import shutil

import pytest
import stuck
from harness import until
from stuck import Setup, cases, false_alarms, judge, lines_in, until_spinning, until_still
from windows import NATIVE, RUNTIMES, WINCTL, dos

ONLY_ON_UNIX = {"FifoWithNoWriter", "FifoWithSilentWriter", "LockedFile"}
UNSOLVED = {"Grandchild": "Windows does not tell who has inherited a pipe"}
if not NATIVE:
    UNSOLVED["TwoMutexes"] = "Wine does not tell who holds a mutex"

# One for each thing that is read in another way than on Linux.
SAMPLE = [
    "TwoMonitors",
    "Spin",
    "WriterBehindReader",
    "FullPipe",
    "Cctor",
    "OpenInput",
    "NoSuspend",
    "BlockingRead",
    "HttpGet",
    "NamedPipe",
    "Foreground",
    "MutualJoin",
]


class OnWindows(Setup):
    def start(self, box, *args, program=None):
        for tool in "cat", "dd", "false", "seq", "sort":
            shutil.copy(WINCTL.with_name("wintool.exe"), box / f"{tool}.exe")
        command = dos(RUNTIMES[self.runtime]), dos(program or self.program), *args
        return self.launch(box, command, STUCK_TOOLS=dos(box.dir))

    def until_stuck(self, box, process, case):
        def programs():  # but not Wine's own
            return [pid for pid, words in box.processes().items() if "Z:" in "".join(words)]

        if not NATIVE:
            return until_spinning(process) if case.restless else until_still(process, programs)
        marked, seen = {*case.marks["STUCK"], *case.marks["CAUSE"]}, [None]

        def has_settled():
            seen.append(lines_in(box.ntrace("stack", "-p", process.own_pid).out))
            return marked <= seen[-1] == seen[-2]

        return until(has_settled, "the process to reach its hang")


def spread():
    runtimes = list(RUNTIMES)
    if not NATIVE and "EVERY_HANG" not in os.environ:
        return [(name, runtimes[n % len(runtimes)]) for n, name in enumerate(SAMPLE)]
    left_out = ONLY_ON_UNIX | set(UNSOLVED)
    return [(name, each) for each in runtimes for name in cases(each) if name not in left_out]


@pytest.mark.parametrize(("name", "runtime"), spread())
def test_a_hang_is_explained(win, name, runtime):
    wrong, text = judge(win, cases()[name], OnWindows(runtime))
    assert not wrong, f"{wrong}\n{text}"


@pytest.mark.parametrize("name", [name for name in UNSOLVED if name != "Grandchild"])
def test_what_cannot_be_read_is_not_guessed(win, name):
    process = stuck.hang(win, cases()[name], OnWindows())
    graph = stuck.look(win, process.own_pid)
    assert set(cases()[name].marks["CAUSE"]) <= graph.lines(range(len(graph.nodes)))
    assert not graph.findings


def test_a_busy_program_draws_no_finding_and_comes_to_no_harm(win):
    assert not false_alarms(win, "busy", OnWindows(), looks=3)
