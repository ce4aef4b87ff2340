/* A seeded trace, read at once and in many small batches, and the pieces of streamed JSON. */
#include "unit.h"

#include "ntrace/export/convert.h"
#include "ntrace/export/events.h"
#include "ntrace/export/json.h"
#include "ntrace/export/report.h"
#include "ntrace/nettrace/writer.h"
#include "ntrace/os/file.h"
#include "ntrace/os/self.h"

enum {
    SAMPLE_TYPE = 1,
    METHOD_TYPE,
    THREADS = 5,
    ROUNDS = 600,
    CODE = 0x10000,
    METHOD_SIZE = 0x100,
    TINY_BUDGET = 2000
};

static const struct {
    const char *type, *name, *brief;
} methods[] = {
    {"Shop.Cart", "Add", "Cart.Add"},
    {"Shop.Cart", ".ctor", "Cart..ctor"},
    {"A.List`1+Node[B.C`1[D.E]]", "Find", "List+Node.Find"},
    {"Shop.Cart+<>c__DisplayClass1_0", "<Pay>b__0", "Cart.Pay (lambda)"},
    {"Shop.Cart+<Pay>d__4", "MoveNext", "Cart.Pay (MoveNext)"},
    {"Shop.Cart", "<Pay>g__Retry|3_0", "Cart.Pay.Retry"},
    {"Shop.Cart+<<Pay>g__Retry|3_0>d", "MoveNext", "Cart.Pay.Retry (MoveNext)"},
    {"Program", "<Main>$", "Program.<Main>$"},
};

typedef struct {
    char *trace, *output;
} files;

static void write_event(nt_writer *writer, nt_record *record, uint32_t type, const nt_buf *payload)
{
    record->type_id = type;
    record->sequence++;
    record->event.payload = (const uint8_t *)payload->data;
    record->event.payload_size = (uint32_t)payload->length;
    nt_write_event(writer, record);
}

/* Half of the time, the thread is where it was. */
static void write_sample(nt_writer *writer, nt_record *record, uint32_t *stack_id, uint64_t *seed)
{
    uint64_t frames[12];
    nt_stack stack = {frames, 1 + seeded_random(seed) % (uint32_t)NT_COUNT(frames)};
    nt_buf payload = {0};

    if (!*stack_id || seeded_random(seed) % 2) {
        for (size_t i = 0; i < stack.depth; i++)
            frames[i] = CODE + 8 + seeded_random(seed) % NT_COUNT(methods) * METHOD_SIZE;
        *stack_id = record->sequence + 1;
        nt_write_stack(writer, *stack_id, &stack, 8);
    }
    nt_buf_u32(&payload, 1 + *stack_id % 2);
    record->stack_id = *stack_id;
    write_event(writer, record, SAMPLE_TYPE, &payload);
    nt_buf_free(&payload);
}

static void write_method(nt_writer *writer, nt_record *record, size_t index)
{
    nt_buf payload = {0};

    nt_buf_u64(&payload, index + 1);
    nt_buf_u64(&payload, 0);
    nt_buf_u64(&payload, CODE + index * METHOD_SIZE);
    nt_buf_u32(&payload, METHOD_SIZE);
    nt_buf_u64(&payload, 0);
    nt_buf_add_as_utf16(&payload, methods[index].type);
    nt_buf_add_as_utf16(&payload, methods[index].name);
    nt_buf_add_as_utf16(&payload, "void  ()");
    nt_buf_u16(&payload, 0);
    record->stack_id = 0;
    write_event(writer, record, METHOD_TYPE, &payload);
    nt_buf_free(&payload);
}

static int make_trace(void **state)
{
    files *f = *state = nt_alloc(1, sizeof(*f));
    char *folder = nt_temporary_folder(), *near_to = nt_path_join(folder, "trace");
    nt_buf bytes = {0};
    nt_writer writer = {&bytes, 0, 4};
    nt_record record = {.event.capture_thread = 99};
    uint32_t stack_ids[THREADS] = {0};
    uint64_t seed = 1;

    f->trace = nt_path_temporary(near_to);
    f->output = nt_path_temporary(near_to);
    nt_write_header(&writer, &(nt_trace_header){4, 8, 1, 1, 1000000, 0, 0, 10000000});
    nt_write_type(&writer, SAMPLE_TYPE, nt_known_event_by_id(NT_SAMPLE_PROVIDER, 0), 0);
    nt_write_type(&writer, METHOD_TYPE, nt_known_event_by_id(NT_RUNDOWN_PROVIDER, 144), 1);
    for (uint64_t round = 0; round < ROUNDS; round++, record.event.timestamp += 10000) {
        for (record.event.thread = 0; record.event.thread < THREADS; record.event.thread++)
            write_sample(&writer, &record, &stack_ids[record.event.thread], &seed);
        nt_writer_flush(&writer);
    }
    for (size_t i = 0; i < NT_COUNT(methods); i++)
        write_method(&writer, &record, i);
    record.event.timestamp = 0; /* far out of its turn */
    write_method(&writer, &record, 0);
    nt_write_end(&writer);
    assert_int_equal(nt_file_replace(f->trace, bytes.data, bytes.length), 0);
    nt_writer_free(&writer);
    nt_buf_free(&bytes);
    free(folder);
    free(near_to);
    return 0;
}

static int remove_trace(void **state)
{
    files *f = *state;

    nt_file_remove(f->trace);
    nt_file_remove(f->output);
    free(f->trace);
    free(f->output);
    free(f);
    return 0;
}

/* The caller frees it. */
static char *exported(const files *f, const nt_exporter *exporter, size_t budget)
{
    nt_analysis analysis;
    nt_buf text = {0};
    nt_error error;
    nt_sink sink;

    assert_int_equal(nt_sink_open(&sink, f->output, &error), 0);
    assert_int_equal(
        nt_export(exporter, &(nt_query){f->trace, .budget = budget}, 1, &sink, &analysis, &error),
        0);
    assert_int_equal(nt_sink_commit(&sink, &error), 0);
    assert_int_equal(nt_file_load(f->output, SIZE_MAX, &text), 0);
    nt_sink_free(&sink);
    nt_analysis_free(&analysis);
    return nt_buf_detach(&text);
}

static bool count_batch(void *count, nt_profile *profile, const nt_batch *batch)
{
    (void)profile;
    (void)batch;
    ++*(size_t *)count;
    return true;
}

static size_t count_batches(const nt_query *query)
{
    size_t count = 0;
    nt_batch_consumer consumer = {nt_metric_bit(NT_METRIC_WALL), NT_DETAIL_TOTALS, count_batch,
                                  &count};
    nt_analysis analysis;
    nt_error error;

    assert_int_equal(nt_analyse(&analysis, query, &consumer, &error), 0);
    nt_analysis_free(&analysis);
    return count;
}

static void batches_change_no_report(void **state)
{
    const files *f = *state;
    cJSON *reports[2];

    for (size_t i = 0; i < 2; i++) {
        nt_query query = {f->trace, .budget = i * TINY_BUDGET};
        nt_report report;
        nt_error error;

        assert_int_equal(nt_report_read(&report, &query, NT_REPORT_JSON, &error), 0);
        assert_int_equal(report.analysis.profile.totals.all[NT_METRIC_SAMPLES], THREADS * ROUNDS);
        assert_int_equal(count_batches(&query) > 10, i);
        reports[i] = nt_report_json(&report, NULL);
        nt_report_free(&report);
    }
    assert_true(cJSON_Compare(reports[0], reports[1], true));
    cJSON_Delete(reports[0]);
    cJSON_Delete(reports[1]);
}

static void batches_change_no_chromium_event(void **state)
{
    char *whole = exported(*state, &nt_chromium_exporter, 0);
    char *batched = exported(*state, &nt_chromium_exporter, TINY_BUDGET);

    assert_true(strcmp(whole, batched) == 0);
    free(whole);
    free(batched);
}

static void speedscope_parts_cover_all_the_time(void **state)
{
    char *text = exported(*state, &nt_speedscope_exporter, TINY_BUDGET);
    cJSON *json = cJSON_Parse(text);
    const cJSON *profile, *weight;
    double total = 0;

    assert_contains(text, "Thread (4), part 3");
    cJSON_ArrayForEach (profile, cJSON_GetObjectItem(json, "profiles")) {
        const cJSON *weights = cJSON_GetObjectItem(profile, "weights");

        assert_int_equal(cJSON_GetArraySize(cJSON_GetObjectItem(profile, "samples")),
                         cJSON_GetArraySize(weights));
        cJSON_ArrayForEach (weight, weights)
            total += weight->valuedouble;
    }
    assert_int_equal((int)total, THREADS * ROUNDS);
    cJSON_Delete(json);
    free(text);
}

static void events_past_the_budget_are_written_not_kept(void **state)
{
    const files *f = *state;
    nt_event_filter all = {&(nt_strings){0}, &(nt_strings){0}};

    for (size_t tight = 0; tight < 2; tight++) {
        nt_query query = {f->trace, .budget = tight * TINY_BUDGET};
        nt_event_listing listing;
        nt_error error;
        nt_sink sink;

        assert_int_equal(nt_sink_open(&sink, f->output, &error), 0);
        assert_int_equal(nt_list_events(&query, &all, &sink, &listing, &error), 0);
        assert_int_equal(listing.written, THREADS * ROUNDS + NT_COUNT(methods) + 1);
        assert_int_equal(listing.out_of_order, tight);
        nt_event_listing_free(&listing);
        nt_sink_free(&sink);
    }
}

static void brief_names_are_as_written(void **state)
{
    nt_frames frames = {0};

    (void)state;
    for (size_t i = 0; i < NT_COUNT(methods); i++) {
        nt_method method = {
            .module = "", .type = methods[i].type, .name = methods[i].name, .signature = ""};
        uint32_t frame = nt_frame_of_method(&frames, &method, NT_ORIGIN_NONE);

        assert_string_equal(nt_function_of(&frames, frame)->brief, methods[i].brief);
    }
    nt_frames_free(&frames);
}

static void json_pieces(void **state)
{
    static const uint64_t values[] = {0, 7, 1000, 1200, UINT64_MAX};
    nt_buf out = {0};

    (void)state;
    for (size_t i = 0; i < NT_COUNT(values); i++) {
        nt_json_number(&out, values[i]);
        nt_buf_putc(&out, '/');
        nt_json_fixed(&out, values[i], 3);
        nt_buf_putc(&out, ' ');
    }
    nt_json_string(&out, "\"\\\n\t\x7F\xC2\x9B\xC2\xA9");
    assert_string_equal(out.data, "0/0 7/0.007 1000/1 1200/1.2 "
                                  "18446744073709551615/18446744073709551.615 "
                                  "\"\\\"\\\\\\n\\u0009\\u007f\\u009b\xC2\xA9\"");
    nt_buf_free(&out);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(batches_change_no_report),
        cmocka_unit_test(batches_change_no_chromium_event),
        cmocka_unit_test(speedscope_parts_cover_all_the_time),
        cmocka_unit_test(events_past_the_budget_are_written_not_kept),
        cmocka_unit_test(brief_names_are_as_written),
        cmocka_unit_test(json_pieces),
    };

    return cmocka_run_group_tests(tests, make_trace, remove_trace);
}
