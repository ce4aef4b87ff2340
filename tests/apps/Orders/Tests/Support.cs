namespace Orders;

// Each project gives the names Suite, Test, TestWithRows and Row to its framework's attributes,
// and to this one where the framework needs none.
[AttributeUsage(AttributeTargets.All, AllowMultiple = true)]
class NoAttribute : Attribute
{
    public NoAttribute(params object[] _) { }
}

#if !TUNIT // whose attribute is sealed
class NightlyAttribute : TestAttribute;
#endif

static class Check
{
    public static void Equal<T>(T expected, T actual)
    {
        if (!expected.Equals(actual))
            throw new InvalidOperationException($"expected {expected}, not {actual}");
    }
}
