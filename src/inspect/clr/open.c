/* Finds a process's runtime, and checks what we believe of its layouts before they are used. */
#include <string.h>

#include "ntrace/base/text.h"
#include "ntrace/os/threads.h"
#include "reader.h"

#define CORE_LIBRARY "System.Private.CoreLib"

/* The flags and the size with which the table of String begins, and that of free space. */
#define STRING_HEAD UINT64_C(0x1680000002)
#define FREE_HEAD UINT64_C(0x1880000001)

enum {
    MOST_GLOBALS = 128,
    MOST_SHIFT = 96,
    MOST_THREADS = 1 << 17,
    EARLY_THREADS = 64, /* the finalizer is among them */
    FIRST_SYNC_SLOT = 76,
    LAST_SYNC_SLOT = 88,
    FIRST_SYNC_ENTRIES = 250,
    HAS_SYNC_INDEX = 0x08000000,
    SYNC_HEADER_BITS = 0x0FFFFFFF,
    PRECOMPILED_MAGIC = 0x525452, /* "RTR" */
    ARM64 = 0xAA64,
    FOR_LINUX = 0x7B79 /* precompiled code has its machine's number mixed with its system's */
};

static void choose_layout(nt_clr *clr)
{
#define ASSUME(member, ...) clr->at.member = (uint32_t[]){__VA_ARGS__}[clr->major - NT_OLDEST_CLR];
#define ASSUME_NAMED(member, name, ...) ASSUME(member, __VA_ARGS__)
#define LOOK_UP(member, name, ...) clr->at.member = nt_described_offset(clr, name, clr->at.member);
    NT_CLR_LAYOUT(ASSUME_NAMED)
    if (nt_clr_is_on_windows(clr)) {
        NT_CLR_WINDOWS_LAYOUT(ASSUME)
    }
    NT_CLR_LAYOUT(LOOK_UP)
}

uint64_t nt_listed_global(nt_clr *clr, unsigned slot)
{
    return nt_peek_word(clr, clr->listed_globals + UINT64_C(8) * slot);
}

static void find_variables(nt_clr *clr)
{
#define FIND(VARIABLE, name, slot)                       \
    clr->variables[NT_##VARIABLE] = nt_described_global( \
        clr, name, clr->major == 8 && (slot) ? nt_listed_global(clr, slot) : 0);
    NT_CLR_VARIABLES(FIND)
#undef FIND
}

/* The header of an entry's object has the number of that entry. */
static bool is_sync_table(nt_clr *clr, uint64_t table)
{
    for (uint64_t i = 1; i < FIRST_SYNC_ENTRIES; i++) {
        uint64_t object = nt_peek_word(clr, table + 16 * i + 8);

        if ((nt_peek_u32(clr, object - 4) & SYNC_HEADER_BITS) == (HAS_SYNC_INDEX | i))
            return true;
    }
    return false;
}

/* Its slot differs among the patches of .NET 8, and it can be told only once it is in use. */
static void find_sync_table(nt_clr *clr)
{
    for (unsigned slot = FIRST_SYNC_SLOT; !clr->variables[NT_SYNC_TABLE] && slot <= LAST_SYNC_SLOT;
         slot++)
        if (is_sync_table(clr, nt_peek_word(clr, nt_listed_global(clr, slot))))
            clr->variables[NT_SYNC_TABLE] = nt_listed_global(clr, slot);
}

static uint64_t described_pointer(nt_clr *clr, const char *name)
{
    return nt_peek_word(clr, nt_described_global(clr, name, 0));
}

static uint64_t find_table(nt_clr *clr, const char *name, uint64_t head)
{
    uint64_t table = described_pointer(clr, name);

    for (unsigned slot = 0;
         clr->major < 9 && slot < MOST_GLOBALS && nt_peek_word(clr, table) != head; slot++)
        table = nt_peek_word(clr, nt_listed_global(clr, slot));
    return nt_peek_word(clr, table) == head ? table : 0;
}

/* Each tells whether one field of the layout is right, given those before it. */

static bool has_name(nt_clr *clr)
{
    char name[sizeof(CORE_LIBRARY)];

    nt_peek_into(clr, nt_peek_word(clr, clr->core_module + clr->at.module_name), name,
                 sizeof(name));
    return memcmp(name, CORE_LIBRARY, sizeof(name)) == 0;
}

static bool has_image(nt_clr *clr)
{
    const uint32_t path[] = {clr->at.module_file, clr->at.file_image, clr->at.image_layout,
                             clr->at.layout_base};
    uint64_t at = clr->core_module;

    for (size_t i = 0; i < NT_COUNT(path); i++)
        at = nt_peek_word(clr, at + path[i]);
    return nt_peek(clr, at, 2) == ('M' | 'Z' << 8);
}

static bool has_types(nt_clr *clr)
{
    uint32_t token = nt_whole_type(nt_type_at(clr, clr->string_table))->token;

    return nt_module_lookup(clr, clr->core_module + clr->at.module_types, token) ==
           clr->string_table;
}

static uint64_t precompiled_core(nt_clr *clr)
{
    return nt_peek_word(clr, nt_peek_word(clr, clr->core_module + clr->at.module_precompiled) +
                                 clr->at.precompiled_whole);
}

static bool has_precompiled(nt_clr *clr)
{
    return nt_peek_u32(clr, nt_peek_word(clr, precompiled_core(clr) +
                                                  clr->at.precompiled_header)) == PRECOMPILED_MAGIC;
}

/* Some key in the first buckets must lead to a method. */
static bool has_entry_points(nt_clr *clr)
{
    uint64_t map = precompiled_core(clr) + clr->at.precompiled_methods;
    uint64_t buckets = nt_peek_word(clr, map + clr->at.hash_buckets);

    for (uint64_t i = 1; i < 32; i++)
        if (nt_type_of_code(clr, nt_peek_word(clr, buckets + 64 * i)))
            return true;
    return false;
}

static bool has_assemblies(nt_clr *clr)
{
    size_t count;
    uint64_t *modules = nt_list_modules(clr, 1, &count);
    bool has_core = count && modules[0] == clr->core_module;

    free(modules);
    return has_core;
}

static bool lists_finalizer(nt_clr *clr)
{
    uint64_t record = 0;

    for (int i = 0; i < EARLY_THREADS && (record = nt_next_thread(clr, record)); i++)
        if (record == nt_variable(clr, NT_FINALIZER_THREAD))
            return true;
    return false;
}

/* A field that follows a lock lies further on where the system's locks are larger, as on arm64. */
static bool settle(nt_clr *clr, uint32_t *offset, bool (*is_right)(nt_clr *))
{
    uint32_t expected = *offset;

    for (; *offset <= expected + MOST_SHIFT; *offset += 8)
        if (is_right(clr))
            return true;
    *offset = expected;
    return false;
}

static bool find_domain(nt_clr *clr)
{
    clr->domain = described_pointer(clr, "AppDomain");
    for (unsigned slot = 0; clr->major < 9 && slot < MOST_GLOBALS; slot++) {
        clr->domain = nt_peek_word(clr, nt_listed_global(clr, slot));
        if (settle(clr, &clr->at.domain_assemblies, has_assemblies))
            break;
    }
    return settle(clr, &clr->at.domain_assemblies, has_assemblies);
}

static bool has_thread_list(nt_clr *clr)
{
    return settle(clr, &clr->at.store_first_thread, lists_finalizer);
}

/* All of a thread's fields from its link on move together. Its object follows its system's id. */
static bool find_threads(nt_clr *clr, uv_pid_t pid)
{
    nt_clr_layout *at = &clr->at;
    uint32_t expected = at->thread_next, shift;
    uint64_t finalizer = nt_variable(clr, NT_FINALIZER_THREAD);

    if (!settle(clr, &at->thread_next, has_thread_list))
        return false;
    at->thread_system_id += at->thread_next - expected;
    shift = clr->major < 11 ? at->thread_system_id + 8 - at->thread_object : 0;
    at->thread_object += shift;
    at->thread_statics += clr->major < 10 ? shift : 0;
    return nt_peek_u32(clr, finalizer + at->thread_managed_id) - 1 < EARLY_THREADS &&
           nt_process_has_thread(pid, nt_peek_word(clr, finalizer + at->thread_system_id));
}

/* "10.0.12-servicing.26422.108+" and a commit. Only a preview keeps its suffix. */
static const char *read_version(nt_clr *clr, const nt_metadata *core)
{
    nt_cursor value = nt_metadata_assembly_attribute(
        core, "System.Reflection.AssemblyInformationalVersionAttribute");
    nt_buf text = {0};
    const char *suffix;

    value = nt_take_cursor(&value, nt_take_compressed(&value));
    nt_buf_add(&text, value.at, nt_cursor_left(&value));
    nt_buf_resize(&text, strcspn(nt_buf_text(&text), "+"));
    suffix = nt_buf_text(&text) + strcspn(nt_buf_text(&text), "-");
    if (nt_skip_prefix(suffix, "-servicing") || nt_skip_prefix(suffix, "-rtm"))
        nt_buf_resize(&text, text.length - strlen(suffix));
    return nt_clr_keep_text(clr, &text);
}

static bool has_known_string(nt_clr *clr)
{
    const nt_type *string = nt_type_at(clr, clr->string_table);
    const nt_clr_field *first = nt_type_field(clr, string, "_firstChar");

    return first && first->offset == 4 && first->size == 2 &&
           strcmp(nt_type_definition(clr, string), "System.String") == 0 &&
           strcmp(nt_type_definition(clr, string->parent), "System.Object") == 0;
}

/* Returns the part that is not as expected, or NULL. */
static const char *check_layout(nt_clr *clr, uv_pid_t pid)
{
    const nt_type *string = nt_type_at(clr, clr->string_table);
    const nt_clr_module *core;
    const nt_metadata *metadata;

    if (!string)
        return "types";
    clr->core_module = nt_whole_type(string)->module;
    if (!settle(clr, &clr->at.module_name, has_name) ||
        !settle(clr, &clr->at.module_file, has_image) ||
        !(core = nt_module_at(clr, clr->core_module)))
        return "modules";
    metadata = nt_metadata_at(clr, clr->core_module);
    clr->is_arm = (core->image.machine ^ FOR_LINUX) == ARM64;
    clr->version = read_version(clr, metadata);
    if (nt_metadata_cell(metadata, nt_token(NT_TABLE_ASSEMBLY, 1), NT_ASSEMBLY_MAJOR) != clr->major)
        return "libraries";
    if (!has_known_string(clr) || !settle(clr, &clr->at.module_types, has_types))
        return "types";
    if (!find_domain(clr))
        return "assemblies";
    if (!find_threads(clr, pid))
        return "threads";
    if (clr->major > 8 && !nt_variable(clr, NT_SYNC_TABLE))
        return "locks";
    /* Precompiled code can be switched off. */
    if (settle(clr, &clr->at.module_precompiled, has_precompiled) &&
        !settle(clr, &clr->at.precompiled_methods, has_entry_points))
        return "precompiled methods";
    return NULL;
}

/* This can be told before the runtime has started. */
static bool is_stamped_older(nt_clr *clr)
{
    unsigned major = nt_exports_major(clr->exports);

    return major && major < NT_OLDEST_CLR;
}

static int refuse(nt_error *error, uv_pid_t pid, const char *why)
{
    return nt_fail(error, NT_E_NO_SESSION, "cannot read the runtime of process %d: %s", (int)pid,
                   why);
}

static int find_runtime(nt_clr *clr, uv_pid_t pid, bool *may_be_early, nt_error *error)
{
    const char *doubt;

    clr->exports = nt_exports_of_runtime(pid, clr->memory);
    if (!clr->exports)
        return refuse(error, pid, "it has no 64-bit CoreCLR; NativeAOT and Mono cannot be read");
    if (!nt_read_descriptors(clr))
        return refuse(error, pid, "it is 32-bit, or describes itself in an unknown way");
    clr->major = nt_described_major(clr);
    if (clr->major < NT_OLDEST_CLR || clr->major > NT_NEWEST_CLR) {
        nt_fail(error, NT_E_NO_SESSION, "it is .NET %u, which this ntrace does not know",
                clr->major);
        return refuse(error, pid, error->text);
    }
    clr->listed_globals = nt_export_address(clr->exports, "g_dacTable");
    if (clr->major == NT_OLDEST_CLR && (!clr->listed_globals || is_stamped_older(clr)))
        return refuse(error, pid, "it is older than .NET 8");
    *may_be_early = true;
    choose_layout(clr);
    find_variables(clr);
    clr->code_ranges =
        nt_described_global(clr, "ExecutionManagerCodeRangeMapAddress", nt_listed_global(clr, 0));
    clr->string_table = find_table(clr, "StringMethodTable", STRING_HEAD);
    clr->free_table = find_table(clr, "FreeObjectMethodTable", FREE_HEAD);
    clr->continuation_table = described_pointer(clr, "ContinuationMethodTable");
    if (!clr->string_table || !clr->free_table)
        return refuse(error, pid, "it has not started yet");
    doubt = check_layout(clr, pid);
    if (!doubt)
        return 0;
    nt_fail(error, NT_E_NO_SESSION, "its %s are not those of .NET %u; it may be %s", doubt,
            clr->major, clr->major == NT_OLDEST_CLR ? "older" : "a preview");
    return refuse(error, pid, error->text);
}

nt_clr *nt_clr_try(uv_pid_t pid, bool *may_be_early, nt_error *error)
{
    nt_clr *clr = nt_alloc(1, sizeof(*clr));

    *may_be_early = false;
    nt_forget_memory(clr);
    clr->memory = nt_process_memory_open(pid, error);
    if (clr->memory)
        clr->root = nt_process_root_hold(pid);
    if (clr->memory && !find_runtime(clr, pid, may_be_early, error))
        return clr;
    nt_clr_close(clr);
    return NULL;
}

nt_clr *nt_clr_open(uv_pid_t pid, nt_error *error)
{
    return nt_clr_try(pid, &(bool){false}, error);
}

/* Types and code stay where they are, unless their assembly can be unloaded. */
void nt_clr_refresh(nt_clr *clr)
{
    uint32_t assemblies;

    nt_forget_memory(clr);
    nt_forget_absences(clr);
    assemblies = nt_peek_u32(clr, clr->domain + clr->at.domain_assemblies);
    if (clr->is_dead) /* what is forgotten now cannot be learned again */
        return;
    /* A test framework that comes later changes what is known of the user's methods. */
    if (clr->may_unload || (!clr->has_test_framework && assemblies != clr->assemblies)) {
        nt_forget_all(clr);
        nt_retire_modules(clr);
    }
    clr->assemblies = assemblies;
    find_sync_table(clr);
    clr->continuation_table = described_pointer(clr, "ContinuationMethodTable");
}

bool nt_clr_is_alive(nt_clr *clr)
{
    uint64_t head = 0;

    nt_peek_bytes(clr, clr->string_table, &head, sizeof(head));
    return head == STRING_HEAD;
}

void nt_clr_close(nt_clr *clr)
{
    if (!clr)
        return;
    nt_forget_all(clr);
    nt_forget_remains(clr);
    free(clr->ranges);
    nt_map_free(&clr->precompiled_rows);
    nt_retire_modules(clr);
    nt_retire_modules(clr);
    for (size_t i = 0; i < NT_MOST_DESCRIPTORS; i++)
        cJSON_Delete(clr->descriptors[i].json);
    nt_pool_free(&clr->kept);
    nt_process_root_release(&clr->root);
    nt_exports_free(clr->exports);
    nt_process_memory_close(clr->memory);
    free(clr->cache);
    free(clr);
}

unsigned nt_clr_major(const nt_clr *clr)
{
    return clr->major;
}

const char *nt_clr_version(const nt_clr *clr)
{
    return clr->version;
}

bool nt_clr_is_on_windows(const nt_clr *clr)
{
    return nt_exports_are_for_windows(clr->exports);
}

const nt_clr_layout *nt_layout_of(const nt_clr *clr)
{
    return &clr->at;
}

uint64_t nt_variable(nt_clr *clr, nt_clr_variable variable)
{
    return nt_peek_word(clr, clr->variables[variable]);
}

/* Up to .NET 10, a link points at the next link rather than at its record. */
uint64_t nt_next_thread(nt_clr *clr, uint64_t record)
{
    uint64_t link =
        nt_peek_word(clr, record ? record + clr->at.thread_next
                                 : nt_variable(clr, NT_THREAD_STORE) + clr->at.store_first_thread);

    return link && clr->major < 11 ? link - clr->at.thread_next : link;
}

/* An ended thread's id may have gone to a new one, whose record comes later. */
nt_map nt_thread_records(nt_clr *clr)
{
    nt_map records = {0};
    uint64_t record = 0;

    for (size_t i = 0; i < MOST_THREADS && (record = nt_next_thread(clr, record)); i++)
        *nt_map_at(&records, nt_peek_word(clr, record + clr->at.thread_system_id)) = record;
    return records;
}
