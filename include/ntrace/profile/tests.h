/* The tests that a process ran: those that were running at the end, and the slowest. */
#ifndef NT_PROFILE_TESTS_H
#define NT_PROFILE_TESTS_H

#include "ntrace/profile/event_stats.h"
#include "ntrace/profile/last_seen.h"

/*
 * A test is known as "CartTests.Pays". That starts the names of its cases, "CartTests.Pays(n: 3)",
 * and the brief names of its code: "CartTests.Pays (lambda)" and "CartTests.Pays.Local".
 */
char *nt_test_of(const char *name); /* the caller frees it */
bool nt_is_of_test(const char *name, const char *test);

typedef enum {
    NT_TESTS_NONE,
    NT_TESTS_BY_EVENTS, /* xUnit told of each start and end, so times are exact */
    NT_TESTS_BY_STACKS  /* times are lower bounds, and all the cases of a method are one test */
} nt_test_source;

/* It borrows everything from the analysis. */
typedef struct {
    const char *name; /* "CartTests.Pays", or from events "CartTests.Pays(amount: 3)" */
    uint64_t start, duration;
    /* Where a running test is. One of them is set, or neither if it was not found. */
    const nt_thread_state *thread;
    const nt_pending_await *await;
} nt_test;

typedef struct {
    nt_test *items; /* the longest first */
    size_t count, capacity;
} nt_test_list;

enum {
    NT_SLOWEST_TESTS = 100
};

/* {0} is empty. */
typedef struct {
    nt_test_source source;
    uint64_t begun;
    nt_test_list running;
    nt_test_list slowest; /* of those that had ended */
    size_t timed;         /* all of those, with which `slowest.items` goes on past its count */
    nt_pool names;
} nt_tests;

void nt_tests_free(nt_tests *tests); /* leaves it empty */

#endif
