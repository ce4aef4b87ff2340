"""The docs' recipes for CI and Kubernetes, with the test in the part of the service."""

import contextlib
import json
import os
import shutil
import signal
import subprocess

import pytest
import yaml
from harness import DOTNET, NTRACE, PWSH, QUICK_SDK, ROOT, TARGET, alive, until
from optional_tools import find_actionlint
from oracle import (
    assert_complete,
    assert_named,
    assert_recovered,
    assert_stand_in,
    assert_whole,
    judge,
)
from phones import STANDINS
from runners import (
    Action,
    contents,
    is_due,
    run_on_azure,
    run_on_github,
    run_on_gitlab,
    signal_every_process,
    signal_the_group,
)
from self_traced import saved
from storage import RCLONE, rclone, start_s3
from workloads import WORKLOADS, ask_for

from docs import blocks

pytestmark = pytest.mark.heavy

QUIET_SDK = {"MSBUILDDISABLENODEREUSE": "1", "UseSharedCompilation": "false", "DOTNET_NOLOGO": "1"}
QUIET_SDK |= QUICK_SDK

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


def without_sdk(uploaded):
    """A cancellation also leaves traces of the CLI and the test runner, which it finds at work."""
    sdk = "dotnet-test.", "vstest.console."
    return {name: content for name, content in uploaded.items() if not name.startswith(sdk)}


def stand_in(box, uploaded, state):
    assert len(uploaded) == (3 if state == "cancelled" else 1)
    return assert_stand_in(unpacked(box, without_sdk(uploaded)))


def assert_shows_the_hang(verdict):
    assert any("Stuck.Hangs" in name for name in verdict["methods"])


def assert_has_rundown(path):
    """Across steps a process does not wait for its trace to begin. If it has used a socket by then,
    nothing names the stub in which its socket thread waits."""
    verdict = judge(path)
    assert verdict["opens"] and verdict["dc_end_complete"], verdict["error"]
    return verdict


def github_steps(heading):
    found = recipe(heading)
    return found["jobs"]["test"]["steps"] if "jobs" in found else found["steps"]


def test_the_github_workflow_is_valid(box):
    (box / "test.yml").write_text(blocks("ci.md", "GitHub Actions")[0])
    box.run(find_actionlint(), "test.yml")


def action(box, **inputs):
    """With the inputs of the page's example, but for those that are given."""
    [used] = [s for s in github_steps("The GitHub Action") if "with" in s]
    return Action(box, ROOT / "action.yml", **used["with"] | inputs)


def test_the_action_is_valid_and_used_rightly(box):
    """actionlint checks the inputs of an action that lies in the same repository."""
    (box / ".github/workflows").mkdir(parents=True)
    box.run("git", "init")
    shutil.copy(ROOT / "action.yml", box.dir)
    example = blocks("ci.md", "The GitHub Action")[0].replace("OWNER/ntrace@main", "./")
    (box / ".github/workflows/test.yml").write_text(example)
    box.run(find_actionlint())


def test_the_action_uploads_nothing_of_a_pass(job):
    assert action(job).run() == ("success", {})


@pytest.mark.parametrize("test, ending", [("Fails", "failure"), ("Hangs", "cancelled")])
def test_the_action_uploads_the_traces_and_the_page(job, test, ending):
    job.env["VSTestTestCaseFilter"] = test
    state, uploaded = action(job, **{"artifact-name": "my traces"}).run()
    assert state == ending
    assert b"Xunit.Sample" in uploaded["my traces"].pop("report.html")
    verdict = stand_in(job, uploaded["my traces"], state)
    if test == "Hangs":
        assert_shows_the_hang(verdict)
    until(lambda: not job.processes(), "the command to end")


def test_the_actions_timeout_leaves_a_verdict_and_an_upload(box):
    box.env["PATH"] = f"{NTRACE.parent}:{box.env['PATH']}"
    inputs = {"timeout-minutes": 0.1, "artifact-name": "traces"}
    step = action(box, command=f"dotnet {TARGET} work never", **inputs)
    state, uploaded = step.run()
    assert state == "failure" and "the duration is over" in step.log
    assert b"Target" in uploaded["traces"]["report.html"]


def test_traces_are_uploaded_from_outside_an_action_that_timed_out(job):
    job.env["VSTestTestCaseFilter"] = "Hangs"
    used, upload = github_steps("Under a step's timeout")
    step = Action(job, ROOT / "action.yml", **used["with"])
    assert step.run(times_out=True) == ("failure", {})
    assert is_due(upload["if"], "failure")
    assert upload["with"]["path"] == f"${{{{ steps.{used['id']}.outputs.traces }}}}"
    assert_shows_the_hang(stand_in(job, contents(job / step.output("traces")), "cancelled"))


def test_the_action_finds_the_program_behind_a_batch_file(box):
    """As `dotnet tool install --global` lays it out on Windows."""
    store = box / "my tools/.store/ntrace/1.0.0/ntrace.win-x64/1.0.0/tools/any/win-x64"
    store.mkdir(parents=True)
    shutil.copy(NTRACE, store / "ntrace.exe")
    (box / "my tools/ntrace.cmd").touch()
    box.env["PATH"] += f":{box / 'my tools'}"
    step = action(box, command=f"dotnet {TARGET} exit 1", options="--keep-on always", upload=False)
    box.env["RUNNER_OS"] = "Windows"
    assert step.run() == ("failure", {})
    assert "report.html" in contents(box / step.output("traces"))


def test_the_action_installs_under_a_pinned_sdk_and_reads_no_input_as_shell(box, home, packages):
    (box / "global.json").write_text('{"sdk": {"version": "8.0.100", "rollForward": "disable"}}')
    (box / "a $(touch no)").mkdir()
    (box / "pack ages`touch no`").symlink_to(packages)
    words = "$(touch no); `touch no` '$HOME' * @file #1 >no"
    inputs = {"working-directory": "a $(touch no)", "packages": "pack ages`touch no`"}
    step = action(box, command=f'printf [%s] {words} "a  b"', options="--only=$(touch", **inputs)
    assert step.run() == ("success", {})
    assert "".join(f"[{word}]" for word in [*words.split(), "a  b"]) in step.log
    assert not list(box.dir.rglob("no")) and not list(box.dir.glob(".ntrace*"))


def test_the_action_passes_on_a_failure_that_left_no_trace(box):
    box.env["PATH"] = f"{NTRACE.parent}:{box.env['PATH']}"
    assert action(box, command="false").run() == ("failure", {})


def test_github_keeps_nothing_of_a_pass(job):
    assert run_on_github(job, github_steps("GitHub Actions")) == ("success", {})
    assert not list(job.dir.glob("traces/*"))


def test_github_uploads_and_sums_up_a_failure(job):
    job.env["VSTestTestCaseFilter"] = "Fails"
    state, uploaded = run_on_github(job, github_steps("GitHub Actions"))
    assert state == "failure"
    stand_in(job, uploaded, state)
    assert "## Xunit.Sample" in (job / "summary.md").read_text()


def test_github_across_steps(job):
    state, uploaded = run_on_github(job, github_steps("Across steps"))
    assert state == "success"
    assert_has_rundown(unpacked(job, uploaded))


@pytest.mark.parametrize("heading", ["GitHub Actions", "Within a longer script", "Across steps"])
def test_github_cancels(job, heading):
    job.env["VSTestTestCaseFilter"] = "Hangs"
    state, uploaded = run_on_github(job, github_steps(heading))
    assert state == "cancelled"
    if heading == "Across steps":
        assert_shows_the_hang(assert_has_rundown(unpacked(job, uploaded)))
    else:
        assert_shows_the_hang(stand_in(job, uploaded, state))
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
    assert_shows_the_hang(check(unpacked(job, without_sdk(uploaded))))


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
    out = job.run(PWSH, "-NoProfile", "job.ps1", code=1).out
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
    images["ntrace-rclone"] = [*images["ntrace"], "--ro-bind", RCLONE, "/image/rclone"]
    images["service"] = [*images["shop"][:-2], WORKLOADS.parent, "/app"]
    box.env["PATH"] = f"{STANDINS}:{box.env['PATH']}"
    (box / "pod").mkdir()
    (box / "pod/ntrace.image").write_text("\n".join(map(str, images["ntrace"])))

    def start(container, **process_options):
        name, options = container["name"], list(images[container["image"].split("/")[-1]])
        for mount in container.get("volumeMounts", []):
            (box / mount["name"]).mkdir(exist_ok=True)
            options += ["--bind", box / mount["name"], mount["mountPath"]]
        for variable in container.get("env", []):
            options += ["--setenv", variable["name"], variable["value"]]
        (box / f"pod/{name}.options").write_text("\n".join(map(str, options)))
        command = container.get("command", ["/dotnet/dotnet", "/app/Target.dll", "work"])
        process = box.start("container", name, *command, **process_options)
        process.expect("ready 1|listening")
        return process, json.loads((box / f"pod/{name}.json").read_text())["child-pid"]

    return start


def has_work(verdict):
    return any("Program.WorkUntil" in name for name in verdict["methods"])


def test_a_sidecar(box, pod):
    manifest, snapshot = blocks("flight-recorder.md", "A sidecar")
    spec = yaml.safe_load(manifest)["spec"]
    sidecar, sidecar_pid = pod(*spec["initContainers"])
    _, app_pid = pod(*spec["containers"])
    sidecar.expect("tracing")
    until(lambda: box.run("sh", "-ec", snapshot) and has_work(assert_whole(box / "now.nettrace")))
    os.kill(app_pid, signal.SIGKILL)
    os.kill(sidecar_pid, signal.SIGTERM)
    sidecar.finish()
    [trace] = (box / "traces").iterdir()
    assert has_work(assert_recovered(trace))


def test_a_sidecar_that_uploads_snapshots(box, pod):
    [manifest] = map(yaml.safe_load, blocks("flight-recorder.md", "Uploading snapshots"))
    [recorder], [app] = manifest["spec"]["initContainers"], manifest["spec"]["containers"]
    secret = start_s3(box, "traces")
    for variable in recorder["env"]:
        variable.setdefault("value", manifest["metadata"]["name"])
    recorder["command"] = [word.replace("=1s", "=500ms") for word in recorder["command"]]
    sidecar, sidecar_pid = pod(recorder, env=secret)
    app |= {"image": "service", "command": ["/dotnet/dotnet", "/app/Workloads.dll", "service"]}
    service, _ = pod(app, stdin=subprocess.PIPE)
    sidecar.expect("tracing")
    ask_for(int(service.expect(r"port (\d+)")[1]), [13])
    sidecar.expect("saved .* GET /orders/13")
    os.kill(sidecar_pid, signal.SIGTERM)
    assert "warning" not in sidecar.finish().err

    rclone(box, secret, "copy", ":s3:traces/shop", "fetched")
    [snapshot] = (box / "fetched").iterdir()
    assert snapshot.read_bytes() == (box / "traces" / snapshot.name).read_bytes()
    assert "Orders.AskSupplier" in box.ntrace("report", snapshot).out


def test_kubectl_debug(box, pod):
    _, app_pid = pod({"name": "app", "image": "shop"})
    [script] = blocks("flight-recorder.md", "kubectl debug")
    box.run("sh", "-ec", script.replace("30s", "500ms"))
    assert has_work(assert_complete(box / "app.nettrace"))
    assert alive(app_pid)
