/* The header of a trace, the counts of what it holds, and the status that follows from them. */
#ifndef NT_NETTRACE_TALLY_H
#define NT_NETTRACE_TALLY_H

#include "ntrace/base/alloc.h"

typedef struct {
    uint32_t version; /* 4 (which 5 also claims) or 6; 0 until the header has been read */
    uint32_t pointer_size;
    uint32_t pid;
    uint32_t processors;
    uint32_t sample_period; /* nanoseconds */
    int64_t start_time;     /* milliseconds since 1970, UTC; 0 if the date was impossible */
    uint64_t start_ticks;   /* the timestamp of that moment */
    uint64_t frequency;     /* ticks a second; above 0 */
    bool is_shared; /* it names no process, as a file of `dotnet-trace collect-linux` has many */
} nt_trace_header;

/* Nanoseconds in `ticks`; and from the start of the trace to `timestamp`, 0 if that is earlier. */
uint64_t nt_ticks_to_ns(const nt_trace_header *header, uint64_t ticks);
uint64_t nt_trace_time(const nt_trace_header *header, uint64_t timestamp);

/* What has been decoded so far. It is up to date between blocks. */
typedef struct {
    nt_trace_header header;
    uint64_t bytes; /* the offset after the last whole block */
    uint64_t events;
    uint64_t samples;        /* the runtime's, of threads */
    uint64_t sampler_thread; /* that took the latest of those */
    uint64_t cpu_samples;    /* the kernel's */
    uint64_t marks;
    uint64_t processes; /* that the threads of a shared file belong to */
    uint64_t lost;      /* TraceEvent's count, plus what a thread lost before its first event */
    uint64_t rundown_events; /* the runtime's, not the names that a seal added */
    uint64_t rundown_lost;
    uint64_t first_timestamp, last_timestamp; /* lowest and highest; 0 without events */
    uint64_t settled_timestamp;               /* no event still to come is older */
    uint64_t damaged_bytes;                   /* skipped, or part of a block that was cut */
    uint64_t trailing_bytes;                  /* after the trace's end, and so not read */
    bool has_sequel;                          /* those bytes begin with another trace */
    bool
        unfinished; /* a second end tag: a seal found no room for the names, and should be redone */
    bool flawed;    /* a block had a `flaw` */
    bool rundown_begun;
    bool rundown_ended; /* DCEndComplete */
    uint64_t process_infos;
    bool has_read_names; /* that ntrace read from the process */
    bool sealed;
    bool ended; /* the end tag */
} nt_tally;

typedef enum {
    NT_COMPLETE,
    NT_RECOVERED,
    NT_TRUNCATED
} nt_status;

typedef enum {
    NT_RUNDOWN_NONE,
    NT_RUNDOWN_PARTIAL,
    NT_RUNDOWN_FULL
} nt_rundown;

/* A file does not say whether a rundown was asked for, so its readers pass false. */
nt_status nt_tally_status(const nt_tally *tally, bool rundown_expected);
nt_rundown nt_tally_rundown(const nt_tally *tally);
const char *nt_status_name(nt_status status);
const char *nt_rundown_name(nt_rundown rundown);

#endif
