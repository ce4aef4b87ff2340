"""The reader of live processes, on damaged images of their memory. fuzz_clr.c does the damage."""

import os
import random
import re

import pytest
from harness import DOTNET, NTRACE, ROOT
from stuck import Setup, cases, hang

FUZZ_CLR = NTRACE.parent / "tests/fuzz_clr"
CASES = int(os.environ.get("DAMAGE_CASES", 25))  # for each hang
FIRST_SEED = int(os.environ.get("DAMAGE_SEED", 0))
HANGS = [
    ("WriterBehindReader", Setup("8")),
    ("TwoMutexes", Setup("9")),
    ("OneOfAll", Setup("10", server_gc=True)),
    ("AwaitCycle", Setup("11", "runtimeasync")),
]


def fuzz(box, process, seeds):
    """Returns the heading of each answer, or the reason for a refusal."""
    (box / "inputs").mkdir()
    for seed in seeds:
        chance = random.Random(seed)
        (box / f"inputs/{seed}").write_bytes(chance.randbytes(chance.choice([20, 60, 150, 400])))
    limits = box.env["ASAN_OPTIONS"] + ":hard_rss_limit_mb=1024:max_allocation_size_mb=256"
    env = {"FUZZ_PID": str(process.pid), "ASAN_OPTIONS": limits}
    return box.run(FUZZ_CLR, "inputs", env=env).out


@pytest.mark.parametrize(("name", "setup"), HANGS, ids=str)
def test_damaged_memory_gives_an_answer_or_a_refusal(box, name, setup):
    process = hang(box, cases()[name], setup)
    said = fuzz(box, process, range(FIRST_SEED, FIRST_SEED + CASES))
    assert re.search(r"\d+ pending awaits", said)
    assert len(set(said.splitlines())) > 1, "the damage changed nothing"


@pytest.mark.parametrize("runtime", ["8", "11"])
def test_a_damaged_inline_tree_gives_an_answer(box, runtime):
    env = {"DOTNET_RichDebugInfo": "1", "DOTNET_TieredCompilation": "0", "DOTNET_ReadyToRun": "0"}
    lines = ROOT / "out/dotnet/bin/Lines/release/Lines.dll"
    process = box.start(DOTNET[runtime], lines, "inlined", "waits", 130, env=env)
    process.ready()
    assert "threads" in fuzz(box, process, range(FIRST_SEED, FIRST_SEED + CASES))
