"""--stop-on hang, and what --preset ci does around a job. The diagnoses have tests of their own."""

import os
import shlex
import signal
from pathlib import Path

import pytest
from harness import DOTNET, alive, stat_fields, target, until
from oracle import assert_complete, judge
from recording import Recording, assert_nothing_left, read_summary, status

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
    verdict = assert_complete(summary["traces"][0]["path"])
    assert [mark["label"] for mark in verdict["marks"]] == ["hang=2.0s"]
    assert_nothing_left(box)


def test_a_job_with_no_dotnet_can_hang_too(box):
    box.ntrace(
        "collect", *CI, "--stop-on=hang=1s", "--on-stop=terminate", "--", "sleep", 300, code=124
    )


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
    paused_at = status(box)["elapsed_ms"]
    until(lambda: status(box)["elapsed_ms"] > paused_at + 3000)
    assert status(box)["state"] == "recording"


def test_a_port_that_nobody_calls_does_not_hang(box):
    box.start_ntrace("collect", "--session=s", "--stop-on=hang=1s")
    until(lambda: status(box)["elapsed_ms"] > 2500)
    assert status(box)["state"] == "waiting"


def test_a_busy_job_does_not_hang(box):
    run = Recording(box, "launch", "--preset=ci", "--stop-on=hang=2s", scenario=("spin", 300_000))
    until(lambda: status(box)["elapsed_ms"] > 5000)
    assert status(box)["state"] == "recording"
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
