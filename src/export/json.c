#include "ntrace/export/json.h"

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

/* DEL and the C1 controls are legal in JSON, but a terminal may act on them. */
static unsigned needs_escape(const unsigned char *at)
{
    if (*at < 0x20 || *at == '"' || *at == '\\' || *at == 0x7F)
        return 1;
    return *at == 0xC2 && at[1] >= 0x80 && at[1] < 0xA0 ? 2 : 0;
}

void nt_json_string(nt_buf *out, const char *text)
{
    const unsigned char *at = (const unsigned char *)text;

    nt_buf_putc(out, '"');
    for (;;) {
        const unsigned char *plain = at;

        while (!needs_escape(at))
            at++;
        nt_buf_add(out, plain, (size_t)(at - plain));
        if (!*at)
            break;
        at += needs_escape(at);
        if (at[-1] == '"' || at[-1] == '\\' || at[-1] == '\n')
            nt_buf_printf(out, "\\%c", at[-1] == '\n' ? 'n' : at[-1]);
        else
            nt_buf_printf(out, "\\u%04x", (unsigned)at[-1]);
    }
    nt_buf_putc(out, '"');
}
