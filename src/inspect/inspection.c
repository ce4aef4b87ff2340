#include "ntrace/inspect/inspection.h"

uint32_t nt_node_add(nt_inspection *inspection, nt_node node)
{
    nt_pool *stacks = &inspection->stacks;

    node.label = nt_pool_keep(&inspection->labels, node.label ? node.label : "");
    if (node.stack.depth)
        node.stack = nt_calls_in(stacks, nt_calls_intern(stacks, node.stack));
    NT_APPEND(inspection->nodes, inspection->count, inspection->capacity, node);
    return (uint32_t)inspection->count - 1;
}

void nt_edge_add(nt_inspection *inspection, uint32_t from, uint32_t to)
{
    nt_node *node = from == NT_NO_NODE || to == NT_NO_NODE ? NULL : &inspection->nodes[from];

    if (!node || (node->edge_count && node->edges[node->edge_count - 1] == to))
        return;
    if (node->edge_count == node->edge_capacity) { /* most have just one */
        node->edge_capacity = node->edge_capacity * 2 + 1;
        node->edges = nt_realloc(node->edges, node->edge_capacity, sizeof(*node->edges));
    }
    node->edges[node->edge_count++] = to;
}

static bool is_loose_end(const nt_frames *frames, const nt_node *node)
{
    if (node->edge_count || node->flags & NT_IS_RUNNING || !node->stack.depth)
        return false;
    if (node->kind == NT_NODE_AWAIT)
        return nt_is_application(frames, *node->stack.frames) &&
               !frames->items[*node->stack.frames].source.line;
    return nt_find_wait(frames, node->stack, NT_ROLE_TASK) != NT_NO_CALL;
}

bool nt_has_loose_end(const nt_inspection *inspection)
{
    for (size_t n = 0; n < inspection->count; n++)
        if (is_loose_end(&inspection->frames, &inspection->nodes[n]))
            return true;
    return false;
}

void nt_inspection_free(nt_inspection *inspection)
{
    for (size_t i = 0; i < inspection->count; i++)
        free(inspection->nodes[i].edges);
    free(inspection->nodes);
    free(inspection->name);
    free(inspection->runtime);
    free(inspection->fallback);
    nt_frames_free(&inspection->frames);
    nt_pool_free(&inspection->stacks);
    nt_pool_free(&inspection->labels);
    *inspection = (nt_inspection){0};
}
