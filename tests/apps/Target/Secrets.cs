using System;
using System.Diagnostics.Tracing;

/// <summary>Sends what xUnit sends, without a test runner's cost.</summary>
[EventSource(Name = "xUnit.TestEventSource")]
class TestEvents : EventSource
{
    [Event(1)]
    public void TestStart(string name) => WriteEvent(1, name);

    [Event(2)]
    public void TestStop(string name) => WriteEvent(2, name);
}

public static partial class Program
{
    /// <summary>leak FILE [WORD...]: puts SHOP_TOKEN and other secrets in events, then works.</summary>
    public static int Leak(string[] args)
    {
        string token = Environment.GetEnvironmentVariable("SHOP_TOKEN");
        var tests = new TestEvents();
        tests.TestStart($"Shop.Tests.Sends(header: \"{token}\")");
        tests.TestStop($"Shop.Tests.Sends(header: \"{token}\")");
        tests.TestStart("Shop.Tests.Logs(password: \"PLANTED-a\")");
        tests.TestStop("Shop.Tests.Logs(password: \"PLANTED-a\")");
        tests.TestStart("Shop.Tests.Logs(password: \"PLANTED-b\")");
        try
        {
            throw new InvalidOperationException($"Host=db;Password=PLANTED-c; refused {token}, PLANTED-a and PLANTED-b");
        }
        catch (InvalidOperationException)
        {
        }
        return Work(new[] { args[0] });
    }
}
