#include "ntrace/nettrace/test_events.h"

#include <string.h>

#include "ntrace/nettrace/payload.h"

enum {
    TEST_START = 1,
    TEST_STOP = 2,
    CASE_START = 11,
    CASE_STOP = 12,
    LONGEST_NAME = 300 /* UTF-16 units */
};

static uint32_t number_of(nt_test_events *events, const char *name, size_t length)
{
    size_t known = events->names.count;
    uint32_t number = nt_intern(&events->names, name, length);

    if (number == known) {
        NT_GROW(events->logs, known + 1, events->capacity);
        events->logs[number] = (nt_test_log){.theory = number};
    }
    return number;
}

static uint32_t number_in(nt_test_events *events, const nt_event *event)
{
    nt_cursor payload = nt_payload_of(event);
    nt_utf16 units = nt_take_utf16(&payload);
    uint32_t number, theory;
    const char *name;

    units.count = NT_MIN(units.count, LONGEST_NAME);
    name = nt_utf16_text(units, &events->scratch);
    number = number_of(events, name, strlen(name));
    theory = number_of(events, name, strcspn(name, "(<"));
    events->logs[number].theory = theory;
    return number;
}

static bool has_case(const nt_test_events *events, const nt_test_log *log)
{
    return log->is_case || events->logs[log->theory].is_case;
}

static void add_start(nt_test_events *events, nt_test_log *log, uint64_t thread, uint64_t time)
{
    nt_test_log *theory = &events->logs[log->theory];

    if (!log->starts++ || time >= log->start) {
        log->start = time;
        log->thread = thread;
    }
    theory->row_start = NT_MAX(theory->row_start, time);
    if (!has_case(events, log))
        events->stray_start = NT_MAX(events->stray_start, time);
}

uint32_t nt_test_events_add(nt_test_events *events, const nt_event *event, uint64_t time)
{
    uint32_t id = event->type->id, number;
    nt_test_log *log;

    if ((id != TEST_START && id != TEST_STOP && id != CASE_STOP && id != CASE_START) ||
        strcmp(event->type->provider, NT_XUNIT_PROVIDER) != 0)
        return NT_NOT_INTERNED;
    number = number_in(events, event);
    log = &events->logs[number];
    if (id == TEST_START) {
        add_start(events, log, event->thread, time);
    } else if (id == TEST_STOP) {
        log->stops++;
        log->stop = NT_MAX(log->stop, time);
    } else {
        events->has_cases = log->is_case = true;
        log->case_stop = NT_MAX(log->case_stop, id == CASE_STOP ? time : 0);
    }
    return number;
}

/* The rows of a theory run one after another, and a stray row may be the next of any theory. */
static bool is_in_open_case(const nt_test_events *events, const nt_test_log *log)
{
    const nt_test_log *theory = &events->logs[log->theory];

    if (log->is_case)
        return log->case_stop < log->start;
    return theory->is_case && theory->case_stop < log->start &&
           NT_MAX(theory->row_start, events->stray_start) <= log->start;
}

bool nt_test_is_running(const nt_test_events *events, uint32_t number)
{
    const nt_test_log *log = &events->logs[number];

    return (log->starts > log->stops || log->start > log->stop) &&
           (!events->has_cases || is_in_open_case(events, log));
}

/* A name that its author chose stays as it is. */
const char *nt_test_events_name(const nt_test_events *events, uint32_t number)
{
    const char *name = nt_pool_text(&events->names, number);
    size_t end = strcspn(name, "( <"), dots = 0;

    if (name[end] == ' ')
        return name;
    while (end && (name[end - 1] != '.' || ++dots < 2))
        end--;
    return name + end;
}

void nt_test_events_free(nt_test_events *events)
{
    nt_pool_free(&events->names);
    nt_buf_free(&events->scratch);
    free(events->logs);
    *events = (nt_test_events){0};
}
