"""Fails if the C files under src/ and include/ depend on each other in a circle.

A file depends on the headers that it includes, and on the files that define the functions and
variables that it names, itself or through a macro or inline function. This reads the sources
rather than a build, so that one run covers every platform.
"""

import graphlib
import os
import re
import sys
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

# What each platform leaves out, as in CMakeLists.txt.
PLATFORMS = ["/os/(win/|unix/darwin)", "/os/(win/|unix/linux)", "/os/unix/"]

COMMENT_OR_LITERAL = re.compile(r"""/\*.*?\*/|//[^\n]*|"(\\.|[^"\\])*"|'(\\.|[^'\\])*'""", re.S)
DIRECTIVE = re.compile(r"^ *#(?:\\\n|.)*", re.M)
NAME = re.compile(r"(?<![\w.])(?<!->)[A-Za-z_]\w*")  # not a struct's member
FUNCTION = re.compile(r"(\w+)\s*\(.*\)\s*$", re.S)
VARIABLE = re.compile(r"(\w+)\)?\s*(?:\[[^=]*\]|\([^=]*\))?\s*(?:=|$)")


@dataclass
class File:
    includes: list[Path] = field(default_factory=list)
    exports: set[str] = field(default_factory=set)
    uses: dict[str, set[str]] = field(default_factory=dict)  # the names in each definition


def outermost(code: str) -> list[tuple[str, str]]:
    """Each declaration or definition, as what precedes its first brace and the rest."""
    found, start, brace, depth = [], 0, None, 0
    for mark in re.finditer("[{};]", code):
        if mark[0] == "{" and brace is None:
            brace = mark.start()
        depth += {"{": 1, "}": -1, ";": 0}[mark[0]]
        head = code[start : mark.start() if brace is None else brace]
        if not depth and (mark[0] == ";" or FUNCTION.search(head)):
            found.append((head, code[start + len(head) : mark.end()]))
            start, brace = mark.end(), None
    return found


def read(path: Path) -> File:
    text, file = path.read_text(), File()
    for name in re.findall(r'^ *# *include "(.+)"', text, re.M):
        places = [
            Path(os.path.normpath(folder / name)) for folder in (path.parent, Path("include"))
        ]
        file.includes += [place for place in places if place.exists()][:1]
    code = COMMENT_OR_LITERAL.sub(" ", text)
    for directive in DIRECTIVE.findall(code):
        if macro := re.match(r" *# *define (\w+)(.*)", directive, re.S):
            file.uses[macro[1]] = set(NAME.findall(macro[2]))
    for head, rest in outermost(DIRECTIVE.sub("", code)):
        has_body = rest != ";"
        if "=" in head or not (has_body or "(" in head or re.search(r"\b(extern|typedef)\b", head)):
            defined = VARIABLE.search(head)
        else:
            defined = FUNCTION.search(head) if has_body else None
        if defined:
            file.uses[defined[1]] = set(NAME.findall(head.partition("=")[2] + rest))
            if path.suffix == ".c" and not re.search(r"\bstatic\b", head):
                file.exports.add(defined[1])
    return file


def dependencies(files: dict[Path, File]) -> dict[Path, dict[Path, str]]:
    """For each file, the files that it depends on, and how."""
    homes = {name: path for path, file in files.items() for name in file.exports}
    headers = [file for path, file in files.items() if path.suffix == ".h"]
    inlined = {name: names for header in headers for name, names in header.uses.items()}
    graph = {}
    for path, file in files.items():
        graph[path] = dict.fromkeys(file.includes, "includes")
        if path.suffix == ".h":
            continue
        seen = set(file.uses)
        pending = sorted(name for names in file.uses.values() for name in names)
        while pending:
            if (name := pending.pop()) not in seen:
                seen.add(name)
                pending += sorted(inlined.get(name, ()))
                if name in homes:
                    graph[path][homes[name]] = f"uses {name} of"
    return graph


def circles(graph: dict[Path, dict[Path, str]]) -> set[str]:
    """Describes circles, and takes one step out of each, until none is left."""
    found: set[str] = set()
    while True:
        try:
            graphlib.TopologicalSorter(graph).prepare()
            return found
        except graphlib.CycleError as error:
            steps = list(pairwise(reversed(error.args[1])))
            found.add("".join(f"  {a} {graph[a][b]} {b}\n" for a, b in sorted(steps)))
            del graph[steps[0][0]][steps[0][1]]


def main() -> int:
    paths = sorted(path for top in ("src", "include") for path in Path(top).rglob("*.[ch]"))
    files = {path: read(path) for path in paths}
    found: set[str] = set()
    for absent in PLATFORMS:
        present = {p: file for p, file in files.items() if not re.search(absent, p.as_posix())}
        found |= circles(dependencies(present))
    for circle in sorted(found):
        print(f"a circle between files:\n{circle}", end="")
    return bool(found)


if __name__ == "__main__":
    sys.exit(main())
