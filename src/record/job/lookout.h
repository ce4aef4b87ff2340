/* The looks at one process, and what each leaves for the next. Calls block. */
#ifndef NT_RECORD_LOOKOUT_H
#define NT_RECORD_LOOKOUT_H

#include "ntrace/base/secrets.h"
#include "ntrace/inspect/inspector.h"
#include "ntrace/os/process_usage.h"
#include "ntrace/os/threads.h"

/* Set the first group, and zero the rest. Times are nanoseconds, or from uv_hrtime(). */
typedef struct {
    uv_pid_t pid;
    char *name;
    nt_secrets secrets;
    uint64_t limit; /* of a `hang` condition, or 0 */
    uint64_t met_at;

    /* What the last call came to. */
    uint64_t rest; /* until the next is due; 0 if there is to be none */
    uint64_t cost; /* of its look, if it took one */
    nt_buf json;   /* an inspection to keep, which the caller frees */
    uint64_t kept_at;
    bool is_host, has_news, is_stuck;
    size_t cases;
    const char *oldest; /* case */
    uint64_t age;

    nt_inspector *inspector;
    nt_inspection last;
    nt_thread_clocks *clocks;
    nt_process_meter *meter;
    nt_map ended; /* the id of a case of the last look, to when its end was noticed */
    uint64_t looked_at, whole_look_at, polled_at, mapped_at;
    uint64_t watched, crowded, collecting; /* since its oldest case was first seen */
    unsigned failures, refusals;
    bool has_moved;                           /* since the last look */
    bool lacks_stacks, was_held, has_crashed; /* at the last look */
} nt_lookout;

#define NT_NO_CREDIT INT64_MIN /* not even for what cannot wait */

/* Looks if that is due, and `credit` allows it: the CPU time that looks may take now. */
void nt_lookout_round(nt_lookout *self, int64_t credit);

void nt_lookout_see_off(nt_lookout *self); /* as its runtime begins to shut down */
void nt_lookout_inspect(nt_lookout *self); /* thoroughly, for keeping */

/* As it waits for the `reporter` of its crash. Saves a crash report under that `stem`. */
void nt_lookout_see_crash(nt_lookout *self, uv_pid_t reporter, const char *stem);

void nt_lookout_free(nt_lookout *self);

#endif
