#include "inlined.h"

#include "../waits/objects.h"
#include "ntrace/native/jumps.h"

enum {
    RESOLVER_WORDS = 4,  /* among which it has the handle of its managed half */
    TRIVIAL_IL = 16,     /* bytes, as of a property */
    LONGEST_DETOUR = 64, /* bytes */
    MOST_TOKENS = 256
};

#define EPILOG (UINT32_MAX - 2) /* as an IL offset; a prolog is the next */

static bool name_method(nt_clr *clr, uint64_t address, nt_method *method)
{
    const nt_clr_module *module;
    bool has_name = nt_name_code(clr, &(nt_clr_code){address}, method);

    module = nt_module_at(clr, method->module_id);
    method->module = module ? module->name : "";
    return has_name && module;
}

/*
 * .NET 8 breaks the links wherever a call could not be inlined. But the JIT works depth first, so
 * a node's parent is the node before it or an ancestor of that: the one whose IL has its call.
 */
static uint32_t find_parent(nt_clr *clr, const nt_inline_node *nodes, uint32_t number)
{
    uint32_t parent = number - 1;
    nt_method callee, caller;

    if (!name_method(clr, nodes[number].method, &callee))
        return 0;
    for (; parent; parent = nodes[parent].parent - 1)
        if (name_method(clr, nodes[parent].method, &caller) &&
            nt_narrow_to_calls(clr, &caller, callee.name,
                               &(nt_il_span){nodes[number].il, nodes[number].il}))
            break;
    return parent;
}

/* Leaves each node with a parent that comes before it. */
static void link_nodes(nt_clr *clr, nt_inline_tree *tree)
{
    nt_inline_node *nodes = tree->nodes;

    for (uint32_t i = 0; i < tree->node_count; i++) {
        uint32_t sibling = nodes[i].sibling;

        if (i && !nodes[i].parent)
            nodes[i].parent =
                sibling && sibling < i ? nodes[sibling].parent : 1 + find_parent(clr, nodes, i);
        for (uint32_t child = nodes[i].child;
             child > i && child < tree->node_count && !nodes[child].parent;
             child = nodes[child].sibling)
            nodes[child].parent = 1 + i;
    }
}

static void note_entries(nt_inline_tree *tree)
{
    for (uint32_t i = 0; i < tree->entry_count; i++) {
        nt_inline_node *node = &tree->nodes[tree->entries[i].node];

        node->first_il = 1 + NT_MIN(node->first_il - 1, tree->entries[i].il);
        node->has_code = true;
    }
    for (uint32_t i = tree->node_count - 1; i; i--)
        tree->nodes[tree->nodes[i].parent - 1].has_code |= tree->nodes[i].has_code;
}

/* Only the ordinary map has prologs and epilogs, which would count for the statement before. */
static void add_epilogs(nt_clr *clr, nt_inline_tree *tree)
{
    nt_il_entry *map;
    size_t count = nt_il_map_of(clr, &tree->code, &map), at = 0, total = 0;
    nt_inline_entry *all = nt_alloc(tree->entry_count + count, sizeof(*all));

    for (size_t i = 0; i <= count; i++) {
        if (i < count && map[i].il - EPILOG > 1)
            continue;
        while (at < tree->entry_count && (i == count || tree->entries[at].native <= map[i].native))
            all[total++] = tree->entries[at++];
        if (i < count)
            all[total++] = (nt_inline_entry){map[i].native, 0, map[i].il};
    }
    free(map);
    free(tree->entries);
    tree->entries = all;
    tree->entry_count = (uint32_t)total;
}

void nt_inline_tree_free(nt_inline_tree *tree)
{
    free(tree->nodes);
    free(tree->entries);
    *tree = (nt_inline_tree){0};
}

static void load_tree(nt_clr *clr, nt_inline_tree *tree, uint64_t address)
{
    nt_clr_code code;

    nt_inline_tree_free(tree);
    if (!nt_find_code(clr, address, &code))
        return;
    if (nt_read_inline_tree(clr, &code, tree)) {
        link_nodes(clr, tree);
        note_entries(tree);
        add_epilogs(clr, tree);
    } else {
        tree->entry_count = 0;
    }
}

static uint32_t common_ancestor(const nt_inline_node *nodes, uint32_t a, uint32_t b)
{
    while (a != b) {
        uint32_t *later = a > b ? &a : &b;

        *later = nodes[*later].parent - 1;
    }
    return a;
}

/*
 * The innermost node that surely has all of the entry's code. Where the calls just before a node
 * have left no entry at all, the JIT may have folded them into that node's first statement.
 */
static uint32_t sure_node(nt_clr *clr, const nt_inline_tree *tree, const nt_inline_entry *entry)
{
    const nt_inline_node *nodes = tree->nodes;
    uint32_t sure = entry->node;
    nt_method method;

    if (!sure || entry->il != nodes[sure].first_il - 1)
        return sure;
    for (uint32_t i = sure - 1; i && !nodes[i].first_il; i--)
        if (!nodes[i].has_code && name_method(clr, nodes[i].method, &method) &&
            nt_origin_of(method.module, "", "", NT_ORIGIN_NONE) > NT_ORIGIN_FRAMEWORK &&
            nt_il_size(clr, &method) > TRIVIAL_IL)
            sure = common_ancestor(nodes, sure, i);
    return sure;
}

static nt_il_neighbours neighbours_of(const nt_inline_tree *tree, const nt_inline_entry *entry)
{
    nt_il_neighbours il = {entry->il, entry->il, entry->il};

    for (const nt_inline_entry *other = tree->entries; other < tree->entries + tree->entry_count;
         other++) {
        if (other->node != entry->node || other->il >= EPILOG)
            continue;
        if (other->il < il.own && (il.before == il.own || other->il > il.before))
            il.before = other->il;
        if (other->il > il.own && (il.after == il.own || other->il < il.after))
            il.after = other->il;
    }
    return il;
}

static nt_source_lines lines_of_call(nt_clr *clr, const nt_method *caller, const nt_method *callee,
                                     uint32_t il)
{
    nt_il_span span = clr->major < 10 ? (nt_il_span){il, il} : (nt_il_span){0, UINT32_MAX};

    nt_narrow_to_calls(clr, caller, callee->name, &span);
    return nt_lines_of_il(nt_module_at(clr, caller->module_id), caller->token, span);
}

/*
 * Names the calls from the root down to the entry's node. The root's line is left to the ordinary
 * map, which does not tell that one of the root's own statements has the end of an inlined call.
 */
static bool name_calls(nt_clr *clr, const nt_inline_tree *tree, const nt_inline_entry *entry,
                       nt_inlined_run *run)
{
    uint32_t path[NT_DEEPEST_INLINING + 1] = {0}, sure = sure_node(clr, tree, entry);
    nt_origin origins[NT_DEEPEST_INLINING + 1] = {0}, best = NT_ORIGIN_NONE;

    run->depth = 1;
    for (uint32_t at = sure; at; at = tree->nodes[at].parent - 1)
        run->depth++;
    if (run->depth > NT_COUNT(path))
        return false;
    for (size_t i = run->depth, at = sure; i--; at = tree->nodes[at].parent - 1) {
        nt_method *method = &run->calls[i].method;
        bool has_name = name_method(clr, tree->nodes[at].method, method);

        if (!has_name && i) /* a dynamic method's name dies with its process */
            return false;
        path[i] = (uint32_t)at;
        origins[i] = has_name
                         ? nt_origin_of(method->module, method->type, method->name, NT_ORIGIN_NONE)
                         : NT_ORIGIN_GENERATED;
        best = NT_MAX(best, origins[i]);
    }
    for (size_t i = 0; i < run->depth; i++) {
        struct nt_inlined_call *call = &run->calls[i];
        nt_clr_module *module = nt_module_at(clr, call->method.module_id);

        call->lines = (nt_source_lines){0};
        if (origins[i] != NT_ORIGIN_APPLICATION || !call->method.token)
            continue;
        if (path[i] == entry->node)
            call->lines = nt_lines_of_entry(module, call->method.token, neighbours_of(tree, entry));
        else if (i && i + 1 < run->depth)
            call->lines =
                lines_of_call(clr, &call->method, &call[1].method, tree->nodes[path[i + 1]].il);
        else if (i)
            call->lines = nt_lines_of_method(module, call->method.token);
    }
    return run->depth > 1 ? best > NT_ORIGIN_FRAMEWORK
                          : run->calls[0].lines.last_line > run->calls[0].lines.line;
}

/* Whether the code just before one of the root's entries is that of an inlined call. */
static bool follows_call(const nt_inline_tree *tree, const nt_inline_entry *entry)
{
    return entry > tree->entries && entry[-1].node && entry->il < EPILOG;
}

static const nt_inline_entry *entry_at(const nt_inline_tree *tree, uint64_t address)
{
    uint64_t offset = address - tree->code.start;
    size_t next = 0;

    NT_SKIP_WHILE(next, tree->entry_count, tree->entries[next].native <= offset);
    return next && offset < tree->code.size ? &tree->entries[next - 1] : NULL;
}

/*
 * The JIT may put a loop's moves of registers behind an epilog, without an entry. They can have
 * half of its time, and belong to the code that they jump back to.
 */
static const nt_inline_entry *entry_after_jump(nt_clr *clr, const nt_inline_tree *tree,
                                               uint64_t address)
{
    uint8_t bytes[LONGEST_DETOUR];
    int64_t distance;

    nt_peek_into(clr, address, bytes, sizeof(bytes));
    return nt_runs_into_jump(nt_cursor_over(bytes, sizeof(bytes)), clr->is_arm, &distance)
               ? entry_at(tree, address + (uint64_t)distance)
               : NULL;
}

bool nt_find_inlined(nt_clr *clr, nt_inline_tree *tree, uint64_t address, nt_inlined_run *run)
{
    const nt_inline_entry *entry;

    if (address - tree->code.start >= tree->code.size)
        load_tree(clr, tree, address);
    entry = entry_at(tree, address);
    if (entry && entry->il == EPILOG) {
        entry = entry_after_jump(clr, tree, address);
        run->start = address;
        run->size = 1;
    } else if (entry) {
        bool is_last = entry + 1 == tree->entries + tree->entry_count;

        run->start = tree->code.start + entry->native;
        run->size = (is_last ? tree->code.size : entry[1].native) - entry->native;
    }
    return entry && (entry->node || follows_call(tree, entry)) && name_calls(clr, tree, entry, run);
}

size_t nt_frames_inlined_in(nt_clr *clr, nt_frames *frames, uint64_t address, bool is_return,
                            uint32_t room[NT_DEEPEST_INLINING])
{
    nt_inline_tree tree = {0};
    nt_inlined_run run;
    size_t count = 0;

    for (bool has_any = nt_find_inlined(clr, &tree, address - is_return, &run);
         has_any && --run.depth;) {
        const struct nt_inlined_call *call = &run.calls[run.depth];
        uint32_t frame = nt_frame_of_named(clr, frames, &call->method, call->lines);

        if (frame != NT_NO_FRAME)
            room[count++] = nt_frame_as_inlined(frames, frame);
    }
    nt_inline_tree_free(&tree);
    return count;
}

/* The array of all that a dynamic method's IL refers to. Its resolver comes after its name. */
static uint64_t tokens_of(nt_clr *clr, uint64_t method)
{
    uint64_t resolver = nt_peek_word(clr, method + clr->at.method_name + 8);

    for (uint64_t i = 1; i < RESOLVER_WORDS; i++) {
        uint64_t object = nt_peek_word(clr, nt_peek_word(clr, resolver + 8 * i));

        if (nt_object_is(clr, object, "System.Reflection.Emit.DynamicResolver"))
            return nt_read_field(clr, object, "m_scope.m_tokens._items");
    }
    return 0;
}

bool nt_find_invoked(nt_clr *clr, const nt_clr_code *code, nt_method *target)
{
    bool is_dynamic =
        code->method && !code->debug_info && !code->is_precompiled &&
        name_method(clr, code->method, target) && !target->token &&
        nt_origin_of("", target->type, target->name, NT_ORIGIN_NONE) == NT_ORIGIN_GENERATED;
    uint64_t tokens = is_dynamic ? tokens_of(clr, code->method) : 0, found = 0;
    uint32_t count = nt_array_length(clr, tokens);

    for (uint32_t i = 0; i < count && count <= MOST_TOKENS; i++) {
        uint64_t token = nt_array_item(clr, tokens, i);
        uint64_t address = nt_object_is(clr, token, "System.RuntimeMethodHandle")
                               ? nt_read_field(clr, token, "m_value.m_handle")
                               : nt_read_field(clr, token, "m_methodHandle.m_handle");
        nt_method called;

        if (!address || address == found || !name_method(clr, address, &called) ||
            nt_origin_of(called.module, called.type, called.name, NT_ORIGIN_NONE) !=
                NT_ORIGIN_APPLICATION)
            continue;
        if (found)
            return false;
        found = address;
        *target = called;
    }
    return found;
}
