using System;
using System.Collections;
using System.Collections.Generic;
using System.Diagnostics.Tracing;
using System.Globalization;
using System.IO;
using System.Linq;
using System.Threading;

/// <summary>Events of random types with random values, in each way that an EventSource can send.</summary>
public static partial class Program
{
    enum Tiny : byte { }
    enum Small : short { }
    enum Usual { }
    enum Large : ulong { }

    [EventData]
    sealed class Pair<A, B>
    {
        public A first { get; set; }
        public B second { get; set; }
    }

    [EventData]
    sealed class Row<A, B, C, D>
    {
        public A a { get; set; }
        public B b { get; set; }
        public C c { get; set; }
        public D d { get; set; }
    }

    sealed class Source<A, B, C, D>(string name, EventSourceSettings format) : EventSource(name, format)
    {
        [Event(1)]
        public void Fields(A a, B b, C c, D d) => WriteEvent(1, new object[] { a, b, c, d });
    }

    static readonly Type[] ManifestTypes =
    {
        typeof(bool), typeof(char), typeof(sbyte), typeof(byte), typeof(short), typeof(ushort),
        typeof(int), typeof(uint), typeof(long), typeof(ulong), typeof(float), typeof(double),
        typeof(string), typeof(Guid), typeof(DateTime), typeof(IntPtr),
        typeof(Tiny), typeof(Small), typeof(Usual), typeof(Large),
    };

    static readonly Type[] DescribedTypes = ManifestTypes.Concat(new[]
    {
        typeof(decimal), typeof(UIntPtr), typeof(Pair<bool, decimal>), typeof(Pair<string, Pair<Tiny, bool>>),
    }).ToArray();

    static readonly Type[] Collections =
    {
        typeof(bool[]), typeof(byte[]), typeof(int[]), typeof(double[]), typeof(Guid[]),
        typeof(List<long>), typeof(Dictionary<int, bool>),
    };

    /// <summary>A runtime sends these, but no description of an event that has one.</summary>
    static readonly Type[] UndescribedTypes = { typeof(TimeSpan), typeof(DateTimeOffset), typeof(int?) };

    /// <summary>
    /// payloads SEED COUNT: after a line of input, sends events and prints each as JSON. Event N is
    /// of the provider PayloadN, since .NET Core 3.1 enables only the first source of a name.
    /// </summary>
    public static int Payloads(string[] args)
    {
        var random = new Random(Number(args, 0, 1));
        Ready();
        Console.ReadLine();
        for (int i = 0; i < Number(args, 1, 100); i++)
        {
            var form = new[] { "manifest", "self-describing", "write", "undescribed" }[i % 10 == 9 ? 3 : i % 3];
            var choice = form == "manifest" ? ManifestTypes : DescribedTypes;
            var types = new Type[4];
            for (int field = 0; field < types.Length; field++)
            {
                types[field] = random.Next(5) == 0 ? typeof(bool) : choice[random.Next(choice.Length)];
            }
            if (form == "undescribed")
            {
                types[random.Next(4)] = UndescribedTypes[random.Next(UndescribedTypes.Length)];
            }
            else if (form == "self-describing")
            {
                // Here a struct loses its name, and beside a collection only plain types are described.
                bool collects = Environment.Version.Major >= 5 && random.Next(3) == 0;
                types = types.Select(t => IsPlain(t) || (!collects && !t.IsGenericType) ? t : typeof(string)).ToArray();
                if (collects)
                {
                    types[random.Next(4)] = Collections[random.Next(Collections.Length)];
                }
            }
            var values = types.Select(type => Value(type, random)).ToArray();
            var row = Filled(typeof(Row<,,,>).MakeGenericType(types), values);
            Console.WriteLine($"[\"{form}\",{Json(types.Select(type => type.Name))},{Json(row)}]");
            if (form == "manifest" || form == "self-describing")
            {
                CallEvent($"Payload{i}", form == "manifest", types, values);
            }
            else
            {
                WriteRow($"Payload{i}", row);
            }
        }
        return 0;
    }

    static bool IsPlain(Type type) => type.IsPrimitive || type == typeof(Guid);

    static void WriteRow(string provider, object row)
    {
        var source = new EventSource(provider);
        var write = typeof(EventSource).GetMethods().Single(
            m => m.Name == "Write" && m.IsGenericMethod && m.GetParameters().Length == 2);
        write.MakeGenericMethod(row.GetType()).Invoke(source, new[] { "Fields", row });
    }

    static void CallEvent(string provider, bool hasManifest, Type[] types, object[] values)
    {
        var format = hasManifest
            ? EventSourceSettings.EtwManifestEventFormat
            : EventSourceSettings.EtwSelfDescribingEventFormat;
        var type = typeof(Source<,,,>).MakeGenericType(types);
        type.GetMethod("Fields").Invoke(Activator.CreateInstance(type, provider, format), values);
    }

    [EventSource(Name = "Flags")]
    sealed class FlagSource() : EventSource(EventSourceSettings.EtwSelfDescribingEventFormat)
    {
        [Event(1)]
        public void Flag(bool first, int n, bool second, string text) => WriteEvent(1, first, n, second, text);
    }

    /// <summary>flags FILE: sends one-byte truth values around a 7, until FILE exists.</summary>
    public static int Flags(string[] args)
    {
        for (var source = new FlagSource(); !File.Exists(args[0]); Thread.Sleep(20))
        {
            source.Flag(true, 7, false, "end");
        }
        return 0;
    }

    static object Filled(Type type, object[] values)
    {
        var filled = Activator.CreateInstance(type);
        foreach (var (property, value) in type.GetProperties().Zip(values, (p, v) => (p, v)))
        {
            property.SetValue(filled, value);
        }
        return filled;
    }

    static object Value(Type type, Random random)
    {
        var bytes = new byte[16];
        random.NextBytes(bytes);
        // Small numbers and zeros are what a wrong reading of the bytes most easily passes for.
        long bits = random.Next(3) == 0 ? random.Next(-1, 3) : BitConverter.ToInt64(bytes, 0);
        var inner = type.IsArray ? new[] { type.GetElementType() } : type.GetGenericArguments();
        object[] Members() => inner.Select(t => Value(t, random)).ToArray();

        if (type.IsEnum) return Enum.ToObject(type, Value(Enum.GetUnderlyingType(type), random));
        if (type == typeof(bool)) return random.Next(2) == 0;
        if (type == typeof(char)) return "x\"\\\né漢"[random.Next(6)];
        if (type == typeof(sbyte)) return (sbyte)bits;
        if (type == typeof(byte)) return (byte)bits;
        if (type == typeof(short)) return (short)bits;
        if (type == typeof(ushort)) return (ushort)bits;
        if (type == typeof(int)) return (int)bits;
        if (type == typeof(uint)) return (uint)bits;
        if (type == typeof(long)) return bits;
        if (type == typeof(ulong)) return (ulong)bits;
        if (type == typeof(IntPtr)) return (IntPtr)bits;
        if (type == typeof(UIntPtr)) return (UIntPtr)(ulong)bits;
        if (type == typeof(float)) return (int)bits / 1000f;
        if (type == typeof(double)) return bits / 1000d;
        if (type == typeof(decimal)) return (int)bits / 100m;
        if (type == typeof(Guid)) return new Guid(bytes);
        if (type == typeof(TimeSpan)) return new TimeSpan(bits);
        if (type == typeof(DateTime)) return DateTime.FromFileTimeUtc(bits & (1L << 58) - 1);
        if (type == typeof(DateTimeOffset)) return new DateTimeOffset((DateTime)Value(typeof(DateTime), random));
        if (type == typeof(string))
        {
            var pieces = new[] { "a", "Zz", " ", "\"", "\t", "é", "\u0100", "😀" };
            return string.Concat(bytes.Take(random.Next(6)).Select(b => pieces[b % pieces.Length]));
        }
        if (Nullable.GetUnderlyingType(type) != null) return random.Next(3) == 0 ? null : Members()[0];
        if (type.Name == "Dictionary`2")
        {
            var map = (IDictionary)Activator.CreateInstance(type);
            for (int left = random.Next(4); left > 0; left--)
            {
                var entry = Members();
                map[entry[0]] = entry[1];
            }
            return map;
        }
        if (!typeof(IList).IsAssignableFrom(type)) return Filled(type, Members());
        var array = Array.CreateInstance(inner[0], random.Next(4));
        for (int i = 0; i < array.Length; i++)
        {
            array.SetValue(Members()[0], i);
        }
        return type.IsArray ? array : Activator.CreateInstance(type, array);
    }

    static string Json(object value) => value switch
    {
        null => "null",
        bool truth => truth ? "true" : "false",
        Enum named => named.ToString("D"),
        DateTime time => Json(time.ToString("o")),
        string or char or Guid => "\"" + string.Concat(value.ToString().Select(c => $"\\u{(int)c:x4}")) + "\"",
        TimeSpan or DateTimeOffset => Json(value.ToString()),
        IConvertible or IntPtr or UIntPtr => Convert.ToString(value, CultureInfo.InvariantCulture),
        IEnumerable items => "[" + string.Join(",", items.Cast<object>().Select(Json)) + "]",
        _ => "{" + string.Join(",", value.GetType().GetProperties().Select(p => $"\"{p.Name}\":{Json(p.GetValue(value))}")) + "}",
    };
}
