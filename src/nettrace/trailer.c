#include "trailer.h"

#include <string.h>

#define EXTENSION ".nettrace"

void nt_trailer_add(nt_trailer *trailer, const char *trace, const void *bytes, size_t length)
{
    if (!trailer->temporary) {
        trailer->temporary = nt_path_temporary(trace);
        trailer->file =
            nt_file_open(trailer->temporary, UV_FS_O_WRONLY | UV_FS_O_CREAT | UV_FS_O_EXCL);
        trailer->fault = NT_MIN(trailer->file, 0);
        if (!trailer->fault)
            nt_file_copy_mode(trailer->file, trace);
    }
    if (!trailer->fault)
        trailer->fault = nt_file_write(trailer->file, bytes, length, NT_HERE);
}

static char *unused_path(const char *trace, const char *extension)
{
    size_t stem = strlen(trace) - (nt_has_suffix(trace, EXTENSION) ? strlen(EXTENSION) : 0);

    for (unsigned number = 2;; number++) {
        char *path = nt_format("%.*s.%u%s", (int)stem, trace, number, extension);

        if (!nt_file_exists(path))
            return path;
        free(path);
    }
}

int nt_trailer_keep(nt_trailer *trailer, const char *trace, bool is_trace, char **path)
{
    int fault = trailer->fault;

    *path = NULL;
    if (!trailer->temporary || fault)
        return fault;
    fault = nt_file_sync(trailer->file);
    nt_file_close(trailer->file);
    trailer->file = -1;
    if (fault)
        return fault;
    *path = unused_path(trace, is_trace ? EXTENSION : ".trailer");
    fault = nt_file_rename(trailer->temporary, *path);
    if (fault) {
        free(*path);
        *path = NULL;
    }
    return fault;
}

void nt_trailer_free(nt_trailer *trailer)
{
    if (!trailer->temporary)
        return;
    nt_file_close(trailer->file);
    nt_file_remove(trailer->temporary);
    free(trailer->temporary);
}
