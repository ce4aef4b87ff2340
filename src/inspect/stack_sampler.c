/*
 * A thread is stopped only if there is no other way. One that has not had a CPU since it was found
 * asleep keeps its stack. One that has called native code cannot change its managed frames, and the
 * runtime has noted where they begin. So a stop meets managed code or the runtime's own.
 */
#include "ntrace/inspect/stack_sampler.h"

#include <string.h>

#include "clr/clr.h"
#include "ntrace/base/map.h"
#include "ntrace/base/units.h"
#include "ntrace/native/exports.h"
#include "threads.h"

#define NO_FRAME \
    UINT64_MAX /* ends the chain in which the runtime notes calls out of managed code */

#define LATELY (100 * NT_MILLISECOND)

enum {
    MOST_ADDRESSES = 1 << 14,
    RECORD_SIZE = 1024, /* as far as it is needed */
    NOTE_SIZE = 64,
    LARGEST_FRAME = 16 << 20,
    ROOT_FRAMES = 100 /* which are kept of a stack that is too deep, with the innermost */
};

typedef struct {
    uint64_t id, inner_id;
    uint64_t record; /* the runtime's, or 0; it may be stale */
    uint64_t turns;
    uint64_t moved_at; /* the uv_hrtime() at which it was last found to have had more */
    bool is_asleep;    /* and its frames hold for as long as it has that many turns */
    bool was_cut, runs_managed_code;
    uint64_t *frames;
    size_t depth, capacity;
} thread;

struct nt_stack_sampler {
    uv_pid_t pid;
    nt_clr *clr; /* NULL until the runtime has been read; so are the next two */
    nt_thread_reader *reader;
    nt_thread_probe *probe;
    uint64_t code_size;
    nt_map methods; /* whether an address is in one; forgotten when code may have changed */

    thread *threads;
    size_t count;
    nt_map places;       /* a thread's id to its index + 1 */
    bool has_met_method; /* in any stack so far; under an emulator it never does */
    bool has_refreshed, has_listed_records; /* in this round */
};

bool nt_stack_sampler_suits(uv_pid_t pid)
{
    nt_error ignored;
    nt_process_memory *memory = nt_process_memory_open(pid, &ignored);
    nt_exports *exports = memory ? nt_exports_of_runtime(pid, memory) : NULL;
    bool suits = exports && nt_exports_major(exports) >= NT_OLDEST_CLR;

    nt_exports_free(exports);
    nt_process_memory_close(memory);
    return suits;
}

nt_stack_sampler *nt_stack_sampler_new(uv_pid_t pid)
{
    nt_stack_sampler *sampler = nt_alloc(1, sizeof(*sampler));

    sampler->pid = pid;
    sampler->threads = nt_alloc(0, sizeof(*sampler->threads));
    return sampler;
}

static void forget_threads(nt_stack_sampler *sampler)
{
    for (size_t i = 0; i < sampler->count; i++)
        free(sampler->threads[i].frames);
    free(sampler->threads);
    nt_map_free(&sampler->places);
}

void nt_stack_sampler_free(nt_stack_sampler *sampler)
{
    forget_threads(sampler);
    nt_map_free(&sampler->methods);
    nt_thread_probe_free(sampler->probe);
    nt_thread_reader_free(sampler->reader);
    nt_clr_close(sampler->clr);
    free(sampler);
}

static thread *thread_of(const nt_stack_sampler *sampler, uint64_t id)
{
    uint64_t place = nt_map_get(&sampler->places, id);

    return place ? &sampler->threads[place - 1] : NULL;
}

static bool has_these_threads(const nt_stack_sampler *sampler, const nt_thread_list *list)
{
    size_t same = 0;

    while (same < NT_MIN(list->count, sampler->count) &&
           sampler->threads[same].id == list->ids[same])
        same++;
    return same == NT_MAX(list->count, sampler->count);
}

static void update_threads(nt_stack_sampler *sampler, const nt_thread_list *list)
{
    thread *threads = nt_alloc(list->count, sizeof(*threads));

    for (size_t i = 0; i < list->count; i++) {
        thread *known = thread_of(sampler, list->ids[i]);

        if (known) {
            threads[i] = *known;
            *known = (thread){known->id};
        } else {
            threads[i] = (thread){list->ids[i], nt_probe_inner_id(sampler->probe, list->ids[i])};
        }
    }
    forget_threads(sampler);
    sampler->threads = threads;
    sampler->count = list->count;
    for (size_t i = 0; i < list->count; i++)
        *nt_map_at(&sampler->places, list->ids[i]) = i + 1;
}

/* Most rounds need nothing from the reader's cache. */
static nt_clr *fresh_clr(nt_stack_sampler *sampler)
{
    if (!sampler->has_refreshed)
        nt_clr_refresh(sampler->clr);
    sampler->has_refreshed = true;
    return sampler->clr;
}

/* The runtime's records of its threads. */

static void list_records(nt_stack_sampler *sampler)
{
    nt_map records = nt_thread_records(fresh_clr(sampler));

    for (thread *t = sampler->threads; t < sampler->threads + sampler->count; t++)
        t->record = nt_map_get(&records, t->inner_id);
    nt_map_free(&records);
    sampler->has_listed_records = true;
}

static uint64_t word_at(nt_cursor bytes, uint32_t offset)
{
    nt_take(&bytes, offset);
    return nt_take_u64(&bytes);
}

/* Empty unless it is the thread's. */
static nt_cursor read_record(nt_clr *clr, const thread *t, uint8_t room[RECORD_SIZE])
{
    nt_cursor record =
        nt_cursor_over(room, t->record ? nt_peek_bytes(clr, t->record, room, RECORD_SIZE) : 0);

    return word_at(record, nt_layout_of(clr)->thread_system_id) == t->inner_id
               ? record
               : nt_cursor_over(room, 0);
}

static bool has_record(nt_stack_sampler *sampler, const thread *t)
{
    uint8_t room[RECORD_SIZE];
    nt_cursor record = read_record(sampler->clr, t, room);

    if (nt_cursor_left(&record))
        return true;
    if (sampler->has_listed_records)
        return false;
    list_records(sampler);
    return t->record != 0;
}

/* Notes of other kinds lack a pair of pointers that lie around them in the stack. */
static bool read_native_call(nt_clr *clr, uint64_t address, nt_live_thread *state)
{
    const nt_clr_layout *at = nt_layout_of(clr);
    uint8_t room[NOTE_SIZE];
    nt_cursor note = nt_cursor_over(room, nt_peek_bytes(clr, address, room, sizeof(room)));
    uint64_t sp = word_at(note, at->native_call_sp), fp = word_at(note, at->native_call_fp);

    if (address - sp > LARGEST_FRAME || fp - sp > LARGEST_FRAME ||
        !word_at(note, at->native_call_return))
        return false;
    state->registers[nt_stack_pointer(state->machine)] = sp;
    state->registers[nt_frame_pointer(state->machine)] = fp;
    state->registers[NT_REGISTER_PC] = word_at(note, at->native_call_return);
    return true;
}

/* An nt_approach_chooser. */
static nt_approach choose_approach(void *context, nt_live_thread *state)
{
    const nt_stack_sampler *sampler = context;
    const nt_clr_layout *at = nt_layout_of(sampler->clr);
    thread *t = thread_of(sampler, state->id);
    uint8_t room[RECORD_SIZE];
    nt_cursor record = read_record(sampler->clr, t, room);
    uint64_t note = word_at(record, at->thread_frame);

    t->runs_managed_code = (uint32_t)word_at(record, at->thread_is_cooperative) != 0;
    if (!t->runs_managed_code && (!note || note == NO_FRAME))
        return NT_LEAVE_OUT;
    if (!t->runs_managed_code && read_native_call(sampler->clr, note, state))
        return NT_COPY_AS_IT_RUNS;
    return NT_STOP;
}

/* Stacks. */

/* Code that is in no library may also be a stub, which the runtime's own samples leave out. */
static bool is_method(nt_stack_sampler *sampler, uint64_t address)
{
    if (!nt_map_find(&sampler->methods, address))
        *nt_map_at(&sampler->methods, address) = nt_is_method_code(fresh_clr(sampler), address);
    return nt_map_get(&sampler->methods, address);
}

static void keep_managed_frames(nt_stack_sampler *sampler, thread *t, const nt_thread_view *view)
{
    t->depth = 0;
    for (size_t i = 0; i < view->depth; i++) {
        const nt_code_frame *code = &view->frames[i].code;

        if (code->function || !is_method(sampler, code->address - (i > 0)))
            continue;
        if (t->depth == NT_DEEPEST_STACK && i + ROOT_FRAMES < view->depth)
            continue;
        if (t->depth == NT_DEEPEST_STACK)
            t->depth -= ROOT_FRAMES;
        /* A method that has called the runtime runs its call, not what comes after. */
        NT_GROW(t->frames, t->depth + 1, t->capacity);
        t->frames[t->depth] = code->address - (t->runs_managed_code && !t->depth && i);
        t->depth++;
    }
}

/* A stack that is cut may have been copied by a stale survey, so it gets a second chance. */
static void take_stack(nt_stack_sampler *sampler, nt_live_thread *state)
{
    thread *t = thread_of(sampler, state->id);
    nt_thread_view view = {0};

    t->runs_managed_code &= state->is_running;
    nt_unwind_thread(sampler->reader, state, &view);
    keep_managed_frames(sampler, t, &view);
    if ((t->turns && t->turns != state->turns) || state->is_running)
        t->moved_at = uv_hrtime();
    t->turns = state->turns;
    t->is_asleep = !state->is_running && (!view.is_cut || t->was_cut);
    t->was_cut = view.is_cut;
    free(view.frames);
    nt_buf_free(&view.stack);
}

/*
 * False if the thread needs no new stack. A managed one that has moved lately is left to the tracer
 * even if it sleeps. To look at it twice would miss short runs, which must last for both looks.
 */
static bool visit_thread(nt_stack_sampler *sampler, thread *t, nt_live_thread *state)
{
    bool is_busy = t->depth && t->moved_at && uv_hrtime() - t->moved_at < LATELY;
    bool is_managed = t->depth > 0;

    if (t->is_asleep && !is_busy && nt_probe_turns(sampler->probe, t->id) == t->turns)
        return false;
    t->is_asleep = t->runs_managed_code = false;
    t->depth = 0;
    *state = (nt_live_thread){t->id, .is_running = true};
    if ((is_managed && has_record(sampler, t)) || nt_probe_sleeper(sampler->probe, state) ||
        has_record(sampler, t))
        return true;
    nt_buf_free(&state->stack);
    return false;
}

static bool read_threads(nt_stack_sampler *sampler)
{
    nt_live_thread *states = nt_realloc(NULL, sampler->count + 1, sizeof(*states));
    size_t count = 0;
    bool has_all;

    for (size_t i = 0; i < sampler->count; i++)
        count += visit_thread(sampler, &sampler->threads[i], &states[count]);
    has_all = nt_probe_runners(sampler->probe, states, count, choose_approach, sampler);
    for (size_t i = 0; i < count; i++)
        take_stack(sampler, &states[i]);
    free(states);
    return has_all;
}

static bool open_process(nt_stack_sampler *sampler)
{
    nt_error ignored;

    sampler->clr = nt_clr_open(sampler->pid, &ignored);
    if (!sampler->clr)
        return false;
    sampler->reader = nt_thread_reader_new(sampler->pid, sampler->clr);
    sampler->probe = nt_thread_reader_probe(sampler->reader);
    return true;
}

bool nt_sample_stacks(nt_stack_sampler *sampler, nt_stack_sample_visitor *visit, void *context)
{
    nt_thread_list list;
    bool has_all;

    if (!sampler->clr && !open_process(sampler))
        return false;
    sampler->has_refreshed = sampler->has_listed_records = false;
    list = nt_probe_begin(sampler->probe);
    nt_begin_unwinding(sampler->reader, list.code_size != sampler->code_size);
    if (list.code_size != sampler->code_size || sampler->methods.count > MOST_ADDRESSES)
        nt_map_free(&sampler->methods);
    sampler->code_size = list.code_size;
    if (!has_these_threads(sampler, &list))
        update_threads(sampler, &list);
    has_all = read_threads(sampler);
    for (const thread *t = sampler->threads; t < sampler->threads + sampler->count; t++) {
        if (t->depth)
            visit(context, &(nt_stack_sample){t->inner_id, t->frames, (uint32_t)t->depth,
                                              t->runs_managed_code});
        sampler->has_met_method |= t->depth > 0;
    }
    return has_all && list.count && sampler->has_met_method;
}
