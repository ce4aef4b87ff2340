/* When a job counts as hung, as a pure function of readings that bring their own clock. */
#ifndef NT_RECORD_HANG_RULE_H
#define NT_RECORD_HANG_RULE_H

#include <stdbool.h>
#include <stdint.h>

/* Times are nanoseconds. The fields from `may_have_progressed` on count from the reading before. */
typedef struct {
    uint64_t time;
    uint64_t test_age;     /* of the oldest test that is known to be running; 0 without one */
    uint64_t test_unseen;  /* the last part of that, in which it may have ended */
    uint64_t cycle_unseen; /* since a look last saw that it is stuck */
    bool is_stuck;         /* in a cycle of waits, or in a suspension of a runtime */
    bool is_stopped;       /* as by SIGSTOP, Ctrl-Z or a debugger */
    bool runs_tests;
    bool may_have_progressed;
    uint64_t cpu;      /* apart from what tracing has caused, and from the next */
    uint64_t host_cpu; /* of test hosts, whose progress shows in their results instead */
    uint64_t queued;   /* that its threads have waited for a core */
    bool takes_turns;  /* a test has begun or ended, while more were running than there are cores */
} nt_job_reading;

/* Set `limit`, and zero the rest. */
typedef struct {
    uint64_t limit;
    nt_job_reading last;
    uint64_t quiet;   /* for how long there has been no progress */
    uint64_t stuck;   /* and for how long it has been stuck, with no test ending */
    uint64_t work;    /* recent CPU time beyond what an idle job uses */
    uint64_t excused; /* of the oldest test's age, at most this much does not count */
} nt_hang_rule;

typedef enum {
    NT_HANG_NONE,
    NT_HANG_OF_TEST,
    NT_HANG_OF_CYCLE,
    NT_HANG_OF_JOB
} nt_hang;

/* How long to wait from one reading to the next. */
uint64_t nt_hang_rule_period(const nt_hang_rule *rule);

nt_hang nt_hang_rule_step(nt_hang_rule *rule, nt_job_reading now);

#endif
