#include "sources.h"

#include <string.h>

#include "ntrace/base/text.h"

#define SOURCE "System.Threading.Tasks.TaskCompletionSource"

enum {
    MOST_STEPS = 64 /* from an async method to what it waits for */
};

/* An object that keeps a list of those who wait for it. */
typedef struct {
    nt_look *look;
    uint64_t object;
    const char
        *links; /* how the names of the list's parts begin, apart from arrays and delegates */
    uint32_t (*node_of)(nt_look *look, uint64_t object);
} owner;

static bool visit_listed(void *context, uint64_t object, const nt_type *type)
{
    const owner *self = context;
    nt_clr *clr = self->look->clr;
    bool is_source = nt_type_is(clr, type, SOURCE);
    uint64_t task = is_source ? nt_read_field(clr, object, "_task") : 0;

    if (task && !(nt_read_field(clr, task, "m_stateFlags") & NT_TASK_ENDED))
        *nt_map_at(&self->look->nodes, task) =
            (uint32_t)(self->node_of(self->look, self->object) + 1);
    return !is_source && (type->element_size || nt_type_is(clr, type, "System.Delegate") ||
                          nt_skip_prefix(nt_type_definition(clr, type), self->links));
}

static uint32_t node_of_child(nt_look *look, uint64_t process)
{
    return nt_outside_of_child(look->outside, nt_read_field(look->clr, process, "_processId"));
}

/* Below its limit, a pool makes a new connection, which is a wait of another kind. */
static uint32_t node_of_connections(nt_look *look, uint64_t pool)
{
    uint64_t limit = nt_read_field(look->clr, pool, "_maxHttp11Connections");

    if (nt_read_field(look->clr, pool, "_associatedHttp11ConnectionCount") < limit ||
        nt_read_field(look->clr, pool, "_pendingHttp11ConnectionCount"))
        return NT_NO_NODE;
    return nt_node_at(look, pool, (nt_node){NT_NODE_CONNECTION, .count = limit}, NT_NO_NODE);
}

static void read_owners(owner self, const char *type, const char *list)
{
    nt_addresses all = {0};

    nt_heap_instances(&self.look->heap, self.look->clr, type, &all);
    for (size_t i = 0; i < all.count; i++) {
        self.object = all.items[i];
        nt_visit_nearby(self.look->clr, nt_read_field(self.look->clr, self.object, list),
                        visit_listed, &self);
    }
    free(all.items);
}

static void add_write(nt_look *look, uint64_t channel, uint64_t write)
{
    nt_node full = {NT_NODE_CHANNEL_WRITE, .label = nt_object_label(look->clr, channel),
                    .count = nt_read_field(look->clr, channel, "_bufferedCapacity")};
    uint32_t node = nt_node_at(look, channel, full, NT_NO_NODE);

    *nt_map_at(&look->nodes, write) = node + 1;
}

/* The writes that wait for room are in rings, or before .NET 10 also in an array. */
static void read_channel(nt_look *look, uint64_t channel)
{
    static const char *const rings[] = {"_blockedWritersHead", "_waitingWritersHead",
                                        "_waitingWritersTail"};
    nt_clr *clr = look->clr;
    uint64_t array = nt_read_field(clr, channel, "_blockedWriters._array"), write;

    for (uint32_t i = 0; i < NT_MIN(nt_array_length(clr, array), NT_MOST_NODES); i++)
        if ((write = nt_array_item(clr, array, i)) != 0)
            add_write(look, channel, write);
    for (size_t i = 0; i < NT_COUNT(rings); i++)
        for (write = nt_read_field(clr, channel, rings[i]);
             write && nt_known_node(look, write) == NT_NO_NODE && look->nodes.count < NT_MOST_NODES;
             write = nt_read_field(clr, write, "<Next>k__BackingField"))
            add_write(look, channel, write);
}

void nt_read_sources(nt_awaitables *self)
{
    nt_look *look = self->look;
    nt_addresses all = {0};

    read_owners((owner){look, 0, "System.Diagnostics.Process+<>c", node_of_child},
                "System.Diagnostics.Process", "_onExited");
    read_owners((owner){look, 0, SOURCE, node_of_connections}, "System.Net.Http.HttpConnectionPool",
                "_http11RequestQueue");
    nt_heap_instances(&look->heap, look->clr, "System.Threading.Channels.BoundedChannel", &all);
    for (; all.count; all.count--)
        read_channel(look, all.items[all.count - 1]);
    nt_heap_instances(&look->heap, look->clr, SOURCE, &all);
    for (size_t i = 0; i < all.count; i++)
        *nt_map_at(&self->sources, nt_read_field(look->clr, all.items[i], "_task")) = all.items[i];
    free(all.items);
}

/*
 * To hold a source is not enough, since a method may share a closure with its real user. Its code
 * must also load that very field, and complete it next. The locals of runtime-async have no names.
 */
typedef struct {
    const char *field;
    bool is_loaded, is_completed;
} field_use;

static void note_member(void *context, const char *name)
{
    field_use *use = context;

    if (*name && strcmp(name, use->field) == 0)
        use->is_loaded = true;
    else if (strcmp(name, "get_Task") == 0)
        use->is_loaded = false;
    else if (nt_has_suffix(name, "SetResult") || strcmp(name, "Complete") == 0)
        use->is_completed |= use->is_loaded;
    /* Each method ends by completing its own task. */
    use->is_loaded &= strcmp(name, "<>t__builder") != 0;
}

static bool leads_to(const nt_inspection *inspection, uint32_t from, uint32_t to)
{
    for (int step = 0; from != to && inspection->nodes[from].edge_count && step < MOST_STEPS;
         step++)
        from = inspection->nodes[from].edges[0];
    return from == to;
}

typedef struct {
    nt_look *look;
    uint32_t node;
    const nt_type *machine; /* or else */
    uint64_t code;
    nt_map completes; /* one of those and a field's name, to the answer + 1 */
} completer;

static void link_source(completer *self, uint64_t source, const char *field)
{
    nt_look *look = self->look;
    uint32_t promise = nt_known_node(look, nt_read_field(look->clr, source, "_task"));
    field_use use = {field, !*field};
    uint64_t *answer;

    if (promise == NT_NO_NODE || look->inspection->nodes[promise].kind != NT_NODE_PROMISE)
        return;
    answer = nt_map_at(&self->completes, (self->machine ? self->machine->table : self->code) ^
                                             (uint64_t)(uintptr_t)field << 17);
    if (!*answer) {
        nt_visit_members_used(look->clr, self->machine, self->code, note_member, &use);
        *answer = 1 + (uint64_t)use.is_completed;
    }
    if (*answer > 1 && !leads_to(look->inspection, self->node, promise))
        nt_edge_add(look->inspection, promise, self->node);
}

/* A method reaches a source through a local, or through a field of its object or its closure. */
static void link_fields(completer *self, nt_instance holder, bool is_machine)
{
    nt_clr *clr = self->look->clr;
    size_t count;
    const nt_clr_field *fields = nt_type_fields(clr, holder.type, &count);

    for (const nt_clr_field *at = fields; count--; at++) {
        uint64_t object = at->is_reference ? nt_value_of(clr, holder, at) : 0;

        if (nt_object_is(clr, object, SOURCE))
            link_source(self, object, at->name);
        else if (is_machine &&
                 (nt_skip_prefix(at->name, "<>4__this") || nt_skip_prefix(at->name, "<>8__")))
            link_fields(self, nt_instance_at(clr, object), false);
    }
}

static bool visit_local(void *context, uint64_t object, const nt_type *type)
{
    completer *self = context;

    if (object == self->look->inspection->nodes[self->node].id)
        return true;
    if (nt_type_is(self->look->clr, type, SOURCE))
        link_source(self, object, "");
    else
        link_fields(self, nt_instance_at(self->look->clr, object), false);
    return false;
}

void nt_link_completers(nt_awaitables *awaitables)
{
    completer self = {awaitables->look};
    const nt_inspection *inspection = self.look->inspection;
    nt_clr *clr = self.look->clr;

    for (; awaitables->sources.count && self.node < inspection->count; self.node++) {
        const nt_node *node = &inspection->nodes[self.node];
        uint64_t object = node->kind == NT_NODE_AWAIT ? node->id : 0;
        nt_instance machine = nt_machine_in(clr, object);

        self.machine = machine.type;
        self.code = nt_code_of_call(clr, object);
        if (self.machine)
            link_fields(&self, machine, true);
        else if (self.code)
            nt_visit_nearby(clr, object, visit_local, &self);
    }
    nt_map_free(&self.completes);
}
