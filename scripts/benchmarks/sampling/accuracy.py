"""How far each sampler is from programs that time their own parts."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ..measure import DOTNET_TRACE, NTRACE, Command, Settings, Verdicts, print_row, start_table
from .programs import DOTNET, PERF_REFUSED, UNPRIVILEGED, Program, empty_folder, output_of, workload

PROGRAMS = "managed", "allocating", "native", "service"
SECONDS = 4

# A stack, outermost frame first, and its weight.
Stacks = list[tuple[list[str], int]]


@dataclass(frozen=True)
class Sampler:
    prefix: Callable[[Path], Command]  # launches the command that follows, and records to that file
    read: Callable[[Path], Stacks]
    most_error: float | None = None  # None for what is only shown beside the others
    most_for_service: float = 0
    has_native_frames: bool = False


def folded(file: Path, *flags: str) -> Stacks:
    text = output_of(NTRACE, "convert", file, "--format", "folded", "-o", "-", *flags)
    lines = (line.rsplit(" ", 1) for line in text.splitlines())
    return [(stack.split(";"), int(weight)) for stack, weight in lines]


def perf_stacks(file: Path) -> Stacks:
    text = output_of("perf", "script", "-i", file, "-F", "pid,ip,sym,dso")
    samples = [sample.strip().splitlines() for sample in text.split("\n\n") if sample.strip()]
    for pid in {sample[0].strip() for sample in samples}:
        Path(f"/tmp/perf-{pid}.map").unlink(missing_ok=True)
    return [([frame.replace("::", ".") for frame in reversed(s[1:])], 1) for s in samples]


def ours(rights: Command, source: str, most_error: float | None, for_service: float = 0) -> Sampler:
    flags = "-q", "--cpu-samples", "off" if source == "estimate" else "on"

    def read(file: Path) -> Stacks:
        used = json.loads(output_of(NTRACE, "report", "--json", file))["cpu"]["source"]
        assert used == source, f"the samples are by {used}"
        return folded(file, "--metric", "cpu")

    return Sampler(
        lambda file: [*rights, NTRACE, "collect", *flags, "-o", file, "--"],
        read,
        most_error,
        for_service,
        has_native_frames=source != "estimate",
    )


SAMPLERS = {
    "root": ours([], "kernel", 0.03, 0.03),
    "perf refused": ours(PERF_REFUSED, "interrupts", 0.04, 0.08),
    "unprivileged": ours(UNPRIVILEGED, "interrupts", 0.05, 0.08),
    "the estimate": ours([], "estimate", None),
    "dotnet-trace": Sampler(
        lambda file: [DOTNET_TRACE, "collect", "--show-child-io", "-o", file, "--"],
        lambda file: folded(file, "--managed-only"),
    ),
    # perf has names only from a perf map, and only if the code is not mapped twice.
    "perf": Sampler(
        lambda file: [
            *("perf", "record", "-q", "-g", "-N", "-o", file, "env"),
            *("DOTNET_PerfMapEnabled=3", "DOTNET_EnableWriteXorExecute=0"),
        ],
        perf_stacks,
        has_native_frames=True,
    ),
}


def record(sampler: Sampler, name: str, version: str) -> tuple[dict[str, float], Stacks]:
    """The true share of each part, and the samples."""
    file = empty_folder("accuracy") / "samples.nettrace"
    arguments = ["service"] if name == "service" else [name, str(SECONDS)]
    with Program([*sampler.prefix(file), *workload(version, *arguments)]) as program:
        if program.port:
            with Program(workload("10", "load", program.port)) as load:
                load.take_turn(1000 * SECONDS)
        truth = program.true_shares()
    return truth, sampler.read(file)


def share(stacks: Stacks, counts: Callable[[list[str]], bool]) -> float:
    return sum(w for frames, w in stacks if counts(frames)) / sum(w for _, w in stacks)


def share_of(part: str, stacks: Stacks) -> float:
    return share(stacks, lambda frames: any(f"{part}(" in frame for frame in frames))


def reaches_root(frames: list[str]) -> bool:
    """Every thread begins in the C library, and the first one in the host just before that."""
    code = [frame for frame in frames if not frame.startswith("Thread ")]
    if code and code[0].startswith("[") and code[0] != "[stack cut]":  # the thread's name
        del code[0]
    return len(code) > 1 and re.search(r"\blibc\.so|\bdotnet[!)]", code[0]) is not None


def shares_and_roots(settings: Settings, verdicts: Verdicts) -> None:
    """the worst error of a part's CPU share, and the stacks that reach their thread's root"""
    chosen = {label: s for label, s in SAMPLERS.items() if s.most_error or settings.with_peer}
    start_table("Worst error in points; stacks that reach the root", ".NET", *chosen)
    for name in PROGRAMS:
        for version in DOTNET:
            cells = []
            for label, sampler in chosen.items():
                if not sampler.most_error and version != "10":
                    cells.append("")
                    continue
                truth, stacks = record(sampler, name, version)
                error = max(abs(share_of(part, stacks) - true) for part, true in truth.items())
                sampled = [row for row in stacks if row[0][-1] != "[not sampled]"]
                whole = share(sampled, reaches_root)
                cells.append(f"{100 * error:.1f}" + sampler.has_native_frames * f"; {whole:.1%}")
                if sampler.most_error:
                    what = f"{name}, .NET {version}, {label}"
                    most = sampler.most_for_service if name == "service" else sampler.most_error
                    verdicts.expect(error <= most, f"{what}: at most {100 * most:.0f} points off")
                    verdicts.expect(
                        whole >= 0.98 or not sampler.has_native_frames, f"{what}: 98% whole stacks"
                    )
            print_row(name, version, *cells)
