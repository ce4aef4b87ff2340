/* Unpacks what a compiler has noted about a body of code: its map to IL, and its inline tree. */
#include "reader.h"

enum {
    HAS_PATCHPOINTS = 1,
    HAS_INLINE_TREE = 2,
    IL_BIAS = 3,
    IS_CALL = 0x10, /* of an entry of nibbles; in one of bits it is the lowest */
    IS_AWAIT = 4,   /* of an entry of bits, in a runtime-async method */
    MOST_ENTRIES = 1 << 16,
    MOST_NODES = 1 << 12
};

/* In the order in which .NET 11 has them. Earlier ones give the sizes of only the first two. */
enum {
    MAP,
    VARIABLES,
    ORIGINAL_MAP,
    PATCHPOINTS,
    INLINE_TREE,
    AWAITS,
    PART_COUNT
};

#define PROLOG (UINT32_MAX - 1) /* as an IL offset */

/* Reads from the lowest bit of each byte up. */
typedef struct {
    nt_clr *clr;
    uint64_t address, bit;
} bit_reader;

static uint32_t take_bits(bit_reader *from, unsigned count)
{
    uint64_t bytes =
        nt_peek(from->clr, from->address + from->bit / 8, (size_t)(from->bit % 8 + count + 7) / 8);

    bytes >>= from->bit % 8;
    from->bit += count;
    return (uint32_t)(bytes & ((UINT64_C(1) << count) - 1));
}

/* Three bits in each nibble, the highest first. The fourth says that more follow. */
static uint32_t take_nibbles(bit_reader *from)
{
    uint32_t value = 0, nibble = 8;

    for (int i = 0; i < 11 && nibble & 8; i++) {
        nibble = take_bits(from, 4);
        value = value << 3 | (nibble & 7);
    }
    return value;
}

static void align(bit_reader *from)
{
    from->bit = (from->bit + 7) / 8 * 8;
}

/* The addresses of the parts of a body's debug info. Each is 0 if there is none. */
typedef struct {
    uint64_t map, inline_tree;
} parts;

static parts find_parts(nt_clr *clr, const nt_clr_code *code)
{
    bit_reader from = {clr, code->is_precompiled ? nt_precompiled_debug_info(clr, code)
                                                 : code->debug_info};
    uint32_t flags = clr->major < 11 && !code->is_precompiled ? take_bits(&from, 8) : 0;
    uint32_t sizes[PART_COUNT] = {0};
    size_t count = VARIABLES + 1;
    parts found = {0};

    if (!from.address)
        return found;
    if (flags & HAS_PATCHPOINTS)
        from.address +=
            clr->at.patchpoints_end +
            4 * (uint64_t)nt_peek_u32(clr, from.address + 1 + clr->at.patchpoints_count);
    if (flags & HAS_INLINE_TREE) {
        uint32_t size = take_bits(&from, 32);

        found.inline_tree = from.address + from.bit / 8;
        from.address += size;
    }
    sizes[MAP] = take_nibbles(&from);
    if (!sizes[MAP] && clr->major >= 11) {
        sizes[MAP] = take_nibbles(&from);
        count = PART_COUNT;
    }
    for (size_t i = VARIABLES; i < count; i++)
        sizes[i] = take_nibbles(&from);
    align(&from);
    from.address += from.bit / 8;
    found.map = sizes[MAP] ? from.address : 0;
    if (sizes[INLINE_TREE])
        found.inline_tree =
            from.address + sizes[MAP] + sizes[VARIABLES] + sizes[ORIGINAL_MAP] + sizes[PATCHPOINTS];
    return found;
}

/* Entries for calls are left out, as in a trace: they lie within the runs of their statements. */
size_t nt_il_map_of(nt_clr *clr, const nt_clr_code *code, nt_il_entry **map)
{
    bit_reader from = {clr, find_parts(clr, code).map};
    uint32_t left = from.address ? take_nibbles(&from) : 0;
    unsigned flag_bits = clr->at.bounds_flag_bits, step_bits = 0, il_bits = 0;
    nt_il_entry *entries, entry = {0};
    size_t count = 0;

    left = left > MOST_ENTRIES ? 0 : left;
    *map = entries = nt_alloc(2 * (size_t)left, sizeof(*entries));
    if (flag_bits) {
        step_bits = take_nibbles(&from) % 32 + 1;
        il_bits = take_nibbles(&from) % 32 + 1;
        align(&from);
    }
    while (left--) {
        uint32_t flags = take_bits(&from, flag_bits);

        entry.native += flag_bits ? take_bits(&from, step_bits) : take_nibbles(&from);
        entry.il = (flag_bits ? take_bits(&from, il_bits) : take_nibbles(&from)) - IL_BIAS;
        if (!(flag_bits ? flags & 1 : take_nibbles(&from) & IS_CALL))
            entries[count++] = entry;
        /* Such code stands for one instruction. An entry without code ends its run of IL. */
        if (flags & IS_AWAIT)
            entries[count++] = (nt_il_entry){code->size, entry.il + 1};
    }
    return count;
}

/* A difference from the field's value before, whose sign is its lowest bit. */
static uint32_t take_step(bit_reader *from)
{
    uint32_t step = take_nibbles(from);

    return step & 1 ? 0 - (step >> 1) : step >> 1;
}

bool nt_read_inline_tree(nt_clr *clr, const nt_clr_code *code, nt_inline_tree *tree)
{
    bit_reader from = {clr, code->is_precompiled ? 0 : find_parts(clr, code).inline_tree};
    uint32_t nodes = from.address ? take_nibbles(&from) : 0;
    uint32_t entries = nodes > 1 ? take_nibbles(&from) : 0;
    nt_inline_node node = {.il = PROLOG};
    nt_inline_entry entry = {.il = PROLOG};

    *tree = (nt_inline_tree){*code};
    if (!entries || entries > MOST_ENTRIES || nodes > MOST_NODES)
        return false;
    tree->nodes = nt_alloc(nodes, sizeof(node));
    tree->entries = nt_alloc(entries, sizeof(entry));
    while (tree->node_count < nodes) {
        node.method = take_bits(&from, 32);
        node.method |= (uint64_t)take_bits(&from, 32) << 32;
        node.il += take_step(&from);
        node.child += take_step(&from);
        node.sibling += take_step(&from);
        tree->nodes[tree->node_count++] = node;
    }
    while (tree->entry_count < entries) {
        uint32_t distance = take_nibbles(&from);

        entry.native += distance;
        entry.node += take_step(&from);
        entry.il += take_step(&from);
        take_nibbles(&from); /* its flags */
        if (distance > code->size || entry.native > code->size || entry.node >= nodes)
            return false;
        tree->entries[tree->entry_count++] = entry;
    }
    return tree->nodes[0].method == code->method;
}
