"""A recording of a real runtime, in any of the three modes, and what tests ask of one."""

import contextlib
import fcntl
import json
import os
import pty
import re
import shutil
import signal
import struct
import tempfile
import termios
import threading
from pathlib import Path

from harness import NTRACE, NTRACE_FOR_POLLS, alive, stat_fields, target, until
from oracle import assert_complete, events_of, has_read_names, judge

MODES = ["attach", "launch", "port"]
NUMBERS = "Target-Numbers"


def sessions(box):
    return box.ntrace("sessions", "--json").json


def status(box, name="s"):
    def found():
        listed = box.run(NTRACE_FOR_POLLS, "sessions", "--json").json
        return [session for session in listed if session["session"] == name]

    return until(found, "the session")[0]


def record_more(box, events=1500, name="s"):
    """Waits for that many more events: with the default profile, some 300 samples. The runtime's
    next flush does not count, since it has the past. The events need not be on disk yet."""
    for step in 1, events:
        goal = status(box, name)["events"] + step
        until(lambda goal=goal: status(box, name)["events"] >= goal, "events")


def await_report(box, text, trace="t.nettrace"):
    """Waits until a live trace, if all were killed now, would be repaired to one whose report has
    `text`. Samples and names come in different streams, so no count of events tells that."""
    trace = box / trace

    def would_report():
        copies = Path(tempfile.mkdtemp(dir=box.home))
        for path in trace.parent.glob(f"{trace.name}*"):
            with contextlib.suppress(FileNotFoundError):  # a sidecar that has been renewed
                shutil.copy(path, copies)
        box.ntrace("repair", copies, code=None)
        return text in box.ntrace("report", copies / trace.name, code=None).out

    until(would_report, f"a report of {text}")


def read_summary(box, name="summary.json"):
    until((box / name).exists, "the summary")
    return json.loads((box / name).read_text())


def numbers_in(path):
    return [int(e["payload"]["value"]) for e in events_of(path, NUMBERS) if e["name"] == "Number"]


def descendants(pid):
    files = Path(f"/proc/{pid}/task").glob("*/children")
    children = [int(child) for file in files for child in file.read_text().split()]
    return children + [below for child in children for below in descendants(child)]


def freeze(pid):
    os.kill(pid, signal.SIGSTOP)
    threads = Path(f"/proc/{pid}/task")
    until(lambda: all(stat_fields(f"{pid}/task/{t.name}")[0] == "T" for t in threads.iterdir()))


def resident_kb(pid, field="VmHWM"):
    return int(re.search(rf"{field}:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1])


def compile_once(box):
    """For a short file that ends in a kill, which takes the names of the latest recompilations."""
    box.env["DOTNET_TieredCompilation"] = "0"


def compile_everything(box):
    """For names that come from a rundown. Up to .NET 10 that omits precompiled stubs, such as the
    one in which the socket thread waits, as test_readings.py shows."""
    box.env["DOTNET_ReadyToRun"] = "0"


def keep_threads(box):
    """.NET 8's crash reporter gives up if a thread ends meanwhile, as an idle compiler's does."""
    box.env["DOTNET_TC_BackgroundWorkerTimeoutMs"] = "FFFFFF"


def on_small_disk(box, size, *command):
    """Runs with a tmpfs on disk/, and afterwards copies what it holds to copy/."""
    (box / "disk").mkdir()
    script = f'mount -t tmpfs -o size={size} none disk; "$@"; code=$?; cp -r disk copy; exit $code'
    return box.start("unshare", "-rm", "sh", "-c", script, "-", *command)


def assert_nothing_left(box):
    """No process of ntrace's, and no socket, sidecar or temporary file."""
    until(lambda: all(a[:1] != [str(NTRACE)] for a in box.processes().values()), "ntrace to end")
    patterns = "ntrace-*.sock", "*.names", "*.checkpoint", ".ntrace-*"
    left = [path for pattern in patterns for path in box.home.rglob(pattern)]
    assert not left, left


def assert_has_work(verdict):
    assert any("Program.WorkUntil" in name for name in verdict["methods"])


def assert_true_of_file(trace, copy=None):
    """A summary's entry against the file, or a copy of it, as TraceEvent reads that."""
    path = copy or trace["path"]
    verdict = judge(path)
    assert trace["bytes"] == Path(path).stat().st_size
    if trace["status"] == "truncated":
        is_whole = verdict["opens"] and (verdict["sealed"] or verdict["dc_end_complete"])
        assert not is_whole, f"{path} is not truncated"
        return
    assert verdict["opens"], verdict["error"]
    assert verdict["sealed"] == (trace["status"] == "recovered")
    was_cut_while_starting = ".0001." in str(trace.get("path")) and not verdict["samples"]
    if trace["status"] != "recovered" and not (
        verdict["dc_end_complete"] or was_cut_while_starting
    ):
        kinds = [e["payload"].get("Kinds") for e in events_of(path, "ntrace")]
        assert "on-demand" in kinds or has_read_names(path), f"{path}: no names"
    assert trace["events"] == verdict["events"]


class Terminal:
    """A pseudo-terminal. `options` make it a new process's controlling one."""

    def __init__(self):
        self.master, self.slave = pty.openpty()
        fcntl.ioctl(self.slave, termios.TIOCSWINSZ, struct.pack("4H", 24, 200, 0, 0))
        self.screen = ""
        self.options = dict(stdin=self.slave, stdout=self.slave, stderr=self.slave)
        self.options["preexec_fn"] = lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0)
        threading.Thread(target=self.watch, daemon=True).start()

    def watch(self):
        with contextlib.suppress(OSError):
            while data := os.read(self.master, 65536):
                self.screen += data.decode(errors="replace")
        os.close(self.master)

    def type(self, keys):
        os.write(self.master, keys.encode())

    def expect(self, pattern):
        try:
            return until(lambda: re.search(pattern, self.screen), repr(pattern))
        finally:
            print(repr(self.screen[-2000:]))


class Recording:
    """Session "s" of a scenario, into t.nettrace and summary.json, once the scenario is at work."""

    def __init__(self, box, mode, *flags, scenario=("work", "end"), runtime="10", **options):
        self.box, self.mode, self.trace = box, mode, box / "t.nettrace"
        terminal, prefix = options.pop("terminal", None), options.pop("prefix", ())
        command, self.app = target(*scenario, runtime=runtime), None
        if mode == "attach":
            self.app = box.start(*command)
            where = ["-p", self.app.ready()]
        else:
            where = ["--", *command] if mode == "launch" else ["--diagnostic-port", "port"]
        flags = "--session", "s", "-o", self.trace, "--summary", "summary.json", *flags
        options.update(terminal.options if terminal else {})
        self.front = box.start(*prefix, NTRACE, "collect", *flags, *where, **options)
        self.output = terminal or self.front
        if mode == "port":
            self.output.expect("is listening")
            self.app = box.start(*command, env={"DOTNET_DiagnosticPorts": str(box / "port")})
        self.pid = int((self.app or self.output).expect(r"ready (\d+)\r?\n")[1])
        if "--preset=ci" not in flags:
            self.output.expect("tracing Target")

    def flowing(self):
        record_more(self.box)
        return self

    def assert_stopped(self, reason, code=0, survives=None):
        """The trace is complete, for that reason; a launched app lives on only if `survives`."""
        if survives and self.mode == "launch":
            assert_complete(read_summary(self.box)["traces"][0]["path"])
            assert alive(self.pid)
            (self.box / "end").touch()
        self.front.finish(code if self.mode == "launch" or code < 0 else 0)
        summary = read_summary(self.box)
        assert summary["stop_reason"] == reason
        [trace] = summary["traces"]
        assert (trace["status"], trace["pid"]) == ("complete", self.pid)
        assert_true_of_file(trace)
        verdict = assert_complete(self.trace)
        assert verdict["samples"] > 0
        if self.app:
            assert reason == "exit" or alive(self.pid)
            (self.box / "end").touch()
            self.app.finish()
        until(lambda: not alive(self.pid), "the app to end")
        assert_nothing_left(self.box)
        assert not (self.box / "port").exists()
        return verdict
