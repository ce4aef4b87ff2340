"""A job cannot tell that ntrace is there: under each preset it ends, prints and writes the same."""

import hashlib
import re
import shlex
import shutil
from dataclasses import dataclass

import orders
import pytest
from harness import CPU, NTRACE, QUICK_SDK, ROOT, TARGET, WITHOUT_PERF, target
from recording import read_summary

pytestmark = pytest.mark.heavy

PRESETS = ["--preset=ci", "--stop-on=hang=5m"], ["--preset=service", "--cpu-interval=2ms"]
HAZARDS = ROOT / "out/dotnet/bin/Hazards/release"
AOT = ROOT / "out/dotnet/publish/Aot/release/Aot"
SAMPLE = ROOT / "samples/Sample"
ALONE = "--disable-build-servers"
TEST = "dotnet test Hazards.dll --filter"
COVERAGE = "DataCollectionRunSettings.DataCollectors.DataCollector.Configuration"
OWN_DUMP = "DOTNET_DbgEnableMiniDump=1 DOTNET_DbgMiniDumpName=own.dmp DOTNET_DbgMiniDumpType=1"
# Where to connect, which session this is, and that a test host may take a while to exit.
ADDED_VARIABLES = "DOTNET_DiagnosticPorts|NTRACE_SESSION|VSTEST_TESTHOST_SHUTDOWN_TIMEOUT"


def app(*scenario):
    return shlex.join(map(str, target(*scenario)))


@dataclass(frozen=True)
class Job:
    script: str
    folder: object = None  # that it starts with a copy of
    code: int = 0
    says: str = ""
    leaves: str = ""  # a glob
    is_traced: bool = True  # or has no .NET process that is sure to last long enough


# The presets suspend no process, so one that crashed at once could be gone before it is traced.
SOON = "(sleep 1; touch now) &"
JOBS = {
    "build": Job(f"dotnet build {ALONE}", SAMPLE, says="Build succeeded", leaves="Sample.dll"),
    "publish": Job(
        "sed -i s/net10.0/net8.0/ Sample.csproj;"  # whose compiler is a NativeAOT program
        f"dotnet publish {ALONE} -r linux-{CPU} -p:PublishReadyToRun=true",
        SAMPLE,
        leaves="R2R/Sample.dll",
    ),
    "coverage": Job(
        f"{TEST} Passes --test-adapter-path coverlet --collect 'XPlat Code Coverage'"
        f" -- {COVERAGE}.IncludeTestAssembly=true {COVERAGE}.Format=json",
        HAZARDS,
        says="Passed!",
        leaves="coverage.json",
    ),
    "blame-crash": Job(
        f"CRASH_HOST=1 {TEST} Has_rows --blame-crash --blame-crash-dump-type mini",
        HAZARDS,
        code=1,
        says="as planned",
        leaves="*crashdump.dmp",
    ),
    "failing-test": Job(f"{TEST} Fails", HAZARDS, code=1, says="Failed!"),
    "crashing-child": Job(f"{TEST} Crashes_a_child", HAZARDS, says="Passed!"),
    "many-children": Job(f"{TEST} Starts_many_children", HAZARDS, says="Passed!"),
    "testing-platform": Job("dotnet Orders.NUnit.dll --no-progress", "nunit", says="Passed!"),
    "own-dump-settings": Job(
        f"{SOON} exec env {OWN_DUMP} {app('crash', 'failfast', 'now')}",
        code=134,
        says="Dump successfully written",
        leaves="own.dmp",
    ),
    "stack-overflow": Job(
        f"{SOON} exec {app('crash', 'overflow', 'now')}", code=134, says="Stack overflow"
    ),
    "native-aot": Job(f"touch stop; {AOT}", says="ready", is_traced=False),
    "pipeline": Job(f"{app('family', 2)} | sort | gzip -n > out.gz; exit 7", None, 7, "", "out.gz"),
    "environment": Job(
        f"env | grep -vE '^({ADDED_VARIABLES})=' | sort", says="TMPDIR=", is_traced=False
    ),
}


def steady(text):
    """Without ids, times and sizes, which differ between any two runs."""
    text = re.sub(r"\w{8}(-\w{4}){3}-\w{12}|\b[0-9a-f]{32}\b|(?<=thread )\w+", "ID", text)
    return re.sub(r"(< )?\d[\d.:,]*( ?(ms|s|sec)\b( \d+ms)?)?", "N", text)


def files_in(folder):
    """A dump has other bytes each time."""
    return sorted(
        (
            steady(str(path.relative_to(folder))),
            path.suffix == ".dmp" or hashlib.sha1(path.read_bytes()).hexdigest(),
        )
        for path in folder.rglob("*")
        if path.is_file()
    )


def outcome(box, job, preset=None):
    shutil.rmtree(box.dir)
    folder = orders.assembly(job.folder).parent if isinstance(job.folder, str) else job.folder
    if folder:
        shutil.copytree(folder, box.dir, ignore=shutil.ignore_patterns("bin", "obj"))
    box.dir.mkdir(exist_ok=True)
    # The job's own stderr is kept apart from ntrace's.
    command = "sh", "-c", f"exec 2>{box.home}/errors; {job.script}"
    env = {"TARGET": str(TARGET), "TESTINGPLATFORM_TELEMETRY_OPTOUT": "1", "DOTNET_NOLOGO": "1"}
    env |= QUICK_SDK
    if preset:
        files = "-o", f"{box.home}/traces/", "--summary", box.home / "summary"
        # Without the kernel's sampler, threads are interrupted, which is what could do harm.
        collect = WITHOUT_PERF, NTRACE, "collect", *preset, *files
        ended = box.run(*collect, "--", *command, env=env, code=None)
    else:
        ended = box.run(*command, env=env, code=None)
    errors = (box.home / "errors").read_text()
    code = 128 - ended.returncode if ended.returncode < 0 else ended.returncode
    assert code == job.code and job.says in ended.out + errors, ended.out + errors + ended.err
    assert not job.leaves or list(box.dir.rglob(job.leaves))
    return steady(ended.out), steady(errors), files_in(box.dir)


@pytest.mark.parametrize("name", JOBS)
def test_a_job_is_the_same_under_each_preset(box, name):
    alone = outcome(box, JOBS[name])
    for preset in PRESETS:
        assert outcome(box, JOBS[name], preset) == alone, preset
        if preset is PRESETS[0] and JOBS[name].code == 0:
            assert list((box.home / "traces").iterdir()) == []
    assert read_summary(box, box.home / "summary")["traces"] or not JOBS[name].is_traced


def test_a_child_that_a_test_crashed_is_not_blamed_for_another_failure(box):
    tests = "dotnet", "test", HAZARDS / "Hazards.dll", "--filter", "Crashes_a_child|Fails"
    flags = "--preset=ci", "-o", "traces/", "--summary=summary.json"
    front = box.ntrace("collect", *flags, "--", *tests, env={"TARGET": str(TARGET)}, code=1)
    assert re.search(r"Failed: +1, Passed: +1", front.out)
    assert read_summary(box)["diagnoses"] == []
