using System.Net.WebSockets;

/// <summary>Requests that last until their client leaves. Only those under /stream are meant to.</summary>
static class Streams
{
    public static void Map(WebApplication app)
    {
        app.UseWhen(context => context.Request.Path == "/stream/socket", branch => branch.UseWebSockets().Run(Echo));
        app.MapGet("/stream/ticks", context => Send(context, 100));
        app.MapGet("/stream/quiet", context => Send(context, Timeout.Infinite));
        app.MapGet("/stuck/{name}", context => Task.Delay(Timeout.Infinite, context.RequestAborted));
        app.MapGet("/polling", Poll);
        app.MapGet("/half", SendHalf);
    }

    static async Task Echo(HttpContext context)
    {
        using WebSocket socket = await context.WebSockets.AcceptWebSocketAsync();
        await socket.ReceiveAsync(new byte[16], context.RequestAborted);
    }

    static async Task Send(HttpContext context, int period)
    {
        context.Response.ContentType = "text/event-stream";
        while (true)
        {
            await context.Response.WriteAsync("data: tick\n\n");
            await Task.Delay(period, context.RequestAborted);
        }
    }

    // Its awaits are those of a stream, but it sends nothing.
    static async Task Poll(HttpContext context)
    {
        while (true)
        {
            await Task.Delay(100, context.RequestAborted);
        }
    }

    static async Task SendHalf(HttpContext context)
    {
        await context.Response.WriteAsync("[1, 2, ");
        await Task.Delay(Timeout.Infinite, context.RequestAborted);
    }
}
