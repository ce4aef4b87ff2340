#include "ntrace/inspect/inspector.h"

#include "ntrace/base/units.h"
#include "waits/blocked.h"
#include "waits/cases.h"
#include "waits/handles.h"
#include "waits/tasks.h"

/* For a look during which no collection moves objects. */
#define PATIENCE (200 * NT_MILLISECOND)

enum {
    USUAL_LOOKS = 4,
    MOST_LOOKS = 8,
    MOST_OLD_ANCHORS = 1024,
    LAUNCH_DEPTH = 4 /* calls, from the one that waits for a child to the one that made it */
};

struct nt_inspector {
    uv_pid_t pid;
    nt_clr *clr;
    nt_thread_reader *threads;
    const nt_thread_view *views; /* of the last look, like the anchors */
    size_t count;
    nt_anchors anchors;
    uint64_t gc, epoch;
};

nt_inspector *nt_inspector_open(uv_pid_t pid, nt_error *error)
{
    nt_clr *clr = nt_clr_open(pid, error);
    nt_inspector *inspector = clr ? nt_alloc(1, sizeof(*inspector)) : NULL;

    if (inspector)
        *inspector = (nt_inspector){pid, clr, nt_thread_reader_new(pid, clr)};
    return inspector;
}

void nt_inspector_close(nt_inspector *inspector)
{
    if (!inspector)
        return;
    nt_thread_reader_free(inspector->threads);
    nt_clr_close(inspector->clr);
    free(inspector->anchors.items);
    free(inspector);
}

/* Returns whether objects stayed where they were. */
static bool look_once(nt_inspector *inspector, nt_inspection *inspection, bool is_gentle)
{
    uint64_t deadline = uv_hrtime() + PATIENCE;
    nt_clr *clr = inspector->clr;
    nt_look look = {clr, inspection, nt_outside_new(inspector->pid, inspection)};
    uint64_t gc = inspector->gc = nt_find_gc(clr), epoch;

    while ((epoch = nt_heap_epoch(clr, gc)) == 0 && uv_hrtime() < deadline)
        uv_sleep(1);
    inspector->epoch = epoch;
    inspection->time = uv_hrtime();
    inspector->views = nt_read_threads(inspector->threads, !is_gentle, &inspector->count);
    nt_clr_refresh(clr);
    nt_look_at_threads(&look, inspector->views, inspector->count);
    if (gc)
        look.heap = nt_heap_walk(clr, gc);
    if (nt_clr_is_on_windows(clr))
        nt_read_childrens_pipes(&look);
    nt_read_tasks(&look);
    nt_read_blocked_threads(&look, is_gentle);
    /* A case whose thread could not be read may still be asked about. */
    if (!(inspection->gaps & NT_LACKS_STACKS) || inspector->anchors.count > MOST_OLD_ANCHORS)
        inspector->anchors.count = 0;
    nt_read_cases(&look, &inspector->anchors);
    inspection->gaps |= !gc ? NT_LACKS_AWAITS : look.heap.is_partial ? NT_LACKS_SOME_AWAITS : 0;
    nt_outside_free(look.outside);
    nt_look_free(&look);
    return epoch && epoch == nt_heap_epoch(clr, gc);
}

int nt_inspect(nt_inspector *inspector, bool is_gentle, nt_inspection *inspection, nt_error *error)
{
    uint64_t deadline = uv_hrtime() + PATIENCE;

    /* Most looks that a collection overlaps are whole all the same. */
    for (int looks = 1; !look_once(inspector, inspection, is_gentle); looks++) {
        if (is_gentle || looks == MOST_LOOKS ||
            ((looks >= USUAL_LOOKS || uv_hrtime() > deadline) && !nt_has_loose_end(inspection))) {
            inspection->gaps |= NT_LACKS_SOME_AWAITS;
            break;
        }
        nt_inspection_free(inspection);
    }
    /* Memory that has gone reads as zeros, which would pass for a process with nothing to do. */
    if (!inspection->count || !nt_clr_is_alive(inspector->clr)) {
        nt_inspection_free(inspection);
        return nt_fail(error, NT_E_NO_SESSION, "process %d ended while it was being read",
                       (int)inspector->pid);
    }
    inspection->pid = (uint32_t)inspector->pid;
    inspection->runtime = nt_strdup(nt_clr_version(inspector->clr));
    return 0;
}

/* CreateProcess() has given the caller two handles, and then the ids of a process and a thread. */
static bool has_launched(const nt_thread_view *view, uv_pid_t child)
{
    nt_cursor stack = nt_cursor_over(view->stack.data, view->stack.length);
    uint64_t words[3] = {0};

    if (view->depth <= LAUNCH_DEPTH || view->wait.kind != NT_WAIT_FUTEX)
        return false;
    for (uint64_t at = view->frames[0].sp; at < view->frames[LAUNCH_DEPTH].sp; at += 8) {
        words[0] = words[1];
        words[1] = words[2];
        words[2] = nt_take_u64(&stack);
        if (words[0] - 1 < INT32_MAX && words[1] - 1 < INT32_MAX && words[2] >> 32 &&
            (uint32_t)words[2] == (uint32_t)child)
            return true;
    }
    return false;
}

/* A thread that has no stack left has another one launch the reporter. */
nt_crash_site nt_find_crash(nt_inspector *inspector, uv_pid_t reporter)
{
    nt_clr *clr = inspector->clr;
    const nt_thread_view *launcher = NULL, *deepest = inspector->views;
    const nt_type *thrown;
    nt_map records;
    uint64_t record;

    for (const nt_thread_view *v = inspector->views; v < inspector->views + inspector->count; v++) {
        launcher = has_launched(v, reporter) ? v : launcher;
        deepest = v->depth > deepest->depth ? v : deepest;
    }
    if (!launcher)
        return (nt_crash_site){0, ""};
    records = nt_thread_records(clr);
    record = nt_map_get(&records, launcher->id);
    nt_map_free(&records);
    if (!record)
        return (nt_crash_site){deepest->depth >= NT_RUNAWAY_DEPTH ? deepest->id : launcher->id, ""};
    thrown = nt_type_of(
        clr, nt_peek_word(clr, nt_peek_word(clr, record + nt_layout_of(clr)->thread_last_thrown)));
    /* This one was never thrown. The runtime puts it there for debuggers, on any fatal error. */
    if (!thrown || nt_type_is(clr, thrown, "System.ExecutionEngineException"))
        return (nt_crash_site){launcher->id, ""};
    return (nt_crash_site){launcher->id, nt_type_definition(clr, thrown)};
}

bool nt_case_seems_to_go_on(nt_inspector *inspector, uint64_t id)
{
    const nt_anchors *anchors = &inspector->anchors;

    for (size_t i = 0; i < anchors->count; i++)
        if (anchors->items[i].id == id)
            return nt_read_case_id(inspector->clr, anchors->items[i].anchor) == id;
    return false;
}

nt_gc_state nt_gc_state_of(nt_inspector *inspector)
{
    nt_gc_state state = nt_heap_state(inspector->clr, inspector->gc);

    return state == NT_GC_AT_REST &&
                   nt_heap_epoch(inspector->clr, inspector->gc) != inspector->epoch
               ? NT_GC_HAS_MOVED
               : state;
}
