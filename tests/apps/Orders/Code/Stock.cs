using System.Runtime.InteropServices;

namespace Orders;

static class Stock
{
    [DllImport("libc", EntryPoint = "strlen")]
    static extern nint UnixLength(nint text);

    [DllImport("msvcrt", EntryPoint = "strlen")]
    static extern nint WindowsLength(nint text);

    public static long Restock(long wanted, long crate)
    {
        long shelf = 0;
        while (shelf < wanted) shelf += crate; // guilty: busy-loop
        return shelf;
    }

    public static void Audit(int missing)
    {
        if (missing > 0)
            throw new InvalidOperationException("stock is missing"); // guilty: unhandled-exception
    }

    public static int Scan(nint code)
    {
        bool windows = OperatingSystem.IsWindows();
        nint length = windows ? WindowsLength(code) : UnixLength(code); // guilty: native-crash
        return (int)length;
    }

    public static int CountBoxes(long depth)
    {
        if (depth == 0)
            return 0;
        return CountBoxes(depth - 1) + 1; // guilty: stack-overflow
    }

    public static int LoadCatalog(int megabytes, int pause)
    {
        var catalog = new byte[megabytes << 20];
        Array.Fill(catalog, (byte)1);
        Thread.Sleep(pause); // guilty: killed
        return catalog.Length >> 20;
    }
}
