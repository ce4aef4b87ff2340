using System.Diagnostics;
using System.IO.Pipes;
using System.Net;
using System.Net.Sockets;
using System.Runtime.InteropServices;

[Fresh(Cycle.No)]
static class BlockingRead
{
    public static void Run()
    {
        using var client = new TcpClient("127.0.0.1", SilentPort());
        new StreamReader(client.GetStream()).ReadLine(); // CAUSE
    }
}

/// <summary>A socket that was once used asynchronously blocks on an event, and not in the kernel.</summary>
[Fresh(Cycle.No)]
static class BlockingReadAfterAsync
{
    public static void Run()
    {
        using var socket = new Socket(SocketType.Stream, ProtocolType.Tcp);
        socket.ConnectAsync(IPAddress.Loopback, SilentPort()).Wait();
        socket.Receive(new byte[16]); // CAUSE
    }
}

[Fresh(Cycle.No, Compact = true)]
static class AsyncReceive
{
    static async Task Subscribe(int port)
    {
        using var socket = new Socket(SocketType.Stream, ProtocolType.Tcp);
        await socket.ConnectAsync(IPAddress.Loopback, port);
        await socket.ReceiveAsync(new byte[16].AsMemory()); // BYSTANDER
    }

    public static async Task Run()
    {
        _ = Keep(Subscribe(Listen().Port()));
        using var socket = new Socket(SocketType.Stream, ProtocolType.Tcp);
        await socket.ConnectAsync(IPAddress.Loopback, SilentPort());
        await socket.ReceiveAsync(new byte[16]); // CAUSE
    }
}

[Fresh(Cycle.No)]
static class PeerNeverReads
{
    public static async Task Run()
    {
        using var client = new TcpClient("127.0.0.1", SilentPort()) { SendBufferSize = 4096 };
        await client.GetStream().WriteAsync(new byte[32 << 20]); // CAUSE
    }
}

[Fresh(Cycle.No, "accept|listen")]
static class NobodyCalls
{
    static TcpListener listener;

    public static void Run()
    {
        listener = Listen();
        Word(listener.Port());
        listener.AcceptTcpClient(); // CAUSE
    }
}

[Fresh(Cycle.No, "accept|listen")]
static class NobodyCallsAsync
{
    public static async Task Run()
    {
        var listener = Listen();
        Word(listener.Port());
        await listener.AcceptTcpClientAsync(); // CAUSE
    }
}

/// <summary>The headers come, and the body stops halfway.</summary>
[Fresh(Cycle.No, Compact = true)]
static class HalfABody
{
    static async Task<string> Submit(int port)
    {
        using var response = await Http().PostAsync($"http://127.0.0.1:{port}/", new StringContent("{}")); // CAUSE
        return await response.Content.ReadAsStringAsync();
    }

    public static void Run()
    {
        var listener = Listen();
        var reply = Submit(Word(listener.Port()));
        var client = Keep(listener.AcceptSocket());
        client.Receive(new byte[4096]);
        client.Send("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\n[1\r\n"u8);
        Console.WriteLine(reply.Result); // STUCK
    }
}

[Fresh(Cycle.No)]
static class NamedPipe
{
    public static async Task Run()
    {
        using var server = new NamedPipeServerStream(Word(OperatingSystem.IsWindows() ? $"control-{Environment.ProcessId}" : TempPath("control")), PipeDirection.InOut, 1, PipeTransmissionMode.Byte, PipeOptions.Asynchronous);
        await server.WaitForConnectionAsync(); // CAUSE
    }
}

[Fresh(Cycle.No)]
static class FifoWithNoWriter
{
    public static void Run()
    {
        var path = Word(TempPath("input"));
        Child("mkfifo", path).WaitForExit();
        File.ReadAllText(path); // CAUSE
    }
}

[Fresh(Cycle.No)]
static class FifoWithSilentWriter
{
    public static async Task Run()
    {
        var path = Word(TempPath("feed"));
        Child("mkfifo", path).WaitForExit();
        Child("tee", path);
        using var feed = File.OpenText(path);
        await feed.ReadLineAsync(); // CAUSE
    }
}

/// <summary>The child fills its stdout, while we read its stderr to the end.</summary>
[Fresh(Cycle.Ownerless, @"\bdd\b", "pipe")]
static class WrongStreamFirst
{
    static Process child;

    public static void Run()
    {
        child = Child("dd", "if=/dev/zero", "bs=4096", "count=100");
        child.StandardError.ReadToEnd(); // CAUSE
        child.StandardOutput.ReadToEnd();
    }
}

[Fresh(Cycle.Ownerless, @"\bsort\b")]
static class ChildWantsInput
{
    public static async Task Run() => await Child("sort").WaitForExitAsync(); // CAUSE
}

/// <summary>The child has ended, and a daemon that it started still has its output open.</summary>
[Fresh(Cycle.Ownerless, @"\btail\b", "pipe")]
static class Grandchild
{
    public static void Run()
    {
        var child = Child("sh", "-c", "exec 3<&0; tail <&3 &");
        child.WaitForExit();
        child.StandardOutput.ReadToEnd(); // CAUSE
    }
}

[Fresh(Cycle.No, AnyLock)]
static class LockedFile
{
    const int Exclusive = 2;

    [DllImport("libc")]
    static extern int open(string path, int flags);

    [DllImport("libc")]
    static extern int flock(int file, int operation);

    public static void Run()
    {
        var path = Word(TempPath("state"));
        var holder = Child("flock", path, "sh", "-c", "echo held; exec cat");
        holder.StandardOutput.ReadLine();
        flock(open(path, 0), Exclusive); // CAUSE
    }
}

[Fresh(Cycle.Ownerless, "nothing in this process reads")]
static class FullPipeOfLivelyChild
{
    public static void Flood()
    {
        using var tick = new Timer(_ => { }, null, 0, 50);
        while (true)
            Console.WriteLine(new string('x', 1000));
    }

    public static void Run() => Child(Environment.ProcessPath, Environment.GetCommandLineArgs()[0], "flood").WaitForExit(); // CAUSE
}
