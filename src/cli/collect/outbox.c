#include "outbox.h"

#include <string.h>

#include "ntrace/base/units.h"
#include "ntrace/os/self.h"

#define STALL_TIMEOUT (2 * NT_SECOND)

/* The thread may block until the process ends, so this is static. */
static struct {
    uv_mutex_t lock;
    uv_cond_t changed;
    nt_buf waiting; /* it includes the line that is being written */
    bool has_thread, has_stalled;
} outbox;

/* A line at a time, so that no other writer to a pipe can get into the middle of one. */
static void write_lines(void *unused)
{
    (void)unused;
    uv_mutex_lock(&outbox.lock);
    for (;;) {
        const char *text, *end;
        size_t length;
        char *line;

        while (!outbox.waiting.length)
            uv_cond_wait(&outbox.changed, &outbox.lock);
        text = outbox.waiting.data;
        end = memchr(text, '\n', outbox.waiting.length);
        length = end ? (size_t)(end - text) + 1 : outbox.waiting.length;
        line = nt_strndup(text, length);
        uv_mutex_unlock(&outbox.lock);
        nt_terminal_write(2, line, length);
        free(line);
        uv_mutex_lock(&outbox.lock);
        nt_buf_consume(&outbox.waiting, length);
        outbox.has_stalled = false;
        uv_cond_broadcast(&outbox.changed);
    }
}

static void start_thread(void)
{
    uv_thread_options_t small = {.flags = UV_THREAD_HAS_STACK_SIZE, .stack_size = 256 * NT_KB};
    uv_thread_t thread;

    outbox.has_thread = !uv_mutex_init(&outbox.lock) && !uv_cond_init(&outbox.changed) &&
                        !uv_thread_create_ex(&thread, &small, write_lines, NULL);
}

void nt_outbox_add(const char *text, size_t length)
{
    static uv_once_t once = UV_ONCE_INIT;

    uv_once(&once, start_thread);
    if (!outbox.has_thread) {
        nt_terminal_write(2, text, length);
        return;
    }
    uv_mutex_lock(&outbox.lock);
    if (outbox.waiting.length < NT_MB)
        nt_buf_add(&outbox.waiting, text, length);
    uv_cond_broadcast(&outbox.changed);
    uv_mutex_unlock(&outbox.lock);
}

void nt_outbox_flush(void)
{
    if (!outbox.has_thread)
        return;
    uv_mutex_lock(&outbox.lock);
    while (outbox.waiting.length && !outbox.has_stalled)
        outbox.has_stalled = uv_cond_timedwait(&outbox.changed, &outbox.lock, STALL_TIMEOUT) != 0;
    uv_mutex_unlock(&outbox.lock);
}
