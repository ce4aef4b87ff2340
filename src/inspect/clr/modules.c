/* Images are read from memory, since a module's file may be gone, packed, or never have been. */
#include <string.h>

#include "reader.h"

enum {
    MOST_MODULES = 1 << 14,
    MOST_BLOCKS = 64,
    IS_MAPPED = 1,

    /* The list of assemblies has a count and then its first block. */
    LIST_BLOCK = 8,
    BLOCK_COUNT = 8,
    BLOCK_ITEMS = 16,
    FIRST_BLOCK_COUNT = 5
};

/* Another assembly may be loaded where one was unloaded. Its PE header tells of its build. */
typedef struct {
    uint64_t address, base, size, is_mapped;
    const char *name, *path;
    uint8_t header[256];
} identity;

static size_t read_far(void *clr, uint64_t address, void *bytes, size_t size)
{
    return nt_peek_bytes(clr, address, bytes, size);
}

static void identify(nt_clr *clr, uint64_t address, identity *found)
{
    uint64_t image =
        nt_peek_word(clr, nt_peek_word(clr, address + clr->at.module_file) + clr->at.file_image);
    uint64_t layout = nt_peek_word(clr, image + clr->at.image_layout);
    nt_buf text = {0};

    memset(found, 0, sizeof(*found));
    found->address = address;
    found->base = nt_peek_word(clr, layout + clr->at.layout_base);
    found->size = nt_peek_u32(clr, layout + clr->at.layout_size);
    found->is_mapped = nt_peek_u32(clr, layout + clr->at.layout_flags) & IS_MAPPED;
    nt_peek_bytes(clr, found->base, found->header, sizeof(found->header));
    nt_peek_text(clr, nt_peek_word(clr, address + clr->at.module_name), 1, &text);
    found->name = nt_clr_keep_text(clr, &text);
    nt_peek_text(clr, nt_peek_word(clr, image + clr->at.image_path), 2, &text);
    found->path = nt_clr_keep_text(clr, &text);
}

static nt_clr_module *new_module(nt_clr *clr, const identity *found)
{
    nt_clr_module *module = nt_alloc(1, sizeof(*module));
    char *stem = nt_program_stem(*found->path ? found->path : found->name);
    nt_pdb_reference reference;

    module->name = nt_pool_keep(&clr->kept, stem);
    free(stem);
    nt_image_open_far(&module->image, (nt_far_bytes){read_far, clr, found->base}, found->size,
                      found->is_mapped);
    reference = nt_image_pdb_reference(&module->image);
    module->file = (nt_module){clr->root.path, found->path, nt_clr_keep_text(clr, &reference.path)};
    memcpy(module->file.pdb_id, reference.id, NT_PDB_ID_SIZE);
    nt_pdb_reference_free(&reference);
    return module;
}

static nt_clr_module **slot_of(uint64_t *value)
{
    return (nt_clr_module **)(void *)value;
}

nt_clr_module *nt_module_at(nt_clr *clr, uint64_t address)
{
    nt_clr_module **module;
    const void *known;
    identity found;

    if (nt_recall(clr, NT_KNOWN_MODULES, address, &known))
        return (nt_clr_module *)known;
    identify(clr, address, &found);
    if (!*found.name || clr->modules.count >= MOST_MODULES)
        return (nt_clr_module *)nt_remember(clr, NT_KNOWN_MODULES, address, NULL);
    module = slot_of(nt_map_at(&clr->modules, nt_intern(&clr->kept, &found, sizeof(found))));
    if (!*module)
        *module = new_module(clr, &found);
    (*module)->is_used = true;
    if (!found.size) /* it may be still being loaded */
        nt_forget_soon(clr, NT_KNOWN_MODULES, address);
    return (nt_clr_module *)nt_remember(clr, NT_KNOWN_MODULES, address, *module);
}

const nt_metadata *nt_metadata_at(nt_clr *clr, uint64_t address)
{
    static const nt_metadata nothing;
    nt_clr_module *module = nt_module_at(clr, address);

    if (!module)
        return &nothing;
    if (!module->has_metadata && !nt_image_metadata(&module->image, &module->metadata))
        nt_metadata_free(&module->metadata);
    module->has_metadata = true;
    return &module->metadata;
}

/* Before .NET 11 the list has an object for each assembly, which begins with a pointer to that. */
uint64_t *nt_list_modules(nt_clr *clr, size_t most, size_t *count)
{
    uint64_t list = clr->domain + clr->at.domain_assemblies, block = list + LIST_BLOCK;
    size_t left = NT_MIN(nt_peek_u32(clr, list), NT_MIN(most, MOST_MODULES));
    uint64_t *modules = nt_alloc(left, sizeof(*modules));

    *count = 0;
    if (nt_peek_u32(clr, block + BLOCK_COUNT) != FIRST_BLOCK_COUNT)
        return modules;
    for (int step = 0; block && left && step < MOST_BLOCKS;
         step++, block = nt_peek_word(clr, block)) {
        uint32_t size = nt_peek_u32(clr, block + BLOCK_COUNT);

        for (uint64_t i = 0; i < size && left; i++, left--) {
            uint64_t item = nt_peek_word(clr, block + BLOCK_ITEMS + 8 * i);
            uint64_t assembly = clr->major < 11 ? nt_peek_word(clr, item) : item;

            modules[*count] = nt_peek_word(clr, assembly + clr->at.assembly_module);
            *count += modules[*count] != 0;
        }
    }
    return modules;
}

/* Such a table is a chain of arrays. The low bits of an entry are flags. */
uint64_t nt_module_lookup(nt_clr *clr, uint64_t map, uint32_t token)
{
    uint64_t row = nt_token_row(token);

    for (int step = 0; map && step < MOST_BLOCKS; step++, map = nt_peek_word(clr, map)) {
        uint32_t count = nt_peek_u32(clr, map + clr->at.map_count);

        if (row < count)
            return nt_peek_word(clr, nt_peek_word(clr, map + clr->at.map_items) + 8 * row) &
                   ~UINT64_C(1);
        row -= count;
    }
    return 0;
}

static void free_module(nt_clr_module *module)
{
    nt_image_close(&module->image);
    nt_metadata_free(&module->metadata);
    nt_pdb_free(module->pdb);
    nt_test_set_free(&module->tests);
    free(module);
}

void nt_retire_modules(nt_clr *clr)
{
    nt_map kept = {0};
    nt_map_entry *entry;

    for (size_t at = 0; (entry = nt_map_next(&clr->modules, &at));) {
        nt_clr_module *module = *slot_of(&entry->value);

        if (module->is_used) {
            module->is_used = false;
            module->has_owner &= clr->has_test_framework;
            *nt_map_at(&kept, entry->key) = entry->value;
        } else {
            free_module(module);
        }
    }
    nt_map_free(&clr->modules);
    clr->modules = kept;
}
