namespace Orders;

[Suite]
public class TransferTests
{
    [Test]
    public void Opposite_transfers()
    {
        Account first = new(), second = new();
        var bothBegun = Plant.Is("lock-ring") ? new Barrier(2) : null;
        var other = new Thread(() => Bank.Transfer(second, first, 10, bothBegun));
        if (bothBegun == null)
            Bank.Transfer(second, first, 10, null);
        else
            other.Start();
        Bank.Transfer(first, second, 30, bothBegun);
        Check.Equal(80, first.Balance);
    }
}
