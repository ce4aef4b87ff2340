"""What a release offered and stored, which every later one must keep.

At a release, add its folder to tests/released with

    NTRACE=its/ntrace /usr/bin/python3 tests/e2e/released.py NAME its/ntrace.targets
"""

import contextlib
import gzip
import itertools
import json
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

from harness import DOTNET, NTRACE, ROOT, Sandbox, alive, stat_fields, target, until
from recording import NUMBERS, freeze, record_more, status

RELEASES = ROOT / "tests/released"

# Each runs among a release's unpacked files, in this order, with APP for the test program.
SCRIPT = """
--version
no-such-command
list-profiles
completion bash
collect --no-such-flag
collect -p 4194303
collect -- no-such-program
collect -- ./notes.txt
collect --duration 1ms -- sleep 600
collect --strict -- true
collect --session job --summary job.json --format folded -- APP exit 7
stop job --json
wait job --json
stop unknown
collect --detach --session live -o live.nettrace -- APP work
mark live here
env live
sessions --json
ps --json
snapshot live --json
stop --all --json
verify complete.nettrace --json
verify recovered.nettrace --json
verify recovered.nettrace --strict
verify killed.nettrace --json
verify notes.txt --json
repair notes.txt
repair killed.nettrace -o repaired.nettrace
report complete.nettrace --json
report complete.nettrace --json --from before --to after --managed-only
report recovered.nettrace --json
report rotated.0001.nettrace --json
report deadlock.nettrace --json
report cpu.nettrace --json
report crash.nettrace --json
report snapshot.nettrace --json
report aot.nettrace --json
report complete.nettrace topN -n 3 --inclusive
report complete.nettrace --markdown
report complete.nettrace --html page.html
report notes.txt
events complete.nettrace --event Placed --event Exception/Start --stacks
convert complete.nettrace --format speedscope -o -
convert complete.nettrace --format chromium -o -
convert complete.nettrace --format pprof
convert complete.nettrace --format svg
""".strip().splitlines()


def unpack(box, release):
    for packed in (RELEASES / release).glob("*.gz"):
        (box / packed.stem).write_bytes(gzip.decompress(packed.read_bytes()))
    (box / "notes.txt").write_text("no trace")


def keys(value, path=""):
    """Every key that has a value, at any depth, with the type of that."""
    if isinstance(value, dict):
        return {key for name, member in value.items() for key in keys(member, f"{path}.{name}")}
    if isinstance(value, list):
        return {f"{path}[]"}.union(*(keys(item, f"{path}[]") for item in value))
    kinds = {bool: "boolean", int: "number", float: "number", str: "text"}
    return {path} | ({f"{path} is {kinds[type(value)]}"} if value is not None else set())


def json_keys(text):
    """Of one JSON value or of JSON Lines; none for other text."""
    for parts in [text], text.splitlines():
        with contextlib.suppress(ValueError):
            return set().union(*(keys(json.loads(part)) for part in parts))
    return set()


def behaviour(box):
    for line in SCRIPT:
        words = [part for word in line.split() for part in (target() if word == "APP" else [word])]
        result = box.ntrace(*words, code=None)
        yield f"{line}: exits with {result.returncode}"
        yield from (f"{line}: {key}" for key in json_keys(result.out))
        if "--detach" in words:
            record_more(box, 500, "live")
    yield from (f"--summary: {key}" for key in json_keys((box / "job.json").read_text()))


def options(box):
    overview = box.ntrace("--help").out
    for command in re.findall(r"^  ([a-z-]+)  +[A-Z]", overview, re.M):
        yield f"command {command}"
        shown = box.ntrace("help", command).out
        for alias, name, value in re.findall(r"^  (?:(-[\w-]+), )?(--[\w-]+)( \S+)?", shown, re.M):
            yield from (f"command {command} {flag}" for flag in (alias, name) if flag)
            if re.fullmatch(r" [a-z-]+(\|[a-z-]+)+", value):
                yield from (f"command {command} {name} {word}" for word in value[1:].split("|"))
    profiles = box.ntrace("candidates", "profiles").out.splitlines()
    yield from (f"profile {row.split()[0]}" for row in profiles)


def msbuild(targets):
    text = Path(targets).read_text()
    yield from (f"MSBuild target {name}" for name in re.findall(r'<Target Name="([A-Z]\w+)', text))
    yield from (f"MSBuild property {name}" for name in re.findall(r"\$\((Ntrace\w+)", text))


def interface(box, release, targets):
    """All that scripts can rely on in NTRACE, as a set of statements."""
    unpack(box, release)
    return {*options(box), *msbuild(targets), *behaviour(box)}


def build_apps(box):
    """Returns the folder that has each program's, built as if the repository were /src."""
    out = box.home / "dotnet"
    env = {**os.environ, "PathMap": f"{ROOT}=/src,{out}=/out"}
    for project in "Target", "Orders/Orders.Xunit3":
        build = "build", ROOT / "tests/apps" / project, f"--artifacts-path={out}"
        subprocess.run([DOTNET["10"], *build, "--disable-build-servers"], check=True, env=env)
    shutil.copytree(ROOT / "out/dotnet/publish/Aot", out / "bin/Aot")
    return out / "bin"


def record(box):
    """Leaves traces in the box. All programs see made-up paths, so the files have none of ours."""
    jail = ["bwrap", "--proc", "/proc", "--dev", "/dev", "--bind", box.home, box.home]
    jail += ["--ro-bind", DOTNET["8"].parent, "/opt/dotnet"]
    for folder in "/usr", "/lib", "/lib64", "/etc":
        jail += ["--ro-bind", folder, folder]
    jail += ["--bind", build_apps(box), "/app", "--ro-bind", NTRACE, "/ntrace"]
    jail += ["--bind", box.dir, "/traces", "--chdir", "/traces", "/ntrace", "collect"]
    app = "/opt/dotnet/dotnet", "/app/Target/release/Target.dll"

    def launch(name, command, *flags, **options):
        (box / "end").unlink(missing_ok=True)
        names = "--session=s", f"--output={name}.nettrace", f"--summary={name}.json"
        return box.start(*jail, *names, *flags, "--", *command, **options)

    def start(name, scenario, *flags):
        front = launch(name, [*app, *scenario], *flags)
        return front, front.ready()

    sampled = "--profile=dotnet-sampled-thread-time", f"--providers={NUMBERS}"
    runtime = "Microsoft-Windows-DotNETRuntime:0xC001:5"
    counters = "System.Runtime:0:4:EventCounterIntervalSec=1"
    providers = f"--providers={runtime},{counters},Target-Orders:0xFF:5"
    front, _ = start("complete", ["eventful", 1500], sampled[0], providers)
    for label in "before", "after":
        box.ntrace("mark", "s", label)
        record_more(box, 300)
    front.finish()
    shutil.copy(box.state / "_s.session", box.dir)

    front, _ = start("deadlock", ["deadlock"], sampled[0])
    record_more(box)
    box.ntrace("stop")
    os.kill(front.ready(), signal.SIGKILL)
    front.finish(None)

    awaits = "--providers=System.Threading.Tasks.TplEventSource:0x3:5"
    front, pid = start("recovered", ["unanswered", "Wait"], sampled[0], awaits)
    record_more(box, 3000)
    os.kill(pid, signal.SIGKILL)
    front.finish(None)

    front, _ = start(
        "rotated", ["count", "end", 1], *sampled, "--sample-interval=20ms", "--rotate-time=4s"
    )
    until((box / "rotated.0002.nettrace").exists)
    record_more(box, 200)
    (box / "end").touch()
    front.finish()

    # The recorder is held up, so that the kernel drops samples.
    sparse = sampled[0], "--sample-interval=50ms"
    front, pid = start("cpu", ["cpu-parts", "end"], *sparse, "--cpu-interval=1ms")
    record_more(box, 300)
    freeze(recorder := status(box)["recorder_pid"])
    front.expect("worked")
    ticks = int(stat_fields(pid)[11])
    until(lambda: int(stat_fields(pid)[11]) > ticks + 70)
    os.kill(recorder, signal.SIGCONT)
    record_more(box, 300)
    (box / "end").touch()
    front.finish()

    suite = app[0], "/app/Orders.Xunit3/debug/Orders.Xunit3.dll"
    flags = "--preset=ci", "--crash-reports", "--with=tests"
    launch("crash", suite, *flags, env={"ORDERS_FAILURE": "native-crash"}).finish(None)
    next(box.dir.glob("*.crashreport.json")).unlink()

    condition = "--snapshot-on=exception=IOException"
    launch("trigger", [*app, "brief", 300, 1500], *sparse, "--with=exceptions", condition).finish()
    next(box.dir.glob("trigger.snapshot*")).rename(box / "snapshot.nettrace")

    front = launch("aot", ["/app/Aot/release/Aot"], *sparse)
    front.ready()
    record_more(box, 300)
    (box / "stop").touch()
    front.finish()
    (box / "stop").unlink()

    # An attach, since only that has a checkpoint beside its names.
    front = box.start(*jail[:-2], *app, "work")
    box.start(*jail, "--session=s", "--output=killed.nettrace", "-p", front.ready()).expect(
        "tracing"
    )
    record_more(box)
    box.ntrace("mark", "s", "last words")
    recorder = status(box)["recorder_pid"]
    os.kill(recorder, signal.SIGKILL)
    until(lambda: not alive(recorder))


def main(release, targets):
    folder = RELEASES / release
    folder.mkdir(parents=True)
    with contextlib.closing(Sandbox()) as box:
        record(box)
        for path in box.dir.iterdir():
            stored = path.read_bytes()
            if path.suffix == ".session":
                stored = stored.replace(os.fsencode(box.home), b"/tmp/run")
            for ours in itertools.product((ROOT, Path.home(), box.home), ("utf-8", "utf-16-le")):
                assert f"{ours[0]}/".encode(ours[1]) not in stored, f"{path.name} has {ours[0]}"
            (folder / f"{path.name}.gz").write_bytes(gzip.compress(stored, mtime=0))
    with contextlib.closing(Sandbox()) as box:
        statements = sorted(interface(box, release, targets))
        (folder / "interface.txt").write_text("\n".join(statements) + "\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
