"""Names, --detach, and the commands that talk to a session."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import time

import pytest
from harness import NTRACE, alive, target, until
from oracle import assert_complete
from recording import (
    Recording,
    assert_nothing_left,
    read_summary,
    record_more,
    sessions,
    status,
)

from nettrace import pack

pytestmark = pytest.mark.untiered


def test_start_in_one_step_and_stop_in_another(box):
    app = box.start(*target("work"))
    # The command substitution ends only when nothing holds its pipe, or descriptor 5, any more.
    script = f'echo "name=$({NTRACE} collect -p {app.ready()} --detach -o t.nettrace 2>err 5>&1)"'
    name = box.run("bash", "-c", script).out.strip().removeprefix("name=")
    [live] = sessions(box)
    assert (live["session"], live["state"]) == (name, "recording")
    assert [trace["path"] for trace in live["traces"]] == [str(box / "t.nettrace")]
    assert name in box.ntrace("sessions").out
    record_more(box, name=name)
    summary = box.ntrace("stop", name, "--json").json
    assert summary["traces"][0]["bytes"] == (box / "t.nettrace").stat().st_size
    assert (summary["schema"], summary["session"], summary["command_exit_code"]) == (1, name, None)
    assert_complete(box / "t.nettrace")
    assert sessions(box) == []


def test_stop_is_safe_twice_at_once_and_again_later(box):
    Recording(box, "attach").flowing()
    stops = [box.start_ntrace("stop", "s", "--json") for _ in range(4)]
    summaries = [stop.finish().json for stop in stops]
    summaries += [box.ntrace(command, "S", "--json").json for command in ("stop", "wait")]
    assert summaries == [read_summary(box)] * 6


def test_wait_exits_as_collect_would_and_the_log_has_the_output(box):
    box.ntrace(
        "collect", "--detach", "--session=s", "-o", "t.nettrace", "--", *target("work", "end", 7)
    )
    until(lambda: "ready" in (box / "t.log").read_text())
    waiter = box.start_ntrace("wait", "s", "--json")
    box.ntrace("stop", "s")
    assert waiter.poll() is None
    (box / "end").touch()
    assert waiter.finish(7).json["command_exit_code"] == 7
    box.ntrace("wait", "s", code=7)
    assert (box / "t.log").read_text().endswith("done\n")
    assert_nothing_left(box)


def test_log_and_the_session_variable(box):
    script = "echo $NTRACE_SESSION; echo problem >&2"
    front = box.ntrace(
        "collect", "--session", "größe 1", "--log", "l/log", "--", "sh", "-c", script
    )
    assert ((box / "l/log").read_text(), front.out) == ("größe 1\nproblem\n", "")


def test_a_name_in_use_is_refused_and_is_free_once_the_files_are_final(box):
    first = Recording(box, "launch").flowing()
    assert "in use" in box.ntrace("collect", "--session", "s", "--detach", code=1).err
    assert "in use" in box.ntrace("collect", "-o", "t.nettrace", "--detach", code=2).err
    box.ntrace("stop", "s")
    box.ntrace("collect", "--session", "s", "--detach")
    (box / "end").touch()
    first.front.finish()
    assert status(box)["state"] == "waiting"
    assert box.ntrace("stop", "s", "--json").json["traces"] == []


@pytest.mark.parametrize("flags", [["-p", "4194303"], ["--durtion", "1s"], ["--profile", "none"]])
def test_a_failed_start_clears_the_last_run_of_that_name(box, flags):
    box.ntrace("collect", "--session", "s", "--duration", "1ms")
    box.ntrace("stop", "s")
    box.ntrace("collect", *flags, "--session", "s", code=None)
    assert "no session 's'" in box.ntrace("stop", "s", code=1).err


def test_a_record_expires_after_a_day(box):
    box.ntrace("collect", "--session", "s", "--duration", "1ms")
    [record] = box.state.glob("*.session")
    os.utime(record, (time.time() - 25 * 3600,) * 2)
    box.ntrace("stop", "s", code=1)
    assert not record.exists()


def test_choosing_among_several(box):
    assert "no session is live" in box.ntrace("stop", code=1).err
    assert box.ntrace("stop", "--all", "--json").json == []
    for name, event in ("a", "x"), ("b", "x"), ("c", "y"), ("../d", "y"):
        box.ntrace("collect", "--detach", "--session", name, "--stop-on-event", event)
    assert " a b c" in box.ntrace("stop", code=3).err
    box.ntrace("stop", "--event", "z", code=1)
    assert [s["session"] for s in box.ntrace("stop", "--event", "x", "--json").json] == ["a", "b"]
    assert {s["session"] for s in box.ntrace("stop", "--all", "--json").json} == {"c", "../d"}
    assert_nothing_left(box)


@pytest.mark.parametrize("command, code", [("sessions", 0), ("stop", 1), ("wait", 1)])
def test_a_dead_recorder_is_noticed_and_cleaned_up(box, command, code):
    box.ntrace("collect", "--detach", "--session", "s", "--dport", "port")
    recorder = status(box)["recorder_pid"]
    os.kill(recorder, signal.SIGKILL)
    until(lambda: not alive(recorder))
    assert "died" in box.ntrace(command, *["s"] * code, code=code).err
    assert [path.name for path in box.state.iterdir()] == ["lock"]
    box.ntrace("collect", "--duration", "1ms", "--session", "s", "--dport", "port")


def test_a_state_folder_and_tmpdir_too_long_for_a_socket(box):
    long = box / ("x" * 120)
    long.mkdir()
    box.env.update(NTRACE_STATE_DIR=str(long / "state"), TMPDIR=str(long))
    run = Recording(box, "launch").flowing()
    box.ntrace("stop")
    run.assert_stopped("command", survives=True)


def test_another_user_can_neither_see_nor_stop_a_session(box, root):
    box.home.chmod(0o755)
    program = shutil.copy(NTRACE, box.home)
    box.ntrace("collect", "--detach", "--session", "secret")
    nobody = dict(user=65534, group=65534, extra_groups=[])
    for command in ["sessions"], ["stop", "secret"], ["stop", "--all"]:
        other = box.run(program, *command, code=1, **nobody)
        assert "permission denied" in other.err and "secret" not in other.out + other.err
    assert box.state.stat().st_mode & 0o777 == 0o700
    assert [path.stat().st_mode & 0o777 for path in box.state.glob("*.sock")] == [0o600]
    app = box.start(*target("work"))
    denied = box.run(
        program,
        "collect",
        "-p",
        app.ready(),
        "-o",
        "/dev/null",
        code=1,
        env={"NTRACE_STATE_DIR": str(own_folder(box))},
        **nobody,
    )
    assert "permission denied" in denied.err
    assert status(box, "secret")["state"] == "waiting"


def own_folder(box):
    (box / "theirs").mkdir()
    os.chown(box / "theirs", 65534, 65534)
    return box / "theirs"


def test_a_job_of_several_steps(box):
    box.ntrace("collect", "--detach", "--session", "ci", "--stop-on-file", "-o", "traces/")
    lines = box.ntrace("env", "ci", env={"DOTNET_DiagnosticPorts": "/none,nosuspend"}).out
    env = dict(line.split("=", 1) for line in lines.splitlines())
    assert env["NTRACE_SESSION"] == "ci"
    assert env["DOTNET_DiagnosticPorts"].startswith("/none,nosuspend;")
    assert env["DOTNET_DiagnosticPorts"].endswith(".sock,nosuspend")
    assert box.ntrace("env", "ci", env=env).out == lines
    for step in range(2):
        app = box.start(*target("work", f"end{step}"), env=env)
        app.ready()
        record_more(box, name="ci")
        (box / f"end{step}").touch()
        app.finish()
    (box / "ntrace.stop").touch()
    traces = box.ntrace("wait", "ci", "--json").json["traces"]
    assert len(traces) == 2 and all(assert_complete(trace["path"]) for trace in traces)
    box.run(*target("exit"), env=env)
    box.ntrace("env", "ci", code=1)


def test_a_listening_port_serves_many_together_and_in_turn(box):
    front = box.start_ntrace(
        "collect", "--dport", "port", "-o", "t.nettrace", "--session=s", stdin=subprocess.PIPE
    )
    front.expect("is listening")
    env = {"DOTNET_DiagnosticPorts": str(box / "port")}
    first = box.run(*target("spin", 300), env=env).pid
    together = [box.start(*target("work", runtime=r), env=env) for r in ("10", "8", "6")]
    pids = [app.ready() for app in together]
    record_more(box, 5000)
    front.communicate(b"\n")
    front.finish()
    names = {"t.nettrace": first, **{f"t.Target.{pid}.nettrace": pid for pid in pids}}
    assert {p.name: assert_complete(p)["pid"] for p in box.dir.glob("*.nettrace")} == names


def test_a_shared_state_folder_is_left_as_it_is(box):
    box.state.mkdir()
    box.state.chmod(0o1777)
    (box.state / "my.session").write_text("not ntrace's")
    box.ntrace("collect", "--detach", "--session", "s")
    assert status(box)["state"] == "waiting"
    modes = {path.name: path.stat().st_mode & 0o77 for path in box.state.iterdir() if path.is_dir()}
    assert modes == {f"ntrace-{os.geteuid()}": 0}
    assert box.state.stat().st_mode & 0o7777 == 0o1777 and (box.state / "my.session").exists()


def test_env_inside_a_wrapped_step_exports_no_suspending_port(box):
    step = f"{NTRACE} collect --detach --session in >&2; {NTRACE} env in; {NTRACE} stop in"
    lines = box.ntrace("collect", "--", "sh", "-c", step).out.splitlines()
    assert lines[0].count(",nosuspend") == 2
    box.run("env", *lines, *target("exit"))


def test_a_summary_behind_a_link(box):
    (box / "real.json").write_text("stale")
    (box / "link").symlink_to("real.json")
    box.ntrace("collect", "--summary", "link", "--", "true")
    assert (box / "link").is_symlink() and read_summary(box, "real.json")["schema"] == 1
    box.ntrace("collect", "--summary", "/dev/stdout", "--", "true", code=3)


def test_two_sessions_that_were_given_one_file(box):
    for name in "a", "b":
        box.ntrace("collect", "--detach", "--session", name, "--dport", name, "-o", "t.nettrace")
    for name in "a", "b":
        box.start(*target("work"), env={"DOTNET_DiagnosticPorts": str(box / name)}).ready()
        record_more(box, name=name)
    assert "another session" in box.ntrace("stop", "--all").err
    assert len({assert_complete(box / name)["pid"] for name in ("t.nettrace", "t-2.nettrace")}) == 2


def test_a_later_sessions_files_are_not_an_earlier_ones_to_touch(box):
    files = "-o", "t.nettrace", "--summary", "summary.json"
    first = Recording(box, "launch", "--keep-on=failure")
    box.ntrace("stop")
    box.ntrace("collect", "--session=later", *files, "--", *target("spin", 300))
    (box / "end").touch()
    first.front.finish()
    assert read_summary(box)["session"] == "later"
    assert assert_complete(first.trace)["pid"] == read_summary(box)["traces"][0]["pid"]


def test_a_trace_that_cannot_be_created_is_a_failure(box):
    box.ntrace("collect", "--detach", "--dport", "port", "-o", "traces/")
    (box / "traces").rmdir()
    (box / "traces").touch()
    box.run(*target("exit"), env={"DOTNET_DiagnosticPorts": str(box / "port")})
    assert "cannot create" in box.ntrace("stop", code=2).err


def test_exporting_env_unquoted_works_with_a_space_in_tmpdir(box):
    (box.tmp / "a b").mkdir()
    script = '"$0" collect --detach --session s -o traces/; export $("$0" env s); "$@"'
    box.run("bash", "-ec", script, NTRACE, *target("exit"), env={"TMPDIR": str(box.tmp / "a b")})
    assert " " not in box.ntrace("env", "s").out
    box.ntrace("stop", "s")


def test_env_warns_of_a_space_that_it_cannot_avoid(box):
    box.ntrace("collect", "--detach", "--session", "s", "--diagnostic-port", "a port")
    assert "DOTNET_DiagnosticPorts holds a space" in box.ntrace("env", "s").err


def test_a_relative_state_folder_survives_the_commands_cd(box):
    (box / "sub").mkdir()
    job = "sh", "-c", 'cd sub; "$0" sessions', NTRACE
    front = box.ntrace("collect", "--session", "outer", "--", *job, env={"NTRACE_STATE_DIR": "st"})
    assert "outer" in front.out and not list((box / "sub").iterdir())


@pytest.mark.parametrize("command", [["convert", "--format=nettrace"], ["repair"]])
def test_no_output_replaces_a_live_trace(box, command):
    box.ntrace("collect", "-o", "other.nettrace", "--", *target("exit"))
    run = Recording(box, "attach").flowing()
    refusal = box.ntrace(*command, "other.nettrace", "-o", run.trace, code=2)
    assert "is being recorded" in refusal.err
    box.ntrace("stop", "s")
    run.assert_stopped("command")


def test_a_call_that_is_answered_after_its_runtime_has_gone_is_no_new_process(box):
    """A runtime calls again after each command, and a busy recorder can be slow to answer."""
    front = box.start_ntrace("collect", "--dport", "port", "--session=s")
    front.expect("is listening")
    with socket.socket(socket.AF_UNIX) as first, socket.socket(socket.AF_UNIX) as late:
        numbers = first.fileno(), late.fileno()
        call = f"import socket\nfor n in {numbers}: socket.socket(fileno=n).connect('port')"
        pid = box.run(sys.executable, "-c", call, pass_fds=numbers).pid
        advertisement = b"ADVR_V1\0" + bytes(range(16)) + pack("QH", pid, 0)
        first.sendall(advertisement)
        first.close()
        front.expect("no trace of")
        late.sendall(advertisement)
        assert late.recv(1) == b""
    box.ntrace("stop", code=None)
    assert front.finish(None).err.count("no trace of") == 1
