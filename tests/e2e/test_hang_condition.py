"""--stop-on hang, and what --preset ci does around a job. The diagnoses have tests of their own."""

import os
import shlex
import signal
from pathlib import Path

import orders
import pytest
from harness import DOTNET, NTRACE, alive, stat_fields, target, until
from oracle import assert_stand_in, judge
from recording import Recording, assert_nothing_left, freeze, read_summary, status

CI = "--preset=ci", "-o", "traces/", "--summary=summary.json"


def test_an_idle_job_is_terminated_and_told_why(box):
    environment = {"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": str(box / "step.md")}
    front = box.start_ntrace(
        "collect", *CI, "--stop-on=hang=2s", "--", *target("deadlock"), env=environment
    )
    pid = front.ready()
    said = front.finish(124).err
    summary = read_summary(box)
    assert summary["stop_reason"] == "hang" and not alive(pid)
    assert summary["diagnoses"][0]["kind"] == "blocked"
    for text in said, said.split("\n::error ")[1], (box / "step.md").read_text():
        assert "ConnectToDatabase" in text and "Reading.cs" in text
    verdict = assert_stand_in(summary["traces"][0]["path"])
    assert [mark["label"] for mark in verdict["marks"]] == ["hang=2.0s"]
    assert_nothing_left(box)


def test_a_job_with_no_dotnet_can_hang_too(box):
    flags = "--stop-on=hang=1s", "--on-stop=terminate"
    said = box.ntrace("collect", *CI, *flags, "--", "sleep", 300, code=124).err
    assert "the job hung, and the traces do not show why\n  still running: sleep (pid " in said


def outlasts(box, milliseconds):
    """Whether the session still goes on that much later."""
    goal, states = status(box)["elapsed_ms"] + milliseconds, ("watching", "recording")
    until(lambda: (now := status(box))["state"] not in states or now["elapsed_ms"] > goal)
    return status(box)["state"] in states


@pytest.mark.parametrize("sign", ["print", "write", "read", "tcp", "udp", "blocking-udp"])
def test_a_byte_now_and_then_is_progress(box, sign):
    run = Recording(box, "launch", "--preset=ci", "--stop-on=hang=2s", scenario=("trickle", sign))
    assert outlasts(box, 5000)
    (box / "end").touch()
    run.front.finish()


@pytest.mark.parametrize(
    "runtime, flags",
    [
        ("8", ["--preset=ci"]),
        ("10", ["--sample-interval=1ms"]),
        ("11", ["--preset=service", "--with=counters"]),
    ],
)
def test_what_tracing_causes_is_no_progress(box, runtime, flags):
    command = target("trickle", "nothing", runtime=runtime)
    box.ntrace("collect", *flags, "--stop-on=hang=2s", "--", *command, code=124)


def test_a_script_that_only_prints_does_not_hang(box):
    script = "import time\nfor _ in range(10): print(end='.', flush=True); time.sleep(0.5)"
    box.ntrace("collect", *CI, "--stop-on=hang=2s", "--", "python3", "-c", script)


def test_nor_does_one_whose_connections_are_over_between_two_readings(box):
    script = """import socket, time
server = socket.create_server(("127.0.0.1", 0))
for _ in range(10):
    with socket.create_connection(server.getsockname()), server.accept()[0] as other:
        other.send(b"not yet")
    time.sleep(0.5)"""
    box.ntrace("collect", *CI, "--stop-on=hang=2s", "--", "python3", "-c", script)


@pytest.mark.parametrize(
    "making, wait, code",
    [
        ("socket.socketpair()", "for _ in range(10): time.sleep(0.5)", 0),
        ("socket.socketpair()", "time.sleep(300)", 124),
        ("socket.socket(socket.AF_UNIX)", "while True: time.sleep(0.5)", 124),
    ],
)
def test_a_socket_that_nothing_counts_is_a_doubt_only_while_it_could_be_in_use(
    box, making, wait, code
):
    """In a network of its own, where other tests' connections raise no doubt."""
    script = f"import socket, time\nheld = {making}\n{wait}"
    collect = NTRACE, "collect", *CI, "--stop-on=hang=2s", "--", "python3", "-c", script
    box.run("unshare", "--map-root-user", "--net", *collect, code=code)


@pytest.mark.parametrize("who", ["job", "recorder"])
def test_time_in_which_anything_was_stopped_does_not_count(box, who):
    """The job would hang if it were left alone for as long."""
    run = Recording(
        box, "launch", "--preset=ci", "--stop-on=hang=4s", scenario=("trickle", "print")
    )
    pids = [run.pid] + [status(box)["recorder_pid"]] * (who == "recorder")
    for pid in pids:
        freeze(pid)
    box.ntrace("collect", "--stop-on=hang=5s", "--session=clock", "--", "sleep", 300, code=124)
    for pid in reversed(pids):
        os.kill(pid, signal.SIGCONT)
    assert outlasts(box, 1000)


@pytest.mark.heavy
@pytest.mark.parametrize(
    "suite", ["xunit2/vstest", "xunit3/direct", "nunit/vstest", "nunit/mtp", "mstest/direct"]
)
def test_a_suite_of_slow_silent_cases_passes_even_after_the_recording_has_ended(box, suite):
    job = orders.job(box, *suite.split("/"))
    flags = "--stop-on=hang=3s", *["--with=gc", "--max-size=1KB"] * suite.startswith("xunit")
    box.ntrace("collect", *CI, *flags, "--", *job.command, env=job.env | {"ORDERS_PACE": "1200"})


@pytest.mark.heavy
def test_a_test_that_hangs_after_the_recording_has_ended_is_named(box):
    job = orders.job(box, "xunit3", "direct", failure="busy-loop")
    script = f"{shlex.join(map(str, target('spin', 1)))}; exec {shlex.join(map(str, job.command))}"
    flags = "--stop-on=hang=2s", "--with=gc", "--max-size=1KB"
    said = box.ntrace("collect", *CI, *flags, "--", "sh", "-c", script, env=job.env, code=124).err
    assert "the oldest test, StockTests.Restocks_a_shelf, had run for " in said


def test_tests_that_take_turns_have_not_hung_until_none_ends(box):
    """The copy of the program is taken for a test host, by the name of a file beside it. Since
    .NET 6 cannot be read from outside, its tests are known by their events."""
    _, (_, *arguments) = box.target_of_its_own_name("take-turns")
    command = DOTNET["6"], *arguments
    (box / "xunit.core.dll").touch()
    front = box.start_ntrace("collect", *CI, "--session=s", "--stop-on=hang=2s", "--", *command)
    front.expect("begun")
    assert outlasts(box, 4000)
    (box / "end").touch()
    assert "triggered by a hang: a test has run for 2.0s" in front.finish(124).err


def test_a_job_that_keeps_starting_processes_does_not_hang(box):
    script = "for i in 1 2 3 4 5 6 7 8; do sleep 0.6; done"
    box.ntrace("collect", *CI, "--stop-on=hang=2s", "--", "sh", "-c", script)


def test_an_orphan_that_works_keeps_the_job_from_hanging(box):
    os.mkfifo(box / "result")
    work = "import time\nwhile time.process_time() < 3: pass\nprint(1)"
    script = f"(python3 -c {shlex.quote(work)} > result &); cat result"
    box.ntrace("collect", *CI, "--stop-on=hang=2s", "--", "sh", "-c", script)


def test_a_job_that_is_paused_does_not_hang(box):
    run = Recording(box, "launch", "--preset=ci", "--stop-on=hang=1s", scenario=("spin", 300_000))
    os.kill(status(box)["recorder_pid"], signal.SIGTSTP)
    until(lambda: stat_fields(run.pid)[0] == "T")
    assert outlasts(box, 3000)


def test_a_port_that_nobody_calls_does_not_hang(box):
    box.start_ntrace("collect", "--session=s", "--stop-on=hang=1s")
    until(lambda: status(box)["elapsed_ms"] > 2500)
    assert status(box)["state"] == "waiting"


def test_a_busy_job_does_not_hang(box):
    run = Recording(box, "launch", "--preset=ci", "--stop-on=hang=2s", scenario=("spin", 300_000))
    assert outlasts(box, 4000)
    run.front.terminate()
    run.front.finish(143)
    assert read_summary(box)["diagnoses"] == []
    assert_nothing_left(box)


def test_a_green_job_gets_at_most_four_lines_and_leaves_nothing(box):
    step = shlex.join(map(str, target("spin", 300)))
    said = box.ntrace("collect", *CI, "--stop-on=hang=2m", "--", "sh", "-c", f"{step}; {step}").err
    assert len(said.splitlines()) <= 4 and "warning" not in said
    assert list((box / "traces").iterdir()) == [] and read_summary(box)["diagnoses"] == []


@pytest.mark.heavy
def test_the_sdk_is_spared_unless_the_job_hangs(box):
    (box / "hang.proj").write_text(
        '<Project><Target Name="Build"><Exec Command="sleep $(Seconds)" /></Target></Project>'
    )
    build = "--", DOTNET["10"], "msbuild", "-nodeReuse:false", "hang.proj"
    said = box.ntrace("collect", *CI, "--keep-on=always", "--strict", *build, "-p:Seconds=0").err
    assert read_summary(box)["traces"] == [] and "warning" not in said
    box.ntrace("collect", *CI, "--stop-on=hang=2s", *build, "-p:Seconds=300", code=124)
    traces = read_summary(box)["traces"]
    assert traces and all(Path(t["path"]).name.startswith(("dotnet-", "MSBuild")) for t in traces)
    assert any("Microsoft.Build" in name for t in traces for name in judge(t["path"])["methods"])
