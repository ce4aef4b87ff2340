/* Strings. Text inside ntrace is UTF-8; runtimes speak UTF-16LE. */
#ifndef NT_BASE_TEXT_H
#define NT_BASE_TEXT_H

#include "ntrace/base/buf.h"

/* A list that owns its strings. {0} is empty; once it has any, items[count] is NULL. */
typedef struct {
    char **items;
    size_t count;
    size_t capacity;
} nt_strings;

void nt_strings_add(nt_strings *list, const char *text);
void nt_strings_free(nt_strings *list);

/* The first takes ownership of `text`. Each returns the list's new string. */
const char *nt_strings_adopt(nt_strings *list, char *text);
const char *nt_strings_format(nt_strings *list, const char *format, ...) NT_PRINTF(2, 3);

/* Adds the trimmed, non-empty pieces of `text`. Double quotes protect a separator, and stay. */
void nt_strings_split(nt_strings *list, const char *text, char separator);
nt_strings nt_strings_split_each(const nt_strings *texts, char separator); /* a new list */

/* Joins `list` with spaces, quoting the words that need it to be read back by eye. */
void nt_buf_add_words(nt_buf *buf, const nt_strings *list);

/* Conversions append to `buf`. What is not valid in the source becomes U+FFFD. */
void nt_buf_add_from_utf16(nt_buf *buf, const void *units, size_t count);
void nt_buf_add_as_utf16(nt_buf *buf, const char *text); /* with its closing NUL unit */
void nt_buf_add_valid_utf8(nt_buf *buf, const char *bytes, size_t length);

/*
 * The length in bytes of the control character that `text` starts with, or 0. Those that reorder
 * text or break a line count too.
 */
size_t nt_control_at(const char *text, uint32_t *point);

/*
 * Appends `text` so that it can drive neither a terminal nor a CI system that reads the log:
 * control characters are made visible (\x1b), and a space parts "##", and "::" at the start of a
 * line.
 */
void nt_buf_add_printable(nt_buf *buf, const char *text);

/* Likewise for printed JSON, in which it escapes them, so that values stay the same. */
void nt_buf_add_printable_json(nt_buf *buf, const char *json);

static inline bool nt_is_digit(int64_t c)
{
    return c >= '0' && c <= '9';
}

/* Comparisons that ignore the case of ASCII letters. */
static inline char nt_lower(char c)
{
    return (char)(c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c);
}

bool nt_same_word(const char *a, const char *b);
bool nt_has_suffix(const char *text, const char *suffix);
const char *nt_skip_prefix(const char *text, const char *prefix); /* NULL without the prefix */
bool nt_glob_within(const char *pattern, const char *text); /* `*` and `?`, anywhere in text */

/* These take a path of any system, since a trace or a runtime may be another's. */
bool nt_is_program_path(const char *path); /* it ends in .dll or .exe */
char *nt_program_stem(const char *path);   /* its last part, less that; the caller frees it */

/* A copy without the white space at either end, which the caller frees. */
char *nt_trimmed(const char *text, size_t length);

/* Finds the likeliest word that a user meant. Start with {.typed = word}, then offer each. */
typedef struct {
    const char *typed;
    const char *best; /* NULL while nothing is near enough */
    size_t distance;
} nt_guess;

void nt_guess_offer(nt_guess *guess, const char *candidate);

#endif
