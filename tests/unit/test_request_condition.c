/* The condition `request`, in the cases that a real runtime does not produce on demand. */
#include "../../src/record/conditions/watch.h"
#include "unit.h"

#define LIMIT NT_SECOND

typedef struct {
    nt_watch watch;
    nt_watched_process process;
    unsigned firings;
} scene;

static void count_firing(nt_watch *watch, const char *what)
{
    (void)what;
    NT_OWNER(watch, scene, watch)->firings++;
}

static void ignore_sampling(void *owner, unsigned process)
{
    (void)owner;
    (void)process;
}

static scene new_scene(void)
{
    static const nt_condition condition = {NT_CONDITION_REQUEST, .time = LIMIT};
    static const nt_job_view job = {.sample_now = ignore_sampling};

    return (scene){{&condition, .job = &job, .fire = count_firing}};
}

/* A time at which no event seems late, however slowly the test runs. */
static uint64_t never_late(void)
{
    return uv_hrtime() + 3600 * NT_SECOND;
}

static void send_event(scene *s, nt_event_kind kind, uint64_t time)
{
    static const uint8_t no_texts[4];
    nt_event_type type = {kind};
    nt_event event = {&type, .payload = no_texts, .payload_size = sizeof(no_texts),
                      .activity = {1}};

    s->process.event_time = time;
    nt_request_condition.follow(&s->process, NULL, &event);
    nt_request_condition.see(&s->watch, &s->process, &event);
}

static void look(scene *s)
{
    nt_request_condition.update(&s->process);
    nt_request_condition.look(&s->watch, &s->process);
}

static void a_slow_request_fires_once(void **state)
{
    scene s = new_scene();
    uint64_t start = never_late();

    (void)state;
    send_event(&s, NT_EVENT_REQUEST_START, start);
    send_event(&s, NT_EVENT_OTHER, start + LIMIT - 1);
    look(&s);
    assert_int_equal(s.firings, 0);
    send_event(&s, NT_EVENT_OTHER, start + LIMIT);
    look(&s);
    assert_int_equal(s.firings, 1);
    look(&s);
    send_event(&s, NT_EVENT_REQUEST_STOP, start + 2 * LIMIT);
    assert_int_equal(s.firings, 1);
    nt_watched_process_free(&s.process);
}

static void one_whose_end_may_be_lost_does_not(void **state)
{
    scene s = new_scene();
    uint64_t start = never_late();

    (void)state;
    send_event(&s, NT_EVENT_REQUEST_START, start);
    send_event(&s, NT_EVENT_OTHER, start + 2 * LIMIT);
    s.process.lost = 1;
    look(&s);
    assert_int_equal(s.firings, 0);
    nt_watched_process_free(&s.process);
}

static void in_a_stream_that_lags_it_fires_only_by_its_end(void **state)
{
    scene s = new_scene();
    uint64_t start = uv_hrtime() - 2 * LIMIT;

    (void)state;
    send_event(&s, NT_EVENT_REQUEST_START, start);
    send_event(&s, NT_EVENT_OTHER, start + LIMIT);
    look(&s);
    assert_int_equal(s.firings, 0);
    send_event(&s, NT_EVENT_REQUEST_STOP, start + LIMIT);
    assert_int_equal(s.firings, 1);
    nt_watched_process_free(&s.process);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_slow_request_fires_once),
        cmocka_unit_test(one_whose_end_may_be_lost_does_not),
        cmocka_unit_test(in_a_stream_that_lags_it_fires_only_by_its_end),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
