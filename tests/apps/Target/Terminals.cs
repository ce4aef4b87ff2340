using System;

public static partial class Program
{
    /// <summary>read-keys: names each key that Console.ReadKey gives, until "q".</summary>
    public static int ReadKeys(string[] args)
    {
        Console.TreatControlCAsInput = args.Length > 0;
        _ = Console.KeyAvailable; // takes the terminal out of line mode
        Ready();
        for (ConsoleKeyInfo key; (key = Console.ReadKey(true)).KeyChar != 'q';)
        {
            Console.WriteLine($"key {(int)key.KeyChar} at {Console.WindowWidth}");
        }
        return 0;
    }
}
