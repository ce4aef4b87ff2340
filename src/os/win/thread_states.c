/* What another process's threads are doing. One that sleeps is read without a stop. */
#include <string.h>

#include "../native_threads.h"
#include "ntrace/base/units.h"
#include "stops.h"

struct nt_thread_probe {
    uv_pid_t pid;
    nt_process_memory *memory;
    nt_stack_sizer *size_of;
    void *context;
    uint64_t *ids;
    uint64_t looks;
};

nt_thread_probe *nt_thread_probe_new(uv_pid_t pid, nt_process_memory *memory,
                                     nt_stack_sizer *size_of, void *context)
{
    nt_thread_probe *probe = nt_alloc(1, sizeof(*probe));

    *probe = (nt_thread_probe){pid, memory, size_of, context};
    return probe;
}

void nt_thread_probe_free(nt_thread_probe *probe)
{
    if (probe)
        free(probe->ids);
    free(probe);
}

/* Nothing tells of new code cheaply, but a stack that runs into it asks for a survey. */
nt_thread_list nt_probe_begin(nt_thread_probe *probe)
{
    size_t count;

    free(probe->ids);
    count = nt_list_threads(probe->pid, &probe->ids);
    probe->looks++;
    return (nt_thread_list){probe->ids, count, 1};
}

uint64_t nt_probe_inner_id(const nt_thread_probe *probe, uint64_t id)
{
    (void)probe;
    return id;
}

/* If they are not known, the thread must be taken to have moved. */
uint64_t nt_probe_turns(const nt_thread_probe *probe, uint64_t id)
{
    HANDLE thread = nt_open_thread(probe->pid, id);
    nt_schedule schedule = thread ? nt_schedule_of(thread) : (nt_schedule){0};

    if (thread)
        CloseHandle(thread);
    return schedule.is_known ? schedule.turns : UINT64_MAX - probe->looks;
}

/* Without a sizer, it is only as much as holds a call's arguments. */
static void copy_stack(const nt_thread_probe *probe, nt_live_thread *state)
{
    uint64_t sp = state->registers[nt_stack_pointer(NT_MACHINE_X64_WINDOWS)];
    size_t size = probe->size_of ? probe->size_of(probe->context, sp) : 64;

    size = NT_MIN(size, NT_LARGEST_STACK_COPY);
    nt_buf_resize(&state->stack, 0);
    nt_buf_resize(&state->stack, nt_process_memory_read(probe->memory, sp,
                                                        nt_buf_reserve(&state->stack, size), size));
}

/* ReadFile() and WriteFile() keep their handle in a register, since they may have to wait on it. */
static void find_standard_stream(const nt_thread_probe *probe, nt_live_thread *state)
{
    bool is_write = state->wait.descriptors[0].is_write;
    nt_standard_descriptors standard = nt_standard_descriptors_of(probe->pid);

    for (int stream = is_write; stream <= (is_write ? 2 : 0); stream++) {
        int number = standard.of[stream];

        for (size_t i = 0; number > 0 && i < NT_REGISTER_PC; i++)
            if (state->registers[i] == (uint64_t)number)
                state->wait.descriptors[0].number = number;
    }
}

static bool read_sleeper(const nt_thread_probe *probe, HANDLE thread, nt_live_thread *state)
{
    nt_schedule schedule = nt_schedule_of(thread);
    uint64_t after[NT_REGISTER_COUNT];

    state->machine = NT_MACHINE_X64_WINDOWS;
    state->inner_id = state->id;
    state->turns = schedule.turns;
    state->is_stopped = nt_is_suspended(thread);
    state->is_running = schedule.is_known && !schedule.is_waiting;
    if (state->is_running || !probe->memory)
        return !state->is_running;
    state->is_running = !nt_read_registers(thread, state->registers) ||
                        !(nt_read_wait(state->registers, (nt_cursor){0}, &state->wait) ||
                          schedule.is_known || state->is_stopped);
    if (!state->is_running) {
        copy_stack(probe, state);
        nt_read_wait(state->registers, nt_cursor_over(state->stack.data, state->stack.length),
                     &state->wait);
        state->is_running = !nt_read_registers(thread, after) ||
                            memcmp(after, state->registers, sizeof(after)) != 0;
    }
    if (state->is_running) {
        memset(state->registers, 0, sizeof(state->registers));
        nt_buf_resize(&state->stack, 0);
        state->wait = (nt_wait){0};
    } else if (state->wait.kind == NT_WAIT_TRANSFER) {
        find_standard_stream(probe, state);
    }
    return !state->is_running;
}

bool nt_probe_sleeper(const nt_thread_probe *probe, nt_live_thread *state)
{
    HANDLE thread = nt_open_thread(probe->pid, state->id);
    bool sleeps = !thread || read_sleeper(probe, thread, state);

    if (thread)
        CloseHandle(thread);
    return sleeps;
}

typedef struct {
    const nt_thread_probe *probe;
    HANDLE thread;
    nt_live_thread *state;
    nt_approach_chooser *choose;
    void *context;
} runner;

static void copy_stopped(void *context)
{
    const runner *self = context;

    if (self->choose && self->choose(self->context, self->state) == NT_LEAVE_OUT)
        return;
    if (nt_read_registers(self->thread, self->state->registers))
        copy_stack(self->probe, self->state);
}

static bool copy_as_it_runs(const runner *self)
{
    nt_live_thread after = {self->state->id, .machine = self->state->machine};

    copy_stack(self->probe, self->state);
    return self->choose(self->context, &after) == NT_COPY_AS_IT_RUNS &&
           memcmp(after.registers, self->state->registers, sizeof(after.registers)) == 0;
}

static bool copy_runner(runner *self)
{
    nt_approach approach = self->choose ? self->choose(self->context, self->state) : NT_STOP;
    bool is_done = approach == NT_LEAVE_OUT || (approach != NT_STOP && copy_as_it_runs(self));

    if (is_done)
        return true;
    memset(self->state->registers, 0, sizeof(self->state->registers));
    self->thread = nt_open_thread(self->probe->pid, self->state->id);
    is_done = !self->thread || nt_while_stopped(self->thread, copy_stopped, self);
    if (self->thread)
        CloseHandle(self->thread);
    return is_done;
}

bool nt_probe_runners(nt_thread_probe *probe, nt_live_thread *states, size_t count,
                      nt_approach_chooser *choose, void *context)
{
    bool has_all = true;

    for (nt_live_thread *state = states; state < states + count; state++) {
        state->machine = NT_MACHINE_X64_WINDOWS;
        if (state->is_running)
            has_all &= copy_runner(&(runner){probe, NULL, state, choose, context});
    }
    return has_all;
}

/* Wine counts no turns, so there they are the ticks of the thread's time in user mode. */
static void describe(uv_pid_t pid, nt_live_thread *state)
{
    nt_thread_reading reading;
    size_t length;

    if (!nt_read_thread(pid, state->id, NULL, &reading))
        return;
    length = NT_MIN(strlen(reading.name), sizeof(state->name) - 1);
    while ((reading.name[length] & 0xC0) == 0x80) /* within a character */
        length--;
    memcpy(state->name, reading.name, length);
    if (!state->turns)
        state->turns = 1 + (reading.total - reading.kernel) / (10 * NT_MILLISECOND);
    free(reading.name);
}

/* A process lists its threads in the order in which they began. */
size_t nt_thread_states(uv_pid_t pid, nt_process_memory *memory, nt_stack_sizer *size_of,
                        void *context, bool stops_running, nt_live_thread **states)
{
    nt_thread_probe *probe = nt_thread_probe_new(pid, memory, size_of, context);
    nt_thread_list list = nt_probe_begin(probe);
    size_t count = 0;

    *states = nt_alloc(list.count, sizeof(**states));
    for (size_t i = 0; i < list.count; i++) {
        HANDLE thread = nt_open_thread(pid, list.ids[i]);
        nt_live_thread *state = &(*states)[count];

        if (!thread)
            continue;
        *state = (nt_live_thread){list.ids[i], .is_main = i == 0};
        read_sleeper(probe, thread, state);
        describe(pid, state);
        if (!size_of)
            nt_buf_free(&state->stack);
        count++;
        CloseHandle(thread);
    }
    if (stops_running && memory && size_of)
        nt_probe_runners(probe, *states, count, NULL, NULL);
    nt_thread_probe_free(probe);
    return count;
}

bool nt_process_is_debugged(uv_pid_t pid)
{
    HANDLE process = nt_open_to_read(pid);
    BOOL is_debugged = FALSE;

    if (process) {
        CheckRemoteDebuggerPresent(process, &is_debugged);
        CloseHandle(process);
    }
    return is_debugged;
}

void nt_resume_threads(uv_pid_t pid)
{
    uint64_t *ids;
    size_t count = nt_list_threads(pid, &ids);

    for (size_t i = 0; i < count; i++) {
        HANDLE thread = nt_open_thread(pid, ids[i]);

        if (!thread)
            continue;
        ResumeThread(thread);
        CloseHandle(thread);
    }
    free(ids);
}

uint64_t nt_own_thread_time(void)
{
    return nt_thread_clock(GetCurrentThread());
}
