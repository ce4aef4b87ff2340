"""A trace says which of its methods are tests, under each framework and runner."""

import json
import os
import signal
from pathlib import Path

import orders
import pytest
from recording import await_report, read_summary


def marked(box, trace):
    """The TestMethod events of a trace."""
    lines = box.ntrace("events", trace, "--event", "TestMethod").out.splitlines()
    return [json.loads(line)["payload"] for line in lines]


def names(tests):
    return {f"{test['TestType'].removeprefix('Orders.')}.{test['TestName']}" for test in tests}


def record(box, job, *flags):
    flags = "--session", "s", "-o", "traces/", "--summary", "summary.json", *flags
    return box.start_ntrace("collect", *flags, "--", *job.command, env=job.env)


@pytest.mark.heavy
@pytest.mark.parametrize(
    "framework, runner, runtime",
    [
        ("xunit2", "vstest", "8"),
        ("xunit3", "mtp", "8"),
        ("nunit", "direct", "10"),
        ("mstest", "direct", "10"),
    ],
)
def test_a_green_run_marks_every_test_and_nothing_else(box, framework, runner, runtime):
    job = orders.job(box, framework, runner, runtime)
    record(box, job, "--providers", "Nothing").finish()
    traces = [trace["path"] for trace in read_summary(box)["traces"]]
    [(host, tests)] = [(path, found) for path in traces if (found := marked(box, path))]
    assert names(tests) == orders.TESTS and all(test["CompiledTicks"] for test in tests)
    machines = names(test for test in tests if test["Flags"] & 1)
    assert machines == {
        "PatientTests.Awaits_in_turn",
        "PriceTests.Fetches_a_rate",
        "ShippingTests.Confirms_a_parcel",
    }
    assert f"/Microsoft.NETCore.App/{runtime}.".encode("utf-16-le") in Path(host).read_bytes()


def test_a_killed_host_has_its_tests_and_the_runner_is_not_the_application(box):
    job = orders.job(box, "nunit", "direct", failure="lock-ring")
    front = record(box, job)
    pid, failure = job.reach_failure(), orders.FAILURES["lock-ring"]
    place = f"{failure.method} at {failure.file.name}:{failure.line}"
    [trace] = box.dir.glob(f"traces/*.{pid}.nettrace")
    await_report(box, place, trace)
    os.kill(pid, signal.SIGKILL)
    front.finish(None)
    assert failure.test in names(marked(box, trace))
    assert place in box.ntrace("report", trace).out


def test_a_plain_program_has_no_tests(box):
    record(box, orders.job(box, *orders.CONSOLE)).finish()
    [trace] = read_summary(box)["traces"]
    assert not marked(box, trace["path"])
