namespace Orders;

// Each case passes after the milliseconds in ORDERS_PACE, with no output and next to no CPU time.
[Suite]
public class PatientTests
{
    static readonly int Pace = int.Parse(Environment.GetEnvironmentVariable("ORDERS_PACE") ?? "0");

    [TestWithRows]
    [Row(1)]
    [Row(2)]
    [Row(3)]
    [Row(4)]
    public void Sleeps_in_turn(int _) => Thread.Sleep(Pace);

    [TestWithRows]
    [Row(1)]
    [Row(2)]
    [Row(3)]
    [Row(4)]
    public async Task Awaits_in_turn(int _) => await Task.Delay(Pace);
}
