#include "ntrace/nettrace/source.h"

#include <string.h>
#include <zlib.h>

#include "ntrace/os/self.h"

enum {
    STEP = 64 << 10,
    HEAD = 512, /* enough to tell what kind of file it is */
    GZIP_ONLY = 16 + MAX_WBITS
};

/* Returns 0 if it cannot. A trace may hold secrets, so nobody else can open the file. */
static uv_file open_copy(void)
{
    char *folder = nt_temporary_folder(), *model = nt_path_join(folder, "ntrace-input");
    char *path = nt_path_temporary(model);
    uv_file file = 0;

    if (nt_file_create_private(path) == 0) {
        file = nt_file_open(path, UV_FS_O_RDWR);
        nt_file_remove(path);
    }
    free(folder);
    free(model);
    free(path);
    return NT_MAX(file, 0);
}

static void drop_copy(nt_source *source)
{
    if (source->copy)
        nt_file_close(source->copy);
    source->copy = 0;
}

static int64_t read_stored(nt_source *source, char *bytes, size_t length, nt_error *error)
{
    int64_t got = 0;

    length = (size_t)NT_MIN(length, source->most - source->done);
    if (length)
        got = nt_file_read(source->file, bytes, length,
                           source->is_borrowed ? (int64_t)source->done : NT_HERE);
    if (got < 0)
        return nt_fail(error, NT_E_IO, "cannot read it: %s", uv_strerror((int)got));
    if (source->copy && nt_file_write(source->copy, bytes, (size_t)got, NT_HERE))
        drop_copy(source);
    source->done += (uint64_t)got;
    return got;
}

size_t nt_source_step(const nt_source *source, size_t most)
{
    return source->total ? (size_t)NT_MIN(most, source->total + HEAD) : most;
}

static int64_t store_more(nt_source *source, nt_error *error)
{
    size_t step = nt_source_step(source, STEP);
    int64_t got = read_stored(source, nt_buf_reserve(&source->stored, step), step, error);

    nt_buf_resize(&source->stored, source->stored.length + (size_t)NT_MAX(got, 0));
    return got;
}

static int open_file(nt_source *source, const char *path, nt_error *error)
{
    uv_stat_t stat;

    if (source->is_borrowed) {
        source->total = source->most;
        return 0;
    }
    if (strcmp(path, "-") == 0) {
        if (uv_guess_handle(0) == UV_TTY)
            return nt_fail(error, NT_E_USAGE, "it is a terminal; pipe a trace in, or name a file");
    } else if (nt_path_is_folder(path)) {
        return nt_fail(error, NT_E_USAGE, "it is a folder; name a trace in it");
    } else {
        source->file = nt_file_open(path, UV_FS_O_RDONLY);
        if (source->file < 0)
            return nt_fail(error, NT_E_USAGE, "%s", uv_strerror(source->file));
    }
    if (nt_file_fstat(source->file, &stat) == 0 && nt_is_regular(&stat))
        source->total = NT_MIN(stat.st_size, source->most);
    return 0;
}

int nt_source_open(nt_source *source, const char *path, nt_source_options options, nt_error *error)
{
    int64_t got = 1;

    *source = (nt_source){options.copy, .most = options.length ? options.length : UINT64_MAX,
                          .is_borrowed = options.copy != 0};
    if (open_file(source, path, error))
        return -1;
    if (options.copies && (!source->file || !source->total))
        source->copy = open_copy();
    while (got > 0 && source->stored.length < HEAD)
        got = store_more(source, error);
    if (got < 0)
        return -1;
    if (strncmp(nt_buf_text(&source->stored), "\x1F\x8B", 2) != 0)
        return 0;
    source->inflater = nt_alloc(1, sizeof(*source->inflater));
    source->inflater->next_in = (Bytef *)source->stored.data;
    source->inflater->avail_in = (uInt)source->stored.length;
    if (inflateInit2(source->inflater, GZIP_ONLY) != Z_OK)
        return nt_fail(error, NT_E_IO, "zlib cannot start");
    return 0;
}

static int64_t unpack(nt_source *source, char *bytes, size_t length, nt_error *error)
{
    z_stream *inflater = source->inflater;

    inflater->next_out = (Bytef *)bytes;
    inflater->avail_out = (uInt)length;
    while (inflater->avail_out && !source->corrupt) {
        int result;

        if (!inflater->avail_in) {
            nt_buf_resize(&source->stored, 0);
            if (store_more(source, error) < 0)
                return -1;
            inflater->next_in = (Bytef *)source->stored.data;
            inflater->avail_in = (uInt)source->stored.length;
        }
        result = inflate(inflater, Z_NO_FLUSH);
        if (result == Z_BUF_ERROR)
            break;
        if (result == Z_STREAM_END) /* a gzip file may have several members */
            result = inflateReset(inflater);
        source->corrupt = result != Z_OK;
    }
    return (int64_t)(length - inflater->avail_out);
}

int64_t nt_source_read(nt_source *source, char *bytes, size_t length, nt_error *error)
{
    if (source->inflater)
        return unpack(source, bytes, length, error);
    if (!source->stored.length)
        return read_stored(source, bytes, length, error);
    length = NT_MIN(length, source->stored.length);
    memcpy(bytes, source->stored.data, length);
    nt_buf_consume(&source->stored, length);
    return (int64_t)length;
}

void nt_source_close(nt_source *source)
{
    if (source->file > 0 && !source->is_borrowed)
        nt_file_close(source->file);
    drop_copy(source);
    if (source->inflater)
        inflateEnd(source->inflater);
    free(source->inflater);
    nt_buf_free(&source->stored);
}
