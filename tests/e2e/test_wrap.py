"""`collect -- JOB` changes nothing about the job, and traces every .NET process in it."""

import json
import os
import re
import shlex
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from harness import NTRACE, TARGET, alive, stat_fields, target, until
from oracle import assert_complete, judge
from recording import (
    Recording,
    Terminal,
    assert_nothing_left,
    read_summary,
    record_more,
    status,
)

APP = shlex.join(map(str, target()))
AWAIT = "await() { until [ -e $1 ]; do sleep 0.02; done; }; "


def wrap(box, script, *flags, **options):
    flags = "--session", "s", "-o", "traces/", "--summary", "summary.json", *flags
    return box.start_ntrace("collect", *flags, "--", "bash", "-c", AWAIT + script, **options)


def traced(box, summary="summary.json"):
    """The scenario of each trace, all of which open and have their rundown."""
    traces = read_summary(box, summary)["traces"]
    for trace in traces:
        verdict = judge(trace["path"])
        assert trace["status"] == "complete" and verdict["opens"] and verdict["dc_end_complete"]
    return sorted(trace["command"].split("Target.dll ")[1] for trace in traces)


def test_a_script_and_three_generations(box):
    front = wrap(box, f"{APP} exit; {APP} family 2; exit 5").finish(5)
    assert front.out == "generation 0\ngeneration 1\ngeneration 2\n"
    assert traced(box) == ["exit", "family 0", "family 1", "family 2"]
    for trace in read_summary(box)["traces"]:
        assert trace["path"] == str(box / f"traces/Target.{trace['pid']}.nettrace")
        assert not judge(trace["path"])["sealed"]
    assert_nothing_left(box)


def test_a_trace_starts_with_the_first_instruction(box):
    box.ntrace("collect", "-o", "t.nettrace", "--", *target("exit"))
    loads = box.ntrace("events", "t.nettrace", "--event", "Loader/ModuleLoad").out
    assert "System.Private.CoreLib" in loads.splitlines()[0]


def test_the_names_of_files(box):
    (box / "given").write_text("overwritten")
    box.ntrace("collect", "-o", "given", "--", *target("exit"), umask=0o027)
    box.ntrace("collect", "-o", "new ü/földer/t.nettrace", "--", *target("family", 1), umask=0o027)
    box.ntrace("collect", "--", *target("exit"))
    names = sorted(str(path.relative_to(box.dir)) for path in box.dir.rglob("*") if path.is_file())
    assert [re.sub(r"\d+", "N", name) for name in names] == [
        "Target_N_N.nettrace",
        "given",
        "new ü/földer/t.Target.N.nettrace",
        "new ü/földer/t.nettrace",
    ]
    assert all(judge(box / name)["dc_end_complete"] for name in names)
    assert (box / "new ü/földer/t.nettrace").stat().st_mode & 0o777 == 0o640


def test_a_made_up_name_never_overwrites(box):
    wrap(box, f"echo precious > traces/Target.$$.nettrace; exec {APP} exit").finish()
    [trace] = read_summary(box)["traces"]
    assert trace["path"].endswith(f"Target.{trace['pid']}-2.nettrace")
    assert (box / f"traces/Target.{trace['pid']}.nettrace").read_text() == "precious\n"


@pytest.mark.parametrize(
    "flags, expected",
    [
        (["--no-children"], ["family 2"]),
        (["--only", "FAMILY 1"], ["family 1"]),
        (["--only", "*.dll*0", "--only", "fam?ly 2"], ["family 0", "family 2"]),
        (["--only", "nothing"], []),
    ],
)
def test_choosing_processes(box, flags, expected):
    flags = "-o", "traces/", "--summary", "summary.json", *flags
    front = box.ntrace("collect", *flags, "--", *target("family", 2))
    assert front.out.count("generation") == 3
    assert traced(box) == expected and ("no trace" in front.err) == (not expected)


def test_one_stop_ends_every_trace_and_later_processes_run(box):
    front = wrap(box, f"{APP} work end & {APP} work end & await stopped; {APP} family 1; wait")
    until(lambda: front.out.count("ready") == 2)
    box.ntrace("stop")
    assert traced(box) == ["work end"] * 2
    (box / "stopped").touch()
    front.expect("generation 1")
    (box / "end").touch()
    assert front.finish().out.count("done") == 2 and traced(box) == ["work end"] * 2


def test_a_server_that_outlives_the_command_and_its_later_child(box):
    server = f"({APP} work end; {APP} family 1) >server.log 2>&1 &"
    front = wrap(
        box, server + "until grep -q ready server.log; do sleep 0.02; done", stdout=subprocess.PIPE
    )
    front.communicate()
    front.finish()
    assert traced(box) == ["work end"] and alive(read_summary(box)["traces"][0]["pid"])
    [recorder] = [pid for pid, words in box.processes().items() if "recorder" in words]
    os.kill(recorder, signal.SIGTERM)  # it stays for as long as the server does
    (box / "end").touch()
    until(lambda: "generation 1" in (box / "server.log").read_text(), "the late child")
    assert_nothing_left(box)


@pytest.mark.parametrize("how", ["front", "detached", "both with --no-suspend"])
def test_nothing_hangs_after_the_recorder_is_killed(box, how):
    flags = {"front": [], "detached": ["--detach"]}.get(how, ["--no-suspend"])
    front = wrap(box, f"touch began; await killed; {APP} family 1; touch survived", *flags)
    until((box / "began").exists)
    front.expect("has started")
    recorder = status(box)["recorder_pid"]
    if how.startswith("both"):
        front.send_signal(signal.SIGSTOP)
    os.kill(recorder, signal.SIGKILL)
    if how.startswith("both"):
        front.kill()
    (box / "killed").touch()
    until((box / "survived").exists, "the job")
    if how == "front":
        assert "recorder died" in front.finish(2).err
    if not how.startswith("both"):
        box.ntrace("sessions")
        assert_nothing_left(box)


def test_a_job_that_empties_its_tmpdir(box):
    wrap(box, f'rm -rf "$TMPDIR"/*; {APP} exit').finish()
    assert traced(box) == ["exit"]


def test_a_child_of_another_user(box, root):
    for folder in box.home, box.tmp:
        folder.chmod(0o777)
    shutil.copytree(TARGET.parent, box / "app")
    wrap(
        box, "setpriv --reuid=65534 --regid=65534 --clear-groups dotnet app/Target.dll exit"
    ).finish()
    assert traced(box) == ["exit"]


def test_ntrace_inside_ntrace(box):
    inner = f"{NTRACE} collect -o inner/ --summary inner.json -- {APP} family 1"
    wrap(box, inner).finish()
    assert traced(box) == traced(box, "inner.json") == ["family 0", "family 1"]
    assert_nothing_left(box)


def test_a_port_that_was_already_set_keeps_working(box):
    box.ntrace("collect", "--detach", "--dport", "other", "-o", "o/", "--summary", "other.json")
    wrap(box, f"{APP} exit", env={"DOTNET_DiagnosticPorts": str(box / "other")}).finish()
    box.ntrace("stop")
    assert traced(box) == traced(box, "other.json") == ["exit"]


def test_no_suspend_traces_too(box):
    run = Recording(box, "launch", "--no-suspend").flowing()
    assert b",nosuspend\0" in Path(f"/proc/{run.pid}/environ").read_bytes()
    (box / "end").touch()
    run.assert_stopped("exit")


@pytest.mark.parametrize(
    "script, env, cause",
    [
        ("true", {}, "started no .NET process"),
        (f"{APP} exit", {"DOTNET_EnableDiagnostics": "0"}, "DOTNET_EnableDiagnostics=0"),
    ],
)
def test_a_job_that_gives_no_trace_still_runs(box, script, env, cause):
    assert cause in wrap(box, script, env=env).finish().err
    wrap(box, script, "--strict", env=env).finish(2)
    wrap(box, script + "; exit 9", "--strict", env=env).finish(9)


def test_arguments_arrive_byte_for_byte(box):
    words = ["", 'a"b', "c d\\", "f\tg", "@file", "--", "-h", "*", "ü\n", os.fsdecode(b"\xff")]
    front = box.ntrace("collect", "--summary", "s.json", "--", "printf", "%s\\0", *words)
    assert front.logs[0].read_bytes() == b"".join(os.fsencode(word) + b"\0" for word in words)


def test_a_command_line_that_is_not_utf8_gives_valid_json(box):
    box.ntrace("collect", "--summary", "s.json", "--", *target("exit", 0, os.fsdecode(b"\xff")))
    assert json.loads((box / "s.json").read_text())["traces"][0]["command"].endswith("\ufffd")


def test_stdin_and_100_mb_on_each_stream(box):
    script = "cat; head -c 100M /dev/zero; head -c 100M /dev/zero >&2"
    front = box.start_ntrace(
        "collect",
        "-q",
        "--",
        "sh",
        "-c",
        script,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
    )
    out, err = front.communicate(b"one\n\ntwo\xff")
    assert out == b"one\n\ntwo\xff" + bytes(100 << 20)
    assert err.startswith(bytes(100 << 20)) and front.returncode == 0


def test_the_command_inherits_what_it_would_without_ntrace(box):
    probe = "grep -E '^Sig(Ign|Blk)' /proc/self/status; ulimit -Sn; umask; ls /proc/self/fd; pwd"
    setting = "trap '' PIPE USR1; ulimit -Sn 300; exec 7</dev/null; "
    plain, wrapped = (
        box.run("bash", "-c", setting + f'{prefix} bash -c "{probe}"').out
        for prefix in ("", f"{NTRACE} collect --")
    )
    assert wrapped == plain and "\n7\n" in plain


@pytest.mark.parametrize("script, code", [("exit 3", 3), ("exit 255", 255), ("kill -SEGV $$", 139)])
def test_exit_codes(box, script, code):
    wrap(box, script).finish(code)
    assert read_summary(box)["command_exit_code"] == code


def test_other_signals_pass_through(box):
    front = wrap(box, "trap 'exit 12' USR2; echo ready $$; while :; do sleep 0.02; done")
    front.ready()
    front.send_signal(signal.SIGUSR2)
    front.finish(12)


def test_show_child_io_gives_the_command_the_terminal(box):
    terminal = Terminal()
    script = 'test -t 0 -a -t 1 && echo asking; read -r; read -r answer; echo "got $answer"'
    front = wrap(box, script, "--show-child-io", **terminal.options)
    terminal.expect("asking")
    terminal.type("\ryes\r")
    terminal.expect("got yes")
    front.finish()


@pytest.mark.parametrize("ending, mended", [("kill -9 $$", True), ("exit", False)])
def test_the_terminal_is_mended_after_a_killed_command(box, ending, mended):
    terminal = Terminal()
    job = shlex.join(["sh", "-c", f"stty -echo; {ending}"])
    script = f"{NTRACE} collect --show-child-io -- {job}; stty -a; echo over"
    box.start("sh", "-c", script, **terminal.options)
    terminal.expect("over")
    assert (" echo " in terminal.screen, " -echo " in terminal.screen) == (mended, not mended)


def test_the_next_step_names_the_process_that_died_as_a_shell_needs_it(box):
    script = f"{APP} flood 1; {APP} work; true"
    front = box.start_ntrace("collect", "-o", "it's $HOME/", "--", "sh", "-c", script)
    pid = int(front.expect(r"(?s)ready \d+\n.*ready (\d+)\n")[1])
    until(lambda: any(p.stat().st_size for p in box.dir.glob(f"*/*.{pid}.nettrace")))
    os.kill(pid, signal.SIGKILL)
    suggestion = re.search("next: (.*)", front.finish().err)[1]
    assert box.run("sh", "-c", f"printf %s, {suggestion}").out == (
        f"ntrace,report,it's $HOME/Target.{pid}.nettrace,"
    )


def test_ctrl_z_pauses_the_command_and_fg_resumes_it(box):
    terminal, env = Terminal(), {"HISTFILE": "", "PS1": "prompt>"}
    shell = box.start("bash", "--norc", "-i", env=env, **terminal.options)
    terminal.type(f"{NTRACE} collect --session s -o t.nettrace -- {APP} work end\r")
    pid = int(terminal.expect(r"ready (\d+)\r")[1])
    terminal.type("\x1a")
    terminal.expect("Stopped")
    until(lambda: stat_fields(pid)[0] == "T", "the pause")
    terminal.type("fg\r")
    until(lambda: stat_fields(pid)[0] != "T", "the resumption")
    record_more(box)
    (box / "end").touch()
    # Until the prompt is back, ntrace is the one that reads the terminal.
    terminal.expect("(?s)t.nettrace: complete.*prompt>")
    terminal.type("exit\r")
    shell.finish()
    assert_complete(box / "t.nettrace")
    assert terminal.screen.rfind("\033[r") > terminal.screen.rfind("\033[1;23r") > 0


def test_many_short_processes_16_at_a_time(box):
    front = wrap(box, f"seq 48 | xargs -P16 -I@ {APP} exit; echo all; await end")
    front.expect("all")
    until(lambda: (s := status(box))["processes"] == 0 and len(s["traces"]) == 48)
    recorder = status(box)["recorder_pid"]
    until(lambda: len(os.listdir(f"/proc/{recorder}/fd")) < 20, "descriptors to be closed")
    (box / "end").touch()
    front.finish()
    assert traced(box) == ["exit"] * 48


def test_out_of_descriptors_new_processes_run_untraced(box):
    script = f"ulimit -n 44; exec {NTRACE} collect -o traces/ --summary summary.json -- head -1"
    # The job gets the limit too, which is too low for .NET; so the runtimes come from outside.
    front = box.start("bash", "-c", script, stdin=subprocess.PIPE)
    front.expect("has started")
    env = {"DOTNET_DiagnosticPorts": str(next(box.tmp.glob("ntrace-*.sock")))}
    apps = [box.start(*target("work", "end"), env=env) for _ in range(14)]
    for app in apps:
        app.ready()
    (box / "end").touch()
    for app in apps:
        app.finish()
    front.communicate(b"\n")
    assert "out of file descriptors" in front.finish().err
    assert traced(box) == ["work end"] * 2
