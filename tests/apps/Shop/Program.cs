// `Shop.dll supplier` is the service behind the shop, and `Shop.dll shop` the shop, which takes the
// variables SHOP_DATABASE and SHOP_SUPPLIER. Each prints its port, and ends when its stdin is closed.
// `Shop.dll case` is one test. Tests find the line that they expect by the comment at its end.
using System.Net;

if (args[0] == "case")
{
    Case.Log.Run().Wait();
    return;
}

// The empty builder watches no files, and logs nothing.
var builder = WebApplication.CreateEmptyBuilder(new());
builder.WebHost.UseKestrelCore().ConfigureKestrel(kestrel => kestrel.Listen(IPAddress.Loopback, 0));
builder.Services.AddRoutingCore();
var app = args[0] == "supplier" ? Supplier.Build(builder) : Shop.Build(builder);
app.Start();
Console.WriteLine("port " + new Uri(app.Urls.Single()).Port);
Console.WriteLine("ready " + Environment.ProcessId);
Console.In.ReadToEnd();
