using System.Diagnostics;
using System.Net;
using System.Net.Sockets;
using System.Text;

/// <summary>
/// Keeps one request under way on each connection to the service. It is one thread that speaks HTTP
/// by hand, to leave the service most of the machine.
/// </summary>
sealed class Load(int port, int connections)
{
    readonly Socket[] sockets = [.. Enumerable.Range(0, connections).Select(_ => Connect(port))];
    readonly byte[][] requests = [.. Service.Paths.Keys.Select(path => Encoding.ASCII.GetBytes($"GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n"))];
    readonly byte[] reply = new byte[4096];
    readonly Random dice = new(0);

    static Socket Connect(int port)
    {
        var socket = new Socket(AddressFamily.InterNetwork, SocketType.Stream, ProtocolType.Tcp) { NoDelay = true };
        socket.Connect(IPAddress.Loopback, port);
        return socket;
    }

    /// <summary>Returns the number of replies.</summary>
    public long Send(TimeSpan length)
    {
        long replies = 0;
        Array.ForEach(sockets, Ask);
        for (var clock = Stopwatch.StartNew(); clock.Elapsed < length; replies += sockets.Length)
        {
            foreach (var socket in sockets)
            {
                AwaitReply(socket);
                Ask(socket);
            }
        }
        Array.ForEach(sockets, AwaitReply);
        return replies + sockets.Length;
    }

    void Ask(Socket socket) => socket.Send(requests[dice.Next(requests.Length)]);

    void AwaitReply(Socket socket)
    {
        for (int length = 0; !reply.AsSpan(0, length).EndsWith("\r\n\r\nok\n"u8);)
        {
            int received = socket.Receive(reply.AsSpan(length));
            length += received > 0 ? received : throw new IOException("The service closed the connection.");
        }
    }
}
