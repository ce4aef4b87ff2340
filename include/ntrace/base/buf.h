/*
 * A growing run of bytes, for text and for binary messages. {0} is an empty buffer. Once anything
 * was added, data[length] is NUL.
 */
#ifndef NT_BASE_BUF_H
#define NT_BASE_BUF_H

#include <stdarg.h>

#include "ntrace/base/alloc.h"

#if defined(__clang__)
#define NT_PRINTF(format_at, first_at) __attribute__((format(printf, format_at, first_at)))
#elif defined(__GNUC__)
#define NT_PRINTF(format_at, first_at) __attribute__((format(gnu_printf, format_at, first_at)))
#else
#define NT_PRINTF(format_at, first_at)
#endif

/* For the rare path of a hot function, which then need not save registers for it. */
#ifdef __GNUC__
#define NT_OUT_OF_LINE __attribute__((noinline))
#else
#define NT_OUT_OF_LINE
#endif

typedef struct {
    char *data;
    size_t length;
    size_t capacity;
} nt_buf;

void nt_buf_grow(nt_buf *buf, size_t extra); /* only for nt_buf_reserve() */

/* Returns where `extra` bytes can be written; nt_buf_resize() then makes them part of it. */
static inline char *nt_buf_reserve(nt_buf *buf, size_t extra)
{
    if (!buf->data || buf->capacity - buf->length <= extra)
        nt_buf_grow(buf, extra);
    return buf->data + buf->length;
}

/* Within what was reserved. */
static inline void nt_buf_resize(nt_buf *buf, size_t length)
{
    buf->length = length;
    if (buf->data)
        buf->data[length] = '\0';
}

static inline void nt_buf_putc(nt_buf *buf, char c)
{
    *nt_buf_reserve(buf, 1) = c;
    nt_buf_resize(buf, buf->length + 1);
}

void nt_buf_consume(nt_buf *buf, size_t length); /* drops bytes from the front */

void nt_buf_add(nt_buf *buf, const void *bytes, size_t length);
void nt_buf_puts(nt_buf *buf, const char *text);
void nt_buf_printf(nt_buf *buf, const char *format, ...) NT_PRINTF(2, 3);
void nt_buf_vprintf(nt_buf *buf, const char *format, va_list args) NT_PRINTF(2, 0);

/* Little-endian integers, and unsigned LEB128. */
void nt_buf_u8(nt_buf *buf, uint8_t value);
void nt_buf_u16(nt_buf *buf, uint16_t value);
void nt_buf_u32(nt_buf *buf, uint32_t value);
void nt_buf_u64(nt_buf *buf, uint64_t value);
void nt_buf_var(nt_buf *buf, uint64_t value);

const char *nt_buf_text(const nt_buf *buf); /* "" when empty */
char *nt_buf_detach(nt_buf *buf);           /* the caller frees it; the buffer is empty again */
void nt_buf_free(nt_buf *buf);              /* the buffer is empty again */

/* A new string, which the caller frees. */
char *nt_format(const char *format, ...) NT_PRINTF(1, 2);

#endif
