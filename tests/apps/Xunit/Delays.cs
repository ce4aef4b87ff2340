using System;
using System.Threading.Tasks;
using Xunit;

/// <summary>Tests that wait for as many milliseconds as the environment says.</summary>
public class Delays
{
    static int Asked(string name) => int.Parse(Environment.GetEnvironmentVariable(name) ?? "0");

    [Fact]
    public async Task Connects() => await Task.Delay(Asked("CONNECT_MS"));

    [Fact]
    public async Task Retries() => await Task.Delay(Asked("RETRY_MS"));
}
