// Methods that the JIT inlines, with shares of the time that are known by their counts of steps.
using System.Diagnostics;
using System.Linq.Expressions;
using static System.Runtime.CompilerServices.MethodImplOptions;
using MethodImpl = System.Runtime.CompilerServices.MethodImplAttribute;

public static class Inlining
{
    static double sink;

    public static void Run(string shape, double seconds)
    {
        Func<int, double> work = shape switch
        {
            "loops" => Loops,
            "steps" => Steps,
            "skid" => Skid,
            "calls" => Calls,
            "waits" => Waits,
            "invokes" => Invoker(nameof(Naps)),
            _ => Invoker(nameof(Action)),
        };
        sink += work(0);
        Console.WriteLine($"ready {Environment.ProcessId}");
        for (var clock = Stopwatch.StartNew(); clock.Elapsed.TotalSeconds < seconds;)
            sink += work(20_000);
    }

    // As ASP.NET Core makes one for each route.
    static Func<int, double> Invoker(string action)
    {
        var steps = Expression.Parameter(typeof(int));
        var call = Expression.Call(typeof(Inlining).GetMethod(action)!, steps);
        return Expression.Lambda<Func<int, double>>(Expression.Negate(call), steps).Compile();
    }

    // Heavy has 75% of the time, and Light 25%.
    [MethodImpl(AggressiveInlining)]
    public static double Action(int steps)
    {
        double first = Heavy(steps);
        double second = Light(steps);
        return first + second;
    }

    [MethodImpl(NoInlining | AggressiveOptimization)]
    static double Loops(int steps) => -Action(steps);

    [MethodImpl(AggressiveInlining)]
    static double Heavy(int steps)
    {
        double x = 2;
        for (int i = 0; i < 3 * steps; i++)
            x = Math.Sqrt(x + i) / 1.1; // heavy
        return x;
    }

    [MethodImpl(AggressiveInlining)]
    static double Light(int steps)
    {
        double x = 2;
        for (int i = 0; i < steps; i++)
            x = Math.Sqrt(x + i) / 1.1;
        return x;
    }

    // The same shares within one loop, so that each method is a few instructions long.
    [MethodImpl(NoInlining | AggressiveOptimization)]
    static double Steps(int steps)
    {
        double x = 2;
        for (int i = 0; i < steps; i++)
        {
            Thrice(ref x);
            Once(ref x);
        }
        return x;
    }

    [MethodImpl(AggressiveInlining)]
    static void Thrice(ref double x)
    {
        x = 3.1 / Math.Sqrt(x + 1);
        x = 3.2 / Math.Sqrt(x + 2);
        x = 3.3 / Math.Sqrt(x + 3);
    }

    [MethodImpl(AggressiveInlining)]
    static void Once(ref double x) => x = 3.4 / Math.Sqrt(x + 4);

    // An interrupt is taken after a slow instruction, which may be at the start of the next line.
    [MethodImpl(NoInlining | AggressiveOptimization)]
    static double Skid(int steps)
    {
        double sum = 0;
        for (int i = 1; i < steps; i++)
        {
            sum += i & 3;
            sum += Risk(i); // costly
            sum += i >> 4; // cheap
        }
        return sum;
    }

    [MethodImpl(AggressiveInlining)]
    static double Risk(int i)
    {
        double x = Math.Sqrt(i) / (i + 3.1);
        x = Math.Sqrt(x + 1) / (x + 2.2);
        x = Math.Sqrt(x + 2) / (x + 3.3);
        return Math.Sqrt(x + 3) / (x + 4.4);
    }

    // .NET 8 loses the links of the inline tree at each call that it tried in vain to inline.
    [MethodImpl(NoInlining | AggressiveOptimization)]
    static double Calls(int steps)
    {
        Outer();
        Refuses();
        Inner();
        Refuses();
        Thread.Sleep(Math.Min(steps, 50));
        return sink;
    }

    [MethodImpl(AggressiveInlining)]
    static void Outer()
    {
        Refuses();
        Inner(); // calls inner
        Refuses();
        Probe.Here();
    }

    [MethodImpl(AggressiveInlining)]
    static void Inner()
    {
        Probe.Here();
        Refuses();
    }

    static void Refuses()
    {
        Span<byte> room = stackalloc byte[(int)sink & 15];
        sink += room.Length;
    }

    [MethodImpl(NoInlining | AggressiveOptimization)]
    static double Waits(int steps) => -Naps(steps);

    [MethodImpl(AggressiveInlining)]
    public static double Naps(int steps)
    {
        Thread.Sleep(steps); // naps
        return sink;
    }
}
