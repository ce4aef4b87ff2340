#include "ntrace/record/spool.h"

#include "ntrace/base/units.h"
#include "ntrace/os/file.h"

#define BATCH (512 * NT_KB)
#define GATHER_TIME (20 * NT_MILLISECOND)
#define MOST_BACKLOG (768 * NT_KB)

/* A runtime cannot exit while its stream is unread, so even a hung disk gets only so long. */
#define PATIENCE (30 * NT_SECOND)

struct nt_spool {
    uv_loop_t *loop;
    nt_spool_status status;
    nt_buf filling;
    nt_timer *timer; /* gathers small writes, or times the one under way */
    uint64_t patience;
    bool working, draining;
    nt_callback *changed; /* NULL once the owner has let go */
    void *owner;

    /* The worker's, while `working`. */
    uv_work_t work;
    char *path;
    uv_file file;
    nt_buf writing;
    nt_spool_status outcome;
};

int nt_spool_claim(nt_spool *spool)
{
    int access = spool->outcome.special ? UV_FS_O_WRONLY : UV_FS_O_RDWR;

    spool->file = nt_file_open(spool->path, access | UV_FS_O_CREAT);
    if (spool->file < 0)
        return spool->file;
    /* Where locks do not work at all, it goes without. */
    return !spool->outcome.special && nt_file_lock(spool->file, false) == UV_EBUSY ? UV_EBUSY : 0;
}

static int open_file(nt_spool *spool)
{
    int result = spool->file < 0 ? nt_spool_claim(spool) : 0;
    uv_stat_t stat;

    /* Truncating even an empty file makes ext4 flush all of it at the close. */
    if (!result && !nt_file_fstat(spool->file, &stat) && nt_is_regular(&stat) && stat.st_size)
        result = nt_file_truncate(spool->file, 0);
    spool->outcome.opened = !result;
    return result;
}

static int copy_back(const nt_spool *spool)
{
    char *bytes = nt_alloc(BATCH, 1);
    uv_file copy = nt_file_open(spool->path, UV_FS_O_WRONLY | UV_FS_O_CREAT | UV_FS_O_EXCL);
    int64_t result = NT_MIN(copy, 0), count;

    for (int64_t at = 0; !result && (count = nt_file_read(spool->file, bytes, BATCH, at)) != 0;
         at += count)
        result = count < 0 ? count : nt_file_write(copy, bytes, (size_t)count, at);
    if (copy >= 0)
        nt_file_close(copy);
    free(bytes);
    return (int)result;
}

int nt_spool_restore(const nt_spool *spool)
{
    const nt_spool_status *status = &spool->status;
    uv_stat_t ours, there;

    if (!status->opened || status->special || status->error == UV_ETIMEDOUT ||
        nt_file_fstat(spool->file, &ours))
        return 0;
    if (!nt_file_stat(spool->path, &there))
        return there.st_ino == ours.st_ino ? 0 : UV_EEXIST;
    nt_folder_make_parent(spool->path);
    return copy_back(spool);
}

static void write_batch(uv_work_t *work)
{
    nt_spool *spool = NT_OWNER(work, nt_spool, work);
    nt_spool_status *outcome = &spool->outcome;

    if (!outcome->opened)
        outcome->error = open_file(spool);
    if (!outcome->error)
        outcome->error =
            nt_file_write(spool->file, spool->writing.data, spool->writing.length, NT_HERE);
    if (!outcome->error)
        outcome->written += spool->writing.length;
    if (!outcome->special)
        nt_folder_space(spool->path, &outcome->available, &outcome->capacity);
}

static void destroy(nt_spool *spool)
{
    if (spool->file >= 0)
        nt_file_close(spool->file);
    nt_buf_free(&spool->filling);
    nt_buf_free(&spool->writing);
    free(spool->path);
    free(spool);
}

static void schedule(nt_spool *spool);

static void on_written(uv_work_t *work, int status)
{
    nt_spool *spool = NT_OWNER(work, nt_spool, work);

    (void)status;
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
    nt_timer_start(spool->timer, spool->patience);
    uv_queue_work(spool->loop, &spool->work, write_batch, on_written);
}

static void schedule(nt_spool *spool)
{
    if (spool->working || spool->status.error || !spool->filling.length)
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

nt_spool *nt_spool_new(uv_loop_t *loop, const char *path, nt_callback *changed, void *owner)
{
    nt_spool *spool = nt_alloc(1, sizeof(*spool));

    spool->loop = loop;
    spool->path = nt_strdup(path);
    spool->file = -1;
    spool->timer = nt_timer_new(loop, on_timer, spool);
    spool->patience = PATIENCE;
    spool->changed = changed;
    spool->owner = owner;
    spool->status.special = nt_path_is_special(path);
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
    spool->status.accepted += length;
    if (!spool->status.error)
        nt_buf_add(&spool->filling, bytes, length);
    schedule(spool);
}

void nt_spool_drain(nt_spool *spool, uint64_t patience)
{
    patience = NT_MAX(patience, NT_SECOND);
    if (spool->draining && patience >= spool->patience)
        return;
    spool->draining = true;
    spool->patience = patience;
    if (spool->working && !spool->status.error)
        nt_timer_start(spool->timer, spool->patience);
    schedule(spool);
}

const nt_spool_status *nt_spool_status_of(const nt_spool *spool)
{
    return &spool->status;
}

bool nt_spool_is_full(const nt_spool *spool)
{
    return !spool->status.error && spool->filling.length >= MOST_BACKLOG;
}

bool nt_spool_is_idle(const nt_spool *spool)
{
    return spool->status.error || spool->status.written == spool->status.accepted;
}
