using System.Net;
using Microsoft.AspNetCore.Mvc;

/// <summary>The same work behind a controller and a minimal API, which both generate code to call it.</summary>
[ApiController]
public class Web : ControllerBase
{
    [HttpGet("/mvc/burn")]
    public double Burn() => Sum(1_000_000);

    [HttpGet("/mvc/list")]
    public Item[] List() => Items();

    public record Item(int Id, string Name);

    static Item[] Items() => [.. Enumerable.Range(0, 5000).Select(i => new Item(i, "item " + i))];

    static double Sum(int count)
    {
        double sum = 0;
        for (int i = 1; i < count; i++)
        {
            sum += Math.Sqrt(i) / i;
        }
        return sum;
    }

    internal static void Run()
    {
        var builder = WebApplication.CreateEmptyBuilder(new());
        builder.WebHost.UseKestrelCore().ConfigureKestrel(kestrel => kestrel.Listen(IPAddress.Loopback, 0));
        builder.Services.AddControllers();
        var app = builder.Build();
        app.MapControllers();
        app.MapGet("/minimal/burn", () => Sum(1_000_000));
        app.MapGet("/minimal/list", () => Items());
        app.Start();
        Console.WriteLine("port " + new Uri(app.Urls.Single()).Port);
        Console.In.ReadToEnd();
    }
}
