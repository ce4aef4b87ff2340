/* From a list of words to a program and the one string that Windows hands it. */
#include <string.h>

#include "ntrace/os/file.h"
#include "ntrace/os/self.h"
#include "win.h"

/* cmd.exe expands %NAME% even in quotes. An empty substring after each % leaves it no name. */
#define BATCH_PERCENT "%%cd:~,%"

/* Backslashes count only before a quote. To cmd.exe a quote is safe only in a pair. */
static void add_quoted(nt_buf *line, const char *word, bool for_batch)
{
    size_t backslashes = 0;

    nt_buf_putc(line, '"');
    for (;; word++) {
        if (*word == '"' || !*word)
            for (size_t i = 0; i < backslashes; i++)
                nt_buf_putc(line, '\\');
        if (!*word)
            break;
        if (*word == '"')
            nt_buf_puts(line, for_batch ? "\"\"" : "\\\"");
        else if (*word == '%' && for_batch)
            nt_buf_puts(line, BATCH_PERCENT);
        else
            nt_buf_putc(line, *word);
        backslashes = *word == '\\' ? backslashes + 1 : 0;
    }
    nt_buf_putc(line, '"');
}

static void add_word(nt_buf *line, const char *word, bool for_batch)
{
    if (line->length)
        nt_buf_putc(line, ' ');
    /* A batch file also splits its arguments at commas, semicolons and equals signs. */
    if (*word && !strpbrk(word, for_batch ? " \t\v\f\"&|<>()^%!,;=" : " \t\n\v\""))
        nt_buf_puts(line, word);
    else
        add_quoted(line, word, for_batch);
}

void nt_add_argument(nt_buf *line, const char *word)
{
    add_word(line, word, false);
}

static bool is_batch(const char *path)
{
    return nt_has_suffix(path, ".cmd") || nt_has_suffix(path, ".bat");
}

/* Takes ownership of `path`, and returns it in full if it is a file. */
static char *try_file(char *path)
{
    wchar_t *wide = nt_widen_path(path);
    DWORD attributes = GetFileAttributesW(wide); /* stat fails on a Store app's alias */
    bool found = attributes != INVALID_FILE_ATTRIBUTES && !(attributes & FILE_ATTRIBUTE_DIRECTORY);
    char *full = found ? nt_path_absolute(path) : NULL;

    free(wide);
    free(path);
    return full;
}

/* Of what PATHEXT usually lists, only these run without another program's help. */
static char *try_extensions(const char *stem)
{
    static const char *const extensions[] = {".com", ".exe", ".bat", ".cmd"};
    char *found = strchr(nt_path_name(stem), '.') ? try_file(nt_strdup(stem)) : NULL;

    for (size_t i = 0; i < NT_COUNT(extensions) && !found; i++)
        found = try_file(nt_format("%s%s", stem, extensions[i]));
    return found;
}

static char *try_folder(char *folder, const char *name)
{
    size_t length = strlen(folder);
    char *stem, *found;

    if (length > 1 && folder[0] == '"' && folder[length - 1] == '"') {
        folder[length - 1] = '\0';
        folder++;
    }
    stem = nt_path_join(folder, name);
    found = try_extensions(stem);
    free(stem);
    return found;
}

static char *find_program(const char *name)
{
    nt_strings folders = {0};
    char *path, *found = NULL;

    if (strpbrk(name, "\\/:"))
        return try_extensions(name);
    if (NeedCurrentDirectoryForExePathW(L"name"))
        nt_strings_add(&folders, ".");
    path = nt_getenv("PATH");
    nt_strings_split(&folders, path ? path : "", ';');
    for (size_t i = 0; i < folders.count && !found; i++)
        found = try_folder(folders.items[i], name);
    nt_strings_free(&folders);
    free(path);
    return found;
}

static char *find_cmd(void)
{
    wchar_t wide[MAX_PATH] = L"";
    char *folder, *path;

    GetSystemDirectoryW(wide, MAX_PATH);
    folder = nt_narrow(wide);
    path = nt_path_join(folder, "cmd.exe");
    free(folder);
    return path;
}

/* CreateProcess would call cmd.exe by itself, but with arguments that can run as commands. */
static int make_batch_line(const char *script, const nt_strings *words, nt_buf *line)
{
    /* No AutoRun, substrings on, !NAME! off, and the outer quotes dropped. */
    nt_buf_puts(line, "cmd.exe /d /e:on /v:off /s /c \"");
    add_quoted(line, script, true);
    for (size_t i = 1; i < words->count; i++) {
        if (strpbrk(words->items[i], "\r\n"))
            return UV_ECHARSET;
        add_word(line, words->items[i], true);
    }
    nt_buf_putc(line, '"');
    return 0;
}

static bool has_words(const char *line, const nt_strings *words)
{
    wchar_t *wide = nt_widen(line);
    nt_strings found = {0};
    bool is_same;

    nt_split_command_line(wide, &found);
    is_same = found.count == words->count;
    for (size_t i = 0; is_same && i < found.count; i++)
        is_same = strcmp(found.items[i], words->items[i]) == 0;
    nt_strings_free(&found);
    free(wide);
    return is_same;
}

/* Each program splits its line in its own way, so the user's quotes must not be written anew. */
static const char *find_typed(const char *typed, const nt_strings *words)
{
    for (const char *at = typed; at && (at = strstr(at, " -- ")) != NULL; at++) {
        const char *rest = at + 4 + strspn(at + 4, " \t");

        if (has_words(rest, words))
            return rest;
    }
    return NULL;
}

int nt_make_command(const nt_strings *words, const char *typed, char **program, nt_buf *line)
{
    char *found = find_program(words->items[0]);
    int result;

    *program = found;
    if (!found)
        return UV_ENOENT;
    if (!is_batch(found)) {
        if ((typed = find_typed(typed, words)) != NULL)
            nt_buf_puts(line, typed);
        for (size_t i = 0; !typed && i < words->count; i++)
            nt_add_argument(line, words->items[i]);
        return 0;
    }
    *program = find_cmd();
    result = make_batch_line(found, words, line);
    free(found);
    return result;
}

/* With /s, cmd.exe takes off the outer quotes and leaves the rest as it was typed. */
unsigned nt_add_shell_command(nt_strings *command, const char *line)
{
    char *shell = nt_getenv("ComSpec");

    nt_strings_adopt(command, shell ? shell : nt_strdup("cmd.exe"));
    nt_strings_format(command, "/d /s /c \"%s\"", line);
    return UV_PROCESS_WINDOWS_VERBATIM_ARGUMENTS;
}
