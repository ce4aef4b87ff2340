/* Calls that open a file, do one thing with it, and close it again. */
#include "ntrace/os/file.h"

bool nt_file_is_locked(const char *path)
{
    uv_file file = nt_path_is_regular(path) ? nt_file_open(path, UV_FS_O_RDONLY) : -1;
    bool locked = file >= 0 && nt_file_lock(file, false) == UV_EBUSY;

    nt_file_close(file);
    return locked;
}

int nt_file_load(const char *path, size_t most, nt_buf *content)
{
    enum {
        STEP = 4096
    };
    uv_file file = nt_file_open(path, UV_FS_O_RDONLY);
    size_t start = content->length;
    int64_t got;

    if (file < 0)
        return file;
    do {
        got = nt_file_read(file, nt_buf_reserve(content, STEP), STEP, NT_HERE);
        nt_buf_resize(content, content->length + (size_t)NT_MAX(got, 0));
        if (content->length - start > most)
            got = UV_EFBIG;
    } while (got > 0);
    nt_file_close(file);
    return (int)got;
}

int nt_file_replace(const char *path, const void *bytes, size_t length)
{
    char *temporary = nt_path_temporary(path);
    int result = nt_file_open(temporary, UV_FS_O_WRONLY | UV_FS_O_CREAT | UV_FS_O_EXCL);

    if (result >= 0) {
        uv_file file = result;
        int written = nt_file_write(file, bytes, length, NT_HERE);

        result = nt_file_close(file);
        if (written)
            result = written;
        if (!result)
            result = nt_file_rename(temporary, path);
        if (result)
            nt_file_remove(temporary);
    }
    free(temporary);
    return result;
}
