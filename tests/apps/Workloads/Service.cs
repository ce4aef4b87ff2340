using System.Net;

/// <summary>An ASP.NET Core service on loopback. Each path runs one part, for some tens of microseconds.</summary>
static class Service
{
    public static readonly Dictionary<string, Part> Paths = new()
    {
        ["/json"] = new(Parts.RoundTripJson),
        ["/hash"] = new(Parts.Hash),
        ["/sort"] = new(Parts.SortNumbers),
        ["/strings"] = new(Parts.BuildStrings),
    };

    public static void Run()
    {
        // The empty builder watches no files, and logs nothing.
        var builder = WebApplication.CreateEmptyBuilder(new());
        builder.WebHost.UseKestrelCore().ConfigureKestrel(kestrel => kestrel.Listen(IPAddress.Loopback, 0));
        builder.Services.AddRoutingCore();
        var app = builder.Build();
        foreach (var (path, part) in Paths)
        {
            app.MapGet(path, context =>
            {
                part.Run(2);
                context.Response.ContentLength = 3;
                return context.Response.WriteAsync("ok\n");
            });
        }
        app.MapGet("/orders/{id}", Orders.Get);
        Streams.Map(app);
        app.Start();
        Console.WriteLine("port " + new Uri(app.Urls.Single()).Port);
        Program.Ready();
        Console.In.ReadToEnd();
        Part.PrintTruth(Paths.Values);
    }
}
