/* From an address to the range of code that holds it, and to the body that the JIT made there. */
#include "reader.h"

enum {
    PAGE = 4096,
    MOST_FRAGMENTS = 256,
    MOST_PARTS = 4096,
    LARGEST_CODE = 16 << 20,
    LAST_STUB_KIND = 15 /* which a stub has in place of a header */
};

/* The runtime's map has five levels, each for a byte of the address, and then a list. */
static uint64_t section_at(nt_clr *clr, uint64_t address)
{
    uint64_t node = clr->code_ranges;

    for (int shift = 49; shift >= 17 && node; shift -= 8)
        node = nt_peek_word(clr, node + 8 * (address >> shift & 0xFF)) & ~UINT64_C(1);
    for (int step = 0; node && step < MOST_FRAGMENTS; step++) {
        if (address >= nt_peek_word(clr, node + clr->at.fragment_begin) &&
            address < nt_peek_word(clr, node + clr->at.fragment_end))
            return nt_peek_word(clr, node + clr->at.fragment_range);
        node = nt_peek_word(clr, node) & ~UINT64_C(1);
    }
    return 0;
}

static nt_code_range noted_range(const nt_clr *clr, uint64_t address)
{
    size_t at = 0;

    NT_SKIP_WHILE(at, clr->range_count, clr->ranges[at].end <= address);
    return at < clr->range_count && clr->ranges[at].start <= address ? clr->ranges[at]
                                                                     : (nt_code_range){0};
}

static nt_code_range range_at(nt_clr *clr, uint64_t address)
{
    const nt_clr_layout *at = &clr->at;
    uint64_t section, heap;
    nt_code_range range;

    if (clr->is_dead)
        return noted_range(clr, address);
    section = section_at(clr, address);
    heap = nt_peek_word(clr, section + at->range_heap);
    range = (nt_code_range){
        .start = nt_peek_word(clr, section),
        .end = nt_peek_word(clr, section + sizeof(uint64_t)),
        .heap_base = nt_peek_word(clr, heap + at->heap_base),
        .heap_map = nt_peek_word(clr, heap + at->heap_map),
        .module = nt_peek_word(clr, section + at->range_module),
    };
    range.image = nt_peek_word(clr, nt_peek_word(clr, range.module + at->module_precompiled) +
                                        at->precompiled_whole);
    range.header = nt_peek_word(clr, range.image + at->precompiled_header);
    return range;
}

/* An image is one range. Heaps that lie side by side can share a mapping. */
void nt_prepare_for_death(nt_clr *clr, uv_pid_t pid)
{
    size_t mapping_count, count = 0, capacity = 0;
    const nt_mapping *mappings = nt_note_remains(clr, pid, &mapping_count);
    nt_code_range *ranges = NULL, range;

    for (size_t i = 0; i < mapping_count; i++) {
        const nt_mapping *m = &mappings[i];
        uint64_t end = nt_is_runtimes_own(m) ? m->end : m->start + 1;

        for (uint64_t at = m->start; m->access & NT_MAY_RUN && at < end; at += PAGE) {
            if (count && at < ranges[count - 1].end)
                continue;
            range = range_at(clr, at + PAGE - 1);
            if (range.heap_map || range.image)
                NT_APPEND(ranges, count, capacity, range);
        }
    }
    if (clr->is_dead) { /* already, so these may be cut short */
        free(ranges);
        return;
    }
    free(clr->ranges);
    clr->ranges = ranges;
    clr->range_count = count;
}

/*
 * A heap's map has a nibble for each 32 bytes, top one first, which tells where code starts there.
 * From .NET 10 on, a word that lies wholly within a method holds the offset of its start instead.
 */
static uint64_t start_in_heap(nt_clr *clr, const nt_code_range *heap, uint64_t address)
{
    uint64_t base = heap->heap_base, offset = address - base;
    uint64_t words = NT_MIN(offset / 256 + 1, clr->major < 10 ? LARGEST_CODE / 256 : 2);

    for (uint64_t index = offset / 256; words--; index--) {
        uint32_t word = nt_peek_u32(clr, heap->heap_map + 4 * index);

        if ((word & 15) > 8)
            return base + (word & ~15U) + 4 * (uint64_t)((word & 15) - 9);
        for (uint64_t at = index * 256 + 224; word; word >>= 4, at -= 32) {
            uint64_t start = at + 4 * (uint64_t)((word & 15) - 1);

            if (word & 15 && start <= offset)
                return base + start;
        }
    }
    return 0;
}

static bool find_jitted(nt_clr *clr, const nt_code_range *heap, uint64_t address, nt_clr_code *code)
{
    uint64_t start = start_in_heap(clr, heap, address), header = nt_peek_word(clr, start - 8);
    uint64_t parts = header + clr->at.code_parts;
    uint32_t count = nt_peek_u32(clr, header + clr->at.code_part_count);
    uint32_t begin = nt_peek_u32(clr, parts);

    if (header <= LAST_STUB_KIND || !count)
        return false;
    code->method = nt_peek_word(clr, header + clr->at.code_method);
    code->start = start;
    code->size = nt_part_end(clr, start - begin, parts + (count - 1) * nt_part_size(clr)) - begin;
    code->debug_info = nt_peek_word(clr, header + clr->at.code_debug_info);
    return true;
}

bool nt_find_code(nt_clr *clr, uint64_t address, nt_clr_code *code)
{
    nt_code_range range = range_at(clr, address);

    *code = (nt_clr_code){0};
    return (range.image ? nt_find_precompiled(clr, &range, address, code)
                        : range.heap_map && find_jitted(clr, &range, address, code)) &&
           address - code->start < code->size;
}

static bool find_part(nt_clr *clr, uint64_t address, uint64_t *base, nt_function_part *part)
{
    nt_code_range heap = range_at(clr, address);
    uint64_t start = heap.heap_map ? start_in_heap(clr, &heap, address) : 0;
    uint64_t header = nt_peek_word(clr, start - 8);
    uint32_t count = NT_MIN(nt_peek_u32(clr, header + clr->at.code_part_count), MOST_PARTS);

    *base = start - nt_peek_u32(clr, header + clr->at.code_parts);
    for (uint64_t i = 0; i < count; i++)
        if (nt_peek_into(clr, header + clr->at.code_parts + i * sizeof(*part), part,
                         sizeof(*part)) &&
            address - *base >= part->begin && address - *base < part->end)
            return true;
    return false;
}

/* The code may be newer than the memory that has been read. */
bool nt_find_jitted_part(void *clr, uint64_t address, uint64_t *base, nt_function_part *part)
{
    if (find_part(clr, address, base, part))
        return true;
    nt_forget_memory(clr);
    return find_part(clr, address, base, part);
}

bool nt_is_freed_code(nt_clr *clr, uint64_t address)
{
    nt_code_range range = range_at(clr, address);
    uint64_t start = range.heap_map ? start_in_heap(clr, &range, address) : 0;

    return range.heap_map && (!start || nt_peek_word(clr, start - 8) > LAST_STUB_KIND);
}
