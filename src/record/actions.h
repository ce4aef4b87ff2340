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
    nt_timer *delay;      /* until that stop; NULL once the recording has stopped anyway */
} nt_actions;

void nt_actions_start(nt_actions *actions, uv_loop_t *loop);

/* An nt_fired_cb. */
void nt_actions_perform(void *context, const nt_firing *firing);

/* The recording is stopping, so nothing is delayed any more. Frees all that it holds. */
void nt_actions_end(nt_actions *actions);

#endif
