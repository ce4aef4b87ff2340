using System;

Console.WriteLine("ready " + Environment.ProcessId);
Environment.FailFast("as the test asked");
