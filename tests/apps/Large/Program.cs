using System.Linq.Expressions;
using System.Reflection;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Runtime.Loader;
using System.Text.Json;
using System.Text.RegularExpressions;
using System.Xml.Linq;

/// <summary>
/// Large [ASSEMBLY...] does some work, and gets code for the methods of a few of the framework's
/// assemblies and of those given. It loads those twice: once as collectible, which has no tiers.
/// Then it prints "ready PID", and waits until stdin is closed.
/// </summary>
static class Program
{
    const BindingFlags All = BindingFlags.DeclaredOnly | BindingFlags.Public | BindingFlags.NonPublic |
        BindingFlags.Static | BindingFlags.Instance;

    static readonly List<object> Kept = [];

    record Order(int Id, string[] Items, Dictionary<string, decimal?> Prices);

    static async Task Main(string[] args)
    {
        await Work();
        Emit();
        foreach (var type in new[] { typeof(object), typeof(JsonSerializer), typeof(Regex), typeof(Program) })
            Prepare(type.Assembly);
        var context = new AssemblyLoadContext("plugins", isCollectible: true);
        Kept.Add(context);
        foreach (var path in args)
        {
            Prepare(AssemblyLoadContext.Default.LoadFromAssemblyPath(path));
            Prepare(context.LoadFromAssemblyPath(path));
        }
        Console.WriteLine("ready " + Environment.ProcessId);
        Console.In.ReadToEnd();
    }

    static async Task Work()
    {
        var orders = Enumerable.Range(0, 50).Select(id => new Order(id, ["tea"], new() { ["tea"] = id })).ToList();
        await Task.Yield();
        Kept.Add(JsonSerializer.Deserialize<List<Order>>(JsonSerializer.Serialize(orders)));
        Kept.Add(orders.GroupBy(order => (order.Id % 3, order.Items[0])).OrderBy(group => group.Key).ToArray());
        Kept.Add(XDocument.Parse("<a><b c='d'/></a>").ToString());
        Kept.Add(new List<KeyValuePair<int[,], Guid?>> { default });
        long sum = 0;
        for (int i = 0; i < 200_000; i++) // long enough to be compiled again while it runs
            sum += i;
        Kept.Add(sum);
    }

    static void Emit()
    {
        Expression<Func<Order, int>> count = order => order.Items.Length;
        Kept.Add(count.Compile());
        var regex = new Regex(@"(\w+)@\d+", RegexOptions.Compiled);
        Kept.AddRange([regex, regex.Match("a@1")]);

        var assembly = AssemblyBuilder.DefineDynamicAssembly(new("Emitted"), AssemblyBuilderAccess.Run);
        var type = assembly.DefineDynamicModule("Emitted").DefineType("Made.Proxy");
        type.DefineMethod("Call", MethodAttributes.Public | MethodAttributes.Static, null, [typeof(string)])
            .GetILGenerator().Emit(OpCodes.Ret);
        type.CreateType().GetMethod("Call").Invoke(null, [""]);
    }

    static void Prepare(Assembly assembly)
    {
        foreach (var type in assembly.GetTypes().Where(type => !type.ContainsGenericParameters))
            foreach (var method in type.GetMethods(All).Concat<MethodBase>(type.GetConstructors(All)))
                if (!method.ContainsGenericParameters && method.GetMethodBody() != null && !IsIntrinsic(type))
                    RuntimeHelpers.PrepareMethod(method.MethodHandle);
    }

    // These are many, and all alike.
    static bool IsIntrinsic(Type type) => type.Namespace is { } name && (name.Contains("Intrinsics") || name == "System.Numerics");
}
