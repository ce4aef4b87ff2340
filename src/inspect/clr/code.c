/* From an address to the body of code that holds it, whether the JIT or crossgen made that. */
#include "reader.h"

enum {
    MOST_FRAGMENTS = 256,
    MOST_PARTS = 4096, /* of one method: its main part and its funclets */
    MOST_SECTIONS = 64,
    MOST_PROBES = 1024,
    LARGEST_CODE = 16 << 20,
    LAST_STUB_KIND = 15 /* which a stub has in place of a header */
};

/* The runtime's map has five levels, each for a byte of the address, and then a list. */
static uint64_t range_of(nt_clr *clr, uint64_t address)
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

/* A part is a RUNTIME_FUNCTION, as Windows has them. Its offsets count from a base. */
static uint64_t part_size(const nt_clr *clr)
{
    return clr->is_arm ? 8 : 12;
}

/* On arm64 the length is in the data for unwinding, or packed in place of a pointer to that. */
static uint32_t part_end(nt_clr *clr, uint64_t base, uint64_t part)
{
    uint32_t second = nt_peek_u32(clr, part + 4);

    if (!clr->is_arm)
        return second;
    return nt_peek_u32(clr, part) +
           4 * (second & 3 ? second >> 2 & 0x7FF : nt_peek_u32(clr, base + second) & 0x3FFFF);
}

/*
 * A heap's map has a nibble for each 32 bytes, top one first, which tells where code starts there.
 * From .NET 10 on, a word that lies wholly within a method holds the offset of its start instead.
 */
static uint64_t start_in_heap(nt_clr *clr, uint64_t heap, uint64_t address)
{
    uint64_t base = nt_peek_word(clr, heap + clr->at.heap_base), offset = address - base;
    uint64_t map = nt_peek_word(clr, heap + clr->at.heap_map);
    uint64_t words = NT_MIN(offset / 256 + 1, clr->major < 10 ? LARGEST_CODE / 256 : 2);

    for (uint64_t index = offset / 256; words--; index--) {
        uint32_t word = nt_peek_u32(clr, map + 4 * index);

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

static bool find_jitted(nt_clr *clr, uint64_t heap, uint64_t address, nt_clr_code *code)
{
    uint64_t start = start_in_heap(clr, heap, address), header = nt_peek_word(clr, start - 8);
    uint64_t parts = header + clr->at.code_parts;
    uint32_t count = nt_peek_u32(clr, header + clr->at.code_part_count);
    uint32_t begin = nt_peek_u32(clr, parts);

    if (header <= LAST_STUB_KIND || !count)
        return false;
    code->method = nt_peek_word(clr, header + clr->at.code_method);
    code->start = start;
    code->size = part_end(clr, start - begin, parts + (count - 1) * part_size(clr)) - begin;
    code->debug_info = nt_peek_word(clr, header + clr->at.code_debug_info);
    return true;
}

/* Precompiled code: a ReadyToRun image, of one assembly or of many. */

enum {
    HEADER_COUNT = 12,
    HEADER_SECTIONS = 16,
    FUNCTIONS = 102,
    HANDLERS = 104,
    DEBUG_INFO = 105,
    CLAUSE_SIZE = 24,
    CLAUSE_HANDLER_END = 16,

    BUCKET_SIZE = 64, /* four keys, and their values */
    BUCKET_VALUES = 32
};

typedef struct {
    uint64_t start;
    uint32_t size;
} section;

static section section_of(nt_clr *clr, uint64_t base, uint64_t header, uint32_t kind)
{
    uint32_t count = nt_peek_u32(clr, header + HEADER_COUNT);

    for (uint64_t i = 0; i < NT_MIN(count, MOST_SECTIONS); i++) {
        uint64_t entry = header + HEADER_SECTIONS + 12 * i;

        if (nt_peek_u32(clr, entry) == kind)
            return (section){base + nt_peek_u32(clr, entry + 4), nt_peek_u32(clr, entry + 8)};
    }
    return (section){0};
}

/* The first bucket holds only their number. A value is a pointer, halved, under a flag. */
uint64_t nt_precompiled_method(nt_clr *clr, uint64_t map, uint64_t start)
{
    uint64_t buckets = nt_peek_word(clr, map + clr->at.hash_buckets);
    uint32_t count = nt_peek_u32(clr, buckets), seed = (uint32_t)(start >> 2);

    for (uint32_t probe = 0; count > 1 && probe < NT_MIN(count, MOST_PROBES); probe++) {
        uint64_t bucket = buckets + BUCKET_SIZE * (1 + (uint64_t)(seed % count));

        for (uint64_t slot = bucket; slot < bucket + BUCKET_VALUES; slot += 8)
            if (nt_peek_word(clr, slot) == start)
                return nt_peek_word(clr, slot + BUCKET_VALUES) << 1;
        if (!(nt_peek_word(clr, bucket + BUCKET_VALUES) >> 63)) /* it has never overflowed */
            break;
        seed += 1 + (uint32_t)((start >> 5) + 1) % (count - 1);
    }
    return 0;
}

/* The size of a method up to the end of its last handler, or 0. Each handler is a funclet. */
static uint32_t size_with_handlers(nt_clr *clr, uint64_t base, section methods, uint32_t begin)
{
    uint32_t size = 0, first, end;
    size_t index = 0;

    NT_SKIP_WHILE(index, methods.size / 8, nt_peek_u32(clr, methods.start + 8 * index) < begin);
    if (nt_peek_u32(clr, methods.start + 8 * index) != begin)
        return 0;
    first = nt_peek_u32(clr, methods.start + 8 * index + 4);
    end = nt_peek_u32(clr, methods.start + 8 * index + 12);
    for (uint64_t i = 0; i < NT_MIN((end - first) / CLAUSE_SIZE, MOST_PARTS); i++) {
        uint32_t last = nt_peek_u32(clr, base + first + i * CLAUSE_SIZE + CLAUSE_HANDLER_END);

        size = NT_MAX(size, last);
    }
    return size;
}

/* The ones at the low end of a number's first byte tell how many more it has. */
static uint32_t take_number(nt_clr *clr, uint64_t *at)
{
    uint64_t first = nt_peek(clr, *at, 1), bytes;
    unsigned size = 1;

    while (size < 5 && first >> (size - 1) & 1)
        size++;
    bytes = nt_peek(clr, *at, size);
    *at += size;
    return (uint32_t)(bytes >> (size < 5 ? size : 8));
}

/* A sparse array has a table of blocks, and each block is a binary tree of 16 elements. */
static uint64_t element_of(nt_clr *clr, uint64_t array, uint32_t index)
{
    uint32_t header = take_number(clr, &array);
    size_t width = (size_t)1 << NT_MIN(header & 3, 2);
    uint64_t at = array + nt_peek(clr, array + index / 16 * width, width);

    if (index >= header >> 2)
        return 0;
    for (uint32_t bit = 8; bit; bit /= 2) {
        uint64_t next = at;
        uint32_t node = take_number(clr, &next);

        if (!(node & (index & bit ? 2 : 1)))
            return node == index % 16 * 4 ? next : 0;
        at = index & bit ? at + (node >> 2) : next;
    }
    return at;
}

/* An element has its data, or tells how far back the same is found. */
static uint64_t debug_info_of(nt_clr *clr, section infos, uint32_t index)
{
    uint64_t element = infos.size ? element_of(clr, infos.start, index) : 0, data = element;
    uint32_t back = take_number(clr, &data);

    return !element ? 0 : back ? element - back : data;
}

/* The runtime notes a method's entry before it runs it. What follows one is its funclets. */
static bool find_precompiled(nt_clr *clr, uint64_t base, uint64_t module, uint64_t address,
                             nt_clr_code *code)
{
    uint64_t image = nt_peek_word(clr, nt_peek_word(clr, module + clr->at.module_precompiled) +
                                           clr->at.precompiled_whole);
    uint64_t header = nt_peek_word(clr, image + clr->at.precompiled_header), part = 0;
    section parts = section_of(clr, base, header, FUNCTIONS);
    uint32_t begin = 0, whole;
    size_t index = 0;

    NT_SKIP_WHILE(index, (size_t)(parts.size / part_size(clr)),
                  base + nt_peek_u32(clr, parts.start + index * part_size(clr)) <= address);
    for (int step = 0; !code->method && index && step < MOST_PARTS; step++) {
        part = parts.start + --index * part_size(clr);
        begin = nt_peek_u32(clr, part);
        code->method =
            nt_precompiled_method(clr, image + clr->at.precompiled_methods, base + begin);
    }
    whole = size_with_handlers(clr, base, section_of(clr, base, header, HANDLERS), begin);
    code->start = base + begin;
    code->size = whole ? whole : part_end(clr, base, part) - begin;
    code->is_precompiled = true;
    code->debug_info =
        debug_info_of(clr, section_of(clr, base, header, DEBUG_INFO), (uint32_t)index);
    return code->method;
}

bool nt_find_code(nt_clr *clr, uint64_t address, nt_clr_code *code)
{
    uint64_t range = range_of(clr, address);
    uint64_t module = nt_peek_word(clr, range + clr->at.range_module);
    uint64_t heap = nt_peek_word(clr, range + clr->at.range_heap);

    *code = (nt_clr_code){0};
    return (module ? find_precompiled(clr, nt_peek_word(clr, range), module, address, code)
                   : heap && find_jitted(clr, heap, address, code)) &&
           address - code->start < code->size;
}
