using System.IO.Compression;
using System.Runtime.CompilerServices;
using System.Security.Cryptography;
using System.Text;
using System.Text.Json;

/// <summary>Kinds of work. An amount of 100 takes a few milliseconds, and no part calls another.</summary>
static class Parts
{
    public static readonly Dictionary<string, Part[]> Programs = new()
    {
        ["managed"] = [new(CallLeaf), new(SortNumbers), new(LookUp)],
        ["allocating"] = [new(AllocateObjects), new(BuildStrings), new(AllocateArrays)],
        ["native"] = [new(Hash), new(Compress), new(ReadFile)],
        ["mixed"] = [new(CallLeaf), new(AllocateObjects), new(Hash), new(Compress)],
    };

    static readonly int[] Numbers = [.. Enumerable.Range(0, 1000).Select(i => i * 7919 % 1009)];
    static readonly Dictionary<int, int> Table = Enumerable.Range(0, 4096).ToDictionary(i => i * 31);
    static readonly byte[] Text = Encoding.ASCII.GetBytes(string.Join(' ', Enumerable.Range(0, 50000).Select(i => i * 7919 % 100003)));

    // Results go here, so that the compiler cannot drop the work.
    static long total;
    static object kept;

    /// <summary>The leaf is so small that it has no frame of its own.</summary>
    [MethodImpl(MethodImplOptions.NoInlining)]
    public static void CallLeaf(int amount)
    {
        long value = 1;
        for (int i = 0; i < amount * 15000; i++)
        {
            value = Leaf(value);
        }
        total += value;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static long Leaf(long value) => (value ^ (value >> 13)) * 6364136223846793005 + 1;

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static void SortNumbers(int amount)
    {
        Span<int> copy = stackalloc int[Numbers.Length];
        for (int i = 0; i < amount * 2; i++)
        {
            Numbers.CopyTo(copy);
            copy.Sort();
        }
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void LookUp(int amount)
    {
        long found = 0;
        for (int i = 0; i < amount * 3000; i++)
        {
            found += Table.GetValueOrDefault(i);
        }
        total += found;
    }

    sealed record Node(int Value, Node Next);

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static void AllocateObjects(int amount)
    {
        for (int i = 0; i < amount * 30; i++)
        {
            Node list = null;
            for (int j = 0; j < 100; j++)
            {
                list = new Node(j, list);
            }
            kept = list;
        }
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static void BuildStrings(int amount)
    {
        for (int i = 0; i < amount * 100; i++)
        {
            kept = $"order {i} of {amount}".ToUpperInvariant().Split(' ');
        }
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void AllocateArrays(int amount)
    {
        for (int i = 0; i < amount * 10; i++)
        {
            kept = new byte[20000];
        }
    }

    /// <summary>In OpenSSL on Linux, which keeps data in the frame pointer's register.</summary>
    [MethodImpl(MethodImplOptions.NoInlining)]
    public static void Hash(int amount)
    {
        for (int i = 0; i < amount; i++)
        {
            total += SHA512.HashData(Text.AsSpan(0, 20000))[0];
        }
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Compress(int amount)
    {
        using var zlib = new ZLibStream(Stream.Null, CompressionLevel.Optimal);
        zlib.Write(Text, 0, amount * 300);
    }

    /// <summary>Nearly all of its time is the kernel's.</summary>
    [MethodImpl(MethodImplOptions.NoInlining)]
    static void ReadFile(int amount)
    {
        using var file = File.OpenHandle(typeof(object).Assembly.Location);
        Span<byte> block = stackalloc byte[65536];
        for (int i = 0; i < amount * 2; i++)
        {
            total += RandomAccess.Read(file, block, i % 64 * block.Length);
        }
    }

    sealed record Order(int Id, string Customer, double[] Prices);

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static void RoundTripJson(int amount)
    {
        for (int i = 0; i < amount * 20; i++)
        {
            kept = JsonSerializer.Deserialize<Order>(JsonSerializer.Serialize(new Order(i, "someone", [1.5, 20, 3.25])));
        }
    }
}
