using System.Net;
using System.Net.Sockets;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Text.RegularExpressions;
using System.Threading.Channels;
using Microsoft.Data.Sqlite;
using Microsoft.Extensions.DependencyInjection;

[Known(Cycle.Yes, "Join", "static constructor|initializer|cctor")]
static class Cctor
{
    static class Registry
    {
        public static int Entries;

        static Registry() => Spawn(Discover).Join(); // CAUSE
    }

    static void Discover()
    {
        Registry.Entries = 7; // CAUSE
    }

    public static void Run() => Console.WriteLine(Registry.Entries);
}

/// <summary>The container recurses until its stack is nearly full, and goes on in another thread,
/// which needs a lock that the first one holds.</summary>
[Known(Cycle.Yes, AnyLock)]
static class Di
{
    record Mailer(Templates Templates);
    record Templates(Mailer Mailer);

    public static void Run()
    {
        var services = new ServiceCollection().AddSingleton<Mailer>();
        services.AddSingleton(provider => new Templates(provider.GetService<Mailer>())); // CAUSE
        services.BuildServiceProvider().GetService<Mailer>();
    }
}

[Known(Cycle.Ownerless, @"\bseq\b", "pipe")]
static class FullPipe
{
    public static void Run() => Child("seq", "1000000").WaitForExit(); // CAUSE
}

[Known(Cycle.No, "Regex", Restless = true)]
static class Backtrack
{
    public static void Run() => Regex.IsMatch(new string('7', 70) + "x", @"^(\d+,?)*$"); // CAUSE
}

[Known(Cycle.Ownerless, "exit")]
static class ExitHook
{
    static readonly ManualResetEventSlim flushed = new();

    static void OnShutdown(object sender, EventArgs e) => flushed.Wait(); // CAUSE

    public static void Run()
    {
        AppDomain.CurrentDomain.ProcessExit += OnShutdown;
        Environment.Exit(5); // STUCK
        flushed.Set();
    }
}

/// <summary>Responses that are never disposed hold all of the pool's connections.</summary>
[Known(Cycle.No, "connection")]
static class HttpPool
{
    static void Serve(TcpListener listener)
    {
        while (true)
        {
            var client = Keep(listener.AcceptSocket());
            client.Receive(new byte[4096]);
            client.Send("HTTP/1.1 200 OK\r\nContent-Length: 100\r\n\r\npart"u8);
        }
    }

    public static async Task Run()
    {
        var listener = Listen();
        Spawn(() => Serve(listener));
        var url = $"http://127.0.0.1:{listener.Port()}/";
        var http = Http(connections: 2);
        while (true)
            Keep(await http.GetAsync(url, HttpCompletionOption.ResponseHeadersRead)); // CAUSE
    }
}

[Known(Cycle.No, "channel", "InvalidDataException")]
static class Bounded
{
    static async Task Import(ChannelReader<int> rows)
    {
        while (true)
            if (await rows.ReadAsync() == 4)
                throw new InvalidDataException("row 4 has no key"); // FAULT
    }

    public static async Task Run()
    {
        var rows = Channel.CreateBounded<int>(3);
        _ = Import(rows.Reader);
        for (int row = 0; ; row++)
            await rows.Writer.WriteAsync(row); // STUCK
    }
}

[Known(Cycle.Ownerless)]
static class Sqlite
{
    static string path;

    static SqliteConnection Open(string path)
    {
        var connection = Keep(new SqliteConnection($"Data Source={path};Default Timeout=3600"));
        connection.Open();
        return connection;
    }

    public static void Run()
    {
        path = Word(TempPath("shop.db"));
        Keep(Open(path).BeginTransaction());
        Open(path).BeginTransaction(); // CAUSE
    }
}

/// <summary>A thread blocks in native code without telling the runtime, which cannot stop it.</summary>
[Known(Cycle.Ownerless, @"\bGC\b|suspen", Restless = true)]
static class NoSuspend
{
    static readonly nint acquire = OperatingSystem.IsWindows()
        ? NativeLibrary.GetExport(NativeLibrary.Load("ntdll"), "RtlAcquireSRWLockExclusive")
        : NativeLibrary.GetExport(NativeLibrary.GetMainProgramHandle(), "pthread_mutex_lock");

    static nint NewMutex()
    {
        var mutex = Marshal.AllocHGlobal(64);
        Marshal.Copy(new long[8], 0, mutex, 8);
        return mutex;
    }

    static unsafe void Enter(nint mutex) => ((delegate* unmanaged[SuppressGCTransition]<nint, void>)acquire)(mutex); // CAUSE

    public static void Run()
    {
        var mutex = NewMutex();
        Enter(mutex);
        var held = Marshal.ReadInt32(mutex);
        Spawn(() => Enter(mutex));
        while (Marshal.ReadInt32(mutex) == held) // it changes when the mutex has a waiter
            Thread.Yield();
        GC.Collect(); // STUCK
    }
}

[Known(Cycle.No, "foreground|alive")]
static class Foreground
{
    static void Watch() => Thread.Sleep(Hour); // CAUSE

    public static void Run() => new Thread(Watch).Start();
}

[Known(Cycle.Yes, "finalizer")]
static class Finalizer
{
    static readonly object open = new();

    sealed class Cursor
    {
        ~Cursor()
        {
            lock (open) // CAUSE
                Console.WriteLine("closed");
        }
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Leak() => _ = new Cursor();

    public static void Run()
    {
        lock (open)
        {
            Leak();
            GC.Collect();
            GC.WaitForPendingFinalizers(); // CAUSE
        }
    }
}

/// <summary>Two requests deadlock in the pool, while Main waits for shutdown as a host does.</summary>
[Known(Cycle.Yes, AnyLock)]
static class ServiceLocks
{
    static readonly Barrier both = new(2);

    static void Handle(object outer, object inner)
    {
        lock (outer)
        {
            both.SignalAndWait();
            lock (inner) { } // CAUSE
        }
    }

    public static void Run()
    {
        object users = new(), orders = new();
        ThreadPool.QueueUserWorkItem(_ => Handle(users, orders));
        ThreadPool.QueueUserWorkItem(_ => Handle(orders, users));
        new TaskCompletionSource().Task.Wait(); // BYSTANDER
    }
}

[Known(Cycle.No, "TaskCompletionSource")]
static class SetUpAwaits
{
    public static async Task Run() => await new TaskCompletionSource().Task; // CAUSE
}

[Known(Cycle.No, "event")]
static class SetUpBlocks
{
    public static void Run() => new ManualResetEventSlim(false).Wait(); // CAUSE
}

[Known(Cycle.No, "semaphore")]
static class TearDown
{
    public static async Task Run()
    {
        var stopped = new SemaphoreSlim(0, 1);
        await Task.Yield();
        await stopped.WaitAsync(); // CAUSE
    }
}

/// <summary>Once the channel is complete, the loop's await never waits.</summary>
[Known(Cycle.No, Restless = true)]
static class Spin
{
    static async Task Relay(ChannelReader<int> jobs, CancellationToken stop)
    {
        while (!stop.IsCancellationRequested) await Task.WhenAny(jobs.WaitToReadAsync().AsTask(), Task.Delay(50)); // CAUSE
    }

    public static void Run()
    {
        var jobs = Channel.CreateUnbounded<int>();
        var relay = Task.Run(() => Relay(jobs.Reader, new CancellationTokenSource().Token));
        jobs.Writer.Complete();
        relay.Wait(); // STUCK
    }
}

/// <summary>The child's input is never closed, so its output never ends.</summary>
[Known(Cycle.Ownerless, @"\bcat\b", "pipe")]
static class OpenInput
{
    public static void Run()
    {
        var child = Child("cat");
        var echoed = new TaskCompletionSource<string>();
        Task.Run(async () => echoed.SetResult(await child.StandardOutput.ReadToEndAsync())); // CAUSE
        child.StandardInput.WriteLine("ping");
        Console.WriteLine(echoed.Task.Result); // STUCK
    }
}

[Known(Cycle.No)]
static class Database
{
    public static async Task Run()
    {
        using var client = new TcpClient();
        await client.ConnectAsync(IPAddress.Loopback, SilentPort());
        await client.GetStream().WriteAsync("hello"u8.ToArray());
        await client.GetStream().ReadExactlyAsync(new byte[5]); // CAUSE
    }
}

[Known(Cycle.No)]
static class HttpGet
{
    public static async Task Run()
    {
        var url = $"http://127.0.0.1:{SilentPort()}/invoices/7";
        await Http().GetStringAsync(url); // CAUSE
    }
}

[Known(Cycle.No)]
static class Fixture
{
    static async Task Connect(int port)
    {
        using var socket = new Socket(SocketType.Stream, ProtocolType.Tcp);
        await socket.ConnectAsync(IPAddress.Loopback, port);
        await new BufferedStream(new NetworkStream(socket)).ReadExactlyAsync(new byte[1]); // CAUSE
    }

    public static async Task Run() => await Connect(SilentPort()); // STUCK
}

[Known(Cycle.No)]
static class Polling
{
    static bool IsUp()
    {
        using var probe = Child("false");
        probe.WaitForExit();
        return probe.ExitCode == 0;
    }

    public static async Task Run()
    {
        while (!IsUp()) await Task.Delay(250); // CAUSE
    }
}

[Known(Cycle.No, "semaphore")]
static class Guarded
{
    static async Task Work(SemaphoreSlim turn) => await turn.WaitAsync(); // CAUSE

    public static async Task Run() => await Work(new SemaphoreSlim(0)).WaitAsync(Hour); // STUCK
}

[Known(Cycle.Yes, AnyLock)]
static class LocksInTasks
{
    static readonly Barrier both = new(2);

    static void Swap(object mine, object theirs)
    {
        lock (mine)
        {
            both.SignalAndWait();
            lock (theirs) { } // CAUSE
        }
    }

    public static async Task Run()
    {
        object left = new(), right = new();
        await Task.WhenAll(Task.Run(() => Swap(left, right)), Task.Run(() => Swap(right, left))); // STUCK
    }
}

/// <summary>It is enough for an answer to say that it cannot follow F#'s async.</summary>
[Known(Cycle.No, "mailbox|F#")]
static class SilentAgent
{
    public static void Run() => Agents.SilentAgent.firstOrder();
}
