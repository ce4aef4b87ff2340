#include "call_tree.h"

#include <string.h>

enum {
    PAGE_NODES = 100000,
    PAGE_CELLS = 150000,
    SLACK = 5, /* times larger while gathering, so that pruning is rare and fair */
    FEWEST_SLICES = 64,
    DEEPEST = 1000
};

/* Most nodes have one child, and only the others are worth a search of the table. */
static uint32_t add_node(nt_tree *tree, nt_tree_node node)
{
    uint32_t number = tree->nodes[node.parent].first_child;

    if (!number) {
        number = tree->nodes[node.parent].first_child = (uint32_t)tree->count;
    } else if (tree->nodes[number].function != node.function ||
               tree->nodes[number].line != node.line) {
        uint32_t call = node.line ? ~node.line : node.function;
        uint64_t *known = nt_map_at(&tree->children, (uint64_t)node.parent << 32 | call);

        *known = *known ? *known : tree->count;
        number = (uint32_t)*known;
    }
    node.first_child = 0;
    if (number == tree->count)
        NT_APPEND(tree->nodes, tree->count, tree->capacity, node);
    return number;
}

/* Returns the lowest worth that at most `keep` nodes exceed. The root is worth most. */
static uint64_t find_bar(const uint64_t *worths, size_t count, size_t keep)
{
    uint64_t low = 0, high = worths[0];

    while (low < high) {
        uint64_t middle = low + (high - low) / 2;
        size_t above = 0;

        for (size_t i = 0; i < count; i++)
            above += worths[i] > middle;
        if (above <= keep)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

/*
 * Returns what each node is worth, in an array that the caller frees. That is its samples, scaled
 * so that each view of the page weighs as much in all as the waiting does, because each must
 * survive.
 */
static uint64_t *node_worths(const nt_tree *tree)
{
    const nt_row *cells = tree->cells.items, *end = cells ? cells + tree->cells.count : NULL;
    uint64_t *worths = nt_alloc(tree->count, sizeof(*worths));
    uint64_t waiting = 0, running[NT_METRIC_COUNT] = {0};

    for (const nt_row *cell = cells; cell < end; cell++)
        *(cell->label == NT_LABEL_WAITING ? &waiting : &running[cell->metric]) += cell->count;
    for (const nt_row *cell = cells; cell < end; cell++) {
        uint64_t scale = 1;

        if (cell->label != NT_LABEL_WAITING && cell->count)
            scale += waiting / running[cell->metric];
        worths[cell->stack] += cell->count * scale;
    }
    for (size_t node = tree->count - 1; node; node--)
        worths[tree->nodes[node].parent] += worths[node];
    return worths;
}

/* Keeps fewer than `keep` nodes. A node that loses children gets one, `rarer`, in their place. */
static void prune(nt_tree *tree, size_t keep, uint32_t rarer)
{
    size_t count = tree->count;
    uint64_t *worths = node_worths(tree), bar = find_bar(worths, count, keep);
    uint32_t *moved = nt_alloc(count, sizeof(*moved));

    nt_map_free(&tree->children);
    tree->count = 1;
    tree->nodes[0].first_child = 0;
    for (size_t i = 1; i < count; i++) {
        nt_tree_node node = tree->nodes[i];

        node.parent = moved[node.parent];
        if (node.parent && tree->nodes[node.parent].function == rarer)
            moved[i] = node.parent;
        else
            moved[i] = add_node(tree, worths[i] > bar ? node : (nt_tree_node){node.parent, rarer});
    }
    for (size_t i = 0; i < tree->cells.count; i++)
        tree->cells.items[i].stack = moved[tree->cells.items[i].stack];
    tree->pruned = true;
    tree->rarer = rarer;
    free(worths);
    free(moved);
}

static uint32_t rarer_function(nt_frames *frames)
{
    uint32_t frame = nt_frame_placeholder(frames, NT_RARER_CALLS);

    return frames->items[frame].function;
}

static void shrink(nt_tree *tree, nt_profile *profile, size_t most_nodes, size_t most_cells)
{
    while (tree->count > most_nodes || tree->cells.count > most_cells) {
        uint64_t slices = nt_slice_of(tree->slicing, profile->window.to);
        bool can_prune = tree->count > PAGE_NODES / 100;

        if (can_prune && (tree->count > most_nodes || slices < 2 * (uint64_t)FEWEST_SLICES))
            prune(tree, NT_MIN(tree->count / 3, most_nodes / 2), rarer_function(&profile->frames));
        else if (slices)
            tree->slicing.shift++;
        else
            break; /* It is the threads that are many, and they all stay. */
        nt_rows_merge_again(&tree->cells, tree->slicing);
    }
}

/*
 * Once a tree has been pruned, most new paths would be pruned again, at great cost. So a path then
 * earns its new nodes with samples, and one that is hot is soon back in full.
 */
static uint32_t node_for(nt_tree *tree, const nt_frames *frames, nt_calls calls, uint64_t samples)
{
    uint64_t most = tree->pruned ? tree->count + samples : UINT64_MAX;
    size_t telling = calls.depth ? nt_telling_call(frames, calls) : 0;
    uint32_t node = 0;

    for (size_t depth = 1; depth <= NT_MIN(calls.depth, DEEPEST); depth++) {
        uint32_t number = calls.frames[calls.depth - depth];
        const nt_frame *frame = &frames->items[number];
        bool has_line = calls.depth - depth == telling && frame->source.file;

        if (tree->count >= most)
            return add_node(tree, (nt_tree_node){node, tree->rarer});
        node = add_node(tree, (nt_tree_node){node, frame->function, has_line ? number + 1 : 0});
    }
    tree->nodes[node].is_idle = frames->is_service && node && nt_is_idle(frames, calls);
    return node;
}

static void begin(nt_tree *tree, const nt_profile *profile)
{
    const nt_window *window = &profile->window;

    if (tree->count)
        return;
    tree->wall_metric = nt_fair_metric(profile, tree->wall_metric);
    tree->slicing = nt_slicing_reach((nt_slicing){window->from, NT_FINEST_SHIFT}, window->to);
    NT_GROW(tree->nodes, 1, tree->capacity);
    tree->nodes[tree->count++] = (nt_tree_node){0};
}

/* Leaves out the native calls that start each managed thread. They are many, and tell nothing. */
static nt_calls from_managed_root(const nt_frames *frames, nt_calls calls)
{
    size_t depth = calls.depth;

    while (depth && nt_function_of(frames, calls.frames[depth - 1])->code != NT_CODE_MANAGED)
        depth--;
    if (depth && nt_is_managed(nt_function_of(frames, calls.frames[depth - 1])))
        calls.depth = depth;
    return calls;
}

/* Time is shared among the slices that it covers, as with a sparse sample. Counts are not. */
static void add_cell(nt_tree *tree, nt_row cell, uint64_t window_end)
{
    uint64_t end = NT_MIN(cell.end, window_end), width = UINT64_C(1) << tree->slicing.shift;

    cell.start = NT_MIN(cell.start, window_end);
    while ((cell.metric != NT_METRIC_WALL || tree->wall_metric == NT_METRIC_WALL) &&
           cell.start < end &&
           nt_slice_of(tree->slicing, cell.start) < nt_slice_of(tree->slicing, end - 1)) {
        nt_row part = cell;

        part.end = tree->slicing.origin + (nt_slice_of(tree->slicing, cell.start) + 1) * width;
        part.weight = (uint64_t)((double)cell.weight * (double)(part.end - part.start) /
                                 (double)(end - cell.start));
        nt_rows_merge(&tree->cells, &part, tree->slicing);
        cell.start = part.end;
        cell.weight -= NT_MIN(part.weight, cell.weight);
        cell.count = 0;
    }
    nt_rows_merge(&tree->cells, &cell, tree->slicing);
}

void nt_tree_add(nt_tree *tree, nt_profile *profile, const nt_batch *batch)
{
    uint32_t *nodes = nt_alloc(batch->stacks->count, sizeof(*nodes));
    size_t most_nodes = SLACK * PAGE_NODES / tree->divisor,
           most_cells = SLACK * PAGE_CELLS / tree->divisor;

    begin(tree, profile);
    for (size_t i = 0; i < batch->count; i++) {
        nt_row cell = batch->rows[i];
        uint32_t *node = &nodes[cell.stack];

        if (!*node || (tree->pruned && tree->nodes[*node].function == tree->rarer))
            *node = node_for(
                tree, &profile->frames,
                from_managed_root(&profile->frames, nt_calls_in(batch->stacks, cell.stack)),
                cell.count);
        cell.stack = *node;
        add_cell(tree, cell, profile->window.to);
        if (tree->count > most_nodes || tree->cells.count > most_cells) {
            shrink(tree, profile, most_nodes / 2, most_cells / 2);
            memset(nodes, 0, batch->stacks->count * sizeof(*nodes));
            most_cells = NT_MAX(most_cells, 2 * tree->cells.count);
        }
    }
    free(nodes);
}

void nt_tree_close(nt_tree *tree, nt_profile *profile)
{
    begin(tree, profile);
    shrink(tree, profile, PAGE_NODES / tree->divisor, PAGE_CELLS / tree->divisor);
}

void nt_tree_free(nt_tree *tree)
{
    free(tree->nodes);
    nt_map_free(&tree->children);
    nt_rows_free(&tree->cells);
}
