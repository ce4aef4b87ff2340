#include "ntrace/nettrace/annotations.h"

#include <string.h>

enum {
    MOST_PROBLEMS = 100
};

static void add_source_line(nt_annotations *self, nt_source_line line)
{
    nt_line_range range = {line.method_id, line.start, line.size};

    if (*line.problem && self->problems.count < MOST_PROBLEMS)
        nt_strings_add(&self->problems, line.problem);
    if (!line.line || line.last_line < line.line || !*line.file)
        return;
    range.lines = (nt_source_lines){.file = nt_pool_keep(&self->texts, line.file),
                                    .line = line.line,
                                    .last_line = line.last_line,
                                    .is_approximate = line.is_approximate};
    NT_APPEND(self->ranges, self->range_count, self->range_capacity, range);
}

static void add_test(nt_annotations *self, nt_test_body test)
{
    test.type = nt_pool_keep(&self->texts, test.type);
    test.name = nt_pool_keep(&self->texts, test.name);
    NT_APPEND(self->tests, self->test_count, self->test_capacity, test);
}

void nt_annotations_add(nt_annotations *annotations, const nt_event *event)
{
    nt_own_event own = nt_read_own_event(event, &annotations->text);

    if (own.is_short)
        return;
    if (own.kind == NT_EVENT_SOURCE_LINE)
        add_source_line(annotations, own.source_line);
    else if (own.kind == NT_EVENT_TEST_METHOD)
        add_test(annotations, own.test_body);
    else
        *nt_map_at(&annotations->owners,
                   nt_intern_text(&annotations->texts, own.module_owner.module)) =
            own.module_owner.is_own ? NT_ORIGIN_APPLICATION : NT_ORIGIN_PACKAGE;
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
    NT_SORT(annotations->ranges, annotations->range_count, ranges_by_start);
    NT_SORT(annotations->tests, annotations->test_count, tests_by_start);
}

static int by_overlap(const void *key, const void *item)
{
    const nt_line_range *code = key, *range = item;

    return code->start < range->start ? -(range->start - code->start >= code->size)
                                      : code->start - range->start >= range->size;
}

static const nt_line_range *range_within(const nt_annotations *annotations, nt_line_range code)
{
    if (!annotations->range_count)
        return NULL;
    return bsearch(&code, annotations->ranges, annotations->range_count, sizeof(code), by_overlap);
}

const nt_line_range *nt_line_range_at(const nt_annotations *annotations, uint64_t method_id,
                                      uint64_t address)
{
    const nt_line_range *range = range_within(annotations, (nt_line_range){0, address, 1});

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

const char *nt_file_of_code(const nt_annotations *annotations, uint64_t start, uint32_t size)
{
    const nt_line_range *range = range_within(annotations, (nt_line_range){0, start, size});

    return range ? range->lines.file : NULL;
}

nt_origin nt_stored_owner(const nt_annotations *annotations, const char *module)
{
    return (nt_origin)nt_map_get(&annotations->owners,
                                 nt_pool_find(&annotations->texts, module, strlen(module)));
}

void nt_annotations_free(nt_annotations *annotations)
{
    nt_map_free(&annotations->owners);
    free(annotations->ranges);
    free(annotations->tests);
    nt_strings_free(&annotations->problems);
    nt_pool_free(&annotations->texts);
    nt_buf_free(&annotations->text);
}
