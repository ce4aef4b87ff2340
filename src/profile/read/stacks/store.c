#include "store.h"

#include "ntrace/base/cursor.h"
#include "ntrace/base/units.h"

struct nt_named_address {
    uint32_t frame;
    bool is_known; /* false until it is needed, and for good if its name varies */
    bool varies;   /* the method there depends on the time */
    bool has_name;
};

/* What naming found in a stack, before any frame was folded or added. */
typedef struct {
    uint32_t number; /* of the named stack, + 1; 0 until it is named, and if its names vary */
    uint32_t depth, named;
    bool varies;
    bool from_kernel; /* it was named as a stack of the kernel's sampler */
} stack_facts;

static uint64_t timestamp_at(const nt_trace_header *header, uint64_t time)
{
    double ticks = (double)time * ((double)header->frequency / 1e9);

    return header->start_ticks + (uint64_t)NT_MIN(ticks + 0.5, 9e18);
}

static void name_address(nt_naming *n, size_t index, uint64_t time)
{
    struct nt_named_address *named = &n->addresses[index];
    uint64_t address = n->rows->addresses[index];

    named->frame = nt_frame_at(n->names, address, timestamp_at(n->header, time));
    named->has_name = nt_function_of(n->names->frames, named->frame)->origin != NT_ORIGIN_NONE;
    named->varies = named->varies || (!n->is_steady && nt_methods_vary(n->names->methods, address));
    named->is_known = !named->varies;
}

/* Leaves the frames in n->calls, with room for one more. */
static stack_facts name_addresses(nt_naming *n, nt_cursor indexes, uint64_t time)
{
    stack_facts facts = {0};

    NT_GROW(n->calls, nt_cursor_left(&indexes) + 1, n->call_capacity);
    NT_GROW(n->addresses, n->rows->address_count, n->address_capacity);
    while (n->address_count < n->rows->address_count)
        n->addresses[n->address_count++] = (struct nt_named_address){0};
    while (nt_cursor_left(&indexes)) {
        size_t index = (size_t)nt_take_var(&indexes);
        const struct nt_named_address *address = &n->addresses[index];

        if (!address->is_known) {
            name_address(n, index, time);
            facts.varies |= address->varies;
        }
        facts.named += address->has_name;
        n->calls[facts.depth++] = address->frame;
    }
    return facts;
}

/* Gives lines to the frames that name_addresses() has left. */
static void add_lines(nt_naming *n, nt_cursor indexes, uint64_t time, bool running)
{
    uint64_t timestamp = timestamp_at(n->header, time);
    bool was_interrupted = running;

    if (!nt_address_names_have_lines(n->names))
        return;
    for (uint32_t *call = n->calls; nt_cursor_left(&indexes); call++) {
        uint64_t address = n->rows->addresses[nt_take_var(&indexes)];

        *call = nt_line_frame_at(n->names, address, timestamp, was_interrupted);
        was_interrupted &= nt_function_of(n->names->frames, *call)->code == NT_CODE_KERNEL;
    }
}

/*
 * A rundown leaves out the precompiled stubs of P/Invokes, in which a service does much of its
 * waiting. As one function, they would add up to a top row that means nothing.
 */
static void tell_apart_by_caller(nt_frames *frames, uint32_t *calls)
{
    const nt_function *caller = nt_function_of(frames, calls[1]);
    char *name;

    if (nt_function_of(frames, calls[0])->origin != NT_ORIGIN_NONE || !nt_is_managed(caller))
        return;
    name = nt_format(NT_UNNAMED " called by %s", caller->brief);
    calls[0] = nt_frame_placeholder(frames, name);
    free(name);
}

/* Folds the runtime's poll into its caller, and gives an empty or cut stack a root that says so. */
static nt_calls tidy_runtime_stack(nt_naming *n, size_t depth)
{
    nt_frames *frames = n->names->frames;
    size_t first = 0;

    while (first + 1 < depth && nt_has_role(frames, n->calls[first], NT_ROLE_POLL))
        first++;
    if (depth > 1)
        tell_apart_by_caller(frames, n->calls);
    if (!depth || depth == NT_RUNTIME_DEPTH) {
        n->calls[depth] = nt_frame_placeholder(frames, depth ? NT_CUT_STACK : NT_EMPTY_STACK);
        depth++;
    }
    return (nt_calls){n->calls + first, depth - first};
}

bool nt_naming_is_ambiguous(const nt_naming *naming)
{
    for (size_t i = 0; i < naming->rows->address_count; i++)
        if (nt_methods_vary(naming->names->methods, naming->rows->addresses[i]))
            return true;
    return false;
}

nt_calls nt_name_stack(nt_naming *naming, const char *bytes, size_t length, uint64_t time,
                       bool running)
{
    nt_cursor indexes = nt_cursor_over(bytes, length);
    size_t depth = name_addresses(naming, indexes, time).depth;

    add_lines(naming, indexes, time, running);
    return tidy_runtime_stack(naming, depth);
}

static void name_row(nt_naming *n, nt_row *row, stack_facts *facts, nt_pool *stacks)
{
    bool from_kernel = nt_is_kernel_sample(row);

    if (facts->number && facts->from_kernel == from_kernel) {
        row->stack = facts->number - 1;
    } else {
        const nt_interned *stack = &n->rows->stacks.items[row->stack];

        *facts = name_addresses(n, nt_cursor_over(stack->bytes, stack->length), row->start);
        facts->from_kernel = from_kernel;
        if (n->rows_have_lines)
            add_lines(n, nt_cursor_over(stack->bytes, stack->length), row->start,
                      from_kernel || row->label == NT_LABEL_RUNNING);
        row->stack = nt_calls_intern(stacks, from_kernel && facts->depth
                                                 ? (nt_calls){n->calls, facts->depth}
                                                 : tidy_runtime_stack(n, facts->depth));
        facts->number = facts->varies ? 0 : row->stack + 1;
    }
    if (row->metric ==
        (nt_address_rows_want(n->rows, NT_METRIC_WALL) ? NT_METRIC_WALL : NT_METRIC_CPU)) {
        n->frame_count += facts->depth * row->count;
        n->named_count += facts->named * row->count;
    }
}

size_t nt_name_rows(nt_naming *naming, size_t first, size_t budget, nt_pool *stacks)
{
    nt_rows *rows = &naming->rows->rows;
    stack_facts *facts = nt_alloc(naming->rows->stacks.count, sizeof(*facts));
    size_t next = first, bytes = 0;

    for (; next < rows->count && bytes <= budget; next++) {
        size_t before = stacks->count;

        name_row(naming, &rows->items[next], &facts[rows->items[next].stack], stacks);
        if (stacks->count > before)
            bytes += stacks->items[before].length + 2 * sizeof(nt_interned);
    }
    free(facts);
    return next - first;
}

void nt_naming_free(nt_naming *naming)
{
    free(naming->addresses);
    free(naming->calls);
}

/* Past ROOM a new stack keeps SHALLOW frames, and past twice that none. */
#define ROOM ((size_t)(8 * NT_MB))
enum {
    SHALLOW = 16,
    OVERHEAD = 40 /* bytes of a stack beside its frames */
};

static size_t size_of(const nt_event *event, size_t depth)
{
    return event->stack ? NT_MIN(event->stack->depth, depth) * sizeof(uint64_t) : 0;
}

uint32_t nt_event_stack_add(nt_event_stacks *stacks, const nt_event *event, size_t depth)
{
    const void *frames = event->stack ? event->stack->frames : (const void *)"";
    size_t size = size_of(event, depth), known = stacks->stacks.count;
    uint32_t number;

    if (stacks->bytes > ROOM && nt_pool_find(&stacks->stacks, frames, size) == NT_NOT_INTERNED)
        size = size_of(event, NT_MIN(depth, SHALLOW));
    if (stacks->bytes > 2 * ROOM && nt_pool_find(&stacks->stacks, frames, size) == NT_NOT_INTERNED)
        size = 0;
    number = nt_intern(&stacks->stacks, frames, size);
    if (number == known) {
        NT_GROW(stacks->timestamps, known + 1, stacks->capacity);
        stacks->timestamps[number] = event->timestamp;
        stacks->bytes += size + OVERHEAD;
    }
    return number;
}

nt_calls nt_event_stack_calls(const nt_event_stacks *stacks, uint32_t number,
                              nt_address_names *names, nt_event_frames frames)
{
    const nt_interned *stack = &stacks->stacks.items[number];
    const uint64_t *addresses = (const void *)stack->bytes;
    size_t depth = stack->length / sizeof(*addresses);

    for (size_t i = 0; i < depth; i++)
        frames[i] = nt_line_frame_at(names, addresses[i], stacks->timestamps[number], false);
    if (!depth)
        frames[depth++] = nt_frame_placeholder(names->frames, NT_UNNAMED);
    else if (depth == NT_RUNTIME_DEPTH)
        frames[depth++] = nt_frame_placeholder(names->frames, NT_CUT_STACK);
    return (nt_calls){frames, depth};
}

uint32_t nt_event_stack_frame(const nt_event_stacks *stacks, uint32_t number,
                              nt_address_names *names)
{
    nt_event_frames frames;
    nt_calls calls = nt_event_stack_calls(stacks, number, names, frames);

    return frames[nt_telling_call(names->frames, calls)];
}

void nt_event_stacks_free(nt_event_stacks *stacks)
{
    nt_pool_free(&stacks->stacks);
    free(stacks->timestamps);
    *stacks = (nt_event_stacks){0};
}
