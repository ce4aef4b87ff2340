"""The table of verdicts: each failure of tests/apps/Orders, under each framework and runner.

scripts/verdicts runs this file. test_verdicts.py runs a few of the cells.
"""

import argparse
import contextlib
import io
import re
import shutil
import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from fnmatch import fnmatch
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from subprocess import TimeoutExpired

import orders
from harness import Sandbox

CAUSES = {
    "lock-ring": "deadlock",
    "endless-await": "endless await",
    "starved-pool": "starved pool",
    "child-wait": "child process",
    "busy-loop": "busy loop",
    "unhandled-exception": "crash: unhandled System.InvalidOperationException",
    "native-crash": "crash: SIGSEGV",
    "stack-overflow": "stack overflow",
    "killed": "killed",
}
ROWS = [(*suite, runtime) for runtime in orders.RUNTIMES for suite in orders.SUITES]
CONSOLE_ROWS = [(*orders.CONSOLE, runtime) for runtime in orders.RUNTIMES]
# A starved pool needs a few seconds to show that it grows. The other limit is never met.
HANG, NEVER = "4s", "100s"


@dataclass(frozen=True)
class Cell:
    framework: str
    runner: str
    runtime: str
    failure: str  # or "green"

    def __str__(self):
        return "/".join((self.framework, self.runner, self.runtime, self.failure))


def verdict_in(log):
    """The lines of the log that are ntrace's verdict."""
    headline = (
        r".* \(pid \d+\) (?:hung|had been|crashed|was killed|ended abruptly)|found no|the job hung"
    )
    return re.findall(rf"ntrace: (?:{headline}).*\n(?:  .*\n)*", log, re.M)


def faults_in(log, name, is_test=True):
    """What is wrong with the verdict on the failure of that name."""
    failure, verdicts = orders.FAILURES[name], verdict_in(log.replace("\r", ""))
    if len(verdicts) != 1:
        return [f"{len(verdicts)} verdicts"]
    headline, cause, *_ = lines = [*verdicts[0].splitlines(), ""]
    # A busy program is not known to have hung, so only its place is told.
    is_diagnosed = is_test or name != "busy-loop"
    said = "\n".join(re.findall(r"ntrace: .*\n(?:  .*\n)*", log, re.M))
    expected = CAUSES[name]
    # Where memory is read, the cause behind the wait is known, and the wait is on the next line.
    if name == "child-wait" and cause.startswith("  open pipe: "):
        expected, cause = "open pipe", cause + lines[2]
    checks = {
        "test": headline.endswith(f" in {failure.test}") == is_test,
        "cause": cause.startswith(f"  {expected}") == is_diagnosed,
        "line": re.search(rf"at {failure.file.name}:{failure.line}\b(?!-)", cause),
        "method": failure.method in verdicts[0],
        "child": name != "child-wait" or re.search(r" (sort|cmd(\.exe)?) \(pid", cause),
        "innocent": not any(test in said for test in orders.TESTS - {failure.test}),
        "length": len(lines) <= 40,
    }
    return [what for what, holds in checks.items() if not holds]


def collect(box, cell, *flags):
    failure = None if cell.failure == "green" else cell.failure
    job = orders.job(box, cell.framework, cell.runner, cell.runtime, failure)
    flags = "--preset", "ci", "-o", "traces/", *flags
    env = job.env | {"GITHUB_ACTIONS": ""}
    return box.ntrace("collect", *flags, "--", *job.command, env=env, code=None)


def check_failure(box, cell):
    """Returns the faults and the log."""
    is_test, hangs = cell.framework != "console", orders.FAILURES[cell.failure].hangs
    # Under vstest, xUnit 3 holds on to a thread whose exception nobody handles.
    hangs |= matches(cell, ["xunit3/vstest/*/unhandled-exception"])
    flags = ["--stop-on", f"hang={HANG if hangs else NEVER}"]
    if CAUSES[cell.failure].startswith(("crash", "stack")):
        flags += ["--crash-reports"]
    if cell.failure == "busy-loop" and not is_test:
        flags += ["--duration", "6s"]
    front = collect(box, cell, *flags)
    faults = faults_in(front.err, cell.failure, is_test)
    has_failed = front.returncode == 124 if hangs else front.returncode != 0
    return faults + ([] if has_failed else ["exit code"]), front.err


def check_green(box, cell):
    """Keeps the traces, and reads them as a job and one by one."""
    front = collect(box, cell, "--stop-on", f"hang={NEVER}", "--keep-on", "always")
    paths = [box / "traces", *(box / "traces").iterdir()]
    reports = [box.ntrace("report", path, "--json").json for path in paths]
    checks = {
        "exit code": front.returncode == 0,
        "verdict": not verdict_in(front.err),
        "diagnosis": not any(report["diagnoses"] for report in reports),
        "hint": not any(report["hints"] for report in reports),
    }
    return [what for what, holds in checks.items() if not holds], front.err


def run(cell, keep):
    box = Sandbox()
    try:
        faults, log = (check_green if cell.failure == "green" else check_failure)(box, cell)
    except (AssertionError, TimeoutExpired) as error:
        faults, log = ["error"], str(error)
    if keep and (faults or cell.failure != "green"):
        folder = keep / str(cell).replace("/", "-")
        shutil.copytree(box.dir, folder, dirs_exist_ok=True)
        (folder / "log").write_text(log)
    with contextlib.redirect_stdout(io.StringIO()):
        box.close()
    print(f"{cell}: {', '.join(faults) or 'ok'}", file=sys.stderr, flush=True)
    return faults


def print_table(results):
    print("| |", " | ".join(orders.FAILURES), "|\n|" + "---|" * (len(orders.FAILURES) + 1))
    for row in ROWS + CONSOLE_ROWS:
        found = [results.get(Cell(*row, failure)) for failure in orders.FAILURES]
        marks = ["" if faults is None else ", ".join(faults) or "ok" for faults in found]
        if any(marks):
            print("| {}, {}, .NET {} |".format(*row), " | ".join(marks), "|")


def matches(cell, patterns):
    return any(fnmatch(str(cell), pattern) for pattern in patterns)


def main():
    parser = argparse.ArgumentParser("scripts/verdicts", description=__doc__.splitlines()[0])
    parser.add_argument("patterns", nargs="*", default=["*"], help="such as 'nunit/*/8/killed'")
    parser.add_argument("--skip", action="append", default=[], help="a pattern to leave out")
    parser.add_argument("--green", type=int, default=50, help="how many green runs (default 50)")
    parser.add_argument("--jobs", type=int, default=2, help="how many cells at once (default 2)")
    parser.add_argument("--keep", type=Path, help="a folder for the traces and logs")
    options = parser.parse_args()

    def chosen(cells):
        return [c for c in cells if matches(c, options.patterns) and not matches(c, options.skip)]

    failing = chosen(Cell(*row, name) for row in ROWS + CONSOLE_ROWS for name in orders.FAILURES)
    green = list(islice(cycle(chosen(Cell(*row, "green") for row in ROWS)), options.green))
    if not failing + green:
        parser.error("no cell matches; a cell is FRAMEWORK/RUNNER/RUNTIME/FAILURE")
    for framework in {cell.framework for cell in failing + green}:
        orders.assembly(framework)
    with ProcessPoolExecutor(options.jobs) as pool:
        results = list(pool.map(partial(run, keep=options.keep), failing + green))
    print_table(dict(zip(failing, results, strict=False)))
    right = sum(not faults for faults in results[: len(failing)])
    silent = sum(not faults for faults in results[len(failing) :])
    print(f"\n{right} of {len(failing)} verdicts are right.")
    print(f"{silent} of {len(green)} green runs have no diagnosis and no hint.")
    return right < 0.95 * len(failing) or silent < len(green)


if __name__ == "__main__":
    sys.exit(main())
