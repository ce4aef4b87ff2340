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
    NT_TOPIC_COUNT
} nt_topic;

/* Its owner sets the first group of fields, zeroes the rest, and frees `warnings`. */
typedef struct {
    void (*say)(void *owner, bool is_warning, const char *text);
    void *owner;
    uv_file log;           /* borrowed; unless negative, it gets every message too */
    nt_work_queue *writes; /* for the log */

    nt_strings warnings; /* so far, for the summary */
    bool told[NT_TOPIC_COUNT];
} nt_messages;

void nt_note(nt_messages *messages, const char *format, ...) NT_PRINTF(2, 3);
void nt_warning(nt_messages *messages, const char *format, ...) NT_PRINTF(2, 3);

/* True only the first time that it is asked about a topic. */
bool nt_is_first_on(nt_messages *messages, nt_topic topic);

#endif
