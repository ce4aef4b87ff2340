#include "event_json.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "ntrace/export/json.h"
#include "ntrace/nettrace/payload.h"

char *nt_event_json_head(const nt_event_type *type, uint32_t pid)
{
    nt_buf head = {0};

    if (pid)
        nt_buf_printf(&head, ",\"pid\":%" PRIu32, pid);
    nt_buf_puts(&head, ",\"provider\":");
    nt_json_string(&head, type->provider);
    nt_buf_puts(&head, ",\"event\":");
    nt_json_string(&head, type->display_name);
    nt_buf_printf(&head, ",\"id\":%" PRIu32 ",\"thread\":", type->id);
    return nt_buf_detach(&head);
}

static void separate(nt_buf *out)
{
    char last = out->data[out->length - 1];

    if (last != '{' && last != '[')
        nt_buf_putc(out, ',');
}

static void add_hex(nt_buf *out, uint64_t value, size_t digits)
{
    char *text = nt_buf_reserve(out, digits);

    for (size_t i = digits; i--; value >>= 4)
        text[i] = "0123456789abcdef"[value & 15];
    nt_buf_resize(out, out->length + digits);
}

/* As text, because most readers of JSON round a number of more than 53 bits. */
static void add_address(nt_buf *out, uint64_t address)
{
    size_t digits = 1;

    while (digits < 16 && address >> 4 * digits)
        digits++;
    nt_buf_puts(out, "\"0x");
    add_hex(out, address, digits);
    nt_buf_putc(out, '"');
}

static void add_value(void *context, const nt_value *value)
{
    nt_buf *out = context;

    if (value->kind == NT_VALUE_STRUCT_END || value->kind == NT_VALUE_ARRAY_END) {
        nt_buf_putc(out, value->kind == NT_VALUE_STRUCT_END ? '}' : ']');
        return;
    }
    separate(out);
    if (value->name) {
        nt_json_string(out, value->name);
        nt_buf_putc(out, ':');
    }
    if (value->kind == NT_VALUE_STRUCT || value->kind == NT_VALUE_ARRAY)
        nt_buf_putc(out, value->kind == NT_VALUE_STRUCT ? '{' : '[');
    else if (value->kind == NT_VALUE_TEXT)
        nt_json_string(out, value->text);
    else if (value->kind == NT_VALUE_UNSIGNED)
        nt_json_number(out, value->natural);
    else if (value->kind == NT_VALUE_ADDRESS)
        add_address(out, value->natural);
    else if (value->kind == NT_VALUE_REAL && isnan(value->real))
        nt_buf_puts(out, "\"NaN\"");
    else if (value->kind == NT_VALUE_REAL && isinf(value->real))
        nt_buf_puts(out, value->real < 0 ? "\"-Infinity\"" : "\"Infinity\"");
    else
        nt_buf_add_value(out, value);
}

static void add_payload(nt_buf *out, const nt_event *event)
{
    bool understood;
    size_t start;

    nt_buf_puts(out, ",\"payload\":{");
    start = out->length;
    understood = nt_payload_walk(event, add_value, out);
    if (!understood) {
        nt_buf_resize(out, start);
        nt_payload_walk_sound(event, add_value, out);
    }
    nt_buf_putc(out, '}');
    if (understood || !event->payload_size)
        return;
    nt_buf_puts(out, ",\"raw\":\"");
    for (size_t i = 0; i < event->payload_size; i++)
        add_hex(out, event->payload[i], 2);
    nt_buf_putc(out, '"');
}

static void add_activity(nt_buf *out, const char *key, const uint8_t guid[16])
{
    static const uint8_t none[16] = {0};
    static const uint8_t order[16] = {3, 2, 1, 0, 5, 4, 7, 6, 8, 9, 10, 11, 12, 13, 14, 15};

    if (memcmp(guid, none, sizeof(none)) == 0)
        return;
    nt_buf_puts(out, key);
    for (size_t i = 0; i < sizeof(order); i++) {
        if (i >= 4 && i <= 10 && i % 2 == 0)
            nt_buf_putc(out, '-');
        add_hex(out, guid[order[i]], 2);
    }
    nt_buf_putc(out, '"');
}

static void add_stack(nt_buf *out, const nt_event *event, nt_address_names *names)
{
    nt_buf_puts(out, ",\"stack\":[");
    for (size_t i = 0; i < event->stack->depth; i++) {
        uint32_t frame = nt_frame_at(names, event->stack->frames[i], event->timestamp);

        separate(out);
        nt_json_string(out, nt_function_of(names->frames, frame)->name);
    }
    if (event->stack->depth == NT_RUNTIME_DEPTH)
        nt_buf_puts(out, ",\"" NT_CUT_STACK "\"");
    nt_buf_putc(out, ']');
}

/* One for each frame of the stack, unless none is known. */
static void add_lines(nt_buf *out, const nt_event *event, nt_address_names *names)
{
    size_t before = out->length;
    nt_event_kind kind = event->type->kind;
    bool was_interrupted =
        kind == NT_EVENT_CPU_SAMPLE || (kind == NT_EVENT_SAMPLE && nt_sample_is_managed(event));
    bool has_any = false;

    nt_buf_puts(out, ",\"lines\":[");
    for (size_t i = 0; i < event->stack->depth; i++) {
        uint32_t frame =
            nt_line_frame_at(names, event->stack->frames[i], event->timestamp, was_interrupted);
        char *place = nt_frame_place(&names->frames->items[frame]);

        separate(out);
        if (place)
            nt_json_string(out, place);
        else
            nt_buf_puts(out, "null");
        was_interrupted &= nt_function_of(names->frames, frame)->code == NT_CODE_KERNEL;
        has_any |= place != NULL;
        free(place);
    }
    nt_buf_putc(out, ']');
    if (!has_any)
        nt_buf_resize(out, before);
}

void nt_event_json(nt_buf *out, const nt_event *event, uint64_t time, const char *head,
                   nt_address_names *names)
{
    nt_buf_puts(out, "{\"time_s\":");
    nt_json_fixed(out, time, 9);
    if (event->pid)
        nt_buf_printf(out, ",\"pid\":%" PRIu32, event->pid);
    nt_buf_puts(out, head);
    nt_json_number(out, event->thread);
    add_activity(out, ",\"activity\":\"", event->activity);
    add_activity(out, ",\"related_activity\":\"", event->related_activity);
    add_payload(out, event);
    if (names && event->stack)
        add_stack(out, event, names);
    if (names && event->stack && nt_address_names_have_lines(names))
        add_lines(out, event, names);
    nt_buf_puts(out, "}\n");
}
