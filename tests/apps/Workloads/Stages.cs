using System.Runtime.CompilerServices;

/// <summary>A fixed amount of work in four methods, of which Price can be made to do more.</summary>
static class Stages
{
    const MethodImplOptions Visible = MethodImplOptions.NoInlining | MethodImplOptions.AggressiveOptimization;

    static volatile object sink;

    public static void Run(int factor, int rounds)
    {
        for (int round = 0; round < rounds; round++)
        {
            Parse();
            Price(factor);
            Render();
            Send();
        }
    }

    [MethodImpl(Visible)]
    static void Parse() => sink = Churn(12_000_000);

    [MethodImpl(Visible)]
    static void Price(int factor)
    {
        sink = Churn(4_000_000 * factor);
        for (int i = 0; i < 1000 * factor; i++)
        {
            sink = new byte[1000];
        }
    }

    [MethodImpl(Visible)]
    static void Render()
    {
        for (int i = 0; i < 60_000; i++)
        {
            // Interpolating the numbers would box them, but only in some tiers of the JIT's code.
            sink = "row " + i.ToString() + " of " + (i * 3.5).ToString();
        }
    }

    [MethodImpl(Visible)]
    static void Send() => Thread.Sleep(5);

    [MethodImpl(MethodImplOptions.AggressiveInlining)]
    static ulong Churn(int steps)
    {
        ulong state = 1;
        for (int i = 0; i < steps; i++)
        {
            state = (state ^ state >> 29) * 6364136223846793005;
        }
        return state;
    }
}
