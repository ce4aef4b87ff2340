/* What the user is told while a session runs: notes and warnings. */
#ifndef NT_RECORD_MESSAGES_H
#define NT_RECORD_MESSAGES_H

#include "ntrace/base/text.h"
#include "ntrace/os/work_queue.h"

/* What is said once, however many processes give cause for it. */
typedef enum {
    NT_TOPIC_COSTLY_SAMPLER,
    NT_TOPIC_SLOW_SAMPLER,
    NT_TOPIC_THINNED_SAMPLES,
    NT_TOPIC_REFUSED_PULSES,
    NT_TOPIC_LEAK,
    NT_TOPIC_EARLY_DELETION,
    NT_TOPIC_OWN_DUMPS,
    NT_TOPIC_COUNT
} nt_topic;

/* Its owner sets the first group of fields, zeroes the rest, and frees `warnings`. */
typedef struct {
    void (*say)(void *owner, bool is_warning, const char *text);
    void *owner;
    uv_file log;           /* borrowed; unless negative, it gets every message too */
    nt_work_queue *writes; /* for the log */

    nt_strings warnings; /* the latest, for the summary and `sessions` */
    uint64_t omitted;    /* the earlier ones */
    uint64_t paid_at;    /* when those that were said will have had their share of time */
    bool told[NT_TOPIC_COUNT];
} nt_messages;

void nt_note(nt_messages *messages, const char *format, ...) NT_PRINTF(2, 3);
void nt_warning(nt_messages *messages, const char *format, ...) NT_PRINTF(2, 3);

/* Holds back a flood, and counts one more as said if it returns true. `now` is in nanoseconds. */
bool nt_may_say_warning(nt_messages *messages, uint64_t now);

/* True only the first time that it is asked about a topic. */
bool nt_is_first_on(nt_messages *messages, nt_topic topic);

#endif
