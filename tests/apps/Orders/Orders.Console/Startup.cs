using System.Diagnostics;
using Microsoft.Extensions.Configuration;

namespace Orders;

// Failures of a program that runs no tests.
static class Startup
{
    static Timer gauge;

    // To see one file change, it watches every folder under ORDERS_CONTENT.
    public static void ReadSettings()
    {
        string path = Path.Combine(Environment.GetEnvironmentVariable("ORDERS_CONTENT"), "settings.json");
        new ConfigurationBuilder().AddJsonFile(path, optional: true, reloadOnChange: true).Build(); // guilty: file-watcher
    }

    public static void SettleAccounts()
    {
        gauge = new Timer(_ => Measure(), null, 0, 100);
        Account first = new(), second = new();
        var bothBegun = new Barrier(2);
        new Thread(() => Bank.Transfer(second, first, 10, bothBegun)).Start();
        Bank.Transfer(first, second, 30, bothBegun);
    }

    static void Measure()
    {
        for (var clock = Stopwatch.StartNew(); clock.ElapsedMilliseconds < 11;) { } // bystander
    }
}
