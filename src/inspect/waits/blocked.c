#include "blocked.h"

#include <string.h>

#include "handles.h"
#include "ntrace/base/text.h"

/* The innermost call of a thread whose brief name ends so. */
static size_t find_call(const nt_look *look, const nt_seen_thread *thread, const char *ending)
{
    for (size_t i = 0; i < thread->view->depth; i++) {
        const nt_function *function = nt_function_in(look, thread, i);

        if (function && nt_has_suffix(function->brief, ending))
            return i;
    }
    return NT_NO_CALL;
}

/* There is at most one of each of these kinds, so it is kept under the kind itself. */
static uint32_t only_node(nt_look *look, nt_node_kind kind, uint32_t target)
{
    return nt_node_at(look, kind, (nt_node){kind}, target);
}

static uint32_t own_node(nt_blocked *self, nt_node node, uint32_t target)
{
    uint32_t number;

    node.id = self->thread->view->id;
    number = nt_node_add(self->look->inspection, node);
    nt_edge_add(self->look->inspection, number, target);
    return number;
}

static uint32_t read_sleep(nt_blocked *self)
{
    const nt_seen_thread *thread = self->thread;

    if (find_call(self->look, thread, "!SqliteDataReader.NextResult") == self->last + 1) {
        self->last++;
        return nt_read_sqlite(self);
    }
    /* One that has woken during a suspension waits for that, without a limit. */
    return own_node(self,
                    thread->view->wait.is_timed ||
                            nt_known_node(self->look, NT_NODE_SUSPENSION) != NT_NO_NODE
                        ? (nt_node){NT_NODE_TIMER, NT_IS_TIMED}
                        : (nt_node){NT_NODE_FOREVER},
                    NT_NO_NODE);
}

/* Which of them are set is known only to the runtime's native code. */
static uint32_t read_handles(nt_blocked *self)
{
    return own_node(self, (nt_node){NT_NODE_ANY, NT_IS_NEEDS_ONE, .label = "WaitAny or WaitAll"},
                    NT_NO_NODE);
}

static uint32_t read_taking(nt_blocked *self)
{
    return own_node(self, (nt_node){NT_NODE_CHANNEL_READ, .label = "BlockingCollection"},
                    NT_NO_NODE);
}

static uint32_t read_adding(nt_blocked *self)
{
    return own_node(self, (nt_node){NT_NODE_CHANNEL_WRITE, .label = "BlockingCollection"},
                    NT_NO_NODE);
}

static uint32_t read_f_sharp(nt_blocked *self)
{
    return own_node(self,
                    (nt_node){NT_NODE_PROMISE, .label = "F# async, whose steps cannot be followed"},
                    NT_NO_NODE);
}

static uint32_t read_pulse(nt_blocked *self)
{
    return own_node(self, (nt_node){NT_NODE_PULSE}, NT_NO_NODE);
}

static uint64_t judge_thread(void *context, uint64_t word)
{
    const nt_blocked *self = context;
    const nt_seen_thread *thread = nt_find_thread(self->look, NT_BY_ADDRESS, word);

    return thread && thread != self->thread ? thread->node + 1 : 0;
}

static uint32_t read_join(nt_blocked *self)
{
    uint64_t number = nt_find_in_calls(self->thread, 0, self->last, judge_thread, self);

    return number ? own_node(self, (nt_node){NT_NODE_JOIN}, (uint32_t)number - 1) : NT_NO_NODE;
}

static uint32_t finalizer_node(const nt_look *look)
{
    const nt_seen_thread *finalizer =
        nt_find_thread(look, NT_BY_ADDRESS, nt_variable(look->clr, NT_FINALIZER_THREAD));

    return finalizer ? finalizer->node : NT_NO_NODE;
}

static uint32_t read_finalizers(nt_blocked *self)
{
    return only_node(self->look, NT_NODE_FINALIZERS, finalizer_node(self->look));
}

/* The handlers run on the finalizer thread. */
static uint32_t read_exit(nt_blocked *self)
{
    uint32_t finalizer = finalizer_node(self->look);

    return finalizer == self->thread->node
               ? NT_NO_NODE
               : only_node(self->look, NT_NODE_EXIT_HANDLERS, finalizer);
}

/* Main has returned, and its thread waits in the runtime. */
static uint32_t read_end_of_main(nt_blocked *self)
{
    nt_look *look = self->look;
    uint32_t node = NT_NO_NODE;

    if (find_call(look, self->thread, "!coreclr_shutdown_2") != NT_NO_CALL)
        return read_exit(self);
    if (find_call(look, self->thread, "!coreclr_execute_assembly") == NT_NO_CALL)
        return node;
    for (size_t i = 0; i < look->thread_count; i++) {
        uint32_t other = look->threads[i].node;
        unsigned flags = look->inspection->nodes[other].flags;

        if (flags & NT_IS_MANAGED && !(flags & (NT_IS_BACKGROUND | NT_IS_MAIN))) {
            node = only_node(look, NT_NODE_FOREGROUND, NT_NO_NODE);
            nt_edge_add(look->inspection, node, other);
        }
    }
    return node;
}

static uint32_t read_collection(nt_blocked *self)
{
    return nt_known_node(self->look, NT_NODE_SUSPENSION);
}

static void add_type_starts(nt_look *look, nt_map *starts)
{
    for (const nt_seen_thread *thread = look->threads; thread < look->threads + look->thread_count;
         thread++) {
        for (size_t i = 0; i < thread->view->depth; i++) {
            const nt_function *function = nt_function_in(look, thread, i);
            const nt_type *type =
                function && nt_has_suffix(function->brief, "..cctor")
                    ? nt_type_of_code(look->clr, thread->view->frames[i].code.address - (i > 0))
                    : NULL;

            if (type)
                *nt_map_at(starts, type->table) = thread->node + 1;
        }
    }
}

static uint64_t judge_type(void *context, uint64_t word)
{
    const nt_blocked *self = context;
    uint64_t runner = nt_map_get(&self->type_starts, word);

    return runner && runner != self->thread->node + 1 ? word : 0;
}

static uint32_t read_type_start(nt_blocked *self)
{
    nt_look *look = self->look;
    uint64_t table = nt_find_in_calls(self->thread, 0, self->last, judge_type, self);

    if (!table)
        return NT_NO_NODE;
    /* It never gives up, though on Windows it may wake now and then. */
    look->inspection->nodes[self->thread->node].flags &= ~(unsigned)NT_IS_TIMED;
    return nt_node_at(look, table,
                      (nt_node){NT_NODE_TYPE_START,
                                .label = nt_type_label(look->clr, nt_type_at(look->clr, table))},
                      (uint32_t)nt_map_get(&self->type_starts, table) - 1);
}

/* By how the brief name of a call starts. Where one wait is built on another, the outer counts. */
static const struct {
    const char *start;
    nt_wait_reader *read;
} waits[] = {
    {"Barrier.", nt_read_countdown},
    {"BlockingCollection.TryAddWithNoTime", read_adding},
    {"BlockingCollection.TryTakeWithNoTime", read_taking},
    {"Condition.Wait", read_pulse},
    {"CountdownEvent.Wait", nt_read_countdown},
    {"Environment.Exit", read_exit},
    {"Environment._Exit", read_exit},
    {"FSharpAsync.RunSynchronously", read_f_sharp},
    {"GC.Collect", read_collection},
    {"GC._Collect", read_collection},
    {"GC.WaitForPendingFinalizers", read_finalizers},
    {"GC._WaitForPendingFinalizers", read_finalizers},
    {"InitHelpers.", read_type_start},
    {"Lock.", nt_read_lock},
    {"ManualResetEventSlim.Wait", nt_read_slim_event},
    {"Monitor.Enter", nt_read_monitor},
    {"Monitor.TryEnter", nt_read_monitor},
    {"Monitor.Wait", read_pulse},
    {"ProcessWaitState.WaitForExit", nt_read_child},
    {"ReaderWriterLock.", nt_read_old_read_write_lock},
    {"ReaderWriterLockSlim.", nt_read_read_write_lock},
    {"SemaphoreSlim.Wait", nt_read_semaphore},
    {"SocketAsyncContext.PerformSyncOperation", nt_read_socket_call},
    {"Thread.Join", read_join},
    {"Thread.Sleep", read_sleep},
    {"WaitHandle.WaitMultiple", read_handles},
    {"WaitHandle.WaitOne", nt_read_wait_handle},
};

static nt_wait_reader *reader_of(const nt_function *function)
{
    for (size_t i = 0; function && i < NT_COUNT(waits); i++)
        if (*function->brief == *waits[i].start && nt_skip_prefix(function->brief, waits[i].start))
            return waits[i].read;
    return NULL;
}

/* How many of the innermost calls can be part of a wait: the framework's, up to a callback. */
static size_t waiting_depth(const nt_look *look, const nt_seen_thread *thread)
{
    size_t depth = 0;

    for (; depth < thread->view->depth; depth++) {
        const nt_function *function = nt_function_in(look, thread, depth);

        if (function && (function->origin > NT_ORIGIN_FRAMEWORK || nt_is_state_machine(function) ||
                         function->roles & (NT_ROLE_RUNS_TASK | NT_ROLE_THREAD) ||
                         nt_has_suffix(function->brief, "..cctor")))
            break;
    }
    return depth;
}

/* Finds the outermost run of calls that name a kind of wait. NULL if there is none. */
static nt_wait_reader *find_wait(nt_blocked *self)
{
    nt_wait_reader *read = NULL;

    self->last = waiting_depth(self->look, self->thread);
    while (self->last && !read)
        read = reader_of(nt_function_in(self->look, self->thread, --self->last));
    self->first = self->last;
    while (self->first &&
           reader_of(nt_function_in(self->look, self->thread, self->first - 1)) == read)
        self->first--;
    return read;
}

/* Before .NET 10, a method can enter the runtime and block there with no managed call between. */
static uint32_t read_within_runtime(nt_blocked *self)
{
    const nt_thread_view *view = self->thread->view;
    size_t depth = 0;
    uint32_t node;

    while (depth < view->depth && view->frames[depth].code.function)
        depth++;
    if (!depth || !self->thread->record)
        return NT_NO_NODE;
    self->first = 0;
    self->last = depth - 1;
    if (depth == view->depth)
        return view->is_main ? read_end_of_main(self) : NT_NO_NODE;
    node = nt_clr_major(self->look->clr) < 10 ? nt_read_monitor(self) : NT_NO_NODE;
    return node != NT_NO_NODE ? node : read_type_start(self);
}

/* The runtime's own waits and sleeps are of these kinds. */
static bool is_parked(const nt_look *look, const nt_thread_view *view)
{
    return view->wait.kind == NT_WAIT_FUTEX ||
           (view->wait.kind == NT_WAIT_SLEEP && nt_clr_is_on_windows(look->clr));
}

static uint32_t read_call_on_windows(nt_blocked *self)
{
    size_t depth =
        nt_clr_is_on_windows(self->look->clr) ? waiting_depth(self->look, self->thread) : 0;

    if (!depth)
        return NT_NO_NODE;
    self->last = depth - 1;
    return nt_read_transfer(self);
}

static uint32_t read_wait(nt_blocked *self)
{
    const nt_thread_view *view = self->thread->view;
    nt_look *look = self->look;
    nt_wait_reader *read = is_parked(look, view) || view->is_stopped ? find_wait(self) : NULL;
    uint32_t node = read ? read(self) : read_call_on_windows(self);

    if (!read && node == NT_NO_NODE)
        node = view->wait.kind == NT_WAIT_FUTEX ? read_within_runtime(self)
                                                : nt_outside_of_thread(look->outside, view);
    if (node == NT_NO_NODE && view->mutex_holder)
        node = nt_node_at(look, view->wait.address, (nt_node){NT_NODE_NATIVE_LOCK},
                          nt_node_of_holder(look, NT_BY_SYSTEM_ID, view->mutex_holder));
    return node;
}

/*
 * The thread that suspends the runtime holds the lock of the list of threads. The runtime also
 * notes which it is, unless it is one of server GC's, of which it keeps no record.
 */
static const nt_seen_thread *find_suspender(const nt_look *look)
{
    nt_clr *clr = look->clr;
    uint64_t lock = nt_variable(clr, NT_THREAD_STORE) + nt_layout_of(clr)->store_first_thread +
                    nt_layout_of(clr)->first_to_lock_holder;
    const nt_seen_thread *holder = nt_find_thread(look, NT_BY_SYSTEM_ID, nt_peek(clr, lock, 4));

    if (holder && !holder->record && nt_skip_prefix(holder->view->name, ".NET Server GC"))
        return holder;
    return nt_find_thread(look, NT_BY_ADDRESS, nt_variable(clr, NT_SUSPENDING_THREAD));
}

static void add_suspension(nt_look *look, const nt_seen_thread *suspender)
{
    for (size_t i = 0; suspender && i < look->thread_count; i++)
        if (look->threads[i].is_cooperative && &look->threads[i] != suspender)
            nt_edge_add(look->inspection, only_node(look, NT_NODE_SUSPENSION, NT_NO_NODE),
                        look->threads[i].node);
}

static uint64_t judge_watcher(void *clr, uint64_t word)
{
    return nt_object_is(clr, word, "System.IO.FileSystemWatcher") ? word : 0;
}

/* On Linux, a watcher begins with a walk of its whole tree. */
static uint32_t read_watcher(nt_blocked *self)
{
    nt_clr *clr = self->look->clr;
    size_t call = find_call(self->look, self->thread, "FileSystemWatcher.StartRaisingEvents");
    uint64_t watcher =
        call == NT_NO_CALL ? 0 : nt_find_in_calls(self->thread, 0, call, judge_watcher, clr);
    nt_buf path = {0};
    uint32_t node;

    nt_buf_add_managed_name(&path, clr, nt_read_field(clr, watcher, "_directory"));
    node = path.length ? own_node(self, (nt_node){NT_NODE_FILE, NT_IS_TIMED, .label = path.data},
                                  NT_NO_NODE)
                       : NT_NO_NODE;
    nt_buf_free(&path);
    return node;
}

static bool has_own_code(const nt_look *look, const nt_seen_thread *thread)
{
    for (size_t i = 0; i < thread->view->depth; i++)
        if (nt_function_in(look, thread, i) &&
            nt_function_in(look, thread, i)->origin > NT_ORIGIN_FRAMEWORK)
            return true;
    return false;
}

void nt_read_blocked_threads(nt_look *look, bool is_brief)
{
    const nt_seen_thread *suspender = find_suspender(look);
    nt_blocked self = {look};

    add_suspension(look, suspender);
    add_type_starts(look, &self.type_starts);
    for (size_t i = 0; i < look->thread_count; i++) {
        uint32_t folder;

        self.thread = &look->threads[i];
        folder = read_watcher(&self);
        if (folder != NT_NO_NODE)
            nt_edge_add(look->inspection, self.thread->node, folder);
        else if (self.thread == suspender)
            nt_edge_add(look->inspection, suspender->node, read_collection(&self));
        else if (!self.thread->view->is_running &&
                 (!is_brief || is_parked(look, self.thread->view) ||
                  has_own_code(look, self.thread)))
            nt_edge_add(look->inspection, self.thread->node, read_wait(&self));
    }
    nt_map_free(&self.lock_users);
    nt_map_free(&self.witnessed);
    nt_map_free(&self.type_starts);
}
