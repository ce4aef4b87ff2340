#include "ntrace/base/buf.h"

#include <stdio.h>
#include <string.h>

/* Most buffers hold a name or a line, and so never have to move. */
enum {
    FIRST_CAPACITY = 120
};

void nt_buf_grow(nt_buf *buf, size_t extra)
{
    NT_GROW(buf->data, NT_MAX(buf->length + extra + 1, FIRST_CAPACITY), buf->capacity);
    buf->data[buf->length] = '\0';
}

void nt_buf_consume(nt_buf *buf, size_t length)
{
    if (!length)
        return;
    memmove(buf->data, buf->data + length, buf->length - length);
    nt_buf_resize(buf, buf->length - length);
}

void nt_buf_add(nt_buf *buf, const void *bytes, size_t length)
{
    char *end = nt_buf_reserve(buf, length);

    if (length)
        memcpy(end, bytes, length);
    nt_buf_resize(buf, buf->length + length);
}

void nt_buf_puts(nt_buf *buf, const char *text)
{
    nt_buf_add(buf, text, strlen(text));
}

void nt_buf_vprintf(nt_buf *buf, const char *format, va_list args)
{
    char *end = nt_buf_reserve(buf, 0);
    size_t room = buf->capacity - buf->length, length;
    va_list again;
    int result;

    va_copy(again, args);
    result = vsnprintf(end, room, format, args);
    length = (size_t)NT_MAX(result, 0);
    if (length >= room)
        vsnprintf(nt_buf_reserve(buf, length), length + 1, format, again);
    nt_buf_resize(buf, buf->length + length);
    va_end(again);
}

void nt_buf_printf(nt_buf *buf, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    nt_buf_vprintf(buf, format, args);
    va_end(args);
}

static void add_little_endian(nt_buf *buf, uint64_t value, size_t size)
{
    uint8_t bytes[8];

    for (size_t i = 0; i < size; i++)
        bytes[i] = (uint8_t)(value >> 8 * i);
    nt_buf_add(buf, bytes, size);
}

void nt_buf_u8(nt_buf *buf, uint8_t value)
{
    add_little_endian(buf, value, 1);
}

void nt_buf_u16(nt_buf *buf, uint16_t value)
{
    add_little_endian(buf, value, 2);
}

void nt_buf_u32(nt_buf *buf, uint32_t value)
{
    add_little_endian(buf, value, 4);
}

void nt_buf_u64(nt_buf *buf, uint64_t value)
{
    add_little_endian(buf, value, 8);
}

void nt_buf_var(nt_buf *buf, uint64_t value)
{
    uint8_t *out = (uint8_t *)nt_buf_reserve(buf, 10);
    size_t length = 0;

    for (; value >= 0x80; value >>= 7)
        out[length++] = (uint8_t)(value | 0x80);
    out[length++] = (uint8_t)value;
    nt_buf_resize(buf, buf->length + length);
}

const char *nt_buf_text(const nt_buf *buf)
{
    return buf->data ? buf->data : "";
}

char *nt_buf_detach(nt_buf *buf)
{
    char *text = buf->data ? buf->data : nt_strdup("");

    *buf = (nt_buf){0};
    return text;
}

void nt_buf_free(nt_buf *buf)
{
    free(buf->data);
    *buf = (nt_buf){0};
}

char *nt_format(const char *format, ...)
{
    nt_buf buf = {0};
    va_list args;

    va_start(args, format);
    nt_buf_vprintf(&buf, format, args);
    va_end(args);
    return nt_buf_detach(&buf);
}
