/* An inspection as JSON. It can be too large for a tree, so it is written as text. */
#include "ntrace/export/json.h"

#include <string.h>

#include "ntrace/export/inspection.h"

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
    nt_buf_printf(out, ",\"approximate\":%s}", source->is_approximate ? "true" : "false");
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
