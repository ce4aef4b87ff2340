using System;
using System.Diagnostics;
using System.Linq;
using System.Runtime.InteropServices;
using System.Threading;

public static partial class Program
{
    [DllImport("kernel32")]
    static extern bool SetConsoleCtrlHandler(IntPtr handler, bool add);

    /// <summary>
    /// work-unshielded: as work. In a new process group Wine turns off every console event, where
    /// Windows turns off Ctrl-C alone.
    /// </summary>
    public static int WorkUnshielded(string[] args) => SetConsoleCtrlHandler(IntPtr.Zero, false) ? Work(args) : 1;

    /// <summary>work-then-throw FILE: throws and catches an exception once FILE exists.</summary>
    public static int WorkThenThrow(string[] args)
    {
        Work(args);
        try
        {
            throw new TimeoutException();
        }
        catch (TimeoutException)
        {
            WorkUntil(null);
        }
        return 0;
    }

    /// <summary>set-event NAME: the call that docs/stopping.md gives for PowerShell.</summary>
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
