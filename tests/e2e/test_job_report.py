"""`ntrace report` on a folder or many traces."""

import gzip
import re

import pytest
from harness import target
from job_story import HERE, build_and_test, killed_beside_a_busier_one, tell, working
from story import frame
from test_report import page_data, report, selves


def tree(summary, *keys):
    return [tuple(p[key] for key in ("depth", "name", *keys)) for p in summary["processes"]]


def test_the_tree_is_merged_from_all_the_traces(box):
    summary = report(box, build_and_test(box / "job"))
    assert tree(summary, "pid", "start_s", "duration_s", "cpu_s", "ending") == [
        (0, "sh", 10, 0, 1, 0, "exit 0"),
        (1, "dotnet", 20, 0.1, 0.8, 0.7, "exit 0"),
        (2, "Orders.Tests", 30, 0.3, 0.5, 0.4, "exit 0"),
        (3, "git", 40, 0.4, 0.05, 0.005, "killed by SIGPIPE"),
        (1, "gzip", 30, 0.95, 0.04, 0, "exit 2"),
    ]
    _, _, host, git, _ = summary["processes"]
    assert host["in_detail"] and host["traces"] == [summary["path"]]
    assert (git["signal"], git["exit_code"], git["peak_memory_bytes"]) == (13, None, 40 << 20)
    assert (git["parent_pid"], git["dotnet"], git["traces"]) == (30, False, [])

    alone = report(box, "job/inner/host.nettrace")
    assert alone.keys() == summary.keys() and alone["name"] == summary["name"] == "Orders.Tests"
    assert selves(summary) == selves(alone) == {frame("Pay"): 10}
    named = report(box, "job/inner/host.nettrace", "job/driver.nettrace")
    assert tree(named, "ending") == tree(summary, "ending")


def test_the_guilty_process_comes_before_the_busiest(box):
    summary = report(box, killed_beside_a_busier_one(box / "job"))
    assert summary["pid"] == 30
    assert [p["oom_killed"] for p in summary["processes"]] == [None, None, True]
    assert [(d["kind"], d["pid"]) for d in summary["diagnoses"]] == [("killed", 30)]
    other = report(box, "job", "--process", "App20")
    assert (other["pid"], other["diagnoses"]) == (20, summary["diagnoses"])
    text = box.ntrace("report", "job").out
    assert text.count("App30 (pid 30) was killed") == 1
    assert text.index("was killed") < text.index("\nProcesses")
    for trace in "job", "job/30.nettrace":
        assert page_data(box, trace)["diagnoses"] == summary["diagnoses"]
    assert report(box, build_and_test(box / "green"))["diagnoses"] == []


def test_text_and_markdown(box):
    text = box.ntrace("report", build_and_test(box / "job")).out
    assert text.startswith("Job  5 processes  1.0s, 2 traces, 1.1s of CPU\n")
    assert re.search(r"400ms +50ms +5ms +40.0 MB {8}git 40 +killed by SIGPIPE: git log", text)
    assert "\x1b" not in text and text.index("git 40") < text.index("\nOrders.Tests  complete")
    markdown = box.ntrace("report", "job", "--markdown").out
    assert r"| `. . . git 40` | killed by SIGPIPE: git log \<b\>\|" in markdown

    few = box.ntrace("report", "job", "-n", "4").out
    assert "(4 of 5 shown; -n 5 shows all)" in few and "git 40" in few and "gzip" not in few


@pytest.mark.parametrize("pattern, pid", [("20", 20), ("orders.*S", 30), ("csproj", 20)])
def test_a_process_is_chosen_by_id_then_name_then_command(box, pattern, pid):
    flags = build_and_test(box / "job"), "--process", pattern
    assert report(box, *flags)["pid"] == pid
    assert "gzip" not in box.ntrace("report", *flags).out
    top = box.ntrace("report", "job", "topN", "--process", pattern)
    assert top.out.startswith("Top 2 Functions") and f"pid {pid}." in top.err


def test_old_rotated_gzipped_and_unreadable_traces(box):
    (box / "job").mkdir()
    working(7, "Main Early").finish(box / "job/b.nettrace")
    working(7, "Main Late").at(50).finish(box / "job/a.nettrace")
    other = working(8, "Main").finish(box / "other").read_bytes()
    (box / "job/c.nettrace.gz").write_bytes(gzip.compress(other))
    (box / "job/broken.nettrace").write_text("not a trace at all, as anyone can see")
    (box / "job/notes.txt").write_text("ignored")

    run = box.ntrace("report", "job", "--json", "--process", "7")
    assert [(p["pid"], len(p["traces"]), p["running"]) for p in run.json["processes"]] == [
        (7, 2, None),
        (8, 1, None),
    ]
    assert selves(run.json) == {frame("Late"): 10}
    assert len(run.json["unreadable"]) == 1 and "left out: job/broken.nettrace" in run.err
    text = box.ntrace("report", "job", "--process", "7").out
    assert "Left out: job/broken.nettrace" in text and "the last of its 2 traces" in text


def test_processes_that_are_each_others_parents_or_very_deep(box):
    story = tell(working(1, "Main"), 1, 2, "a", 0, 5, flags=HERE)
    tell(story, 2, 1, "b", 0, 5), tell(story, 3, 3, "c", 0, 5)
    for pid in range(100, 1100):
        tell(story, pid, pid - 1, "sh", pid, 2000)
    story.finish(box / "p.nettrace")
    processes = report(box, ".")["processes"]
    assert len(processes) == 1003 and max(p["depth"] for p in processes) == 999
    assert max(map(len, box.ntrace("report", ".").out.splitlines())) <= 120


def test_the_page_has_every_traced_process(box):
    data = page_data(box, build_and_test(box / "job"))
    assert len(data["job"]["processes"]) == 5 and data["report"]["pid"] == 30
    assert {index: other["report"]["pid"] for index, other in data["others"].items()} == {"1": 20}


@pytest.mark.parametrize(
    "arguments, message",
    [
        ("empty", "no traces in this folder"),
        ("job absent", "absent: there is no such trace or folder"),
        ("job job/driver.nettrace", "named twice"),
        ("job -", "goes with no other"),
        ("job --process git", "the traces are of dotnet (20), Orders.Tests (30)"),
        ("job/driver.nettrace job/inner/host.nettrace --html job/driver.nettrace", "trace's name"),
        ("foreign", "foreign/x.nettrace"),
    ],
)
def test_refusals(box, arguments, message):
    build_and_test(box / "job")
    (box / "empty").mkdir(), (box / "foreign").mkdir()
    (box / "foreign/x.nettrace").write_text("not a trace at all, as anyone can see")
    assert message in box.ntrace("report", *arguments.split(), code=3).err


def test_a_real_job(box):
    script = '"$@" exit 3; "$@" spin 1500; exit 0'
    box.ntrace("collect", "-o", "job/", "--", "sh", "-c", script, "-", *target())
    summary = report(box, "job")
    quick, busy = (p for p in summary["processes"] if p["traces"])
    assert quick["name"] == busy["name"] == "Target" and quick["start_s"] < busy["start_s"]
    assert busy["in_detail"] and busy["cpu_s"] > quick["cpu_s"] and busy["duration_s"] > 1.4
    shell = summary["processes"][0]
    assert shell["name"] == "sh" and quick["parent_pid"] == busy["parent_pid"] == shell["pid"]
    assert busy["peak_memory_bytes"] > 10 << 20 and not summary["diagnoses"]
    assert any("Program.Burn" in method["name"] for method in summary["methods"])
