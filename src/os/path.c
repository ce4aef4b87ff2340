#include "ntrace/os/file.h"

#include <inttypes.h>
#include <string.h>

#include "ntrace/base/random.h"

#ifdef _WIN32
#define SEPARATOR "\\"
#else
#define SEPARATOR "/"
#endif

bool nt_is_separator(char c)
{
    return c == '/' || c == SEPARATOR[0];
}

bool nt_path_is_absolute(const char *path)
{
#ifdef _WIN32
    if (path[0] && path[1] == ':')
        return true;
#endif
    return nt_is_separator(path[0]);
}

const char *nt_path_name(const char *path)
{
    const char *name = path + strlen(path);

    while (name > path && !nt_is_separator(name[-1]))
        name--;
    return name;
}

char *nt_path_folder(const char *path)
{
    size_t length = (size_t)(nt_path_name(path) - path);

    /* The roots "/" and "C:\" keep their separator. */
    while (length > 1 && nt_is_separator(path[length - 1]) && !(length == 3 && path[1] == ':'))
        length--;
    return length ? nt_strndup(path, length) : nt_strdup(".");
}

char *nt_path_join(const char *folder, const char *name)
{
    return nt_format("%s%s%s", folder, *nt_path_name(folder) ? SEPARATOR : "", name);
}

char *nt_path_temporary(const char *path)
{
    uint64_t tag = nt_random();

    return nt_format("%.*s.ntrace-%016" PRIx64 ".tmp", (int)(nt_path_name(path) - path), path, tag);
}
