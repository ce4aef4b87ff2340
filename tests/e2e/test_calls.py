"""`--with calls`, on a service with EF Core, PostgreSQL and a second service behind it."""

import http.client
import socket

import pytest
from harness import DOTNET, NTRACE, until
from oracle import assert_complete
from shop import ORDERS, SHOP, get, line_of, start_shop

CROWD = 16  # the supplier answers none of them before all have asked
N_PLUS_ONE = 'FROM "Lines" AS l WHERE l."OrderId" = ?'


def place(row):
    return f"{row['source']['file'].rpartition('/')[2]}:{row['source']['line']}"


def calls_under(report, route):
    return [call for call in report["calls"] if call["route"] == route]


def has_text(trace, text):
    return text.encode("utf-16-le") in trace.read_bytes()


def assert_no_secret(folder):
    files = [path for path in folder.rglob("*") if path.is_file()]
    assert files
    for path in files:
        stored = path.read_bytes()
        for secret in "hunter2", "987654321":
            assert secret.encode() not in stored, path
            assert secret.encode("utf-16-le") not in stored, path


def starve(port):
    """Returns the connections, of which the kernel knows when their requests came."""
    crowd = [http.client.HTTPConnection("127.0.0.1", port) for _ in range(CROWD)]
    for client in crowd:
        client.request("GET", "/block")
    assert {client.getresponse().read() for client in crowd} == {b"all here"}
    return crowd


@pytest.mark.heavy
@pytest.mark.parametrize("runtime", ["8", "10"])
def test_one_report_has_the_line_of_each_trouble(box, database, runtime):
    collect = NTRACE, "collect", "--with=calls", "--calls-from=Shop.Cache", "-o", "t.nettrace", "--"
    env = {"DOTNET_PROCESSOR_COUNT": "2", "SHOP_WARMS_UP": "1"}
    shop, port = start_shop(box, database, *collect, runtime=runtime, env=env)
    get(port, "/customers/bob/total")  # it waits for a connection, and then has no line
    assert get(port, "/customers/ann/total") == str(ORDERS)
    get(port, "/price")
    for path in "/products/tea", "/products/coffee;session=hunter2", "/mistake", "/handled":
        get(port, path)
    get(port, "/orders/7/quote?ms=1")
    get(port, "/orders/8/quote?ms=1000")
    crowd = starve(port)
    assert get(port, "/cached") == "heard"
    until(lambda: has_text(box / "t.nettrace", "Shop.Cache\0nt.Name"), "the last request")
    for client in crowd:
        client.close()
    shop.stdin.close()
    shop.finish()

    assert assert_complete(box / "t.nettrace")["providers"]["Npgsql.Sql"] > 2 * ORDERS
    report = box.ntrace("report", "t.nettrace", "--json").json
    # EF Core and Npgsql both tell of each of these.
    total = {place(call): call for call in calls_under(report, "GET /customers/{name}/total")}
    assert {line: call["count"] for line, call in total.items()} == {
        line_of("the orders"): 2,
        line_of("N+1"): ORDERS,
    }
    assert total[line_of("N+1")]["shape"].endswith(N_PLUS_ONE)
    assert [call["inferred"] for call in total.values() if call["count"] == ORDERS] == [0]
    slow, *quick = calls_under(report, "GET /orders/{id}/quote")
    assert (place(slow), slow["count"], slow["kind"]) == (line_of("the slow call"), 2, "http")
    assert slow["shape"].endswith("/shipping/{id}")
    assert slow["longest_s"] > 0.99
    assert [call["count"] for call in quick] == [2, 2]
    [product] = calls_under(report, "GET /products/{slug}")
    assert (product["shape"], product["count"]) == ("SELECT ? || ? WHERE ? IN (?)", 2)
    assert (place(product), product["untimed"]) == (line_of("without EF Core"), 0)
    [mistake] = calls_under(report, "GET /mistake")
    assert (place(mistake), mistake["count"], mistake["failed"]) == (line_of("fails"), 1, 1)
    [handled] = (call for call in calls_under(report, "GET /handled") if "/tax" in call["shape"])
    assert place(handled) == line_of("through a handler")
    assert [call["count"] for call in calls_under(report, "GET /block")] == [CROWD]
    assert place(report["starvation"]) == line_of("starves the pool")
    [block] = (route for route in report["requests"]["routes"] if route["route"] == "GET /block")
    assert 0 < block["longest_queued_s"] < report["duration_s"]
    [cached] = calls_under(report, "GET /cached")
    assert (cached["shape"], cached["kind"], cached["unfinished"]) == (
        "Shop.Cache Get",
        "activity",
        0,
    )
    assert place(cached) == line_of("an activity")
    [quote] = (r for r in report["requests"]["slowest"] if r["request"] == "GET /orders/8/quote")
    assert 0.99 < quote["in_calls_s"] <= quote["duration_s"]
    assert [call["count"] for call in quote["calls"]] == [1, 1, 1]

    text = " ".join(box.ntrace("report", "t.nettrace").out.split())
    assert f"{ORDERS} × SELECT ... {N_PLUS_ONE} from Orders.Total" in text
    for trouble in "N+1", "the slow call":
        assert f"at {line_of(trouble)}, under GET" in text
    assert f"blocked in Orders.Block at {line_of('starves the pool')}" in text
    assert f"Prices.Interest at {line_of('the inlined hot method')} [inlined]" in text
    startup = text.partition("until the server was ready")[2].partition("By kind")[0]
    assert f"at {line_of('the slow start')} in Microsoft.EntityFrameworkCore" in startup
    box.ntrace("report", "t.nettrace", "--html", "page.html")
    assert has_text(box / "t.nettrace", "Npgsql.PostgresException\x0022P02: ...\0")
    assert "SELECT ? || ? WHERE ? IN (?)" in (box / "page.html").read_text()
    assert_no_secret(box.home)


def test_a_service_is_left_as_it_was_and_its_values_reach_no_file(box, database):
    shop, port = start_shop(box, database)
    headers = get(port, "/headers")
    flags = "--preset=service", "--with=calls", "--snapshot-on=request=1s", "--session=s"
    front = box.start_ntrace("collect", "-p", shop.pid, *flags, "-o", "before/")
    front.expect("tracing")
    assert get(port, "/headers") == headers == "Host"
    assert get(port, "/cached") == "unheard"
    waiting = socket.create_connection(("127.0.0.1", port))
    waiting.sendall(b"GET /orders/7/quote?ms=600000 HTTP/1.1\r\nHost: shop\r\n\r\n")
    snapshot = front.expect(r"saved (\S+)")[1]
    for path in "/products/tea", "/mistake", "/customers/bob/total", "/together":
        get(port, path)
    until(lambda: any(has_text(f, "AS upper") for f in box.dir.glob("*/*.nettrace")), "the calls")
    assert_no_secret(box.home)
    box.ntrace("stop", "s")
    front.finish()
    box.ntrace("collect", "-p", shop.pid, *flags[:2], "--detach", "-o", "after/")
    get(port, "/customers/ann/total")
    box.ntrace("stop")
    assert_no_secret(box.home)

    saved = box.ntrace("report", snapshot, "--json").json
    # A request may end long before it is saved, so it is inspected as soon as it is slow.
    assert saved["inspection"]["time_s"] <= saved["trigger"]["time_s"]
    [request] = (r for r in saved["requests"]["slowest"] if not r["finished"])
    assert (place(request["calls"][0]), request["calls"][0]["unfinished"]) == (
        line_of("the slow call"),
        1,
    )
    chains = " ".join(saved["inspection"]["text"])
    assert "Orders.Quote (Orders.cs:" in chains
    assert "HttpClient.GetStringAsyncCore → a read from 127.0.0.1:" in chains
    [before] = (path for path in (box / "before").iterdir() if "snapshot" not in path.name)
    report = box.ntrace("report", before, "--json").json
    # The recording has awaits, which name the line of a call that waited for a connection.
    together = calls_under(report, "GET /together")
    assert [(call["count"], call["untimed"]) for call in together] == [(1, 1)] * 2
    assert all("Together" in call["method"] for call in together)
    diff = box.ntrace("diff", before, "after", "--json").json
    grown = diff["call_counts"][0]
    assert (grown["before"], grown["after"], grown["verdict"]) == (0, ORDERS, "grew")
    assert grown["name"].endswith(N_PLUS_ONE + ", under GET /customers/{name}/total")


def test_a_call_belongs_to_the_test_that_was_running(box):
    flags = "--with=tests", "--calls-from=Shop.Cache", "-o", "t.nettrace"
    box.ntrace("collect", *flags, "--", DOTNET["10"], SHOP, "case")
    calls = box.ntrace("report", "t.nettrace", "--json").json["calls"]
    assert {call["test"]: call["count"] for call in calls} == {"Cases.Pays": 1, None: 1}
    refused = box.ntrace("collect", "--calls-from=*", "--", "true", code=None)
    assert refused.returncode
    assert "is not the name of one ActivitySource" in refused.err
