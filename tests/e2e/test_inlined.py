"""Methods that the JIT has inlined: from its notes, into the trace, and into each output."""

import json
import re

import orders
import pytest
from cpu_story import CpuStory
from harness import ROOT, until
from oracle import assert_complete
from recording import await_report
from stuck import RUNTIMES

from nettrace import pack, utf16

LINES = ROOT / "out/dotnet/bin/Lines/release/Lines.dll"
NAPS = "Lines!Inlining.Naps(int32)"
OPTIMIZED = {"DOTNET_TieredCompilation": "0"}


def line_of(mark):
    return orders.marked_line(ROOT / "tests/apps/Lines", mark)[1]


def program(shape, seconds, runtime="10"):
    return RUNTIMES[runtime], LINES, "inlined", shape, seconds


def record_nap(box, shape, text, *flags, env=None):
    """Records into t.nettrace until its report has the text. Returns what `stack` said."""
    flags = "--session", "s", "-o", "t.nettrace", *flags
    front = box.start_ntrace("collect", *flags, "--", *program(shape, 130), env=env)
    front.ready()
    await_report(box, text)
    stack = box.ntrace("stack", "s", "-v").out
    box.ntrace("stop")
    return stack


@pytest.mark.parametrize("runtime", ["8", "9", "10", "11"])
def test_each_call_has_the_inlined_methods_that_led_to_it(box, runtime):
    command = program("calls", 0.01, runtime)
    box.ntrace("collect", "-o", "t.nettrace", "--providers", "Lines", "--", *command, env=OPTIMIZED)
    assert_complete(box / "t.nettrace")
    chains = set()
    for text in box.ntrace("events", "t.nettrace", "--event", "Line", "--stacks").out.splitlines():
        event = json.loads(text)
        host = event["stack"].index("Lines!Inlining.Calls(int32)")
        calls = [call for call in event["inlined"] if call["frame"] == host]
        chains.add(tuple(call["name"].split(".")[1] for call in calls))
        assert re.fullmatch(rf"Inlining.cs:~?{event['payload']['line']}", calls[0]["line"])
        assert [call["line"] for call in calls[1:]] in [
            [],
            [f"Inlining.cs:{line_of('calls inner')}"],
        ]
    assert chains == {("Inner()", "Outer()"), ("Outer()",), ("Inner()",)}


def test_every_output_marks_an_inlined_method(box):
    place = f"Inlining.cs:{line_of('naps')}"
    stack = record_nap(box, "invokes", f"Inlining.Naps at {place} [inlined]")
    assert re.search(rf"Inlining.Naps.*{place}.* \[inlined\]\n.*lambda_method", stack)
    methods = box.ntrace("report", "t.nettrace", "--json").json["methods"]
    inlined = {method["name"]: method["inlined"] for method in methods}
    assert inlined[NAPS] and not inlined["Lines!Inlining.Run(class System.String,float64)"]
    outputs = {}
    for form in "folded", "speedscope", "chromium":
        outputs[form] = box.ntrace("convert", "t.nettrace", "--format", form, "-o", "-").out
    assert re.search(rf"lambda_method[^;]*;{re.escape(NAPS)}_\[i\];", outputs["folded"])
    assert f'"{NAPS} [inlined]"' in outputs["speedscope"]
    assert '"Inlining.Naps(int32) [inlined]"' in outputs["chromium"]
    box.ntrace("report", "t.nettrace", "--html", "t.html")
    assert '"Inlining.Naps","own",true]' in (box / "t.html").read_text()
    diff = box.ntrace("diff", "t.nettrace", "t.nettrace", "--metric", "wall", "--json").json
    assert [method["inlined"] for method in diff["methods"] if method["name"] == NAPS] == [True]


@pytest.mark.parametrize("runtime", ["8", "10"])
def test_without_the_notes_an_invoker_is_named_by_its_action(box, runtime):
    process = box.start(*program("invoker", 130, runtime))
    process.ready()
    box.start_ntrace("collect", "--session", "s", "-o", "t.nettrace", "-p", process.pid)
    until((box / "t.nettrace").exists)
    await_report(box, "lambda_method for Inlining.Action")
    await_report(box, "DOTNET_RichDebugInfo=1")
    box.ntrace("stop")
    assert "[inlined]" not in box.ntrace("report", "t.nettrace").out


@pytest.mark.parametrize(
    ("flags", "names"),
    [
        ([], {"RichDebugInfo", "TrackDynamicMethodDebugInfo"}),
        (["--rotate-time", "1h"], {"RichDebugInfo"}),
        (["--preset", "ci", "--with", "awaits"], set()),
    ],
)
def test_the_notes_are_asked_for_only_where_they_do_no_harm(box, flags, names):
    said = box.ntrace("collect", "-o", "out/", *flags, "--", "env", code=None).out
    assert set(re.findall(r"^DOTNET_(\w+DebugInfo)=1$", said, re.M)) == names


def test_a_sample_at_the_start_of_a_line_may_be_of_the_line_before(box):
    story = CpuStory(cpu_ms=1)
    start = story.address("Hot") - 8
    for time in range(200):
        story.at(time).own(4, pack("QI", 10**6, 0), [start + (16, 16, 21, 28)[time % 4]])
    for offset, line in (0, 11), (16, 12):
        place = pack("QIIII", start + offset, 16, line, line, 0)
        story.own(10, b"Hot".ljust(8, b"\0") + place + utf16("A.cs", ""))
    report = box.ntrace("report", story.finish(box / "t.nettrace")).out
    assert re.findall(r"([\d.]+)% .* at A.cs:(\S+)", report) == [("75.0", "11-12"), ("25.0", "12")]
