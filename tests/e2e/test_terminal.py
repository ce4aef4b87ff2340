"""A launched command has a real terminal, and the user gets theirs back as it was."""

import fcntl
import os
import shlex
import signal
import struct
import subprocess
import sys
import termios

import pytest
from harness import NTRACE, alive, stat_fields, target, until
from oracle import assert_complete
from recording import Recording, Terminal, assert_nothing_left, read_summary, record_more

pytestmark = pytest.mark.untiered

APP = shlex.join(map(str, target()))
AWAIT = "await() { until [ -e $1 ]; do sleep 0.02; done; }; "
COLLECT = f"{NTRACE} collect --session s -o t.nettrace --summary summary.json"


def wrap(box, terminal, script, *flags, **streams):
    command = *shlex.split(COLLECT), *flags, "--", "bash", "-c", AWAIT + script
    return box.start(*command, **{**terminal.options, **streams})


def mode(terminal):
    return termios.tcgetattr(terminal.slave)


def is_raw(terminal):
    return not mode(terminal)[3] & termios.ICANON


def helper(box, role):
    [pid] = [pid for pid, words in box.processes().items() if words[:2] == [str(NTRACE), role]]
    return pid


def shell(box, terminal):
    started = box.start(
        "bash", "--norc", "-i", env={"HISTFILE": "", "PS1": "prompt>"}, **terminal.options
    )
    terminal.expect("prompt>")
    return started


def resize(terminal, rows, columns):
    fcntl.ioctl(terminal.master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))


def test_read_key_gets_every_key_and_enter_stops_nothing(box):
    terminal = Terminal()
    before = mode(terminal)
    run = Recording(box, "launch", scenario=("read-keys", "ctrl-c"), terminal=terminal)
    terminal.type("\ra\x03")
    terminal.expect(r"(?s)key (10|13) at 200.*key 97 at 200.*key 3 at 200")
    terminal.type("q")
    run.assert_stopped("exit")
    assert mode(terminal) == before


def test_ctrl_c_reaches_ntrace_before_a_command_that_reads_keys(box):
    terminal = Terminal()
    before = mode(terminal)
    run = Recording(box, "launch", scenario=("read-keys",), terminal=terminal).flowing()
    terminal.type("\x03")
    run.assert_stopped("signal", 130)
    assert mode(terminal) == before


@pytest.mark.parametrize("streams", [[], ["stdin"], ["stdout"], ["stdin", "stdout", "stderr"]])
def test_prompts_on_dev_tty_whatever_is_redirected(box, streams):
    terminal = Terminal()
    before = mode(terminal)
    ask = (
        "import getpass; words = getpass.getpass('first:'), getpass.getpass('second:');"
        "print('sure?', end='', flush=True, file=open('/dev/tty', 'w'));"
        "print(words, open('/dev/tty').readline(), end='', file=open('answers', 'w'))"
    )
    redirections = dict(stdin="</dev/null", stdout="| cat", stderr="2>/dev/null")
    words = " ".join(redirections[name] for name in sorted(streams, key="stdout".__eq__))
    job = shlex.join([sys.executable, "-c", ask])
    front = box.start("sh", "-c", f"{COLLECT} -- {job} {words}", **terminal.options)
    for prompt, answer in ("first:", "hunter2"), ("second:", ""), (r"sure\?", "yes"):
        terminal.expect(prompt)
        terminal.type(answer + "\r")
    front.finish()
    assert (box / "answers").read_text() == "('hunter2', '') yes\n"
    assert "hunter2" not in terminal.screen and mode(terminal) == before


def test_lines_are_the_commands_and_an_erased_one_is_empty(box):
    terminal = Terminal()
    front = wrap(box, terminal, 'echo asking; while read -r line; do echo "<$line>"; done')
    terminal.expect("asking")
    terminal.type("onx\x7fe\rtwo three\x17\r")
    terminal.expect(r"(?s)<one>\r\n.*<two>\r\n")
    assert "\r\r" not in terminal.screen
    terminal.type("gone\x15ab \x17x\x7f\r")
    front.finish()
    assert read_summary(box)["stop_reason"] == "newline" and "<>" not in terminal.screen


def test_after_the_stop_enter_and_ctrl_d_are_the_commands(box):
    terminal = Terminal()
    front = wrap(box, terminal, "echo asking; cat >typed; exit 4")
    terminal.expect("asking")
    box.ntrace("stop")
    terminal.expect("files are final")
    terminal.type("\rlast\r\x04")
    front.finish(4)
    assert (box / "typed").read_text() == "\nlast\n"


def test_streams_that_are_no_terminal_pass_untouched(box):
    terminal = Terminal()
    (box / "in").write_bytes(data := bytes(range(256)) * 1000)
    script = f"{COLLECT} -- sh -c 'cat; test -t 2 && ls /proc/self/fd >fds; env >env' <in >out"
    box.run("sh", "-c", script, **terminal.options)
    assert (box / "out").read_bytes() == data
    assert (box / "fds").read_text().split() == ["0", "1", "2", "3"]
    assert "NTRACE_TERMINAL" not in (box / "env").read_text()


def test_all_output_arrives_before_the_summary(box):
    terminal = Terminal()
    wrap(box, terminal, f"{APP} exit; seq 100000", "--show-child-io").finish()
    terminal.expect("100000\r\n(ntrace: [^\n]*\n)*ntrace: next")
    lines = [line for line in terminal.screen.split("\r\n") if not line.startswith("ntrace: ")]
    assert lines == [*map(str, range(1, 100001)), ""]


def test_the_window_size_follows(box):
    terminal = Terminal()
    script = "trap 'stty size' WINCH; stty size; while :; do sleep 0.02; done"
    wrap(box, terminal, script)
    terminal.expect("24 200")
    resize(terminal, 31, 99)
    terminal.expect("31 99")


def test_cpu_time_counts_once_under_a_terminal(box):
    job = sys.executable, "-c", "import time\nwhile time.process_time() < 0.3: pass"
    box.run(*shlex.split(COLLECT), "--", *job, **Terminal().options)
    assert 0.29 < read_summary(box)["cpu_s"] < 0.58


def test_a_command_that_cannot_run(box):
    terminal = Terminal()
    box.ntrace("collect", "--", "no-such-program", code=127, **terminal.options)
    terminal.expect("cannot run no-such-program")
    assert not is_raw(terminal)
    assert_nothing_left(box)


def test_a_server_that_is_left_behind_is_not_hung_up_and_can_still_write(box):
    terminal = Terminal()
    shell(box, terminal)
    job = shlex.quote(AWAIT + f"(await go; {APP} family 1) & exit 3")
    terminal.type(f"{COLLECT} -- sh -c {job}; echo code $?\r")
    terminal.expect("code 3")
    (box / "go").touch()
    terminal.expect("generation 1")
    assert_nothing_left(box)


def test_a_pager_keeps_the_keyboard(box):
    terminal = Terminal()
    before = mode(terminal)
    pager = "stty -icanon -echo; echo paging; await go; head -c 3 >keys; stty icanon echo; >end"
    script = AWAIT + f"{COLLECT} -- {APP} work end | ({pager}) </dev/tty"
    front = box.start("sh", "-c", script + " >/dev/tty", **terminal.options)
    terminal.expect("(?s)(?=.*paging)(?=.*tracing Target)")
    terminal.type("\r q")
    record_more(box)
    (box / "go").touch()
    front.finish()
    assert (box / "keys").read_text() == "\n q" and mode(terminal) == before


def test_enter_stops_the_trace_in_a_pipeline(box):
    terminal = Terminal()
    front = box.start("sh", "-c", f"{COLLECT} -- {APP} work | tee log", **terminal.options)
    terminal.expect(r"ready \d+\r\n")
    record_more(box)
    assert not is_raw(terminal)
    terminal.type("\r")
    front.finish()
    assert read_summary(box)["stop_reason"] == "newline"
    assert_complete(box / "t.nettrace")


def test_a_script_keeps_the_keyboard_while_ntrace_runs_beside_it(box):
    terminal = Terminal()
    script = f'{COLLECT} -- {APP} work end & read a; read b; echo "got $a,$b"; touch end; wait $!'
    front = box.start("sh", "-c", script, **terminal.options)
    terminal.expect("ready")
    terminal.type("\rmine\r")
    terminal.expect("got ,mine")
    front.finish()
    assert read_summary(box)["stop_reason"] == "exit"


def test_in_the_background_the_keys_are_the_shells_until_fg(box):
    terminal = Terminal()
    shell(box, terminal)
    job = shlex.quote('echo "ask"ing; read -r line; echo "<$line>"; exit 6')
    terminal.type(f"{COLLECT} -- sh -c {job} &\r")
    terminal.expect("asking")
    terminal.type("echo $((6 * 7))th\r")
    terminal.expect("42th")
    terminal.type("fg; echo code $?\r")
    front = helper(box, "collect")
    until(lambda: os.tcgetpgrp(terminal.master) == front and is_raw(terminal), "the foreground")
    terminal.type("for it\r")
    terminal.expect("(?s)<for it>.*code 6")


def test_a_caller_that_ctrl_c_ends_at_once_finds_the_terminal_restored(box):
    terminal = Terminal()
    before = mode(terminal)
    caller = (
        "import signal, subprocess, sys, termios;"
        "signal.signal(2, lambda *_: print(termios.tcgetattr(0)[3], file=open('flags', 'w')));"
        "subprocess.run(sys.argv[1:])"
    )
    command = *shlex.split(COLLECT), "--", "sleep", "1000"
    front = box.start(sys.executable, "-c", caller, *command, **terminal.options)
    until(lambda: is_raw(terminal), "the relay")
    terminal.type("\x03")
    front.finish()
    assert int((box / "flags").read_text()) == before[3]


def test_a_command_that_suspends_itself_as_an_editor_does(box):
    terminal = Terminal()
    shell(box, terminal)
    job = 'stty raw; echo "edit"ing; head -c 1; stty -raw; kill -TSTP 0; echo "back" again'
    terminal.type(f"{COLLECT} -- sh -c {shlex.quote(job)}\r")
    terminal.expect("editing")
    terminal.type("\x1a")
    terminal.expect("Stopped")
    assert "back again" not in terminal.screen
    terminal.type("fg; echo code $?\r")
    terminal.expect("(?s)back again.*code 0")


def test_a_stop_while_paused_still_gets_its_rundown(box):
    terminal = Terminal()
    shell(box, terminal)
    terminal.type(f"{COLLECT} -- {APP} work end\r")
    pid = int(terminal.expect(r"ready (\d+)\r")[1])
    record_more(box)
    terminal.type("\x1a")
    terminal.expect("Stopped")
    assert stat_fields(pid)[0] == "T"
    box.ntrace("stop")
    assert_complete(box / "t.nettrace")


def test_an_interactive_shell_as_the_command_has_job_control(box):
    terminal = Terminal()
    env = {"HISTFILE": "", "PS1": "inner>"}
    front = box.start(*shlex.split(COLLECT), "--", "bash", "--norc", env=env, **terminal.options)
    terminal.expect("inner>")
    terminal.type(f"\r{APP} work\r")
    terminal.expect("ready")
    terminal.type("\x1a")
    terminal.expect("(?s)Stopped.*inner>")
    terminal.type("fg; echo code $?\r")
    record_more(box)
    terminal.type("\x03")
    terminal.expect("(?s)(?=.*: complete)stopping.*inner>")
    terminal.type("exit 5\r")
    front.finish(5)
    assert_complete(box / "t.nettrace")


@pytest.mark.parametrize("victims", [["recorder"], ["guard"], ["recorder", "guard"]])
def test_the_command_keeps_its_terminal_when_a_helper_is_killed(box, victims):
    terminal = Terminal()
    before = mode(terminal)
    later = f"{APP} family 1;" * (len(victims) == 1)
    front = wrap(box, terminal, f'echo asking; read -r a </dev/tty; {later} echo "<$a>"')
    terminal.expect("(?s)(?=.*asking)(?=.*has started)")
    for pid in [helper(box, victim) for victim in victims]:
        os.kill(pid, signal.SIGKILL)
        until(lambda pid=pid: not alive(pid))
    terminal.type("still here\r")
    terminal.expect("<still here>")
    front.finish(2 if "recorder" in victims else 0)
    assert mode(terminal) == before


def test_a_killed_front_hangs_up_nothing_and_the_terminal_is_restored(box):
    terminal = Terminal()
    before = mode(terminal)
    job = f"trap 'echo hung up' HUP; trap 'seq 50000; echo farewell; exit' TERM; {APP} work & wait"
    script = AWAIT + f"{COLLECT} -- bash -c {shlex.quote(job)}; await never"
    box.start("sh", "-c", script, **terminal.options)
    terminal.expect("(?s)(?=.*ready)(?=.*Recording)")
    record_more(box)
    assert is_raw(terminal)
    os.kill(helper(box, "collect"), signal.SIGKILL)
    terminal.expect("50000\r\nfarewell")
    assert_complete(box / "t.nettrace")
    assert_nothing_left(box)
    assert mode(terminal) == before and "hung up" not in terminal.screen
    assert terminal.screen.rfind("\033[r") > terminal.screen.rfind("\033[1;23r") > 0


def test_a_killed_host_is_a_hang_up_that_leaves_nothing_behind(box):
    terminal = Terminal()
    before = mode(terminal)
    front = wrap(box, terminal, "echo asking; read -r")
    terminal.expect("asking")
    os.kill(helper(box, "terminal"), signal.SIGKILL)
    front.finish(128 + signal.SIGHUP)
    assert mode(terminal) == before
    assert_nothing_left(box)


def unwatched_terminal():
    """A master that the test alone reads and closes, and the options for a process on it."""
    master, slave = os.openpty()
    options = dict(stdin=slave, stdout=slave, stderr=slave)
    return master, {**options, "preexec_fn": lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0)}


@pytest.mark.parametrize("ending", ["closed", "stalled"])
def test_a_terminal_that_closes_or_stalls_costs_no_rundown(box, ending):
    master, options = unwatched_terminal()
    job = f"yes & exec {APP} work"
    front = box.start(*shlex.split(COLLECT), "--", "sh", "-c", job, **options)
    record_more(box)
    if ending == "closed":
        os.close(master)
    else:
        front.terminate()
    front.finish(128 + (signal.SIGHUP if ending == "closed" else signal.SIGTERM))
    assert_complete(box / "t.nettrace")
    if ending == "stalled":
        os.close(master)
    assert_nothing_left(box)


def test_a_terminal_that_is_not_the_controlling_one(box):
    terminal = Terminal()
    front = wrap(box, terminal, f"exec {APP} read-keys", preexec_fn=None, stderr=subprocess.PIPE)
    terminal.expect("ready")
    terminal.type("q")
    assert b"complete" in front.communicate()[1] and front.returncode == 0
