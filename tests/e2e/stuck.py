#!/usr/bin/env python3
"""Judges what `ntrace stack` says of the hangs in tests/apps/Stuck, and of healthy programs.

Stuck's Program.cs explains the marks on a case's lines. Set NTRACE to judge another build."""

import argparse
import contextlib
import functools
import json
import re
import subprocess
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path

from harness import DOTNET, ROOT, TOOLS, Sandbox, stat_fields, until

SOURCES = ROOT / "tests/apps/Stuck"
RUNTIMES = {
    "8": DOTNET["8"],
    "9": TOOLS / "dotnet-9.0.23/dotnet",
    "10": DOTNET["10"],
    "11": DOTNET["11"],
}
LINE = re.compile(r"\w+\.[cf]s:\d+")


@dataclass(frozen=True)
class Setup:
    runtime: str = "10"
    build: str = "release"  # or "debug", or "runtimeasync"
    server_gc: bool = False

    def __str__(self):
        return f"{self.runtime}-{self.build}" + "-server" * self.server_gc

    def command(self, *args):
        framework = "net8.0" if int(self.runtime) < 10 else "net10.0"
        program = ROOT / f"out/dotnet/bin/Stuck/{self.build}_{framework}/Stuck.dll"
        return [RUNTIMES[self.runtime], program, *args]

    def start(self, box, *args, **options):
        env = {"DOTNET_gcServer": str(int(self.server_gc))}
        process = box.start(*self.command(*args), env=env, stdin=subprocess.PIPE, **options)
        process.ready()
        return process


@dataclass
class Case:
    name: str
    group: str
    cycle: str
    words: list
    compact: bool
    restless: bool
    marks: dict = field(default_factory=lambda: {"STUCK": [], "CAUSE": [], "BYSTANDER": []})


@functools.cache
def cases(runtime="10"):
    """{name: Case} of all that a runtime can run."""
    listed = subprocess.check_output(Setup(runtime).command("--list"), text=True)
    found = {case["name"]: Case(**case) for case in map(json.loads, listed.splitlines())}
    for path in SOURCES.rglob("*.[cf]s"):
        case = None
        for number, line in enumerate(path.read_text().splitlines(), 1):
            if begins := re.match(r"(?:static class |module \w+\.)(\w+)", line):
                case = found.get(begins[1])
            if case and (mark := re.search(r"// (STUCK|CAUSE|BYSTANDER)$", line)):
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


def until_still(process):
    """Waits for a moment in which no thread runs or wakes. Bystanders wake only now and then."""

    def still():
        assert process.poll() is None, f"it ended:\n{process.out}{process.err}"
        before = threads(process.pid)
        if any(state != "S" for state, _ in before.values()):
            return False
        time.sleep(0.04)  # longer than any sleep on a case's way to its hang
        return threads(process.pid) == before

    until(still, "the process to come to rest")


def until_spinning(process):
    """Waits for far more CPU time, or far more naps, than any case takes to reach its hang."""

    def spent():
        assert process.poll() is None, f"it ended:\n{process.out}{process.err}"
        ticks = sum(map(int, stat_fields(process.pid)[11:13]))
        return ticks / 30 + sum(sleeps for _, sleeps in threads(process.pid).values()) / 500

    start = spent()
    until(lambda: spent() > start + 1, "the process to spin")


def hang(box, case, setup, **options):
    """Returns the case's process, once it is stuck."""
    process = setup.start(box, case.name, **options)
    (until_spinning if case.restless else until_still)(process)
    if case.compact:
        process.stdin.write(b"\n")
        process.stdin.flush()
        process.expect("compacted")
        until_still(process)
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
            found.update(LINE.findall(self.nodes[node].get("label") or ""))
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


def look(box, pid, **options):
    return Graph(box.ntrace("stack", "-p", pid, "--json", **options).json, pid)


def faults(case, words, text, graph):
    """Yields what is wrong with an answer."""
    stuck, causes = case.marks["STUCK"], case.marks["CAUSE"]

    def absent(said):
        said = re.sub(rf"\b{case.name}[.+]", "", said)
        return [word for word in words if not re.search(word, said, re.I)]

    def innocent(lines):
        marked = case.marks["BYSTANDER"]
        return sorted(line for line in lines if line in marked or line.startswith("Bystanders."))

    if lacks := [line for line in stuck + causes if line not in LINE.findall(text)] + absent(text):
        yield f"the text lacks {lacks}"

    path = graph.reach(node for line in stuck or causes[:1] for node in graph.at(line))
    on_path = graph.lines(path)
    lacks = [line for line in stuck + causes if line not in on_path]
    if lacks := lacks + absent(graph.describe(path)):
        yield f"the waits do not lead to {lacks}"
    if blamed := innocent(on_path):
        yield f"the waits lead to the bystanders {blamed}"

    deadlocks = [graph.lines(f["nodes"]) for f in graph.findings if f["kind"] == "deadlock"]
    if case.cycle == "yes" and not any(lines >= set(causes) for lines in deadlocks):
        yield f"no deadlock has all of {causes}"
    if case.cycle == "no" and deadlocks:
        yield "it is called a deadlock, and is none"
    if blamed := innocent(set().union(*deadlocks)):
        yield f"a deadlock has the bystanders {blamed}"


def judge(box, case, setup, **options):
    """Returns what is wrong with the first answer, and its text."""
    process = hang(box, case, setup, **options)
    announced = re.findall(r"^word (.*)", process.out, re.M)
    words = case.words + [rf"{re.escape(word)}\b" for word in announced]
    text = box.ntrace("stack", "-p", process.pid, **options).out
    graph = look(box, process.pid, **options)
    assert process.poll() is None, "the process ended when it was looked at"
    return list(faults(case, words, text, graph)), text


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runtime", choices=[*RUNTIMES, "all"], default="10")
    parser.add_argument("--debug", dest="build", action="store_const", const="debug")
    parser.add_argument("--runtime-async", dest="build", action="store_const", const="runtimeasync")
    parser.add_argument("--server-gc", action="store_true")
    parser.add_argument("--group", choices=["known", "fresh"])
    parser.add_argument("-v", "--verbose", action="store_true", help="show each failing answer")
    parser.add_argument("names", nargs="*", metavar="CASE")
    args = parser.parse_args()
    if unknown := set(args.names) - set(cases()):
        parser.error(f"no such case: {', '.join(unknown)}")
    if args.build == "runtimeasync":
        args.runtime = "11"

    results = []
    for runtime in RUNTIMES if args.runtime == "all" else [args.runtime]:
        setup = Setup(runtime, args.build or "release", args.server_gc)
        for case in cases(runtime).values():
            if args.group not in (None, case.group) or case.name not in (args.names or [case.name]):
                continue
            with contextlib.closing(Sandbox()) as box:
                try:
                    wrong, text = judge(box, case, setup)
                except (AssertionError, subprocess.TimeoutExpired) as error:
                    wrong, text = [str(error)], ""
            results.append(not wrong)
            print("FAIL" if wrong else "pass", setup, case.name, "; ".join(wrong), flush=True)
            if wrong and args.verbose:
                print(re.sub(r"(?m)^", "    | ", text.rstrip()))
    print(f"{sum(results)} of {len(results)} pass")
    return not all(results)


if __name__ == "__main__":
    sys.exit(main())
