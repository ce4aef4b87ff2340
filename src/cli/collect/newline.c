/* A thread reads, since libuv would leave a pipe that others share non-blocking. */
#include "newline.h"

#include <ctype.h>

#include "ntrace/base/alloc.h"
#include "ntrace/os/input.h"
#include "ntrace/os/timer.h"

/* The thread may block until the process ends, so this is static. */
struct nt_newline {
    uv_mutex_t lock;
    uv_async_t *news; /* NULL once nobody listens */
    bool stops;
    bool only_empty;
    nt_newline_cb *callback;
    void *owner;
};

static bool report(nt_newline *watch, bool stops)
{
    bool is_heard;

    uv_mutex_lock(&watch->lock);
    watch->stops = stops;
    is_heard = watch->news && !uv_async_send(watch->news);
    uv_mutex_unlock(&watch->lock);
    return is_heard;
}

static void read_lines(void *argument)
{
    nt_newline *watch = argument;
    bool has_text = false;

    for (int byte; (byte = nt_input_read_byte()) >= 0;) {
        bool stops = !has_text || !watch->only_empty;

        if (byte == '\n' && (!report(watch, stops) || stops))
            return;
        has_text = byte != '\n' && (has_text || !isspace(byte));
    }
}

static void on_news(uv_async_t *news)
{
    nt_newline *watch = news->data;
    bool stops;

    uv_mutex_lock(&watch->lock);
    stops = watch->stops;
    uv_mutex_unlock(&watch->lock);
    watch->callback(watch->owner, stops);
}

nt_newline *nt_newline_watch(uv_loop_t *loop, bool only_empty, nt_newline_cb *callback, void *owner)
{
    static nt_newline watch; /* there is one stdin */
    uv_thread_t thread;

    watch = (nt_newline){.only_empty = only_empty, .callback = callback, .owner = owner};
    watch.news = nt_alloc(1, sizeof(*watch.news));
    uv_mutex_init(&watch.lock);
    uv_async_init(loop, watch.news, on_news);
    watch.news->data = &watch;
    if (uv_thread_create(&thread, read_lines, &watch) == 0)
        return &watch;
    nt_newline_free(&watch);
    return NULL;
}

void nt_newline_free(nt_newline *watch)
{
    if (!watch)
        return;
    uv_mutex_lock(&watch->lock);
    nt_handle_free(watch->news);
    watch->news = NULL;
    uv_mutex_unlock(&watch->lock);
}
