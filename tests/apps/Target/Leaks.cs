using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.Linq;
using System.Reflection;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading;
using System.Threading.Tasks;

public static partial class Program
{
    /// <summary>
    /// keep WAY,... [COUNT]: keeps that many objects in each of the ways of <see cref="Leaks.Ways"/>,
    /// and as many more for each line of input.
    /// </summary>
    public static int Keep(string[] args)
    {
        do
        {
            KeepMore(args);
        }
        while (Console.ReadLine() != null);
        Thread.Sleep(Timeout.Infinite);
        return 0;
    }

    /// <summary>keep-and-watch WAY,... [COUNT]: answers each line with the seconds of its longest pause since the last.</summary>
    public static int KeepAndWatch(string[] args)
    {
        long longest = 0;
        KeepMore(args);
        new Thread(() =>
        {
            for (long last = Stopwatch.GetTimestamp(), now; ; last = now)
            {
                Thread.Sleep(1);
                now = Stopwatch.GetTimestamp();
                longest = Math.Max(longest, now - last);
            }
        })
        { IsBackground = true }.Start();
        while (Console.ReadLine() != null)
        {
            Console.WriteLine((double)Interlocked.Exchange(ref longest, 0) / Stopwatch.Frequency);
        }
        return 0;
    }

    static void KeepMore(string[] args)
    {
        const BindingFlags Public = BindingFlags.Public | BindingFlags.Static | BindingFlags.IgnoreCase;
        foreach (var way in args[0].Split(','))
        {
            var method = typeof(Leaks.Ways).GetMethod(way, Public);
            ((Action<int>)method.CreateDelegate(typeof(Action<int>)))(Number(args, 1, 2000));
        }
        GC.Collect();
        Ready();
    }
}

namespace Leaks
{
    /// <summary>With its payload, each retains 1,048 bytes.</summary>
    class Visit
    {
        readonly byte[] payload = new byte[1000];

        public void Hear() => GC.KeepAlive(payload);
    }

    class Cached : Visit { }
    class Subscriber : Visit { }
    class Ticker : Visit { }
    class Waiter : Visit { }
    class Local : Visit { }
    class PerThread : Visit { }
    class Shared : Visit { }
    class Attached : Visit { }
    class Tenants : Visit { }
    class Weak : Visit { }
    class Rooted : Visit { }

    class Finalizable : Visit
    {
        ~Finalizable() => Thread.Sleep(Timeout.Infinite);
    }

    class Link
    {
        public Link Next;
        public object Item;
    }

    class Order
    {
        public string Name;
        public Order Related;
    }

    class Tenant
    {
        public List<Visit> Visits { get; } = new List<Visit>();
    }

    static class Prices
    {
        public static event Action Changed;

        public static void Change() => Changed();
    }

    /// <summary>Its field has the same name as one that leaks.</summary>
    static class Innocent
    {
        public static readonly List<int> Items = new List<int>();
    }

    static class Cache
    {
        public static readonly Dictionary<int, Visit> Items = new Dictionary<int, Visit>();
    }

    public static class Ways
    {
        static readonly TaskCompletionSource<int> Never = new TaskCompletionSource<int>();
        static readonly List<Visit> ByAge = new List<Visit>();
        static readonly HashSet<Visit> ByName = new HashSet<Visit>();
        static readonly List<object> Keys = new List<object>();
        static readonly ConditionalWeakTable<object, Visit> Extras = new ConditionalWeakTable<object, Visit>();
        static readonly List<WeakReference> Watched = new List<WeakReference>();
        static readonly Tenant[] Tenants = { new Tenant(), new Tenant(), new Tenant() };
        static readonly List<Order> Orders = new List<Order>();
        static readonly List<string> Notes = new List<string>();
        static readonly List<object> Index = new List<object>();
        static Timer heartbeat;
        static Link chain;

        [ThreadStatic]
        static List<Visit> mine;

        static void Repeat(int count, Action action)
        {
            for (int i = 0; i < count; i++)
            {
                action();
            }
        }

        /// <summary>Returns once `work` has called its argument, in which its thread then stays.</summary>
        static void OnThread(Action<Action> work)
        {
            var done = new ManualResetEventSlim();
            new Thread(() => work(() => { done.Set(); Thread.Sleep(Timeout.Infinite); })) { IsBackground = true }.Start();
            done.Wait();
        }

        [MethodImpl(MethodImplOptions.NoInlining)]
        static void Hoard(int count, Action stay)
        {
            var visits = Enumerable.Range(0, count).Select(_ => (Visit)new Local()).ToList();
            stay();
            GC.KeepAlive(visits);
        }

        static async Task Serve()
        {
            var visit = new Waiter();
            await Never.Task;
            visit.Hear();
        }

        public static void Cached(int count) =>
            Repeat(count, () => Cache.Items[Cache.Items.Count + Innocent.Items.Count] = new Cached());

        public static void Event(int count) => Repeat(count, () => Prices.Changed += new Subscriber().Hear);

        /// <summary>A timer's state keeps it alive. The one in a static field is linked to all the others.</summary>
        public static void Timers(int count)
        {
            Repeat(count, () =>
            {
                var ticker = new Ticker();
                Timer timer = null;
                timer = new Timer(_ => { ticker.Hear(); GC.KeepAlive(timer); }, null, 3_600_000, 3_600_000);
            });
            heartbeat = new Timer(_ => GC.KeepAlive(heartbeat), null, 3_600_000, 3_600_000);
        }

        public static void Awaits(int count) => Repeat(count, () => _ = Serve());

        public static void Locals(int count) => OnThread(stay => Hoard(count, stay));

        public static void ThreadStatic(int count) => OnThread(stay =>
        {
            mine = new List<Visit>();
            Repeat(count, () => mine.Add(new PerThread()));
            stay();
        });

        public static void Finalizers(int count) => Repeat(count, () => new Finalizable());

        public static void Twice(int count) => Repeat(count, () =>
        {
            ByAge.Add(new Shared());
            ByName.Add(ByAge.Last());
        });

        public static void Dependents(int count) => Repeat(count, () =>
        {
            Keys.Add(new object());
            Extras.Add(Keys.Last(), new Attached());
        });

        public static void Fields(int count) => Repeat(count, () => Tenants[Tenants.Sum(t => t.Visits.Count) % 3].Visits.Add(new Tenants()));

        public static void Handles(int count) => Repeat(count, () => GCHandle.Alloc(new Rooted()));

        /// <summary>This is no leak.</summary>
        public static void Weakly(int count) => Repeat(count, () => Watched.Add(new WeakReference(new Weak())));

        public static void Texts(int count) => Repeat(count, () => Notes.Add("content-" + new string('x', 500)));

        public static void References(int count) =>
            Repeat(count / 200, () => Index.Add(Enumerable.Repeat<object>(Keys, 200).ToArray()));

        /// <summary>Megabytes.</summary>
        public static void Native(int count) =>
            Repeat(count, () => Marshal.Copy(new byte[1 << 20], 0, Marshal.AllocHGlobal(1 << 20), 1 << 20));

        /// <summary>Half of them are links. Their items are in a list too, which is hard on dominators.</summary>
        public static void Chain(int count) => Repeat(count / 2, () =>
        {
            Index.Add(new object());
            chain = new Link { Next = chain, Item = Index.Last() };
        });

        /// <summary>Half of them are strings. Each order refers to another at random.</summary>
        public static void Crowd(int count)
        {
            var dice = new Random(1);
            Repeat(count / 2, () => Orders.Add(new Order
            {
                Name = Orders.Count.ToString(),
                Related = Orders.Count > 0 ? Orders[dice.Next(Orders.Count)] : null,
            }));
        }
    }
}
