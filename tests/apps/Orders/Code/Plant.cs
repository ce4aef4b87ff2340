namespace Orders;

// Every test passes, but for the one whose failure ORDERS_FAILURE names. The line that is to
// blame for a failure ends in a comment: "guilty", a colon, and the failure's name.
static class Plant
{
    // Since runners hide a test's output, the file ORDERS_READY tells that the failure is near.
    public static bool Is(string failure)
    {
        if (Environment.GetEnvironmentVariable("ORDERS_FAILURE") != failure)
            return false;
        if (Environment.GetEnvironmentVariable("ORDERS_READY") is string path)
            File.WriteAllText(path, $"{Environment.ProcessId}\n");
        // The host stays for that many milliseconds, as if it had slow exit handlers.
        if (Environment.GetEnvironmentVariable("ORDERS_LINGER") is string linger)
            AppDomain.CurrentDomain.ProcessExit += (_, _) => Thread.Sleep(int.Parse(linger));
        return true;
    }
}
