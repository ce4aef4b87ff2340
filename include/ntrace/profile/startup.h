/* Where the time went until a program was ready. Each moment counts once, for what held it up. */
#ifndef NT_PROFILE_STARTUP_H
#define NT_PROFILE_STARTUP_H

#include "ntrace/profile/analysis.h"
#include "ntrace/profile/call_site.h"

typedef struct {
    uint64_t time;     /* 0 if the trace does not tell */
    bool is_marked;    /* by the user; otherwise it is when the server had started */
    bool is_asked_for; /* by that mark, or by the condition `ready` */
} nt_ready;

/* When a thread was last seen starting the server: in this batch, or else `so_far`. */
uint64_t nt_last_server_start(const nt_frames *frames, const nt_batch *batch, uint64_t so_far);

/* `server_started` is that time for the whole trace, and counts if there is no better sign. */
nt_ready nt_find_ready(const nt_analysis *analysis, uint64_t server_started);

/* Without CPU samples, all but the waiting is NT_STARTUP_RUNNING. */
typedef enum {
    NT_STARTUP_JIT,
    NT_STARTUP_RUNTIME, /* loading types and assemblies, mostly */
    NT_STARTUP_RUNNING,
    NT_STARTUP_WAITING,
    NT_STARTUP_KINDS
} nt_startup_kind;

/* Times are in nanoseconds. */
typedef struct {
    nt_call_site site; /* with the callee that has most of its time, if one has; or unknown */
    uint64_t time, kinds[NT_STARTUP_KINDS];
} nt_startup_place;

/* {0} is empty. Its frames are those of the analysis. */
typedef struct {
    nt_ready ready;
    bool began_earlier; /* than the trace */
    bool lacks_awaits;  /* much of it was spent in awaits, which were not recorded */
    uint64_t kinds[NT_STARTUP_KINDS];
    uint64_t static_constructors; /* with all that they called */
    nt_event_sums packages;       /* likewise, by the first beneath the application's line */
    nt_startup_place *places;     /* the longest first */
    size_t count, capacity;
} nt_startup;

/* Reads the trace again, up to then. It stays empty if that cannot be done, or has no samples. */
void nt_startup_read(nt_startup *startup, nt_analysis *analysis, const nt_query *query,
                     nt_ready ready);

/*
 * Whether it is worth a place in a report: it was asked for, it was slow, or much of it was more
 * than the framework's usual set-up. The first tells what can be told before reading it.
 */
bool nt_may_be_news(nt_ready ready);
bool nt_startup_is_news(const nt_startup *startup, const nt_frames *frames);

void nt_startup_free(nt_startup *startup);

#endif
