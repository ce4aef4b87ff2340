using System;
using System.Diagnostics;
using System.Diagnostics.Tracing;
using System.Linq;
using System.Linq.Expressions;
using System.Runtime.CompilerServices;
using System.Threading;

/// <summary>Scenarios whose traces are read, by the tests of the reports and by the benchmark.</summary>
public static partial class Program
{
    const MethodImplOptions OwnFrame = MethodImplOptions.NoInlining | MethodImplOptions.NoOptimization;

    static void OnThreads(int count, Action<int> work)
    {
        var threads = Enumerable.Range(0, count).Select(i => new Thread(() => work(i))).ToList();
        threads.ForEach(thread => thread.Start());
        threads.ForEach(thread => thread.Join());
    }

    /// <summary>sleepers THREADS: shallow stacks that hardly change, until the process is ended.</summary>
    public static int Sleepers(string[] args)
    {
        Ready();
        OnThreads(Number(args, 0, 200), _ =>
        {
            for (var clock = Stopwatch.StartNew(); clock.Elapsed.TotalMinutes < 30;)
            {
                Doze(1000);
            }
        });
        return 0;
    }

    [MethodImpl(OwnFrame)]
    static void Doze(int milliseconds) => Thread.Sleep(milliseconds);

    /// <summary>wander THREADS MILLISECONDS: deep stacks that differ in nearly every sample.</summary>
    public static int Wander(string[] args)
    {
        Ready();
        OnThreads(Number(args, 0, 8), seed =>
        {
            var random = new Random(seed);
            for (var clock = Stopwatch.StartNew(); clock.ElapsedMilliseconds < Number(args, 1, 1000);)
            {
                Walker.Step(random, random.Next(10, 40));
            }
        });
        return 0;
    }

    static class Walker
    {
        static readonly Action<Random, int>[] Turns = { North, East, South, West };

        [MethodImpl(OwnFrame)]
        public static void Step(Random random, int left)
        {
            if (left > 0)
            {
                Turns[random.Next(Turns.Length)](random, left - 1);
            }
            else
            {
                Thread.Sleep(1);
            }
        }

        [MethodImpl(OwnFrame)]
        static void North(Random random, int left) => Step(random, left);

        [MethodImpl(OwnFrame)]
        static void East(Random random, int left) => Step(random, left);

        [MethodImpl(OwnFrame)]
        static void South(Random random, int left) => Step(random, left);

        [MethodImpl(OwnFrame)]
        static void West(Random random, int left) => Step(random, left);
    }

    /// <summary>
    /// awkward MILLISECONDS: one thread sleeps, one spins, one sleeps 150 calls deep, and one sleeps in
    /// methods whose names would break careless HTML, JSON, Markdown or terminal output.
    /// </summary>
    public static int Awkward(string[] args)
    {
        int milliseconds = Number(args, 0, 500);
        Action oddlyNamed = () => Doze(milliseconds);
        foreach (var name in new[] { "</script><b>", "say \"hi\" \\ Grüße 世界 😀", "a;b|c`d\n\u001b[31m" })
        {
            oddlyNamed = Named(name, oddlyNamed);
        }
        var work = new[]
        {
            () => Doze(milliseconds), () => ProcessOrders(milliseconds), () => Descend(150, milliseconds), oddlyNamed,
        };
        Ready();
        OnThreads(work.Length, i => work[i]());
        return 0;
    }

    /// <summary>The second call keeps the first from becoming a jump, which would leave no frame.</summary>
    static Action Named(string name, Action inner)
    {
        Action nothing = () => { };
        var calls = new[] { inner, nothing }.Select(action => Expression.Invoke(Expression.Constant(action)));
        return Expression.Lambda<Action>(Expression.Block(calls), name, null).Compile();
    }

    [MethodImpl(OwnFrame)]
    static void ProcessOrders(int milliseconds) => Burn(milliseconds);

    [MethodImpl(OwnFrame)]
    static void Descend(int depth, int milliseconds)
    {
        if (depth > 0)
        {
            Descend(depth - 1, milliseconds);
        }
        else
        {
            Doze(milliseconds);
        }
    }

    /// <summary>deadlock: never gets past its start-up, with three more threads stuck behind it.</summary>
    public static int Deadlock(string[] args)
    {
        var settings = new object();
        lock (settings)
        {
            for (int i = 0; i < 3; i++)
            {
                new Thread(() => ReadSettings(settings)).Start();
            }
            ConnectToDatabase();
        }
        return 0;
    }

    [MethodImpl(OwnFrame)]
    static void ReadSettings(object settings) => Monitor.Enter(settings);

    [MethodImpl(OwnFrame)]
    static void ConnectToDatabase()
    {
        Ready();
        new ManualResetEvent(false).WaitOne(TimeSpan.FromMinutes(5));
    }

    /// <summary>
    /// eventful MILLISECONDS: three collections, five exceptions of two types, a contended lock, large
    /// arrays and an event of its own, then a sleep.
    /// </summary>
    public static int Eventful(string[] args)
    {
        Ready();
        for (int i = 0; i < 5; i++)
        {
            try
            {
                throw i < 3 ? new TimeoutException("no \"answer\"") : (Exception)new FormatException("bad");
            }
            catch (Exception)
            {
                GC.KeepAlive(new decimal[20000]);
            }
        }
        for (int generation = 0; generation < 3; generation++)
        {
            GC.Collect(generation);
        }
        var gate = new object();
        using (var both = new Barrier(2))
        {
            OnThreads(2, _ =>
            {
                both.SignalAndWait();
                HoldGate(gate);
            });
        }
        OrderEvents.Log.Placed(7, "Grüße \"x\"\n", 2.5, true);
        Doze(Number(args, 0, 0));
        return 0;
    }

    [MethodImpl(OwnFrame)]
    static void HoldGate(object gate)
    {
        lock (gate)
        {
            Thread.Sleep(300);
        }
    }

    [EventSource(Name = "Target-Orders")]
    sealed class OrderEvents : EventSource
    {
        public static readonly OrderEvents Log = new OrderEvents();

        [Event(1)]
        public void Placed(int id, string customer, double price, bool paid) =>
            WriteEvent(1, id, customer, price, paid);
    }
}
