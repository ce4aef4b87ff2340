/* The parts of os/process.h that every Unix shares. */
#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "ntrace/os/file.h"
#include "unix.h"

char *nt_take_variable(nt_strings variables, const char *name)
{
    size_t length = strlen(name);
    char *value = NULL;

    for (size_t i = 0; i < variables.count && !value; i++)
        if (strncmp(variables.items[i], name, length) == 0 && variables.items[i][length] == '=')
            value = nt_strdup(variables.items[i] + length + 1);
    nt_strings_free(&variables);
    return value;
}

char *nt_runtime_socket_path(const char *temporary, uint64_t pid, uint64_t key)
{
    char *name = nt_format("dotnet-diagnostic-%" PRIu64 "-%" PRIu64 "-socket", pid, key);
    char *path = nt_path_join(temporary && *temporary ? temporary : "/tmp", name);

    /* The runtime cuts the path silently, and listens on what is left. */
    if (strlen(path) > NT_LONGEST_SOCKET_PATH)
        path[NT_LONGEST_SOCKET_PATH] = '\0';
    free(name);
    return path;
}

int nt_try_socket(char *path, char **address)
{
    struct stat status;
    int result = stat(path, &status) != 0 ? -errno : 0;

    if (!result && !S_ISSOCK(status.st_mode))
        result = UV_ENOENT;
    if (!result && access(path, W_OK) != 0)
        result = -errno;
    if (result)
        free(path);
    else
        *address = path;
    return result == 0 || result == UV_EACCES ? result : UV_ENOENT;
}

int nt_try_newest_socket(const char *folder, const char *prefix, char **address)
{
    nt_strings names = {0};
    char *newest = NULL;
    time_t made = 0;

    nt_folder_list(folder, &names);
    for (size_t i = 0; i < names.count; i++) {
        char *path = nt_path_join(folder, names.items[i]);
        struct stat status;

        if (nt_skip_prefix(names.items[i], prefix) && stat(path, &status) == 0 &&
            status.st_mtime >= made) {
            free(newest);
            newest = nt_strdup(path);
            made = status.st_mtime;
        }
        free(path);
    }
    nt_strings_free(&names);
    return newest ? nt_try_socket(newest, address) : UV_ENOENT;
}

bool nt_runtimes_write_crash_reports(void)
{
    return true;
}
