#include "spool.h"

#include <string.h>

#include "ntrace/base/units.h"
#include "ntrace/os/file.h"
#include "ntrace/os/work_queue.h"

#define BATCH (1024 * NT_KB)
#define PIECE ((size_t)128 << 10) /* Linux is slow to find room in its cache for larger writes */
#define GATHER_TIME (20 * NT_MILLISECOND)
#define MOST_BACKLOG (1152 * NT_KB)

/* A runtime cannot exit while its stream is unread, so even a hung disk gets only so long. */
#define WRITE_TIMEOUT (30 * NT_SECOND)

struct nt_spool {
    nt_spool_status status;
    char start[NT_HELD_FILE_START];
    nt_buf filling;
    nt_timer *timer; /* gathers small writes, or times the one under way */
    uint64_t timeout;
    bool working, draining;
    nt_callback *changed; /* NULL once the owner has let go */
    void *owner;

    /* The worker's, while `working`. */
    nt_work_queue writes;
    char *path;
    uv_file fd;
    nt_buf writing;
    nt_spool_status outcome;
};

uv_file nt_spool_claim(const char *path)
{
    uv_file fd;

    nt_folder_make_parent(path); /* the job may have cleaned it away */
    fd = nt_file_open(path, UV_FS_O_RDWR | UV_FS_O_CREAT);
    /* Where locks do not work at all, it goes without. */
    if (fd < 0 || nt_file_lock(fd, false) != UV_EBUSY)
        return fd;
    nt_file_close(fd);
    return UV_EBUSY;
}

static int open_file(nt_spool *spool)
{
    uv_stat_t stat;

    /* Opening a named pipe blocks until it has a reader. */
    if (spool->fd < 0)
        spool->fd = spool->outcome.is_special ? nt_file_open(spool->path, UV_FS_O_WRONLY)
                                              : nt_spool_claim(spool->path);
    if (spool->fd < 0)
        return spool->fd;
    /* Truncating even an empty file makes ext4 flush all of it at the close. */
    if (!nt_file_fstat(spool->fd, &stat) && nt_is_regular(&stat) && stat.st_size)
        return nt_file_truncate(spool->fd, 0);
    return 0;
}

static void look_at_file(nt_spool *spool)
{
    uv_stat_t stat;
    char first;

    if (spool->outcome.is_special || nt_file_fstat(spool->fd, &stat))
        return;
    /* A file that is emptied just before a write gets its size back, and begins with zeros. */
    spool->outcome.is_altered = stat.st_size != spool->outcome.written ||
                                (nt_file_read(spool->fd, &first, 1, 0) == 1 && !first);
    spool->outcome.is_deleted = !stat.st_nlink;
}

static void write_batch(void *context)
{
    nt_spool *spool = context;
    nt_spool_status *outcome = &spool->outcome;

    if (!outcome->opened && (outcome->error = open_file(spool)) != 0)
        return;
    outcome->opened = true;
    look_at_file(spool);
    if (outcome->is_altered)
        return;
    for (size_t at = 0; at < spool->writing.length && !outcome->error; at += PIECE)
        outcome->error = nt_file_write(spool->fd, spool->writing.data + at,
                                       NT_MIN(spool->writing.length - at, PIECE), NT_HERE);
    if (!outcome->error)
        outcome->written += spool->writing.length;
    if (!outcome->is_special)
        outcome->disk = nt_disk_of(spool->path);
}

static bool has_given_up(const nt_spool *spool)
{
    return spool->status.error || spool->status.is_altered;
}

void nt_spool_close(nt_spool *spool)
{
    if (spool->status.error == UV_ETIMEDOUT || spool->fd < 0)
        return;
    nt_file_close(spool->fd);
    spool->fd = -1;
}

static void destroy(nt_spool *spool)
{
    if (spool->fd >= 0)
        nt_file_close(spool->fd);
    nt_buf_free(&spool->filling);
    nt_buf_free(&spool->writing);
    free(spool->path);
    free(spool);
}

static void schedule(nt_spool *spool);

static void on_written(void *context)
{
    nt_spool *spool = context;

    spool->working = false;
    if (!spool->changed) {
        destroy(spool);
        return;
    }
    if (spool->status.error)
        return;
    spool->outcome.accepted = spool->status.accepted;
    spool->status = spool->outcome;
    nt_timer_stop(spool->timer);
    schedule(spool);
    spool->changed(spool->owner);
}

static void start_batch(nt_spool *spool)
{
    nt_buf spare = spool->writing;

    spool->writing = spool->filling;
    spool->filling = spare;
    nt_buf_resize(&spool->filling, 0);
    spool->working = true;
    nt_timer_start(spool->timer, spool->timeout);
    nt_work_queue_add(&spool->writes, write_batch, on_written, spool);
}

static void schedule(nt_spool *spool)
{
    if (spool->working || has_given_up(spool) || !spool->filling.length)
        return;
    if (spool->draining || spool->filling.length >= BATCH)
        start_batch(spool);
    else if (!nt_timer_is_running(spool->timer))
        nt_timer_start(spool->timer, GATHER_TIME);
}

static void on_timer(void *owner)
{
    nt_spool *spool = owner;

    if (spool->working) {
        spool->status.error = UV_ETIMEDOUT;
        spool->changed(spool->owner);
    } else {
        start_batch(spool);
    }
}

nt_spool *nt_spool_new(uv_loop_t *loop, const nt_spool_options *options)
{
    nt_spool *spool = nt_alloc(1, sizeof(*spool));

    nt_work_queue_init(&spool->writes, loop, 1);
    spool->path = nt_strdup(options->path);
    spool->fd = options->fd;
    spool->timer = nt_timer_new(loop, on_timer, spool);
    spool->timeout = WRITE_TIMEOUT;
    spool->changed = options->changed;
    spool->owner = options->owner;
    spool->status.is_special = options->is_special;
    spool->outcome = spool->status;
    return spool;
}

void nt_spool_free(nt_spool *spool)
{
    if (!spool)
        return;
    nt_timer_free(spool->timer);
    spool->changed = NULL;
    if (!spool->working)
        destroy(spool);
}

void nt_spool_write(nt_spool *spool, const void *bytes, size_t length)
{
    uint64_t at = spool->status.accepted;

    if (at < sizeof(spool->start))
        memcpy(spool->start + at, bytes, NT_MIN(length, sizeof(spool->start) - (size_t)at));
    spool->status.accepted += length;
    if (!has_given_up(spool))
        nt_buf_add(&spool->filling, bytes, length);
    schedule(spool);
}

void nt_spool_drain(nt_spool *spool, uint64_t timeout)
{
    timeout = NT_MAX(timeout, NT_SECOND);
    if (spool->draining && timeout >= spool->timeout)
        return;
    spool->draining = true;
    spool->timeout = timeout;
    if (spool->working && !spool->status.error)
        nt_timer_start(spool->timer, spool->timeout);
    schedule(spool);
}

const nt_spool_status *nt_spool_status_of(const nt_spool *spool)
{
    return &spool->status;
}

bool nt_spool_is_full(const nt_spool *spool)
{
    return !has_given_up(spool) && spool->filling.length >= MOST_BACKLOG;
}

bool nt_spool_is_idle(const nt_spool *spool)
{
    return has_given_up(spool) || spool->status.written == spool->status.accepted;
}

nt_room nt_spool_room(const nt_spool *spool)
{
    const nt_spool_status *status = &spool->status;

    if (status->is_altered)
        return NT_ROOM_PLENTY;
    return nt_disk_room(status->disk,
                        status->accepted - (status->is_deleted ? 0 : status->written));
}

nt_held_file nt_spool_held_file(const nt_spool *spool)
{
    const nt_spool_status *status = &spool->status;
    nt_held_file file = {-1, status->written};

    if (status->opened && !status->is_special && status->error != UV_ETIMEDOUT)
        file.fd = spool->fd;
    memcpy(file.start, spool->start, sizeof(file.start));
    return file;
}
