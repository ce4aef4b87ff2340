/* The pieces of JSON that is too large for a tree, appended without the cost of printf. */
#ifndef NT_EXPORT_JSON_H
#define NT_EXPORT_JSON_H

#include "ntrace/base/buf.h"

/* Writes twenty bytes at most, and returns their end. */
static inline char *nt_put_number(char *out, uint64_t value)
{
    char *end = out + 1;

    for (uint64_t rest = value; rest >= 10; rest /= 10)
        end++;
    for (char *at = end; at > out; value /= 10)
        *--at = (char)('0' + value % 10);
    return end;
}

void nt_json_number(nt_buf *out, uint64_t value);

/* `value` / 10^decimals, exactly, without trailing zeros. */
void nt_json_fixed(nt_buf *out, uint64_t value, unsigned decimals);

/* With its quotes. `text` must be valid UTF-8, as all text from a trace is. */
void nt_json_string(nt_buf *out, const char *text);

#endif
