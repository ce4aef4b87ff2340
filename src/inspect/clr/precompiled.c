/* Precompiled code: a ReadyToRun image, of one assembly or of many. */
#include "reader.h"

enum {
    MOST_PARTS = 4096, /* of one method: its main part and its funclets */
    MOST_SECTIONS = 64,
    MOST_PROBES = 1024,
    MOST_METHODS = 1 << 20,
    LONGEST_SIGNATURE = 512,

    HEADER_COUNT = 12,
    HEADER_SECTIONS = 16,
    FUNCTIONS = 102,
    METHODS = 103,
    HANDLERS = 104,
    DEBUG_INFO = 105,
    INSTANCES = 109, /* of generic methods, and of the methods of generic types */
    CLAUSE_SIZE = 24,
    CLAUSE_HANDLER_END = 16,

    BUCKET_SIZE = 64, /* four keys, and their values */
    BUCKET_VALUES = 32,

    /* The flags of an instance's signature. */
    HAS_ARGUMENTS = 0x04,
    IS_INDIRECT = 0x08 | 0x10 | 0x20 | 0x80,
    HAS_OWNER = 0x40
};

typedef struct {
    uint64_t start;
    uint32_t size;
} section;

/* On arm64 the length is in the data for unwinding, or packed in place of a pointer to that. */
uint32_t nt_part_end(nt_clr *clr, uint64_t base, uint64_t part)
{
    uint32_t second = nt_peek_u32(clr, part + 4);

    if (!clr->is_arm)
        return second;
    return nt_peek_u32(clr, part) +
           4 * (second & 3 ? second >> 2 & 0x7FF : nt_peek_u32(clr, base + second) & 0x3FFFF);
}

static section section_of(nt_clr *clr, const nt_code_range *image, uint32_t kind)
{
    uint32_t count = nt_peek_u32(clr, image->header + HEADER_COUNT);

    for (uint64_t i = 0; i < NT_MIN(count, MOST_SECTIONS); i++) {
        uint64_t entry = image->header + HEADER_SECTIONS + 12 * i;

        if (nt_peek_u32(clr, entry) == kind)
            return (section){image->start + nt_peek_u32(clr, entry + 4),
                             nt_peek_u32(clr, entry + 8)};
    }
    return (section){0};
}

/* The first bucket holds only their number. A value is a pointer, halved, under a flag. */
static uint64_t method_at_entry(nt_clr *clr, uint64_t map, uint64_t start)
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
uint64_t nt_precompiled_debug_info(nt_clr *clr, const nt_clr_code *code)
{
    uint64_t element = code->debug_info ? element_of(clr, code->debug_info, code->part) : 0;
    uint64_t data = element;
    uint32_t back = take_number(clr, &data);

    return !element ? 0 : back ? element - back : data;
}

/*
 * The runtime's table of entries is lost with its process. The image has one too, which leads from
 * a method to its first part, so it is turned round.
 */
static void note_entry(nt_clr *clr, section parts, uint64_t entry, uint32_t row)
{
    uint32_t value = take_number(clr, &entry), index = value >> (value & 1 ? 2 : 1);

    *nt_map_at(&clr->precompiled_rows, parts.start + index * nt_part_size(clr)) = row;
}

static void note_instance(nt_clr *clr, section parts, uint64_t instance)
{
    uint8_t bytes[LONGEST_SIGNATURE];
    nt_cursor signature = nt_cursor_over(bytes, sizeof(bytes));
    uint32_t flags, row;

    nt_peek_into(clr, instance, bytes, sizeof(bytes));
    flags = nt_take_compressed(&signature);
    if (flags & HAS_OWNER)
        nt_skip_type(&signature);
    row = nt_take_compressed(&signature);
    for (uint32_t left = flags & HAS_ARGUMENTS ? nt_take_compressed(&signature) : 0;
         left && !signature.failed; left--)
        nt_skip_type(&signature);
    if (!signature.failed && !(flags & IS_INDIRECT))
        note_entry(clr, parts, instance + (uint64_t)(signature.at - bytes), row);
}

/* A hash table lists where each bucket begins. An item is a byte of its hash, and a distance. */
static void note_instances(nt_clr *clr, section parts, section table)
{
    uint64_t header = nt_peek(clr, table.start, 1), list = table.start + 1;
    size_t width = (size_t)1 << NT_MIN(header & 3, 2);
    uint64_t at = list + nt_peek(clr, list, width);
    uint64_t end = list + nt_peek(clr, list + (width << (header >> 2) % 32), width);

    for (int left = MOST_METHODS; at < end && left; left--) {
        uint64_t from = ++at;

        note_instance(clr, parts, from + take_number(clr, &at));
    }
}

static uint32_t row_of_part(nt_clr *clr, const nt_code_range *image, uint64_t part)
{
    if (!(*nt_map_at(&clr->precompiled_rows, image->header))++) {
        section parts = section_of(clr, image, FUNCTIONS);
        uint64_t methods = section_of(clr, image, METHODS).start, entry = methods;
        uint32_t count = take_number(clr, &entry) >> 2;

        for (uint32_t i = 0; i < NT_MIN(count, MOST_METHODS); i++)
            if ((entry = element_of(clr, methods, i)) != 0)
                note_entry(clr, parts, entry, i + 1);
        note_instances(clr, parts, section_of(clr, image, INSTANCES));
    }
    return (uint32_t)nt_map_get(&clr->precompiled_rows, part);
}

/* The runtime notes a method's entry before it runs it. What follows one is its funclets. */
bool nt_find_precompiled(nt_clr *clr, const nt_code_range *image, uint64_t address,
                         nt_clr_code *code)
{
    section parts = section_of(clr, image, FUNCTIONS);
    uint64_t base = image->start, part = 0;
    uint32_t begin = 0, whole;
    size_t index = 0;

    NT_SKIP_WHILE(index, (size_t)(parts.size / nt_part_size(clr)),
                  base + nt_peek_u32(clr, parts.start + index * nt_part_size(clr)) <= address);
    for (int step = 0; !code->method && !code->row && index && step < MOST_PARTS; step++) {
        part = parts.start + --index * nt_part_size(clr);
        begin = nt_peek_u32(clr, part);
        if (clr->is_dead)
            code->row = row_of_part(clr, image, part);
        else
            code->method =
                method_at_entry(clr, image->image + clr->at.precompiled_methods, base + begin);
    }
    whole = size_with_handlers(clr, base, section_of(clr, image, HANDLERS), begin);
    code->start = base + begin;
    code->size = whole ? whole : nt_part_end(clr, base, part) - begin;
    code->is_precompiled = true;
    code->module = image->module;
    code->debug_info = section_of(clr, image, DEBUG_INFO).start;
    code->part = (uint32_t)index;
    return code->method || code->row;
}
