"""How right the shares of inlined methods are, and what their frames cost the job."""

import json
import statistics
import subprocess

from .measure import (
    NTRACE,
    ROOT,
    WORK,
    Command,
    Settings,
    Verdicts,
    environment,
    print_row,
    start_table,
)
from .recovery import ROOTS, compiler, whole_cost

LINES = ROOT / "out/dotnet/bin/Lines/release/Lines.dll"
TRACE = WORK / "inlining.nettrace"
COLLECT: Command = [NTRACE, "collect", "-q", "-o", TRACE, "--"]

# By the counts of steps in tests/apps/Lines/Inlining.cs.
SHAPES = {
    "loops": ("two loops", {"Heavy": 75, "Light": 25}),
    "invoker": ("the same in a compiled expression", {"Heavy": 75, "Light": 25}),
    "steps": ("a few instructions each, which the JIT merges", {"Thrice": 75, "Once": 25}),
}


def worst_error(version: str, shape: str) -> float:
    """In points of the time under Inlining.Run."""
    job: Command = [ROOTS[version] / "dotnet", LINES, "inlined", shape, "3"]
    subprocess.run([*COLLECT, *job], env=environment(), stdout=subprocess.DEVNULL, check=True)
    report = json.loads(subprocess.check_output([NTRACE, "report", TRACE, "--json"]))
    times = {m["name"].split("(")[0]: m["total_s"] for m in report["cpu"]["methods"]}
    whole = times["Lines!Inlining.Run"]
    return max(
        float(abs(100 * times.get(f"Lines!Inlining.{name}", 0) / whole - share))
        for name, share in SHAPES[shape][1].items()
    )


def shares(verdicts: Verdicts) -> None:
    start_table("Inlined methods", *(f"Error on .NET {version}" for version in ROOTS))
    for shape, (words, _) in SHAPES.items():
        errors = [worst_error(version, shape) for version in ROOTS]
        print_row(words, *(f"{error:.1f}" for error in errors))
        verdicts.expect(max(errors) <= 5, f"inlined methods, {words}: within 5 points")


def cost(settings: Settings, verdicts: Verdicts) -> None:
    start_table(
        "The C# compiler", "Inlined frames add to its time", "To its CPU time, with ntrace's"
    )
    for version, root in ROOTS.items():
        job = [*COLLECT, *compiler(root)]
        plain = ["env", "DOTNET_RichDebugInfo=0", *job]
        pairs = []
        for turn in range(5 * settings.runs):
            order = 1 if turn % 2 else -1
            pairs.append([whole_cost(each) for each in [plain, ["env", *job]][::order]][::order])
        wall = statistics.quantiles(b.wall_s / a.wall_s - 1 for a, b in pairs)
        cpu = statistics.quantiles(b.cpu_s / a.cpu_s - 1 for a, b in pairs)
        cells = (f"{added:+.1%} ({low:+.1%} to {high:+.1%})" for low, added, high in (wall, cpu))
        print_row(f".NET {version}", *cells)
        verdicts.expect(wall[1] < 0.02, f"inlined frames add under 2% on .NET {version}")


def shares_and_cost(settings: Settings, verdicts: Verdicts) -> None:
    """inlined methods' shares beside the truth, and what their frames cost the C# compiler"""
    shares(verdicts)
    cost(settings, verdicts)
