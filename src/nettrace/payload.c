/*
 * Walks any payload by the description of its fields.
 *
 * An EventSource describes its fields in one way but has several ways to write them, and a trace
 * does not say which it took. So each layout is tried, to find the one that fits the bytes.
 */
#include "ntrace/nettrace/payload.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "ntrace/nettrace/date.h"
#include "ntrace/nettrace/decoder.h"

/* {0} is what the description says. */
typedef struct {
    /* The self-describing format: a truth value takes one byte, and a decimal is a double. */
    bool is_packed;
    /* A bit for each integer of 8 or 16 bits, in order, that takes 32, as small enums do. */
    unsigned widened;
    bool ends_at_text; /* it may hold a NUL, and then it and all that follows would be misread */
} payload_layout;

enum {
    MOST_WIDENED = 6 /* with more small integers than this, only the first ones are tried wide */
};

typedef struct {
    const nt_event *event;
    payload_layout layout;   /* `widened` is used up along the way */
    nt_value_visitor *visit; /* NULL only tries the layout */
    void *context;
    bool is_odd;      /* a value was out of its type's range */
    bool is_cut;      /* a text has a NUL, where those who show it will stop */
    bool has_distant; /* elements that lie after the last field */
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

void nt_buf_add_text(nt_buf *buf, nt_utf16 text)
{
    if (narrow(nt_buf_reserve(buf, text.count), text))
        nt_buf_resize(buf, buf->length + text.count);
    else
        nt_buf_add_from_utf16(buf, text.units, text.count);
}

const char *nt_utf16_text(nt_utf16 text, nt_buf *buf)
{
    nt_buf_resize(buf, 0);
    nt_buf_add_text(buf, text);
    return nt_buf_text(buf);
}

char *nt_take_text(nt_cursor *cursor)
{
    nt_buf text = {0};

    nt_utf16_text(nt_take_utf16(cursor), &text);
    return nt_buf_detach(&text);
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
        value.is_single = true;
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
    if (walker->layout.ends_at_text && (type == NT_FIELD_STRING || count > 1))
        nt_cursor_fail(input);
    if (type == NT_FIELD_STRING && !walker->visit)
        nt_take_utf16(input);
    else if (type == NT_FIELD_STRING)
        nt_utf16_text(nt_take_utf16(input), text);
    else if (type == NT_FIELD_COUNTED_TEXT)
        add_characters(text, input, NT_FIELD_CHAR8, nt_take_u16(input));
    else if (type == NT_FIELD_GUID)
        add_guid(text, input);
    else if (type == NT_FIELD_DATE)
        add_date(text, nt_take_u64(input));
    else if (type == NT_FIELD_CHAR16 || type == NT_FIELD_CHAR8)
        add_characters(text, input, type, count);
    else
        nt_cursor_fail(input);
    walker->is_cut |= walker->visit && strlen(nt_buf_text(text)) < text->length &&
                      type == NT_FIELD_CHAR16 && count > 1;
    walker->budget -= NT_MIN(walker->budget, text->length);
    return (nt_value){NT_VALUE_TEXT, .text = nt_buf_text(text)};
}

static nt_value take_truth(payload_walker *walker, nt_cursor *input, bool is_byte)
{
    uint32_t bits = is_byte ? nt_take_u8(input) : nt_take_u32(input);

    walker->is_odd |= bits > 1;
    return natural_value(NT_VALUE_BOOL, bits != 0);
}

static bool is_small_integer(uint32_t type)
{
    return type >= NT_FIELD_I8 && type <= NT_FIELD_U16;
}

static nt_value take_small_integer(payload_walker *walker, nt_cursor *input, uint32_t type)
{
    bool is_byte = type <= NT_FIELD_U8, is_signed = type == NT_FIELD_I8 || type == NT_FIELD_I16;
    uint32_t bits = is_byte ? nt_take_u8(input) : nt_take_u16(input);
    int32_t number = !is_signed ? (int32_t)bits : is_byte ? (int8_t)bits : (int16_t)bits;

    for (int left = !(walker->layout.widened & 1) ? 0 : is_byte ? 3 : 2; left; left--)
        walker->is_odd |= nt_take_u8(input) != (number < 0 ? 0xFF : 0);
    walker->layout.widened >>= 1;
    return is_signed ? signed_value(number) : natural_value(NT_VALUE_UNSIGNED, bits);
}

static nt_value take_scalar(payload_walker *walker, nt_cursor *input, uint32_t type)
{
    bool wide = type == NT_FIELD_ADDRESS || walker->event->type->pointer_size == 8;
    uint64_t bits;

    switch (type) {
    case NT_FIELD_BOOL8:
    case NT_FIELD_BOOL32:
        return take_truth(walker, input, type == NT_FIELD_BOOL8 || walker->layout.is_packed);
    case NT_FIELD_I8:
    case NT_FIELD_U8:
    case NT_FIELD_I16:
    case NT_FIELD_U16:
        return take_small_integer(walker, input, type);
    case NT_FIELD_I32:
        return signed_value((int32_t)nt_take_u32(input));
    case NT_FIELD_I64:
        return signed_value((int64_t)nt_take_u64(input));
    case NT_FIELD_SVAR:
        bits = nt_take_var(input);
        return signed_value((int64_t)(bits >> 1 ^ (0 - (bits & 1))));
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
        return walker->layout.is_packed ? take_real(input, false) : take_decimal(input);
    default:
        return take_text(walker, input, type, 1);
    }
}

static void emit(payload_walker *walker, const char *name, nt_value value)
{
    value.name = name;
    if (walker->visit)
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

    walker->has_distant = true;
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

typedef enum {
    FITS_NOT,
    FITS_ODDLY,
    FITS
} fit;

static fit walk(const nt_event *event, payload_layout layout, nt_value_visitor *visit,
                void *context)
{
    const nt_event_type *type = event->type;
    nt_cursor input = nt_cursor_over(event->payload, event->payload_size);
    payload_walker walker = {event, layout, visit, context};

    walker.budget = 64 + (uint64_t)event->payload_size * (NT_MAX_NESTING + 4);
    for (size_t i = 0; i < type->field_count && !input.failed; i += type->fields[i].span) {
        const nt_field *field = &type->fields[i];

        /* An older runtime sends fewer of the fields that the table of known events has. */
        if (!type->self_described && !nt_cursor_left(&input))
            break;
        if (field->type == NT_FIELD_STRUCT && !*field->name)
            walk_members(&walker, &input, field);
        else
            walk_value(&walker, &input, field, field->name);
    }
    nt_buf_free(&walker.text);
    if (input.failed || (nt_cursor_left(&input) && !walker.has_distant) || walker.is_cut)
        return FITS_NOT;
    return walker.is_odd ? FITS_ODDLY : FITS;
}

/* What the fields of a type allow. */
typedef struct {
    bool may_be_packed;
    bool is_nested; /* a source with a manifest sends no struct or array */
    unsigned small_integers;
} leeway;

static leeway leeway_of(const nt_event_type *type)
{
    leeway room = {0};

    for (size_t i = 0; type->self_described && i < type->field_count; i++) {
        uint32_t code = type->fields[i].type;

        if (code >= NT_FIELD_SVAR) /* only format 6 has it, and is as it describes itself */
            return (leeway){0};
        room.may_be_packed |= code == NT_FIELD_BOOL32 || code == NT_FIELD_DECIMAL;
        room.is_nested |= type->fields[i].span > 1;
        room.small_integers += is_small_integer(code);
    }
    room.small_integers = room.is_nested ? 0 : NT_MIN(room.small_integers, MOST_WIDENED);
    return room;
}

static void spell_value(void *context, const nt_value *value)
{
    nt_buf_add_value(context, value);
    nt_buf_u8(context, 0);
}

static bool read_alike(const nt_event *event, payload_layout one, payload_layout other)
{
    nt_buf a = {0}, b = {0};
    bool alike;

    walk(event, one, spell_value, &a);
    walk(event, other, spell_value, &b);
    alike = a.length == b.length && memcmp(nt_buf_text(&a), nt_buf_text(&b), a.length) == 0;
    nt_buf_free(&a);
    nt_buf_free(&b);
    return alike;
}

/*
 * Returns false if another layout fits too, and gives other values. The one nearest to the
 * description wins then, as small integers are far more common than small enums.
 */
static bool choose_layout(const nt_event *event, payload_layout *chosen)
{
    leeway room = leeway_of(event->type);
    unsigned widenings = 1U << room.small_integers, count = widenings + room.may_be_packed;
    bool has_fit = false;

    *chosen = (payload_layout){.is_packed = room.may_be_packed && room.is_nested};
    if (count == 1 || (chosen->is_packed && walk(event, *chosen, NULL, NULL) == FITS))
        return true;
    for (unsigned i = 0; i < count; i++) {
        payload_layout next = {i == widenings, i < widenings ? i : 0};

        if (walk(event, next, NULL, NULL) != FITS)
            continue;
        if (has_fit && !read_alike(event, *chosen, next))
            return false;
        if (!has_fit)
            *chosen = next;
        has_fit = true;
    }
    return true;
}

bool nt_payload_walk(const nt_event *event, nt_value_visitor *visit, void *context)
{
    payload_layout chosen;
    bool is_certain = choose_layout(event, &chosen);

    return walk(event, chosen, visit, context) != FITS_NOT && is_certain;
}

static void ignore_value(void *context, const nt_value *value)
{
    (void)context;
    (void)value;
}

/* Of the runtime's events, which may have grown, only an exception holds a program's own text. */
void nt_payload_walk_sound(const nt_event *event, nt_value_visitor *visit, void *context)
{
    payload_layout chosen;

    choose_layout(event, &chosen);
    chosen.ends_at_text =
        (event->type->self_described || event->type->kind == NT_EVENT_EXCEPTION) &&
        walk(event, chosen, ignore_value, NULL) == FITS_NOT;
    walk(event, chosen, visit, context);
}

/* The fewest digits that read back as the same number. */
static void add_real(nt_buf *buf, double real, bool is_single)
{
    char text[40];

    for (int digits = is_single ? 6 : 15; digits <= 17; digits++) {
        snprintf(text, sizeof(text), "%.*g", digits, real);
        if ((is_single ? strtof(text, NULL) : strtod(text, NULL)) == real)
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
        add_real(buf, value->real, value->is_single);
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

    nt_payload_walk_sound(event, offer_field, &search);
    return search.found;
}
