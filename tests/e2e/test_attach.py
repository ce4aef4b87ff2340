"""Finding a runtime: by name, with another TMPDIR, and in containers."""

import os
import shlex
import socket

import pytest
from harness import NTRACE, target, until
from oracle import assert_complete
from recording import descendants, record_more

CONTAINER = ["unshare", "-rpmf", "--mount-proc", "--kill-child"]


def listed(box, pid):
    return [process for process in box.ntrace("ps", "--json").json if process["pid"] == pid]


def assert_traceable(box, *where):
    box.ntrace("collect", "--detach", "--session", "s", "-o", "t.nettrace", *where)
    record_more(box)
    [trace] = box.ntrace("stop", "--json").json["traces"]
    assert_complete(trace["path"])
    return trace


def test_ps_and_name(box):
    name, command = box.target_of_its_own_name("work")
    app = box.start(*command, "\033[2J")
    [process] = listed(box, app.ready())
    assert (process["name"], process["command"]) == (name, f'dotnet "{name}.dll" work \033[2J')
    [row] = [row for row in box.ntrace("ps").out.splitlines() if name in row]
    assert row.split()[0] == str(app.pid) and row.endswith("work \\x1b[2J")
    assert assert_traceable(box, "-n", name.upper() + ".dll")["pid"] == app.pid
    twin = box.start(*command, "\x9b\u202e")
    twin.ready()
    assert "work \\u009b\\u202e" in box.ntrace("ps", "--json").out
    refusal = box.ntrace("collect", "-n", name, code=1).err
    assert str(app.pid) in refusal and str(twin.pid) in refusal


def test_attaching_the_moment_after_the_start(box):
    assert_traceable(box, "-p", box.start(*target("work")).pid)


@pytest.mark.parametrize("length", [5, 60], ids=["another TMPDIR", "a socket name that is cut"])
def test_another_tmpdir(box, length):
    folder = box.home / ("t" * length)
    folder.mkdir()
    app = box.start(*target("work"), env={"TMPDIR": str(folder)})
    assert listed(box, app.ready())
    assert_traceable(box, "-p", app.pid)


def test_the_host_pid_of_a_process_in_a_container(box):
    script = f'mount -t tmpfs none "$TMPDIR"; exec {shlex.join(map(str, target("work")))}'
    container = box.start(*CONTAINER, "sh", "-c", script)
    assert container.ready() == 1 and list(box.tmp.iterdir()) == []
    [pid] = descendants(container.pid)
    assert listed(box, pid)[0]["name"] == "Target"
    assert assert_traceable(box, "-p", pid)["pid"] == pid


def test_a_wrapped_job_that_starts_a_container(box):
    flags = "-o", "traces/", "--summary", "summary.json"
    box.ntrace("collect", *flags, "--", *CONTAINER, *target("spin", 500))
    [trace] = (box / "traces").iterdir()
    assert trace.name.startswith("Target.") and assert_complete(trace)["pid"] == 1


@pytest.mark.parametrize("runtime", ["10", "8", "6"])
@pytest.mark.parametrize("mode", ["connect", "listen"])
def test_a_sidecar_that_shares_only_a_socket(box, mode, runtime):
    command = target("work", "end", runtime=runtime)
    if mode == "connect":
        app = box.start(*command)
        app.ready()
    address = next(box.tmp.glob("dotnet-diagnostic-*")) if mode == "connect" else box / "port"
    flags = "--session", "s", "--once", "-o", "t.nettrace", "--dport", f"{address},{mode}"
    sidecar = box.start(*CONTAINER, NTRACE, "collect", *flags)
    if mode == "listen":
        sidecar.expect("is listening")
        app = box.start(*command, env={"DOTNET_DiagnosticPorts": str(address)})
    sidecar.expect(rf"tracing \w+ \(pid {app.ready()}\)")
    record_more(box, 5000)
    (box / "end").touch()
    sidecar.finish()
    app.finish()
    assert_complete(box / "t.nettrace")


def test_a_stale_socket(box):
    app = box.start(*target("work"))
    app.ready()
    app.kill()
    app.wait()
    stale = next(box.tmp.glob("dotnet-diagnostic-*"))
    assert listed(box, app.pid) == []
    assert "no process" in box.ntrace("collect", "-p", app.pid, code=1).err
    flags = "--dport", f"{stale},connect", "--connect-timeout", "50ms"
    assert "nothing listens" in box.ntrace("collect", *flags, code=1).err
    # One that a dead process with the same id left behind is not taken for this process's.
    heir = box.start("sleep", 1000)
    with socket.socket(socket.AF_UNIX) as left:
        left.bind(str(box.tmp / f"dotnet-diagnostic-{heir.pid}-1-socket"))
    assert "not a .NET process" in box.ntrace("collect", "-p", heir.pid, code=1).err


def test_a_socket_that_was_deleted(box):
    app = box.start(*target("work"))
    app.ready()
    os.remove(next(box.tmp.glob("dotnet-diagnostic-*")))
    flags = "-p", app.pid, "--connect-timeout", "50ms"
    assert "socket was deleted" in box.ntrace("collect", *flags, code=1).err


def test_as_pid_1_it_reaps_orphans(box):
    front = box.start(*CONTAINER, NTRACE, "collect", "--session", "s")
    front.expect("is listening")
    [init, *_] = descendants(front.pid)
    box.run("nsenter", "-t", init, "-U", "-p", "--preserve-credentials", "sh", "-c", "sleep 0.1 &")
    until(lambda: len(descendants(init)) == 1, "only the recorder to be left")
    box.ntrace("stop")
    front.finish()
