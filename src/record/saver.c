#include "saver.h"

#include <string.h>

/* How much a snapshot holds of the time before its moment. */
#define PAST (10 * NT_SECOND)

/* The least that it holds of the time after, in which a request can finish and a pulse arrive. */
#define AFTERMATH NT_SECOND

enum {
    MOST_WAITING = 50
};

typedef struct {
    nt_snapshot_request request; /* it owns the cause's text, which is NULL for no moment */
    uint64_t time;               /* at which it fired; milliseconds since 1970 */
    uint64_t ripe_at;            /* the uv_hrtime() at which its aftermath is over */
} moment;

struct nt_saver {
    nt_outcome *outcome;
    nt_captures *captures;
    nt_callback *changed;
    void *owner;

    nt_timer *timer; /* until the first in line is due; NULL once no more are saved */
    moment line[MOST_WAITING], saving;
    size_t waiting;
    uint64_t cooled_at; /* uv_hrtime() */
};

static void give_up_on(nt_saver *saver, const moment *m)
{
    nt_note(saver->outcome->messages,
            "too late for a snapshot of %s; look for its mark in the trace", m->request.cause.what);
}

void nt_saver_stop(nt_saver *saver)
{
    for (size_t i = 0; i < saver->waiting; i++) {
        give_up_on(saver, &saver->line[i]);
        free(saver->line[i].request.cause.what);
    }
    saver->waiting = 0;
    nt_timer_free(saver->timer);
    saver->timer = NULL;
}

static void schedule(nt_saver *saver)
{
    uint64_t now = uv_hrtime(), due = NT_MAX(saver->line->ripe_at, saver->cooled_at);

    if (saver->waiting && nt_saver_is_idle(saver))
        nt_timer_start(saver->timer, due - NT_MIN(due, now));
}

static void on_saved(void *owner, const nt_trace_results *copies, const nt_error *error)
{
    nt_saver *saver = owner;
    const nt_snapshot_cause *cause = &saver->saving.request.cause;
    nt_messages *messages = saver->outcome->messages;

    for (const nt_trace_result *copy = copies->items; copy && copy < copies->items + copies->count;
         copy++) {
        nt_note(messages, "saved %s because of %s", copy->path, cause->what);
        nt_outcome_add_snapshot(saver->outcome,
                                (nt_saved_file){nt_strdup(copy->path), copy->pid, cause->condition,
                                                saver->saving.time, copy->stamp});
    }
    if (error && error->kind == NT_E_NO_SESSION) {
        give_up_on(saver, &saver->saving);
        saver->cooled_at = 0; /* its process has ended, which has cost nothing */
    } else if (error) {
        nt_warning(messages, "no snapshot of %s: %s", cause->what, error->text);
    }
    free(cause->what);
    saver->saving = (moment){0};
    schedule(saver);
    saver->changed(saver->owner);
}

static void on_due(void *owner)
{
    nt_saver *saver = owner;

    saver->saving = saver->line[0];
    memmove(saver->line, saver->line + 1, --saver->waiting * sizeof(*saver->line));
    saver->cooled_at = uv_hrtime() + saver->outcome->config->snapshot_cooldown;
    nt_captures_snapshot(saver->captures, &saver->saving.request, on_saved, saver);
}

bool nt_saver_wants(const nt_saver *saver, unsigned process)
{
    for (size_t i = 0; i < saver->waiting; i++)
        if (saver->line[i].request.process == process)
            return false;
    return saver->timer && saver->waiting < NT_COUNT(saver->line);
}

void nt_saver_add(nt_saver *saver, const nt_firing *firing)
{
    uint64_t fired = firing->fired, delay = NT_MAX(saver->outcome->config->stop_delay, AFTERMATH);
    uint64_t began = firing->began ? firing->began : fired - NT_MIN(firing->time, fired);
    nt_snapshot_cause cause = {firing->began, fired, firing->name,
                               nt_strdup(firing->what ? firing->what : firing->name)};

    saver->line[saver->waiting++] =
        (moment){{"", firing->process, began > PAST ? began - PAST : 1, cause},
                 nt_wall_clock(),
                 uv_hrtime() + delay};
    schedule(saver);
}

bool nt_saver_is_idle(const nt_saver *saver)
{
    return !saver->saving.request.cause.what;
}

nt_saver *nt_saver_new(uv_loop_t *loop, nt_outcome *outcome, nt_captures *captures,
                       nt_callback *changed, void *owner)
{
    nt_saver *saver = nt_alloc(1, sizeof(*saver));

    *saver = (nt_saver){outcome, captures, changed, owner};
    saver->timer = nt_timer_new(loop, on_due, saver);
    return saver;
}

void nt_saver_free(nt_saver *saver)
{
    free(saver);
}
