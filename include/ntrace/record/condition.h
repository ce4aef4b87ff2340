/* A condition, such as "an exception was thrown", and what the recorder does when it fires. */
#ifndef NT_RECORD_CONDITION_H
#define NT_RECORD_CONDITION_H

#include "ntrace/ipc/providers.h"

typedef enum {
    NT_CONDITION_STOPPING_EVENT,
    NT_CONDITION_EXCEPTION,
    NT_CONDITION_GC_PAUSE,
    NT_CONDITION_REQUEST,
    NT_CONDITION_READY,
    NT_CONDITION_CPU,
    NT_CONDITION_MEMORY,
    NT_CONDITION_HANG,
    NT_CONDITION_CRASH,
    NT_CONDITION_PARENT_EXIT,
    NT_CONDITION_DURATION,
    NT_CONDITION_FILE,
    NT_CONDITION_NAMED_EVENT,
    NT_CONDITION_KIND_COUNT
} nt_condition_kind;

/* In the order in which they are taken. */
typedef enum {
    NT_ACTION_DUMP,
    NT_ACTION_SNAPSHOT,
    NT_ACTION_STOP,
    NT_ACTION_COUNT
} nt_action;

#define NT_ACTION_BIT(action) (1U << (action))

/* dotnet-trace's --stopping-event-*. */
typedef struct {
    const char *provider, *name; /* a NULL name fits any event */
    nt_strings fields, values;   /* of the payload; all must match */
} nt_event_pattern;

/* Each kind uses one of the last four fields, or none. */
typedef struct {
    nt_condition_kind kind;
    unsigned actions;              /* NT_ACTION_BIT() of each */
    uint64_t time;                 /* nanoseconds */
    uint64_t amount;               /* bytes, or nanoseconds of CPU time in each second */
    char *text;                    /* owned: an exception's type ("" for any), a path or a name */
    const nt_event_pattern *event; /* borrowed */
} nt_condition;

/* {0} is an empty list. */
typedef struct {
    nt_condition *items;
    size_t count, capacity;
} nt_condition_list;

/* The conditions that can be written out, as the help shows them. */
#define NT_CONDITION_FORMS                                                                 \
    "exception[=TYPE], gc-pause=TIME, request=TIME, cpu=PERCENT, memory=SIZE, hang=TIME, " \
    "ready, parent-exit or crash"

/*
 * Adds one of those. `value` is what follows the `=`, or NULL if there is none. The error does not
 * say which option it was.
 */
int nt_conditions_add_named(nt_condition_list *list, const char *name, const char *value,
                            nt_action action, nt_error *error);

/* One that the list has already only adds its actions there. Takes ownership of its text. */
void nt_conditions_add(nt_condition_list *list, nt_condition condition, nt_action action);
bool nt_conditions_include(const nt_condition_list *list, nt_condition_kind kind);
uint64_t nt_conditions_hang_time(const nt_condition_list *list); /* the shortest; 0 without one */
void nt_conditions_free(nt_condition_list *list);

/* Whether any of them looks at the trace's events. */
bool nt_conditions_watch_events(const nt_condition_list *list);

/* Whether any of them is met within a traced process, so that --stop-delay applies to it. */
bool nt_conditions_watch_processes(const nt_condition_list *list);

/* Turns on the events that they need, and adds a warning for one that can never fire. */
void nt_conditions_require_events(const nt_condition_list *list, nt_providers *providers);

#endif
