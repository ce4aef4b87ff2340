/* Source lines: from native code to IL by the compiler's debug info, and on by the PDB. */
#include <string.h>

#include "reader.h"

enum {
    HAS_PATCHPOINTS = 1,
    HAS_INLINE_TREE = 2,
    IL_BIAS = 3,
    IS_CALL = 0x10, /* of an entry of nibbles; in one of bits it is the lowest */
    IS_AWAIT = 4,   /* of an entry of bits, in a runtime-async method */
    MOST_ENTRIES = 1 << 16,

    NO_OPTIMIZING = 0x100, /* in a DebuggableAttribute */
    LARGEST_METHOD_DESC = 72
};

/* A test framework's lines help nobody, and unpacking them takes long. */
static nt_pdb *pdb_of(nt_clr_module *module)
{
    nt_error error;

    if (!module->has_pdb) {
        module->has_pdb = true;
        module->pdb = nt_is_test_module(module->name)
                          ? NULL
                          : nt_pdb_find_for(&module->file, &module->image, &error);
    }
    return module->pdb;
}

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

/* Steps up to the map, and tells whether there is one. */
static bool skip_header(bit_reader *from, const nt_clr_code *code)
{
    nt_clr *clr = from->clr;
    uint32_t flags = clr->major < 11 && !code->is_precompiled ? take_bits(from, 8) : 0, size;
    unsigned other_sizes = 1;

    if (flags & HAS_PATCHPOINTS)
        from->address +=
            clr->at.patchpoints_end +
            4 * (uint64_t)nt_peek_u32(clr, from->address + 1 + clr->at.patchpoints_count);
    if (flags & HAS_INLINE_TREE)
        from->address += take_bits(from, 32);
    size = take_nibbles(from);
    if (!size && clr->major >= 11) {
        size = take_nibbles(from);
        other_sizes = 5;
    }
    while (other_sizes--)
        take_nibbles(from);
    align(from);
    return size;
}

/* Entries for calls are left out, as in a trace: they lie within the runs of their statements. */
size_t nt_il_map_of(nt_clr *clr, const nt_clr_code *code, nt_il_entry **map)
{
    bit_reader from = {clr, code->is_precompiled ? nt_precompiled_debug_info(clr, code)
                                                 : code->debug_info};
    uint32_t left = from.address && skip_header(&from, code) ? take_nibbles(&from) : 0;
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

static size_t read_runs(nt_clr *clr, const nt_clr_code *code, nt_il_run **runs)
{
    nt_il_entry *entries;
    size_t count = nt_il_map_of(clr, code, &entries);

    count = nt_il_runs(entries, count, code->size, runs);
    free(entries);
    return count;
}

/*
 * A method that has tiers keeps the address of its first code, which is not optimized. The JIT
 * makes an exception for explicit tail calls and for stackalloc with loops, of which we see no
 * sign.
 */
bool nt_is_optimized(nt_clr *clr, const nt_clr_module *module, const nt_clr_code *code)
{
    nt_cursor modes =
        nt_metadata_assembly_attribute(&module->metadata, "System.Diagnostics.DebuggableAttribute");
    bool has_tiers =
        nt_peek_u32(clr, code->method + clr->at.method_row) >> clr->at.method_tiered_bit & 1;

    if (nt_take_u32(&modes) & NO_OPTIMIZING)
        return false;
    for (uint64_t at = 8; has_tiers && !code->is_precompiled && at < LARGEST_METHOD_DESC; at += 8)
        if (nt_peek_word(clr, code->method + at) == code->start)
            return false;
    return true;
}

nt_source_lines nt_lines_of_code(nt_clr *clr, nt_clr_module *module, uint32_t token,
                                 const nt_clr_code *code, uint64_t address)
{
    nt_pdb *pdb = pdb_of(module);
    nt_source_lines lines = {0};
    nt_il_run *runs = NULL;
    size_t count = pdb ? read_runs(clr, code, &runs) : 0, at = 0;

    NT_SKIP_WHILE(at, count, code->start + runs[at].end <= address);
    if (at < count && code->start + runs[at].start <= address)
        lines = nt_pdb_lines(pdb, token, runs[at].first_il, runs[at].last_il);
    lines.is_approximate = lines.line && nt_il_runs_lack_statements(pdb, token, runs, count) &&
                           nt_is_optimized(clr, module, code);
    free(runs);
    return lines;
}

nt_source_lines nt_lines_of_method(nt_clr_module *module, uint32_t token)
{
    nt_pdb *pdb = pdb_of(module);

    return pdb ? nt_pdb_lines(pdb, token, 0, UINT32_MAX) : (nt_source_lines){0};
}

/* IL. */
enum {
    LDARG_0 = 0x02,
    LDC_0 = 0x16,
    LDC_S = 0x1F,
    LDC = 0x20,
    DUP = 0x25,
    CALL = 0x28,
    CALLVIRT = 0x6F,
    LDFLD = 0x7B,
    LDFLDA = 0x7C,
    STFLD = 0x7D,
    STFLD_SIZE = 5
};

/* What an await begins with: `this.state = local = STATE`, up to where it stores the local. */
static void add_state_change(nt_buf *il, int32_t state)
{
    nt_buf_u8(il, LDARG_0);
    if (state <= 8) {
        nt_buf_u8(il, (uint8_t)(LDC_0 + state));
    } else if (state <= INT8_MAX) {
        nt_buf_u8(il, LDC_S);
        nt_buf_u8(il, (uint8_t)state);
    } else {
        nt_buf_u8(il, LDC);
        nt_buf_u32(il, (uint32_t)state);
    }
    nt_buf_u8(il, DUP);
}

/* The order of the awaits in the IL need not be that of their states, so this reads the IL. */
nt_source_lines nt_lines_of_await(nt_clr_module *module, uint32_t token, int32_t state)
{
    nt_pdb *pdb = state >= 0 ? pdb_of(module) : NULL;
    nt_buf wanted = {0}, il = {0};
    nt_source_lines lines = {0};
    uint32_t yield;

    add_state_change(&wanted, state);
    if (pdb)
        nt_image_il(&module->image, nt_metadata_cell(&module->metadata, token, NT_METHOD_BODY),
                    &il);
    for (size_t i = 0; pdb && !lines.line && (yield = nt_pdb_await(pdb, token, i)) <= il.length;
         i++) {
        for (uint32_t stloc_size = 1; stloc_size <= 2; stloc_size++) {
            uint32_t size = (uint32_t)wanted.length + stloc_size + STFLD_SIZE;

            if (size <= yield && memcmp(il.data + yield - size, wanted.data, wanted.length) == 0 &&
                il.data[yield - STFLD_SIZE] == STFLD)
                lines = nt_pdb_lines(pdb, token, yield, yield);
        }
    }
    nt_buf_free(&wanted);
    nt_buf_free(&il);
    return lines;
}

/* It does not decode the rest, since other bytes hardly ever pass for an opcode and a token. */
void nt_visit_il(const nt_clr_module *module, uint32_t method,
                 void (*visit)(void *context, const char *name), void *context)
{
    const nt_metadata *metadata = &module->metadata;
    nt_buf bytes = {0};
    nt_cursor il =
        nt_image_il(&module->image, nt_metadata_cell(metadata, method, NT_METHOD_BODY), &bytes);

    while (nt_cursor_left(&il) >= STFLD_SIZE) {
        uint8_t opcode = nt_take_u8(&il);
        nt_cursor operand = il;
        uint32_t token = nt_take_u32(&operand);
        unsigned table = nt_token_table(token);

        if ((opcode == CALL || opcode == CALLVIRT || opcode == LDFLD || opcode == LDFLDA) &&
            (table == NT_TABLE_METHOD_DEF || table == NT_TABLE_FIELD ||
             table == NT_TABLE_MEMBER_REF))
            visit(context, nt_metadata_string(metadata, token,
                                              table == NT_TABLE_METHOD_DEF ? NT_METHOD_NAME
                                                                           : NT_FIELD_NAME));
    }
    nt_buf_free(&bytes);
}
