using System.Diagnostics;
using System.Runtime.CompilerServices;

/// <summary>
/// The programs that samplers are judged by. Each prints "ready PID" once it is warm.
///
///   managed|allocating|native|mixed SECONDS   runs its parts on one thread, then prints the truth
///   worker [IDLE_THREADS]                     takes turns of work beside sleeping threads
///   service [IDLE_THREADS]                    prints "port N", and serves until its input ends;
///                                             then prints the truth
///   web                                       prints "port N", and serves Web.cs until its input ends
///   threads                                   for each number on its input, starts that many short
///                                             threads, and prints the bytes that malloc has in use
///   costs                                     allocates, locks, throws and awaits; prints the truth
///   counters                                  has counters and instruments until its input ends
///   aggressive|arrays|listener                collects once; allocates 200 MB; writes to a listener
///   recurse                                   waits for a line of input 20 calls deep, and 150 deep
///   stages [FACTOR [ROUNDS]]                  does fixed work, and FACTOR times as much in one method
///   load PORT [CONNECTIONS]                   takes turns of sending requests to that service
///
/// A turn starts with a line of input that gives its length in milliseconds, and ends with a line
/// of output that gives the work done in a second.
/// </summary>
static class Program
{
    static void Main(string[] args)
    {
        int Number(int index, int otherwise) => index < args.Length ? int.Parse(args[index]) : otherwise;

        switch (args[0])
        {
            case "worker":
                StartIdleThreads(Number(1, 200));
                TakeTurns(Work);
                break;
            case "service":
                StartIdleThreads(Number(1, 0));
                Service.Run();
                break;
            case "web":
                Web.Run();
                break;
            case "threads":
                ShortThreads.Run();
                break;
            case "costs":
                Costs.Run();
                break;
            case "counters":
                Counters.Run();
                break;
            case "aggressive":
                GC.Collect(2, GCCollectionMode.Aggressive, blocking: true, compacting: true);
                break;
            case "arrays":
                for (int i = 0; i < 1024; i++)
                {
                    GC.KeepAlive(new long[25600]);
                }
                break;
            case "listener":
                new DiagnosticListener("Lab").Write("One", new { Id = 1, Name = "n" });
                break;
            case "recurse":
                Costs.Recurse();
                break;
            case "stages":
                Stages.Run(Number(1, 1), Number(2, 60));
                break;
            case "load":
                TakeTurns(new Load(Number(1, 0), Number(2, 8)).Send);
                break;
            default:
                RunParts(Parts.Programs[args[0]], TimeSpan.FromSeconds(double.Parse(args[1])));
                break;
        }
    }

    public static void Ready() => Console.WriteLine("ready " + Environment.ProcessId);

    /// <summary>The parts' lengths vary, so that no sampler can fall into step with them.</summary>
    static void RunParts(Part[] parts, TimeSpan length)
    {
        var dice = new Random(0);
        Ready();
        for (var clock = Stopwatch.StartNew(); clock.Elapsed < length;)
        {
            foreach (var part in parts)
            {
                part.Run(dice.Next(50, 150));
            }
        }
        Part.PrintTruth(parts);
    }

    /// <summary>`work` goes on for the time that it is given, and returns how much it did.</summary>
    static void TakeTurns(Func<TimeSpan, long> work)
    {
        work(TimeSpan.FromSeconds(1));
        Ready();
        while (Console.ReadLine() is string line)
        {
            var clock = Stopwatch.StartNew();
            long done = work(TimeSpan.FromMilliseconds(int.Parse(line)));
            Console.WriteLine(done / clock.Elapsed.TotalSeconds);
        }
    }

    static long Work(TimeSpan length)
    {
        long rounds = 0;
        for (var clock = Stopwatch.StartNew(); clock.Elapsed < length; rounds++)
        {
            Parts.CallLeaf(1);
            Parts.SortNumbers(1);
            Parts.AllocateObjects(1);
        }
        return rounds;
    }

    static void StartIdleThreads(int count)
    {
        for (int i = 0; i < count; i++)
        {
            new Thread(() => SleepDeep(20)) { IsBackground = true, Name = "idle " + i }.Start();
        }
    }

    [MethodImpl(MethodImplOptions.NoInlining | MethodImplOptions.NoOptimization)]
    static void SleepDeep(int depth)
    {
        if (depth > 0)
        {
            SleepDeep(depth - 1);
        }
        else
        {
            Thread.Sleep(Timeout.Infinite);
        }
    }
}
