using System.Diagnostics;
using System.Threading.Channels;
using Orders;

namespace Scenes;

[Suite]
public class QueueTests
{
    static readonly Channel<int> Parcels = Channel.CreateUnbounded<int>();
    static readonly TaskCompletionSource Weighed = new();

    [Test]
    public async Task Takes_a_parcel()
    {
        if (!Plant.Is("channel"))
            return;
        _ = Heartbeat();
        await Task.Run(Take);
    }

    [Test]
    public async Task Packs_and_weighs()
    {
        if (!Plant.Is("when-all"))
            return;
        _ = Heartbeat();
        await Task.WhenAll(Task.Delay(10), Task.Run(Weigh));
    }

    [Test]
    public void Stops_its_sorter()
    {
        if (!Plant.Is("spinning-task"))
            return;
        var belt = Channel.CreateUnbounded<int>();
        var sorter = Task.Run(() => Sort(belt.Reader));
        belt.Writer.Complete();
        sorter.Wait();
    }

    [Test]
    public async Task Sorts_labels()
    {
        if (!Plant.Is("child-signal") && !Plant.Is("two-children"))
            return;
        using var other = Plant.Is("two-children") ? StartSort() : null;
        using var sorter = StartSort();
        var exited = new TaskCompletionSource();
        sorter.Exited += (_, _) => exited.SetResult();
        sorter.EnableRaisingEvents = true;
        await exited.Task; // guilty: child-signal
    }

    static Process StartSort() => Process.Start(new ProcessStartInfo("sort") { RedirectStandardInput = true });

    static async Task Heartbeat()
    {
        while (true)
            await Task.Delay(100); // bystander
    }

    static async Task Take()
    {
        await Parcels.Reader.ReadAsync(); // guilty: channel
    }

    static async Task Weigh()
    {
        await Weighed.Task; // guilty: when-all
    }

    // Once the channel is complete, the await never waits.
    static async Task Sort(ChannelReader<int> belt)
    {
        while (true) await belt.WaitToReadAsync(); // guilty: spinning-task
    }
}

[Suite]
public class UsageTests
{
    [Test]
    public void Rejects_an_option() => Parse(Plant.Is("exit") ? "--bad" : "--good");

    static void Parse(string option)
    {
        if (option != "--good")
            Environment.Exit(3); // guilty: exit
    }
}
