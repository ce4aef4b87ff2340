using System;
using System.Reflection;
using System.Reflection.Emit;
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

    /// <summary>emitted: sleeps for ever in a method of a type that it has made, as a mock does.</summary>
    public static int Emitted(string[] args)
    {
        var assembly = AssemblyBuilder.DefineDynamicAssembly(new AssemblyName("Mocks"), AssemblyBuilderAccess.Run);
        var type = assembly.DefineDynamicModule("Mocks").DefineType("Proxy", TypeAttributes.Public);
        var method = type.DefineMethod("Linger", MethodAttributes.Public | MethodAttributes.Static);
        var il = method.GetILGenerator();
        il.Emit(OpCodes.Ldc_I4_M1);
        il.Emit(OpCodes.Call, typeof(Thread).GetMethod("Sleep", new[] { typeof(int) }));
        il.Emit(OpCodes.Ret);
        method.SetImplementationFlags(MethodImplAttributes.NoOptimization);
        var linger = (Action)type.CreateType().GetMethod("Linger").CreateDelegate(typeof(Action));
        Ready();
        linger();
        return 0;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void RunPhase(string name) => Named(name, () => Thread.Sleep(60))();
}
