using Xunit;

public class Sums
{
    [Fact]
    public void Passes() => Assert.Equal(4, 2 + 2);

    [Fact]
    public void Fails() => Assert.Equal(5, 2 + 2);
}
