using System.Collections.Concurrent;
using System.Diagnostics;
using System.Net.Sockets;
using System.Runtime.InteropServices;
using System.Threading.Channels;

/// <summary>Programs in which nothing is wrong. Each ends when its stdin is closed.</summary>
static class Healthy
{
    static readonly List<Thread> workers = [];
    static volatile bool stopping;
    static int rounds, errors;

    [DllImport("libc")]
    static extern int epoll_create1(int flags);

    [DllImport("libc", SetLastError = true)]
    static extern int epoll_pwait(int epoll, byte[] events, int count, int timeout, long[] blocked);

    [DllImport("libc")]
    static extern int getrusage(int who, long[] usage);

    public static void Idle()
    {
        Bystanders.Begin();
        Spawn(FeelForStops);
        Keep(Listen().AcceptSocketAsync());
        Keep(new PeriodicTimer(Hour).WaitForNextTickAsync().AsTask());
        Spawn(() => new BlockingCollection<int>().Take());
        Serve();
    }

    public static void Busy()
    {
        Spawn(FeelForStops);
        var accounts = Enumerable.Range(0, 4).Select(_ => new int[1]).ToArray();
        var table = new ReaderWriterLockSlim();
        var slots = new SemaphoreSlim(1);
        var (left, right) = (new object(), new object());
        for (int i = 0; i < 2; i++)
        {
            var (first, second) = i == 0 ? (left, right) : (right, left);
            Repeat(round => Transfer(accounts, Random.Shared.Next(3)));
            Repeat(round => InTurn(first, second));
            Repeat(round => ReadOrWrite(table, round));
            Repeat(round => Check(Twice(slots, round).Result == 2 * round, "a task's result"));
        }
        Repeat(round => Check(SumOfChannel().Result == 45, "a channel's sum"));
        Repeat(round => Check(Spawn(() => Thread.Sleep(1)).Join(Hour), "a join"));
        Repeat(Echoes(), pause: 5);
        Repeat(round => CountLines(), pause: 100);
        Repeat(round => GC.Collect(round % 3, GCCollectionMode.Forced, blocking: round % 2 == 0, compacting: true), pause: 40);
        Serve();
        Check(accounts.Sum(account => account[0]) == 0, "the balance");
    }

    public static void Threads(int count)
    {
        var never = new ManualResetEventSlim();
        for (int i = 0; i < count; i++)
            UntilAsleep(Spawn(() => Descend(10, never)));
        Serve();
    }

    public static void Heap(int count)
    {
        var gate = Keep(new SemaphoreSlim(0));
        var objects = Keep(new object[count]);
        int awaits = 0;
        for (int i = 0; i < count; i++)
        {
            objects[i] = (i % 3) switch { 0 => new byte[i % 40], 1 => i.ToString(), _ => Tuple.Create(objects[i - 1], i) };
            for (; awaits < 1500L * (i + 1) / count; awaits++)
                Keep(Request(gate));
        }
        Serve();
    }

    public static void Running()
    {
        const int ThisThread = 1, VoluntarySwitches = 16;
        long stopped = 0;
        Spawn(() =>
        {
            var usage = new long[18];
            for (long before = Stopwatch.GetTimestamp(), switches = 0; ;)
            {
                long now = Stopwatch.GetTimestamp();
                // A stop counts as a voluntary switch, and losing the core to another thread does not.
                if (now - before > Stopwatch.Frequency / 100_000 && getrusage(ThisThread, usage) == 0)
                {
                    if (usage[VoluntarySwitches] != switches)
                        Interlocked.Add(ref stopped, now - before);
                    switches = usage[VoluntarySwitches];
                }
                before = now;
            }
        });
        Ready();
        while (Console.ReadLine() != null)
            Console.WriteLine(Interlocked.Exchange(ref stopped, 0) * 1000.0 / Stopwatch.Frequency);
    }

    static async Task Request(SemaphoreSlim gate) => await Admit(gate);

    static async Task Admit(SemaphoreSlim gate) => await gate.WaitAsync();

    static int Descend(int depth, ManualResetEventSlim bottom) =>
        depth == 0 ? (bottom.Wait(Hour) ? 1 : 0) : Descend(depth - 1, bottom) + 1;

    static void Serve()
    {
        Ready();
        Console.In.ReadToEnd();
        stopping = true;
        workers.ForEach(worker => worker.Join());
        Console.WriteLine($"rounds {rounds} errors {errors}");
    }

    /// <summary>With every signal blocked, this wait ends only if the thread is stopped.</summary>
    static void FeelForStops()
    {
        if (OperatingSystem.IsWindows()) // where a stop breaks off no call
            return;
        long[] everySignal = [.. Enumerable.Repeat(-1L, 16)];
        int epoll = epoll_create1(0);
        while (true)
        {
            epoll_pwait(epoll, new byte[16], 1, -1, everySignal);
            Check(false, $"epoll_pwait, with errno {Marshal.GetLastPInvokeError()}");
        }
    }

    static void Check(bool right, string what)
    {
        if (right)
            return;
        Interlocked.Increment(ref errors);
        Environment.ExitCode = 1;
        Console.Error.WriteLine($"wrong: {what}");
    }

    static void Repeat(Action<int> work, int pause = 2) => workers.Add(Spawn(() =>
    {
        for (int round = 0; !stopping; round++)
        {
            try
            {
                work(round);
            }
            catch (Exception error)
            {
                Check(false, error.ToString());
            }
            Interlocked.Increment(ref rounds);
            Thread.Sleep(pause);
        }
    }));

    static void Transfer(int[][] accounts, int from)
    {
        lock (accounts[from])
        {
            accounts[from][0]--;
            Thread.Sleep(1);
            lock (accounts[from + 1])
                accounts[from + 1][0]++;
        }
    }

    /// <summary>Never holds both, but looks like a cycle to one who reads threads at different times.</summary>
    static void InTurn(object first, object second)
    {
        lock (first) Thread.Sleep(1);
        lock (second) Thread.Sleep(1);
    }

    static void ReadOrWrite(ReaderWriterLockSlim table, int round)
    {
        bool writes = round % 3 == 0;
        if (writes) table.EnterWriteLock(); else table.EnterReadLock();
        Thread.Sleep(1);
        if (writes) table.ExitWriteLock(); else table.ExitReadLock();
    }

    static async Task<int> Twice(SemaphoreSlim slots, int value)
    {
        await slots.WaitAsync();
        await Task.Delay(2);
        slots.Release();
        return (await Task.WhenAll(Task.Run(() => value), Task.Run(() => value))).Sum();
    }

    static async Task<int> SumOfChannel()
    {
        var numbers = Channel.CreateBounded<int>(1);
        var writer = Task.Run(async () =>
        {
            for (int i = 0; i < 10; i++)
                await numbers.Writer.WriteAsync(i);
            await Task.Delay(10);
            numbers.Writer.Complete();
        });
        int sum = 0;
        await foreach (int number in numbers.Reader.ReadAllAsync())
            sum += number;
        await writer;
        return sum;
    }

    static Action<int> Echoes()
    {
        var listener = Listen();
        var client = Keep(new TcpClient("127.0.0.1", listener.Port()) { ReceiveTimeout = 3_600_000 }).GetStream();
        var server = Keep(listener.AcceptTcpClient()).GetStream();
        Keep(server.CopyToAsync(server));
        return round =>
        {
            client.WriteByte((byte)round);
            Check(client.ReadByte() == (byte)round, "an echo");
        };
    }

    /// <summary>The child writes more than a pipe holds.</summary>
    static void CountLines()
    {
        using var child = Process.Start(new ProcessStartInfo(Tool("seq"), "30000") { RedirectStandardOutput = true });
        var output = child.StandardOutput.ReadToEndAsync();
        child.WaitForExit();
        Check(output.Result.AsSpan().Count('\n') == 30000 && child.ExitCode == 0, "a child's output");
    }
}
