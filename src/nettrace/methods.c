#include "ntrace/nettrace/methods.h"

#include <string.h>

#include "ntrace/base/map.h"
#include "ntrace/metadata/assembly.h"
#include "ntrace/nettrace/own_events.h"
#include "ntrace/nettrace/universal.h"
#include "ntrace/os/file.h"

enum {
    FLAG_DYNAMIC = 1,
    FLAG_GENERIC = 2 | 4,
    FLAG_JITTED = 8,
    FLAG_HELPER = 0x10,
    MODULE_IS_DYNAMIC = 4,
    LARGEST_GAP = 64 << 10,
    LONE_SIZE = 16 << 10, /* taken for a precompiled method when no other is near */
    MOST_OVERLAPS = 1024  /* that a look-up goes through; only a hostile file has more */
};

/* The methods that began at one address, in order of time. */
typedef struct {
    uint64_t start;
    uint64_t end;   /* of the longest */
    uint64_t reach; /* the highest end of this and all lower places */
    size_t first, count;
} place;

struct nt_methods {
    nt_method *items; /* until they are indexed, one for each event */
    size_t count, capacity;
    place *places;
    size_t place_count;
    bool any_varies;
    nt_pool texts;
    nt_map modules;           /* id to the number of its name */
    nt_map paths;             /* the number of a module's path to its id */
    nt_map mappings;          /* id to the number of its file's name */
    nt_map builders;          /* the number of a module's name to that of where it was built */
    uint64_t module_loads[2]; /* when the first two were loaded */
    uint64_t first_module;    /* its id, if it is the core library */
    nt_annotations annotations;
    nt_inlining inlining;
    nt_buf text;
};

static void take_names(nt_methods *methods, nt_cursor *payload, nt_method *method)
{
    method->type =
        nt_pool_keep(&methods->texts, nt_utf16_text(nt_take_utf16(payload), &methods->text));
    method->name =
        nt_pool_keep(&methods->texts, nt_utf16_text(nt_take_utf16(payload), &methods->text));
    method->signature =
        nt_pool_keep(&methods->texts, nt_utf16_text(nt_take_utf16(payload), &methods->text));
}

static const char *name_of_module(const nt_methods *methods, uint64_t id)
{
    return nt_pool_text(&methods->texts, (uint32_t)nt_map_get(&methods->modules, id));
}

static void add_method(nt_methods *methods, const nt_event *event, nt_cursor payload,
                       unsigned source)
{
    nt_event_kind kind = event->type->kind;
    nt_method method = {.id = nt_take_u64(&payload), .unloaded = NT_NEVER};

    if (kind == NT_EVENT_METHOD_ENTRY) {
        take_names(methods, &payload, &method);
        method.start = nt_take_code_address(&payload, event);
        method.size_is_guess = true;
    } else {
        method.module_id = nt_take_u64(&payload);
        method.start = nt_take_code_address(&payload, event);
        method.size = nt_take_u32(&payload);
        method.token = nt_take_u32(&payload);
        method.flags = nt_take_u32(&payload);
        take_names(methods, &payload, &method);
    }
    if (payload.failed || !method.start || method.start > UINT64_MAX - UINT32_MAX)
        return;
    if (kind == NT_EVENT_METHOD_UNLOAD)
        method.unloaded = event->timestamp;
    else if (kind != NT_EVENT_METHOD_RUNDOWN)
        method.loaded = event->timestamp;
    if (kind == NT_EVENT_METHOD_LOAD ? method.flags & FLAG_JITTED : !method.size_is_guess)
        method.named_by = (uint8_t)source;
    /* The id of a module that is unloaded later may be used again. */
    if (kind != NT_EVENT_METHOD_RUNDOWN && nt_map_find(&methods->modules, method.module_id))
        method.module = name_of_module(methods, method.module_id);
    NT_APPEND(methods->items, methods->count, methods->capacity, method);
}

static void add_native(nt_methods *methods, const nt_event *event, unsigned source)
{
    nt_native_symbol symbol = nt_read_own_event(event, &methods->text).native_symbol;
    nt_method method = {.start = symbol.start,
                        .size = symbol.size,
                        .loaded = symbol.is_unloaded ? 0 : event->timestamp,
                        .unloaded = symbol.is_unloaded ? event->timestamp : NT_NEVER,
                        .kind = symbol.is_kernel ? NT_CODE_KERNEL : NT_CODE_NATIVE,
                        .named_by = (uint8_t)source};

    if (!symbol.size || symbol.start > UINT64_MAX - symbol.size)
        return;
    method.type = method.signature = nt_pool_keep(&methods->texts, "");
    method.name = nt_pool_keep(&methods->texts, symbol.name);
    method.module = nt_pool_keep(&methods->texts, symbol.module);
    NT_APPEND(methods->items, methods->count, methods->capacity, method);
}

static void add_mapping(nt_methods *methods, const nt_event *event)
{
    uint64_t id;
    char *path = nt_read_universal_mapping(event, &id);

    *nt_map_at(&methods->mappings, id) = nt_intern_text(&methods->texts, nt_path_name(path));
    free(path);
}

static void add_symbol(nt_methods *methods, const nt_event *event, unsigned source)
{
    nt_universal_symbol symbol = nt_read_universal_symbol(event);
    uint32_t file = (uint32_t)nt_map_get(&methods->mappings, symbol.mapping);
    nt_method method = {symbol.start, symbol.size, .loaded = event->timestamp, .unloaded = NT_NEVER,
                        .named_by = (uint8_t)source};

    if (!symbol.assembly)
        method.kind = symbol.is_kernel ? NT_CODE_KERNEL : NT_CODE_NATIVE;
    method.module = symbol.assembly ? nt_pool_keep(&methods->texts, symbol.assembly)
                                    : nt_pool_text(&methods->texts, file);
    method.type = nt_pool_keep(&methods->texts, symbol.type);
    method.name = nt_pool_keep(&methods->texts, symbol.name);
    method.signature = nt_pool_keep(&methods->texts, symbol.arguments);
    free(symbol.buffer);
    if (!method.size)
        return;
    NT_APPEND(methods->items, methods->count, methods->capacity, method);
}

/* A seal writes this straight after the method that it is about. */
static void add_lifetime(nt_methods *methods, nt_own_event own)
{
    nt_method *last = methods->count ? &methods->items[methods->count - 1] : NULL;
    nt_method_lifetime life = own.method_lifetime;

    if (!own.is_short && last && last->id == life.method_id && last->start == life.start) {
        last->loaded = life.loaded;
        last->unloaded = life.unloaded;
    }
}

/* The caller frees it. */
static char *module_name(const char *path)
{
    char *name = nt_program_stem(path);

    if (nt_has_suffix(name, ".ni") || nt_has_suffix(name, ".il"))
        name[strlen(name) - 3] = '\0';
    return name;
}

#define AT_RUN_TIME UINT64_MAX

/* Takes the path of a module's PDB, whose start is as good as a signature: "/home/ann" or "/_". */
static uint64_t take_builder(nt_methods *methods, nt_cursor payload)
{
    const char *path, *top, *end;

    nt_take_utf16(&payload);
    nt_take(&payload, 22);
    path = nt_utf16_text(nt_take_utf16(&payload), &methods->text);
    top = path + strcspn(path, "/\\");
    if (!*top++)
        return 0;
    end = top + strcspn(top, "/\\");
    if (*end && (nt_skip_prefix(top, "home") == end || nt_skip_prefix(top, "Users") == end))
        end += 1 + strcspn(end + 1, "/\\");
    return nt_intern(&methods->texts, path, (size_t)(end - path));
}

static void add_module(nt_methods *methods, const nt_event *event, nt_cursor payload)
{
    uint64_t id = nt_take_u64(&payload);
    size_t known = methods->modules.count;
    uint32_t path, flags, number;
    char *name;

    nt_take_u64(&payload);
    flags = nt_take_u32(&payload);
    nt_take_u32(&payload);
    path = nt_intern_text(&methods->texts, nt_utf16_text(nt_take_utf16(&payload), &methods->text));
    if (payload.failed || !id)
        return;
    name = module_name(nt_buf_text(&methods->text));
    *nt_map_at(&methods->paths, path) = id;
    *nt_map_at(&methods->modules, id) = number = nt_intern_text(&methods->texts, name);
    if (!nt_map_get(&methods->builders, number))
        *nt_map_at(&methods->builders, number) =
            flags & MODULE_IS_DYNAMIC ? AT_RUN_TIME : take_builder(methods, payload);
    if (known < NT_COUNT(methods->module_loads) && methods->modules.count > known &&
        !event->type->is_rundown && event->capture_thread != NT_NAMES_THREAD) {
        methods->module_loads[known] = event->timestamp;
        if (!known && strcmp(name, "System.Private.CoreLib") == 0)
            methods->first_module = id;
    }
    free(name);
}

void nt_methods_add_from(nt_methods *methods, const nt_event *event, unsigned source)
{
    nt_cursor payload = nt_payload_of(event);

    if (event->type->kind == NT_EVENT_MODULE)
        add_module(methods, event, payload);
    else if (event->type->kind == NT_EVENT_METHOD_LIFETIME)
        add_lifetime(methods, nt_read_own_event(event, NULL));
    else if (event->type->kind == NT_EVENT_NATIVE_SYMBOL)
        add_native(methods, event, source);
    else if (event->type->kind == NT_EVENT_UNIVERSAL_MAPPING)
        add_mapping(methods, event);
    else if (event->type->kind == NT_EVENT_UNIVERSAL_SYMBOL)
        add_symbol(methods, event, source);
    else if (nt_is_annotation(event->type->kind))
        nt_annotations_add(&methods->annotations, event);
    else if (nt_tells_of_inlining(event->type->kind))
        nt_inlining_add(&methods->inlining, event);
    else if (nt_methods_want(event))
        add_method(methods, event, payload, source);
}

void nt_methods_add(nt_methods *methods, const nt_event *event)
{
    nt_methods_add_from(methods, event,
                        event->capture_thread == NT_NAMES_THREAD ? 0 : NT_NAMED_BY_TRACE);
}

/* When a method was last known to be there. A rundown comes after all else. */
static uint64_t moment(const nt_method *method)
{
    return method->loaded ? method->loaded : method->unloaded;
}

static int by_start_and_time(const void *left, const void *right)
{
    const nt_method *a = left, *b = right;

    if (a->start != b->start)
        return NT_COMPARE(a->start, b->start);
    if (moment(a) != moment(b))
        return NT_COMPARE(moment(a), moment(b));
    return a->id != b->id ? NT_COMPARE(a->id, b->id) : NT_COMPARE(a->size, b->size);
}

/* Joins to `method` another report of the same code, if `later` is one. */
static bool absorb(nt_method *method, const nt_method *later)
{
    uint64_t loaded = method->loaded, unloaded = NT_MIN(method->unloaded, later->unloaded);
    bool guessed = method->size_is_guess || later->size_is_guess;

    if (method->start != later->start)
        return false;
    /* The kernel's sampler takes a method of a NativeAOT program for a native function. */
    if (method->kind == NT_CODE_NATIVE && later->kind == NT_CODE_MANAGED &&
        later->id == later->start) {
        *method = *later;
        return true;
    }
    if (!guessed && (method->id != later->id || method->name != later->name))
        return false;
    if (method->unloaded < later->loaded || (guessed && method->unloaded != NT_NEVER))
        return false;
    if (!guessed && method->unloaded < later->unloaded && later->unloaded != NT_NEVER)
        return false;
    if (method->size_is_guess && !later->size_is_guess)
        *method = *later;
    method->loaded = loaded;
    method->unloaded = unloaded;
    method->named_by |= later->named_by;
    return true;
}

/*
 * A checkpoint's report of a method has no time, so it sorts last, though the method may since
 * have been unloaded. Its place is with the events of that method.
 */
static bool absorb_among(nt_method *first, nt_method *last, const nt_method *later)
{
    if (absorb(last, later))
        return true;
    if (later->loaded || later->unloaded != NT_NEVER || first == last)
        return false;
    if (first->loaded || first->id != later->id || first->name != later->name)
        return false;
    first->named_by |= later->named_by;
    return true;
}

static void merge_reports(nt_methods *methods)
{
    nt_method *items = methods->items;
    size_t kept = 0, first = 0;

    NT_SORT(items, methods->count, by_start_and_time);
    for (size_t i = 0; i < methods->count; i++) {
        if (!kept || items[first].start != items[i].start)
            first = kept;
        else if (absorb_among(&items[first], &items[kept - 1], &items[i]))
            continue;
        items[kept++] = items[i];
    }
    methods->count = kept;
}

/* Code known only by its entry point runs up to the next, and not within code of known size. */
static void guess_sizes(nt_methods *methods)
{
    uint64_t taken = 0;
    size_t kept = 0;

    for (size_t i = 0; i < methods->count; i++) {
        nt_method method = methods->items[i];
        uint64_t next = i + 1 < methods->count ? methods->items[i + 1].start : UINT64_MAX;

        if (method.size_is_guess)
            method.size =
                next - method.start > LARGEST_GAP ? LONE_SIZE : (uint32_t)(next - method.start);
        else if (method.unloaded == NT_NEVER)
            taken = NT_MAX(taken, method.start + method.size);
        if (method.size && !(method.size_is_guess && method.start < taken))
            methods->items[kept++] = method;
    }
    methods->count = kept;
}

/* Generic code may be compiled into the image of any module that uses it. */
static bool lies_in_own_image(const nt_method *method)
{
    return !(method->flags & (FLAG_JITTED | FLAG_DYNAMIC | FLAG_HELPER | FLAG_GENERIC)) &&
           !strchr(method->type, '[');
}

/* An entry point comes without its module, unless it was compiled again or only one was loaded. */
static void recall_modules(nt_methods *methods)
{
    nt_map compiled = {0};

    for (size_t i = 0; i < methods->count; i++)
        if (methods->items[i].module_id)
            *nt_map_at(&compiled, methods->items[i].id) = i + 1;
    for (size_t i = 0; i < methods->count; i++) {
        nt_method *method = &methods->items[i];
        size_t twin = method->size_is_guess ? (size_t)nt_map_get(&compiled, method->id) : 0;

        if (twin && methods->items[twin - 1].name == method->name) {
            method->module_id = methods->items[twin - 1].module_id;
            method->token = methods->items[twin - 1].token;
            method->flags = methods->items[twin - 1].flags & FLAG_GENERIC;
        } else if (method->size_is_guess && method->loaded < methods->module_loads[1]) {
            method->module_id = methods->first_module;
        }
    }
    nt_map_free(&compiled);
}

/* An image is one run of addresses, so what lies between two of its methods is its own too. */
static void infer_modules(nt_methods *methods)
{
    nt_method *anchor = NULL;

    for (size_t i = 0; i < methods->count; i++) {
        nt_method *method = &methods->items[i];

        if (!method->module_id || !lies_in_own_image(method))
            continue;
        if (anchor && anchor->module_id == method->module_id)
            for (nt_method *between = anchor + 1; between < method; between++)
                if (between->size_is_guess && !between->module_id && lies_in_own_image(between))
                    between->module_id = method->module_id;
        anchor = method;
    }
}

static void build_places(nt_methods *methods)
{
    place *last = NULL;

    methods->places = nt_alloc(methods->count, sizeof(*methods->places));
    for (size_t i = 0; i < methods->count; i++) {
        const nt_method *method = &methods->items[i];
        uint64_t reach = last ? last->reach : 0;

        methods->any_varies |= method->start < reach || method->unloaded != NT_NEVER;
        if (!last || last->start != method->start) {
            last = &methods->places[methods->place_count++];
            *last = (place){.start = method->start, .reach = reach, .first = i};
        }
        last->count++;
        last->end = NT_MAX(last->end, method->start + method->size);
        last->reach = NT_MAX(last->reach, last->end);
    }
}

void nt_methods_index(nt_methods *methods)
{
    merge_reports(methods);
    guess_sizes(methods);
    recall_modules(methods);
    infer_modules(methods);
    for (size_t i = 0; i < methods->count; i++) {
        nt_method *method = &methods->items[i];

        if (!method->module)
            method->module = name_of_module(methods, method->module_id);
    }
    build_places(methods);
    nt_annotations_index(&methods->annotations);
    nt_inlining_index(&methods->inlining);
}

const nt_inlining *nt_methods_inlining(const nt_methods *methods)
{
    return &methods->inlining;
}

const nt_annotations *nt_methods_annotations(const nt_methods *methods)
{
    return &methods->annotations;
}

static const uint64_t *builder_of(const nt_methods *methods, const char *module)
{
    return nt_map_find(&methods->builders, nt_pool_find(&methods->texts, module, strlen(module)));
}

nt_origin nt_methods_owner(const nt_methods *methods, const char *module, const char *entry)
{
    const uint64_t *builder = builder_of(methods, module);
    const uint64_t *own = entry ? builder_of(methods, entry) : NULL;
    nt_origin stored = nt_stored_owner(&methods->annotations, module);

    if (stored || !builder)
        return stored;
    if (*builder == AT_RUN_TIME)
        return NT_ORIGIN_GENERATED;
    if (builder == own)
        return NT_ORIGIN_APPLICATION;
    return own && *own != *builder ? NT_ORIGIN_PACKAGE : NT_ORIGIN_NONE;
}

typedef struct {
    nt_pool types;
    nt_map owners; /* a type's number to its module's id, or to SEVERAL */
    uint64_t module;
} type_search;

#define SEVERAL UINT64_MAX

/* Of `List`1+Enumerator[System.Int32]`, that is `List`1`. */
static uint32_t outermost_type(type_search *search, const nt_method *method)
{
    return nt_intern(&search->types, method->type, strcspn(method->type, "+["));
}

static void claim_type(void *context, const char *type)
{
    type_search *search = context;
    uint32_t number = nt_pool_find(&search->types, type, strlen(type));

    if (number != NT_NOT_INTERNED) {
        uint64_t *owner = nt_map_at(&search->owners, number);

        *owner = *owner ? SEVERAL : search->module;
    }
}

void nt_methods_find_modules(nt_methods *methods, const bool *wanted)
{
    type_search search = {0};
    size_t position = 0;
    nt_map_entry *path;

    for (size_t i = 0; i < methods->count; i++)
        if (wanted[i] && !methods->items[i].module_id)
            outermost_type(&search, &methods->items[i]);
    while (search.types.count && (path = nt_map_next(&methods->paths, &position)) != NULL) {
        search.module = path->value;
        nt_assembly_types(nt_pool_text(&methods->texts, (uint32_t)path->key), claim_type, &search);
    }
    for (size_t i = 0; i < methods->count; i++) {
        nt_method *method = &methods->items[i];

        if (wanted[i] && !method->module_id) {
            uint64_t owner = nt_map_get(&search.owners, outermost_type(&search, method));

            method->module_id = owner == SEVERAL ? 0 : owner;
            method->module = name_of_module(methods, method->module_id);
        }
    }
    nt_pool_free(&search.types);
    nt_map_free(&search.owners);
}

const nt_method *nt_methods_all(const nt_methods *methods, size_t *count)
{
    *count = methods->count;
    return methods->items;
}

/* The range of places that may hold `address`: from *low up to the result. */
static size_t places_around(const nt_methods *methods, uint64_t address, size_t *low)
{
    size_t above = 0;

    NT_SKIP_WHILE(above, methods->place_count, methods->places[above].start <= address);
    *low = above;
    while (*low && above - *low < MOST_OVERLAPS && methods->places[*low - 1].reach > address)
        --*low;
    return above;
}

/* The last to be loaded before that time. A load is reported a moment late, so else the next. */
static bool is_likelier(const nt_method *method, const nt_method *best, uint64_t timestamp)
{
    bool there = method->loaded <= timestamp;

    if (!best || there != (best->loaded <= timestamp))
        return !best || there;
    if (method->loaded != best->loaded)
        return there == (method->loaded > best->loaded);
    return method->unloaded <= best->unloaded;
}

const nt_method *nt_methods_find(const nt_methods *methods, uint64_t address, uint64_t timestamp)
{
    const nt_method *best = NULL;
    size_t low, high = places_around(methods, address, &low);

    for (; low < high; low++) {
        const place *at = &methods->places[low];
        size_t next = at->first, end = at->first + at->count;

        /* To the first that was loaded after that time, or was still there. */
        NT_SKIP_WHILE(next, end, moment(&methods->items[next]) <= timestamp);
        end = NT_MIN(next + 1, end);

        for (size_t i = next - (next > at->first); i < end; i++) {
            const nt_method *method = &methods->items[i];

            if (address - method->start < method->size && method->unloaded >= timestamp &&
                is_likelier(method, best, timestamp))
                best = method;
        }
    }
    return best;
}

bool nt_methods_vary(const nt_methods *methods, uint64_t address)
{
    size_t owners = 0, low, high = places_around(methods, address, &low);

    for (; low < high; low++) {
        const place *at = &methods->places[low];

        if (address < at->end)
            owners += at->count + (methods->items[at->first].unloaded != NT_NEVER);
    }
    return owners > 1;
}

bool nt_methods_any_varies(const nt_methods *methods)
{
    return methods->any_varies;
}

bool nt_methods_overlap(const nt_methods *methods, const nt_method *method)
{
    size_t low, high = places_around(methods, method->start, &low);

    return high - low > 1 || methods->places[low].count > 1 ||
           (high < methods->place_count &&
            methods->places[high].start - method->start < method->size);
}

void nt_buf_add_method(nt_buf *payload, const nt_method *method)
{
    nt_buf_u64(payload, method->id);
    nt_buf_u64(payload, method->module_id);
    nt_buf_u64(payload, method->start);
    nt_buf_u32(payload, method->size);
    nt_buf_u32(payload, method->token);
    nt_buf_u32(payload, method->flags);
    nt_buf_add_as_utf16(payload, method->type);
    nt_buf_add_as_utf16(payload, method->name);
    nt_buf_add_as_utf16(payload, method->signature);
    nt_buf_u16(payload, 0);
}

nt_methods *nt_methods_new(void)
{
    nt_methods *methods = nt_alloc(1, sizeof(*methods));

    nt_intern_text(&methods->texts, ""); /* number 0, the name of an unknown module */
    return methods;
}

void nt_methods_free(nt_methods *methods)
{
    if (!methods)
        return;
    free(methods->items);
    free(methods->places);
    nt_pool_free(&methods->texts);
    nt_map_free(&methods->modules);
    nt_map_free(&methods->paths);
    nt_map_free(&methods->mappings);
    nt_map_free(&methods->builders);
    nt_annotations_free(&methods->annotations);
    nt_inlining_free(&methods->inlining);
    nt_buf_free(&methods->text);
    free(methods);
}
