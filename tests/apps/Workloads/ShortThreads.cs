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

    public static void Run()
    {
        Program.Ready();
        while (Console.ReadLine() is string line)
        {
            for (int i = int.Parse(line); i > 0; i--)
            {
                var thread = new Thread(() => GC.KeepAlive(new byte[1000]));
                thread.Start();
                thread.Join();
            }
            // The runtime frees its record of a thread once the object has been finalized.
            for (int i = 0; i < 3; i++)
            {
                GC.Collect();
                GC.WaitForPendingFinalizers();
                Thread.Sleep(200);
            }
            var heap = mallinfo2();
            Console.WriteLine(heap.Mapped + heap.Allocated);
        }
    }
}
