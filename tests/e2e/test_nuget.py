"""The NuGet packages, installed from a folder by the commands of docs/install.md."""

import os
import re
import shutil
import signal
import zipfile

import pytest
from harness import DOTNET, ROOT, alive, target, until
from oracle import assert_complete
from phones import await_work
from recording import assert_has_work, read_summary, record_more, status
from test_msbuild import CONSOLE, app_in, write_project

from docs import blocks

pytestmark = pytest.mark.heavy

WAYS = "Globally", "With a tool manifest", "Without installing"


@pytest.fixture
def user(box, home, packages):
    (box / "packages").symlink_to(packages)
    folders = home / ".dotnet/tools", DOTNET["10"].resolve().parent  # the second has dnx
    box.env["PATH"] = ":".join([*map(str, folders), box.env["PATH"]])
    return box


def install(box, way):
    """Runs the page's commands but the last, and returns that one's words before `collect`."""
    *steps, last = blocks("install.md", way)[0].splitlines()
    box.run("sh", "-ec", "\n".join(steps))
    return last.split(" collect ")[0].split()


def start(box, ntrace, *scenario):
    flags = "--session=s", "-o", "t.nettrace", "--summary", "summary.json"
    return box.start(*ntrace, "collect", *flags, "--", *scenario)


@pytest.mark.parametrize("way", WAYS)
def test_exit_codes_signals_and_the_guard(user, way):
    box, ntrace = user, install(user, way)
    start(box, ntrace, *target("spin", 100, 7)).finish(7)
    assert_complete(box / "t.nettrace")

    # To the one process that the user started, as a CI runner signals, and to all, as Ctrl-C does.
    for send, number in (os.kill, signal.SIGTERM), (os.killpg, signal.SIGINT):
        (box / "summary.json").unlink()
        front = start(box, ntrace, *target("work", "end"))
        app = front.ready()
        record_more(box)
        send(front.pid, number)
        assert front.finish(None).returncode != 0 and not alive(app)
        assert read_summary(box)["stop_reason"] == "signal"
        assert_has_work(assert_complete(box / "t.nettrace"))

    script = 'echo waiting; until [ -e go ]; do sleep 0.02; done; exec "$@"'
    front = start(box, ntrace, "sh", "-c", script, "-", *target("spin", 1))
    front.expect("waiting")
    os.kill(status(box)["recorder_pid"], signal.SIGKILL)
    (box / "go").touch()
    front.expect("ready")


def test_a_musl_machine_gets_the_static_program(user):
    user.run(
        *("dotnet", "tool", "install", "ntrace", "--source", "packages", "--tool-path", "tool"),
        env={"DOTNET_RUNTIME_ID": "linux-musl-x64"},
    )
    assert "statically linked" in user.run("file", "-L", "tool/ntrace").out


@pytest.mark.parametrize(
    "rid, kind", [("linux-arm64", "ARM aarch64.*statically"), ("win-x64", "PE32.*x86-64")]
)
def test_the_package_for_another_machine(box, packages, rid, kind):
    [pointer], [package] = packages.glob("ntrace.[0-9]*.nupkg"), packages.glob(f"ntrace.{rid}.*")
    pointers = zipfile.ZipFile(pointer).read("tools/any/any/DotnetToolSettings.xml").decode()
    assert f'RuntimeIdentifier="{rid}" Id="ntrace.{rid}"' in pointers
    zipfile.ZipFile(package).extractall(box.dir)
    folder = box / "tools/any" / rid
    program = re.search('EntryPoint="(.*?)"', (folder / "DotnetToolSettings.xml").read_text())[1]
    assert re.search(kind, box.run("file", folder / program).out)
    assert "Dave Gamble" in (folder / "licenses/cjson.txt").read_text()


def test_an_archive_for_macos_joins_the_tool(box, packages):
    """The archive for arm64 Linux stands in for it."""
    [archive] = packages.glob("*-linux-arm64.tar.gz")
    version = archive.name.split("-")[1]
    shutil.copy(next(packages.glob("*.zip")), box.dir)
    box.run("tar", "-xf", archive, "--transform=s/linux/macos/")
    box.run("tar", "-czf", *[f"ntrace-{version}-macos-arm64{end}" for end in (".tar.gz", "")])
    box.run(ROOT / "scripts/package-nuget", version, ".")
    names = zipfile.ZipFile(box / f"ntrace.osx-arm64.{version}.nupkg").namelist()
    assert "tools/any/osx-arm64/ntrace" in names


def test_the_msbuild_package_needs_no_other_installation(user):
    box = user
    box.env["MSBUILDDISABLENODEREUSE"] = "1"
    write_project(box.dir, CONSOLE + "<NtraceAppArguments>work</NtraceAppArguments>")
    box.run("sh", "-ec", blocks("msbuild.md", "As a NuGet package")[0])
    box.run("dotnet", "build", "--no-restore", "-t:BuildAndStartProfiling")
    [log] = box.dir.glob("App_*.log")
    app = app_in(log)
    await_work(box, log.with_suffix(".nettrace"))
    box.run("dotnet", "msbuild", "-t:FinishProfiling")
    assert_has_work(assert_complete(log.with_suffix(".nettrace")))
    until(lambda: not alive(app), "the app to end")
