import argparse
import signal
import sys
from collections.abc import Callable

from . import (
    backlog,
    calls,
    ci,
    collecting,
    figures,
    flight,
    heap,
    inlining,
    inspecting,
    likeness,
    reading,
    recovery,
    sampling,
)
from .measure import WORK, Settings, Verdicts, describe_machine

SECTIONS: dict[str, Callable[[Settings, Verdicts], None]] = {
    "reading": reading.beside_peer,
    "scale": reading.at_scale,
    "collecting": collecting.beside_peer,
    "backlog": backlog.memory,
    "figures": figures.beside_truth,
    "recovery": recovery.added_time,
    "kills": recovery.kills,
    "ci": ci.preset_cost,
    "pauses": flight.pauses,
    "requests": flight.requests,
    "requests/calls": calls.cost,
    "requests/inlining": inlining.shares_and_cost,
    "growth": flight.growth,
    "diff": likeness.like_runs,
    "inspecting": inspecting.beside_peers,
    "heap": heap.snapshots,
    "sampling": sampling.all_rows,
    **{f"sampling/{name}": row for name, row in sampling.ROWS.items()},
}
ONLY_WHEN_NAMED = {"scale", *(name for name in SECTIONS if "/" in name)}


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="scripts/bench",
        description="Prints Markdown tables, and fails if a target is missed. Recorded traces are "
        "kept in out/bench; delete them to record anew.\nWith NTRACE_BASELINE set to another "
        "ntrace, `reading` also fails if this one is slower.",
        epilog="sections:\n" + "\n".join(f"  {n:20} {run.__doc__}" for n, run in SECTIONS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("sections", nargs="*", metavar="SECTION", help="by default all but scale")
    parser.add_argument("--runs", type=int, default=5, help="of each quick command (default 5)")
    parser.add_argument("--no-peer", action="store_true", help="leave Microsoft's tools out")
    arguments = parser.parse_args()
    for name in set(arguments.sections) - set(SECTIONS):
        parser.error(f"there is no section {name!r}; choose from {', '.join(SECTIONS)}")

    # A shell's background job ignores SIGINT, and the peers would inherit that and never stop.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    settings = Settings(runs=max(arguments.runs, 1), with_peer=not arguments.no_peer)
    verdicts = Verdicts()
    WORK.mkdir(parents=True, exist_ok=True)
    print(describe_machine())
    for name in arguments.sections or [n for n in SECTIONS if n not in ONLY_WHEN_NAMED]:
        print(f"\n## {name}")
        SECTIONS[name](settings, verdicts)
    for miss in verdicts.misses:
        print(f"missed: {miss}", file=sys.stderr)
    return 1 if verdicts.misses else 0


sys.exit(main())
