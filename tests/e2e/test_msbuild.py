"""ntrace.targets, as installed, on real projects."""

import re
import shutil

import pytest
from harness import NTRACE, QUICK_SDK, ROOT, alive, target, until
from oracle import assert_complete
from phones import Network, await_work
from recording import assert_has_work

from docs import blocks

pytestmark = pytest.mark.heavy

CONSOLE = "<OutputType>Exe</OutputType><TargetFramework>net10.0</TargetFramework>"


@pytest.fixture
def targets(box):
    """ntrace is not on PATH, and its prefix would trouble a shell."""
    prefix = box.home / "a $b 'c' é"
    box.run("cmake", "--install", NTRACE.parent, "--prefix", prefix)
    box.env |= {"MSBUILDDISABLENODEREUSE": "1", "DOTNET_NOLOGO": "1", **QUICK_SDK}
    return prefix / "share/ntrace/ntrace.targets"


def write_project(folder, properties=CONSOLE, more=""):
    folder.mkdir(exist_ok=True)
    shutil.copy(ROOT / "tests/apps/Target/Program.cs", folder)
    (folder / "App.csproj").write_text(
        f'<Project Sdk="Microsoft.NET.Sdk"><PropertyGroup>{properties}'
        f"<NuGetAudit>false</NuGetAudit></PropertyGroup>{more}</Project>"
    )


def app_in(log):
    return int(until(lambda: re.search(r"ready (\d+)\n", log.read_text()), "the app")[1])


def test_the_two_commands_leave_a_complete_trace_in_the_current_folder(box, targets):
    start, _, finish = blocks("msbuild.md", "MSBuild")[0].splitlines()
    imported = blocks("msbuild.md", "Importing it")[0].replace(
        "/usr/share/ntrace/ntrace.targets", str(targets).replace("'", "%27")
    )
    write_project(box.dir, CONSOLE + "<NtraceAppArguments>work</NtraceAppArguments>", imported)

    # Through a pipe, which a process left behind would keep open.
    box.run("bash", "-o", "pipefail", "-c", f"{start} | cat")
    [log] = box.dir.glob("App_*.log")
    app = app_in(log)
    await_work(box, log.with_suffix(".nettrace"))
    assert "is in use" in box.run(*start.split(), "--no-restore", code=1).out
    assert log.with_suffix(".nettrace").name in box.run("sh", "-c", finish).out
    assert list(box.dir.glob("*.nettrace*")) == [log.with_suffix(".nettrace")]
    assert_has_work(assert_complete(log.with_suffix(".nettrace")))
    until(lambda: not alive(app), "the app to end")


def test_properties_from_another_folder_without_an_import(box, targets):
    write_project(box / "my app", CONSOLE.replace("Framework>", "Frameworks>"))
    variable = blocks("msbuild.md", "Importing it")[1].split()[1].split("=")[0]
    box.env[variable] = str(targets)
    build = ["dotnet", "build", "my app"]
    finish = ["dotnet", "msbuild", "my app", "-t:FinishProfiling"]

    assert "choose one with -f" in box.run(*build, "-t:BuildAndStartProfiling", code=1).out
    box.run(
        *(*build, "--no-restore", "-t:BuildAndStartProfiling", "-f", "net10.0"),
        "-p:NtraceOutput=out/$x `y` %3B=é.nettrace",
        "-p:NtraceArguments=--format speedscope",
        "-p:NtraceAppArguments=work 'the end'",
        "-p:NtraceOnStop=keep",
    )
    trace = box / "out/$x `y` ;=é.nettrace"
    app = app_in(trace.with_suffix(".log"))
    await_work(box, trace)
    box.run(*finish)
    assert_has_work(assert_complete(trace))
    assert trace.with_suffix(".speedscope.json").exists() and alive(app)
    (box / "the end").touch()
    until(lambda: not alive(app), "the app to end")
    assert "no session" in box.run(*finish, "-p:NtraceSession=other", code=1).out


def test_a_library_is_refused_alone_and_passed_over_in_a_solution(box, targets):
    write_project(box.dir, "<TargetFramework>net10.0</TargetFramework>")
    (box / "All.slnx").write_text('<Solution><Project Path="App.csproj" /></Solution>')
    box.env["CustomAfterDirectoryBuildProps"] = str(targets)
    start = ["dotnet", "msbuild", "-t:BuildAndStartProfiling"]
    assert "not an app" in box.run(*start, "App.csproj", code=1).out
    box.run(*start, "All.slnx")


@pytest.mark.parametrize(
    ("properties", "built_for"),
    [
        ("<TargetPlatformIdentifier>android</TargetPlatformIdentifier>", "127.0.0.1 connect"),
        ("<TargetPlatformIdentifier>ios</TargetPlatformIdentifier>", "127.0.0.1 listen"),
        ("<NtraceDevice>android-emu</NtraceDevice>", "10.0.2.2 connect"),
    ],
)
def test_a_phone_with_a_stand_in_for_the_workload(box, targets, properties, built_for):
    net = Network(box)
    names = ["DiagnosticAddress", "DiagnosticPort", "DiagnosticSuspend", "DiagnosticListenMode"]
    deploy = " ".join(
        [*(f"{name}=$({name})" for name in names), "phone", *map(str, target("work"))]
    )
    (box / "App.proj").write_text(f"""
        <Project>
          <PropertyGroup><OutputType>Exe</OutputType>{properties}</PropertyGroup>
          <Import Project="$(Targets)" />
          <Target Name="Build">
            <WriteLinesToFile File="built" Lines="$(DiagnosticAddress) $(DiagnosticListenMode)" />
          </Target>
          <Target Name="Run" DependsOnTargets="Build">
            <Exec Command="test -z '$(Unplugged)' &amp;&amp; {deploy} >app.log 2>&amp;1" />
          </Target>
        </Project>""")
    box.env["Targets"] = str(targets)
    start = ["dotnet", "msbuild", "-t:BuildAndStartProfiling", "-p:NtraceOutput=t.nettrace"]

    net.start(*start).finish()
    assert (box / "built").read_text() == built_for + "\n"
    await_work(box, box / "t.nettrace")
    net.start("dotnet", "msbuild", "-t:FinishProfiling").finish()
    assert_has_work(assert_complete(box / "t.nettrace"))

    if "android<" in properties:
        net.start(*start, "-p:Unplugged=true").finish(1)
        assert box.ntrace("sessions", "--json").json == []
        assert not (box / "adb.reverse").exists()
