/* The interrupter on Windows, where a stop breaks off no call. */
#include "ntrace/os/interrupter.h"

#include "../interrupts.h"
#include "../native_threads.h"
#include "ntrace/base/map.h"
#include "stops.h"

/* Between two readings of all the threads, if the process's clock has moved, and if it has not. */
#define BUSY_PERIOD (20 * NT_MILLISECOND)
#define IDLE_PERIOD (200 * NT_MILLISECOND)

#define WARM_FOR (500 * NT_MILLISECOND) /* after it has run, a thread is read at each look */

enum {
    HIGH_RESOLUTION = 2 /* CREATE_WAITABLE_TIMER_HIGH_RESOLUTION, from Windows 10 1803 on */
};

typedef struct {
    uv_pid_t id;
    HANDLE handle;
    uint64_t ran, sampled; /* its clock, and how far samples account for that */
    uint64_t warm_until;
} thread;

struct nt_interrupter {
    uv_pid_t pid;
    nt_process_memory *memory;
    HANDLE timer, release;
    nt_sample_queue queue;
    nt_pace pace;
    thread *threads;
    size_t count, capacity;
    uint64_t listed_at, clock; /* the process's, at that time */
};

/* What the first threads ran before they were met is not for samples to account for. */
static void list_threads(nt_interrupter *self, uint64_t now)
{
    uint64_t *ids;
    size_t count = nt_list_threads(self->pid, &ids), kept = 0;
    nt_map known = {0};

    for (thread *t = self->threads; t < self->threads + self->count; t++) {
        if (WaitForSingleObject(t->handle, 0) == WAIT_TIMEOUT) {
            *nt_map_at(&known, (uint64_t)t->id) = 1;
            self->threads[kept++] = *t;
        } else {
            CloseHandle(t->handle);
        }
    }
    self->count = kept;
    for (size_t i = 0; i < count; i++) {
        HANDLE handle = nt_map_get(&known, ids[i]) ? NULL : nt_open_thread(self->pid, ids[i]);
        uint64_t before = handle && !self->listed_at ? nt_thread_clock(handle) : 0;

        if (handle)
            NT_APPEND(self->threads, self->count, self->capacity,
                      (thread){(uv_pid_t)ids[i], handle, before, before});
    }
    self->listed_at = now;
    self->clock = nt_read_process_clock(self->pid);
    nt_map_free(&known);
    free(ids);
}

static bool is_time_to_list(const nt_interrupter *self, uint64_t now)
{
    uint64_t since = now - self->listed_at;

    return since >= IDLE_PERIOD ||
           (since >= BUSY_PERIOD && nt_read_process_clock(self->pid) != self->clock);
}

typedef struct {
    nt_interrupter *interrupter;
    HANDLE thread;
    nt_raw_sample *sample;
} capture;

/* A thread that is caught in a wait has just fallen asleep, or has just been woken. */
static void copy_stopped(void *context)
{
    const capture *self = context;
    nt_raw_sample *sample = self->sample;
    nt_wait wait;

    if (!nt_read_registers(self->thread, sample->registers) ||
        (nt_read_wait(sample->registers, (nt_cursor){0}, &wait) && wait.kind != NT_WAIT_TRANSFER))
        return;
    sample->stack_size = nt_process_memory_read(
        self->interrupter->memory, sample->registers[nt_stack_pointer(NT_MACHINE_X64_WINDOWS)],
        sample->stack, sizeof(sample->stack));
}

/*
 * Where the scheduler tells nothing, clocks are coarse too, and move when their thread calls the
 * system. A tick is then spread over several samples, or the code after such calls would get it.
 */
static uint64_t weight_due(const nt_interrupter *self, const thread *t, nt_schedule schedule)
{
    uint64_t owed = t->ran - t->sampled;

    return schedule.is_known ? owed : NT_MIN(owed, NT_MAX(owed / 4, self->pace.interval / 2));
}

/* Returns how long it has run since the last time. */
static uint64_t look_at(nt_interrupter *self, thread *t, uint64_t now)
{
    uint64_t before = t->ran, clock = nt_thread_clock(t->handle);
    nt_sample_queue *queue = &self->queue;
    nt_raw_sample *sample;
    nt_schedule schedule;

    t->ran = NT_MAX(clock, before);
    if (t->ran > before)
        t->warm_until = now + WARM_FOR;
    if (t->ran == t->sampled || t->warm_until <= now)
        return 0;
    schedule = nt_schedule_of(t->handle);
    if (nt_sample_queue_reserve(queue, t->id,
                                nt_pace_overdue(&self->pace, weight_due(self, t, schedule))))
        t->sampled += nt_sample_queue_commit(queue);
    sample = nt_sample_queue_reserve(queue, t->id, weight_due(self, t, schedule));
    if (sample && !schedule.is_waiting &&
        nt_while_stopped(t->handle, copy_stopped, &(capture){self, t->handle, sample}) &&
        sample->stack_size)
        t->sampled += nt_sample_queue_commit(queue);
    return t->ran - before;
}

/* False once the owner has let go. */
static bool rest(const nt_interrupter *self, uint64_t nanoseconds)
{
    LARGE_INTEGER due = {.QuadPart = -(LONGLONG)(nanoseconds / 100)};
    HANDLE both[] = {self->release, self->timer};

    return SetWaitableTimer(self->timer, &due, 0, NULL, NULL, FALSE) &&
           WaitForMultipleObjects(2, both, FALSE, INFINITE) == WAIT_OBJECT_0 + 1;
}

static void free_interrupter(nt_interrupter *self)
{
    for (size_t i = 0; i < self->count; i++)
        CloseHandle(self->threads[i].handle);
    CloseHandle(self->timer);
    CloseHandle(self->release);
    nt_process_memory_close(self->memory);
    nt_sample_queue_free(&self->queue);
    free(self->threads);
    free(self);
}

static DWORD WINAPI run(void *context)
{
    nt_interrupter *self = context;
    uint64_t looked_at = uv_hrtime(), spent = nt_own_thread_time(), pause = 0;

    SetThreadPriority(GetCurrentThread(), THREAD_PRIORITY_HIGHEST);
    while (rest(self, pause) && nt_process_memory_is_current(self->memory)) {
        uint64_t now = uv_hrtime(), ran = 0, spent_before = spent;
        bool reads_all = is_time_to_list(self, now);

        if (reads_all)
            list_threads(self, now);
        for (thread *t = self->threads; t < self->threads + self->count; t++)
            if (reads_all || t->warm_until > now)
                ran += look_at(self, t, now);
        spent = nt_own_thread_time();
        pause = nt_pace_next(&self->pace, now - looked_at, ran, spent - spent_before);
        looked_at = now;
    }
    WaitForSingleObject(self->release, INFINITE);
    free_interrupter(self);
    return 0;
}

int nt_interrupter_check(nt_error *error)
{
    nt_process_memory *own = nt_process_memory_open(uv_os_getpid(), error);

    nt_process_memory_close(own);
    return own ? 0 : nt_fail(error, NT_E_USAGE, "that needs x64");
}

nt_interrupter *nt_interrupter_start(uv_pid_t pid, uint64_t interval, nt_error *error)
{
    nt_process_memory *memory = nt_process_memory_open(pid, error);
    nt_interrupter *self = memory ? nt_alloc(1, sizeof(*self)) : NULL;
    HANDLE worker;

    if (!self)
        return NULL;
    *self = (nt_interrupter){pid, memory, .pace = {interval, uv_hrtime()}};
    self->timer = CreateWaitableTimerExW(NULL, NULL, HIGH_RESOLUTION, TIMER_ALL_ACCESS);
    if (!self->timer)
        self->timer = CreateWaitableTimerW(NULL, FALSE, NULL);
    self->release = CreateEventW(NULL, TRUE, FALSE, NULL);
    nt_sample_queue_init(&self->queue);
    list_threads(self, uv_hrtime());
    worker = self->timer && self->release ? CreateThread(NULL, 0, run, self, 0, NULL) : NULL;
    if (worker) {
        CloseHandle(worker);
        return self;
    }
    nt_fail(error, NT_E_USAGE, "it cannot start a thread: %s", uv_strerror(nt_last_error()));
    free_interrupter(self);
    return NULL;
}

void nt_interrupter_stop(nt_interrupter *interrupter)
{
    SetEvent(interrupter->release);
}

void nt_interrupter_drain(nt_interrupter *interrupter, nt_perf_visitor *visit, void *context)
{
    nt_sample_queue_drain(&interrupter->queue, interrupter->pid, NT_MACHINE_X64_WINDOWS, visit,
                          context);
}
