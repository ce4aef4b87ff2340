#include "ntrace/nettrace/date.h"
#include "ntrace/nettrace/injector.h"
#include "ntrace/nettrace/payload.h"
#include "ntrace/nettrace/seal.h"
#include "ntrace/nettrace/writer.h"
#include "ntrace/os/file.h"
#include "unit.h"

enum {
    EVENTS = 200,
    DC_END_INIT = 148,
    DC_END_COMPLETE = 146
};

static const nt_trace_header header = {4, 4, 77, 2, 1000000, 1709210096789, 1000, 10000000};

/* The same for each call with the same seed. */
static nt_record random_record(uint64_t *seed, uint32_t sequences[3])
{
    static const uint8_t payload[300] = {2};
    uint32_t thread = seeded_random(seed) % 3;
    nt_record record = {{.capture_thread = thread, .payload = payload}, .type_id = 1};

    record.event.timestamp = (uint64_t)seeded_random(seed) << 20;
    record.event.thread = UINT64_MAX >> seeded_random(seed) % 64;
    record.event.payload_size = seeded_random(seed) % 2 ? 4 : seeded_random(seed) % 300;
    record.event.lost_before = seeded_random(seed) % 8 / 7;
    record.event.sorted = seeded_random(seed) % 4;
    record.event.activity[15] = (uint8_t)(seeded_random(seed) % 2);
    record.stack_id = seeded_random(seed) % 2;
    record.sequence = sequences[thread] += 1 + record.event.lost_before;
    return record;
}

static void write_samples(nt_buf *out)
{
    static const uint64_t frames[] = {0x80000001, 2};
    nt_writer writer = {out, 0, 4};
    uint32_t sequences[3] = {0};
    uint64_t seed = 1;

    nt_write_header(&writer, &header);
    nt_write_type(&writer, 1, nt_known_event_by_id(NT_SAMPLE_PROVIDER, 0), 0);
    nt_write_stack(&writer, 1, &(nt_stack){frames, 2}, header.pointer_size);
    for (int i = 0; i < EVENTS; i++) {
        nt_record record = random_record(&seed, sequences);

        nt_write_event(&writer, &record);
    }
    nt_writer_flush(&writer);
    nt_writer_free(&writer);
}

typedef struct {
    uint64_t seed;
    uint32_t sequences[3];
} expectation;

static void expect_next(void *context, const nt_event *event)
{
    expectation *next = context;
    nt_record record = random_record(&next->seed, next->sequences);

    assert_int_equal(event->timestamp, record.event.timestamp);
    assert_int_equal(event->thread, record.event.thread);
    assert_int_equal(event->capture_thread, record.event.capture_thread);
    assert_int_equal(event->payload_size, record.event.payload_size);
    assert_int_equal(event->lost_before, record.event.lost_before);
    assert_int_equal(event->sorted, record.event.sorted);
    assert_memory_equal(event->activity, record.event.activity, 16);
    assert_int_equal(event->stack ? event->stack->frames[0] : 0, record.stack_id * 0x80000001U);
}

static void what_is_written_reads_back_a_byte_at_a_time(void **state)
{
    expectation next = {1};
    nt_decoder *decoder = nt_decoder_new(&(nt_consumer){expect_next, NULL, NULL, &next, true});
    const nt_tally *tally = nt_decoder_tally(decoder);
    nt_buf trace = {0};
    nt_block block;
    nt_error error;

    (void)state;
    write_samples(&trace);
    for (size_t arrived = 0; arrived <= trace.length; arrived++) {
        size_t used = (size_t)tally->bytes;

        assert_int_not_equal(nt_decode(decoder, trace.data + used, arrived - used, &block, &error),
                             NT_DECODE_FAILED);
    }
    assert_int_equal(tally->bytes, trace.length);
    assert_int_equal(tally->samples, EVENTS);
    assert_int_equal(tally->header.start_time, header.start_time);
    assert_int_equal(nt_trace_time(&tally->header, 1000 + 25000000), 2500000000U);
    assert_int_equal(nt_tally_status(tally, false), NT_TRUNCATED);
    nt_decoder_free(decoder);
    nt_buf_free(&trace);
}

static void a_mark_keeps_the_alignment_at_any_offset(void **state)
{
    nt_buf label = {0};

    (void)state;
    for (uint64_t i = 0; i < 4 * 80; i++) {
        nt_injector injector = {0};
        nt_event mark = {.timestamp = i << 30, .capture_thread = NT_OWN_THREAD};

        if (i % 4 == 0)
            nt_buf_putc(&label, 'x');
        mark.payload = (const uint8_t *)label.data;
        mark.payload_size = (uint32_t)label.length;
        for (int again = 0; again < 2; again++) {
            const nt_buf *out;

            nt_injector_begin(&injector, &(nt_tally){.bytes = 102 + i});
            nt_injector_add(&injector, nt_own_event_type(NT_EVENT_MARK), &mark);
            out = nt_injector_end(&injector);
            assert_true(out->length > label.length);
            assert_int_equal(out->length % 4, 0);
        }
        nt_injector_free(&injector);
    }
    nt_buf_free(&label);
}

static char *saved(nt_buf *content)
{
    char *path = nt_path_temporary("trace");

    assert_int_equal(nt_file_replace(path, content->data, content->length), 0);
    nt_buf_free(content);
    return path;
}

static char *saved_rundown(uint32_t pid, bool whole)
{
    nt_trace_header own = header;
    nt_buf out = {0};
    nt_writer writer = {&out, 0, 4};

    own.pid = pid;
    nt_write_header(&writer, &own);
    nt_write_type(&writer, 1, nt_known_event_by_id(NT_RUNDOWN_PROVIDER, DC_END_INIT), 1);
    nt_write_type(&writer, 2, nt_known_event_by_id(NT_RUNDOWN_PROVIDER, DC_END_COMPLETE), 1);
    for (uint32_t i = 1; i <= 1U + whole; i++)
        nt_write_event(&writer, &(nt_record){.type_id = i, .sequence = i});
    nt_write_end(&writer);
    nt_writer_free(&writer);
    return saved(&out);
}

/* Seals a copy of half the trace, and then the trace itself. */
static void assert_sealed_as(nt_seal_request request, char *closing, nt_status status)
{
    nt_buf trace = {0};
    char *copy = nt_path_temporary("copy"), *path;
    nt_seal_result half, whole;
    nt_error error;

    write_samples(&trace);
    request.length = trace.length / 2;
    request.path = path = saved(&trace);
    request.closing_rundown = closing;
    request.output = copy;
    assert_int_equal(nt_seal(&request, &half, &error), 0);
    request.output = NULL;
    assert_int_equal(nt_seal(&request, &whole, &error), 0);
    assert_in_range(half.tally.samples, 1, EVENTS - 1);
    assert_int_equal(whole.tally.samples, EVENTS);
    assert_int_equal(half.status, status);
    assert_int_equal(whole.status, status);
    assert_int_equal(whole.tally.rundown_ended, status == NT_COMPLETE && closing);
    assert_int_equal(whole.tally.process_infos, request.command_line != NULL);
    assert_int_equal(nt_file_remove(path), 0);
    assert_int_equal(nt_file_remove(copy), 0);
    if (closing)
        nt_file_remove(closing);
    free(closing);
    free(path);
    free(copy);
}

static void only_a_whole_rundown_of_the_same_process_makes_a_seal_complete(void **state)
{
    nt_seal_request request = {.command_line = "app", .rundown_expected = true};

    (void)state;
    assert_sealed_as(request, saved_rundown(header.pid, true), NT_COMPLETE);
    assert_sealed_as(request, saved_rundown(header.pid, false), NT_RECOVERED);
    assert_sealed_as(request, saved_rundown(header.pid + 1, true), NT_RECOVERED);
    assert_sealed_as(request, NULL, NT_RECOVERED);
    assert_sealed_as((nt_seal_request){.rundown_off = true}, NULL, NT_COMPLETE);
}

static void dates_convert_both_ways(void **state)
{
    nt_date leap = nt_date_from_time(header.start_time);

    (void)state;
    assert_memory_equal(&leap, (&(nt_date){2024, 2, 4, 29, 12, 34, 56, 789}), sizeof(leap));
    assert_int_equal(nt_date_to_time((nt_date){1601, 1, 1, 1}), INT64_C(-11644473600000));
    for (int64_t time = INT64_C(-11644473600001); time < INT64_C(9000000000000); time += 86399999)
        assert_int_equal(nt_date_to_time(nt_date_from_time(time)), time);
}

static void every_known_event_is_found_and_its_fields_parse(void **state)
{
    const nt_known_event *jit = nt_known_event_by_name(NT_RUNTIME_PROVIDER, "methodjittingstarted");
    nt_buf name = {0};
    nt_field field;

    (void)state;
    for (const nt_known_event *known = nt_known_events; known->provider; known++) {
        const char *fields = known->fields;

        assert_ptr_equal(nt_known_event_by_id(known->provider, known->id), known);
        while (nt_known_event_next_field(&fields, &field, &name))
            assert_null(strchr(field.name, ' '));
        assert_string_equal(fields, "");
    }
    assert_int_equal(jit->id, 145);
    assert_true(nt_known_event_has_field(jit, "methodname"));
    assert_false(nt_known_event_has_field(jit, "Method"));
    nt_buf_free(&name);
}

static void assert_field(const nt_event *event, const char *name, const char *expected)
{
    nt_buf text = {0};

    assert_int_equal(nt_payload_field(event, name, &text), expected != NULL);
    assert_string_equal(nt_buf_text(&text), expected ? expected : "");
    nt_buf_free(&text);
}

static void a_field_reads_as_text(void **state)
{
    static const nt_field fields[] = {
        {"Small", NT_FIELD_I8, 1}, {"Inner", NT_FIELD_STRUCT, 3},  {"Flag", NT_FIELD_BOOL8, 1},
        {"Real", NT_FIELD_F64, 1}, {"When", NT_FIELD_DATE, 1},     {"Text", NT_FIELD_ARRAY, 2},
        {"", NT_FIELD_CHAR8, 1},   {"Price", NT_FIELD_DECIMAL, 1}, {"Last", NT_FIELD_U32, 1}};
    nt_event_type type = {.self_described = true, fields, NT_COUNT(fields)};
    nt_event event = {&type};
    nt_buf payload = {0};

    (void)state;
    nt_buf_add(&payload, "\xFE\1", 2);
    nt_buf_u64(&payload, UINT64_C(0x3FB999999999999A));
    nt_buf_u64(&payload, UINT64_C(116444736000000001));
    nt_buf_add(&payload, "\2\0hi", 4);
    nt_buf_u64(&payload, 0x80020000);
    nt_buf_u64(&payload, 1999);
    nt_buf_u32(&payload, 1);
    event.payload = (const uint8_t *)payload.data;
    event.payload_size = (uint32_t)payload.length;
    assert_field(&event, "small", "-2");
    assert_field(&event, "Flag", "true");
    assert_field(&event, "Real", "0.1");
    assert_field(&event, "When", "1970-01-01T00:00:00.0000001Z");
    assert_field(&event, "Text", "hi");
    assert_field(&event, "Price", "-19.99");
    assert_field(&event, "Inner", NULL);
    assert_field(&event, "Last", "1");
    event.payload_size = 9;
    assert_field(&event, "Flag", "true");
    assert_field(&event, "Real", NULL);
    nt_buf_free(&payload);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_is_written_reads_back_a_byte_at_a_time),
        cmocka_unit_test(a_mark_keeps_the_alignment_at_any_offset),
        cmocka_unit_test(only_a_whole_rundown_of_the_same_process_makes_a_seal_complete),
        cmocka_unit_test(dates_convert_both_ways),
        cmocka_unit_test(every_known_event_is_found_and_its_fields_parse),
        cmocka_unit_test(a_field_reads_as_text),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
