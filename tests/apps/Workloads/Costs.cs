using System.Diagnostics;
using System.Runtime.CompilerServices;
using System.Text.Json;

/// <summary>
/// A program that allocates, waits for a lock, throws and awaits, each from the two callers Heavy
/// and Light. It measures what each caller really cost, and prints that as JSON at the end.
/// </summary>
static class Costs
{
    const MethodImplOptions Visible = MethodImplOptions.NoInlining | MethodImplOptions.NoOptimization;

    static readonly Dictionary<string, Dictionary<string, double>> Truth = new();
    static readonly object Gate = new();
    static readonly SemaphoreSlim Asked = new(0), Held = new(0);
    static readonly Random Dice = new(0);
    static volatile object sink;

    public static void Run()
    {
        new Thread(KeepRefreshing) { IsBackground = true }.Start();
        Program.Ready();
        for (int round = 0; round < 4; round++)
        {
            Heavy();
            Light();
        }
        Serve().GetAwaiter().GetResult();
        Console.WriteLine(JsonSerializer.Serialize(new { costs = Truth }));
    }

    static void Note(string metric, string caller, double amount)
    {
        var callers = Truth.TryGetValue(metric, out var known) ? known : Truth[metric] = new();
        callers[caller] = callers.GetValueOrDefault(caller) + amount;
    }

    [MethodImpl(Visible)]
    static void Heavy() => Spend("Heavy", 3);

    [MethodImpl(Visible)]
    static void Light() => Spend("Light", 1);

    [MethodImpl(Visible)]
    static void Spend(string caller, int times)
    {
        for (int i = 0; i < times; i++)
        {
            Note("alloc", caller, Allocate());
            Note("lock", caller, ReadCache());
            Note("exception", caller, Fail());
        }
    }

    [MethodImpl(Visible)]
    static long Allocate()
    {
        long before = GC.GetAllocatedBytesForCurrentThread();
        for (int i = 0; i < 20_000; i++)
        {
            sink = new long[Dice.Next(100, 900)]; // allocates
        }
        return GC.GetAllocatedBytesForCurrentThread() - before;
    }

    [MethodImpl(Visible)]
    static double ReadCache()
    {
        Asked.Release();
        Held.Wait();
        long start = Stopwatch.GetTimestamp();
        lock (Gate) // contends
        {
            return Stopwatch.GetElapsedTime(start).TotalSeconds;
        }
    }

    static void KeepRefreshing()
    {
        while (true)
        {
            Asked.Wait();
            Refresh();
        }
    }

    /// <summary>The pause starts only once the reader has stopped spinning and really waits.</summary>
    [MethodImpl(Visible)]
    static void Refresh()
    {
        lock (Gate)
        {
            long contentions = Monitor.LockContentionCount;
            Held.Release();
            while (Monitor.LockContentionCount == contentions)
            {
                Thread.Sleep(1);
            }
            Thread.Sleep(60); // holds
        }
    }

    [MethodImpl(Visible)]
    static int Fail()
    {
        const int Times = 25;
        for (int i = 0; i < Times; i++)
        {
            try
            {
                try
                {
                    Parse();
                }
                catch (FormatException)
                {
                    throw;
                }
            }
            catch (FormatException)
            {
            }
        }
        return Times;
    }

    [MethodImpl(Visible)]
    static void Parse() => throw new FormatException("bad digit"); // throws

    static async Task Serve()
    {
        for (int round = 0; round < 4; round++)
        {
            await HeavyAsync();
            await LightAsync();
        }
        try
        {
            await PassOn(6);
        }
        catch (FormatException)
        {
            Note("exception", "Late", 1);
        }
        await Report();
    }

    static async Task HeavyAsync() => Note("await", "HeavyAsync", await Fetch(60));

    static async Task LightAsync() => Note("await", "LightAsync", await Fetch(20));

    /// <summary>At its second await, neither of its callers is on the stack.</summary>
    static async Task<double> Fetch(int milliseconds)
    {
        long start = Stopwatch.GetTimestamp();
        await Task.Delay(milliseconds / 2);
        await Task.Delay(2 * milliseconds); // awaits
        return Stopwatch.GetElapsedTime(start).TotalSeconds;
    }

    /// <summary>One exception, which each of the awaits throws again.</summary>
    static async Task PassOn(int awaits)
    {
        await (awaits > 1 ? PassOn(awaits - 1) : Late());
    }

    static async Task Late()
    {
        await Task.Delay(1);
        throw new FormatException("too late");
    }

    static async Task Report() => await Render();

    /// <summary>It works on a pool thread, after an await.</summary>
    static async Task Render()
    {
        await Task.Delay(20);
        Burn();
    }

    [MethodImpl(Visible)]
    static void Burn()
    {
        long sum = 0;
        for (int round = 0; round < 100; round++)
        {
            for (int i = 0; i < 900_000; i++) { sum += i ^ sum; } // burns most
            for (int i = 0; i < 100_000; i++) { sum -= i ^ sum; }
        }
        sink = sum;
    }

    /// <summary>Waits at the end of a short recursion, and then of one that the runtime cuts.</summary>
    [MethodImpl(Visible)]
    public static void Recurse()
    {
        Program.Ready();
        Descend(20);
        Descend(150);
    }

    [MethodImpl(Visible)]
    static void Descend(int depth)
    {
        if (depth > 0)
        {
            Descend(depth - 1);
        }
        else
        {
            Console.WriteLine("at the bottom");
            Console.ReadLine();
        }
    }
}
