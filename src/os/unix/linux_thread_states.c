/*
 * /proc tells where a sleeping thread is, and its stack cannot change until it gets a CPU. A thread
 * that shows as running may still be inside a call, between two sleeps, and a stop would cut a long
 * write short. So it is watched until it either sleeps or has run for a while without sleeping.
 */
#include "ntrace/os/thread_states.h"

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#include "../native_threads.h"
#include "linux_perf.h"
#include "linux_process.h"
#include "linux_ptrace.h"
#include "linux_wait.h"
#include "ntrace/base/units.h"
#include "ntrace/os/file.h"
#include "ntrace/os/parallel.h"

#define LONG_RUN (NT_MILLISECOND / 2)
#define LONGEST_WATCH (20 * NT_MILLISECOND)
#define LONGEST_STOPPING (200 * NT_MILLISECOND) /* with no thread at all coming to its stop */
#define DUMPER_START NT_MILLISECOND             /* createdump takes longer to reach its attach */
#define WATCH_PAUSE 100000                      /* nanoseconds */
#define STOP_PAUSE 10000
#define SHARE 32 /* threads that are worth one of ours */

typedef enum {
    WATCHED,
    STOPPING,
    DONE,
    ENDED
} stage;

typedef struct {
    nt_live_thread *state;
    stage stage;
    uint64_t run_time;
    uint64_t sleeps, run_time_then; /* how often it had slept, and when that was first seen */
    bool has_transferred;           /* it was seen in a read or a write */
} subject;

typedef struct {
    uv_pid_t pid;
    int folder; /* /proc/PID/task */
    nt_process_memory *memory;
    nt_stack_sizer *size_of;
    void *context;
    bool is_nested, may_be_stopped;
    subject *threads, *running;
    size_t count, running_count, running_capacity, stopping_count;
    uint64_t began, last_stop, dumper_sought;
    bool has_dumper;
} look;

typedef struct {
    char text[4096];
} page;

static int open_file(const look *self, uint64_t id, const char *name)
{
    char path[48];

    snprintf(path, sizeof(path), "%" PRIu64 "/%s", id, name);
    return openat(self->folder, path, O_RDONLY | O_CLOEXEC);
}

/* "" if that fails. */
static char *read_again(int file, page *into)
{
    ssize_t length = pread(file, into->text, sizeof(into->text) - 1, 0);

    into->text[NT_MAX(length, 0)] = '\0';
    return into->text;
}

static char *read_file(const look *self, uint64_t id, const char *name, page *into)
{
    int file = open_file(self, id, name);

    read_again(file, into);
    if (file >= 0)
        close(file);
    return into->text;
}

/* A kernel may lack `schedstat`, or fill it with zeros. */
static uint64_t read_turns(const look *self, subject *thread, int schedstat)
{
    page file;
    char *at = read_again(schedstat, &file);
    uint64_t turns;

    thread->run_time = strtoull(at, &at, 10);
    strtoull(at, &at, 10);
    turns = strtoull(at, &at, 10);
    if (turns)
        return turns;
    at = read_file(self, thread->state->id, "status", &file);
    return nt_number_after(at, "\nvoluntary_ctxt_switches:") +
           nt_number_after(at, "\nnonvoluntary_ctxt_switches:");
}

/* The kernel may have cut it in the middle of a character. */
static void set_name(nt_live_thread *state, const char *name, size_t length)
{
    nt_buf text = {0};

    nt_buf_add_valid_utf8(&text, name, length);
    snprintf(state->name, sizeof(state->name), "%s", nt_buf_text(&text));
    nt_buf_free(&text);
}

/* False if it has ended. */
static bool read_name_and_state(const look *self, nt_live_thread *state)
{
    page file;
    char *name = strchr(read_file(self, state->id, "stat", &file), '(');
    char *end = name ? strrchr(name, ')') : NULL;

    if (!end || strlen(end) < 3 || strchr("ZX", end[2]))
        return false;
    set_name(state, name + 1, (size_t)(end - name - 1));
    state->is_running = end[2] == 'R';
    state->is_stopped = nt_lower(end[2]) == 't';
    return true;
}

static bool read_call(const look *self, uint64_t id, nt_system_call *call)
{
    page file;

    if (!self->memory || !nt_parse_system_call(read_file(self, id, "syscall", &file), call))
        return false;
    if (nt_is_resumed_call(call))
        nt_recover_call(call, read_file(self, id, "wchan", &file));
    return true;
}

static void copy_stack(const look *self, nt_live_thread *state)
{
    uint64_t sp = state->registers[nt_stack_pointer(state->machine)];
    size_t size = self->size_of ? self->size_of(self->context, sp) : 0;

    nt_buf_resize(&state->stack, 0);
    if (size)
        nt_buf_resize(
            &state->stack,
            nt_process_memory_read(self->memory, sp, nt_buf_reserve(&state->stack, size), size));
}

/* False unless it slept all the while, or at least is in the very same call afterwards. */
static bool copy_asleep(const look *self, subject *thread)
{
    nt_live_thread *state = thread->state;
    int schedstat = open_file(self, state->id, "schedstat");
    nt_system_call call, after;
    bool is_steady = false;

    state->turns = read_turns(self, thread, schedstat);
    if (read_call(self, state->id, &call)) {
        state->registers[nt_stack_pointer(state->machine)] = call.sp;
        state->registers[NT_REGISTER_PC] = call.pc;
        state->wait = nt_wait_of(&call, self->memory);
        thread->has_transferred |= state->wait.kind == NT_WAIT_TRANSFER;
        copy_stack(self, state);
        is_steady = read_turns(self, thread, schedstat) == state->turns ||
                    (read_call(self, state->id, &after) && !memcmp(&call, &after, sizeof(call)));
    }
    if (schedstat >= 0)
        close(schedstat);
    if (is_steady) {
        state->is_running = false;
    } else {
        memset(state->registers, 0, sizeof(state->registers));
        state->wait = (nt_wait){0};
        nt_buf_resize(&state->stack, 0);
    }
    return is_steady;
}

static bool is_dumper_of(uv_pid_t candidate, uv_pid_t pid)
{
    nt_strings words = {0};
    char *name = nt_process_short_name(candidate);
    bool is_it = false;

    if (name && strcmp(name, "createdump") == 0) {
        is_it = nt_process_parent(candidate) == pid;
        nt_process_arguments(candidate, &words);
    }
    for (size_t i = 1; i < words.count; i++) {
        uint64_t number = strtoull(words.items[i], NULL, 10);

        is_it |= number == (uint64_t)pid || number == nt_process_inner_pid(pid);
    }
    nt_strings_free(&words);
    free(name);
    return is_it;
}

/* createdump gives up if any thread has a tracer. The search must not keep a thread waiting. */
static bool has_dumper(look *self)
{
    uv_pid_t *pids;
    size_t count;

    if (self->has_dumper || self->stopping_count ||
        uv_hrtime() - self->dumper_sought < DUMPER_START)
        return self->has_dumper;
    count = nt_list_all_processes(&pids);
    for (size_t i = 0; i < count && !self->has_dumper; i++)
        self->has_dumper = is_dumper_of(pids[i], self->pid);
    free(pids);
    self->dumper_sought = uv_hrtime();
    return self->has_dumper;
}

static bool has_run_long(const look *self, subject *thread)
{
    page file;
    const char *status = read_file(self, thread->state->id, "status", &file);
    uint64_t sleeps = nt_number_after(status, "\nvoluntary_ctxt_switches:");

    if (sleeps != thread->sleeps || !thread->run_time_then) {
        thread->sleeps = sleeps;
        thread->run_time_then = thread->run_time;
    }
    return thread->run_time - thread->run_time_then >= LONG_RUN;
}

static void watch(look *self, subject *thread)
{
    bool is_late = uv_hrtime() - self->began > LONGEST_WATCH;
    uint64_t id = thread->state->id;
    page file;

    if (copy_asleep(self, thread)) {
        thread->stage = DONE;
    } else if ((has_run_long(self, thread) || (is_late && !thread->has_transferred)) &&
               !has_dumper(self)) {
        /* One that has just gone to sleep is left for the next round. */
        if (*read_file(self, id, "syscall", &file) == 'r' && nt_stop_request((uv_pid_t)id)) {
            thread->stage = STOPPING;
            self->stopping_count++;
            self->last_stop = uv_hrtime();
        } else if (is_late) {
            copy_asleep(self, thread);
            thread->stage = DONE;
        }
    } else if (is_late) {
        thread->stage = DONE;
    }
}

static void serve_stops(look *self)
{
    for (size_t i = 0; i < self->running_count && self->stopping_count; i++) {
        nt_live_thread *state = self->running[i].state;
        nt_stop_state stop = self->running[i].stage == STOPPING
                                 ? nt_stop_check((uv_pid_t)state->id, state->registers)
                                 : NT_STOP_PENDING;

        if (stop == NT_STOP_PENDING)
            continue;
        if (stop == NT_STOP_REACHED) {
            copy_stack(self, state);
            nt_stop_end((uv_pid_t)state->id);
        }
        self->running[i].stage = DONE;
        self->stopping_count--;
        self->last_stop = uv_hrtime();
    }
}

/* A thread stops only once it has a CPU, so several may be on their way at once. */
static void follow_running(void *context)
{
    look *self = context;
    bool is_watching = true;

    prctl(PR_SET_TIMERSLACK, 1UL, 0UL, 0UL, 0UL);
    self->began = uv_hrtime();
    while (is_watching ||
           (self->stopping_count && uv_hrtime() - self->last_stop < LONGEST_STOPPING)) {
        nanosleep(&(struct timespec){0, self->stopping_count ? STOP_PAUSE : WATCH_PAUSE}, NULL);
        is_watching = false;
        for (size_t i = 0; i < self->running_count; i++) {
            if (self->running[i].stage == WATCHED) {
                serve_stops(self);
                watch(self, &self->running[i]);
            }
            is_watching |= self->running[i].stage == WATCHED;
        }
        serve_stops(self);
    }
}

/* Our own signals wait meanwhile, so that neither ^C nor ^Z finds a thread in its stop. */
static void copy_running(look *self)
{
    uv_thread_t tracer;
    sigset_t all, before;

    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    if (uv_thread_create(&tracer, follow_running, self) == 0)
        uv_thread_join(&tracer);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    for (size_t i = 0; i < self->running_count; i++)
        if (self->running[i].stage == STOPPING) /* as in a wait for a disk */
            copy_asleep(self, &self->running[i]);
}

/* The name alone is cheaper than the state, which matters only if it is not asleep. */
static void read_thread(const look *self, subject *thread)
{
    nt_live_thread *state = thread->state;
    bool is_asleep = copy_asleep(self, thread);
    page file;

    state->inner_id = self->is_nested ? nt_inner_thread_id(state->id) : state->id;
    thread->stage = DONE;
    if (is_asleep && !self->may_be_stopped) {
        char *name = read_file(self, state->id, "comm", &file);

        set_name(state, name, strlen(name) - (*name != '\0'));
    } else if (!read_name_and_state(self, state)) {
        thread->stage = ENDED;
    } else if (is_asleep) {
        state->is_running = false;
    } else if (self->memory && self->size_of) {
        thread->stage = WATCHED;
        state->is_running = true;
        state->is_stopped = false;
    }
}

static void read_share(void *context, size_t share)
{
    const look *self = context;

    for (size_t i = share * SHARE; i < NT_MIN((share + 1) * SHARE, self->count); i++)
        read_thread(self, &self->threads[i]);
}

/* SIGSTOP stops all threads, and a debugger takes the main one too. */
static bool may_be_stopped(const look *self)
{
    page file;
    const char *status = read_file(self, (uint64_t)self->pid, "status", &file);

    return strstr(status, "\nState:\tT") || nt_number_after(status, "\nTracerPid:");
}

size_t nt_thread_states(uv_pid_t pid, nt_process_memory *memory, nt_stack_sizer *size_of,
                        void *context, nt_live_thread **states)
{
    char *path = nt_format("/proc/%d/task", pid);
    look self = {pid, open(path, O_PATH | O_CLOEXEC), memory, size_of, context};
    uint64_t *ids = NULL, own_ids[NT_MOST_NAMESPACES];
    size_t count = 0;

    self.is_nested = nt_proc_ids(pid, own_ids) > 1;
    self.may_be_stopped = may_be_stopped(&self);
    if (!memory || nt_process_memory_is_current(memory))
        self.count = nt_list_threads(pid, &ids);
    *states = nt_alloc(self.count, sizeof(**states));
    self.threads = nt_alloc(self.count, sizeof(*self.threads));
    for (size_t i = 0; i < self.count; i++) {
        (*states)[i] = (nt_live_thread){ids[i], .machine = NT_PERF_MACHINE};
        self.threads[i].state = &(*states)[i];
    }
    nt_in_parallel((self.count + SHARE - 1) / SHARE, read_share, &self);
    for (size_t i = 0; i < self.count; i++)
        if (self.threads[i].stage == WATCHED)
            NT_APPEND(self.running, self.running_count, self.running_capacity, self.threads[i]);
    if (self.running_count)
        copy_running(&self);
    for (size_t i = 0; i < self.count; i++) {
        if (self.threads[i].stage == ENDED)
            nt_buf_free(&(*states)[i].stack);
        else
            (*states)[count++] = (*states)[i];
    }
    nt_file_close(self.folder);
    free(self.running);
    free(self.threads);
    free(ids);
    free(path);
    return count;
}
