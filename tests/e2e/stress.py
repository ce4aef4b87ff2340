"""Each trigger at random moments. scripts/stress runs this; CI does not."""

import json
import os
import random
import select
import signal
import subprocess
import time

import pytest
from harness import target, until
from oracle import judge
from recording import NUMBERS, assert_nothing_left, assert_true_of_file

ROUNDS = int(os.environ.get("STRESS_ROUNDS", 200))
SIGNALS = [signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGHUP]
ENDS_THE_COMMAND = {"signal", "killed", "newline", "duration", "stopping-event"}
TRIGGERS = [
    *sorted(ENDS_THE_COMMAND),
    "stop-file",
    "named-event",
    "command",
    "max-size",
    "exception",
    "gc-pause",
]
LIFE_MS = 150


def flags_for(trigger, dice):
    """The triggers that fire by themselves get their random moment here, or from the target."""
    return {
        "newline": ["--stop-on-newline"],
        "duration": [f"--duration={dice.choice([dice.randint(1, 15), dice.randint(1, 1000)])}ms"],
        "stop-file": ["--stop-on-file"],
        "named-event": ["--stop-on-event=e"],
        "max-size": [f"--max-size={int(2 ** dice.uniform(0, 18))}B"],
        "exception": ["--stop-on=exception"],
        "gc-pause": ["--stop-on=gc-pause=1us"],
        "stopping-event": [
            f"--providers={NUMBERS}",
            "--profile=cpu-sampling",
            f"--stopping-event-provider-name={NUMBERS}",
        ],
    }.get(trigger, [])


def fire(box, trigger, front, number):
    if trigger in ("signal", "killed"):
        front.send_signal(number if trigger == "signal" else signal.SIGKILL)
    elif trigger == "newline":
        front.communicate(b"\n")
    elif trigger == "stop-file":
        (box / "ntrace.stop").touch()
    elif trigger in ("command", "named-event"):
        stop = box.ntrace("stop", *(["s"] if trigger == "command" else ["--event=e"]), code=None)
        assert stop.returncode in (0, 1) and "died" not in stop.err  # 1: too early or too late


@pytest.mark.parametrize("seed", range(ROUNDS))
@pytest.mark.parametrize("trigger", TRIGGERS)
def test_round(box, trigger, seed):
    dice = random.Random(f"{trigger} {seed}")
    mode, number = dice.choice(["launch", "attach", "port"]), dice.choice(SIGNALS)
    mishap_ms = dice.choice([0, dice.randint(0, LIFE_MS), LIFE_MS])
    command = target(
        "brief", mishap_ms, LIFE_MS - mishap_ms, runtime=dice.choice(["10", "10", "8"])
    )
    app = box.start(*command) if mode == "attach" else None
    where = {
        "launch": ["--", *command],
        "attach": ["-p", app and app.pid],
        "port": ["--dport=port", "--once"],
    }
    flags = "--session=s", "-o", "t.nettrace", "--summary=summary.json", *flags_for(trigger, dice)
    stdin = subprocess.PIPE if trigger == "newline" else subprocess.DEVNULL
    starting, inherited = os.pipe()
    front = box.start_ntrace("collect", *flags, *where[mode], stdin=stdin, pass_fds=[inherited])
    os.close(inherited)
    if mode == "port":
        app = box.start(*command, env={"DOTNET_DiagnosticPorts": f"{box / 'port'},nosuspend"})

    moment = dice.choice(["first milliseconds", "any", "exit"])
    if moment == "exit":
        until(lambda: "leaving" in (app or front).out or front.poll() is not None)
    time.sleep(dice.uniform(0, {"first milliseconds": 0.015, "any": 0.8, "exit": 0.15}[moment]))
    fire(box, trigger, front, number)

    if app:
        assert app.finish().out.endswith("leaving\n") and app.err == ""
    if mode == "port" and "tracing" not in front.err:
        until(lambda: "listening" in front.err or front.poll() is not None)
        front.terminate()  # the app came and went before the port was there
    front.finish(None)
    # /proc does not show a recorder that is still in its exec, but it holds this until it is up.
    until(lambda: select.select([starting], [], [], 0)[0], "the recorder to start")
    os.close(starting)
    assert_nothing_left(box)
    assert not (box / "port").exists()
    until(lambda: not box.processes(), "the command to end")
    if not (box / "summary.json").exists():
        assert front.returncode < 0 or (mode, front.returncode) == ("attach", 1), front.err
        assert not (box / "t.nettrace").exists()
        return
    summary = json.loads((box / "summary.json").read_text())
    if mode == "launch":
        signalled = 128 + (number if trigger == "signal" else signal.SIGTERM)
        assert summary["command_exit_code"] in (
            (0, signalled) if trigger in ENDS_THE_COMMAND else (0,)
        )
    assert len(summary["traces"]) == (box / "t.nettrace").exists()
    for trace in summary["traces"]:
        assert_true_of_file(trace)
        # A runtime gives no rundown before its first method, or to a session begun as it exits.
        if trace["status"] != "complete":
            assert trace["status"] == "recovered" and "--buffersize" not in trace["reason"]
            assert mode != "launch" or not judge(trace["path"])["methods"]
