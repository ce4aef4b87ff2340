"""A warning gives the true cause, and proposes only what can help."""

import json
import shutil

import pytest
from fake_runtime import FakeRuntime
from harness import TARGET, target, until
from oracle import assert_complete
from recording import NUMBERS, record_more

from nettrace import RUNTIME, pack, utf16

ALL = "FFFFFFFFFFFFFFFF:5"


def warnings(box, providers, command):
    front = box.ntrace("collect", "--providers", providers, "-o", "t.nettrace", "--", *command)
    return [line for line in front.err.splitlines() if "warning" in line]


@pytest.mark.parametrize("suffix", ["", f":{ALL}"])
def test_a_program_without_event_sources(box, suffix):
    shutil.copy(TARGET, box.dir)
    config = TARGET.with_suffix(".runtimeconfig.json")
    options = json.loads(config.read_text())
    switches = options["runtimeOptions"].setdefault("configProperties", {})
    switches["System.Diagnostics.Tracing.EventSource.IsSupported"] = False
    (box / config.name).write_text(json.dumps(options))
    [said] = warnings(box, NUMBERS + suffix, ["dotnet", TARGET.name, "flood", 5])
    assert "EventSourceSupport=false" in said
    assert (ALL in said) == (not suffix)


@pytest.mark.parametrize(
    "provider, advice",
    [("System.Runtime", "--with counters"), ("System.Diagnostics.Metrics", "Metrics=NAME")],
)
def test_counters_that_were_not_asked_for(box, provider, advice):
    [said] = warnings(box, provider, target("exit"))
    assert advice in said and ALL not in said


def test_json_tells_none_from_not_recorded_without_samples_too(box):
    box.ntrace("collect", "--profile=gc-collect", "--with=locks", "-o", "t", "--", *target("exit"))
    recorded = box.ntrace("report", "t", "--json").json["recorded"]
    assert (recorded["locks"], recorded["awaits"], recorded["samples"]) == (True, False, False)


def test_a_keyword_that_has_no_events_draws_no_warning(box):
    assert warnings(box, "System.Threading.Tasks.TplEventSource:0x80", target("exit")) == []


def test_an_attach_that_the_duration_cuts_short_gives_its_cause(box):
    app = box.start(*target("work", "end"), env={"DOTNET_EnableDiagnostics": "0"})
    said = box.ntrace("collect", "-p", app.ready(), "--duration=200ms", code=None).err
    assert "DOTNET_EnableDiagnostics" in said and "stopped before" not in said

    said = box.ntrace("collect", "--dport", "gone,connect", "--duration=200ms", code=None).err
    assert "error: the runtime at " in said and "stopped before" not in said


@pytest.mark.parametrize("command_set, cause", [(1, "[createdump]"), (2, "64 sessions")])
def test_a_general_failure_is_explained_by_what_was_asked(box, command_set, cause):
    class Failing(FakeRuntime):
        def command(self, client, group, number, payload):
            if group == command_set:
                self.reply(client, pack("I", 0x80004005), failed=True)
            else:
                super().command(client, group, number, payload)

        def begin(self, session):
            session.trace.event(RUNTIME, 80, utf16("Oops", "") + pack("QIHH", 0, 0, 0x10, 0))
            super().begin(session)

    front = box.start_ntrace(
        "collect", "--dport", Failing(box / "f").address, "--dump-on=exception"
    )
    line = front.expect(r".*(?:error|not written).*\n")[0]
    assert [words for words in ("[createdump]", "64 sessions") if words in line] == [cause]


def attach_and_stop(box, pid):
    front = box.start_ntrace("collect", "-p", pid, "--session=s", "-o", "t.nettrace")
    front.expect("tracing Target")
    record_more(box)
    box.ntrace("stop")
    front.finish()
    assert_complete(box / "t.nettrace")


def test_the_id_of_a_router_means_the_runtime_behind_it(box):
    """socat stands in for dotnet-dsrouter, with its name and the name of its socket."""
    pid = box.start(*target("work", "end")).ready()
    [socket] = box.tmp.glob(f"dotnet-diagnostic-{pid}-*")
    listen = "UNIX-LISTEN:$TMPDIR/dotnet-diagnostic-dsrouter-$$-1-socket,fork"
    router = box.start("bash", "-c", f"exec -a dotnet-dsrouter socat {listen} UNIX:{socket}")
    until(lambda: list(box.tmp.glob("*dsrouter*")), "the router")
    attach_and_stop(box, router.pid)


def test_a_target_in_another_time_namespace(box):
    """The name of its socket has its start time, as its own clock shows it."""
    app = box.start("unshare", "-rTf", "--boottime=1000", *target("work", "end"))
    attach_and_stop(box, app.ready())
