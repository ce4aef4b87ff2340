using Microsoft.EntityFrameworkCore;

public record Order(int Id, string Customer);

public record Line(int Id, int OrderId, int Cents);

public class Store(DbContextOptions<Store> options) : DbContext(options)
{
    /// <summary>tests/e2e/shop.py fills both tables.</summary>
    public DbSet<Order> Orders => Set<Order>();

    public DbSet<Line> Lines => Set<Line>();
}
