#include "ntrace/os/file.h"

#include <string.h>

#include "win.h"

/* This also settles `\name` and `C:name`, which depend on the current drive and folder. */
char *nt_path_absolute(const char *path)
{
    wchar_t *wide = nt_widen(*path ? path : ".\\");
    DWORD size = GetFullPathNameW(wide, 0, NULL, NULL);
    wchar_t *full = nt_alloc(size + 1, sizeof(*full));
    char *absolute = GetFullPathNameW(wide, size, full, NULL) ? nt_narrow(full) : nt_strdup(path);

    free(full);
    free(wide);
    return absolute;
}

/* The \\?\ prefix lifts MAX_PATH whatever the registry says. A folder has 12 characters less. */
char *nt_native_path(const char *path)
{
    char *absolute = nt_path_absolute(path), *native;
    const char *server = nt_skip_prefix(absolute, "\\\\");

    if (strlen(absolute) < MAX_PATH - 12 ||
        (server && strchr("?.", server[0]) && server[1] == '\\'))
        native = nt_strdup(path);
    else if (server)
        native = nt_format("\\\\?\\UNC\\%s", server);
    else
        native = nt_format("\\\\?\\%s", absolute);
    free(absolute);
    return native;
}

wchar_t *nt_widen_path(const char *path)
{
    char *native = nt_native_path(path);
    wchar_t *wide = nt_widen(native);

    free(native);
    return wide;
}

void nt_path_expand(const char *word, nt_strings *paths)
{
    const char *name = nt_path_name(word);
    wchar_t *wide = nt_widen_path(word);
    WIN32_FIND_DATAW entry;
    HANDLE search = strpbrk(name, "*?") ? FindFirstFileW(wide, &entry) : INVALID_HANDLE_VALUE;
    size_t before = paths->count;

    for (bool more = search != INVALID_HANDLE_VALUE; more; more = FindNextFileW(search, &entry)) {
        char *match = nt_narrow(entry.cFileName);

        if (match[0] != '.') /* as in a Unix shell */
            nt_strings_format(paths, "%.*s%s", (int)(name - word), word, match);
        free(match);
    }
    /* The word itself names no file, so a list that is empty or was cut short is an error. */
    if (paths->count == before || GetLastError() != ERROR_NO_MORE_FILES)
        nt_strings_add(paths, word);
    if (search != INVALID_HANDLE_VALUE)
        FindClose(search);
    free(wide);
}
