"""Runs ntrace.exe and .NET for Windows: under Wine, or on Windows itself."""

import json
import os
import subprocess
from pathlib import Path

from harness import DOTNET, NTRACE, ROOT, TARGET, TOOLS, Sandbox

NATIVE = os.name == "nt"
if NATIVE:
    WINE = []
    EXE = NTRACE
    WINCTL = NTRACE.parent / "tests/platforms/winctl.exe"
    RUNTIMES = {"8": DOTNET["8"].with_suffix(".exe"), "10": DOTNET["10"]}
else:
    WINE = ["env", f"LD_PRELOAD={ROOT}/out/release/tests/libwhole_writes.so", "wine"]
    EXE = ROOT / "out/windows-x64/ntrace.exe"
    WINCTL = ROOT / "out/windows-x64/tests/platforms/winctl.exe"
    RUNTIMES = {
        "8": TOOLS / "dotnet-windows-8.0.31/dotnet.exe",
        "10": TOOLS / "dotnet-windows-10.0.0/dotnet.exe",
    }
WINHOST = WINCTL.with_name("winhost.exe")
CTRL_C, CTRL_BREAK, CLOSE = 0, 1, 2
ENDED_BY_CTRL_C = 0xC000013A if NATIVE else 0


def dos(path):
    """`path` as a Windows program knows it."""
    return str(path.absolute()) if NATIVE else "Z:" + str(path).replace("/", "\\")


def target(*args, runtime="10"):
    return [dos(RUNTIMES[runtime]), dos(TARGET), *args]


def sparing_wine(args):
    """Each interrupt is heavy work for Wine's server, so there a test must ask for CPU samples."""
    if NATIVE or args[:1] != ("collect",) or any("--cpu-" in str(arg) for arg in args):
        return args
    return "collect", "--cpu-samples=off", *args[1:]


class WindowsSandbox(Sandbox):
    def __init__(self):
        super().__init__()
        assert NATIVE or "WINEPREFIX" in self.env, "run these through scripts/test-platforms"
        self.env["NTRACE_STATE_DIR"] = dos(self.state)
        self.env.pop("DOTNET_ROOT", None)

    def start(self, *command, **options):
        if NATIVE:  # as under Wine, and so that no event reaches the console of the tests
            options["creationflags"] = subprocess.CREATE_NO_WINDOW
        return super().start(*WINE, *command, **options)

    def start_ntrace(self, *args, **options):
        return self.start(EXE, *sparing_wine(args), **options)

    def start_front(self, *args, **options):
        """Starts `ntrace collect` into t.nettrace; `windows_pid` is its id on Windows."""
        flags = ["-o", "t.nettrace", "--summary", "summary.json", "--session", "s"]
        words = sparing_wine(("collect", *flags, *args))
        front = self.start(WINCTL, "parent", dos(EXE), *words, **options)
        front.windows_pid = int(front.expect(r"pid (\d+)\r?\n")[1])
        return front

    def winctl(self, *args):
        return self.run(WINCTL, *args)

    def summary(self):
        return json.loads((self / "summary.json").read_bytes())

    def local(self, path):
        """The file that ntrace.exe calls `path`."""
        return Path(path if NATIVE else path.removeprefix("Z:").replace("\\", "/"))
