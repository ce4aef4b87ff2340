using System.IO.Compression;
using System.Text.Json;
using Microsoft.Diagnostics.Tracing;
using Microsoft.Diagnostics.Tracing.Etlx;

/// <summary>
/// Answers each line of stdin, {"path": ...} and perhaps "provider" or "thread_time", with a line of JSON.
/// tests/e2e/oracle.py describes the answers.
/// </summary>
static class Oracle
{
    const string Runtime = "Microsoft-Windows-DotNETRuntime";
    const string Rundown = "Microsoft-Windows-DotNETRuntimeRundown";
    const string Sampler = "Microsoft-DotNETCore-SampleProfiler";

    static readonly JsonSerializerOptions Json = new()
    {
        PropertyNamingPolicy = JsonNamingPolicy.SnakeCaseLower,
        IncludeFields = true,
        NumberHandling = System.Text.Json.Serialization.JsonNumberHandling.AllowNamedFloatingPointLiterals,
    };

    record Request(string Path, string Provider, bool ThreadTime);

    record Mark(string Label, double TimeMs);

    record Event(string Name, int Id, double TimeMs, int Thread, Dictionary<string, object> Payload);

    class Samples
    {
        public long Self, Total;
    }

    class Verdict
    {
        public bool Opens, DcEndComplete, Sealed;
        public string Error;
        public long Events, EventsLost, Samples, GcStarts, Exceptions, TimeInversions;
        public double? NamedFrames, NamedLeaves;
        public int Pid;
        public DateTime Start;
        public Dictionary<string, long> Providers = [];
        public List<Mark> Marks = [];
        public Dictionary<string, Samples> Methods = [];
        public List<Event> Selected = [];
        public ThreadTime ThreadTime;
    }

    static void Main()
    {
        while (Console.ReadLine() is string line)
        {
            Console.WriteLine(JsonSerializer.Serialize(Judge(JsonSerializer.Deserialize<Request>(line, Json)), Json));
        }
    }

    static Verdict Judge(Request request)
    {
        var verdict = new Verdict();
        var scratch = Directory.CreateTempSubdirectory("oracle");
        try
        {
            string path = Unpacked(request.Path, scratch.FullName);
            ReadEvents(path, request.Provider, verdict);
            if (request.ThreadTime)
            {
                verdict.ThreadTime = ThreadTime.Of(path, Path.Combine(scratch.FullName, "trace.etlx"));
            }
            else if (verdict.Samples > 0 && request.Provider == null)
            {
                ReadStacks(path, Path.Combine(scratch.FullName, "trace.etlx"), verdict);
            }
            verdict.Opens = true;
        }
        catch (Exception error)
        {
            verdict.Error = error.ToString();
        }
        scratch.Delete(true);
        return verdict;
    }

    static string Unpacked(string path, string folder)
    {
        if (!path.EndsWith(".gz"))
        {
            return path;
        }
        using var packed = new GZipStream(File.OpenRead(path), CompressionMode.Decompress);
        using var plain = File.Create(Path.Combine(folder, "trace.nettrace"));
        packed.CopyTo(plain);
        return plain.Name;
    }

    static void ReadEvents(string path, string provider, Verdict verdict)
    {
        using var stream = new FileStream(path, FileMode.Open, FileAccess.Read, FileShare.ReadWrite);
        using var source = new EventPipeEventSource(stream);
        source.Clr.All += _ => { };
        new Microsoft.Diagnostics.Tracing.Parsers.Clr.ClrRundownTraceEventParser(source).All += _ => { };
        new Microsoft.Diagnostics.Tracing.EventPipe.SampleProfilerTraceEventParser(source).All += _ => { };
        source.Dynamic.All += _ => { };
        double previous = double.MinValue;
        source.AllEvents += data =>
        {
            verdict.TimeInversions += data.TimeStampRelativeMSec < previous ? 1 : 0;
            previous = data.TimeStampRelativeMSec;
            Count(data, verdict);
            if (data.ProviderName == provider)
            {
                var payload = data.PayloadNames.Distinct().ToDictionary(name => name, name => Plain(data.PayloadByName(name)));
                verdict.Selected.Add(new(data.EventName, (int)data.ID, data.TimeStampRelativeMSec, data.ThreadID, payload));
            }
        };
        source.Process();
        verdict.EventsLost = source.EventsLost;
        verdict.Start = source.SessionStartTime.ToUniversalTime();
    }

    static void Count(TraceEvent data, Verdict verdict)
    {
        verdict.Events++;
        verdict.Pid = data.ProcessID;
        verdict.Providers[data.ProviderName] = verdict.Providers.GetValueOrDefault(data.ProviderName) + 1;
        switch (data.ProviderName, (int)data.ID)
        {
            case (Sampler, 0): verdict.Samples++; break;
            case (Runtime, 1): verdict.GcStarts++; break;
            case (Runtime, 80): verdict.Exceptions++; break;
            case (Rundown, 146): verdict.DcEndComplete = true; break;
            case ("ntrace", _) when data.EventName == "Seal": verdict.Sealed = true; break;
            case ("ntrace", _) when data.EventName == "Mark":
                verdict.Marks.Add(new((string)data.PayloadByName("Label"), data.TimeStampRelativeMSec));
                break;
        }
    }

    static object Plain(object value) => value switch
    {
        null or string or bool or Guid or DateTime => value,
        Enum => Convert.ToInt64(value),
        IntPtr pointer => (long)pointer,
        IDictionary<string, object> members => members.ToDictionary(member => member.Key, member => Plain(member.Value)),
        Array elements => elements.Cast<object>().Select(Plain).ToList(),
        _ => value.GetType().IsPrimitive ? value : value.ToString(),
    };

    static void ReadStacks(string path, string etlx, Verdict verdict)
    {
        var options = new TraceLogOptions { ContinueOnError = false, ConversionLog = TextWriter.Null, MaxEventCount = int.MaxValue };
        using var log = new TraceLog(TraceLog.CreateFromEventPipeDataFile(path, etlx, options));
        var stacks = new Dictionary<CallStackIndex, long>();
        foreach (var data in log.Events)
        {
            if (data.ProviderName == Sampler && data.CallStackIndex() is var stack && stack != CallStackIndex.Invalid)
            {
                stacks[stack] = stacks.GetValueOrDefault(stack) + 1;
            }
        }
        long frames = 0, named = 0, leaves = 0, namedLeaves = 0;
        foreach (var (stack, samples) in stacks)
        {
            var names = new List<string>();
            for (var frame = log.CallStacks[stack]; frame != null; frame = frame.Caller)
            {
                names.Add(frame.CodeAddress.FullMethodName);
            }
            frames += samples * names.Count;
            named += samples * names.Count(name => name != "");
            leaves += samples;
            namedLeaves += names[0] != "" ? samples : 0;
            foreach (string name in names.Distinct().Where(name => name != ""))
            {
                verdict.Methods.TryAdd(name, new());
                verdict.Methods[name].Total += samples;
                verdict.Methods[name].Self += name == names[0] ? samples : 0;
            }
        }
        verdict.NamedFrames = frames > 0 ? (double)named / frames : null;
        verdict.NamedLeaves = leaves > 0 ? (double)namedLeaves / leaves : null;
    }
}
