using Microsoft.AspNetCore.Mvc;
using Microsoft.EntityFrameworkCore;

[ApiController]
public class Orders(Store store, HttpClient supplier) : ControllerBase
{
    [HttpGet("/customers/{name}/total")]
    public async Task<int> Total(string name)
    {
        int total = 0;
        foreach (var order in await store.Orders.Where(o => o.Customer == name).ToListAsync()) // the orders
        {
            total += await store.Lines.Where(l => l.OrderId == order.Id).SumAsync(l => l.Cents); // N+1
        }
        return total;
    }

    [HttpGet("/orders/{id:int}/quote")]
    public async Task<string> Quote(int id, int ms = 400)
    {
        var stock = supplier.GetStringAsync($"/stock/{id}?key=query-hunter2"); // a quick call
        var shipping = supplier.GetStringAsync($"/shipping/{ms}"); // the slow call
        var tax = supplier.GetStringAsync("/tax");
        return string.Concat(await Task.WhenAll(stock, shipping, tax));
    }

    [HttpGet("/block")]
    public string Block()
    {
        return supplier.GetStringAsync("/crowd").Result; // starves the pool
    }
}
