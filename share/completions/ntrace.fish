# fish completion for ntrace. Written by `ntrace completion fish`.

function __ntrace_in --argument-names name
    set -l words (commandline -opc)
    test "$words[2]" = "$name"; and not contains -- -- $words
end

function __ntrace_after_dashes
    set -l words (commandline -opc)
    set -e words[1..(contains -i -- -- $words)]
    complete -C (string join -- ' ' (string escape -- $words) (commandline -ct))
end

complete -c ntrace -f
complete -c ntrace -n 'contains -- -- (commandline -opc)' -a '(__ntrace_after_dashes)'
complete -c ntrace -n __ntrace_in -l help
complete -c ntrace -n __ntrace_in -l version

complete -c ntrace -n __ntrace_in -a collect -d 'Record traces of a command, a running process, or whatever connects'
complete -c ntrace -n '__ntrace_in collect' -f
complete -c ntrace -n '__ntrace_in collect' -l process-id -s p -r -a '(command ntrace candidates pids 2>/dev/null)' -f -d 'Attach to this process'
complete -c ntrace -n '__ntrace_in collect' -l name -s n -r -a '(command ntrace candidates names 2>/dev/null)' -f -d 'Attach to the one process with this program or entry assembly'
complete -c ntrace -n '__ntrace_in collect' -l follow -d 'With -n, wait for that process, and go on with the next one whenever it ends'
complete -c ntrace -n '__ntrace_in collect' -l diagnostic-port -l dport -r -F -d 'Listen for runtimes on a socket path, pipe name or tcp://HOST:PORT; with ADDRESS,connect attach to the runtime that listens there'
complete -c ntrace -n '__ntrace_in collect' -l dsrouter -r -a 'android android-emu ios-sim ios' -f -d 'Trace an app on a phone, emulator or simulator; a command after `--` only deploys it'
complete -c ntrace -n '__ntrace_in collect' -l allow-remote -d 'Permit a TCP address other than loopback; the protocol has no authentication'
complete -c ntrace -n '__ntrace_in collect' -l once -d 'End a listening port with its first runtime'
complete -c ntrace -n '__ntrace_in collect' -l only -r -f -d 'Trace only processes whose command line has this text or glob; repeatable'
complete -c ntrace -n '__ntrace_in collect' -l no-children -d 'Trace only the launched command itself'
complete -c ntrace -n '__ntrace_in collect' -l spare-sdk -d 'Trace the SDK\'s own processes (the CLI, MSBuild, compilers) only if the job hangs in them'
complete -c ntrace -n '__ntrace_in collect' -l no-suspend -d 'Let launched processes start without waiting for ntrace; their first milliseconds may be missed'
complete -c ntrace -n '__ntrace_in collect' -l resume-runtime -d 'With false, leave a runtime that waits at start-up waiting'
complete -c ntrace -n '__ntrace_in collect' -l preset -r -a 'ci service' -f -d 'A set of flags, over which those that you give win. For every run of a job, ci is --on-demand --buffersize 64 --no-suspend --keep-on failure --stop-on parent-exit --verdict. For weeks in production, service is --profile dotnet-sampled-thread-time --sample-interval 5s --cpu-interval 25ms --with exceptions,slow-counters --no-suspend --rotate-size 32MB --rotate-time 1h --keep 24 --keep-size 1GB'
complete -c ntrace -n '__ntrace_in collect' -l on-demand -d 'Record nothing while all is well, and write traces from inspections if the job fails; it implies --verdict. With --keep-on always or an option that needs events, record from the start, with cheap samples and --spare-sdk'
complete -c ntrace -n '__ntrace_in collect' -l with -r -a '(command ntrace candidates additions 2>/dev/null)' -f -d 'Also record these: alloc, gc, exceptions, locks, awaits, counters, slow-counters, tests, requests, calls, heap'
complete -c ntrace -n '__ntrace_in collect' -l calls-from -r -f -d 'As --with calls, and count the activities of this ActivitySource as calls too; repeatable'
complete -c ntrace -n '__ntrace_in collect' -l sample-interval -r -f -d 'How often every managed thread\'s stack is taken. Above 1ms it is read from outside where that is possible; 100ms or more is cheap anywhere (default 1ms)'
complete -c ntrace -n '__ntrace_in collect' -l cpu-samples -r -a 'auto on off' -f -d 'CPU samples, by the Linux kernel or else by interrupting threads; auto takes them where it can if thread samples are on (default auto)'
complete -c ntrace -n '__ntrace_in collect' -l cpu-interval -r -f -d 'The CPU time from one of those samples to the next (default 2ms)'
complete -c ntrace -n '__ntrace_in collect' -l profile -r -a '(command ntrace candidates profiles 2>/dev/null)' -f -d 'Sets of providers; see list-profiles (default dotnet-common,dotnet-sampled-thread-time)'
complete -c ntrace -n '__ntrace_in collect' -l providers -r -f -d 'Name[:keywords[:level[:key=value;...]]], separated by commas'
complete -c ntrace -n '__ntrace_in collect' -l clrevents -r -f -d 'Runtime events, such as gc+exception+contention'
complete -c ntrace -n '__ntrace_in collect' -l clreventlevel -r -f -d 'Their level, from 0 to 5 or by name (default informational)'
complete -c ntrace -n '__ntrace_in collect' -l buffersize -r -f -d 'The runtime\'s buffer; events that overflow it are lost (default 256)'
complete -c ntrace -n '__ntrace_in collect' -l buffering-mode -r -a 'drop block' -f -d 'What a full buffer does; block needs .NET 11 (default drop)'
complete -c ntrace -n '__ntrace_in collect' -l rundown -d 'Whether the trace ends with the names of all methods (default: by profile)'
complete -c ntrace -n '__ntrace_in collect' -l no-recovery -d 'Do not record the names that a trace needs if its process is killed'
complete -c ntrace -n '__ntrace_in collect' -l crash-reports -d 'Have a launched process that crashes report its faulting stack, in place of any dump that the job asks for'
complete -c ntrace -n '__ntrace_in collect' -l snapshot-on -r -f -d 'On a condition of --stop-on, save that moment and the 10s before it beside the trace, and record on; repeatable. The newest 50 are kept'
complete -c ntrace -n '__ntrace_in collect' -l snapshot-cooldown -r -f -d 'The least time between two of those; a moment within it is saved at its end (default 30s)'
complete -c ntrace -n '__ntrace_in collect' -l ignore-request -r -f -d 'A path, such as /health or \'POST /uploads/*\', that fires no `request` condition and is not among the slowest; repeatable. WebSockets and event streams need none'
complete -c ntrace -n '__ntrace_in collect' -l dump-on -r -f -d 'Have the runtime write a dump beside the trace, on a condition of --stop-on or when a launched process crashes (crash); repeatable'
complete -c ntrace -n '__ntrace_in collect' -l mark-signal -r -f -d 'Put a mark in the traces when ntrace gets this signal, such as USR2 or RTMIN+1'
complete -c ntrace -n '__ntrace_in collect' -l perf-map -d 'Have the runtime write /tmp/perf-PID.map, for Linux perf'
complete -c ntrace -n '__ntrace_in collect' -l output -s o -r -F -d 'The first process\'s trace, or a folder for all (default NAME_DATE_TIME.nettrace)'
complete -c ntrace -n '__ntrace_in collect' -l format -r -a 'nettrace speedscope chromium folded pprof' -f -d 'Also convert each trace to this'
complete -c ntrace -n '__ntrace_in collect' -l rotate-time -r -f -d 'Begin a new file this often'
complete -c ntrace -n '__ntrace_in collect' -l rotate-size -r -f -d 'Begin a new file at this size'
complete -c ntrace -n '__ntrace_in collect' -l keep -r -f -d 'Keep only the newest N rotated files of each process'
complete -c ntrace -n '__ntrace_in collect' -l keep-size -r -f -d 'Delete the oldest finished traces once the session\'s traces and snapshots take more'
complete -c ntrace -n '__ntrace_in collect' -l after-each -r -a '(command ntrace candidates commands 2>/dev/null)' -f -d 'Have the shell run this for each finished file, with its path in NTRACE_FILE, and trace or snapshot in NTRACE_FILE_KIND'
complete -c ntrace -n '__ntrace_in collect' -l keep-on -r -a 'always failure' -f -d 'With failure, delete the traces if the command succeeds and no event trigger fired'
complete -c ntrace -n '__ntrace_in collect' -l summary -r -F -d 'Write the outcome here, as JSON'
complete -c ntrace -n '__ntrace_in collect' -l log -r -F -d 'Append the command\'s output here; without a command, ntrace\'s messages'
complete -c ntrace -n '__ntrace_in collect' -l duration -r -f -d 'After this long: 30s, 5m, 1h30m or hh:mm:ss'
complete -c ntrace -n '__ntrace_in collect' -l stop-on -r -f -d 'When an exception is thrown (exception, or exception=TYPE), a collection pauses the program that long (gc-pause=TIME), an ASP.NET Core request takes that long (request=TIME), a process stays above that for 5s (cpu=PERCENT of a core, memory=SIZE), a test runs or the job makes no progress for that long (hang=TIME), ASP.NET Core has started or the mark `ready` is set (ready), or whatever started ntrace has gone (parent-exit); repeatable'
complete -c ntrace -n '__ntrace_in collect' -l stop-on-file -F -d 'When this file is created or touched (default ntrace.stop)'
complete -c ntrace -n '__ntrace_in collect' -l stop-on-event -r -f -d 'On `ntrace stop --event NAME`, or when the Windows event of that name is set'
complete -c ntrace -n '__ntrace_in collect' -l stop-on-newline -d 'On a newline, whatever stdin is'
complete -c ntrace -n '__ntrace_in collect' -l no-stdin -d 'Never read stdin'
complete -c ntrace -n '__ntrace_in collect' -l max-size -r -f -d 'When this much has been recorded: 64MB, 2GB'
complete -c ntrace -n '__ntrace_in collect' -l stopping-event-provider-name -r -f -d 'At the first event of this provider'
complete -c ntrace -n '__ntrace_in collect' -l stopping-event-event-name -r -f -d 'At its first event of this name, such as Method/JittingStarted'
complete -c ntrace -n '__ntrace_in collect' -l stopping-event-payload-filter -r -f -d 'At the first such event with these values'
complete -c ntrace -n '__ntrace_in collect' -l stop-delay -r -f -d 'Record this much longer before a snapshot, or a stop for what happened in a traced process'
complete -c ntrace -n '__ntrace_in collect' -l on-stop -r -a 'keep terminate' -f -d 'What becomes of a launched command (default: Enter, --duration, --stopping-event-*, hang, ready and parent-exit terminate it)'
complete -c ntrace -n '__ntrace_in collect' -l kill-after -r -f -d 'Kill a command that outlives its termination this long (default 5s)'
complete -c ntrace -n '__ntrace_in collect' -l stop-timeout -r -f -d 'Give up on a rundown after this long without progress (default 30s)'
complete -c ntrace -n '__ntrace_in collect' -l connect-timeout -r -f -d 'Give up on a runtime that takes this long to answer (default 10s)'
complete -c ntrace -n '__ntrace_in collect' -l session -r -f -d 'Its name, for stop, wait, env, mark and snapshot'
complete -c ntrace -n '__ntrace_in collect' -l detach -d 'Print the session\'s name and return, once it is recording'
complete -c ntrace -n '__ntrace_in collect' -l show-child-io -d 'Give the terminal\'s input to the command; Enter then stops nothing'
complete -c ntrace -n '__ntrace_in collect' -l verdict -d 'If the command fails, say which test hung or crashed, where and why; --stop-on hang implies it'
complete -c ntrace -n '__ntrace_in collect' -l strict -d 'Exit with 2 on a recovered trace, lost events or no .NET process, even if the command passed'
complete -c ntrace -n '__ntrace_in collect' -l quiet -s q -d 'Print only results, warnings and errors'
complete -c ntrace -n '__ntrace_in collect' -l help -s h -d 'Show this help'

complete -c ntrace -n __ntrace_in -a stop -d 'Stop a session, and return when its files are final'
complete -c ntrace -n '__ntrace_in stop' -a '(command ntrace candidates sessions 2>/dev/null)' -f
complete -c ntrace -n '__ntrace_in stop' -l all -d 'Stop every live session'
complete -c ntrace -n '__ntrace_in stop' -l event -r -f -d 'Stop every session that has --stop-on-event NAME'
complete -c ntrace -n '__ntrace_in stop' -l json -d 'Print the summary as JSON; with --all or --event, an array of them'
complete -c ntrace -n '__ntrace_in stop' -l quiet -s q -d 'Print only results, warnings and errors'
complete -c ntrace -n '__ntrace_in stop' -l help -s h -d 'Show this help'

complete -c ntrace -n __ntrace_in -a wait -d 'Wait for a session to end, and exit as `collect` would have'
complete -c ntrace -n '__ntrace_in wait' -a '(command ntrace candidates sessions 2>/dev/null)' -f
complete -c ntrace -n '__ntrace_in wait' -l json -d 'Print the result as JSON'
complete -c ntrace -n '__ntrace_in wait' -l quiet -s q -d 'Print only results, warnings and errors'
complete -c ntrace -n '__ntrace_in wait' -l help -s h -d 'Show this help'

complete -c ntrace -n __ntrace_in -a env -d 'Print the variables that make later processes join a session'
complete -c ntrace -n '__ntrace_in env' -a '(command ntrace candidates sessions 2>/dev/null)' -f
complete -c ntrace -n '__ntrace_in env' -l quiet -s q -d 'Print only results, warnings and errors'
complete -c ntrace -n '__ntrace_in env' -l help -s h -d 'Show this help'

complete -c ntrace -n __ntrace_in -a sessions -d 'List your live sessions, with their warnings'
complete -c ntrace -n '__ntrace_in sessions' -f
complete -c ntrace -n '__ntrace_in sessions' -l json -d 'Print the result as JSON'
complete -c ntrace -n '__ntrace_in sessions' -l quiet -s q -d 'Print only results, warnings and errors'
complete -c ntrace -n '__ntrace_in sessions' -l help -s h -d 'Show this help'

complete -c ntrace -n __ntrace_in -a mark -d 'Put a labelled event into every live trace of a session'
complete -c ntrace -n '__ntrace_in mark' -a '(command ntrace candidates sessions 2>/dev/null)' -f
complete -c ntrace -n '__ntrace_in mark' -l quiet -s q -d 'Print only results, warnings and errors'
complete -c ntrace -n '__ntrace_in mark' -l help -s h -d 'Show this help'

complete -c ntrace -n __ntrace_in -a snapshot -d 'Copy a session\'s current files, with names, while recording goes on'
complete -c ntrace -n '__ntrace_in snapshot' -a '(command ntrace candidates sessions 2>/dev/null)' -f
complete -c ntrace -n '__ntrace_in snapshot' -l output -s o -r -F -d 'As for collect (default TRACE.snapshot.nettrace, beside each trace)'
complete -c ntrace -n '__ntrace_in snapshot' -l last -r -f -d 'Take this much of the past, across rotations (default: the current file)'
complete -c ntrace -n '__ntrace_in snapshot' -l json -d 'Print an array of the copies, not their paths'
complete -c ntrace -n '__ntrace_in snapshot' -l quiet -s q -d 'Print only results, warnings and errors'
complete -c ntrace -n '__ntrace_in snapshot' -l help -s h -d 'Show this help'

complete -c ntrace -n __ntrace_in -a ps -d 'List the .NET processes that you can trace'
complete -c ntrace -n '__ntrace_in ps' -f
complete -c ntrace -n '__ntrace_in ps' -l json -d 'Print the result as JSON'
complete -c ntrace -n '__ntrace_in ps' -l quiet -s q -d 'Print only results, warnings and errors'
complete -c ntrace -n '__ntrace_in ps' -l help -s h -d 'Show this help'

complete -c ntrace -n __ntrace_in -a stack -d 'Show what a process is doing now, and who waits for whom'
complete -c ntrace -n '__ntrace_in stack' -a '(command ntrace candidates sessions 2>/dev/null)' -f
complete -c ntrace -n '__ntrace_in stack' -l process-id -s p -r -a '(command ntrace candidates pids 2>/dev/null)' -f -d 'Look at this process'
complete -c ntrace -n '__ntrace_in stack' -l name -s n -r -a '(command ntrace candidates names 2>/dev/null)' -f -d 'Look at the one process with this program or entry assembly'
complete -c ntrace -n '__ntrace_in stack' -l diagnostic-port -l dport -r -F -d 'Ask the runtime that listens on a socket path, pipe name or tcp://HOST:PORT'
complete -c ntrace -n '__ntrace_in stack' -l children -d 'Look at its .NET descendants too'
complete -c ntrace -n '__ntrace_in stack' -l verbose -s v -d 'Show every frame, native ones too, and the runtime\'s own threads and awaits'
complete -c ntrace -n '__ntrace_in stack' -l json -d 'Print everything as JSON'
complete -c ntrace -n '__ntrace_in stack' -l quiet -s q -d 'Print only results, warnings and errors'
complete -c ntrace -n '__ntrace_in stack' -l help -s h -d 'Show this help'

complete -c ntrace -n __ntrace_in -a heap -d 'Show what fills a process\'s heap, and who holds it'
complete -c ntrace -n '__ntrace_in heap' -a '(command ntrace candidates sessions 2>/dev/null)' -f
complete -c ntrace -n '__ntrace_in heap' -l process-id -s p -r -a '(command ntrace candidates pids 2>/dev/null)' -f -d 'Look at this process'
complete -c ntrace -n '__ntrace_in heap' -l name -s n -r -a '(command ntrace candidates names 2>/dev/null)' -f -d 'Look at the one process with this program or entry assembly'
complete -c ntrace -n '__ntrace_in heap' -l diagnostic-port -l dport -r -F -d 'Ask the runtime that listens on a socket path, pipe name or tcp://HOST:PORT'
complete -c ntrace -n '__ntrace_in heap' -l output -s o -r -F -d 'Also save the summary as a trace, for `report` and `diff`; a job\'s further processes get their ids in the name'
complete -c ntrace -n '__ntrace_in heap' -l buffersize -r -f -d 'The most memory that the list may take in the process (default: what it has room for, or 256 through a port, where that is not known)'
complete -c ntrace -n '__ntrace_in heap' -l number -r -f -d 'Show this many rows of each list'
complete -c ntrace -n '__ntrace_in heap' -l verbose -s v -d 'Show full names and whole paths'
complete -c ntrace -n '__ntrace_in heap' -l json -d 'Print everything as JSON'
complete -c ntrace -n '__ntrace_in heap' -l quiet -s q -d 'Print only results, warnings and errors'
complete -c ntrace -n '__ntrace_in heap' -l help -s h -d 'Show this help'

complete -c ntrace -n __ntrace_in -a list-profiles -d 'List the sets of providers that --profile and --with take'
complete -c ntrace -n '__ntrace_in list-profiles' -f
complete -c ntrace -n '__ntrace_in list-profiles' -l quiet -s q -d 'Print only results, warnings and errors'
complete -c ntrace -n '__ntrace_in list-profiles' -l help -s h -d 'Show this help'

complete -c ntrace -n __ntrace_in -a verify -d 'Check that traces are whole and have method names'
complete -c ntrace -n '__ntrace_in verify' -F
complete -c ntrace -n '__ntrace_in verify' -l json -d 'Print an array with one object for each file'
complete -c ntrace -n '__ntrace_in verify' -l strict -d 'Also fail a trace that is recovered or lost events'
complete -c ntrace -n '__ntrace_in verify' -l min-named -r -f -d 'Fail a trace with fewer of its frames named, as 0.99 or 99% (default 0.5)'
complete -c ntrace -n '__ntrace_in verify' -l quiet -s q -d 'Print only results, warnings and errors'
complete -c ntrace -n '__ntrace_in verify' -l help -s h -d 'Show this help'

complete -c ntrace -n __ntrace_in -a repair -d 'Make a cut or damaged trace open, with the names that were saved'
complete -c ntrace -n '__ntrace_in repair' -F
complete -c ntrace -n '__ntrace_in repair' -l output -s o -r -F -d 'Write a repaired copy, and leave the original and its sidecars alone'
complete -c ntrace -n '__ntrace_in repair' -l quiet -s q -d 'Print only results, warnings and errors'
complete -c ntrace -n '__ntrace_in repair' -l help -s h -d 'Show this help'

complete -c ntrace -n __ntrace_in -a convert -d 'Convert a trace\'s samples for speedscope, Perfetto, flamegraph.pl or pprof'
complete -c ntrace -n '__ntrace_in convert' -F
complete -c ntrace -n '__ntrace_in convert' -l format -r -a 'nettrace speedscope chromium folded pprof' -f -d 'What to convert to; nettrace is a copy, unpacked'
complete -c ntrace -n '__ntrace_in convert' -l output -s o -r -F -d 'Write this file, or into this folder; - is stdout. As in dotnet-trace, speedscope, chromium and nettrace replace its extension: big.json becomes big.speedscope.json'
complete -c ntrace -n '__ntrace_in convert' -l process -r -f -d 'Of a job, take the processes with this id, or with this in their name or command line'
complete -c ntrace -n '__ntrace_in convert' -l metric -r -a 'wall cpu alloc lock exception await heap' -f -d 'Weigh stacks by time spent running or not, CPU time, bytes allocated, time waiting for locks, exceptions thrown, time suspended at an await, or live bytes in a heap snapshot'
complete -c ntrace -n '__ntrace_in convert' -l from -r -f -d 'Leave out what came before this time (1.5s), time before the end (-30s), time of day (14:03:20), or the first mark of this label'
complete -c ntrace -n '__ntrace_in convert' -l to -r -f -d 'Leave out what came after this time, or the first such mark after --from'
complete -c ntrace -n '__ntrace_in convert' -l managed-only -d 'Leave out the samples of threads that were waiting or in native code'
complete -c ntrace -n '__ntrace_in convert' -l quiet -s q -d 'Print only results, warnings and errors'
complete -c ntrace -n '__ntrace_in convert' -l help -s h -d 'Show this help'

complete -c ntrace -n __ntrace_in -a report -d 'Sum up a trace on one screen, or in a page with a flame graph'
complete -c ntrace -n '__ntrace_in report' -F
complete -c ntrace -n '__ntrace_in report' -l json -d 'Print everything as JSON'
complete -c ntrace -n '__ntrace_in report' -l markdown -d 'Print it as Markdown, for a CI job\'s summary'
complete -c ntrace -n '__ntrace_in report' -l html -r -F -d 'Write a page with a flame graph and a timeline, which works offline; - is stdout'
complete -c ntrace -n '__ntrace_in report' -l number -s n -r -f -d 'Show this many rows of each list; topN shows 5 unless told'
complete -c ntrace -n '__ntrace_in report' -l verbose -s v -d 'Show full names and whole stacks'
complete -c ntrace -n '__ntrace_in report' -l inclusive -d 'With topN, rank methods by their time with all that they call'
complete -c ntrace -n '__ntrace_in report' -l test -r -f -d 'Tell only of the tests with this in their name: what they waited for, and why they failed'
complete -c ntrace -n '__ntrace_in report' -l process -r -f -d 'Of a job, take the processes with this id, or with this in their name or command line'
complete -c ntrace -n '__ntrace_in report' -l metric -r -a 'wall cpu alloc lock exception await heap' -f -d 'Weigh stacks by time spent running or not, CPU time, bytes allocated, time waiting for locks, exceptions thrown, time suspended at an await, or live bytes in a heap snapshot'
complete -c ntrace -n '__ntrace_in report' -l from -r -f -d 'Leave out what came before this time (1.5s), time before the end (-30s), time of day (14:03:20), or the first mark of this label'
complete -c ntrace -n '__ntrace_in report' -l to -r -f -d 'Leave out what came after this time, or the first such mark after --from'
complete -c ntrace -n '__ntrace_in report' -l managed-only -d 'Leave out the samples of threads that were waiting or in native code'
complete -c ntrace -n '__ntrace_in report' -l quiet -s q -d 'Print only results, warnings and errors'
complete -c ntrace -n '__ntrace_in report' -l help -s h -d 'Show this help'

complete -c ntrace -n __ntrace_in -a diff -d 'Compare two runs: which method or test grew, beyond noise'
complete -c ntrace -n '__ntrace_in diff' -f
complete -c ntrace -n '__ntrace_in diff' -l fail-above -r -f -d 'Exit with 2 if the total grew by more than this'
complete -c ntrace -n '__ntrace_in diff' -l json -d 'Print everything as JSON'
complete -c ntrace -n '__ntrace_in diff' -l markdown -d 'Print it as Markdown, for a CI job\'s summary'
complete -c ntrace -n '__ntrace_in diff' -l html -r -F -d 'Write a page with a differential flame graph; - is stdout'
complete -c ntrace -n '__ntrace_in diff' -l number -s n -r -f -d 'Show this many rows of each list, also those within the noise'
complete -c ntrace -n '__ntrace_in diff' -l verbose -s v -d 'Show full names'
complete -c ntrace -n '__ntrace_in diff' -l process -r -f -d 'Of a job, take the processes with this id, or with this in their name or command line'
complete -c ntrace -n '__ntrace_in diff' -l metric -r -a 'wall cpu alloc lock exception await heap' -f -d 'Weigh stacks by time spent running or not, CPU time, bytes allocated, time waiting for locks, exceptions thrown, time suspended at an await, or live bytes in a heap snapshot'
complete -c ntrace -n '__ntrace_in diff' -l from -r -f -d 'Leave out what came before this time (1.5s), time before the end (-30s), time of day (14:03:20), or the first mark of this label'
complete -c ntrace -n '__ntrace_in diff' -l to -r -f -d 'Leave out what came after this time, or the first such mark after --from'
complete -c ntrace -n '__ntrace_in diff' -l quiet -s q -d 'Print only results, warnings and errors'
complete -c ntrace -n '__ntrace_in diff' -l help -s h -d 'Show this help'

complete -c ntrace -n __ntrace_in -a events -d 'Print a trace\'s events as JSON Lines, in time order'
complete -c ntrace -n '__ntrace_in events' -F
complete -c ntrace -n '__ntrace_in events' -l provider -r -f -d 'Only the events of this provider; repeatable, or with commas'
complete -c ntrace -n '__ntrace_in events' -l event -r -f -d 'Only this event, such as GC/Start; repeatable, or with commas'
complete -c ntrace -n '__ntrace_in events' -l stacks -d 'Add each event\'s stack, innermost first'
complete -c ntrace -n '__ntrace_in events' -l process -r -f -d 'Of a job, take the processes with this id, or with this in their name or command line'
complete -c ntrace -n '__ntrace_in events' -l from -r -f -d 'Leave out what came before this time (1.5s), time before the end (-30s), time of day (14:03:20), or the first mark of this label'
complete -c ntrace -n '__ntrace_in events' -l to -r -f -d 'Leave out what came after this time, or the first such mark after --from'
complete -c ntrace -n '__ntrace_in events' -l quiet -s q -d 'Print only results, warnings and errors'
complete -c ntrace -n '__ntrace_in events' -l help -s h -d 'Show this help'

complete -c ntrace -n __ntrace_in -a completion -d 'Print a script that completes ntrace\'s arguments in a shell'
complete -c ntrace -n '__ntrace_in completion' -a 'bash zsh fish powershell' -f
complete -c ntrace -n '__ntrace_in completion' -l quiet -s q -d 'Print only results, warnings and errors'
complete -c ntrace -n '__ntrace_in completion' -l help -s h -d 'Show this help'

complete -c ntrace -n __ntrace_in -a help -d 'Show the commands, or the options of one'
complete -c ntrace -n '__ntrace_in help' -a '(command ntrace candidates commands 2>/dev/null)' -f
complete -c ntrace -n '__ntrace_in help' -l quiet -s q -d 'Print only results, warnings and errors'
complete -c ntrace -n '__ntrace_in help' -l help -s h -d 'Show this help'
