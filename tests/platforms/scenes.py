"""What the tests of every platform share."""

import gzip

from harness import target, until
from oracle import assert_recovered


def await_samples(trace):
    """Waits until the trace has grown a few times, so that it holds samples of the scenario."""
    sizes = set()
    until(trace.exists, trace.name)
    until(lambda: sizes.add(trace.stat().st_size) or len(sizes) > 3, "samples")


def assert_shows_work(verdict):
    assert any("Program.WorkUntil" in name for name in verdict["methods"])
    return verdict


def output(process):
    """A gzip header names the system that wrote it."""
    data = process.logs[0].read_bytes()
    assert data
    return gzip.decompress(data) if "pprof" in process.args else data


def assert_reads_as_on_linux(box, run):
    """`run(*arguments)` runs another platform's ntrace. Its output must match byte for byte."""
    env = {
        "DOTNET_EnableEventPipe": "1",
        "DOTNET_EventPipeOutputPath": str(box / "é.nettrace"),
    }
    box.run(*target("spin", "200"), env=env)
    whole = (box / "é.nettrace").read_bytes()
    (box / "é.nettrace.gz").write_bytes(gzip.compress(whole))
    formats = ["speedscope", "chromium", "folded", "pprof"]
    commands = [
        ["verify", "--json", "é.nettrace"],
        ["report", "é.nettrace"],
        ["report", "é.nettrace.gz", "--json"],
        ["report", "é.nettrace", "--html", "-"],
        ["events", "é.nettrace", "--stacks"],
        ["report", ".", "--process", "Target", "--metric", "wall"],
        ["diff", "é.nettrace", "é.nettrace.gz", "--metric", "wall", "--fail-above", "10%"],
        ["list-profiles"],
        ["completion", "powershell"],
        ["help", "collect"],
        *(["convert", "é.nettrace", "--format", name, "-o", "-"] for name in formats),
    ]
    for command in commands:
        assert output(run(*command)) == output(box.ntrace(*command)), command
    (box / "cut.nettrace").write_bytes(whole[:-200])
    run("repair", "cut.nettrace")
    assert_recovered(box / "cut.nettrace")
