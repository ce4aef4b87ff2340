using System.Diagnostics;
using System.Net;
using System.Net.Sockets;

static class Helpers
{
    public const string AnyLock = @"\bf?lock|monitor";
    public static readonly TimeSpan Hour = TimeSpan.FromHours(1);
    static readonly List<object> kept = [];

    public static void Ready() => Console.WriteLine($"ready {Environment.ProcessId}");

    /// <summary>Announces a word that an answer must contain, and that differs between runs.</summary>
    public static T Word<T>(T word)
    {
        Console.WriteLine($"word {word}");
        return word;
    }

    public static T Keep<T>(T value)
    {
        lock (kept) kept.Add(value);
        return value;
    }

    public static Thread Spawn(ThreadStart work)
    {
        var thread = new Thread(work) { IsBackground = true };
        thread.Start();
        return thread;
    }

    public static void UntilAsleep(Thread thread) =>
        SpinWait.SpinUntil(() => thread.ThreadState.HasFlag(System.Threading.ThreadState.WaitSleepJoin));

    public static string TempPath(string name) =>
        Path.Combine(Path.GetTempPath(), $"{Environment.ProcessId}-{name}");

    /// <summary>A child whose input and output are pipes, so that it ends when we do.</summary>
    public static Process Child(string program, params string[] arguments) =>
        Keep(Process.Start(new ProcessStartInfo(Tool(program), arguments)
        {
            RedirectStandardInput = true,
            RedirectStandardOutput = true,
            RedirectStandardError = true,
        }));

    /// <summary>Windows lacks Unix's tools, so the tests put stand-ins in a folder.</summary>
    public static string Tool(string program) => Path.Combine(Environment.GetEnvironmentVariable("STUCK_TOOLS") ?? "", program);

    public static TcpListener Listen()
    {
        var listener = Keep(new TcpListener(IPAddress.Loopback, 0));
        listener.Start();
        return listener;
    }

    public static int Port(this TcpListener listener) => ((IPEndPoint)listener.LocalEndpoint).Port;

    /// <summary>The port of a server that lets clients connect, and never answers.</summary>
    public static int SilentPort() => Word(Listen().Port());

    public static HttpClient Http(int connections = 100) =>
        new(new SocketsHttpHandler { UseProxy = false, MaxConnectionsPerServer = connections }) { Timeout = Hour };
}
