"""dotnet-trace's command lines, with the name swapped."""

import json
import shlex
import socket

import pytest
from fake_runtime import FakeRuntime
from harness import DOTNET_TRACE, target
from oracle import judge
from recording import NUMBERS, Recording, read_summary, record_more, status
from workloads import workload

CLR = "Microsoft-Windows-DotNETRuntime"
CHOICES = [
    "",
    "--profile dotnet-common",
    "--profile DOTNET-sampled-thread-time,gc-verbose",
    "--profile gc-collect",
    "--profile gc-collect --rundown true",
    "--profile gc-collect,dotnet-sampled-thread-time",
    "--profile database",
    "--profile gc-verbose,dotnet-common --rundown false",
    "--providers A",
    "--providers=A:0xFF:Verbose,B:ff,C::2,D:::k=v --buffersize:64",
    "--providers A:FFFFFFFFFFFFFFFF:9:a=1;b=c:d",
    "--providers a:1:2,A:2:5,B:1:0,b:2:4",
    r"""--providers 'A:1:4:Spec="x;y=z\r\nw";Plain="quoted"'""",
    f"--providers {CLR}:0x1:5 --profile dotnet-common,dotnet-sampled-thread-time",
    f"--providers {CLR}:0x1:5 --clrevents jit",
    "--clrevents GC+Exception+managedheadcollect --clreventlevel Verbose",
    "--clrevents gchandle+assemblyloader+loader+jit+ngen+startenumeration+endenumeration+security"
    "+appdomainresourcemanagement+jittracing+interop+contention+threading+type+gcheapdump"
    "+jittedmethodiltonativemap+overrideandsuppressngenevents+gcsampledobjectallocationhigh"
    "+gcheapsurvivalandmovement+gcheapandtypenames+gcsampledobjectallocationlow+perftrack+stack"
    "+threadtransfer+debugger+monitoring+codesymbols+eventsource+compilation+compilationdiagnostic"
    "+methoddiagnostic+typediagnostic+jitinstrumentationdata+profiler+waithandle"
    "+allocationsampling --profile dotnet-sampled-thread-time",
]


class Brief(FakeRuntime):
    """Exits as soon as the user's session has begun."""

    def begin(self, session):
        super().begin(session)
        if session.is_users:
            self.send(session.stream, session.trace.rundown(Main=0x1000).end() and session.unsent())
            session.stream.shutdown(socket.SHUT_RDWR)


def request(box, *flags, tool=None, code=0):
    runtime = Brief(box.tmp / str(len(box.started)))
    flags = "collect", "-o", "t.nettrace", "--diagnostic-port", runtime.address, *flags
    front = box.run(tool, *flags) if tool else box.ntrace(*flags, code=code)
    [session] = runtime.users
    session.err = front.err
    return session


@pytest.mark.heavy
@pytest.mark.parametrize("flags", CHOICES, ids=[flags[:50] for flags in CHOICES])
def test_a_runtime_gets_what_dotnet_trace_would_send(box, flags):
    ours, theirs = (request(box, *shlex.split(flags), tool=tool) for tool in (None, DOTNET_TRACE))
    assert sorted(ours.providers) == sorted(theirs.providers)
    assert (ours.buffer_mb, ours.rundown, ours.stacks) == (
        theirs.buffer_mb,
        theirs.rundown,
        theirs.stacks,
    )


def test_the_older_cpu_sampling(box):
    assert request(box, "--profile", "CPU-Sampling").providers == [
        ("Microsoft-DotNETCore-SampleProfiler", 0xF00000000000, 4, ""),
        (CLR, 0x14C14FCCBD, 4, ""),
    ]
    assert "cpu-sampling" in box.ntrace("list-profiles").out


def test_a_value_with_an_equals_sign_or_a_quoted_comma(box):
    session = request(box, "--providers", 'A:1:4:Query=a=b;Metrics="x,y",B:2')
    assert session.providers == [("A", 1, 4, 'Query="a=b";Metrics=x,y'), ("B", 2, 4, "")]
    assert "fragment" not in session.err


@pytest.mark.parametrize(
    "stripped, warning",
    [("Metrics=x,y", "'y' is taken as a provider"), ("Spec=x;y", "'y' has no `=`")],
)
def test_the_shell_took_the_quotes_away(box, stripped, warning):
    assert warning in request(box, "--providers", f"A:1:4:{stripped}").err


def test_a_provider_that_sends_nothing(box):
    front = box.ntrace(
        "collect", "--providers", f"{NUMBERS},Target-Nubmers", "--", *target("flood", 5)
    )
    assert "'Target-Nubmers' sent no events" in front.err and f"'{NUMBERS}'" not in front.err


@pytest.mark.parametrize(
    "spelling",
    [
        "--buffersize 8 --rundown false",
        "--buffersize=8 --rundown=False",
        "--buffersize:8 --rundown:FALSE",
        "--buffersize 8mb --rundown false",
        "--buffersize 8 --buffering-mode DROP --rundown:false --resume-runtime --format NetTrace",
        "--buffering-mode 0 --buffersize 8 --duration 01:00 --show-child-io:false --rundown false",
    ],
)
def test_spellings(box, spelling):
    session = request(box, *spelling.split())
    assert (session.buffer_mb, session.rundown) == (8, 0)


def test_blocking_goes_to_a_runtime_that_knows_it(box):
    runtime = type("Next", (Brief,), {"newest": 6})(box / "fake")
    box.ntrace("collect", "--dport", f"socket://{runtime.address}", "--buffering-mode", "1")
    assert runtime.users[0].blocks == 1


RESPONSE = '# a comment\n\n--providers "A:1:5:k=größe x"   --buffersize\n  8\n@more.rsp\n'


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_response_files_as_editors_save_them(box, encoding, newline):
    (box / "my flags.rsp").write_text(RESPONSE, encoding=encoding, newline=newline)
    (box / "more.rsp").write_text("--rundown:false", encoding=encoding)
    session = request(box, "@my flags.rsp")
    assert (session.providers, session.buffer_mb, session.rundown) == (
        [("A", 1, 5, "k=größe x")],
        8,
        0,
    )


@pytest.mark.parametrize(
    "text, cause",
    [("@f", "nest"), ('\n-o "open', "line 2"), ("x " * 600_000, "1 MB"), ("\0", "not text")],
    ids=["itself", "quote", "large", "binary"],
)
def test_a_bad_response_file(box, text, cause):
    (box / "f").write_text(text)
    assert cause in box.ntrace("collect", "@f", code=3).err


@pytest.mark.parametrize(
    "line",
    [
        'A:1:5:k="x;y z";m=n',
        '"A:1:5:k="x;y z";m=n"',
        r'"A:1:5:k=\"x;y z\";m=n"',
        """'A:1:5:k="x;y z";m=n'""",
        """A:1:5:'k="x;y z";m=n'""",
    ],
)
@pytest.mark.parametrize("flag", ["--providers ", "--providers=", "--providers\r\n"])
def test_a_response_file_keeps_the_quotes_of_a_provider(box, flag, line):
    (box / "f").write_text(flag + line + " --buffersize 8")
    session = request(box, "@f")
    assert (session.providers, session.buffer_mb) == ([("A", 1, 5, 'k="x;y z";m=n')], 8)


def test_a_quoted_filter_reaches_the_runtime_whole(box):
    specs = 'FilterAndPayloadSpecs="Lab/One:-Id;N=Name"'
    (box / "f").write_text(f"--providers Microsoft-Diagnostics-DiagnosticSource:2:5:{specs}")
    box.ntrace("collect", "@f", "-o", "t.nettrace", "--", *workload("listener"))
    event = box.ntrace("events", "t.nettrace", "--event", "Event").json
    assert event["payload"]["Arguments"] == [
        {"Key": "Id", "Value": "1"},
        {"Key": "N", "Value": "n"},
    ]


@pytest.mark.parametrize("runtime", ["10", "11"])
def test_resume_runtime_false_leaves_it_waiting_and_unharmed(box, runtime):
    front = box.start_ntrace("collect", "--dport", "port", "--resume-runtime:false", "--session=s")
    front.expect("is listening")
    port = {"DOTNET_DiagnosticPorts": str(box / "port")}
    app = box.start(*target("spin", 1, runtime=runtime), env=port)
    while not status(box)["traces"]:
        assert app.poll() is None
    box.ntrace("stop")
    assert "process ended" not in front.finish().err
    assert app.out == "" and list(box.dir.iterdir()) == []
    box.ntrace("collect", "--dport", "port", "--once", "-o", "t.nettrace")
    assert "ready" in app.finish().out and judge(box / "t.nettrace")["dc_end_complete"]


@pytest.mark.parametrize("runtime", ["10", "8"])
@pytest.mark.parametrize("flags", ["--profile gc-collect", "--rundown false"])
def test_a_trace_with_no_use_for_names_does_not_pay_for_them(box, flags, runtime):
    run = Recording(box, "attach", *flags.split(), runtime=runtime)
    assert [path.name for path in box.dir.glob("t.nettrace.*")] == []
    [trace] = box.ntrace("stop", "--json").json["traces"]
    assert trace["status"] == "complete" and judge(run.trace)["opens"] and trace["bytes"] < 150_000


def test_format_writes_a_second_file_even_when_detached(box):
    box.ntrace(
        "collect",
        "--detach",
        "--session=s",
        "--format",
        "Speedscope",
        "-o",
        "t.nettrace",
        "--summary",
        "summary.json",
        "--",
        *target("work"),
    )
    record_more(box, 3000)
    box.ntrace("stop")
    assert read_summary(box)["traces"][0]["converted"] == str(box / "t.speedscope.json")
    assert json.loads((box / "t.speedscope.json").read_text())["profiles"]
