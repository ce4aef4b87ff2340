#include "store.h"

#include <string.h>

#include "ntrace/base/cursor.h"
#include "ntrace/base/units.h"

/* Past ROOM a new kept stack has SHALLOW frames, and past three times that none. */
#define ROOM ((size_t)(4 * NT_MB))
enum {
    SHALLOW = 24,
    OVERHEAD = 40,    /* roughly the bytes of a stack beside its frames */
    LONGEST_INDEX = 5 /* bytes of LEB128 */
};

typedef struct nt_stored_address {
    uint64_t address;
    uint32_t frame;
    uint32_t with_line[2]; /* 1 + its frame as a return address and as an interrupted one, or 0 */
    bool is_known;         /* false until it is needed, and for good if its name varies */
    bool has_name;
    bool is_plain[2]; /* nothing is inlined there, as a return address and as an interrupted one */
} stored_address;

struct nt_kept_stack {
    uint32_t number;
    uint64_t timestamp; /* of its first event */
};

static bool varies(const nt_stack_store *store, uint64_t address)
{
    return store->names_vary && nt_methods_vary(store->names->methods, address);
}

/* Returns the address's index + 1, and perhaps NT_TAG_VARIES. */
static uint64_t look_up_address(nt_stack_store *store, uint64_t address)
{
    uint64_t *known = nt_map_at(&store->address_indexes, address);

    if (!*known) {
        NT_APPEND(store->addresses, store->address_count, store->address_capacity,
                  (stored_address){address});
        *known = store->address_count | (varies(store, address) ? NT_TAG_VARIES : 0);
    }
    return *known;
}

/* Deep stacks that change are mostly the same few addresses, which this finds without hashing. */
static uint64_t address_entry(nt_stack_store *store, uint64_t address)
{
    nt_map_entry *recent = &store->recent[(address ^ address >> 11) % NT_COUNT(store->recent)];

    if (recent->key != address || !recent->value)
        *recent = (nt_map_entry){address, look_up_address(store, address)};
    return recent->value;
}

static uint32_t intern(nt_stack_store *store, const void *bytes, size_t length)
{
    size_t before = store->stacks.count;
    uint32_t number = nt_intern(&store->stacks, bytes, length);

    store->bytes += number == before ? length + OVERHEAD : 0;
    return number;
}

/*
 * Leaves a stack in store->scratch, and returns NT_TAG_VARIES or 0. A program has few return
 * addresses, so as indexes most frames take a byte or two, not eight.
 */
static uint64_t encode(nt_stack_store *store, const nt_stack *stack, size_t most, size_t *length)
{
    size_t depth = stack ? NT_MIN(stack->depth, most) : 0;
    uint8_t *start = (uint8_t *)nt_buf_reserve(&store->scratch, depth * LONGEST_INDEX);
    const uint64_t *frames = stack ? stack->frames : NULL;
    uint8_t *end = start;
    uint64_t entries = 0;

    for (size_t i = 0; i < depth; i++) {
        uint64_t entry = address_entry(store, frames[i]);
        uint32_t index = (uint32_t)entry - 1;

        entries |= entry;
        for (; index >= 0x80; index >>= 7)
            *end++ = (uint8_t)(index | 0x80);
        *end++ = (uint8_t)index;
    }
    *length = (size_t)(end - start);
    return entries & NT_TAG_VARIES;
}

static uint64_t add_stack(nt_stack_store *store, const nt_stack *stack)
{
    size_t length;
    uint64_t tag = encode(store, stack, SIZE_MAX, &length);

    return tag | intern(store, store->scratch.data, length);
}

/* A stack's number lasts for one generation, so its tag holds that too. */
uint64_t nt_stack_tag(nt_stack_store *store, nt_stack *stack)
{
    uint64_t generation = (store->generation + 1) << 32;

    if (!stack)
        return generation | add_stack(store, NULL);
    if ((stack->tag & ~NT_TAG_VARIES & ~(uint64_t)UINT32_MAX) != generation)
        stack->tag = generation | add_stack(store, stack);
    return stack->tag;
}

static nt_cursor indexes_of(const nt_pool *stacks, uint32_t number)
{
    return nt_cursor_over(stacks->items[number].bytes, stacks->items[number].length);
}

void nt_stack_carry(nt_stack_store *store, uint32_t *number)
{
    *number = intern(store, store->old.items[*number].bytes, store->old.items[*number].length);
}

void nt_stack_store_renew(nt_stack_store *store)
{
    size_t kept = store->kept_indexes.count;

    store->old = store->stacks;
    store->stacks = (nt_pool){0};
    store->generation++;
    nt_map_free(&store->kept_indexes);
    for (size_t i = 0; i < kept; i++) {
        nt_stack_carry(store, &store->kept[i].number);
        *nt_map_at(&store->kept_indexes, store->kept[i].number) = i + 1;
    }
}

void nt_stack_store_drop_old(nt_stack_store *store)
{
    nt_pool_free(&store->old);
    store->bytes = 0;
}

/* The bytes that a stack's innermost frames take. */
static size_t length_of(const char *bytes, size_t length, size_t depth)
{
    size_t end = 0;

    for (; depth && end < length; end++)
        depth -= (uint8_t)bytes[end] < 0x80;
    return end;
}

static bool is_kept(const nt_stack_store *store, size_t length)
{
    return nt_map_get(&store->kept_indexes,
                      nt_pool_find(&store->stacks, store->scratch.data, length));
}

/* Returns the number of what there is room for. */
static uint32_t add_to_keep(nt_stack_store *store, nt_stack *stack, size_t depth)
{
    size_t length;

    if (store->kept_bytes <= ROOM && (!stack || stack->depth <= depth))
        return (uint32_t)nt_stack_tag(store, stack);
    encode(store, stack, depth, &length);
    if (store->kept_bytes > ROOM && !is_kept(store, length))
        length = length_of(store->scratch.data, length, SHALLOW);
    if (store->kept_bytes > 3 * ROOM && !is_kept(store, length))
        length = 0;
    return intern(store, store->scratch.data, length);
}

uint32_t nt_stack_keep(nt_stack_store *store, const nt_event *event, size_t depth)
{
    uint32_t number = add_to_keep(store, event->stack, depth);
    uint64_t *index = nt_map_at(&store->kept_indexes, number);

    if (!*index) {
        size_t size = store->stacks.items[number].length + OVERHEAD;

        *index = store->kept_indexes.count;
        NT_GROW(store->kept, store->kept_indexes.count, store->kept_capacity);
        store->kept[*index - 1] = (struct nt_kept_stack){number, event->timestamp};
        store->kept_bytes += size + OVERHEAD;
        store->bytes -= NT_MIN(store->bytes, size);
    }
    return (uint32_t)(*index - 1);
}

bool nt_stack_store_is_ambiguous(const nt_stack_store *store)
{
    const nt_methods *methods = store->names->methods;

    for (size_t i = 0; nt_methods_any_varies(methods) && i < store->address_count; i++)
        if (nt_methods_vary(methods, store->addresses[i].address))
            return true;
    return false;
}

static uint64_t timestamp_at(const nt_trace_header *header, uint64_t time)
{
    double ticks = (double)time * ((double)header->frequency / 1e9);

    return header->start_ticks + (uint64_t)NT_MIN(ticks + 0.5, 9e18);
}

/* Leaves the frames in store->calls, with room for the inlined ones and one more. */
static nt_named_sample name_addresses(nt_stack_store *store, nt_cursor indexes, uint64_t timestamp)
{
    nt_named_sample sample = {0};

    NT_GROW(store->calls, nt_cursor_left(&indexes) + NT_MOST_ADDED + 1, store->call_capacity);
    while (nt_cursor_left(&indexes)) {
        stored_address *at = &store->addresses[nt_take_var(&indexes)];

        if (!at->is_known) {
            at->frame = nt_frame_at(store->names, at->address, timestamp);
            at->has_name =
                nt_function_of(store->names->frames, at->frame)->origin != NT_ORIGIN_NONE;
            at->is_known = !varies(store, at->address);
            sample.varies |= !at->is_known;
        }
        sample.named += at->has_name;
        store->calls[sample.depth++] = at->frame;
    }
    return sample;
}

/* Names the addresses with their lines, and returns how many. */
static size_t name_lines(nt_stack_store *store, nt_cursor indexes, uint64_t timestamp,
                         bool was_interrupted, uint32_t *calls)
{
    size_t depth = 0;

    for (; nt_cursor_left(&indexes); depth++) {
        stored_address *at = &store->addresses[nt_take_var(&indexes)];
        uint32_t *known = &at->with_line[was_interrupted];

        calls[depth] =
            *known ? *known - 1
                   : nt_line_frame_at(store->names, at->address, timestamp, was_interrupted);
        if (!*known && (at->is_known || !nt_methods_vary(store->names->methods, at->address)))
            *known = calls[depth] + 1;
        was_interrupted =
            was_interrupted &&
            nt_function_of(store->names->frames, calls[depth])->code == NT_CODE_KERNEL;
    }
    return depth;
}

/* Puts up to NT_MOST_ADDED inlined methods among the named `calls`, and returns how many. */
static size_t add_inlined(nt_stack_store *store, nt_cursor indexes, uint64_t timestamp,
                          unsigned how, size_t depth, uint32_t *calls)
{
    bool was_interrupted = how & NT_NAME_RUNNING;
    size_t added = 0;

    for (size_t i = 0; i < depth && nt_methods_inlining(store->names->methods)->count; i++) {
        stored_address *at = &store->addresses[nt_take_var(&indexes)];
        uint32_t *call = calls + i + added;
        bool *is_plain = &at->is_plain[was_interrupted];
        nt_inlined_frames inlined;
        size_t count = *is_plain
                           ? 0
                           : nt_inlined_frames_at(store->names, at->address, timestamp,
                                                  was_interrupted, how & NT_NAME_LINES, inlined);

        *is_plain = !count && !varies(store, at->address);
        was_interrupted &= nt_function_of(store->names->frames, *call)->code == NT_CODE_KERNEL;
        if (count && added + count - 1 <= NT_MOST_ADDED) {
            memmove(call + count, call + 1, (depth - i - 1) * sizeof(*call));
            memcpy(call, inlined, count * sizeof(*call));
            added += count - 1;
        }
    }
    return added;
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
static nt_calls tidy_runtime_stack(const nt_stack_store *store, size_t depth, bool is_full)
{
    nt_frames *frames = store->names->frames;
    uint32_t *calls = store->calls;
    size_t first = 0;

    while (first + 1 < depth && nt_has_role(frames, calls[first], NT_ROLE_POLL))
        first++;
    if (depth > 1)
        tell_apart_by_caller(frames, calls);
    if (!depth || (is_full && !store->has_whole_samples)) {
        calls[depth] = nt_frame_placeholder(frames, depth ? NT_CUT_STACK : NT_EMPTY_STACK);
        depth++;
    }
    return (nt_calls){calls + first, depth - first};
}

nt_named_sample nt_name_sample(nt_stack_store *store, uint32_t number, uint64_t time, unsigned how)
{
    nt_cursor indexes = indexes_of(&store->stacks, number);
    uint64_t timestamp = timestamp_at(store->header, time);
    nt_named_sample sample = name_addresses(store, indexes, timestamp);
    size_t depth = sample.depth;

    if (how & NT_NAME_LINES && nt_address_names_have_lines(store->names))
        name_lines(store, indexes, timestamp, how & NT_NAME_RUNNING, store->calls);
    depth += add_inlined(store, indexes, timestamp, how, depth, store->calls);
    if (how & NT_NAME_KERNEL && how & NT_NAME_LINES && depth)
        store->calls[0] =
            nt_allow_for_skid(store->names, store->calls[0],
                              store->addresses[nt_take_var(&indexes)].address, timestamp);
    sample.calls = how & NT_NAME_KERNEL && depth
                       ? (nt_calls){store->calls, depth}
                       : tidy_runtime_stack(store, depth, sample.depth == NT_RUNTIME_DEPTH);
    return sample;
}

nt_calls nt_name_event(nt_stack_store *store, uint32_t number, uint64_t timestamp,
                       nt_event_frames room)
{
    nt_cursor indexes = indexes_of(&store->stacks, number);
    size_t depth = name_lines(store, indexes, timestamp, false, room);
    bool needs_root = !depth || depth == NT_RUNTIME_DEPTH;

    depth += add_inlined(store, indexes, timestamp, NT_NAME_LINES, depth, room);
    if (needs_root) {
        room[depth] = nt_frame_placeholder(store->names->frames, depth ? NT_CUT_STACK : NT_UNNAMED);
        depth++;
    }
    return (nt_calls){room, depth};
}

nt_calls nt_name_kept(nt_stack_store *store, uint32_t index, nt_event_frames room)
{
    const struct nt_kept_stack *kept = &store->kept[index];

    return nt_name_event(store, kept->number, kept->timestamp, room);
}

void nt_stack_store_free(nt_stack_store *store)
{
    nt_pool_free(&store->stacks);
    free(store->addresses);
    nt_map_free(&store->address_indexes);
    free(store->kept);
    nt_map_free(&store->kept_indexes);
    nt_buf_free(&store->scratch);
    free(store->calls);
    *store = (nt_stack_store){store->names, store->header, store->names_vary};
}
