"""The solution tests/apps/Orders: one suite with planted failures, under each test framework.

job = orders.job(box, "nunit", "mtp", "8", "lock-ring")
front = box.start_ntrace("collect", "-o", "traces/", "--", *job.command, env=job.env)
host = job.reach_failure()
orders.FAILURES["lock-ring"].test, .method, .file, .line
"""

import functools
import json
import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

from harness import DOTNET, QUICK_SDK, ROOT, until

SOURCE = ROOT / "tests/apps/Orders"
OUTPUT = ROOT / "out/dotnet/bin"
PROJECTS = {
    "xunit2": "Orders.Xunit2",
    "xunit3": "Orders.Xunit3",
    "nunit": "Orders.NUnit",
    "mstest": "Orders.MSTest",
    "tunit": "Orders.TUnit",
    "console": "Orders.Console",
}
FRAMEWORKS = [name for name in PROJECTS if name != "console"]
# xUnit 2 does not support Microsoft.Testing.Platform, nor TUnit vstest. A third runner, "direct",
# runs a project's own program.
SUITES = [
    (framework, runner)
    for framework in FRAMEWORKS
    for runner in ("vstest", "mtp")
    if (framework, runner) not in (("xunit2", "mtp"), ("tunit", "vstest"))
]
CONSOLE = ("console", "direct")
RUNTIMES = ["8", "10"]


@dataclass(frozen=True)
class Failure:
    test: str
    method: str  # that holds the guilty line
    hangs: bool  # or else it ends the process
    file: Path
    line: int


def marked_lines(folder, mark):
    """The file and number of each line of C# that ends in the comment `mark`."""
    return [
        (path, number)
        for path in folder.rglob("*.cs")
        for number, text in enumerate(path.read_text().splitlines(), 1)
        if text.endswith(f"// {mark}")
    ]


def marked_line(folder, mark):
    [found] = marked_lines(folder, mark)
    return found


FAILURES = {
    name: Failure(test, method, hangs, *marked_line(SOURCE, f"guilty: {name}"))
    for name, test, method, hangs in [
        ("lock-ring", "TransferTests.Opposite_transfers", "Bank.Transfer", True),
        ("endless-await", "ShippingTests.Confirms_a_parcel", "Shipping.AskCarrier", True),
        ("starved-pool", "ShippingTests.Quotes_many_parcels", "Shipping.Quote", True),
        ("child-wait", "ShippingTests.Prints_a_label", "Shipping.PrintLabel", True),
        ("busy-loop", "StockTests.Restocks_a_shelf", "Stock.Restock", True),
        ("unhandled-exception", "StockTests.Audits_in_the_background", "Stock.Audit", False),
        ("native-crash", "StockTests.Scans_a_barcode", "Stock.Scan", False),
        ("stack-overflow", "StockTests.Counts_nested_boxes", "Stock.CountBoxes", False),
        ("killed", "StockTests.Loads_the_catalog", "Stock.LoadCatalog", False),
    ]
}
TESTS = {
    f"{path.stem}.{name}"
    for path in (SOURCE / "Tests").glob("*Tests.cs")
    for name in re.findall(r"public (?:void|async Task) (\w+)", path.read_text())
}
CLASSES = sorted({f"Orders.{test.split('.')[0]}" for test in TESTS})


@functools.cache
def assembly(framework, configuration="debug"):
    """The project's program. It is built if it is missing or stale, by one worker at a time."""
    name = PROJECTS[framework]
    built = OUTPUT / name / configuration / f"{name}.dll"
    folders = SOURCE / "Code", SOURCE / "Tests", SOURCE / "Scenes", SOURCE / name
    newest = max(path.stat().st_mtime for folder in folders for path in folder.iterdir())
    OUTPUT.mkdir(parents=True, exist_ok=True)
    with open(OUTPUT / "Orders.lock", "w") as lock:
        if os.name == "posix":  # on Windows the tests run one at a time
            import fcntl

            fcntl.flock(lock, fcntl.LOCK_EX)
        if not built.exists() or built.stat().st_mtime < newest:
            build = "build", SOURCE / name, "-c", configuration.title(), "--disable-build-servers"
            env = os.environ | QUICK_SDK
            subprocess.run([DOTNET["10"], *build], check=True, stdin=subprocess.DEVNULL, env=env)
            built.touch()
    return built


@dataclass(frozen=True)
class Job:
    command: list  # to be run in the box's folder
    env: dict
    ready: Path

    def reach_failure(self):
        """Waits until the guilty test is about to fail, and returns the id of its process."""
        return int(until(lambda: self.ready.exists() and self.ready.read_text(), "the failure"))


def choose(framework, runner, classes):
    """The runner's flags for the test classes whose full names begin with one of `classes`."""
    if framework == "console":
        return []
    if framework == "tunit":
        types = "|".join(f"({name.split('.')[1]}*)" for name in classes)
        return ["--treenode-filter", f"/*/*/{types}/*"]
    if framework == "xunit3" and runner != "vstest":
        return ["--filter-class", *(f"{name}*" for name in classes)]
    return ["--filter", "|".join(f"FullyQualifiedName~{name}" for name in classes)]


def job(box, framework, runner, runtime="10", failure=None, configuration="debug", classes=CLASSES):
    """Runs TESTS, or other `classes`. All pass but the one of `failure`, which may be None."""
    program, host = assembly(framework, configuration), DOTNET[runtime].resolve()
    ready = box.home / "orders.ready"
    ready.unlink(missing_ok=True)
    env = {"ORDERS_FAILURE": failure or "", "ORDERS_READY": str(ready)}
    env |= dict.fromkeys(("DOTNET_ROOT", "DOTNET_ROOT_X64", "DOTNET_ROOT_ARM64"), str(host.parent))
    env |= {"TESTINGPLATFORM_TELEMETRY_OPTOUT": "1", "TUNIT_DISABLE_HTML_REPORTER": "true"}
    chosen = choose(framework, runner, classes)
    test = DOTNET["10"], "test"
    (box / "global.json").unlink(missing_ok=True)
    if runner == "direct":
        command = host, program, *chosen
    elif runner == "vstest":
        command = *test, program, *chosen, "--", f"RunConfiguration.DotNetHostPath={host}"
    else:
        settings = {"test": {"runner": "Microsoft.Testing.Platform"}}
        (box / "global.json").write_text(json.dumps(settings))
        module = "--test-modules", program.stem, "--root-directory", program.parent
        command = *test, *module, "--results-directory", box / "TestResults", *chosen
    return Job(list(command), env, ready)
