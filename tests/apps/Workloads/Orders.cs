using System.Diagnostics;
using System.Runtime.CompilerServices;

/// <summary>An endpoint that is quick, but for four ids that are each slow in another way, and one that hangs.</summary>
static class Orders
{
    const MethodImplOptions Visible = MethodImplOptions.NoInlining | MethodImplOptions.NoOptimization;

    static readonly TimeSpan Slow = TimeSpan.FromMilliseconds(700);
    static readonly object Ledger = new();

    public static async Task Get(HttpContext context)
    {
        switch ((string)context.Request.RouteValues["id"])
        {
            case "13":
                await AskSupplier();
                break;
            case "14":
                Reprice();
                break;
            case "15":
                ReadLedger();
                break;
            case "16":
                PrintLabel();
                break;
            case "99":
                await Task.Delay(Timeout.Infinite);
                break;
        }
        context.Response.ContentLength = 3;
        await context.Response.WriteAsync("ok\n");
    }

    static async Task AskSupplier() => await Task.Delay(Slow);

    [MethodImpl(Visible)]
    static void Reprice()
    {
        for (var clock = Stopwatch.StartNew(); clock.Elapsed < Slow;)
        {
            for (int i = 0; i < 100_000; i++)
            {
            }
        }
    }

    [MethodImpl(Visible)]
    static void PrintLabel() => Thread.Sleep(Slow);

    [MethodImpl(Visible)]
    static void ReadLedger()
    {
        var held = new ManualResetEventSlim();
        new Thread(() => Audit(held)).Start();
        held.Wait();
        lock (Ledger)
        {
        }
    }

    [MethodImpl(Visible)]
    static void Audit(ManualResetEventSlim held)
    {
        lock (Ledger)
        {
            // The pause starts only once the reader has stopped spinning and really waits.
            long contentions = Monitor.LockContentionCount;
            held.Set();
            while (Monitor.LockContentionCount == contentions)
            {
                Thread.Sleep(1);
            }
            Thread.Sleep(Slow);
        }
    }
}
