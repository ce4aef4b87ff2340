"""`--with requests`, on a service whose slow requests are planted."""

import pytest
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
