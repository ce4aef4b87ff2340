/* Between ntrace's conventions and those of Win32. */
#include <wchar.h>

#include "win.h"

#include <shellapi.h>

wchar_t *nt_widen(const char *text)
{
    nt_buf wide = {0};

    nt_buf_add_as_utf16(&wide, text);
    return (void *)nt_buf_detach(&wide);
}

char *nt_narrow(const wchar_t *text)
{
    nt_buf narrow = {0};

    nt_buf_add_from_utf16(&narrow, text, wcslen(text));
    return nt_buf_detach(&narrow);
}

int nt_last_error(void)
{
    DWORD error = GetLastError();
    /* libuv would make this one EPERM. */
    int result = error == ERROR_ACCESS_DENIED ? UV_EACCES : uv_translate_sys_error((int)error);

    return result < 0 ? result : UV_UNKNOWN;
}

void nt_split_command_line(const wchar_t *line, nt_strings *words)
{
    int count = 0;
    /* Given an empty line, it would answer with our own program. */
    wchar_t **wide = *line ? CommandLineToArgvW(line, &count) : NULL;

    for (int i = 0; wide && i < count; i++)
        nt_strings_adopt(words, nt_narrow(wide[i]));
    LocalFree(wide);
}
