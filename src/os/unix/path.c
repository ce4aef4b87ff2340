#include "ntrace/os/file.h"

#include "../native.h"

char *nt_path_absolute(const char *path)
{
    char current[32768];
    size_t size = sizeof(current);

    if (nt_path_is_absolute(path) || uv_cwd(current, &size))
        return nt_strdup(path);
    while (path[0] == '.' && nt_is_separator(path[1]))
        path += 2;
    return nt_path_join(current, path);
}

void nt_path_expand(const char *word, nt_strings *paths)
{
    nt_strings_add(paths, word);
}

char *nt_native_path(const char *path)
{
    return nt_strdup(path);
}
