#include "table.h"

#include "ntrace/base/units.h"

static const nt_condition_type *const types[NT_CONDITION_KIND_COUNT] = {
    [NT_CONDITION_STOPPING_EVENT] = &nt_stopping_event_condition,
    [NT_CONDITION_EXCEPTION] = &nt_exception_condition,
    [NT_CONDITION_GC_PAUSE] = &nt_gc_pause_condition,
    [NT_CONDITION_PARENT_EXIT] = &nt_parent_exit_condition,
    [NT_CONDITION_DURATION] = &nt_duration_condition,
    [NT_CONDITION_FILE] = &nt_stop_file_condition,
    [NT_CONDITION_NAMED_EVENT] = &nt_named_event_condition,
};

const nt_condition_type *nt_condition_type_of(const nt_condition *condition)
{
    return types[condition->kind];
}

void nt_conditions_add(nt_condition_list *list, nt_condition condition)
{
    NT_GROW(list->items, list->count + 1, list->capacity);
    list->items[list->count++] = condition;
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
            return nt_fail(error, NT_E_USAGE, "%s needs a time, as in %s=200ms", type->name,
                           type->name);
        return nt_parse_duration(value, &condition->time, error);
    default:
        return value ? nt_fail(error, NT_E_USAGE, "%s takes no value", type->name) : 0;
    }
}

int nt_conditions_add_named(nt_condition_list *list, const char *name, const char *value,
                            nt_action action, nt_error *error)
{
    nt_guess guess = {.typed = name};

    for (nt_condition_kind kind = 0; kind < NT_CONDITION_KIND_COUNT; kind++) {
        nt_condition condition = {kind, action};

        if (!types[kind]->name)
            continue;
        nt_guess_offer(&guess, types[kind]->name);
        if (!nt_same_word(name, types[kind]->name))
            continue;
        if (take_value(&condition, value, error))
            return -1;
        nt_conditions_add(list, condition);
        return 0;
    }
    if (guess.best)
        return nt_fail(error, NT_E_USAGE, "there is no condition '%s'; did you mean %s?", name,
                       guess.best);
    return nt_fail(error, NT_E_USAGE, "there is no condition '%s'; write " NT_CONDITION_FORMS,
                   name);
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

void nt_conditions_require_events(const nt_condition_list *list, nt_providers *providers)
{
    /* The stopping event turns nothing on, and must see what the others do. */
    for (int kind = NT_CONDITION_KIND_COUNT - 1; kind >= 0; kind--)
        for (size_t i = 0; i < list->count; i++)
            if (list->items[i].kind == (nt_condition_kind)kind && types[kind]->require_events)
                types[kind]->require_events(&list->items[i], providers);
}
