"""The static binary, alone in a root that has no libc, /proc, /dev or shell."""

import shutil
import signal

import pytest
from harness import ROOT, target
from oracle import assert_complete
from scenes import assert_shows_work, await_samples

STATIC = ROOT / "out/linux-x64-static/ntrace"


@pytest.fixture
def start_inside(box):
    shutil.copy(STATIC, box.dir)

    def start(*args):
        enter = [shutil.which("unshare"), "--map-root-user", f"--root={box.dir}"]
        bare = ["env", "-i", f"NTRACE_TEST_SANDBOX={box.home}"]
        return box.start(*bare, *enter, "/ntrace", *args)

    return start


def test_is_small():
    assert STATIC.stat().st_size < 1_500_000


def test_serves_a_port_as_a_sidecar(box, start_inside):
    front = start_inside("collect", "--diagnostic-port", "/port", "-o", "/t.nettrace")
    app = box.start(*target("work", "end"), env={"DOTNET_DiagnosticPorts": str(box / "port")})
    app.ready()
    await_samples(box / "t.nettrace")
    front.send_signal(signal.SIGTERM)
    front.finish()
    assert_shows_work(assert_complete(box / "t.nettrace"))
    assert start_inside("verify", "--json", "t.nettrace").finish().json[0]["status"] == "complete"


def test_connects_through_a_path_too_long_for_a_socket(box, start_inside):
    """Without /proc this takes the way that macOS always does."""
    app = box.start(*target("work", "end"))
    app.ready()
    [socket] = box.tmp.glob("dotnet-diagnostic-*")
    deep = box / ("d" * 120)
    deep.mkdir()
    (deep / "runtime").hardlink_to(socket)
    port = f"/{deep.name}/runtime,connect"
    front = start_inside("collect", "--diagnostic-port", port, "-o", "/t.nettrace")
    await_samples(box / "t.nettrace")
    start_inside("stop").finish()
    front.finish()
    assert_shows_work(assert_complete(box / "t.nettrace"))
