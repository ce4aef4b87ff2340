#include "ntrace/base/secrets.h"

#include <string.h>

enum {
    LONGEST_NAME = 64,   /* no search for a name's other end goes further */
    SHORTEST_VALUE = 6,  /* below this, a value is as likely to be any other text */
    LONGEST_WORD = 12,   /* a value of more letters is no folder's or assembly's name by chance */
    SHORTEST_TOKEN = 16, /* of a secret that only its length gives away */
    LONGEST_NUMBER = 4,  /* at the end of a mask */
    MIDDLE_DOT = 0xB7    /* xUnit's ellipsis has three of these, or three full stops */
};

typedef enum {
    INNOCENT,
    SECRET,
    ALSO_PROSE, /* as in "unexpected token: }", so after that word and a colon it takes quotes */
    ALSO_DATA   /* as in Finds(key: "a"), so after that word and a colon not even quotes do */
} meaning;

/* How a name ends, in any letter case and with any of `-_.` in it. The first that fits decides. */
static const struct {
    const char *ending;
    meaning meaning;
    bool is_word; /* not the end of a longer one, as in "monkey" */
} names[] = {
    {"publickeytoken", INNOCENT},
    {"cancellationtoken", INNOCENT},
    {"continuationtoken", INNOCENT},
    {"metadatatoken", INNOCENT},
    {"publickey", INNOCENT},
    {"partitionkey", INNOCENT},
    {"rowkey", INNOCENT},
    {"cachekey", INNOCENT},
    {"foreignkey", INNOCENT},
    {"sortkey", INNOCENT},
    {"oldpwd", INNOCENT},
    {"password", SECRET},
    {"passwd", SECRET},
    {"passphrase", SECRET},
    {"pwd", SECRET},
    {"secret", SECRET},
    {"apikey", SECRET},
    {"accesskey", SECRET},
    {"accountkey", SECRET},
    {"privatekey", SECRET},
    {"secretkey", SECRET},
    {"secretkeybase", SECRET},
    {"authorization", SECRET},
    {"cookie", SECRET},
    {"storepass", SECRET},
    {"keypass", SECRET},
    {"sshpass", SECRET},
    {"token", ALSO_PROSE},
    {"credential", ALSO_PROSE},
    {"credentials", ALSO_PROSE},
    {"pass", ALSO_PROSE, true},
    {"auth", ALSO_PROSE, true},
    {"pat", ALSO_PROSE, true},
    {"sig", ALSO_PROSE, true},
    {"key", ALSO_DATA, true},
};

/* Options that take a secret only after a certain word of the command. */
static const struct {
    const char *word, *option;
} short_options[] = {
    {"nuget", "-k"},   {"nuget", "-sk"}, {"source", "-p"}, {"login", "-p"},    {"dev-certs", "-p"},
    {"sshpass", "-p"}, {"sqlcmd", "-P"}, {"curl", "-u"},   {"curl", "--user"},
};

/* Any variable that these set may be a secret, whatever its name. */
static const char *const variable_options[] = {"-e", "--env", "--environment"};

static const char *const schemes[] = {"bearer", "basic", "token"};

static const char *const common_values[] = {"password", "secret",   "default",  "enabled",
                                            "disabled", "required", "optional", "undefined"};

typedef struct {
    size_t from, to;
    bool is_guess; /* masked here, but no reason to mask the same text elsewhere */
} span;

typedef struct {
    const uint8_t *units;
    size_t count;
    unsigned options; /* a bit for each of `short_options` whose word has come */
    span *found;
    size_t found_count, found_capacity;
} scan;

/* 0 outside the text, on either side. */
static inline unsigned at(const scan *s, size_t i)
{
    return i < s->count ? s->units[2 * i] | (unsigned)s->units[2 * i + 1] << 8 : 0;
}

static bool is_in(unsigned c, const char *set)
{
    return c && c < 0x80 && strchr(set, (int)c);
}

static inline bool is_letter(unsigned c)
{
    return (c | 0x20) - 'a' < 26;
}

static inline bool is_joiner(unsigned c)
{
    return c == '-' || c == '_' || c == '.';
}

static inline bool is_name_part(unsigned c)
{
    return is_letter(c) || nt_is_digit(c) || is_joiner(c);
}

static bool is_quote(unsigned c)
{
    return c == '"' || c == '\'';
}

static size_t skip(const scan *s, size_t i, const char *set)
{
    while (is_in(at(s, i), set))
        i++;
    return i;
}

static size_t end_of_name(const scan *s, size_t i)
{
    while (is_name_part(at(s, i)))
        i++;
    return i;
}

/* Letters match in either case, but for those that are capitals in `word`. */
static bool is_word(const scan *s, size_t from, size_t to, const char *word)
{
    for (; from < to && *word; from++, word++) {
        unsigned c = at(s, from);

        if (c >= 0x80 || ((char)c != *word && nt_lower((char)c) != *word))
            return false;
    }
    return from == to && !*word;
}

static bool is_any(const scan *s, size_t from, size_t to, const char *const *words, size_t count)
{
    while (count && !is_word(s, from, to, words[count - 1]))
        count--;
    return count > 0;
}

static size_t add(scan *s, size_t from, size_t to, bool is_guess)
{
    if (from < to) {
        NT_GROW(s->found, s->found_count + 1, s->found_capacity);
        s->found[s->found_count++] = (span){from, to, is_guess};
    }
    return to;
}

/* Where `ending` begins in that name; SIZE_MAX if it ends otherwise. */
static size_t find_ending(const scan *s, size_t from, size_t to, const char *ending)
{
    for (size_t left = strlen(ending); left; left--, to--) {
        while (to > from && is_joiner(at(s, to - 1)))
            to--;
        if (to == from || (at(s, to - 1) | 0x20) != (unsigned char)ending[left - 1])
            return SIZE_MAX;
    }
    return to;
}

static meaning meaning_of(const scan *s, size_t from, size_t to)
{
    while (to > from && (nt_is_digit(at(s, to - 1)) || is_joiner(at(s, to - 1))))
        to--;
    for (size_t i = 0; i < NT_COUNT(names); i++) {
        size_t start = find_ending(s, from, to, names[i].ending);

        if (start == from)
            return names[i].meaning;
        if (start == SIZE_MAX)
            continue;
        if (!names[i].is_word || !is_letter(at(s, start - 1)) ||
            (at(s, start) <= 'Z' && (at(s, start - 1) >= 'a' || at(s, start + 1) >= 'a')))
            return names[i].meaning ? SECRET : INNOCENT;
    }
    return INNOCENT;
}

/* Whether the `;`, `&` or `,` at `i` is between two settings, and not part of a value. */
static bool is_divider(const scan *s, size_t i)
{
    size_t end = i + 1;

    if (at(s, end) <= ' ' || is_quote(at(s, end)))
        return true;
    while (end < i + LONGEST_NAME && (is_name_part(at(s, end)) || at(s, end) == ' '))
        end++;
    return at(s, end) == '=' && at(s, end + 1) != '=' && at(s, end + 1) > ' ';
}

static bool is_closing(const scan *s, size_t i)
{
    unsigned next = at(s, i + 1);

    return next <= ' ' || next == MIDDLE_DOT || is_in(next, ",;.)]}\"'");
}

/*
 * `lead` is what stands before the value's name. In a list or in quotes, a value may have spaces;
 * that of an option has all up to the next space.
 */
static size_t end_of_bare_value(const scan *s, size_t i, unsigned lead)
{
    for (unsigned c; (c = at(s, i)) >= ' '; i++) {
        if (c == ' ' && !is_quote(lead) && (lead != ';' || is_in(at(s, i + 1), "-/")))
            break;
        if ((is_in(c, ";&,") && lead != '-' && is_divider(s, i)) ||
            (is_quote(c) && is_closing(s, i)) || (c == ')' && lead == '(' && is_closing(s, i)))
            break;
    }
    return i;
}

/* Adds the value at `i`, and returns its end. Quotes may be escaped, as in JSON within a string. */
static size_t add_value(scan *s, size_t i, unsigned lead, bool is_guess)
{
    bool is_escaped = at(s, i) == '\\';
    unsigned quote = at(s, i + is_escaped);
    size_t from = i + is_escaped + 1;

    if (!is_quote(quote))
        return add(s, i, end_of_bare_value(s, i, lead), is_guess);
    for (i = from; at(s, i); i++) {
        if (at(s, i) == '\\' && is_escaped && at(s, i + 1) == quote)
            break;
        if (at(s, i + 1) == quote ? at(s, i) == '\\' || at(s, i) == quote
                                  : at(s, i) == '\\' && at(s, i + 1) == '\\')
            i++;
        else if (at(s, i) == quote && (is_closing(s, i) || !is_name_part(at(s, i + 1))))
            break;
    }
    return add(s, from, i, is_guess);
}

/* In scheme://user:password@host, from the user on. A long user without a password is a token. */
static void find_in_url(scan *s, size_t from)
{
    size_t colon = 0, sign = 0;

    for (size_t i = from; at(s, i) > ' ' && !is_in(at(s, i), "/\""); i++) {
        if (at(s, i) == ':' && !colon)
            colon = i;
        if (at(s, i) == '@')
            sign = i;
    }
    if (colon && colon < sign)
        add(s, colon + 1, sign, false);
    else if (sign >= from + SHORTEST_TOKEN)
        add(s, from, sign, true);
}

/* After the option from `from` to `to`, and a space. Returns where to go on. */
static size_t find_after_option(scan *s, size_t from, size_t name, size_t to)
{
    size_t value = skip(s, to, " "), variable = skip(s, value, "\"'");
    bool takes_secret = meaning_of(s, name, to) && !is_word(s, from, from + 5, "--no-");

    if (is_any(s, from, to, variable_options, NT_COUNT(variable_options))) {
        size_t end = end_of_name(s, variable);

        return at(s, end) == '=' && !meaning_of(s, variable, end)
                   ? add_value(s, end + 1, at(s, variable - 1), true)
                   : to;
    }
    for (size_t i = 0; i < NT_COUNT(short_options); i++)
        takes_secret |= (s->options >> i & 1) && is_word(s, from, to, short_options[i].option);
    if (!takes_secret ||
        (at(s, value) == '-' && (at(s, value + 1) == '-' || at(s, value + 2) <= ' ')))
        return to;
    return add_value(s, value, '-', false);
}

/* What stands before the word at `from`. The quotes of `sh -c "A=1 b"` hold many words. */
static unsigned lead_of(const scan *s, size_t from)
{
    unsigned lead = at(s, from - 1);

    if (is_quote(lead) && at(s, from - 2) == ' ' && at(s, from - 3) == 'c')
        return ' ';
    if (!is_quote(lead) && at(s, from) == '-' && at(s, from + 1) == '-')
        return '-';
    return lead == ' ' && at(s, from - 2) == ',' ? '(' : lead;
}

/* After a name and the `=` or `:` at `sign`. The name may be the end of a word, as in -p:Name. */
static size_t find_after_sign(scan *s, size_t from, size_t name, size_t to, size_t sign)
{
    bool is_option = is_in(at(s, from), "-/"), is_colon = at(s, sign) == ':';
    size_t value = sign > to || is_colon ? skip(s, sign + 1, " ") : sign + 1;
    size_t scheme = end_of_name(s, value);
    meaning meant = meaning_of(s, name, to);
    unsigned lead = is_quote(at(s, to)) || at(s, to) == '\\' ? 0 : lead_of(s, from);

    if (!meant || at(s, sign + 1) == at(s, sign))
        return to;
    if (is_colon && !is_option && meant != SECRET &&
        (meant == ALSO_DATA || !is_quote(at(s, skip(s, value, "\\")))))
        return to;
    if (is_colon && at(s, name - 1) == '/' && name > from + 1)
        return to; /* a path */
    if (is_word(s, from, to, "PWD") && lead != ';' &&
        (at(s, value) == '/' || at(s, value + 1) == ':'))
        return to; /* a shell's folder */
    if (is_colon && value == sign + 1 && is_in(at(s, scheme), "=:") &&
        is_name_part(at(s, scheme + 1)) && meaning_of(s, value, scheme))
        return to; /* a section, as in Auth:Password=X */
    if (at(s, scheme) == ' ' && is_any(s, value, scheme, schemes, NT_COUNT(schemes)))
        value = scheme + 1;
    return add_value(s, value, lead, false);
}

/* After a word of prose or of a command, and a space. */
static size_t find_after_word(scan *s, size_t name, size_t to)
{
    unsigned initial = at(s, name) | 0x20;
    size_t end = to + 1;

    for (size_t i = 0; i < NT_COUNT(short_options); i++)
        if (initial == (unsigned char)*short_options[i].word &&
            is_word(s, name, at(s, to - 4) == '.' ? to - 4 : to, short_options[i].word))
            s->options |= 1U << i;
    if (initial != 'b' || !is_word(s, name, to, "bearer"))
        return to;
    while (is_name_part(at(s, end)) || is_in(at(s, end), "+/=~"))
        end++;
    return end > to + SHORTEST_TOKEN ? add(s, to + 1, end, false) : to;
}

/* Every rule but that for "Bearer X" needs one of three signs, which most prose lacks. */
static bool may_have_names(const scan *s)
{
    unsigned found = 0;

    for (size_t i = 0; i < s->count; i++) {
        uint8_t low = s->units[2 * i];

        found |= (low == '=') | (low == ':') | (low == '-');
    }
    for (size_t i = 0; i + 6 < s->count && !found; i++)
        found = (s->units[2 * i] | 0x20) == 'b' && is_word(s, i, i + 6, "bearer");
    return found;
}

static void find_by_names(scan *s)
{
    size_t from = 0; /* of the word, which is names with `:` or `/` between them */

    for (size_t i = 0; i < s->count;) {
        size_t name = i, to = end_of_name(s, i), sign = to;
        unsigned next = at(s, to);

        if (to == name) {
            from = next == ':' || next == '/' ? from : i + 1;
            s->options = next ? s->options : 0;
            i++;
            continue;
        }
        sign += at(s, sign) == '\\' && is_quote(at(s, sign + 1));
        sign += is_quote(at(s, sign));
        sign += at(s, sign) == ' ' && at(s, sign + 1) == '=';
        i = to;
        if (next == ':' && at(s, to + 1) == '/' && at(s, to + 2) == '/')
            find_in_url(s, to + 3);
        else if (at(s, sign) == '=' || at(s, sign) == ':')
            i = find_after_sign(s, from, name, to, sign);
        else if (next == ' ' && at(s, from) == '-')
            i = find_after_option(s, from, name, to);
        else if (next == ' ')
            i = find_after_word(s, name, to);
    }
}

/* A password such as "postgres" is also a folder, or a part of a name with dots. */
static bool is_namesake(const scan *s, size_t from, size_t to)
{
    for (size_t i = from; i < to; i++)
        if (!is_letter(at(s, i)))
            return false;
    return to - from <= LONGEST_WORD &&
           (is_in(at(s, from - 1), "/\\.") || is_in(at(s, to), "/\\") ||
            (at(s, to) == '.' && is_letter(at(s, to + 1))));
}

/* Returns its end, or 0. xUnit shows only the start of a long argument. */
static size_t find_value_at(scan *s, size_t from, const scan *value)
{
    size_t to = from;

    while (to - from < value->count && at(s, to) == at(value, to - from))
        to++;
    if (to - from == value->count ? !is_namesake(s, from, to)
                                  : to - from >= SHORTEST_TOKEN && at(s, to) == '"' &&
                                        (at(s, to + 1) == '.' || at(s, to + 1) == MIDDLE_DOT))
        return add(s, from, to, false);
    return 0;
}

static scan value_of(const nt_secrets *secrets, uint32_t number)
{
    return (scan){(const uint8_t *)nt_pool_text(&secrets->values, number),
                  secrets->values.items[number].length / 2};
}

static void find_by_values(scan *s, const nt_secrets *secrets)
{
    for (size_t i = 0, next; i < s->count; i = next) {
        next = i + 1;
        if (!secrets->begins[s->units[2 * i]])
            continue;
        for (uint32_t number = 0; number < secrets->values.count; number++) {
            scan value = value_of(secrets, number);
            size_t end = find_value_at(s, i, &value);

            next = NT_MAX(next, end);
        }
    }
}

static bool is_mask(const scan *s, span found)
{
    size_t i = found.from;

    while (i < found.to && at(s, i) == '*')
        i++;
    if (i == found.from || found.to - i > LONGEST_NUMBER)
        return false;
    while (i < found.to && nt_is_digit(at(s, i)))
        i++;
    return i == found.to;
}

/* All are found before any is masked, since one may be part of another, or of its name. */
size_t nt_mask_utf16(const nt_secrets *secrets, uint8_t *units, size_t count)
{
    scan s = {units, count};
    size_t end = 0;

    if (may_have_names(&s))
        find_by_names(&s);
    if (secrets->values.count)
        find_by_values(&s, secrets);
    for (size_t i = 0; i < s.found_count; i++)
        if (is_mask(&s, s.found[i]))
            s.found[i].to = 0;
    for (size_t i = 0; i < s.found_count; i++) {
        for (size_t unit = s.found[i].from; unit < s.found[i].to; unit++) {
            units[2 * unit] = '*';
            units[2 * unit + 1] = 0;
        }
        end = NT_MAX(end, s.found[i].to);
    }
    free(s.found);
    return end;
}

void nt_mask_bytes(const nt_secrets *secrets, void *bytes, size_t length)
{
    for (size_t start = 0; start < NT_MIN(length, 2); start++)
        nt_mask_utf16(secrets, (uint8_t *)bytes + start, (length - start) / 2);
}

/* The scan borrows `units`. */
static scan scan_of(const char *text, nt_buf *units)
{
    nt_buf_add_as_utf16(units, text);
    return (scan){(const uint8_t *)units->data, units->length / 2 - 1};
}

char *nt_masked(const nt_secrets *secrets, const char *text)
{
    nt_buf units = {0}, masked = {0};
    size_t count = scan_of(text, &units).count;

    if (nt_mask_utf16(secrets, (uint8_t *)units.data, count))
        nt_buf_add_from_utf16(&masked, units.data, count);
    else
        nt_buf_puts(&masked, text);
    nt_buf_free(&units);
    return nt_buf_detach(&masked);
}

static void keep(nt_secrets *secrets, const scan *s, span value)
{
    if (value.is_guess || value.to - value.from < SHORTEST_VALUE || is_mask(s, value) ||
        is_any(s, value.from, value.to, common_values, NT_COUNT(common_values)))
        return;
    nt_intern(&secrets->values, s->units + 2 * value.from, 2 * (value.to - value.from));
    secrets->begins[s->units[2 * value.from]] = true;
}

static void keep_found(nt_secrets *secrets, scan *s)
{
    find_by_names(s);
    for (size_t i = 0; i < s->found_count; i++)
        keep(secrets, s, s->found[i]);
    free(s->found);
}

/*
 * In API_KEY_PROD and SECRET_STRIPE the telling word is not the last. Nor is it in TOKEN_FILE or
 * TOKEN_LIFETIME, so the value must look made up: no path or URL, and both letters and digits.
 */
static bool is_qualified_secret(const scan *s, size_t sign, size_t from, size_t to)
{
    bool is_named = false, has_letter = false, has_digit = false;

    for (size_t i = 1; i < sign; i++)
        is_named |= at(s, i) == '_' && meaning_of(s, 0, i);
    for (size_t i = from; i < to; i++) {
        if (at(s, i) == ':' && is_in(at(s, i + 1), "/\\"))
            return false;
        has_letter |= is_letter(at(s, i));
        has_digit |= nt_is_digit(at(s, i));
    }
    return is_named && has_letter && has_digit && !is_in(at(s, from), "/.~");
}

/* A variable of any name may hold a connection string or a URL with a secret in it. */
void nt_secrets_add_utf16(nt_secrets *secrets, const uint8_t *units, size_t count)
{
    keep_found(secrets, &(scan){units, count});
}

void nt_secrets_add_variable(nt_secrets *secrets, const char *assignment)
{
    nt_buf units = {0};
    scan s = scan_of(assignment, &units);
    size_t sign = 0, from, to = s.count;

    while (sign < s.count && at(&s, sign) != '=')
        sign++;
    from = skip(&s, sign + 1, " \t\r\n");
    while (to > from && at(&s, to - 1) <= ' ')
        to--;
    if (from < to && (meaning_of(&s, 0, sign) || is_qualified_secret(&s, sign, from, to)) &&
        !is_word(&s, 0, sign, "PWD"))
        keep(secrets, &s, (span){from, to});
    if (from < to)
        nt_secrets_add_utf16(secrets, s.units + 2 * from, to - from);
    nt_buf_free(&units);
}

/* A runtime's own copy of its command line has no quotes to show where an argument ends. */
void nt_secrets_add_command(nt_secrets *secrets, const nt_strings *arguments)
{
    nt_buf words = {0}, units = {0};
    scan s;

    nt_buf_add_words(&words, arguments);
    s = scan_of(nt_buf_text(&words), &units);
    keep_found(secrets, &s);
    nt_buf_free(&words);
    nt_buf_free(&units);
}

void nt_secrets_add_all(nt_secrets *secrets, const nt_secrets *more)
{
    for (uint32_t number = 0; number < more->values.count; number++) {
        scan value = value_of(more, number);

        keep(secrets, &value, (span){0, value.count});
    }
}

void nt_secrets_free(nt_secrets *secrets)
{
    nt_pool_free(&secrets->values);
    *secrets = (nt_secrets){0};
}
