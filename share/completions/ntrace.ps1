# PowerShell completion for ntrace. Written by `ntrace completion powershell`.

Register-ArgumentCompleter -Native -CommandName ntrace, ntrace.exe -ScriptBlock {
    param($word, $line, $cursor)

    # For each command: its options' help, and hints for their values and its operands.
    $commands = @{
        '' = @{
            Help = @{ '--help' = 'Show the commands'; '--version' = 'Show the version' }
            Hints = @{ '' = 'ask commands' }
        }
        'collect' = @{
            Help = @{
                '--process-id' = 'Attach to this process'
                '--name' = 'Attach to the one process with this program or entry assembly'
                '--follow' = 'With -n, wait for that process, and go on with the next one whenever it ends'
                '--diagnostic-port' = 'Listen for runtimes on a socket path, pipe name or tcp://HOST:PORT; with ADDRESS,connect attach to the runtime that listens there'
                '--dsrouter' = 'Trace an app on a phone, emulator or simulator; a command after `--` only deploys it'
                '--allow-remote' = 'Permit a TCP address other than loopback; the protocol has no authentication'
                '--once' = 'End a listening port with its first runtime'
                '--only' = 'Trace only processes whose command line has this text or glob; repeatable'
                '--no-children' = 'Trace only the launched command itself'
                '--spare-sdk' = 'Trace the SDK''s own processes (the CLI, MSBuild, compilers) only if the job hangs in them'
                '--no-suspend' = 'Let launched processes start without waiting for ntrace; their first milliseconds may be missed'
                '--resume-runtime' = 'With false, leave a runtime that waits at start-up waiting'
                '--preset' = 'A set of flags, over which those that you give win. For every run of a job, ci is --on-demand --buffersize 64 --no-suspend --keep-on failure --stop-on parent-exit --verdict. For weeks in production, service is --profile dotnet-sampled-thread-time --sample-interval 5s --cpu-interval 25ms --with exceptions,slow-counters --no-suspend --rotate-size 32MB --rotate-time 1h --keep 24 --keep-size 1GB'
                '--on-demand' = 'Record nothing while all is well, and write traces from inspections if the job fails; it implies --verdict. With --keep-on always or an option that needs events, record from the start, with cheap samples and --spare-sdk'
                '--with' = 'Also record these: alloc, gc, exceptions, locks, awaits, counters, slow-counters, tests, requests, calls, heap'
                '--calls-from' = 'As --with calls, and count the activities of this ActivitySource as calls too; repeatable'
                '--sample-interval' = 'How often every managed thread''s stack is taken. Above 1ms it is read from outside where that is possible; 100ms or more is cheap anywhere (default 1ms)'
                '--cpu-samples' = 'CPU samples, by the Linux kernel or else by interrupting threads; auto takes them where it can if thread samples are on (default auto)'
                '--cpu-interval' = 'The CPU time from one of those samples to the next (default 2ms)'
                '--profile' = 'Sets of providers; see list-profiles (default dotnet-common,dotnet-sampled-thread-time)'
                '--providers' = 'Name[:keywords[:level[:key=value;...]]], separated by commas'
                '--clrevents' = 'Runtime events, such as gc+exception+contention'
                '--clreventlevel' = 'Their level, from 0 to 5 or by name (default informational)'
                '--buffersize' = 'The runtime''s buffer; events that overflow it are lost (default 256)'
                '--buffering-mode' = 'What a full buffer does; block needs .NET 11 (default drop)'
                '--rundown' = 'Whether the trace ends with the names of all methods (default: by profile)'
                '--no-recovery' = 'Do not record the names that a trace needs if its process is killed'
                '--crash-reports' = 'Have a launched process that crashes report its faulting stack, in place of any dump that the job asks for'
                '--snapshot-on' = 'On a condition of --stop-on, save that moment and the 10s before it beside the trace, and record on; repeatable. The newest 50 are kept'
                '--snapshot-cooldown' = 'The least time between two of those; a moment within it is saved at its end (default 30s)'
                '--ignore-request' = 'A path, such as /health or ''POST /uploads/*'', that fires no `request` condition and is not among the slowest; repeatable. WebSockets and event streams need none'
                '--dump-on' = 'Have the runtime write a dump beside the trace, on a condition of --stop-on or when a launched process crashes (crash); repeatable'
                '--mark-signal' = 'Put a mark in the traces when ntrace gets this signal, such as USR2 or RTMIN+1'
                '--perf-map' = 'Have the runtime write /tmp/perf-PID.map, for Linux perf'
                '--output' = 'The first process''s trace, or a folder for all (default NAME_DATE_TIME.nettrace)'
                '--format' = 'Also convert each trace to this'
                '--rotate-time' = 'Begin a new file this often'
                '--rotate-size' = 'Begin a new file at this size'
                '--keep' = 'Keep only the newest N rotated files of each process'
                '--keep-size' = 'Delete the oldest finished traces once the session''s traces and snapshots take more'
                '--after-each' = 'Have the shell run this for each finished file, with its path in NTRACE_FILE, and trace or snapshot in NTRACE_FILE_KIND'
                '--keep-on' = 'With failure, delete the traces if the command succeeds and no event trigger fired'
                '--summary' = 'Write the outcome here, as JSON'
                '--log' = 'Append the command''s output here; without a command, ntrace''s messages'
                '--duration' = 'After this long: 30s, 5m, 1h30m or hh:mm:ss'
                '--stop-on' = 'When an exception is thrown (exception, or exception=TYPE), a collection pauses the program that long (gc-pause=TIME), an ASP.NET Core request takes that long (request=TIME), a process stays above that for 5s (cpu=PERCENT of a core, memory=SIZE), a test runs or the job makes no progress for that long (hang=TIME), ASP.NET Core has started or the mark `ready` is set (ready), or whatever started ntrace has gone (parent-exit); repeatable'
                '--stop-on-file' = 'When this file is created or touched (default ntrace.stop)'
                '--stop-on-event' = 'On `ntrace stop --event NAME`, or when the Windows event of that name is set'
                '--stop-on-newline' = 'On a newline, whatever stdin is'
                '--no-stdin' = 'Never read stdin'
                '--max-size' = 'When this much has been recorded: 64MB, 2GB'
                '--stopping-event-provider-name' = 'At the first event of this provider'
                '--stopping-event-event-name' = 'At its first event of this name, such as Method/JittingStarted'
                '--stopping-event-payload-filter' = 'At the first such event with these values'
                '--stop-delay' = 'Record this much longer before a snapshot, or a stop for what happened in a traced process'
                '--on-stop' = 'What becomes of a launched command (default: Enter, --duration, --stopping-event-*, hang, ready and parent-exit terminate it)'
                '--kill-after' = 'Kill a command that outlives its termination this long (default 5s)'
                '--stop-timeout' = 'Give up on a rundown after this long without progress (default 30s)'
                '--connect-timeout' = 'Give up on a runtime that takes this long to answer (default 10s)'
                '--session' = 'Its name, for stop, wait, env, mark and snapshot'
                '--detach' = 'Print the session''s name and return, once it is recording'
                '--show-child-io' = 'Give the terminal''s input to the command; Enter then stops nothing'
                '--verdict' = 'If the command fails, say which test hung or crashed, where and why; --stop-on hang implies it'
                '--strict' = 'Exit with 2 on a recovered trace, lost events or no .NET process, even if the command passed'
                '--quiet' = 'Print only results, warnings and errors'
                '--help' = 'Show this help'
            }
            Hints = @{
                '' = ''
                '--process-id' = 'ask pids'
                '-p' = 'ask pids'
                '--name' = 'ask names'
                '-n' = 'ask names'
                '--diagnostic-port' = ''
                '--dport' = ''
                '--dsrouter' = 'words android android-emu ios-sim ios'
                '--only' = ''
                '--preset' = 'words ci service'
                '--with' = 'ask additions'
                '--calls-from' = ''
                '--sample-interval' = ''
                '--cpu-samples' = 'words auto on off'
                '--cpu-interval' = ''
                '--profile' = 'ask profiles'
                '--providers' = ''
                '--clrevents' = ''
                '--clreventlevel' = ''
                '--buffersize' = ''
                '--buffering-mode' = 'words drop block'
                '--snapshot-on' = ''
                '--snapshot-cooldown' = ''
                '--ignore-request' = ''
                '--dump-on' = ''
                '--mark-signal' = ''
                '--output' = ''
                '-o' = ''
                '--format' = 'words nettrace speedscope chromium folded pprof'
                '--rotate-time' = ''
                '--rotate-size' = ''
                '--keep' = ''
                '--keep-size' = ''
                '--after-each' = 'ask commands'
                '--keep-on' = 'words always failure'
                '--summary' = ''
                '--log' = ''
                '--duration' = ''
                '--stop-on' = ''
                '--stop-on-file' = ''
                '--stop-on-event' = ''
                '--max-size' = ''
                '--stopping-event-provider-name' = ''
                '--stopping-event-event-name' = ''
                '--stopping-event-payload-filter' = ''
                '--stop-delay' = ''
                '--on-stop' = 'words keep terminate'
                '--kill-after' = ''
                '--stop-timeout' = ''
                '--connect-timeout' = ''
                '--session' = ''
            }
        }
        'stop' = @{
            Help = @{
                '--all' = 'Stop every live session'
                '--event' = 'Stop every session that has --stop-on-event NAME'
                '--json' = 'Print the summary as JSON; with --all or --event, an array of them'
                '--quiet' = 'Print only results, warnings and errors'
                '--help' = 'Show this help'
            }
            Hints = @{
                '' = 'ask sessions'
                '--event' = ''
            }
        }
        'wait' = @{
            Help = @{
                '--json' = 'Print the result as JSON'
                '--quiet' = 'Print only results, warnings and errors'
                '--help' = 'Show this help'
            }
            Hints = @{
                '' = 'ask sessions'
            }
        }
        'env' = @{
            Help = @{
                '--quiet' = 'Print only results, warnings and errors'
                '--help' = 'Show this help'
            }
            Hints = @{
                '' = 'ask sessions'
            }
        }
        'sessions' = @{
            Help = @{
                '--json' = 'Print the result as JSON'
                '--quiet' = 'Print only results, warnings and errors'
                '--help' = 'Show this help'
            }
            Hints = @{
                '' = ''
            }
        }
        'mark' = @{
            Help = @{
                '--quiet' = 'Print only results, warnings and errors'
                '--help' = 'Show this help'
            }
            Hints = @{
                '' = 'ask sessions'
            }
        }
        'snapshot' = @{
            Help = @{
                '--output' = 'As for collect (default TRACE.snapshot.nettrace, beside each trace)'
                '--last' = 'Take this much of the past, across rotations (default: the current file)'
                '--json' = 'Print an array of the copies, not their paths'
                '--quiet' = 'Print only results, warnings and errors'
                '--help' = 'Show this help'
            }
            Hints = @{
                '' = 'ask sessions'
                '--output' = ''
                '-o' = ''
                '--last' = ''
            }
        }
        'ps' = @{
            Help = @{
                '--json' = 'Print the result as JSON'
                '--quiet' = 'Print only results, warnings and errors'
                '--help' = 'Show this help'
            }
            Hints = @{
                '' = ''
            }
        }
        'stack' = @{
            Help = @{
                '--process-id' = 'Look at this process'
                '--name' = 'Look at the one process with this program or entry assembly'
                '--diagnostic-port' = 'Ask the runtime that listens on a socket path, pipe name or tcp://HOST:PORT'
                '--children' = 'Look at its .NET descendants too'
                '--verbose' = 'Show every frame, native ones too, and the runtime''s own threads and awaits'
                '--json' = 'Print everything as JSON'
                '--quiet' = 'Print only results, warnings and errors'
                '--help' = 'Show this help'
            }
            Hints = @{
                '' = 'ask sessions'
                '--process-id' = 'ask pids'
                '-p' = 'ask pids'
                '--name' = 'ask names'
                '-n' = 'ask names'
                '--diagnostic-port' = ''
                '--dport' = ''
            }
        }
        'heap' = @{
            Help = @{
                '--process-id' = 'Look at this process'
                '--name' = 'Look at the one process with this program or entry assembly'
                '--diagnostic-port' = 'Ask the runtime that listens on a socket path, pipe name or tcp://HOST:PORT'
                '--output' = 'Also save the summary as a trace, for `report` and `diff`; a job''s further processes get their ids in the name'
                '--buffersize' = 'The most memory that the list may take in the process (default: what it has room for, or 256 through a port, where that is not known)'
                '--number' = 'Show this many rows of each list'
                '--verbose' = 'Show full names and whole paths'
                '--json' = 'Print everything as JSON'
                '--quiet' = 'Print only results, warnings and errors'
                '--help' = 'Show this help'
            }
            Hints = @{
                '' = 'ask sessions'
                '--process-id' = 'ask pids'
                '-p' = 'ask pids'
                '--name' = 'ask names'
                '-n' = 'ask names'
                '--diagnostic-port' = ''
                '--dport' = ''
                '--output' = ''
                '-o' = ''
                '--buffersize' = ''
                '--number' = ''
            }
        }
        'list-profiles' = @{
            Help = @{
                '--quiet' = 'Print only results, warnings and errors'
                '--help' = 'Show this help'
            }
            Hints = @{
                '' = ''
            }
        }
        'verify' = @{
            Help = @{
                '--json' = 'Print an array with one object for each file'
                '--strict' = 'Also fail a trace that is recovered or lost events'
                '--min-named' = 'Fail a trace with fewer of its frames named, as 0.99 or 99% (default 0.5)'
                '--quiet' = 'Print only results, warnings and errors'
                '--help' = 'Show this help'
            }
            Hints = @{
                '' = ''
                '--min-named' = ''
            }
        }
        'repair' = @{
            Help = @{
                '--output' = 'Write a repaired copy, and leave the original and its sidecars alone'
                '--quiet' = 'Print only results, warnings and errors'
                '--help' = 'Show this help'
            }
            Hints = @{
                '' = ''
                '--output' = ''
                '-o' = ''
            }
        }
        'convert' = @{
            Help = @{
                '--format' = 'What to convert to; nettrace is a copy, unpacked'
                '--output' = 'Write this file, or into this folder; - is stdout. As in dotnet-trace, speedscope, chromium and nettrace replace its extension: big.json becomes big.speedscope.json'
                '--process' = 'Of a job, take the processes with this id, or with this in their name or command line'
                '--metric' = 'Weigh stacks by time spent running or not, CPU time, bytes allocated, time waiting for locks, exceptions thrown, time suspended at an await, or live bytes in a heap snapshot'
                '--from' = 'Leave out what came before this time (1.5s), time before the end (-30s), time of day (14:03:20), or the first mark of this label'
                '--to' = 'Leave out what came after this time, or the first such mark after --from'
                '--managed-only' = 'Leave out the samples of threads that were waiting or in native code'
                '--quiet' = 'Print only results, warnings and errors'
                '--help' = 'Show this help'
            }
            Hints = @{
                '' = ''
                '--format' = 'words nettrace speedscope chromium folded pprof'
                '--output' = ''
                '-o' = ''
                '--process' = ''
                '--metric' = 'words wall cpu alloc lock exception await heap'
                '--from' = ''
                '--to' = ''
            }
        }
        'report' = @{
            Help = @{
                '--json' = 'Print everything as JSON'
                '--markdown' = 'Print it as Markdown, for a CI job''s summary'
                '--html' = 'Write a page with a flame graph and a timeline, which works offline; - is stdout'
                '--number' = 'Show this many rows of each list; topN shows 5 unless told'
                '--verbose' = 'Show full names and whole stacks'
                '--inclusive' = 'With topN, rank methods by their time with all that they call'
                '--test' = 'Tell only of the tests with this in their name: what they waited for, and why they failed'
                '--process' = 'Of a job, take the processes with this id, or with this in their name or command line'
                '--metric' = 'Weigh stacks by time spent running or not, CPU time, bytes allocated, time waiting for locks, exceptions thrown, time suspended at an await, or live bytes in a heap snapshot'
                '--from' = 'Leave out what came before this time (1.5s), time before the end (-30s), time of day (14:03:20), or the first mark of this label'
                '--to' = 'Leave out what came after this time, or the first such mark after --from'
                '--managed-only' = 'Leave out the samples of threads that were waiting or in native code'
                '--quiet' = 'Print only results, warnings and errors'
                '--help' = 'Show this help'
            }
            Hints = @{
                '' = ''
                '--html' = ''
                '--number' = ''
                '-n' = ''
                '--test' = ''
                '--process' = ''
                '--metric' = 'words wall cpu alloc lock exception await heap'
                '--from' = ''
                '--to' = ''
            }
        }
        'diff' = @{
            Help = @{
                '--fail-above' = 'Exit with 2 if the total grew by more than this'
                '--json' = 'Print everything as JSON'
                '--markdown' = 'Print it as Markdown, for a CI job''s summary'
                '--html' = 'Write a page with a differential flame graph; - is stdout'
                '--number' = 'Show this many rows of each list, also those within the noise'
                '--verbose' = 'Show full names'
                '--process' = 'Of a job, take the processes with this id, or with this in their name or command line'
                '--metric' = 'Weigh stacks by time spent running or not, CPU time, bytes allocated, time waiting for locks, exceptions thrown, time suspended at an await, or live bytes in a heap snapshot'
                '--from' = 'Leave out what came before this time (1.5s), time before the end (-30s), time of day (14:03:20), or the first mark of this label'
                '--to' = 'Leave out what came after this time, or the first such mark after --from'
                '--quiet' = 'Print only results, warnings and errors'
                '--help' = 'Show this help'
            }
            Hints = @{
                '' = ''
                '--fail-above' = ''
                '--html' = ''
                '--number' = ''
                '-n' = ''
                '--process' = ''
                '--metric' = 'words wall cpu alloc lock exception await heap'
                '--from' = ''
                '--to' = ''
            }
        }
        'events' = @{
            Help = @{
                '--provider' = 'Only the events of this provider; repeatable, or with commas'
                '--event' = 'Only this event, such as GC/Start; repeatable, or with commas'
                '--stacks' = 'Add each event''s stack, innermost first'
                '--process' = 'Of a job, take the processes with this id, or with this in their name or command line'
                '--from' = 'Leave out what came before this time (1.5s), time before the end (-30s), time of day (14:03:20), or the first mark of this label'
                '--to' = 'Leave out what came after this time, or the first such mark after --from'
                '--quiet' = 'Print only results, warnings and errors'
                '--help' = 'Show this help'
            }
            Hints = @{
                '' = ''
                '--provider' = ''
                '--event' = ''
                '--process' = ''
                '--from' = ''
                '--to' = ''
            }
        }
        'completion' = @{
            Help = @{
                '--quiet' = 'Print only results, warnings and errors'
                '--help' = 'Show this help'
            }
            Hints = @{
                '' = 'words bash zsh fish powershell'
            }
        }
        'help' = @{
            Help = @{
                '--quiet' = 'Print only results, warnings and errors'
                '--help' = 'Show this help'
            }
            Hints = @{
                '' = 'ask commands'
            }
        }
    }

    $before = @($line.CommandElements | Where-Object { $_.Extent.EndOffset -lt $cursor } |
            ForEach-Object { $_.Extent.Text })
    $command = $commands[[string]$before[1]]
    if (-not $command -or $before -contains '--') { return }
    $hint = $command.Hints[$before[-1]]
    if ($null -eq $hint) { $hint = $command.Hints[''] }
    $kind, $words = $hint.Split(' ')
    $rows = if ($word.StartsWith('-')) {
        $command.Help.Keys | Sort-Object | ForEach-Object { $_ + "`t" + $command.Help[$_] }
    } elseif ($kind -eq 'ask') {
        ntrace candidates $words 2>$null
    } else {
        $words
    }
    $quoter = [Management.Automation.Language.CodeGeneration]
    foreach ($row in $rows) {
        $value, $remark = $row.Split("`t")
        if (-not $value.StartsWith($word.Trim("'"), 'OrdinalIgnoreCase')) { continue }
        if (-not $remark) { $remark = $value }
        $typed = $value
        if ($value -match '[^\w.-]') {
            $typed = "'" + $quoter::EscapeSingleQuotedStringContent($value) + "'"
        }
        [Management.Automation.CompletionResult]::new($typed, $value, 'ParameterValue', $remark)
    }
}
