/* An event of a trace, and what describes it. The decoder owns all of these. */
#ifndef NT_NETTRACE_EVENT_H
#define NT_NETTRACE_EVENT_H

#include "ntrace/base/alloc.h"
#include "ntrace/nettrace/own_event_list.h"

#define NT_RUNTIME_PROVIDER "Microsoft-Windows-DotNETRuntime"
#define NT_RUNDOWN_PROVIDER "Microsoft-Windows-DotNETRuntimeRundown"
#define NT_DIAGNOSTIC_PROVIDER "Microsoft-Diagnostics-DiagnosticSource"
#define NT_HOSTING_PROVIDER "Microsoft.AspNetCore.Hosting"
#define NT_NPGSQL_PROVIDER "Npgsql.Sql"
#define NT_TASK_PROVIDER "System.Threading.Tasks.TplEventSource"
#define NT_METRICS_PROVIDER "System.Diagnostics.Metrics"
#define NT_SAMPLE_PROVIDER "Microsoft-DotNETCore-SampleProfiler"
#define NT_EVENTPIPE_PROVIDER "Microsoft-DotNETCore-EventPipe"
#define NT_UNIVERSAL_SYSTEM_PROVIDER "Universal.System"
#define NT_UNIVERSAL_EVENTS_PROVIDER "Universal.Events"
#define NT_XUNIT_PROVIDER "xUnit.TestEventSource"
#define NT_OWN_PROVIDER "ntrace"

/* The threads of the events that ntrace adds: its own, and a rundown from another stream. */
#define NT_OWN_THREAD UINT64_C(0x7FFFFFF1)
#define NT_SPLICE_THREAD UINT64_C(0x7FFFFFF2)

/* The capture threads of the recorder's other sources. Each counts its own sequence numbers. */
#define NT_SAMPLING_THREAD UINT64_C(0x7FFFFFF4)
#define NT_CLOCKS_THREAD UINT64_C(0x7FFFFFF5)
#define NT_PULSES_THREAD UINT64_C(0x7FFFFFF6)
#define NT_CPU_SAMPLES_THREAD UINT64_C(0x7FFFFFF7)
#define NT_JOB_THREAD UINT64_C(0x7FFFFFF8)
#define NT_TRIGGER_THREAD UINT64_C(0x7FFFFFF9)
#define NT_STREAMS_THREAD UINT64_C(0x7FFFFFFA)
#define NT_INSPECTIONS_THREAD UINT64_C(0x7FFFFFFB)
#define NT_NAMES_THREAD UINT64_C(0x7FFFFFFC)
#define NT_OUTSIDE_ROUNDS_THREAD UINT64_C(0x7FFFFFFD)
#define NT_HEAPS_THREAD UINT64_C(0x7FFFFFFE)

/* The events that ntrace acts on. */
typedef enum {
    NT_EVENT_OTHER,
    NT_EVENT_SAMPLE,
    NT_EVENT_GC_START,
    NT_EVENT_GC_HEAP_STATS,
    NT_EVENT_SUSPEND_BEGIN,
    NT_EVENT_RESTART_END,
    NT_EVENT_ALLOCATION_TICK,
    NT_EVENT_ALLOCATION_SAMPLE, /* takes the place of the tick from .NET 10 on, if asked for */
    NT_EVENT_EXCEPTION,
    NT_EVENT_CONTENTION_START,
    NT_EVENT_CONTENTION_STOP,
    NT_EVENT_POOL_ADJUSTMENT,
    NT_EVENT_TASK_WAIT_BEGIN, /* an await, or a blocking wait for a task */
    NT_EVENT_TASK_WAIT_END,
    NT_EVENT_REQUEST_START, /* of ASP.NET Core */
    NT_EVENT_REQUEST_STOP,
    NT_EVENT_SERVER_READY,
    NT_EVENT_DIAGNOSTIC, /* any of NT_DIAGNOSTIC_PROVIDER, whose ids differ between runtimes */
    NT_EVENT_COMMAND,  /* of NT_NPGSQL_PROVIDER: a start, with its SQL, or an end, which is empty */
    NT_EVENT_COUNTERS, /* `EventCounters` of any provider */
    NT_EVENT_INSTRUMENTS, /* any event of NT_METRICS_PROVIDER */
    NT_EVENT_PROCESS_INFO,
    NT_EVENT_RUNTIME_INFO,
    NT_EVENT_RUNDOWN_BEGIN,
    NT_EVENT_RUNDOWN_END,       /* DCEndComplete */
    NT_EVENT_UNIVERSAL_PROCESS, /* universal.h has the kinds of this name */
    NT_EVENT_UNIVERSAL_EXIT,
    NT_EVENT_IL_MAP,
#define KIND_OF(id, Name, KIND, name, fields) NT_EVENT_##KIND,
    NT_OWN_EVENTS(KIND_OF, NT_SKIP, NT_SKIP, NT_SKIP)
#undef KIND_OF
    /* nt_methods_add() wants all from here on. */
    NT_EVENT_METHOD_LOAD,
    NT_EVENT_METHOD_UNLOAD,
    NT_EVENT_METHOD_RUNDOWN,
    NT_EVENT_METHOD_ENTRY, /* the first use of a precompiled method */
    NT_EVENT_UNIVERSAL_MAPPING,
    NT_EVENT_UNIVERSAL_SYMBOL,
    NT_EVENT_MODULE /* load, unload or rundown */
} nt_event_kind;

static inline bool nt_is_own_event(nt_event_kind kind)
{
    return kind >= NT_EVENT_MARK && kind < NT_EVENT_METHOD_LOAD;
}

/* The format's own type codes, and from 256 on some that ntrace gives to fields it knows. */
typedef enum {
    NT_FIELD_STRUCT = 1,
    NT_FIELD_BOOL32 = 3,
    NT_FIELD_CHAR16 = 4,
    NT_FIELD_I8 = 5,
    NT_FIELD_U8 = 6,
    NT_FIELD_I16 = 7,
    NT_FIELD_U16 = 8,
    NT_FIELD_I32 = 9,
    NT_FIELD_U32 = 10,
    NT_FIELD_I64 = 11,
    NT_FIELD_U64 = 12,
    NT_FIELD_F32 = 13,
    NT_FIELD_F64 = 14,
    NT_FIELD_DECIMAL = 15,
    NT_FIELD_DATE = 16,
    NT_FIELD_GUID = 17,
    NT_FIELD_STRING = 18,
    NT_FIELD_ARRAY = 19,
    NT_FIELD_SVAR = 20,
    NT_FIELD_VAR = 21,
    NT_FIELD_FIXED_ARRAY = 22,
    NT_FIELD_CHAR8 = 23,
    NT_FIELD_RELATIVE_ARRAY = 24,
    NT_FIELD_ABSOLUTE_ARRAY = 25,
    NT_FIELD_BOOL8 = 26,
    NT_FIELD_POINTER = 256,
    NT_FIELD_ADDRESS = 257,     /* 64 bits in every trace */
    NT_FIELD_COUNTED_TEXT = 258 /* a 16-bit length, then UTF-8 */
} nt_field_type;

/* Fields lie in one array: a struct's members, or an array's element type, follow it. */
typedef struct {
    const char *name;
    uint32_t type;   /* nt_field_type, or a code that this version does not know */
    uint32_t span;   /* the entries that it takes up, itself included */
    uint32_t length; /* of NT_FIELD_FIXED_ARRAY */
} nt_field;

/* Lasts as long as the decoder. */
typedef struct {
    nt_event_kind kind;
    uint32_t index; /* from 0 in order of definition, for a consumer's own table */
    const char *provider;
    const char *name; /* as the file or the table of known events has it; else "EventID(N)" */
    const char *display_name; /* TraceEvent's: "Request/Start" for RequestStart with opcode 1 */
    uint32_t id, version, level;
    uint64_t keywords;
    uint8_t opcode;
    uint8_t pointer_size;
    uint32_t sample_period; /* above 0 for the CPU samples of `collect-linux`, which are counts */
    bool is_rundown;        /* of NT_RUNDOWN_PROVIDER */
    bool self_described;    /* the file gave the name and fields, not the table */
    const nt_field *fields;
    size_t field_count;        /* entries of `fields`, nested ones included */
    const uint8_t *definition; /* versions 4 and 5: the metadata record after its id */
    size_t definition_size;
    const struct nt_exposure *exposure; /* where it may hold secrets; NULL for most */
} nt_event_type;

/* Valid during the callback. Events that share a definition get the same object. */
typedef struct {
    const uint64_t *frames; /* innermost first; 32-bit addresses are zero-extended */
    uint32_t depth;         /* above 0 */
    uint64_t tag;           /* the consumer's, to cache its own id in; 0 when newly defined */
} nt_stack;

/* Valid during the callback. */
typedef struct {
    const nt_event_type *type;
    uint64_t timestamp; /* ticks; in order only within a capture thread */
    uint64_t thread;    /* the thread that it is about: for a sample, the sampled one */
    uint64_t capture_thread;
    nt_stack *stack; /* NULL if it has none, or stacks are not kept */
    const uint8_t *payload;
    uint32_t payload_size;
    uint32_t processor;
    uint32_t lost_before; /* events that its capture thread dropped just before it */
    bool sorted;          /* no later event is older */
    uint8_t activity[16], related_activity[16];

    /*
     * These are 0 unless processes share the file. Each has addresses of its own, so to keep them
     * apart, all its code addresses are XORed with `space`. The stack's are already.
     */
    uint32_t pid;
    uint64_t space;
} nt_event;

#endif
