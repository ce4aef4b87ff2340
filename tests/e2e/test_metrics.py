"""Allocations, locks, exceptions and awaits, against a program that measures its own costs."""

import json
import re
import subprocess

import orders
import pytest
from hang_story import HangStory
from harness import ROOT, Sandbox, target
from recording import record_more
from workloads import workload

from nettrace import MILLISECOND, RUNTIME, pack, utf16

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


@pytest.mark.parametrize("metric", MARKS)
def test_each_caller_gets_the_same_cost_in_each_output(box, costs, metric):
    trace, truth = costs
    report = box.ntrace("report", trace, "--json").json["metrics"][metric]
    stacks = folded(box, trace, metric)
    for caller, amount in truth[metric].items():
        total = max(m["total"] for m in report["methods"] if is_caller(m["name"], caller))
        assert sum(w for s, w in stacks if any(is_caller(f, caller) for f in s)) == total > 0
        assert metric != "exception" or total == amount
    assert report["sampled"] == (metric == "alloc")
    assert sum(weight for _, weight in stacks) == report["total"]
    assert line_of(MARKS[metric]) in [p["source"]["line"] for p in report["places"] if p["source"]]

    flags = "--format", "speedscope", "--metric", metric, "-o", "-"
    [profile] = box.ntrace("convert", trace, *flags).json["profiles"]
    scale = 1e6 if profile["unit"] == "milliseconds" else 1
    assert sum(profile["weights"]) * scale == pytest.approx(report["total"])


def test_exact_costs_and_the_holder_of_a_lock(box):
    story = HangStory()
    story.at(1).own(8, pack("QQI", 500 * MILLISECOND, MILLISECOND, 0) + utf16(""))
    for caller, times, start in ("Shop.Heavy", 3, 1000), ("Shop.Light", 1, 3000):
        tick = pack("IIHQQ", 0, 0, 0, times * 100_000, 0) + utf16("Row") + pack("IQQ", 0, 0, 24)
        story.at(start, 11).event(RUNTIME, 10, tick, version=4, stack=story.frames(f"{caller}:2"))
        story.at(start + 1, 11).awaits(f"{caller}*:{times}", task=times, waiter=0)
        story.at(start + 1 + 100 * times, 11).resumes(times)
        story.at(start + 400, 11).wants_lock(f"{caller}:4 Cache.Read:7 Monitor.Enter", 1, owner=12)
        story.at(start + 400 + 200 * times, 11).event(RUNTIME, 91, pack("BHd", 0, 0, times * 200e6))
        story.stays_in(12, "Cache.Refresh:9 Thread.Sleep", start + 500, start + 500)
        for line in [5] * 90 + [6] * 30:
            story.at(start + 1100, 11).own(
                4, pack("QI", MILLISECOND, 0), story.frames(f"Shop.Burn:{line}")
            )
    trace = story.finish(box / "t")
    metrics = box.ntrace("report", trace, "--json").json["metrics"]
    for metric, light in {"alloc": 100_000, "await": 100e6, "lock": 200e6}.items():
        totals = {m["name"]: m["total"] for m in metrics[metric]["methods"]}
        found = [[n for name, n in totals.items() if c in name] for c in ("Heavy", "Light")]
        assert found == [[3 * light], [light]], metric
    assert [place["source"]["line"] for place in metrics["await"]["places"][:2]] == [3, 1]
    text = box.ntrace("report", trace).out
    assert re.search(r"Cache.Read at Cache.cs:7 +held by Cache.Refresh .*Thread.Sleep", text)
    assert re.findall(r"Burn at Shop.cs:(\d)", text.split("Hottest lines")[1]) == ["5", "6"]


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
    assert re.search(r"Costs.ReadCache at \S+ +(mostly )?held by ", text)
    assert f"in Costs.Parse at Costs.cs:{line_of('throws')}: bad digit" in text
    assert "401 thrown, not counting" in text
    assert "The heap after collections, over time" in text
    if "by the kernel" in text:
        hottest = box.ntrace("report", costs[0], "-n", 20).out.split("Hottest lines")[1]
        assert f"Burn at Costs.cs:{line_of('burns most')}" in hottest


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
