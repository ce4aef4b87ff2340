"""ntrace.exe against .NET for Windows. TraceEvent judges every trace."""

import re
import subprocess

import pytest
from harness import until
from oracle import assert_complete, assert_recovered, judge
from scenes import assert_shows_work, await_samples
from windows import CLOSE, CTRL_BREAK, CTRL_C, ENDED_BY_CTRL_C, RUNTIMES, WINCTL, dos, target

every_runtime = pytest.mark.parametrize("runtime", RUNTIMES)


def attach(win, *flags, runtime="10", **options):
    app = win.start(*target("work", "end", runtime=runtime))
    app.windows_pid = app.ready()
    front = win.start_front("-p", app.windows_pid, *flags, **options)
    front.expect("has started")
    await_samples(win / "t.nettrace")
    return app, front


def launch(win, *flags, scenario="work"):
    front = win.start_front(*flags, "--", *target(scenario, "end", "5"))
    front.command_pid = front.ready()
    await_samples(win / "t.nettrace")
    return front


def check(win, reason, status="complete"):
    until((win / "summary.json").exists, "the summary")
    summary = win.summary()
    assert summary["stop_reason"] == reason
    assert [trace["status"] for trace in summary["traces"]] == [status]
    accept = assert_complete if status == "complete" else assert_recovered
    return assert_shows_work(accept(win.local(summary["traces"][0]["path"])))


def release(win, process, code):
    """Shows that the scenario came through unharmed."""
    assert process.poll() is None
    (win / "end").touch()
    assert "done" in process.finish(code).out


@every_runtime
def test_ps_attach_and_stop(win, runtime):
    app, front = attach(win, runtime=runtime)
    listed = {entry["pid"]: entry for entry in win.ntrace("ps", "--json").json}
    assert listed[app.windows_pid]["name"] == "Target"
    assert "work end" in listed[app.windows_pid]["command"]
    assert [entry["session"] for entry in win.ntrace("sessions", "--json").json] == ["s"]
    assert win.ntrace("stop", "s", "--json").json == win.summary()
    front.finish()
    assert check(win, "command")["pid"] == app.windows_pid
    release(win, app, 0)


@every_runtime
def test_launch_traces_a_child_too(win, runtime):
    child = target("exit", "7", runtime=runtime)
    command = target("run-child", *child, runtime=runtime)
    win.ntrace("collect", "-o", "out\\", "--summary", "summary.json", "--", *command, code=7)
    traces = win.summary()["traces"]
    assert len({assert_complete(win.local(trace["path"]))["pid"] for trace in traces}) == 2


def test_batch_file_with_long_and_foreign_paths(win):
    folder = "\\".join(["données 日本" + "x" * 90] * 3)
    (win / "büild it.cmd").write_text('@"{}" "{}" %*\n'.format(*target()))
    (win / "é & ü").touch()
    flags = ["-o", folder + "\\trace é.nettrace", "--summary", "summary.json"]
    win.ntrace("collect", *flags, "--", "büild it", "work", "é & ü", "3", code=3)
    [trace] = win.summary()["traces"]
    assert trace["path"] == dos(win / folder / "trace é.nettrace")
    assert_complete(win.local(trace["path"]))


def test_exit_code_keeps_32_bits(win):
    front = win.start_front("--", *target("exit", "-532462766")).finish(None)
    assert f"exit code {0xE0434352}" in front.err
    assert win.summary()["command_exit_code"] == 0xE0434352
    assert_complete(win / "t.nettrace")


def test_what_cannot_start_says_why(win):
    assert "at 12:30" in win.ntrace("collect", "-o", "at 12:30", "--", *target("exit"), code=2).err
    assert "no-such-tool" in win.ntrace("collect", "--", "no-such-tool", code=127).err
    assert "999996" in win.ntrace("collect", "-p", "999996", code=1).err


@pytest.mark.parametrize("prefix", ["", "\\\\.\\pipe\\"])
def test_listening_port(win, prefix):
    name = f"pört-{win.home.name}"
    flags = ["--detach", "--session", "s", "-o", "t.nettrace", "--summary", "summary.json"]
    win.ntrace("collect", *flags, "--diagnostic-port", prefix + name)
    variables = dict(re.findall(r"(\w+)=(.*?)\r?\n", win.ntrace("env", "s").out))
    assert variables["DOTNET_DiagnosticPorts"] == f"{name},nosuspend"
    app = win.start(*target("work", "end"), env=variables)
    app.ready()
    await_samples(win / "t.nettrace")
    win.ntrace("stop")
    win.ntrace("wait", "s")
    check(win, "command")
    release(win, app, 0)


@pytest.mark.parametrize("event", [CTRL_C, CTRL_BREAK, CLOSE], ids=["c", "break", "close"])
def test_console_event_while_attached(win, event):
    app, front = attach(win)
    win.winctl("event", front.windows_pid, event)
    front.finish()
    check(win, "signal")
    release(win, app, 0)


def test_ctrl_c_ends_the_command_after_the_rundown(win):
    front = launch(win)
    win.winctl("event", front.windows_pid, CTRL_C)
    assert f"exit code {ENDED_BY_CTRL_C}" in front.finish(None).err and "done" not in front.out
    check(win, "signal")


def test_ctrl_break_that_reaches_the_command_first(win):
    front = launch(win, scenario="work-unshielded")
    win.winctl("event", front.command_pid, CTRL_BREAK)
    front.finish(None)
    check(win, "exit", "recovered")


def test_closing_console_under_a_launch(win):
    front = launch(win, scenario="work-unshielded")
    win.winctl("event", front.windows_pid, CLOSE)
    front.expect("t.nettrace: complete")
    win.winctl("event", front.command_pid, CLOSE)
    front.finish(None)
    check(win, "signal")


def test_newline(win):
    app, front = attach(win, stdin=subprocess.PIPE)
    front.communicate(b"\r\n")
    front.finish()
    check(win, "newline")
    release(win, app, 0)


def test_duration_cuts_the_command_short(win):
    def start(seconds):
        front = win.start_front("--duration", f"{seconds}s", "--", *target("work"))
        front.ready()
        return front

    win.ahead_of_timer(start, seconds=4).finish(124)
    assert win.summary()["stop_reason"] == "duration"
    assert_complete(win / "t.nettrace")


def test_stop_file(win):
    front = launch(win, "--stop-on-file", "later\\stop")
    (win / "later").mkdir()
    (win / "later/stop").touch()
    check(win, "stop-file")
    release(win, front, 5)


@pytest.mark.parametrize("prefix", ["", "Local\\", "Global\\"])
def test_named_event_set_by_another_program(win, prefix):
    name = prefix + win.home.name
    front = launch(win, "--stop-on-event", name)
    win.run(*target("set-event", name))
    check(win, "named-event")
    release(win, front, 5)


def test_named_event_through_stop(win):
    front = launch(win, "--stop-on-event", win.home.name)
    win.ntrace("stop", "--event", win.home.name)
    check(win, "named-event")
    release(win, front, 5)


def test_terminating_the_front_and_its_descendants(win):
    front = launch(win)
    win.winctl("kill", front.windows_pid)
    front.finish(1)
    check(win, "killed")


@every_runtime
def test_killed_target_keeps_its_names(win, runtime):
    app, front = attach(win, runtime=runtime)
    win.winctl("kill-one", app.windows_pid)
    front.finish()
    check(win, "exit", "recovered")


def test_detached_command_writes_to_its_log(win):
    flags = ["--session", "s", "-o", "t.nettrace", "--summary", "summary.json", "--log", "log"]
    command = target("work", "end", "5")
    front = win.start_ntrace("collect", "--detach", *flags, "--", *command, stdout=subprocess.PIPE)
    assert front.communicate()[0].split() == [b"s"], "and nobody else holds the pipe open"
    until(lambda: b"ready" in (win / "log").read_bytes(), "the log")
    await_samples(win / "t.nettrace")
    (win / "end").touch()
    win.ntrace("wait", "s", code=5)
    check(win, "exit")


def test_a_command_can_leave_crash_dumps_and_write_its_log_as_git_bash_does(win):
    (win / "log").write_bytes(b"earlier\r\n")
    win.ntrace("collect", "--log", "log", "--", dos(WINCTL), "inherited")
    earlier, mode, access = (win / "log").read_text().splitlines()
    assert (earlier, access) == ("earlier", "may write")
    # Wine passes no error mode on, so only Windows itself can fail this.
    assert mode == win.winctl("inherited").out.splitlines()[0]


def test_marks_snapshot_and_conversion(win):
    front = launch(win, "--format", "speedscope")
    win.ntrace("mark", "s", "halfway é")
    await_samples(win / "t.nettrace")
    win.ntrace("snapshot", "s", "-o", "copy.nettrace")
    assert_shows_work(assert_complete(win / "copy.nettrace"))
    release(win, front, 5)
    assert [mark["label"] for mark in check(win, "exit")["marks"]] == ["halfway é"]
    assert win.ntrace("report", "t.nettrace", "--json", "--from", "halfway é").json["samples"] > 0
    assert b"WorkUntil" in (win / "t.speedscope.json").read_bytes()
    assert not list(win.dir.glob("*.nettrace.*")), "the sidecars are gone"


def test_exception_trigger(win):
    front = launch(win, "--stop-on=exception=TimeoutException", scenario="work-then-throw")
    (win / "end").touch()
    check(win, "trace-event")
    assert front.poll() is None
    win.winctl("kill-one", front.command_pid)
    front.finish(1)


def test_rotation_and_wildcards(win):
    front = win.start_front("--rotate-time", "500ms", "--keep", "2", "--", *target("work", "end"))
    front.ready()
    first = max(int(path.name.split(".")[1]) for path in win.dir.glob("t.*.nettrace"))
    until(lambda: list(win.dir.glob(f"t.*{first + 3}.nettrace")), "rotation")
    release(win, front, 0)
    files = sorted(win.dir.glob("t.*.nettrace"))
    assert len(files) == 2
    assert_shows_work(assert_complete(files[0]))
    assert_complete(files[1])
    verified = win.ntrace("verify", "--json", ".\\t.*.nettrace").json
    assert [entry["path"] for entry in verified] == [f".\\{file.name}" for file in files]


def test_the_summary_has_the_jobs_cpu_time(win):
    win.start_front("--", *target("spin", "1000")).finish()
    assert 0.05 < win.summary()["cpu_s"] < 60


def test_a_dead_recorder_hangs_nothing_and_repair_saves_the_trace(win):
    (win / "two.cmd").write_text('@"{0}" "{1}" work end\n@"{0}" "{1}" spin 0\n'.format(*target()))
    front = win.start_front("--", "two")
    front.ready()
    await_samples(win / "t.nettrace")
    assert "still being written" in win.ntrace("repair", "t.nettrace", code=2).err
    win.winctl("kill-one", win.ntrace("sessions", "--json").json[0]["recorder_pid"])
    front.expect("the recorder died")
    (win / "end").touch()
    assert front.finish(2).out.count("ready") == 2
    assert not judge(win / "t.nettrace")["sealed"]
    win.ntrace("repair", "*.nettrace")
    assert_shows_work(assert_recovered(win / "t.nettrace"))
