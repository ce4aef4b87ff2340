/*
 * Masks secrets in command lines, tests' names and the like. A secret is known by what stands
 * before it (`--api-key X`, `Password=X;`), or by its value. Each of its UTF-16 units becomes `*`,
 * so a text keeps its length and can be masked where it lies.
 */
#ifndef NT_BASE_SECRETS_H
#define NT_BASE_SECRETS_H

#include "ntrace/base/map.h"
#include "ntrace/base/text.h"

/* The values that are known to be secret. {0} has none. */
typedef struct {
    nt_pool values;   /* UTF-16 */
    bool begins[256]; /* whether any value has this first byte */
} nt_secrets;

/* Each adds the secrets that it finds, but none so short or common that it would hide other text.
 */
void nt_secrets_add_variable(nt_secrets *secrets, const char *assignment); /* NAME=VALUE */
void nt_secrets_add_command(nt_secrets *secrets, const nt_strings *arguments);
void nt_secrets_add_utf16(nt_secrets *secrets, const uint8_t *units, size_t count);

void nt_secrets_add_all(nt_secrets *secrets, const nt_secrets *more);
void nt_secrets_free(nt_secrets *secrets);

/*
 * Masks `count` units of UTF-16LE, in which a NUL ends one text and begins the next. Returns the
 * index after the last unit that it changed, or 0. What is masked already stays as it is, with any
 * number that was written over the end of its mask.
 */
size_t nt_mask_utf16(const nt_secrets *secrets, uint8_t *units, size_t count);

/* Masks the UTF-16 within bytes whose layout is unknown. */
void nt_mask_bytes(const nt_secrets *secrets, void *bytes, size_t length);

/* A masked copy, which the caller frees. */
char *nt_masked(const nt_secrets *secrets, const char *text);

#endif
