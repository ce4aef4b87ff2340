#include "look.h"

#include <string.h>

#include "ntrace/base/text.h"

enum {
    WORD_SIZE = 8,
    MOST_SCANNED = 65536, /* bytes of a stack */
    STATE_BACKGROUND = 0x200,

    /* An exception's stack trace is an array of bytes: a header with their count, then frames. */
    TRACE_COUNT = 16,
    TRACE_FRAMES = 32,
    TRACE_FRAME_SIZE = 32
};

const nt_seen_thread *nt_find_thread(const nt_look *look, nt_thread_key key, uint64_t value)
{
    uint64_t number = value ? nt_map_get(&look->thread_numbers[key], value) : 0;

    return number ? &look->threads[number - 1] : NULL;
}

uint32_t nt_node_of_holder(nt_look *look, nt_thread_key key, uint64_t id)
{
    const nt_seen_thread *thread = nt_find_thread(look, key, id);
    uint64_t *number;

    if (thread || !id)
        return thread ? thread->node : NT_NO_NODE;
    number = nt_map_at(&look->ended_threads, id * NT_THREAD_KEYS + key);
    if (!*number)
        *number = 1 + nt_node_add(look->inspection, (nt_node){NT_NODE_THREAD, NT_IS_ENDED,
                                                              key == NT_BY_SYSTEM_ID ? id : 0});
    return (uint32_t)*number - 1;
}

uint32_t nt_node_at(nt_look *look, uint64_t address, nt_node node, uint32_t target)
{
    uint64_t *number = nt_map_at(&look->nodes, address);

    if (!*number) {
        node.id = node.id ? node.id : address;
        *number = 1 + nt_node_add(look->inspection, node);
        nt_edge_add(look->inspection, (uint32_t)*number - 1, target);
    }
    return (uint32_t)*number - 1;
}

const nt_function *nt_function_in(const nt_look *look, const nt_seen_thread *thread, size_t frame)
{
    uint32_t number = thread->frames[frame];

    return number == NT_NO_FRAME ? NULL : nt_function_of(&look->inspection->frames, number);
}

static void know_by(nt_look *look, const nt_seen_thread *thread, nt_thread_key key, uint64_t value)
{
    *nt_map_at(&look->thread_numbers[key], value) = (uint64_t)(thread - look->threads) + 1;
}

static void read_record(nt_look *look, nt_seen_thread *thread, uint64_t record)
{
    nt_clr *clr = look->clr;

    thread->record = record;
    thread->object =
        nt_peek_word(clr, nt_peek_word(clr, record + nt_layout_of(clr)->thread_object));
    thread->is_cooperative = nt_peek(clr, record + nt_layout_of(clr)->thread_is_cooperative, 4);
    know_by(look, thread, NT_BY_MANAGED_ID,
            nt_peek(clr, record + nt_layout_of(clr)->thread_managed_id, 4));
    know_by(look, thread, NT_BY_ADDRESS, record);
    know_by(look, thread, NT_BY_ADDRESS, thread->object);
    know_by(look, thread, NT_BY_ADDRESS,
            nt_read_field(clr, thread->object, "_joinEvent._waitHandle"));
}

/* Threads have most of their calls in common, so `known` keeps the frame + 1 of each address. */
static uint32_t frame_of(nt_look *look, const nt_code_frame *code, bool is_return, nt_map *known)
{
    const nt_native_function *native = code->function;
    nt_frames *frames = &look->inspection->frames;
    uint64_t *number = nt_map_at(known, code->address * 2 + is_return);

    if (!*number && native)
        *number = 1 + (uint64_t)nt_frame_of_method(frames,
                                                   &(nt_method){.module = native->module,
                                                                .type = "",
                                                                .name = native->name,
                                                                .signature = "",
                                                                .kind = NT_CODE_NATIVE},
                                                   NT_ORIGIN_NONE);
    else if (!*number)
        *number = 1 + (uint64_t)nt_frame_of_code(look->clr, frames, code->address, is_return);
    return (uint32_t)(*number - 1);
}

static unsigned flags_of(const nt_look *look, const nt_seen_thread *thread)
{
    const nt_thread_view *view = thread->view;
    nt_clr *clr = look->clr;
    unsigned flags = (view->is_running ? NT_IS_RUNNING : 0) |
                     (view->wait.is_timed ? NT_IS_TIMED : 0) |
                     (view->is_stopped ? NT_IS_STOPPED : 0) | (view->is_cut ? NT_IS_CUT : 0) |
                     (view->is_main ? NT_IS_MAIN : 0);

    if (!thread->record)
        return flags;
    if (nt_peek(clr, thread->record + nt_layout_of(clr)->thread_state, 4) & STATE_BACKGROUND)
        flags |= NT_IS_BACKGROUND;
    if (thread->record == nt_variable(clr, NT_FINALIZER_THREAD))
        flags |= NT_IS_FINALIZER;
    return flags | NT_IS_MANAGED;
}

/* The user's innermost call may be in code that a compiler has added, such as a prolog. */
static void place_innermost(nt_look *look, nt_seen_thread *thread)
{
    nt_frames *frames = &look->inspection->frames;

    for (size_t i = 0; i < thread->view->depth; i++) {
        uint32_t *frame = &thread->frames[i];

        if (*frame == NT_NO_FRAME || !nt_is_application(frames, *frame))
            continue;
        if (!frames->items[*frame].source.line)
            *frame = nt_frame_around_code(look->clr, frames,
                                          thread->view->frames[i].code.address - (i > 0));
        return;
    }
}

static void add_thread_node(nt_look *look, nt_seen_thread *thread, nt_map *known)
{
    const nt_thread_view *view = thread->view;
    uint32_t *named = NULL;
    size_t capacity = 0;
    nt_calls stack = {0};
    nt_buf name = {0};

    thread->frames = nt_alloc(view->depth, sizeof(*thread->frames));
    for (size_t i = 0; i < view->depth; i++)
        thread->frames[i] = frame_of(look, &view->frames[i].code, i > 0, known);
    place_innermost(look, thread);
    for (size_t i = 0; i < view->depth; i++) {
        const nt_code_frame *code = &view->frames[i].code;

        NT_GROW(named, stack.depth + NT_DEEPEST_INLINING + 1, capacity);
        if (thread->frames[i] != NT_NO_FRAME && !code->function)
            stack.depth += nt_frames_inlined_in(look->clr, &look->inspection->frames, code->address,
                                                i > 0, named + stack.depth);
        if (thread->frames[i] != NT_NO_FRAME)
            named[stack.depth++] = thread->frames[i];
    }
    stack.frames = named;
    /* The system keeps only 15 bytes of it, and gives a thread without one that of its maker. */
    nt_buf_add_managed_name(&name, look->clr, nt_read_field(look->clr, thread->object, "_name"));
    thread->node =
        nt_node_add(look->inspection,
                    (nt_node){NT_NODE_THREAD, flags_of(look, thread), view->id, view->turns,
                              name.length || (thread->object && !nt_skip_prefix(view->name, ".NET"))
                                  ? name.data
                                  : view->name,
                              stack});
    if (!view->depth && thread->record)
        look->inspection->gaps |= NT_LACKS_STACKS;
    nt_buf_free(&name);
    free(named);
}

void nt_look_at_threads(nt_look *look, const nt_thread_view *views, size_t count)
{
    nt_map known = {0}, records = nt_thread_records(look->clr);

    look->threads = nt_alloc(count, sizeof(*look->threads));
    look->thread_count = count;
    for (size_t i = 0; i < count; i++) {
        look->threads[i].view = &views[i];
        know_by(look, &look->threads[i], NT_BY_SYSTEM_ID, views[i].id);
        if (nt_map_get(&records, views[i].id))
            read_record(look, &look->threads[i], nt_map_get(&records, views[i].id));
    }
    for (size_t i = 0; i < count; i++)
        add_thread_node(look, &look->threads[i], &known);
    nt_map_free(&known);
    nt_map_free(&records);
}

void nt_look_free(nt_look *look)
{
    for (size_t i = 0; i < look->thread_count; i++)
        free(look->threads[i].frames);
    free(look->threads);
    for (size_t i = 0; i < NT_THREAD_KEYS; i++)
        nt_map_free(&look->thread_numbers[i]);
    nt_map_free(&look->ended_threads);
    nt_map_free(&look->nodes);
    nt_heap_free(&look->heap);
}

size_t nt_stack_of_exception(nt_look *look, uint64_t exception, uint32_t calls[NT_DEEPEST_TRACE])
{
    nt_clr *clr = look->clr;
    uint64_t trace = nt_read_field(clr, exception, "_stackTrace");
    size_t depth = 0;

    trace = nt_array_length(clr, trace) ? nt_array_item(clr, trace, 0) : trace;
    for (uint64_t i = 0; i < NT_MIN(nt_peek(clr, trace + TRACE_COUNT, 4), NT_DEEPEST_TRACE); i++) {
        calls[depth] =
            nt_frame_of_code(clr, &look->inspection->frames,
                             nt_peek_word(clr, trace + TRACE_FRAMES + i * TRACE_FRAME_SIZE), false);
        depth += calls[depth] != NT_NO_FRAME;
    }
    return depth;
}

typedef struct {
    nt_word_judge *judge;
    void *context;
    uint64_t found;
    bool is_disputed;
} word_vote;

static void count_word(word_vote *vote, uint64_t word)
{
    uint64_t meant = word ? vote->judge(vote->context, word) : 0;

    vote->is_disputed |= meant && vote->found && meant != vote->found;
    vote->found = meant ? meant : vote->found;
}

/* A register that has the same value in the caller may never have been touched. */
static void count_registers(word_vote *vote, const nt_thread_view *view, size_t first, size_t last,
                            bool only_changed)
{
    const nt_stack_frame *caller = last + 1 < view->depth ? &view->frames[last + 1] : NULL;

    for (size_t i = first; i <= last; i++) {
        const uint64_t *registers = view->frames[i].registers;

        for (size_t r = 0; r < NT_REGISTER_PC; r++)
            if (!only_changed || !caller || registers[r] != caller->registers[r])
                count_word(vote, registers[r]);
    }
}

uint64_t nt_find_in_calls(const nt_seen_thread *thread, size_t first, size_t last,
                          nt_word_judge *judge, void *context)
{
    const nt_thread_view *view = thread->view;
    nt_cursor stack = nt_cursor_over(view->stack.data, view->stack.length);
    uint64_t start = view->frames[first].sp + (first ? view->home_size : 0);
    uint64_t end = last + 1 < view->depth ? view->frames[last + 1].sp + view->home_size : start;
    uint64_t size = end - start;
    word_vote vote = {judge, context};

    count_registers(&vote, view, first, last, true);
    if (!vote.found) {
        count_registers(&vote, view, first, last, false);
        nt_take(&stack, start - view->frames[0].sp);
        for (size = NT_MIN(size, MOST_SCANNED); size >= WORD_SIZE; size -= WORD_SIZE)
            count_word(&vote, nt_take_u64(&stack));
    }
    return vote.is_disputed ? 0 : vote.found;
}
