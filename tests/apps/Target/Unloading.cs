using System;
using System.Runtime.CompilerServices;
using System.Threading;

public static partial class Program
{
    /// <summary>
    /// unloading COUNT: one after another, dynamic methods Phase0, Phase1, ... each sleep and are
    /// collected, so that the runtime puts later ones at the addresses of earlier ones.
    /// </summary>
    public static int Unloading(string[] args)
    {
        var keepsTheCodeHeap = Named("Keeper", Ready);
        keepsTheCodeHeap();
        for (int phase = 0; phase < Number(args, 0, 6); phase++)
        {
            RunPhase("Phase" + phase);
            Thread.Sleep(30);
            for (int i = 0; i < 3; i++)
            {
                GC.Collect();
                GC.WaitForPendingFinalizers();
            }
        }
        GC.KeepAlive(keepsTheCodeHeap);
        return 0;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void RunPhase(string name) => Named(name, () => Thread.Sleep(60))();
}
