#include "ntrace/native/address_space.h"

#include <inttypes.h>
#include <string.h>

#include "code_rules.h"
#include "instruction.h"
#include "library.h"
#include "mappings.h"
#include "ntrace/base/text.h"
#include "ntrace/base/units.h"
#include "ntrace/os/file.h"
#include "ntrace/os/process_memory.h"
#include "pe.h"
#include "sites.h"
#include "unwind_codes.h"

/* Reads the machine code of another process. */

typedef struct {
    const nt_mappings *mappings;
    nt_process_memory *memory; /* the process's, if the right to debug it was granted */
    uv_file file;              /* else the mapped file that was last needed */
    uint64_t inode;            /* of that */
    uint64_t start;            /* of `bytes` */
    size_t length;             /* set it to 0 when they may have changed */
    uint8_t bytes[1024];
} code_window;

static void code_window_open(code_window *window, const nt_mappings *mappings)
{
    nt_error ignored;

    *window = (code_window){mappings, nt_process_memory_open(mappings->pid, &ignored), -1};
}

static void code_window_close(code_window *window)
{
    nt_process_memory_close(window->memory);
    nt_file_close(window->file);
}

/*
 * Yama may deny the memory of a process that is no descendant. But precompiled code is in its
 * assembly, and since .NET 7 the JIT's is in a file too, which the runtime maps twice.
 */
static size_t read_mapped_file(code_window *window, const nt_mapping *mapping)
{
    uint64_t offset = mapping->offset + (window->start - mapping->start);
    int64_t got = 0;

    if (window->inode != mapping->inode) {
        nt_file_close(window->file);
        window->file = nt_open_mapped_file(window->mappings->pid, mapping);
        window->inode = mapping->inode;
    }
    if (window->file >= 0 && offset < INT64_MAX)
        got = nt_file_read(window->file, window->bytes, sizeof(window->bytes), (int64_t)offset);
    return (size_t)NT_MAX(got, 0);
}

/* An nt_code_reader, whose context is the window. */
static nt_cursor code_window_read(void *context, uint64_t address)
{
    code_window *window = context;
    uint64_t offset = address - window->start;

    if (offset >= window->length || offset + NT_LONGEST_INSTRUCTION > sizeof(window->bytes)) {
        const nt_mapping *mapping = nt_mappings_find(window->mappings, address);

        offset = 0;
        window->start = address;
        window->length =
            mapping ? nt_read_far(window->memory, address, window->bytes, sizeof(window->bytes))
                    : 0;
        if (mapping && !window->length)
            window->length = read_mapped_file(window, mapping);
    }
    return nt_cursor_over(window->bytes + offset, window->length - (size_t)offset);
}

/* The runtime reuses the memory of collected methods without a word, so sites grow stale. */
#define SITE_LIFETIME (300 * NT_SECOND)
#define MOST_SITES 24000

/* The key of a site is its address, and above that these and what is wished of its rule. */
#define IS_RETURN (UINT64_C(1) << 63)
#define WISHES_AT 61

/* A mapped file. */
typedef struct {
    nt_list link;
    uint64_t inode;
    const char *path; /* of the mappings, where equal paths are equal pointers */
    char *name;
    nt_library *library; /* NULL if it is not ELF, or cannot be read */
    nt_pe *pe;           /* likewise */
} module;

typedef struct {
    nt_native_function *function;
    uint64_t inode, origin; /* of its mapping: the file, and where offset 0 would lie */
    bool is_unloaded;
} known_function;

struct nt_address_space {
    nt_mappings mappings;
    code_window code;
    nt_list modules, *libraries;
    nt_unload_visitor *unloaded;
    void *context;
    nt_part_finder *find_part;
    void *finder;
    known_function *functions;
    size_t function_count, function_capacity;
    nt_map function_numbers; /* the start of a loaded function to its index + 1 */
    nt_map sites; /* to a function's index + 1 in the high half, and a rule's number + 1 */
    nt_pool rules;
    uint64_t sites_since;
    uint64_t misses, missed; /* their count, and the last one's address */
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
    code_window_open(&space->code, &space->mappings);
    return space;
}

void nt_address_space_find_parts(nt_address_space *space, nt_part_finder *find, void *context)
{
    space->find_part = find;
    space->finder = context;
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
        nt_pe_free(file->pe);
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
    code_window_close(&space->code);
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
        if (space->unloaded)
            space->unloaded(space->context, function);
    }
}

static void take_mapping(void *context, const nt_mapping *mapping)
{
    nt_address_space_map(context, mapping);
}

void nt_address_space_survey(nt_address_space *space)
{
    nt_each_mapping(space->mappings.pid, NT_MAY_RUN, take_mapping, space);
}

uint64_t nt_address_space_misses(const nt_address_space *space)
{
    return space->misses;
}

static char *module_name(const char *path)
{
    const char *name = nt_path_name(path);
    nt_buf text = {0};

    nt_buf_add_valid_utf8(&text, name, nt_mapped_path_length(name));
    return nt_buf_detach(&text);
}

static nt_far_bytes memory_at(const nt_address_space *space, uint64_t address)
{
    return (nt_far_bytes){nt_read_far, space->code.memory, address};
}

static const module *module_of(nt_address_space *space, const nt_mapping *mapping,
                               nt_machine machine)
{
    module *file;

    NT_LIST_EACH (link, &space->modules) {
        file = NT_OWNER(link, module, link);
        if (file->inode == mapping->inode && file->path == mapping->path)
            return file;
    }
    file = nt_alloc(1, sizeof(*file));
    *file = (module){.inode = mapping->inode, .path = mapping->path, module_name(mapping->path)};
    if (machine != NT_MACHINE_X64_WINDOWS)
        file->library = nt_library_hold(space->libraries, space->mappings.pid, mapping);
    else if (mapping->inode)
        file->pe = nt_pe_open(memory_at(space, mapping->start - mapping->offset));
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
    char *name = file->library ? nt_library_function(file->library, inner, &range)
                 : file->pe    ? nt_pe_function(file->pe, (uint32_t)inner, &range)
                               : NULL;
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

/* An address that is being studied. */
typedef struct {
    const nt_mapping *mapping;
    const module *file;
    uint64_t address;
    uint64_t within, inner; /* of the instruction that it belongs to, and that in the file */
    uint64_t function;      /* the number of the one that it is in; 0 for managed code */
} subject;

static bool study_on_unix(nt_address_space *space, subject *at, nt_machine machine, unsigned wishes,
                          nt_rule *rule)
{
    const nt_library *library = at->file->library;
    /* The assemblies of a single-file application lie in its ELF file, but in no segment. */
    bool is_elf = library && nt_elf_address_of(library->elf, at->inner, &at->inner);
    uint64_t start = 0;

    if (is_elf || (!library && is_shared_object(at->file->name)))
        at->function = function_at(space, at->mapping, at->file, at->within, at->inner);
    if (is_elf && wishes & NT_WITHOUT_FP) /* its call frame information has been of no use */
        start = space->functions[at->function - 1].function->start;
    return (is_elf && !start && nt_eh_frame_rule(library->frames, machine, at->inner, rule)) ||
           nt_rule_from_code(machine, start, at->address, wishes, code_window_read, &space->code,
                             rule);
}

/* An epilogue has only pops, and then a return or a jump. */
static bool may_be_in_epilogue(nt_address_space *space, uint64_t address)
{
    nt_instruction next = nt_decode_x64(code_window_read(&space->code, address));
    const nt_effect *last = &next.effects[NT_MAX(next.effect_count, 1) - 1];
    bool is_pop = next.length <= 2 && last->subject == NT_SP && last->offset > 0;

    return is_pop || next.course == NT_LEAVES || next.course == NT_JUMPS;
}

static bool study_on_windows(nt_address_space *space, subject *at, unsigned wishes, nt_rule *rule)
{
    nt_pe *pe = at->file->pe;
    uint64_t base = at->within - at->inner;
    nt_function_part part;
    bool has_part =
        pe ? nt_pe_part(pe, (uint32_t)at->inner, &part)
           : space->find_part && space->find_part(space->finder, at->within, &base, &part);
    bool follows_code =
        !has_part || (at->address == at->within && may_be_in_epilogue(space, at->address));

    if (pe && !nt_pe_is_managed(pe))
        at->function = function_at(space, at->mapping, at->file, at->within, at->inner);
    if (at->function &&
        strcmp(space->functions[at->function - 1].function->name, "RtlUserThreadStart") == 0) {
        *rule = (nt_rule){.is_root = true};
        return true;
    }
    return (follows_code &&
            nt_rule_from_code(NT_MACHINE_X64_WINDOWS, has_part ? base + part.begin : 0, at->address,
                              wishes, code_window_read, &space->code, rule)) ||
           (has_part &&
            nt_rule_from_codes(memory_at(space, base), part, (uint32_t)(at->address - base), rule));
}

/* Returns what `sites` keeps for it. */
static uint64_t study(nt_address_space *space, const nt_mapping *mapping, nt_machine machine,
                      uint64_t address, bool is_return, unsigned wishes)
{
    uint64_t within = address - (is_return && address > mapping->start);
    subject at = {mapping, module_of(space, mapping, machine), address, within,
                  mapping->offset + (within - mapping->start)};
    nt_rule rule;

    space->code.length = 0;
    if (machine == NT_MACHINE_X64_WINDOWS ? !study_on_windows(space, &at, wishes, &rule)
                                          : !study_on_unix(space, &at, machine, wishes, &rule))
        return at.function << 32;
    return at.function << 32 |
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
                unsigned wishes, nt_code_site *site)
{
    uint64_t key = address | (is_return ? IS_RETURN : 0) | (uint64_t)wishes << WISHES_AT;
    const uint64_t *known = address >> WISHES_AT ? NULL : nt_map_find(&space->sites, key);
    uint64_t value;

    if (known) {
        value = *known;
    } else {
        const nt_mapping *mapping = nt_mappings_find(&space->mappings, address);

        space->misses += !mapping;
        space->missed = mapping ? space->missed : address;
        if (!mapping || address >> WISHES_AT)
            return false;
        value = study(space, mapping, machine, address, is_return, wishes);
        *nt_map_at(&space->sites, key) = value;
    }
    site->function = value >> 32 ? space->functions[(value >> 32) - 1].function : NULL;
    site->rule =
        (uint32_t)value ? (const void *)nt_pool_text(&space->rules, (uint32_t)value - 1) : NULL;
    return true;
}

bool nt_sites_learn_missed(nt_address_space *space)
{
    uint64_t address = space->missed;

    space->missed = 0;
    if (!address || nt_mappings_find(&space->mappings, address))
        return false;
    nt_each_mapping_near(space->mappings.pid, address, take_mapping, space);
    if (!nt_mappings_find(&space->mappings, address))
        return false;
    space->misses--;
    return true;
}
