"""The reader of live processes, on programs that are packed or run in less usual ways."""

import re
import subprocess
from pathlib import Path

import pytest
from harness import ROOT
from stuck import RUNTIMES, Setup, cases, judge, look, until_still

SINGLE_FILE = ROOT / "out/dotnet/publish/SingleFile/release/SingleFile"


def deadlocked_lines(graph):
    (finding,) = graph.findings
    assert finding["kind"] == "deadlock" and graph.process["source"] == "memory"
    return graph.lines(finding["nodes"])


def test_a_precompiled_single_file_app(box):
    process = box.start(SINGLE_FILE, "hang")
    process.ready()
    until_still(process)
    source = (ROOT / "tests/apps/SingleFile/Program.cs").read_text().splitlines()
    waits = {f"Program.cs:{n}" for n, line in enumerate(source, 1) if "// waits" in line}
    assert deadlocked_lines(look(box, process.pid)) == waits


@pytest.mark.parametrize("runtime", ["8", "11"])
def test_a_container_with_its_own_ids_and_files(box, runtime):
    """Only the container sees the program and the runtime at these paths."""
    script = 'mount --bind "$1" app && mount --bind "$2" net && exec net/dotnet app/Stuck.dll "$3"'
    for folder in "app", "net":
        (box / folder).mkdir()
    container = "unshare", "-rpmf", "--mount-proc", "--kill-child", "sh", "-c", script, "-"
    folders = Setup(runtime).program.parent, RUNTIMES[runtime].parent
    process = box.start(*container, *folders, "TwoMonitors", stdin=subprocess.PIPE)
    assert process.ready() == 1
    until_still(process)
    pid = int(Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text())
    assert deadlocked_lines(look(box, pid)) >= set(cases()["TwoMonitors"].marks["CAUSE"])


@pytest.mark.parametrize(
    ("setup", "name", "value"),
    [
        (Setup("9"), "DOTNET_ReadyToRun", "0"),
        (Setup("10", server_gc=True), "DOTNET_GCName", "libclrgc.so"),  # segments, not regions
    ],
    ids=str,
)
def test_a_runtime_that_is_set_up_otherwise(box, setup, name, value):
    box.env[name] = value
    wrong, text = judge(box, cases()["AwaitCycle"], setup)
    assert not wrong, text
    assert re.search(rf"\.NET {setup.runtime}\.0\.\d+:", text)
