"""How true the samplers are, and what they cost."""

from collections.abc import Callable

from ..measure import Settings, Verdicts
from . import accuracy, cost

ROWS: dict[str, Callable[[Settings, Verdicts], None]] = {
    "accuracy": accuracy.shares_and_roots,
    "throughput": cost.throughput,
    "idle": cost.idle,
    "memory": cost.memory,
}


def all_rows(settings: Settings, verdicts: Verdicts) -> None:
    """the samplers' truth and cost, beside dotnet-trace and perf; or one of its rows:"""
    for row in ROWS.values():
        row(settings, verdicts)
