// Calls the tests as plain methods, with no test framework in the process.
global using RowAttribute = Orders.NoAttribute;
global using SuiteAttribute = Orders.NoAttribute;
global using TestAttribute = Orders.NoAttribute;
global using TestWithRowsAttribute = Orders.NoAttribute;
using Orders;

if (Plant.Is("file-watcher"))
    Startup.ReadSettings();
if (Plant.Is("ring-beside-timer"))
    Startup.SettleAccounts();
new PriceTests().Sums_a_basket();
new PriceTests().Rounds_to_tens(14, 10);
await new PriceTests().Fetches_a_rate();
new PriceTests().Takes_its_time();
new TransferTests().Opposite_transfers();
await new ShippingTests().Confirms_a_parcel();
new ShippingTests().Quotes_many_parcels();
new ShippingTests().Prints_a_label();
new StockTests().Restocks_a_shelf();
new StockTests().Audits_in_the_background();
new StockTests().Scans_a_barcode();
new StockTests().Counts_nested_boxes();
new StockTests().Loads_the_catalog();
Console.WriteLine("Passed!");
