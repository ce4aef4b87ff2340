#include "patrol.h"

#include "lookout.h"
#include "ntrace/base/units.h"
#include "ntrace/os/conn.h"
#include "ntrace/os/exit_hold.h"
#include "ntrace/os/work_queue.h"

#define FIRST_REST (200 * NT_MILLISECOND)
#define DEADLINE (5 * NT_SECOND) /* of the inspections that anything waits for */

/* The looks share a credit of CPU time, which grows by a share of the time that passes. */
#define MOST_CREDIT ((int64_t)(20 * NT_MILLISECOND))
#define MOST_DEBT (-(int64_t)NT_SECOND)

enum {
    CREDIT_SHARE = 60,
    MOST_AT_ONCE = 8 /* an inspection mostly waits between its looks */
};

/* What a worker is sent out for, from the least urgent to the most. */
typedef enum {
    ROUND,
    SEEING_OFF,
    INSPECTION,
    CRASH
} errand;

typedef struct {
    nt_list link;
    nt_patrol *patrol;
    nt_timer *timer;    /* NULL if it gets no more rounds */
    nt_lookout lookout; /* the worker's, while it is out */
    nt_exit_hold *hold; /* a test host's */
    nt_conn *dump;      /* of its crash, which cannot go on while nothing reads it */
    uv_pid_t reporter;  /* which writes that */
    int64_t credit;
    errand errand, wanted;
    bool is_out, was_watched;

    /* From the lookout, for the loop. */
    char *oldest;
    uint64_t age, seen_at, sent_at;
    bool is_stuck, is_blind, is_seen_host;
} subject;

struct nt_patrol {
    nt_patrol_callbacks callbacks;
    nt_work_queue work;
    nt_list subjects;
    nt_listener *dumps;
    const char *crash_stem;
    nt_timer *deadline; /* runs while anything waits for it; NULL once it is closed */
    uint64_t limit, credited_at;
    int64_t credit;
    bool makes_rounds, has_news, is_crowded, has_host;
};

static void let_go(subject *s)
{
    nt_exit_hold_free(s->hold);
    s->hold = NULL;
}

static void drop_dump(subject *s)
{
    nt_conn_close(s->dump);
    s->dump = NULL;
}

static void end_rounds(subject *s)
{
    let_go(s);
    nt_timer_free(s->timer);
    s->timer = NULL;
}

static void forget(subject *s)
{
    nt_list_remove(&s->link);
    end_rounds(s);
    nt_lookout_free(&s->lookout);
    free(s->oldest);
    free(s);
}

static void work(void *context)
{
    subject *s = context;

    if (s->errand == CRASH)
        nt_lookout_see_crash(&s->lookout, s->reporter, s->patrol->crash_stem);
    else if (s->errand == INSPECTION)
        nt_lookout_inspect(&s->lookout);
    else if (s->errand == SEEING_OFF && s->credit != NT_NO_CREDIT)
        nt_lookout_see_off(&s->lookout);
    else
        nt_lookout_round(&s->lookout, s->credit);
}

static void take_results(subject *s)
{
    nt_patrol *patrol = s->patrol;
    nt_lookout *lookout = &s->lookout;

    patrol->credit -= (int64_t)lookout->cost;
    patrol->has_news |= lookout->has_news;
    patrol->is_crowded |= lookout->has_news && lookout->cases > uv_available_parallelism();
    s->is_seen_host = lookout->is_host && lookout->last.count && lookout->rest;
    s->is_blind = !lookout->rest && !lookout->inspector;
    patrol->has_host |= lookout->is_host;
    free(s->oldest);
    s->oldest = nt_strdup(lookout->oldest);
    s->age = lookout->age;
    s->seen_at = lookout->last.time;
    s->is_stuck = lookout->is_stuck;
    if (lookout->json.length)
        patrol->callbacks.keep(patrol->callbacks.owner, lookout->pid, lookout->kept_at,
                               &lookout->json);
    nt_buf_free(&lookout->json);
}

static void send_out(void *context);

static void ask_for(subject *s, errand wanted)
{
    if (wanted == INSPECTION) { /* it must not find threads that we have stopped */
        let_go(s);
        s->was_watched = false;
    }
    if (s->errand != wanted)
        s->wanted = NT_MAX(s->wanted, wanted);
    if (!s->is_out)
        send_out(s);
}

static void on_exiting(void *context)
{
    ask_for(context, SEEING_OFF);
}

static bool has_any_out(const nt_patrol *patrol)
{
    NT_LIST_EACH (link, &patrol->subjects)
        if (NT_OWNER(link, subject, link)->is_out)
            return true;
    return false;
}

static void on_back(void *context)
{
    subject *s = context;
    nt_patrol *patrol = s->patrol;
    errand done = s->errand;

    s->is_out = false;
    s->errand = ROUND;
    if (!patrol->deadline)
        return;
    take_results(s);
    if (done == SEEING_OFF)
        let_go(s);
    if (done == CRASH)
        drop_dump(s);
    if (done == ROUND && !s->lookout.rest)
        end_rounds(s);
    if (s->timer && !s->wanted && s->lookout.is_host && !s->was_watched) {
        s->hold = nt_exit_hold_new(patrol->work.loop, s->lookout.pid, on_exiting, s);
        s->was_watched = true;
    }
    if (s->wanted)
        send_out(s);
    else if (s->timer)
        nt_timer_start(s->timer, s->lookout.rest);
    else if (nt_process_state_of(s->lookout.pid) == NT_PROCESS_GONE)
        forget(s);
    if (nt_timer_is_running(patrol->deadline) && !nt_patrol_is_busy(patrol)) {
        nt_timer_stop(patrol->deadline);
        patrol->callbacks.changed(patrol->callbacks.owner);
    }
}

/* While a dump is being taken, and in its last round, it only polls. */
static void send_out(void *context)
{
    subject *s = context;
    nt_patrol *patrol = s->patrol;
    uint64_t now = uv_hrtime();

    patrol->credit = NT_MIN(NT_MAX(patrol->credit, MOST_DEBT) +
                                (int64_t)((now - patrol->credited_at) / CREDIT_SHARE),
                            MOST_CREDIT);
    patrol->credited_at = now;
    s->credit = (s->timer || s->wanted) && patrol->callbacks.may_look(patrol->callbacks.owner)
                    ? patrol->credit
                    : NT_NO_CREDIT;
    s->errand = s->wanted;
    s->wanted = ROUND;
    s->is_out = true;
    s->sent_at = now;
    if (s->timer)
        nt_timer_stop(s->timer);
    nt_work_queue_add(&patrol->work, work, on_back, s);
}

static void on_deadline(void *context)
{
    nt_patrol *patrol = context;

    patrol->callbacks.changed(patrol->callbacks.owner);
}

nt_patrol *nt_patrol_new(uv_loop_t *loop, bool makes_rounds, uint64_t limit,
                         const nt_patrol_callbacks *callbacks)
{
    nt_patrol *patrol = nt_alloc(1, sizeof(*patrol));

    *patrol = (nt_patrol){*callbacks, .limit = limit, .makes_rounds = makes_rounds};
    nt_work_queue_init(&patrol->work, loop, MOST_AT_ONCE);
    nt_list_init(&patrol->subjects);
    patrol->deadline = nt_timer_new(loop, on_deadline, patrol);
    return patrol;
}

void nt_patrol_close(nt_patrol *patrol)
{
    nt_timer_free(patrol->deadline);
    patrol->deadline = NULL;
    patrol->makes_rounds = false;
    nt_listener_close(patrol->dumps);
    NT_LIST_EACH (link, &patrol->subjects) {
        end_rounds(NT_OWNER(link, subject, link));
        drop_dump(NT_OWNER(link, subject, link));
    }
}

void nt_patrol_free(nt_patrol *patrol)
{
    NT_LIST_EACH (link, &patrol->subjects)
        forget(NT_OWNER(link, subject, link));
    free(patrol);
}

/* Those that get no rounds are never seen to end. */
static void forget_the_dead(nt_patrol *patrol)
{
    NT_LIST_EACH (link, &patrol->subjects) {
        subject *s = NT_OWNER(link, subject, link);

        if (!s->timer && !s->is_out && nt_process_state_of(s->lookout.pid) == NT_PROCESS_GONE)
            forget(s);
    }
}

void nt_patrol_meet(nt_patrol *patrol, const nt_identity *identity)
{
    subject *s;

    if (!identity->is_local)
        return;
    forget_the_dead(patrol);
    s = nt_alloc(1, sizeof(*s));
    s->patrol = patrol;
    s->lookout = (nt_lookout){(uv_pid_t)identity->pid, nt_strdup(identity->name),
                              .limit = patrol->limit, uv_hrtime()};
    s->lookout.is_host = identity->is_test_host;
    nt_secrets_add_all(&s->lookout.secrets, &identity->secrets);
    nt_list_add(&patrol->subjects, &s->link);
    if (patrol->makes_rounds && !identity->is_sdk) {
        s->timer = nt_timer_new(patrol->work.loop, send_out, s);
        nt_timer_start(s->timer, FIRST_REST);
    }
}

static subject *find(const nt_patrol *patrol, uv_pid_t pid)
{
    NT_LIST_EACH (link, &patrol->subjects)
        if (NT_OWNER(link, subject, link)->lookout.pid == pid)
            return NT_OWNER(link, subject, link);
    return NULL;
}

static void on_dump(void *owner, nt_conn *dump)
{
    uv_pid_t reporter = dump ? nt_conn_peer(dump).pid : 0;
    subject *s = reporter ? find(owner, nt_process_parent(reporter)) : NULL;

    if (!s || s->reporter) {
        nt_conn_close(dump);
        return;
    }
    s->dump = dump;
    s->reporter = reporter;
    ask_for(s, CRASH);
}

void nt_patrol_catch_crashes(nt_patrol *patrol, const char *address, const char *stem)
{
    patrol->crash_stem = stem;
    nt_listen(patrol->work.loop, address, NT_ACCESS_OWNER, on_dump, patrol, &patrol->dumps);
}

void nt_patrol_inspect_all(nt_patrol *patrol)
{
    if (!patrol->callbacks.may_look(patrol->callbacks.owner))
        return;
    nt_timer_start(patrol->deadline, DEADLINE);
    NT_LIST_EACH (link, &patrol->subjects)
        ask_for(NT_OWNER(link, subject, link), INSPECTION);
}

/* A last round notices a process that has ended badly. */
void nt_patrol_stop(nt_patrol *patrol)
{
    if (!patrol->makes_rounds)
        return;
    patrol->makes_rounds = false;
    NT_LIST_EACH (link, &patrol->subjects) {
        subject *s = NT_OWNER(link, subject, link);

        end_rounds(s);
        if (!s->is_out && s->seen_at)
            send_out(s);
    }
    if (!nt_timer_is_running(patrol->deadline) && has_any_out(patrol))
        nt_timer_start(patrol->deadline, DEADLINE);
}

bool nt_patrol_make_way(nt_patrol *patrol)
{
    NT_LIST_EACH (link, &patrol->subjects) {
        const subject *s = NT_OWNER(link, subject, link);

        if (patrol->deadline && !nt_patrol_is_busy(patrol) && s->is_out &&
            s->credit != NT_NO_CREDIT && uv_hrtime() - s->sent_at < DEADLINE)
            nt_timer_start(patrol->deadline, DEADLINE);
    }
    return !nt_patrol_is_busy(patrol);
}

void nt_patrol_give_up(nt_patrol *patrol)
{
    if (patrol->deadline)
        nt_timer_stop(patrol->deadline);
}

bool nt_patrol_is_busy(const nt_patrol *patrol)
{
    return patrol->deadline && nt_timer_is_running(patrol->deadline) && has_any_out(patrol);
}

bool nt_patrol_owes_last_look(const nt_patrol *patrol, uv_pid_t pid)
{
    const subject *s = find(patrol, pid);

    if (!s || !(s->is_out || (s->timer && s->seen_at)))
        return false;
    return (s->is_out && nt_patrol_is_busy(patrol)) || nt_process_state_of(pid) == NT_PROCESS_GONE;
}

bool nt_patrol_is_blind_to(const nt_patrol *patrol, uv_pid_t pid)
{
    const subject *s = find(patrol, pid);

    return s && s->is_blind;
}

nt_patrol_status nt_patrol_status_of(nt_patrol *patrol)
{
    nt_patrol_status status = {patrol->has_news, patrol->is_crowded, .has_host = patrol->has_host};

    patrol->has_news = patrol->is_crowded = false;
    NT_LIST_EACH (link, &patrol->subjects) {
        const subject *s = NT_OWNER(link, subject, link);

        if (s->is_stuck && (!status.is_stuck || uv_hrtime() - s->seen_at < status.cycle_unseen))
            status.cycle_unseen = uv_hrtime() - s->seen_at;
        status.is_stuck |= s->is_stuck;
        status.sees_host |= s->is_seen_host;
        if (s->oldest && (!status.oldest || s->age > status.age - status.unseen)) {
            status.oldest = s->oldest;
            status.unseen = uv_hrtime() - s->seen_at;
            status.age = s->age + status.unseen;
        }
    }
    return status;
}
