/* The grammar of --providers. */
#include "ntrace/ipc/providers.h"

#include <string.h>

#include "ntrace/base/units.h"
#include "ntrace/nettrace/event.h"

#define HEX_DIGITS "0123456789abcdefABCDEF"

nt_provider *nt_providers_find(const nt_providers *list, const char *name)
{
    for (size_t i = 0; i < list->count; i++)
        if (nt_same_word(list->items[i].name, name))
            return &list->items[i];
    return NULL;
}

/* The value of the filter among `arguments`, without its quotes; NULL if they have none. */
static const char *find_filter(const char *arguments, int *length)
{
    const char *key = arguments ? strstr(arguments, NT_DIAGNOSTIC_KEY) : NULL;
    const char *value = key ? key + strlen(NT_DIAGNOSTIC_KEY) : "";
    bool is_quoted = *value == '"';

    *length = (int)strcspn(value + is_quoted, is_quoted ? "\"" : ";");
    return key ? value + is_quoted : NULL;
}

static bool has_filter(const nt_provider *provider)
{
    return provider->arguments && strstr(provider->arguments, NT_DIAGNOSTIC_KEY);
}

static void add_filter_line(nt_providers *list, nt_provider *present, const char *line)
{
    int length;
    const char *lines = find_filter(present->arguments, &length), *quote;

    if (strstr(lines, line))
        return;
    quote = lines[-1] == '"' ? "" : "\"";
    present->arguments =
        nt_strings_format(&list->texts, "%.*s%s%.*s\r\n%s%s%s", (int)(lines - present->arguments),
                          present->arguments, quote, length, lines, line, quote, lines + length);
}

/* A filter is a list of lines, so two can be joined. A line that came twice would be obeyed twice.
 */
static void join_filters(nt_providers *list, nt_provider *present, const nt_provider *provider)
{
    int length;
    const char *added = find_filter(provider->arguments, &length);
    char *text = nt_strndup(added, (size_t)length);
    nt_strings lines = {0};

    nt_strings_split(&lines, text, '\n');
    for (size_t i = 0; i < lines.count; i++)
        add_filter_line(list, present, lines.items[i]);
    nt_strings_free(&lines);
    free(text);
}

void nt_providers_require(nt_providers *list, const nt_provider *provider)
{
    nt_provider *present = nt_providers_find(list, provider->name);

    if (!present) {
        NT_APPEND(list->items, list->count, list->capacity, *provider);
        return;
    }
    present->keywords |= provider->keywords;
    if (present->level != NT_LEVEL_ALWAYS)
        present->level = provider->level ? NT_MAX(present->level, provider->level) : 0;
    if (!present->arguments)
        present->arguments = provider->arguments;
    else if (has_filter(provider) && !has_filter(present))
        present->arguments =
            nt_strings_format(&list->texts, "%s;%s", present->arguments, provider->arguments);
    else if (has_filter(provider))
        join_filters(list, present, provider);
}

bool nt_providers_cover(const nt_providers *list, const nt_provider_profile *profile)
{
    for (size_t i = 0; i < NT_COUNT(profile->providers) && profile->providers[i].name; i++) {
        const nt_provider *wanted = &profile->providers[i];
        const nt_provider *present = nt_providers_find(list, wanted->name);

        if (!present || (wanted->keywords & ~present->keywords) ||
            (present->level != NT_LEVEL_ALWAYS && present->level < wanted->level) ||
            (wanted->arguments && !present->arguments))
            return false;
    }
    return list->takes_heaps || !profile->takes_heaps;
}

void nt_providers_free(nt_providers *list)
{
    free(list->items);
    nt_strings_free(&list->warnings);
    nt_strings_free(&list->texts);
}

int nt_parse_level(const char *text, uint32_t *level, nt_error *error)
{
    static const char *const names[] = {"logalways", "critical",      "error",
                                        "warning",   "informational", "verbose"};
    uint64_t number;

    for (*level = 0; *level < NT_COUNT(names); ++*level)
        if (nt_same_word(text, names[*level]))
            return 0;
    if (nt_parse_number(text, UINT32_MAX, &number, error))
        return nt_fail(error, NT_E_USAGE,
                       "'%s' is not a level: write 0 to 5, or logalways, critical, error, "
                       "warning, informational or verbose",
                       text);
    *level = (uint32_t)NT_MIN(number, NT_LEVEL_VERBOSE);
    return 0;
}

static int parse_keywords(const char *text, uint64_t *keywords, nt_error *error)
{
    const char *after_prefix = nt_skip_prefix(text, "0x");
    const char *digits = after_prefix ? after_prefix : text;

    if (!*digits || digits[strspn(digits, HEX_DIGITS)] || strlen(digits + strspn(digits, "0")) > 16)
        return nt_fail(error, NT_E_USAGE,
                       "'%s' is not a set of keywords: write up to 16 hexadecimal digits", text);
    *keywords = strtoull(digits, NULL, 16);
    return 0;
}

/* One escape of a .NET regular expression, which is how scripts write line ends in a value. */
static const char *take_escape(const char *text, nt_buf *out)
{
    static const char letters[] = "abefnrtv", meanings[] = "\a\b\033\f\n\r\t\v";
    const char *letter = strchr(letters, *text);
    size_t digits = *text == 'u' ? 4 : 2;

    if (strchr("ux", *text) && strspn(text + 1, HEX_DIGITS) >= digits) {
        char *number = nt_strndup(text + 1, digits);
        unsigned long unit = strtoul(number, NULL, 16);

        nt_buf_add_from_utf16(out, (uint8_t[]){(uint8_t)unit, (uint8_t)(unit >> 8)}, 1);
        free(number);
        return text + 1 + digits;
    }
    if (!letter && nt_lower(*text) >= 'a' && nt_lower(*text) <= 'z')
        nt_buf_putc(out, '\\'); /* no escape, but perhaps a Windows path */
    nt_buf_add(out, letter ? &meanings[letter - letters] : text, 1);
    return text + 1;
}

static char *unescaped(const char *text)
{
    nt_buf out = {0};

    while (*text) {
        if (text[0] == '\\' && text[1])
            text = take_escape(text + 1, &out);
        else
            nt_buf_putc(&out, *text++);
    }
    return nt_buf_detach(&out);
}

/* A runtime wants quotes only around text that holds its separators. */
static void add_argument_text(nt_buf *out, const char *text, size_t length)
{
    bool needs_quotes = memchr(text, ';', length) || memchr(text, '=', length);

    nt_buf_puts(out, needs_quotes ? "\"" : "");
    for (size_t i = 0; i < length; i++)
        if (text[i] != '"')
            nt_buf_putc(out, text[i]);
    nt_buf_puts(out, needs_quotes ? "\"" : "");
}

static void add_argument(nt_providers *list, const char *pair, nt_buf *out)
{
    const char *equals = pair;

    for (bool quoted = false; *equals && (quoted || *equals != '='); equals++)
        quoted ^= *equals == '"';
    if (!*equals)
        nt_strings_format(&list->warnings,
                          "the provider argument '%s' has no `=`; if it is part of the "
                          "value before it, the shell took away that value's quotes",
                          pair);
    nt_buf_puts(out, out->length ? ";" : "");
    add_argument_text(out, pair, (size_t)(equals - pair));
    nt_buf_putc(out, '=');
    if (*equals)
        add_argument_text(out, equals + 1, strlen(equals + 1));
}

static const char *parse_arguments(nt_providers *list, const char *text)
{
    nt_strings pairs = {0};
    nt_buf out = {0};

    nt_strings_split(&pairs, nt_strings_adopt(&list->texts, unescaped(text)), ';');
    for (size_t i = 0; i < pairs.count; i++)
        add_argument(list, pairs.items[i], &out);
    nt_strings_free(&pairs);
    return out.data ? nt_strings_adopt(&list->texts, out.data) : NULL;
}

static const char *take_field(nt_providers *list, const char **entry)
{
    size_t length = strcspn(*entry, ":");
    const char *field = nt_strings_adopt(&list->texts, nt_trimmed(*entry, length));

    *entry += length + ((*entry)[length] == ':');
    return field;
}

static bool is_guid(const char *name)
{
    return strlen(name) >= 36 && !name[strspn(name, HEX_DIGITS "-{}")];
}

/* A runtime minds letter case, so the names that ntrace knows get theirs. */
static const char *spell(const char *name)
{
    static const char *const known[] = {NT_RUNTIME_PROVIDER, NT_RUNDOWN_PROVIDER,
                                        NT_SAMPLE_PROVIDER,  NT_TASK_PROVIDER,
                                        NT_METRICS_PROVIDER, "System.Runtime"};

    for (size_t i = 0; i < NT_COUNT(known); i++)
        if (nt_same_word(name, known[i]))
            return known[i];
    return name;
}

static int parse_entry(nt_providers *list, const char *entry, nt_provider *provider,
                       nt_error *error)
{
    const char *name = spell(take_field(list, &entry));
    const char *keywords = take_field(list, &entry);
    const char *level = take_field(list, &entry);
    const nt_provider *present = nt_providers_find(list, name);

    *provider = (nt_provider){.name = name, .level = NT_LEVEL_INFORMATIONAL, .by_name = true};
    if (!*name)
        return nt_fail(error, NT_E_USAGE, "it has no name; write Name[:keywords[:level[:k=v]]]");
    if ((*keywords && parse_keywords(keywords, &provider->keywords, error)) ||
        (*level && nt_parse_level(level, &provider->level, error)))
        return -1;
    provider->arguments = parse_arguments(list, entry);
    if (present && present->arguments && provider->arguments)
        return nt_fail(error, NT_E_USAGE, "it has arguments twice; join them with `;`");
    if (is_guid(name))
        nt_strings_format(&list->warnings, "the provider '%s' is a GUID; runtimes know names only",
                          name);
    return 0;
}

static bool has_open_quote(const char *text)
{
    bool open = false;

    for (; *text; text++)
        open ^= *text == '"';
    return open;
}

int nt_providers_parse(nt_providers *list, const char *text, nt_error *error)
{
    nt_strings entries = {0};
    nt_provider provider = {0};
    int result = 0;

    if (strlen(text) > UINT16_MAX)
        return nt_fail(error, NT_E_LIMIT,
                       "the providers are longer than a runtime accepts (64 KB)");
    if (has_open_quote(text))
        return nt_fail(error, NT_E_USAGE, "a quote is not closed in the providers '%s'", text);
    nt_strings_split(&entries, text, ',');
    for (size_t i = 0; i < entries.count && !result; i++) {
        const char *entry = entries.items[i];

        if ((provider.arguments && !strchr(entry, ':')) ||
            strcspn(entry, "=;") < strcspn(entry, ":"))
            nt_strings_format(&list->warnings,
                              "'%s' is taken as a provider, but looks like a fragment of "
                              "a value whose double quotes the shell took away",
                              entry);
        if (parse_entry(list, entry, &provider, error))
            result = nt_fail(error, NT_E_USAGE, "the provider '%s': %s", entry, error->text);
        else
            nt_providers_require(list, &provider);
    }
    nt_strings_free(&entries);
    return result;
}
