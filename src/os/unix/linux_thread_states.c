/*
 * /proc tells where a sleeping thread is, and its stack cannot change until it gets a CPU. A thread
 * that shows as running may still be inside a call, between two sleeps, and a stop would cut a long
 * write short. So it is watched until it either sleeps or has run for a while without sleeping: the
 * longer, if it has been in the habit of sleeping.
 */
#include "ntrace/os/thread_states.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#include "../native_threads.h"
#include "linux_dumpers.h"
#include "linux_perf.h"
#include "linux_process.h"
#include "linux_ptrace.h"
#include "linux_wait.h"
#include "ntrace/base/units.h"
#include "ntrace/os/file.h"
#include "ntrace/os/parallel.h"

#define SHORT_RUN (NT_MILLISECOND / 2)
#define LONG_RUN (10 * NT_MILLISECOND)
#define SHORT_WATCH (20 * NT_MILLISECOND) /* these two are for a thread that gets no CPU */
#define LONG_WATCH (100 * NT_MILLISECOND)
#define LONGEST_STOPPING (200 * NT_MILLISECOND) /* with no thread at all coming to its stop */
#define WATCH_PAUSE 100000                      /* nanoseconds */
#define LONGEST_JITTER 400000
#define TRACERS_TURN (20 * NT_MILLISECOND) /* the wait for another tracer to let go */
#define SHARE 32                           /* threads that are worth one of ours */

typedef enum {
    WATCHED,
    STOPPING,
    FINISHING, /* a transfer that the stop has cut short */
    DONE,
    ENDED
} stage;

typedef struct {
    nt_live_thread *state;
    stage stage;
    uint64_t run_time;
    uint64_t sleeps, run_time_then; /* how often it had slept, and when that was first seen */
    bool has_transferred;           /* it was seen in a read or a write */
    bool is_in_call, is_missed;
    nt_transfer transfer;
} subject;

typedef struct nt_thread_probe look;

struct nt_thread_probe {
    uv_pid_t pid;
    int folder; /* /proc/PID/task */
    nt_process_memory *memory;
    nt_stack_sizer *size_of;
    void *context;
    bool is_nested, may_be_stopped;
    subject *threads;
    size_t count, stopping_count, finishing_count; /* the second includes the third */
    bool is_leaving;
    uint64_t began, last_stop;
    nt_dumpers *dumpers;

    /* Only a probe has these. */
    uint64_t *ids;
    bool is_frozen;
    nt_approach_chooser *choose;
    void *chooser;
};

/* A kernel may lack `schedstat`, or fill it with zeros. */
static uint64_t read_turns(const look *self, subject *thread, int schedstat)
{
    nt_page file;
    char *at = nt_page_read(schedstat, &file);
    uint64_t turns;

    thread->run_time = strtoull(at, &at, 10);
    strtoull(at, &at, 10);
    turns = strtoull(at, &at, 10);
    if (turns)
        return turns;
    at = nt_page_load(self->folder, thread->state->id, "status", &file);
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
    nt_page file;
    char *name = strchr(nt_page_load(self->folder, state->id, "stat", &file), '(');
    char *end = name ? strrchr(name, ')') : NULL;

    if (!end || strlen(end) < 3 || strchr("ZX", end[2]))
        return false;
    set_name(state, name + 1, (size_t)(end - name - 1));
    state->is_running = end[2] == 'R';
    state->is_stopped =
        end[2] == 'T' || (end[2] == 't' && nt_has_other_tracer((uv_pid_t)state->id));
    state->is_running |= end[2] == 't' && !state->is_stopped;
    return true;
}

static bool read_call(const look *self, uint64_t id, nt_system_call *call)
{
    nt_page file;

    if (!self->memory ||
        !nt_parse_system_call(nt_page_load(self->folder, id, "syscall", &file), call))
        return false;
    if (nt_is_resumed_call(call))
        nt_recover_call(call, nt_page_load(self->folder, id, "wchan", &file));
    return true;
}

static void copy_stack(const look *self, nt_live_thread *state)
{
    uint64_t sp = state->registers[nt_stack_pointer(state->machine)];
    size_t size = self->size_of ? self->size_of(self->context, sp) : 0;

    size = NT_MIN(size, NT_LARGEST_STACK_COPY);
    nt_buf_resize(&state->stack, 0);
    if (size)
        nt_buf_resize(
            &state->stack,
            nt_process_memory_read(self->memory, sp, nt_buf_reserve(&state->stack, size), size));
}

/* The CPU sampler's stop looks like a sleep, in the last call that the thread made or in none. */
static bool only_seems_asleep(const nt_live_thread *state)
{
    uint64_t fields[NT_STAT_FIELDS];

    return (state->wait.kind == NT_WAIT_OTHER || state->wait.kind == NT_WAIT_TRANSFER) &&
           nt_proc_stat((uv_pid_t)state->id, fields) == 'R';
}

/* False unless it slept all the while, or at least is in the very same call afterwards. */
static bool copy_asleep(const look *self, subject *thread)
{
    nt_live_thread *state = thread->state;
    int schedstat = nt_proc_open(self->folder, state->id, "schedstat");
    nt_system_call call, after;
    bool is_steady = false;

    state->turns = read_turns(self, thread, schedstat);
    if (read_call(self, state->id, &call)) {
        state->registers[nt_stack_pointer(state->machine)] = call.sp;
        state->registers[NT_REGISTER_PC] = call.pc;
        state->wait = nt_wait_of(&call, self->memory);
        thread->is_in_call = call.number >= 0;
        thread->has_transferred |= state->wait.kind == NT_WAIT_TRANSFER;
        copy_stack(self, state);
        is_steady = read_turns(self, thread, schedstat) == state->turns ||
                    (read_call(self, state->id, &after) && !memcmp(&call, &after, sizeof(call)));
        is_steady = is_steady && !only_seems_asleep(state);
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

/* Whether it has shown that it will not sleep soon, or there is no more time to find out. */
static bool may_stop(subject *thread, uint64_t sleeps, uint64_t watched)
{
    bool seldom_sleeps = thread->run_time / (sleeps + 1) >= LONG_RUN;

    if (sleeps != thread->sleeps || !thread->run_time_then) {
        thread->sleeps = sleeps;
        thread->run_time_then = thread->run_time;
    }
    return thread->run_time - thread->run_time_then >= (seldom_sleeps ? SHORT_RUN : LONG_RUN) ||
           (watched > (seldom_sleeps ? SHORT_WATCH : LONG_WATCH) && !thread->has_transferred);
}

static bool request_stop(look *self, uint64_t id)
{
    if (!nt_stop_request((uv_pid_t)id))
        return false;
    self->stopping_count++;
    self->last_stop = uv_hrtime();
    return true;
}

/* One that has just gone to sleep is left for the next round. */
static stage watch(look *self, subject *thread)
{
    uint64_t watched = uv_hrtime() - self->began, id = thread->state->id;
    const char *status;
    nt_page file;

    if (copy_asleep(self, thread))
        return DONE;
    status = nt_page_load(self->folder, id, "status", &file);
    if (!*status)
        return ENDED;
    if (may_stop(thread, nt_number_after(status, "\nvoluntary_ctxt_switches:"), watched) &&
        !nt_has_dumper(self->dumpers) && *nt_page_load(self->folder, id, "syscall", &file) == 'r' &&
        request_stop(self, id))
        return STOPPING;
    if (watched <= LONG_WATCH)
        return WATCHED;
    copy_asleep(self, thread);
    return DONE;
}

/* Sets the registers as well, if the answer is to copy. */
static nt_approach ask(const look *self, const subject *thread, nt_live_thread *answer)
{
    *answer = (nt_live_thread){thread->state->id, .machine = thread->state->machine};
    return self->choose(self->chooser, answer);
}

/* DONE, or WATCHED with the way in which it must be stopped. */
static stage try_without_stop(const look *self, subject *thread, nt_approach *approach)
{
    nt_live_thread *state = thread->state, before, after;

    while ((*approach = ask(self, thread, &before)) == NT_COPY_AS_IT_RUNS) {
        memcpy(state->registers, before.registers, sizeof(state->registers));
        copy_stack(self, state);
        if (ask(self, thread, &after) == NT_COPY_AS_IT_RUNS &&
            !memcmp(before.registers, after.registers, sizeof(after.registers)))
            return DONE;
        memset(state->registers, 0, sizeof(state->registers));
        if (uv_hrtime() - self->began > TRACERS_TURN)
            break;
    }
    return *approach == NT_LEAVE_OUT ? DONE : WATCHED;
}

/* As watch(), for a probe. */
static stage follow_advice(look *self, subject *thread)
{
    uint64_t now = uv_hrtime();
    nt_approach approach;
    bool is_dumped;

    if (nt_probe_sleeper(self, thread->state))
        return DONE;
    is_dumped = nt_has_dumper(self->dumpers);
    if (try_without_stop(self, thread, &approach) == DONE)
        return DONE;
    if (!is_dumped && approach == NT_STOP && request_stop(self, thread->state->id))
        return STOPPING;
    if (now - self->began <= TRACERS_TURN)
        return WATCHED;
    thread->is_missed = !copy_asleep(self, thread);
    return DONE;
}

static stage take_stop(look *self, subject *thread)
{
    uv_pid_t id = (uv_pid_t)thread->state->id;
    nt_stop_state stop = nt_stop_check(id, thread->state->registers);

    if (stop != NT_STOP_REACHED)
        return stop == NT_STOP_PENDING ? STOPPING : ENDED;
    if (self->choose)
        ask(self, thread, &(nt_live_thread){0});
    copy_stack(self, thread->state);
    self->last_stop = uv_hrtime();
    nt_transfer_examine(id, &thread->transfer);
    if (nt_transfer_resume(id, &thread->transfer)) {
        self->finishing_count++;
        return FINISHING;
    }
    nt_stop_end(id);
    return DONE;
}

static stage finish_transfer(look *self, subject *thread)
{
    uv_pid_t id = (uv_pid_t)thread->state->id;
    nt_stop_state stop = nt_transfer_follow(id, &thread->transfer, self->is_leaving);

    if (stop == NT_STOP_PENDING)
        return FINISHING;
    if (stop == NT_STOP_REACHED)
        nt_stop_end(id);
    self->finishing_count--;
    return DONE;
}

static void serve_stops(look *self)
{
    for (size_t i = 0; i < self->count && self->stopping_count; i++) {
        subject *thread = &self->threads[i];

        if (thread->stage != STOPPING && thread->stage != FINISHING)
            continue;
        thread->stage =
            thread->stage == STOPPING ? take_stop(self, thread) : finish_transfer(self, thread);
        self->stopping_count -= thread->stage == DONE || thread->stage == ENDED;
    }
}

/* A thread stops only once it has a CPU, so several may be on their way at once. */
static void follow_running(void *context)
{
    look *self = context;
    bool is_watching = true;

    prctl(PR_SET_TIMERSLACK, 1UL, 0UL, 0UL, 0UL);
    nt_ask_for_short_turns();
    /* We are most likely to have been given a core just as a thread went to sleep. */
    if (self->choose)
        nt_tracer_sleep(uv_hrtime() % LONGEST_JITTER, false);
    self->began = uv_hrtime();
    while (is_watching || self->stopping_count) {
        nt_tracer_sleep(self->stopping_count ? nt_stop_pause(uv_hrtime() - self->last_stop)
                                             : WATCH_PAUSE,
                        self->stopping_count > 0);
        is_watching = false;
        for (subject *thread = self->threads; thread < self->threads + self->count; thread++) {
            if (thread->stage == WATCHED) {
                serve_stops(self);
                thread->stage = self->choose ? follow_advice(self, thread) : watch(self, thread);
                is_watching |= thread->stage == WATCHED;
            }
        }
        serve_stops(self);
        self->is_leaving |=
            self->stopping_count &&
            (uv_hrtime() - self->last_stop > LONGEST_STOPPING || nt_has_dumper(self->dumpers));
        if (self->is_leaving && !self->finishing_count)
            return;
    }
}

/* All that the tracer needs is allocated here. */
static void copy_running(look *self)
{
    bool has_any = false;

    for (size_t i = 0; i < self->count; i++) {
        if (self->threads[i].stage == WATCHED) {
            nt_buf_reserve(&self->threads[i].state->stack, NT_LARGEST_STACK_COPY);
            has_any = true;
        }
    }
    if (!has_any)
        return;
    if (!self->dumpers)
        self->dumpers = nt_dumpers_new(self->pid);
    self->stopping_count = self->finishing_count = 0;
    self->is_leaving = false;
    nt_run_tracer(self->pid, follow_running, self);
    for (size_t i = 0; i < self->count; i++)
        if (self->threads[i].stage == STOPPING) /* as in a wait for a disk */
            copy_asleep(self, &self->threads[i]);
}

/* The name alone is cheaper than the state, which matters only if it is not asleep. */
static void read_thread(const look *self, subject *thread)
{
    nt_live_thread *state = thread->state;
    bool is_asleep = copy_asleep(self, thread);
    nt_page file;

    state->inner_id = nt_probe_inner_id(self, state->id);
    thread->stage = DONE;
    if (is_asleep && !self->may_be_stopped) {
        char *name = nt_page_load(self->folder, state->id, "comm", &file);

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
    nt_page file;
    const char *status = nt_page_load(self->folder, (uint64_t)self->pid, "status", &file);

    return strstr(status, "\nState:\tT") || nt_number_after(status, "\nTracerPid:");
}

nt_thread_probe *nt_thread_probe_new(uv_pid_t pid, nt_process_memory *memory,
                                     nt_stack_sizer *size_of, void *context)
{
    char *path = nt_format("/proc/%d/task", pid);
    look *self = nt_alloc(1, sizeof(*self));
    uint64_t own_ids[NT_MOST_NAMESPACES];

    *self = (look){pid,     open(path, O_PATH | O_CLOEXEC),
                   memory,  size_of,
                   context, .is_nested = nt_proc_ids(pid, own_ids) > 1};
    free(path);
    return self;
}

void nt_thread_probe_free(nt_thread_probe *probe)
{
    if (!probe)
        return;
    if (probe->dumpers)
        nt_dumpers_free(probe->dumpers);
    nt_file_close(probe->folder);
    free(probe->threads);
    free(probe->ids);
    free(probe);
}

static size_t list_threads(look *self)
{
    free(self->ids);
    self->ids = NULL;
    if (self->memory && !nt_process_memory_is_current(self->memory))
        return 0;
    return nt_list_threads(self->pid, &self->ids);
}

size_t nt_thread_states(uv_pid_t pid, nt_process_memory *memory, nt_stack_sizer *size_of,
                        void *context, bool stops_running, nt_live_thread **states)
{
    look *self = nt_thread_probe_new(pid, memory, size_of, context);
    size_t count = 0;

    self->may_be_stopped = may_be_stopped(self);
    self->count = list_threads(self);
    *states = nt_alloc(self->count, sizeof(**states));
    self->threads = nt_alloc(self->count, sizeof(*self->threads));
    for (size_t i = 0; i < self->count; i++) {
        (*states)[i] = (nt_live_thread){self->ids[i], .is_main = self->ids[i] == (uint64_t)pid,
                                        .machine = NT_PERF_MACHINE};
        self->threads[i].state = &(*states)[i];
    }
    nt_in_parallel((self->count + SHARE - 1) / SHARE, read_share, self);
    if (stops_running)
        copy_running(self);
    for (size_t i = 0; i < self->count; i++) {
        if (self->threads[i].stage == ENDED)
            nt_buf_free(&(*states)[i].stack);
        else
            (*states)[count++] = (*states)[i];
    }
    nt_thread_probe_free(self);
    return count;
}

nt_thread_list nt_probe_begin(nt_thread_probe *probe)
{
    size_t count = list_threads(probe);
    nt_page file;
    const char *status = nt_page_load(probe->folder, (uint64_t)probe->pid, "status", &file);

    probe->is_frozen = strstr(status, "\nState:\tT") != NULL;
    return (nt_thread_list){probe->ids, count, nt_number_after(status, "\nVmLib:")};
}

uint64_t nt_probe_inner_id(const nt_thread_probe *probe, uint64_t id)
{
    return probe->is_nested ? nt_inner_thread_id(id) : id;
}

uint64_t nt_probe_turns(const nt_thread_probe *probe, uint64_t id)
{
    int schedstat = nt_proc_open(probe->folder, id, "schedstat");
    uint64_t turns = read_turns(probe, &(subject){&(nt_live_thread){id}}, schedstat);

    nt_file_close(schedstat);
    return turns;
}

/* One that is in no call waits only for a page, or for another tracer. */
bool nt_probe_sleeper(const nt_thread_probe *probe, nt_live_thread *state)
{
    subject thread = {state};

    state->machine = NT_PERF_MACHINE;
    if (probe->memory && copy_asleep(probe, &thread) && (thread.is_in_call || probe->is_frozen))
        return true;
    memset(state->registers, 0, sizeof(state->registers));
    state->is_running = true;
    return false;
}

bool nt_probe_runners(nt_thread_probe *probe, nt_live_thread *states, size_t count,
                      nt_approach_chooser *choose, void *context)
{
    bool has_all = true;

    probe->choose = choose;
    probe->chooser = context;
    probe->threads = nt_realloc(probe->threads, count + 1, sizeof(*probe->threads));
    probe->count = 0;
    for (size_t i = 0; i < count; i++) {
        states[i].machine = NT_PERF_MACHINE;
        if (states[i].is_running)
            probe->threads[probe->count++] = (subject){&states[i]};
    }
    copy_running(probe);
    for (size_t i = 0; i < probe->count; i++)
        has_all &= probe->threads[i].stage != WATCHED && !probe->threads[i].is_missed;
    return has_all;
}

uint64_t nt_own_thread_time(void)
{
    struct timespec time = {0};

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (uint64_t)time.tv_sec * NT_SECOND + (uint64_t)time.tv_nsec;
}

bool nt_process_is_debugged(uv_pid_t pid)
{
    uint64_t fields[NT_STAT_FIELDS];

    return nt_proc_stat(pid, fields) == 't';
}
