/// <summary>Blocks on a method that awaits for ever.</summary>
static class Program
{
    static async Task AwaitReply() => await new TaskCompletionSource().Task;

    static void Main()
    {
        var reply = AwaitReply();
        Console.WriteLine("ready " + Environment.ProcessId);
        reply.Wait();
    }
}
