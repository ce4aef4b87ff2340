#include "ntrace/os/input.h"

#include "win.h"

#define PIPE_PERIOD_MS 50
#define CTRL_C 3

nt_stdin_kind nt_kind_of_stdin(void)
{
    HANDLE input = nt_standard_handle(0);
    DWORD mode;

    if (GetConsoleMode(input, &mode))
        return NT_STDIN_TERMINAL;
    return GetFileType(input) == FILE_TYPE_PIPE ? NT_STDIN_PIPE : NT_STDIN_OTHER;
}

static SRWLOCK lock = SRWLOCK_INIT;
static bool wants_ctrl_c, is_reading, has_changed_mode;

/* The mode is changed only during a read, since the key would otherwise be lost. */
static void set(bool *flag, bool value)
{
    HANDLE console = nt_standard_handle(0);
    DWORD mode;

    AcquireSRWLockExclusive(&lock);
    *flag = value;
    if (has_changed_mode != (wants_ctrl_c && is_reading) && GetConsoleMode(console, &mode)) {
        SetConsoleMode(console, has_changed_mode ? mode | ENABLE_PROCESSED_INPUT
                                                 : mode & ~(DWORD)ENABLE_PROCESSED_INPUT);
        has_changed_mode = !has_changed_mode && (mode & ENABLE_PROCESSED_INPUT);
        nt_note_ctrl_c_is_key(has_changed_mode);
    }
    ReleaseSRWLockExclusive(&lock);
}

void nt_hold_ctrl_c(bool holds)
{
    set(&wants_ctrl_c, holds);
}

/* Key presses come in any console mode, and leave no half-read line behind for the shell. */
static int read_key(HANDLE console)
{
    INPUT_RECORD record;
    DWORD count;

    while (ReadConsoleInputW(console, &record, 1, &count)) {
        const KEY_EVENT_RECORD *key = &record.Event.KeyEvent;

        if (!count || record.EventType != KEY_EVENT || !key->bKeyDown)
            continue;
        if (key->uChar.UnicodeChar == CTRL_C && has_changed_mode) {
            nt_hold_ctrl_c(false);
            nt_report_ctrl_c();
        }
        if (key->uChar.UnicodeChar == '\r' || key->uChar.UnicodeChar == '\n')
            return '\n';
        if (key->uChar.UnicodeChar >= ' ')
            return key->uChar.UnicodeChar < 0x80 ? key->uChar.UnicodeChar : '?';
    }
    return -1;
}

int nt_input_read_byte(void)
{
    HANDLE input = nt_standard_handle(0);
    unsigned char byte;
    DWORD count;

    if (nt_kind_of_stdin() == NT_STDIN_TERMINAL) {
        int key;

        set(&is_reading, true);
        key = read_key(input);
        set(&is_reading, false);
        return key;
    }
    /* A blocked read would hold up every process that so much as asks what this pipe is. */
    while (PeekNamedPipe(input, NULL, 0, NULL, &count, NULL) && !count)
        Sleep(PIPE_PERIOD_MS);
    if (!ReadFile(input, &byte, 1, &count, NULL) && GetLastError() != ERROR_MORE_DATA)
        return -1;
    return count ? byte : -1;
}

struct nt_input_mode {
    DWORD flags;
};

nt_input_mode *nt_input_mode_save(void)
{
    nt_input_mode *mode = nt_alloc(1, sizeof(*mode));

    if (GetConsoleMode(nt_standard_handle(0), &mode->flags))
        return mode;
    free(mode);
    return NULL;
}

void nt_input_mode_restore(const nt_input_mode *mode)
{
    if (mode)
        SetConsoleMode(nt_standard_handle(0), mode->flags);
}
