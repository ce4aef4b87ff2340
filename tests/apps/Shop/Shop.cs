using System.Diagnostics;
using Microsoft.EntityFrameworkCore;
using Npgsql;

/// <summary>Sets the shop up. Its minimal endpoints are here, and its actions in Orders.cs.</summary>
static class Shop
{
    static readonly ActivitySource Cache = new("Shop.Cache");

    public static WebApplication Build(WebApplicationBuilder builder)
    {
        var database = NpgsqlDataSource.Create(Environment.GetEnvironmentVariable("SHOP_DATABASE"));
        var supplier = new HttpClient(new SocketsHttpHandler { UseProxy = false })
        {
            BaseAddress = new(Environment.GetEnvironmentVariable("SHOP_SUPPLIER")),
        };
        builder.Services.AddControllers();
        builder.Services.AddSingleton(database).AddSingleton(supplier);
        builder.Services.AddDbContextPool<Store>(options => options.UseNpgsql(database));
        var app = builder.Build();
        app.MapControllers();
        app.MapGet("/health", () => "ok");
        app.MapGet("/headers", () => supplier.GetStringAsync("/headers"));
        app.MapGet("/products/{slug}", Product);
        app.MapGet("/basket", Basket);
        app.MapGet("/together", Together);
        app.MapGet("/cached", Cached);
        app.MapGet("/handled", Handled);
        app.MapGet("/mistake", Mistake);
        if (Environment.GetEnvironmentVariable("SHOP_WARMS_UP") != null)
        {
            Prices.WarmUp(app.Services);
        }
        return app;
    }

    /// <summary>Goes to the driver itself, and has values in its SQL.</summary>
    static async Task<string> Product(string slug, NpgsqlDataSource database)
    {
        await using var command = database.CreateCommand(
            $"SELECT 'literal-hunter2' || $1 /* comment-hunter2 */ WHERE {slug.Length} IN (1, 2, {slug.Length}, 987654321)");
        command.Parameters.AddWithValue("parameter-hunter2");
        return await command.ExecuteScalarAsync() is string ? "ok" : "none"; // without EF Core
    }

    /// <summary>The driver does not say which of the two has ended.</summary>
    static async Task<string> Together(NpgsqlDataSource database)
    {
        await using var lower = database.CreateCommand("SELECT pg_sleep(0.3) AS lower");
        await using var upper = database.CreateCommand("SELECT pg_sleep(0.3) AS upper");
        await Task.WhenAll(lower.ExecuteNonQueryAsync(), upper.ExecuteNonQueryAsync());
        return "ok";
    }

    static async Task<string> Cached()
    {
        using var activity = Cache.StartActivity("Get")?.SetTag("key", "tag-hunter2"); // an activity
        await Task.Yield();
        return activity is null ? "unheard" : "heard";
    }

    sealed class Handler() : DelegatingHandler(new SocketsHttpHandler { UseProxy = false })
    {
        protected override async Task<HttpResponseMessage> SendAsync(HttpRequestMessage request, CancellationToken token)
        {
            return await base.SendAsync(request, token);
        }
    }

    static async Task<string> Handled(HttpClient supplier)
    {
        using var client = new HttpClient(new Handler()) { BaseAddress = supplier.BaseAddress };
        await client.GetStringAsync("/stock/1"); // .NET 10 begins a client's first call on another thread
        return await client.GetStringAsync("/tax"); // through a handler
    }

    /// <summary>The database quotes the value in its error.</summary>
    static async Task<string> Mistake(Store store)
    {
        try
        {
            await store.Database.ExecuteSqlRawAsync("SELECT 'a'' failed-hunter2'::int"); // fails
            return "accepted";
        }
        catch (PostgresException)
        {
            return "refused";
        }
    }

    /// <summary>Five calls, for the benchmark.</summary>
    static async Task<string> Basket(Store store, HttpClient supplier)
    {
        for (int id = 1; id <= 3; id++)
        {
            await store.Lines.AsNoTracking().FirstAsync(l => l.Id == id);
        }
        return await supplier.GetStringAsync("/stock/1") + await supplier.GetStringAsync("/tax");
    }
}
