using System.Runtime.InteropServices;

/// <summary>A program that starts a thread for each small piece of work.</summary>
static class ShortThreads
{
    /// <summary>glibc's struct mallinfo2, as far as it is needed.</summary>
    [StructLayout(LayoutKind.Explicit, Size = 80)]
    struct HeapUse
    {
        [FieldOffset(32)] public long Mapped;
        [FieldOffset(56)] public long Allocated;
    }

    [DllImport("libc")]
    static extern HeapUse mallinfo2();

    [DllImport("libc")]
    static extern int malloc_trim(nint spare);

    /// <summary>On a busy machine each start waits long for a core, so several go on at once.</summary>
    const int Starters = 20;

    static void Start(int count)
    {
        for (int i = 0; i < count; i++)
        {
            var thread = new Thread(() => GC.KeepAlive(new byte[1000]));
            thread.Start();
            thread.Join();
        }
    }

    /// <summary>
    /// Gives back all memory that is free, and returns what malloc has in use. That is the least of
    /// several readings, since a trace's buffers come and go.
    /// </summary>
    static long Settle()
    {
        // The runtime frees its record of a thread once the object has been finalized.
        for (int i = 0; i < 3; i++)
        {
            GC.Collect(2, GCCollectionMode.Aggressive, blocking: true, compacting: true);
            GC.WaitForPendingFinalizers();
        }
        long least = long.MaxValue;
        for (int i = 0; i < 5; i++)
        {
            Thread.Sleep(200);
            var heap = mallinfo2();
            least = Math.Min(least, heap.Mapped + heap.Allocated);
        }
        malloc_trim(0);
        return least;
    }

    public static void Run()
    {
        Program.Ready();
        while (Console.ReadLine() is string line)
        {
            int each = int.Parse(line) / Starters;
            var starters = Enumerable.Range(0, Starters).Select(_ => new Thread(() => Start(each))).ToList();
            starters.ForEach(starter => starter.Start());
            starters.ForEach(starter => starter.Join());
            Console.WriteLine(Settle());
        }
    }
}
