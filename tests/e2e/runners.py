"""How CI services run a job's steps on Linux, and how they cancel one.

A job is cancelled in the step during which the file "hanging" appears.
"""

import contextlib
import json
import os
import re
import shlex
import signal
import subprocess
import time

import yaml
from harness import PATIENCE, alive, until
from recording import sessions


class Step:
    """A shell that reads its script from a file. Given with -c, bash would exec the last command
    by itself, and so hide a missing `exec`."""

    def __init__(self, box, script, *options, **where):
        path = box.home / f"step{len(box.started)}.sh"
        path.write_text(script)
        ours, theirs = os.pipe()
        self.box, self.log = box, box.start("cat", stdin=ours)
        self.shell = box.start("bash", *options, path, stdout=theirs, stderr=theirs, **where)
        os.close(ours)
        os.close(theirs)

    def has_ended(self, seconds):
        """Once the shell has gone, its output gets five seconds to close."""
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.shell.wait(seconds)
            self.log.wait(5)
        return self.shell.poll() is not None

    def run(self, cancel):
        """Returns "success", "failure" or "cancelled"."""
        hanging = self.box / "hanging"
        until(lambda: hanging.exists() or self.shell.poll() is not None, "the step")
        is_cancelled = hanging.exists()
        if is_cancelled:
            hanging.unlink()
            cancel(self)
        else:
            self.log.finish()
        print(self.log.out)
        return "cancelled" if is_cancelled else "failure" if self.shell.returncode else "success"


def signal_the_shell(step):
    """GitHub's runner and Azure's agent (ProcessInvoker.cs in both) signal one process. On Azure
    that is the Bash task, which passes signals on to its shell. On Linux their last resort, though
    it is named KillProcessTree, kills only that process too."""
    for number, seconds in (signal.SIGINT, 7.5), (signal.SIGTERM, 2.5), (signal.SIGKILL, 5):
        step.shell.send_signal(number)
        if step.has_ended(seconds):
            return
        # A machine that is loaded with other tests must not turn this into a test of speed.
        until(lambda: "stopping" not in [session["state"] for session in sessions(step.box)])


def signal_the_group(step):
    """GitLab's shell executor (helpers/process/killer_unix.go). SIGKILL comes minutes later."""
    os.killpg(step.shell.pid, signal.SIGTERM)
    assert step.has_ended(PATIENCE)


def signal_every_process(step):
    """GitLab's Docker executor (shells/bash.go): highest id first, some seconds for each."""
    for pid in sorted(set(step.box.processes()) - {step.log.pid}, reverse=True):
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGTERM)
            deadline = time.monotonic() + 6
            until(lambda pid=pid, end=deadline: not alive(pid) or time.monotonic() > end)
    assert step.has_ended(PATIENCE)


def is_due(condition, state):
    """GitHub's `if` and Azure's `condition`, as far as the recipes use them."""
    terms = (condition or "success()").split(" || ")
    return "always()" in terms or f"{state}()" in terms


def run_steps(box, steps, script, condition, options):
    """Returns how the job ended, and {file: content} as it was at the upload."""
    state, uploaded = "success", {}
    for step in steps:
        if not is_due(step.get(condition), state) or step.get(script) == "dotnet build":
            continue  # the tests' checkout is built already
        if script in step:
            outcome = Step(box, step[script], *options).run(signal_the_shell)
            state = outcome if state == "success" else state
        elif "publish" in step:
            uploaded = contents(box / box.env["BUILD_ARTIFACTSTAGINGDIRECTORY"])
        elif "upload-artifact" in step["uses"]:
            uploaded = contents(box / step["with"]["path"])
        if "GITHUB_ENV" in box.env:
            box.env |= dict(line.split("=", 1) for line in (box / "env").read_text().splitlines())
    return state, uploaded


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.glob("*")}


def run_on_github(box, steps):
    box.env |= {"GITHUB_ENV": str(box / "env"), "GITHUB_STEP_SUMMARY": str(box / "summary.md")}
    (box / "env").touch()
    return run_steps(box, steps, "run", "if", ["-e"])


def run_on_azure(box, steps):
    box.env["BUILD_ARTIFACTSTAGINGDIRECTORY"] = str(box / "staging area")
    return run_steps(box, steps, "bash", "condition", [])


def gitlab_step(box, lines):
    """All the lines share one shell, which is a part of a pipeline."""
    script = "\n".join(line for line in lines if line != "dotnet build")
    return Step(
        box, f"trap exit 1 TERM\n: | eval {shlex.quote(script)}\nexit 0\n", "-eo", "pipefail"
    )


def run_on_gitlab(box, job, cancel=signal_the_group):
    state = gitlab_step(box, job["script"]).run(cancel)
    assert gitlab_step(box, job["after_script"]).run(cancel) == "success"
    assert job["artifacts"]["when"] == "always"
    return state, contents(box / job["artifacts"]["paths"][0])


def as_input(value):
    return value if isinstance(value, str) else json.dumps(value)


class Action:
    """A composite action, as GitHub runs it. It knows only the expressions of action.yml."""

    def __init__(self, box, path, **inputs):
        self.box, self.spec = box, yaml.safe_load(path.read_text())
        self.values = {
            f"inputs.{name}": as_input(inputs.pop(name, about.get("default", "")))
            for name, about in self.spec["inputs"].items()
        }
        assert not inputs
        (box / "runner temp").mkdir()
        box.env |= {"GITHUB_ACTION_PATH": str(path.parent), "GITHUB_ACTIONS": "true"}
        box.env |= {"RUNNER_TEMP": str(box / "runner temp"), "RUNNER_OS": "Linux"}
        box.env["GITHUB_STEP_SUMMARY"] = str(box / "summary.md")

    def fill(self, text):
        def first_value(match):
            return next(filter(None, map(self.values.get, match[1].split(" || "))), "")

        return re.sub(r"\$\{\{ (.*?) }}", first_value, text)

    def is_due(self, step, state):
        if "if" not in step:
            return state == "success"
        name, wanted = re.fullmatch(r"always\(\) && (\S+) == '(\w+)'", step["if"]).groups()
        return self.values.get(name) == wanted

    def run_script(self, step):
        assert step["shell"] == "bash" and "${{" not in step["run"]
        outputs, before = self.box.home / f"{step['id']}.outputs", self.box.env
        outputs.touch()
        variables = {name: self.fill(value) for name, value in step["env"].items()}
        self.box.env = before | variables | {"GITHUB_OUTPUT": str(outputs)}
        folder = self.box / self.fill(step.get("working-directory", "."))
        shell = Step(self.box, step["run"], "-eo", "pipefail", cwd=folder)
        self.box.env = before
        self.values[f"steps.{step['id']}.outcome"] = outcome = shell.run(signal_the_shell)
        self.log += shell.log.out
        for line in outputs.read_text().splitlines():
            name, value = line.split("=", 1)
            self.values[f"steps.{step['id']}.outputs.{name}"] = value
        return outcome

    def output(self, name):
        return self.fill(self.spec["outputs"][name]["value"])

    def run(self, times_out=False):
        """Returns how it ended, and {artifact: {file: content}}. A step's timeout cancels even the
        parts that say always(), but leaves the outputs (CompositeActionHandler.cs)."""
        state, uploaded, self.log = "success", {}, ""
        for step in self.spec["runs"]["steps"]:
            if times_out and state == "cancelled":
                return "failure", uploaded
            if self.is_due(step, state) and "run" in step:
                outcome = self.run_script(step)
                state = outcome if state == "success" else state
            elif self.is_due(step, state):
                name, path = (self.fill(step["with"][key]) for key in ("name", "path"))
                uploaded[name] = contents(self.box / path)
        return state, uploaded
