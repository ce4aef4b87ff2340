#include "ntrace/base/text.h"

#include <ctype.h>
#include <string.h>

const char *nt_strings_adopt(nt_strings *list, char *text)
{
    NT_GROW(list->items, list->count + 2, list->capacity);
    list->items[list->count++] = text;
    list->items[list->count] = NULL;
    return text;
}

const char *nt_strings_format(nt_strings *list, const char *format, ...)
{
    nt_buf text = {0};
    va_list args;

    va_start(args, format);
    nt_buf_vprintf(&text, format, args);
    va_end(args);
    return nt_strings_adopt(list, nt_buf_detach(&text));
}

void nt_strings_add(nt_strings *list, const char *text)
{
    nt_strings_adopt(list, nt_strdup(text));
}

void nt_strings_free(nt_strings *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i]);
    free(list->items);
    *list = (nt_strings){0};
}

void nt_strings_split(nt_strings *list, const char *text, char separator)
{
    while (*text) {
        const char *end = text;
        char *piece;

        for (bool quoted = false; *end && (quoted || *end != separator); end++)
            quoted ^= *end == '"';
        piece = nt_trimmed(text, (size_t)(end - text));
        if (*piece)
            nt_strings_adopt(list, piece);
        else
            free(piece);
        text = *end ? end + 1 : end;
    }
}

nt_strings nt_strings_split_each(const nt_strings *texts, char separator)
{
    nt_strings pieces = {0};

    for (size_t i = 0; i < texts->count; i++)
        nt_strings_split(&pieces, texts->items[i], separator);
    return pieces;
}

void nt_buf_add_words(nt_buf *buf, const nt_strings *list)
{
    for (size_t i = 0; i < list->count; i++) {
        const char *word = list->items[i];
        const char *quote = !*word || strpbrk(word, " \t") ? "\"" : "";

        nt_buf_printf(buf, "%s%s%s%s", i ? " " : "", quote, word, quote);
    }
}

const char *nt_skip_prefix(const char *text, const char *prefix)
{
    for (; *prefix; text++, prefix++)
        if (*text != *prefix && nt_lower(*text) != nt_lower(*prefix))
            return NULL;
    return text;
}

bool nt_same_word(const char *a, const char *b)
{
    const char *rest = nt_skip_prefix(a, b);

    return rest && !*rest;
}

bool nt_has_suffix(const char *text, const char *suffix)
{
    size_t length = strlen(text), tail = strlen(suffix);

    return length >= tail && nt_same_word(text + length - tail, suffix);
}

/* Only the latest `*` is ever retried, which keeps the time at text times pattern. */
bool nt_glob_within(const char *pattern, const char *text)
{
    const char *retry_pattern = pattern, *retry_text = text;

    while (*pattern) {
        if (*pattern == '*') {
            retry_pattern = ++pattern;
            retry_text = text;
        } else if (!*text) {
            return false;
        } else if (*pattern == '?' || nt_lower(*pattern) == nt_lower(*text)) {
            pattern++;
            text++;
        } else {
            pattern = retry_pattern;
            text = ++retry_text;
        }
    }
    return true;
}

bool nt_is_program_path(const char *path)
{
    return nt_has_suffix(path, ".dll") || nt_has_suffix(path, ".exe");
}

char *nt_program_stem(const char *path)
{
    const char *name = path + strlen(path);

    while (name > path && !strchr("/\\", name[-1]))
        name--;
    return nt_strndup(name, strlen(name) - (nt_is_program_path(name) ? strlen(".dll") : 0));
}

char *nt_trimmed(const char *text, size_t length)
{
    for (; length && isspace((unsigned char)*text); length--)
        text++;
    while (length && isspace((unsigned char)text[length - 1]))
        length--;
    return nt_strndup(text, length);
}

static size_t edit_distance(const char *a, const char *b)
{
    size_t length = strlen(b), distance;
    size_t *row = nt_alloc(length + 1, sizeof(*row));

    for (size_t j = 0; j <= length; j++)
        row[j] = j;
    for (; *a; a++) {
        size_t diagonal = row[0]++;

        for (size_t j = 1; j <= length; j++) {
            size_t replaced = diagonal + (nt_lower(*a) != nt_lower(b[j - 1]));

            diagonal = row[j];
            row[j] = NT_MIN(replaced, NT_MIN(row[j], row[j - 1]) + 1);
        }
    }
    distance = row[length];
    free(row);
    return distance;
}

void nt_guess_offer(nt_guess *guess, const char *candidate)
{
    size_t length = strlen(guess->typed);
    size_t distance = edit_distance(guess->typed, candidate);

    /* Short words lie close together: --kill is not a slip for --all, nor --sleep for --keep. */
    if (length < 6 && nt_lower(*guess->typed) != nt_lower(*candidate))
        return;
    if (length >= 3 && nt_skip_prefix(candidate, guess->typed))
        distance = NT_MIN(distance, 2);
    if (distance > NT_MAX(length / 3, 2) || distance >= length)
        return;
    if (!guess->best || distance < guess->distance) {
        guess->best = candidate;
        guess->distance = distance;
    }
}
