"""Rounds of chaos.py: a few in CI, and as many as asked under scripts/stress --chaos."""

import json
import os
import socket
from pathlib import Path

import pytest
from chaos import run_round, untruth
from harness import until
from self_traced import saved

from nettrace import Trace

FIRST_SEED = int(os.environ.get("STRESS_SEED", 0))
ROUNDS = int(os.environ.get("STRESS_ROUNDS", 12))


@pytest.mark.parametrize("seed", range(FIRST_SEED, FIRST_SEED + ROUNDS))
def test_round(box, seed):
    run_round(box, seed)


def test_only_the_true_status_of_a_file_passes(box):
    data = Trace().sample(0x1010).rundown(Main=0x1000).end().data
    entry = {"pid": 4242, "events": 5, "bytes": len(data)}
    files = {
        saved(box, data, "whole"): {"complete"},
        saved(box, data[:-9], "cut"): {"truncated", "lost"},
        saved(box, Trace(pid=1).sample(0x1010).rundown(Main=0x1000).end().data, "other"): {"lost"},
        saved(box, b"", "empty"): {"lost"},
        box / "missing": {"lost"},
    }
    for path, true in files.items():
        statuses = "complete", "recovered", "truncated", "lost"
        assert {s for s in statuses if not untruth({**entry, "status": s}, path)} == true, path


def test_the_socket_of_a_recorder_that_was_killed_just_as_it_ended_is_cleared_away(box):
    box.ntrace("collect", "--session=s", "--", "true")
    until(lambda: not box.processes(), "the recorder to end")
    [entry] = box.state.glob("*.session")
    address = Path(json.loads(entry.read_text())["address"])
    with socket.socket(socket.AF_UNIX) as stale:
        stale.bind(str(address))
    box.ntrace("stop", "s")
    assert not address.exists()
