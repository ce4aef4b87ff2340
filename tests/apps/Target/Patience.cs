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
    /// trickle print|write|read|tcp|udp|nothing: does that to one byte, twice a second, until the
    /// file "end" exists.
    /// </summary>
    public static int Trickle(string[] args)
    {
        using var file = new FileStream("trickle", FileMode.Create, FileAccess.ReadWrite, FileShare.None, 1);
        file.SetLength(10000);
        Action step = args[0] switch
        {
            "print" => () => Console.Write('.'),
            "write" => () => file.WriteByte(0),
            "read" => () => file.ReadByte(),
            "tcp" => Exchanger(SocketType.Stream),
            "udp" => Exchanger(SocketType.Dgram),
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

    static Action Exchanger(SocketType type)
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
        }
        return () =>
        {
            sender.Send(new byte[1]);
            receiver.Receive(new byte[1]);
        };
    }

    /// <summary>take-turns: begins many tests at once, and ends one every half second until "end".</summary>
    public static int TakeTurns(string[] args)
    {
        var tests = new TestEvents();
        Ready();
        while (!File.Exists("begin"))
        {
            Burn(10);
        }
        int count = Environment.ProcessorCount + 1000;
        for (int i = 0; i < count; i++)
        {
            tests.TestStart($"Shop.Tests.Waits({i})");
        }
        for (int i = 0; !File.Exists("end"); i++)
        {
            tests.TestStop($"Shop.Tests.Waits({i})");
            Thread.Sleep(500);
        }
        Thread.Sleep(Timeout.Infinite);
        return 0;
    }

    /// <summary>churn COUNT: awaits that many times, prints "churned", and then waits for ever.</summary>
    public static int Churn(string[] args)
    {
        Ready();
        Task.Run(async () =>
        {
            for (int left = Number(args, 0, 0); left > 0; left--)
            {
                await Task.Run(() => Thread.Yield());
            }
        }).Wait();
        Console.WriteLine("churned");
        Thread.Sleep(Timeout.Infinite);
        return 0;
    }
}
