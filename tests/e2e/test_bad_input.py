"""Each mistake gets one line that names it, and its exit code, and harms no file."""

import re

import pytest
from harness import target
from recording import assert_nothing_left

MISTAKES = [
    ("-p 4194303", 1, "there is no process 4194303"),
    ("-n nothing-of-the-kind", 1, "no .NET process is named"),
    ("-p abc", 3, "not a whole number"),
    ("-p 1 -n x", 3, "one target"),
    ("-p", 3, "value is missing"),
    ("--durtion 1s -- touch ran", 3, "did you mean --duration"),
    ("--duration 30 -- touch ran", 3, "30s for seconds, or 30d for days"),
    ("--duration 00:00:90 -- touch ran", 3, "not a duration"),
    ("--providers A:xyz -- touch ran", 3, "'xyz' is not a set of keywords"),
    ("--providers A:1:loud -- touch ran", 3, "'loud' is not a level"),
    ("--providers :1 -- touch ran", 3, "no name"),
    ("--providers A:1:4:k=" + "v" * 40000 + " -- touch ran", 3, "a runtime accepts 65535"),
    ("--profile gc-verbos -- touch ran", 3, "did you mean gc-verbose"),
    ("--clrevents gc+exeption -- touch ran", 3, "did you mean exception"),
    ("--buffersize 0 -- touch ran", 3, "the least is 1"),
    ("--buffering-mode wait -- touch ran", 3, "neither drop nor block"),
    ("--rundown=maybe -- touch ran", 3, "neither true nor false"),
    ("--show-child-io -p 1", 3, "needs a command"),
    ("--keep 3 -- touch ran", 3, "--rotate-time"),
    ("--stopping-event-event-name E -- touch ran", 3, "--stopping-event-provider-name"),
    ("--mark-signal TERM -- touch ran", 3, "another meaning"),
    ("dotnet app.dll", 3, "goes after `--`"),
    ("dotnet test --no-build", 3, "dnx needs another `--`"),
    ("--", 3, "no command follows"),
    ("@missing.rsp", 3, "missing.rsp"),
    ("--dport /tmp/" + "x" * 120, 3, "too long"),
    ("--dport port,dial", 3, "ADDRESS,connect"),
    ("--dport t.nettrace", 1, "not a socket"),
    ("--dport gone,connect --connect-timeout 50ms -q", 1, "no such file"),
    ("-o t.nettrace/x.nettrace -- touch ran", 2, "cannot write"),
    ("-o /proc/x.nettrace -- touch ran", 2, "cannot write"),
    ("-o /dev/stdout -- touch ran", 3, "needs a file"),
    ("--summary /proc/summary -- touch ran", 2, "cannot write the summary"),
    ("--summary sub/ -- touch ran", 3, "an ordinary file"),
    ("--summary=~/summary -- touch ran", 3, "did not expand the ~"),
    ("--stop-on gc-pause=5 -- touch ran", 3, "--stop-on: "),
    ("--log /proc/log -- touch ran", 2, "cannot write the log"),
    ("-- no-such-program", 127, "cannot run no-such-program"),
    ("--detach -- ./t.nettrace", 126, "permission denied"),
]


def assert_refused(box, flags, code, cause):
    (box / "t.nettrace").write_text("precious")
    front = box.ntrace("collect", "-o", "t.nettrace", *flags, code=code)
    [line] = front.err.splitlines()
    assert line.startswith("ntrace: error: ") and cause in line
    assert {p.name: p.read_text() for p in box.dir.iterdir()} == {"t.nettrace": "precious"}
    assert_nothing_left(box)


@pytest.mark.parametrize("flags, code, cause", MISTAKES, ids=[row[0][:40] for row in MISTAKES])
def test_mistake(box, flags, code, cause):
    assert_refused(box, flags.split(), code, cause)


def test_a_process_that_is_not_dotnet(box):
    assert_refused(box, ["-p", box.start("sleep", 1000).pid], 1, "not a .NET process")


@pytest.mark.parametrize("name", ["DOTNET_EnableDiagnostics", "DOTNET_EnableDiagnostics_IPC"])
def test_diagnostics_are_turned_off(box, name):
    app = box.start(*target("work"), env={name: "0"})
    assert_refused(box, ["-p", app.ready()], 1, f"{name}=0")


def test_blocking_needs_a_newer_runtime(box):
    app = box.start(*target("work"))
    assert_refused(box, ["-p", app.ready(), "--buffering-mode", "Block"], 1, ".NET 11")


def test_control_characters_in_a_message_stay_text(box):
    assert "\033" not in box.ntrace("collect", "--profile", "\033[2J", code=3).err


def test_every_command_has_help_with_examples(box):
    overview = box.ntrace("--help").out
    commands = re.findall(r"^  ([a-z-]+)  +[A-Z]", overview, re.MULTILINE)
    assert {"collect", "stop", "ps", "list-profiles"} <= set(commands)
    for command in commands:
        text = box.ntrace(command, "-?").out
        assert f"ntrace {command}" in text and "Examples:" in text
    assert "did you mean collect" in box.ntrace("colect", code=3).err
    assert re.fullmatch(r"ntrace \d+\.\d+\.\d+\n", box.ntrace("--version").out)


def test_a_conversion_that_cannot_go_well_is_named_before_the_run(box):
    refusal = box.ntrace("collect", "--format=pprof", "-o", "t.pprof", "--", "touch", "ran", code=3)
    assert "-o names the .nettrace file" in refusal.err and not list(box.dir.iterdir())
    for flags, warning in [
        ("--profile gc-verbose", "none are asked for"),
        ("-o t.speedscope.json", "will hold the nettrace"),
    ]:
        front = box.ntrace("collect", "--format=speedscope", *flags.split(), "--", "true")
        assert warning in front.err.splitlines()[0]
