"""Runs ntrace and .NET programs for a test, in a folder of its own, and ends what it started."""

import contextlib
import json
import os
import platform
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SHARED = ROOT.parent / "shared"
TOOLS = Path(os.environ.get("NTRACE_TOOLS", Path.home() / ".cache/ntrace"))
NTRACE = Path(os.environ.get("NTRACE", ROOT / "out/release/ntrace")).resolve()
# A sanitized program takes seven times as long to start, so another may ask how far a test has got.
NTRACE_FOR_POLLS = Path(os.environ.get("NTRACE_FOR_POLLS", NTRACE)).resolve()
WITHOUT_PERF = NTRACE.parent / "tests/without_perf"
SANITIZED = NTRACE.parent.name == "sanitize"
TARGET = ROOT / "out/dotnet/bin/Target/release/Target.dll"
DOTNET_TRACE = TOOLS / "dotnet-trace-10.0.750501/dotnet-trace"
PWSH = TOOLS / "powershell-7.6.10/pwsh"
DOTNET = {
    "3.1": TOOLS / "dotnet-3.1.32/dotnet",
    "6": TOOLS / "dotnet-6.0.36/dotnet",
    "8": TOOLS / "dotnet-8.0.31/dotnet",
    "10": Path(shutil.which("dotnet") or "dotnet"),
    "11": TOOLS / "dotnet-11.0.0/dotnet",
}
SHUT = "6"  # a runtime whose memory ntrace does not read, so that its names go to sidecars
# For tests in which the SDK is only a tool. It ends too soon to gain by compiling its code again,
# which takes a quarter of its CPU time. The delay is a minute, in hexadecimal.
QUICK_SDK = {"DOTNET_TC_CallCountingDelayMs": "ea60", "RunAnalyzers": "false"}
CPU = {"x86_64": "x64", "aarch64": "arm64"}.get(platform.machine())  # as .NET calls it, on Linux
TEMPORARY = "/tmp" if os.name == "posix" else os.environ.get("RUNNER_TEMP")
PATIENCE = 120  # seconds; only a hang ever takes this long

# `nohup` and `&` make us ignore signals, which every program under test would inherit. A handler
# that does nothing is just as deaf, but exec turns it into the default action.
for _number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT) if os.name == "posix" else ():
    if signal.getsignal(_number) == signal.SIG_IGN:
        signal.signal(_number, lambda *_: None)


def target(*args, runtime="10"):
    """The command line of a scenario in tests/apps/Target."""
    return [DOTNET[runtime], TARGET, *args]


def until(condition, what="a condition"):
    """Returns the first true result of `condition`. To save CPU, long waits look less often, and
    all the more if a look is costly, as when it runs a program."""
    start = began = time.monotonic()
    while not (result := condition()):
        waited, cost = time.monotonic() - start, time.monotonic() - began
        assert waited < PATIENCE, f"gave up waiting for {what}"
        time.sleep(min(0.01 + waited / 10, 0.05 + 4 * cost, 0.25))
        began = time.monotonic()
    return result


def stat_fields(pid):
    """/proc/PID/stat from the state on; None once the process is gone."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()
    except (OSError, IndexError):
        return None


def alive(pid):
    """Its first thread can be a zombie while others still hold its files open."""
    fields = stat_fields(pid)
    return fields is not None and (fields[0] != "Z" or int(fields[17]) > 1)


class Process(subprocess.Popen):
    """A process whose output goes to files, which can be read while it runs."""

    def __init__(self, command, logs, **options):
        self.logs = [logs.with_suffix(".out"), logs.with_suffix(".err")]
        with open(self.logs[0], "wb") as out, open(self.logs[1], "wb") as err:
            defaults = dict(stdin=subprocess.DEVNULL, stdout=out, stderr=err)
            super().__init__(
                [os.fspath(w) if isinstance(w, Path) else str(w) for w in command],
                **{**defaults, "start_new_session": True, **options},
            )

    @property
    def out(self):
        return self.logs[0].read_bytes().decode(errors="replace")

    @property
    def err(self):
        return self.logs[1].read_bytes().decode(errors="replace")

    @property
    def json(self):
        return json.loads(self.logs[0].read_bytes().decode())

    def expect(self, pattern):
        """Waits until either stream matches, and returns the match."""

        def found():
            ended = self.poll() is not None
            match = re.search(pattern, self.out + self.err)
            assert match or not ended, f"it ended without {pattern!r}:\n{self.out}{self.err}"
            return match

        return until(found, repr(pattern))

    def ready(self):
        """Waits for a Target scenario to reach its work, and returns its process id."""
        return int(self.expect(r"ready (\d+)\r?\n")[1])

    def finish(self, code=0):
        """Waits for the exit, and checks its code unless that is None."""
        self.wait(PATIENCE)
        assert code in (None, self.returncode), (
            f"exit code {self.returncode}, not {code}:\n{self.out[-4000:]}{self.err[-4000:]}"
        )
        return self


class Sandbox:
    """One test's working folder (`box / "name"`), TMPDIR and NTRACE_STATE_DIR."""

    def __init__(self):
        # Short, because socket paths end at 107 bytes.
        self.home = Path(tempfile.mkdtemp(prefix="nt", dir=TEMPORARY)).resolve()
        self.home.chmod(0o711)  # a job's port is not put where other users cannot reach it
        self.dir, self.tmp, self.state = (self.home / name for name in ("work", "tmp", "state"))
        for folder in self.dir, self.tmp, self.home / "logs":
            folder.mkdir()
        reports = f"log_path={self.home}/logs/sanitizer"
        self.env = {
            **{k: v for k, v in os.environ.items() if k != "DOTNET_DiagnosticPorts"},
            "TMPDIR": str(self.tmp),
            "NTRACE_STATE_DIR": str(self.state),
            "NTRACE_TEST_SANDBOX": str(self.home),
            "ASAN_OPTIONS": reports,
            "UBSAN_OPTIONS": reports,
        }
        self.started = []

    def __truediv__(self, name):
        return self.dir / name

    def start(self, *command, env=None, **options):
        logs = self.home / "logs" / str(len(self.started))
        options = {"cwd": self.dir, "env": {**self.env, **(env or {})}, **options}
        self.started.append(Process(command, logs, **options))
        return self.started[-1]

    def run(self, *command, code=0, **options):
        return self.start(*command, **options).finish(code)

    def target_of_its_own_name(self, *args):
        """For `-n`, which also sees other tests' processes. Returns the name and the command."""
        name = f"App {self.home.name}"
        for ending in ".dll", ".runtimeconfig.json":
            # A second call fails, where it would empty a file that a runtime has mapped.
            with open(self / (name + ending), "xb") as copy:
                copy.write(TARGET.with_suffix(ending).read_bytes())
        return name, ["dotnet", name + ".dll", *args]

    def start_ntrace(self, *args, **options):
        return self.start(NTRACE, *args, **options)

    def ntrace(self, *args, code=0, **options):
        return self.start_ntrace(*args, **options).finish(code)

    def processes(self):
        """{pid: arguments} of all that descends from this sandbox, known by its environment."""
        mark = f"NTRACE_TEST_SANDBOX={self.home}".encode()
        if sys.platform != "linux":
            return self._processes_without_proc()
        found = {}
        for entry in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if mark in (entry / "environ").read_bytes().split(b"\0"):
                    words = os.fsdecode((entry / "cmdline").read_bytes())
                    found[int(entry.name)] = words.split("\0")[:-1]
        return found

    def _processes_without_proc(self):
        import psutil

        return {
            each.pid: each.info["cmdline"]
            for each in psutil.process_iter(["environ", "cmdline"])
            if (each.info["environ"] or {}).get("NTRACE_TEST_SANDBOX") == str(self.home)
        }

    def ahead_of_timer(self, prepare, seconds=2):
        """For a timer that is to fire once something else has happened. `prepare(seconds)` starts
        the timer, and waits for that. If it was too slow to be sure of the order, as on a loaded
        machine, all begins again with twice the time. Returns what `prepare` returns."""
        while True:
            start = time.monotonic()
            try:
                result = prepare(seconds)
                if time.monotonic() - start < seconds:
                    return result
            except AssertionError:
                if time.monotonic() - start < seconds or seconds > PATIENCE / 4:
                    raise
            self._end_processes()
            for folder in self.dir, self.tmp:
                shutil.rmtree(folder)
                folder.mkdir()
            shutil.rmtree(self.state, ignore_errors=True)
            seconds *= 2

    def _end_processes(self):
        def all_ended():
            left = self.processes()
            for pid in left:
                with contextlib.suppress(OSError):  # on Windows, of any kind if it has just gone
                    os.kill(pid, 9)
            return not left

        until(all_ended, "the test's processes to end")

    def close(self):
        self._end_processes()
        for process in self.started:
            process.kill()
            process.wait()
            if process.err:
                print(f"$ {' '.join(process.args)[:500]}\n{process.err[-3000:]}")
        reports = [path.read_text() for path in (self.home / "logs").glob("sanitizer*")]
        shutil.rmtree(self.home, ignore_errors=True)
        # A process killed during its exit-time leak check leaves a notice that is no finding.
        findings = [
            text for text in reports if re.search(r"ERROR: \w+Sanitizer|runtime error", text)
        ]
        assert not findings, "\n".join(findings)
