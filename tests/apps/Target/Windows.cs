using System;
using System.Diagnostics;
using System.Linq;
using System.Threading;

public static partial class Program
{
    /// <summary>set-event NAME: the call that docs/platforms.md gives for PowerShell.</summary>
    public static int SetEvent(string[] args) => EventWaitHandle.OpenExisting(args[0]).Set() ? 0 : 1;

    /// <summary>run-child PROGRAM ARGUMENT...: runs it, and exits with its code.</summary>
    public static int RunChild(string[] args)
    {
        var line = string.Join(" ", args.Skip(1).Select(word => '"' + word + '"'));
        using var child = Process.Start(new ProcessStartInfo(args[0], line) { UseShellExecute = false });
        child.WaitForExit();
        return child.ExitCode;
    }
}
