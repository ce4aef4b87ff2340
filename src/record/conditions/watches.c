#include "watches.h"

#include "table.h"

typedef struct {
    nt_watch watch;
    const nt_condition_type *type;
    nt_watches *all;
    bool is_started, has_fired;
} entry;

struct nt_watches {
    nt_job_view job;
    nt_fired_cb *fired;
    void *owner;
    entry *entries;
    size_t count;
};

static char *label_of(const entry *e, const char *what)
{
    const char *name = e->type->name;

    if (e->type->marks_its_time)
        return nt_format("%s=%s", name, nt_show_duration(e->watch.condition->time).text);
    return name && what ? nt_format("%s: %s", name, what) : nt_strdup(name);
}

static void fire(nt_watch *watch, const char *what)
{
    entry *e = NT_OWNER(watch, entry, watch);
    char *label = label_of(e, what);

    e->has_fired = true;
    e->all->fired(e->all->owner, &(nt_firing){
                                     .actions = watch->condition->actions,
                                     .process = watch->process,
                                     .stop_reason = e->type->stop_reason,
                                     .is_in_trace = e->type->see != NULL,
                                     .name = e->type->name,
                                     .what = what,
                                     .label = label,
                                 });
    free(label);
}

nt_watches *nt_watches_new(uv_loop_t *loop, const nt_record_config *config, nt_messages *messages,
                           const nt_job_view *job, nt_fired_cb *fired, void *owner)
{
    nt_watches *watches = nt_alloc(1, sizeof(*watches));
    const nt_condition_list *list = &config->conditions;

    *watches = (nt_watches){*job, fired, owner, nt_alloc(list->count, sizeof(entry)), list->count};
    for (size_t i = 0; i < list->count; i++)
        watches->entries[i] =
            (entry){{&list->items[i], config, loop, messages, &watches->job, fire},
                    nt_condition_type_of(&list->items[i]),
                    watches};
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
    if (!watches)
        return;
    for (size_t i = 0; i < watches->count; i++)
        stop(&watches->entries[i]);
    free(watches->entries);
    free(watches);
}

int nt_watches_start(nt_watches *watches, nt_error *error)
{
    for (entry *e = watches->entries; e && e < watches->entries + watches->count; e++) {
        if (e->type->start && e->type->start(&e->watch, error))
            return -1;
        e->is_started = true;
    }
    return 0;
}

void nt_watches_events_flow(nt_watches *watches)
{
    for (entry *e = watches->entries; e && e < watches->entries + watches->count; e++)
        if (e->is_started && e->type->events_flow)
            e->type->events_flow(&e->watch);
}

void nt_watches_see(nt_watches *watches, nt_event_memory *memory, const nt_trace_header *header,
                    const nt_event *event)
{
    nt_follow_gc_pause(memory, header, event);
    for (entry *e = watches->entries; e && e < watches->entries + watches->count; e++) {
        if (!e->type->see || e->has_fired)
            continue;
        e->watch.process = memory->process;
        e->type->see(&e->watch, memory, event);
    }
}

void nt_watches_end_recording(nt_watches *watches)
{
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
