"""One round of scripts/stress --chaos: a seeded mix of requests, kills and harm to ntrace's files.

A seed fixes the plan. Where each step falls among ntrace's own is up to the scheduler.
"""

import contextlib
import json
import os
import random
import re
import shlex
import shutil
import signal
import time
from dataclasses import dataclass
from pathlib import Path

from harness import SHUT, stat_fields, target, until
from oracle import judge
from recording import assert_true_of_file, compile_everything

JOB_CODE = 5
FOREIGN = b"another program's file\n"
STOPS = ["stop command", "stop file", "stop signal"]
REQUESTS = ["snapshot", "snapshot elsewhere", "mark"]
KILLS = ["kill front", "kill recorder", "kill guard"]
HARMS = [
    *(f"{how} {what}" for how in ("delete", "empty", "replace") for what in ("trace", "sidecar")),
    *(f"{how} {what}" for how in ("delete", "empty") for what in ("output", "state")),
    "stash trace",
    "replace output",
    "replace state",
    "delete runtime-socket",
    "replace runtime-socket",
    "delete port",
]


@dataclass
class Plan:
    mode: str
    flags: list
    runtime: str
    second_step: bool  # the job starts another .NET process after all the steps
    early: bool  # the steps begin while the runtime is still starting
    steps: list  # (seconds to wait first, what to do, a number from 0 to 1 to choose a file by)


def plan_for(seed):
    dice = random.Random(seed)
    mode = dice.choice(["launch", "launch", "detach", "attach", "port"])
    flags = dice.choice([[], [], ["--rotate-time=250ms"], ["--rotate-size=30KB"]])
    flags += ["--keep=2"] * (bool(flags) and dice.random() < 0.3)
    flags += ["--no-recovery"] * (dice.random() < 0.1)
    steps = dice.choices(HARMS, k=dice.choice([0, 1, 1, 2, 3]))
    steps += dice.choices(REQUESTS, k=dice.choice([0, 0, 1, 2]))
    steps += dice.choices(STOPS, k=dice.choice([0, 1, 1, 2]))
    has = {"kill front": mode != "detach", "kill guard": mode in ("launch", "detach")}
    steps += dice.choices([kill for kill in KILLS if has.get(kill, True)], k=dice.choice([0, 1]))
    dice.shuffle(steps)
    if "stash trace" in steps:
        steps.insert(dice.randint(steps.index("stash trace") + 1, len(steps)), "pop trace")
    return Plan(
        mode,
        flags,
        runtime=dice.choice(["10", "8", SHUT]),
        second_step=mode in ("launch", "detach") and dice.random() < 0.5,
        early=dice.random() < 0.2,
        steps=[(dice.uniform(0, dice.choice([0.01, 0.1, 0.3])), s, dice.random()) for s in steps],
    )


def untruth(trace, path):
    """Why a summary's entry is not true of the file `path`, by TraceEvent; None if it is."""
    verdict = judge(path) if path.is_file() else None
    is_ours = verdict and verdict["opens"] and verdict["pid"] == trace["pid"]
    if trace["status"] == "lost":
        return "it is there" if is_ours and verdict["events"] == trace["events"] else None
    if not verdict:
        return "there is no file"
    if verdict["opens"] and verdict["events"] and not is_ours:
        return "it is of another process"
    if trace["status"] == "truncated":
        if not b"Nettrace".startswith(path.read_bytes()[:8]) or not path.stat().st_size:
            return "it is no trace"
        return "it is whole" if is_ours and verdict["dc_end_complete"] else None
    try:
        assert_true_of_file(trace, path)
    except AssertionError as error:
        return str(error) or f"TraceEvent finds {verdict['events']} events"
    return None


class Round:
    def __init__(self, box, plan):
        self.box, self.plan = box, plan
        if plan.runtime == SHUT and any("rotate" in flag for flag in plan.flags):
            compile_everything(box)  # since a rotation renews the names session
        self.output, self.log = box / "out", box / "job.log"
        self.done = []  # the steps that found something to act on
        self.stopped_at = None  # the length of `done` when a stop may first have begun
        self.requests = []  # (the length of `done` then, the command that will report)
        self.versions = []  # (the length of `done` then, a trace's path, what it held before harm)
        self.foreign = set()  # paths at which the job has put a file of its own
        self.stash = None

    def job(self):
        def step(*scenario):
            command = shlex.join(map(str, target(*scenario, runtime=self.plan.runtime)))
            return f"{command}; echo code $?; "

        steps = step("work", "end") + step("exit") * self.plan.second_step
        return ["sh", "-c", f"exec >job.log 2>&1; {steps} exit {JOB_CODE}"]

    def wait_for_job(self):
        def ready():
            return self.log.exists() and re.search(r"ready (\d+)\n", self.log.read_text())

        return int(until(ready, "the job to start")[1])

    def start(self):
        box, mode = self.box, self.plan.mode
        flags = ["--session=s", "-o", "out/t.nettrace", "--summary=summary.json", "--stop-on-file"]
        if mode == "attach":
            box.start(*self.job())
            where = ["-p", self.wait_for_job()]
        elif mode == "port":
            where = ["--diagnostic-port=port", "--once"]
        else:
            where = ["--detach", "--log=ntrace.log"] * (mode == "detach") + ["--", *self.job()]
        self.front = box.start_ntrace("collect", *flags, *self.plan.flags, *where)
        if mode == "port":
            self.front.expect("is listening")
            box.start(*self.job(), env={"DOTNET_DiagnosticPorts": f"{box / 'port'},nosuspend"})
        until(lambda: self.log.exists() and any(box.state.glob("*.session")), "the session")
        if mode == "detach":
            self.front.finish()
        if not self.plan.early:
            self.wait_for_job()
            until(lambda: self.files("trace"), "the trace to begin")
            if mode != "detach":
                self.front.expect("tracing Target")

    def helper(self, name):
        """The id of the recorder or the guard; None if there is none."""
        found = [pid for pid, words in self.box.processes().items() if words[1:2] == [name]]
        return found[0] if found else None

    def files(self, kind):
        """Only those with content, since until then ntrace may rightly overwrite what it finds."""
        patterns = ["*.nettrace"] if kind == "trace" else ["*.names", "*.checkpoint"]
        found = []
        for path in sorted(path for pattern in patterns for path in self.output.glob(pattern)):
            with contextlib.suppress(OSError):
                found += [path] * bool(path.stat().st_size)
        return found

    @contextlib.contextmanager
    def recorder_paused(self):
        """So that we know what each file held at the moment of the harm."""

        def is_still():
            threads = Path(f"/proc/{pid}/task").glob("*")
            return all((stat_fields(f"{pid}/task/{t.name}") or "X")[0] in "TZX" for t in threads)

        pid = self.helper("recorder")
        with contextlib.suppress(ProcessLookupError, FileNotFoundError):
            if pid:
                os.kill(pid, signal.SIGSTOP)
                until(is_still, "the recorder to pause")
        yield
        with contextlib.suppress(ProcessLookupError):
            if pid:
                os.kill(pid, signal.SIGCONT)

    def victims(self, what, choice):
        box = self.box
        found = {
            "trace": self.files("trace"),
            "sidecar": self.files("sidecar"),
            "output": [self.output] * self.output.is_dir(),
            "state": [box.state] * box.state.is_dir(),
            "runtime-socket": sorted(box.tmp.glob("dotnet-diagnostic-*")),
            "port": sorted([*box.tmp.glob("ntrace-*.sock"), *box.dir.glob("port")]),
        }[what]
        # The newest file is the likeliest, since that is the one being written.
        return found[int(choice**0.5 * len(found)) :][:1]

    def remember(self, path):
        self.versions.append((len(self.done), path, path.read_bytes() if path.is_file() else None))
        self.foreign.discard(path)

    def harm(self, how, what, choice):
        if how == "pop":
            if not self.stash or not self.output.is_dir():
                return False
            path, content = self.stash
            self.remember(path)
            path.unlink(missing_ok=True)
            path.write_bytes(content)
            return True
        for path in self.victims(what, choice):
            for trace in {"trace": [path], "output": self.output.glob("*.nettrace")}.get(what, []):
                self.remember(trace)
            if how == "stash":
                self.stash = path, path.read_bytes()
            if path.is_dir():
                shutil.rmtree(path, ignore_errors=True)
            elif how != "empty":
                path.unlink(missing_ok=True)
            if how == "empty":
                path.mkdir(0o700, exist_ok=True) if what in ("output", "state") else os.truncate(
                    path, 0
                )
            if how == "replace" and not path.exists():
                path.write_bytes(FOREIGN)
                self.foreign |= {path} if what in ("trace", "output", "state") else set()
            return True
        return False

    def take_step(self, step, choice):
        """Returns whether there was anything to act on."""
        box, (verb, _, what) = self.box, step.partition(" ")
        if step in ("stop signal", "kill front"):
            if self.front.poll() is not None:
                return False
            self.front.send_signal(signal.SIGTERM if verb == "stop" else signal.SIGKILL)
        elif verb == "kill":
            if not (pid := self.helper(what)):
                return False
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        elif step == "stop file":
            (box / "ntrace.stop").touch()
        elif verb in ("stop", "snapshot", "mark"):
            words = (
                ["here"]
                if verb == "mark"
                else ["--json", *["-o", "copies/"] * (what == "elsewhere")]
            )
            self.requests.append((len(self.done), box.start_ntrace(verb, "s", *words)))
        else:
            with self.recorder_paused():
                return self.harm(verb, what, choice)
        return True

    def play(self):
        self.start()
        for pause, step, choice in self.plan.steps:
            time.sleep(pause)
            if self.take_step(step, choice):
                # A recorder that cannot make its next file stops by itself.
                if self.stopped_at is None and step in (*STOPS, "kill front", "replace output"):
                    self.stopped_at = len(self.done)
                self.done.append(step)
        print("done:", self.done)
        (self.box / "end").touch()
        if self.plan.mode in ("attach", "port"):
            until(lambda: "code" in self.log.read_text(), "the job to end")
        if self.plan.mode == "port" and "tracing" not in self.front.err:
            self.front.terminate()  # the job never found the port, so nothing else would end it
        for process in self.box.started:
            process.finish(None)
        until(lambda: not self.box.processes(), "every process to end")

    def check_job(self):
        is_launched = self.plan.mode in ("launch", "detach")
        log = self.log.read_text()
        whole = r"ready \d+\ndone\ncode 0\n" + r"code 0\n" * self.plan.second_step
        if is_launched and {"stop signal", "kill front"} & set(self.done):
            # These are meant to end it, with SIGTERM and at any point.
            assert re.fullmatch(r"(ready \d+\n)?(done\n)?(Terminated\n|code (0|143)\n)*", log), log
        else:
            assert re.fullmatch(whole, log), f"the job was harmed:\n{log}"
            if is_launched and "kill recorder" not in self.done:
                assert self.summary()["command_exit_code"] == JOB_CODE
                assert self.front.returncode == (JOB_CODE if self.plan.mode == "launch" else 0)
        for path in self.foreign:
            assert path.is_file() and path.read_bytes() == FOREIGN, f"{path} was the job's own"
        for process in self.box.started:
            crashed = process.returncode < 0 and -process.returncode not in (
                signal.SIGKILL,
                signal.SIGTERM,
            )
            assert not crashed, f"{process.args} died of signal {-process.returncode}"

    def summary(self):
        return json.loads((self.box / "summary.json").read_text())

    def check_traces(self, traces, asked_at):
        """Harm that came after the request may also have come after the answer."""
        for trace in traces:
            path = Path(trace["path"])
            is_harmed = any(harmed == path for _, harmed, _ in self.versions)
            if not is_harmed and not {"delete output", "empty output", "replace output"} & set(
                self.done
            ):
                assert trace["status"] in ("complete", "recovered"), trace
            if not (why := untruth(trace, path)):
                continue
            for when, harmed, content in self.versions:
                if harmed == path and asked_at is not None and when >= asked_at:
                    earlier = self.box.home / "earlier"
                    earlier.unlink(missing_ok=True)
                    if content is not None:
                        earlier.write_bytes(content)
                    if not untruth(trace, earlier):
                        break
            else:
                raise AssertionError(f"{trace} is not true: {why}")

    def check_names(self, traces):
        """Unless the names themselves were destroyed, or never had the time to arrive."""
        destroyed = {"empty sidecar", "replace output"} & set(self.done)
        for trace in traces:
            has_names = trace["status"] == "complete" or not (
                destroyed or self.plan.early or "--no-recovery" in self.plan.flags
            )
            if (
                has_names
                and trace["status"] in ("complete", "recovered")
                and not untruth(trace, Path(trace["path"]))
            ):
                verdict = judge(trace["path"])
                named = verdict["named_frames"]
                assert verdict["samples"] < 50 or named >= 0.9, f"{named:.0%} named: {trace}"

    def check_nothing_is_lost_needlessly(self, traces):
        """A file that ntrace holds open survives all but being emptied, or having no folder."""
        assert traces or self.plan.early, "nothing was recorded"
        is_held = not any("rotate" in flag for flag in self.plan.flags)
        late_harm = self.stopped_at is not None and {*HARMS, "pop trace"} & set(
            self.done[self.stopped_at :]
        )
        if is_held and not late_harm and not {"empty trace", "replace output"} & set(self.done):
            for trace in traces[:1]:
                assert trace["status"] in ("complete", "recovered"), trace

    def check_statuses(self):
        box = self.box
        for asked_at, request in self.requests:
            if request.out:
                answer = request.json
                self.check_traces(answer["traces"] if "traces" in answer else answer, asked_at)
        if (box / "summary.json").exists():
            self.check_traces(self.summary()["traces"], self.stopped_at)
            self.check_names(self.summary()["traces"])
            self.check_nothing_is_lost_needlessly(self.summary()["traces"])
        else:
            never_began = self.plan.early and self.front.returncode in (1, -signal.SIGKILL)
            assert "kill recorder" in self.done or never_began, "there is no summary"
        # A session that has ended answers for its files as they are now.
        if (late := box.ntrace("stop", "s", "--json", code=None)).out:
            self.check_traces(late.json["traces"], None)

    def check_repair(self):
        said = self.box.ntrace("repair", self.output, code=None).out
        for path, status in re.findall(r"^(\S+): (?:already )?(\w+),", said, re.M):
            verdict = judge(path)
            assert verdict["opens"], f"{path} is {status}, but: {verdict['error']}"
            assert verdict["sealed"] == (status == "recovered"), path

    def check_leftovers(self):
        left = [path for path in self.box.home.rglob("*") if path.is_socket()]
        if "kill recorder" not in self.done:
            left += self.box.home.rglob(".ntrace-*")
            left += [path for path in self.files("sidecar") if path.read_bytes() != FOREIGN]
        # A runtime that is terminated leaves its own.
        left = [path for path in left if not path.name.startswith("dotnet-diagnostic-")]
        assert not left, left


def run_round(box, seed):
    plan = plan_for(seed)
    print(plan)
    game = Round(box, plan)
    game.play()
    if (box / "summary.json").exists():
        print(game.summary())
    game.check_job()
    game.check_statuses()
    if "kill recorder" in game.done:
        game.check_repair()
    game.check_leftovers()
