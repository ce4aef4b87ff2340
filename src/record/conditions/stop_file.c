/*
 * --stop-on-file. It polls, since shared mounts send no change notices and the folder may not
 * exist yet. uv_fs_poll would wait its turn behind the writes to a slow disk.
 */
#include "ntrace/base/units.h"
#include "ntrace/os/file.h"
#include "watch.h"

#define PERIOD (100 * NT_MILLISECOND)

typedef struct {
    nt_watch *watch; /* NULL once it has been stopped */
    nt_timer *timer;
    nt_work_queue looks;

    /* The worker's, during a look. */
    char *path;
    bool existed, is_touched;
    uv_stat_t before;
} poller;

static bool same_time(uv_timespec_t a, uv_timespec_t b)
{
    return a.tv_sec == b.tv_sec && a.tv_nsec == b.tv_nsec;
}

static bool is_untouched(const uv_stat_t *before, const uv_stat_t *now)
{
    return before->st_ino == now->st_ino && before->st_size == now->st_size &&
           same_time(before->st_mtim, now->st_mtim) && same_time(before->st_ctim, now->st_ctim);
}

static void look(void *context)
{
    poller *p = context;
    uv_stat_t now;
    int result = nt_file_stat(p->path, &now);

    if (result == UV_ENOENT)
        p->existed = false;
    p->is_touched = !result && !(p->existed && is_untouched(&p->before, &now));
}

static void on_looked(void *context)
{
    poller *p = context;

    if (p->watch && p->is_touched)
        p->watch->fire(p->watch, NULL);
    else if (p->watch)
        nt_timer_start(p->timer, PERIOD);
}

static void on_timer(void *context)
{
    poller *p = context;

    nt_work_queue_add(&p->looks, look, on_looked, p);
}

static int start(nt_watch *watch, nt_error *error)
{
    poller *p = nt_alloc(1, sizeof(*p));

    (void)error;
    watch->state = p;
    p->watch = watch;
    p->path = nt_path_absolute(watch->condition->text);
    p->existed = nt_file_stat(p->path, &p->before) == 0;
    p->timer = nt_timer_new(watch->loop, on_timer, p);
    nt_work_queue_init(&p->looks, watch->loop, 1);
    nt_timer_start(p->timer, PERIOD);
    if (p->existed)
        nt_warning(watch->messages, "the stop file %s exists already; touch it again to stop",
                   p->path);
    return 0;
}

static void free_poller(void *context)
{
    poller *p = context;

    free(p->path);
    free(p);
}

static void stop(nt_watch *watch)
{
    poller *p = watch->state;

    p->watch = NULL;
    nt_timer_free(p->timer);
    p->looks.emptied = free_poller;
    p->looks.owner = p;
    if (nt_work_queue_is_idle(&p->looks))
        free_poller(p);
}

const nt_condition_type nt_stop_file_condition = {
    .stop_reason = NT_STOP_FILE,
    .start = start,
    .stop = stop,
};
