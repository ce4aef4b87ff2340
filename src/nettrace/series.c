#include "ntrace/nettrace/series.h"

#include <string.h>

#include "ntrace/nettrace/reader.h"

typedef struct {
    const char *path;
    size_t order; /* in the paths */
    size_t stem;  /* the length of what comes before the number */
    unsigned number;
    nt_trace_header header; /* its version is 0 unless the file may be one of a series */
    size_t first;           /* the order of the first file of its series */
} candidate;

static int compare_stems(const candidate *a, const candidate *b)
{
    return a->stem != b->stem ? NT_COMPARE(a->stem, b->stem) : strncmp(a->path, b->path, a->stem);
}

static int by_stem_and_start(const void *a, const void *b)
{
    const candidate *first = a, *second = b;
    int order = compare_stems(first, second);

    if (!order)
        order = NT_COMPARE(first->header.start_time, second->header.start_time);
    if (!order)
        order = NT_COMPARE(first->number, second->number);
    return order ? order : NT_COMPARE(first->order, second->order);
}

/* The sort is by series, and within one by number. */
static int by_series(const void *a, const void *b)
{
    const candidate *first = a, *second = b;
    int order = NT_COMPARE(first->first, second->first);

    return order ? order : NT_COMPARE(first->number, second->number);
}

/*
 * A restarted service may have the same process id and write the same names. But the splitter moves
 * a session's two clocks on by whole milliseconds, so only its own files agree to the tick.
 */
static bool continues(const candidate *file, const candidate *before)
{
    const nt_trace_header *now = &file->header, *then = &before->header;
    uint64_t milliseconds = (uint64_t)now->start_time - (uint64_t)then->start_time;
    uint64_t ticks = milliseconds / 1000 * now->frequency +
                     milliseconds % 1000 * now->frequency / 1000 + then->start_ticks;

    return now->version && then->version && !compare_stems(file, before) &&
           file->number > before->number && now->pid == then->pid &&
           now->frequency == then->frequency && now->start_ticks - ticks <= 1;
}

nt_series_list nt_find_series(const nt_strings *paths)
{
    candidate *files = nt_alloc(paths->count + 1, sizeof(*files));
    nt_series_list list = {0};

    for (size_t i = 0; i < paths->count; i++) {
        files[i] = (candidate){paths->items[i], i, .first = i};
        files[i].number = nt_series_number(files[i].path, &files[i].stem);
        if (files[i].number)
            files[i].header = nt_read_header(files[i].path);
    }
    NT_SORT(files, paths->count, by_stem_and_start);
    for (size_t i = 1; i < paths->count; i++)
        if (continues(&files[i], &files[i - 1]))
            files[i].first = files[i - 1].first;
    NT_SORT(files, paths->count, by_series);
    for (size_t i = 0; i < paths->count; i++) {
        if (!i || files[i].first != files[i - 1].first)
            NT_APPEND(list.items, list.count, list.capacity, (nt_strings){0});
        nt_strings_add(&list.items[list.count - 1], files[i].path);
    }
    free(files);
    return list;
}

void nt_series_list_free(nt_series_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        nt_strings_free(&list->items[i]);
    free(list->items);
    *list = (nt_series_list){0};
}
