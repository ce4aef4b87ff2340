using System;
using System.Diagnostics;
using System.Diagnostics.Tracing;
using System.IO;
using System.Linq;
using System.Linq.Expressions;
using System.Net;
using System.Net.Sockets;
using System.Runtime.CompilerServices;
using System.Threading;

/// <summary>Scenarios for the tests of collecting.</summary>
public static partial class Program
{
    [EventSource(Name = "Target-Numbers")]
    sealed class Numbers : EventSource
    {
        public static readonly Numbers Log = new Numbers();

        [Event(1)]
        public void Number(int value, string text) => WriteEvent(1, value, text);
    }

    /// <summary>flood COUNT [START [END]]: emits numbered events between waits for two files.</summary>
    public static int Flood(string[] args)
    {
        int count = Number(args, 0, 1000);
        Numbers.Log.IsEnabled();
        Ready();
        args.Skip(1).Take(1).ToList().ForEach(file => WorkDeep(file));
        for (int i = 0; i < count; i++)
        {
            Numbers.Log.Number(i, "thirty characters of a payload");
        }
        Console.WriteLine("flooded");
        args.Skip(2).ToList().ForEach(file => WorkDeep(file));
        return 0;
    }

    /// <summary>bloat ...: compiles methods whose rundown takes megabytes, and then floods.</summary>
    public static int Bloat(string[] args)
    {
        var methods = Enumerable.Range(0, 1000).Select(i => Expression.Lambda<Action>(Expression.Empty(), new string('m', 2000) + i, null).Compile()).ToList();
        methods.ForEach(method => method());
        Flood(args);
        GC.KeepAlive(methods);
        return 0;
    }

    /// <summary>count FILE [BURST]: emits BURST numbered events a millisecond until FILE exists.</summary>
    public static int Count(string[] args)
    {
        int next = 0, burst = Number(args, 1, 10);
        Ready();
        while (!File.Exists(args[0]))
        {
            for (int i = 0; i < burst; i++, next++)
            {
                Numbers.Log.Number(next, next % 2 == 0 ? "even" : "odd");
            }
            Thread.Sleep(1);
        }
        Console.WriteLine("counted " + next);
        return 0;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Recurse(int depth) => Recurse(depth + 1) + 1;

    /// <summary>
    /// crash throw|throw-variable|failfast|overflow FILE [LAST]: works until FILE exists, then dies.
    /// An unhandled exception first waits for the file LAST.
    /// </summary>
    public static int Crash(string[] args)
    {
        if (args.Length > 2)
        {
            AppDomain.CurrentDomain.UnhandledException += (sender, thrown) => WorkUntil(args[2]);
        }
        Ready();
        WorkDeep(args[1]);
        if (args[0] == "failfast")
        {
            Environment.FailFast("as the test asked");
        }
        ThrowIfAny(args[0] == "throw-variable" ? new InvalidOperationException() : null);
        return args[0] == "overflow" ? Recurse(0) : throw new InvalidOperationException("as asked");
    }

    [MethodImpl(MethodImplOptions.NoInlining | MethodImplOptions.NoOptimization)]
    static void ThrowIfAny(Exception failure)
    {
        if (failure != null)
        {
            throw failure;
        }
        Burn(0);
    }

    /// <summary>mishaps: when a file named format, io or gc appears, has that mishap; until "end".</summary>
    public static int Mishaps(string[] args)
    {
        Ready();
        while (!File.Exists("end"))
        {
            foreach (string mishap in new[] { "format", "io", "nested", "generic", "gc" }.Where(File.Exists))
            {
                File.Delete(mishap);
                Suffer(mishap);
            }
            Burn(1);
            Thread.Sleep(10);
        }
        return 0;
    }

    /// <summary>storm: throws and catches a thousand exceptions a second.</summary>
    public static int Storm(string[] args)
    {
        Ready();
        while (true)
        {
            Suffer("format");
            Thread.Sleep(1);
        }
    }

    static void Suffer(string mishap)
    {
        if (mishap == "gc")
        {
            var live = Enumerable.Range(0, 1000000).Select(i => new object()).ToArray();
            GC.Collect();
            GC.KeepAlive(live);
            return;
        }
        try
        {
            throw mishap switch
            {
                "io" => new IOException("as asked"),
                "nested" => new Shop.Till.JammedException(),
                "generic" => new Shop.MissingException<int>(),
                _ => (Exception)new FormatException(),
            };
        }
        catch (SystemException)
        {
        }
    }

    /// <summary>brief BEFORE AFTER: between two spans of work, gives each event trigger its cue.</summary>
    public static int Brief(string[] args)
    {
        Burn(Number(args, 0, 0));
        Suffer("io");
        GC.Collect();
        Numbers.Log.Number(0, "cue");
        Burn(Number(args, 1, 0));
        Console.WriteLine("leaving");
        return 0;
    }

    /// <summary>flood-once-traced COUNT: floods as soon as a collector has turned its events on.</summary>
    public static int FloodOnceTraced(string[] args)
    {
        Ready();
        SpinWait.SpinUntil(Numbers.Log.IsEnabled);
        return Flood(args);
    }

    /// <summary>toil: for each line of input, does a fixed piece of work and prints its milliseconds.</summary>
    public static int Toil(string[] args)
    {
        while (Console.ReadLine() != null)
        {
            var clock = Stopwatch.StartNew();
            Enumerable.Range(0, 40000).Select(i => (i * 7919 % 100003).ToString()).OrderBy(text => text, StringComparer.Ordinal).ToList();
            Console.WriteLine(clock.Elapsed.TotalMilliseconds);
        }
        return 0;
    }

    /// <summary>listen: works, while the runtime's socket thread waits in a precompiled stub.</summary>
    public static int Listen(string[] args)
    {
        var listener = new TcpListener(IPAddress.Loopback, 0);
        listener.Start();
        listener.AcceptSocketAsync();
        return Work(args);
    }

    /// <summary>family N: starts itself with N - 1, down to 0, and waits for the child.</summary>
    public static int Family(string[] args)
    {
        int left = Number(args, 0, 0);
        if (left > 0)
        {
            string host = Process.GetCurrentProcess().MainModule.FileName;
            Process.Start(host, $"\"{typeof(Program).Assembly.Location}\" family {left - 1}").WaitForExit();
        }
        Console.WriteLine("generation " + left);
        return 0;
    }
}
