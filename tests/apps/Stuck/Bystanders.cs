using System.Threading.Channels;

/// <summary>What any program has going on beside its hang. All of this file is innocent.</summary>
static class Bystanders
{
    static readonly object cache = new(), statistics = new();
    static readonly Channel<string> log = Channel.CreateUnbounded<string>();
    static object[] ballast;

    public static void Begin()
    {
        // Once this is dropped, compaction moves whatever the case has allocated after it.
        ballast = [.. Enumerable.Range(0, 1000).Select(_ => new byte[100])];
        Keep(Heartbeat());
        Keep(WriteLog());
        Spawn(Doze);
        Spawn(Refresh);
        Spawn(Refresh);
    }

    public static void CompactOnRequest()
    {
        while (Console.ReadLine() != null) // BYSTANDER
        {
            ballast = null;
            for (int i = 0; i < 2; i++)
                GC.Collect(2, GCCollectionMode.Forced, blocking: true, compacting: true);
            Console.WriteLine("compacted");
        }
    }

    static async Task Heartbeat()
    {
        while (true)
        {
            await Task.Delay(700); // BYSTANDER
            log.Writer.TryWrite("alive");
        }
    }

    static async Task WriteLog()
    {
        await foreach (var line in log.Reader.ReadAllAsync()) // BYSTANDER
            TextWriter.Null.WriteLine(line);
    }

    static void Doze() => Thread.Sleep(Hour); // BYSTANDER

    /// <summary>Two threads take turns, so one nearly always waits for the other.</summary>
    static void Refresh()
    {
        while (true)
            lock (cache) // BYSTANDER
                lock (statistics)
                    Thread.Sleep(900); // BYSTANDER
    }
}
