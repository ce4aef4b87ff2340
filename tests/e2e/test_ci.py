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
from oracle import assert_complete, assert_recovered, judge
from phones import STANDINS

from docs import blocks

pytestmark = pytest.mark.heavy

QUIET_SDK = {"MSBUILDDISABLENODEREUSE": "1", "UseSharedCompilation": "false", "DOTNET_NOLOGO": "1"}


def recipe(heading):
    return yaml.safe_load(blocks("ci.md", heading)[0])


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    project = tmp_path_factory.mktemp("ci") / "project"
    shutil.copytree(ROOT / "tests/apps/Xunit", project)
    subprocess.run(["dotnet", "build"], cwd=project, env=os.environ | QUIET_SDK, check=True)
    return project


@pytest.fixture
def job(box, built):
    """A checkout whose tests pass, until VSTestTestCaseFilter chooses the one that fails."""
    shutil.copytree(built, box.dir, dirs_exist_ok=True)
    box.env |= {"PATH": f"{NTRACE.parent}:{box.env['PATH']}", "VSTestTestCaseFilter": "Passes"}
    box.env |= QUIET_SDK
    return box


def run_step(box, script):
    """Returns whether it passed. As on the services, a step lasts until its pipe is closed."""
    if script == "dotnet build":
        return True  # the fixture has
    step = box.run("bash", "-o", "pipefail", "-c", 'bash -ec "$0" 2>&1 | cat', script, code=None)
    print(step.out)
    return step.returncode == 0


def run_on_github(box, steps):
    """Returns whether the job passed, and the files that it would have uploaded."""
    box.env |= {"GITHUB_ENV": str(box / "env"), "GITHUB_STEP_SUMMARY": str(box / "summary.md")}
    (box / "env").touch()
    passed, uploaded = True, []
    for step in steps:
        if not {None: passed, "failure()": not passed, "always()": True}[step.get("if")]:
            continue
        if "run" in step:
            passed &= run_step(box, step["run"])
        elif "upload-artifact" in step["uses"]:
            uploaded += (box / step["with"]["path"]).iterdir()
        box.env |= dict(line.split("=", 1) for line in (box / "env").read_text().splitlines())
    return passed, uploaded


def assert_is_the_test_host(files):
    [trace] = files
    assert trace.name.startswith("testhost.")
    assert_complete(trace)


def test_the_github_workflow_is_valid(box):
    (box / "test.yml").write_text(blocks("ci.md", "GitHub Actions")[0])
    box.run(TOOLS / "actionlint-1.7.12/bin/actionlint", "test.yml")


def test_github_keeps_nothing_of_a_pass(job):
    assert run_on_github(job, recipe("GitHub Actions")["jobs"]["test"]["steps"]) == (True, [])
    assert not list(job.dir.glob("traces/*"))


def test_github_uploads_and_sums_up_a_failure(job):
    job.env["VSTestTestCaseFilter"] = "Fails"
    passed, uploaded = run_on_github(job, recipe("GitHub Actions")["jobs"]["test"]["steps"])
    assert not passed
    assert_is_the_test_host(uploaded)
    assert "## testhost" in (job / "summary.md").read_text()


def test_github_across_steps(job):
    passed, uploaded = run_on_github(job, recipe("Across steps")["steps"])
    assert passed
    assert_is_the_test_host(uploaded)


def test_gitlab(job):
    test = recipe("GitLab")["test"]
    assert all(run_step(job, line) for line in test["script"] + test["after_script"])
    assert_is_the_test_host((job / test["artifacts"]["paths"][0]).iterdir())


def test_gitlab_repairs_what_a_killed_job_left(job):
    test = recipe("GitLab")["test"]
    job.start("bash", "-ec", test["script"][-1])
    until(lambda: any(path.stat().st_size > 10_000 for path in job.dir.glob("traces/*.nettrace")))
    doomed = job.processes()
    for pid in sorted(doomed, key=lambda pid: "recorder" not in doomed[pid]):
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    until(lambda: not any(map(alive, doomed)))
    assert run_step(job, *test["after_script"])
    [trace] = (job / "traces").iterdir()
    verdict = judge(trace)
    assert verdict["opens"] and verdict["sealed"]


def test_azure(job):
    job.env["BUILD_ARTIFACTSTAGINGDIRECTORY"] = str(job / "staging area")
    steps = recipe("Azure Pipelines")["steps"]
    assert all(run_step(job, step["bash"]) for step in steps if "bash" in step)
    assert_is_the_test_host((job / "staging area").iterdir())


def test_powershell(job):
    job.env["VSTestTestCaseFilter"] = "Fails"
    (job / "job.ps1").write_text(*blocks("ci.md", "PowerShell"))
    out = job.run(TOOLS / "powershell-7.5.4/bin/pwsh", "-NoProfile", "job.ps1", code=1).out
    assert "Failed!" in out and "complete" in out
    assert_is_the_test_host((job / "traces").iterdir())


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
