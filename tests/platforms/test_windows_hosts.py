"""Jobs under Windows's shells and GitHub's runner, whose parts winhost.c plays."""

from harness import until
from oracle import assert_complete
from windows import CTRL_C, EXE, WINHOST, dos, target

HOST = dos(WINHOST)


def start_script(win, *words):
    """Returns the front, and the id of the last program, whose parent has gone."""
    front = win.start_front(
        "--kill-after=100ms", "--", *target("run-child", HOST, "bash", HOST, *words)
    )
    return front, int(front.expect(r"code page \d+\s+ready (\d+)\s")[1])


def test_what_git_bash_starts_ends_with_the_job(win):
    front, orphan = start_script(win, "sleep")
    win.winctl("kill-one", front.windows_pid)
    until(lambda: "no process" in win.ntrace("stack", "-p", orphan, code=None).err, "its end")


def test_what_nested_scripts_start_is_among_the_jobs_processes(win):
    front, orphan = start_script(win, "bash", HOST, "bash", HOST, "idle")
    win.ntrace("snapshot", "s", "-o", "now.nettrace")  # which takes a census
    win.winctl("kill-one", orphan)
    (win / "end").touch()
    front.finish()
    report = win.ntrace("report", "t.nettrace", "--json").json
    assert orphan in [process["pid"] for process in report["processes"]]


def test_a_program_may_insist_on_its_own_job_object(win):
    (win / "end").touch()
    front = win.start_front("--", HOST, "bash", HOST, "sandbox", HOST, "idle")
    until(lambda: front.out.count("child exited with 0") == 2, "both children")


def test_the_command_gets_its_line_as_it_was_typed(win):
    line = f'{HOST} line /c "echo "a b"" NAME="x y"  -- ""'
    (win / "typed.cmd").write_text(f'@"{dos(EXE)}" collect -o "a -- b/" -- {line}\n')
    assert win.run("cmd", "/c", "typed.cmd").out.strip() == line


def test_ctrl_c_ends_powershell(win):
    front = win.start_front("--", HOST, "pwsh")
    front.ready()
    win.winctl("event", front.windows_pid, CTRL_C)
    front.finish(42)


def test_a_test_can_send_ctrl_c_to_its_child(win):
    front = win.start_front("--", HOST, "interrupt", HOST, "pwsh")
    front.ready()
    (win / "cancel").touch()
    front.finish(42)


def test_a_cancelled_step_keeps_its_code_page_and_gets_a_complete_trace(win):
    job = target("run-child", HOST, "pwsh")
    collect = dos(EXE), "collect", "-o", "t.nettrace", "--summary", "summary.json", "--", *job
    runner = win.start(WINHOST, "interrupt", HOST, "utf8", *collect)
    assert runner.expect(r"code page (\d+)\s+ready")[1] == "65001"
    (win / "cancel").touch()
    runner.finish(None)
    assert win.summary()["stop_reason"] == "signal"
    assert_complete(win / "t.nettrace")
