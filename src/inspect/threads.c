#include "threads.h"

#include <string.h>

#include "ntrace/base/text.h"

enum {
    LARGEST_STACK = 64 << 20,
    ROOT_FRAME = 256
};

typedef struct {
    uint64_t start, end;
} region;

struct nt_thread_reader {
    uv_pid_t pid;
    nt_process_memory *memory; /* NULL if it is shut */
    nt_list libraries;
    nt_address_space *space;
    region *writable; /* by address; each stack lies in one */
    size_t writable_count, writable_capacity;
    bool has_surveyed_again;
    nt_thread_view *views;
    size_t count;
    nt_full_stack unwound;
};

nt_thread_reader *nt_thread_reader_new(uv_pid_t pid, nt_clr *clr)
{
    nt_thread_reader *reader = nt_alloc(1, sizeof(*reader));
    nt_error ignored;

    reader->pid = pid;
    reader->memory = nt_process_memory_open(pid, &ignored);
    nt_list_init(&reader->libraries);
    reader->space = nt_address_space_new(pid, &reader->libraries, NULL, NULL);
    nt_address_space_find_parts(reader->space, nt_find_jitted_part, clr);
    return reader;
}

static void forget_views(nt_thread_reader *reader)
{
    for (size_t i = 0; i < reader->count; i++) {
        free(reader->views[i].frames);
        nt_buf_free(&reader->views[i].stack);
    }
    free(reader->views);
}

void nt_thread_reader_free(nt_thread_reader *reader)
{
    if (!reader)
        return;
    forget_views(reader);
    nt_address_space_free(reader->space);
    nt_process_memory_close(reader->memory);
    free(reader->writable);
    free(reader);
}

static void take_mapping(void *context, const nt_mapping *mapping)
{
    nt_thread_reader *reader = context;

    if (mapping->access & NT_MAY_RUN)
        nt_address_space_map(reader->space, mapping);
    if (mapping->access & NT_MAY_WRITE)
        NT_APPEND(reader->writable, reader->writable_count, reader->writable_capacity,
                  (region){mapping->start, mapping->end});
}

static void survey(nt_thread_reader *reader)
{
    reader->writable_count = 0;
    if (reader->memory)
        nt_each_mapping(reader->pid, 0, take_mapping, reader);
}

/* A stack may be newer than the survey, or have grown since. */
static size_t room_above(void *context, uint64_t sp)
{
    const nt_thread_reader *reader = context;
    size_t at = 0;

    NT_SKIP_WHILE(at, reader->writable_count, reader->writable[at].end <= sp);
    if (at == reader->writable_count || reader->writable[at].start > sp)
        return NT_LARGEST_STACK_COPY;
    return (size_t)NT_MIN(reader->writable[at].end - sp, LARGEST_STACK);
}

/* Frames that far out have hardly changed, even if the thread has run since. */
static bool copy_more(nt_thread_reader *reader, uint64_t sp, nt_buf *copy)
{
    size_t room = room_above(reader, sp), had = copy->length;
    size_t more = NT_MIN(room - NT_MIN(had, room), 3 * had);

    if (had < NT_LARGEST_STACK_COPY || !more)
        return false;
    more = nt_process_memory_read(reader->memory, sp + had, nt_buf_reserve(copy, more), more);
    nt_buf_resize(copy, had + more);
    return more > 0;
}

/* Code may be newer than the survey. Once in each look, a stack that is cut asks for another. */
static bool survey_again(nt_thread_reader *reader)
{
    if (reader->has_surveyed_again)
        return false;
    survey(reader);
    return reader->has_surveyed_again = true;
}

/* Takes the state's copy of the stack. */
static void unwind(nt_thread_reader *reader, nt_live_thread *state, nt_thread_view *view)
{
    uint64_t sp = state->registers[nt_stack_pointer(state->machine)];
    nt_thread_context context = {state->machine};
    nt_full_stack *found = &reader->unwound;

    view->stack = state->stack;
    view->home_size = state->machine == NT_MACHINE_X64_WINDOWS ? 32 : 0;
    memcpy(context.registers, state->registers, sizeof(context.registers));
    do {
        context.stack = nt_cursor_over(view->stack.data, view->stack.length);
        nt_unwind_fully(reader->space, &context, found);
    } while (found->is_cut && found->depth && found->depth < NT_DEEPEST_FULL_STACK &&
             (copy_more(reader, sp, &view->stack) || survey_again(reader)));
    view->depth = found->depth;
    view->is_cut = found->is_cut;
    view->frames = nt_alloc(found->depth, sizeof(*view->frames));
    memcpy(view->frames, found->frames, found->depth * sizeof(*view->frames));
    if (!found->is_cut) /* what lies beyond is not the stack */
        nt_buf_resize(&view->stack,
                      (size_t)NT_MIN(view->stack.length,
                                     found->frames[found->depth - 1].sp - sp + ROOT_FRAME));
}

/* The handler of a crash has a stack of its own. What it has interrupted tells more. */
static void leave_handler(nt_thread_reader *reader, nt_machine machine, nt_thread_view *view)
{
    const nt_stack_frame *last = &view->frames[view->depth - 1];
    nt_live_thread state = {.machine = machine};
    size_t size = NT_MIN(room_above(reader, last->sp), NT_LARGEST_STACK_COPY);

    if (last->sp - view->frames[0].sp <= room_above(reader, view->frames[0].sp))
        return;
    memcpy(state.registers, last->registers, sizeof(state.registers));
    state.registers[nt_stack_pointer(machine)] = last->sp;
    state.registers[NT_REGISTER_PC] = last->code.address;
    size =
        nt_process_memory_read(reader->memory, last->sp, nt_buf_reserve(&state.stack, size), size);
    nt_buf_resize(&state.stack, size);
    free(view->frames);
    nt_buf_free(&view->stack);
    unwind(reader, &state, view);
}

nt_thread_probe *nt_thread_reader_probe(nt_thread_reader *reader)
{
    return nt_thread_probe_new(reader->pid, reader->memory, room_above, reader);
}

void nt_begin_unwinding(nt_thread_reader *reader, bool surveys)
{
    if (surveys)
        survey(reader);
    reader->has_surveyed_again = false;
}

void nt_unwind_thread(nt_thread_reader *reader, nt_live_thread *state, nt_thread_view *view)
{
    unwind(reader, state, view);
    if (view->is_cut && view->depth && state->wait.kind == NT_WAIT_CHILD) /* for createdump */
        leave_handler(reader, state->machine, view);
}

/* The C library's mutexes. */

#define HAS_WAITERS 0x80000000U
#define OWNER_BITS 0x3FFFFFFFU
#define HIGHEST_ID (1U << 22)

/* The words around a futex, named as in glibc's mutex. In musl's, the type comes before it. */
typedef struct {
    uint32_t musl_type, lock, count, owner, users, kind, spins, list[4];
} mutex_words;

enum {
    GLIBC_CONTENDED = 2,
    GLIBC_RECURSIVE = 1,
    GLIBC_TYPE = 3,
    GLIBC_ROBUST = 16,
    GLIBC_HINTS = 128 | 256 | 512, /* shared, and whether to elide it */
    MUSL_HAS_OWNER = 15
};

static bool is_called_by(const nt_thread_view *view, const char *part_of_name)
{
    for (size_t i = 0; i < view->depth && nt_is_in_c_library(view->frames[i].code.function); i++)
        if (strstr(view->frames[i].code.function->name, part_of_name))
            return true;
    return false;
}

/* The functions that wait for one often have no symbol, so all of its words must fit. */
static bool is_plain_glibc_mutex(const mutex_words *m)
{
    return m->lock == GLIBC_CONTENDED && m->users && m->users < HIGHEST_ID &&
           !(m->kind & ~(uint32_t)(GLIBC_TYPE | GLIBC_HINTS)) &&
           (m->count != 0) == ((m->kind & GLIBC_TYPE) == GLIBC_RECURSIVE) &&
           !(m->list[0] | m->list[1] | m->list[2] | m->list[3]);
}

static uint32_t owner_in(const mutex_words *m, const nt_thread_view *view)
{
    uint32_t in_futex = m->lock & OWNER_BITS;

    if (view->wait.names_owner)
        return in_futex;
    if (m->lock != view->wait.value)
        return 0;
    if (!(m->lock & HAS_WAITERS))
        return is_plain_glibc_mutex(m) ? m->owner : 0;
    if (m->kind & GLIBC_ROBUST && m->owner == in_futex)
        return in_futex;
    return m->musl_type & MUSL_HAS_OWNER && is_called_by(view, "pthread_mutex_") ? in_futex : 0;
}

/* Most waits are for conditions, and can be told apart without a read. */
static bool may_wait_for_mutex(const nt_thread_view *view)
{
    const nt_native_function *caller = view->depth ? view->frames[0].code.function : NULL;

    if (view->wait.names_owner)
        return true;
    return (view->wait.value == GLIBC_CONTENDED || view->wait.value & HAS_WAITERS) && caller &&
           nt_is_in_c_library(caller) && strcmp(caller->name, "syscall") != 0;
}

static uint64_t mutex_holder(const nt_thread_reader *reader, const nt_thread_view *view)
{
    uint64_t start = view->wait.address - offsetof(mutex_words, lock);
    mutex_words words = {0};
    uint32_t owner;

    if (!may_wait_for_mutex(view))
        return 0;
    /* The two libraries' mutexes overlap in part, so memory may begin or end within these words. */
    if (nt_process_memory_read(reader->memory, start, &words, sizeof(words)) == 0)
        nt_process_memory_read(reader->memory, view->wait.address, &words.lock,
                               sizeof(words) - sizeof(words.musl_type));
    owner = owner_in(&words, view);
    if (!owner || owner > HIGHEST_ID)
        return 0;
    for (size_t i = 0; view->wait.is_shared && i < reader->count; i++)
        if (reader->views[i].id == owner)
            return owner;
    return view->wait.is_shared ? 0 : owner; /* a shared one's may be in another process */
}

/*
 * A function that may have to wait again keeps its limit in a register. One that it has not set
 * itself may hold anything.
 */
static bool has_endless_limit(const nt_thread_view *view)
{
    for (size_t r = 0; view->wait.limit_is_lost && view->depth > 2 && r < NT_REGISTER_PC; r++)
        if (view->frames[1].registers[r] == UINT32_MAX &&
            view->frames[2].registers[r] != UINT32_MAX)
            return true;
    return false;
}

const nt_thread_view *nt_read_threads(nt_thread_reader *reader, bool stops_running, size_t *count)
{
    nt_live_thread *states;

    forget_views(reader);
    nt_begin_unwinding(reader, true);
    reader->count =
        nt_thread_states(reader->pid, reader->memory, room_above, reader, stops_running, &states);
    reader->views = nt_alloc(reader->count, sizeof(*reader->views));
    for (size_t i = 0; i < reader->count; i++) {
        nt_live_thread *state = &states[i];
        nt_thread_view *view = &reader->views[i];

        *view = (nt_thread_view){.id = state->inner_id,
                                 .is_running = state->is_running,
                                 .is_stopped = state->is_stopped,
                                 .is_main = state->is_main,
                                 .turns = state->turns,
                                 .wait = state->wait};
        memcpy(view->name, state->name, sizeof(view->name));
        nt_unwind_thread(reader, state, view);
        view->wait.is_timed &= !has_endless_limit(view);
    }
    for (size_t i = 0; i < reader->count; i++)
        if (reader->views[i].wait.kind == NT_WAIT_FUTEX && reader->views[i].wait.address)
            reader->views[i].mutex_holder = mutex_holder(reader, &reader->views[i]);
    free(states);
    *count = reader->count;
    return reader->views;
}
