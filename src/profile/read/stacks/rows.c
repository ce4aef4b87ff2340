#include "rows.h"

enum {
    /* Roughly what a stack and a merged row take in their tables, beside their own bytes. */
    STACK_OVERHEAD = 40,
    INDEX_OVERHEAD = 40,
    LONGEST_INDEX = 5 /* bytes of LEB128 */
};

uint32_t nt_address_rows_thread(nt_address_rows *rows, uint64_t id)
{
    nt_profile *profile = rows->settings.profile;
    uint64_t known = nt_map_get(&rows->thread_indexes, id);

    if (!known && profile->thread_count == NT_MAX_THREADS) {
        rows->too_many_threads = true;
        return NT_NO_THREAD;
    }
    if (!known)
        known = *nt_map_at(&rows->thread_indexes, id) = 1 + nt_profile_thread(profile, 0, id);
    return (uint32_t)(known - 1);
}

/* Returns the address's index + 1, and perhaps NT_TAG_VARIES. */
static uint64_t look_up_address(nt_address_rows *rows, uint64_t address)
{
    uint64_t *known = nt_map_at(&rows->address_indexes, address);

    if (!*known) {
        NT_GROW(rows->addresses, rows->address_count + 1, rows->address_capacity);
        rows->addresses[rows->address_count++] = address;
        *known = rows->address_count;
        if (rows->settings.varying && nt_methods_vary(rows->settings.varying, address))
            *known |= NT_TAG_VARIES;
    }
    return *known;
}

/* Deep stacks that change are mostly the same few addresses, which this finds without hashing. */
static uint64_t address_entry(nt_address_rows *rows, uint64_t address)
{
    nt_map_entry *recent = &rows->recent[(address ^ address >> 11) % NT_COUNT(rows->recent)];

    if (recent->key != address || !recent->value)
        *recent = (nt_map_entry){address, look_up_address(rows, address)};
    return recent->value;
}

/*
 * Returns the stack's number, and perhaps NT_TAG_VARIES. A program has few return addresses, so as
 * indexes most frames take a byte or two, not eight.
 */
static uint64_t intern_stack(nt_address_rows *rows, const uint64_t *frames, size_t depth)
{
    uint8_t *start = (uint8_t *)nt_buf_reserve(&rows->scratch, depth * LONGEST_INDEX);
    uint8_t *end = start;
    size_t before = rows->stacks.count;
    uint64_t varies = 0;
    uint32_t number;

    for (size_t i = 0; i < depth; i++) {
        uint64_t entry = address_entry(rows, frames[i]);
        uint32_t index = (uint32_t)entry - 1;

        varies |= entry & NT_TAG_VARIES;
        for (; index >= 0x80; index >>= 7)
            *end++ = (uint8_t)(index | 0x80);
        *end++ = (uint8_t)index;
    }
    number = nt_intern(&rows->stacks, start, (size_t)(end - start));
    if (number == before)
        rows->bytes += (size_t)(end - start) + STACK_OVERHEAD;
    return varies | number;
}

/* A stack's number lasts for one generation, so its tag holds that too. */
uint64_t nt_address_rows_tag(nt_address_rows *rows, nt_stack *stack)
{
    uint64_t generation = (rows->generation + 1) << 32;

    if (!stack)
        return generation | intern_stack(rows, NULL, 0);
    if ((stack->tag & ~NT_TAG_VARIES & ~(uint64_t)UINT32_MAX) != generation)
        stack->tag = generation | intern_stack(rows, stack->frames, stack->depth);
    return stack->tag;
}

static bool merges(const nt_address_rows *rows)
{
    return rows->settings.detail != NT_DETAIL_ORDER && !rows->settings.varying;
}

/* The estimate needs its rows one by one and in order. */
static void put(nt_address_rows *rows, const nt_row *row)
{
    size_t before = rows->rows.count;
    bool merged = merges(rows) && !nt_is_for_estimate(row);

    if (merged)
        nt_rows_merge(&rows->rows, row, rows->slicing);
    else
        nt_rows_append(&rows->rows, row);
    if (rows->rows.count > before)
        rows->bytes += sizeof(*row) + (merged ? INDEX_OVERHEAD : 0);
}

static void merge_again(nt_address_rows *rows)
{
    size_t count = rows->rows.count, bytes = rows->bytes, freed;

    nt_map_free(&rows->rows.index);
    rows->rows.count = 0;
    for (size_t i = 0; i < count; i++)
        put(rows, &rows->rows.items[i]);
    freed = (count - rows->rows.count) * (sizeof(nt_row) + INDEX_OVERHEAD);
    rows->bytes = bytes - NT_MIN(bytes, freed);
}

/* Widens the slices until they reach `time`. */
static void reach(nt_address_rows *rows, uint64_t time)
{
    if (rows->slicing.shift && nt_slice_of(rows->slicing, time) < NT_MAX_SLICES)
        return;
    rows->slicing = nt_slicing_reach(nt_finest_slicing(&rows->settings), time);
    if (merges(rows))
        merge_again(rows);
}

uint64_t nt_address_rows_slice_end(nt_address_rows *rows, uint64_t time)
{
    reach(rows, time);
    return rows->slicing.origin + ((nt_slice_of(rows->slicing, time) + 1) << rows->slicing.shift);
}

void nt_address_rows_add(nt_address_rows *rows, const nt_row *row)
{
    if (!nt_address_rows_want(rows, row->metric))
        return;
    reach(rows, row->start);
    put(rows, row);
}

void nt_address_rows_add_at(nt_address_rows *rows, nt_row row, uint64_t thread, nt_stack *stack)
{
    if (!nt_address_rows_want(rows, row.metric))
        return;
    row.thread = nt_address_rows_thread(rows, thread);
    row.stack = (uint32_t)nt_address_rows_tag(rows, stack);
    if (row.thread != NT_NO_THREAD)
        nt_address_rows_add(rows, &row);
}

nt_pool nt_address_rows_restart(nt_address_rows *rows)
{
    nt_pool old = rows->stacks;

    nt_rows_free(&rows->rows);
    rows->stacks = (nt_pool){0};
    rows->generation++;
    rows->bytes = 0;
    return old;
}

void nt_address_rows_free(nt_address_rows *rows)
{
    free(rows->addresses);
    nt_rows_free(&rows->rows);
    nt_pool_free(&rows->stacks);
    nt_map_free(&rows->address_indexes);
    nt_map_free(&rows->thread_indexes);
    nt_buf_free(&rows->scratch);
    *rows = (nt_address_rows){rows->settings};
}

/* Widens the slices until they reach `time`. */
static void reach_late(nt_late_rows *late, uint64_t time)
{
    if (late->slicing.shift && nt_slice_of(late->slicing, time) < NT_MAX_SLICES)
        return;
    late->slicing = nt_slicing_reach(nt_finest_slicing(&late->source->settings), time);
    nt_rows_merge_again(&late->rows, late->slicing);
}

void nt_late_rows_add(nt_late_rows *late, nt_row row, uint64_t thread)
{
    row.thread = nt_address_rows_thread(late->source, thread);
    reach_late(late, row.start);
    if (row.thread != NT_NO_THREAD)
        nt_rows_merge(&late->rows, &row, late->slicing);
}

void nt_late_rows_add_span(nt_late_rows *late, nt_row row, uint64_t thread)
{
    const nt_window *window = &late->source->settings.profile->window;
    uint64_t end = NT_MIN(row.end, window->to);

    row.start = NT_MAX(row.start, window->from);
    if (!nt_address_rows_want(late->source, row.metric) || row.start >= end)
        return;
    reach_late(late, end);
    for (; row.start < end; row.start = row.end, row.count = 0) {
        uint64_t width = UINT64_C(1) << late->slicing.shift;

        row.weight = NT_MIN(end - row.start, width - (row.start - late->slicing.origin) % width);
        row.end = row.start + row.weight;
        nt_late_rows_add(late, row, thread);
    }
}

void nt_late_rows_free(nt_late_rows *late)
{
    nt_rows_free(&late->rows);
    nt_pool_free(&late->stacks);
    *late = (nt_late_rows){late->source};
}
