/* Source lines: from native code to IL by the compiler's debug info, and on by the PDB. */
#include <string.h>

#include "ntrace/base/text.h"
#include "reader.h"

enum {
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

/* The JIT moves a statement's value into the next, so that has the code of those without an entry.
 */
nt_source_lines nt_lines_of_entry(nt_clr_module *module, uint32_t token, nt_il_neighbours il)
{
    nt_pdb *pdb = pdb_of(module);
    uint32_t first = pdb && il.before < il.own ? nt_pdb_next_statement(pdb, token, il.before) : 0;
    nt_source_lines lines =
        pdb ? nt_pdb_lines(pdb, token, NT_MIN(first, il.own), il.own) : (nt_source_lines){0};

    lines.is_approximate = lines.line && nt_pdb_next_statement(pdb, token, il.own) < il.after;
    return lines;
}

nt_source_lines nt_lines_of_il(nt_clr_module *module, uint32_t token, nt_il_span il)
{
    nt_pdb *pdb = pdb_of(module);

    return pdb ? nt_pdb_lines(pdb, token, il.first, il.last) : (nt_source_lines){0};
}

nt_source_lines nt_lines_of_method(nt_clr_module *module, uint32_t token)
{
    return nt_lines_of_il(module, token, (nt_il_span){0, UINT32_MAX});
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
    NEWOBJ = 0x73,
    LDFLD = 0x7B,
    LDFLDA = 0x7C,
    STFLD = 0x7D,
    STFLD_SIZE = 5,
    METHOD_INSTANCES = 0x2B /* the table of generic methods with their arguments */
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

static nt_cursor il_of(nt_clr *clr, const nt_method *method, nt_buf *bytes)
{
    const nt_clr_module *module = nt_module_at(clr, method->module_id);
    uint32_t body =
        nt_metadata_cell(nt_metadata_at(clr, method->module_id), method->token, NT_METHOD_BODY);

    return module && body ? nt_image_il(&module->image, body, bytes) : nt_cursor_over("", 0);
}

size_t nt_il_size(nt_clr *clr, const nt_method *method)
{
    nt_buf bytes = {0};
    nt_cursor il = il_of(clr, method, &bytes);
    size_t size = nt_cursor_left(&il);

    nt_buf_free(&bytes);
    return size;
}

/* An explicit implementation's name ends with the interface's. The others' names are not at hand.
 */
static bool may_lead_to(const nt_metadata *metadata, uint32_t token, const char *name)
{
    unsigned table = nt_token_table(token);
    const char *called;

    if (table != NT_TABLE_METHOD_DEF && table != NT_TABLE_MEMBER_REF)
        return table == METHOD_INSTANCES;
    called = nt_metadata_string(metadata, token,
                                table == NT_TABLE_METHOD_DEF ? NT_METHOD_NAME : NT_FIELD_NAME);
    return (*called && nt_has_suffix(name, called)) || strcmp(called, "Invoke") == 0;
}

bool nt_narrow_to_calls(nt_clr *clr, const nt_method *caller, const char *name, nt_il_span *span)
{
    const nt_metadata *metadata = nt_metadata_at(clr, caller->module_id);
    nt_il_span found = {UINT32_MAX, 0};
    nt_buf bytes = {0};
    nt_cursor il = il_of(clr, caller, &bytes);

    nt_take(&il, span->first);
    for (uint32_t at = span->first; at <= span->last && nt_cursor_left(&il) >= STFLD_SIZE; at++) {
        uint8_t opcode = nt_take_u8(&il);
        nt_cursor operand = il;

        if ((opcode == CALL || opcode == CALLVIRT || opcode == NEWOBJ) &&
            may_lead_to(metadata, nt_take_u32(&operand), name))
            found = (nt_il_span){NT_MIN(found.first, at), at};
    }
    nt_buf_free(&bytes);
    if (found.first <= found.last)
        *span = found;
    return found.first <= found.last;
}
