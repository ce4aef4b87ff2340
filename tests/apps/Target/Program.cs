using System;
using System.Diagnostics;
using System.IO;
using System.Linq;
using System.Reflection;
using System.Runtime.CompilerServices;
using System.Threading;

/// <summary>
/// The program that the tests trace. `Target.dll spin 500` calls the public method Spin with the
/// remaining arguments, so a new scenario is a new method, in this file or another.
/// </summary>
public static partial class Program
{
    static int Main(string[] args)
    {
        const BindingFlags Public = BindingFlags.Public | BindingFlags.Static | BindingFlags.IgnoreCase;
        var method = typeof(Program).GetMethod(args[0].Replace("-", ""), Public);
        var scenario = (Func<string[], int>)method.CreateDelegate(typeof(Func<string[], int>));
        return scenario(args.Skip(1).ToArray());
    }

    static int Number(string[] args, int index, int otherwise) =>
        index < args.Length ? int.Parse(args[index]) : otherwise;

    static int Pid => Process.GetCurrentProcess().Id;

    /// <summary>Prints "ready PID", which tests wait for.</summary>
    static void Ready() => Console.WriteLine("ready " + Pid);

    /// <summary>Keeps a core busy in managed code.</summary>
    [MethodImpl(MethodImplOptions.NoInlining)]
    static long Burn(int milliseconds)
    {
        long sum = 0;
        for (var clock = Stopwatch.StartNew(); clock.ElapsedMilliseconds < milliseconds;)
        {
            for (int i = 0; i < 20000; i++)
            {
                sum += i * (sum | 1);
            }
        }
        return sum;
    }

    /// <summary>Works lightly until the file exists, or for five minutes if a test forgets it.</summary>
    [MethodImpl(MethodImplOptions.NoInlining)]
    static void WorkUntil(string file)
    {
        for (var clock = Stopwatch.StartNew(); !File.Exists(file) && clock.Elapsed.TotalMinutes < 5;)
        {
            Burn(1);
            Thread.Sleep(10);
        }
    }

    /// <summary>
    /// Works 80 calls down. Code that is new in a killed process's last 100 ms may get no name, and
    /// this keeps that under 1% of a short trace, while each frame of the work is still above 1%.
    /// </summary>
    [MethodImpl(MethodImplOptions.NoInlining | MethodImplOptions.NoOptimization)]
    static void WorkDeep(string file, int depth = 80)
    {
        if (depth > 0)
        {
            WorkDeep(file, depth - 1);
        }
        else
        {
            WorkUntil(file);
        }
    }

    /// <summary>exit [CODE]: does nothing.</summary>
    public static int Exit(string[] args) => Number(args, 0, 0);

    /// <summary>spin MILLISECONDS [CODE]</summary>
    public static int Spin(string[] args)
    {
        Ready();
        Burn(Number(args, 0, 300));
        return Number(args, 1, 0);
    }

    /// <summary>work [FILE [CODE]]: works until FILE exists, then prints "done".</summary>
    public static int Work(string[] args)
    {
        Ready();
        WorkDeep(args.FirstOrDefault());
        Console.WriteLine("done");
        return Number(args, 1, 0);
    }
}
