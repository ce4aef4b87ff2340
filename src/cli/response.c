/* Response files: `@FILE` stands for the words in FILE. */
#include "ntrace/cli/command.h"

#include <ctype.h>
#include <string.h>

#include "ntrace/base/units.h"
#include "ntrace/os/file.h"

#define MOST_BYTES NT_MB /* of all the files of one command line together */
#define MOST_DEPTH 8
#define PROVIDERS "--providers"

typedef struct {
    nt_strings *words;
    size_t bytes_left;
    bool past_dashes;
} expansion;

static int add_word(expansion *e, const char *word, int depth, nt_error *error);

/* Windows PowerShell's `>` and Notepad's "Unicode" save UTF-16LE with a byte order mark. */
static void decode(nt_buf *content)
{
    nt_buf text = {0};

    if (nt_skip_prefix(nt_buf_text(content), "\xFF\xFE")) {
        nt_buf_add_from_utf16(&text, content->data, content->length / 2);
        nt_buf_free(content);
        *content = text;
    }
    if (nt_skip_prefix(nt_buf_text(content), "\xEF\xBB\xBF"))
        nt_buf_consume(content, 3);
}

/* Where the value of --providers begins in the word at `text`, or NULL if it has none. */
static const char *find_providers(const expansion *e, const char *text)
{
    const char *previous = e->words->count ? e->words->items[e->words->count - 1] : "";
    const char *rest = nt_skip_prefix(text, PROVIDERS);

    if (e->past_dashes)
        return NULL;
    if (rest && (*rest == '=' || *rest == ':'))
        return rest + 1;
    return nt_same_word(previous, PROVIDERS) ? text : NULL;
}

static bool is_space(char c)
{
    return isspace((unsigned char)c);
}

/* At the start of the providers or of one of their parts, if the line has its end too. */
static bool opens_single_quote(const char *at, const char *providers)
{
    return *at == '\'' && (at == providers || (at > providers && strchr(":;,=", at[-1]) &&
                                               at[1 + strcspn(at + 1, "'\r\n")] == '\''));
}

/*
 * Reads up to white space outside double quotes. Returns false if a quote is left open.
 *
 * Providers have quotes of their own, around the value of an argument. Those are kept, whether
 * they stand bare, as in k="a;b", or are protected as for a shell, by \" or by single quotes.
 */
static bool take_word(const char **text, const char *providers, nt_buf *word)
{
    const char *at = *text;
    char outer = 0; /* the quote that is open */
    bool in_value = false;

    nt_buf_resize(word, 0);
    for (; *at && !strchr("\r\n", *at) && (outer || in_value || !is_space(*at)); at++) {
        bool has_own_quotes = providers && at > providers && outer != '\'';

        if (has_own_quotes && at[0] == '\\' && at[1] == '"') {
            nt_buf_putc(word, *++at);
        } else if (has_own_quotes && *at == '"' &&
                   (in_value || (at[-1] == '=' && (!outer || !strchr(", \t\r\n", at[1]))))) {
            nt_buf_putc(word, *at);
            in_value = !in_value;
        } else if (*at == outer) {
            outer = 0;
        } else if (!outer && !in_value &&
                   (*at == '"' || (providers && opens_single_quote(at, providers)))) {
            outer = *at;
        } else {
            nt_buf_putc(word, *at);
        }
    }
    *text = at;
    return !outer && !in_value;
}

static int add_text(expansion *e, const char *path, const char *text, int depth, nt_error *error)
{
    nt_buf word = {0};
    int result = 0, line = 1;

    while (*text && !result) {
        if (is_space(*text))
            line += *text++ == '\n';
        else if (*text == '#' && !e->past_dashes)
            text += strcspn(text, "\r\n");
        else if (take_word(&text, find_providers(e, text), &word))
            result = add_word(e, nt_buf_text(&word), depth, error);
        else
            result = nt_fail(error, NT_E_USAGE, "%s, line %d: a quote is not closed", path, line);
    }
    nt_buf_free(&word);
    return result;
}

static int add_file(expansion *e, const char *path, int depth, nt_error *error)
{
    nt_buf content = {0};
    int result = nt_file_load(path, e->bytes_left, &content);

    e->bytes_left -= NT_MIN(content.length, e->bytes_left);
    decode(&content);
    if (result == UV_EFBIG)
        result = nt_fail(error, NT_E_LIMIT, "%s: response files may hold 1 MB in all", path);
    else if (result)
        result = nt_fail(error, NT_E_USAGE, "cannot read the response file %s: %s", path,
                         uv_strerror(result));
    else if (strlen(nt_buf_text(&content)) != content.length)
        result = nt_fail(error, NT_E_USAGE, "%s is not text: save it as UTF-8", path);
    else
        result = add_text(e, path, nt_buf_text(&content), depth, error);
    nt_buf_free(&content);
    return result;
}

static int add_word(expansion *e, const char *word, int depth, nt_error *error)
{
    if (e->past_dashes || word[0] != '@' || !word[1]) {
        e->past_dashes |= strcmp(word, "--") == 0;
        nt_strings_add(e->words, word);
        return 0;
    }
    if (depth == MOST_DEPTH)
        return nt_fail(error, NT_E_LIMIT,
                       "%s: response files may nest %d deep; does it name itself?", word + 1,
                       MOST_DEPTH);
    return add_file(e, word + 1, depth + 1, error);
}

int nt_expand_response_files(const nt_strings *arguments, nt_strings *expanded, nt_error *error)
{
    expansion e = {expanded, MOST_BYTES, false};

    for (size_t i = 0; i < arguments->count; i++)
        if (add_word(&e, arguments->items[i], 0, error))
            return -1;
    return 0;
}
