"""Tab, pressed in the real shells."""

import json
import shutil

import pytest
from harness import NTRACE, PWSH, target, until

pytestmark = pytest.mark.heavy

SHELLS = {
    "bash": ("bash --norc", "source <(ntrace completion bash)"),
    "bash-completion": (
        "bash --norc",
        "source /usr/share/bash-completion/bash_completion; source <(ntrace completion bash)",
    ),
    "zsh": ("zsh -f", "autoload compinit; compinit -uD; source <(ntrace completion zsh)"),
    "zsh-fpath": (
        "zsh -f",
        "ntrace completion zsh >$TMPDIR/_ntrace; fpath+=$TMPDIR; autoload compinit; compinit -uD",
    ),
    "fish": (
        "fish --no-config",
        "set fish_autosuggestion_enabled 0; ntrace completion fish | source",
    ),
}


@pytest.fixture
def cases(box):
    """{what is typed after `ntrace `: what Tab makes of its last word}"""
    (box / "bin").mkdir()
    (box / "bin/ntrace").symlink_to(NTRACE)
    (box / "example.nettrace").touch()
    box.env |= {"PATH": f"{box / 'bin'}:{box.env['PATH']}", "HOME": str(box.home)}
    for suffix in ".dll", ".runtimeconfig.json":
        shutil.copy(target()[1].with_suffix(suffix), box / f"Zq{box.home.name}{suffix}")
    pid = str(box.start(target()[0], f"Zq{box.home.name}.dll", "work").ready())
    for name in "nightly", "x $(touch hacked)":
        box.ntrace("collect", "--detach", "--session", name)
    return {
        "col": "collect",
        "--vers": "--version",
        "help sna": "snapshot",
        "completion po": "powershell",
        "collect --stop-on-fi": "--stop-on-file",
        "collect --stop-on-file --no-sus": "--no-suspend",
        "collect --dsrouter android-": "android-emu",
        "collect --profile gc-v": "gc-verbose",
        "collect -o exa": "example.nettrace",
        f"collect -p {pid}": pid,
        f"collect -n Zq{box.home.name[:-1]}": f"Zq{box.home.name}",
        "collect --once -- cat exa": "example.nettrace",
        "convert example.nettrace --format spe": "speedscope",
        "report --json exa": "example.nettrace",
        "stop nig": "nightly",
        "wait --qui": "--quiet",
    }


@pytest.mark.parametrize("shell", SHELLS)
def test_in_a_terminal(box, cases, shell):
    def tmux(*args):
        return box.run("tmux", "-f", "/dev/null", "-S", box.home / "tmux", *args).out

    def complete(typed, mark):
        tmux("send-keys", "C-u", f"ntrace {typed}", "Tab", f" {mark}")
        screen = until(lambda: mark in (shown := tmux("capture-pane", "-p")) and shown, mark)
        return screen.split(mark)[0].rsplit("ntrace " + typed[:3], 1)[1].strip()

    program, load = SHELLS[shell]
    tmux("new-session", "-d", "-x", "300", program)
    tmux("send-keys", f"{load}; printf 'load%s\\n' ed", "Enter")
    until(lambda: "loaded" in tmux("capture-pane", "-p"), "the shell")
    cases |= {
        "convert --format=spe": "--format=speedscope",
        "collect -- sha256s": "sha256sum",
        "collect --duration exa": "exa",
        "collect -- cat --stop-on-fi": "--stop-on-fi",
        "recor": "recor",
    }
    for number, (typed, word) in enumerate(cases.items()):
        line = typed[:3] + complete(typed, f"@{number}@")
        assert line.split()[-1].rstrip("=") == word, typed
    tmux("send-keys", "C-u", "ntrace stop x", "Tab", "Enter")
    until(lambda: len(box.ntrace("sessions", "--json").json) == 1, "the session to be stopped")
    assert not (box / "hacked").exists()


def test_powershell(box, cases):
    cases["stop x"] = "'x $(touch hacked)'"
    script = """
        ntrace completion PowerShell | Out-String | Invoke-Expression
        foreach ($typed in $env:CASES | ConvertFrom-Json) {
            $line = "ntrace $typed"
            (TabExpansion2 $line $line.Length).CompletionMatches[0].CompletionText
        }
    """
    pwsh = [PWSH, "-NoProfile", "-Command", script]
    lines = box.run(*pwsh, env={"CASES": json.dumps(list(cases))}).out.splitlines()
    assert [line.removeprefix("./") for line in lines] == list(cases.values())


def test_an_unknown_shell_is_refused(box):
    assert "bash|zsh|fish|powershell" in box.ntrace("completion", "csh", code=3).err
