/* The option parser. It takes the spellings of dotnet-trace's: `-o x`, `-ox`, `--output:x`. */
#include "ntrace/cli/command.h"

#include <string.h>

#include "ntrace/base/map.h"
#include "ntrace/base/units.h"
#include "ntrace/os/secrets.h"

const nt_option nt_common_options[] = {
    {NT_OPT_FLAG, "--quiet", "-q", NULL, offsetof(nt_common_settings, quiet),
     "Print only results, warnings and errors"},
    {NT_OPT_FLAG, "--help", "-h", NULL, offsetof(nt_common_settings, help), "Show this help"},
    {NT_OPT_END},
};

typedef struct {
    const nt_command *command;
    void *settings;
    nt_common_settings *common;
    const nt_strings *words;
    size_t next;
    nt_map given;   /* the options that the command line had, by their address */
    bool in_preset; /* `words` are a preset's by now */
} parser;

static bool looks_like_option(const char *word)
{
    return word[0] == '-' && word[1] && !strchr("0123456789", word[1]);
}

/* The next word, if it could be a value. */
static const char *peek_value(const parser *p)
{
    const char *word = p->next < p->words->count ? p->words->items[p->next] : NULL;

    return word && !looks_like_option(word) ? word : NULL;
}

/* Whether `word` spells the option `name`. If so, `attached` is its value there, or NULL. */
static bool spells(const char *word, const char *name, bool takes_value, const char **attached)
{
    bool is_short = name && name[1] != '-';
    const char *rest = name ? nt_skip_prefix(word, name) : NULL;

    if (!rest || (is_short && word[1] != name[1]))
        return false;
    if (*rest == '=' || *rest == ':')
        *attached = rest + 1;
    else if (*rest && is_short && takes_value)
        *attached = rest;
    else if (*rest)
        return false;
    return true;
}

static const nt_option *find(const nt_option *table, const char *word, const char **attached)
{
    for (; table && table->kind != NT_OPT_END; table++)
        if (spells(word, table->name, table->value, attached) ||
            spells(word, table->alias, table->value, attached))
            return table;
    return NULL;
}

/* `-output`, as PowerShell's users write it, is a slip and not `-o utput`. */
static bool lacks_a_dash(const nt_command *command, const char *word)
{
    char *longer = nt_format("-%s", word);
    const char *attached;
    bool lacks = word[1] != '-' && find(command->options, longer, &attached);

    free(longer);
    return lacks;
}

/* The option whose name, without dashes, is nearest to `word`. */
static const char *nearest(const nt_command *command, const char *word)
{
    const nt_option *tables[] = {command->options, nt_common_options};
    const char *bare = word + strspn(word, "-");
    char *typed = nt_strndup(bare, strcspn(bare, "=:"));
    nt_guess guess = {.typed = typed};

    for (size_t i = 0; i < NT_COUNT(tables); i++)
        for (const nt_option *row = tables[i]; row && row->kind != NT_OPT_END; row++)
            if (row->name)
                nt_guess_offer(&guess, row->name + 2);
    free(typed);
    return guess.best;
}

static int unknown_option(const nt_command *command, const char *word, nt_error *error)
{
    const char *meant = nearest(command, word);

    if (meant)
        return nt_fail(error, NT_E_USAGE, "unknown option '%s'; did you mean --%s?", word, meant);
    return nt_fail(error, NT_E_USAGE, "unknown option '%s'; see `ntrace %s --help`", word,
                   command->name);
}

/* The place of `value` in "one|two", from 1; 0 if it is none of them. */
static int choice_of(const char *choices, const char *value)
{
    char *word = nt_trimmed(value, strlen(value));
    nt_strings list = {0};
    int place = 0;

    nt_strings_split(&list, choices, '|');
    for (size_t i = 0; i < list.count; i++)
        if (nt_same_word(list.items[i], word))
            place = (int)i + 1;
    nt_strings_free(&list);
    free(word);
    return place;
}

static int store_truth(parser *p, const nt_option *option, void *field, const char *value,
                       nt_error *error)
{
    nt_switch truth = NT_YES;

    if (!value && peek_value(p) && choice_of("true|false", peek_value(p)))
        value = p->words->items[p->next++];
    if (value && !(truth = (nt_switch)choice_of("true|false", value)))
        return nt_fail(error, NT_E_USAGE, "'%s' is neither true nor false", value);
    if (option->kind == NT_OPT_FLAG)
        *(bool *)field = truth == NT_YES;
    else
        *(nt_switch *)field = truth;
    return 0;
}

static int store_number(const char *value, uint64_t *number, nt_error *error)
{
    if (nt_parse_number(value, UINT32_MAX, number, error))
        return -1;
    return *number ? 0 : nt_fail(error, NT_E_USAGE, "the least is 1");
}

static int store_megabytes(const char *value, uint64_t *megabytes, nt_error *error)
{
    uint64_t bytes;

    if (nt_parse_size(value, &bytes, error) || !bytes)
        return store_number(value, megabytes, error);
    *megabytes = NT_MIN((bytes - 1) / NT_MB + 1, UINT32_MAX);
    return 0;
}

static int store_value(const nt_option *option, void *field, const char *value, nt_error *error)
{
    switch (option->kind) {
    case NT_OPT_LIST:
        nt_strings_add(field, value);
        return 0;
    case NT_OPT_CHOICE:
        *(int *)field = choice_of(option->value, value);
        if (!*(int *)field)
            return nt_fail(error, NT_E_USAGE, "'%s' is not one of %s", value, option->value);
        return 0;
    case NT_OPT_NUMBER:
        return store_number(value, field, error);
    case NT_OPT_MEGABYTES:
        return store_megabytes(value, field, error);
    case NT_OPT_DURATION:
        return nt_parse_duration(value, field, error);
    case NT_OPT_SIZE:
        return nt_parse_size(value, field, error);
    default:
        *(const char **)field = value;
        return 0;
    }
}

static int store(parser *p, const nt_option *option, void *field, const char *value,
                 nt_error *error)
{
    if (option->kind == NT_OPT_FLAG || option->kind == NT_OPT_SWITCH)
        return store_truth(p, option, field, value, error);
    if (!value && peek_value(p))
        value = p->words->items[p->next++];
    if (option->kind == NT_OPT_OPTIONAL)
        return store_value(option, field, value ? value : "", error);
    if (!value || !*value)
        return nt_fail(error, NT_E_USAGE, "its value is missing: write %s %s", option->name,
                       option->value);
    return store_value(option, field, value, error);
}

static int parse_option(parser *p, const char *word, nt_error *error)
{
    const char *value = NULL;
    const nt_option *option =
        lacks_a_dash(p->command, word) ? NULL : find(p->command->options, word, &value);
    char *settings = option ? p->settings : (void *)p->common;
    union {
        uint64_t number;
        const char *text;
    } overruled;
    void *field;

    if (!option)
        option = find(nt_common_options, strcmp(word, "-?") == 0 ? "-h" : word, &value);
    if (!option)
        return unknown_option(p->command, word, error);
    field = settings + option->offset;
    if (!p->in_preset)
        *nt_map_at(&p->given, (uintptr_t)option) = true;
    else if (option->kind != NT_OPT_LIST && nt_map_get(&p->given, (uintptr_t)option))
        field = &overruled;
    if (store(p, option, field, value, error))
        return nt_fail(error, NT_E_USAGE, "%s: %s", option->name, error->text);
    return 0;
}

static int parse_preset(parser *p, nt_strings *words, nt_error *error)
{
    const char *options = p->command->preset ? p->command->preset(p->settings) : NULL;

    nt_strings_split(words, options ? options : "", ' ');
    p->words = words;
    p->in_preset = true;
    for (p->next = 0; p->next < words->count;)
        if (parse_option(p, words->items[p->next++], error))
            return -1;
    return 0;
}

#define NEEDS_DASHES \
    "a command to launch goes after `--` (and dnx needs another `--` before ntrace's own words); "

static int check_operands(const nt_command *command, const nt_strings *operands, nt_error *error)
{
    if (operands->count < command->least_operands)
        return nt_fail(error, NT_E_USAGE, "an argument is missing; usage: ntrace %s %.*s",
                       command->name, (int)strcspn(command->usage, "\n"), command->usage);
    if (operands->count <= command->most_operands)
        return 0;
    return nt_fail(error, NT_E_USAGE, "unexpected argument '%s'; %ssee `ntrace %s --help`",
                   operands->items[command->most_operands], command->takes_tail ? NEEDS_DASHES : "",
                   command->name);
}

/* It may quote a word that was meant for the traced command. */
static int mask_error(nt_error *error)
{
    char *masked = nt_masked(nt_own_secrets(), error->text);

    nt_fail(error, error->kind, "%s", masked);
    free(masked);
    return -1;
}

int nt_parse_options(const nt_command *command, void *settings, nt_common_settings *common,
                     nt_words *words, nt_error *error)
{
    parser p = {command, settings, common, words->all, 0};
    nt_strings *rest = NULL;
    nt_error later;
    bool failed = false;

    while (p.next < p.words->count) {
        const char *word = p.words->items[p.next++];

        if (rest)
            nt_strings_add(rest, word);
        else if (strcmp(word, "--") == 0)
            rest = command->takes_tail ? &words->tail : &words->operands;
        else if (!looks_like_option(word))
            nt_strings_add(&words->operands, word);
        else if (parse_option(&p, word, failed ? &later : error))
            failed = true;
        /* Then the options that follow are the command's, and no fault of theirs is the cause. */
        if (!failed && command->takes_tail && words->operands.count > command->most_operands)
            failed = check_operands(command, &words->operands, error) != 0;
    }
    failed = failed || parse_preset(&p, &words->preset, error);
    nt_map_free(&p.given);
    if (failed || check_operands(command, &words->operands, error))
        return mask_error(error);
    if (rest == &words->tail && !rest->count)
        return nt_fail(error, NT_E_USAGE, "no command follows `--`");
    return 0;
}

void nt_release_options(const nt_command *command, void *settings, nt_words *words)
{
    for (const nt_option *row = command->options; row && row->kind != NT_OPT_END; row++)
        if (row->kind == NT_OPT_LIST)
            nt_strings_free((void *)((char *)settings + row->offset));
    nt_strings_free(&words->operands);
    nt_strings_free(&words->tail);
    nt_strings_free(&words->preset);
}
