/*
 * Which tests are running, by xUnit's events. A test may end on another thread, whose events may
 * come earlier in the stream, so nothing here depends on their order.
 */
#ifndef NT_NETTRACE_TEST_EVENTS_H
#define NT_NETTRACE_TEST_EVENTS_H

#include "ntrace/base/buf.h"
#include "ntrace/base/map.h"
#include "ntrace/nettrace/event.h"

/* The tests of one name, which is mostly one test. Times are those of the latest. */
typedef struct {
    uint64_t starts, stops;
    uint64_t start, stop;
    uint64_t thread; /* on which it started */

    /* xUnit 3 may send no end for a test, but only for its case, which may be a whole theory. */
    bool is_case;
    uint64_t case_stop;
    uint64_t row_start; /* of a test whose name is this one and arguments */
    uint32_t theory;    /* the number of its name without arguments */
} nt_test_log;

/* {0} is empty. Others only read it. */
typedef struct {
    nt_pool names;
    nt_test_log *logs; /* by the number of the name */
    size_t capacity;
    bool has_cases;       /* xUnit 3 has told of one */
    uint64_t stray_start; /* of the latest row whose name does not tell which theory it is of */
    nt_buf scratch;
} nt_test_events;

/* Takes any event. Returns the number of its test's name, or else NT_NOT_INTERNED. */
uint32_t nt_test_events_add(nt_test_events *events, const nt_event *event, uint64_t time);

/* False too where the events leave it in doubt. */
bool nt_test_is_running(const nt_test_events *events, uint32_t number);

/* "CartTests.Pays(amount: 3)", without its namespace. */
const char *nt_test_events_name(const nt_test_events *events, uint32_t number);

void nt_test_events_free(nt_test_events *events); /* leaves it empty */

#endif
