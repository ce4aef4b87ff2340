namespace Orders;

// These always pass.
[Suite]
public class PriceTests
{
    [Test]
    public void Sums_a_basket() => Check.Equal(6, new[] { 1, 2, 3 }.Sum());

    [TestWithRows]
    [Row(14, 10)]
    [Row(16, 20)]
    public void Rounds_to_tens(int price, int rounded) => Check.Equal(rounded, (price + 5) / 10 * 10);

    [Test]
    public async Task Fetches_a_rate()
    {
        await Task.Delay(10);
        Check.Equal(2, await Task.Run(() => 2));
    }

    // The slowest, and marked by a derived attribute.
    [Nightly]
    public void Takes_its_time() => Thread.Sleep(300);
}
