using System.Diagnostics;
using System.Runtime.CompilerServices;

/// <summary>Something to trace: it computes, allocates, throws and waits for two seconds.</summary>
static class Sample
{
    static void Main()
    {
        new Thread(WaitForOrders) { IsBackground = true }.Start();
        int rounds = 0;
        for (var clock = Stopwatch.StartNew(); clock.Elapsed.TotalSeconds < 2; rounds++)
        {
            CountPrimes(60_000);
            SortWords(5_000);
            ParsePrice("free");
        }
        Console.WriteLine($"The sample did {rounds} rounds of work.");
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int CountPrimes(int limit)
    {
        int count = 0;
        for (int number = 2; number < limit; number++)
        {
            int divisor = 2;
            while (divisor * divisor <= number && number % divisor != 0)
            {
                divisor++;
            }
            count += divisor * divisor > number ? 1 : 0;
        }
        return count;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static string[] SortWords(int count) =>
        [.. Enumerable.Range(0, count).Select(_ => Random.Shared.Next().ToString("x")).Order()];

    [MethodImpl(MethodImplOptions.NoInlining)]
    static decimal ParsePrice(string text)
    {
        try
        {
            return decimal.Parse(text);
        }
        catch (FormatException)
        {
            return 0;
        }
    }

    static void WaitForOrders() => Thread.Sleep(Timeout.Infinite);
}
