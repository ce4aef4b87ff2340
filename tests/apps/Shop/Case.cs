using System.Diagnostics;
using System.Diagnostics.Tracing;

/// <summary>Stands in for xUnit, around one test whose calls do not have it on their stacks.</summary>
[EventSource(Name = "xUnit.TestEventSource")]
sealed class Case : EventSource
{
    public static readonly Case Log = new();

    [Event(1)]
    void TestStart(string testName) => WriteEvent(1, testName);

    [Event(2)]
    void TestStop(string testName) => WriteEvent(2, testName);

    [NonEvent]
    public async Task Run()
    {
        using var cache = new ActivitySource("Shop.Cache");
        TestStart("Cases.Pays(n: 1)");
        await Task.Run(() => cache.StartActivity("Get").Stop());
        TestStop("Cases.Pays(n: 1)");
        cache.StartActivity("Get").Stop();
    }
}
