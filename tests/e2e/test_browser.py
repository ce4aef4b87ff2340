"""The HTML report and speedscope, in headless Chromium. The steps are in browser.js."""

import json
import random
import re
from pathlib import Path

import pytest
from cpu_story import sampled_by_kernel
from harness import target
from job_story import build_and_test, killed_beside_a_busier_one
from story import Story, phases
from test_report import documented_flags, record, record_hang

pytestmark = pytest.mark.heavy


def drive(box, scenario, file):
    box.run("node", Path(__file__).with_name("browser.js"), scenario, box / file)


def test_zoom_search_range_and_filters(box):
    box.ntrace("report", phases(box / "p"), "--html", "p.html")
    drive(box, "phases", "p.html")


def test_a_choice_of_metric(box):
    box.ntrace("report", sampled_by_kernel(box / "p"), "--html", "p.html")
    drive(box, "cpu", "p.html")


def test_a_choice_of_process(box):
    box.ntrace("report", build_and_test(box / "job"), "--html", "p.html")
    drive(box, "job", "p.html")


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
