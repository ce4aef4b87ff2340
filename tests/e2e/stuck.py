#!/usr/bin/env python3
"""Judges what `ntrace stack` says of the hangs in tests/apps/Stuck, and of healthy programs.

Stuck's Program.cs explains the marks on a case's lines. Set NTRACE to judge another build."""

import argparse
import contextlib
import functools
import http.client
import json
import re
import shutil
import subprocess
import sys
import threading
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from harness import DOTNET, QUICK_SDK, ROOT, TOOLS, Sandbox, stat_fields, until
from workloads import WORKLOADS

SOURCES = ROOT / "tests/apps/Stuck"
RUNTIMES = {
    "8": DOTNET["8"],
    "9": TOOLS / "dotnet-9.0.23/dotnet",
    "10": DOTNET["10"],
    "11": DOTNET["11"],
}
LINE = re.compile(r"(\w+\.[cf]s:)~?(\d+)")


def lines_in(text):
    return {"".join(parts) for parts in LINE.findall(text)}


@dataclass(frozen=True)
class Setup:
    runtime: str = "10"
    build: str = "release"  # or "debug", or "runtimeasync"
    server_gc: bool = False

    def __str__(self):
        return f"{self.runtime}-{self.build}" + "-server" * self.server_gc

    @property
    def program(self):
        framework = "net8.0" if int(self.runtime) < 10 else "net10.0"
        return ROOT / f"out/dotnet/bin/Stuck/{self.build}_{framework}/Stuck.dll"

    def start(self, box, *args, program=None):
        return self.launch(box, (RUNTIMES[self.runtime], program or self.program, *args))

    def launch(self, box, command, **env):
        """`own_pid` is the id that the process knows itself by, which differs under Wine."""
        env["DOTNET_gcServer"] = str(int(self.server_gc))
        process = box.start(*command, env=env, stdin=subprocess.PIPE)
        process.own_pid = process.ready()
        return process

    def until_stuck(self, box, process, case):
        (until_spinning if case.restless else until_still)(process)


@dataclass
class Case:
    name: str
    group: str
    cycle: str
    words: list
    compact: bool
    restless: bool
    marks: dict = field(default_factory=lambda: defaultdict(list))


@functools.cache
def cases(runtime="10"):
    """{name: Case} of all that a runtime can run."""
    listed = subprocess.check_output([RUNTIMES[runtime], Setup(runtime).program, "--list"])
    found = {case["name"]: Case(**case) for case in map(json.loads, listed.splitlines())}
    for path in SOURCES.rglob("*.[cf]s"):
        case = None
        for number, line in enumerate(path.read_text().splitlines(), 1):
            if begins := re.match(r"(?:static class |module \w+\.)(\w+)", line):
                case = found.get(begins[1])
            if case and (mark := re.search(r"// (STUCK|CAUSE|FAULT|BYSTANDER)$", line)):
                case.marks[mark[1]].append(f"{path.name}:{number}")
    return found


def threads(pid):
    """{thread id: (state, how often it has gone to sleep)} of a process and its descendants."""
    found = {}
    for task in Path(f"/proc/{pid}/task").glob("*"):
        with contextlib.suppress(OSError):
            status = (task / "status").read_text()
            state, sleeps = re.search(r"State:\s(.).*\nvoluntary\S+\s(\d+)", status, re.S).groups()
            found[task.name] = state, int(sleeps)
            for child in (task / "children").read_text().split():
                found |= threads(child)
    return found


def until_still(process, strays=list):
    """Waits for a moment in which no thread runs or wakes. Bystanders wake only now and then.
    `strays` gives the ids of its children that the kernel does not know as such. Of
    those only the main thread counts."""

    def everyone():
        mains = {str(pid): threads(pid).get(str(pid), ("S", 0)) for pid in strays()}
        return mains | threads(process.pid)

    def still():
        assert process.poll() is None, f"it ended:\n{process.out}{process.err}"
        before = everyone()
        if any(state != "S" for state, _ in before.values()):
            return False
        time.sleep(0.04)  # longer than any sleep on a case's way to its hang
        return everyone() == before

    until(still, "the process to come to rest")


def until_spinning(process):
    """Waits for far more CPU time, or far more naps, than any case takes to reach its hang."""

    def spent():
        assert process.poll() is None, f"it ended:\n{process.out}{process.err}"
        ticks = sum(map(int, stat_fields(process.pid)[11:13]))
        return ticks / 30 + sum(sleeps for _, sleeps in threads(process.pid).values()) / 500

    start = spent()
    until(lambda: spent() > start + 1, "the process to spin")


def hang(box, case, setup, program=None):
    """Returns the case's process, once it is stuck."""
    process = setup.start(box, case.name, program=program)
    setup.until_stuck(box, process, case)
    if case.compact:
        process.stdin.write(b"\n")
        process.stdin.flush()
        process.expect("compacted")
        setup.until_stuck(box, process, case)
    return process


class Graph:
    """One process of `ntrace stack --json`."""

    def __init__(self, answer, pid):
        assert answer["schema"] == 1
        (self.process,) = (p for p in answer["processes"] if p["pid"] == pid)
        self.nodes, self.findings = self.process["nodes"], self.process["findings"]

    def frames(self, node):
        return [self.process["frames"][f] for f in self.nodes[node].get("stack", [])]

    def lines(self, nodes):
        found = set()
        for node in nodes:
            found.update(lines_in(self.nodes[node].get("label") or ""))
            for frame in self.frames(node):
                if frame.get("file"):
                    found.add(f"{Path(frame['file']).name}:{frame.get('line')}")
        return found

    def at(self, line):
        return {node for node in range(len(self.nodes)) if line in self.lines([node])}

    def reach(self, nodes):
        reached, left = set(), list(nodes)
        while left:
            if (node := left.pop()) not in reached:
                reached.add(node)
                left += self.nodes[node].get("waitsFor", [])
        return reached

    def describe(self, nodes):
        """All that is said of these nodes."""
        said = [finding["text"] for finding in self.findings if nodes & set(finding["nodes"])]
        for node in nodes:
            about = self.nodes[node]
            said += [about["kind"], about.get("label") or "", *about.get("flags", [])]
            said += [frame["name"] for frame in self.frames(node)]
        return "\n".join(said)


def look(box, pid):
    return Graph(box.ntrace("stack", "-p", pid, "--json").json, pid)


def faults(case, words, text, graph):
    """Yields what is wrong with an answer."""
    stuck, causes = case.marks["STUCK"], case.marks["CAUSE"]

    def absent(said):
        said = re.sub(rf"\b{case.name}[.+]", "", said)
        return [word for word in words if not re.search(word, said, re.I)]

    def innocent(lines):
        marked = case.marks["BYSTANDER"]
        return sorted(line for line in lines if line in marked or line.startswith("Bystanders."))

    told = stuck + causes + case.marks["FAULT"]
    if lacks := [line for line in told if line not in lines_in(text)] + absent(text):
        yield f"the text lacks {lacks}"

    path = graph.reach(node for line in stuck or causes[:1] for node in graph.at(line))
    on_path = graph.lines(path)
    lacks = [line for line in stuck + causes if line not in on_path]
    # No wait leads to a fault, and it is the end of Main that waits for a foreground thread.
    beside = {n for n, node in enumerate(graph.nodes) if node["kind"] in ("fault", "foreground")}
    if lacks := lacks + absent(graph.describe(path | beside)):
        yield f"the waits do not lead to {lacks}"
    if blamed := innocent(on_path):
        yield f"the waits lead to the bystanders {blamed}"

    deadlocks = [graph.lines(f["nodes"]) for f in graph.findings if f["kind"] == "deadlock"]
    if case.cycle == "yes" and not any(lines >= set(causes) for lines in deadlocks):
        yield f"no deadlock has all of {causes}"
    timed = [graph.lines(f["nodes"]) for f in graph.findings if f["kind"] == "timed-cycle"]
    if case.cycle == "timed" and not any(lines >= set(causes) for lines in timed):
        yield f"no timed cycle has all of {causes}"
    if case.cycle in ("no", "timed") and deadlocks:
        yield "it is called a deadlock, and is none"
    if blamed := innocent(set().union(*deadlocks)):
        yield f"a deadlock has the bystanders {blamed}"


def judge(box, case, setup, program=None):
    """Returns what is wrong with the first answer, and its text."""
    process = hang(box, case, setup, program)
    announced = re.findall(r"^word ([^\r\n]*)", process.out, re.M)
    words = case.words + [rf"{re.escape(word)}\b" for word in announced]
    text = box.ntrace("stack", "-p", process.own_pid).out
    graph = look(box, process.own_pid)
    assert process.poll() is None, "the process ended when it was looked at"
    return list(faults(case, words, text, graph)), text


@contextlib.contextmanager
def healthy_mode(mode, box, setup):
    process = setup.start(box, mode)
    yield process.own_pid
    process.stdin.close()
    assert process.finish().out.rstrip().endswith(" errors 0")


@contextlib.contextmanager
def service_under_load(box, setup):
    service = setup.start(box, "service", program=WORKLOADS)
    port = int(service.expect(r"port (\d+)")[1])
    done = threading.Event()

    def ask(path):
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
            while not done.wait(0.002):
                connection.request("GET", path)
                assert connection.getresponse().read() == b"ok\n"

    # The orders await, wait for a lock, and block.
    paths = "/json", "/strings", "/orders/13", "/orders/15", "/orders/16"
    with ThreadPoolExecutor(len(paths)) as pool:
        clients = [pool.submit(ask, path) for path in paths]
        try:
            yield service.pid
        finally:
            done.set()
    for client in clients:
        client.result()
    service.stdin.close()
    service.finish()


PATIENT_TESTS = """
using System; using System.IO; using System.Threading; using System.Threading.Tasks; using Xunit;
public class Patient
{
    static readonly string folder = Environment.GetEnvironmentVariable("FOLDER");
    static async Task Step() { await Task.Delay(10); await Task.Run(() => Thread.Sleep(10)); }

    [Fact]
    public async Task Works_until_told()
    {
        File.WriteAllText(folder + "/host", Environment.ProcessId.ToString());
        while (!File.Exists(folder + "/stop")) await Step();
    }
}
"""


@contextlib.contextmanager
def running_test_host(box, setup):
    """It runs on the SDK's own runtime, whatever the setup."""
    shutil.copy(ROOT / "tests/apps/Xunit/Xunit.Sample.csproj", box.dir)
    (box / "Patient.cs").write_text(PATIENT_TESTS)
    command = DOTNET["10"], "test", "--disable-build-servers"
    job = box.start(*command, env={"FOLDER": str(box.dir), **QUICK_SDK})

    def host():
        assert job.poll() is None, job.out
        return (box / "host").exists() and (box / "host").read_text()

    yield int(until(host, "the test to begin"))
    (box / "stop").touch()
    job.finish()


# Each gives the id of a process, and checks afterwards that it came to no harm.
HEALTHY = {
    "idle": functools.partial(healthy_mode, "idle"),
    "busy": functools.partial(healthy_mode, "busy"),
    "service": service_under_load,
    "testhost": running_test_host,
}


def false_alarms(box, name, setup, looks):
    """Returns the findings about a healthy program, of which there must be none."""
    alarms = []
    with HEALTHY[name](box, setup) as pid:
        for number in range(looks):
            graph = look(box, pid)
            assert graph.process["source"] == "memory", graph.process["gaps"]
            alarms += [f"look {number}: {found['text']}" for found in graph.findings]
    return alarms


def trial(name, setup, looks):
    """Returns what is wrong with a case or a healthy program, and the answer's text."""
    with contextlib.closing(Sandbox()) as box:
        try:
            if name in HEALTHY:
                return false_alarms(box, name, setup, looks), ""
            return judge(box, cases()[name], setup)
        except (AssertionError, subprocess.TimeoutExpired) as error:
            return [str(error)], ""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runtime", choices=[*RUNTIMES, "all"], default="10")
    parser.add_argument("--debug", dest="build", action="store_const", const="debug")
    parser.add_argument("--runtime-async", dest="build", action="store_const", const="runtimeasync")
    parser.add_argument("--server-gc", action="store_true")
    parser.add_argument("--group", choices=["known", "fresh", "healthy"])
    parser.add_argument("--looks", type=int, default=30, help="at each healthy program")
    parser.add_argument("-v", "--verbose", action="store_true", help="show each failing answer")
    parser.add_argument("names", nargs="*", metavar="CASE")
    args = parser.parse_args()
    if unknown := set(args.names) - {*cases(), *HEALTHY}:
        parser.error(f"no such case: {', '.join(unknown)}")
    if args.build == "runtimeasync":
        args.runtime = "11"

    results = []
    for runtime in RUNTIMES if args.runtime == "all" else [args.runtime]:
        setup = Setup(runtime, args.build or "release", args.server_gc)
        groups = {name: case.group for name, case in cases(runtime).items()}
        groups |= dict.fromkeys(HEALTHY, "healthy")
        for name, group in groups.items():
            if args.group not in (None, group) or name not in (args.names or groups):
                continue
            wrong, text = trial(name, setup, args.looks)
            results.append(not wrong)
            print("FAIL" if wrong else "pass", setup, name, "; ".join(wrong), flush=True)
            if wrong and args.verbose:
                print(re.sub(r"(?m)^", "    | ", text.rstrip()))
    print(f"{sum(results)} of {len(results)} pass")
    return not all(results)


if __name__ == "__main__":
    sys.exit(main())
