/*
 * The one way to read bytes that came from a socket or a file. A read past the end gives zeros
 * and sets `failed` for good, so a parser reads a whole record and then checks once.
 */
#ifndef NT_BASE_CURSOR_H
#define NT_BASE_CURSOR_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    const uint8_t *at;
    const uint8_t *end;
    bool failed;
} nt_cursor;

/* Borrows the bytes. */
static inline nt_cursor nt_cursor_over(const void *bytes, size_t length)
{
    const uint8_t *start = bytes ? bytes : (const void *)"";
    return (nt_cursor){start, start + length, false};
}

static inline size_t nt_cursor_left(const nt_cursor *cursor)
{
    return (size_t)(cursor->end - cursor->at);
}

static inline void nt_cursor_fail(nt_cursor *cursor)
{
    cursor->at = cursor->end;
    cursor->failed = true;
}

/* Steps over `length` bytes and returns their start, or NULL if there are not so many. */
static inline const uint8_t *nt_take(nt_cursor *cursor, uint64_t length)
{
    const uint8_t *start = cursor->at;

    if (length > nt_cursor_left(cursor)) {
        nt_cursor_fail(cursor);
        return NULL;
    }
    cursor->at += length;
    return start;
}

/* A cursor over the next `length` bytes. If there are not so many, both have failed. */
static inline nt_cursor nt_take_cursor(nt_cursor *cursor, uint64_t length)
{
    const uint8_t *start = nt_take(cursor, length);
    return start ? (nt_cursor){start, cursor->at, cursor->failed} : *cursor;
}

static inline uint8_t nt_take_u8(nt_cursor *cursor)
{
    const uint8_t *p = nt_take(cursor, 1);
    return p ? p[0] : 0;
}

static inline uint16_t nt_take_u16(nt_cursor *cursor)
{
    const uint8_t *p = nt_take(cursor, 2);
    return (uint16_t)(p ? p[0] | p[1] << 8 : 0);
}

static inline uint32_t nt_take_u32(nt_cursor *cursor)
{
    const uint8_t *p = nt_take(cursor, 4);
    return p ? p[0] | (uint32_t)p[1] << 8 | (uint32_t)p[2] << 16 | (uint32_t)p[3] << 24 : 0;
}

static inline uint64_t nt_take_u64(nt_cursor *cursor)
{
    uint64_t low = nt_take_u32(cursor);
    uint64_t high = nt_take_u32(cursor);
    return cursor->failed ? 0 : low | high << 32;
}

/* It leaves the caller's cursor where it is. */
static inline uint32_t nt_u32_at(nt_cursor bytes, uint64_t offset)
{
    nt_take(&bytes, offset);
    return nt_take_u32(&bytes);
}

/* Unsigned LEB128, of ten bytes at most. */
static inline uint64_t nt_take_var(nt_cursor *cursor)
{
    uint64_t value = 0;

    for (unsigned shift = 0; shift < 70 && cursor->at < cursor->end; shift += 7) {
        uint8_t byte = *cursor->at++;

        value |= (uint64_t)(byte & 0x7F) << shift;
        if (byte < 0x80)
            return value;
    }
    nt_cursor_fail(cursor);
    return 0;
}

#endif
