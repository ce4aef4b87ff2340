using System.Runtime.CompilerServices;
using static Probe;

// The ways in which compilers rearrange code. Nothing here is inlined or ends in a call, so that
// the caller of Here() is always on the stack.
static class Shapes
{
    const MethodImplOptions Apart = MethodImplOptions.NoInlining;
    static readonly object Gate = new();
    static int total;

    public static void All(int n)
    {
        total += Straight(n) + Chained(n) + Branches(n) + Loops(n) + Handlers(n) + Lambdas(n);
        total += Generic(n) + Generic("text") + Iterator(n).Sum() + Async(n).Result + Hidden(n);
    }

    [MethodImpl(Apart)]
    static int Straight(int n)
    {
        Here();
        Here();
        total += Here(n);
        Here();
        return n;
    }

    [MethodImpl(Apart)]
    static int Chained(int n)
    {
        int first = Here(n);
        int second = Here(first);
        int third = Here(second) * 2;
        int unused = Here(third);
        return third + first;
    }

    [MethodImpl(Apart)]
    static int Branches(int n)
    {
        if (n % 13 == 0)
            Here();
        else if (Here(n) % 2 == 0)
            total += Here(1);
        else
            total -= Here(2);
        switch (n % 4)
        {
            case 0:
                total += Here(3);
                break;
            case 1:
                total ^= Here(4);
                break;
            default:
                total |= Here(5);
                break;
        }
        return n;
    }

    [MethodImpl(Apart)]
    static int Loops(int n)
    {
        int sum = 0;
        for (int i = 0; Here(i) < 3; i++)
            sum += Here(i);
        foreach (int item in new List<int> { n, Here(n) })
            sum += Here(item);
        while (Here(sum) % 3 != 0)
            sum++;
        return sum;
    }

    [MethodImpl(Apart)]
    static int Handlers(int n)
    {
        try
        {
            lock (Gate)
                Here();
            if (n == 7)
                throw new InvalidOperationException();
            Here();
        }
        catch (InvalidOperationException)
        {
            total++;
        }
        finally
        {
            total++;
        }
        Here();
        return n;
    }

    [MethodImpl(Apart)]
    static int Lambdas(int n)
    {
        [MethodImpl(Apart)]
        int Local(int value)
        {
            return Here(value) + n;
        }
        var lambda = [MethodImpl(Apart)] (int value) =>
        {
            Here();
            return Here(value) + n;
        };
        return lambda(1) + Local(2);
    }

    [MethodImpl(Apart)]
    static int Generic<T>(T value)
    {
        Here();
        return Here(value.GetHashCode()) & 1;
    }

    static IEnumerable<int> Iterator(int n)
    {
        Here();
        yield return Here(n);
        Here();
        yield return Here(n);
    }

    static async Task<int> Async(int n)
    {
        Here();
        await Task.Yield();
        n += Here(await Task.Run(() => n));
        await new Awaitable();
        return Here(n);
    }

    // It is hidden code that calls GetResult(), on behalf of the line with the await.
    class Awaitable([CallerLineNumber] int line = 0) : INotifyCompletion
    {
        public bool IsCompleted => false;

        public Awaitable GetAwaiter() => this;

        public void OnCompleted(Action next) => next();

        [MethodImpl(Apart)]
        public void GetResult() => total += Here(0, line);
    }

    [MethodImpl(Apart)]
    static int Hidden(int n)
    {
        Here();
#line hidden
        Here(n, line: 0);
#line default
        Here();
        return n;
    }

    // It is compiled again while it runs.
    [MethodImpl(Apart)]
    public static void LongLoop(int rounds)
    {
        Here();
        for (int i = 0; i < rounds; i++)
        {
            if (i % 20_000 == 0)
                total += Here(i);
            total ^= i;
        }
        total += Here();
    }

    [MethodImpl(Apart)]
    public static void Wait()
    {
        total++;
        Thread.Sleep(Timeout.Infinite); // waits
        total++;
    }
}
