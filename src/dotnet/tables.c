#include "ntrace/dotnet/tables.h"

#include <string.h>

#include "ntrace/base/text.h"
#include "ntrace/dotnet/names.h"

/* By how a name starts: which of a family a stack has depends on the runtime and on inlining. */
static const struct {
    const char *start;
    unsigned roles;
} methods[] = {
    {"AppContext.OnUnhandledException", NT_ROLE_UNHANDLED},
    {"Array.Copy", NT_ROLE_SAFE_POINT},
    {"AsyncHelpers+RuntimeAsyncTask.DispatchContinuations", NT_ROLE_RUNS_TASK},
    {"AsyncStateMachineBox", NT_ROLE_STEPS},
    {"AsyncTaskMethodBuilder+AsyncStateMachineBox", NT_ROLE_STEPS},
    {"AwaitTaskContinuation.Run", NT_ROLE_RESUMES},
    {"Buffer.BulkMove", NT_ROLE_SAFE_POINT},
    {"Buffer.Memmove", NT_ROLE_SAFE_POINT},
    {"Buffer._BulkMove", NT_ROLE_SAFE_POINT},
    {"Buffer._Memmove", NT_ROLE_SAFE_POINT},
    {"EH.", NT_ROLE_UNWINDS},
    {"EH.RhRethrow", NT_ROLE_RETHROWS},
    {"ExceptionDispatchInfo.Throw", NT_ROLE_RETHROWS},
    {"ExecutionContext.Run", NT_ROLE_THREAD},
    {"FileSystemWatcher.StartRaisingEvents", NT_ROLE_WATCHER},
    {"GC.WaitFor", NT_ROLE_SLEEPS},
    {"GenericWebHostService.StartAsync", NT_ROLE_STARTS_SERVER},
    {"Host.TryExecuteBackgroundServiceAsync", NT_ROLE_SLEEPS},
    {"HostingAbstractionsHostExtensions.Run", NT_ROLE_RUNS_HOST},
    {"HostingAbstractionsHostExtensions.Start", NT_ROLE_RUNS_HOST},
    {"HostingAbstractionsHostExtensions.WaitForShutdown", NT_ROLE_SLEEPS},
    {"Interop+Kernel32.GetQueuedCompletionStatus", NT_ROLE_SLEEPS},
    {"Interop+Kernel32.Sleep", NT_ROLE_SLEEPS},
    {"Interop+Kernel32.WaitFor", NT_ROLE_SLEEPS},
    {"Interop+Sys.LowLevelMonitor_TimedWait", NT_ROLE_SLEEPS},
    {"Interop+Sys.LowLevelMonitor_Wait", NT_ROLE_SLEEPS},
    {"Interop+Sys.Poll", NT_ROLE_SLEEPS},
    {"Interop+Sys.WaitFor", NT_ROLE_SLEEPS},
    {"Lock.Enter", NT_ROLE_LOCK},
    {"Lock.TryEnter", NT_ROLE_LOCK},
    {"LowLevelLifoSemaphore.Wait", NT_ROLE_SPINS},
    {"LowLevelLifoSemaphore.WaitCore", NT_ROLE_SLEEPS},
    {"LowLevelLifoSemaphore.WaitForSignal", NT_ROLE_SLEEPS},
    {"LowLevelLifoSemaphore.WaitNative", NT_ROLE_SLEEPS},
    {"LowLevelSpinWaiter.", NT_ROLE_SPINS},
    {"ManualResetEventSlim.Wait", NT_ROLE_SLEEPS | NT_ROLE_EVENT},
    {"Monitor.Enter", NT_ROLE_LOCK | NT_ROLE_SAFE_POINT},
    {"Monitor.ObjWait", NT_ROLE_SLEEPS},
    {"Monitor.ReliableEnter", NT_ROLE_LOCK},
    {"Monitor.TryEnter", NT_ROLE_LOCK},
    {"Monitor.Wait", NT_ROLE_SLEEPS},
    {"Parallel.", NT_ROLE_JOIN},
    {"PipeStream.Read", NT_ROLE_PIPE},
    {"PortableThreadPool+WorkerThread.", NT_ROLE_POOL},
    {"PortableThreadPool+WorkerThread.WorkerThreadStart", NT_ROLE_SPINS}, /* through inlining */
    {"Process.ReadAll", NT_ROLE_PIPE},
    {"Process.WaitForExit", NT_ROLE_CHILD},
    {"ReaderWriterLock.Acquire", NT_ROLE_LOCK},
    {"ReaderWriterLock.Upgrade", NT_ROLE_LOCK},
    {"ReaderWriterLockSlim.Enter", NT_ROLE_LOCK},
    {"ReaderWriterLockSlim.TryEnter", NT_ROLE_LOCK},
    {"SemaphoreSlim.Wait", NT_ROLE_SLEEPS | NT_ROLE_HANDLE},
    {"SpinLock.ContinueTryEnter", NT_ROLE_LOCK},
    {"SpinLock.Enter", NT_ROLE_LOCK},
    {"SpinLock.TryEnter", NT_ROLE_LOCK},
    {"SpinWait.", NT_ROLE_SPINS},
    {"Task.ExecuteWithThreadLocal", NT_ROLE_RUNS_TASK},
    {"Task.FinishContinuations", NT_ROLE_RESUMES},
    {"Task.GetResultCore", NT_ROLE_TASK},
    {"Task.InternalWait", NT_ROLE_TASK},
    {"Task.RunContinuations", NT_ROLE_RESUMES},
    {"Task.SpinThenBlockingWait", NT_ROLE_TASK},
    {"Task.Wait", NT_ROLE_TASK},
    {"TaskAwaiter.", NT_ROLE_TASK},
    {"Thread+StartHelper.", NT_ROLE_THREAD},
    {"Thread.Join", NT_ROLE_SLEEPS | NT_ROLE_JOIN},
    {"Thread.PollGC", NT_ROLE_POLL},
    {"Thread.Sleep", NT_ROLE_SLEEPS},
    {"Thread.SpinWait", NT_ROLE_SPINS},
    {"Thread.StartCallback", NT_ROLE_THREAD},
    {"Thread.Yield", NT_ROLE_SPINS},
    {"ThreadHelper.", NT_ROLE_THREAD},
    {"ThreadPoolWorkQueue.Dispatch", NT_ROLE_POOL_WORK},
    {"WaitHandle.Wait", NT_ROLE_SLEEPS},
    {"WaitHandle.WaitOne", NT_ROLE_HANDLE},
};

typedef enum {
    CORE,
    FRAMEWORK,
    TEST_RUNNER,
    TEST_FRAMEWORK,
    PACKAGE,
    UNKNOWN
} module_kind;

/* Each stands for itself, and for itself and more after a dot. The first that fits counts. */
static const struct {
    const char *family;
    module_kind kind;
} modules[] = {
    {"System.Private.CoreLib", CORE},
    {"System", FRAMEWORK},
    {"Microsoft.AspNetCore", FRAMEWORK},
    {"Microsoft.CSharp", FRAMEWORK},
    {"Microsoft.Extensions", FRAMEWORK},
    {"Microsoft.Net.Http", FRAMEWORK},
    {"Microsoft.Win32", FRAMEWORK},
    {"Microsoft.VisualBasic", FRAMEWORK},
    {"FSharp.Core", FRAMEWORK},
    {"mscorlib", FRAMEWORK},
    {"Interop", FRAMEWORK}, /* a type that many of its modules have, so that none can claim it */
    {"xunit.core", TEST_FRAMEWORK},
    {"xunit.v3.core", TEST_FRAMEWORK},
    {"nunit.framework", TEST_FRAMEWORK},
    {"MSTest.TestFramework", TEST_FRAMEWORK},
    {"Microsoft.VisualStudio.TestPlatform.TestFramework", TEST_FRAMEWORK}, /* MSTest up to 3 */
    {"TUnit.Core", TEST_FRAMEWORK},
    {"xunit.abstractions", TEST_RUNNER},
    {"xunit.assert", TEST_RUNNER},
    {"xunit.execution", TEST_RUNNER},
    {"xunit.runner", TEST_RUNNER},
    {"xunit.v3", TEST_RUNNER},
    {"nunit.engine", TEST_RUNNER},
    {"NUnit3.TestAdapter", TEST_RUNNER},
    {"testcentric.engine", TEST_RUNNER},
    {"MSTest", TEST_RUNNER},
    {"MSTestAdapter", TEST_RUNNER},
    {"TUnit.Assertions", TEST_RUNNER},
    {"TUnit.Engine", TEST_RUNNER},
    {"vstest", TEST_RUNNER},
    {"testhost", TEST_RUNNER},
    {"Microsoft.TestPlatform", TEST_RUNNER},
    {"Microsoft.Testing", TEST_RUNNER},
    {"Microsoft.VisualStudio.TestPlatform", TEST_RUNNER},
    {"Microsoft.Data", PACKAGE}, /* these few matter only where a trace tells nothing */
    {"Microsoft.EntityFrameworkCore", PACKAGE},
    {"Newtonsoft", PACKAGE},
    {"Npgsql", PACKAGE},
    {"Serilog", PACKAGE},
};

static const char *const test_attributes[] = {
    "Xunit.FactAttribute",
    "Xunit.TheoryAttribute",
    "NUnit.Framework.TestAttribute",
    "NUnit.Framework.TestCaseAttribute",
    "NUnit.Framework.TestCaseSourceAttribute",
    "NUnit.Framework.TheoryAttribute",
    "Microsoft.VisualStudio.TestTools.UnitTesting.TestMethodAttribute",
    "Microsoft.VisualStudio.TestTools.UnitTesting.DataTestMethodAttribute",
    "TUnit.Core.TestAttribute",
};

/* By a part of the brief name. The first that fits counts. */
static const struct {
    const char *part;
    nt_runner_role role;
} runners[] = {
    /* xUnit */
    {"TestAssemblyRunner", NT_RUNS_SUITE},
    {"TestCollectionRunner", NT_RUNS_SUITE},
    {"TestClassRunner", NT_RUNS_SUITE},
    /* NUnit */
    {"CompositeWorkItem", NT_RUNS_SUITE},
    {"SimpleWorkItem.PerformWork (lambda)", NT_RUNS_NOTHING_KNOWN},
    {"SimpleWorkItem.PerformWork", NT_RUNS_CASE},
    {"SetUpTearDownItem.RunSetUpOrTearDownMethod", NT_RUNS_NOTHING_KNOWN},
    {"SetUpTearDownItem.RunSetUp", NT_RUNS_SET_UP},
    {"SetUpTearDownItem.RunTearDown", NT_RUNS_TEAR_DOWN},
    /* MSTest */
    {"UnitTestRunner.RunSingleTest", NT_RUNS_CASE},
    {".RunTestInitializeMethod", NT_RUNS_SET_UP},
    {".RunClassInitialize", NT_RUNS_FIXTURE},
    {".RunAssemblyInitialize", NT_RUNS_FIXTURE},
    {".RunTestCleanupMethod", NT_RUNS_TEAR_DOWN},
    {"ClassCleanup", NT_RUNS_TEAR_DOWN},
    {"AssemblyCleanup", NT_RUNS_TEAR_DOWN},
    /* TUnit */
    {"TestScheduler.", NT_RUNS_SUITE},
    {"TestCoordinator.", NT_RUNS_CASE},
    {"HookExecutor.ExecuteBeforeTestHooks", NT_RUNS_SET_UP},
    {"HookExecutor.ExecuteBefore", NT_RUNS_FIXTURE},
    {"HookExecutor.ExecuteAfter", NT_RUNS_TEAR_DOWN},
    /* xUnit again */
    {"TestCaseRunner", NT_RUNS_CASE},
};

unsigned nt_roles_of(const char *module, const char *brief)
{
    unsigned roles = nt_skip_prefix(module, "Microsoft.AspNetCore.") ? NT_ROLE_WEB : 0;

    for (size_t i = 0; i < NT_COUNT(methods); i++)
        if (*brief == *methods[i].start && nt_skip_prefix(brief, methods[i].start))
            roles |= methods[i].roles;
    return roles;
}

unsigned nt_own_roles_of(const char *brief)
{
    if (nt_has_suffix(brief, ".<Main>"))
        return NT_ROLE_MAIN | NT_ROLE_AWAITS_MAIN;
    if (nt_has_suffix(brief, ".Main") || strstr(brief, ".<Main>"))
        return NT_ROLE_MAIN;
    return nt_has_suffix(brief, ".Main" NT_STATE_MACHINE) ? NT_ROLE_ASYNC_MAIN : 0;
}

bool nt_may_block(const char *name)
{
    return strstr(name, "Wait") || strstr(name, "Sleep") || strstr(name, "Interop.");
}

bool nt_awaits_shutdown(const char *type, const char *name)
{
    return strcmp(name, "WaitForShutdownAsync") == 0 || strstr(type, "+<WaitForShutdownAsync>");
}

bool nt_ends_test_run(const char *type, const char *name)
{
    return strcmp(name, "SendExecutionComplete") == 0 && strstr(type, ".TestPlatform.");
}

static bool is_in_family(const char *name, const char *family)
{
    const char *rest = nt_skip_prefix(name, family);

    return rest && (!*rest || *rest == '.' || *rest == '+');
}

static module_kind kind_of(const char *module)
{
    for (size_t i = 0; i < NT_COUNT(modules); i++)
        if (is_in_family(module, modules[i].family))
            return modules[i].kind;
    return UNKNOWN;
}

nt_origin nt_origin_of(const char *module, const char *type, const char *name, nt_origin told)
{
    module_kind kind = kind_of(*module ? module : type);

    if (strcmp(type, "dynamicClass") == 0 || strcmp(type, "ILStubClass") == 0)
        return nt_skip_prefix(name, "IL_STUB") || nt_skip_prefix(name, "InvokeStub_")
                   ? NT_ORIGIN_RUNTIME
                   : NT_ORIGIN_GENERATED;
    if (kind == CORE)
        return NT_ORIGIN_RUNTIME;
    /* A test project's build adds such a type to it, to start the runner. */
    if (kind == TEST_RUNNER || kind == TEST_FRAMEWORK ||
        (kind == FRAMEWORK && told != NT_ORIGIN_APPLICATION) ||
        strstr(type, "XunitAutoGeneratedEntryPoint") || strstr(type, "TestingPlatformEntryPoint"))
        return NT_ORIGIN_FRAMEWORK;
    if (told == NT_ORIGIN_PACKAGE || (kind == PACKAGE && !told))
        return NT_ORIGIN_PACKAGE;
    if (told == NT_ORIGIN_GENERATED || strstr(type, ".Generated.") ||
        nt_skip_prefix(type, "<>f__AnonymousType"))
        return NT_ORIGIN_GENERATED;
    return NT_ORIGIN_APPLICATION;
}

const char *nt_origin_name(nt_origin origin)
{
    static const char *const names[] = {NULL,        "framework", "framework",  "package",
                                        "generated", "tracing",   "application"};

    return names[origin];
}

bool nt_is_generated_source(const char *path)
{
    return nt_has_suffix(path, ".g.cs") || nt_glob_within("?obj?Debug?", path) ||
           nt_glob_within("?obj?Release?", path);
}

bool nt_is_tracing_thread(const char *name)
{
    return name && (strcmp(name, NT_SAMPLER_THREAD) == 0 || strcmp(name, ".NET EventPipe") == 0);
}

bool nt_is_test_host(const char *module)
{
    return is_in_family(module, "testhost");
}

bool nt_is_test_framework(const char *module)
{
    return kind_of(module) == TEST_FRAMEWORK;
}

bool nt_is_test_module(const char *module)
{
    module_kind kind = kind_of(module);

    return kind == TEST_RUNNER || kind == TEST_FRAMEWORK;
}

nt_runner_role nt_runner_role_of(const char *module, const char *brief)
{
    size_t count = nt_is_test_module(module) ? NT_COUNT(runners) : 0;

    for (size_t i = 0; i < count; i++)
        if (strstr(brief, runners[i].part))
            return runners[i].role;
    return NT_RUNS_NOTHING_KNOWN;
}

bool nt_fails_test(const char *exception)
{
    return !strstr(exception, "Skip") && !strstr(exception, "Inconclusive") &&
           !nt_has_suffix(exception, ".IgnoreException") &&
           !nt_has_suffix(exception, ".SuccessException");
}

bool nt_is_test_attribute(const char *type)
{
    for (size_t i = 0; i < NT_COUNT(test_attributes); i++)
        if (strcmp(type, test_attributes[i]) == 0)
            return true;
    return false;
}
