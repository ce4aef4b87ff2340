"""The two promises: scripts written for a release keep working, and what it stored opens whole."""

import json
import re

import pytest
from harness import ROOT
from oracle import assert_recovered, events_of, judge
from recording import assert_has_work
from released import RELEASES, interface, unpack

NAMES = sorted(path.name for path in RELEASES.iterdir())
each_release = pytest.mark.parametrize("release", NAMES)
# The first release wrote only events 1 to 3.
each_later_release = pytest.mark.parametrize("release", [n for n in NAMES if n != "9801ba1"])


def announced_removals():
    """What an upgrade step of the form "- Removed `this` and `that`: ..." names."""
    steps = re.findall(r"^- Removed (.*?): ", (ROOT / "CHANGELOG.md").read_text(), re.M)
    return {name for step in steps for name in re.findall(r"`(.*?)`", step)}


def is_about(statement, name):
    """A name is a command, an option, or a JSON key such as `cpu.threads[].name`."""
    if statement.startswith("command "):
        return name in statement.split()[1:3]
    return re.search(rf": (\[\])?\.{re.escape(name)}($|[ .[])", statement) is not None


@each_release
def test_nothing_is_gone_from_the_interface_without_an_upgrade_step(box, release):
    promised = set((RELEASES / release / "interface.txt").read_text().splitlines())
    gone = promised - interface(box, release, ROOT / "share/ntrace.targets")
    removals = announced_removals()
    unannounced = [line for line in gone if not any(is_about(line, name) for name in removals)]
    assert promised and not unannounced, "\n".join(sorted(unannounced))
    assert re.search(rf"^## {release}$", (ROOT / "CHANGELOG.md").read_text(), re.M)


@pytest.mark.parametrize(
    "release, run",
    [(path.parent.name, path.name.split(".")[0]) for path in sorted(RELEASES.glob("*/*.json.gz"))],
)
def test_its_traces_open_whole(box, release, run):
    unpack(box, release)
    traces = json.loads((box / f"{run}.json").read_text())["traces"]
    assert len(traces) == (2 if run == "rotated" else 1)
    for trace in traces:
        path = box / trace["path"].removeprefix("/traces/")
        stored, theirs = path.read_bytes(), judge(path)
        [found] = box.ntrace("verify", "--json", "--min-named=99%", path).json
        for key in "status", "pid", "bytes", "events", "events_lost":
            assert found[key] == trace[key], key
        report = box.ntrace("report", "--json", path)
        assert report.json["samples"] == theirs["samples"] > 0
        assert ("CPU samples were lost" in report.err) if run == "cpu" else report.err == ""
        assert [m["label"] for m in report.json["marks"]] == [m["label"] for m in theirs["marks"]]
        assert box.ntrace("events", path).out.count("\n") == theirs["events"]
        assert "left as it is" in box.ntrace("repair", path).out and path.read_bytes() == stored


@each_release
def test_its_sidecars_name_a_killed_trace(box, release):
    unpack(box, release)
    box.ntrace("repair", "killed.nettrace")
    verdict = assert_recovered(box / "killed.nettrace")
    assert_has_work(verdict)
    assert [mark["label"] for mark in verdict["marks"]] == ["last words"]
    assert list(box.dir.glob("killed.nettrace.*")) == []


@each_release
@pytest.mark.parametrize("command", ["stop", "wait"])
def test_its_finished_session_still_gives_its_summary(box, release, command):
    unpack(box, release)
    box.state.mkdir(mode=0o700)
    entry, summary = (
        (box / name).read_text().replace('"/traces/', f'"{box.dir}/')
        for name in ("_s.session", "complete.json")
    )
    (box.state / "_s.session").write_text(entry)
    summary = json.loads(summary)
    assert box.ntrace(command, "s", "--json").json.items() >= summary.items()


def own(path, name):
    """The payloads of ntrace's events of that name, as TraceEvent reads them."""
    return [event["payload"] for event in events_of(path, "ntrace") if event["name"] == name]


def report(box, release, name):
    unpack(box, release)
    return box.ntrace("report", "--json", f"{name}.nettrace").json


def is_at(source, file, line):
    return (source["file"], source["line"]) == (f"/src/tests/apps/{file}", line)


@each_later_release
def test_each_of_its_own_events_has_the_fields_that_traceevent_reads(box, release):
    unpack(box, release)
    ids = set()
    for name in "cpu", "crash", "snapshot", "aot":
        listed = box.ntrace("events", "--provider=ntrace", f"{name}.nettrace").out.splitlines()
        ours = [json.loads(line) for line in listed]
        theirs = events_of(box / f"{name}.nettrace", "ntrace")
        ids |= {event["id"] for event in ours}
        assert sorted((e["event"], str(e["payload"])) for e in ours) == sorted(
            (e["name"], str(e["payload"])) for e in theirs
        )
    assert ids >= set(range(4, 18))


@each_later_release
def test_its_cpu_samples_names_and_lines_mean_the_same(box, release):
    found, path = report(box, release, "cpu"), box / "cpu.nettrace"
    cpu, samples, [lost] = found["cpu"], own(path, "CpuSample"), own(path, "SamplesLost")
    assert (cpu["source"], cpu["samples"]) == ("kernel", len(samples))
    assert cpu["total_s"] == pytest.approx(sum(sample["WeightNs"] for sample in samples) / 1e9)
    assert (cpu["lost_samples"], cpu["lost_s"]) == (lost["Count"], lost["WeightNs"] / 1e9)
    clock_ns = sum(time["UserNs"] + time["KernelNs"] for time in own(path, "ThreadTime"))
    assert cpu["clock_s"] == pytest.approx(clock_ns / 1e9)
    assert (cpu["threads"][0]["id"], cpu["threads"][0]["name"]) == (found["pid"], "dotnet")
    assert found["sample_interval_s"] == 0.05
    assert cpu["methods"][0]["name"] == "Target!Program.StirOnce(int64)"
    assert any(method["name"].startswith("libcrypto.so.3!") for method in cpu["methods"])
    place = next(p for p in found["metrics"]["cpu"]["places"] if "StirOnce" in p["method"])
    assert is_at(place["source"], "Target/CpuSamples.cs", 32)


@each_later_release
def test_its_crash_tests_and_processes_mean_the_same(box, release):
    found = report(box, release, "crash")
    [crash], [then] = found["diagnoses"], json.loads((box / "crash.json").read_text())["diagnoses"]
    assert (crash["kind"], crash["test"]) == ("crash", "StockTests.Scans_a_barcode")
    assert "SIGSEGV" in crash["text"] and crash["threads"] == then["threads"]
    assert is_at(crash["source"], "Orders/Code/Stock.cs", 29)
    assert found["tests"]["begun"] == 13  # twelve methods, of which one has two cases
    assert [test["name"] for test in found["tests"]["running"]] == [crash["test"]]
    [host] = [process for process in found["processes"] if process["pid"] == found["pid"]]
    assert host["signal"] and host["command"].endswith("/Orders.Xunit3.dll")
    assert found["recorded"]["tests"] and not found["recorded"]["alloc"]


@each_later_release
def test_its_snapshot_has_the_same_trigger(box, release):
    trigger = report(box, release, "snapshot")["trigger"]
    [stored] = own(box / "snapshot.nettrace", "Trigger")
    assert (trigger["condition"], trigger["what"]) == ("exception", "System.IO.IOException")
    assert trigger["time_s"] == pytest.approx(stored["FiredNs"] / 1e9)


@each_later_release
def test_its_aot_program_is_still_told_working_from_waiting(box, release):
    found = report(box, release, "aot")
    assert found["cpu"]["methods"][0]["name"] == "Aot!Shop.Burn"

    def running_share(method):
        [thread] = [t for t in found["threads"] if f"Aot!Shop.{method}" in t["last_stack"]]
        return thread["running_samples"] / thread["samples"]

    assert running_share("Main") > 0.9 and running_share("Nap") < 0.1
