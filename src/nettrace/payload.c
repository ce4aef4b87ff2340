/* Walks any payload by the description of its fields. */
#include "ntrace/nettrace/payload.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "ntrace/nettrace/date.h"
#include "ntrace/nettrace/decoder.h"

typedef struct {
    const nt_event *event;
    nt_value_visitor *visit;
    void *context;
    nt_buf text;
    /* Empty structs, and arrays that share their bytes, could make any number of values. */
    uint64_t budget;
} payload_walker;

/* Of four units at once, in either byte order. */
static bool has_nul_unit(const uint8_t *at)
{
    const uint64_t ones = UINT64_C(0x0001000100010001);
    uint64_t units;

    memcpy(&units, at, sizeof(units));
    return (units - ones) & ~units & ones << 15;
}

nt_utf16 nt_take_utf16(nt_cursor *cursor)
{
    const uint8_t *start = cursor->at, *at = start;

    while (cursor->end - at >= 8 && !has_nul_unit(at))
        at += 8;
    while (cursor->end - at >= 2 && (at[0] | at[1]))
        at += 2;
    nt_take(cursor, (size_t)(at - start) + 2);
    return (nt_utf16){start, (size_t)(at - start) / 2};
}

/* Megabytes of method names are nearly all ASCII, and compilers vectorise this loop. */
static bool narrow(char *out, nt_utf16 text)
{
    uint8_t beyond_ascii = 0;

    for (size_t i = 0; i < text.count; i++) {
        out[i] = (char)text.units[2 * i];
        beyond_ascii |= (uint8_t)((text.units[2 * i] & 0x80) | text.units[2 * i + 1]);
    }
    return !beyond_ascii;
}

const char *nt_utf16_text(nt_utf16 text, nt_buf *buf)
{
    nt_buf_resize(buf, 0);
    if (narrow(nt_buf_reserve(buf, text.count), text))
        nt_buf_resize(buf, text.count);
    else
        nt_buf_add_from_utf16(buf, text.units, text.count);
    return nt_buf_text(buf);
}

static nt_value signed_value(int64_t integer)
{
    return (nt_value){NT_VALUE_SIGNED, .integer = integer};
}

static nt_value natural_value(nt_value_kind kind, uint64_t natural)
{
    return (nt_value){kind, .natural = natural};
}

static nt_value take_real(nt_cursor *input, bool single)
{
    nt_value value = {NT_VALUE_REAL};

    if (single) {
        uint32_t bits = nt_take_u32(input);
        float real;

        memcpy(&real, &bits, sizeof(real));
        value.real = real;
    } else {
        uint64_t bits = nt_take_u64(input);

        memcpy(&value.real, &bits, sizeof(value.real));
    }
    return value;
}

/* A System.Decimal: a sign and a scale, then 96 bits. */
static nt_value take_decimal(nt_cursor *input)
{
    uint32_t flags = nt_take_u32(input);
    nt_value value = {NT_VALUE_REAL, .real = nt_take_u32(input) * 18446744073709551616.0};
    double divisor = flags >> 31 ? -1 : 1;

    for (uint32_t scale = flags >> 16 & 0x1F; scale; scale--)
        divisor *= 10;
    value.real = (value.real + (double)nt_take_u64(input)) / divisor;
    return value;
}

static void add_guid(nt_buf *text, nt_cursor *input)
{
    nt_buf_printf(text, "%08" PRIx32, nt_take_u32(input));
    for (int i = 0; i < 2; i++)
        nt_buf_printf(text, "-%04x", nt_take_u16(input));
    for (int i = 0; i < 8; i++)
        nt_buf_printf(text, i == 0 || i == 2 ? "-%02x" : "%02x", nt_take_u8(input));
}

/* A FILETIME: tenths of microseconds since 1601. */
static void add_date(nt_buf *text, uint64_t ticks)
{
    nt_date date = nt_date_from_time((int64_t)(ticks / 10000) - INT64_C(11644473600000));

    nt_buf_printf(text, "%04d-%02d-%02dT%02d:%02d:%02d.%07dZ", date.year, date.month, date.day,
                  date.hour, date.minute, date.second, (int)(ticks % 10000000));
}

static void add_characters(nt_buf *text, nt_cursor *input, uint32_t type, size_t count)
{
    const uint8_t *bytes = nt_take(input, type == NT_FIELD_CHAR16 ? count * 2 : count);

    if (bytes && type == NT_FIELD_CHAR16)
        nt_buf_add_from_utf16(text, bytes, count);
    else if (bytes)
        nt_buf_add_valid_utf8(text, (const char *)bytes, count);
}

static nt_value take_text(payload_walker *walker, nt_cursor *input, uint32_t type, size_t count)
{
    nt_buf *text = &walker->text;

    nt_buf_resize(text, 0);
    if (type == NT_FIELD_STRING)
        nt_utf16_text(nt_take_utf16(input), text);
    else if (type == NT_FIELD_GUID)
        add_guid(text, input);
    else if (type == NT_FIELD_DATE)
        add_date(text, nt_take_u64(input));
    else if (type == NT_FIELD_CHAR16 || type == NT_FIELD_CHAR8)
        add_characters(text, input, type, count);
    else
        nt_cursor_fail(input);
    walker->budget -= NT_MIN(walker->budget, text->length);
    return (nt_value){NT_VALUE_TEXT, .text = nt_buf_text(text)};
}

static nt_value take_scalar(payload_walker *walker, nt_cursor *input, uint32_t type)
{
    bool wide = type == NT_FIELD_ADDRESS || walker->event->type->pointer_size == 8;
    uint64_t bits;

    switch (type) {
    case NT_FIELD_BOOL8:
        return natural_value(NT_VALUE_BOOL, nt_take_u8(input) != 0);
    case NT_FIELD_BOOL32:
        return natural_value(NT_VALUE_BOOL, nt_take_u32(input) != 0);
    case NT_FIELD_I8:
        return signed_value((int8_t)nt_take_u8(input));
    case NT_FIELD_I16:
        return signed_value((int16_t)nt_take_u16(input));
    case NT_FIELD_I32:
        return signed_value((int32_t)nt_take_u32(input));
    case NT_FIELD_I64:
        return signed_value((int64_t)nt_take_u64(input));
    case NT_FIELD_SVAR:
        bits = nt_take_var(input);
        return signed_value((int64_t)(bits >> 1 ^ (0 - (bits & 1))));
    case NT_FIELD_U8:
        return natural_value(NT_VALUE_UNSIGNED, nt_take_u8(input));
    case NT_FIELD_U16:
        return natural_value(NT_VALUE_UNSIGNED, nt_take_u16(input));
    case NT_FIELD_U32:
        return natural_value(NT_VALUE_UNSIGNED, nt_take_u32(input));
    case NT_FIELD_U64:
        return natural_value(NT_VALUE_UNSIGNED, nt_take_u64(input));
    case NT_FIELD_VAR:
        return natural_value(NT_VALUE_UNSIGNED, nt_take_var(input));
    case NT_FIELD_POINTER:
    case NT_FIELD_ADDRESS:
        return natural_value(NT_VALUE_ADDRESS, wide ? nt_take_u64(input) : nt_take_u32(input));
    case NT_FIELD_F32:
    case NT_FIELD_F64:
        return take_real(input, type == NT_FIELD_F32);
    case NT_FIELD_DECIMAL:
        return take_decimal(input);
    default:
        return take_text(walker, input, type, 1);
    }
}

static void emit(payload_walker *walker, const char *name, nt_value value)
{
    value.name = name;
    walker->visit(walker->context, &value);
}

static void walk_value(payload_walker *walker, nt_cursor *input, const nt_field *field,
                       const char *name);

static void walk_members(payload_walker *walker, nt_cursor *input, const nt_field *parent)
{
    const nt_field *end = parent + parent->span;

    for (const nt_field *field = parent + 1; field < end && !input->failed; field += field->span)
        walk_value(walker, input, field, field->name);
}

/* With a `count` of SIZE_MAX, as many as `input` holds. Characters make one string. */
static void walk_elements(payload_walker *walker, nt_cursor *input, const nt_field *element,
                          size_t count, const char *name)
{
    if (element->type == NT_FIELD_CHAR8 || element->type == NT_FIELD_CHAR16) {
        size_t held = nt_cursor_left(input) / (element->type == NT_FIELD_CHAR16 ? 2 : 1);
        nt_value text = take_text(walker, input, element->type, count == SIZE_MAX ? held : count);

        if (!input->failed)
            emit(walker, name, text);
        return;
    }
    emit(walker, name, (nt_value){NT_VALUE_ARRAY});
    for (size_t i = 0; !input->failed && (count == SIZE_MAX ? nt_cursor_left(input) : i < count);
         i++)
        walk_value(walker, input, element, NULL);
    emit(walker, name, (nt_value){NT_VALUE_ARRAY_END});
}

/* The elements lie elsewhere in the payload. */
static void walk_distant(payload_walker *walker, nt_cursor *input, const nt_field *field,
                         const char *name)
{
    uint32_t place = nt_take_u32(input);
    nt_cursor payload = nt_cursor_over(walker->event->payload, walker->event->payload_size);
    nt_cursor elements;

    if (field->type == NT_FIELD_RELATIVE_ARRAY)
        payload.at = input->at;
    nt_take(&payload, place & 0xFFFF);
    elements = nt_take_cursor(&payload, place >> 16);
    if (!input->failed)
        walk_elements(walker, &elements, field + 1, SIZE_MAX, name);
    if (elements.failed)
        nt_cursor_fail(input);
}

static void walk_value(payload_walker *walker, nt_cursor *input, const nt_field *field,
                       const char *name)
{
    if (!walker->budget) {
        nt_cursor_fail(input);
        return;
    }
    walker->budget--;
    if (field->type == NT_FIELD_STRUCT) {
        emit(walker, name, (nt_value){NT_VALUE_STRUCT});
        walk_members(walker, input, field);
        emit(walker, name, (nt_value){NT_VALUE_STRUCT_END});
    } else if (field->span == 1) {
        nt_value value = take_scalar(walker, input, field->type);

        if (!input->failed)
            emit(walker, name, value);
    } else if (field->type == NT_FIELD_ARRAY) {
        walk_elements(walker, input, field + 1, nt_take_u16(input), name);
    } else if (field->type == NT_FIELD_FIXED_ARRAY) {
        walk_elements(walker, input, field + 1, field->length, name);
    } else {
        walk_distant(walker, input, field, name);
    }
}

bool nt_payload_walk(const nt_event *event, nt_value_visitor *visit, void *context)
{
    const nt_event_type *type = event->type;
    nt_cursor input = nt_cursor_over(event->payload, event->payload_size);
    payload_walker walker = {event, visit, context};

    walker.budget = 64 + (uint64_t)event->payload_size * (NT_MAX_NESTING + 4);
    for (size_t i = 0; i < type->field_count && !input.failed; i += type->fields[i].span) {
        const nt_field *field = &type->fields[i];

        if (!type->self_described && !nt_cursor_left(&input))
            break;
        if (field->type == NT_FIELD_STRUCT && !*field->name)
            walk_members(&walker, &input, field);
        else
            walk_value(&walker, &input, field, field->name);
    }
    nt_buf_free(&walker.text);
    return !input.failed;
}

/* The fewest digits that read back as the same number. */
static void add_real(nt_buf *buf, double real)
{
    char text[32];

    for (int digits = 15; digits <= 17; digits++) {
        snprintf(text, sizeof(text), "%.*g", digits, real);
        if (strtod(text, NULL) == real)
            break;
    }
    nt_buf_puts(buf, text);
}

void nt_buf_add_value(nt_buf *buf, const nt_value *value)
{
    if (value->kind == NT_VALUE_SIGNED)
        nt_buf_printf(buf, "%" PRId64, value->integer);
    else if (value->kind == NT_VALUE_UNSIGNED || value->kind == NT_VALUE_ADDRESS)
        nt_buf_printf(buf, "%" PRIu64, value->natural);
    else if (value->kind == NT_VALUE_BOOL)
        nt_buf_puts(buf, value->natural ? "true" : "false");
    else if (value->kind == NT_VALUE_REAL)
        add_real(buf, value->real);
    else if (value->kind == NT_VALUE_TEXT)
        nt_buf_puts(buf, value->text);
}

typedef struct {
    const char *name;
    nt_buf *text;
    bool found;
} field_search;

static void offer_field(void *context, const nt_value *value)
{
    field_search *search = context;

    if (search->found || value->kind > NT_VALUE_TEXT || !value->name ||
        !nt_same_word(value->name, search->name))
        return;
    search->found = true;
    nt_buf_add_value(search->text, value);
}

bool nt_payload_field(const nt_event *event, const char *name, nt_buf *text)
{
    field_search search = {name, text, false};

    nt_payload_walk(event, offer_field, &search);
    return search.found;
}
