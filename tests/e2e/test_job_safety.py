"""Trouble with tracing never hangs or fails the job."""

import contextlib
import fcntl
import json
import os
import shlex
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from harness import NTRACE, TARGET, alive, target, until
from oracle import assert_complete
from recording import Recording, assert_nothing_left, read_summary, record_more, sessions, status

pytestmark = pytest.mark.untiered

APP = shlex.join(map(str, target()))
AWAIT = "await() { until [ -e $1 ]; do sleep 0.02; done; }; "
FLAGS = "--session", "s", "-o", "traces/", "--summary", "summary.json"
AS_NOBODY = "setpriv --reuid=65534 --regid=65534 --clear-groups"


def wrap(box, script, *flags, program=NTRACE, **options):
    return box.start(
        program, "collect", *FLAGS, *flags, "--", "bash", "-c", AWAIT + script, **options
    )


def kill(box, *roles):
    """Freezes them all first, so that none can act on another's death."""
    pids = [pid for pid, words in box.processes().items() if words[1:2] and words[1] in roles]
    assert len(pids) == len(roles)
    for number in signal.SIGSTOP, signal.SIGKILL:
        for pid in pids:
            os.kill(pid, number)
    until(lambda: not any(map(alive, pids)), "the kill")


def guard_stands_by(box):
    """It has let go of the folder that it started in."""
    guards = [pid for pid, words in box.processes().items() if words[1:2] == ["guard"]]
    return guards and os.readlink(f"/proc/{guards[0]}/cwd") == "/"


def open_to_all(box):
    """Lets other users run ./ntrace and app/Target.dll in the working folder."""
    shutil.copytree(TARGET.parent, box / "app")
    shutil.copy(NTRACE, box / "ntrace")
    for folder in box.home, box.dir, box.tmp:
        folder.chmod(0o777)


# Other users


@pytest.mark.parametrize("flags", [[], ["--no-suspend"]])
@pytest.mark.parametrize("closed", ["TMPDIR", "the folder above it"])
def test_a_change_of_user_under_a_private_tmpdir(box, root, closed, flags):
    open_to_all(box)
    inner = box.tmp / "inner"
    inner.mkdir()
    box.tmp.chmod(0o700)
    env = {"TMPDIR": str(box.tmp if closed == "TMPDIR" else inner)}
    script = f"echo $DOTNET_DiagnosticPorts >port; {AS_NOBODY} dotnet app/Target.dll work end"
    front = wrap(box, script, *flags, env=env)
    front.ready()
    record_more(box)
    (box / "end").touch()
    front.finish()
    [trace] = read_summary(box)["traces"]
    assert_complete(trace["path"])
    assert_nothing_left(box)
    assert not Path((box / "port").read_text().split(",")[0]).exists()


@pytest.mark.parametrize("flags", [[], ["--no-suspend"]])
def test_a_stranger_on_the_jobs_port_runs_but_is_never_traced(box, root, flags):
    open_to_all(box)
    front = wrap(box, "await end", *flags)
    front.expect("has started")
    address = box.ntrace("env").out.splitlines()[0].split("=")[1].removesuffix(",nosuspend")
    stranger = *AS_NOBODY.split(), "dotnet", "app/Target.dll", "exit", 9
    box.run(*stranger, code=9, env={"DOTNET_DiagnosticPorts": address})
    (box / "end").touch()
    front.finish()
    assert read_summary(box)["traces"] == [] and not list((box / "traces").iterdir())


# Killed helpers


@pytest.mark.parametrize("victim", ["recorder", "guard"])
def test_a_late_process_runs_when_either_lingering_helper_is_killed(box, victim):
    wrap(box, f"(await go; {APP} family 1; touch survived) >/dev/null 2>&1 &").finish()
    kill(box, victim)
    (box / "go").touch()
    until((box / "survived").exists, "the late process")
    assert_nothing_left(box)


@pytest.mark.parametrize("victims", [["recorder"], ["collect", "recorder"]])
def test_the_guard_needs_neither_the_front_nor_the_program_on_disk(box, victims):
    program = shutil.copy(NTRACE, box / "ntrace")
    wrap(box, f"echo began; await go; {APP} family 1; touch survived", program=program).expect(
        "began"
    )
    until(lambda: guard_stands_by(box), "the guard")
    os.remove(program)
    (box / "ntrace").write_text("something else")
    kill(box, *victims)
    (box / "go").touch()
    until((box / "survived").exists, "the job")
    until(lambda: not box.processes(), "the guard to leave")
    assert not list(box.tmp.glob("ntrace-*"))


@pytest.mark.parametrize("detach", [[], ["--detach"]])
def test_a_killed_listeners_socket_is_cleared_away(box, detach):
    front = box.start_ntrace("collect", "--diagnostic-port", "port", *detach)
    front.expect("is listening")
    if detach:
        front.finish()
    kill(box, "recorder")
    (box.start_ntrace("sessions") if detach else front).finish(0 if detach else 2)
    assert not (box / "port").exists()


def test_an_environment_saved_without_suspension_is_harmless_later(box):
    wrap(box, "export -p >saved", "--no-suspend").finish()
    assert_nothing_left(box)
    assert "DOTNET_DiagnosticPorts" in (box / "saved").read_text()
    box.run("bash", "-c", f". ./saved; {APP} exit 4", code=4)


@pytest.mark.parametrize("flags", [[], ["--no-suspend"]])
def test_the_port_comes_back_with_its_folder(box, flags):
    front = wrap(box, f'rm -r "$TMPDIR"; {APP} work end', *flags)
    front.ready()
    record_more(box)
    box.ntrace("stop")
    assert_complete(read_summary(box)["traces"][0]["path"])
    (box / "end").touch()
    front.finish()


# A stalled reader


@pytest.fixture
def full_pipe():
    reader, writer = os.pipe()
    os.write(writer, bytes(fcntl.fcntl(writer, fcntl.F_GETPIPE_SZ)))
    yield reader, writer
    os.close(reader)
    os.close(writer)


def test_a_full_stderr_delays_no_stop(box, full_pipe):
    # The name draws a warning before anything has started.
    flags = "--session", "s", "-o", "t.speedscope.json", "--format", "speedscope"
    front = box.start_ntrace("collect", *flags, "--", *target("work"), stderr=full_pipe[1])
    front.ready()
    record_more(box)
    front.terminate()
    front.finish(143)
    assert_complete(box / "t.speedscope.json")


def test_a_slow_reader_of_stderr_still_gets_every_message(box, full_pipe):
    front = wrap(box, f"{APP} exit; touch ran; await end", stderr=full_pipe[1])
    until((box / "ran").exists)
    seen = b""
    while b"tracing Target" not in seen:
        seen += os.read(full_pipe[0], 1 << 16)
    (box / "end").touch()
    front.finish()
    assert b"has started" in seen and b"complete" in os.read(full_pipe[0], 1 << 16)


# Shortages


def limited(box, limit, *command, **options):
    """Runs as a user who has no other process, so that `ulimit -u` counts this one's alone."""
    user = 200_000 + os.getpid()
    env = {"NTRACE_STATE_DIR": str(box / "state")}
    options = dict(user=user, group=user, extra_groups=[], env=env, **options)
    return box.run("bash", "-c", f'ulimit {limit}; exec "$@"', "-", *command, **options)


@pytest.mark.heavy
def test_ulimit_u_leaves_room_for_the_job_alone(box, root):
    open_to_all(box)
    job = "dotnet", "app/Target.dll", "spin", 1, 7
    least = next(
        n for n in range(4, 40) if limited(box, f"-u {n}", *job, code=None).returncode == 7
    )
    front = limited(box, f"-u {least}", "./ntrace", "collect", *FLAGS, "--", *job, code=7)
    assert "untraced" in front.err and "ulimit -u" in front.err and "ready" in front.out
    summary = read_summary(box)
    assert summary["traces"] == [] and "ulimit -u" in summary["warnings"][0]
    limited(box, "-u 100", "./ntrace", "collect", *FLAGS, "--", *job, code=7)
    assert read_summary(box).keys() == summary.keys()
    assert read_summary(box)["traces"][0]["status"] == "complete"


@pytest.mark.parametrize("folder", [".", "pids"])
@pytest.mark.parametrize("most, untraced", [("1020", True), ("1100", False), ("max", False)])
def test_a_control_groups_limit_counts_too(box, root, folder, most, untraced):
    """The group is made up, in a mount namespace, where either version of them would be."""
    script = (
        f"mount -t tmpfs x /sys/fs/cgroup; cd /sys/fs/cgroup; mkdir pids; cd {folder};"
        f"echo {most} >pids.max; echo 1000 >pids.current; exec {NTRACE} collect -- true"
    )
    front = box.run("unshare", "--mount", "sh", "-ec", script)
    assert ("pids.max leaves room for only 20 more" in front.err) == untraced
    assert ("has started" in front.err) != untraced


def test_a_process_that_the_job_has_limited_runs_untraced(box, root):
    open_to_all(box)
    user = 200_000 + os.getpid()
    as_user = f"setpriv --reuid={user} --regid={user} --clear-groups"
    front = wrap(box, f"ulimit -u 24; {as_user} dotnet app/Target.dll exit 7").finish(7)
    assert "untraced" in front.err and "ulimit -u" in front.err
    assert "ulimit -n" in wrap(box, f"ulimit -n 60; {APP} exit 7").finish(7).err
    assert read_summary(box)["traces"] == []


@pytest.mark.heavy
@pytest.mark.parametrize("limit", range(4, 46, 3))
def test_any_limit_on_descriptors_lets_the_job_run(box, limit):
    script = f"ulimit -n {limit}; exec {NTRACE} collect -- /bin/sh -c 'echo ran; exit 7'"
    front = box.run("bash", "-c", script, code=7)
    assert front.out == "ran\n" and "untraced" in front.err and "ulimit -n" in front.err


@pytest.mark.heavy
def test_ulimit_n_leaves_room_for_the_job_alone(box):
    def run(limit, prefix=""):
        return box.run("bash", "-c", f"ulimit -n {limit}; {prefix} {APP} spin 1 7", code=None)

    low, high = 16, 63
    while low < high:
        middle = (low + high) // 2
        low, high = (low, middle) if run(middle).returncode == 7 else (middle + 1, high)
    front = run(low, f"{NTRACE} collect --")
    assert front.returncode == 7 and "ulimit -n" in front.err


@pytest.mark.parametrize(
    "flags, script, code",
    [
        (["--strict"], "true", 2),
        (["--strict"], "exit 9", 9),
        (["--duration", "100ms"], "exec sleep 1000", 124),
        (["--duration", "1h", "--log", "log"], "echo logged; exit 5", 5),
    ],
)
def test_an_untraced_command_keeps_its_flags(box, flags, script, code):
    command = NTRACE, "collect", *FLAGS, *flags, "--", "sh", "-c", script
    box.run("bash", "-c", 'ulimit -Sn 24; exec "$@"', "-", *command, code=code)
    summary = read_summary(box)
    assert summary["stop_reason"] == "untraced" and summary["command_exit_code"] is not None
    assert "--log" not in flags or (box / "log").read_text() == "logged\n"


def test_an_untraced_command_that_is_missing_or_signalled(box):
    short = "bash", "-c", 'ulimit -Sn 24; exec "$@"', "-", NTRACE, "collect"
    assert "cannot run nothing" in box.run(*short, "--", "nothing", code=127).err
    front = box.start(*short, "--strict", "--", "sh", "-c", "echo began; exec sleep 1000")
    front.expect("began")
    front.terminate()
    front.finish(143)


@pytest.mark.heavy
def test_threads_that_cannot_be_started_cost_neither_job_nor_trace(box):
    """Each thread's stack would be larger than the address space. The job undoes that."""
    job = f"ulimit -Ss 8192; {APP} spin 200 7"
    script = f"ulimit -Ss {1 << 40}; exec {NTRACE} collect {shlex.join(FLAGS)} -- sh -c '{job}'"
    box.run("bash", "-c", script, code=7)
    assert_complete(read_summary(box)["traces"][0]["path"])


def test_a_recorder_that_dies_before_it_has_launched_anything(box):
    os.mkfifo(box / "log")  # opening it holds the recorder up
    front = wrap(box, "echo ran; exit 7", "--log", "log")
    until(lambda: any(words[1:2] == ["recorder"] for words in box.processes().values()))
    kill(box, "recorder")
    assert (box / "log").read_text() == "ran\n"
    assert "untraced: the recorder died" in front.finish(7).err


# The state folder


@pytest.mark.parametrize("what", ["the folder", "*.session", "*.sock"])
def test_a_session_registers_again(box, what):
    run = Recording(box, "launch", scenario=("work", "end", 7)).flowing()
    if what == "the folder":
        shutil.rmtree(box.state)
    else:
        next(box.state.glob(what)).unlink()
        until(lambda: list(box.state.glob(what)) and sessions(box), "the registration")
    box.ntrace("stop", "s")
    assert box.state.stat().st_mode & 0o777 == 0o700
    run.assert_stopped("command", 7, survives=True)
    box.ntrace("wait", "s", code=7)


@pytest.mark.parametrize("stops_first", [False, True])
def test_the_exit_code_outlasts_a_job_that_removes_the_state(box, stops_first):
    stop = f"{NTRACE} stop s;" * stops_first
    wrap(box, f'{stop} rm -r "$NTRACE_STATE_DIR"; exit 7').finish(7)
    box.ntrace("wait", "s", code=7)


def test_a_name_that_was_taken_meanwhile_stays_the_newcomers(box):
    first = wrap(box, "await end; exit 7")
    recorder = status(box)["recorder_pid"]
    os.kill(recorder, signal.SIGSTOP)
    shutil.rmtree(box.state)
    box.ntrace("collect", "--detach", "--session", "s")
    os.kill(recorder, signal.SIGCONT)
    (box / "end").touch()
    first.finish(7)
    assert status(box)["state"] == "waiting"


@pytest.fixture
def small_state(box, root):
    """Gives a function that fills the state folder's disk."""
    box.state.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=64k,mode=700", "x", box.state], check=True)

    def fill():
        with contextlib.suppress(OSError), open(box.state / "ballast", "ab", 0) as ballast:
            while ballast.write(bytes(4096)):
                pass

    yield fill
    subprocess.run(["umount", "-l", box.state], check=True)


def test_a_full_state_folder_stops_no_job_and_is_tried_again(box, small_state):
    small_state()
    front = wrap(box, f"{APP} work end 7")
    front.ready()
    front.expect("warning: .*no space left")
    (box.state / "ballast").unlink()
    record_more(box)
    (box / "end").touch()
    front.finish(7)
    assert_complete(box.ntrace("wait", "s", "--json", code=7).json["traces"][0]["path"])


@pytest.mark.parametrize("size", ["usual", "huge"])
def test_a_state_folder_that_fills_up_keeps_the_exit_code(box, small_state, size):
    padding = "x" * 20_000 * (size == "huge")
    wrap(box, f"await full; {APP} exit 7 {padding}", "--detach").finish()
    small_state()
    (box / "full").touch()
    until(lambda: (box / "summary.json").exists() and not sessions(box), "the end")
    summary = box.ntrace("wait", "s", "--json", code=7).json
    if size == "usual":
        assert summary == read_summary(box)
    else:
        assert summary["command_exit_code"] == 7 and "is full" in summary["warnings"][0]


def test_a_state_folder_that_cannot_be_made(box):
    box.state.touch()
    assert "NTRACE_STATE_DIR" in wrap(box, f"{APP} spin 200 7").finish(7).err
    assert_complete(read_summary(box)["traces"][0]["path"])
    box.ntrace("collect", "--detach", code=1)


# CPU time


def test_the_summary_has_the_jobs_cpu_time(box):
    burn = "import time\nwhile time.process_time() < 0.3: pass"
    orphan = f"(python3 -c '{burn}'; touch done) &"
    front = wrap(box, f"({orphan}); python3 -c '{burn}'; await done; sleep 1; times")
    own = sum(float(word.split("m")[1][:-1]) for word in front.finish().out.split())
    assert own + 0.28 < read_summary(box)["cpu_s"] < own + 0.6


def test_cpu_time_is_null_until_a_command_has_ended(box):
    front = wrap(box, "await end")
    front.expect("has started")
    assert box.ntrace("stop", "--json").json["cpu_s"] is None
    (box / "end").touch()
    front.finish()
    assert json.loads((box / "summary.json").read_text())["cpu_s"] > 0
