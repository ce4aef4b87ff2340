"""Whose code it is, and that each answer leads with the user's own line."""

import json
import re

import oracle
import pytest
from cpu_story import CpuStory
from harness import DOTNET
from story import MAIN

from nettrace import RUNDOWN, pack, utf16

SAMPLER = 1  # the capture thread of a story's events
DYNAMIC, CORE = "Anonymously Hosted DynamicMethods Assembly", "System.Private.CoreLib"
BUILT_AT = {
    "Shop": "/home/ann/shop/Web/obj/Shop.pdb",
    "Pricing": "/home/ann/shop/Core/obj/Pricing.pdb",
    "Markdig": "/home/runner/work/Markdig.pdb",
    "Orm": "/_/src/Orm.pdb",
    "Csv": r"D:\a\Csv.pdb",
}
HOSTING = "Microsoft.Extensions.Hosting!HostingAbstractionsHostExtensions"
SHUTDOWN = f"{HOSTING}+<WaitForShutdownAsync>d__5.MoveNext"
KESTREL = "Microsoft.AspNetCore.Server!HttpProtocol.ProcessRequests"
TASKS = "System.Threading.Tasks.TplEventSource"


class Service(CpuStory):
    """A call is "Module!Type.Method:line". The program is Shop. Line 107 is probably line 7."""

    def __init__(self):
        super().__init__(cpu_ms=1)
        self.bodies, self.lines, self.time, self.tasks, self.sources = {}, set(), 0, 0, {}
        self.event("Microsoft-DotNETCore-EventPipe", 1, utf16("dotnet Shop.dll", "Linux", "x64"))

    def address(self, call):
        name, line = re.fullmatch(r"(.*?)(?::(\d+))?", call).groups()
        start = self.bodies.setdefault(name, 0x10000 + 0x1000 * len(self.bodies))
        self.lines |= {(name, int(line))} if line else set()
        return start + 16 * int(line or 0) + 8

    def frames(self, stack):
        return [self.address(call) for call in reversed(stack.split())]

    def spends(self, milliseconds, stack, thread=MAIN):
        for _ in range(milliseconds):
            self.time += 1
            self.at(self.time, thread).on_cpu(stack)
        return self

    def awaits(self, milliseconds, stack):
        self.tasks += 1
        begin = pack("5I", 0, 0, self.tasks, 2, 0)
        self.at(self.time + 1).event(TASKS, 10, begin, stack=self.frames(stack))
        self.time += 1 + milliseconds
        return self.at(self.time).event(TASKS, 11, pack("3I", 0, 0, self.tasks))

    def finish(self, path, built_at=BUILT_AT):
        modules = {}
        self.event(RUNDOWN, 148, pack("H", 0))
        for body, start in self.bodies.items():
            module, kind, name, address = re.fullmatch(r"(.*)!(.*)\.([^@]*)@?(.*)", body).groups()
            number = modules.setdefault(module, len(modules) + 1) if module else 0
            signature = f"void  (pMT: 0x{address},int32)" if address else "void  ()"
            code = pack("QQQIII", start, number, start, 0x800, 0x06000001, 8)
            self.event(RUNDOWN, 144, code + utf16(kind, name, signature, ""))
            for line in sorted(line for owner, line in self.lines if owner == body):
                numbers = pack("QQ4I", start, start + 16 * line, 16, *[line % 100] * 2, line // 100)
                self.own(10, numbers + utf16(self.sources.get(kind, f"/src/{kind}.cs"), ""))
        for module, number in {"Shop": 99, **modules}.items():
            path_of = DYNAMIC if module == "Dynamic" else str(path.parent / f"{module}.dll")
            payload = pack("QQII", number, 1, 4 * (module == "Dynamic"), 0) + utf16(path_of, "", "")
            pdb = bytes(20) + utf16(built_at.get(module, "")) + bytes(20) + utf16("")
            self.event(RUNDOWN, 154, payload + pdb, version=2)
        return self.event(RUNDOWN, 146, pack("H", 0)).end().save(path)


def section(text, title):
    """Its rows, each with single spaces."""
    return [" ".join(row.split()) for row in text.split(title)[1].split("\n\n")[0].splitlines()[1:]]


OWNERS = {
    "Shop!Api.Get": "application",
    "Pricing!Work.Price": "application",
    "Markdig!Markdown.ToHtml": "package",
    "Orm!Db.Save": "package",
    "Csv!Reader.Read": "package",
    "Dynamic!Castle.CartProxy.Pay": "generated",
    "Shop!dynamicClass.GetId": "generated",
    "Shop!Log.Started": "generated",
    "Shop!TUnit.Generated.Source.Invoke": "generated",
    "Shop!dynamicClass.IL_STUB_PInvoke": "framework",
    "!Interop+Sys.WaitForSocketEvents": "framework",
    "System.Linq!Enumerable.ToList": "framework",
    "TUnit.Engine!TestExecutor.Run": "framework",
}


def test_a_trace_that_stores_no_owners_still_tells_them(box):
    story = Service()
    story.sources["Log"] = "/src/obj/Release/net8.0/LoggerMessage.g.cs"
    for call in OWNERS:
        story.spends(1, f"{call}:3")
    report = box.ntrace("report", story.finish(box / "t.nettrace"), "--json").json
    owners = {m["name"].split("!")[1]: m["owner"] for m in report["metrics"]["cpu"]["methods"]}
    assert owners == {f"{call.split('!')[1]}()": owner for call, owner in OWNERS.items()}


def deps(**kinds):
    """A deps.json in which each of these kinds of library has those assemblies."""
    libraries = {f"{name}/1.0": kind for kind, names in kinds.items() for name in names.split()}
    target = {name: {"runtime": {f"lib/net8.0/{name[:-4]}.dll": {}}} for name in libraries}
    types = {name: {"type": kind} for name, kind in libraries.items()}
    return json.dumps({"targets": {".NETCoreApp,Version=v8.0": target}, "libraries": types})


LISTED = {"Shop.deps.json": deps(project="Shop Pricing System.Own", package="Orm System.Linq")}
BUILDS = {
    "listed": (LISTED, "Pricing System.Own Plugin"),
    "a package ships its PDB": ({**LISTED, "Orm.pdb": ""}, "Pricing System.Own Plugin"),
    "a package has its own list": (
        {**LISTED, "Orm.deps.json": deps(project="Orm")},
        "Pricing System.Own Plugin",
    ),
    "the test host has its own": (
        {**LISTED, "testhost.deps.json": deps(project="testhost", package="Pricing")},
        "Pricing System.Own Plugin",
    ),
    "a single file": ({"Shop.pdb": "", "Pricing.pdb": ""}, "Pricing"),
    "a damaged list": (
        {"Shop.deps.json": '{"targets": [[1]], "libraries": [7'},
        "Pricing Orm Plugin",
    ),
}


@pytest.mark.parametrize("files, own", BUILDS.values(), ids=BUILDS)
def test_a_seal_stores_whose_each_module_is(box, files, own):
    """Every module was built under the same path, as on CI, so that the path tells nothing."""
    story, modules = Service(), "Shop Pricing System.Own System.Linq Orm Plugin testhost".split()
    for module in modules:
        story.spends(1, f"{module}!Type.Method")
    trace = story.finish(box / "t.nettrace", {module: f"/_/{module}.pdb" for module in modules})
    trace.write_bytes(trace.read_bytes()[:-1])
    for name, text in files.items():
        (box / name).write_text(text)
    box.ntrace("repair", trace)
    for name in files:
        (box / name).unlink()
    methods = box.ntrace("report", trace, "--json").json["metrics"]["cpu"]["methods"]
    owners = {method["name"].split("!")[0]: method["owner"] for method in methods}
    assert {name for name in owners if owners[name] == "application"} == {"Shop", *own.split()}
    assert owners["System.Linq"] == owners["testhost"] == "framework"


def test_a_real_program_with_a_package(box):
    """The oracle does its work in TraceEvent."""
    subject = library(box / "subject.nettrace")
    (box / "request").write_text(json.dumps({"path": str(subject), "provider": None}) + "\n")
    flags = "--profile", "gc-verbose", "-o", "t.nettrace"
    with (box / "request").open() as request:
        box.ntrace("collect", *flags, "--", DOTNET["10"], oracle.ORACLE, stdin=request)
    events = box.ntrace("events", "t.nettrace", "--event", "ModuleOwner").out.splitlines()
    stored = {e["payload"]["Module"]: e["payload"]["Flags"] for e in map(json.loads, events)}
    assert (stored["Oracle"], stored["Microsoft.Diagnostics.Tracing.TraceEvent"]) == (1, 0)
    place = box.ntrace("report", "t.nettrace", "--json").json["metrics"]["alloc"]["places"][0]
    assert place["method"].startswith("Oracle!") and place["source"]["file"].endswith(".cs")
    assert place["package"].startswith("Microsoft.Diagnostics.")


def library(path, rendering=305):
    story = Service().at(0, SAMPLER).named("dotnet").at(0).seen("Shop!Program.Main:1")
    for inner in range(5):
        package = f"Markdig!Markdown.Step{inner} Markdig!Parser.Parse:9 {CORE}!String.Concat"
        story.spends(rendering // 5, f"Shop!Api.Get:7 Pricing!Work.Render:29 {package}")
    for line in range(10, 50):
        story.spends(4, f"Shop!Api.Get:8 Pricing!Work.Spread:{line}")
    story.spends(20, "Orm!Db.Flush").spends(15, "Shop!Api.Get:9")
    for time in range(2000):
        story.at(story.time + time / 100, SAMPLER).own(4, pack("QI", 1_000_000, 0), [0x7000_0000])
    return story.finish(path)


def test_the_report_leads_with_the_users_line_and_sets_tracing_apart(box):
    text = box.ntrace("report", library(box / "t.nettrace")).out
    assert text.index("Hottest lines") < text.index("CPU  500ms")
    assert section(text, "Hottest lines")[1:] == [
        "61.0% 61.0% Work.Render at Work.cs:29 in Markdig",
        "0.8% 32.0% Work.Spread at Work.cs:10",
        "4.0% Orm with none of the application's code on the stack",
        "3.0% 3.0% Api.Get at Api.cs:9",
    ]
    assert "Left out: 2.0s in the runtime's threads for tracing" in text
    report = box.ntrace("report", "t.nettrace", "--json").json
    assert report["cpu"]["total_s"] == 2.5
    assert [t["cpu_s"] for t in report["cpu"]["threads"] if t["tracing"]] == [2]
    tracing, place, *_ = report["metrics"]["cpu"]["places"]
    assert (tracing["owner"], place["owner"]) == ("tracing", "application")
    assert (place["source"]["line"], place["package"]) == (29, "Markdig")


def test_a_line_has_one_row_even_if_some_of_its_code_is_in_doubt(box):
    story = Service().spends(300, "Shop!Api.Get:7").spends(200, "Shop!Api.Get:107")
    text = box.ntrace("report", story.finish(box / "t.nettrace")).out
    assert section(text, "Hottest lines")[1:] == ["100.0% 100.0% Api.Get at Api.cs:~7"]


def test_diff_names_the_line_and_the_package(box):
    before, after = library(box / "a.nettrace"), library(box / "b.nettrace", 1500)
    first = box.ntrace("diff", before, after, "--json").json["conclusions"][0]
    assert re.fullmatch(r"Work.Render grew from 305ms .*, mostly at Work.cs:29, in Markdig.", first)


def burn(path, number, inlined):
    """The action and what it calls are inlined into its generated caller for a part of the time."""
    caller = f"{KESTREL} Dynamic!dynamicClass.lambda_method{number}@7f{number}a0"
    story = Service().spends(1000 - inlined, f"{caller} Shop!Api.Burn:3 Pricing!Work.Burn:5")
    return story.spends(inlined, caller).finish(path)


@pytest.mark.parametrize("inlined", [(1000, 1000), (900, 100), (100, 900)])
def test_like_runs_through_generated_code_have_no_culprit(box, inlined):
    before, after = burn(box / "a", 5, inlined[0]), burn(box / "b", 79, inlined[1])
    diff = box.ntrace("diff", before, after, "--json").json
    assert diff["culprit"] is None
    assert not {method["verdict"] for method in diff["methods"]} & {"grew", "shrank"}
    assert f"{DYNAMIC}!dynamicClass.lambda_method(pMT,int32)" in [
        m["name"] for m in diff["methods"]
    ]


@pytest.mark.parametrize("is_service", [True, False])
def test_idle_waits_of_a_service_are_out_of_the_way(box, is_service):
    story, sleep = Service(), f"{CORE}!Monitor.Wait"
    for time in range(200):
        story.at(time).seen(f"Shop!Program.Main:12 {HOSTING}.Run {sleep}", running=False)
        story.at(time, 7).seen("!Interop+Sys.WaitForSocketEvents", running=False)
        work = f"{CORE}!ThreadPoolWorkQueue.Dispatch Shop!Api.Get:7 Orm!Db.Query {sleep}"
        story.at(time, 8).seen(work if time < 50 else sleep, running=False)
    story.time = 200
    story.awaits(900, "Shop!Janitor+<ExecuteAsync>d__0.MoveNext:4")
    story.awaits(30, f"{KESTREL} Shop!Api+<Slow>d__1.MoveNext:9")
    if is_service:
        story.awaits(900, f"Shop!Program.Main:12 {SHUTDOWN}")
    text = box.ntrace("report", story.finish(box / "t.nettrace")).out
    waits, awaits = section(text, "Waiting or"), section(text, "Awaits  ")
    assert waits[-2:] == ["8.3% Api.Get at Api.cs:7 in Orm", "-v adds the waits of idle threads."]
    assert awaits[-1] == "30ms Api.Slow (MoveNext) at Api+<Slow>d__1.cs:9"
    assert (len(waits), len(awaits)) == ((2, 1) if is_service else (3, 2))
    everything = box.ntrace("report", "t.nettrace", "-v", "-n", 9).out
    assert "Program.Main" in "".join(section(everything, "Waiting or"))
    assert "Janitor" in "".join(section(everything, "Awaits  "))


def test_the_stub_that_waits_for_an_async_main_is_idle(box):
    story, sleep = Service(), f"{CORE}!Monitor.Wait"
    for time in range(100):
        story.at(time).seen(f"Shop!Program.<Main> {sleep}", running=False)
        story.at(time, 8).seen(f"Shop!Job.Run:7 {sleep}", running=False)
    text = box.ntrace("report", story.finish(box / "t.nettrace")).out
    assert section(text, "Waiting or")[:-1] == ["50.0% Job.Run at Job.cs:7 in Monitor.Wait"]
