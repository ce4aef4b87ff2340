/*
 * `taskkill /T` and Stop-Job follow parents' ids, so a helper is started through a copy of itself
 * that exits at once. A token is the value of an inherited pipe handle. RELAY marks that copy's,
 * and OWN_CONSOLE with two code pages says that the console is the helper's own.
 */
#include "ntrace/os/helper.h"

#include <fcntl.h>
#include <inttypes.h>
#include <io.h>
#include <string.h>

#include "ntrace/base/units.h"
#include "ntrace/os/process.h"
#include "ntrace/os/self.h"
#include "win.h"

#define RELAY "relay:"
#define OWN_CONSOLE "console:"
#define LINE_VARIABLE "NTRACE_TYPED_LINE"

struct nt_helper {
    bool had_console;
};

static bool has_own_console;

/* Runs `ntrace COMMAND TOKEN WORD...`. The caller closes `process`. */
static int run_self(const char *command, const char *role, HANDLE connection, char *const *words,
                    size_t count, HANDLE *process)
{
    char *program = nt_process_executable(uv_os_getpid());
    nt_spawn_options options = {
        .program = program,
        /* Where we have no console, a child would open a window for its own. */
        .flags = CREATE_NEW_PROCESS_GROUP | (nt_has_console() ? 0 : DETACHED_PROCESS) |
                 (nt_skip_prefix(role, RELAY OWN_CONSOLE) ? CREATE_NO_WINDOW : 0),
        .standard = {nt_standard_handle(0), nt_standard_handle(1), nt_standard_handle(2)},
        .extra = connection};
    PROCESS_INFORMATION child;
    nt_buf line = {0};
    int result;

    if (!program)
        return UV_ENOENT;
    nt_add_argument(&line, program);
    nt_buf_printf(&line, " %s %s%" PRIuPTR, command, role, (uintptr_t)connection);
    for (size_t i = 0; i < count; i++)
        nt_add_argument(&line, words[i]);
    options.line = line.data;
    result = nt_spawn(&options, &child);
    if (!result) {
        CloseHandle(child.hThread);
        *process = child.hProcess;
    }
    nt_buf_free(&line);
    free(program);
    return result;
}

/* The relay's exit code is a libuv error, unless it crashed or was killed. */
static int await_relay(HANDLE relay)
{
    DWORD code = 1;

    WaitForSingleObject(relay, INFINITE);
    GetExitCodeProcess(relay, &code);
    CloseHandle(relay);
    return (int)code <= 0 && (int)code > UV_EOF ? (int)code : UV_EIO;
}

static uv_file start(const char *command, const char *role, const nt_strings *arguments)
{
    HANDLE ours, theirs, relay;
    int result = nt_pipe_pair(&ours, &theirs);

    if (result)
        return result;
    SetHandleInformation(theirs, HANDLE_FLAG_INHERIT, HANDLE_FLAG_INHERIT);
    result = run_self(command, role, theirs, arguments->items, arguments->count, &relay);
    if (!result)
        result = await_relay(relay);
    CloseHandle(theirs);
    if (result)
        CloseHandle(ours);
    return result ? result : nt_own_handle(ours);
}

uv_file nt_helper_start(const char *command, const nt_strings *arguments)
{
    return start(command, RELAY, arguments);
}

/* A program encodes its output by the console's code page, even into a pipe. */
uv_file nt_helper_start_for_job(const char *command, const nt_strings *arguments, bool is_apart)
{
    char *apart = nt_format(RELAY OWN_CONSOLE "%u:%u:", GetConsoleCP(), GetConsoleOutputCP());
    uv_file connection;

    SetEnvironmentVariableW(L"" LINE_VARIABLE, GetCommandLineW());
    connection = start(command, is_apart ? apart : RELAY, arguments);
    uv_os_unsetenv(LINE_VARIABLE);
    free(apart);
    return connection;
}

const char *nt_typed_line(void)
{
    static char *line;

    if (!line && (line = nt_getenv(LINE_VARIABLE)) == NULL)
        line = nt_narrow(GetCommandLineW());
    uv_os_unsetenv(LINE_VARIABLE);
    return line;
}

bool nt_helper_has_own_console(void)
{
    return has_own_console;
}

static void take_console(const char *code_pages)
{
    char *rest;

    has_own_console = true;
    SetConsoleCP(strtoul(code_pages, &rest, 10));
    SetConsoleOutputCP(strtoul(rest + (*rest == ':'), NULL, 10));
}

static void relay_and_exit(const char *role, HANDLE connection)
{
    nt_strings words = {0};
    HANDLE helper;

    nt_split_command_line(GetCommandLineW(), &words);
    exit(words.count < 3 ? UV_EINVAL
                         : run_self(words.items[1], role, connection, words.items + 3,
                                    words.count - 3, &helper));
}

nt_helper *nt_helper_begin(const char *token, uv_file *connection)
{
    const char *relayed = nt_skip_prefix(token, RELAY), *colon = strrchr(token, ':');
    const char *value = colon ? colon + 1 : token, *code_pages = nt_skip_prefix(token, OWN_CONSOLE);
    nt_helper *helper;
    nt_error ignored;
    uint64_t number;
    HANDLE pipe;

    if (nt_parse_number(value, INT32_MAX, &number, &ignored))
        return NULL;
    pipe = LongToHandle((long)number);
    if (GetFileType(pipe) != FILE_TYPE_PIPE)
        return NULL;
    if (relayed)
        relay_and_exit(nt_strndup(relayed, (size_t)(value - relayed)), pipe);
    nt_typed_line(); /* takes it out of the environment, before any child inherits that */
    if (code_pages)
        take_console(code_pages);
    SetHandleInformation(pipe, HANDLE_FLAG_INHERIT, 0);
    *connection = nt_own_handle(pipe);
    helper = nt_alloc(1, sizeof(*helper));
    helper->had_console = nt_has_console();
    return helper;
}

void nt_helper_release(nt_helper *helper)
{
    int nothing = _open("NUL", _O_RDWR | _O_BINARY | _O_NOINHERIT);

    if (nothing >= 0) {
        for (int standard = 0; standard <= 2; standard++)
            _dup2(nothing, standard);
        _close(nothing);
    }
    /* On the console it would keep the window open, and be killed when that is closed. */
    if (helper->had_console)
        FreeConsole();
    free(helper);
}

void nt_helper_leave_folder(void)
{
    wchar_t folder[MAX_PATH];

    if (GetSystemDirectoryW(folder, MAX_PATH))
        SetCurrentDirectoryW(folder);
}

size_t nt_raise_descriptor_limit(void)
{
    return 2048; /* fixed in the oldest C runtime */
}

bool nt_is_init(void)
{
    return false;
}
