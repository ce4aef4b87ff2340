"""What the recorder writes into the traces about the job: its processes, and their crashes."""

import os
import shlex
import shutil
import signal
import stat
from pathlib import Path

import pytest
from harness import ROOT, target, until
from oracle import assert_complete, events_of, judge
from recording import (
    Recording,
    assert_true_of_file,
    keep_threads,
    read_summary,
    record_more,
    status,
)

AOT = ROOT / "out/dotnet/publish/Aot/release/Aot"
SINGLE_FILE = ROOT / "out/dotnet/publish/SingleFile/release/SingleFile"
RUNNING, UNKNOWN, EXITED, SIGNALLED = range(4)
IS_TRACED_HERE, IS_DOTNET = 1, 2
# Older kernels tell the exit status of a process to its parent alone.
TELLS_ENDINGS = tuple(map(int, os.uname().release.split("-")[0].split(".")[:2])) >= (6, 15)


def own_events(path, name):
    """As TraceEvent reads them, with numbers as numbers."""
    payloads = [e["payload"] for e in events_of(path, "ntrace") if e["name"] == name]
    return [
        {k: int(str(v).replace(",", "")) if k not in TEXTS else v for k, v in payload.items()}
        for payload in payloads
    ]


TEXTS = {"Name", "CommandLine", "Signal", "ExceptionType", "Note", "Module", "Method", "File"}


def processes(path):
    """The latest word on each, by name."""
    return {process["Name"]: process for process in own_events(path, "Process")}


def assert_ending(process, ending, code):
    allowed = [(ending, code)] + [(UNKNOWN, 0)] * (not TELLS_ENDINGS)
    assert (process["Ending"], process["Code"]) in allowed


def test_a_trace_tells_of_its_process_its_ancestors_and_those_that_have_ended(box):
    app = shlex.join(map(str, target("work", "end")))
    helper = "python3 -c 'import sys; sys.stdin.read(); sys.exit(7)' 'with spaces' < input"
    os.mkfifo(box / "input")
    script = f"{helper} & {app}; true"
    front = box.start_ntrace("collect", "--session=s", "-o", "t.nettrace", "--", "sh", "-c", script)
    with open(box / "input", "w"):
        pid = front.ready()
        record_more(box, 3000)
    record_more(box, 3000)
    (box / "end").touch()
    front.finish()
    assert assert_complete(box / "t.nettrace")["time_inversions"] == 0
    found = processes(box / "t.nettrace")
    own, shell = found["Target"], found["sh"]
    [python] = [process for name, process in found.items() if name.startswith("python")]
    assert own["Pid"] == pid and own["ParentPid"] == python["ParentPid"] == shell["Pid"]
    assert own["Flags"] & 3 == IS_TRACED_HERE | IS_DOTNET and python["Flags"] & 3 == 0
    assert '"with spaces"' in python["CommandLine"].replace("'", '"')
    assert_ending(python, EXITED, 7)
    assert_ending(own, EXITED, 0)
    assert shell["StartMs"] <= own["StartMs"] < python["EndMs"] < own["EndMs"]
    assert own["CpuNs"] > 20e6 and 10e6 < own["Bytes"] <= own["PeakBytes"] < 1e9


@pytest.mark.parametrize("mode", ["launch", "attach"])
def test_a_kill_is_told_from_a_stop(box, mode):
    run = Recording(box, mode).flowing()
    box.ntrace("snapshot", "-o", "before.nettrace")
    os.kill(run.pid, signal.SIGKILL)
    run.front.finish(None)
    assert processes(box / "before.nettrace")["Target"]["Ending"] == RUNNING
    assert_ending(processes(run.trace)["Target"], SIGNALLED, signal.SIGKILL)
    assert_true_of_file(read_summary(box)["traces"][0])


def line_of(text, file="Recording.cs"):
    lines = (ROOT / "tests/apps/Target" / file).read_text().splitlines()
    [number] = [n for n, line in enumerate(lines, 1) if text in line]
    return number


def crash(box, how, *flags, **options):
    keep_threads(box)
    run = Recording(box, "launch", *flags, scenario=("crash", how, "now"), **options).flowing()
    (box / "now").touch()
    run.front.finish(134)
    assert_true_of_file(read_summary(box)["traces"][0])
    return run


@pytest.mark.heavy
@pytest.mark.parametrize("runtime", ["8", "10"])
def test_a_crash_report_goes_into_the_trace_with_its_lines(box, runtime):
    flags = "--crash-reports", "-o", "100% odd/t.nettrace"
    run = crash(box, "throw", *flags, runtime=runtime)
    assert "createdump" not in run.front.out + run.front.err
    trace = read_summary(box)["traces"][0]["path"]
    [report] = own_events(trace, "Crash")
    assert (report["ExceptionType"], report["Note"]) == ("System.InvalidOperationException", "")
    frame = next(f for f in own_events(trace, "CrashFrame") if f["Module"] == "Target.dll")
    assert frame["Method"].startswith("Program.Crash(") and frame["File"].endswith("Recording.cs")
    assert frame["Line"] == line_of('new InvalidOperationException("as asked");')
    assert not list(box.dir.rglob("*.dmp"))


@pytest.mark.heavy
def test_a_line_that_may_be_the_one_after_the_throw_is_marked(box):
    """.NET 8 gives the place after it, and only a `throw new` of that type leaves no doubt."""
    flags = "--crash-reports", "--profile=dotnet-sampled-thread-time"
    crash(box, "throw-variable", *flags, runtime="8")
    [diagnosis] = box.ntrace("report", "t.nettrace", "--json").json["diagnoses"]
    source = diagnosis["source"]
    assert (source["line"], source["approximate"]) == (line_of("throw failure;") + 2, True)


@pytest.mark.heavy
def test_the_writer_of_a_report_or_a_dump_that_does_not_end_is_ended(box):
    """Stand-ins for the runtime's reporter, which takes minutes over some stack overflows, and for
    the copy of a single-file app that is stuck after its dump. Both wait at once."""
    shutil.copy("/bin/sh", box / "createdump")
    os.mkfifo(box / "never")
    writers = {
        "--crash-reports": './createdump -c "read line < never" "$COMPlus_DbgMiniDumpName"',
        "--dump-on=crash": 'touch "${COMPlus_DbgMiniDumpName%"%p.dmp"}$$.dmp"; (read line < never)',
    }
    fronts = [
        box.start_ntrace("collect", flag, "--", "sh", "-c", f'{script}; echo "code $?"')
        for flag, script in writers.items()
    ]
    for front, what in zip(fronts, ["report", "dump"], strict=True):
        assert "code 137" in front.finish().out
        assert f"the writer of its {what} was ended after 20 s" in front.err


def test_a_damaged_crash_report_costs_only_a_note(box):
    run = Recording(box, "launch", "--crash-reports").flowing()
    environment = Path(f"/proc/{run.pid}/environ").read_text().split("\0")
    [pattern] = [line.split("=", 1)[1] for line in environment if "DbgMiniDumpName" in line]
    Path(pattern.replace("%p", str(run.pid)) + ".crashreport.json").write_text('{"payload": {"thr')
    os.kill(run.pid, signal.SIGKILL)
    run.front.finish(137)
    assert "it is damaged" in own_events(run.trace, "Crash")[0]["Note"]
    assert judge(run.trace)["samples"] > 0


def test_the_users_own_crash_settings_win(box):
    mine = {"DOTNET_DbgEnableMiniDump": "0"}
    said = box.ntrace("collect", "--crash-reports", "--", "env", env=mine)
    assert [line for line in said.out.splitlines() if "Dbg" in line or "Crash" in line] == [
        "DOTNET_DbgEnableMiniDump=0"
    ]
    assert "your DOTNET_Dbg* settings" in said.err


def assert_private_dump(dump, condition, pid):
    path = Path(dump["path"])
    assert (dump["condition"], dump["pid"]) == (condition, pid) and dump["time"].endswith("Z")
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    with path.open("rb") as file:
        assert file.read(4) == b"\x7fELF"


@pytest.mark.heavy
def test_dump_on_a_condition_and_record_on(box):
    run = Recording(
        box, "launch", "--dump-on=exception=IOException", "--keep-on=failure", scenario=["mishaps"]
    ).flowing()
    (box / "io").touch()
    until(lambda: (box / "t.dmp").exists())
    record_more(box)
    assert status(box)["state"] == "recording"
    box.ntrace("stop")
    (box / "end").touch()
    assert "t.dmp: a dump" in run.front.finish().err
    [dump] = read_summary(box)["dumps"]
    assert_private_dump(dump, "exception", run.pid)
    assert assert_complete(run.trace)["marks"][0]["label"] == "exception: System.IO.IOException"


@pytest.mark.heavy
@pytest.mark.parametrize("program", ["6", "10", "single file"])
def test_dump_on_crash(box, program):
    host = [SINGLE_FILE] if program == "single file" else target(runtime=program)
    (box / "now").touch()
    flags = "--dump-on=crash", "--summary=summary.json"
    front = box.ntrace("collect", *flags, "--", *host, "crash", "failfast", "now", code=134)
    [dump] = read_summary(box)["dumps"]
    assert_private_dump(dump, "crash", front.ready())


def test_a_crash_that_leaves_no_dump_gets_the_reason(box):
    front = box.start_ntrace("collect", "--dump-on=crash", "--", AOT)
    pid = front.ready()
    front.expect("tracing")
    os.kill(pid, signal.SIGABRT)
    assert f"process {pid} left no dump: " in front.finish(134).err


@pytest.mark.heavy
def test_crash_reports_leave_nothing_after_a_pass_and_say_what_they_displace(box):
    (box / "now").touch()
    crash_6 = shlex.join(map(str, target("crash", "failfast", "now", runtime="6")))
    own = shlex.join(["env", "DOTNET_DbgMiniDumpName=own.dmp", *map(str, target("exit"))])
    flags = "--crash-reports", "--keep-on=failure", "-o", "traces/"
    front = box.ntrace("collect", *flags, "--", "sh", "-c", f"{crash_6}; ls traces; {own}")
    assert ".dmp.crashreport.json" in front.out and list((box / "traces").iterdir()) == []
    assert "the job asks for crash dumps of Target" in front.err


@pytest.mark.parametrize(
    "flags, cause",
    [
        (["--stop-on=crash", "--", "true"], "crash is only for --dump-on"),
        (["--dump-on=crash", "-p", 1], "needs a command"),
        (["--preset=ci", "-p", 1], "--preset ci needs a command"),
        (["--stop-on=hang=10ms", "--", "true"], "hang takes a time of 1.0s or more"),
    ],
)
def test_what_cannot_work_is_refused(box, flags, cause):
    assert cause in box.ntrace("collect", *flags, code=3).err
