using System;
using System.Collections.Concurrent;
using System.Collections.Generic;
using System.Linq;
using System.Runtime.CompilerServices;
using System.Threading;
using System.Threading.Tasks;

/// <summary>Hangs that a report has to explain. Each lasts until the process is ended.</summary>
public static partial class Program
{
    static readonly TimeSpan ForEver = TimeSpan.FromMinutes(5);

    static Thread Background(ThreadStart work)
    {
        var thread = new Thread(work) { IsBackground = true };
        thread.Start();
        return thread;
    }

    /// <summary>Each call makes a lock of this kind, and returns what takes it.</summary>
    static Action NewLock(string kind)
    {
        switch (kind)
        {
            case "Monitor":
                var gate = new object();
                return () => Monitor.Enter(gate);
            case "Lock": // new in .NET 9
                var type = Type.GetType("System.Threading.Lock", true);
                return (Action)Delegate.CreateDelegate(typeof(Action), Activator.CreateInstance(type), "Enter");
            case "ReaderWriterLockSlim":
                return new ReaderWriterLockSlim().EnterWriteLock;
            case "ReaderWriterLock":
                var old = new ReaderWriterLock();
                return () => old.AcquireWriterLock(ForEver);
            case "SemaphoreSlim":
                return new SemaphoreSlim(1).Wait;
            case "SpinLock":
                var spin = new StrongBox<SpinLock>(new SpinLock(false));
                return () =>
                {
                    bool taken = false;
                    spin.Value.Enter(ref taken);
                };
            default:
                var mutex = new Mutex();
                return () => mutex.WaitOne();
        }
    }

    /// <summary>
    /// crowd KIND: two threads deadlock on locks of that kind, after eight workers have gone idle in
    /// different ways, and the pool and a timer have been used.
    /// </summary>
    public static int Crowd(string[] args)
    {
        Action first = NewLock(args[0]), second = NewLock(args[0]);
        var both = new Barrier(2);
        Task.Delay(1).Wait();
        foreach (var worker in Idlers.All)
        {
            Background(worker);
        }
        var debit = Background(() => Debit(first, second, both));
        Background(() => Credit(second, first, both));
        Ready();
        debit.Join(ForEver);
        return 0;
    }

    [MethodImpl(OwnFrame)]
    static void Debit(Action first, Action second, Barrier both)
    {
        first();
        both.SignalAndWait();
        second();
    }

    [MethodImpl(OwnFrame)]
    static void Credit(Action first, Action second, Barrier both)
    {
        first();
        both.SignalAndWait();
        second();
    }

    /// <summary>give-up: the main thread's wait for a Lock times out, and then it sleeps.</summary>
    public static int GiveUp(string[] args)
    {
        var type = Type.GetType("System.Threading.Lock", true);
        var gate = Activator.CreateInstance(type);
        var tryEnter = (Func<int, bool>)Delegate.CreateDelegate(typeof(Func<int, bool>), gate, "TryEnter");
        var taken = new ManualResetEvent(false);
        Background(() =>
        {
            tryEnter(0);
            taken.Set();
            Thread.Sleep(ForEver);
        });
        taken.WaitOne();
        tryEnter(50);
        Ready();
        Thread.Sleep(ForEver);
        return 0;
    }

    static class Idlers
    {
        public static readonly ThreadStart[] All = { Sleep, Event, SlimEvent, Queue, Pulse, Any, Countdown, Meet };

        [MethodImpl(OwnFrame)]
        static void Sleep() => Thread.Sleep(ForEver);

        [MethodImpl(OwnFrame)]
        static void Event() => new ManualResetEvent(false).WaitOne();

        [MethodImpl(OwnFrame)]
        static void SlimEvent() => new ManualResetEventSlim().Wait();

        [MethodImpl(OwnFrame)]
        static void Queue() => new BlockingCollection<int>().Take();

        [MethodImpl(OwnFrame)]
        static void Pulse()
        {
            var gate = new object();
            lock (gate)
            {
                Monitor.Wait(gate);
            }
        }

        [MethodImpl(OwnFrame)]
        static void Any() => WaitHandle.WaitAny(new WaitHandle[] { new AutoResetEvent(false) });

        [MethodImpl(OwnFrame)]
        static void Countdown() => new CountdownEvent(1).Wait();

        [MethodImpl(OwnFrame)]
        static void Meet() => new Barrier(2).SignalAndWait();
    }

    /// <summary>
    /// unanswered GetResult|Wait|Result|WaitAll|WaitAny [CALLS]: blocks in that way on three calls of a
    /// method that awaits for ever, after many awaits that finish.
    /// </summary>
    public static int Unanswered(string[] args)
    {
        Task<int> orders = FetchOrders(Number(args, 1, 3));
        var ways = new Dictionary<string, Action>
        {
            ["GetResult"] = () => orders.GetAwaiter().GetResult(),
            ["Wait"] = () => orders.Wait(),
            ["Result"] = () => GC.KeepAlive(orders.Result),
            ["WaitAll"] = () => Task.WaitAll(orders),
            ["WaitAny"] = () => Task.WaitAny(orders),
        };
        ways[args[0]]();
        return 0;
    }

    /// <summary>shout: throws and catches a long message, with controls that reverse text.</summary>
    public static int Shout(string[] args)
    {
        try
        {
            throw new FormatException("\u202Egnp.exe\u009B\u2066" + new string('x', 5000));
        }
        catch (FormatException)
        {
            return 0;
        }
    }

    static async Task<int> FetchOrders(int calls)
    {
        for (int i = 0; i < 20; i++)
        {
            await WarmUp();
        }
        var never = new TaskCompletionSource<int>();
        var replies = Enumerable.Range(0, calls).Select(_ => AwaitReply(never.Task)).ToArray();
        Ready();
        await Task.WhenAll(replies);
        return 0;
    }

    static async Task WarmUp() => await Task.Delay(1).ConfigureAwait(false);

    static async Task AwaitReply(Task reply) => await reply;
}
