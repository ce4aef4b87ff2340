using Microsoft.Diagnostics.Symbols;
using Microsoft.Diagnostics.Tracing;
using Microsoft.Diagnostics.Tracing.Etlx;
using Microsoft.Diagnostics.Tracing.Stacks;
using Rows = System.Collections.Generic.Dictionary<string, double>;

/// <summary>The inclusive milliseconds of each row in the views of thread time.</summary>
record ThreadTime(Rows Sampled, Rows SampledAlone, Rows CpuSampleLeaves)
{
    public static ThreadTime Of(string path, string etlx)
    {
        using var log = new TraceLog(TraceLog.CreateFromEventPipeDataFile(path, etlx));
        var leaves = new Rows();
        foreach (var data in log.Events)
        {
            if (data is { ProviderName: "ntrace", EventName: "CpuSample" } && data.CallStack() is TraceCallStack stack)
            {
                string name = stack.CodeAddress.FullMethodName;
                leaves[name] = leaves.GetValueOrDefault(name) + Convert.ToDouble(data.PayloadByName("WeightNs")) / 1e6;
            }
        }
        return new(RowsOf(log, true), RowsOf(log, false), leaves);
    }

    static Rows RowsOf(TraceLog log, bool withEvents)
    {
        using var symbols = new SymbolReader(TextWriter.Null, "");
        var stacks = new MutableTraceEventStackSource(log) { OnlyManagedCodeStacks = true };
        var rows = new Rows();
        new SampleProfilerThreadTimeComputer(log, symbols) { IncludeEventSourceEvents = withEvents }.GenerateThreadTimeStacks(stacks);
        stacks.ForEach(sample =>
        {
            var names = new HashSet<string>();
            for (var at = sample.StackIndex; at != StackSourceCallStackIndex.Invalid; at = stacks.GetCallerIndex(at))
            {
                names.Add(stacks.GetFrameName(stacks.GetFrameIndex(at), false));
            }
            foreach (string name in names)
            {
                rows[name] = rows.GetValueOrDefault(name) + sample.Metric;
            }
        });
        return rows;
    }
}
