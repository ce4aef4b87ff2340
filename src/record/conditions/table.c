#include "table.h"

#include <string.h>

#include "ntrace/base/units.h"

#define MOST_CORES 4096.0

/* It needs no watch: a runtime that is told so at its start writes the dump by itself. */
static const nt_condition_type crash_condition = {.name = "crash"};

static const nt_condition_type *const types[NT_CONDITION_KIND_COUNT] = {
    [NT_CONDITION_STOPPING_EVENT] = &nt_stopping_event_condition,
    [NT_CONDITION_EXCEPTION] = &nt_exception_condition,
    [NT_CONDITION_GC_PAUSE] = &nt_gc_pause_condition,
    [NT_CONDITION_REQUEST] = &nt_request_condition,
    [NT_CONDITION_READY] = &nt_ready_condition,
    [NT_CONDITION_CPU] = &nt_cpu_condition,
    [NT_CONDITION_MEMORY] = &nt_memory_condition,
    [NT_CONDITION_HANG] = &nt_hang_condition,
    [NT_CONDITION_CRASH] = &crash_condition,
    [NT_CONDITION_PARENT_EXIT] = &nt_parent_exit_condition,
    [NT_CONDITION_DURATION] = &nt_duration_condition,
    [NT_CONDITION_FILE] = &nt_stop_file_condition,
    [NT_CONDITION_NAMED_EVENT] = &nt_named_event_condition,
};

const nt_condition_type *nt_condition_type_of(const nt_condition *condition)
{
    return types[condition->kind];
}

static bool is_same(const nt_condition *a, const nt_condition *b)
{
    return a->kind == b->kind && a->time == b->time && a->amount == b->amount &&
           (a->text && b->text ? strcmp(a->text, b->text) == 0 : a->text == b->text);
}

void nt_conditions_add(nt_condition_list *list, nt_condition condition, nt_action action)
{
    size_t i = 0;

    while (i < list->count && !is_same(&list->items[i], &condition))
        i++;
    if (i < list->count) {
        free(condition.text);
    } else {
        NT_GROW(list->items, list->count + 1, list->capacity);
        list->items[list->count++] = condition;
    }
    list->items[i].actions |= NT_ACTION_BIT(action);
}

bool nt_conditions_include(const nt_condition_list *list, nt_condition_kind kind)
{
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i].kind == kind)
            return true;
    return false;
}

static int take_percent(nt_condition *condition, const char *value, nt_error *error)
{
    double share;

    if (nt_parse_percent(value, &share, error))
        return -1;
    if (share > MOST_CORES)
        return nt_fail(error, NT_E_USAGE, "%s is more than any machine has; 100%% is one core",
                       value);
    condition->amount = (uint64_t)(share * NT_SECOND + 0.5);
    return 0;
}

static int take_value(nt_condition *condition, const char *value, nt_error *error)
{
    const nt_condition_type *type = nt_condition_type_of(condition);

    switch (type->value) {
    case NT_TAKES_OPTIONAL_TEXT:
        condition->text = nt_strdup(value ? value : "");
        return 0;
    case NT_TAKES_TIME:
        if (!value)
            return nt_fail(error, NT_E_USAGE, "%s needs a time, as in %s=2s", type->name,
                           type->name);
        if (nt_parse_duration(value, &condition->time, error))
            return -1;
        if (condition->time < type->least_time)
            return nt_fail(error, NT_E_USAGE, "%s takes a time of %s or more", type->name,
                           nt_show_duration(type->least_time).text);
        return 0;
    case NT_TAKES_PERCENT:
        return value ? take_percent(condition, value, error)
                     : nt_fail(error, NT_E_USAGE, "%s needs a percentage of one core, as in %s=80",
                               type->name, type->name);
    case NT_TAKES_SIZE:
        return value ? nt_parse_size(value, &condition->amount, error)
                     : nt_fail(error, NT_E_USAGE, "%s needs a size, as in %s=2GB", type->name,
                               type->name);
    default:
        return value ? nt_fail(error, NT_E_USAGE, "%s takes no value", type->name) : 0;
    }
}

int nt_conditions_add_named(nt_condition_list *list, const char *name, const char *value,
                            nt_action action, nt_error *error)
{
    nt_guess guess = {.typed = name};

    for (nt_condition_kind kind = 0; kind < NT_CONDITION_KIND_COUNT; kind++) {
        nt_condition condition = {kind};

        if (!types[kind]->name)
            continue;
        nt_guess_offer(&guess, types[kind]->name);
        if (!nt_same_word(name, types[kind]->name))
            continue;
        if (action != NT_ACTION_DUMP && !types[kind]->stop_reason)
            return nt_fail(error, NT_E_USAGE, "%s is only for --dump-on", types[kind]->name);
        if (take_value(&condition, value, error))
            return -1;
        nt_conditions_add(list, condition, action);
        return 0;
    }
    if (guess.best)
        return nt_fail(error, NT_E_USAGE, "there is no condition '%s'; did you mean %s?", name,
                       guess.best);
    return nt_fail(error, NT_E_USAGE, "there is no condition '%s'; write " NT_CONDITION_FORMS,
                   name);
}

uint64_t nt_conditions_hang_time(const nt_condition_list *list)
{
    uint64_t time = 0;

    for (size_t i = 0; i < list->count; i++)
        if (nt_condition_type_of(&list->items[i]) == &nt_hang_condition &&
            (!time || list->items[i].time < time))
            time = list->items[i].time;
    return time;
}

void nt_conditions_free(nt_condition_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i].text);
    free(list->items);
    *list = (nt_condition_list){0};
}

bool nt_conditions_watch_events(const nt_condition_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        if (nt_condition_type_of(&list->items[i])->see)
            return true;
    return false;
}

bool nt_conditions_watch_processes(const nt_condition_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        if (nt_is_met_in_process(nt_condition_type_of(&list->items[i])))
            return true;
    return false;
}

void nt_conditions_require_events(const nt_condition_list *list, nt_providers *providers)
{
    /* The stopping event turns nothing on, and must see what the others do. */
    for (int kind = NT_CONDITION_KIND_COUNT - 1; kind >= 0; kind--)
        for (size_t i = 0; i < list->count; i++)
            if (list->items[i].kind == (nt_condition_kind)kind && types[kind]->require_events)
                types[kind]->require_events(&list->items[i], providers);
}
