"""The command `ntrace stack`, and its fallback to EventPipe. test_stack_cases.py has the hangs."""

import os
import re
import shutil
import signal

import pytest
from fake_runtime import FakeRuntime
from harness import NTRACE, ROOT, target, until
from recording import freeze
from stuck import Graph, Setup, cases, hang, look, until_still

LACKS = ["owners", "awaits", "outside"]
MISSING = "Missing: who holds each lock, pending awaits, and which socket, pipe or child"


def stuck(box, runtime="10", command=None, **options):
    """Main holds a lock and waits, and three threads wait for the lock."""
    process = box.start(*command or target("deadlock", runtime=runtime), **options)
    process.ready()
    until_still(process)
    return process


def socket_of(box, pid):
    return until(lambda: list(box.tmp.glob(f"dotnet-diagnostic-{pid}-*")), "the socket")[0]


def threads_in(graph, method):
    return [
        node
        for number, node in enumerate(graph.nodes)
        if method in [frame["brief"] for frame in graph.frames(number)]
    ]


def assert_fell_back(graph, why):
    process = graph.process
    assert (process["source"], process["gaps"], graph.findings) == ("eventpipe", LACKS, [])
    assert re.search(why, process["fallback"])


def pids_in(run):
    return sorted(process["pid"] for process in run.json["processes"])


def files_in(box):
    return {path for folder in (box.dir, box.tmp, box.state) for path in folder.rglob("*")}


def refusal(box, *args, code=1, **options):
    run = box.ntrace("stack", *args, code=code, **options)
    assert not run.out and len(run.err.splitlines()) == 1
    return run.err


# The command.


def test_by_name(box):
    name, command = box.target_of_its_own_name("deadlock")
    process = stuck(box, command=command)
    text = box.ntrace("stack", "-n", name).out
    assert text.startswith(f"{name} (pid {process.pid}), .NET 10.")
    assert re.search(r" 3 threads .*Program.ReadSettings \(Reading.cs:\d+\) → a lock", text)
    assert "Missing" not in text
    twin = stuck(box, command=command)
    said = box.ntrace("stack", "-n", name, code=1).err
    assert str(process.pid) in said and str(twin.pid) in said


def test_verbose_adds_every_frame_and_the_runtimes_threads(box):
    process = stuck(box)
    brief, verbose = (box.ntrace("stack", "-p", process.pid, *v).out for v in ([], ["-v"]))
    assert "-v shows them" in brief and "-v shows them" not in verbose
    for hidden in "libcoreclr.so!", "Finalizer", "System.Threading.WaitHandle.":
        assert hidden in verbose and hidden not in brief


def start_family(box, *prefix):
    """A shell runs two .NET programs, one old, and a program that is not .NET."""
    old, new = (" ".join(map(str, target("deadlock", runtime=version))) for version in ("6", "10"))
    family = box.start(*prefix, "sh", "-c", f"sleep 600 & {old} & sh -c '{new}; true'; true")
    family.expect(r"(?s)ready \d+\n.*ready \d+\n")
    return family, sorted(map(int, re.findall(r"ready (\d+)", family.out)))


def test_children(box):
    family, pids = start_family(box)
    stuck(box)
    assert "not a .NET process" in refusal(box, "-p", family.pid)
    run = box.ntrace("stack", "-p", family.pid, "--children", "--json")
    assert pids_in(run) == pids
    assert sorted(p["source"] for p in run.json["processes"]) == ["eventpipe", "memory"]
    text = box.ntrace("stack", "-p", family.pid, "--children").out
    assert sorted(map(int, re.findall(r"^Target \(pid (\d+)\)", text, re.M))) == pids


def test_a_session_is_its_job_and_goes_on(box):
    flags = "--session", "s", "--sample-interval", "500ms", "-o", "traces/"
    _, pids = start_family(box, NTRACE, "collect", *flags, "--")
    stuck(box)
    assert pids_in(box.ntrace("stack", "s", "--json")) == pids
    traces = box.ntrace("stop", "s", "--json").json["traces"]
    assert sorted((t["pid"], t["status"]) for t in traces) == [(pid, "complete") for pid in pids]


@pytest.mark.parametrize("runtime", ["6", "10"])
def test_it_leaves_no_file_and_no_trace_of_itself(box, runtime):
    process = box.start(*target("work", "end", runtime=runtime))
    process.ready()
    before = files_in(box)
    assert "Program.Work" in box.ntrace("stack", "-p", process.pid).out
    assert files_in(box) == before
    (box / "end").touch()
    assert not process.finish().err


@pytest.mark.parametrize(
    ("args", "words"),
    [
        ([], "give one target"),
        (["-p", "1", "-n", "App"], "give one target"),
        (["s", "--dport", "port"], "give one target"),
        (["s", "t"], "unexpected argument 't'"),
        (["-p", "x"], "not a whole number"),
        (["-p", "0"], "the least is 1"),
        (["--dport", "port,listen"], "use `collect`"),
    ],
)
def test_bad_usage(box, args, words):
    assert words in refusal(box, *args, code=3)


def test_nothing_to_look_at(box):
    other = box.start("sleep", "600")
    assert "not a .NET process" in refusal(box, "-p", other.pid, "--json")
    assert "has no .NET process" in refusal(box, "-p", other.pid, "--children", "--json")
    other.kill()
    other.wait()
    assert f"there is no process {other.pid}" in refusal(box, "-p", other.pid)
    assert "no .NET process is named" in refusal(box, "-n", box.home.name)
    assert "there is no session 's'" in refusal(box, "s")
    assert "cannot be reached" in refusal(box, "--dport", "none")


# The fallback.


@pytest.mark.parametrize("runtime", ["3.1", "6"])
def test_an_old_runtime(box, runtime):
    process = stuck(box, runtime)
    graph = look(box, process.pid)
    assert_fell_back(graph, "cannot read the runtime")
    assert graph.process["runtime"].startswith(f"{runtime}.")
    [main] = threads_in(graph, "Program.ConnectToDatabase")
    assert (main["id"], main["flags"]) == (process.pid, ["managed", "main"])
    assert [node["flags"] for node in threads_in(graph, "Program.ReadSettings")] == [
        ["managed"]
    ] * 3
    text = box.ntrace("stack", "-p", process.pid).out
    assert re.search(r" 3 threads .*Program.ReadSettings \(Reading.cs:\d+\)", text)
    assert text.splitlines()[-1].startswith(MISSING)


@pytest.mark.parametrize("runtime", ["8", "11"])
def test_memory_that_is_shut(box, root, runtime):
    """As in a container: root, without the capability to read the memory of a stronger process."""
    case = cases()["TwoMonitors"]
    process = hang(box, case, Setup(runtime))
    command = "setpriv", "--bounding-set=-sys_ptrace", NTRACE, "stack", "-p", process.pid, "--json"
    graph = Graph(box.run(*command).json, process.pid)
    assert_fell_back(graph, "--cap-add=SYS_PTRACE")
    whole = look(box, process.pid)
    for line in case.marks["CAUSE"]:
        [ours], [theirs] = graph.at(line), whole.at(line)
        assert graph.nodes[ours]["id"] == whole.nodes[theirs]["id"]


def test_native_aot(box):
    for name in "Aot", "Aot.dbg":
        shutil.copy(ROOT / "out/dotnet/publish/Aot/release" / name, box / name)
    pid = box.start("./Aot").ready()
    graph = look(box, pid)
    assert_fell_back(graph, "NativeAOT")
    assert [node["id"] for node in threads_in(graph, "Shop.Main")] == [pid]


def test_a_diagnostic_port(box):
    process = stuck(box)
    run = box.ntrace("stack", "--dport", f"{socket_of(box, process.pid)},connect", "--json")
    graph = Graph(run.json, process.pid)
    assert_fell_back(graph, "behind a diagnostic port")
    assert graph.process["name"] == "Target" and len(threads_in(graph, "Program.ReadSettings")) == 3


def test_a_frozen_process_is_a_finding_and_stays_frozen(box):
    process = stuck(box, "6")
    freeze(process.pid)
    graph = look(box, process.pid)
    assert [finding["kind"] for finding in graph.findings] == ["stopped"]
    assert "stacks" in graph.process["gaps"]
    assert os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WCONTINUED).si_code == os.CLD_STOPPED


def test_a_runtime_without_diagnostics(box):
    process = stuck(box, "6", env={"COMPlus_EnableDiagnostics": "0"})
    said = refusal(box, "-p", process.pid)
    assert "COMPlus_EnableDiagnostics=0" in said and "Memory was not read" in said


def test_a_temporary_folder_that_is_missing(box):
    process = stuck(box, "6")
    assert "set TMPDIR" in refusal(box, "-p", process.pid, code=2, env={"TMPDIR": str(box / "no")})


class Silent(FakeRuntime):
    def command(self, client, group, number, payload):
        pass


class NeverStops(FakeRuntime):
    def stop(self, session, client):
        pass


class Dies(FakeRuntime):
    def stop(self, session, client):
        session.stream.close()


class NoSamples(FakeRuntime):
    def begin(self, session):
        session.trace.load("Main", 0x1000)
        self.send(session.stream, session.unsent())


def test_runtimes_that_cannot_answer(box):
    """They are asked all at once, since most take the same few seconds."""
    faults = {
        Silent: "did not answer in time",
        NeverStops: "does not answer",
        Dies: "ended before it had answered",
        NoSamples: "sent no sample",
    }
    asked = {
        box.start_ntrace("stack", "--dport", fake(box / fake.__name__).address): words
        for fake, words in faults.items()
    }
    paused = []
    for runtime in "6", "11":
        env = {"DOTNET_DefaultDiagnosticPortSuspend": "1"}
        paused.append(box.start(*target("exit", 7, runtime=runtime), env=env))
        socket_of(box, paused[-1].pid)
        asked[box.start_ntrace("stack", "-p", paused[-1].pid)] = "does not answer"
    for run, words in asked.items():
        assert words in run.finish(1).err and not run.out
    assert all(process.poll() is None for process in paused)


def test_an_interrupt_ends_the_wait(box):
    fake = NeverStops(box / "port")
    run = box.start_ntrace("stack", "--dport", fake.address)
    until(lambda: fake.sessions, "the session")
    run.send_signal(signal.SIGINT)
    assert "interrupt" in run.finish(1).err
    assert not list(box.tmp.iterdir())
