namespace Scenes;

#if XUNIT
#if XUNIT3
using Pending = ValueTask;
#else
using Pending = Task;
#endif

public class Building
{
    public Building() => Warehouse.Build();
}

public class HookTests : IClassFixture<Building>, IDisposable
{
    public HookTests() => Warehouse.Open();

    public void Dispose() => Warehouse.Close();

    [Test]
    public void Finds_a_shelf() { }
}

public class AsyncBuilding : IAsyncLifetime
{
    public async Pending InitializeAsync() => await Warehouse.BuildAsync();

    public async Pending DisposeAsync() => await Task.CompletedTask;
}

public class AsyncHookTests : IClassFixture<AsyncBuilding>, IAsyncLifetime
{
    public async Pending InitializeAsync() => await Warehouse.OpenAsync();

    public async Pending DisposeAsync() => await Warehouse.CloseAsync();

    [Test]
    public void Finds_a_shelf() { }
}
#elif NUNIT
public class HookTests
{
    [OneTimeSetUp]
    public void Prepare() => Warehouse.Build();

    [SetUp]
    public void Begin() => Warehouse.Open();

    [TearDown]
    public void End() => Warehouse.Close();

    [Test]
    public void Finds_a_shelf() { }
}

public class AsyncHookTests
{
    [OneTimeSetUp]
    public async Task Prepare() => await Warehouse.BuildAsync();

    [SetUp]
    public async Task Begin() => await Warehouse.OpenAsync();

    [TearDown]
    public async Task End() => await Warehouse.CloseAsync();

    [Test]
    public void Finds_a_shelf() { }
}
#elif MSTEST
[Suite]
public class HookTests
{
    [ClassInitialize]
    public static void Prepare(TestContext _) => Warehouse.Build();

    [TestInitialize]
    public void Begin() => Warehouse.Open();

    [TestCleanup]
    public void End() => Warehouse.Close();

    [Test]
    public void Finds_a_shelf() { }
}

[Suite]
public class AsyncHookTests
{
    [ClassInitialize]
    public static async Task Prepare(TestContext _) => await Warehouse.BuildAsync();

    [TestInitialize]
    public async Task Begin() => await Warehouse.OpenAsync();

    [TestCleanup]
    public async Task End() => await Warehouse.CloseAsync();

    [Test]
    public void Finds_a_shelf() { }
}
#elif TUNIT
public class HookTests
{
    [Before(HookType.Class)]
    public static void Prepare() => Warehouse.Build();

    [Before(HookType.Test)]
    public void Begin() => Warehouse.Open();

    [After(HookType.Test)]
    public void End() => Warehouse.Close();

    [Test]
    public void Finds_a_shelf() { }
}

public class AsyncHookTests
{
    [Before(HookType.Class)]
    public static async Task Prepare() => await Warehouse.BuildAsync();

    [Before(HookType.Test)]
    public async Task Begin() => await Warehouse.OpenAsync();

    [After(HookType.Test)]
    public async Task End() => await Warehouse.CloseAsync();

    [Test]
    public void Finds_a_shelf() { }
}
#endif
