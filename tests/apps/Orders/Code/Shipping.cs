using System.Diagnostics;

namespace Orders;

static class Shipping
{
    static readonly TaskCompletionSource<string> Reply = new();

    public static async Task<string> Confirm(bool carrierReplies)
    {
        await Task.Yield();
        if (carrierReplies)
            Reply.SetResult("shipped");
        string status = await AskCarrier();
        return status.ToUpperInvariant();
    }

    static async Task<string> AskCarrier()
    {
        await Task.Delay(1);
        string reply = await Reply.Task; // guilty: endless-await
        return reply.Trim();
    }

    // Each quote blocks a thread of the pool until work that is queued behind them all has run.
    public static int QuoteAll(int parcels)
    {
        var tariff = new TaskCompletionSource<int>();
        var quotes = new Task<int>[parcels];
        var options = TaskCreationOptions.PreferFairness;
        for (int i = 0; i < parcels; i++)
            quotes[i] = Task.Factory.StartNew(() => Quote(tariff.Task), options);
        Task.Factory.StartNew(() => tariff.SetResult(5), options);
        return Task.WhenAll(quotes).Result.Sum();
    }

    static int Quote(Task<int> tariff)
    {
        int price = tariff.Result; // guilty: starved-pool
        return price + 1;
    }

    // The child is no .NET program, and reads its input to the end.
    public static int PrintLabel(bool closesInput)
    {
        var start = new ProcessStartInfo(OperatingSystem.IsWindows() ? "cmd" : "sort") { RedirectStandardInput = true };
        using var printer = Process.Start(start);
        if (closesInput)
            printer.StandardInput.Close();
        printer.WaitForExit(); // guilty: child-wait
        return printer.ExitCode;
    }
}
