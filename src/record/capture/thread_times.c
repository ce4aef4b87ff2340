#include "thread_times.h"

#include "event_queue.h"
#include "ntrace/nettrace/own_events.h"
#include "ntrace/os/threads.h"

typedef struct {
    nt_event_source source;
    nt_trace_stream *stream;
    nt_thread_clocks *clocks;
    nt_timer *timer;
    uint64_t interval;
    uint64_t read_at; /* the uv_hrtime() of the latest reading */
    nt_event_queue queue;
} thread_times;

static void on_usage(void *context, const nt_thread_usage *usage)
{
    thread_times *times = context;
    nt_thread_name name = {usage->new_name, usage->id};
    nt_thread_time time = {usage->user, usage->kernel, usage->queued, usage->id};

    if (usage->new_name)
        nt_event_queue_add_own(&times->queue, times->read_at,
                               (nt_own_event){NT_EVENT_THREAD_NAME, .thread_name = name});
    if (usage->user || usage->kernel)
        nt_event_queue_add_own(&times->queue, times->read_at,
                               (nt_own_event){NT_EVENT_THREAD_TIME, .thread_time = time});
}

static void read_clocks(thread_times *times, bool every_thread)
{
    times->read_at = uv_hrtime();
    nt_thread_clocks_read(times->clocks, every_thread, on_usage, times);
    if (times->queue.entries.length)
        nt_trace_stream_expect_events(times->stream);
}

static void on_timer(void *owner)
{
    thread_times *times = owner;

    read_clocks(times, false);
    nt_timer_start(times->timer, times->interval);
}

static bool inject(nt_event_source *source, nt_trace_stream *stream, uint64_t until)
{
    return nt_event_queue_inject(&NT_OWNER(source, thread_times, source)->queue, stream, until);
}

static void begin_file(nt_event_source *source)
{
    thread_times *times = NT_OWNER(source, thread_times, source);

    nt_thread_clocks_repeat_names(times->clocks, on_usage, times);
}

static void stop(nt_event_source *source)
{
    thread_times *times = NT_OWNER(source, thread_times, source);

    nt_timer_stop(times->timer);
    read_clocks(times, true);
}

static void free_source(nt_event_source *source)
{
    thread_times *times = NT_OWNER(source, thread_times, source);

    nt_thread_clocks_free(times->clocks);
    nt_timer_free(times->timer);
    nt_event_queue_free(&times->queue);
    free(times);
}

void nt_thread_times_start(nt_trace_stream *stream, uv_loop_t *loop, uv_pid_t pid,
                           uint64_t interval)
{
    thread_times *times = nt_alloc(1, sizeof(*times));

    times->source = (nt_event_source){
        .inject = inject, .begin_file = begin_file, .stop = stop, .free = free_source};
    times->stream = stream;
    times->clocks = nt_thread_clocks_new(pid, false);
    times->timer = nt_timer_new(loop, on_timer, times);
    times->interval = interval;
    times->queue.capture_thread = NT_CLOCKS_THREAD;
    nt_timer_start(times->timer, interval);
    nt_trace_stream_add_source(stream, &times->source);
}
