"""`--with requests`, on a service whose slow requests are planted."""

import re
import socket

import pytest
from harness import until
from recording import record_more
from workloads import CAUSES, ask_for, start_service


@pytest.mark.parametrize("runtime", ["8", "10"])
def test_each_slow_request_gets_its_cause(box, runtime):
    service, port = start_service(box, runtime=runtime)
    ask_for(port, [1])
    flags = "--with", "requests", "--session", "s", "-o", "t.nettrace", "--detach"
    box.ntrace("collect", "-p", service.pid, *flags)
    ask_for(port, [*range(100, 200), *CAUSES, *range(200, 300)])
    record_more(box)
    box.ntrace("stop", "s")

    requests = box.ntrace("report", "t.nettrace", "--json").json["requests"]
    assert [(r["route"], r["count"]) for r in requests["routes"]] == [("GET /orders/{id}", 204)]
    slowest = {request["request"]: request for request in requests["slowest"]}
    for order, (kind, method) in CAUSES.items():
        request = slowest[f"GET /orders/{order}"]
        assert method in request["method"]
        assert request["spent_s"][kind] > 0
        assert request["mostly"] == max(request["spent_s"], key=request["spent_s"].get)
        assert sum(request["spent_s"].values()) == pytest.approx(request["duration_s"])
    assert "Audit" in slowest["GET /orders/15"]["holder"]
    assert "Orders.AskSupplier" in box.ntrace("report", "t.nettrace").out
    assert "hunter2".encode("utf-16-le") not in (box / "t.nettrace").read_bytes()


VISITOR = "127.0.0.77"


def hold_open(port, path, *headers):
    client = socket.create_connection(("127.0.0.1", port), source_address=(VISITOR, 0))
    lines = f"GET {path}?token=hunter2 HTTP/1.1", "Host: hunter2", *headers, "", ""
    client.sendall("\r\n".join(lines).encode())
    return client


UPGRADE = (
    "Connection: Upgrade",
    "Upgrade: websocket",
    "Sec-WebSocket-Version: 13",
    "Sec-WebSocket-Key: " + "A" * 22 + "==",
)


@pytest.mark.parametrize("runtime", ["8", "10"])
def test_streams_and_ignored_paths_are_not_slow_requests(box, runtime):
    service, port = start_service(box, runtime=runtime)

    def open_streams():
        streams = [hold_open(port, "/stream/ticks"), hold_open(port, "/stream/quiet")]
        streams.append(hold_open(port, "/stream/socket", *UPGRADE))
        assert [stream.recv(12)[9:] for stream in streams] == [b"200", b"200", b"101"]
        return streams

    def saved():
        return re.findall(r"saved (\S+) because of a request of 1.0s or more, GET (\S+)", front.err)

    def slowest(path):
        return [
            r["request"] for r in box.ntrace("report", path, "--json").json["requests"]["slowest"]
        ]

    clients = open_streams()  # from here on they are quick to answer
    flags = "--preset=service", "--snapshot-on=request=1s", "--snapshot-cooldown=0", "-o", "out/"
    flags += "--ignore-request", "stuck/By-Design/", "--ignore-request=/health", "--rotate-time=2s"
    front = box.start_ntrace("collect", "-p", service.pid, *flags)
    front.expect("tracing")
    ending = open_streams()
    clients += [*open_streams(), hold_open(port, "/stuck/by-design"), hold_open(port, "/half")]
    clients[-1].recv(1)
    for count, path in enumerate(["/stuck/for-ever", "/polling"], 1):
        clients.append(hold_open(port, path))
        until(lambda count=count: len(saved()) >= count, f"a snapshot of {path}")
    for client in *ending, clients[-3]:
        client.close()
    until(lambda: len(saved()) >= 3, "a snapshot of the response that was no stream after all")
    clients.append(hold_open(port, "/half"))
    until(lambda: len(saved()) >= 4, "a snapshot while the next such response is stalled")
    box.ntrace("stop")
    front.finish()

    assert [path for _, path in saved()] == ["/stuck/for-ever", "/polling", "/half", "/half"]
    assert slowest(saved()[0][0]) == ["GET /stuck/for-ever"]
    assert f"a read from a client of port {port}" in box.ntrace("report", saved()[0][0], "-v").out
    (box / "rotated").mkdir()
    for trace in (box / "out").iterdir():
        for private in "hunter2", VISITOR:
            assert private.encode("utf-16-le") not in trace.read_bytes()
        if "snapshot" not in trace.name:
            trace.rename(box / "rotated" / trace.name)
    assert sorted(slowest("rotated")) == ["GET /half"] * 2 + ["GET /polling", "GET /stuck/for-ever"]
    assert box.ntrace("report", "rotated", "--json").json["requests"]["streams"] == 6
    assert "6 streams" in box.ntrace("report", "rotated").out
