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
        app.MapGet("/headers", (HttpRequest request) => string.Join(' ', request.Headers.Keys.Order()));
        return app;
    }
}
