"""Text from a trace or a process never acts as a command in the log of a CI system."""

import json
import re
import shutil

import pytest
from hang_story import HangStory, ring
from harness import TARGET

from nettrace import utf16

COMMAND = re.compile(r"##\w*\[|^\s*::warning", re.M)


def assert_only_text(box):
    for process in box.started:
        assert not COMMAND.findall(process.out + process.err), process.args


@pytest.mark.parametrize("text", ["##vso[a]##[b]##teamcity[c]", "::warning::a"])
def test_text_from_a_trace(box, text):
    long = f"{text} " * 40  # so that it also starts a wrapped line
    stack = "Program.Main:3 " + text.replace(":", "") + ".Run:4"
    story = ring(HangStory()).stays_in(14, stack, 100, 900, running=True)
    story.at(1).event("Microsoft-DotNETCore-EventPipe", 1, utf16(f"{text} {long}", text, text))
    story.at(2, 11).xunit("start", long).mark(text).throw(text, long, stack)
    story.event(text, 1, utf16(text), text, [(text, 18)]).process(72, 4242, f"{text} {long}")
    trace = story.finish(box / f"{text}.nettrace", hang="2s")

    for flags in [], ["--verbose"], ["--markdown"], ["--json"], ["--html", "-"]:
        assert box.ntrace("report", trace, *flags).out
    for kind in "speedscope", "chromium", "folded":
        assert box.ntrace("convert", trace, "--format", kind, "-o", "-").out
    for command in ["verify"], ["repair"], ["diff", trace], ["report", "--from", "x"]:
        box.ntrace(*command, trace, code=None)
    events = [json.loads(line) for line in box.ntrace("events", trace).out.splitlines()]
    assert {text: text} in [event["payload"] for event in events], "JSON keeps its values"
    assert_only_text(box)


def test_the_name_of_a_process(box):
    name = f"##vso[{box.home.name}]"
    for ending in ".dll", ".runtimeconfig.json":
        shutil.copy(TARGET.with_suffix(ending), box / (name + ending))
    with_app = box.start("dotnet", f"{name}.dll", "work", "end", "##teamcity[a]")
    with_app.ready()
    box.ntrace("collect", "--detach", "--session=s", "-n", name)
    assert (box / box.ntrace("snapshot", "s").out.strip()).exists()
    for command in "ps", "sessions", "stop":
        box.ntrace(command, "--json")
    assert "# #teamcity[a]" in box.ntrace("ps").out
    box.ntrace("report", box.dir)
    assert_only_text(box)
