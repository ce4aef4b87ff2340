"""The programs of tests/apps/Workloads, whose true cost is known. Its Program.cs lists them."""

import json
import subprocess

from harness import DOTNET, ROOT, TOOLS

WORKLOADS = ROOT / "out/dotnet/bin/Workloads/release/Workloads.dll"
ASPNET = {"8": TOOLS / "dotnet-aspnetcore-8.0.15/lib/dotnet/dotnet", "10": DOTNET["10"]}


def workload(*args, runtime="10"):
    return [ASPNET[runtime], WORKLOADS, *args]


def truth(process):
    """{"Type.Method": CPU seconds} of each part, as a program that has ended printed it."""
    return json.loads(process.expect(r'\{"parts".*\}')[0])["parts"]


def start_service(box, idle_threads=0, runtime="10"):
    """Returns the process, which ends when its stdin is closed, and its port."""
    service = box.start(*workload("service", idle_threads, runtime=runtime), stdin=subprocess.PIPE)
    service.ready()
    return service, int(service.expect(r"port (\d+)")[1])
