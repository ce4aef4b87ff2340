/* What the recorder does when a condition fires. */
#ifndef NT_RECORD_ACTIONS_H
#define NT_RECORD_ACTIONS_H

#include "job/dumps.h"
#include "job/patrol.h"
#include "saver.h"

/* Its owner sets the first group of fields and zeroes the rest, of which it may read `fired`. */
typedef struct {
    const nt_record_config *config;
    nt_messages *messages;
    nt_captures *captures;
    nt_census *census;
    nt_patrol *patrol;
    nt_dumps *dumps;
    nt_saver *saver;
    void (*stop)(void *owner, nt_stop_reason reason);
    void *owner;

    nt_stop_reason fired; /* of the first condition in the job itself that asked for a stop */
    char *standing;       /* what that condition said of the job, or NULL; the owner frees it */
    nt_stop_reason due;   /* a stop that is put off */
    nt_timer *delay;      /* until then; NULL once the recording has stopped anyway */
    bool wants_stacks;    /* it waits for those of the processes that were spared */
    char *late_label;     /* the mark for their traces */
} nt_actions;

void nt_actions_start(nt_actions *actions, uv_loop_t *loop);

/* An nt_fired_cb. */
void nt_actions_perform(void *context, const nt_firing *firing);

/* The recording is stopping, so nothing is delayed any more. Frees all that it holds. */
void nt_actions_end(nt_actions *actions);

#endif
