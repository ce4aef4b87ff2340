#include <inttypes.h>
#include <string.h>

#include "code_rules.h"
#include "code_window.h"
#include "library.h"
#include "ntrace/base/units.h"
#include "ntrace/os/file.h"
#include "sites.h"

/* The runtime reuses the memory of collected methods without a word, so sites grow stale. */
#define SITE_LIFETIME (300 * NT_SECOND)
#define MOST_SITES 24000
#define IS_RETURN (UINT64_C(1) << 63) /* in the key of a site */

/* A mapped file. */
typedef struct {
    nt_list link;
    uint64_t inode;
    const char *path; /* of the mappings, where equal paths are equal pointers */
    char *name;
    nt_library *library; /* NULL if it is not ELF, or cannot be read */
} module;

typedef struct {
    nt_native_function *function;
    uint64_t inode, origin; /* of its mapping: the file, and where offset 0 would lie */
    bool is_unloaded;
} known_function;

struct nt_address_space {
    nt_mappings mappings;
    nt_code_window code;
    nt_list modules, *libraries;
    nt_unload_visitor *unloaded;
    void *context;
    known_function *functions;
    size_t function_count, function_capacity;
    nt_map function_numbers; /* the start of a loaded function to its index + 1 */
    nt_map sites; /* to a function's index + 1 in the high half, and a rule's number + 1 */
    nt_pool rules;
    uint64_t sites_since;
};

nt_address_space *nt_address_space_new(uv_pid_t pid, nt_list *libraries,
                                       nt_unload_visitor *unloaded, void *context)
{
    nt_address_space *space = nt_alloc(1, sizeof(*space));

    space->mappings.pid = pid;
    space->libraries = libraries;
    space->unloaded = unloaded;
    space->context = context;
    nt_list_init(&space->modules);
    nt_code_window_open(&space->code, &space->mappings);
    return space;
}

static void forget_sites(nt_address_space *space)
{
    nt_map_free(&space->sites);
    nt_pool_free(&space->rules);
}

void nt_address_space_free(nt_address_space *space)
{
    if (!space)
        return;
    NT_LIST_EACH (link, &space->modules) {
        module *file = NT_OWNER(link, module, link);

        nt_library_drop(file->library);
        free(file->name);
        free(file);
    }
    for (size_t i = 0; i < space->function_count; i++) {
        free(space->functions[i].function->name);
        free(space->functions[i].function);
    }
    free(space->functions);
    nt_map_free(&space->function_numbers);
    forget_sites(space);
    nt_code_window_close(&space->code);
    nt_mappings_free(&space->mappings);
    free(space);
}

void nt_address_space_map(nt_address_space *space, const nt_mapping *mapping)
{
    if (!nt_mappings_add(&space->mappings, mapping))
        return;
    forget_sites(space);
    for (size_t i = 0; i < space->function_count; i++) {
        known_function *known = &space->functions[i];
        const nt_native_function *function = known->function;

        if (known->is_unloaded || function->start >= mapping->end ||
            function->start + function->size <= mapping->start ||
            (known->inode == mapping->inode && known->origin == mapping->start - mapping->offset))
            continue;
        known->is_unloaded = true;
        *nt_map_at(&space->function_numbers, function->start) = 0;
        space->unloaded(space->context, function);
    }
}

static void take_mapping(void *context, const nt_mapping *mapping)
{
    nt_address_space_map(context, mapping);
}

void nt_address_space_survey(nt_address_space *space)
{
    nt_each_mapping(space->mappings.pid, take_mapping, space);
}

static char *module_name(const char *path)
{
    const char *name = nt_path_name(path);
    nt_buf text = {0};

    nt_buf_add_valid_utf8(&text, name, nt_mapped_path_length(name));
    return nt_buf_detach(&text);
}

static const module *module_of(nt_address_space *space, const nt_mapping *mapping)
{
    module *file;

    NT_LIST_EACH (link, &space->modules) {
        file = NT_OWNER(link, module, link);
        if (file->inode == mapping->inode && file->path == mapping->path)
            return file;
    }
    file = nt_alloc(1, sizeof(*file));
    *file = (module){.inode = mapping->inode,
                     .path = mapping->path,
                     module_name(mapping->path),
                     nt_library_hold(space->libraries, space->mappings.pid, mapping)};
    nt_list_add(&space->modules, &file->link);
    return file;
}

/*
 * The number of the function at `address`, which the file itself knows as `inner`. Without a
 * library the whole mapping counts as one.
 */
static uint64_t function_at(nt_address_space *space, const nt_mapping *mapping, const module *file,
                            uint64_t address, uint64_t inner)
{
    uint64_t shift = address - inner, *number;
    nt_range range = {mapping->start - shift, NT_MIN(mapping->end - mapping->start, UINT32_MAX)};
    char *name = file->library ? nt_library_function(file->library, inner, &range) : NULL;
    nt_native_function *function;

    number = nt_map_at(&space->function_numbers, range.start + shift);
    if (*number) {
        free(name);
        return *number;
    }
    function = nt_alloc(1, sizeof(*function));
    *function =
        (nt_native_function){range.start + shift, (uint32_t)range.size, false,
                             name ? name : nt_format("0x%" PRIx64, range.start), file->name};
    NT_APPEND(space->functions, space->function_count, space->function_capacity,
              (known_function){function, mapping->inode, mapping->start - mapping->offset});
    return *number = space->function_count;
}

static bool is_shared_object(const char *name)
{
    return nt_has_suffix(name, ".so") || strstr(name, ".so.");
}

/* Returns what `sites` keeps for it. */
static uint64_t study(nt_address_space *space, const nt_mapping *mapping, nt_machine machine,
                      uint64_t address, bool is_return)
{
    const module *file = module_of(space, mapping);
    uint64_t within = address - (is_return && address > mapping->start), function = 0;
    uint64_t inner = mapping->offset + (within - mapping->start);
    /* The assemblies of a single-file application lie in its ELF file, but in no segment. */
    bool is_elf = file->library && nt_elf_address_of(file->library->elf, inner, &inner);
    nt_rule rule;

    if (is_elf || (!file->library && is_shared_object(file->name)))
        function = function_at(space, mapping, file, within, inner);
    space->code.length = 0;
    if (!(is_elf && nt_eh_frame_rule(file->library->frames, machine, inner, &rule)) &&
        !nt_rule_from_code(machine, address, nt_code_window_read, &space->code, &rule))
        return function << 32;
    return function << 32 |
           (nt_intern(&space->rules, &rule,
                      offsetof(nt_rule, steps) + rule.count * sizeof(nt_rule_step)) +
            1);
}

void nt_sites_begin_stack(nt_address_space *space)
{
    uint64_t now = uv_hrtime();

    if (space->sites.count > MOST_SITES || now - space->sites_since > SITE_LIFETIME) {
        forget_sites(space);
        space->sites_since = now;
    }
}

bool nt_site_at(nt_address_space *space, nt_machine machine, uint64_t address, bool is_return,
                nt_site *site)
{
    uint64_t key = address | (is_return ? IS_RETURN : 0);
    const uint64_t *known = address & IS_RETURN ? NULL : nt_map_find(&space->sites, key);
    uint64_t value;

    if (known) {
        value = *known;
    } else {
        const nt_mapping *mapping = nt_mappings_find(&space->mappings, address);

        if (!mapping || address & IS_RETURN)
            return false;
        value = study(space, mapping, machine, address, is_return);
        *nt_map_at(&space->sites, key) = value;
    }
    site->function = value >> 32 ? space->functions[(value >> 32) - 1].function : NULL;
    site->rule =
        (uint32_t)value ? (const void *)nt_pool_text(&space->rules, (uint32_t)value - 1) : NULL;
    return true;
}
