#include "../../src/record/capture/roster.h"
#include "ntrace/base/text.h"
#include "ntrace/nettrace/reader.h"
#include "ntrace/os/file.h"
#include "unit.h"

enum {
    MEGABYTE = 1 << 20
};

/* Each inspection is a run of one letter. `left` spells each file as "PID:LETTERS ". */
typedef struct {
    uv_loop_t loop;
    nt_record_config config;
    nt_trace_results finals;
    nt_capture_context context;
    nt_capture_callbacks callbacks;
    nt_output_names names;
    nt_runtime *runtime;
    nt_roster *roster;
    nt_buf left;
} job;

static void note_inspection(void *context, const nt_event *event)
{
    nt_buf texts = {0};

    if (event->type->kind == NT_EVENT_INSPECTION) {
        nt_inspection_part part = nt_read_own_event(event, &texts).inspection_part;

        if (!part.number)
            nt_buf_putc(context, *part.json);
    }
    nt_buf_free(&texts);
}

static void on_file(void *owner, nt_trace_result result)
{
    job *j = owner;
    nt_read_options options = {{note_inspection, .context = &j->left}};
    nt_reading reading;
    nt_error error;

    nt_buf_printf(&j->left, "%u:", (unsigned)result.pid);
    assert_int_equal(nt_read_trace(result.path, &options, &reading, &error), 0);
    nt_buf_putc(&j->left, ' ');
    nt_reading_free(&reading);
    nt_trace_result_delete(&result);
    nt_trace_result_free(&result);
}

static void ignore(void *owner)
{
    (void)owner;
}

static void begin(job *j)
{
    char folder[4096];
    nt_error error;

    *j = (job){.callbacks = {.changed = ignore, .finished_file = on_file, .owner = j}};
    uv_loop_init(&j->loop);
    j->context.series = (nt_series_context){&j->config, .finals = &j->finals};
    j->context.job.work = &j->context.series.sealing;
    nt_work_queue_init(j->context.job.work, &j->loop, 1);
    assert_int_equal(uv_os_tmpdir(folder, &(size_t){sizeof(folder)}), 0);
    assert_int_equal(nt_output_names_init(&j->names, folder, &error), 0);
    j->runtime = nt_runtime_new(&j->loop, NULL);
    j->roster = nt_roster_new(&j->context, &j->names, &j->callbacks);
}

static void add(job *j, nt_identity identity)
{
    char name[] = "roster-test";

    identity.name = identity.command = name;
    nt_roster_add(j->roster, &identity, j->runtime);
}

static void keep(job *j, uint64_t pid, const char *letters, size_t size)
{
    nt_buf json = {.data = nt_alloc(size + 1, 1), .length = size};

    for (; *letters; letters++) {
        memset(json.data, *letters, size);
        nt_roster_keep_inspection(j->roster, pid, uv_hrtime(), &json);
    }
    free(json.data);
}

static void assert_leaves(job *j, nt_stand_ins stand_ins, const char *expected)
{
    while (!nt_roster_close(j->roster, stand_ins))
        uv_run(&j->loop, UV_RUN_ONCE);
    assert_string_equal(nt_buf_text(&j->left), expected);
    nt_roster_free(j->roster);
    nt_runtime_drop(j->runtime);
    nt_loop_finish(&j->loop);
    nt_output_names_free(&j->names);
    nt_buf_free(&j->left);
}

static void a_process_keeps_its_first_five_inspections_and_its_last(void **state)
{
    job j;

    (void)state;
    begin(&j);
    add(&j, (nt_identity){1});
    keep(&j, 1, "abcdefgh", 10);
    assert_leaves(&j, NT_STAND_INS_OF_FAILURE, "1:abcdeh ");
}

static void the_job_has_a_bound_within_which_the_newest_wins(void **state)
{
    job j;

    (void)state;
    begin(&j);
    add(&j, (nt_identity){1, .is_test_host = true});
    add(&j, (nt_identity){2});
    keep(&j, 1, "ab", 10);
    keep(&j, 2, "c", 10);
    keep(&j, 2, "d", (size_t)63 * MEGABYTE);
    keep(&j, 1, "e", MEGABYTE);
    keep(&j, 2, "f", MEGABYTE);
    assert_leaves(&j, NT_STAND_INS_OF_FAILURE, "1:ab 2:cf ");
}

static void healthy_children_neither_get_traces_nor_push_out_what_matters(void **state)
{
    static const char *const expected[] = {[NT_STAND_INS_NONE] = "",
                                           [NT_STAND_INS_OF_TROUBLE] = "3:b ",
                                           [NT_STAND_INS_OF_FAILURE] = "3:b 1:a 2: "};
    job j;

    (void)state;
    for (nt_stand_ins due = 0; due < NT_COUNT(expected); due++) {
        begin(&j);
        add(&j, (nt_identity){1, .is_sdk = true});
        add(&j, (nt_identity){2, .is_test_host = true});
        add(&j, (nt_identity){3});
        keep(&j, 1, "a", 10);
        keep(&j, 3, "b", 10);
        for (uint64_t pid = 4; pid < 600; pid++)
            add(&j, (nt_identity){pid});
        assert_leaves(&j, due, expected[due]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_process_keeps_its_first_five_inspections_and_its_last),
        cmocka_unit_test(the_job_has_a_bound_within_which_the_newest_wins),
        cmocka_unit_test(healthy_children_neither_get_traces_nor_push_out_what_matters),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
