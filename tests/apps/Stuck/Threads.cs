using System.Collections.Concurrent;
using System.Net.Sockets;
using System.Runtime.CompilerServices;

[Fresh(Cycle.Yes, "Account")]
static class TwoMonitors
{
    sealed class Account { public int Balance; }

    static readonly Account savings = new(), current = new();
    static readonly Barrier both = new(2);

    static void Save()
    {
        lock (current)
        {
            both.SignalAndWait();
            lock (savings) // CAUSE
                savings.Balance++;
        }
    }

    public static void Run()
    {
        Spawn(Save);
        lock (savings)
        {
            both.SignalAndWait();
            lock (current) // CAUSE
                current.Balance++;
        }
    }
}

[Fresh(Cycle.Yes, AnyLock, Compact = true)]
static class ThreeMonitors
{
    static Thread last;
    static readonly Barrier all = new(3);

    static void Holding(object held, Action next)
    {
        lock (held)
        {
            all.SignalAndWait();
            next();
        }
    }

    public static void Run()
    {
        List<int> cart = [];
        Dictionary<string, int> stock = [];
        Spawn(() => Holding(cart, () => { lock (stock) { } })); // CAUSE
        Spawn(() => Holding(stock, () => { lock (typeof(ThreeMonitors)) { } })); // CAUSE
        last = Spawn(() => Holding(typeof(ThreeMonitors), () => { lock (cart) { } })); // CAUSE
        last.Join(); // STUCK
    }
}

/// <summary>Both locks have been hashed and fought over, and one is held twice.</summary>
[Fresh(Cycle.Timed, "Shelf", Compact = true)]
static class ContendedBefore
{
    sealed class Shelf;

    static void Contend(Shelf shelf)
    {
        Thread rival;
        lock (shelf)
            UntilAsleep(rival = Spawn(() => { lock (shelf) shelf.GetHashCode(); }));
        rival.Join();
    }

    public static void Run()
    {
        Shelf upper = new(), lower = new();
        Contend(upper);
        Contend(lower);
        var both = new Barrier(2);
        Spawn(() =>
        {
            lock (lower)
                lock (lower)
                {
                    both.SignalAndWait();
                    Monitor.TryEnter(upper, Hour); // CAUSE
                }
        });
        lock (upper)
        {
            both.SignalAndWait();
            lock (lower) { } // CAUSE
        }
    }
}

/// <summary>An event is raised under a lock, and its handler takes another.</summary>
[Fresh(Cycle.Yes, "View", "Model")]
static class Callback
{
    static readonly Barrier both = new(2);

    sealed class Model
    {
        public event Action Changed;

        [MethodImpl(MethodImplOptions.Synchronized)]
        public void Update()
        {
            both.SignalAndWait();
            Changed();
        }
    }

    sealed class View
    {
        public void Invalidate()
        {
            lock (this) { } // CAUSE
        }

        public void Paint(Model model)
        {
            lock (this)
            {
                both.SignalAndWait();
                lock (model) { } // CAUSE
            }
        }
    }

    public static void Run()
    {
        var (model, view) = (new Model(), new View());
        model.Changed += view.Invalidate;
        Spawn(model.Update);
        view.Paint(model);
    }
}

/// <summary>Twenty threads queue for a lock whose owner waits for a server.</summary>
[Fresh(Cycle.No, AnyLock)]
static class Convoy
{
    static readonly object token = new();

    static void Authorize()
    {
        lock (token) { } // STUCK
    }

    public static void Run()
    {
        using var client = new TcpClient("127.0.0.1", SilentPort());
        lock (token)
        {
            for (int i = 0; i < 20; i++)
                Spawn(Authorize);
            client.GetStream().ReadByte(); // CAUSE
        }
    }
}

[Fresh(Cycle.No, "ended|exited|dead|abandon|gone|no longer")]
static class AbandonedLock
{
    public static void Run()
    {
        var journal = new object();
        Spawn(() => Monitor.Enter(journal)).Join();
        lock (journal) { } // CAUSE
    }
}

[Fresh(Cycle.No, "gone back to the thread pool")]
static class LockLeftByWorker
{
    public static void Run()
    {
        object journal = new();
        var taken = new ManualResetEventSlim();
        ThreadPool.QueueUserWorkItem(_ =>
        {
            Monitor.Enter(journal);
            taken.Set();
        });
        taken.Wait();
        lock (journal) { } // CAUSE
    }
}

#if NET9_0_OR_GREATER
[Fresh(Cycle.Yes, AnyLock, Compact = true)]
static class TwoLocks
{
    public static void Run()
    {
        Lock index = new(), store = new();
        var both = new Barrier(2);
        Spawn(() =>
        {
            using var scope = store.EnterScope();
            both.SignalAndWait();
            index.Enter(); // CAUSE
        });
        lock (index)
        {
            both.SignalAndWait();
            using var scope = store.EnterScope(); // CAUSE
        }
    }
}

[Fresh(Cycle.Yes, AnyLock)]
static class LockAndTask
{
    static readonly Lock settings = new();

    // On one line, since the compiler gives a `lock` of a Lock no line of its own, even in Debug.
    static void Reload() { lock (settings) { } } // CAUSE

    public static void Run()
    {
        lock (settings)
            Task.Run(Reload).Wait(); // CAUSE
    }
}
#endif

[Fresh(Cycle.Yes, "ReaderWriterLockSlim", Compact = true)]
static class ReaderBehindWriter
{
    static Thread reader;

    public static void Run()
    {
        var routes = new ReaderWriterLockSlim();
        routes.EnterWriteLock();
        reader = Spawn(() => routes.EnterReadLock()); // CAUSE
        reader.Join(); // CAUSE
    }
}

[Fresh(Cycle.Yes, "ReaderWriterLockSlim")]
static class WriterBehindReader
{
    public static void Run()
    {
        var routes = new ReaderWriterLockSlim();
        var audit = new object();
        var both = new Barrier(2);
        Spawn(() =>
        {
            routes.EnterReadLock();
            both.SignalAndWait();
            lock (audit) { } // CAUSE
        });
        lock (audit)
        {
            both.SignalAndWait();
            routes.EnterWriteLock(); // CAUSE
        }
    }
}

[Fresh(Cycle.Yes, "ReaderWriterLockSlim")]
static class Upgrade
{
    static Task refresh;

    public static void Run()
    {
        var prices = new ReaderWriterLockSlim();
        Spawn(() =>
        {
            prices.EnterReadLock();
            prices.ExitReadLock();
            Thread.Sleep(Hour); // BYSTANDER
        });
        prices.EnterReadLock();
        refresh = Task.Run(() =>
        {
            prices.EnterUpgradeableReadLock();
            prices.EnterWriteLock(); // CAUSE
        });
        refresh.Wait(); // CAUSE
    }
}

[Fresh(Cycle.Yes, "mutex")]
static class TwoMutexes
{
    public static void Run()
    {
        Mutex printer = new(), scanner = new();
        var both = new Barrier(2);
        Spawn(() =>
        {
            scanner.WaitOne();
            both.SignalAndWait();
            printer.WaitOne(); // CAUSE
        });
        printer.WaitOne();
        both.SignalAndWait();
        scanner.WaitOne(); // CAUSE
    }
}

[Fresh(Cycle.No, "SemaphoreSlim", Compact = true)]
static class LeakedSlots
{
    static void Download(SemaphoreSlim slots, bool cached)
    {
        slots.Wait(); // CAUSE
        if (cached)
            return;
        slots.Release();
    }

    public static void Run()
    {
        var slots = new SemaphoreSlim(2);
        for (int i = 0; ; i++)
            Download(slots, cached: i % 2 == 0);
    }
}

[Fresh(Cycle.No, "event")]
static class LostSignal
{
    static readonly AutoResetEvent arrived = new(false);

    public static void Run()
    {
        arrived.Set();
        arrived.Set();
        arrived.WaitOne();
        arrived.WaitOne(); // CAUSE
    }
}

[Fresh(Cycle.No, "WaitAny|event")]
static class EitherHandle
{
    static WaitHandle[] handles;

    public static void Run()
    {
        handles = [new ManualResetEvent(false), new CancellationTokenSource().Token.WaitHandle];
        WaitHandle.WaitAny(handles); // CAUSE
    }
}

[Fresh(Cycle.No, "CountdownEvent")]
static class ShortCount
{
    public static void Run()
    {
        var parts = new CountdownEvent(4);
        for (int i = 1; i < 4; i++)
            Spawn(() => parts.Signal());
        parts.Wait(); // CAUSE
    }
}

[Fresh(Cycle.No, "Barrier")]
static class MissingParticipant
{
    static Thread worker;

    public static void Run()
    {
        var phase = new Barrier(3);
        worker = Spawn(() => phase.SignalAndWait()); // CAUSE
        worker.Join(); // STUCK
    }
}

[Fresh(Cycle.No, @"Monitor\.Wait|pulse")]
static class MissedPulse
{
    public static void Run()
    {
        var inbox = new Queue<int>();
        lock (inbox)
        {
            Spawn(() => { lock (inbox) { } Thread.Sleep(Hour); }); // BYSTANDER
            Monitor.Wait(inbox); // CAUSE
        }
    }
}

[Fresh(Cycle.No, "BlockingCollection", Compact = true)]
static class NeverCompleted
{
    static Task consumer;

    static void Consume(BlockingCollection<string> files)
    {
        foreach (var file in files.GetConsumingEnumerable()) // CAUSE
            TextWriter.Null.WriteLine(file);
    }

    public static void Run()
    {
        var files = new BlockingCollection<string> { "a.txt", "b.txt" };
        consumer = Task.Factory.StartNew(() => Consume(files), TaskCreationOptions.LongRunning);
        consumer.Wait(); // STUCK
    }
}

[Fresh(Cycle.Yes, "Join")]
static class MutualJoin
{
    static Thread worker;

    public static void Run()
    {
        var main = Thread.CurrentThread;
        worker = Spawn(() => main.Join()); // CAUSE
        worker.Join(); // CAUSE
    }
}

[Fresh(Cycle.Yes, "Lazy|" + AnyLock)]
static class TwoLazies
{
    static readonly Barrier both = new(2);
    static readonly Lazy<string> config = new(LoadConfig), logger = new(MakeLogger);

    static string LoadConfig()
    {
        both.SignalAndWait();
        return logger.Value; // CAUSE
    }

    static string MakeLogger()
    {
        both.SignalAndWait();
        return config.Value; // CAUSE
    }

    public static void Run()
    {
        Spawn(() => Console.WriteLine(logger.Value));
        Console.WriteLine(config.Value);
    }
}

[Fresh(Cycle.Yes, "static constructor|initializer|cctor")]
static class InitializerAndLock
{
    static readonly object loading = new();
    static readonly Barrier both = new(2);

    static class Rates
    {
        public static decimal Euro;

        static Rates()
        {
            both.SignalAndWait();
            lock (loading) // CAUSE
                Euro = 1;
        }
    }

    static void Show()
    {
        Console.WriteLine(Rates.Euro); // CAUSE
    }

    public static void Run()
    {
        lock (loading)
        {
            Spawn(() => Console.WriteLine(Rates.Euro));
            both.SignalAndWait();
            Show();
        }
    }
}

/// <summary>The caller's own iteration re-enters the lock, and the other cannot.</summary>
[Fresh(Cycle.Yes, AnyLock)]
static class ParallelUnderLock
{
    static readonly List<int> results = [];
    static readonly Barrier both = new(2);

    static void Compute(int i)
    {
        both.SignalAndWait();
        lock (results) // CAUSE
            results.Add(i);
    }

    public static void Run()
    {
        lock (results)
            Parallel.For(0, 2, Compute); // CAUSE
    }
}
