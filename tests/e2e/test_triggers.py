"""Every way to stop, in every mode, against a real runtime."""

import os
import signal
import subprocess

import pytest
from harness import NTRACE, alive, stat_fields, target, until
from oracle import assert_complete
from recording import MODES, Recording, Terminal, descendants, read_summary, record_more, status

pytestmark = pytest.mark.untiered

every_mode = pytest.mark.parametrize("mode", MODES)


@every_mode
@pytest.mark.parametrize("name", ["SIGINT", "SIGQUIT", "SIGTERM", "SIGHUP"])
def test_signal(box, mode, name):
    run = Recording(box, mode).flowing()
    os.killpg(run.front.pid, signal.Signals[name])
    run.assert_stopped("signal", 128 + signal.Signals[name])


@every_mode
def test_ctrl_c_in_a_terminal(box, mode):
    terminal = Terminal()
    run = Recording(box, mode, terminal=terminal).flowing()
    terminal.expect(r"Recording: [\d.]+m?s, [\d.]+ K?B, [\d,]+ events")
    terminal.type("\x03")
    run.assert_stopped("signal", 130)
    terminal.expect(r"t.nettrace: complete.*\n.*next: ntrace report t.nettrace")


@every_mode
def test_enter_in_a_terminal(box, mode):
    terminal = Terminal()
    run = Recording(box, mode, terminal=terminal).flowing()
    terminal.type("\r")
    run.assert_stopped("newline")


@every_mode
@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
def test_newline_on_a_pipe(box, mode, newline):
    flags = ["--stop-on-newline"] * (mode == "launch")
    run = Recording(box, mode, *flags, stdin=subprocess.PIPE, bufsize=0).flowing()
    run.front.stdin.write(newline)
    run.assert_stopped("newline")


@every_mode
def test_the_front_and_its_descendants_are_killed(box, mode):
    run = Recording(box, mode).flowing()
    for pid in [*descendants(run.front.pid), run.front.pid]:
        os.kill(pid, signal.SIGKILL)
    run.assert_stopped("killed", -signal.SIGKILL)


@every_mode
def test_duration(box, mode):
    run = box.ahead_of_timer(lambda seconds: Recording(box, mode, "--duration", f"{seconds}s"))
    run.assert_stopped("duration", 124)


@every_mode
def test_stop_file(box, mode):
    run = Recording(box, mode, "--stop-on-file").flowing()
    (box / "ntrace.stop").touch()
    run.assert_stopped("stop-file", survives=True)
    assert (box / "ntrace.stop").exists()


@every_mode
def test_named_event(box, mode):
    run = Recording(box, mode, "--stop-on-event", "tests done").flowing()
    [summary] = box.ntrace("stop", "--event", "Tests Done", "--json").json
    assert_complete(summary["traces"][0]["path"])
    run.assert_stopped("named-event", survives=True)


@every_mode
@pytest.mark.parametrize("runtime", ["10", "8", "6"])
def test_stop_command(box, mode, runtime):
    run = Recording(box, mode, runtime=runtime).flowing()
    box.ntrace("stop")
    assert_complete(run.trace)
    run.assert_stopped("command", survives=True)


def test_attach_to_net_core_3(box):
    run = Recording(box, "attach", runtime="3.1").flowing()
    box.ntrace("stop")
    run.assert_stopped("command")


@every_mode
def test_the_target_exits(box, mode):
    run = Recording(box, mode, *["--once"] * (mode == "port")).flowing()
    (box / "end").touch()
    verdict = run.assert_stopped("exit")
    assert any("WorkUntil" in name for name in verdict["methods"])


@pytest.mark.parametrize("name", ["INT", "QUIT"])
def test_signals_that_a_script_left_ignored(box, name):
    run = Recording(box, "launch", prefix=["env", "--ignore-signal=INT,QUIT"]).flowing()
    run.front.send_signal(signal.Signals["SIG" + name])
    run.assert_stopped("signal", 128 + signal.Signals["SIG" + name])


def test_nohup_is_respected_by_ntrace_and_the_command(box):
    run = Recording(box, "launch", prefix=["nohup"]).flowing()
    run.front.send_signal(signal.SIGHUP)
    os.kill(run.pid, signal.SIGHUP)
    record_more(box)
    (box / "end").touch()
    run.assert_stopped("exit")


def test_timeout_signals_twice_which_counts_once(box):
    run = Recording(box, "launch", prefix=["timeout", "1h"]).flowing()
    run.front.send_signal(signal.SIGALRM)  # as its own timer would
    run.assert_stopped("signal", 124)


def test_a_stop_file_that_exists_must_be_touched_again(box):
    (box / "ntrace.stop").touch()
    run = Recording(box, "attach", "--stop-on-file").flowing()
    assert "exists already" in run.front.err
    (box / "ntrace.stop").touch()
    run.assert_stopped("stop-file")


def test_a_stop_file_in_a_folder_that_comes_later(box):
    run = Recording(box, "attach", "--stop-on-file=später/stop now").flowing()
    (box / "später").mkdir()
    (box / "später/stop now").touch()
    run.assert_stopped("stop-file")


def test_on_stop_keep_and_the_commands_own_code(box):
    def start(seconds):
        flags = f"--duration={seconds}s", "--on-stop=KEEP"
        return Recording(box, "launch", *flags, scenario=("work", "end", 7))

    run = box.ahead_of_timer(start)
    run.assert_stopped("duration", 7, survives=True)
    assert read_summary(box)["command_exit_code"] == 7


def test_on_stop_terminate_is_no_failure(box):
    run = Recording(box, "launch", "--on-stop", "terminate").flowing()
    box.ntrace("stop")
    run.assert_stopped("command", 0)


def test_a_group_that_ignores_termination_is_killed(box):
    script = "(trap '' TERM; echo ready $BASHPID; exec sleep 1000) & wait"
    flags = "--stop-on-newline", "--kill-after", "200ms"
    front = box.start_ntrace("collect", *flags, "--", "bash", "-c", script, stdin=subprocess.PIPE)
    stubborn = front.ready()
    front.communicate(b"\n")
    front.finish(0)
    until(lambda: not alive(stubborn), "the kill")


def test_a_signal_after_the_stop_still_reaches_the_command(box):
    run = Recording(box, "launch").flowing()
    box.ntrace("stop")
    run.front.terminate()
    run.assert_stopped("command", 143)


def test_text_typed_at_a_launched_command_stops_nothing(box):
    terminal = Terminal()
    run = Recording(box, "launch", terminal=terminal)
    terminal.type("yes\r")
    terminal.expect("yes\r\n")
    record_more(box)
    terminal.type("\r")
    run.assert_stopped("newline")


@pytest.mark.parametrize("stdin", ["</dev/null", "<&-", "<lines", "< <(true)"])
def test_the_end_of_input_stops_nothing(box, stdin):
    (box / "lines").write_text("\n\n")
    run = Recording(box, "attach", prefix=["bash", "-c", f'exec "$@" {stdin}', "-"]).flowing()
    record_more(box)
    until(lambda: stat_fields(run.front.pid)[0] == "S", "the front to sleep, and not spin")
    box.ntrace("stop")
    run.assert_stopped("command")
    assert not set(run.front.err) & {"\033", "\r"}
    assert run.front.out == ""


def test_a_script_on_stdin_is_not_eaten(box):
    app = box.start(*target("work"))
    script = (
        f"{NTRACE} collect -p {app.ready()} --duration 500ms --summary summary.json\n\necho next\n"
    )
    shell = box.start("sh", stdin=subprocess.PIPE)
    shell.communicate(script.encode())
    assert shell.finish().out == "next\n"
    assert read_summary(box)["stop_reason"] == "duration"


@pytest.mark.parametrize("reason", ["duration", "signal", "command", "stop-file", "newline"])
def test_triggers_work_while_no_runtime_has_come(box, reason):
    flags = (
        ["--duration", "200ms"] if reason == "duration" else ["--stop-on-file", "--stop-on-newline"]
    )
    front = box.start_ntrace(
        "collect", "--summary", "summary.json", *flags, stdin=subprocess.PIPE, bufsize=0
    )
    front.expect("is listening")
    {
        "signal": front.terminate,
        "command": lambda: box.ntrace("stop"),
        "stop-file": (box / "ntrace.stop").touch,
        "newline": lambda: front.stdin.write(b"\n"),
    }.get(reason, lambda: None)()
    assert "no .NET process connected" in front.finish().err
    assert (read_summary(box)["stop_reason"], read_summary(box)["traces"]) == (reason, [])


@pytest.mark.heavy
def test_duration_under_a_flood_with_every_core_busy(box):
    for _ in range(os.cpu_count()):
        box.start("sh", "-c", "while :; do :; done")
    flags = "--duration", "1s", "--providers", "Target-Numbers", "--profile", "cpu-sampling"
    run = Recording(box, "attach", *flags, scenario=("count", "end", 200))
    assert run.assert_stopped("duration")["providers"]["Target-Numbers"] > 0


def test_sigterm_as_pid_1(box):
    container = ["unshare", "-rpf", "--mount-proc", "--kill-child"]
    run = Recording(box, "launch", prefix=container).flowing()
    assert status(box)["traces"][0]["pid"] == run.pid
    os.kill(descendants(run.front.pid)[0], signal.SIGTERM)
    run.front.finish(143)
    assert read_summary(box)["stop_reason"] == "signal"
    assert_complete(run.trace)
