using System.Collections.Concurrent;
using System.IO.Pipelines;
using System.Runtime.CompilerServices;
using System.Threading.Channels;

[Fresh(Cycle.No, "TaskCompletionSource", Compact = true)]
static class OneOfAll
{
    static async Task<int> Ask(int shard)
    {
        await Task.Yield();
        if (shard == 3)
            return await new TaskCompletionSource<int>().Task; // CAUSE
        return shard;
    }

    public static async Task Run() => await Task.WhenAll(Enumerable.Range(0, 6).Select(Ask)); // STUCK
}

[Fresh(Cycle.No, "unstarted")]
static class NeverStarted
{
    public static async Task Run() => await new Task(() => { }); // CAUSE
}

[Fresh(Cycle.No, "semaphore", "channel")]
static class NoneOfAny
{
    static async Task Primary() => await new SemaphoreSlim(0).WaitAsync(); // CAUSE

    static async Task Replica() => await Channel.CreateUnbounded<int>().Reader.ReadAsync(); // CAUSE

    public static async Task Run() => await Task.WhenAny(Primary(), Replica()); // STUCK
}

[Fresh(Cycle.No, "event", "TaskCompletionSource")]
static class BlockedOnAll
{
    static Task[] steps;

    static void Export() => new ManualResetEventSlim().Wait(); // CAUSE

    static async Task Upload() => await new TaskCompletionSource().Task; // CAUSE

    public static void Run()
    {
        steps = [Task.Run(() => { }), Task.Run(Export), Upload()];
        Task.WaitAll(steps); // STUCK
    }
}

[Fresh(Cycle.No, "TaskCompletionSource", Compact = true)]
static class Layers
{
    sealed class Repository<T>
    {
        public async Task<T> Find<TKey>(TKey key)
        {
            await Task.Yield();
            var reply = Keep(new TaskCompletionSource<T>(key, TaskCreationOptions.RunContinuationsAsynchronously));
            return await reply.Task.ConfigureAwait(false); // CAUSE
        }
    }

    static async Task<string> Describe(int id)
    {
        await Task.Yield();
        try
        {
            return await new Repository<string>().Find(id); // CAUSE
        }
        finally
        {
            await Task.Yield();
        }
    }

    public static async Task Run() => await Task.Run(() => Describe(7)); // STUCK
}

[Fresh(Cycle.No, "semaphore")]
static class Continuations
{
    static Task saved;

    static async Task Fetch() => await new SemaphoreSlim(0).WaitAsync(); // CAUSE

    public static void Run()
    {
        saved = Fetch().ContinueWith(_ => 1).ContinueWith(_ => Task.Delay(1)).Unwrap();
        saved.Wait(); // STUCK
    }
}

[Fresh(Cycle.No, "TaskCompletionSource")]
static class NeverCancelled
{
    static async Task Handshake() => await new TaskCompletionSource().Task; // CAUSE

    public static async Task Run()
    {
        using var stop = new CancellationTokenSource();
        await Handshake().WaitAsync(stop.Token); // STUCK
    }
}

/// <summary>Two callers share a method, and only one of them is Main's concern.</summary>
[Fresh(Cycle.No, "TaskCompletionSource", Compact = true)]
static class LostReply
{
    static readonly ConcurrentDictionary<int, TaskCompletionSource<string>> pending = [];

    static async Task<string> Call(int id) => await (pending[id] = new()).Task; // CAUSE

    static async Task Subscribe() => await Call(1); // BYSTANDER

    public static async Task Run()
    {
        _ = Keep(Subscribe());
        await Call(2); // STUCK
    }
}

[Fresh(Cycle.Yes, Compact = true)]
static class AwaitCycle
{
    static Task schema, seed;

    static async Task Migrate(Task go)
    {
        await go;
        await seed; // CAUSE
    }

    static async Task Seed()
    {
        await schema; // CAUSE
    }

    public static async Task Run()
    {
        var go = new TaskCompletionSource();
        schema = Migrate(go.Task);
        seed = Seed();
        go.SetResult();
        await seed; // STUCK
    }
}

/// <summary>A worker stops its own service, which waits for all of the workers.</summary>
[Fresh(Cycle.Yes)]
static class StopsItself
{
    static readonly List<Task> workers = [];

    static async Task Stop() => await Task.WhenAll(workers); // CAUSE

    static async Task Work(Task failure)
    {
        await failure;
        await Stop(); // CAUSE
    }

    public static void Run()
    {
        var failure = new TaskCompletionSource();
        workers.AddRange([Task.CompletedTask, Work(failure.Task)]);
        failure.SetResult();
        workers[1].Wait(); // STUCK
    }
}

[Fresh(Cycle.Ownerless, "SemaphoreSlim")]
static class Reentry
{
    static readonly SemaphoreSlim gate = new(1, 1);

    static async Task Flush() => await gate.WaitAsync(); // CAUSE

    public static async Task Run()
    {
        await gate.WaitAsync();
        await Flush(); // STUCK
        gate.Release();
    }
}

[Fresh(Cycle.No, "SemaphoreSlim", Compact = true)]
static class Throttled
{
    static async Task Reserve(SemaphoreSlim slots, CancellationToken stop) => await slots.WaitAsync(Hour, stop); // CAUSE

    static async Task Place(SemaphoreSlim slots, CancellationToken stop) => await Reserve(slots, stop); // CAUSE

    public static async Task Run()
    {
        var (slots, stop) = (new SemaphoreSlim(3), new CancellationTokenSource());
        await Task.WhenAll(Enumerable.Range(0, 43).Select(_ => Place(slots, stop.Token))); // STUCK
    }
}

[Fresh(Cycle.No, "TaskCompletionSource")]
static class ValueTasks
{
    static async ValueTask<int> Fill() => await new TaskCompletionSource<int>().Task; // CAUSE

    static async ValueTask Parse() => await Fill().ConfigureAwait(false); // CAUSE

    public static async Task Run() => await Parse(); // STUCK
}

[Fresh(Cycle.No, "semaphore", Compact = true)]
static class PooledValueTasks
{
    [AsyncMethodBuilder(typeof(PoolingAsyncValueTaskMethodBuilder<>))]
    static async ValueTask<int> Take(SemaphoreSlim items)
    {
        await Task.Yield();
        await items.WaitAsync(); // CAUSE
        return 1;
    }

    [AsyncMethodBuilder(typeof(PoolingAsyncValueTaskMethodBuilder))]
    static async ValueTask Step(SemaphoreSlim items) => await Take(items); // CAUSE

    public static async Task Run()
    {
        var items = new SemaphoreSlim(3);
        while (true)
            await Step(items); // STUCK
    }
}

[Fresh(Cycle.No, "TaskCompletionSource")]
static class AsyncStream
{
    static async IAsyncEnumerable<int> Pages()
    {
        yield return 1;
        await Task.Yield();
        yield return await new TaskCompletionSource<int>().Task; // CAUSE
    }

    public static async Task Run()
    {
        await foreach (var page in Pages()) // STUCK
            TextWriter.Null.WriteLine(page);
    }
}

[Fresh(Cycle.No, "channel", Compact = true)]
static class WriterNeverCompletes
{
    static async Task Drain(ChannelReader<int> events)
    {
        await foreach (var item in events.ReadAllAsync()) // CAUSE
            TextWriter.Null.WriteLine(item);
    }

    public static async Task Run()
    {
        var events = Channel.CreateUnbounded<int>(new() { SingleReader = true });
        var drained = Drain(events.Reader);
        await events.Writer.WriteAsync(1);
        await drained; // STUCK
    }
}

[Fresh(Cycle.No, "semaphore")]
static class ForEachAsync
{
    static async ValueTask Visit(int page, CancellationToken stop)
    {
        if (page == 5)
            await new SemaphoreSlim(0).WaitAsync(stop); // CAUSE
    }

    public static async Task Run() => await Parallel.ForEachAsync(Enumerable.Range(0, 9), Visit); // STUCK
}

[Fresh(Cycle.No, "pipe")]
static class Unflushed
{
    public static async Task Run()
    {
        var pipe = new Pipe();
        pipe.Writer.GetMemory(8);
        pipe.Writer.Advance(8);
        await pipe.Reader.ReadAsync(); // CAUSE
    }
}

[Fresh(Cycle.No, "pipe")]
static class BackPressure
{
    public static async Task Run()
    {
        var pipe = new Pipe();
        while (true)
            await pipe.Writer.WriteAsync(new byte[8192]); // CAUSE
    }
}

[Fresh(Cycle.No, "delay", "infinite|for ?ever|never|no end|endless")]
static class DelayWithNoEnd
{
    static async Task Serve(CancellationToken stop) => await Task.Delay(Timeout.Infinite, stop); // CAUSE

    public static async Task Run() => await Serve(new CancellationTokenSource().Token); // STUCK
}

[Fresh(Cycle.No, "PeriodicTimer")]
static class NextTick
{
    static async Task Sweep()
    {
        using var timer = new PeriodicTimer(Hour);
        while (await timer.WaitForNextTickAsync()) { } // CAUSE
    }

    public static async Task Run() => await Sweep(); // STUCK
}

[Fresh(Cycle.Yes, "context", Compact = true)]
static class ResultOnUiThread
{
    sealed class Dispatcher : SynchronizationContext
    {
        readonly BlockingCollection<(SendOrPostCallback Work, object State)> queue = [];

        public override void Post(SendOrPostCallback work, object state) => queue.Add((work, state));

        public void Loop()
        {
            SetSynchronizationContext(this);
            foreach (var (work, state) in queue.GetConsumingEnumerable())
                work(state);
        }
    }

    static async Task<string> Load(Task download)
    {
        await download; // CAUSE
        return "loaded";
    }

    static void Click(object state)
    {
        var download = new TaskCompletionSource();
        var page = Load(download.Task);
        Spawn(download.SetResult);
        Console.WriteLine(page.Result); // CAUSE
    }

    public static void Run()
    {
        var dispatcher = new Dispatcher();
        dispatcher.Post(Click, null);
        dispatcher.Loop();
    }
}

/// <summary>The continuation takes a lock that is held by the thread that waits for it.</summary>
[Fresh(Cycle.Yes, AnyLock)]
static class ResultUnderLock
{
    static readonly Dictionary<string, string> tokens = [];

    static async Task<string> Renew()
    {
        await Task.Yield();
        lock (tokens) // CAUSE
            return tokens["api"] = "new";
    }

    public static void Run()
    {
        lock (tokens)
            Console.WriteLine(Renew().Result); // CAUSE
    }
}

/// <summary>The pool keeps growing, and would catch up in the end.</summary>
[Fresh(Cycle.No, "starv|queued")]
static class Starved
{
    static async Task<int> Query()
    {
        await Task.Yield();
        return 1;
    }

    static void Handle(ManualResetEventSlim queued)
    {
        queued.Wait();
        Query().Wait(); // CAUSE
    }

    public static void Run()
    {
        var queued = new ManualResetEventSlim();
        for (int i = 0; i < 3000; i++)
            ThreadPool.QueueUserWorkItem(Handle, queued, preferLocal: false);
        queued.Set();
        Thread.Sleep(Hour); // BYSTANDER
    }
}

/// <summary>The delay is long over, but its timer needs a thread of the pool.</summary>
[Known(Cycle.Ownerless, "thread pool")]
static class OverdueDelay
{
    static async Task Pause() => await Task.Delay(10); // CAUSE

    public static void Run()
    {
        var never = Keep(new ManualResetEventSlim());
        var blocked = new CountdownEvent(8);
        ThreadPool.SetMaxThreads(Math.Max(8, Environment.ProcessorCount), 8);
        ThreadPool.GetMaxThreads(out int threads, out _);
        ThreadPool.SetMinThreads(threads, 8);
        blocked.Reset(threads);
        for (int i = 0; i < threads; i++)
            Task.Run(() => { blocked.Signal(); never.Wait(); });
        blocked.Wait();
        var pause = Pause();
        Thread.Sleep(50);
        pause.Wait(); // STUCK
    }
}
