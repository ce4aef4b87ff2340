"""Source lines: from the PDB that matches, into the trace, and from there into what is read."""

import json
import os
import re
import shutil
import signal
from collections import namedtuple

import orders
import pytest
from harness import DOTNET, ROOT, until
from oracle import assert_complete, assert_recovered
from recording import await_report, record_more, status

BUILDS = ROOT / "out/dotnet/bin/Lines"
PROBES = "--providers", "Lines"
SAMPLES = "--profile", "dotnet-sampled-thread-time"
WAIT_FILE, WAIT_LINE = orders.marked_line(ROOT / "tests/apps/Lines", "waits")
WAIT_SOURCE = dict(file=str(WAIT_FILE), line=WAIT_LINE, last_line=WAIT_LINE, approximate=False)

Probe = namedtuple("Probe", "truth first last approximate")  # an unknown line is 0


def program(box, configuration="debug", runtime="10"):
    """The command line of a copy of tests/apps/Lines, which is in box / "app"."""
    shutil.copytree(BUILDS / configuration, box / "app")
    return DOTNET[runtime], box / "app/Lines.dll"


def events(box, trace, *flags):
    return [json.loads(line) for line in box.ntrace("events", trace, *flags).out.splitlines()]


def probes(box):
    """Each kind of call that the program made, with its true line and what the trace says."""
    found = set()
    for event in events(box, "t.nettrace", "--provider", "Lines", "--event", "Line", "--stacks"):
        helpers = [i for i, name in enumerate(event["stack"]) if re.search("Probe|GetResult", name)]
        caller = helpers[-1] + 1
        place = event["lines"][caller] or "Shapes.cs:0"
        about, first, last = re.fullmatch(r"Shapes.cs:(~?)(\d+)-?(\d*)", place).groups()
        found.add(Probe(event["payload"]["line"], int(first), int(last or first), bool(about)))
    return found


def start_waiting(box, command, *flags, prefix=()):
    """Records into t.nettrace until it has seen Shapes.Wait. Returns it, and a pid."""
    flags = "--session", "s", "-o", "t.nettrace", *flags
    front = box.start_ntrace("collect", *flags, "--", *prefix, *command, "wait")
    front.ready()
    await_report(box, "Shapes.Wait")
    return front, status(box)["traces"][0]["pid"]


def stop_waiting(box, command):
    start_waiting(box, command)
    box.ntrace("stop")


def wait_source(box, trace="t.nettrace"):
    """What the report says of the line in which the main thread waits."""
    report = box.ntrace("report", trace, "--json").json
    [group] = [g for g in report["thread_groups"] if g["method"] == "Lines!Shapes.Wait()"]
    return group["source"]


@pytest.mark.parametrize("runtime", ["8", "10"])
@pytest.mark.parametrize("configuration, tiers", [("debug", 1), ("release", 1), ("release", 0)])
def test_no_line_is_both_certain_and_wrong(box, configuration, tiers, runtime):
    box.env |= {"DOTNET_TieredCompilation": str(tiers), "DOTNET_TC_CallCountingDelayMs": "0"}
    box.ntrace("collect", "-o", "t.nettrace", *PROBES, "--", *program(box, configuration, runtime))
    assert_complete(box / "t.nettrace")
    found = probes(box)
    right = [p for p in found if p.first and p.first <= p.truth <= p.last]
    assert all(p in right for p in found if p.first and not p.approximate)
    lines = {p.truth for p in found} - {0}
    assert len(lines) > 35 and any(p.truth == 0 for p in found), "code is hidden from the PDB"
    if configuration == "debug":
        assert all(p.truth == p.first == p.last and not p.approximate for p in found)
    else:
        assert len({p.truth for p in right}) >= 0.7 * len(lines)
        assert any(p.approximate for p in found)


def test_samples_of_a_tight_loop_have_its_line(box):
    job, loop = orders.job(box, *orders.CONSOLE, failure="busy-loop"), orders.FAILURES["busy-loop"]
    flags = "--session", "s", "-o", "t.nettrace"
    box.start_ntrace("collect", *flags, "--", *job.command, env=job.env)
    job.reach_failure()
    await_report(box, loop.method)
    record_more(box)
    box.ntrace("stop")
    samples = events(box, "t.nettrace", "--event", "Thread/Sample", "--stacks")
    places = [s["lines"][0] for s in samples if loop.method in s.get("stack", [""])[0]]
    assert max(places, key=places.count) == f"{loop.file.name}:{loop.line}"


def test_every_output_has_the_line_once_the_program_is_gone(box):
    stop_waiting(box, program(box))
    shutil.rmtree(box / "app")
    assert wait_source(box) == WAIT_SOURCE
    for flags in [], ["--markdown"]:
        text = box.ntrace("report", "t.nettrace", *flags).out
        assert f"Shapes.Wait at Shapes.cs:{WAIT_LINE}\n" in text
    for format in "pprof", "folded", "speedscope", "chromium":
        box.ntrace("convert", "t.nettrace", "--format", format)
    env = {"HOME": str(box.tmp), "GOCACHE": str(box.tmp / "go")}
    raw = box.run("go", "tool", "pprof", "-raw", "t.pprof", env=env).out
    assert f"Lines!Shapes.Wait() {WAIT_FILE}:{WAIT_LINE}" in raw
    names = [
        f["name"] for f in json.loads((box / "t.speedscope.json").read_text())["shared"]["frames"]
    ]
    assert len(names) == len(set(names))
    stacks = [line.rsplit(" ", 1)[0] for line in (box / "t.folded").read_text().splitlines()]
    assert len(stacks) == len(set(stacks))


@pytest.mark.parametrize("runtime", ["8", "10"])
def test_lines_survive_a_kill(box, runtime):
    front, pid = start_waiting(box, program(box, "debug", runtime), *PROBES, *SAMPLES)
    os.kill(pid, signal.SIGKILL)
    front.finish(None)
    assert_recovered(box / "t.nettrace")
    assert wait_source(box) == WAIT_SOURCE
    assert all(p.truth == p.first for p in probes(box))


def test_repair_adds_lines_once(box):
    front, pid = start_waiting(box, program(box, "release"))
    shutil.copy(box / "t.nettrace", box / "cut.nettrace")
    os.kill(pid, signal.SIGKILL)
    front.finish(None)
    box.ntrace("repair", "cut.nettrace")
    assert wait_source(box, "cut.nettrace") == WAIT_SOURCE
    first = events(box, "cut.nettrace", "--event", "SourceLine")
    os.truncate(box / "cut.nettrace", (box / "cut.nettrace").stat().st_size - 1)
    box.ntrace("repair", "cut.nettrace")
    assert events(box, "cut.nettrace", "--event", "SourceLine") == first


def test_rotated_files_and_snapshots_of_an_attached_process(box):
    app = box.start(*program(box), "wait")
    flags = "--session", "s", "-o", "r/t.nettrace", "--rotate-time", "1s", "--detach"
    box.ntrace("collect", *flags, "-p", app.ready())
    until(lambda: sum(t["status"] == "complete" for t in status(box)["traces"]) >= 2)

    def snapshot_has_samples():
        box.ntrace("snapshot", "-o", "copy.nettrace")
        return box.ntrace("report", "copy.nettrace", "--json").json["samples"]

    until(snapshot_has_samples)
    traces = [trace["path"] for trace in box.ntrace("stop", "--json").json["traces"]]
    for trace in "copy.nettrace", *traces[:2]:
        assert wait_source(box, trace) == WAIT_SOURCE


def test_a_killed_process_with_mounts_of_its_own(box):
    host, dll = program(box, "release")
    (box / "inside").mkdir()
    script = 'mount -t tmpfs none inside && cp app/* inside && rm -r app && exec "$@"'
    prefix = "unshare", "-rm", "sh", "-c", script, "-"
    front, pid = start_waiting(box, [host, box / "inside" / dll.name], prefix=prefix)
    os.kill(pid, signal.SIGKILL)
    front.finish(None)
    assert not list((box / "inside").iterdir()) and wait_source(box) == WAIT_SOURCE


def test_the_pdb_is_found_where_it_was_written(box):
    command = program(box)
    (box / "app/Lines.pdb").unlink()
    stop_waiting(box, command)
    assert wait_source(box) == WAIT_SOURCE


def another_build(pdb):
    at = pdb.index(b"#Pdb") - 8
    start = int.from_bytes(pdb[at : at + 4], "little")
    return pdb[:start] + bytes([pdb[start] ^ 1]) + pdb[start + 1 :]


@pytest.mark.parametrize(
    "harm, note",
    [
        (None, None),
        (another_build, "is from another build"),
        (lambda pdb: pdb[: len(pdb) // 2], "is damaged"),
        (lambda pdb: pdb.replace(b"Shapes.cs", b"Shades.cs"), "is damaged"),
        (lambda pdb: b"Microsoft C/C++ MSF 7.00\r\n", "is a Windows PDB"),
    ],
    ids=["missing", "mismatched", "cut", "altered", "windows"],
)
def test_a_bad_pdb_costs_only_the_lines(box, harm, note):
    host, dll = program(box)
    dll.write_bytes(dll.read_bytes().replace(b"/Lines.pdb\0", b"/Gone!.pdb\0"))
    pdb = dll.with_suffix(".pdb")
    pdb.write_bytes(harm(pdb.read_bytes())) if harm else pdb.unlink()
    stop_waiting(box, [host, dll])
    assert_complete(box / "t.nettrace")
    assert wait_source(box) is None
    report = box.ntrace("report", "t.nettrace")
    said = " ".join((report.out + report.err).split())
    assert f"lines are missing: {pdb} {note}" in said if note else "lines are" not in said


def test_an_assembly_that_was_built_anew_gives_no_lines(box):
    host, dll = program(box, "release")
    start_waiting(box, [host, dll])
    other = bytearray(dll.read_bytes())
    other[other.index(b"RSDS") + 4] ^= 1
    dll.unlink()
    dll.write_bytes(other)
    box.ntrace("stop")
    report = box.ntrace("report", "t.nettrace")
    assert "another build" in " ".join((report.out + report.err).split())
    assert wait_source(box) is None
