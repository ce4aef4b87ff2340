#include "outside.h"

#include <string.h>

#include "ntrace/base/text.h"
#include "ntrace/os/process.h"
#include "ntrace/os/sockets.h"

enum {
    MOST_PROCESSES = 64,   /* in the graph */
    MOST_SEARCHED = 50000, /* descriptors of other processes */
    MOST_GENERATIONS = 64,
    LONGEST_PATH = 4096
};

typedef enum {
    DIRECT_LINE, /* the inspected process, a descendant or an ancestor */
    SIBLING,     /* or a descendant of one, as in a pipeline */
    STRANGER
} kinship;

/* Any process of the machine. Each part is read when it is first needed. */
typedef struct {
    uv_pid_t pid, parent;
    kinship kinship;
    uint64_t id_for_parent;
    bool is_listed;
    nt_descriptor *open;
    size_t open_count;
} process;

/* What makes two nodes one. */
typedef struct {
    uint64_t kind, id, scope, start, end;
} identity;

struct nt_outside {
    uv_pid_t pid;
    nt_inspection *inspection;
    nt_pool identities;
    nt_map nodes; /* the number of an identity to its node's */
    process *processes;
    size_t count, searched, shown;
    nt_map places; /* an id to its index + 1 */
    nt_sockets *sockets;
    nt_map told; /* a process's id and a descriptor's number, to an index + 1 among these: */
    nt_descriptor *ends;
    size_t end_count, end_capacity;
};

static uint32_t process_node(nt_outside *outside, uv_pid_t pid);

nt_outside *nt_outside_new(uv_pid_t pid, nt_inspection *inspection)
{
    nt_outside *outside = nt_alloc(1, sizeof(*outside));

    outside->pid = pid;
    outside->inspection = inspection;
    outside->sockets = nt_sockets_new();
    return outside;
}

void nt_outside_free(nt_outside *outside)
{
    if (!outside)
        return;
    for (size_t i = 0; i < outside->count; i++)
        free(outside->processes[i].open);
    free(outside->processes);
    nt_map_free(&outside->places);
    nt_map_free(&outside->nodes);
    nt_pool_free(&outside->identities);
    nt_sockets_free(outside->sockets);
    nt_map_free(&outside->told);
    free(outside->ends);
    free(outside);
}

/* Returns whether it is new, and so has yet to get its edges. */
static bool find_or_add(nt_outside *outside, nt_node node, identity which, uint32_t *number)
{
    size_t before = outside->identities.count;
    uint32_t key;

    which.kind = node.kind;
    which.id = node.id;
    key = nt_intern(&outside->identities, &which, sizeof(which));
    if (key == before)
        *nt_map_at(&outside->nodes, key) = nt_node_add(outside->inspection, node);
    *number = (uint32_t)nt_map_get(&outside->nodes, key);
    return key == before;
}

static void add_flags(nt_outside *outside, uint32_t node, unsigned flags)
{
    if (node != NT_NO_NODE)
        outside->inspection->nodes[node].flags |= flags;
}

/* An edge that is missing might have been the way out. */
static void add_edge(nt_outside *outside, uint32_t from, uint32_t to)
{
    if (to == NT_NO_NODE)
        add_flags(outside, from, NT_IS_TIMED);
    nt_edge_add(outside->inspection, from, to);
}

/* Pipes that the system does not tell of. */

#define BY_PIPE (UINT32_C(1) << 31) /* in a key, in place of a descriptor's number */

static void add_end(nt_outside *outside, uv_pid_t pid, int number, uint64_t pipe, bool is_write)
{
    if (number < 0)
        return;
    NT_APPEND(outside->ends, outside->end_count, outside->end_capacity,
              (nt_descriptor){number, NT_OPEN_PIPE, 0, pipe, !is_write, is_write});
    *nt_map_at(&outside->told, (uint64_t)pid << 32 | (uint32_t)number) = outside->end_count;
    *nt_map_at(&outside->told, (uint64_t)pid << 32 | BY_PIPE | pipe) = outside->end_count;
}

void nt_outside_add_pipe(nt_outside *outside, int descriptor, uv_pid_t child, int stream)
{
    uint64_t pipe = (uint64_t)child + (uint64_t)stream; /* ids go in steps of 4 */

    add_end(outside, outside->pid, descriptor, pipe, stream == 0);
    add_end(outside, child, nt_standard_descriptors_of(child).of[stream], pipe, stream != 0);
}

static const nt_descriptor *told_end(const nt_outside *outside, uv_pid_t pid, uint32_t key)
{
    uint64_t number = nt_map_get(&outside->told, (uint64_t)pid << 32 | key);

    return number ? &outside->ends[number - 1] : NULL;
}

static nt_descriptor describe(const nt_outside *outside, uv_pid_t pid, int number, nt_buf *path)
{
    const nt_descriptor *end = told_end(outside, pid, (uint32_t)number);

    return end ? *end : nt_descriptor_of(pid, number, path);
}

/* Other processes. */

static process *find_process(const nt_outside *outside, uv_pid_t pid)
{
    size_t place = (size_t)nt_map_get(&outside->places, (uint64_t)pid);

    return place ? &outside->processes[place - 1] : NULL;
}

static bool descends_from(const nt_outside *outside, uv_pid_t pid, uv_pid_t ancestor)
{
    const process *at = find_process(outside, pid);

    for (size_t i = 0; at && at->pid != ancestor && i < MOST_GENERATIONS; i++)
        at = find_process(outside, at->parent);
    return at && at->pid == ancestor;
}

static kinship kinship_of(const nt_outside *outside, uv_pid_t pid)
{
    const process *inspected = find_process(outside, outside->pid);

    if (descends_from(outside, pid, outside->pid) || descends_from(outside, outside->pid, pid))
        return DIRECT_LINE;
    return inspected && descends_from(outside, pid, inspected->parent) ? SIBLING : STRANGER;
}

static void list_processes(nt_outside *outside)
{
    uv_pid_t *pids;

    if (outside->processes)
        return;
    outside->count = nt_list_all_processes(&pids);
    outside->processes = nt_alloc(outside->count, sizeof(*outside->processes));
    for (size_t i = 0; i < outside->count; i++) {
        outside->processes[i] = (process){pids[i], nt_process_parent(pids[i])};
        *nt_map_at(&outside->places, (uint64_t)pids[i]) = i + 1;
    }
    for (size_t i = 0; i < outside->count; i++)
        outside->processes[i].kinship = kinship_of(outside, pids[i]);
    free(pids);
}

/* Who can end a wait on a pipe, or for a lock on a file. */
typedef struct {
    uv_pid_t waiter;
    nt_descriptor on;
    bool is_write;
    const nt_lock_request *lock;
} search;

static bool is_held_through(uv_pid_t pid, const nt_descriptor *open, const search *s)
{
    if (open->inode != s->on.inode || open->device != s->on.device || open->kind != s->on.kind)
        return false;
    if (!s->lock)
        return s->is_write ? open->may_read : open->may_write;
    return (pid != s->waiter || open->number != s->on.number) &&
           nt_descriptor_blocks(pid, open->number, s->lock, s->waiter);
}

/* Every runtime has pipes to itself, whose ends lie side by side among perhaps thousands. */
static bool is_held_next_door(const search *s)
{
    nt_descriptor next = nt_descriptor_of(s->waiter, s->on.number + (s->is_write ? -1 : 1), NULL);

    return is_held_through(s->waiter, &next, s);
}

static bool is_holder(nt_outside *outside, process *candidate, const search *s)
{
    const nt_descriptor *end = told_end(outside, candidate->pid, BY_PIPE | (uint32_t)s->on.inode);

    if (end)
        return is_held_through(candidate->pid, end, s);
    if (!candidate->is_listed && candidate->pid == s->waiter && is_held_next_door(s))
        return true;
    if (!candidate->is_listed && outside->searched < MOST_SEARCHED) {
        nt_list_descriptors(candidate->pid, NT_OPEN_FILE | NT_OPEN_PIPE | NT_OPEN_SOCKET,
                            &candidate->open, &candidate->open_count);
        candidate->is_listed = true;
        outside->searched += candidate->pid == outside->pid ? 0 : candidate->open_count;
    }
    if (!candidate->is_listed)
        outside->inspection->gaps |= NT_LACKS_OUTSIDE;
    for (size_t i = 0; i < candidate->open_count; i++)
        if (is_held_through(candidate->pid, &candidate->open[i], s))
            return true;
    return false;
}

/* The search widens only for as long as it has found nobody. */
static void add_holders(nt_outside *outside, uint32_t node, const search *s)
{
    bool has_any = false;

    list_processes(outside);
    for (kinship circle = DIRECT_LINE; circle <= STRANGER && !has_any; circle++) {
        for (size_t i = 0; i < outside->count; i++) {
            process *candidate = &outside->processes[i];

            if (candidate->kinship == circle && is_holder(outside, candidate, s)) {
                add_edge(outside, node, process_node(outside, candidate->pid));
                has_any = true;
            }
        }
    }
}

/* Files, pipes and sockets. */

static uint32_t socket_node(nt_outside *outside, uv_pid_t pid, uint64_t inode, bool is_write)
{
    nt_socket found = nt_socket_of(outside->sockets, pid, inode);
    nt_node node = {is_write ? NT_NODE_SOCKET_WRITE : NT_NODE_SOCKET_READ, .id = inode,
                    .label = found.address};
    uint32_t number;

    if (found.state == NT_SOCKET_LISTENING)
        node.kind = NT_NODE_SOCKET_ACCEPT;
    else if (found.state == NT_SOCKET_CONNECTING)
        node.kind = NT_NODE_SOCKET_CONNECT;
    find_or_add(outside, node, (identity){0}, &number);
    return number;
}

static uint32_t open_node(nt_outside *outside, const search *s, const nt_buf *path)
{
    nt_node node = {NT_NODE_FILE, .id = s->on.inode, .label = nt_buf_text(path)};
    identity which = {.scope = s->on.device};
    uint32_t number;

    if (s->on.kind == NT_OPEN_OTHER)
        return NT_NO_NODE;
    if (s->on.kind == NT_OPEN_SOCKET)
        return socket_node(outside, s->waiter, s->on.inode, s->is_write);
    if (s->lock) { /* who is in the way depends on who asks, and for what */
        node.kind = NT_NODE_FILE_LOCK;
        which = (identity){.scope = (uint64_t)s->waiter << 32 | (uint32_t)s->on.number,
                           s->lock->start << 1 | s->lock->is_exclusive,
                           s->lock->end};
    } else if (s->on.kind == NT_OPEN_PIPE) {
        node.kind = s->is_write ? NT_NODE_PIPE_WRITE : NT_NODE_PIPE_READ;
        node.flags = NT_IS_NEEDS_ONE;
    }
    /* A FIFO that is still being opened has nobody at its other end. */
    if (find_or_add(outside, node, which, &number) && node.kind != NT_NODE_FILE &&
        s->on.number >= 0)
        add_holders(outside, number, s);
    return number;
}

static uint32_t descriptor_node(nt_outside *outside, uv_pid_t pid, int number, bool is_write,
                                const nt_lock_request *lock)
{
    nt_buf path = {0};
    search s = {pid, describe(outside, pid, number, &path), is_write, lock};
    uint32_t node = open_node(outside, &s, &path);

    nt_buf_free(&path);
    return node;
}

static uint32_t opening_node(nt_outside *outside, uv_pid_t pid, const nt_wait *wait)
{
    nt_error ignored;
    nt_process_memory *memory = nt_process_memory_open(pid, &ignored);
    char name[LONGEST_PATH];
    size_t size = memory ? nt_process_memory_read(memory, wait->address, name, sizeof(name)) : 0;
    search s = {pid, .is_write = wait->descriptors[0].is_write};
    nt_buf path = {0};
    uint32_t node;

    if (size && memchr(name, '\0', size))
        s.on = nt_descriptor_at(pid, wait->descriptors[0].number, name, &path);
    node = open_node(outside, &s, &path);
    nt_buf_free(&path);
    nt_process_memory_close(memory);
    return node;
}

/* Children. */

static uint32_t exit_node(nt_outside *outside, uv_pid_t child)
{
    uint32_t number;

    if (nt_process_state_of(child) == NT_PROCESS_GONE)
        return NT_NO_NODE;
    if (find_or_add(outside, (nt_node){NT_NODE_CHILD, .id = (uint64_t)child}, (identity){0},
                    &number))
        add_edge(outside, number, process_node(outside, child));
    return number;
}

/* An `id` of 0 stands for any. */
static uint32_t child_node(nt_outside *outside, uv_pid_t parent, uint64_t id)
{
    nt_node any = {NT_NODE_ANY, NT_IS_NEEDS_ONE, (uint64_t)parent};
    size_t count = 0;
    uv_pid_t last = 0;
    uint32_t number;

    list_processes(outside);
    for (process *p = outside->processes; p < outside->processes + outside->count; p++) {
        if (p->parent == parent && id && !p->id_for_parent)
            p->id_for_parent = nt_process_id_for(p->pid, parent);
        if (p->parent == parent && (!id || p->id_for_parent == id)) {
            last = p->pid;
            count++;
        }
    }
    if (count <= 1)
        return count ? exit_node(outside, last) : NT_NO_NODE;
    if (find_or_add(outside, any, (identity){.scope = NT_WAIT_CHILD}, &number))
        for (size_t i = 0; i < outside->count; i++)
            if (outside->processes[i].parent == parent)
                add_edge(outside, number, exit_node(outside, outside->processes[i].pid));
    return number;
}

/* Waits. */

/* `own` stands for what only this thread can be waiting for. */
static uint32_t poll_node(nt_outside *outside, uv_pid_t pid, const nt_wait *wait, identity own)
{
    nt_node any = {NT_NODE_ANY, NT_IS_NEEDS_ONE | (wait->is_timed ? NT_IS_TIMED : 0)};
    uint32_t parts[NT_COUNT(wait->descriptors)], number = NT_NO_NODE;

    for (size_t i = 0; i < wait->descriptor_count; i++) {
        parts[i] = descriptor_node(outside, pid, wait->descriptors[i].number,
                                   wait->descriptors[i].is_write, NULL);
        number = parts[i] == NT_NO_NODE ? number : parts[i];
    }
    if (number != NT_NO_NODE && wait->descriptor_count > 1 &&
        find_or_add(outside, any, own, &number))
        for (size_t i = 0; i < wait->descriptor_count; i++)
            add_edge(outside, number, parts[i]);
    return number;
}

static uint32_t wait_node(nt_outside *outside, uv_pid_t pid, uint64_t thread, const nt_wait *wait)
{
    identity own = {.scope = wait->kind, (uint64_t)pid, thread};
    int descriptor = wait->descriptors[0].number;
    bool is_write = wait->descriptors[0].is_write;
    uint32_t number = NT_NO_NODE;

    switch (wait->kind) {
    case NT_WAIT_TRANSFER:
        number = descriptor_node(outside, pid, descriptor, is_write, NULL);
        if (nt_socket_may_time_out(pid, descriptor, is_write))
            add_flags(outside, number, NT_IS_TIMED);
        return number;
    case NT_WAIT_POLL:
        return poll_node(outside, pid, wait, own);
    case NT_WAIT_FILE_LOCK:
        return descriptor_node(outside, pid, descriptor, false, &wait->lock);
    case NT_WAIT_OPEN:
        return opening_node(outside, pid, wait);
    case NT_WAIT_CHILD:
        return child_node(outside, pid, wait->value);
    case NT_WAIT_SLEEP:
        find_or_add(outside, (nt_node){NT_NODE_TIMER, NT_IS_TIMED, .count = wait->value}, own,
                    &number);
        return number;
    default:
        return NT_NO_NODE;
    }
}

/*
 * Of many threads most are idle, and a pipe to its own process only serves to wake one. A
 * launcher's pipes to its other children are no concern of the inspected process.
 */
static bool depends_on_others(nt_outside *outside, uv_pid_t pid, const nt_wait *wait)
{
    search s = {pid, .is_write = wait->descriptors[0].is_write};
    process *self = find_process(outside, pid), *inspected = find_process(outside, outside->pid);

    if (wait->kind != NT_WAIT_TRANSFER)
        return wait->kind == NT_WAIT_CHILD || wait->kind == NT_WAIT_FILE_LOCK;
    s.on = describe(outside, pid, wait->descriptors[0].number, NULL);
    if (s.on.kind != NT_OPEN_PIPE || !self || !inspected || is_holder(outside, self, &s))
        return false;
    return descends_from(outside, pid, outside->pid) || is_holder(outside, inspected, &s);
}

/*
 * Any thread that goes on may end the wait, so it is certain only if each has its edge. Whether a
 * process's output is being read shows in the turns of its writers, whatever its other threads do.
 */
static void add_threads(nt_outside *outside, uint32_t number, uv_pid_t pid)
{
    nt_error ignored;
    nt_process_memory *memory = nt_process_memory_open(pid, &ignored);
    nt_live_thread *threads;
    size_t count = nt_thread_states(pid, memory, NULL, NULL, false, &threads);
    uint64_t turns = 0, writers_turns = 0;

    nt_process_memory_close(memory);
    add_flags(outside, number, count > 1 ? NT_IS_NEEDS_ONE : 0);
    for (const nt_live_thread *thread = threads; thread < threads + count; thread++) {
        const nt_wait *wait = &thread->wait;

        turns += thread->turns;
        if (wait->kind == NT_WAIT_TRANSFER && wait->descriptors[0].is_write)
            writers_turns += thread->turns;
        add_flags(outside, number,
                  (thread->is_running ? NT_IS_RUNNING : 0) |
                      (thread->is_stopped ? NT_IS_STOPPED : 0) |
                      (wait->is_timed ? NT_IS_TIMED : 0));
        if (!thread->is_stopped)
            add_edge(outside, number,
                     count == 1 || depends_on_others(outside, pid, wait)
                         ? wait_node(outside, pid, thread->id, wait)
                         : NT_NO_NODE);
    }
    outside->inspection->nodes[number].count = writers_turns ? writers_turns : turns;
    if (writers_turns)
        outside->inspection->nodes[number].flags &= ~(unsigned)NT_IS_RUNNING;
    free(threads);
}

static uint32_t process_node(nt_outside *outside, uv_pid_t pid)
{
    bool is_inspected = pid == outside->pid;
    const char *known = is_inspected ? outside->inspection->name : NULL;
    char *name = known ? nt_strdup(known) : nt_process_short_name(pid);
    nt_node node = {NT_NODE_PROCESS, .id = (uint64_t)pid, .label = name};
    uint32_t number;

    if (find_or_add(outside, node, (identity){0}, &number) && !is_inspected) {
        if (++outside->shown <= MOST_PROCESSES)
            add_threads(outside, number, pid);
        else
            add_flags(outside, number, NT_IS_TIMED);
    }
    free(name);
    return number;
}

uint32_t nt_outside_of_thread(nt_outside *outside, const nt_thread_view *thread)
{
    return wait_node(outside, outside->pid, thread->id, &thread->wait);
}

uint32_t nt_outside_of_descriptor(nt_outside *outside, int descriptor, bool is_write)
{
    return descriptor_node(outside, outside->pid, descriptor, is_write, NULL);
}

/* The port of an accepted connection is known only as its listener's. */
uint32_t nt_outside_of_socket(nt_outside *outside, int descriptor, nt_node_kind kind)
{
    nt_node node = {kind, .id = (uint64_t)descriptor};
    nt_socket found;
    char *client = NULL;
    uint32_t number;

    if (descriptor <= 0)
        return NT_NO_NODE;
    found = nt_socket_of(outside->sockets, outside->pid, node.id);
    if (found.state == NT_SOCKET_LISTENING && kind != NT_NODE_SOCKET_ACCEPT)
        client = nt_format(NT_CLIENT_OF_PORT "%s", strrchr(found.address, ':') + 1);
    node.label = client ? client : found.address;
    find_or_add(outside, node, (identity){0}, &number);
    free(client);
    return number;
}

uint32_t nt_outside_of_named_pipe(nt_outside *outside, int descriptor, nt_node_kind kind)
{
    char *name = nt_name_of_pipe(outside->pid, descriptor);
    uint32_t number;

    find_or_add(outside, (nt_node){kind, .id = (uint64_t)descriptor, .label = name}, (identity){0},
                &number);
    free(name);
    return number;
}

nt_waitable nt_outside_waitable(const nt_outside *outside, int descriptor)
{
    return nt_waitable_of(outside->pid, descriptor);
}

uint32_t nt_outside_of_child(nt_outside *outside, uint64_t child)
{
    return child ? child_node(outside, outside->pid, child) : NT_NO_NODE;
}
