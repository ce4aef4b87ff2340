#include "ntrace/os/self.h"

#include <fcntl.h>
#include <io.h>
#include <stdio.h>
#include <string.h>

#include "ntrace/os/file.h"
#include "win.h"

#include <shlobj.h>

#define CONSOLE_STEP 8192
#define ANSI_MODE (ENABLE_PROCESSED_OUTPUT | ENABLE_VIRTUAL_TERMINAL_PROCESSING)

void nt_self_init(int argc, char **argv, nt_strings *arguments)
{
    nt_strings words = {0};

    nt_remember_error_mode();
    /* argv has been through the ANSI code page, which loses most of Unicode. */
    (void)argc;
    (void)argv;
    nt_split_command_line(GetCommandLineW(), &words);
    for (size_t i = 1; i < words.count; i++)
        nt_strings_add(arguments, words.items[i]);
    nt_strings_free(&words);
    /* The C runtime reserves these three even when they have no handle. */
    for (int descriptor = 0; descriptor <= 2; descriptor++)
        _setmode(descriptor, _O_BINARY);
}

char *nt_temporary_folder(void)
{
    wchar_t folder[MAX_PATH + 2] = L".";

    GetTempPathW(MAX_PATH + 2, folder);
    return nt_narrow(folder);
}

/* Asked of the system, since a service or a CI step may have another LOCALAPPDATA or none. */
char *nt_default_state_folder(void)
{
    wchar_t wide[MAX_PATH];
    char *folder =
        SHGetFolderPathW(NULL, CSIDL_LOCAL_APPDATA, NULL, SHGFP_TYPE_CURRENT, wide) == S_OK
            ? nt_narrow(wide)
            : nt_temporary_folder();
    char *path = nt_path_join(folder, "ntrace\\sessions");

    free(folder);
    return path;
}

/* The mode is the whole console's, so it is changed only for a moment, and only if need be. */
static bool begin_ansi(HANDLE console, DWORD mode)
{
    return (mode & ANSI_MODE) == ANSI_MODE || SetConsoleMode(console, mode | ANSI_MODE);
}

static void end_ansi(HANDLE console, DWORD mode)
{
    if ((mode & ANSI_MODE) != ANSI_MODE)
        SetConsoleMode(console, mode);
}

int nt_terminal_width(uv_file descriptor)
{
    HANDLE console = nt_standard_handle(descriptor);
    CONSOLE_SCREEN_BUFFER_INFO screen;
    DWORD mode;

    if (!GetConsoleScreenBufferInfo(console, &screen) || !GetConsoleMode(console, &mode) ||
        !begin_ansi(console, mode))
        return 0;
    end_ansi(console, mode);
    return screen.srWindow.Right - screen.srWindow.Left + 1;
}

int nt_terminal_height(uv_file descriptor)
{
    CONSOLE_SCREEN_BUFFER_INFO screen;

    if (!GetConsoleScreenBufferInfo(nt_standard_handle(descriptor), &screen))
        return 0;
    return screen.srWindow.Bottom - screen.srWindow.Top + 1;
}

bool nt_in_background(uv_file descriptor)
{
    (void)descriptor;
    return false;
}

/* As UTF-16, so that the console's code page neither matters nor has to change. */
static int write_console(HANDLE console, const char *text, size_t length)
{
    char *ended = nt_strndup(text, length);
    wchar_t *wide = nt_widen(ended);
    size_t count = wcslen(wide);
    DWORD written = 0;
    int result = 0;

    for (size_t at = 0; at < count && !result; at += written) {
        DWORD step = (DWORD)NT_MIN(count - at, CONSOLE_STEP);

        if (at + step < count && IS_HIGH_SURROGATE(wide[at + step - 1]))
            step--;
        if (!WriteConsoleW(console, wide + at, step, &written, NULL))
            result = nt_last_error();
    }
    free(wide);
    free(ended);
    return result;
}

int nt_terminal_write(uv_file descriptor, const char *text, size_t length)
{
    HANDLE output = nt_standard_handle(descriptor);
    DWORD mode;
    bool ansi;
    int result;

    if (!length || !output)
        return 0;
    if (!GetConsoleMode(output, &mode)) {
        result = nt_file_write(descriptor, text, length, NT_HERE);
        return result == UV_EOF || result == UV_EAGAIN ? UV_EPIPE : result;
    }
    ansi = memchr(text, '\033', length) && begin_ansi(output, mode);
    result = write_console(output, text, length);
    if (ansi)
        end_ansi(output, mode);
    return result;
}

struct tm nt_local_time(time_t time)
{
    struct tm local = {0};

    localtime_s(&local, &time);
    return local;
}
