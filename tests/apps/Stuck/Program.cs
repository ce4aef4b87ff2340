using System.Reflection;
using System.Text.Json;

/// <summary>
/// Stuck CASE       prints "ready PID", and hangs. A line on stdin makes it compact its heap.
/// Stuck --list     prints each case as a line of JSON.
/// Stuck idle|busy  is healthy until stdin is closed, and then says whether it came to harm.
/// Stuck threads N  has N threads that wait.
/// Stuck flood      writes for ever, while another of its threads keeps waking.
/// Stuck heap N     has N objects, and 3,000 pending awaits.
/// Stuck running    has a thread that never sleeps. For each line on stdin, it prints for how many
///                  milliseconds that thread has been stopped since the last.
///
/// A case is a class with a method Run. Comments mark its lines for tests/e2e/stuck.py:
///   STUCK      waits for the cause. Without one, the first CAUSE is where the case is stuck.
///   CAUSE      is where the waits lead. In a deadlock, these are the lines of the cycle.
///   FAULT      threw, and so ended a task that the case needs. Nothing leads there any more.
///   BYSTANDER  has no part in the hang.
/// An answer must give every line of the first three kinds.
///
/// In Release, a local can stay on the IL stack from one statement to the next, and the runtime then
/// knows only the line of the first. Cases use a field where that would hide a marked line.
/// </summary>
static class Program
{
    static void Main(string[] args)
    {
        ThreadPool.SetMinThreads(8, 8); // so that no case is still waiting for the pool to grow
        switch (args)
        {
            case ["--list"]: List(); break;
            case ["idle"]: Healthy.Idle(); break;
            case ["busy"]: Healthy.Busy(); break;
            case ["flood"]: FullPipeOfLivelyChild.Flood(); break;
            case ["running"]: Healthy.Running(); break;
            case ["threads", var count]: Healthy.Threads(int.Parse(count)); break;
            case ["heap", var count]: Healthy.Heap(int.Parse(count)); break;
            case [var name] when Type.GetType(name)?.GetMethod("Run") is { } run: Hang(run); break;
            default:
                Console.Error.WriteLine("usage: Stuck CASE | --list | idle | busy | flood | running | threads N | heap N");
                Environment.ExitCode = 2;
                break;
        }
    }

    static void List()
    {
        foreach (var type in typeof(Program).Assembly.GetTypes())
            if (type.GetCustomAttribute<CaseAttribute>() is { } about)
                Console.WriteLine(JsonSerializer.Serialize(new
                {
                    name = type.Name,
                    group = about is KnownAttribute ? "known" : "fresh",
                    cycle = about.Cycle.ToString().ToLowerInvariant(),
                    words = about.Words,
                    compact = about.Compact,
                    restless = about.Restless,
                }));
    }

    static void Hang(MethodInfo run)
    {
        Bystanders.Begin();
        Spawn(Bystanders.CompactOnRequest);
        Ready();
        if (run.ReturnType == typeof(void))
            run.CreateDelegate<Action>()();
        else
            run.CreateDelegate<Func<Task>>()().GetAwaiter().GetResult();
    }
}

enum Cycle
{
    No,
    Yes,

    /// <summary>A time limit will end it.</summary>
    Timed,

    /// <summary>A cycle through something with no owner, such as a semaphore or a pipe. Another
    /// thread could still break it, so an answer may call it a deadlock or not.</summary>
    Ownerless,
}

/// <param name="words">Regular expressions that an answer must match, in either case.</param>
abstract class CaseAttribute(Cycle cycle, string[] words) : Attribute
{
    public Cycle Cycle => cycle;
    public string[] Words => words;

    /// <summary>It is to be judged after compacting GCs.</summary>
    public bool Compact { get; set; }

    /// <summary>Its threads never all sleep.</summary>
    public bool Restless { get; set; }
}

/// <summary>A hang from a field report.</summary>
sealed class KnownAttribute(Cycle cycle, params string[] words) : CaseAttribute(cycle, words);

/// <summary>A hang that was written without sight of ntrace's code.</summary>
sealed class FreshAttribute(Cycle cycle, params string[] words) : CaseAttribute(cycle, words);
