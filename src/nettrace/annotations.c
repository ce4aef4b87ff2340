#include "ntrace/nettrace/annotations.h"

#include "ntrace/nettrace/payload.h"

enum {
    LINE_IS_APPROXIMATE = 1,
    TEST_IS_STATE_MACHINE = 1,
    MOST_PROBLEMS = 100
};

static void add_source_line(nt_buf *payload, const nt_line_range *range, const char *problem)
{
    nt_buf_u64(payload, range->method_id);
    nt_buf_u64(payload, range->start);
    nt_buf_u32(payload, range->size);
    nt_buf_u32(payload, range->lines.line);
    nt_buf_u32(payload, range->lines.last_line);
    nt_buf_u32(payload, range->lines.is_approximate ? LINE_IS_APPROXIMATE : 0);
    nt_buf_add_as_utf16(payload, range->lines.file);
    nt_buf_add_as_utf16(payload, problem);
}

void nt_buf_add_line_range(nt_buf *payload, const nt_line_range *range)
{
    add_source_line(payload, range, "");
}

void nt_buf_add_line_problem(nt_buf *payload, const char *problem)
{
    add_source_line(payload, &(nt_line_range){.lines.file = ""}, problem);
}

void nt_buf_add_test_body(nt_buf *payload, const nt_test_body *test)
{
    nt_buf_u64(payload, test->method_id);
    nt_buf_u64(payload, test->start);
    nt_buf_u64(payload, test->compiled);
    nt_buf_u32(payload, test->is_state_machine ? TEST_IS_STATE_MACHINE : 0);
    nt_buf_add_as_utf16(payload, test->type);
    nt_buf_add_as_utf16(payload, test->name);
}

static const char *take_text(nt_annotations *self, nt_cursor *payload)
{
    return nt_pool_keep(&self->texts, nt_utf16_text(nt_take_utf16(payload), &self->text));
}

static void take_source_line(nt_annotations *self, nt_cursor payload)
{
    nt_line_range range;
    const char *problem;

    range.method_id = nt_take_u64(&payload);
    range.start = nt_take_u64(&payload);
    range.size = nt_take_u32(&payload);
    range.lines.line = nt_take_u32(&payload);
    range.lines.last_line = nt_take_u32(&payload);
    range.lines.is_approximate = nt_take_u32(&payload) & LINE_IS_APPROXIMATE;
    range.lines.file = take_text(self, &payload);
    problem = take_text(self, &payload);
    if (payload.failed)
        return;
    if (*problem && self->problems.count < MOST_PROBLEMS)
        nt_strings_add(&self->problems, problem);
    if (!range.lines.line || range.lines.last_line < range.lines.line || !*range.lines.file)
        return;
    NT_GROW(self->ranges, self->range_count + 1, self->range_capacity);
    self->ranges[self->range_count++] = range;
}

static void take_test(nt_annotations *self, nt_cursor payload)
{
    nt_test_body test;

    test.method_id = nt_take_u64(&payload);
    test.start = nt_take_u64(&payload);
    test.compiled = nt_take_u64(&payload);
    test.is_state_machine = nt_take_u32(&payload) & TEST_IS_STATE_MACHINE;
    test.type = take_text(self, &payload);
    test.name = take_text(self, &payload);
    if (payload.failed)
        return;
    NT_GROW(self->tests, self->test_count + 1, self->test_capacity);
    self->tests[self->test_count++] = test;
}

void nt_annotations_add(nt_annotations *annotations, const nt_event *event)
{
    if (event->type->kind == NT_EVENT_SOURCE_LINE)
        take_source_line(annotations, nt_payload_of(event));
    else
        take_test(annotations, nt_payload_of(event));
}

static int ranges_by_start(const void *left, const void *right)
{
    const nt_line_range *a = left, *b = right;

    return NT_COMPARE(a->start, b->start);
}

static int tests_by_start(const void *left, const void *right)
{
    const nt_test_body *a = left, *b = right;

    return a->start != b->start ? NT_COMPARE(a->start, b->start)
                                : NT_COMPARE(a->method_id, b->method_id);
}

void nt_annotations_index(nt_annotations *annotations)
{
    if (annotations->range_count)
        qsort(annotations->ranges, annotations->range_count, sizeof(nt_line_range),
              ranges_by_start);
    if (annotations->test_count)
        qsort(annotations->tests, annotations->test_count, sizeof(nt_test_body), tests_by_start);
}

static int address_to_range(const void *key, const void *item)
{
    uint64_t address = *(const uint64_t *)key;
    const nt_line_range *range = item;

    return address < range->start ? -1 : address - range->start >= range->size;
}

const nt_line_range *nt_line_range_at(const nt_annotations *annotations, uint64_t method_id,
                                      uint64_t address)
{
    const nt_line_range *range;

    if (!annotations->range_count)
        return NULL;
    range = bsearch(&address, annotations->ranges, annotations->range_count, sizeof(*range),
                    address_to_range);
    return range && range->method_id == method_id ? range : NULL;
}

const nt_test_body *nt_test_body_at(const nt_annotations *annotations, uint64_t method_id,
                                    uint64_t start)
{
    nt_test_body key = {method_id, start};

    if (!annotations->test_count)
        return NULL;
    return bsearch(&key, annotations->tests, annotations->test_count, sizeof(key), tests_by_start);
}

void nt_annotations_free(nt_annotations *annotations)
{
    free(annotations->ranges);
    free(annotations->tests);
    nt_strings_free(&annotations->problems);
    nt_pool_free(&annotations->texts);
    nt_buf_free(&annotations->text);
}
