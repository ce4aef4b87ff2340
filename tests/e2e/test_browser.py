"""The HTML report and speedscope, in headless Chromium and Firefox. The steps are in browser.js."""

import json
import random
import re
from pathlib import Path

import pytest
from cpu_story import sampled_by_kernel
from harness import target
from job_story import build_and_test, killed_beside_a_busier_one
from optional_tools import find_node, need_browser
from story import Story, phases, timed
from test_report import documented_flags, record, record_hang
from workloads import workload

pytestmark = pytest.mark.heavy


def drive(box, scenarios, file, browser="chromium"):
    need_browser(browser)
    script = Path(__file__).with_name("browser.js")
    box.run(find_node(), script, browser, scenarios, box / file, env={"HOME": str(box.tmp)})


@pytest.mark.parametrize("browser", ["chromium", "firefox"])
def test_zoom_search_filters_and_the_address(box, browser):
    box.ntrace("report", phases(box / "p"), "--html", "p.html")
    drive(box, "phases,address,figures,keyboard,narrow", "p.html", browser)


def test_the_page_follows_the_systems_theme(box):
    box.ntrace("report", phases(box / "p"), "--html", "p.html")
    drive(box, "theme", "p.html")


def test_a_hang_after_work_comes_first(box):
    story = Story()
    for time in range(400):
        call = "Save" if time < 10 else "SaveAll" if time < 100 else "Stuck"
        story.at(time + 5).seen(f"Main {call}", running=time < 100)
        story.at(time + 5.01, 7).seen("", running=False)
    box.ntrace("report", story.finish(box / "p"), "--html", "p.html")
    drive(box, "hang", "p.html")


def test_every_metric_of_a_real_trace(box):
    flags = "--with", "alloc,locks,exceptions,awaits", "-o", "t.nettrace"
    box.ntrace("collect", *flags, "--", *workload("costs"))
    box.ntrace("report", "t.nettrace", "--html", "t.html")
    drive(box, "metrics,narrow", "t.html")


def test_a_differential_flame_graph(box):
    sides = timed(box / "a", Load=400, Step=400), timed(box / "b", Load=420, Step=1200)
    box.ntrace("diff", *sides, "--metric", "wall", "--html", "d.html")
    drive(box, "diff,narrow", "d.html")


def test_a_choice_of_metric(box):
    box.ntrace("report", sampled_by_kernel(box / "p"), "--html", "p.html")
    drive(box, "cpu", "p.html")


@pytest.mark.parametrize("browser", ["chromium", "firefox"])
def test_a_choice_of_process(box, browser):
    box.ntrace("report", build_and_test(box / "job"), "--html", "p.html")
    drive(box, "job", "p.html", browser)


def test_a_diagnosis_leads_the_page(box):
    box.ntrace("report", killed_beside_a_busier_one(box / "job"), "--html", "p.html")
    drive(box, "diagnosis", "p.html")


def test_a_page_without_samples(box):
    box.ntrace("report", Story().collect(0).finish(box / "p"), "--html", "p.html")
    drive(box, "empty", "p.html")


def test_a_real_trace_with_odd_names(box):
    box.ntrace("collect", "-o", "a.nettrace", "--", *target("awkward"))
    box.ntrace("report", "a.nettrace", "--html", "a.html")
    drive(box, "names", "a.html")
    box.ntrace("convert", "a.nettrace", "--format", "speedscope")
    drive(box, "speedscope", "a.speedscope.json")


@pytest.mark.parametrize(
    "scenario, words, stuck, section",
    [
        ("deadlock", "crowd Lock", 14, "Lock contention"),
        ("awaits", "unanswered Wait", 1, "Awaits at the end"),
        ("hint", "unanswered Wait", 1, "Counters"),
    ],
)
def test_a_page_of_a_hang(box, scenario, words, stuck, section):
    trace = record_hang(box, *words.split(), stuck=stuck, flags=documented_flags(section))
    box.ntrace("report", trace, "--html", "a.html")
    drive(box, scenario, "a.html")


def test_a_long_message_that_would_reverse_text(box):
    box.ntrace("report", record(box, "shout"), "--html", "a.html")
    drive(box, "shout", "a.html")


def test_a_page_of_countless_stacks_is_small_and_loses_no_sample(box):
    story, draw = Story(), random.Random(1)
    for _ in range(1500):
        story.seen(["Main", *draw.choices("ABCDEFGH", k=98)])
    story.finish(box / "a.nettrace")
    page = box.ntrace("report", "a.nettrace", "--html", "-").out
    data = json.loads(re.search(r'application/json">(.*?)</script>', page, re.S)[1])
    assert data["pruned"] and len(page) < 5_000_000
    assert sum(data["samples"][3::4]) == 1500
