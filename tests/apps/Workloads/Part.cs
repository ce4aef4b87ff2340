using System.Runtime.InteropServices;

/// <summary>A method, and the CPU time that it has taken by the clocks of the threads that ran it.</summary>
sealed class Part(Action<int> method)
{
    readonly string name = $"{method.Method.DeclaringType}.{method.Method.Name}";
    long nanoseconds;

    public void Run(int amount)
    {
        long start = ThreadNanoseconds();
        method(amount);
        Interlocked.Add(ref nanoseconds, ThreadNanoseconds() - start);
    }

    /// <summary>One line: {"parts": {"Type.Method": SECONDS, ...}, "process_cpu_s": SECONDS}</summary>
    public static void PrintTruth(IEnumerable<Part> parts)
    {
        // The process's time is read last, so that it covers the cost of the rest of this line.
        var seconds = string.Join(',', parts.Select(part => $"\"{part.name}\":{part.nanoseconds / 1e9}"));
        var process = System.Diagnostics.Process.GetCurrentProcess().TotalProcessorTime;
        Console.WriteLine($"{{\"parts\":{{{seconds}}},\"process_cpu_s\":{process.TotalSeconds}}}");
    }

    static long ThreadNanoseconds()
    {
        if (OperatingSystem.IsWindows())
        {
            const nint CurrentThread = -2;
            GetThreadTimes(CurrentThread, out _, out _, out long kernel, out long user);
            return (kernel + user) * 100;
        }
        int threadClock = OperatingSystem.IsMacOS() ? 16 : 3;
        clock_gettime(threadClock, out var time);
        return time.Seconds * 1_000_000_000L + time.Nanoseconds;
    }

    readonly record struct Timespec(nint Seconds, nint Nanoseconds);

    [DllImport("libc")]
    static extern int clock_gettime(int clock, out Timespec time);

    [DllImport("kernel32")]
    static extern bool GetThreadTimes(nint thread, out long created, out long exited, out long kernel, out long user);
}
