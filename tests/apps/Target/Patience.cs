using System;
using System.IO;
using System.Net;
using System.Net.Sockets;
using System.Threading;
using System.Threading.Tasks;

/// <summary>Scenarios for the condition `hang`.</summary>
public static partial class Program
{
    /// <summary>
    /// trickle print|write|read|tcp|udp|blocking-udp|nothing: does that to one byte, twice a
    /// second, until the file "end" exists.
    /// </summary>
    public static int Trickle(string[] args)
    {
        var one = new byte[1];
        using var file = new FileStream("trickle", FileMode.Create, FileAccess.ReadWrite, FileShare.None, 1);
        file.SetLength(10000);
        Action step = args[0] switch
        {
            "print" => () => Console.Write('.'),
            "write" => () => file.WriteByte(0),
            "read" => () => file.ReadByte(),
            "tcp" => Exchanger(SocketType.Stream, (socket) => socket.Receive(one)),
            "udp" => Exchanger(SocketType.Dgram, (socket) => socket.ReceiveAsync(new ArraySegment<byte>(one), SocketFlags.None)),
            "blocking-udp" => Exchanger(SocketType.Dgram, (socket) => _ = socket.Available > 0 ? socket.Receive(one) : 0),
            _ => () => Thread.Yield(),
        };
        Ready();
        while (!File.Exists("end"))
        {
            step();
            Thread.Sleep(500);
        }
        return 0;
    }

    static Action Exchanger(SocketType type, Action<Socket> receive)
    {
        var receiver = new Socket(AddressFamily.InterNetwork, type, ProtocolType.Unspecified);
        var sender = new Socket(AddressFamily.InterNetwork, type, ProtocolType.Unspecified);
        receiver.Bind(new IPEndPoint(IPAddress.Loopback, 0));
        if (type == SocketType.Stream)
        {
            receiver.Listen(1);
        }
        sender.Connect(receiver.LocalEndPoint);
        if (type == SocketType.Stream)
        {
            receiver = receiver.Accept();
            sender.Send(new byte[1]); // so that a receive that blocks always finds one
        }
        return () =>
        {
            receive(receiver);
            sender.Send(new byte[1]);
        };
    }

    /// <summary>take-turns: begins many tests at once, and ends one every half second until "end".</summary>
    public static int TakeTurns(string[] args)
    {
        var tests = new TestEvents();
        Ready();
        while (!tests.IsEnabled())
        {
            Burn(10);
        }
        int count = Environment.ProcessorCount + 1000;
        for (int i = 0; i < count; i++)
        {
            tests.TestStart($"Shop.Tests.Waits({i})");
        }
        Console.WriteLine("begun");
        for (int i = 0; !File.Exists("end"); i++)
        {
            tests.TestStop($"Shop.Tests.Waits({i})");
            Thread.Sleep(500);
        }
        Thread.Sleep(Timeout.Infinite);
        return 0;
    }
}
