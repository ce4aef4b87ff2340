using System.Runtime.CompilerServices;
using Microsoft.AspNetCore.Mvc;

/// <summary>A hot method that the JIT inlines into a route's invoker, and a slow start.</summary>
[ApiController]
public class Prices : ControllerBase
{
    [HttpGet("/price")]
    public double Price() => Interest(120_000_000);

    [MethodImpl(MethodImplOptions.AggressiveInlining)]
    static double Interest(int days)
    {
        double sum = 0;
        for (int day = 1; day < days; day++) sum += Math.Sqrt(day) / day; // the inlined hot method
        return sum;
    }

    public static void WarmUp(IServiceProvider services)
    {
        using var scope = services.CreateScope();
        scope.ServiceProvider.GetRequiredService<Store>().Orders.Count(); // the slow start
        GC.KeepAlive(Rates.Today);
    }
}

static class Rates
{
    public static readonly string Today = "1.08";

    static Rates() => Thread.Sleep(300); // a static constructor
}
