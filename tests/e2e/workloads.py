"""The programs of tests/apps/Workloads, whose true cost is known. Its Program.cs lists them."""

import http.client
import json
import subprocess

from harness import DOTNET, ROOT

WORKLOADS = ROOT / "out/dotnet/bin/Workloads/release/Workloads.dll"
ASPNET = {version: DOTNET[version] for version in ("8", "10", "11")}

# The orders that the service is slow for: how the time is spent, and in which method.
CAUSES = {
    13: ("awaits", "AskSupplier"),
    14: ("cpu", "Reprice"),
    15: ("locks", "ReadLedger"),
    16: ("blocked", "PrintLabel"),
}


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


def ask_for(port, orders):
    """Each request has the secret "hunter2" in its query string and in a header."""
    connection = http.client.HTTPConnection("127.0.0.1", port)
    for order in orders:
        connection.request("GET", f"/orders/{order}?token=hunter2", headers={"X-Key": "hunter2"})
        assert connection.getresponse().read() == b"ok\n"
    connection.close()
