/* UTF-8 and UTF-16. libuv exports conversions only from 1.47, and C11's depend on the locale. */
#include "ntrace/base/text.h"

#include <string.h>

#include "ntrace/base/cursor.h"

enum {
    REPLACEMENT = 0xFFFD
};

static bool is_surrogate(uint32_t point)
{
    return (point & ~0x7FFU) == 0xD800;
}

/* Writes four bytes at most, and returns their end. */
static char *put_utf8(char *out, uint32_t point)
{
    static const uint8_t leads[] = {0x00, 0xC0, 0xE0, 0xF0};
    int extra = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);

    *out++ = (char)(leads[extra] | point >> 6 * extra);
    while (extra--)
        *out++ = (char)(0x80 | (point >> 6 * extra & 0x3F));
    return out;
}

static void add_utf8(nt_buf *buf, uint32_t point)
{
    char bytes[4];

    nt_buf_add(buf, bytes, (size_t)(put_utf8(bytes, point) - bytes));
}

static uint32_t take_utf8(nt_cursor *text)
{
    static const uint32_t least[] = {0, 0x80, 0x800, 0x10000};
    uint32_t point = nt_take_u8(text);
    int extra = (point >= 0xC0) + (point >= 0xE0) + (point >= 0xF0);

    if (point < 0x80)
        return point;
    if (!extra || point > 0xF4)
        return REPLACEMENT;
    point &= 0x3FU >> extra;
    for (int i = 0; i < extra; i++) {
        if (!nt_cursor_left(text) || (*text->at & 0xC0) != 0x80)
            return REPLACEMENT;
        point = point << 6 | (nt_take_u8(text) & 0x3FU);
    }
    return point < least[extra] || point > 0x10FFFF || is_surrogate(point) ? REPLACEMENT : point;
}

static uint32_t take_utf16(nt_cursor *text)
{
    uint32_t high = nt_take_u16(text);
    nt_cursor ahead = *text;
    uint32_t low;

    if (!is_surrogate(high))
        return high;
    low = nt_take_u16(&ahead);
    if (high >= 0xDC00 || (low & 0xFC00) != 0xDC00)
        return REPLACEMENT;
    *text = ahead;
    return 0x10000 + ((high & 0x3FF) << 10 | (low & 0x3FF));
}

void nt_buf_add_from_utf16(nt_buf *buf, const void *units, size_t count)
{
    nt_cursor text = nt_cursor_over(units, count * 2);
    char *out = nt_buf_reserve(buf, count * 3);

    while (nt_cursor_left(&text))
        out = put_utf8(out, take_utf16(&text));
    nt_buf_resize(buf, (size_t)(out - buf->data));
}

void nt_buf_add_as_utf16(nt_buf *buf, const char *text)
{
    nt_cursor rest = nt_cursor_over(text, strlen(text) + 1);

    while (nt_cursor_left(&rest)) {
        uint32_t point = take_utf8(&rest);

        if (point >= 0x10000) {
            nt_buf_u16(buf, (uint16_t)(0xD800 | (point - 0x10000) >> 10));
            point = 0xDC00 | (point & 0x3FF);
        }
        nt_buf_u16(buf, (uint16_t)point);
    }
}

void nt_buf_add_valid_utf8(nt_buf *buf, const char *bytes, size_t length)
{
    nt_cursor rest = nt_cursor_over(bytes, length);

    while (nt_cursor_left(&rest))
        add_utf8(buf, take_utf8(&rest));
}

/* Also in export/page/dom.js. */
static bool is_control(uint32_t point)
{
    return point < 0x20 || (point >= 0x7F && point < 0xA0) || point == 0x61C || point == 0x200E ||
           point == 0x200F || (point >= 0x2028 && point <= 0x202E) ||
           (point >= 0x2066 && point <= 0x2069);
}

size_t nt_control_at(const char *text, uint32_t *point)
{
    size_t length = 1;
    nt_cursor rest;

    while (length < 3 && *text && (text[length] & 0xC0) == 0x80)
        length++;
    rest = nt_cursor_over(text, length);
    *point = take_utf8(&rest);
    return is_control(*point) ? length - nt_cursor_left(&rest) : 0;
}

/* Whatever is not ASCII may be white space, which GitHub skips at the start of a line. */
static bool starts_line(const nt_buf *buf, size_t at)
{
    while (at && (buf->data[at - 1] == ' ' || (buf->data[at - 1] & 0x80)))
        at--;
    return !at || buf->data[at - 1] == '\n';
}

/* "##[", "##vso[" and "##teamcity[" are commands anywhere in a CI log, and "::" starts one's line.
 */
static bool would_begin_command(const nt_buf *buf, uint32_t next)
{
    if ((next != '#' && next != ':') || !buf->length || buf->data[buf->length - 1] != (char)next)
        return false;
    return next == '#' || starts_line(buf, buf->length - 1);
}

void nt_buf_add_printable(nt_buf *buf, const char *text)
{
    nt_cursor rest = nt_cursor_over(text, strlen(text));

    while (nt_cursor_left(&rest)) {
        uint32_t point = take_utf8(&rest);

        if (would_begin_command(buf, point))
            nt_buf_putc(buf, ' ');
        if (is_control(point))
            nt_buf_printf(buf, point < 0x100 ? "\\x%02x" : "\\u%04x", (unsigned)point);
        else
            add_utf8(buf, point);
    }
}

void nt_buf_add_printable_json(nt_buf *buf, const char *json)
{
    nt_cursor rest = nt_cursor_over(json, strlen(json));

    while (nt_cursor_left(&rest)) {
        uint32_t point = take_utf8(&rest);

        /* Any below a space is the white space between values. */
        if ((point > ' ' && is_control(point)) || would_begin_command(buf, point))
            nt_buf_printf(buf, "\\u%04x", (unsigned)point);
        else
            add_utf8(buf, point);
    }
}
