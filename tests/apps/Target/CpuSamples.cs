using System;
using System.Diagnostics;
using System.IO;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Security.Cryptography;
using System.Text;
using System.Threading;

/// <summary>Scenarios for the kernel's sampler. They work only on Linux.</summary>
public static partial class Program
{
    static long stirred;

    [StructLayout(LayoutKind.Sequential)]
    struct ClockTime
    {
        public long Seconds, Nanoseconds;
    }

    [DllImport("libc", EntryPoint = "clock_gettime")]
    static extern int ReadClock(int clock, out ClockTime time);

    static double ThreadSeconds()
    {
        ReadClock(3, out var time);
        return time.Seconds + time.Nanoseconds / 1e9;
    }

    /// <summary>Optimised at once, it has no frame.</summary>
    [MethodImpl(MethodImplOptions.NoInlining | (MethodImplOptions)512)]
    static long StirOnce(long value) => (value ^ (value >> 13)) * 6364136223846793005 + 1;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Stir(int times)
    {
        for (int i = 0; i < times; i++)
        {
            stirred = StirOnce(stirred);
        }
    }

    /// <summary>In OpenSSL, which has no frame pointers.</summary>
    [MethodImpl(MethodImplOptions.NoInlining)]
    static void HashNatively(byte[] bytes)
    {
        using (var hash = SHA512.Create())
        {
            stirred += hash.ComputeHash(bytes)[0];
        }
    }

    /// <summary>
    /// cpu-parts FILE: managed and native work by turns. It prints "worked" after a second of CPU time,
    /// and at the end the seconds that each part took.
    /// </summary>
    public static int CpuParts(string[] args)
    {
        var bytes = new byte[1 << 20];
        double managed = 0, native = 0;
        bool said = false;
        Ready();
        while (!File.Exists(args[0]))
        {
            double start = ThreadSeconds();
            Stir(1500000);
            double middle = ThreadSeconds();
            HashNatively(bytes);
            managed += middle - start;
            native += ThreadSeconds() - middle;
            if (!said && (said = managed + native > 1))
            {
                Console.WriteLine("worked");
            }
        }
        Console.WriteLine(FormattableString.Invariant($"managed {managed} native {native}"));
        return 0;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void StirFor(double seconds)
    {
        for (double end = ThreadSeconds() + seconds; ThreadSeconds() < end;)
        {
            Stir(100000);
        }
    }

    /// <summary>
    /// cpu-threads GO END [IDLE]: beside 200 idle threads, it starts one short thread after another until GO
    /// exists. Then an old thread and a new one each work for 0.3 s, and it prints "worked".
    /// </summary>
    public static int CpuThreads(string[] args)
    {
        for (int i = 0; i < Number(args, 2, 200); i++)
        {
            new Thread(() => Thread.Sleep(Timeout.Infinite)) { IsBackground = true }.Start();
        }
        Ready();
        var go = new ManualResetEventSlim();
        // Each starts the next, so the last descends from threads that were born during the attach.
        void Relay()
        {
            Thread.Sleep(1);
            if (File.Exists(args[0]))
            {
                OnNewThread();
                go.Set();
                WorkUntil(args[1]);
            }
            else
            {
                new Thread(Relay) { IsBackground = true }.Start();
            }
        }
        Relay();
        go.Wait();
        OnOldThread();
        Console.WriteLine("worked");
        WorkUntil(args[1]);
        return 0;
    }

    [MethodImpl(MethodImplOptions.NoInlining | MethodImplOptions.NoOptimization)]
    static void OnNewThread() => StirFor(0.3);

    [MethodImpl(MethodImplOptions.NoInlining | MethodImplOptions.NoOptimization)]
    static void OnOldThread() => StirFor(0.3);

    /// <summary>cpu-parent: waits while a child that is this same program works for 0.5 s.</summary>
    public static int CpuParent(string[] args)
    {
        if (args.Length > 0)
        {
            StirFor(0.5);
            return 0;
        }
        string self = typeof(Program).Assembly.Location;
        Process.Start(Process.GetCurrentProcess().MainModule.FileName, $"\"{self}\" cpu-parent child").WaitForExit();
        return 0;
    }

    /// <summary>
    /// cpu-deep: works below 60 frames of a kilobyte each, more than a sample copies. Each of them holds
    /// the bytes of "password".
    /// </summary>
    public static int CpuDeep(string[] args)
    {
        StirBelow(60, new Kilobyte { Secret = BitConverter.ToInt64(Encoding.ASCII.GetBytes("password"), 0) });
        return 0;
    }

    [StructLayout(LayoutKind.Sequential, Size = 1024)]
    struct Kilobyte
    {
        public long Secret;
    }

    [MethodImpl(MethodImplOptions.NoInlining | MethodImplOptions.NoOptimization)]
    static void StirBelow(int depth, Kilobyte ballast)
    {
        if (depth > 1)
        {
            StirBelow(depth - 1, ballast);
        }
        else
        {
            StirFor(0.3);
        }
    }
}
