/* Methods as frames, with the names, origins and tests that a trace of them would have. */
#include <string.h>

#include "reader.h"

#define STUB_NAME "IL_STUB" /* with which each begins */

enum {
    ROW_BITS = 12, /* of a method's row that it has itself; its chunk has the rest */
    KIND = 7,      /* in its flags */
    DYNAMIC = 7,
    LONGEST_SIGNATURE = 4096
};

/* All that makes a frame. */
typedef struct {
    nt_method method;
    nt_source_lines lines;
    nt_origin told;
    nt_test_body test; /* without a name if it is none */
} place;

static uint64_t chunk_of(nt_clr *clr, uint64_t method)
{
    return method - clr->at.chunk_end - 8 * nt_peek(clr, method + clr->at.method_index, 1);
}

static const nt_type *type_of_method(nt_clr *clr, uint64_t method)
{
    return nt_type_at(clr, nt_peek_word(clr, chunk_of(clr, method) + clr->at.chunk_table));
}

static uint32_t token_of(nt_clr *clr, uint64_t method)
{
    uint32_t mask = (1U << ROW_BITS) - 1;
    uint32_t high = nt_peek_u32(clr, chunk_of(clr, method) + clr->at.chunk_row) & mask;

    return nt_token(NT_TABLE_METHOD_DEF,
                    high << ROW_BITS | (nt_peek_u32(clr, method + clr->at.method_row) & mask));
}

/* A module that is new to us may change what the others seem to be. */
static void find_owners(nt_clr *clr)
{
    size_t count, found = 0;
    uint64_t *addresses = nt_list_modules(clr, SIZE_MAX, &count);
    nt_owned_module *owned = nt_alloc(count, sizeof(*owned));

    for (size_t i = 0; i < count; i++) {
        nt_clr_module *module = nt_module_at(clr, addresses[i]);

        if (module)
            owned[found++] = (nt_owned_module){&module->file, module->name};
    }
    nt_find_owners(owned, found);
    for (size_t i = 0; i < found; i++) {
        nt_clr_module *module = NT_OWNER(owned[i].module, nt_clr_module, file);

        module->owner = module->image.size ? owned[i].owner : NT_ORIGIN_GENERATED;
        module->has_owner = true;
        clr->has_test_framework |= nt_is_test_framework(module->name);
    }
    free(owned);
    free(addresses);
}

/* False if its name alone says whose it is. */
static bool learn_owner(nt_clr *clr, nt_clr_module *module)
{
    if (nt_origin_of(module->name, "", "", NT_ORIGIN_APPLICATION) != NT_ORIGIN_APPLICATION)
        return false;
    if (!module->has_owner)
        find_owners(clr);
    module->has_owner = true;
    return true;
}

nt_origin nt_origin_of_type(nt_clr *clr, const nt_type *type)
{
    nt_clr_module *module = nt_module_at(clr, nt_whole_type(type)->module);

    return module ? nt_origin_of(module->name, nt_type_definition(clr, type), "",
                                 learn_owner(clr, module) ? module->owner : NT_ORIGIN_NONE)
                  : NT_ORIGIN_RUNTIME;
}

static void find_origin(nt_clr *clr, nt_clr_module *module, place *found)
{
    if (!learn_owner(clr, module))
        return;
    found->told = module->owner;
    if (clr->has_test_framework && !module->has_tests &&
        nt_origin_of(module->name, "", "", module->owner) > NT_ORIGIN_FRAMEWORK) {
        module->has_tests = true;
        module->tests = nt_test_set_of(&module->file);
    }
    if (nt_find_test(&module->tests, &found->method, &found->test)) {
        found->told = NT_ORIGIN_APPLICATION;
        found->test.type = nt_pool_keep(&clr->kept, found->test.type);
        found->test.name = nt_pool_keep(&clr->kept, found->test.name);
    } else {
        found->test.type = found->test.name = NULL;
        if (found->lines.file && found->told != NT_ORIGIN_PACKAGE &&
            nt_is_generated_source(found->lines.file))
            found->told = NT_ORIGIN_GENERATED;
    }
}

/* Without its `type`, a generic type lacks its arguments. */
static void name_defined(nt_clr *clr, uint64_t module, const nt_type *type, uint32_t token,
                         nt_method *method)
{
    const nt_metadata *metadata = nt_metadata_at(clr, module);
    nt_buf text = {0};

    method->token = token;
    if (type)
        nt_buf_add_runtime_type(&text, clr, type);
    else
        nt_buf_add_type_path(&text, metadata, nt_metadata_owner(metadata, token));
    method->type = nt_clr_keep_text(clr, &text);
    nt_buf_puts(&text, nt_metadata_string(metadata, token, NT_METHOD_NAME));
    if (!text.length)
        nt_buf_putc(&text, '?');
    method->name = nt_clr_keep_text(clr, &text);
    nt_buf_add_parameters(&text, metadata, nt_metadata_blob(metadata, token, NT_METHOD_SIGNATURE));
    method->signature = nt_clr_keep_text(clr, &text);
}

/* A stub, or a method that was emitted without a type. */
static void name_dynamic(nt_clr *clr, const nt_type *type, uint64_t address, nt_method *method)
{
    uint32_t size = nt_peek_u32(clr, address + clr->at.method_signature_size);
    nt_buf text = {0}, bytes = {0};
    nt_cursor signature = nt_peek_buf(clr, nt_peek_word(clr, address + clr->at.method_signature),
                                      NT_MIN(size, LONGEST_SIGNATURE), &bytes);

    method->type = "dynamicClass";
    nt_peek_text(clr, nt_peek_word(clr, address + clr->at.method_name), 1, &text);
    method->name = nt_clr_keep_text(clr, &text);
    nt_buf_add_parameters(&text, nt_metadata_at(clr, nt_whole_type(type)->module), signature);
    method->signature = nt_clr_keep_text(clr, &text);
    nt_buf_free(&bytes);
}

static void name_method(nt_clr *clr, const nt_type *type, uint64_t address, nt_method *method)
{
    if ((nt_peek(clr, address + clr->at.method_flags, 2) & KIND) == DYNAMIC)
        name_dynamic(clr, type, address, method);
    else
        name_defined(clr, nt_whole_type(type)->module, type, token_of(clr, address), method);
}

bool nt_name_code(nt_clr *clr, const nt_clr_code *code, nt_method *method)
{
    const nt_type *type = code->method ? type_of_method(clr, code->method) : NULL;

    *method = (nt_method){code->start, code->size, .id = code->method ? code->method : code->start,
                          .module_id = type ? nt_whole_type(type)->module : code->module};
    if (type)
        name_method(clr, type, code->method, method);
    else if (code->row)
        name_defined(clr, code->module, NULL, nt_token(NT_TABLE_METHOD_DEF, code->row), method);
    return method->name && *method->name && strcmp(method->name, "?") != 0;
}

bool nt_may_unload(nt_clr *clr, uint64_t method)
{
    const nt_type *type = type_of_method(clr, method);

    return type && nt_whole_type(type)->flags >> clr->at.table_unloading_bit & 1;
}

static const place *keep_place(nt_clr *clr, nt_clr_module *module, place *found,
                               nt_source_lines lines)
{
    found->method.module = module->name;
    found->lines.file = lines.file ? nt_pool_keep(&clr->kept, lines.file) : NULL;
    found->lines.line = lines.line;
    found->lines.last_line = lines.last_line;
    found->lines.is_approximate = lines.is_approximate;
    find_origin(clr, module, found);
    return nt_clr_keep(clr, found, sizeof(*found));
}

/* At an address in its `code`, or without that as a whole. */
static const place *read_method_place(nt_clr *clr, uint64_t method, const nt_clr_code *code,
                                      uint64_t address)
{
    const nt_type *type = type_of_method(clr, method);
    nt_clr_module *module = type ? nt_module_at(clr, nt_whole_type(type)->module) : NULL;
    nt_source_lines lines = {0};
    place found;

    if (!module)
        return NULL;
    memset(&found, 0, sizeof(found)); /* the padding is interned too */
    name_method(clr, type, method, &found.method);
    if (found.method.token)
        lines = !code ? nt_lines_of_method(module, found.method.token)
                      : nt_lines_of_code(clr, module, found.method.token, code, address);
    return keep_place(clr, module, &found, lines);
}

static const place *read_code_place(nt_clr *clr, uint64_t address, bool is_whole)
{
    nt_clr_code code;

    return nt_find_code(clr, address, &code)
               ? read_method_place(clr, code.method, is_whole ? NULL : &code, address)
               : NULL;
}

static const place *read_await_place(nt_clr *clr, const nt_type *machine, int32_t state)
{
    const nt_clr_type *whole = nt_whole_type(machine);
    const nt_type *shared = nt_type_at(clr, whole->shared);
    nt_clr_module *module = nt_module_at(clr, whole->module);
    uint32_t token =
        nt_metadata_method(nt_metadata_at(clr, whole->module), whole->token, "MoveNext");
    place found;

    if (!token || !shared)
        return NULL;
    memset(&found, 0, sizeof(found));
    name_defined(clr, whole->module, shared, token, &found.method);
    return keep_place(clr, module, &found, nt_lines_of_await(module, token, state));
}

static uint32_t frame_of(nt_frames *frames, const place *found)
{
    uint32_t frame;

    if (!found)
        return NT_NO_FRAME;
    frame = nt_frame_of_method(frames, &found->method, found->told);
    if (found->test.name)
        nt_frame_mark_test(frames, frame, &found->test);
    return found->lines.line ? nt_frame_with_lines(frames, frame, found->lines) : frame;
}

uint32_t nt_frame_of_code(nt_clr *clr, nt_frames *frames, uint64_t address, bool is_return)
{
    const void *found;

    address -= is_return;
    if (nt_recall(clr, NT_KNOWN_CODE, address, &found))
        return frame_of(frames, found);
    found = nt_remember(clr, NT_KNOWN_CODE, address, read_code_place(clr, address, false));
    if (found && !((const place *)found)->method.token) /* a dynamic method's code can be freed */
        nt_forget_soon(clr, NT_KNOWN_CODE, address);
    return frame_of(frames, found);
}

uint32_t nt_frame_around_code(nt_clr *clr, nt_frames *frames, uint64_t address)
{
    return frame_of(frames, read_code_place(clr, address, true));
}

uint32_t nt_frame_of_handle(nt_clr *clr, nt_frames *frames, uint64_t method)
{
    return frame_of(frames, read_method_place(clr, method, NULL, 0));
}

uint32_t nt_frame_of_named(nt_clr *clr, nt_frames *frames, const nt_method *method,
                           nt_source_lines lines)
{
    nt_clr_module *module = nt_module_at(clr, method->module_id);
    place found = {*method, lines};

    if (!module)
        return NT_NO_FRAME;
    found.method.module = module->name;
    find_origin(clr, module, &found);
    return frame_of(frames, &found);
}

uint32_t nt_frame_of_await(nt_clr *clr, nt_frames *frames, const nt_type *machine, int32_t state)
{
    const void *found;
    uint64_t key;

    if (!machine)
        return NT_NO_FRAME;
    state = state < 0 || state >= 1 << 11 ? -1 : state;
    key = machine->table << 9 ^ (uint64_t)(state + 1);
    if (!nt_recall(clr, NT_KNOWN_AWAITS, key, &found))
        found = nt_remember(clr, NT_KNOWN_AWAITS, key, read_await_place(clr, machine, state));
    return frame_of(frames, found);
}

bool nt_is_method_code(nt_clr *clr, uint64_t address)
{
    char name[sizeof(STUB_NAME) - 1];
    nt_clr_code code;

    if (!nt_find_code(clr, address, &code))
        return false;
    if ((nt_peek(clr, code.method + clr->at.method_flags, 2) & KIND) != DYNAMIC)
        return true;
    nt_peek_into(clr, nt_peek_word(clr, code.method + clr->at.method_name), name, sizeof(name));
    return memcmp(name, STUB_NAME, sizeof(name)) != 0;
}

const nt_type *nt_type_of_code(nt_clr *clr, uint64_t address)
{
    nt_clr_code code;

    return nt_find_code(clr, address, &code) ? type_of_method(clr, code.method) : NULL;
}

void nt_visit_members_used(nt_clr *clr, const nt_type *machine, uint64_t address,
                           void (*visit)(void *context, const char *name), void *context)
{
    const nt_clr_type *type = nt_whole_type(machine ? machine : nt_type_of_code(clr, address));
    const nt_clr_module *module = type ? nt_module_at(clr, type->module) : NULL;
    const nt_metadata *metadata = module ? nt_metadata_at(clr, type->module) : NULL;
    nt_clr_code code;

    if (module && machine)
        nt_visit_il(module, nt_metadata_method(metadata, type->token, "MoveNext"), visit, context);
    else if (module && nt_find_code(clr, address, &code))
        nt_visit_il(module, token_of(clr, code.method), visit, context);
}
