using Orders;

#pragma warning disable CS0618 // NUnit warns that its Timeout leaves the test running.

namespace Scenes;

// Each of these fails, and the run goes on to its end.
[Suite]
public class DeadlineTests
{
    const int Deadline = 3000;
    static readonly SemaphoreSlim Dock = new(0);
    static readonly TaskCompletionSource Signed = new();

    [Test]
    public void Gets_a_signature()
    {
        if (Plant.Is("own-timeout"))
            Check.Equal(true, Sign().Wait(Deadline));
    }

    [Test]
    public async Task Unloads_a_truck()
    {
        if (Plant.Is("wait-async"))
            await Unload().WaitAsync(TimeSpan.FromMilliseconds(Deadline));
    }

#if XUNIT
    [Test(Timeout = Deadline)]
#else
    [Test, Timeout(Deadline)]
#endif
    public async Task Swaps_two_pallets()
    {
        if (!Plant.Is("framework-timeout"))
            return;
        object left = new(), right = new();
        var bothBegun = new Barrier(2);
        Task Start(object from, object to) =>
            Task.Factory.StartNew(() => Swap(from, to, bothBegun), TaskCreationOptions.LongRunning);
        await Task.WhenAll(Start(left, right), Start(right, left));
    }

    [Test]
    public async Task Gets_a_letter()
    {
        if (!Plant.Is("late-delivery"))
            return;
        var letters = new List<string>();
        _ = Post(letters);
        await Task.Delay(Deadline); // guilty: late-delivery
        Check.Equal(1, letters.Count);
    }

    [Test]
    public void Adds_the_postage() => Check.Equal(5, Plant.Is("assertion") ? 4 : 5);

    static async Task Sign()
    {
        await Signed.Task; // guilty: own-timeout
    }

    static async Task Unload()
    {
        await Dock.WaitAsync(); // guilty: wait-async
    }

    static void Swap(object from, object to, Barrier bothBegun)
    {
        lock (from)
        {
            bothBegun.SignalAndWait();
            lock (to) { } // guilty: framework-timeout
        }
    }

    static async Task Post(List<string> letters)
    {
        await Task.Delay(10 * Deadline); // guilty: late-delivery
        letters.Add("invoice");
    }
}

// The framework gives this test up, and it stays stuck while later ones run.
[Suite]
public class AbandonedTests
{
    const int Deadline = 500;
    static readonly TaskCompletionSource Answered = new();

#if XUNIT
    [Test(Timeout = Deadline)]
#else
    [Test, Timeout(Deadline)]
#endif
    public async Task Calls_a_supplier()
    {
        if (Plant.Is("abandoned"))
            await Answered.Task;
    }
}
