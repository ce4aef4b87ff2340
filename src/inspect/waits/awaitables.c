#include "awaitables.h"

#include <string.h>

#include "ntrace/base/text.h"

#define TASKS "System.Threading.Tasks."
#define BUILDERS "System.Runtime.CompilerServices."
#define CHANNELS "System.Threading.Channels."

enum {
    WORD_SIZE = 8,
    STATE_RUNNING = -1, /* lower states are those of an iterator between two items */

    /* SocketAsyncOperation */
    SOCKET_ACCEPT = 1,
    SOCKET_CONNECT = 2,
    SOCKET_FIRST_SEND = 7,

    FILE_WRITE = 2, /* and 4, for several buffers */
    SOON_MS = 1000, /* a pool counts as starved only after that long */
    RESUME_ADDRESS = 8
};

typedef struct awaitable_row awaitable_row;
typedef uint32_t awaitable_reader(nt_awaitables *self, uint64_t object, const awaitable_row *row);

struct awaitable_row {
    const char *type;
    awaitable_reader *read;
    nt_node_kind kind;
    const char *detail; /* a label or a path of fields, as the reader takes it */
};

static uint64_t field(const nt_awaitables *self, uint64_t object, const char *path)
{
    return nt_read_field(self->look->clr, object, path);
}

static uint32_t add(nt_awaitables *self, uint64_t object, nt_node node)
{
    node.id = object;
    return nt_node_add(self->look->inspection, node);
}

static uint32_t lead_on(nt_awaitables *self, uint32_t node, uint64_t object)
{
    NT_APPEND(self->leads, self->lead_count, self->lead_capacity, (nt_lead){node, object});
    return node;
}

static uint32_t read_plain(nt_awaitables *self, uint64_t object, const awaitable_row *row)
{
    const char *label = row->detail ? row->detail : nt_object_label(self->look->clr, object);

    return add(
        self, object,
        (nt_node){row->kind, row->kind == NT_NODE_ANY ? NT_IS_NEEDS_ONE : 0, .label = label});
}

/* It stands for the object in one of its fields, with a time limit if it has a timer. */
static uint32_t read_wrapper(nt_awaitables *self, uint64_t object, const awaitable_row *row)
{
    unsigned flags = field(self, object, "_timer") ? NT_IS_TIMED : 0;

    return lead_on(self, add(self, object, (nt_node){row->kind, flags}),
                   field(self, object, row->detail));
}

/*
 * Timers fire in a work item of their queue's, which a starved pool does not run. The queue has
 * then left the timer thread's list, and still counts as scheduled.
 */
static bool is_overdue(const nt_awaitables *self, uint64_t timer, uint64_t delay)
{
    uint64_t queue = field(self, timer, "_associatedTimerQueue");
    uint64_t fired_at = field(self, queue, "_scheduledDueTimeMs");

    return fired_at && field(self, queue, "_isTimerScheduled") &&
           !field(self, queue, "_isScheduled") &&
           field(self, timer, "_startTicks") + delay <= fired_at + SOON_MS;
}

static uint32_t read_timer(nt_awaitables *self, uint64_t object, const awaitable_row *row)
{
    uint64_t delay = field(self, object, row->detail);
    bool is_periodic = !nt_object_is(self->look->clr, object, TASKS "Task");
    bool can_cancel =
        nt_object_is(self->look->clr, object, TASKS "Task+DelayPromiseWithCancellation");

    /* A timer that has fired has no time any more, and its callback is in the pool's queue. */
    if (!is_periodic &&
        (delay == UINT32_MAX || is_overdue(self, field(self, object, "_timer"), delay))) {
        uint32_t node = add(self, object, (nt_node){NT_NODE_TASK});

        nt_edge_add(self->look->inspection, node, nt_node_of_pool(self->look));
        return node;
    }
    /* With a TimeProvider other than the system's, the timer is of that one's own kind. */
    if (delay != UINT32_MAX && (delay || field(self, object, "_timer")))
        return add(self, object,
                   (nt_node){NT_NODE_TIMER, NT_IS_TIMED, .count = delay,
                             .label = is_periodic ? "PeriodicTimer" : NULL});
    return add(self, object,
               (nt_node){NT_NODE_FOREVER, .label = can_cancel ? "CancellationToken" : NULL});
}

static uint32_t read_socket(nt_awaitables *self, uint64_t object, const awaitable_row *row)
{
    uint64_t handle = field(self, object, row->detail);
    uint64_t operation = field(self, object, "_completedOperation");
    int descriptor = (int)field(self, handle, "handle");
    nt_node_kind kind = operation == SOCKET_ACCEPT       ? NT_NODE_SOCKET_ACCEPT
                        : operation == SOCKET_CONNECT    ? NT_NODE_SOCKET_CONNECT
                        : operation >= SOCKET_FIRST_SEND ? NT_NODE_SOCKET_WRITE
                                                         : NT_NODE_SOCKET_READ;

    if (!handle)
        return NT_NO_NODE;
    if (nt_clr_is_on_windows(self->look->clr))
        return nt_outside_of_socket(self->look->outside, descriptor, kind);
    return nt_outside_of_descriptor(self->look->outside, descriptor,
                                    kind == NT_NODE_SOCKET_CONNECT || kind == NT_NODE_SOCKET_WRITE);
}

/* Only Windows has these, and only for pipes that are overlapped. */
static uint32_t read_named_pipe(nt_awaitables *self, uint64_t object, const awaitable_row *row)
{
    return nt_outside_of_named_pipe(self->look->outside, (int)field(self, object, row->detail),
                                    field(self, object, "_isWrite") ? NT_NODE_PIPE_WRITE
                                                                    : row->kind);
}

static uint32_t read_file(nt_awaitables *self, uint64_t object, const awaitable_row *row)
{
    return nt_outside_of_descriptor(self->look->outside, (int)field(self, object, row->detail),
                                    field(self, object, "_operation") % FILE_WRITE == 0);
}

/* It is a class in a Debug build, and otherwise a struct within its box. */
nt_instance nt_machine_in(nt_clr *clr, uint64_t object)
{
    nt_instance box = nt_instance_at(clr, object);
    const nt_clr_field *machine = nt_type_field(clr, box.type, "StateMachine");

    if (!machine || machine->is_reference)
        return nt_instance_at(clr, nt_value_of(clr, box, machine));
    return (nt_instance){nt_type_argument(clr, box.type, 1), box.fields + machine->offset};
}

/*
 * A state machine has a field for each type of awaiter, and clears it when it resumes. An awaiter
 * holds what it waits for in its first reference.
 */
static uint64_t awaited_by(nt_clr *clr, nt_instance machine)
{
    size_t count;
    const nt_clr_field *fields = nt_type_fields(clr, machine.type, &count);
    uint64_t awaited = 0;

    for (const nt_clr_field *at = fields; !awaited && count--; at++)
        if (nt_skip_prefix(at->name, "<>u__") || nt_skip_prefix(at->name, "$A"))
            awaited = nt_value_of(clr, machine, at);
    return awaited;
}

static int32_t state_of(nt_clr *clr, nt_instance machine)
{
    static const char *const names[] = {"<>1__state", "$State", "ResumptionPoint"};

    for (size_t i = 0; i < NT_COUNT(names); i++)
        if (nt_type_field(clr, machine.type, names[i]))
            return (int32_t)nt_read_within(clr, machine, names[i]);
    return 0;
}

static uint32_t add_await(nt_awaitables *self, uint64_t object, uint32_t frame)
{
    return add(self, object, (nt_node){NT_NODE_AWAIT, .stack = {&frame, frame != NT_NO_FRAME}});
}

static uint32_t frame_of_state(nt_awaitables *self, const nt_type *machine, int32_t state)
{
    nt_look *look = self->look;
    uint64_t *number = nt_map_at(&self->frames, machine->table ^ (uint64_t)state << 48);

    if (!*number)
        *number =
            1 + (uint64_t)nt_frame_of_await(look->clr, &look->inspection->frames, machine, state);
    return (uint32_t)(*number - 1);
}

static uint32_t read_state_machine(nt_awaitables *self, uint64_t object, const awaitable_row *row)
{
    nt_clr *clr = self->look->clr;
    nt_instance machine = nt_machine_in(clr, object);
    int32_t state = machine.type ? state_of(clr, machine) : INT32_MIN;
    uint32_t node;

    (void)row;
    if (state < STATE_RUNNING)
        return NT_NO_NODE;
    node = add_await(self, object, frame_of_state(self, machine.type, state));
    if (state == STATE_RUNNING) {
        *nt_map_at(&self->running, object) = node + 1;
        *nt_map_at(&self->running, machine.fields - (machine.type->is_value ? 0 : WORD_SIZE)) =
            node + 1;
        return node;
    }
    return lead_on(self, node, awaited_by(clr, machine));
}

uint64_t nt_code_of_call(nt_clr *clr, uint64_t call)
{
    return nt_peek_word(clr, nt_read_field(clr, call, "ResumeInfo") + RESUME_ADDRESS);
}

/*
 * Runtime-async has one task for a whole chain of calls, with a list of them from the innermost
 * out. The first of the list may stand for what is awaited. While they run, there is no list.
 */
static uint32_t read_async_calls(nt_awaitables *self, uint64_t object, const awaitable_row *row)
{
    nt_look *look = self->look;
    uint64_t first = field(self, object, row->detail);
    uint64_t awaited = field(self, first, "Task") | field(self, first, "Source");
    uint32_t inner = NT_NO_NODE;
    size_t depth = 0;

    for (uint64_t call = first; call && depth++ < NT_MOST_NODES - look->inspection->count;
         call = field(self, call, "Next")) {
        uint64_t code = nt_code_of_call(look->clr, call);
        uint32_t node;

        if (!code)
            continue;
        node = add_await(self, call,
                         nt_frame_of_code(look->clr, &look->inspection->frames, code, false));
        if (inner == NT_NO_NODE)
            *nt_map_at(&self->innermost, object) = lead_on(self, node, awaited) + 1;
        nt_edge_add(look->inspection, node, inner);
        inner = node;
    }
    if (inner != NT_NO_NODE)
        return inner;
    inner = add(self, object, (nt_node){NT_NODE_TASK});
    if (first)
        return lead_on(self, inner, awaited);
    *nt_map_at(&self->running, object) = inner + 1;
    return inner;
}

static uint32_t read_promise(nt_awaitables *self, uint64_t object)
{
    nt_clr *clr = self->look->clr;
    uint64_t source = nt_map_get(&self->sources, object);
    const char *name = nt_type_definition(clr, nt_type_of(clr, object));
    bool is_bare = nt_skip_prefix(name, TASKS "Task") && !strchr(name, '+');
    char *label = nt_format("%s%s", nt_type_label(clr, nt_type_of(clr, source ? source : object)),
                            is_bare && !source ? ", whose TaskCompletionSource was not found" : "");
    uint32_t node = add(self, object, (nt_node){NT_NODE_PROMISE, .label = label});

    free(label);
    return node;
}

/* A task of no special type runs a delegate, or else other code completes it. */
static uint32_t read_task(nt_awaitables *self, uint64_t object, const awaitable_row *row)
{
    nt_look *look = self->look;
    uint64_t state = field(self, object, "m_stateFlags");
    uint64_t scheduler = field(self, object, "m_taskScheduler");
    bool is_cold = !(state & (NT_TASK_STARTED | NT_TASK_INVOKED | NT_TASK_AWAITS_ACTIVATION));
    uint32_t node;

    if (!field(self, object, "m_action"))
        return read_promise(self, object);
    node = add(self, object,
               (nt_node){row->kind, is_cold ? NT_IS_UNSTARTED : 0U,
                         .label = nt_object_label(look->clr, object)});
    if (state & NT_TASK_INVOKED) {
        *nt_map_at(&self->running, object) = node + 1;
    } else if (state & NT_TASK_STARTED && scheduler) {
        bool is_default = nt_object_is(look->clr, scheduler, TASKS "ThreadPoolTaskScheduler");

        nt_edge_add(look->inspection, node,
                    is_default ? nt_node_of_pool(look)
                               : nt_node_at(look, scheduler,
                                            (nt_node){NT_NODE_POOL, .label = nt_object_label(
                                                                        look->clr, scheduler)},
                                            NT_NO_NODE));
    }
    return node;
}

/* An async iterator is itself what its consumer awaits, and its builder has its task. */
static uint32_t read_other(nt_awaitables *self, uint64_t object, const awaitable_row *row)
{
    uint32_t node = nt_known_node(self->look, field(self, object, "<>t__builder"));

    return node != NT_NO_NODE ? node : read_plain(self, object, row);
}

/* The first row that fits counts. */
/* clang-format off */
static const awaitable_row rows[] = {
    {NT_STATE_MACHINE_BOX, read_state_machine, NT_NODE_AWAIT},
    {BUILDERS "PoolingAsyncValueTaskMethodBuilder`1+StateMachineBox", read_state_machine, NT_NODE_AWAIT},
    {NT_RUNTIME_ASYNC_TASK, read_async_calls, NT_NODE_AWAIT, "m_stateObject"},
    {TASKS "Task+WhenAllPromise", read_plain, NT_NODE_ALL, ""},
    {TASKS "TaskFactory+CompleteOnCountdownPromise", read_plain, NT_NODE_ALL, ""},
    {TASKS "Task+TwoTaskWhenAnyPromise", read_plain, NT_NODE_ANY, ""},
    {TASKS "TaskFactory+CompleteOnInvokePromise", read_plain, NT_NODE_ANY, ""},
    {TASKS "UnwrapPromise", read_plain, NT_NODE_TASK, ""},
    {TASKS "Task+CancellationPromise", read_wrapper, NT_NODE_TASK, "_task"},
    {TASKS "ValueTask+ValueTaskSourceAsTask", read_wrapper, NT_NODE_TASK, "_source"},
    {TASKS "ValueTask`1+ValueTaskSourceAsTask", read_wrapper, NT_NODE_TASK, "_source"},
    {TASKS "Task+DelayPromise", read_timer, NT_NODE_TIMER, "_timer._dueTime"},
    {"System.Threading.PeriodicTimer+State", read_timer, NT_NODE_TIMER, "_owner._timer._period"},
    {"System.Threading.SemaphoreSlim+TaskNode", read_plain, NT_NODE_SEMAPHORE, "SemaphoreSlim"},
    {TASKS "Task", read_task, NT_NODE_TASK},
    {CHANNELS "BlockedReadAsyncOperation", read_plain, NT_NODE_CHANNEL_READ, "Channel"},
    {CHANNELS "WaitingReadAsyncOperation", read_plain, NT_NODE_CHANNEL_READ, "Channel"},
    {CHANNELS "BlockedWriteAsyncOperation", read_plain, NT_NODE_CHANNEL_WRITE, "Channel"},
    {CHANNELS "WaitingWriteAsyncOperation", read_plain, NT_NODE_CHANNEL_WRITE, "Channel"},
    {CHANNELS "VoidAsyncOperationWithData", read_plain, NT_NODE_CHANNEL_WRITE, "Channel"},
    {CHANNELS "AsyncOperation", read_plain, NT_NODE_CHANNEL_READ, "Channel"},
    {"System.IO.Pipelines.Pipe+DefaultPipeReader", read_plain, NT_NODE_CHANNEL_READ, "Pipe"},
    {"System.IO.Pipelines.Pipe+DefaultPipeWriter", read_plain, NT_NODE_CHANNEL_WRITE, "Pipe"},
    {"System.Net.Sockets.SocketAsyncEventArgs", read_socket, NT_NODE_SOCKET_READ, "_currentSocket._handle"},
    {"Microsoft.Win32.SafeHandles.SafeFileHandle+ThreadPoolValueTaskSource", read_file, NT_NODE_FILE, "_fileHandle.handle"},
    {"Microsoft.Win32.SafeHandles.SafeFileHandle+OverlappedValueTaskSource", read_file, NT_NODE_FILE, "_fileHandle.handle"},
    {"System.IO.Pipes.PipeStream+ConnectionValueTaskSource", read_named_pipe, NT_NODE_SOCKET_ACCEPT, "_pipeStream._handle.handle"},
    {"System.IO.Pipes.PipeStream+ReadWriteValueTaskSource", read_named_pipe, NT_NODE_PIPE_READ, "_pipeStream._handle.handle"},
    {NULL, read_other, NT_NODE_PROMISE},
};
/* clang-format on */

static const awaitable_row *row_of(nt_awaitables *self, const nt_type *type)
{
    uint64_t *number = nt_map_at(&self->readers, type->table);

    if (!*number)
        for (*number = 1;
             rows[*number - 1].type && !nt_type_is(self->look->clr, type, rows[*number - 1].type);)
            ++*number;
    return &rows[*number - 1];
}

uint32_t nt_node_of_awaitable(nt_awaitables *self, uint64_t object)
{
    nt_look *look = self->look;
    uint32_t node = nt_known_node(look, object);
    const nt_type *type = node == NT_NO_NODE ? nt_type_of(look->clr, object) : NULL;
    const awaitable_row *row;

    if (!type || field(self, object, "m_stateFlags") & NT_TASK_ENDED)
        return node;
    if (look->inspection->count >= NT_MOST_NODES) {
        look->inspection->gaps |= NT_LACKS_SOME_AWAITS;
        return NT_NO_NODE;
    }
    row = row_of(self, type);
    node = row->read(self, object, row);
    *nt_map_at(&look->nodes, object) = (uint32_t)(node + 1);
    return node;
}

void nt_awaitables_free(nt_awaitables *self)
{
    free(self->leads);
    nt_map_free(&self->running);
    nt_map_free(&self->innermost);
    nt_map_free(&self->readers);
    nt_map_free(&self->frames);
    nt_map_free(&self->sources);
}
