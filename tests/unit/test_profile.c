/* Merging profiles, and the rows that a trace's events give. */
#include "unit.h"

#include <inttypes.h>

#include "ntrace/base/units.h"
#include "ntrace/nettrace/writer.h"
#include "ntrace/os/file.h"
#include "ntrace/os/self.h"
#include "ntrace/profile/analysis.h"
#include "ntrace/profile/summary.h"

/* Each letter of `stack` is a function, innermost first. A digit after it is a line of "a.cs". */
static void add_row(nt_profile *profile, uint32_t pid, uint64_t thread, const char *stack,
                    nt_row row)
{
    uint32_t process = nt_profile_process(profile, &(nt_process){pid}), frames[8];
    nt_pool stacks = {0};
    size_t depth = 0;

    for (const char *at = stack; *at; at++) {
        char name[] = {*at, '\0'};
        uint32_t line = at[1] >= '1' && at[1] <= '9' ? (uint32_t)(*++at - '0') : 0;
        uint32_t frame = nt_frame_add(&profile->frames, &(nt_function){name, name, "App"});
        nt_source_lines lines = {line ? "a.cs" : NULL, line, line};

        frames[depth++] = nt_frame_with_lines(&profile->frames, frame, lines);
    }
    row.thread = nt_profile_thread(profile, process, thread);
    row.stack = nt_calls_intern(&stacks, (nt_calls){frames, depth});
    nt_profile_count(profile, &(nt_batch){&row, 1, &stacks});
    nt_profile_keep(profile, &(nt_batch){&row, 1, &stacks});
    nt_pool_free(&stacks);
}

/* A line for each row: "PID/THREAD METRIC LABEL STACK at MILLISECOND: WEIGHT". */
static void assert_rows(const nt_profile *profile, const char *expected)
{
    nt_batch batch = nt_profile_batch(profile);
    nt_buf text = {0};

    for (const nt_row *row = batch.rows; row < batch.rows + batch.count; row++) {
        nt_calls calls = nt_calls_in(batch.stacks, row->stack);

        nt_buf_printf(&text, "%" PRIu32 "/%" PRIu64 " %s %s ",
                      nt_process_of(profile, row->thread)->pid, profile->threads[row->thread].id,
                      nt_metrics[row->metric].name, nt_label_text(profile, row->label));
        for (size_t i = 0; i < calls.depth; i++) {
            const nt_frame *frame = &profile->frames.items[calls.frames[i]];

            nt_buf_puts(&text, profile->frames.functions[frame->function].brief);
            if (frame->source.file)
                nt_buf_printf(&text, "(%s:%" PRIu32 ")", frame->source.file, frame->source.line);
        }
        nt_buf_printf(&text, " at %" PRIu64 ": %" PRIu64 "\n", row->start / NT_MILLISECOND,
                      row->weight);
    }
    assert_string_equal(nt_buf_text(&text), expected);
    nt_buf_free(&text);
}

static nt_row row_at(uint64_t millisecond, nt_metric metric, uint64_t weight, uint32_t label)
{
    uint64_t time = millisecond * NT_MILLISECOND;

    return (nt_row){time, time, weight, 1, .label = label, .metric = metric};
}

/* The second starts a second earlier, and numbers the same frames, threads and labels otherwise. */
static void make_two(nt_profile *first, nt_profile *second)
{
    *first = (nt_profile){.start_time = 5000, .window.to = 100 * NT_MILLISECOND};
    add_row(first, 10, 1, "BA", row_at(1, NT_METRIC_CPU, 30, NT_LABEL_RUNNING));
    add_row(first, 10, 2, "C7A", row_at(2, NT_METRIC_ALLOC, 64, nt_profile_label(first, "Order")));

    *second = (nt_profile){.start_time = 4000, .window.to = 50 * NT_MILLISECOND};
    add_row(second, 20, 2, "C8D", row_at(3, NT_METRIC_ALLOC, 8, nt_profile_label(second, "Cart")));
    add_row(second, 10, 1, "BA", row_at(4, NT_METRIC_CPU, 12, NT_LABEL_RUNNING));
    add_row(second, 20, 1, "A", row_at(5, NT_METRIC_WALL, 9, NT_LABEL_WAITING));
    NT_GROW(second->window.marks, 1, second->window.mark_capacity);
    second->window.marks[second->window.mark_count++] = (nt_timed_mark){nt_strdup("warm"), 7};
}

static nt_profile merged(bool reversed)
{
    nt_profile parts[2], whole = {0};

    make_two(&parts[reversed], &parts[!reversed]);
    for (size_t i = 0; i < NT_COUNT(parts); i++) {
        nt_profile_merge(&whole, &parts[i]);
        nt_profile_free(&parts[i]);
    }
    return whole;
}

#define FIRST_ROWS "10/1 cpu running BA at 1001: 30\n10/2 alloc Order C(a.cs:7)A at 1002: 64\n"
#define SECOND_ROWS                                                                                \
    "20/2 alloc Cart C(a.cs:8)D at 3: 8\n10/1 cpu running BA at 4: 12\n20/1 wall waiting A at 5: " \
    "9\n"

static void a_merge_keeps_every_row_on_one_clock(void **state)
{
    (void)state;
    for (int reversed = 0; reversed < 2; reversed++) {
        nt_profile whole = merged(reversed);

        assert_rows(&whole, reversed ? SECOND_ROWS FIRST_ROWS : FIRST_ROWS SECOND_ROWS);
        assert_int_equal(whole.start_time, 4000);
        assert_int_equal(whole.window.from, 0);
        assert_int_equal(whole.window.to, 1100 * NT_MILLISECOND);
        assert_int_equal(whole.window.mark_count, 1);
        assert_int_equal(whole.window.marks[0].time, 7);
        nt_profile_free(&whole);
    }
}

static void a_merge_makes_equal_things_one(void **state)
{
    nt_profile whole = merged(false);
    nt_batch batch = nt_profile_batch(&whole);
    nt_summary allocated = {NT_METRIC_ALLOC};

    (void)state;
    assert_int_equal(whole.process_count, 2);
    assert_int_equal(whole.thread_count, 4);
    assert_int_equal(whole.frames.function_count, 4);
    assert_int_equal(whole.frames.count, 6); /* one for each function, and two with lines */
    assert_int_equal(whole.stacks.count, 4);
    assert_int_equal(whole.threads[0].totals.all[NT_METRIC_CPU], 42);
    assert_int_equal(whole.totals.all[NT_METRIC_SAMPLES], 1);
    assert_int_equal(whole.totals.running[NT_METRIC_WALL], 0);

    nt_summary_add(&allocated, &whole.frames, &batch);
    nt_summary_close(&allocated);
    assert_int_equal(allocated.ranked_count, 3);
    assert_string_equal(allocated.ranked[0]->name, "C");
    assert_int_equal(allocated.ranked[0]->self, 72);
    nt_summary_free(&allocated);
    nt_profile_free(&whole);
}

static void functions_know_whose_they_are(void **state)
{
    static const struct {
        const char *module;
        nt_code_kind code;
        nt_origin origin;
    } cases[] = {
        {"Shop", NT_CODE_MANAGED, NT_ORIGIN_APPLICATION},
        {"Systematic", NT_CODE_MANAGED, NT_ORIGIN_APPLICATION},
        {"xunit.execution.dotnet", NT_CODE_MANAGED, NT_ORIGIN_FRAMEWORK},
        {"System.Linq", NT_CODE_MANAGED, NT_ORIGIN_FRAMEWORK},
        {"System.Private.CoreLib", NT_CODE_MANAGED, NT_ORIGIN_RUNTIME},
        {"libc.so.6", NT_CODE_NATIVE, NT_ORIGIN_RUNTIME},
        {"kernel", NT_CODE_KERNEL, NT_ORIGIN_RUNTIME},
    };
    nt_frames frames = {0};

    (void)state;
    for (size_t i = 0; i < NT_COUNT(cases); i++) {
        nt_method method = {.module = cases[i].module,
                            .type = "",
                            .name = "F",
                            .signature = "",
                            .kind = cases[i].code};
        const nt_function *function =
            nt_function_of(&frames, nt_frame_of_method(&frames, &method, NT_ORIGIN_NONE));

        assert_int_equal(function->code, cases[i].code);
        assert_int_equal(function->origin, cases[i].origin);
    }
    nt_frames_free(&frames);
}

static void a_test_is_known_in_its_cases_and_its_code(void **state)
{
    static const char *const names[][2] = {
        {"Cart.Pays", "Cart.Pays"},
        {"Cart.Pays(n: 1.5)", "Cart.Pays"},
        {"Cart.Pays<Int32>(n: 1)", "Cart.Pays"},
        {"Cart.Pays (lambda)", "Cart.Pays"},
        {"Cart.Pays.Local", "Cart.Pays"},
        {"Cart.PaysTwice", "Cart.PaysTwice"},
        {"Cart.Pays in F# (MoveNext)", "Cart.Pays in F#"},
        {"", ""},
    };

    (void)state;
    for (size_t i = 0; i < NT_COUNT(names); i++) {
        char *test = nt_test_of(names[i][0]);

        assert_string_equal(test, names[i][1]);
        assert_int_equal(nt_is_of_test(names[i][0], "Cart.Pays"), strcmp(test, "Cart.Pays") == 0);
        free(test);
    }
}

/* The runtime's ids of these events, which are also their types' ids in the trace below. */
enum {
    ALLOCATION_TICK = 10,
    EXCEPTION = 80,
    CONTENTION_START = 81,
    CONTENTION_STOP = 91,
    METHOD_LOAD = 143,
    SAMPLE = 1000 /* of another provider, where it is 0 */
};

typedef struct {
    nt_writer writer;
    nt_record record;
    nt_buf payload;
} story;

/* Writes the payload so far as the next millisecond's event. A letter's address is its code. */
static void tell_event(story *s, uint32_t id, uint64_t thread, const char *stack)
{
    uint64_t frames[8];
    uint32_t depth = (uint32_t)strlen(stack);

    for (uint32_t i = 0; i < depth; i++)
        frames[i] = (uint64_t)stack[i] * 0x100 + 8;
    s->record.type_id = id;
    s->record.sequence++;
    s->record.stack_id = depth ? s->record.sequence : 0;
    s->record.event.thread = thread;
    s->record.event.timestamp += NT_MILLISECOND;
    s->record.event.payload = (const uint8_t *)nt_buf_text(&s->payload);
    s->record.event.payload_size = (uint32_t)s->payload.length;
    if (depth)
        nt_write_stack(&s->writer, s->record.stack_id, &(nt_stack){frames, depth}, 8);
    nt_write_event(&s->writer, &s->record);
    nt_writer_flush(&s->writer);
    nt_buf_resize(&s->payload, 0);
}

static void tell_method(story *s, const char *name)
{
    nt_buf_u64(&s->payload, (uint64_t)*name);
    nt_buf_u64(&s->payload, 0);
    nt_buf_u64(&s->payload, (uint64_t)*name * 0x100);
    nt_buf_u32(&s->payload, 0x100);
    nt_buf_u64(&s->payload, 0);
    nt_buf_add_as_utf16(&s->payload, "");
    nt_buf_add_as_utf16(&s->payload, name);
    nt_buf_add_as_utf16(&s->payload, "void  ()");
    tell_event(s, METHOD_LOAD, 1, "");
}

static void tell_events(story *s)
{
    double waited = 1e6;

    tell_method(s, "A");
    tell_method(s, "B");
    nt_buf_add(&s->payload, (char[10]){0}, 10);
    nt_buf_u64(&s->payload, 4096);
    nt_buf_u64(&s->payload, 0);
    nt_buf_add_as_utf16(&s->payload, "Order");
    tell_event(s, ALLOCATION_TICK, 1, "BA");
    for (int i = 0; i < 2; i++) {
        nt_buf_add_as_utf16(&s->payload, "Oops");
        tell_event(s, EXCEPTION, 1, i ? "BA" : "A");
    }
    tell_event(s, CONTENTION_START, 2, "AB");
    tell_event(s, CONTENTION_START, 1, "BBA");
    nt_buf_add(&s->payload, (char[3]){0}, 3);
    nt_buf_add(&s->payload, &waited, sizeof(waited));
    tell_event(s, CONTENTION_STOP, 1, "");
}

/* Returns its path, which the caller frees. */
static char *write_story(void (*tell)(story *s))
{
    static const uint32_t ids[] = {ALLOCATION_TICK, EXCEPTION, CONTENTION_START, CONTENTION_STOP,
                                   METHOD_LOAD};
    char *folder = nt_temporary_folder(), *near_to = nt_path_join(folder, "trace");
    char *path = nt_path_temporary(near_to);
    nt_buf bytes = {0};
    story s = {{&bytes, 0, 4}};

    nt_write_header(&s.writer, &(nt_trace_header){4, 8, 9, 1, 1000000, 0, 0, NT_SECOND});
    for (size_t i = 0; i < NT_COUNT(ids); i++)
        nt_write_type(&s.writer, ids[i], nt_known_event_by_id(NT_RUNTIME_PROVIDER, ids[i]), 1);
    nt_write_type(&s.writer, SAMPLE, nt_known_event_by_id(NT_SAMPLE_PROVIDER, 0), 0);
    tell(&s);
    nt_write_end(&s.writer);
    assert_int_equal(nt_file_replace(path, bytes.data, bytes.length), 0);
    nt_writer_free(&s.writer);
    nt_buf_free(&s.payload);
    nt_buf_free(&bytes);
    free(folder);
    free(near_to);
    return path;
}

static void events_keep_their_stacks(void **state)
{
    nt_batch_consumer keep_all = {~0U, NT_DETAIL_ORDER};
    char *path = write_story(tell_events);

    (void)state;
    for (size_t budget = 0; budget < 2; budget++) {
        nt_analysis analysis;
        nt_error error;

        assert_int_equal(
            nt_analyse(&analysis, &(nt_query){path, .budget = budget}, &keep_all, &error), 0);
        assert_rows(&analysis.profile, "9/1 alloc Order BA at 3: 4096\n"
                                       "9/1 lock an unknown thread BBA at 7: 1000000\n"
                                       "9/2 lock an unknown thread AB at 6: 2000000\n"
                                       "9/1 exception Oops A at 4: 1\n"
                                       "9/1 exception Oops BA at 5: 1\n");
        nt_analysis_free(&analysis);
    }
    nt_file_remove(path);
    free(path);
}

/* Thread 1 waits in A for a lock that thread 2 holds in B. */
static void tell_of_a_holder(story *s)
{
    tell_method(s, "A");
    tell_method(s, "B");
    nt_buf_add(&s->payload, (char[19]){0}, 19);
    nt_buf_u64(&s->payload, 2);
    tell_event(s, CONTENTION_START, 1, "A");
    for (int i = 0; i < 5; i++) {
        nt_buf_u32(&s->payload, 2);
        tell_event(s, SAMPLE, 2, "B");
    }
    tell_event(s, CONTENTION_STOP, 1, "");
}

static void note_pass(void *context, unsigned pass, uint64_t done, uint64_t total)
{
    (void)done;
    (void)total;
    *(unsigned *)context = pass;
}

static void a_holder_is_found_in_the_second_pass_whatever_the_budget(void **state)
{
    nt_batch_consumer keep_locks = {nt_metric_bit(NT_METRIC_LOCK)};
    char *path = write_story(tell_of_a_holder);

    (void)state;
    for (size_t budget = 0; budget < 2; budget++) {
        unsigned passes = 0;
        nt_query query = {path, .budget = budget, .progress = {note_pass, &passes}};
        nt_analysis analysis;
        nt_error error;

        assert_int_equal(nt_analyse(&analysis, &query, &keep_locks, &error), 0);
        assert_rows(&analysis.profile, "9/1 lock B A at 3: 6000000\n");
        assert_int_equal(passes, 2);
        nt_analysis_free(&analysis);
    }
    nt_file_remove(path);
    free(path);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_merge_keeps_every_row_on_one_clock),
        cmocka_unit_test(a_merge_makes_equal_things_one),
        cmocka_unit_test(functions_know_whose_they_are),
        cmocka_unit_test(a_test_is_known_in_its_cases_and_its_code),
        cmocka_unit_test(events_keep_their_stacks),
        cmocka_unit_test(a_holder_is_found_in_the_second_pass_whatever_the_budget),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
