using System.Buffers;
using System.Diagnostics;
using System.Diagnostics.Metrics;
using System.Diagnostics.Tracing;

/// <summary>Counters and instruments whose values are known. They last for two lines of input.</summary>
static class Counters
{
    public static void Run()
    {
        // .NET 8 deadlocks if the pool is first used while counters and instruments are turned on.
        ArrayPool<char>.Shared.Return(ArrayPool<char>.Shared.Rent(1));

        var clock = Stopwatch.StartNew();
        using var source = new EventSource("Lab");
        int polls = 0;
        using var rate = new IncrementingPollingCounter("ten-a-second", source, () =>
        {
            Interlocked.Increment(ref polls);
            return clock.Elapsed.TotalSeconds * 10;
        })
        {
            DisplayRateTimeScale = TimeSpan.FromMinutes(1),
            DisplayUnits = "orders",
        };
        using var latency = new EventCounter("latency", source) { DisplayUnits = "ms" };
        using var unused = new EventCounter("unused", source);

        using var meter = new Meter("Shop");
        meter.CreateObservableCounter("orders", () => clock.Elapsed.TotalSeconds * 10, "orders");
        meter.CreateObservableGauge("temperature", () => -4.5, "C");
        var sizes = meter.CreateHistogram<double>("size", "By");
        var queue = meter.CreateUpDownCounter<int>("queue");

        using var later = new Meter("Shop", "2.0");
        later.CreateObservableGauge("temperature", () => 100.0);
        var errors = meter.CreateCounter<int>("errors");
        queue.Add(10, new KeyValuePair<string, object>("till", "north"));

        Program.Ready();
        // Turning counters on empties them, and polls once. Only the second poll shows that it is over.
        SpinWait.SpinUntil(() => Volatile.Read(ref polls) > 1 && sizes.Enabled && queue.Enabled);
        for (int i = 0; i < 10; i++)
        {
            latency.WriteMetric(i < 9 ? 10 : 910);
            sizes.Record(i < 9 ? 10 : 910);
        }
        queue.Add(3, new KeyValuePair<string, object>("till", "north"));
        Console.WriteLine("measured");
        Console.ReadLine();
        errors.Add(90);
        Console.ReadLine();
    }
}
