"""`ntrace stack` on processes that were never traced. stuck.py is the judge."""

import functools
import os
import re
import shutil
import time
from collections import Counter

import harness
import pytest
from harness import NTRACE, TOOLS
from stuck import HEALTHY, Graph, Setup, cases, false_alarms, hang, judge, look, until_still

DOTNET_DUMP = TOOLS / "dotnet-dump-10.0.750501/dotnet-dump"
NOBODY = 65534
SETUPS = [
    Setup("8"),
    Setup("10", "debug"),
    Setup("11", server_gc=True),
    Setup("9", "debug", server_gc=True),
    Setup("10"),
    Setup("8", "debug", server_gc=True),
    Setup("11", "debug"),
    Setup("9"),
    Setup("10", server_gc=True),
]
RUNTIME_ASYNC = "OneOfAll", "Layers", "AwaitCycle", "ValueTasks", "Throttled", "AsyncReceive"


def spread():
    """Each case on one setup. `stuck.py --runtime all` runs the rest."""
    for number, name in enumerate(cases()):
        able = [setup for setup in SETUPS if name in cases(setup.runtime)]
        yield name, able[number % len(able)]
    for name in RUNTIME_ASYNC:
        yield name, Setup("11", "runtimeasync")


@pytest.mark.parametrize(("name", "setup"), list(spread()), ids=str)
def test_a_hang_is_explained(box, name, setup):
    wrong, text = judge(box, cases()[name], setup)
    assert not wrong, text


@pytest.mark.parametrize(("name", "setup"), list(zip(HEALTHY, SETUPS[1:], strict=False)), ids=str)
def test_a_healthy_program_draws_no_finding_and_comes_to_no_harm(box, name, setup):
    assert not false_alarms(box, name, setup, looks=24)


@pytest.mark.parametrize("name", ["TwoMonitors", "AsyncReceive", "FullPipe", "Backtrack"])
def test_it_needs_no_privileges(box, monkeypatch, name):
    setup = Setup()
    program = box.home / "app" / setup.program.name
    shutil.copytree(setup.program.parent, program.parent, ignore=lambda *_: ["runtimes"])
    monkeypatch.setattr(harness, "NTRACE", shutil.copy(NTRACE, box.home))
    if os.geteuid() == 0:
        for folder in box.home, box.dir, box.tmp, box.home / "logs":
            os.chown(folder, NOBODY, NOBODY)
        box.start = functools.partial(box.start, user=NOBODY, group=NOBODY, extra_groups=[])
    wrong, text = judge(box, cases()[name], setup, program)
    assert not wrong, text


def answer_or_error(reader, pid):
    """Returns the answer, if there is one."""
    if reader.finish(None).returncode == 0:
        return Graph(reader.json, pid)
    assert reader.returncode == 1 and not reader.out, reader.out + reader.err
    assert str(pid) in reader.err and len(reader.err.splitlines()) <= 3, reader.err
    return None


@pytest.mark.parametrize("ending", ["exits", "is killed"])
def test_a_target_that_ends_in_mid_read(box, ending):
    """It ends at different points of the time that a whole look takes."""
    for share in 0.1, 0.3, 0.5, 0.8:
        process = Setup().start(box, "heap", 300_000)
        start = time.monotonic()
        look(box, process.pid)
        took = time.monotonic() - start
        reader = box.start_ntrace("stack", "-p", process.pid, "--json")
        time.sleep(took * share)
        process.stdin.close() if ending == "exits" else process.kill()
        process.finish(0 if ending == "exits" else -9)
        if graph := answer_or_error(reader, process.pid):
            assert not [found for found in graph.findings if found["kind"] == "deadlock"]


@pytest.mark.parametrize("setup", [Setup("8"), Setup("11", server_gc=True)], ids=str)
def test_a_target_that_collects_in_mid_read(box, setup):
    process = hang(box, cases()["Throttled"], setup)
    process.stdin.write(b"\n" * 30_000)  # each line is two compacting GCs
    process.stdin.flush()
    for _ in range(8):
        reader = box.start_ntrace("stack", "-p", process.pid, "--json")
        if graph := answer_or_error(reader, process.pid):
            assert not [found for found in graph.findings if found["kind"] == "deadlock"]
    assert process.poll() is None


def ask_dotnet_dump(box, process, command):
    box.run(DOTNET_DUMP, "collect", "-p", process.pid, "--type", "Heap", "-o", "dump")
    return box.run(DOTNET_DUMP, "analyze", "dump", "-c", command, "-c", "exit").out


@pytest.mark.heavy
@pytest.mark.parametrize("args", [("Throttled",), ("heap", 20_000)], ids=lambda args: args[0])
def test_pending_awaits_agree_with_dumpasync(box, args):
    process = Setup().start(box, *args)
    until_still(process)
    graph = look(box, process.pid)
    stats = ask_dotnet_dump(box, process, "dumpasync --stats")
    rows = re.findall(r"^\w+ +([\d,]+) +(\w+)\+<(\w+)>d__\d+\s*$", stats, re.M)
    theirs = {f"{type}.{method}": int(count.replace(",", "")) for count, type, method in rows}
    ours = Counter()
    for number, node in enumerate(graph.nodes):
        for frame in graph.frames(number) if node["kind"] == "await" else []:
            if frame["module"].startswith("Stuck"):
                ours[frame["brief"].removesuffix(" (MoveNext)")] += 1
    assert theirs and ours == theirs


@pytest.mark.heavy
@pytest.mark.parametrize("name", ["ThreeMonitors", "ContendedBefore"])
def test_lock_owners_agree_with_syncblk(box, name):
    """The bystanders' lock changes hands, so it is left out. It is the only plain object."""
    process = hang(box, cases()[name], Setup())
    graph = look(box, process.pid)
    table = ask_dotnet_dump(box, process, "syncblk")
    rows = re.findall(r"^ *\d+ \w+ +\d+ +\d+ \w+ (\w+) +\d+ +(\w+) (\S+)", table, re.M)
    theirs = {int(at, 16): int(owner, 16) for owner, at, type in rows if type != "System.Object"}
    on_path = graph.reach(graph.at(cases()[name].marks["CAUSE"][0]))
    monitors = [graph.nodes[n] for n in on_path if graph.nodes[n]["kind"] == "monitor"]
    ours = [graph.nodes[owner]["id"] for monitor in monitors for owner in monitor["waitsFor"]]
    assert theirs and sorted(ours) == sorted(theirs.values())
