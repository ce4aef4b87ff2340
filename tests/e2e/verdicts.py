"""The table of verdicts: failures of tests/apps/Orders and Stuck, and runs that must not be ended.

scripts/verdicts runs this file. test_verdicts.py runs each scenario once. A scenario is a function
of a sandbox and a cell, which returns what is wrong and ntrace's log.
"""

import argparse
import contextlib
import io
import os
import re
import shutil
import signal
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import astuple, dataclass
from fnmatch import fnmatch
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from subprocess import TimeoutExpired

import orders
import stuck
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
# A starved pool needs a few seconds to show that it grows. The last limit is never met.
SOON, HANG, NEVER = "2s", "3s", "100s"
ENDED = 124  # the exit code of a job that a condition ended
BAR = 0.99


@dataclass(frozen=True)
class Cell:
    framework: str  # or "console", or "stuck"
    runner: str
    runtime: str
    build: str
    scenario: str

    def __str__(self):
        return "/".join(astuple(self))

    def job(self, box, failure=None, **options):
        suite = self.framework, self.runner, self.runtime
        return orders.job(box, *suite, failure, self.build, **options)


def verdict_in(log):
    """The lines of the log that are ntrace's verdict."""
    fates = "hung|had been|crashed|was killed|was stopped|ended abruptly|exited in|failed after"
    headline = rf".* \(pid \d+\) (?:{fates})|found no|the job hung"
    return re.findall(rf"ntrace: (?:{headline}).*\n(?:  .*\n)*", log, re.M)


def said_in(log):
    """All that ntrace itself has said."""
    return "".join(re.findall(r"ntrace: .*\n(?:  .*\n)*", log, re.M))


def unmet(checks):
    return [what for what, holds in checks.items() if not holds]


def faults_in(log, name, is_test=True, build="debug", causes=CAUSES):
    """What is wrong with the verdict on one of orders.FAILURES."""
    failure, verdicts = orders.FAILURES[name], verdict_in(log.replace("\r", ""))
    if len(verdicts) != 1:
        return [f"{len(verdicts)} verdicts"]
    headline, cause, *_ = lines = [*verdicts[0].splitlines(), ""]
    # A busy program is not known to have hung, so only its place is told.
    is_diagnosed = is_test or name != "busy-loop"
    expected = causes[name]
    # Where memory is read, the cause behind the wait is known, and the wait is on the next line.
    if name == "child-wait" and cause.startswith("  open pipe: "):
        expected, cause = "open pipe", cause + lines[2]
    # A look knows a type by its short name.
    if "keeps the process from ending" in cause:
        expected = expected.replace("System.", "")
    # Of optimized code, the runtime may know only a nearby line (~), or the first of a few.
    line = rf"{failure.line}\b(?!-)" if build == "debug" else rf"~?{failure.line}\b"
    checks = {
        "test": headline.endswith(f" in {failure.test}") == is_test,
        "cause": cause.startswith(f"  {expected}") == is_diagnosed,
        "line": re.search(rf"at {failure.file.name}:{line}", cause),
        "method": failure.method in verdicts[0],
        "child": name != "child-wait" or re.search(r" (sort|cmd(\.exe)?) \(pid", cause),
        "innocent": not any(test in said_in(log) for test in orders.TESTS - {failure.test}),
        "length": len(verdicts[0].splitlines()) <= 40,
    }
    return unmet(checks)


def start(box, *words, env=None):
    env = (env or {}) | {"GITHUB_ACTIONS": ""}
    return box.start_ntrace("collect", "--preset", "ci", "-o", "traces/", *words, env=env)


def collect(box, job, *flags, **env):
    return start(box, *flags, "--", *job.command, env=job.env | env).finish(None)


def diagnoses(box):
    return box.ntrace("report", "traces", "--json").json["diagnoses"]


def places(mark):
    return {f"{path.name}:{line}" for path, line in orders.marked_lines(orders.SOURCE, mark)}


def judge(box, log, headline, kinds, guilty, words=(), innocent=()):
    """What is wrong with a verdict. `headline`, `kinds` and `words` are regular expressions. It
    must give every `guilty` line, and one of them in the sentence that follows the headline."""
    verdicts = verdict_in(log)
    if len(verdicts) != 1:
        return [f"{len(verdicts)} verdicts"]
    [verdict], found = verdicts, diagnoses(box)
    first, sentence, *_ = *verdict.splitlines(), ""
    given, main = stuck.lines_in(verdict), " ".join(re.findall(r"at \S+", sentence))
    # A word does not count as the name of a class or of a file.
    prose = re.sub(r"\b[A-Z]\w*(?=\.cs:|\.Run\b)", "", verdict)
    checks = {
        "headline": re.search(rf" \(pid \d+\) (?:{headline})$", first),
        "cause": found and re.fullmatch(kinds, found[0]["kind"]),
        "main line": not guilty or guilty & stuck.lines_in(main),
        **{f"lacks {line}": line in given for line in sorted(guilty)},
        **{f"lacks /{word}/": re.search(word, prose, re.I) for word in words},
        "bystander": not given & {*innocent, *places("bystander")} and "Bystanders." not in verdict,
        "length": len(verdict.splitlines()) <= 40,
    }
    return unmet(checks)


def check_failure(box, cell):
    is_test, hangs = cell.framework != "console", orders.FAILURES[cell.scenario].hangs
    # Under vstest, xUnit 3 holds on to a thread whose exception nobody handles.
    hangs |= matches(cell, ["xunit3/vstest/*/unhandled-exception"])
    flags = ["--stop-on", f"hang={HANG if hangs else NEVER}"]
    if CAUSES[cell.scenario].startswith(("crash", "stack")):
        flags += ["--crash-reports"]
    if cell.scenario == "busy-loop" and not is_test:
        flags += ["--duration", "6s"]
    front = collect(box, cell.job(box, cell.scenario), *flags)
    faults = faults_in(front.err, cell.scenario, is_test, cell.build)
    has_failed = front.returncode == ENDED if hangs else front.returncode != 0
    return faults + unmet({"exit code": has_failed}), front.err


def hook(role, is_async, framework):
    """How a headline names a set-up, fixture or tear-down of Scenes/Hooks.cs."""
    prefix = "Async" * is_async
    if not framework.startswith("xunit"):
        method = {"fixture": "Prepare", "set-up": "Begin", "tear-down": "End"}[role]
        # These frameworks have a class's set-up where xUnit has a fixture.
        role = "(fixture|set-up)" if role == "fixture" else role
        return rf"the {role} {prefix}HookTests\.{method}"
    owner = prefix + ("Building" if role == "fixture" else "HookTests")
    if role == "tear-down":
        return rf"the {role} {owner}\.Dispose{prefix}"
    return rf"the {role} {owner}" + (r"\.InitializeAsync" if is_async else r"\b.*")


PEER = r"127\.0\.0\.1:\d+"
# The role, whether it is async, the kind of diagnosis, and words.
HOOKS = {
    "set-up": ("set-up", False, "blocked", "event"),
    "async-set-up": ("set-up", True, "endless-await", "TaskCompletionSource"),
    "fixture": ("fixture", False, "blocked", PEER),
    "async-fixture": ("fixture", True, "endless-await", PEER),
    "polling-fixture": ("fixture", True, "endless-await"),
    "tear-down": ("tear-down", False, "blocked", "event"),
    "async-tear-down": ("tear-down", True, "endless-await", "semaphore"),
}
HUNG, FAILED = r"hung for \S+", r"failed after \S+"
# The test, its fate, the kind of diagnosis, and words.
TESTS = {
    "channel": ("QueueTests.Takes_a_parcel", HUNG, "endless-await", "channel"),
    "when-all": ("QueueTests.Packs_and_weighs", HUNG, "endless-await", "TaskCompletionSource"),
    "child-signal": ("QueueTests.Sorts_labels", HUNG, "endless-await", "its child sort"),
    "two-children": ("QueueTests.Sorts_labels", HUNG, "endless-await", r"(?s)\A(?!.*its child)"),
    "spinning-task": ("QueueTests.Stops_its_sorter", HUNG, "busy-loop"),
    "exit": ("UsageTests.Rejects_an_option", "exited", "exited"),
    "own-timeout": ("DeadlineTests.Gets_a_signature", FAILED, "failed-test", "TaskCompletion"),
    "wait-async": ("DeadlineTests.Unloads_a_truck", FAILED, "failed-test", "semaphore"),
    "framework-timeout": (
        "DeadlineTests.Swaps_two_pallets",
        FAILED,
        "failed-test|deadlock",
        "deadlock",
    ),
    "late-delivery": ("DeadlineTests.Gets_a_letter", FAILED, "failed-test", "delay"),
}


def check_scene(box, cell, suite, fate, place, kinds, words):
    """Runs one class of Scenes, beside tests that pass."""
    job = cell.job(box, cell.scenario, classes=[f"Scenes.{suite}", "Orders.PriceTests"])
    front = collect(box, job, "--stop-on", f"hang={SOON if fate == HUNG else NEVER}")
    guilty = places(f"guilty: {cell.scenario}")
    faults = judge(box, front.err, f"{fate} in {place}", kinds, guilty, words)
    checks = {
        "exit code": front.returncode != 0 and (front.returncode == ENDED) == (fate == HUNG),
        # Of a test that failed, a verdict also tells what ran beside it.
        "innocent": fate == FAILED or "PriceTests" not in said_in(front.err),
    }
    return faults + unmet(checks), front.err


def check_hook(box, cell):
    role, is_async, kinds, *words = HOOKS[cell.scenario]
    suite, place = "Async" * is_async + "HookTests", hook(role, is_async, cell.framework)
    return check_scene(box, cell, suite, HUNG, place, kinds, words)


def check_test(box, cell):
    test, fate, kinds, *words = TESTS[cell.scenario]
    return check_scene(box, cell, test.split(".")[0], fate, re.escape(test), kinds, words)


def check_assertion(box, cell):
    """The runner has said all that there is to say."""
    job = cell.job(box, "assertion", classes=["Scenes.DeadlineTests", "Orders.PriceTests"])
    front = collect(box, job, "--stop-on", f"hang={NEVER}")
    checks = {
        "exit code": front.returncode not in (0, ENDED),
        "failure": "expected 5, not 4" in front.out + front.err,
        "verdict": not re.search(r"\.cs:\d|Tests\.\w", said_in(front.err)),
        "diagnosis": not any(box.dir.glob("traces/*.nettrace")) or not diagnoses(box),
    }
    return unmet(checks), front.err


def check_ring_beside_timer(box, cell):
    front = collect(box, cell.job(box, cell.scenario), "--stop-on", f"hang={SOON}")
    faults = judge(box, front.err, HUNG, "deadlock", places("guilty: lock-ring"))
    return faults + unmet({"exit code": front.returncode == ENDED}), front.err


def check_stopped(box, cell):
    """A shell waits for a busy program, which would never count as hung, until that is stopped."""
    job, shell = cell.job(box, "busy-loop"), ("sh", "-c", '"$@"; exit', "sh")
    flags = "--stop-on", f"hang={SOON}", "--stop-timeout", "1m", "--kill-after", "1s"
    front = start(box, *flags, "--", *shell, *job.command, env=job.env)
    pid = job.reach_failure()
    os.kill(pid, signal.SIGSTOP)
    stopped = time.monotonic()
    front.finish(None)
    checks = {
        "waits for an answer": time.monotonic() - stopped < 30,
        "exit code": front.returncode == ENDED,
    }
    faults = judge(box, front.err, ".*", "stopped", set(), [rf"\b{pid}\b", "stopped"])
    return faults + unmet(checks), front.err


def slow_tree(box):
    """A tree that takes as long to walk as one of 100,000 folders, and far less to make or to
    watch: its path leads through symbolic links whose targets are very long."""
    root, links = box / "tree", [f"link{number}" for number in range(24)]
    for number in range(5000):
        (root / f"site/{number // 50}/{number}").mkdir(parents=True)
    for link in links:
        (root / link).symlink_to("site/../" * 500)
    return root.joinpath(*links, "site")


def check_file_watcher(box, cell):
    job, flags = cell.job(box, cell.scenario), ("--stop-on", f"hang={NEVER}", "--duration", "3s")
    front = collect(box, job, *flags, ORDERS_CONTENT=str(slow_tree(box)))
    guilty = places("guilty: file-watcher")
    return judge(box, front.err, ".*", "file-watcher", guilty, [r"\bsite\b"]), front.err


# Cases of tests/apps/Stuck, and their kinds of diagnosis. In the async ones, Main is blocked on an
# await, so either kind is true.
AWAITS = "endless-await|blocked"
PROGRAMS = {
    "MutualJoin": "deadlock",
    "Cctor": "deadlock",
    "Finalizer": "deadlock",
    "ReaderBehindWriter": "deadlock",
    "Callback": "deadlock",
    "ResultOnUiThread": "deadlock",
    "Di": "deadlock",
    "ContendedBefore": "timed-cycle",
    "AbandonedLock": "abandoned-lock",
    "LockLeftByWorker": "abandoned-lock",
    "NoSuspend": "suspension",
    "ExitHook": "shutdown",
    "Foreground": "shutdown",
    "FullPipe": "full-pipe",
    "FullPipeOfLivelyChild": "full-pipe",
    "OpenInput": "open-pipe|child-wait",
    "Grandchild": "open-pipe|child-wait",
    "Bounded": AWAITS,
    "Database": AWAITS,
    "HttpGet": AWAITS,
    "Sqlite": "blocked",
    "BlockingRead": "blocked",
    "FifoWithSilentWriter": "open-pipe|child-wait",
    "SilentAgent": "blocked",
}


def judge_program(box, log, output, case, kinds):
    marks = case.marks
    guilty = {*marks["STUCK"], *marks["CAUSE"], *marks["FAULT"]}
    words = case.words + [rf"{re.escape(word)}\b" for word in re.findall(r"word (.*)", output)]
    return judge(box, log, HUNG, kinds, guilty, words, marks["BYSTANDER"])


def check_program(box, cell):
    program = stuck.RUNTIMES[cell.runtime], stuck.Setup(cell.runtime, cell.build).program
    flags = "--stop-on", f"hang={SOON}", "--kill-after", "1s"
    front = start(box, *flags, "--", *program, cell.scenario).finish(None)
    case = stuck.cases()[cell.scenario]
    faults = judge_program(box, front.err, front.out, case, PROGRAMS[case.name])
    return faults + unmet({"exit code": front.returncode == ENDED}), front.err


def check_attach(box, cell):
    """A service has deadlocked before ntrace comes."""
    case = stuck.cases()["ServiceLocks"]
    service = stuck.hang(box, case, stuck.Setup(cell.runtime, cell.build))
    flags = "--verdict", "--stop-on", f"hang={SOON}", "-o", "traces/", "-p", service.pid
    front = box.ntrace("collect", *flags, env={"GITHUB_ACTIONS": ""}, code=None)
    faults = judge_program(box, front.err, service.out, case, "deadlock")
    return faults + unmet({"left running": service.poll() is None}), front.err


def check_green(box, cell, *flags):
    """Keeps the traces, and reads them as a job and one by one."""
    front = collect(box, cell.job(box), "--stop-on", f"hang={NEVER}", "--keep-on", "always", *flags)
    paths = [box / "traces", *(box / "traces").iterdir()]
    reports = [box.ntrace("report", path, "--json").json for path in paths]
    checks = {
        "exit code": front.returncode == 0,
        "verdict": not verdict_in(front.err),
        "diagnosis": not any(report["diagnoses"] for report in reports),
        "hint": not any(report["hints"] for report in reports),
    }
    return unmet(checks), front.err


def run_slowly(box, job):
    """The cases of each method take 2.8 s together. Returns ntrace, and how many tests passed."""
    front = collect(box, job, "--stop-on", f"hang={SOON}", ORDERS_PACE="350")
    passed = re.search(r"(?:Passed|succeeded): +(\d+)", front.out)
    return front, int(passed[1]) if passed else 0


def check_slow(box, cell):
    front, passed = run_slowly(box, cell.job(box, classes=["Scenes.Slow"]))
    checks = {
        "exit code": front.returncode == 0,
        "tests": passed >= 30,  # runners differ in how they count rounds
        "verdict": not verdict_in(front.err),
    }
    return unmet(checks), front.err


def check_abandoned(box, cell):
    classes = "Scenes.AbandonedTests", "Scenes.SlowRowTests"
    front, passed = run_slowly(box, cell.job(box, "abandoned", classes=classes))
    checks = {
        "exit code": front.returncode not in (0, ENDED),
        "tests": passed == 16,
        "verdict": " hung " not in said_in(front.err),
    }
    return unmet(checks), front.err


SCENES = {
    **dict.fromkeys(HOOKS, check_hook),
    **dict.fromkeys(TESTS, check_test),
    "assertion": check_assertion,
}
CONSOLE = {
    "ring-beside-timer": check_ring_beside_timer,
    "stopped": check_stopped,
    "file-watcher": check_file_watcher,
}
STUCK = {**dict.fromkeys(PROGRAMS, check_program), "attach": check_attach}
HEALTHY = {"green": check_green, "slow": check_slow, "abandoned": check_abandoned}
SCENARIOS = dict.fromkeys(orders.FAILURES, check_failure) | SCENES | CONSOLE | STUCK | HEALTHY


def rows(suites):
    """Each suite on both runtimes, with a release build on one of them, in turns."""
    builds = cycle([("debug", "release"), ("release", "debug")])
    return [
        (*suite, runtime, build)
        for suite in suites
        for runtime, build in zip(orders.RUNTIMES, next(builds), strict=True)
    ]


def under_each_framework(scenarios):
    """One cell for each scenario and framework, whose rows take turns."""
    for first, framework in enumerate(orders.FRAMEWORKS):
        own = [row for row in rows(orders.SUITES) if row[0] == framework]
        yield from (Cell(*own[n % len(own)], name) for n, name in enumerate(scenarios, first))


def failing_cells():
    for suites, scenarios in [
        ([*orders.SUITES, orders.CONSOLE], orders.FAILURES),
        ([orders.CONSOLE], CONSOLE),
        ([("stuck", "direct")], STUCK),
    ]:
        yield from (Cell(*row, name) for row in rows(suites) for name in scenarios)
    yield from under_each_framework(SCENES)


def run(cell, keep):
    box = Sandbox()
    try:
        faults, log = SCENARIOS[cell.scenario](box, cell)
    except (AssertionError, TimeoutExpired) as error:
        faults, log = ["error"], str(error)
    if keep and (faults or cell.scenario not in HEALTHY):
        folder = keep / str(cell).replace("/", "-")
        shutil.copytree(box.dir, folder, ignore=shutil.ignore_patterns("tree"), dirs_exist_ok=True)
        (folder / "log").write_text(log)
    with contextlib.redirect_stdout(io.StringIO()):
        box.close()
    print(f"{cell}: {', '.join(faults) or 'ok'}", file=sys.stderr, flush=True)
    return faults


def print_table(results):
    print("| | Right | Wrong |\n|---|---|---|")
    for row in dict.fromkeys(astuple(cell)[:-1] for cell, _ in results):
        own = [(cell, faults) for cell, faults in results if astuple(cell)[:-1] == row]
        wrong = [f"{cell.scenario} ({', '.join(faults)})" for cell, faults in own if faults]
        score = f"{len(own) - len(wrong)} of {len(own)}"
        print("| {}, {}, .NET {}, {} |".format(*row), score, "|", "; ".join(wrong), "|")


def matches(cell, patterns):
    return any(fnmatch(str(cell), pattern) for pattern in patterns)


def main():
    parser = argparse.ArgumentParser("scripts/verdicts", description=__doc__.splitlines()[0])
    parser.add_argument("patterns", nargs="*", default=["*"], help="such as 'nunit/*/8/*/killed'")
    parser.add_argument("--skip", action="append", default=[], help="a pattern to leave out")
    parser.add_argument("--green", type=int, default=16, help="how many green runs (default 16)")
    parser.add_argument("--jobs", type=int, default=2, help="how many cells at once (default 2)")
    parser.add_argument("--keep", type=Path, help="a folder for the traces and logs")
    options = parser.parse_args()

    def chosen(cells):
        return [c for c in cells if matches(c, options.patterns) and not matches(c, options.skip)]

    failing = chosen(failing_cells())
    green = chosen(Cell(*row, "green") for row in rows(orders.SUITES))
    healthy = [*islice(cycle(green), options.green)]
    healthy += chosen(under_each_framework(["slow", "abandoned"]))
    cells = failing + healthy
    if not cells:
        parser.error("no cell matches; a cell is FRAMEWORK/RUNNER/RUNTIME/BUILD/SCENARIO")
    for framework, build in {(cell.framework, cell.build) for cell in cells}:
        if framework != "stuck":
            orders.assembly(framework, build)
    with ProcessPoolExecutor(options.jobs) as pool:
        results = list(pool.map(partial(run, keep=options.keep), cells))
    print_table(list(zip(cells, results, strict=True)))
    right = sum(not faults for faults in results[: len(failing)])
    spared = sum(not faults for faults in results[len(failing) :])
    print(f"\n{right} of {len(failing)} verdicts are right.")
    print(f"{spared} of {len(healthy)} runs without a hang were neither ended nor misjudged.")
    return right < BAR * len(failing) or spared < len(healthy)


if __name__ == "__main__":
    sys.exit(main())
