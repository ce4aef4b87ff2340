#include "ntrace/nettrace/shapes.h"

#include <string.h>

#include "ntrace/base/text.h"

enum {
    SHORTEST_TOKEN = 20, /* a random one may have few digits */
    LONGEST_NUMBER = 8,  /* an order's, but not a card's or a telephone's */
    LONGEST_CODE = 9     /* ORA-00001 */
};

static bool is_in_word(char c)
{
    return nt_is_digit(c) || (nt_lower(c) >= 'a' && nt_lower(c) <= 'z') || c == '_' || c & 0x80;
}

static const char *skip_word(const char *at)
{
    while (is_in_word(*at))
        at++;
    return at;
}

static bool is_word(const char *start, const char *end, const char *word)
{
    return nt_skip_prefix(start, word) == end;
}

/* SQL. Each skip_ function returns what follows the token, or NULL if its end is in doubt. */

/* A backslash escapes a quote in MySQL, and not in standard SQL. */
static const char *skip_quoted(const char *at)
{
    char quote = *at++;

    for (bool is_escaped = false; *at; at++) {
        if (*at == quote && is_escaped)
            return NULL;
        if (*at == quote && *++at != quote)
            return is_in_word(*at) ? NULL : at;
        is_escaped = *at == '\\' && !is_escaped;
    }
    return NULL;
}

/* $tag$...$tag$ */
static const char *skip_dollar_quoted(const char *at)
{
    size_t length = (size_t)(skip_word(at + 1) + 1 - at);

    for (const char *end = at + length; (end = strchr(end, '$')) != NULL; end++)
        if (strncmp(end, at, length) == 0)
            return end + length;
    return NULL;
}

/* Comments nest in some dialects only. */
static const char *skip_block_comment(const char *at)
{
    for (at += 2; *at && !(at[0] == '/' && at[1] == '*'); at++)
        if (at[0] == '*' && at[1] == '/')
            return at + 2;
    return NULL;
}

static const char *skip_number(const char *at)
{
    do
        at = skip_word(at + 1);
    while (*at == '.' ||
           ((*at == '-' || *at == '+') && nt_lower(at[-1]) == 'e' && nt_is_digit(at[1])));
    return at;
}

typedef enum {
    SPACE,
    VALUE,
    NAME,
    QUOTED, /* in double quotes: a name in most dialects, and a string in MySQL */
    SIGN
} token_kind;

/* A word may be the prefix of a string, as in N'text'. Oracle's q'[it's]' has other rules. */
static const char *skip_word_or_string(const char *at, token_kind *kind)
{
    const char *end = skip_word(at);

    while (*end == '$')
        end = skip_word(end + 1);
    *kind = *end == '\'' ? VALUE : NAME;
    if (*end == '\'')
        return end == at + 1 && nt_lower(*at) != 'q' ? skip_quoted(end) : NULL;
    return is_word(at, end, "IDENTIFIED") ? NULL : end; /* a bare password may follow */
}

static const char *skip_token(const char *at, token_kind *kind)
{
    *kind = SPACE;
    if ((unsigned char)*at <= ' ')
        return at + 1;
    if (at[0] == '-' && at[1] == '-')
        return at + strcspn(at, "\n");
    if (at[0] == '/' && at[1] == '*')
        return skip_block_comment(at);
    *kind = *at == '"' ? QUOTED : VALUE;
    if (*at == '\'' || *at == '"')
        return skip_quoted(at);
    if (*at == '$' && !nt_is_digit(at[1]) && *skip_word(at + 1) == '$')
        return skip_dollar_quoted(at);
    if (nt_is_digit(*at) || (*at == '.' && nt_is_digit(at[1])))
        return skip_number(at);
    if (*at == '?' || (strchr("@$:", *at) && is_in_word(at[1])))
        return skip_word(at + 1);
    if (is_in_word(*at))
        return skip_word_or_string(at, kind);
    *kind = SIGN;
    return at + 1 + (strchr("@:", *at) && at[1] == *at); /* ::text and @@ROWCOUNT are no values */
}

static bool ends_with(const nt_buf *out, size_t start, const char *text)
{
    size_t length = strlen(text);

    return out->length - start >= length && !memcmp(out->data + out->length - length, text, length);
}

/* The length of a list depends on the values, so only its first item stays. */
static void shorten_list(nt_buf *out, size_t start)
{
    static const struct {
        const char *two, *one;
    } lists[] = {{"?, ?", "?"}, {"?,?", "?"}, {"(?), (?)", "(?)"}, {"(?),(?)", "(?)"}};

    for (size_t i = 0; i < NT_COUNT(lists); i++)
        if (ends_with(out, start, lists[i].two))
            nt_buf_resize(out, out->length - strlen(lists[i].two) + strlen(lists[i].one));
}

static bool is_plain_name(const char *start, const char *end)
{
    return skip_word(start + 1) == end - 1;
}

static bool announces_table(const char *start, const char *end)
{
    static const char *const words[] = {"FROM", "JOIN", "INTO", "UPDATE", "TABLE"};

    for (size_t i = 0; i < NT_COUNT(words); i++)
        if (is_word(start, end, words[i]))
            return true;
    return false;
}

/* Whether it has double quotes where no dialect allows a string. TRIM(... FROM "x") does. */
static bool quotes_names(const char *sql)
{
    bool wants_name = false;
    int depth = 0;
    token_kind kind;

    for (const char *at = sql, *end; *at && (end = skip_token(at, &kind)) != NULL; at = end) {
        if (*at == '#' || (kind == QUOTED && (wants_name || *end == '.')))
            return *at != '#';
        depth += (*at == '(') - (*at == ')');
        if (kind != SPACE)
            wants_name = (kind == SIGN && *at == '.') || (!depth && announces_table(at, end));
    }
    return false;
}

/* In MySQL, # begins a comment. Elsewhere it begins a temporary table, or an operator such as #>.
 */
static bool may_be_comment(const char *at, bool is_table_due)
{
    return *at == '#' && at[1] != '>' && !(is_table_due && (at[1] == '#' || is_in_word(at[1])));
}

void nt_add_sql_shape(nt_buf *out, const char *sql)
{
    size_t start = out->length;
    bool has_quoted_names = strchr(sql, '"') && quotes_names(sql);
    bool wants_space = false, is_after_operator = false, is_in_list = false, is_table_due = false;
    token_kind kind;

    for (const char *at = sql, *end; *at; at = end) {
        end = may_be_comment(at, is_table_due) ? NULL : skip_token(at, &kind);
        if (end && kind == SPACE) {
            wants_space = out->length > start;
            continue;
        }
        if (wants_space)
            nt_buf_putc(out, ' ');
        wants_space = false;
        /* SQLite takes a quoted word for a string if no column has that name. */
        if (end && kind == QUOTED &&
            (!has_quoted_names || !is_plain_name(at, end) ||
             ((is_after_operator || is_in_list) && *end != '.' && !ends_with(out, start, "."))))
            kind = VALUE;
        if (!end ||
            out->length - start + (kind == VALUE ? 1 : (size_t)(end - at)) > NT_LONGEST_SQL) {
            nt_buf_puts(out, "...");
            return;
        }
        nt_buf_add(out, kind == VALUE ? "?" : at, kind == VALUE ? 1 : (size_t)(end - at));
        if (kind == VALUE || *at == ')')
            shorten_list(out, start);
        if (kind == NAME)
            is_in_list = is_word(at, end, "VALUES") || is_word(at, end, "IN");
        is_after_operator = strchr("=<>", *at) || is_word(at, end, "LIKE");
        is_table_due = announces_table(at, end) || (is_table_due && *at == '#');
    }
}

bool nt_looks_like_id(const char *part, size_t length)
{
    size_t digits = 0;

    if (memchr(part, '{', length)) /* of a template */
        return false;
    for (size_t i = 0; i < length; i++) {
        if (strchr("@='%", part[i]))
            return true;
        digits += nt_is_digit(part[i]);
    }
    return digits && (digits == length || digits > 3 || length >= SHORTEST_TOKEN);
}

/* Up to any parameters, as in cart;session=7, or the query of a URL that is escaped within it. */
static size_t length_of_part(const char *part)
{
    size_t length = 0;

    while (!strchr("/;?", part[length]) && !nt_skip_prefix(part + length, "%3F"))
        length++;
    return length;
}

/* A number stays if it has at most so many digits. */
static void add_path(nt_buf *out, const char *path, size_t most_digits)
{
    for (;; path++) {
        size_t length = length_of_part(path);
        bool is_kept = length <= most_digits && strspn(path, "0123456789") == length;

        if (!is_kept && nt_looks_like_id(path, length))
            nt_buf_puts(out, "{id}");
        else
            nt_buf_add(out, path, length);
        path += length;
        path += *path == ';' ? strcspn(path, "/?") : 0;
        if (*path != '/')
            return;
        nt_buf_putc(out, '/');
    }
}

void nt_add_path_shape(nt_buf *out, const char *path)
{
    add_path(out, path, 0);
}

void nt_add_request_shape(nt_buf *out, const char *path)
{
    add_path(out, path, LONGEST_NUMBER);
}

/* The last place where the value has the ends of a whole part, or else those of a word. */
static const char *find_value(const char *path, const char *value)
{
    const char *part = NULL, *word = NULL;

    for (const char *at = path; *value && (at = strstr(at + 1, value)) != NULL;) {
        char after = at[strlen(value)];

        if (at[-1] == '/' && (after == '/' || !after))
            part = at;
        else if (!is_in_word(at[-1]) && at[-1] != '{' && !is_in_word(after))
            word = at;
    }
    return part ? part : word;
}

/* These values choose the handler, so they tell routes apart. */
static bool names_handler(const char *key)
{
    return !strcmp(key, "controller") || !strcmp(key, "action") || !strcmp(key, "area") ||
           !strcmp(key, "handler");
}

/* Of "[a, 1],[b, x[2].txt]". */
static char *last_pair(char *pairs)
{
    char *last = *pairs == '[' ? pairs : NULL;

    for (char *at = pairs; (at = strstr(at, "],[")) != NULL; at = last)
        last = at + 2;
    return last;
}

void nt_add_route_shape(nt_buf *out, const char *path, const char *values)
{
    char *route = nt_strdup(path), *pairs = nt_strdup(values);

    /* From the last one back, since equal values are in the order of the path. */
    for (char *key; *route && (key = last_pair(pairs)) != NULL; *key = '\0') {
        char *value = strstr(key, ", "), *end = strrchr(key, ']'), *before = route;
        const char *at;

        if (!value || !end || end < value)
            continue;
        *value = *end = '\0';
        at = names_handler(key + 1) ? NULL : find_value(route, value + 2);
        if (at) {
            route =
                nt_format("%.*s{%s}%s", (int)(at - route), route, key + 1, at + strlen(value + 2));
            free(before);
        }
    }
    nt_add_request_shape(out, route);
    free(route);
    free(pairs);
}

static bool may_begin_value(const char *message, const char *at)
{
    static const char *const quotes[] = {"\"", "`", " (", "«", "»", "„", "“", "”", "‘", "「"};

    for (size_t i = 0; i < NT_COUNT(quotes); i++)
        if (nt_skip_prefix(at, quotes[i]))
            return true;
    if (*at == '\'') /* but not in "can't" */
        return at == message || at[-1] != 'n' || !is_word(at + 1, skip_word(at + 1), "t");
    return *at == '?' && is_in_word(at[1]);
}

void nt_add_message_shape(nt_buf *out, const char *message)
{
    const char *end = message;

    while (*end && !may_begin_value(message, end))
        end++;
    nt_buf_add(out, message, (size_t)(end - message));
    nt_buf_puts(out, *end ? "..." : "");
}

void nt_add_error_code(nt_buf *out, const char *message)
{
    size_t length = strcspn(message, ": ");

    if (message[length] == ':' && length <= LONGEST_CODE && strcspn(message, "0123456789") < length)
        nt_buf_printf(out, "%.*s: ", (int)length, message);
    nt_buf_puts(out, "...");
}
