#include "ntrace/export/json.h"

#include "ntrace/base/text.h"

void nt_json_number(nt_buf *out, uint64_t value)
{
    char *end = nt_put_number(nt_buf_reserve(out, 20), value);

    nt_buf_resize(out, (size_t)(end - out->data));
}

void nt_json_fixed(nt_buf *out, uint64_t value, unsigned decimals)
{
    char digits[48];
    char *at = digits + sizeof(digits), *end = at;

    for (; decimals; decimals--, value /= 10)
        if (at < end || value % 10)
            *--at = (char)('0' + value % 10);
    if (at < end)
        *--at = '.';
    do
        *--at = (char)('0' + value % 10);
    while (value /= 10);
    nt_buf_add(out, at, (size_t)(end - at));
}

/* The bytes to escape at `at`: what JSON demands, and what nt_buf_add_printable_json() escapes. */
static size_t needs_escape(const char *at, uint32_t *point)
{
    unsigned char byte = (unsigned char)*at;

    if (byte >= 0x7F)
        return nt_control_at(at, point);
    if (byte > '#' ? byte != '\\' : byte == ' ' || byte == '!' || (byte == '#' && at[1] != '#'))
        return 0;
    *point = byte;
    return 1;
}

void nt_json_string(nt_buf *out, const char *text)
{
    nt_buf_putc(out, '"');
    for (;;) {
        const char *plain = text;
        uint32_t point;
        size_t length;

        while (!(length = needs_escape(text, &point)))
            text++;
        nt_buf_add(out, plain, (size_t)(text - plain));
        if (!*text)
            break;
        text += length;
        if (point == '"' || point == '\\' || point == '\n')
            nt_buf_printf(out, "\\%c", point == '\n' ? 'n' : (char)point);
        else
            nt_buf_printf(out, "\\u%04x", (unsigned)point);
    }
    nt_buf_putc(out, '"');
}
