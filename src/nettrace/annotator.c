#include "annotator.h"

#include <string.h>

#include "ntrace/base/map.h"
#include "ntrace/dotnet/tables.h"
#include "ntrace/metadata/il_map.h"
#include "ntrace/nettrace/annotations.h"
#include "ntrace/nettrace/catalog.h"
#include "ntrace/nettrace/methods.h"
#include "ntrace/nettrace/owners.h"
#include "ntrace/nettrace/payload.h"

/*
 * The runtime maps a method's IL to the native code that it compiled from that. A map names its
 * method but not its code, of which a method that was compiled again has several. What tells them
 * apart is the order on a thread: a map comes straight after its code's load event, and in a
 * rundown straight before its code's event. This is the first event of such a pair.
 */
typedef struct {
    uint64_t method_id; /* 0 if there is none */
    bool is_map;
    uint64_t value; /* the start of the code, or the number of the map + 1 */
} half;

/* {0} is empty. */
typedef struct {
    nt_pool maps;   /* each the IL offsets and then the native ones, as an event has them */
    nt_pool bodies; /* each a method's id and the start of its code */
    nt_map by_body; /* the number of a body to that of its map + 1 */
    nt_map waiting; /* a capture thread to the index of its `halves` + 1 */
    half *halves;
    size_t half_capacity;
} il_map_set;

enum {
    MOST_ENTRIES = 7000 /* the runtime cuts a map off there */
};

static half *half_of(il_map_set *maps, uint64_t thread)
{
    uint64_t *number = nt_map_at(&maps->waiting, thread);

    if (!*number) {
        *number = maps->waiting.count;
        NT_GROW(maps->halves, maps->waiting.count, maps->half_capacity);
        maps->halves[*number - 1] = (half){0};
    }
    return &maps->halves[*number - 1];
}

static half take_map(il_map_set *maps, nt_cursor payload)
{
    uint64_t method_id = nt_take_u64(&payload);
    const uint8_t *offsets;
    size_t count;
    bool is_cold;

    nt_take_u64(&payload); /* the version of the code */
    is_cold = nt_take_u8(&payload);
    count = nt_take_u16(&payload);
    offsets = nt_take(&payload, count * 8);
    nt_take_u16(&payload);
    /* A version of the IL, if there is one, means that a profiler has rewritten it. */
    if (payload.failed || is_cold || count >= MOST_ENTRIES || nt_take_u64(&payload))
        return (half){0};
    return (half){method_id, true, 1 + (uint64_t)nt_intern(&maps->maps, offsets, count * 8)};
}

static half take_code(const nt_event *event)
{
    nt_cursor payload = nt_payload_of(event);
    half code = {nt_take_u64(&payload)};

    nt_take_u64(&payload); /* its module */
    code.value = nt_take_code_address(&payload, event);
    return code;
}

static void join(il_map_set *maps, half code, half map)
{
    uint64_t body[] = {code.method_id, code.value};

    if (code.method_id && code.method_id == map.method_id && !code.is_map && map.is_map)
        *nt_map_at(&maps->by_body, nt_intern(&maps->bodies, body, sizeof(body))) = map.value;
}

/* Takes every event of a stream, in order. */
static void il_maps_add(il_map_set *maps, const nt_event *event)
{
    nt_event_kind kind = event->type->kind;
    bool is_map = kind == NT_EVENT_IL_MAP;
    half *waiting, first, now;

    if (event->lost_before)
        *half_of(maps, event->capture_thread) = (half){0};
    if (!is_map && kind != NT_EVENT_METHOD_LOAD && kind != NT_EVENT_METHOD_RUNDOWN)
        return;
    waiting = half_of(maps, event->capture_thread);
    first = *waiting;
    now = is_map ? take_map(maps, nt_payload_of(event)) : take_code(event);
    *waiting = is_map == event->type->is_rundown ? now : (half){0};
    if (event->type->is_rundown)
        join(maps, now, first);
    else
        join(maps, first, now);
}

static void il_maps_free(il_map_set *maps)
{
    nt_pool_free(&maps->maps);
    nt_pool_free(&maps->bodies);
    nt_map_free(&maps->by_body);
    nt_map_free(&maps->waiting);
    free(maps->halves);
}

/* The number of its map + 1, or 0. */
static uint64_t map_of(const il_map_set *maps, const nt_method *method)
{
    uint64_t body[] = {method->id, method->start};

    return nt_map_get(&maps->by_body, nt_pool_find(&maps->bodies, body, sizeof(body)));
}

static size_t il_runs_of(const il_map_set *maps, const nt_method *method, nt_il_run **runs)
{
    uint64_t number = map_of(maps, method);
    const nt_interned *map = number ? &maps->maps.items[number - 1] : &(nt_interned){0};
    nt_cursor offsets = nt_cursor_over(map->bytes, map->length);
    size_t count = map->length / 8;
    nt_il_entry *entries = nt_alloc(count, sizeof(*entries));

    for (size_t i = 0; i < count; i++)
        entries[i].il = nt_take_u32(&offsets);
    for (size_t i = 0; i < count; i++)
        entries[i].native = nt_take_u32(&offsets);
    count = nt_il_runs(entries, count, method->size, runs);
    free(entries);
    return count;
}

/* A method's flags say how it was compiled. */
enum {
    TIER_SHIFT = 7,
    MINIMAL = 1,
    TIER_0 = 3,
    TIER_0_INSTRUMENTED = 6
};

typedef struct {
    nt_module module;
    const char *name;
    bool is_ambiguous; /* another build or module had the same id, before or after it */
} loaded_module;

struct nt_annotator {
    il_map_set maps;
    loaded_module *modules;
    size_t module_capacity;
    nt_map module_numbers; /* id to index + 1 */
    bool has_test_framework;
    nt_pool texts;
    nt_pool events; /* each a byte for the kind, and the payload */
    size_t present; /* how many of them came from the trace; they are the first */
    nt_buf scratch;
};

/* The bodies of code that one module has. */
typedef struct {
    nt_annotator *annotator;
    const nt_annotated *trace;
    const nt_module *module;
    const nt_method **methods;
    size_t count;
} module_study;

/* The same event is kept only once. */
static void add_event(nt_annotator *self, nt_own_event own)
{
    nt_buf event = {0};

    nt_buf_u8(&event, (uint8_t)own.kind);
    nt_buf_add_own_event(&event, &own);
    nt_intern(&self->events, event.data, event.length);
    nt_buf_free(&event);
}

static const char *take_text(nt_annotator *self, nt_cursor *payload)
{
    const char *text = nt_utf16_text(nt_take_utf16(payload), &self->scratch);

    return nt_pool_keep(&self->texts, text);
}

static const char *keep_name(nt_annotator *self, const char *path)
{
    char *stem = nt_program_stem(path);
    const char *name = nt_pool_keep(&self->texts, stem);

    free(stem);
    return name;
}

static void add_module(nt_annotator *self, nt_cursor payload)
{
    uint64_t id = nt_take_u64(&payload), *number;
    nt_module module = {0};
    loaded_module *known;

    nt_take(&payload, 16); /* its assembly and flags */
    module.path = take_text(self, &payload);
    nt_take_utf16(&payload);
    nt_take_u16(&payload);
    for (size_t i = 0; i < NT_PDB_ID_SIZE; i++)
        module.pdb_id[i] = nt_take_u8(&payload);
    nt_take_u32(&payload); /* the PDB's age */
    module.pdb_path = take_text(self, &payload);
    if (payload.failed)
        return;
    number = nt_map_at(&self->module_numbers, id);
    if (!*number) {
        const char *name = keep_name(self, module.path);

        *number = self->module_numbers.count;
        NT_GROW(self->modules, self->module_numbers.count, self->module_capacity);
        self->modules[*number - 1] = (loaded_module){module, name};
        self->has_test_framework |= nt_is_test_framework(name);
    }
    known = &self->modules[*number - 1];
    known->is_ambiguous |= memcmp(known->module.pdb_id, module.pdb_id, NT_PDB_ID_SIZE) != 0;
}

void nt_annotator_add(nt_annotator *annotator, const nt_event *event)
{
    nt_event_kind kind = event->type->kind;

    il_maps_add(&annotator->maps, event);
    if (kind == NT_EVENT_MODULE)
        add_module(annotator, nt_payload_of(event));
    else if (nt_is_annotation(kind))
        add_event(annotator, nt_read_own_event(event, &annotator->scratch));
}

/* Whether a frame may stand for code in this range. A return address lies just past its call. */
static bool is_on_a_stack(const nt_annotated *trace, uint64_t start, uint32_t size)
{
    size_t low = 0;

    NT_SKIP_WHILE(low, trace->frame_count, trace->frames[low] < start);
    return low < trace->frame_count && trace->frames[low] - start <= (uint64_t)size + 1;
}

static bool is_optimized(const nt_method *method)
{
    unsigned tier = method->flags >> TIER_SHIFT & 7;

    return tier != MINIMAL && tier != TIER_0 && tier != TIER_0_INSTRUMENTED;
}

static void add_range(module_study *study, const nt_line_range *range)
{
    nt_source_lines lines = range->lines;
    nt_source_line line = {range->method_id, range->start,         range->size, lines.line,
                           lines.last_line,  lines.is_approximate, lines.file,  ""};

    if (lines.line && is_on_a_stack(study->trace, range->start, range->size))
        add_event(study->annotator, (nt_own_event){NT_EVENT_SOURCE_LINE, .source_line = line});
}

static void add_lines_of(module_study *study, nt_pdb *pdb, const nt_method *method)
{
    nt_il_run *runs;
    size_t count = il_runs_of(&study->annotator->maps, method, &runs);
    bool is_approximate =
        is_optimized(method) && nt_il_runs_lack_statements(pdb, method->token, runs, count);
    nt_line_range range = {0};

    for (size_t i = 0; i < count; i++) {
        nt_source_lines lines = nt_pdb_lines(pdb, method->token, runs[i].first_il, runs[i].last_il);
        uint64_t start = method->start + runs[i].start;

        lines.is_approximate = is_approximate;
        if (start != range.start + range.size || lines.file != range.lines.file ||
            lines.line != range.lines.line || lines.last_line != range.lines.last_line) {
            add_range(study, &range);
            range = (nt_line_range){method->id, start, 0, lines};
        }
        range.size += runs[i].end - runs[i].start;
    }
    add_range(study, &range);
    free(runs);
}

/* Code that has shared its address with other code gets none, since they would get mixed up. */
static bool wants_lines(const module_study *study, const nt_method *method)
{
    const nt_methods *methods = study->trace->methods;

    return is_on_a_stack(study->trace, method->start, method->size) &&
           map_of(&study->annotator->maps, method) && !nt_methods_overlap(methods, method);
}

static void add_lines(module_study *study)
{
    size_t first = 0;
    nt_error error;
    nt_pdb *pdb;

    while (first < study->count && !wants_lines(study, study->methods[first]))
        first++;
    if (first == study->count)
        return;
    pdb = nt_pdb_find(study->module, &error);
    for (size_t i = first; pdb && i < study->count; i++)
        if (wants_lines(study, study->methods[i]))
            add_lines_of(study, pdb, study->methods[i]);
    if (pdb && nt_pdb_is_damaged(pdb))
        nt_fail(&error, NT_E_DAMAGED, "the PDB of %s is damaged", study->module->path);
    if (error.kind)
        add_event(study->annotator,
                  (nt_own_event){NT_EVENT_SOURCE_LINE,
                                 .source_line = {.file = "", .problem = error.text}});
    nt_pdb_free(pdb);
}

static void add_tests(module_study *study)
{
    nt_test_set tests = nt_test_set_of(study->module);

    for (size_t i = 0; tests.methods.count && i < study->count; i++) {
        const nt_method *method = study->methods[i];
        nt_test_body body = {method->id, method->start, method->loaded};

        if (method->loaded <= study->trace->last_timestamp && nt_find_test(&tests, method, &body))
            add_event(study->annotator, (nt_own_event){NT_EVENT_TEST_METHOD, .test_body = body});
    }
    nt_test_set_free(&tests);
}

static void add_owners(nt_annotator *self)
{
    size_t count = self->module_numbers.count;
    nt_owned_module *owned = nt_alloc(count, sizeof(*owned));

    for (size_t i = 0; i < count; i++)
        owned[i] = (nt_owned_module){&self->modules[i].module, self->modules[i].name};
    nt_find_owners(owned, count);
    for (nt_owned_module *m = owned; m < owned + count; m++)
        if (m->owner)
            add_event(self,
                      (nt_own_event){NT_EVENT_MODULE_OWNER,
                                     .module_owner = {m->owner == NT_ORIGIN_APPLICATION, m->name}});
    free(owned);
}

static int by_module(const void *left, const void *right)
{
    const nt_method *a = *(const nt_method *const *)left, *b = *(const nt_method *const *)right;

    return a->module_id != b->module_id ? NT_COMPARE(a->module_id, b->module_id) : NT_COMPARE(a, b);
}

static void study_module(nt_annotator *self, const nt_annotated *trace, const nt_method **methods,
                         size_t count)
{
    uint64_t number = nt_map_get(&self->module_numbers, methods[0]->module_id);
    loaded_module *loaded = number ? &self->modules[number - 1] : NULL;
    module_study study = {self, trace, loaded ? &loaded->module : NULL, methods, count};

    if (!loaded || loaded->is_ambiguous)
        return;
    add_lines(&study);
    if (self->has_test_framework)
        add_tests(&study);
}

void nt_annotator_study(nt_annotator *annotator, const nt_annotated *trace)
{
    size_t count;
    const nt_method *all = nt_methods_all(trace->methods, &count);
    const nt_method **sorted = nt_alloc(count, sizeof(const nt_method *));

    annotator->present = annotator->events.count;
    for (size_t i = 0; i < annotator->module_numbers.count; i++)
        annotator->modules[i].module.root = trace->root;
    if (trace->frame_count)
        add_owners(annotator);
    for (size_t i = 0; i < count; i++)
        sorted[i] = &all[i];
    qsort(sorted, count, sizeof(const nt_method *), by_module);
    for (size_t first = 0, next = 0; first < count; first = next) {
        while (next < count && sorted[next]->module_id == sorted[first]->module_id)
            next++;
        study_module(annotator, trace, sorted + first, next - first);
    }
    free(sorted);
}

size_t nt_annotator_count(const nt_annotator *annotator)
{
    return annotator->events.count - annotator->present;
}

nt_event_kind nt_annotator_event(const nt_annotator *annotator, size_t index, nt_buf *payload)
{
    const nt_interned *event = &annotator->events.items[annotator->present + index];

    nt_buf_add(payload, event->bytes + 1, event->length - 1);
    return (nt_event_kind)(uint8_t)event->bytes[0];
}

nt_annotator *nt_annotator_new(void)
{
    return nt_alloc(1, sizeof(nt_annotator));
}

void nt_annotator_free(nt_annotator *annotator)
{
    il_maps_free(&annotator->maps);
    free(annotator->modules);
    nt_map_free(&annotator->module_numbers);
    nt_pool_free(&annotator->texts);
    nt_pool_free(&annotator->events);
    nt_buf_free(&annotator->scratch);
    free(annotator);
}
