"""Allocations, locks, exceptions and awaits, against a program that measures its own costs."""

import json
import re
import subprocess

import orders
import pytest
from harness import ROOT, Sandbox, target
from recording import record_more
from workloads import workload

UNITS = {"alloc": 1, "lock": 1e9, "exception": 1, "await": 1e9}
MARKS = {"alloc": "allocates", "lock": "contends", "exception": "throws", "await": "awaits"}


def line_of(mark):
    return orders.marked_line(ROOT / "tests/apps/Workloads", mark)[1]


def is_caller(frame, caller):
    return f"Costs.{caller}(" in frame or f"<{caller}>d__" in frame


def folded(box, trace, metric):
    out = box.ntrace("convert", trace, "--format", "folded", "--metric", metric, "-o", "-").out
    lines = (line.rsplit(" ", 1) for line in out.splitlines())
    return [(stack.split(";"), int(weight)) for stack, weight in lines]


@pytest.fixture(scope="module", params=["8", "10"])
def costs(request):
    """A trace of the program, and what it says that each caller cost."""
    box = Sandbox()
    flags = "--with", "alloc,locks,exceptions,awaits", "-o", "t.nettrace"
    run = box.ntrace("collect", *flags, "--", *workload("costs", runtime=request.param))
    yield box / "t.nettrace", json.loads(run.out.splitlines()[-1])["costs"]
    box.close()


@pytest.mark.parametrize("metric", UNITS)
def test_each_caller_gets_its_true_cost_in_each_output(box, costs, metric):
    trace, truth = costs
    report = box.ntrace("report", trace, "--json").json["metrics"][metric]
    stacks = folded(box, trace, metric)
    for caller, amount in truth[metric].items():
        expected = pytest.approx(amount * UNITS[metric], rel=0.1)
        totals = [m["total"] for m in report["methods"] if is_caller(m["name"], caller)]
        assert max(totals) == expected
        assert sum(w for s, w in stacks if any(is_caller(f, caller) for f in s)) == expected
    if metric != "await":  # the program does not time all of its awaits
        assert report["total"] == pytest.approx(sum(truth[metric].values()) * UNITS[metric], 0.1)
    assert report["sampled"] == (metric == "alloc")
    assert sum(weight for _, weight in stacks) == report["total"]
    # Report awaits a computation, whose rank depends on the speed of the machine.
    places = [place for place in report["places"] if not is_caller(place["method"], "Report")]
    assert places[0]["source"]["line"] == line_of(MARKS[metric])

    flags = "--format", "speedscope", "--metric", metric, "-o", "-"
    [profile] = box.ntrace("convert", trace, *flags).json["profiles"]
    scale = 1e6 if profile["unit"] == "milliseconds" else 1
    assert sum(profile["weights"]) * scale == pytest.approx(report["total"])


@pytest.mark.heavy
def test_go_tool_pprof_shows_the_unit_and_the_line(box, costs):
    env = {"HOME": str(box.tmp), "GOCACHE": str(box.tmp / "go")}
    for metric, figure in dict(alloc=r"[\d.]+[GM]B", lock=r"[\d.]+m?s", exception="400").items():
        box.ntrace("convert", costs[0], "--format", "pprof", "--metric", metric, "-o", "a.pprof")
        out = box.run("go", "tool", "pprof", "-top", "-cum", "-lines", "a.pprof", env=env).out
        assert re.search(
            rf" {figure} +[\d.]+% +\S*Costs\S+ \S*Costs.cs:{line_of(MARKS[metric])}", out
        )


def test_the_report_names_the_type_the_holder_and_the_line(box, costs):
    text = box.ntrace("report", costs[0]).out
    assert re.search(rf"Costs.Allocate at Costs.cs:{line_of('allocates')} +System.Int64\[\]", text)
    assert "estimated from" in text
    assert re.search(
        r"Costs.ReadCache at \S+ +(mostly )?held by Costs.Refresh .*Thread.Sleep", text
    )
    assert f"in Costs.Parse at Costs.cs:{line_of('throws')}: bad digit" in text
    assert "401 thrown, not counting" in text
    assert "The heap after collections, over time" in text
    if "by the kernel" in text:
        hottest = box.ntrace("report", costs[0], "-n", 20).out.split("Hottest lines")[1]
        assert int(re.search(r"Burn at Costs.cs:(\d+)", hottest)[1]) == line_of("burns most")


def test_work_after_an_await_is_shown_under_its_awaiting_callers(box, costs):
    burning = [s for s, _ in folded(box, costs[0], "wall") if is_caller(s[-1], "Burn")]
    assert burning
    for stack in burning:
        assert stack[0] == "[resumed after an await]"
        assert is_caller(stack[1], "Serve") and is_caller(stack[2], "Report")


def test_a_pipe_gives_the_same_report(box, costs):
    with costs[0].open("rb") as file:
        cat = box.start("cat", stdin=file, stdout=subprocess.PIPE)
        piped = box.ntrace("report", "-", "--json", stdin=cat.stdout).json
    assert piped["metrics"] == box.ntrace("report", costs[0], "--json").json["metrics"]
    assert not list(box.tmp.iterdir())


def test_a_metric_that_cannot_be_given_says_why(box, costs):
    flags = "--metric", "lock", "--to", "1ms"
    assert "were on, and none happened" in box.ntrace("report", costs[0], *flags, code=2).err
    box.ntrace("collect", "-o", "plain.nettrace", "--", *target("exit"))
    said = box.ntrace("report", "plain.nettrace", "--metric", "lock", code=2).err
    assert (
        "plain.nettrace has nothing for --metric lock: it was recorded without `--with locks`"
        in said
    )
    flags = "--metric", "alloc", "--format", "chromium"
    assert "speedscope" in box.ntrace("convert", costs[0], *flags, code=None).err


@pytest.mark.parametrize("runtime", ["8", "10"])
def test_a_cut_stack_gets_its_root_back_and_says_so(box, runtime):
    command = workload("recurse", runtime=runtime)
    front = box.start_ntrace(
        "collect", "--session", "s", "-o", "t.nettrace", "--", *command, stdin=subprocess.PIPE
    )
    for waits in 1, 2:
        front.expect(r"(at the bottom\s+)" f"{{{waits}}}")
        record_more(box)
        front.stdin.write(b"\n")
        front.stdin.flush()
    front.finish()
    deep = [s for s, _ in folded(box, "t.nettrace", "wall") if len(s) > 100]
    assert deep
    for stack in deep:
        assert "Program.Main" in stack[0] and is_caller(stack[1], "Recurse")
        assert "[stack cut at 100 frames]" in stack
