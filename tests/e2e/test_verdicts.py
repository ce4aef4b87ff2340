"""Verdicts on real programs: a few cells of scripts/verdicts, healthy runs, and users' text."""

import os
import re
import shutil
import signal
from pathlib import Path

import orders
import pytest
from harness import DOTNET, until
from recording import await_report, keep_threads
from verdicts import PROGRAMS, SCENARIOS, Cell, check_green, start, verdict_in
from workloads import start_service

pytestmark = pytest.mark.heavy


def check(box, cell):
    faults, log = SCENARIOS[cell.scenario](box, cell)
    assert not faults, log


def read_or_nothing(path):
    try:
        return path.read_text()
    except OSError:
        return ""


def debug_cell(name):
    """Release builds are left to scripts/verdicts, since each would have to be built."""
    *suite, scenario = name.split("/")
    return Cell(*suite, "debug", scenario)


@pytest.mark.parametrize(
    "cell",
    [
        "xunit2/vstest/10/lock-ring",
        "xunit3/direct/10/starved-pool",
        "nunit/direct/8/endless-await",
        "tunit/direct/10/busy-loop",
        "nunit/mtp/10/stack-overflow",
        "mstest/vstest/10/killed",
        "console/direct/8/child-wait",
        "console/direct/10/native-crash",
        "xunit3/vstest/10/unhandled-exception",
        "console/direct/10/unhandled-exception",
        "nunit/direct/10/set-up",
        "tunit/direct/8/async-set-up",
        "xunit3/direct/10/fixture",
        "mstest/direct/10/async-fixture",
        "nunit/direct/8/polling-fixture",
        "mstest/direct/8/tear-down",
        "xunit3/direct/8/async-tear-down",
        "nunit/direct/10/channel",
        "mstest/direct/10/when-all",
        "mstest/direct/10/child-signal",
        "nunit/direct/10/two-children",
        "nunit/direct/10/spinning-task",
        "mstest/direct/10/own-timeout",
        "xunit3/direct/10/wait-async",
        "mstest/direct/8/framework-timeout",
        "nunit/direct/10/late-delivery",
        "nunit/direct/10/assertion",
        "console/direct/10/ring-beside-timer",
        "console/direct/10/stopped",
        "console/direct/10/file-watcher",
    ],
)
def test_a_planted_failure_gets_its_test_cause_and_lines(box, cell):
    box.env["ORDERS_LINGER"] = "2000"  # or a last test's failure would race with the exit
    check(box, debug_cell(cell))


@pytest.mark.parametrize("cell", ["nunit/vstest/10/exit", "mstest/direct/8/exit"])
def test_a_test_that_exits_its_host_is_caught_in_the_act(box, cell):
    box.env["ORDERS_LINGER"] = "200"  # less than the time between looks, and enough for a busy CPU
    check(box, debug_cell(cell))


def test_a_host_whose_socket_is_deleted_is_let_go_and_keeps_its_signals_and_exit_code(box):
    """That deletion is the sign of an exit, at which a host is held."""
    job = orders.job(box, "nunit", "direct", failure="channel", classes=["Scenes.QueueTests"])
    alone = box.start(*job.command, env=job.env)
    os.kill(job.reach_failure(), signal.SIGTERM)
    alone.finish(None)

    job = orders.job(box, "nunit", "direct", failure="channel", classes=["Scenes.QueueTests"])
    front = start(box, "--session=s", "--", *job.command, env=job.env)
    pid = job.reach_failure()
    recorder = int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1])

    def is_watched():
        notes = Path(f"/proc/{recorder}/fdinfo").iterdir()
        return any("inotify wd:" in read_or_nothing(note) for note in notes)

    until(is_watched, "a watch on the socket")
    [socket] = box.tmp.glob(f"dotnet-diagnostic-{pid}-*")
    socket.unlink()
    os.kill(pid, signal.SIGTERM)
    front.finish(alone.returncode if alone.returncode >= 0 else 128 - alone.returncode)


@pytest.mark.parametrize("case", [*PROGRAMS, "attach"])
def test_a_stuck_program_gets_its_cause_and_lines(box, case):
    check(box, Cell("stuck", "direct", "10", "release", case))


@pytest.mark.parametrize("framework", orders.FRAMEWORKS)
def test_cases_that_only_together_outlast_the_limit_are_not_ended(box, framework):
    runner = "vstest" if framework == "xunit2" else "direct"
    check(box, debug_cell(f"{framework}/{runner}/10/slow"))


@pytest.mark.parametrize("framework", ["xunit3", "nunit", "mstest"])
def test_a_test_that_its_framework_gave_up_does_not_end_the_others(box, framework):
    check(box, debug_cell(f"{framework}/direct/10/abandoned"))


def test_a_crash_without_a_report_blames_its_process_and_no_test(box):
    job = orders.job(box, "nunit", "direct", failure="native-crash")
    log = box.ntrace("collect", "--preset=ci", "--", *job.command, env=job.env, code=139).err
    [verdict] = verdict_in(log)
    assert re.match(r"ntrace: Orders.NUnit \(pid \d+\) crashed\n  crash: SIGSEGV\n", verdict)
    assert "--crash-reports" in verdict


@pytest.mark.parametrize("runtime", orders.RUNTIMES)
def test_a_crash_reports_line_for_a_throw_is_right(box, runtime):
    """Without the exception's event. .NET 8 reports the place after the `throw`."""
    job = orders.job(box, *orders.CONSOLE, runtime, "unhandled-exception")
    flags = "--crash-reports", "--verdict", "--profile=dotnet-sampled-thread-time"
    keep_threads(box)
    log = box.ntrace("collect", *flags, "--", *job.command, env=job.env, code=134).err
    line = orders.FAILURES["unhandled-exception"].line
    assert f" at Stock.cs:{line} in Stock.Audit" in log
    assert len(list(box.dir.glob("*.nettrace"))) == 1  # the look at the held process is in it


@pytest.mark.parametrize("suite", ["xunit3/mtp", "nunit/vstest"])
def test_a_green_run_has_its_slowest_test_and_no_diagnosis(box, suite):
    flags = ["--with=tests"] * suite.startswith("xunit")
    faults, log = check_green(box, debug_cell(f"{suite}/10/green"), *flags)
    assert not faults, log
    tests = box.ntrace("report", "traces", "--json").json["tests"]
    assert tests["running"] == [] and tests["exact"] == suite.startswith("xunit")
    if tests["exact"]:
        times = {test["name"]: test["duration_s"] for test in tests["slowest"]}
        assert times["PriceTests.Takes_its_time"] >= 0.3


def test_an_idle_web_host_has_no_diagnosis_or_hint(box):
    service, _ = start_service(box)
    box.ntrace("collect", "-p", service.pid, "--duration", "1500ms", "-o", "t.nettrace")
    summary = box.ntrace("report", "t.nettrace", "--json").json
    assert summary["samples"] and not summary["diagnoses"] and not summary["hints"]


def test_a_busy_program_that_is_interrupted_has_no_diagnosis_or_hint(box):
    job = orders.job(box, *orders.CONSOLE, failure="busy-loop")
    front = box.start_ntrace("collect", "-o", "t.nettrace", "--", *job.command, env=job.env)
    job.reach_failure()
    await_report(box, "Restock")
    front.send_signal(signal.SIGINT)
    front.finish(None)
    summary = box.ntrace("report", "t.nettrace", "--json").json
    assert not summary["diagnoses"] and not summary["hints"]


def test_a_name_stays_text_in_the_log_the_annotation_and_the_summary(box):
    name, job = "a,b%0A##[error]<b>`", orders.job(box, *orders.CONSOLE, failure="lock-ring")
    built = job.command[1]
    for suffix in ".dll", ".runtimeconfig.json":
        shutil.copy(built.with_suffix(suffix), box / f"{name}{suffix}")
    shutil.copy(built.with_suffix(".pdb"), box.dir)
    github = {"GITHUB_ACTIONS": "true", "GITHUB_WORKSPACE": str(orders.SOURCE)}
    github["GITHUB_STEP_SUMMARY"] = str(box / "step.md")
    flags = "--preset=ci", "--stop-on=hang=2s", "-o", "t.nettrace"
    command = DOTNET["10"], box / f"{name}.dll"
    log = box.ntrace("collect", *flags, "--", *command, env=job.env | github, code=124).err

    assert "\nntrace: a,b%0A# #[error]<b>` (pid " in log
    [(properties, message)] = re.findall(r"^::error (.*?)::(.*)", log, re.M)
    line = orders.FAILURES["lock-ring"].line
    assert properties.startswith(f"file=Code/Bank.cs,line={line},title=a%2Cb%250A")
    assert message.startswith("deadlock: thread ")
    assert r"### a,b%0A\# \#\[error\]\<b\>\` (pid " in (box / "step.md").read_text()
