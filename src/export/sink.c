#include "ntrace/export/sink.h"

#include <signal.h>
#include <string.h>
#define ZLIB_CONST
#include <zlib.h>

#include "ntrace/os/file.h"
#include "ntrace/os/self.h"

enum {
    DRAIN_AT = 256 * 1024,
    GZIP_WINDOW_BITS = 15 + 16
};

struct nt_sink_file {
    uv_file descriptor;
    char *temporary; /* NULL for a device or a pipe, which is written in place */
    char *target;
    /* Polled between writes, so that a signal can wait until the temporary file is gone. */
    uv_loop_t loop;
    uv_signal_t watchers[2];
    bool watching;
    int signal;
};

static int fail_to_write(const nt_sink *sink, int failure, nt_error *error)
{
    return nt_fail(error, NT_E_IO, "cannot write %s: %s", sink->path ? sink->path : "to stdout",
                   uv_strerror(failure));
}

int nt_sink_open(nt_sink *sink, const char *path, nt_error *error)
{
    int failure;

    *sink = (nt_sink){0};
    if (strcmp(path, "-") == 0)
        return 0;
    sink->path = nt_strdup(path);
    if (nt_file_is_locked(path))
        return nt_fail(error, NT_E_IO, "%s is being recorded; choose another output", path);
    failure = nt_file_check_writable(path);
    return failure ? fail_to_write(sink, failure, error) : 0;
}

void nt_sink_gzip(nt_sink *sink)
{
    sink->gzip = nt_alloc(1, sizeof(*sink->gzip));
    if (deflateInit2(sink->gzip, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW_BITS, 8, Z_DEFAULT_STRATEGY))
        sink->failure = UV_ENOMEM;
}

static void on_signal(uv_signal_t *watcher, int number)
{
    ((struct nt_sink_file *)watcher->data)->signal = number;
}

static void watch_signals(struct nt_sink_file *file)
{
    file->watching = uv_loop_init(&file->loop) == 0;
    for (size_t i = 0; file->watching && i < NT_COUNT(file->watchers); i++) {
        uv_signal_init(&file->loop, &file->watchers[i]);
        file->watchers[i].data = file;
        uv_signal_start(&file->watchers[i], on_signal, i ? SIGTERM : SIGINT);
    }
}

static bool interrupted(struct nt_sink_file *file)
{
    if (file->watching)
        uv_run(&file->loop, UV_RUN_NOWAIT);
    return file->signal != 0;
}

static void close_file(struct nt_sink_file *file)
{
    nt_file_close(file->descriptor);
    if (file->temporary)
        nt_file_remove(file->temporary);
    if (file->watching) {
        uv_run(&file->loop, UV_RUN_NOWAIT);
        for (size_t i = 0; i < NT_COUNT(file->watchers); i++)
            uv_close((uv_handle_t *)&file->watchers[i], NULL);
        uv_run(&file->loop, UV_RUN_DEFAULT);
        uv_loop_close(&file->loop);
    }
    if (file->signal)
        raise(file->signal);
    free(file->temporary);
    free(file->target);
    free(file);
}

static int create_file(nt_sink *sink)
{
    struct nt_sink_file *file = sink->file = nt_alloc(1, sizeof(*file));

    if (nt_path_is_special(sink->path)) {
        file->descriptor = nt_file_open(sink->path, UV_FS_O_WRONLY);
    } else {
        if (!sink->ignores_signals)
            watch_signals(file);
        file->target = nt_path_resolve(sink->path);
        file->temporary = nt_path_temporary(file->target);
        file->descriptor =
            nt_file_open(file->temporary, UV_FS_O_WRONLY | UV_FS_O_CREAT | UV_FS_O_EXCL);
    }
    return NT_MIN(file->descriptor, 0);
}

static void store(nt_sink *sink, const void *bytes, size_t length)
{
    if (!sink->failure && sink->path && !sink->file)
        sink->failure = create_file(sink);
    if (sink->failure)
        return;
    if (!sink->path)
        sink->failure = nt_terminal_write(1, bytes, length);
    else if (interrupted(sink->file))
        sink->failure = UV_ECANCELED;
    else
        sink->failure = nt_file_write(sink->file->descriptor, bytes, length, NT_HERE);
    sink->written += length;
}

static void pass_on(nt_sink *sink, const void *bytes, size_t length, int flush)
{
    uint8_t packed[32 * 1024];

    if (!sink->gzip || sink->failure) {
        store(sink, bytes, length);
        return;
    }
    sink->gzip->next_in = bytes;
    sink->gzip->avail_in = (unsigned)length;
    do {
        sink->gzip->next_out = packed;
        sink->gzip->avail_out = sizeof(packed);
        deflate(sink->gzip, flush);
        store(sink, packed, sizeof(packed) - sink->gzip->avail_out);
    } while (!sink->gzip->avail_out);
}

static void empty(nt_sink *sink, int flush)
{
    pass_on(sink, nt_buf_text(&sink->buf), sink->buf.length, flush);
    nt_buf_resize(&sink->buf, 0);
}

bool nt_sink_drain(nt_sink *sink)
{
    if (sink->buf.length >= DRAIN_AT)
        empty(sink, Z_NO_FLUSH);
    return !sink->failure;
}

void nt_sink_write(nt_sink *sink, const void *bytes, size_t length)
{
    if (length < DRAIN_AT) {
        nt_buf_add(&sink->buf, bytes, length);
        nt_sink_drain(sink);
        return;
    }
    empty(sink, Z_NO_FLUSH);
    pass_on(sink, bytes, length, Z_NO_FLUSH);
}

static int put_in_place(struct nt_sink_file *file)
{
    int failure = nt_file_close(file->descriptor);

    file->descriptor = -1;
    if (!failure && file->temporary)
        failure = nt_file_rename(file->temporary, file->target);
    if (!failure) {
        free(file->temporary);
        file->temporary = NULL;
    }
    return failure;
}

int nt_sink_commit(nt_sink *sink, nt_error *error)
{
    empty(sink, Z_FINISH);
    if (!sink->failure && sink->file)
        sink->failure = put_in_place(sink->file);
    if (sink->file)
        close_file(sink->file);
    sink->file = NULL;
    if (sink->failure && sink->failure != UV_EPIPE)
        return fail_to_write(sink, sink->failure, error);
    return 0;
}

void nt_sink_free(nt_sink *sink)
{
    if (sink->file)
        close_file(sink->file);
    if (sink->gzip)
        deflateEnd(sink->gzip);
    free(sink->gzip);
    free(sink->path);
    nt_buf_free(&sink->buf);
}
