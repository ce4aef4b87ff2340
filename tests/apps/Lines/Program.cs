// Lines [wait]: goes through Shapes until they have been compiled again, and prints "ready PID".
// With `wait` it then stays in Shapes.Wait.
// Lines inlined SHAPE SECONDS: runs one of the shapes in Inlining.cs for that long.
using System.Diagnostics.Tracing;
using System.Runtime;
using System.Runtime.CompilerServices;

if (args is ["inlined", var shape, var seconds])
{
    Inlining.Run(shape, double.Parse(seconds));
    return;
}
long compiled;
do
{
    compiled = JitInfo.GetCompiledMethodCount();
    for (int round = 0; round < 40; round++)
        Shapes.All(round);
    Thread.Sleep(150);
} while (JitInfo.GetCompiledMethodCount() != compiled);
Shapes.LongLoop(200_000);
Console.WriteLine($"ready {Environment.ProcessId}");
if (args is ["wait"])
    Shapes.Wait();

// The stack of each event has the true line as the event's field, so that every one is a check.
[EventSource(Name = "Lines")]
class Probe : EventSource
{
    static readonly Probe Source = new();

    [Event(1)]
    [MethodImpl(MethodImplOptions.NoInlining)]
    void Line(int line) => WriteEvent(1, line);

    [NonEvent]
    [MethodImpl(MethodImplOptions.NoInlining)]
    public static int Here(int value = 0, [CallerLineNumber] int line = 0)
    {
        Source.Line(line);
        return value + 1;
    }
}
