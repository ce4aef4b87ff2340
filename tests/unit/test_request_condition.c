/* The condition `request`, in the cases that a real runtime does not produce on demand. */
#include "../../src/record/capture/scrubber.h"
#include "../../src/record/capture/streams.h"
#include "../../src/record/conditions/watch.h"
#include "ntrace/nettrace/notes.h"
#include "ntrace/nettrace/payload.h"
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

/* A scene makes its request seem a stream by giving its process an owner. */
static bool says_stream(void *owner, uint64_t activity)
{
    (void)activity;
    return owner != NULL;
}

static scene new_scene(void)
{
    static const nt_condition condition = {NT_CONDITION_REQUEST, .time = LIMIT};
    static const nt_job_view job = {.sample_now = ignore_sampling};
    static const nt_record_config config;

    return (scene){{&condition, &config, .job = &job, .fire = count_firing},
                   {.seems_stream = says_stream}};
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

static void one_that_only_seemed_a_stream_fires_by_its_end(void **state)
{
    scene s = new_scene();
    uint64_t start = never_late();

    (void)state;
    s.process.owner = &s;
    send_event(&s, NT_EVENT_REQUEST_START, start);
    send_event(&s, NT_EVENT_OTHER, start + 2 * LIMIT);
    look(&s);
    look(&s);
    assert_int_equal(s.firings, 0);
    send_event(&s, NT_EVENT_REQUEST_STOP, start + 3 * LIMIT);
    assert_int_equal(s.firings, 1);
    nt_watched_process_free(&s.process);
}

static void only_a_response_that_has_begun_seems_a_stream(void **state)
{
    enum {
        START = 1000,
        UNKNOWN = -1
    };
    static const struct {
        bool seems;
        int sent_at, received_at; /* milliseconds, as is the previous end */
        nt_stream_signs signs;
    } cases[] = {
        {false, 0, START, {.is_get = true}},                          /* nothing sent */
        {false, 900, START, {.is_get = true}},                        /* an earlier response */
        {false, START, START, {.previous_end = 995, .is_get = true}}, /* one just before */
        {false, START, START, {.is_get = true, .is_secure = true}},   /* a handshake */
        {false, 1100, 1101, {0}},                                     /* 100 Continue */
        {false, 0, START, {.asks_for_upgrade = true}},                /* stuck before the upgrade */
        {false, 900, START, {.is_get = true, .was_stream_before = true}},
        {false, UNKNOWN, 0, {.is_get = true}},
        {false, 1100, START, {.is_get = true, .was_only_plain = true}}, /* it has stalled */
        {true, 1100, START, {.asks_for_upgrade = true, .was_only_plain = true}},
        {true, START, START, {.previous_end = 900, .is_get = true}},
        {true, 1100, START, {.is_secure = true}},
        {true, START, 2000, {.is_secure = true, .asks_for_upgrade = true}},
        {true, UNKNOWN, 0, {.asks_for_upgrade = true}},
        {true, UNKNOWN, 0, {.was_stream_before = true}},
    };

    (void)state;
    for (size_t i = 0; i < NT_COUNT(cases); i++) {
        nt_stream_signs signs = cases[i].signs;
        nt_tcp_traffic traffic = {(uint64_t)cases[i].sent_at * NT_MILLISECOND,
                                  (uint64_t)cases[i].received_at * NT_MILLISECOND};

        signs.start = START * NT_MILLISECOND;
        signs.previous_end *= NT_MILLISECOND;
        if (nt_seems_stream(&signs, cases[i].sent_at == UNKNOWN ? NULL : &traffic) !=
            cases[i].seems)
            fail_msg("case %zu", i);
    }
}

static void streams_leave_room_for_requests(void **state)
{
    nt_request_tracker tracker = {sizeof(nt_web_request)};

    (void)state;
    assert_non_null(nt_request_begin(&tracker, 1, nt_strdup("GET /stuck"), 0));
    for (uint64_t activity = 2; activity < 40000; activity++)
        assert_non_null(nt_request_begin(&tracker, activity, nt_strdup("CONNECT /hub"), 0));
    assert_true(tracker.count < 33000);
    assert_string_equal(((nt_web_request *)nt_request_find(&tracker, 1))->name, "GET /stuck");
    nt_requests_forget(&tracker);
}

static void patterns_are_taken_as_people_type_them(void **state)
{
    static const struct {
        const char *typed, *ignored, *counted;
    } cases[] = {
        {"/health", "HEAD /Health/", "GET /healthy"},
        {" health/\r\n", "GET /health", "GET /api/health"},
        {"/", "GET /", "GET /a"},
        {"/hubs/*", "GET /hubs", "GET /hubsy"},
        {"/hubs/**", "GET /hubs/a/b", "GET /a/hubs/b"},
        {"*/export", "GET /a/b/export", "GET /export/a"},
        {"*.mp4", "GET /a/b.MP4", "GET /mp4"},
        {"post  /uploads/*", "POST /uploads/1", "GET /uploads/1"},
        {"GET /orders/{id:int?}/pdf", "GET /orders/7/pdf", "GET /orders/7"},
        {"https://shop:5001/poll?id=7", "GET /poll", "GET /"},
        {"/caf\xC3\xA9 noir", "GET /caf%C3%A9%20noir", "GET /cafe"},
        {"/100%", "GET /100%25", "GET /100"},
    };
    static const char *const refused[] = {"", " ", "^/health$", "/a\n/b"};
    nt_buf patterns = {0};
    nt_error error;

    (void)state;
    for (size_t i = 0; i < NT_COUNT(cases); i++) {
        assert_int_equal(nt_request_patterns_add(&patterns, "/other", &error), 0);
        assert_int_equal(nt_request_patterns_add(&patterns, cases[i].typed, &error), 0);
        if (!nt_request_is_ignored(patterns.data, cases[i].ignored) ||
            nt_request_is_ignored(patterns.data, cases[i].counted))
            fail_msg("%s", cases[i].typed);
        nt_buf_free(&patterns);
    }
    for (size_t i = 0; i < NT_COUNT(refused); i++)
        assert_int_not_equal(nt_request_patterns_add(&patterns, refused[i], &error), 0);
}

static void the_notes_join_a_filter_of_the_users(void **state)
{
    nt_record_config config = {0};
    nt_error error;

    (void)state;
    assert_false(nt_providers_parse(
        &config.providers, NT_DIAGNOSTIC_PROVIDER ":2:4:" NT_DIAGNOSTIC_KEY "Mine;a=b", &error));
    assert_false(nt_scrubber_for(&config.providers).has_notes);
    for (int i = 0; i < 2; i++)
        assert_false(nt_providers_add_named(&config.providers, "requests", &error));
    assert_string_equal(config.providers.items->arguments,
                        NT_DIAGNOSTIC_FILTER("Mine\r\n" NT_REQUEST_NOTES) ";a=b");
    assert_true(nt_scrubber_for(&config.providers).has_notes);
    nt_providers_free(&config.providers);
}

/* Otherwise nothing would scrub the SQL that Npgsql sends. */
static void the_notes_join_other_arguments_of_the_users(void **state)
{
    nt_providers providers = {0};
    nt_error error;

    (void)state;
    assert_false(nt_providers_parse(&providers, NT_DIAGNOSTIC_PROVIDER ":2:4:a=b", &error));
    assert_false(nt_providers_add_named(&providers, "calls", &error));
    assert_string_equal(providers.items->arguments,
                        "a=b;" NT_DIAGNOSTIC_FILTER(NT_REQUEST_NOTES "\r\n" NT_CALL_NOTES));
    nt_providers_free(&providers);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_slow_request_fires_once),
        cmocka_unit_test(one_whose_end_may_be_lost_does_not),
        cmocka_unit_test(in_a_stream_that_lags_it_fires_only_by_its_end),
        cmocka_unit_test(one_that_only_seemed_a_stream_fires_by_its_end),
        cmocka_unit_test(only_a_response_that_has_begun_seems_a_stream),
        cmocka_unit_test(streams_leave_room_for_requests),
        cmocka_unit_test(patterns_are_taken_as_people_type_them),
        cmocka_unit_test(the_notes_join_a_filter_of_the_users),
        cmocka_unit_test(the_notes_join_other_arguments_of_the_users),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
