using System.Diagnostics;
using Xunit;

public class HazardTests
{
    static (int Code, string Output, string Errors) RunTarget(params string[] arguments)
    {
        string[] words = [Environment.GetEnvironmentVariable("TARGET"), .. arguments];
        var start = new ProcessStartInfo("dotnet", words) { RedirectStandardOutput = true, RedirectStandardError = true };
        using var child = Process.Start(start);
        var errors = child.StandardError.ReadToEndAsync();
        string output = child.StandardOutput.ReadToEnd();
        child.WaitForExit();
        return (child.ExitCode, output.Replace($" {child.Id}\n", "\n"), errors.Result);
    }

    [Fact]
    public void Passes() => Assert.Equal(4, Enumerable.Range(0, 4).Count());

    [Fact]
    public void Fails() => Assert.Fail("as planned");

    // Before any test has begun, since news of one may or may not get out in time.
    public static TheoryData<int> Rows()
    {
        if (Environment.GetEnvironmentVariable("CRASH_HOST") != null)
            Environment.FailFast("as planned");
        return [1];
    }

    [Theory, MemberData(nameof(Rows))]
    public void Has_rows(int row) => Assert.Equal(1, row);

    [Fact]
    public void Crashes_a_child()
    {
        var (code, output, errors) = RunTarget("crash", "throw", typeof(HazardTests).Assembly.Location);
        Assert.Equal((134, "ready\n"), (code, output));
        Assert.Matches(@"^Unhandled exception\. System\.InvalidOperationException: as asked\n(   at .*\n)+$", errors);
    }

    [Fact]
    public void Starts_many_children() => Parallel.For(0, 12, new ParallelOptions { MaxDegreeOfParallelism = 4 }, code =>
        Assert.Equal((code, "", ""), RunTarget("exit", code.ToString())));
}
