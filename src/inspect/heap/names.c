#include "names.h"

#include <string.h>

#include "../waits/objects.h"
#include "ntrace/base/text.h"

#define TIMER_QUEUE "System.Threading.TimerQueue"
#define UNNAMED "?"
#define CLOSURE "<>c"
#define AWAIT_BOX "StateMachineBox`1["

static char *clipped(const char *text)
{
    nt_buf out = {0};

    nt_buf_add_valid_utf8(&out, text,
                          NT_MIN(strlen(text), NT_LONGEST_HEAP_NAME / 3)); /* a bad byte takes 3 */
    return nt_buf_detach(&out);
}

static uint32_t add_type(nt_heap_summary *heap, const char *name, const char *label,
                         nt_origin origin)
{
    nt_live_type type = {.is_own = origin >= NT_ORIGIN_GENERATED,
                         .is_packages = origin == NT_ORIGIN_PACKAGE,
                         .is_generated = origin == NT_ORIGIN_GENERATED,
                         .name = clipped(name),
                         .label = clipped(label)};

    NT_APPEND(heap->types, heap->type_count, heap->type_capacity, type);
    return (uint32_t)heap->type_count - 1;
}

/* Types. */

/* The state machine in the box of a suspended async method, or NULL. The caller frees it. */
static char *machine_in(const char *name)
{
    const char *box = strstr(name, AWAIT_BOX), *at = box ? strstr(box, ">d") : NULL;

    if (!at || nt_has_suffix(name, "[]") || strcspn(name, "[") < (size_t)(box - name))
        return NULL;
    while (at[-1] != ',' && at[-1] != '[')
        at--;
    return nt_strndup(at, strcspn(at, "[]"));
}

static void add_label(nt_buf *label, const char *name, const char *machine)
{
    const char *closure;

    if (machine) {
        nt_buf_puts(label, "await in ");
        nt_buf_add_brief_name(label, machine, "MoveNext");
        if (nt_has_suffix(label->data, NT_STATE_MACHINE))
            nt_buf_resize(label, label->length - strlen(NT_STATE_MACHINE));
        return;
    }
    nt_buf_add_type_label(label, name);
    closure = strstr(nt_buf_text(label), CLOSURE);
    if (closure && closure == strchr(label->data, '<') && !nt_has_suffix(name, "[]")) {
        nt_buf_resize(label, (size_t)(closure - label->data) - (closure > label->data));
        nt_buf_puts(label, label->length ? " (closure)" : "closure");
    }
}

/* Events give a nested type no namespace, so the others in its module must say whose it is. */
static nt_map find_foreign_modules(const nt_graph *g)
{
    nt_map origins = {0};

    for (const nt_graph_type *type = g->types; type < g->types + g->type_count; type++) {
        nt_origin origin = nt_origin_of("", type->name ? type->name : "", "", NT_ORIGIN_NONE);

        if (type->module && origin < NT_ORIGIN_GENERATED)
            *nt_map_at(&origins, type->module) = origin;
    }
    return origins;
}

/* An array is the runtime's, whatever it has. What the compiler made for the user is generated. */
static void name_type(nt_heap_names *names, const nt_graph_type *seen, nt_origin of_module)
{
    const nt_type *type = names->clr ? nt_type_at(names->clr, seen->table) : NULL;
    nt_buf spelling = {0}, label = {0};
    const char *name = seen->name && *seen->name ? seen->name : UNNAMED;
    nt_origin origin;
    char *machine;

    if (type) {
        nt_buf_add_runtime_type(&spelling, names->clr, type);
        name = spelling.length ? spelling.data : UNNAMED;
    }
    machine = machine_in(name);
    add_label(&label, name, machine);
    if (type && machine)
        type = nt_type_argument(names->clr, type, 1);
    origin = type ? nt_origin_of_type(names->clr, type)
                  : nt_origin_of("", machine ? machine : name, "", NT_ORIGIN_NONE);
    if (of_module && !machine && strcspn(name, ".") >= strcspn(name, "["))
        origin = of_module;
    if (nt_has_suffix(nt_buf_text(&label), "]") || strcmp(name, UNNAMED) == 0)
        origin = NT_ORIGIN_RUNTIME;
    else if (origin == NT_ORIGIN_APPLICATION &&
             (machine || strcspn(name, "<") < strcspn(name, "[")))
        origin = NT_ORIGIN_GENERATED;
    add_type(names->heap, name, nt_buf_text(&label), origin);
    nt_buf_free(&spelling);
    nt_buf_free(&label);
    free(machine);
}

static void name_types(nt_heap_names *names)
{
    const nt_graph *g = names->graph;
    nt_map foreign = find_foreign_modules(g);

    for (size_t i = 0; i < g->type_count; i++)
        name_type(names, &g->types[i], (nt_origin)nt_map_get(&foreign, g->types[i].module));
    nt_map_free(&foreign);
    for (size_t i = 0; i < g->shape_count; i++) {
        nt_live_type *type = &names->heap->types[g->shapes[i].type];

        type->count += g->shapes[i].count;
        type->bytes += g->shapes[i].count * g->shapes[i].size;
    }
}

/* Fields. */

/* A property's field is "<Name>k__BackingField", and a local that lives on is "<name>5__2". */
static const char *as_written(nt_heap_names *names, const char *field)
{
    size_t length = *field == '<' ? strcspn(field + 1, ">") : 0;

    return length ? nt_pool_text(&names->texts, nt_intern(&names->texts, field + 1, length))
                  : nt_pool_keep(&names->texts, field);
}

/* The process has run on since the snapshot, and may have moved the object. */
static bool is_in_place(const nt_heap_names *names, uint32_t object, uint64_t address)
{
    const nt_graph *g = names->graph;
    const nt_type *type = nt_type_of(names->clr, address);

    return type && type->table == g->types[nt_shape_of(g, object)->type].table;
}

const char *nt_field_between(nt_heap_names *names, uint32_t holder, uint32_t object)
{
    uint64_t from, to;
    const nt_clr_field *fields;
    nt_instance instance;
    size_t count;

    if (!names->clr || holder == NT_NO_OBJECT || holder == object)
        return "";
    from = nt_address_of_object(names->graph, holder);
    to = nt_address_of_object(names->graph, object);
    if (!is_in_place(names, holder, from) || !is_in_place(names, object, to))
        return "";
    instance = nt_instance_at(names->clr, from);
    fields = nt_type_fields(names->clr, instance.type, &count);
    for (size_t i = 0; i < count; i++)
        if (fields[i].is_reference && nt_value_of(names->clr, instance, &fields[i]) == to)
            return as_written(names, fields[i].name);
    return "";
}

/* Roots. */

static uint32_t add_root(nt_heap_names *names, const char *name)
{
    return add_type(names->heap, name, name, NT_ORIGIN_RUNTIME);
}

static uint32_t name_static(nt_heap_names *names, const char *field, const nt_type *owner)
{
    const char *definition = owner ? nt_type_definition(names->clr, owner) : "";
    nt_buf label = {0};
    uint32_t number;
    char *name;

    field = as_written(names, field);
    name = nt_format("static %s%s%s", definition, owner ? "." : "", field);
    nt_buf_puts(&label, "static ");
    nt_buf_add_type_label(&label, definition);
    nt_buf_printf(&label, "%s%s", owner ? "." : "", field);
    number = add_type(names->heap, name, label.data,
                      owner ? nt_origin_of_type(names->clr, owner) : NT_ORIGIN_RUNTIME);
    nt_buf_free(&label);
    free(name);
    return number;
}

/* The statics came first. Returns their own addresses in order, which the caller frees. */
static uint64_t *name_statics(nt_heap_names *names, size_t count)
{
    nt_graph *g = names->graph;
    nt_static_field *statics = nt_alloc(count, sizeof(*statics));
    uint64_t *slots = nt_alloc(count, sizeof(*slots));

    for (size_t i = 0; i < count; i++) {
        statics[i].name = nt_pool_text(&g->texts, g->roots[i].name);
        slots[i] = g->roots[i].id;
    }
    if (names->clr)
        nt_find_static_owners(names->clr, statics, count);
    for (size_t i = 0; i < count; i++)
        g->roots[i].name = name_static(names, statics[i].name, statics[i].owner);
    free(statics);
    NT_SORT(slots, count, nt_compare_u64);
    return slots;
}

static bool has_a_slot(const nt_graph *g, const nt_root *root, const uint64_t *slots, size_t count)
{
    size_t at = 0;

    NT_SKIP_WHILE(at, count, slots[at] < root->address);
    return at < count && root->object != NT_NO_OBJECT &&
           slots[at] - root->address < nt_shape_of(g, root->object)->size;
}

/* The runtime's own methods say nothing, and it names one for what a thread holds otherwise. */
static uint32_t name_local(nt_heap_names *names, uint64_t method, uint32_t otherwise)
{
    nt_frames frames = {0};
    uint32_t frame = nt_frame_of_handle(names->clr, &frames, method), number = otherwise;
    const nt_function *function = frame == NT_NO_FRAME ? NULL : nt_function_of(&frames, frame);

    if (function && function->origin > NT_ORIGIN_RUNTIME) {
        char *name = nt_format("a local of %s", function->name);
        char *label = nt_format("a local of %s", function->brief);

        number = add_type(names->heap, name, label, function->origin);
        free(name);
        free(label);
    }
    nt_frames_free(&frames);
    return number;
}

static void add_timers(nt_heap_names *names)
{
    nt_graph *g = names->graph;

    for (uint32_t type = 0; type < g->type_count; type++)
        if (strcmp(names->heap->types[type].name, TIMER_QUEUE) == 0)
            for (uint32_t object = 0; object < g->count; object++)
                if (nt_shape_of(g, object)->type == type)
                    nt_graph_add_holder(g, NT_ROOT_TIMER, object);
}

static void add_thread_statics(nt_heap_names *names)
{
    nt_addresses found = {0};
    nt_map records = nt_thread_records(names->clr);
    const nt_map_entry *thread;

    for (size_t at = 0; (thread = nt_map_next(&records, &at));) {
        found.count = 0;
        nt_thread_statics(names->clr, thread->value, &found);
        for (size_t k = 0; k < found.count; k++) {
            uint32_t object = nt_object_at(names->graph, found.items[k]);

            if (object != NT_NO_OBJECT && is_in_place(names, object, found.items[k]))
                nt_graph_add_holder(names->graph, NT_ROOT_THREAD_STATIC, object);
        }
    }
    nt_map_free(&records);
    free(found.items);
}

static void name_roots(nt_heap_names *names)
{
    static const char *const words[NT_ROOT_UNKNOWN] = {
        [NT_ROOT_STATIC] = "a static field",
        [NT_ROOT_TIMER] = "a timer",
        [NT_ROOT_STATICS] = "a static without a name",
        [NT_ROOT_THREAD_STATIC] = "a thread-static field",
        [NT_ROOT_LOCAL] = "a thread",
        [NT_ROOT_HANDLE] = "a GC handle",
        [NT_ROOT_FINALIZER] = "the finalizer queue"};
    nt_graph *g = names->graph;
    uint32_t first = (uint32_t)names->heap->type_count;
    nt_map locals = {0};
    size_t count = 0;
    uint64_t *slots;

    for (size_t i = 0; i < NT_COUNT(words); i++)
        add_root(names, words[i]);
    names->statics = first + NT_ROOT_STATICS;
    while (count < NT_MIN(g->root_count, NT_MOST_HEAP_ROWS / 4) &&
           g->roots[count].kind == NT_ROOT_STATIC)
        count++;
    slots = name_statics(names, count);
    add_timers(names);
    if (names->clr)
        add_thread_statics(names);
    for (size_t i = count; i < g->root_count; i++) {
        nt_root *root = &g->roots[i];

        if (root->kind == NT_ROOT_HANDLE && has_a_slot(g, root, slots, count))
            root->kind = NT_ROOT_STATICS;
        root->name = first + root->kind;
        if (root->kind == NT_ROOT_LOCAL && names->clr) {
            uint64_t *known = nt_map_at(&locals, root->id);

            root->name =
                (uint32_t)(*known = *known ? *known : name_local(names, root->id, root->name));
        }
    }
    nt_map_free(&locals);
    free(slots);
}

void nt_name_heap(nt_heap_names *names)
{
    name_types(names);
    names->rest = add_root(names, "[smaller roots]");
    names->gap = add_root(names, "…");
    names->unknown = add_root(names, "no known root");
    if (!names->graph->is_partial)
        name_roots(names);
}

void nt_heap_names_free(nt_heap_names *names)
{
    nt_pool_free(&names->texts);
}
