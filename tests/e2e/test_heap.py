"""`ntrace heap`, `--metric heap` and `--with heap`."""

import fcntl
import gzip
import os
import re
import shlex
import signal
import subprocess
from collections import Counter
from pathlib import Path

import leaks
import pytest
from harness import DOTNET, NTRACE, SHUT, TOOLS, alive, target, until
from oracle import judge
from workloads import ask_for, start_service

GCDUMP = TOOLS / "dotnet-gcdump-10.0.750501/dotnet-gcdump"
SERVER_GC = {"DOTNET_gcServer": "1", "DOTNET_GCDynamicAdaptationMode": "0"}


def heap_of(box, pid, *flags):
    [process] = box.ntrace("heap", "-p", pid, "--json", *flags).json["processes"]
    assert process["pid"] == pid
    return process["heap"]


class Leaker:
    def __init__(self, box, *args, **options):
        self.process = box.start(*target("keep", *args), stdin=subprocess.PIPE, **options)
        self.pid = self.process.ready()

    def leak_again(self):
        self.process.stdin.write(b"\n")
        self.process.stdin.flush()
        self.process.expect(r"ready \d+\s+ready")


@pytest.mark.parametrize(
    "runtime, env", [("8", {}), ("10", {}), ("11", {}), ("8", SERVER_GC), ("10", SERVER_GC)]
)
def test_each_leak_has_its_type_and_its_holder(box, runtime, env):
    pid = box.start(*target(*leaks.ALL, runtime=runtime), env=env).ready()
    heap = heap_of(box, pid)
    leaks.assert_all_are_named(heap)
    assert heap["bytes"] < heap["committed_bytes"] and heap["bytes"] < heap["resident_bytes"]
    assert alive(pid)


@pytest.mark.parametrize("runtime", ["3.1", SHUT])
def test_where_memory_is_shut_the_runtime_names_the_types_each_time(box, runtime):
    pid = box.start(*target("keep", "event,dependents", runtime=runtime)).ready()
    for _ in range(2):
        heap = heap_of(box, pid)
        paths = [holding["held_by"] for holding in heap["holdings"]]
        assert "static Changed → Action → Object[] → Action → Subscriber" in paths
        own = {row["short"] for row in heap["types"] if row["owner"] == "application"}
        assert own >= {"Subscriber", "Attached"} and "Container<Object, Visit>" not in own
        assert not heap["memory_read"]
    assert "could not be read" in box.ntrace("heap", "-p", pid).out


@pytest.mark.heavy
@pytest.mark.parametrize("runtime", ["8", "10"])
def test_counts_are_those_of_dotnet_gcdump(box, runtime):
    """That has a row for each size of a type, and spells generic and nested types otherwise."""

    pid = box.start(*target(*leaks.ALL, runtime=runtime)).ready()
    for _ in range(4):  # a first session makes objects, and some take two collections to go
        heap = heap_of(box, pid)
    report = box.run(GCDUMP, "report", "-p", pid).out.replace(",", "")
    theirs, ours = Counter(), Counter()
    for count, name in re.findall(r"^ +\d+ +(\d+)  (\S+)", report, re.M):
        theirs[name] += int(count)
    for row in heap["types"]:
        ours[row["name"]] += row["count"]
    simple = [name for name in ours if not re.search(r"[+`,]", name)]
    assert len(simple) > 100 and "Leaks.Cached" in simple
    assert {name: ours[name] for name in simple} == {name: theirs[name] for name in simple}
    assert heap["objects"] == sum(theirs.values())


def test_the_answer_leads_with_the_leak(box):
    lines = box.ntrace("heap", "-p", Leaker(box, "event", "20000").pid).out.splitlines()
    assert re.fullmatch(
        r"Heap  2\d\.\d MB live in 60,\d+ objects; listing them paused it for \S+s", lines[2]
    )
    assert re.match(r"Resident memory was \S+ MB, and the GC had \S+ MB", lines[3])
    assert re.fullmatch(
        r"20.0 MB retained by 20,000 Subscriber \(and their Byte\[\]\), 9\d% of the heap", lines[5]
    )
    assert lines[6] == "  held by static Prices.Changed → Action → Object[] → Action → Subscriber"


def test_a_native_leak_is_not_taken_for_a_managed_one(box):
    leaker = Leaker(box, "native", "300")
    assert heap_of(box, leaker.pid)["mostly_elsewhere"]
    assert "outside the managed heap" in " ".join(box.ntrace("heap", "-p", leaker.pid).out.split())


def test_a_file_has_the_whole_summary_and_no_contents(box):
    heap = heap_of(box, Leaker(box, "texts,fields").pid, "-o", "sub dir/é.nettrace")
    path = box / "sub dir/é.nettrace"
    stored = box.ntrace("report", path, "--json")
    assert stored.json["heap"] == heap and "no samples" not in stored.out
    for encoding in "utf-8", "utf-16-le":
        assert "content-".encode(encoding) not in path.read_bytes()
    assert path.stat().st_size < 100_000
    assert judge(path)["opens"] and "complete" in box.ntrace("verify", path).out
    report = box.ntrace("report", path)
    assert "held by static Ways.Notes → List<String> → String" in report.out
    assert "samples" not in report.out + report.err

    folded = box.ntrace("convert", path, "--format=folded", "--metric=heap", "-o", "-").out
    weights = dict(line.rsplit(" ", 1) for line in folded.splitlines())
    assert sum(map(int, weights.values())) == heap["bytes"]
    [stack] = (stack for stack in weights if stack.endswith("Leaks.Tenants;.payload;System.Byte[]"))
    assert stack.startswith("static Leaks.Ways.Tenants;Leaks.Tenant[];Leaks.Tenant;.Visits;")
    assert weights[stack] == str(2000 * 1024)
    box.ntrace("convert", path, "--format=pprof", "--metric=heap", "-o", "h.pprof")
    assert b"static Leaks.Ways.Notes" in gzip.decompress((box / "h.pprof").read_bytes())
    assert "--metric heap" in box.ntrace("convert", path, "--format=folded", code=2).err


@pytest.mark.parametrize(
    "way, name, path",
    [
        ("event", "Subscriber", "static Prices.Changed → Action → Object[] → Action → Subscriber"),
        ("texts", "static Ways.Notes", "static Ways.Notes → List<String> → String"),
    ],
)
def test_diff_leads_with_what_grew_and_who_holds_it(box, way, name, path):
    leaker = Leaker(box, way, "5000")
    heap_of(box, leaker.pid, "-o", "a.nettrace")
    leaker.leak_again()
    heap_of(box, leaker.pid, "-o", "b.nettrace")
    diff = box.ntrace("diff", "a.nettrace", "b.nettrace", "--json").json
    assert diff["metric"] == "heap" and diff["culprit"]["held_by"].startswith(path)
    assert diff["conclusions"][0].startswith(f"{name} grew from 5.0 MB to 10.0 MB")
    assert diff["conclusions"][1].startswith(f"It is held by {path}")
    box.ntrace("diff", "a.nettrace", "b.nettrace", "--metric=heap", "--fail-above=50", code=2)
    assert box.ntrace("diff", "b.nettrace", "a.nettrace", "--json").json["culprit"] is None


def test_a_steady_service_has_no_culprit(box):
    service, port = start_service(box)
    for name in "a", "b":
        ask_for(port, [1, 2, 3] * 30)
        heap_of(box, service.pid, "-o", f"{name}.nettrace")
    diff = box.ntrace("diff", "a.nettrace", "b.nettrace", "--json").json
    assert diff["culprit"] is None and diff["conclusions"][0].startswith("No type or holder")


def container(box, room_mb):
    """The group is made up, in a mount namespace, where either version of them would be."""
    most, cache = (1000 + room_mb - 10) << 20, 10 << 20
    script = (
        "mount -t tmpfs x /sys/fs/cgroup; cd /sys/fs/cgroup; mkdir memory;"
        f"echo {most} | tee memory.max >memory/memory.limit_in_bytes;"
        f"echo {1000 << 20} | tee memory.current >memory/memory.usage_in_bytes;"
        f"printf 'anon 1\\ninactive_file {cache}\\ntotal_inactive_file {cache}\\n' |"
        f'tee memory.stat >memory/memory.stat; cd {box.dir}; exec "$@"'
    )
    return "unshare", "--mount", "sh", "-ec", script, "sh"


def in_container(box, room_mb, *args, code=0):
    return box.run(*container(box, room_mb), NTRACE, "heap", *args, code=code)


def test_a_process_is_not_taken_over_its_containers_limit(box, root):
    pid = Leaker(box, "chain", "500000").pid
    refusal = in_container(box, 50, "-p", pid, "-o", "t.nettrace", code=1).err
    assert re.search(
        r"left alone: .* about (39|40)\.\d MB .* container's limit leaves only 50.0 MB", refusal
    )
    assert not (box / "t.nettrace").exists()
    assert "250,000 Link" in in_container(box, 70, "-p", pid).out


def test_a_limit_is_seen_from_another_container_and_a_refusal_keeps_its_file_name(box, root):
    small = shlex.join(map(str, target("keep", "event")))
    large = shlex.join(map(str, (*container(box, 30), *target("keep", "chain", "500000"))))
    script = f"mkfifo up; {large} >up & head -n1 up; exec {small}"
    front = box.start_ntrace("collect", "--session=s", "--preset=ci", "--", "sh", "-c", script)
    front.expect(r"ready \d+\s+ready")
    result = box.ntrace("heap", "s", "-o", "h.nettrace", code=1)
    assert "container's limit leaves only 30.0 MB" in result.err and "Subscriber" in result.out
    [saved] = box.dir.glob("h*.nettrace")
    assert (saved.name == "h.nettrace") == (result.err.index("wrote") < result.err.index("left"))


def test_two_snapshots_take_turns(box):
    pid = Leaker(box, "event").pid
    heap_of(box, pid)
    [path] = Path(box.env["NTRACE_STATE_DIR"]).rglob("heap.lock")
    with open(path) as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        flags = "--with=heap", "--stop-on=memory=20MB", "--stop-timeout=2s"
        front = box.start_ntrace("collect", "-p", pid, *flags, "-o", "t.nettrace")
        front.expect("another ntrace is still listing a heap")


def test_a_port_hides_the_room_so_the_buffer_can_be_set(box):
    pid = Leaker(box, "references", "3000000").pid
    [port] = box.tmp.glob(f"dotnet-diagnostic-{pid}-*")
    for flags, is_partial in ((), False), (("--buffersize", "16"), True):
        [process] = box.ntrace("heap", "--diagnostic-port", port, "--json", *flags).json[
            "processes"
        ]
        assert process["heap"]["partial"] == is_partial


def test_a_partial_graph_names_no_holder(box, root):
    """Few objects with many references need more room than was reckoned with."""
    pid = Leaker(box, "references", "3000000").pid
    out = in_container(box, 30, "-p", pid, "-o", "t.nettrace").out
    assert "graph is partial" in out and "at least" in out and "held by" not in out
    heap = box.ntrace("report", "t.nettrace", "--json").json["heap"]
    assert heap["partial"] and heap["holdings"] == []
    assert "partial" in box.ntrace("diff", "t.nettrace", "t.nettrace", code=2).err


def test_what_cannot_be_done_costs_no_pause(box):
    pid = Leaker(box, "event").pid
    (box / "file").touch()
    refusal = box.ntrace("heap", "-p", pid, "-o", "file/t.nettrace", code=2)
    assert "file" in refusal.err and not refusal.out
    assert "one target" in box.ntrace("heap", code=3).err
    assert "name a file" in box.ntrace("heap", "-p", pid, "-o", "-", code=3).err
    assert "memory=2GB" in box.ntrace("collect", "-p", pid, "--with=heap", code=3).err
    os.kill(pid, signal.SIGSTOP)
    until(lambda: "State:\tT" in open(f"/proc/{pid}/status").read())
    assert "is stopped" in box.ntrace("heap", "-p", pid, code=1).err


def test_a_session_stands_for_its_job(box):
    line = f"{DOTNET['10']} {target()[1]} keep"
    script = f"{line} event & {line} cached & wait"
    front = box.start_ntrace("collect", "--session=s", "--preset=ci", "--", "sh", "-c", script)
    front.expect(r"ready \d+\s+ready")
    first, second = box.ntrace("heap", "s", "--json", "-o", "h.nettrace").json["processes"]
    types = {process["heap"]["holdings"][0]["type"] for process in (first, second)}
    assert types == {"Leaks.Subscriber", "Leaks.Cached"}
    for name, process in ("h", first), (f"h.{second['pid']}", second):
        assert box.ntrace("report", f"{name}.nettrace", "--json").json["pid"] == process["pid"]


def test_a_memory_condition_saves_the_heap(box):
    """One process is saved in a snapshot, and another at its stop, in the same five seconds."""
    fronts = {}
    for action in "snapshot", "stop":
        flags = "--with=heap,gc", f"--{action}-on=memory=20MB", f"--summary={action}.json"
        pid = Leaker(box, "cached").pid
        fronts[action] = box.start_ntrace("collect", "-p", pid, *flags, "-o", f"{action}.nettrace")
    snapshot = fronts["snapshot"].expect(r"saved (\S+) because")[1]
    fronts["stop"].finish()
    for action, path in ("snapshot", snapshot), ("stop", "stop.nettrace"):
        assert re.search(r"was paused for \S+ to list its heap", fronts[action].err)
        report = box.ntrace("report", path, "--json").json
        assert report["heap"]["holdings"][0]["type"] == "Leaks.Cached"
        assert report["gc"]["count"] == 1 and judge(box / path)["opens"]
    assert "held by static Cache.Items" in box.ntrace("report", snapshot).out
