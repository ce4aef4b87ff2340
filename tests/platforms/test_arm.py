"""ntrace for ARM, and .NET for 32-bit ARM, under qemu-user."""

import hashlib
import json
import os
import shutil
import signal

import pytest
from harness import ROOT, TARGET, TOOLS, target
from oracle import assert_complete, assert_recovered
from recording import await_report
from scenes import assert_reads_as_on_linux, assert_shows_work, await_samples

EMULATORS = {
    "linux-armhf": ("qemu-arm", "/usr/arm-linux-gnueabihf"),
    "linux-arm64": ("qemu-aarch64", "/usr/aarch64-linux-gnu"),
}


def start_ntrace(box, name, *args):
    qemu, libraries = EMULATORS[name]
    env = {"QEMU_LD_PREFIX": libraries, "NTRACE_TEST_QEMU": qemu}
    return box.start(qemu, ROOT / "out" / name / "tests/platforms/ntrace_for_qemu", *args, env=env)


@pytest.fixture(scope="module")
def arm_target(tmp_path_factory):
    """The command line of Target, laid out as `dotnet publish --self-contained` would."""
    folder = tmp_path_factory.mktemp("arm")
    runtime, host = (
        TOOLS / f"arm-runtime/microsoft.netcore.app.{pack}.linux-arm/8.0.6/runtimes/linux-arm"
        for pack in ("runtime", "host")
    )
    for file in [*runtime.glob("native/*.so"), *runtime.glob("lib/*/*.dll"), TARGET]:
        shutil.copy(file, folder)
    placeholder = hashlib.sha256(b"foobar").hexdigest().encode()
    program = (host / "native/apphost").read_bytes()
    (folder / "Target").write_bytes(program.replace(placeholder, b"Target.dll".ljust(64, b"\0")))
    (folder / "Target").chmod(0o755)
    options = {"configProperties": {"System.Globalization.Invariant": True}}
    (folder / "Target.runtimeconfig.json").write_text(json.dumps({"runtimeOptions": options}))
    qemu, libraries = EMULATORS["linux-armhf"]
    # qemu 7.2 aborts when the runtime's sampler interrupts a thread by a signal, whoever traces.
    no_signals = "DOTNET_INTERNAL_ThreadSuspendInjection=0"
    return [qemu, "-L", libraries, "-E", no_signals, folder / "Target"]


def collect(box, name, command):
    front = start_ntrace(box, name, "collect", "-o", "t.nettrace", "--", *command)
    front.command_pid = front.ready()
    await_samples(box / "t.nettrace")
    return front


def assert_agrees(box, name, verdict, pointer_size):
    [ours] = start_ntrace(box, name, "verify", "--json", "t.nettrace").finish().json
    assert (ours["pointer_size"], ours["samples"]) == (pointer_size, verdict["samples"])
    assert ours["named_frames"] >= 0.99


@pytest.mark.parametrize("name", EMULATORS)
def test_arm_ntrace_traces_the_host_runtime(box, name):
    front = collect(box, name, target("work", "end", "4"))
    (box / "end").touch()
    front.finish(4)
    assert_agrees(box, name, assert_shows_work(assert_complete(box / "t.nettrace")), 8)


def test_32_bit_runtime_has_names(box, arm_target):
    front = collect(box, "linux-armhf", [*arm_target, "work", "end"])
    await_report(box, "Program.WorkUntil")
    start_ntrace(box, "linux-armhf", "stop").finish()
    assert_agrees(box, "linux-armhf", assert_shows_work(assert_complete(box / "t.nettrace")), 4)
    (box / "end").touch()
    front.finish()


def test_killed_32_bit_runtime_has_names(box, arm_target):
    front = collect(box, "linux-armhf", [*arm_target, "work", "end"])
    await_report(box, "Program.WorkUntil")
    os.kill(front.command_pid, signal.SIGKILL)
    front.finish(128 + signal.SIGKILL)
    assert_agrees(box, "linux-armhf", assert_shows_work(assert_recovered(box / "t.nettrace")), 4)


def test_32_bit_ntrace_reads_as_on_linux(box):
    assert_reads_as_on_linux(box, lambda *args: start_ntrace(box, "linux-armhf", *args).finish())
