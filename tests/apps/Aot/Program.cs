using System.Runtime.CompilerServices;

/// <summary>One thread works, one sleeps and one waits for a lock, until the file "stop" exists.</summary>
static class Shop
{
    static readonly object Till = new();

    static void Main()
    {
        lock (Till)
        {
            new Thread(Nap) { IsBackground = true }.Start();
            new Thread(Queue) { IsBackground = true }.Start();
            Console.WriteLine("ready " + Environment.ProcessId);
            while (!File.Exists("stop"))
            {
                Burn();
            }
            Environment.Exit(0); // from here, so that every thread ends where it was
        }
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static long Burn()
    {
        long sum = 0;
        for (int i = 0; i < 20_000_000; i++)
        {
            sum += i * (sum | 1);
        }
        return sum;
    }

    static void Nap()
    {
        Thread.Sleep(Timeout.Infinite);
        Console.WriteLine("awake");
    }

    static void Queue()
    {
        lock (Till)
        {
            Console.Write("");
        }
    }
}
