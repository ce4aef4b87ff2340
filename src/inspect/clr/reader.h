/*
 * What the files of this folder share. What they learn may be forgotten at the next look.
 * Texts and types are interned instead, so that learning them again takes no more memory.
 */
#ifndef NT_INSPECT_CLR_READER_H
#define NT_INSPECT_CLR_READER_H

#include "clr.h"
#include "ntrace/base/json.h"
#include "ntrace/metadata/il_map.h"
#include "ntrace/metadata/members.h"
#include "ntrace/native/exports.h"
#include "ntrace/nettrace/owners.h"
#include "ntrace/os/mappings.h"
#include "ntrace/os/process_memory.h"
#include "ntrace/os/process_root.h"

enum {
    NT_MOST_DESCRIPTORS = 4
};

/* It lasts until it has been forgotten, and has not been needed again by the next time. */
typedef struct {
    bool is_used; /* since all was last forgotten */
    const char *name;
    nt_module file;
    nt_image image; /* of size 0 if the module was emitted at run time */
    nt_origin owner;

    /* Each is read when it is first needed. */
    bool has_metadata, has_owner, has_pdb, has_tests, has_sought_pdb;
    bool has_pdb_beside;
    nt_metadata metadata;
    nt_pdb *pdb;
    nt_test_set tests;
} nt_clr_module;

typedef struct {
    nt_type type;
    uint64_t shared; /* the MethodTable of its shared form, or its own */
    uint64_t shape;  /* its EEClass */
    uint64_t module;
    uint32_t token, flags;
} nt_clr_type;

/* What is remembered, mostly by an address. */
typedef enum {
    NT_KNOWN_MODULES,
    NT_KNOWN_TYPES,
    NT_KNOWN_DEFINITIONS,
    NT_KNOWN_LABELS,
    NT_KNOWN_FIELDS,
    NT_KNOWN_NAMED_TYPES,
    NT_KNOWN_CODE,
    NT_KNOWN_AWAITS,
    NT_KNOWN_COUNT
} nt_clr_knowledge;

/* A heap of the JIT's, or a precompiled image. {0} is neither. */
typedef struct {
    uint64_t start, end;
    uint64_t heap_base, heap_map;
    uint64_t module, image, header; /* the runtime's record of the image, and the image's own */
} nt_code_range;

struct nt_clr {
    nt_process_memory *memory;
    struct nt_page_cache *cache;
    nt_exports *exports;
    nt_process_root root;
    struct {
        cJSON *json;
        uint64_t pointers;
    } descriptors[NT_MOST_DESCRIPTORS];

    unsigned major;
    const char *version;
    bool is_arm;
    nt_clr_layout at;
    uint64_t variables[NT_VARIABLE_COUNT]; /* their addresses */
    uint64_t listed_globals, code_ranges, domain, core_module, string_table, free_table,
        continuation_table;

    nt_pool kept;
    nt_map modules; /* an identity to its nt_clr_module */
    nt_map known[NT_KNOWN_COUNT];
    struct nt_passing {
        nt_clr_knowledge kind;
        uint64_t key;
    } * passing; /* what holds only for this look */
    size_t passing_count, passing_capacity;
    uint32_t assemblies; /* how many the last look found */
    bool has_test_framework, may_unload;

    struct nt_remains *remains; /* NULL unless it has prepared for the end of its process */
    bool is_dead;               /* so only those are read */
    nt_code_range *ranges;      /* by address, as they were when it prepared */
    size_t range_count;
    nt_map precompiled_rows; /* then, the address of a method's first part to its row */
};

static inline const nt_clr_type *nt_whole_type(const nt_type *type)
{
    return (const nt_clr_type *)type;
}

static inline uint32_t nt_peek_u32(nt_clr *clr, uint64_t address)
{
    return (uint32_t)nt_peek(clr, address, sizeof(uint32_t));
}

/* memory.c */

size_t nt_pages_cached(const nt_clr *clr);
void nt_forget_memory(nt_clr *clr);
void nt_forget_absences(nt_clr *clr); /* what was not there, or may since have gone */
void nt_forget_all(nt_clr *clr);

/* Through the cache. What cannot be read is zeros, and makes it false. */
bool nt_peek_into(nt_clr *clr, uint64_t address, void *bytes, size_t size);

/* Each replaces the content of `buf`. The characters of a text have 1 or 2 bytes. */
nt_cursor nt_peek_buf(nt_clr *clr, uint64_t address, size_t size, nt_buf *buf);
const char *nt_peek_text(nt_clr *clr, uint64_t address, size_t width, nt_buf *buf);

/* Copies that last as long as the reader. The second frees the buffer. */
const void *nt_clr_keep(nt_clr *clr, const void *bytes, size_t size);
const char *nt_clr_keep_text(nt_clr *clr, nt_buf *text);

/* Whether something is remembered for the key. It may be NULL. */
bool nt_recall(nt_clr *clr, nt_clr_knowledge kind, uint64_t key, const void **value);
const void *nt_remember(nt_clr *clr, nt_clr_knowledge kind, uint64_t key, const void *value);

void nt_forget_soon(nt_clr *clr, nt_clr_knowledge kind, uint64_t key); /* as is any NULL */

/* descriptor.c */

/* False if there is one that cannot be read, or is of a 32-bit process. */
bool nt_read_descriptors(nt_clr *clr);
unsigned nt_described_major(nt_clr *clr);

/*
 * What the runtime's descriptors say, or else `otherwise`: the offset of "Thread.OSId" or the size
 * "Thread.!"; and the value of a global, which is mostly an address.
 */
uint32_t nt_described_offset(nt_clr *clr, const char *field, uint32_t otherwise);
uint64_t nt_described_global(nt_clr *clr, const char *name, uint64_t otherwise);

/* modules.c */

nt_clr_module *nt_module_at(nt_clr *clr, uint64_t address);       /* NULL if there is none */
const nt_metadata *nt_metadata_at(nt_clr *clr, uint64_t address); /* empty if there is none */

/* The address of each loaded module, CoreLib's first. The caller frees the array. */
uint64_t *nt_list_modules(nt_clr *clr, size_t most, size_t *count);

/* An entry of one of a module's tables by row, which lies at `map`. */
uint64_t nt_module_lookup(nt_clr *clr, uint64_t map, uint32_t token);

/* Frees those that were not used since the last call. So two calls free all. */
void nt_retire_modules(nt_clr *clr);

/* types.c */

bool nt_is_array_type(const nt_type *type);

/* A handle is a MethodTable, or stands for a pointer or the like. 0 after the last. */
uint64_t nt_argument_handle(nt_clr *clr, const nt_type *type, size_t index);

/* type_names.c */

/* A loaded type that the module defines. If it is generic, this is the form without arguments. */
const nt_type *nt_type_named(nt_clr *clr, uint64_t module, const char *definition);

/* code.c */

/* One body of a method's code, with its funclets. */
typedef struct {
    uint64_t method; /* its MethodDesc; or 0, and then it has that `row` in that `module` */
    uint64_t module;
    uint32_t row;
    uint64_t start;
    uint32_t size;
    bool is_precompiled;
    uint64_t debug_info; /* 0 if it has none; for precompiled code, that of its whole image */
    uint32_t part;       /* the number of its first, in that image */
} nt_clr_code;

bool nt_find_code(nt_clr *clr, uint64_t address, nt_clr_code *code);

/* For an address at which no code is found: whether it is in a heap, and not in a stub. */
bool nt_is_freed_code(nt_clr *clr, uint64_t address);

/* Notes where things lie now, so that code can still be named once the process has gone. */
void nt_prepare_for_death(nt_clr *clr, uv_pid_t pid);

/* precompiled.c */

/* A part is a RUNTIME_FUNCTION, as Windows has them. Its offsets count from a base. */
static inline uint64_t nt_part_size(const nt_clr *clr)
{
    return clr->is_arm ? 8 : 12;
}

uint32_t nt_part_end(nt_clr *clr, uint64_t base, uint64_t part);

bool nt_find_precompiled(nt_clr *clr, const nt_code_range *image, uint64_t address,
                         nt_clr_code *code);

uint64_t nt_precompiled_debug_info(nt_clr *clr, const nt_clr_code *code);

/* methods.c */

/* As a rundown would describe it, but for its flags. False if its name cannot be read. */
bool nt_name_code(nt_clr *clr, const nt_clr_code *code, nt_method *method);
bool nt_may_unload(nt_clr *clr, uint64_t method); /* with its assembly */

/* The frame of a method, as nt_name_code() has described it, at those lines. */
uint32_t nt_frame_of_named(nt_clr *clr, nt_frames *frames, const nt_method *method,
                           nt_source_lines lines);

/* remains.c */

/* Notes the process's mappings of files. They last until the next call. */
const nt_mapping *nt_note_remains(nt_clr *clr, uv_pid_t pid, size_t *count);
void nt_forget_remains(nt_clr *clr);

bool nt_is_runtimes_own(const nt_mapping *mapping);       /* its file in memory */
bool nt_will_remain(const nt_clr *clr, uint64_t address); /* as far as was noted */
size_t nt_read_remains(nt_clr *clr, uint64_t address, void *bytes, size_t size);

/* debug_info.c */

/* The caller frees the entries. */
size_t nt_il_map_of(nt_clr *clr, const nt_clr_code *code, nt_il_entry **map);

/* A call that was inlined. Node 0 is the compiled method itself, so a link of 0 is none. */
typedef struct {
    uint64_t method;
    uint32_t il; /* of the call, in its parent; from .NET 10 on, this is often garbage */
    uint32_t child, sibling;
    uint32_t parent;   /* 1 + its number, once inlined.c has worked it out */
    uint32_t first_il; /* likewise, 1 + the lowest that it has an entry for; or 0 */
    bool has_code;     /* it or a descendant has an entry */
} nt_inline_node;

/* Where the code of a statement begins. */
typedef struct {
    uint32_t native, node, il;
} nt_inline_entry;

typedef struct {
    nt_clr_code code;
    nt_inline_node *nodes;    /* each after its parent */
    nt_inline_entry *entries; /* by their native offsets */
    uint32_t node_count, entry_count;
} nt_inline_tree;

/* False if nothing is known to be inlined there. The caller frees both arrays in any case. */
bool nt_read_inline_tree(nt_clr *clr, const nt_clr_code *code, nt_inline_tree *tree);

/* lines.c */

bool nt_is_optimized(nt_clr *clr, const nt_clr_module *module, const nt_clr_code *code);

nt_source_lines nt_lines_of_code(nt_clr *clr, nt_clr_module *module, uint32_t token,
                                 const nt_clr_code *code, uint64_t address);

/* The IL offset of an entry of a map, and the nearest that others have. Each is `own` if none. */
typedef struct {
    uint32_t before, own, after;
} nt_il_neighbours;

typedef struct {
    uint32_t first, last;
} nt_il_span;

nt_source_lines nt_lines_of_entry(nt_clr_module *module, uint32_t token, nt_il_neighbours il);
nt_source_lines nt_lines_of_il(nt_clr_module *module, uint32_t token, nt_il_span il);
nt_source_lines nt_lines_of_method(nt_clr_module *module, uint32_t token);
nt_source_lines nt_lines_of_await(nt_clr_module *module, uint32_t token, int32_t state);
void nt_visit_il(const nt_clr_module *module, uint32_t method,
                 void (*visit)(void *context, const char *name), void *context);

size_t nt_il_size(nt_clr *clr, const nt_method *method);

/* Narrows the span to the calls in it that may lead to a method of that name, if it has any. */
bool nt_narrow_to_calls(nt_clr *clr, const nt_method *caller, const char *name, nt_il_span *span);

#endif
