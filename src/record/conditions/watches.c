#include "watches.h"

#include "table.h"

typedef struct {
    nt_watch watch;
    const nt_condition_type *type;
    nt_watches *all;
    bool is_started, has_fired;
    bool follows, updates; /* it is the first to have that function, which it calls for all */
} entry;

struct nt_watches {
    nt_job_view job;
    nt_fired_cb *fired;
    void *owner;
    entry *entries;
    size_t count;
    nt_timer *next_look; /* NULL if no watch looks, or none does any more */
    uint64_t event_time; /* while the watches see an event; else 0 */
};

static char *label_of(const entry *e, const char *what)
{
    const char *name = e->type->name;

    if (e->type->marks_its_time)
        return nt_format("%s=%s", name, nt_show_duration(e->watch.condition->time).text);
    return name && what ? nt_format("%s: %s", name, what) : nt_strdup(name);
}

static unsigned actions_due(const entry *e)
{
    const nt_job_view *job = &e->all->job;
    unsigned all = e->watch.condition->actions, repeated = all & NT_ACTION_BIT(NT_ACTION_SNAPSHOT);
    unsigned once = e->has_fired ? 0 : all & ~repeated;

    return repeated && job->wants_snapshot(job->owner, e->watch.process) ? once | repeated : once;
}

static void fire(nt_watch *watch, const char *what)
{
    entry *e = NT_OWNER(watch, entry, watch);
    unsigned actions = actions_due(e);
    char *label;

    if (!actions)
        return;
    label = label_of(e, what);
    e->has_fired = true;
    e->all->fired(e->all->owner, &(nt_firing){
                                     .actions = actions,
                                     .process = watch->process,
                                     .stop_reason = e->type->stop_reason,
                                     .is_in_process = nt_is_met_in_process(e->type),
                                     .began = watch->began,
                                     .fired = e->all->event_time ? e->all->event_time : uv_hrtime(),
                                     .time = watch->condition->time,
                                     .name = e->type->name,
                                     .what = what,
                                     .standing = watch->standing,
                                     .label = label,
                                 });
    free(label);
}

static void look_at(void *context, nt_watched_process *process)
{
    nt_watches *watches = context;

    for (entry *e = watches->entries; e < watches->entries + watches->count; e++) {
        if (e->updates)
            e->type->update(process);
        if (!e->type->look)
            continue;
        e->watch.process = process->number;
        e->type->look(&e->watch, process);
    }
}

static void look(void *owner)
{
    nt_watches *watches = owner;

    nt_timer_start(watches->next_look, NT_LOOK_PERIOD);
    watches->job.visit_processes(watches->job.owner, look_at, watches);
}

static void share_out_work(entry *e)
{
    e->follows = e->type->follow != NULL;
    e->updates = e->type->update != NULL;
    for (const entry *before = e->all->entries; before < e; before++) {
        e->follows &= before->type->follow != e->type->follow;
        e->updates &= before->type->update != e->type->update;
    }
}

nt_watches *nt_watches_new(uv_loop_t *loop, const nt_record_config *config, nt_messages *messages,
                           const nt_job_view *job, nt_fired_cb *fired, void *owner)
{
    nt_watches *watches = nt_alloc(1, sizeof(*watches));
    const nt_condition_list *list = &config->conditions;

    *watches = (nt_watches){*job, fired, owner, nt_alloc(list->count, sizeof(entry)), list->count};
    for (size_t i = 0; i < list->count; i++) {
        watches->entries[i] =
            (entry){{&list->items[i], config, loop, messages, &watches->job, fire},
                    nt_condition_type_of(&list->items[i]),
                    watches};
        share_out_work(&watches->entries[i]);
    }
    return watches;
}

static void stop(entry *e)
{
    if (e->is_started && e->type->stop)
        e->type->stop(&e->watch);
    e->is_started = false;
}

void nt_watches_free(nt_watches *watches)
{
    for (size_t i = 0; i < watches->count; i++)
        stop(&watches->entries[i]);
    nt_timer_free(watches->next_look);
    free(watches->entries);
    free(watches);
}

int nt_watches_start(nt_watches *watches, nt_error *error)
{
    for (entry *e = watches->entries; e && e < watches->entries + watches->count; e++) {
        if (e->type->start && e->type->start(&e->watch, error))
            return -1;
        e->is_started = true;
        if (e->type->look && !watches->next_look) {
            watches->next_look = nt_timer_new(e->watch.loop, look, watches);
            nt_timer_start(watches->next_look, NT_LOOK_PERIOD);
        }
    }
    return 0;
}

void nt_watches_meet(nt_watches *watches, nt_runtime *runtime, const nt_identity *identity)
{
    for (entry *e = watches->entries; e && e < watches->entries + watches->count; e++)
        if (e->is_started && e->type->meet)
            e->type->meet(&e->watch, runtime, identity);
}

void nt_watches_events_flow(nt_watches *watches)
{
    for (entry *e = watches->entries; e && e < watches->entries + watches->count; e++)
        if (e->is_started && e->type->events_flow)
            e->type->events_flow(&e->watch);
}

void nt_watches_see(nt_watches *watches, nt_watched_process *process, const nt_trace_header *header,
                    const nt_event *event)
{
    watches->event_time = process->event_time;
    for (entry *e = watches->entries; e && e < watches->entries + watches->count; e++) {
        if (e->follows)
            e->type->follow(process, header, event);
        if (!e->type->see)
            continue;
        e->watch.process = process->number;
        if (actions_due(e))
            e->type->see(&e->watch, process, event);
    }
    watches->event_time = 0;
}

void nt_watches_end_recording(nt_watches *watches)
{
    nt_timer_free(watches->next_look);
    watches->next_look = NULL;
    for (entry *e = watches->entries; e && e < watches->entries + watches->count; e++)
        if (!nt_stop_reasons[e->type->stop_reason].acts_late)
            stop(e);
}

void nt_watches_explain_silence(const nt_watches *watches)
{
    for (const entry *e = watches->entries; e && e < watches->entries + watches->count; e++)
        if (e->type->explain_silence && !e->has_fired)
            e->type->explain_silence(&e->watch);
}
