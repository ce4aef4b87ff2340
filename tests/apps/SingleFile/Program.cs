using System;
using System.Threading;

Console.WriteLine("ready " + Environment.ProcessId);
if (args is not ["hang"])
    Environment.FailFast("as the test asked");

var other = new Thread(() => { lock (args) { } }); // waits for the lock
Monitor.Enter(args);
other.Start();
other.Join(); // waits for the thread
