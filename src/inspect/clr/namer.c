#include "ntrace/inspect/namer.h"

#include <string.h>

#include "inlined.h"
#include "ntrace/base/text.h"
#include "ntrace/base/units.h"
#include "ntrace/nettrace/own_events.h"
#include "reader.h"

/* Code that is freed sooner than this may also have come only after the samples that led to it. */
#define OLD (1500 * NT_MILLISECOND)

/* The runtime's numbers. */
enum {
    PROCESS_EVENT = 1,
    METHOD_EVENT = 143,
    MAP_EVENT = 149,
    RUNTIME_EVENT = 187,

    METHOD_IS_DYNAMIC = 1,
    METHOD_IS_JITTED = 8,
    METHOD_IS_TIER_0 = 3 << 7,
    MODULE_IS_DYNAMIC = 4,
    MODULE_HAS_MANIFEST = 8,
    MOST_MAP_ENTRIES = 7000,
    CORE_CLR = 2
};

enum {
    MOST_BODIES = 1 << 16, /* that are remembered for later files */
    MOST_PAGES = 256,      /* in the cache, which each traced process has one of */
    MOST_EARLY_TRIES = 4   /* with addresses, which show that the runtime has started */
};

typedef struct {
    nt_clr_code code;
    nt_method method;
    uint32_t file;       /* the last that was told of it */
    bool may_be_freed;   /* and is still believed to be there */
    uint64_t read_at;    /* from uv_hrtime() */
    uint64_t trusted_to; /* the ticks of the last recheck that found it, once it is old; or 0 */
} body;

struct nt_namer {
    uv_pid_t pid;
    char *command;
    nt_clr *clr; /* NULL until the runtime has started */
    unsigned early_tries;
    bool falls_short, has_changed;
    uint64_t freed_at; /* the ticks when it found code freed, and left such code to the runtime */
    bool has_new_mappings; /* by the signs, since it prepared for the process's death */
    body *bodies;
    size_t count, capacity;
    nt_map by_start; /* to an index of `bodies` + 1 */

    uint32_t file;       /* from 1 */
    uint32_t assemblies; /* how many were loaded when this file was last told of them */
    nt_map modules;      /* those that it has been told of, by address */
    nt_map inlinees;     /* likewise, by their ids */
    nt_map inlined_runs; /* likewise: the start of each to the id of the method that it is in */
    const nt_name_request *request;
    nt_buf payload;
};

/* The events. */

static void tell_event(nt_namer *self, const nt_known_event *type)
{
    self->request->tell(self->request->context, type, &self->payload);
    nt_buf_resize(&self->payload, 0);
}

static void tell_rundown(nt_namer *self, uint32_t id)
{
    tell_event(self, nt_known_event_by_id(NT_RUNDOWN_PROVIDER, id));
}

static void tell_own(nt_namer *self, nt_own_event own)
{
    nt_buf_add_own_event(&self->payload, &own);
    tell_event(self, nt_own_event_type(own.kind));
}

static void add_zeros(nt_buf *payload, size_t count)
{
    while (count--)
        nt_buf_u8(payload, 0);
}

static void tell_process(nt_namer *self)
{
    nt_buf_add_as_utf16(&self->payload, self->command);
    nt_buf_add_as_utf16(&self->payload, "Linux");
    nt_buf_add_as_utf16(&self->payload, self->clr->is_arm ? "arm64" : "x64");
    tell_event(self, nt_known_event_by_id(NT_EVENTPIPE_PROVIDER, PROCESS_EVENT));
}

static void tell_runtime(nt_namer *self)
{
    nt_buf *payload = &self->payload;

    nt_buf_u16(payload, 0);
    nt_buf_u16(payload, CORE_CLR);
    add_zeros(payload, 8); /* the library's version */
    nt_buf_u16(payload, (uint16_t)self->clr->major);
    add_zeros(payload, 6 + 5 + 2 + 16); /* the rest of the version, and how it was started */
    nt_buf_add_as_utf16(payload, nt_exports_path(self->clr->exports));
    tell_rundown(self, RUNTIME_EVENT);
}

static void tell_module(nt_namer *self, uint64_t address)
{
    const nt_clr_module *module = nt_module_at(self->clr, address);
    nt_buf *payload = &self->payload;

    if (!module || (*nt_map_at(&self->modules, address))++)
        return;
    self->falls_short |= nt_is_test_framework(module->name);
    nt_buf_u64(payload, address);
    nt_buf_u64(payload, address); /* stands for its assembly */
    nt_buf_u32(payload, MODULE_HAS_MANIFEST | (module->image.size ? 0U : MODULE_IS_DYNAMIC));
    nt_buf_u32(payload, 0);
    nt_buf_add_as_utf16(payload, *module->file.path ? module->file.path : module->name);
    add_zeros(payload, 2 + 2); /* the native image's path, and the runtime's instance */
    nt_buf_add(payload, module->file.pdb_id, NT_PDB_ID_SIZE);
    nt_buf_u32(payload, 1); /* the age of any portable PDB */
    nt_buf_add_as_utf16(payload, module->file.pdb_path);
    add_zeros(payload, 16 + 4 + 2); /* the native PDB */
    tell_event(self, nt_known_event_by_id(NT_OWN_PROVIDER, NT_MODULE_EVENT_ID));
}

/* Whose a module is depends on the others. Reading them all also keeps them for after a death. */
static void tell_modules(nt_namer *self)
{
    size_t count;
    uint64_t *modules = nt_list_modules(self->clr, SIZE_MAX, &count);

    for (size_t i = 0; i < count; i++) {
        const nt_clr_module *module = nt_module_at(self->clr, modules[i]);

        if (module && module->image.size) /* else it is emitted, or is still being loaded */
            tell_module(self, modules[i]);
    }
    self->has_new_mappings |= self->assemblies && self->assemblies != self->clr->assemblies;
    self->has_changed |= self->assemblies != self->clr->assemblies;
    self->assemblies = self->clr->assemblies;
    free(modules);
}

static void tell_map(nt_namer *self, const body *known)
{
    nt_buf *payload = &self->payload;
    nt_il_entry *entries;
    size_t count = nt_il_map_of(self->clr, &known->code, &entries);

    if (count && count < MOST_MAP_ENTRIES) {
        nt_buf_u64(payload, known->method.id);
        add_zeros(payload, 8 + 1); /* the version of the code, and which part of it */
        nt_buf_u16(payload, (uint16_t)count);
        for (size_t i = 0; i < count; i++)
            nt_buf_u32(payload, entries[i].il);
        for (size_t i = 0; i < count; i++)
            nt_buf_u32(payload, entries[i].native);
        nt_buf_u16(payload, 0);
        tell_rundown(self, MAP_EVENT);
    }
    free(entries);
}

static void tell_method(nt_namer *self, const nt_method *method)
{
    nt_buf_add_method(&self->payload, method);
    tell_rundown(self, METHOD_EVENT);
}

/* Most precompiled code is the framework's or a tool's, whose PDBs are nowhere near. */
static bool may_have_lines(nt_clr_module *module, const body *known)
{
    if (!module || !*module->file.pdb_path || !known->method.token)
        return false;
    if (known->code.is_precompiled && !module->has_sought_pdb) {
        char *beside = nt_file_beside(&module->file, ".pdb");

        module->has_sought_pdb = true;
        module->has_pdb_beside = beside != NULL;
        free(beside);
    }
    return !known->code.is_precompiled || module->has_pdb_beside;
}

static void tell_body(nt_namer *self, body *known)
{
    nt_clr_module *module = nt_module_at(self->clr, known->method.module_id);

    known->file = self->file;
    self->has_changed |= known->may_be_freed;
    tell_module(self, known->method.module_id);
    if (may_have_lines(module, known))
        tell_map(self, known);
    tell_method(self, &known->method);
}

/* The code was there until that time. */
static void tell_end(nt_namer *self, const nt_method *method, uint64_t time)
{
    nt_own_event lifetime = {NT_EVENT_METHOD_LIFETIME,
                             .method_lifetime = {method->id, method->start, 0, time}};

    tell_method(self, method);
    tell_own(self, lifetime);
}

/* Returns its id, which is a hash of its names, since a MethodDesc can be used again. */
static uint64_t tell_inlinee(nt_namer *self, const nt_method *method)
{
    const char *names[] = {method->module, method->type, method->name, method->signature};
    uint64_t id = UINT64_C(0xCBF29CE484222325);

    for (size_t i = 0; i < NT_COUNT(names); i++)
        for (size_t at = 0, length = strlen(names[i]); at <= length; at++)
            id = (id ^ (uint8_t)names[i][at]) * UINT64_C(0x100000001B3);
    if (!(*nt_map_at(&self->inlinees, id))++)
        tell_own(self, (nt_own_event){NT_EVENT_INLINEE,
                                      .inlinee = {id, names[0], names[1], names[2], names[3]}});
    return id;
}

static void tell_inlined(nt_namer *self, nt_inline_tree *tree, uint64_t address)
{
    nt_inlined_run run;

    if (!nt_find_inlined(self->clr, tree, address, &run) ||
        nt_map_get(&self->inlined_runs, run.start) == tree->code.method)
        return;
    *nt_map_at(&self->inlined_runs, run.start) = tree->code.method;
    for (uint32_t depth = 0; depth < run.depth; depth++) {
        nt_source_lines lines = run.calls[depth].lines;
        nt_inlined_code code = {tree->code.method,
                                run.start,
                                run.size,
                                depth,
                                depth ? tell_inlinee(self, &run.calls[depth].method) : 0,
                                lines.line,
                                lines.last_line,
                                lines.is_approximate,
                                lines.line ? lines.file : ""};

        tell_own(self, (nt_own_event){NT_EVENT_INLINED_CODE, .inlined_code = code});
    }
}

static void tell_invoker(nt_namer *self, const nt_clr_code *code)
{
    nt_invoker invoker = {code->method, code->start};
    nt_method target;

    if (code->debug_info || nt_map_get(&self->inlined_runs, code->start) == code->method)
        return;
    *nt_map_at(&self->inlined_runs, code->start) = code->method;
    if (!nt_find_invoked(self->clr, code, &target))
        return;
    invoker.target = tell_inlinee(self, &target);
    tell_own(self, (nt_own_event){NT_EVENT_INVOKER, .invoker = invoker});
}

/* Without this, the samples there would take the name of whatever comes to that address next. */
static void tell_freed(nt_namer *self, uint64_t start, uint32_t size)
{
    nt_method unknown = {start,
                         size,
                         .flags = METHOD_IS_DYNAMIC | METHOD_IS_JITTED,
                         .id = start,
                         .type = "dynamicClass",
                         .name = "[freed]",
                         .signature = "()"};

    if (!self->freed_at)
        self->freed_at = self->request->now;
    tell_end(self, &unknown, self->freed_at);
    self->falls_short = true;
}

/* Finding the names. */

static bool read_body(nt_clr *clr, const nt_clr_code *code, body *found)
{
    nt_method *method = &found->method;
    const nt_clr_module *module;

    *found = (body){*code, .read_at = uv_hrtime()};
    if (!nt_name_code(clr, code, method))
        return false;
    module = nt_module_at(clr, method->module_id);
    if (!code->is_precompiled)
        method->flags |= METHOD_IS_JITTED;
    if (!method->token)
        method->flags |= METHOD_IS_DYNAMIC;
    else if (module && !code->is_precompiled && !nt_is_optimized(clr, module, code))
        method->flags |= METHOD_IS_TIER_0;
    found->may_be_freed = (!method->token && !nt_skip_prefix(method->name, "IL_STUB_")) ||
                          nt_may_unload(clr, code->method);
    return true;
}

/* One that was only in an earlier file has not been rechecked since. */
static body *recall(nt_namer *self, uint64_t start)
{
    uint64_t number = nt_map_get(&self->by_start, start);
    body *known = number ? &self->bodies[number - 1] : NULL;

    return known && (!known->may_be_freed || known->file == self->file) ? known : NULL;
}

static body *remember(nt_namer *self, const body *found)
{
    uint64_t *number = nt_map_at(&self->by_start, found->code.start);

    if (!*number) {
        *number = ++self->count;
        NT_GROW(self->bodies, self->count, self->capacity);
    }
    self->bodies[*number - 1] = *found;
    return &self->bodies[*number - 1];
}

static body *find_in_life(nt_namer *self, uint64_t address)
{
    nt_clr *clr = self->clr;
    nt_clr_code code;
    body found, *known;

    if (!nt_find_code(clr, address, &code)) {
        if ((!self->falls_short || self->freed_at) && nt_is_freed_code(clr, address) &&
            !clr->is_dead)
            tell_freed(self, address, 1);
        return NULL;
    }
    known = recall(self, code.start);
    if (known)
        return known;
    if (!read_body(clr, &code, &found) || clr->is_dead) {
        self->falls_short |= !clr->is_dead;
        return NULL;
    }
    self->falls_short |= clr->may_unload;
    if (nt_will_remain(clr, clr->string_table)) /* which shows that the runtime has its file */
        self->has_new_mappings |=
            !nt_will_remain(clr, code.start) || !nt_will_remain(clr, code.method);
    if (self->freed_at && found.may_be_freed)
        tell_freed(self, code.start, code.size);
    return self->falls_short && found.may_be_freed ? NULL : remember(self, &found);
}

/* What was read in life is better: it has a generic type's arguments, and a stub's name. */
static body *find_in_remains(nt_namer *self, uint64_t address)
{
    nt_clr_code code;
    body found;

    for (size_t i = 0; i < self->count; i++) {
        body *known = &self->bodies[i];

        if (address - known->code.start < known->code.size &&
            !(known->may_be_freed && self->falls_short))
            return known;
    }
    if (!nt_find_code(self->clr, address, &code) || !read_body(self->clr, &code, &found) ||
        !found.method.token)
        return NULL;
    return remember(self, &found);
}

static void name_addresses(nt_namer *self, uint64_t *addresses, size_t count)
{
    nt_clr *clr = self->clr;
    body *last = NULL;

    NT_SORT(addresses, count, nt_compare_u64);
    for (size_t i = 0; i < count; i++) {
        if (last && addresses[i] - last->code.start < last->code.size)
            continue;
        if (nt_pages_cached(clr) > MOST_PAGES)
            nt_forget_memory(clr);
        last = clr->is_dead ? NULL : find_in_life(self, addresses[i]);
        if (!last && clr->is_dead) {
            nt_forget_absences(clr);
            last = find_in_remains(self, addresses[i]);
        }
        if (last && last->file != self->file)
            tell_body(self, last);
    }
}

/* A return address stands for the call before it, and there is no telling which those are. */
static void find_inlined(nt_namer *self, const uint64_t *addresses, size_t count)
{
    nt_inline_tree tree = {0};

    for (size_t i = 0; i < count; i++) {
        if (nt_pages_cached(self->clr) > MOST_PAGES)
            nt_forget_memory(self->clr);
        tell_inlined(self, &tree, addresses[i]);
        if (tree.entry_count && addresses[i] > tree.code.start)
            tell_inlined(self, &tree, addresses[i] - 1);
        tell_invoker(self, &tree.code);
    }
    nt_inline_tree_free(&tree);
}

static bool is_still_there(nt_clr *clr, const body *known)
{
    nt_clr_code code;
    nt_method now;

    return nt_find_code(clr, known->code.start, &code) && nt_name_code(clr, &code, &now) &&
           now.id == known->method.id && now.start == known->method.start &&
           now.size == known->method.size && now.name == known->method.name;
}

static void recheck(nt_namer *self)
{
    for (size_t i = 0; i < self->count; i++) {
        body *known = &self->bodies[i];

        if (!known->may_be_freed || known->file != self->file)
            continue;
        if (is_still_there(self->clr, known)) {
            if (uv_hrtime() - known->read_at > OLD)
                known->trusted_to = self->request->now;
        } else if (!self->clr->is_dead) {
            tell_end(self, &known->method, NT_MAX(known->trusted_to, 1));
            tell_freed(self, known->code.start, known->code.size);
            known->file = 0;
        }
    }
}

static bool wants_rechecks(const nt_namer *self)
{
    for (size_t i = 0; i < self->count && !self->falls_short && !self->clr->is_dead; i++)
        if (self->bodies[i].may_be_freed && self->bodies[i].file == self->file)
            return true;
    return false;
}

static void begin_file(nt_namer *self)
{
    self->file++;
    nt_map_free(&self->modules);
    nt_map_free(&self->inlinees);
    nt_map_free(&self->inlined_runs);
    if (self->count > MOST_BODIES) {
        self->count = 0;
        nt_map_free(&self->by_start);
    }
}

static void answer(nt_namer *self, const nt_name_request *request)
{
    nt_clr *clr = self->clr;
    bool fell_short = self->falls_short;

    self->request = request;
    self->has_changed = false;
    nt_clr_refresh(clr);
    if (!clr->remains) /* first of all, since the process may be about to end */
        nt_prepare_for_death(clr, self->pid);
    if (!self->modules.count) {
        tell_process(self);
        tell_runtime(self);
    }
    if (!self->modules.count || self->assemblies != clr->assemblies)
        tell_modules(self);
    name_addresses(self, request->addresses, request->count);
    find_inlined(self, request->addresses, request->count);
    if (!fell_short && (request->rechecks || self->falls_short))
        recheck(self);
    if (self->has_new_mappings && !clr->is_dead)
        nt_prepare_for_death(clr, self->pid);
    self->has_new_mappings = false;
}

nt_name_outcome nt_namer_name(nt_namer *namer, const nt_name_request *request)
{
    bool may_be_early = false;
    nt_error ignored;

    if (request->is_new_file)
        begin_file(namer);
    if (!namer->clr && nt_code_outlives_process())
        namer->clr = nt_clr_try(namer->pid, &may_be_early, &ignored);
    if (!namer->clr) {
        namer->early_tries += request->count > 0;
        return may_be_early && namer->early_tries < MOST_EARLY_TRIES
                   ? (nt_name_outcome){.is_waiting = true}
                   : (nt_name_outcome){.is_shut = true, .falls_short = true};
    }
    answer(namer, request);
    return (nt_name_outcome){.falls_short = namer->falls_short,
                             .has_changed = namer->has_changed,
                             .wants_rechecks = wants_rechecks(namer)};
}

nt_namer *nt_namer_new(uv_pid_t pid, const char *command)
{
    nt_namer *namer = nt_alloc(1, sizeof(*namer));

    namer->pid = pid;
    namer->command = nt_strdup(command);
    namer->file = 1;
    return namer;
}

void nt_namer_free(nt_namer *namer)
{
    if (!namer)
        return;
    nt_clr_close(namer->clr);
    nt_map_free(&namer->by_start);
    nt_map_free(&namer->modules);
    nt_map_free(&namer->inlinees);
    nt_map_free(&namer->inlined_runs);
    nt_buf_free(&namer->payload);
    free(namer->bodies);
    free(namer->command);
    free(namer);
}
