/* The section on a heap snapshot. */
#include "ntrace/export/heap.h"

#include <inttypes.h>
#include <string.h>

#include "ntrace/base/json.h"
#include "sections.h"

#define NOTABLE_MEMORY (150 * NT_MB) /* more than a runtime needs for itself */

enum {
    HOLDING_ROWS = 4,
    TYPE_ROWS = 6
};

void nt_describe_heap_doubts(const nt_heap_summary *heap, nt_strings *doubts)
{
    if (heap->facts.is_partial)
        nt_strings_add(
            doubts,
            "The heap's graph is partial: events are missing, as when they outgrow "
            "the room that the process has for them. Counts are too low, and no holder is named.");
}

typedef struct {
    const nt_heap_summary *heap;
    bool is_verbose;
    uint64_t objects, bytes;
    nt_holding *holdings;
    size_t holding_count;
    const nt_live_type **types; /* without the roots */
    size_t type_count;
    nt_strings texts;
} heap_view;

static heap_view view_of(const nt_heap_summary *heap, bool is_verbose)
{
    heap_view v = {heap, is_verbose, .types = nt_alloc(heap->type_count, sizeof(nt_live_type *))};

    v.holdings = nt_find_holdings(heap, &v.holding_count);
    for (size_t i = 0; i < heap->type_count; i++) {
        v.objects += heap->types[i].count;
        v.bytes += heap->types[i].bytes;
        if (heap->types[i].count)
            v.types[v.type_count++] = &heap->types[i];
    }
    return v;
}

static void free_view(heap_view *v)
{
    free(v->holdings);
    free((void *)v->types);
    nt_strings_free(&v->texts);
}

static const char *name_of(const heap_view *v, const nt_live_type *type)
{
    return v->is_verbose ? type->name : type->label;
}

static const nt_live_type *type_at(const heap_view *v, uint32_t step)
{
    return &v->heap->types[v->heap->steps[step].type];
}

static const char *path_to(heap_view *v, uint32_t step)
{
    return nt_strings_adopt(&v->texts, nt_describe_path(v->heap, step, v->is_verbose));
}

/* "1.2 GB retained by 400,000 Visit (and their Byte[]), 94% of the heap" */
static const char *headline_of(heap_view *v, const nt_holding *holding)
{
    double share = 100.0 * (double)holding->retained / (double)NT_MAX(v->bytes, 1);
    nt_buf text = {0};

    nt_buf_printf(&text, "%s retained by %s %s", nt_show_size(holding->retained).text,
                  nt_show_count(holding->count).text, name_of(v, type_at(v, holding->step)));
    if (holding->their[0])
        nt_buf_printf(&text, " (and %s %s%s%s)", holding->count == 1 ? "its" : "their",
                      name_of(v, type_at(v, holding->their[0])), holding->their[1] ? " and " : "",
                      holding->their[1] ? name_of(v, type_at(v, holding->their[1])) : "");
    nt_buf_printf(&text, ", %.*f%% of the heap", share < 1 || (share > 99 && share < 100), share);
    if (holding->reached / 2 > holding->retained)
        nt_buf_printf(&text, "; %s with what others hold too", nt_show_size(holding->reached).text);
    return nt_strings_adopt(&v->texts, nt_buf_detach(&text));
}

/* Where the rest of the resident memory is. NULL if nothing is known. */
static const char *describe_memory(heap_view *v, bool *is_elsewhere)
{
    uint64_t resident = v->heap->facts.resident, committed = v->heap->facts.committed;
    uint64_t managed = NT_MAX(committed, v->bytes), outside = resident - NT_MIN(managed, resident);
    nt_buf text = {0};

    *is_elsewhere = outside > NT_MAX(managed, NOTABLE_MEMORY) && !v->heap->facts.is_partial;
    if (!resident)
        return NULL;
    nt_buf_printf(&text, "Resident memory was %s", nt_show_size(resident).text);
    if (committed)
        nt_buf_printf(&text, ", and the GC had %s, with garbage and free space",
                      nt_show_size(committed).text);
    nt_buf_putc(&text, '.');
    if (*is_elsewhere)
        nt_buf_printf(&text, " So most of it, %s, is %s.", nt_show_size(outside).text,
                      committed ? "outside the managed heap: native memory, or mapped files"
                                : "no live object: native memory, mapped files or garbage");
    return nt_strings_adopt(&v->texts, nt_buf_detach(&text));
}

static int by_bytes(const void *a, const void *b)
{
    const nt_live_type *first = *(const nt_live_type *const *)a;
    const nt_live_type *second = *(const nt_live_type *const *)b;
    int order = NT_COMPARE(second->bytes, first->bytes);

    return order ? order : strcmp(first->name, second->name);
}

static int by_retained(const void *a, const void *b)
{
    int order = NT_COMPARE((*(const nt_live_type *const *)b)->retained,
                           (*(const nt_live_type *const *)a)->retained);

    return order ? order : by_bytes(a, b);
}

static void sort_types(heap_view *v, int (*compare)(const void *, const void *))
{
    qsort((void *)v->types, v->type_count, sizeof(nt_live_type *), compare);
}

static void add_holdings(nt_text_report *r, heap_view *v)
{
    const char *indent = r->layout.style->markdown ? "" : "  ";

    for (size_t i = 0; i < nt_text_limit(r, v->holding_count, HOLDING_ROWS); i++) {
        const nt_holding *holding = &v->holdings[i];

        if (!r->layout.style->markdown)
            nt_buf_putc(r->layout.out, '\n');
        nt_layout_prose(&r->layout, i ? NT_PLAIN : NT_BOLD, "%s", headline_of(v, holding));
        nt_layout_prose(&r->layout, NT_PLAIN, "%sheld by %s", indent, path_to(v, holding->step));
        if (holding->also)
            nt_layout_prose(&r->layout, NT_PLAIN, "%sand also by %s", indent,
                            path_to(v, holding->also));
    }
}

static void add_types(nt_text_report *r, heap_view *v, bool are_own)
{
    size_t all = 0;

    sort_types(v, are_own ? by_retained : by_bytes);
    for (size_t i = 0; i < v->type_count; i++) {
        const nt_live_type *type = v->types[i];

        if ((!are_own || type->is_own) && all++ < nt_text_limit(r, SIZE_MAX, TYPE_ROWS))
            nt_text_add_row(r,
                            (nt_table_row){{nt_show_count(type->count), nt_show_size(type->bytes),
                                            nt_show_size(type->retained)},
                                           name_of(v, type),
                                           .stands_out = type->is_own});
    }
    if (all)
        nt_layout_heading(
            &r->layout, are_own ? "Your types" : "All types", "by %s%s",
            are_own && !v->heap->facts.is_partial ? "what they keep alive" : "their own size",
            r->count < all
                ? nt_strings_format(&v->texts, " (%zu of %zu; --number shows more)", r->count, all)
                : "");
    if (v->heap->facts.is_partial)
        nt_text_end_table(r, 2, (const char *[]){"Objects", "Size", "Type", NULL});
    else
        nt_text_end_table(r, 3, (const char *[]){"Objects", "Size", "Retained", "Type", NULL});
}

void nt_report_heap(nt_text_report *r, const nt_heap_summary *heap)
{
    const char *memory;
    bool is_elsewhere;
    heap_view v;

    if (!heap->step_count)
        return;
    v = view_of(heap, r->layout.style->verbose);
    nt_layout_heading(&r->layout, "Heap", "%s%s live in %s objects; listing them paused it for %s",
                      heap->facts.is_partial ? "at least " : "", nt_show_size(v.bytes).text,
                      nt_show_count(v.objects).text, nt_show_duration(heap->facts.pause).text);
    if ((memory = describe_memory(&v, &is_elsewhere)) != NULL)
        nt_layout_prose(&r->layout, is_elsewhere ? NT_YELLOW : NT_FAINT, "%s", memory);
    if (heap->facts.is_unread && v.holding_count)
        nt_layout_prose(&r->layout, NT_FAINT,
                        "Its memory could not be read, so paths lack fields, and the classes of "
                        "static ones.");
    add_holdings(r, &v);
    add_types(r, &v, true);
    add_types(r, &v, false);
    free_view(&v);
}

void nt_heap_text(nt_buf *out, const nt_heap_summary *heap, const char *name, uint64_t pid,
                  const nt_report_style *style)
{
    nt_text_report r = {{out, style}};
    nt_strings doubts = {0};

    nt_layout_prose(&r.layout, NT_BOLD, "%s%s", name,
                    pid ? nt_strings_format(&r.texts, " (pid %" PRIu64 ")", pid) : "");
    nt_describe_heap_doubts(heap, &doubts);
    for (size_t i = 0; i < doubts.count; i++)
        nt_layout_prose(&r.layout, NT_YELLOW, "%s", doubts.items[i]);
    nt_report_heap(&r, heap);
    nt_strings_free(&doubts);
    nt_text_report_free(&r);
}

/* As JSON. docs/json.md lists the keys. */

static cJSON *known_count(uint64_t count)
{
    return count ? cJSON_CreateNumber((double)count) : cJSON_CreateNull();
}

/* From the root down. */
static cJSON *path_json(const heap_view *v, uint32_t step)
{
    cJSON *array = step ? cJSON_CreateArray() : cJSON_CreateNull();

    for (; step; step = v->heap->steps[step].parent) {
        const nt_heap_step *at = &v->heap->steps[step];
        cJSON *row = cJSON_CreateObject();

        nt_json_set_text(row, "name", type_at(v, step)->name);
        nt_json_set_text(row, "field", *at->field ? at->field : NULL);
        nt_json_set(row, "count", known_count(at->count));
        cJSON_InsertItemInArray(array, 0, row);
    }
    return array;
}

static void add_holding_json(cJSON *row, heap_view *v, const nt_holding *holding)
{
    nt_json_set_text(row, "type", type_at(v, holding->step)->name);
    nt_json_set_count(row, "count", holding->count);
    nt_json_set_count(row, "retained_bytes", holding->retained);
    nt_json_set(row, "path", path_json(v, holding->step));
    nt_json_set(row, "other_path", path_json(v, holding->also));
    nt_json_set_text(row, "text", headline_of(v, holding));
    nt_json_set_text(row, "held_by", path_to(v, holding->step));
    nt_json_set_text(row, "also_held_by", holding->also ? path_to(v, holding->also) : NULL);
}

static void add_type_json(cJSON *row, const nt_live_type *type)
{
    nt_json_set_text(row, "name", type->name);
    nt_json_set_text(row, "short", type->label);
    nt_json_set_text(row, "owner", nt_origin_name(nt_origin_of_live_type(type)));
    nt_json_set_count(row, "count", type->count);
    nt_json_set_count(row, "bytes", type->bytes);
    nt_json_set(row, "retained_bytes", known_count(type->retained));
}

cJSON *nt_heap_json(const nt_heap_summary *heap)
{
    cJSON *json, *list;
    bool is_elsewhere;
    heap_view v;

    if (!heap->step_count)
        return cJSON_CreateNull();
    v = view_of(heap, false);
    json = cJSON_CreateObject();
    nt_json_set_count(json, "objects", v.objects);
    nt_json_set_count(json, "bytes", v.bytes);
    nt_json_set(json, "committed_bytes", known_count(heap->facts.committed));
    nt_json_set(json, "resident_bytes", known_count(heap->facts.resident));
    nt_json_set_text(json, "memory", describe_memory(&v, &is_elsewhere));
    cJSON_AddBoolToObject(json, "mostly_elsewhere", is_elsewhere);
    nt_json_set_seconds(json, "pause_s", heap->facts.pause);
    cJSON_AddBoolToObject(json, "partial", heap->facts.is_partial);
    cJSON_AddBoolToObject(json, "memory_read", !heap->facts.is_unread);
    list = cJSON_AddArrayToObject(json, "holdings");
    for (size_t i = 0; i < v.holding_count; i++)
        add_holding_json(nt_json_add_object(list), &v, &v.holdings[i]);
    sort_types(&v, by_retained);
    list = cJSON_AddArrayToObject(json, "types");
    for (size_t i = 0; i < v.type_count; i++)
        add_type_json(nt_json_add_object(list), v.types[i]);
    free_view(&v);
    return json;
}
