using System;
using System.IO;
using System.Runtime.CompilerServices;
using System.Threading;
using System.Xml.Serialization;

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

    /// <summary>emitted: sleeps for ever below the methods of a type that the serializer has emitted.</summary>
    public static int Emitted(string[] args)
    {
        var serializer = new XmlSerializer(typeof(Lingering));
        Ready();
        serializer.Serialize(TextWriter.Null, new Lingering());
        return 0;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void RunPhase(string name) => Named(name, () => Thread.Sleep(60))();
}

public class Lingering
{
    public int Value
    {
        get
        {
            Thread.Sleep(Timeout.Infinite);
            return 0;
        }
        set { }
    }
}
