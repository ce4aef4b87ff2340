"""--dsrouter and TCP ports: a real runtime behind socat, with stand-ins for adb and iproxy."""

import os
import signal
import struct
import time

import pytest
from harness import NTRACE, alive, target, until
from oracle import assert_complete, assert_recovered, events_of
from phones import STANDINS, Network, await_work, printed_properties
from recording import assert_has_work

pytestmark = pytest.mark.untiered

APP = target("work", "end")
SETTINGS = {
    "android": ("127.0.0.1", "connect"),
    "android-emu": ("10.0.2.2", "connect"),
    "ios-sim": ("127.0.0.1", "listen"),
    "ios": ("127.0.0.1", "listen"),
}
REVERSE = ["reverse --list", "reverse --no-rebind tcp:9000 tcp:9001"]
REMOVE = ["reverse --remove tcp:9000"]


@pytest.fixture
def net(box):
    return Network(box)


def properties(address, mode, port="9000", suspend="true"):
    return {
        "DiagnosticAddress": address,
        "DiagnosticPort": port,
        "DiagnosticSuspend": suspend,
        "DiagnosticListenMode": mode,
    }


def await_ready(phone):
    """The app writes to the output of the command that deployed it, which has ended."""
    until(lambda: "ready" in phone.out, "the app")
    return int(phone.out.split("ready")[1].split()[0])


def adb_calls(box):
    return (box / "adb.calls").read_text().splitlines()


def has_tunnel(box, kind):
    if kind == "ios":
        return alive(int((box / "iproxy.pid").read_text()))
    return (box / "adb.reverse").exists()


def await_no_ntrace(box):
    until(lambda: all(words[:1] != [str(NTRACE)] for words in box.processes().values()))


@pytest.mark.parametrize("kind", SETTINGS)
def test_traces_an_app_built_as_it_says_from_its_start(box, net, kind):
    front = net.collect("--dsrouter", kind.upper())
    assert printed_properties(front) == properties(*SETTINGS[kind])
    app = await_ready(net.start("phone", *APP, env=printed_properties(front)))
    await_work(box, box / "t.nettrace")
    [trace] = box.ntrace("stop", "--json").json["traces"]
    if kind in ("android", "ios"):
        assert not has_tunnel(box, kind)
    front.finish()
    assert (trace["status"], trace["pid"]) == ("complete", app)
    assert_has_work(assert_complete(box / "t.nettrace"))
    events = events_of(box / "t.nettrace", "Microsoft-Windows-DotNETRuntime")
    assert any(event["payload"].get("MethodName") == "Main" for event in events)
    assert alive(app)
    assert "warning" not in front.err


@pytest.mark.parametrize("kind", ["android-emu", "ios"])
def test_resumes_an_app_that_was_waiting_before_it_started(box, net, kind):
    phone = net.start("phone", *target("spin", "50"), env=properties(*SETTINGS[kind])).finish()
    assert "ready" not in phone.out
    net.collect("--dsrouter", kind, "--once").finish()
    assert any("Program.Burn" in name for name in assert_complete(box / "t.nettrace")["methods"])


@pytest.mark.parametrize("kind", ["android", "ios-sim"])
def test_a_command_deploys_the_app_and_the_trace_outlasts_it(box, net, kind):
    front = net.collect("--dsrouter", kind, "--summary", "s.json", "--", "phone", *APP)
    front.ready()
    await_work(box, box / "t.nettrace")
    assert box.ntrace("stop", "--json").json["command_exit_code"] == 0
    front.finish()
    assert_has_work(assert_complete(box / "t.nettrace"))


def test_msbuild_sees_the_properties_and_is_not_traced(box, net):
    (box / "app.proj").write_text("<Project/>")
    wanted = properties("10.0.2.2", "connect", port="9100", suspend="false")
    ask = ["dotnet", "msbuild", f"-getProperty:{','.join(wanted)}"]
    options = ["--dsrouter", "android-emu", "--no-suspend", "--"]
    script = '"$@" && exit 7'
    front = net.collect(*options, "sh", "-c", script, "sh", *ask, env={"DiagnosticPort": "9100"})
    assert front.finish(7).json["Properties"] == wanted
    assert not list(box.dir.glob("*.nettrace"))


def test_a_failed_build_ends_the_session_with_its_code(box, net):
    front = net.collect("--dsrouter", "android", "--", "sh", "-c", "exit 5").finish(5)
    assert "no .NET process connected" in front.err
    assert adb_calls(box) == REVERSE + REMOVE


def test_a_missing_command_leaves_no_tunnel(box, net):
    net.collect("--dsrouter", "android", "--", "no-such-program").finish(127)
    assert adb_calls(box) == REVERSE + REMOVE


@pytest.mark.parametrize("kind", ["android", "ios"])
@pytest.mark.parametrize("ending", ["signal", "killed", "detached", "everyone", "recorder"])
def test_the_tunnel_outlasts_the_rundown_and_no_more(box, net, kind, ending):
    front = net.collect("--dsrouter", kind, *["--detach"] * (ending == "detached"))
    app = await_ready(net.start("phone", *APP, env=printed_properties(front)))
    assert has_tunnel(box, kind)
    ours = {w[1]: pid for pid, w in box.processes().items() if w[:1] == [str(NTRACE)]}
    if ending == "detached":
        front.finish()
        box.ntrace("stop")
    elif ending == "everyone":
        for role in "tunnel", "recorder":
            os.kill(ours[role], signal.SIGTERM)
    elif ending == "recorder":
        os.kill(ours["recorder"], signal.SIGKILL)
    else:
        front.send_signal(signal.SIGKILL if ending == "killed" else signal.SIGINT)
    await_no_ntrace(box)
    assert not has_tunnel(box, kind)
    assert alive(app)
    if ending != "recorder":
        assert_complete(box / "t.nettrace")


@pytest.mark.parametrize("kind", ["android-emu", "ios"])
def test_a_killed_app_keeps_its_names(box, net, kind):
    front = net.collect("--dsrouter", kind, *["--once"] * (kind != "ios"))
    app = await_ready(net.start("phone", *APP, env=printed_properties(front)))
    await_work(box, box / "t.nettrace")
    os.kill(app, signal.SIGKILL)
    front.finish()
    assert_has_work(assert_recovered(box / "t.nettrace"))


def test_waits_past_the_connect_timeout_but_not_past_the_duration(net):
    options = ["--connect-timeout", "1ms", "--duration", "300ms", "--strict"]
    front = net.collect("--dsrouter", "ios-sim", *options).finish(2)
    assert "stopping" in front.err and "no .NET process connected" in front.err


def test_uses_and_keeps_the_users_own_reverse(box, net):
    (box / "adb.reverse").write_text("UsbFfs tcp:9000 tcp:9001\r\n")
    net.collect("--dsrouter", "android", "--detach").finish()
    box.ntrace("stop")
    assert adb_calls(box) == ["reverse --list"]


def test_does_not_replace_another_reverse(box, net):
    (box / "adb.reverse").write_text("UsbFfs tcp:9000 tcp:8080\n")
    assert "cannot rebind" in net.collect("--dsrouter", "android").finish(1).err
    assert adb_calls(box) == REVERSE


@pytest.mark.parametrize("kind", ["android", "android-emu", "ios"])
def test_a_second_session_leaves_the_first_alone(box, net, kind):
    net.collect("--dsrouter", kind, "--detach").finish()
    assert "another program listens" in net.collect("--dsrouter", kind).finish(1).err
    assert kind == "android-emu" or has_tunnel(box, kind)
    assert not box.ntrace("stop", "--json").json["warnings"][1:]


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("echo '* daemon started'; echo 'adb: no devices' >&2; exit 1", "failed: adb: no devices"),
        ("echo 'adb: more than one device/emulator'; exit 1", "ANDROID_SERIAL"),
        ("exec sleep 600", "did not answer in"),
    ],
)
def test_names_what_is_wrong_with_adb(box, net, fault, message):
    (box / "adb.fault").write_text(fault)
    patience = "100ms" if "sleep" in fault else "1m"
    options = ["--dsrouter", "android", "--connect-timeout", patience, "--", "touch", "built"]
    assert message in net.collect(*options).finish(1).err
    assert not (box / "built").exists()
    assert box.ntrace("sessions", "--json").json == []


def test_ctrl_c_does_not_wait_for_a_hanging_adb(box, net):
    (box / "adb.fault").write_text("touch waiting; exec sleep 600")
    front = net.collect("--dsrouter", "android", "--connect-timeout", "1h")
    until((box / "waiting").exists)
    front.send_signal(signal.SIGINT)
    assert "stopped before" in front.finish(1).err
    await_no_ntrace(box)


def test_a_reverse_that_is_under_way_at_the_stop_is_removed(box, net):
    pause = '[ "$2" != --no-rebind ] || { touch waiting; until [ -e go ]; do sleep .01; done; }'
    (box / "adb.fault").write_text(pause)
    front = net.collect("--dsrouter", "android", "--connect-timeout", "1h")
    until((box / "waiting").exists)
    front.send_signal(signal.SIGINT)
    front.expect("stopping")
    (box / "go").touch()
    front.finish(1)
    assert adb_calls(box) == REVERSE + REMOVE


def test_an_unplugged_phone_draws_a_warning(box, net):
    net.collect("--dsrouter", "android", "--detach").finish()
    (box / "adb.fault").write_text("echo 'adb: no devices/emulators found'; exit 1")
    assert "--remove tcp:9000` failed: adb: no devices" in box.ntrace("stop").err


def test_the_end_of_iproxy_ends_the_wait(box, net):
    front = net.collect("--dsrouter", "ios", "--strict")
    printed_properties(front)
    os.kill(int((box / "iproxy.pid").read_text()), signal.SIGTERM)
    assert "`iproxy 9001:9000` failed" in front.finish(2).err


@pytest.mark.parametrize("variable", ["ANDROID_SDK_ROOT", "ANDROID_HOME"])
def test_finds_adb_in_the_sdk(box, net, variable):
    tools = box / "my sdk é/platform-tools"
    tools.mkdir(parents=True)
    (tools / "adb").symlink_to(STANDINS / "adb")
    env = {
        "PATH": os.environ["PATH"],
        "ANDROID_SDK_ROOT": str(box / "gone"),
        variable: str(tools.parent),
    }
    net.collect("--dsrouter", "android", "--", "false", env=env).finish(1)
    assert adb_calls(box) == REVERSE + REMOVE


@pytest.mark.parametrize(("kind", "hint"), [("android", "platform-tools"), ("ios", "libusbmuxd")])
def test_says_how_to_get_a_missing_tool(box, net, kind, hint):
    front = net.start("env", f"PATH={box.dir}", NTRACE, "collect", "--dsrouter", kind)
    assert hint in front.finish(1).err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--dsrouter", "windows"], "android|android-emu|ios-sim|ios"),
        (["--dsrouter", "ios", "-p", "1"], "one target"),
        (["--dsrouter", "ios", "--diagnostic-port", "tcp://localhost:9000"], "one target"),
        (["--dsrouter", "ios", "--no-children", "--", "true"], "--no-children"),
        (["--diagnostic-port", "tcp://0.0.0.0:9000"], "--allow-remote"),
        (["--diagnostic-port", "tcp://[::]:9000"], "--allow-remote"),
        (["--diagnostic-port", "tcp://192.0.2.1:9000,connect"], "--allow-remote"),
        (["--diagnostic-port", "tcp://phone.invalid:9000"], "HOST:PORT"),
        (["--diagnostic-port", "tcp://127.0.0.1"], "HOST:PORT"),
        (["--diagnostic-port", "tcp://127.0.0.1:65536"], "HOST:PORT"),
    ],
)
def test_refuses(net, options, message):
    """Nothing could leave this network even if it did not."""
    assert message in net.collect(*options).finish(3).err


@pytest.mark.parametrize(
    ("port", "app_mode"),
    [
        (["TCP://LocalHost:7000"], "connect"),
        (["tcp://127.0.0.1:7000, Connect"], "listen"),
        (["tcp://0.0.0.0:7000,listen", "--allow-remote"], "connect"),
    ],
)
def test_a_tcp_port_reaches_an_app_that_is_running(box, net, port, app_mode):
    await_ready(net.start("phone", *APP, env=properties("127.0.0.1", app_mode, "7000", "false")))
    front = net.collect("--diagnostic-port", *port)
    await_work(box, box / "t.nettrace")
    front.terminate()
    front.finish()
    assert_has_work(assert_complete(box / "t.nettrace"))


def test_a_tcp_port_takes_a_command_that_deploys(box, net):
    env = properties("127.0.0.1", "listen", "7000")
    port = ["--diagnostic-port", "tcp://127.0.0.1:7000,connect"]
    net.collect(*port, "--", "phone", *target("spin", "50"), env=env).finish()
    assert any("Program.Burn" in name for name in assert_complete(box / "t.nettrace")["methods"])


@pytest.mark.parametrize(("kind", "offset"), [("android-emu", 500_000), ("ios-sim", -20)])
def test_a_mark_is_placed_on_the_phones_clock(box, net, kind, offset):
    front = net.collect("--dsrouter", kind, "--session", "s")
    env = printed_properties(front)
    asked_after = time.monotonic()
    net.start("phone", "unshare", "--time", "--fork", f"--monotonic={offset}", *APP, env=env)
    front.expect("tracing")
    doubt = (time.monotonic() - asked_after) / 2
    time.sleep(doubt)  # so that a mark at the trace's start would be out of bounds
    before = time.monotonic()
    box.ntrace("mark", "s", "now")
    after = time.monotonic()
    box.ntrace("stop")
    [mark] = assert_complete(box / "t.nettrace")["marks"]
    start, frequency = struct.unpack_from("<QQ", (box / "t.nettrace").read_bytes(), 69)
    on_our_clock = start / frequency + mark["time_ms"] / 1000 - offset
    print(f"the mark lies {1000 * (on_our_clock - before):.1f} ms after `ntrace mark` was started")
    assert before - doubt <= on_our_clock <= after + doubt
