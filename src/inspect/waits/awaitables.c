#include "awaitables.h"

#include <string.h>

#include "ntrace/base/text.h"

#define TASKS "System.Threading.Tasks."
#define BUILDERS "System.Runtime.CompilerServices."
#define CHANNELS "System.Threading.Channels."

enum {
    WORD_SIZE = 8,
    DEEPEST_AWAITER = 4, /* structs within structs */
    MOST_WRITES = 4096,  /* of one channel */
    STATE_RUNNING = -1,  /* lower states are those of an iterator between two items */

    /* SocketAsyncOperation */
    SOCKET_CONNECT = 2,
    SOCKET_FIRST_SEND = 7,

    FILE_WRITE = 2, /* and 4, for several buffers */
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

static uint32_t read_timer(nt_awaitables *self, uint64_t object, const awaitable_row *row)
{
    uint64_t delay = field(self, object, row->detail);
    bool can_cancel =
        nt_object_is(self->look->clr, object, TASKS "Task+DelayPromiseWithCancellation");

    /* With a TimeProvider other than the system's, the timer is of that one's own kind. */
    if (delay != UINT32_MAX && (delay || field(self, object, "_timer")))
        return add(self, object, (nt_node){NT_NODE_TIMER, NT_IS_TIMED, .count = delay});
    return add(self, object,
               (nt_node){NT_NODE_FOREVER, .label = can_cancel ? "CancellationToken" : NULL});
}

static uint32_t read_socket(nt_awaitables *self, uint64_t object, const awaitable_row *row)
{
    uint64_t handle = field(self, object, row->detail);
    uint64_t operation = field(self, object, "_completedOperation");

    return handle ? nt_outside_of_descriptor(
                        self->look->outside, (int)field(self, handle, "handle"),
                        operation == SOCKET_CONNECT || operation >= SOCKET_FIRST_SEND)
                  : NT_NO_NODE;
}

static uint32_t read_file(nt_awaitables *self, uint64_t object, const awaitable_row *row)
{
    return nt_outside_of_descriptor(self->look->outside, (int)field(self, object, row->detail),
                                    field(self, object, "_operation") % FILE_WRITE == 0);
}

/* Each of these is a ring, or an array, of the writes that wait for room. */
static void find_writes(nt_awaitables *self, uint64_t channel)
{
    static const char *const rings[] = {"_blockedWritersHead", "_waitingWritersHead",
                                        "_waitingWritersTail"};
    nt_clr *clr = self->look->clr;
    uint64_t array = field(self, channel, "_blockedWriters._array");

    for (uint32_t i = 0; i < NT_MIN(nt_array_length(clr, array), MOST_WRITES); i++)
        *nt_map_at(&self->channels, nt_array_item(clr, array, i)) = channel;
    for (size_t i = 0; i < NT_COUNT(rings); i++)
        for (uint64_t write = field(self, channel, rings[i]);
             write && !nt_map_get(&self->channels, write) && self->channels.count < NT_MOST_NODES;
             write = field(self, write, "<Next>k__BackingField"))
            *nt_map_at(&self->channels, write) = channel;
}

/* An operation does not know its channel, and before .NET 10 its type need not tell its way. */
static uint32_t read_channel(nt_awaitables *self, uint64_t object, const awaitable_row *row)
{
    nt_clr *clr = self->look->clr;
    nt_addresses channels = {0};
    uint64_t channel;

    if (!self->has_channels && row->detail) {
        nt_heap_instances(&self->look->heap, clr, CHANNELS "BoundedChannel", &channels);
        for (size_t i = 0; i < channels.count; i++)
            find_writes(self, channels.items[i]);
        free(channels.items);
        self->has_channels = true;
    }
    channel = nt_map_get(&self->channels, object);
    if (!channel)
        return add(self, object, (nt_node){row->kind, .label = "Channel"});
    return nt_node_at(self->look, channel,
                      (nt_node){NT_NODE_CHANNEL_WRITE, .label = nt_object_label(clr, channel),
                                .count = field(self, channel, "_bufferedCapacity")},
                      NT_NO_NODE);
}

/* An awaiter holds what it waits for in its first reference. A ValueTask's result is none. */
static uint64_t first_reference(nt_clr *clr, nt_instance awaiter)
{
    for (int depth = 0; awaiter.type && depth < DEEPEST_AWAITER; depth++) {
        const nt_clr_field *inner = NULL;
        size_t count;
        const nt_clr_field *fields = nt_type_fields(clr, awaiter.type, &count);

        for (size_t i = 0; i < count; i++) {
            if (fields[i].is_reference)
                return nt_peek_word(clr, awaiter.fields + fields[i].offset);
            inner = inner || fields[i].size ? inner : &fields[i];
        }
        awaiter = nt_instance_in(clr, awaiter, inner);
    }
    return 0;
}

/* A state machine has a field for each type of awaiter, and clears it when it resumes. */
static uint64_t awaited_by(nt_clr *clr, nt_instance machine)
{
    size_t count;
    const nt_clr_field *fields = nt_type_fields(clr, machine.type, &count);
    uint64_t awaited = 0;

    for (const nt_clr_field *at = fields; !awaited && count--; at++) {
        if (!nt_skip_prefix(at->name, "<>u__") && !nt_skip_prefix(at->name, "$A"))
            continue;
        awaited = at->is_reference ? nt_peek_word(clr, machine.fields + at->offset)
                                   : first_reference(clr, nt_instance_in(clr, machine, at));
    }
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

/* Two of the framework's methods await a bare task, and only their own fields say what for. */
static uint32_t meaning_of(nt_awaitables *self, nt_instance machine, uint64_t awaited)
{
    nt_look *look = self->look;
    const char *name = nt_type_definition(look->clr, machine.type);
    uint64_t owner = nt_read_within(look->clr, machine, "<>4__this"), limit;

    if (nt_skip_prefix(name, "System.Diagnostics.Process+<WaitForExitAsync>"))
        return nt_outside_of_child(look->outside, field(self, owner, "_processId"));
    if (!nt_skip_prefix(name, "System.Net.Http.HttpConnectionPool+<SendWithVersion") ||
        !nt_object_is(look->clr, field(self, awaited, "StateMachine.<>4__this"),
                      TASKS "TaskCompletionSourceWithCancellation"))
        return NT_NO_NODE;
    limit = field(self, owner, "_maxHttp11Connections");
    if (field(self, owner, "_associatedHttp11ConnectionCount") < limit ||
        field(self, owner, "_pendingHttp11ConnectionCount"))
        return NT_NO_NODE;
    return nt_node_at(look, owner, (nt_node){NT_NODE_CONNECTION, .count = limit}, NT_NO_NODE);
}

static uint32_t read_state_machine(nt_awaitables *self, uint64_t object, const awaitable_row *row)
{
    nt_clr *clr = self->look->clr;
    nt_instance box = nt_instance_at(clr, object);
    nt_instance machine = nt_instance_in(clr, box, nt_type_field(clr, box.type, row->detail));
    int32_t state = machine.type ? state_of(clr, machine) : INT32_MIN;
    uint64_t awaited;
    uint32_t node, meaning;

    if (state < STATE_RUNNING)
        return NT_NO_NODE;
    node = add_await(self, object, frame_of_state(self, machine.type, state));
    if (state == STATE_RUNNING) {
        *nt_map_at(&self->running, object) = node + 1;
        *nt_map_at(&self->running, machine.fields - (machine.type->is_value ? 0 : WORD_SIZE)) =
            node + 1;
        return node;
    }
    awaited = awaited_by(clr, machine);
    meaning = meaning_of(self, machine, awaited);
    nt_edge_add(self->look->inspection, node, meaning);
    return lead_on(self, node, awaited);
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
        uint64_t code = nt_peek_word(look->clr, field(self, call, "ResumeInfo") + RESUME_ADDRESS);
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

/* A task of no special type runs a delegate, or else belongs to a TaskCompletionSource. */
static uint32_t read_task(nt_awaitables *self, uint64_t object, const awaitable_row *row)
{
    nt_look *look = self->look;
    uint64_t state = field(self, object, "m_stateFlags");
    uint64_t scheduler = field(self, object, "m_taskScheduler");
    const char *label = nt_object_label(look->clr, object);
    uint32_t node;

    if (!field(self, object, "m_action"))
        return read_plain(self, object, row);
    node = add(self, object, (nt_node){NT_NODE_TASK, .label = label});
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
    uint64_t task = field(self, object, "<>t__builder.m_task") |
                    field(self, object, "<>t__builder._methodBuilder.m_task");
    uint32_t node = nt_known_node(self->look, task);

    return node != NT_NO_NODE ? node : read_plain(self, object, row);
}

/* The first row that fits counts. */
/* clang-format off */
static const awaitable_row rows[] = {
    {NT_STATE_MACHINE_BOX, read_state_machine, NT_NODE_AWAIT, "StateMachine"},
    {BUILDERS "PoolingAsyncValueTaskMethodBuilder`1+StateMachineBox", read_state_machine, NT_NODE_AWAIT, "StateMachine"},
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
    {TASKS "Task", read_task, NT_NODE_PROMISE},
    {CHANNELS "BlockedReadAsyncOperation", read_channel, NT_NODE_CHANNEL_READ},
    {CHANNELS "WaitingReadAsyncOperation", read_channel, NT_NODE_CHANNEL_READ},
    {CHANNELS "BlockedWriteAsyncOperation", read_channel, NT_NODE_CHANNEL_WRITE, "may write"},
    {CHANNELS "WaitingWriteAsyncOperation", read_channel, NT_NODE_CHANNEL_WRITE, "may write"},
    {CHANNELS "VoidAsyncOperationWithData", read_channel, NT_NODE_CHANNEL_WRITE, "may write"},
    {CHANNELS "AsyncOperation", read_channel, NT_NODE_CHANNEL_READ, "may write"},
    {"System.IO.Pipelines.Pipe+DefaultPipeReader", read_plain, NT_NODE_CHANNEL_READ, "Pipe"},
    {"System.IO.Pipelines.Pipe+DefaultPipeWriter", read_plain, NT_NODE_CHANNEL_WRITE, "Pipe"},
    {"System.Net.Sockets.SocketAsyncEventArgs", read_socket, NT_NODE_SOCKET_READ, "_currentSocket._handle"},
    {"Microsoft.Win32.SafeHandles.SafeFileHandle+ThreadPoolValueTaskSource", read_file, NT_NODE_FILE, "_fileHandle.handle"},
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
    nt_map_free(&self->channels);
}
