namespace Orders;

class Account
{
    public int Balance = 100;
}

static class Bank
{
    public static void Transfer(Account from, Account to, int amount, Barrier bothBegun)
    {
        lock (from)
        {
            bothBegun?.SignalAndWait();
            lock (to) // guilty: lock-ring
            {
                from.Balance -= amount;
                to.Balance += amount;
            }
        }
    }
}
