"""Whether `ntrace diff` finds a culprit where there is none."""

import http.client
import json
import os
import subprocess
from itertools import pairwise
from pathlib import Path

from .measure import (
    NTRACE,
    Command,
    Settings,
    Verdicts,
    environment,
    print_row,
    start_table,
)
from .sampling.programs import empty_folder, workload

PAIRS = 20
ROUNDS_A_RUN = 40


def record(trace: Path, style: str, rounds: int) -> Path:
    """The order of the first calls, which numbers the generated methods, differs between runs."""
    paths = ["burn", "list"][:: 1 if int(trace.stem) % 2 else -1]
    command: Command = [NTRACE, "collect", "-q", "-o", trace, "--", *workload("10", "web")]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, env=environment(), stdin=pipe, stdout=pipe, text=True) as job:
        assert job.stdout
        service = http.client.HTTPConnection("127.0.0.1", int(job.stdout.readline().split()[1]))
        for path in paths * rounds:
            service.request("GET", f"/{style}/{path}")
            reply = service.getresponse()
            assert reply.read() and reply.status == http.client.OK
        service.close()
    assert job.returncode == 0
    return trace


def culprits(traces: list[Path]) -> str:
    found = []
    for before, after in pairwise(traces):
        command: Command = [NTRACE, "diff", "--json", before, after]
        if culprit := json.loads(subprocess.check_output(command, env=environment()))["culprit"]:
            found.append(culprit["method"].split("!")[-1].split("(")[0])
    return f"{len(found)}: {', '.join(sorted(set(found)))}" if found else "none"


def like_runs(settings: Settings, verdicts: Verdicts) -> None:
    """the culprits that diff finds in like runs of a web service, each beside the next"""
    start_table("Service", "Load", f"Culprits in {PAIRS} pairs")
    for style in ("mvc", "minimal"):
        folder, rounds = empty_folder(f"like-{style}"), ROUNDS_A_RUN * settings.runs
        traces = [record(folder / f"{n}.nettrace", style, rounds) for n in range(PAIRS + 1)]
        load = os.getloadavg()[1]
        found = culprits(traces)
        print_row(style, f"{load:.1f}", found)
        verdicts.expect(found == "none", f"no culprit in like runs of the {style} service")
