/// <summary>The service behind the shop.</summary>
static class Supplier
{
    public static WebApplication Build(WebApplicationBuilder builder)
    {
        var app = builder.Build();
        app.MapGet("/stock/{id}", () => "7");
        app.MapGet("/tax", () => "2");
        app.MapGet("/shipping/{ms}", async (int ms) =>
        {
            await Task.Delay(ms);
            return "5";
        });
        var (crowd, arrived) = (new TaskCompletionSource<string>(), 0);
        app.MapGet("/crowd", () =>
        {
            if (Interlocked.Increment(ref arrived) == 16)
            {
                crowd.SetResult("all here");
            }
            return crowd.Task;
        });
        app.MapGet("/headers", (HttpRequest request) => string.Join(' ', request.Headers.Keys.Order()));
        return app;
    }
}
