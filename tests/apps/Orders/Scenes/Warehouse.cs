// A scene is a class of tests that is meant to be run by a filter. Like the tests of the namespace
// Orders, it passes at once unless its failure is planted. No verdict may have a line that ends in
// the comment "bystander".
using System.Diagnostics;
using System.Net;
using System.Net.Sockets;
using Orders;

namespace Scenes;

// What the set-ups, fixtures and tear-downs of every framework call.
static class Warehouse
{
    static readonly ManualResetEventSlim Opened = new(), Swept = new();
    static readonly TaskCompletionSource Staffed = new();
    static readonly SemaphoreSlim Keys = new(0);
    static TcpListener server;

    public static void Build()
    {
        if (!Plant.Is("fixture"))
            return;
        using var client = new TcpClient();
        client.Connect(SilentServer());
        client.GetStream().ReadByte(); // guilty: fixture
    }

    public static async Task BuildAsync()
    {
        if (Plant.Is("polling-fixture"))
            await UntilHealthy();
        if (!Plant.Is("async-fixture"))
            return;
        using var client = new TcpClient();
        await client.ConnectAsync(SilentServer());
        await client.GetStream().ReadExactlyAsync(new byte[1]); // guilty: async-fixture
    }

    public static void Open()
    {
        if (Plant.Is("set-up"))
            Opened.Wait(); // guilty: set-up
    }

    public static async Task OpenAsync()
    {
        if (Plant.Is("async-set-up"))
            await Staffed.Task; // guilty: async-set-up
    }

    public static void Close()
    {
        if (Plant.Is("tear-down"))
            Swept.Wait(); // guilty: tear-down
    }

    public static async Task CloseAsync()
    {
        await Task.Yield();
        if (Plant.Is("async-tear-down"))
            await Keys.WaitAsync(); // guilty: async-tear-down
    }

    static IPEndPoint SilentServer()
    {
        server = new TcpListener(IPAddress.Loopback, 0);
        server.Start();
        return (IPEndPoint)server.LocalEndpoint;
    }

    // Processes keep beginning and ending, so the job as a whole seems to make progress.
    static async Task UntilHealthy()
    {
        while (!IsHealthy()) await Task.Delay(400); // guilty: polling-fixture
    }

    static bool IsHealthy()
    {
        using var probe = Process.Start("false");
        probe.WaitForExit();
        return probe.ExitCode == 0;
    }
}
