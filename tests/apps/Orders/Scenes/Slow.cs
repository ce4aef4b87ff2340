// These pass. A case lasts for the milliseconds in ORDERS_PACE, with no output and next to no CPU
// time, and eight like cases follow each other.
using Orders;

#if !TUNIT // which alone needs these
using InheritsTestsAttribute = Orders.NoAttribute;
using NotInParallelAttribute = Orders.NoAttribute;
#endif

namespace Scenes;

static class Pace
{
    public static readonly int Case = int.Parse(Environment.GetEnvironmentVariable("ORDERS_PACE") ?? "0");
}

[Suite, NotInParallel]
public class SlowRowTests
{
    [TestWithRows, Row(1), Row(2), Row(3), Row(4), Row(5), Row(6), Row(7), Row(8)]
    public void Sleeps(int _) => Thread.Sleep(Pace.Case);

    [TestWithRows, Row(1), Row(2), Row(3), Row(4), Row(5), Row(6), Row(7), Row(8)]
    public async Task Awaits(int _) => await Task.Delay(Pace.Case);
}

// The runner is told of one test, or of cases that it cannot tell apart.
[Suite, NotInParallel]
public class SlowRoundTests
{
#if NUNIT || TUNIT
    [Test, Repeat(8)]
    public void Sleeps() => Thread.Sleep(Pace.Case);

    [Test, Repeat(8)]
    public async Task Awaits() => await Task.Delay(Pace.Case);
#else
    // It cannot be serialized.
    public class Crate(Action open)
    {
        public Action Open => open;
    }

    public static IEnumerable<object[]> Crates => Enumerable.Repeat<object[]>([new Crate(() => { })], 8);

#if MSTEST
    [Test(UnfoldingStrategy = TestDataSourceUnfoldingStrategy.Fold), DynamicData(nameof(Crates))]
#else
    [Theory, MemberData(nameof(Crates))]
#endif
    public void Sleeps(Crate _) => Thread.Sleep(Pace.Case);

#if MSTEST
    [Test(UnfoldingStrategy = TestDataSourceUnfoldingStrategy.Fold), DynamicData(nameof(Crates))]
#else
    [Theory, MemberData(nameof(Crates))]
#endif
    public async Task Awaits(Crate _) => await Task.Delay(Pace.Case);
#endif
}

// Each case leaves a task behind that never ends.
[Suite, NotInParallel]
public class SlowLeftoverTests
{
    static readonly TaskCompletionSource Never = new();

    [TestWithRows, Row(1), Row(2), Row(3), Row(4), Row(5), Row(6), Row(7), Row(8)]
    public void Expects_no_answer(int _) => Check.Equal(false, Listen().Wait(Pace.Case));

    static async Task Listen() => await Never.Task;
}

#if XUNIT
[Collection("one after another")]
#endif
[NotInParallel]
public abstract class Carrier
{
    [Test]
    public void Delivers() => Thread.Sleep(2 * Pace.Case);
}

[Suite, InheritsTests]
public class SlowAirTests : Carrier;

[Suite, InheritsTests]
public class SlowRailTests : Carrier;

[Suite, InheritsTests]
public class SlowRoadTests : Carrier;

[Suite, InheritsTests]
public class SlowSeaTests : Carrier;
