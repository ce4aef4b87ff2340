/* What we know of .NET by name: what its methods do, whose a module is, and the test frameworks. */
#ifndef NT_DOTNET_TABLES_H
#define NT_DOTNET_TABLES_H

#include <stdbool.h>

/* Whose code it is, from what tells a reader least to what tells most. */
typedef enum {
    NT_ORIGIN_NONE,      /* a placeholder, such as for an address without a name */
    NT_ORIGIN_RUNTIME,   /* System.Private.CoreLib, the stubs, and all native and kernel code */
    NT_ORIGIN_FRAMEWORK, /* the rest of .NET and ASP.NET Core, and the test runners */
    NT_ORIGIN_PACKAGE,
    NT_ORIGIN_GENERATED,  /* at run time, or by the build. The user's may be inlined into it. */
    NT_ORIGIN_TRACING,    /* a thread that the runtime has only because it is traced */
    NT_ORIGIN_APPLICATION /* the user's: what was built with the job */
} nt_origin;

/* What one of the framework's methods does. A method may have several of these. */
enum {
    NT_ROLE_SLEEPS = 1 << 0,         /* a thread that is in native code here only waits */
    NT_ROLE_SPINS = 1 << 1,          /* it waits by spinning and yielding the CPU */
    NT_ROLE_LOCK = 1 << 2,           /* it waits for a lock, */
    NT_ROLE_TASK = 1 << 3,           /* for a task, */
    NT_ROLE_EVENT = 1 << 4,          /* for the event on which a task's waiter blocks, */
    NT_ROLE_HANDLE = 1 << 5,         /* for a mutex, a semaphore or an event, */
    NT_ROLE_JOIN = 1 << 6,           /* for other threads, */
    NT_ROLE_CHILD = 1 << 7,          /* for a process to exit, */
    NT_ROLE_PIPE = 1 << 8,           /* or for a pipe */
    NT_ROLE_POLL = 1 << 9,           /* a running thread is parked here so that it can be sampled */
    NT_ROLE_SAFE_POINT = 1 << 10,    /* it draws the samples of the code around it */
    NT_ROLE_RESUMES = 1 << 11,       /* it runs those that waited for a task */
    NT_ROLE_STEPS = 1 << 12,         /* it runs the next step of an async method */
    NT_ROLE_UNWINDS = 1 << 13,       /* it unwinds the stack for an exception */
    NT_ROLE_RETHROWS = 1 << 14,      /* it throws an exception again, away from where that arose */
    NT_ROLE_UNHANDLED = 1 << 15,     /* it calls the handlers of an unhandled exception */
    NT_ROLE_THREAD = 1 << 16,        /* it is at the root of any thread */
    NT_ROLE_POOL = 1 << 17,          /* it is the loop of one of the pool's threads */
    NT_ROLE_POOL_WORK = 1 << 18,     /* it runs one piece of the pool's work */
    NT_ROLE_WEB = 1 << 19,           /* it is in one of ASP.NET Core's layers around a request */
    NT_ROLE_RUNS_TASK = 1 << 20,     /* it runs a task's delegate, or its calls of runtime-async */
    NT_ROLE_WATCHER = 1 << 27,       /* it starts a file watcher, which on Linux walks its tree */
    NT_ROLE_RUNS_HOST = 1 << 28,     /* it waits for a generic host to start, or to end */
    NT_ROLE_STARTS_SERVER = 1 << 29, /* the last step of an ASP.NET Core host's start */

    /* Of the application's: */
    NT_ROLE_MAIN = 1 << 21,       /* Main, or what the compiler makes of it */
    NT_ROLE_ASYNC_MAIN = 1 << 22, /* the state machine of one */
    NT_ROLE_AWAITS_MAIN = 1 << 23 /* the plain Main that the compiler adds, to wait for that */
};

unsigned nt_roles_of(const char *module, const char *brief); /* "Monitor.Enter" */
unsigned nt_own_roles_of(const char *brief);

/* Where a sample does not say: whether a method of the framework is likely to block. */
bool nt_may_block(const char *name);

/* That such a method was compiled shows that a host has started, or that a test run has ended. */
bool nt_awaits_shutdown(const char *type, const char *name);
bool nt_ends_test_run(const char *type, const char *name);

/*
 * `told` is what the trace says of the module, or NT_ORIGIN_NONE. Without a module, the type's
 * namespace stands in for it. Code of which nothing is known is the application's.
 */
nt_origin nt_origin_of(const char *module, const char *type, const char *name, nt_origin told);
const char *nt_origin_name(nt_origin origin); /* "application", "package", ...; NULL for none */

bool nt_is_generated_source(const char *path);

#define NT_SAMPLER_THREAD "tracing's sampler" /* our name for a thread that has none of its own */
bool nt_is_tracing_thread(const char *name);  /* it may be NULL */

bool nt_is_test_host(const char *module);      /* that runs any project's tests */
bool nt_is_test_module(const char *module);    /* any part of a framework or a runner */
bool nt_is_test_framework(const char *module); /* it defines a test attribute */

/* What a method of a test framework is busy with, for as long as it runs or awaits. */
typedef enum {
    NT_RUNS_NOTHING_KNOWN,
    NT_RUNS_SUITE, /* any number of cases */
    NT_RUNS_CASE,
    NT_RUNS_SET_UP,
    NT_RUNS_FIXTURE,
    NT_RUNS_TEAR_DOWN
} nt_runner_role;

nt_runner_role nt_runner_role_of(const char *module, const char *brief);

/* Whether a test that throws this has failed. "Xunit.Sdk.SkipException" */
bool nt_fails_test(const char *exception);

bool nt_is_test_attribute(const char *type); /* "Xunit.FactAttribute" */

#endif
