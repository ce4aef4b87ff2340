/* An inspection as JSON. It can be too large for a tree, so it is written as text. */
#include "ntrace/export/json.h"

#include <string.h>

#include "ntrace/base/json.h"
#include "ntrace/diagnose/trim.h"
#include "ntrace/export/inspection.h"
#include "ntrace/profile/analysis.h"

enum {
    MOST_STORED_NODES = 20000,
    LONGEST_TEXT = 2000, /* of those that are read */
    DEEPEST_STACK = 4096
};

#define NAME(SYMBOL, name) name,
static const char *const kind_names[] = {NT_NODE_KINDS(NAME) NULL};
static const char *const flag_names[] = {NT_NODE_FLAGS(NAME) NULL};
static const char *const gap_names[] = {NT_GAPS(NAME) NULL};
#undef NAME

/* By nt_origin and by nt_code_kind. */
static const char *const origin_names[] = {"unknown",   "runtime", "framework",   "package",
                                           "generated", "tracing", "application", NULL};
static const char *const code_names[] = {"managed", "native", "kernel", NULL};

/* Each `key` comes with all the punctuation before its value. */
static void put_text(nt_buf *out, const char *key, const char *text)
{
    nt_buf valid = {0};
    const char *at = text;

    nt_buf_puts(out, key);
    if (!text) {
        nt_buf_puts(out, "null");
        return;
    }
    while (*at && (unsigned char)*at < 0x80)
        at++;
    if (*at)
        nt_buf_add_valid_utf8(&valid, text, strlen(text));
    nt_json_string(out, *at ? valid.data : text);
    nt_buf_free(&valid);
}

static void put_number(nt_buf *out, const char *key, uint64_t value)
{
    nt_buf_puts(out, key);
    nt_json_number(out, value);
}

static void put_numbers(nt_buf *out, const char *key, const uint32_t *values, size_t count)
{
    nt_buf_puts(out, key);
    nt_buf_putc(out, '[');
    for (size_t i = 0; i < count; i++)
        put_number(out, i ? "," : "", values[i]);
    nt_buf_putc(out, ']');
}

static void put_bits(nt_buf *out, const char *key, unsigned bits, const char *const *names)
{
    nt_buf_puts(out, key);
    nt_buf_putc(out, '[');
    for (size_t i = 0, count = 0; names[i]; i++)
        if (bits >> i & 1)
            put_text(out, count++ ? "," : "", names[i]);
    nt_buf_putc(out, ']');
}

static void put_finding(nt_buf *out, const nt_inspection_view *view, size_t index)
{
    const nt_finding *finding = &view->findings->items[index];
    nt_strings lines = {0};
    nt_buf text = {0};

    nt_describe_finding(view, index, &lines);
    for (size_t i = 0; i < lines.count; i++)
        nt_buf_printf(&text, "%s%s", i ? "\n" : "", lines.items[i]);
    put_text(out, "{\"kind\":", nt_finding_name(finding->kind));
    put_text(out, ",\"text\":", nt_buf_text(&text));
    put_numbers(out, ",\"nodes\":", finding->nodes, finding->count);
    nt_buf_putc(out, '}');
    nt_strings_free(&lines);
    nt_buf_free(&text);
}

static void put_frame(nt_buf *out, const nt_frames *frames, uint32_t frame)
{
    const nt_function *function = nt_function_of(frames, frame);
    const nt_source_lines *source = &frames->items[frame].source;

    put_text(out, "{\"name\":", function->name);
    put_text(out, ",\"brief\":", function->brief);
    put_text(out, ",\"module\":", function->module);
    put_text(out, ",\"origin\":", origin_names[function->origin]);
    put_text(out, ",\"code\":", code_names[function->code]);
    put_text(out, ",\"test\":", function->test);
    put_text(out, ",\"file\":", source->file);
    if (source->file) {
        put_number(out, ",\"line\":", source->line);
        put_number(out, ",\"lastLine\":", NT_MAX(source->line, source->last_line));
    } else {
        nt_buf_puts(out, ",\"line\":null,\"lastLine\":null");
    }
    nt_buf_printf(out, ",\"approximate\":%s,\"inlined\":%s}",
                  source->is_approximate ? "true" : "false",
                  function->is_inlined ? "true" : "false");
}

static void put_node(nt_buf *out, const nt_node *node)
{
    put_text(out, "{\"kind\":", kind_names[node->kind]);
    put_number(out, ",\"id\":", node->id);
    put_text(out, ",\"label\":", node->label);
    put_number(out, ",\"count\":", node->count);
    put_bits(out, ",\"flags\":", node->flags, flag_names);
    put_number(out, ",\"steadyNs\":", node->steady);
    put_numbers(out, ",\"stack\":", node->stack.frames, node->stack.depth);
    put_numbers(out, ",\"waitsFor\":", node->edges, node->edge_count);
    nt_buf_putc(out, '}');
}

void nt_inspection_json(nt_buf *out, const nt_inspection *inspection, const nt_findings *findings)
{
    put_number(out, "{\"pid\":", inspection->pid);
    put_text(out, ",\"name\":", inspection->name);
    put_text(out, ",\"runtime\":", inspection->runtime);
    put_text(out, ",\"source\":", inspection->fallback ? "eventpipe" : "memory");
    put_text(out, ",\"fallback\":", inspection->fallback);
    put_bits(out, ",\"gaps\":", inspection->gaps, gap_names);
    put_number(out, ",\"watchedNs\":", inspection->stalls.watched);
    put_number(out, ",\"crowdedNs\":", inspection->stalls.crowded);
    put_number(out, ",\"collectingNs\":", inspection->stalls.collecting);
    nt_buf_puts(out, ",\n\"findings\":[");
    for (size_t i = 0; i < findings->count; i++) {
        nt_buf_puts(out, i ? ",\n" : "\n");
        put_finding(out, &(nt_inspection_view){inspection, findings}, i);
    }
    nt_buf_puts(out, "],\n\"frames\":[");
    for (uint32_t i = 0; i < inspection->frames.count; i++) {
        nt_buf_puts(out, i ? ",\n" : "\n");
        put_frame(out, &inspection->frames, i);
    }
    nt_buf_puts(out, "],\n\"nodes\":[");
    for (size_t i = 0; i < inspection->count; i++) {
        nt_buf_puts(out, i ? ",\n" : "\n");
        put_node(out, &inspection->nodes[i]);
    }
    nt_buf_puts(out, "]}");
}

void nt_inspection_store(nt_buf *out, nt_inspection *inspection)
{
    nt_findings findings;

    nt_inspection_trim(inspection, MOST_STORED_NODES);
    findings = nt_findings_of(inspection);
    nt_inspection_json(out, inspection, &findings);
    if (out->length > NT_LARGEST_INSPECTION)
        nt_buf_free(out);
    nt_findings_free(&findings);
}

/* Reading. The findings are not read, since they follow from the rest. */

/* A copy that the caller frees, or NULL if it is absent. */
static char *take_text(const cJSON *object, const char *key)
{
    const char *text = cJSON_GetStringValue(nt_json_member(object, key));
    nt_buf valid = {0};

    if (!text)
        return NULL;
    nt_buf_puts(&valid, "");
    nt_buf_add_valid_utf8(&valid, text, NT_MIN(strlen(text), LONGEST_TEXT));
    return nt_buf_detach(&valid);
}

/* That, or "", which lasts as long as `texts`. */
static const char *borrow_text(nt_strings *texts, const cJSON *object, const char *key)
{
    char *text = take_text(object, key);

    return text ? nt_strings_adopt(texts, text) : "";
}

static uint32_t take_u32(const cJSON *object, const char *key)
{
    return (uint32_t)NT_MIN(nt_json_count(object, key), UINT32_MAX);
}

/* Its place among the names; `otherwise` if it is none of them. */
static int index_of(const cJSON *name, const char *const *names, int otherwise)
{
    for (int i = 0; names[i] && cJSON_IsString(name); i++)
        if (strcmp(name->valuestring, names[i]) == 0)
            return i;
    return otherwise;
}

static unsigned take_bits(const cJSON *object, const char *key, const char *const *names)
{
    const cJSON *list = nt_json_member(object, key), *name;
    unsigned bits = 0;

    cJSON_ArrayForEach (name, list) {
        int bit = index_of(name, names, -1);

        bits |= bit < 0 ? 0 : 1U << bit;
    }
    return bits;
}

static bool is_index(const cJSON *item, size_t count)
{
    return cJSON_IsNumber(item) && item->valueint >= 0 && (size_t)item->valueint < count;
}

static uint32_t take_frame(nt_frames *frames, const cJSON *json)
{
    nt_strings texts = {0};
    const char *test = borrow_text(&texts, json, "test"), *file = borrow_text(&texts, json, "file");
    nt_function function = {
        .origin = (nt_origin)index_of(nt_json_member(json, "origin"), origin_names, 0),
        .code = (nt_code_kind)index_of(nt_json_member(json, "code"), code_names, 0),
        .test = *test ? test : NULL,
        .is_inlined = nt_json_is_true(json, "inlined"),
    };
    uint32_t frame;

    function.name = borrow_text(&texts, json, "name");
    function.brief = borrow_text(&texts, json, "brief");
    function.module = borrow_text(&texts, json, "module");
    function.roles = nt_roles_of_function(&function);
    frame = nt_frame_with_lines(frames, nt_frame_add(frames, &function),
                                (nt_source_lines){*file ? file : NULL, take_u32(json, "line"),
                                                  take_u32(json, "lastLine"),
                                                  nt_json_is_true(json, "approximate")});
    nt_strings_free(&texts);
    return frame;
}

typedef struct {
    nt_inspection *inspection;
    uint32_t *frames; /* by their stored numbers */
    size_t frame_count, frame_capacity, node_count;
    uint32_t calls[DEEPEST_STACK];
} reading;

static bool take_node(reading *r, const cJSON *json)
{
    const cJSON *stack = nt_json_member(json, "stack"), *edges = nt_json_member(json, "waitsFor");
    const cJSON *item;
    /* A later version's kind of wait is at least something that other code must end. */
    nt_node node = {
        .kind = (nt_node_kind)index_of(nt_json_member(json, "kind"), kind_names, NT_NODE_PROMISE),
        .flags = take_bits(json, "flags", flag_names),
        .id = nt_json_count(json, "id"),
        .count = nt_json_count(json, "count"),
        .stack = {r->calls},
        .steady = nt_json_count(json, "steadyNs"),
    };
    size_t room = node.kind == NT_NODE_AWAIT ? 1 : NT_COUNT(r->calls);
    char *label;
    uint32_t n;

    cJSON_ArrayForEach (item, stack) {
        if (!is_index(item, r->frame_count))
            return false;
        if (node.stack.depth < room)
            r->calls[node.stack.depth++] = r->frames[item->valueint];
        else
            node.flags |= NT_IS_CUT;
    }
    node.stack.frames = node.stack.depth ? r->calls : NULL;
    node.label = label = take_text(json, "label");
    n = nt_node_add(r->inspection, node);
    free(label);
    cJSON_ArrayForEach (item, edges) {
        if (!is_index(item, r->node_count))
            return false;
        nt_edge_add(r->inspection, n, (uint32_t)item->valueint);
    }
    return true;
}

bool nt_inspection_parse(const char *text, size_t length, nt_inspection *inspection)
{
    cJSON *json = length <= NT_LARGEST_INSPECTION ? cJSON_ParseWithLength(text, length) : NULL;
    const cJSON *frames = nt_json_member(json, "frames"), *nodes = nt_json_member(json, "nodes");
    const cJSON *item;
    reading r = {inspection, .node_count = (size_t)cJSON_GetArraySize(nodes)};
    bool is_valid;

    inspection->pid = take_u32(json, "pid");
    inspection->name = take_text(json, "name");
    inspection->runtime = take_text(json, "runtime");
    inspection->fallback = take_text(json, "fallback");
    inspection->gaps = take_bits(json, "gaps", gap_names);
    inspection->stalls.watched = nt_json_count(json, "watchedNs");
    inspection->stalls.crowded = nt_json_count(json, "crowdedNs");
    inspection->stalls.collecting = nt_json_count(json, "collectingNs");
    is_valid = inspection->name && cJSON_IsArray(nodes) && r.node_count <= NT_MOST_NODES;
    cJSON_ArrayForEach (item, frames)
        NT_APPEND(r.frames, r.frame_count, r.frame_capacity, take_frame(&inspection->frames, item));
    cJSON_ArrayForEach (item, nodes)
        is_valid = is_valid && take_node(&r, item);
    if (!is_valid)
        nt_inspection_free(inspection);
    free(r.frames);
    cJSON_Delete(json);
    return is_valid;
}
