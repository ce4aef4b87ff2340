#include "hang_rule.h"

#include "ntrace/base/alloc.h"
#include "ntrace/base/units.h"
#include "ntrace/nettrace/job_events.h"

/* An idle job's timers and polls may take this much more than NT_IDLE_PERCENT in a burst. */
#define IDLE_BURST (40 * NT_MILLISECOND)

/* The news that a test has ended may still be on its way. */
#define NEWS_DELAY (300 * NT_MILLISECOND)

uint64_t nt_hang_rule_period(const nt_hang_rule *rule)
{
    return NT_MIN(NT_MAX(rule->limit / 20, 100 * NT_MILLISECOND), NT_SECOND);
}

/* Only time that was watched counts. A reading is late when ntrace, or the machine, stood still. */
static uint64_t time_that_counts(const nt_hang_rule *rule, nt_job_reading now)
{
    uint64_t period = nt_hang_rule_period(rule);

    if (!rule->last.time || rule->last.is_stopped || now.is_stopped)
        return 0;
    return NT_MIN(now.time - rule->last.time, period + period / 4);
}

/* On a crowded machine, a job may want a core and not get one. */
static uint64_t less_starved_time(uint64_t counted, nt_job_reading now)
{
    return counted - NT_MIN(now.queued, counted - NT_MIN(now.cpu + now.host_cpu, counted));
}

static bool has_worked(nt_hang_rule *rule, uint64_t cpu, uint64_t elapsed)
{
    rule->work += cpu;
    rule->work -= NT_MIN(rule->work, elapsed / 100 * NT_IDLE_PERCENT);
    if (rule->work <= IDLE_BURST)
        return false;
    rule->work = IDLE_BURST; /* so that steady work shows at every reading */
    return true;
}

nt_hang nt_hang_rule_step(nt_hang_rule *rule, nt_job_reading now)
{
    uint64_t counted = time_that_counts(rule, now), due = rule->limit + NEWS_DELAY;
    uint64_t offered = less_starved_time(counted, now);
    bool has_progressed = has_worked(rule, now.cpu, offered) || now.may_have_progressed;

    rule->quiet = has_progressed ? 0 : rule->quiet + offered;
    /* A test may leave a deadlock behind, and the others still pass. */
    rule->stuck =
        now.is_stuck && !(now.runs_tests && now.may_have_progressed) ? rule->stuck + counted : 0;
    rule->excused = NT_MIN(rule->excused + (now.time - rule->last.time - counted), now.test_age);
    /* xUnit's aggressive mode begins more tests than it has threads for. */
    if (now.takes_turns)
        rule->excused = now.test_age;
    rule->last = now;
    if (now.test_age - rule->excused >= due + now.test_unseen)
        return NT_HANG_OF_TEST;
    if (rule->stuck >= due + now.cycle_unseen)
        return NT_HANG_OF_CYCLE;
    return rule->quiet >= due ? NT_HANG_OF_JOB : NT_HANG_NONE;
}
