namespace Orders;

[Suite]
public class ShippingTests
{
    [Test]
    public async Task Confirms_a_parcel()
    {
        string status = await Shipping.Confirm(carrierReplies: !Plant.Is("endless-await"));
        Check.Equal("SHIPPED", status);
    }

    [Test]
    public void Quotes_many_parcels()
    {
        int parcels = Plant.Is("starved-pool") ? 5000 : 1;
        Check.Equal(6 * parcels, Shipping.QuoteAll(parcels));
    }

    [Test]
    public void Prints_a_label()
    {
        Check.Equal(0, Shipping.PrintLabel(closesInput: !Plant.Is("child-wait")));
    }
}
