/*
 * A tracer looks at the threads that have run lately, and stops those that /proc shows as running.
 * No thread stays attached between two stops, since createdump and debuggers could not attach then.
 *
 * The tracer works in stints, for only its end lets go of a thread that has died or does not stop.
 * It shares our memory but may be a process, so it neither allocates nor locks.
 */
#include "ntrace/os/interrupter.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "../interrupts.h"
#include "../native_threads.h"
#include "linux_dumpers.h"
#include "linux_perf.h"
#include "linux_process.h"
#include "linux_ptrace.h"
#include "linux_transfers.h"
#include "ntrace/base/units.h"
#include "ntrace/os/file.h"
#include "ntrace/os/process_memory.h"

#define LONGEST_STOPPING NT_SECOND /* also for the rest of a transfer */
#define LONGEST_BEFORE_DUMP 300000 /* nanoseconds; createdump takes longer to start */
#define LONGEST_SLEEP (100 * NT_MILLISECOND)
#define LONGEST_INTEREST (10 * NT_SECOND)
#define WORTH_A_SCAN 50000 /* nanoseconds of unexplained CPU time, for each thread to read */

enum {
    MOST_THREADS = 16384,
    MOST_STOPS = 64,
    BETWEEN_STINTS_MS = 10,
    MOST_OPEN = 64,  /* threads whose files stay open */
    INTEREST = 1000, /* a thread is looked at for this many times as long as it has run */
    SPARING = 100    /* and is spared for this many times as long as its transfer took to finish */
};

typedef struct {
    uv_pid_t id;
    int schedstat, stat;   /* -1 unless they are kept open */
    uint64_t ran, turns;   /* at the last look: its CPU time, and how often it had got a CPU */
    uint64_t sampled;      /* the part of that time which samples stand for */
    uint64_t looked_until; /* after that, only a scan reads it */
    uint64_t spared_until;
    bool is_ready; /* it had a CPU or waited for one */
    bool is_held, has_ended;
} thread;

typedef struct {
    thread *thread;
    uint64_t since;
    nt_transfer transfer; /* once it has been sampled, if the stop cut that short */
} stop;

struct nt_interrupter {
    uv_pid_t pid, owner;
    nt_sample_queue queue;
    bool is_abandoned; /* atomic */
    uv_sem_t released;
    /* The tracer's own: */
    nt_pace pace;
    nt_dumpers *dumpers;
    int folder; /* /proc/PID/task */
    thread *threads;
    size_t count, open_count;
    stop stops[MOST_STOPS];
    size_t stop_count;
    uint64_t clock, explained; /* the process's at the last look; and how much of it threads ran */
    uint64_t looked_at, spent; /* the time of the last look, and the tracer's CPU time then */
    bool has_scanned, must_end;
};

/* Threads, and what they have run. */

static char *read_file(const nt_interrupter *self, const thread *t, int kept, const char *name,
                       nt_page *page)
{
    return kept >= 0 ? nt_page_read(kept, page)
                     : nt_page_load(self->folder, (uint64_t)t->id, name, page);
}

static void keep_files(nt_interrupter *self, thread *t, bool keeps)
{
    if (keeps && t->schedstat < 0 && self->open_count < MOST_OPEN) {
        t->schedstat = nt_proc_open(self->folder, (uint64_t)t->id, "schedstat");
        t->stat = t->schedstat < 0 ? -1 : nt_proc_open(self->folder, (uint64_t)t->id, "stat");
        self->open_count += t->schedstat >= 0;
    } else if (!keeps && t->schedstat >= 0) {
        close(t->schedstat);
        close(t->stat);
        t->schedstat = t->stat = -1;
        self->open_count--;
    }
}

/* Returns whether it has had a CPU since the last reading. */
static bool read_clock(nt_interrupter *self, thread *t, uint64_t now)
{
    nt_page page;
    char *at = read_file(self, t, t->schedstat, "schedstat", &page);
    uint64_t before = t->ran, turns_before = t->turns;

    if (!*at) {
        t->has_ended = true;
        return false;
    }
    t->ran = strtoull(at, &at, 10);
    strtoull(at, &at, 10);
    t->turns = strtoull(at, &at, 10);
    if (t->ran < before) /* a new thread has the old one's id */
        before = t->sampled = 0;
    if (!self->has_scanned)
        t->sampled = t->ran;
    self->explained += t->ran - before;
    if (t->ran > before)
        t->looked_until = NT_MIN(NT_MAX(t->looked_until, now) +
                                     (self->has_scanned ? INTEREST * (t->ran - before) : 1),
                                 now + LONGEST_INTEREST);
    return t->ran != before || t->turns != turns_before;
}

static bool is_ready(const nt_interrupter *self, const thread *t)
{
    nt_page page;
    const char *name_end = strrchr(read_file(self, t, t->stat, "stat", &page), ')');

    return name_end && strncmp(name_end, ") R", 3) == 0;
}

/* Visits the numbers in a folder of /proc. */
static void each_number(nt_interrupter *self, int folder, void (*visit)(nt_interrupter *, int))
{
    _Alignas(8) char entries[4096];
    long size;

    lseek(folder, 0, SEEK_SET);
    while ((size = syscall(SYS_getdents64, folder, entries, sizeof(entries))) > 0) {
        for (long at = 0; at < size;) {
            const struct dirent *entry = (const void *)(entries + at);
            int number = (int)strtol(entry->d_name, NULL, 10);

            if (entry->d_name[0] != '.')
                visit(self, number);
            at += entry->d_reclen;
        }
    }
}

static void add_thread(nt_interrupter *self, int id)
{
    for (size_t i = 0; i < self->count; i++)
        if (self->threads[i].id == id && !self->threads[i].has_ended)
            return;
    if (self->count < MOST_THREADS)
        self->threads[self->count++] = (thread){id, -1, -1};
}

/* Stops point at threads, so those move only while there is none. */
static void scan(nt_interrupter *self, uint64_t now)
{
    size_t kept = 0;

    each_number(self, self->folder, add_thread);
    for (thread *t = self->threads; t < self->threads + self->count; t++) {
        if (!t->is_held && t->looked_until <= now)
            t->is_ready = read_clock(self, t, now);
        if (t->has_ended)
            keep_files(self, t, false);
        if (self->stop_count || !t->has_ended)
            self->threads[kept++] = *t;
    }
    self->count = kept;
    self->explained = self->clock;
    self->has_scanned = true;
}

/* Samples. */

static void write_off_overdue(nt_interrupter *self, thread *t)
{
    nt_raw_sample *sample = nt_sample_queue_reserve(
        &self->queue, t->id, nt_pace_overdue(&self->pace, t->ran - t->sampled));

    if (sample)
        t->sampled += nt_sample_queue_commit(&self->queue);
}

/* Beyond the copy, frame pointers are followed as the kernel's sampler does. */
static void copy_stack(nt_raw_sample *sample)
{
    uint64_t sp = sample->registers[nt_stack_pointer(NT_PERF_MACHINE)];
    uint64_t frame[] = {sample->registers[nt_frame_pointer(NT_PERF_MACHINE)],
                        sample->registers[NT_REGISTER_PC]};

    sample->stack_size = nt_read_stopped(sample->thread, sp, sample->stack, sizeof(sample->stack));
    while (sample->stack_size == sizeof(sample->stack) &&
           sample->chain_depth < NT_COUNT(sample->chain)) {
        uint64_t link = frame[0];

        sample->chain[sample->chain_depth++] = frame[1];
        if (link - sp <= sizeof(sample->stack) - sizeof(frame))
            memcpy(frame, sample->stack + (link - sp), sizeof(frame));
        else if (link < sp || !nt_read_stopped(sample->thread, link, frame, sizeof(frame)))
            break;
    }
}

static bool is_usual_wait(int64_t call)
{
    static const int64_t waits[] = {
#ifdef __x86_64__
        SYS_epoll_wait,      SYS_poll,        SYS_select,
#endif
        SYS_futex,           SYS_epoll_pwait, SYS_ppoll,           SYS_pselect6, SYS_nanosleep,
        SYS_clock_nanosleep, SYS_sched_yield, SYS_restart_syscall, SYS_read,     SYS_recvfrom,
        SYS_recvmsg,         SYS_accept4,     SYS_wait4,           SYS_waitid};

    for (size_t i = 0; i < NT_COUNT(waits); i++)
        if (waits[i] == call)
            return true;
    return false;
}

/*
 * A thread that had to be given a CPU to reach its stop was not running. In a call that waits, it
 * had just been woken. Anywhere else something took its CPU, as we may have, at no special place.
 */
static void take_sample(nt_interrupter *self, thread *t, const uint64_t *registers, int64_t call)
{
    uint64_t turns = t->turns;
    nt_raw_sample *sample;

    read_clock(self, t, uv_hrtime());
    write_off_overdue(self, t);
    if (t->turns != turns && is_usual_wait(call))
        return;
    if ((sample = nt_sample_queue_reserve(&self->queue, t->id, t->ran - t->sampled)) == NULL)
        return;
    memcpy(sample->registers, registers, sizeof(sample->registers));
    copy_stack(sample);
    t->sampled += nt_sample_queue_commit(&self->queue);
}

/* Stops. */

/* False once the thread has been let go, or will be by the stint's end. */
static bool serve(nt_interrupter *self, stop *s, uint64_t patience)
{
    uint64_t registers[NT_REGISTER_COUNT], now = uv_hrtime();
    bool is_late = now - s->since > patience;
    thread *t = s->thread;
    nt_stop_state state;

    if (s->transfer.done) {
        state = nt_transfer_follow(t->id, &s->transfer, is_late);
        t->spared_until = now + SPARING * (now - s->since);
        if (state == NT_STOP_PENDING)
            return true;
    } else if ((state = nt_stop_check(t->id, registers)) == NT_STOP_REACHED) {
        nt_transfer_examine(t->id, &s->transfer);
        take_sample(self, t, registers, s->transfer.call.number);
        if (nt_transfer_resume(t->id, &s->transfer))
            return true;
    } else if (state == NT_STOP_PENDING && !is_late) {
        return true;
    }
    if (state == NT_STOP_REACHED)
        nt_stop_end(t->id);
    else
        self->must_end = true;
    t->is_held = false;
    return false;
}

/* Returns when they should be served again at the latest. */
static uint64_t serve_stops(nt_interrupter *self)
{
    uint64_t patience = LONGEST_STOPPING, newest = 0, now;

    for (size_t pass = 0; pass < 2 && self->stop_count; pass++) {
        if (pass && !nt_has_dumper(self->dumpers))
            break;
        for (stop *s = self->stops + self->stop_count; s-- > self->stops;) {
            if (serve(self, s, patience))
                newest = NT_MAX(newest, s->since);
            else
                *s = self->stops[--self->stop_count];
        }
        patience = LONGEST_BEFORE_DUMP;
    }
    now = uv_hrtime();
    return self->stop_count ? now + nt_stop_pause(now - newest) : UINT64_MAX;
}

/* All are read before any is stopped, since a stop gives its CPU to one that was only waiting. */
static void look(nt_interrupter *self, uint64_t now)
{
    thread *chosen[MOST_STOPS];
    size_t count = 0;

    for (thread *t = self->threads; t < self->threads + self->count; t++) {
        bool is_of_interest = !t->has_ended && (t->is_ready || t->looked_until > now);

        keep_files(self, t, is_of_interest);
        if (!is_of_interest || t->is_held)
            continue;
        t->is_ready = (read_clock(self, t, now) || t->is_ready) && is_ready(self, t);
        write_off_overdue(self, t);
        if (t->is_ready && t->spared_until <= now && self->stop_count + count < MOST_STOPS)
            chosen[count++] = t;
    }
    if (!count || !nt_sample_queue_reserve(&self->queue, 0, 1) || nt_has_dumper(self->dumpers))
        return;
    for (size_t i = 0; i < count; i++)
        if ((chosen[i]->is_held = nt_stop_request(chosen[i]->id)))
            self->stops[self->stop_count++] = (stop){chosen[i], uv_hrtime()};
}

/* Returns the time of the next. */
static uint64_t take_turn(nt_interrupter *self, uint64_t now)
{
    uint64_t before = self->clock, elapsed = now - self->looked_at;
    uint64_t spent = nt_own_thread_time(), cost = spent - self->spent;

    self->clock = nt_read_process_clock(self->pid);
    self->must_end |= !self->clock; /* it has gone */
    if (!self->has_scanned ||
        self->clock > self->explained + NT_MAX(self->pace.interval, self->count * WORTH_A_SCAN))
        scan(self, now);
    look(self, now);
    self->looked_at = now;
    self->spent = spent;
    return now +
           nt_pace_next(&self->pace, elapsed, self->clock - NT_MIN(before, self->clock), cost);
}

/* Stints. */

static bool is_wanted(const nt_interrupter *self)
{
    return !__atomic_load_n(&self->is_abandoned, __ATOMIC_ACQUIRE) &&
           (getpid() == self->owner || getppid() == self->owner);
}

/* A process's copies would keep our files, locks and connections open. */
static void close_copy(nt_interrupter *self, int descriptor)
{
    if (descriptor != self->folder && !nt_dumpers_use(self->dumpers, descriptor))
        close(descriptor);
}

static void begin_stint(nt_interrupter *self)
{
    char path[32];

    prctl(PR_SET_NAME, NT_SAMPLER_NAME, 0UL, 0UL, 0UL);
    prctl(PR_SET_TIMERSLACK, 1UL, 0UL, 0UL, 0UL);
    nt_ask_for_short_turns();
    if (getpid() != self->owner) {
        self->folder = open("/proc/self/fd", O_RDONLY | O_CLOEXEC);
        each_number(self, self->folder, close_copy);
        close(self->folder);
    }
    snprintf(path, sizeof(path), "/proc/%d/task", self->pid);
    self->folder = open(path, O_RDONLY | O_CLOEXEC);
    self->stop_count = self->open_count = 0;
    self->must_end = false;
    self->spent = nt_own_thread_time();
    for (thread *t = self->threads; t < self->threads + self->count; t++) {
        t->schedstat = t->stat = -1;
        t->is_held = false;
    }
}

static void work_a_stint(void *context)
{
    nt_interrupter *self = context;
    uint64_t next_look = 0;

    begin_stint(self);
    while (self->stop_count || !self->must_end) {
        uint64_t now = uv_hrtime(), until;

        self->must_end |= !is_wanted(self);
        if (now >= next_look)
            next_look = self->must_end ? UINT64_MAX : take_turn(self, now);
        until = serve_stops(self);
        until = NT_MIN(until, next_look);
        now = uv_hrtime();
        if (until > now && (self->stop_count || !self->must_end))
            nt_tracer_sleep(NT_MIN(until - now, LONGEST_SLEEP), self->stop_count > 0);
    }
    for (size_t i = 0; i < self->count; i++)
        keep_files(self, &self->threads[i], false);
    close(self->folder);
}

static void free_interrupter(nt_interrupter *self)
{
    uv_sem_destroy(&self->released);
    nt_sample_queue_free(&self->queue);
    free(self->threads);
    free(self);
}

static void *run_stints(void *context)
{
    nt_interrupter *self = context;

    self->dumpers = nt_dumpers_new(self->pid);
    while (is_wanted(self) && nt_process_state_of(self->pid) != NT_PROCESS_GONE) {
        nt_run_tracer(self->pid, work_a_stint, self);
        uv_sleep(BETWEEN_STINTS_MS);
    }
    nt_dumpers_free(self->dumpers);
    uv_sem_wait(&self->released);
    free_interrupter(self);
    return NULL;
}

/* We are not our own tracer, so ptrace() fails, but in another way than if it is refused. */
int nt_interrupter_check(nt_error *error)
{
    nt_page page;
    int self = open("/proc/self/schedstat", O_RDONLY | O_CLOEXEC);
    bool has_clocks = *nt_page_read(self, &page) && strcmp(page.text, "0 0 0\n") != 0;

    nt_file_close(self);
    if (!NT_STOPS_ARE_HARMLESS)
        return nt_fail(error, NT_E_USAGE, "that needs x64");
    if (ptrace(PTRACE_DETACH, getpid(), 0L, 0L) != 0 && errno != ESRCH)
        return nt_fail(error, NT_E_USAGE, "the system call ptrace is refused");
    if (!nt_read_stopped(getpid(), (uintptr_t)&self, &page, sizeof(self)))
        return nt_fail(error, NT_E_USAGE, "the system call process_vm_readv is refused");
    if (!has_clocks)
        return nt_fail(error, NT_E_USAGE, "this kernel has no /proc/PID/schedstat");
    return 0;
}

static int check_process(uv_pid_t pid, nt_error *error)
{
    nt_process_memory *memory = nt_process_memory_open(pid, error);

    if (!memory)
        return -1;
    nt_process_memory_close(memory);
    return nt_has_other_tracer(pid) ? nt_fail(error, NT_E_USAGE, "a debugger has the process") : 0;
}

nt_interrupter *nt_interrupter_start(uv_pid_t pid, uint64_t interval, nt_error *error)
{
    nt_interrupter *self;
    pthread_t host;

    if (nt_interrupter_check(error) || check_process(pid, error))
        return NULL;
    self = nt_alloc(1, sizeof(*self));
    self->pid = pid;
    self->owner = getpid();
    self->pace = (nt_pace){interval, uv_hrtime()};
    self->looked_at = uv_hrtime();
    self->clock = nt_read_process_clock(pid);
    self->threads = nt_alloc(MOST_THREADS, sizeof(*self->threads));
    nt_sample_queue_init(&self->queue);
    uv_sem_init(&self->released, 0);
    if (pthread_create(&host, NULL, run_stints, self) != 0) {
        free_interrupter(self);
        nt_fail(error, NT_E_USAGE, "that needs a thread; raise `ulimit -u`");
        return NULL;
    }
    pthread_detach(host);
    return self;
}

void nt_interrupter_stop(nt_interrupter *interrupter)
{
    __atomic_store_n(&interrupter->is_abandoned, true, __ATOMIC_RELEASE);
    uv_sem_post(&interrupter->released);
}

void nt_interrupter_drain(nt_interrupter *interrupter, nt_perf_visitor *visit, void *context)
{
    nt_sample_queue_drain(&interrupter->queue, interrupter->pid, NT_PERF_MACHINE, visit, context);
}
