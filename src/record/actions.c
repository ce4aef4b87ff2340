#include "actions.h"

static void on_delay_over(void *context)
{
    nt_actions *actions = context;

    actions->stop(actions->owner, actions->fired);
}

void nt_actions_start(nt_actions *actions, uv_loop_t *loop)
{
    actions->delay = nt_timer_new(loop, on_delay_over, actions);
}

typedef struct {
    nt_actions *actions;
    const nt_firing *firing;
} dump_order;

static bool dump_spared(void *context, nt_runtime *runtime, const nt_identity *identity,
                        bool is_inspected)
{
    const dump_order *order = context;
    char *stem;

    (void)is_inspected;
    if (identity->is_sdk)
        return false;
    stem = nt_captures_stem_of_spared(order->actions->captures, identity);
    nt_dumps_take(order->actions->dumps, runtime, identity->pid, stem, order->firing->name);
    free(stem);
    return false;
}

static void dump(nt_actions *actions, const nt_firing *firing)
{
    nt_note(actions->messages, "dumping because of %s", firing->what ? firing->what : firing->name);
    for (size_t i = 0; i < nt_captures_count(actions->captures); i++) {
        const nt_capture *capture = nt_captures_at(actions->captures, i);
        const nt_process_names *names = nt_capture_names(capture);
        const nt_identity *identity = nt_capture_identity(capture);

        if (firing->process ? firing->process == names->process : !identity->is_sdk)
            nt_dumps_take(actions->dumps, nt_capture_runtime(capture), identity->pid, names->stem,
                          firing->name);
    }
    if (!firing->process)
        nt_captures_visit_spared(actions->captures, dump_spared, &(dump_order){actions, firing});
}

static void snapshot(nt_actions *actions, const nt_firing *firing)
{
    nt_saver_add(actions->saver, firing);
}

static void stop(nt_actions *actions, const nt_firing *firing)
{
    uint64_t delay = actions->delay && firing->is_in_process ? actions->config->stop_delay : 0;

    if (firing->stop_reason == NT_STOP_HANG || firing->stop_reason == NT_STOP_DURATION)
        nt_captures_want_stacks(actions->captures, firing->label);
    if (!firing->what) {
        actions->stop(actions->owner, firing->stop_reason);
        return;
    }
    if (actions->fired && firing->is_in_process)
        return;
    actions->fired = firing->stop_reason;
    free(actions->standing);
    actions->standing = nt_strdup(firing->standing);
    if (delay) {
        nt_note(actions->messages, "triggered by %s; recording for %s more", firing->what,
                nt_show_duration(delay).text);
        nt_timer_start(actions->delay, delay);
    } else {
        nt_note(actions->messages, "triggered by %s", firing->what);
        actions->stop(actions->owner, actions->fired);
    }
}

void nt_actions_perform(void *context, const nt_firing *firing)
{
    static void (*const table[NT_ACTION_COUNT])(nt_actions *, const nt_firing *) = {
        [NT_ACTION_DUMP] = dump,
        [NT_ACTION_SNAPSHOT] = snapshot,
        [NT_ACTION_STOP] = stop,
    };
    nt_actions *actions = context;

    if (firing->stop_reason == NT_STOP_HANG) {
        nt_census_note_hang(actions->census);
        nt_patrol_inspect_all(actions->patrol);
    }
    if (firing->label)
        nt_captures_mark(actions->captures, firing->label);
    if (firing->is_in_process)
        nt_captures_sample_now(actions->captures, firing->process);
    if (firing->stop_reason == NT_STOP_MEMORY)
        nt_captures_take_heap(actions->captures, firing->process);
    for (int action = 0; action < NT_ACTION_COUNT; action++)
        if (firing->actions & NT_ACTION_BIT(action))
            table[action](actions, firing);
}

void nt_actions_end(nt_actions *actions)
{
    nt_saver_stop(actions->saver);
    nt_timer_free(actions->delay);
    actions->delay = NULL;
}
