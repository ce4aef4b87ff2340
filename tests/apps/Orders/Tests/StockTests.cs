using System.Diagnostics;
using System.Runtime.InteropServices;

namespace Orders;

[Suite]
public class StockTests
{
    [Test]
    public void Restocks_a_shelf()
    {
        Check.Equal(12, Stock.Restock(10, crate: Plant.Is("busy-loop") ? 0 : 6));
    }

    [Test]
    public void Audits_in_the_background()
    {
        int missing = Plant.Is("unhandled-exception") ? 1 : 0;
        var auditor = new Thread(() => Stock.Audit(missing));
        auditor.Start();
        auditor.Join();
    }

    [Test]
    public void Scans_a_barcode()
    {
        nint code = Plant.Is("native-crash") ? 8 : Marshal.StringToHGlobalAnsi("4006381");
        Check.Equal(7, Stock.Scan(code));
    }

    [Test]
    public void Counts_nested_boxes()
    {
        Check.Equal(3, Stock.CountBoxes(Plant.Is("stack-overflow") ? -1 : 3));
    }

    [Test]
    public void Loads_the_catalog()
    {
        bool killed = Plant.Is("killed");
        int megabytes = killed ? 200 : 1;
        if (killed)
            new Thread(KillSoon).Start(Thread.CurrentThread);
        Check.Equal(megabytes, Stock.LoadCatalog(megabytes, killed ? Timeout.Infinite : 0));
    }

    // As the kernel does when memory runs out, without a word to the runtime.
    static void KillSoon(object loader)
    {
        while (Environment.WorkingSet < 200 << 20 || !IsAsleep((Thread)loader))
            Thread.Sleep(50);
        Thread.Sleep(2000);
        Process.GetCurrentProcess().Kill();
    }

    static bool IsAsleep(Thread thread) =>
        thread.ThreadState.HasFlag(System.Threading.ThreadState.WaitSleepJoin);
}
