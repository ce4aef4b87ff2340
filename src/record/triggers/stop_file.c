/*
 * --stop-on-file. It polls, since shared mounts send no change notices and the folder may not
 * exist yet. uv_fs_poll would wait its turn behind the writes to a slow disk.
 */
#include "ntrace/base/units.h"
#include "ntrace/os/file.h"
#include "ntrace/record/recorder.h"

#define PERIOD (100 * NT_MILLISECOND)

struct nt_stop_file {
    nt_recorder *recorder;
    char *path;
    nt_timer *timer;
    bool existed;
    uv_stat_t before;
};

static bool same_time(uv_timespec_t a, uv_timespec_t b)
{
    return a.tv_sec == b.tv_sec && a.tv_nsec == b.tv_nsec;
}

static bool is_untouched(const uv_stat_t *before, const uv_stat_t *now)
{
    return before->st_ino == now->st_ino && before->st_size == now->st_size &&
           same_time(before->st_mtim, now->st_mtim) && same_time(before->st_ctim, now->st_ctim);
}

static void look(void *owner)
{
    nt_stop_file *watch = owner;
    uv_stat_t now;
    int result = nt_file_stat(watch->path, &now);

    if (result == UV_ENOENT)
        watch->existed = false;
    if (!result && !(watch->existed && is_untouched(&watch->before, &now)))
        nt_recorder_stop(watch->recorder, NT_STOP_FILE);
    else
        nt_timer_start(watch->timer, PERIOD);
}

nt_stop_file *nt_stop_file_watch(nt_recorder *recorder, const char *path)
{
    nt_stop_file *watch = nt_alloc(1, sizeof(*watch));

    watch->recorder = recorder;
    watch->path = nt_path_absolute(path);
    watch->existed = nt_file_stat(watch->path, &watch->before) == 0;
    watch->timer = nt_timer_new(&recorder->loop, look, watch);
    nt_timer_start(watch->timer, PERIOD);
    if (watch->existed)
        nt_warning(recorder, "the stop file %s exists already; touch it again to stop",
                   watch->path);
    return watch;
}

void nt_stop_file_free(nt_stop_file *watch)
{
    if (!watch)
        return;
    nt_timer_free(watch->timer);
    free(watch->path);
    free(watch);
}
