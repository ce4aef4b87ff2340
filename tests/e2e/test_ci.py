"""The recipes of docs/ci.md, taken from the page, with the test in the part of the service."""

import contextlib
import json
import os
import shutil
import signal
import subprocess

import pytest
import yaml
from harness import DOTNET, NTRACE, ROOT, TARGET, TOOLS, alive, until
from oracle import assert_complete, assert_named, assert_recovered
from phones import STANDINS
from runners import (
    contents,
    run_on_azure,
    run_on_github,
    run_on_gitlab,
    signal_every_process,
    signal_the_group,
)
from self_traced import saved

from docs import blocks

pytestmark = pytest.mark.heavy

QUIET_SDK = {"MSBUILDDISABLENODEREUSE": "1", "UseSharedCompilation": "false", "DOTNET_NOLOGO": "1"}

# It has the job cancelled, once it has been stuck for long enough to be in the trace.
STUCK = """public class Stuck
{
    [Xunit.Fact]
    public void Hangs()
    {
        System.Threading.Thread.Sleep(1000);
        System.IO.File.WriteAllText(System.Environment.GetEnvironmentVariable("HANGING"), "");
        System.Threading.Thread.Sleep(300_000);
    }
}
"""


def recipe(heading):
    return yaml.safe_load(blocks("ci.md", heading)[0])


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    project = tmp_path_factory.mktemp("ci") / "project"
    shutil.copytree(ROOT / "tests/apps/Xunit", project)
    (project / "Stuck.cs").write_text(STUCK)
    subprocess.run(["dotnet", "build"], cwd=project, env=os.environ | QUIET_SDK, check=True)
    return project


@pytest.fixture
def job(box, built):
    """A checkout whose tests pass, until VSTestTestCaseFilter chooses one that fails or hangs."""
    shutil.copytree(built, box.dir, dirs_exist_ok=True)
    box.env |= {"PATH": f"{NTRACE.parent}:{box.env['PATH']}", "VSTestTestCaseFilter": "Passes"}
    box.env |= {**QUIET_SDK, "HANGING": str(box / "hanging")}
    return box


def unpacked(box, uploaded):
    """The one file that was uploaded, which is the test host's trace."""
    [(name, content)] = uploaded.items()
    assert name.startswith("testhost.")
    return saved(box, content, "uploaded.nettrace")


def assert_shows_the_hang(verdict):
    assert any("Stuck.Hangs" in name for name in verdict["methods"])


def github_steps(heading):
    found = recipe(heading)
    return found["jobs"]["test"]["steps"] if "jobs" in found else found["steps"]


def test_the_github_workflow_is_valid(box):
    (box / "test.yml").write_text(blocks("ci.md", "GitHub Actions")[0])
    box.run(TOOLS / "actionlint-1.7.12/bin/actionlint", "test.yml")


def test_github_keeps_nothing_of_a_pass(job):
    assert run_on_github(job, github_steps("GitHub Actions")) == ("success", {})
    assert not list(job.dir.glob("traces/*"))


def test_github_uploads_and_sums_up_a_failure(job):
    job.env["VSTestTestCaseFilter"] = "Fails"
    state, uploaded = run_on_github(job, github_steps("GitHub Actions"))
    assert state == "failure"
    assert_complete(unpacked(job, uploaded))
    assert "## Xunit.Sample" in (job / "summary.md").read_text()


def test_github_across_steps(job):
    state, uploaded = run_on_github(job, github_steps("Across steps"))
    assert state == "success"
    assert_complete(unpacked(job, uploaded))


@pytest.mark.parametrize("heading", ["GitHub Actions", "Within a longer script", "Across steps"])
def test_github_cancels(job, heading):
    job.env["VSTestTestCaseFilter"] = "Hangs"
    state, uploaded = run_on_github(job, github_steps(heading))
    assert state == "cancelled"
    assert_shows_the_hang(assert_complete(unpacked(job, uploaded)))
    if heading == "GitHub Actions":
        assert "Hangs" in (job / "summary.md").read_text()
    if heading != "Across steps":
        until(lambda: not job.processes(), "the cancelled command to end")


def test_gitlab(job):
    state, uploaded = run_on_gitlab(job, recipe("GitLab")["test"])
    assert state == "success"
    assert_complete(unpacked(job, uploaded))


@pytest.mark.parametrize("executor", ["shell", "docker"])
def test_gitlab_cancels(job, executor):
    job.env["VSTestTestCaseFilter"] = "Hangs"
    cancel = signal_the_group if executor == "shell" else signal_every_process
    state, uploaded = run_on_gitlab(job, recipe("GitLab")["test"], cancel)
    assert state == "cancelled"
    # In a container the test host gets its signal before ntrace does.
    check = assert_complete if executor == "shell" else assert_named
    assert_shows_the_hang(check(unpacked(job, uploaded)))


def test_gitlab_repairs_what_a_killed_job_left(job):
    def kill_all(step):
        doomed = job.processes()
        for pid in sorted(doomed, key=lambda pid: "recorder" not in doomed[pid]):
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        until(lambda: not any(map(alive, doomed)))

    job.env["VSTestTestCaseFilter"] = "Hangs"
    _, uploaded = run_on_gitlab(job, recipe("GitLab")["test"], kill_all)
    assert_shows_the_hang(assert_recovered(unpacked(job, uploaded)))


def test_azure(job):
    state, uploaded = run_on_azure(job, recipe("Azure Pipelines")["steps"])
    assert state == "success"
    assert_complete(unpacked(job, uploaded))


def test_azure_cancels(job):
    job.env["VSTestTestCaseFilter"] = "Hangs"
    state, uploaded = run_on_azure(job, recipe("Azure Pipelines")["steps"])
    assert state == "cancelled"
    assert_shows_the_hang(assert_complete(unpacked(job, uploaded)))


def test_powershell(job):
    job.env["VSTestTestCaseFilter"] = "Fails"
    (job / "job.ps1").write_text(*blocks("ci.md", "PowerShell"))
    out = job.run(TOOLS / "powershell-7.5.4/bin/pwsh", "-NoProfile", "job.ps1", code=1).out
    assert "Failed!" in out and "complete" in out
    assert_complete(unpacked(job, contents(job / "traces")))


@pytest.fixture
def pod(box, root):
    """Starts a container of a manifest. Returns the process, and the id of its process 1."""
    dotnet = DOTNET["10"].resolve()
    images = {
        "ntrace": ["--ro-bind", NTRACE, "/image/ntrace", "--setenv", "PATH", "/image:/bin"],
        "shop": ["--ro-bind", dotnet.parent, "/dotnet", "--ro-bind", TARGET.parent, "/app"],
    }
    box.env["PATH"] = f"{STANDINS}:{box.env['PATH']}"
    (box / "pod").mkdir()
    (box / "pod/ntrace.image").write_text("\n".join(map(str, images["ntrace"])))

    def start(container):
        name, options = container["name"], list(images[container["image"].split("/")[-1]])
        for mount in container.get("volumeMounts", []):
            (box / mount["name"]).mkdir(exist_ok=True)
            options += ["--bind", box / mount["name"], mount["mountPath"]]
        for variable in container.get("env", []):
            options += ["--setenv", variable["name"], variable["value"]]
        (box / f"pod/{name}.options").write_text("\n".join(map(str, options)))
        command = container.get("command", ["/dotnet/dotnet", "/app/Target.dll", "work"])
        process = box.start("container", name, *command)
        process.expect("ready 1|listening")
        return process, json.loads((box / f"pod/{name}.json").read_text())["child-pid"]

    return start


def has_work(verdict):
    return any("Program.WorkUntil" in name for name in verdict["methods"])


def test_a_sidecar(box, pod):
    manifest, snapshot = blocks("ci.md", "A sidecar")
    spec = yaml.safe_load(manifest)["spec"]
    sidecar, sidecar_pid = pod(*spec["initContainers"])
    _, app_pid = pod(*spec["containers"])
    sidecar.expect("tracing")
    until(
        lambda: box.run("sh", "-ec", snapshot) and has_work(assert_complete(box / "now.nettrace"))
    )
    os.kill(app_pid, signal.SIGKILL)
    os.kill(sidecar_pid, signal.SIGTERM)
    sidecar.finish()
    [trace] = (box / "traces").iterdir()
    assert has_work(assert_recovered(trace))


def test_kubectl_debug(box, pod):
    _, app_pid = pod({"name": "app", "image": "shop"})
    [script] = blocks("ci.md", "kubectl debug")
    box.run("sh", "-ec", script.replace("30s", "500ms"))
    assert has_work(assert_complete(box / "app.nettrace"))
    assert alive(app_pid)
