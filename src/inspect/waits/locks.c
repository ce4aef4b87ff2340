#include "locks.h"

#include <string.h>

#define THREADING "System.Threading."

enum {
    WORD_SIZE = 8,
    MOST_SYNC_BLOCKS = 1 << 18,
    MOST_READ_LOCKS = 1024, /* that one thread has held at once */

    SYNC_ENTRY_SIZE = 16, /* a block, then its object */
    SYNC_INDEX_BITS = 0x3FFFFFF,

    /* Up to .NET 10, a sync block begins with its monitor. */
    MONITOR_STATE = 0,
    MONITOR_OWN_HOLDER = 8, /* its record, or on .NET 10 its managed id */
    MONITOR_HOLDER = 16,
    MONITOR_INDEX = 28,
    MONITOR_ONE_WAITER = 1 << 6,

    WAIT_LIST_REACH = 160 /* bytes from a thread's futex, within which its list of waits begins */
};

static uint64_t field(const nt_blocked *self, uint64_t object, const char *path)
{
    return nt_read_field(self->look->clr, object, path);
}

/*
 * A stack has stale words, and after a compaction those lead to old copies of objects. So an object
 * counts only if the heap has it, and the stack has its `witness`: a private part of it, on which
 * the thread really sleeps.
 */
typedef struct {
    nt_blocked *self;
    const char *type;
    const char *const *witnesses; /* paths of fields, closed by NULL */
    uint64_t wanted;
} object_search;

/* A part can belong to one object of each type. The key for no part says that all are listed. */
static uint64_t key_of_witness(const object_search *search, uint64_t witness)
{
    return witness + (uintptr_t)search->type * UINT64_C(0x9E3779B97F4A7C15);
}

static void list_witnesses(const object_search *search)
{
    nt_blocked *self = search->self;
    nt_addresses all = {0};

    if (!nt_map_find(&self->witnessed, key_of_witness(search, 0)))
        nt_heap_instances(&self->look->heap, self->look->clr, search->type, &all);
    nt_map_at(&self->witnessed, key_of_witness(search, 0));
    for (size_t i = 0; i < all.count; i++)
        for (const char *const *path = search->witnesses; *path; path++)
            *nt_map_at(&self->witnessed, key_of_witness(search, field(self, all.items[i], *path))) =
                all.items[i];
    free(all.items);
}

static uint64_t judge_witness(void *context, uint64_t word)
{
    const object_search *search = context;
    uint64_t object = nt_map_get(&search->self->witnessed, key_of_witness(search, word));

    return !search->wanted || object == search->wanted ? object : 0;
}

static uint64_t judge_object(void *context, uint64_t word)
{
    object_search search = *(object_search *)context;
    const nt_blocked *self = search.self;

    search.wanted = word;
    return nt_object_is(self->look->clr, word, search.type)
               ? nt_find_in_calls(self->thread, 0, self->last, judge_witness, &search)
               : 0;
}

/* Optimized code may have kept only the witness. */
static uint64_t find_object(nt_blocked *self, const char *type, const char *const *witnesses)
{
    object_search search = {self, type, witnesses};
    uint64_t object;

    list_witnesses(&search);
    object = nt_find_in_calls(self->thread, self->first, self->last, judge_object, &search);
    return object ? object : nt_find_in_calls(self->thread, 0, self->last, judge_witness, &search);
}

#define WITNESSES(...) ((const char *const[]){__VA_ARGS__, NULL})

/* NT_NO_NODE if no object was found. */
static uint32_t node_of(nt_blocked *self, uint64_t object, nt_node node, uint32_t holder)
{
    if (!object)
        return NT_NO_NODE;
    node.label = node.label ? node.label : nt_object_label(self->look->clr, object);
    return nt_node_at(self->look, object, node, holder);
}

static uint64_t sync_entry(nt_clr *clr, uint64_t index)
{
    return nt_variable(clr, NT_SYNC_TABLE) + index * SYNC_ENTRY_SIZE;
}

static uint64_t sync_entry_of(nt_clr *clr, uint64_t block)
{
    return sync_entry(clr, nt_peek(clr, block + MONITOR_INDEX, 4) & SYNC_INDEX_BITS);
}

static uint64_t judge_monitor(void *context, uint64_t word)
{
    const nt_blocked *self = context;
    nt_clr *clr = self->look->clr;

    return word % WORD_SIZE == 0 && nt_peek(clr, word + MONITOR_STATE, 4) >= MONITOR_ONE_WAITER &&
                   nt_peek_word(clr, sync_entry_of(clr, word)) == word &&
                   nt_peek_word(clr, word + MONITOR_HOLDER) != self->thread->view->id
               ? word
               : 0;
}

/* The system's id is missing if the holder had ended before the monitor got its sync block. */
static uint32_t holder_of_monitor(nt_look *look, uint64_t block)
{
    uint64_t id = nt_peek_word(look->clr, block + MONITOR_HOLDER);
    bool is_by_id = nt_clr_major(look->clr) == 10;

    if (id)
        return nt_node_of_holder(look, NT_BY_SYSTEM_ID, id);
    return nt_node_of_holder(
        look, is_by_id ? NT_BY_MANAGED_ID : NT_BY_ADDRESS,
        nt_peek(look->clr, block + MONITOR_OWN_HOLDER, is_by_id ? 4 : WORD_SIZE));
}

/* A thread sleeps only on a monitor that has a sync block, so thin locks need no reading. */
uint32_t nt_read_monitor(nt_blocked *self)
{
    nt_clr *clr = self->look->clr;
    uint64_t block, object;

    if (nt_clr_major(clr) > 10) {
        self->first = 0;
        return nt_read_lock(self);
    }
    block = nt_find_in_calls(self->thread, 0, self->last, judge_monitor, self);
    if (!block)
        return NT_NO_NODE;
    object = nt_peek_word(clr, sync_entry_of(clr, block) + WORD_SIZE);
    return nt_node_at(self->look, block,
                      (nt_node){NT_NODE_MONITOR, .label = nt_object_label(clr, object)},
                      holder_of_monitor(self->look, block));
}

/* From .NET 11, a sync block begins with a handle to a Lock. */
static uint64_t user_of_lock(nt_blocked *self, uint64_t lock)
{
    nt_clr *clr = self->look->clr;
    uint64_t count =
        nt_clr_major(clr) < 11 || self->lock_users.count
            ? 0
            : nt_peek(clr, nt_variable(clr, NT_SYNC_CACHE) + nt_layout_of(clr)->sync_block_count,
                      4);

    for (uint64_t index = 1; index < NT_MIN(count, MOST_SYNC_BLOCKS); index++) {
        uint64_t entry = sync_entry(clr, index),
                 handle = nt_peek_word(clr, nt_peek_word(clr, entry));

        *nt_map_at(&self->lock_users, nt_peek_word(clr, handle)) =
            nt_peek_word(clr, entry + WORD_SIZE);
    }
    return lock ? nt_map_get(&self->lock_users, lock) : 0;
}

uint32_t nt_read_lock(nt_blocked *self)
{
    nt_look *look = self->look;
    uint64_t lock =
        find_object(self, THREADING "Lock",
                    WITNESSES("_waitEvent._waitHandle", "_waitEventOrCondition._waitHandle",
                              "_waitEventOrCondition._waitEvent._waitHandle"));
    uint64_t user = user_of_lock(self, lock);
    nt_thread_key key = nt_clr_major(look->clr) < 11 ? NT_BY_SYSTEM_ID : NT_BY_MANAGED_ID;

    return node_of(
        self, lock,
        (nt_node){user ? NT_NODE_MONITOR : NT_NODE_LOCK, .label = nt_object_label(look->clr, user)},
        nt_node_of_holder(look, key, field(self, lock, "_owningThreadId")));
}

/* The lock only counts its readers. Each thread keeps a list of the locks that it reads under. */
static bool is_reader(nt_blocked *self, const nt_seen_thread *thread, uint64_t lock_id)
{
    nt_addresses statics = {0};
    bool reads = false;

    nt_thread_statics(self->look->clr, thread->record, &statics);
    for (size_t i = 0; i < statics.count; i++) {
        uint64_t entry = statics.items[i];

        if (!nt_object_is(self->look->clr, entry, THREADING "ReaderWriterCount"))
            continue;
        for (int k = 0; entry && k < MOST_READ_LOCKS; k++, entry = field(self, entry, "next"))
            reads |= field(self, entry, "lockID") == lock_id && field(self, entry, "readercount");
    }
    free(statics.items);
    return reads;
}

static uint32_t holder_in(nt_blocked *self, uint64_t lock, const char *name)
{
    int32_t id = (int32_t)field(self, lock, name);

    return nt_node_of_holder(self->look, NT_BY_MANAGED_ID, id > 0 ? (uint64_t)id : 0);
}

/*
 * A writer is in everyone's way. Without one, the others are in the way of a thread that would
 * write, and so also of the readers who must let that thread go first.
 */
uint32_t nt_read_read_write_lock(nt_blocked *self)
{
    nt_look *look = self->look;
    uint64_t lock =
        find_object(self, THREADING "ReaderWriterLockSlim",
                    WITNESSES("_readEvent._waitHandle", "_writeEvent._waitHandle",
                              "_upgradeEvent._waitHandle", "_waitUpgradeEvent._waitHandle"));
    uint32_t writer = holder_in(self, lock, "_writeLockOwnerId");
    uint32_t upgrader = holder_in(self, lock, "_upgradeLockOwnerId"), node;
    bool is_upgrader = upgrader == self->thread->node;
    bool would_upgrade =
        strstr(nt_function_in(look, self->thread, self->last)->brief, "Upgradeable");
    uint64_t key = lock + (is_upgrader ? 1 : would_upgrade ? 2 : 0);
    uint64_t readers = field(self, lock, "_owners") & 0xFFFFFFF;

    if (!lock || nt_known_node(look, key) != NT_NO_NODE)
        return nt_known_node(look, key);
    node = node_of(self, key,
                   (nt_node){NT_NODE_READ_WRITE_LOCK, 0, lock, readers, "ReaderWriterLockSlim"},
                   writer != NT_NO_NODE || is_upgrader ? writer : upgrader);
    if (writer != NT_NO_NODE || (would_upgrade && upgrader != NT_NO_NODE))
        return node;
    for (size_t i = 0; i < look->thread_count; i++)
        if (look->threads[i].node != upgrader &&
            is_reader(self, &look->threads[i], field(self, lock, "_lockID")))
            nt_edge_add(look->inspection, node, look->threads[i].node);
    return node;
}

uint32_t nt_read_old_read_write_lock(nt_blocked *self)
{
    uint64_t lock = find_object(self, THREADING "ReaderWriterLock",
                                WITNESSES("_readerEvent.m_lock", "_writerEvent._waitHandle"));

    return node_of(self, lock, (nt_node){NT_NODE_READ_WRITE_LOCK},
                   holder_in(self, lock, "_writerID"));
}

uint32_t nt_read_semaphore(nt_blocked *self)
{
    uint64_t semaphore =
        find_object(self, THREADING "SemaphoreSlim", WITNESSES("m_lockObjAndDisposed"));

    if (field(self, semaphore, "m_currentCount"))
        return NT_NO_NODE;
    return node_of(self, semaphore, (nt_node){NT_NODE_SEMAPHORE}, NT_NO_NODE);
}

/* One on which a thread waits for tasks already has their node, unless they have just ended. */
uint32_t nt_read_slim_event(nt_blocked *self)
{
    uint64_t event = find_object(self, THREADING "ManualResetEventSlim", WITNESSES("m_lock"));
    nt_clr *clr = self->look->clr;

    if (nt_object_is(clr, event, THREADING "Tasks.Task+SetOnInvokeMres") ||
        nt_object_is(clr, event, THREADING "Tasks.Task+SetOnCountdownMres"))
        return nt_known_node(self->look, event);
    return node_of(self, event, (nt_node){NT_NODE_EVENT}, NT_NO_NODE);
}

uint32_t nt_read_countdown(nt_blocked *self)
{
    uint64_t event = find_object(self, THREADING "CountdownEvent", WITNESSES("_event.m_lock"));
    uint64_t barrier =
        find_object(self, THREADING "Barrier", WITNESSES("_oddEvent.m_lock", "_evenEvent.m_lock"));
    uint64_t both = field(self, barrier, "_currentTotalCount"); /* those there, and all */
    uint64_t count = event ? field(self, event, "_currentCount") : (both - (both >> 16)) & 0x7FFF;

    return node_of(self, event ? event : barrier, (nt_node){NT_NODE_EVENT, .count = count},
                   NT_NO_NODE);
}

/* Beside the condition that a thread sleeps on is its list of waits, which leads to the holder. */
static uint64_t judge_condition(void *context, uint64_t word)
{
    const nt_blocked *self = context;
    nt_clr *clr = self->look->clr;

    for (uint64_t at = 0; at < WAIT_LIST_REACH; at += WORD_SIZE) {
        uint64_t wait = nt_peek_word(clr, word + at);
        uint64_t mutex = nt_peek_word(clr, wait + nt_layout_of(clr)->wait_object);
        uint64_t holder = nt_peek(clr, mutex + nt_layout_of(clr)->waited_holder, 4);

        if (nt_find_thread(self->look, NT_BY_SYSTEM_ID, holder) &&
            nt_peek(clr, wait + nt_layout_of(clr)->wait_thread, 4) == self->thread->view->id)
            return holder;
    }
    return 0;
}

static nt_waitable waitable_of(const nt_blocked *self, uint64_t handle)
{
    return nt_outside_waitable(self->look->outside, (int)field(self, handle, "handle"));
}

/* On Unix, up to .NET 10 the runtime's native code keeps a mutex. Later, it is a managed object. */
static uint32_t holder_of_mutex(nt_blocked *self, uint64_t handle)
{
    const nt_thread_view *view = self->thread->view;
    nt_look *look = self->look;
    nt_clr *clr = look->clr;
    uint64_t holder;

    if (nt_clr_is_on_windows(clr))
        return nt_node_of_holder(look, NT_BY_SYSTEM_ID, waitable_of(self, handle).holder);
    if (view->mutex_holder) /* one that has a name */
        return nt_node_of_holder(look, NT_BY_SYSTEM_ID, view->mutex_holder);
    if (nt_clr_major(clr) > 10) {
        uint64_t mutex = nt_peek_word(clr, field(self, handle, "handle"));
        const nt_seen_thread *thread =
            nt_find_thread(look, NT_BY_ADDRESS, field(self, mutex, "_ownershipInfo._thread"));

        return thread ? thread->node : NT_NO_NODE;
    }
    /* With musl the futex is on the stack, and only the calls know of the condition. */
    holder = judge_condition(self, view->wait.address / WORD_SIZE * WORD_SIZE);
    if (!holder)
        holder = nt_find_in_calls(self->thread, 0, self->first, judge_condition, self);
    return nt_node_of_holder(look, NT_BY_SYSTEM_ID, holder);
}

uint32_t nt_read_wait_handle(nt_blocked *self)
{
    nt_clr *clr = self->look->clr;
    uint64_t handle = find_object(self, THREADING "WaitHandle", WITNESSES("_waitHandle"));
    bool is_semaphore = nt_object_is(clr, handle, THREADING "Semaphore");

    if (nt_object_is(clr, handle, "Interop+Kernel32+ProcessWaitHandle"))
        return nt_outside_of_child(
            self->look->outside,
            (uint64_t)waitable_of(self, field(self, handle, "_waitHandle")).process);
    if (nt_object_is(clr, handle, THREADING "Mutex"))
        return node_of(self, handle, (nt_node){NT_NODE_LOCK},
                       holder_of_mutex(self, field(self, handle, "_waitHandle")));
    return node_of(self, handle, (nt_node){is_semaphore ? NT_NODE_SEMAPHORE : NT_NODE_EVENT},
                   NT_NO_NODE);
}

static uint64_t judge_child(void *context, uint64_t word)
{
    const nt_blocked *self = context;

    return nt_object_is(self->look->clr, word, "System.Diagnostics.ProcessWaitState") &&
                   !field(self, word, "_exited")
               ? field(self, word, "_processId")
               : 0;
}

uint32_t nt_read_child(nt_blocked *self)
{
    uint64_t child = nt_find_in_calls(self->thread, self->first, self->last, judge_child, self);

    return child ? nt_outside_of_child(self->look->outside, child) : NT_NO_NODE;
}

/* A socket that has ever been used asynchronously blocks on an event, not in a system call. */
uint32_t nt_read_socket_call(nt_blocked *self)
{
    uint64_t call = find_object(self, "System.Net.Sockets.SocketAsyncContext+AsyncOperation",
                                WITNESSES("<Event>k__BackingField"));

    if (!call)
        return NT_NO_NODE;
    return nt_outside_of_descriptor(
        self->look->outside, (int)field(self, call, "AssociatedContext._socket.handle"),
        nt_object_is(self->look->clr, call,
                     "System.Net.Sockets.SocketAsyncContext+WriteOperation"));
}

static uint64_t judge_sqlite(void *clr, uint64_t word)
{
    return nt_object_is(clr, word, "Microsoft.Data.Sqlite.SqliteDataReader") ? word : 0;
}

/* SQLite never waits for a file's lock in the kernel. Its driver sleeps, and tries again. */
uint32_t nt_read_sqlite(nt_blocked *self)
{
    nt_clr *clr = self->look->clr;
    uint64_t reader = nt_find_in_calls(self->thread, self->last, self->last, judge_sqlite, clr);
    uint64_t connection = field(self, reader, "_command._connection");
    nt_buf path = {0};
    uint32_t node;

    nt_buf_add_managed_name(
        &path, clr,
        field(self, connection,
              "<PoolGroup>k__BackingField.<ConnectionOptions>k__BackingField._dataSource"));
    nt_buf_resize(&path, strcspn(nt_buf_text(&path), "?")); /* a URI's parameters may hold a key */
    node =
        node_of(self, connection,
                (nt_node){NT_NODE_FILE_LOCK, NT_IS_TIMED, .label = nt_buf_text(&path)}, NT_NO_NODE);
    nt_buf_free(&path);
    return node;
}
