#include "ntrace/inspect/steady.h"

static uint64_t mix(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * UINT64_C(0x9E3779B97F4A7C15);
    return hash ^ hash >> 29;
}

static bool takes_turns(const nt_node *node)
{
    return node->kind == NT_NODE_THREAD || node->kind == NT_NODE_PROCESS;
}

/* Each inspection numbers its own frames. These numbers hold for all that share `names`. */
static uint64_t *common_frames(const nt_frames *frames, nt_pool *names)
{
    uint64_t *common = nt_alloc(frames->count, sizeof(*common));

    for (uint32_t i = 0; i < frames->count; i++)
        common[i] = (uint64_t)nt_intern_text(names, nt_function_of(frames, i)->name) << 32 |
                    frames->items[i].source.line;
    return common;
}

static uint64_t identity_of(const nt_node *node)
{
    return mix(mix(1, node->kind), node->id);
}

static uint64_t fingerprint(const nt_inspection *inspection, const uint64_t *common,
                            const nt_node *node)
{
    uint64_t hash = mix(identity_of(node), node->flags & (NT_IS_STOPPED | NT_IS_ENDED));
    uint64_t edges = 0; /* a sum, since their order may differ */

    /* A wait that spins is seen in one of the framework's helpers or another. */
    if (node->stack.depth)
        for (size_t i = nt_telling_call(&inspection->frames, node->stack); i < node->stack.depth;
             i++)
            hash = mix(hash, common[node->stack.frames[i]]);
    for (size_t i = 0; i < node->edge_count; i++)
        edges += identity_of(&inspection->nodes[node->edges[i]]);
    return mix(mix(hash, edges), takes_turns(node) ? 0 : node->count);
}

static bool has_stirred(const nt_node *before, const nt_node *node)
{
    return takes_turns(node) && (!node->count || node->count != before->count ||
                                 (before->flags | node->flags) & (NT_IS_RUNNING | NT_IS_RESTLESS));
}

void nt_carry_steady(const nt_inspection *earlier, nt_inspection *later)
{
    nt_pool names = {0};
    nt_map seen = {0};
    uint64_t *old_frames = common_frames(&earlier->frames, &names);
    uint64_t *new_frames = common_frames(&later->frames, &names);

    for (size_t i = 0; i < earlier->count; i++)
        *nt_map_at(&seen, fingerprint(earlier, old_frames, &earlier->nodes[i])) = i;
    for (size_t i = 0; i < later->count; i++) {
        nt_node *node = &later->nodes[i];
        const uint64_t *match = nt_map_find(&seen, fingerprint(later, new_frames, node));

        if (!match)
            continue;
        node->steady = earlier->nodes[*match].steady + (later->time - earlier->time);
        if (has_stirred(&earlier->nodes[*match], node))
            node->flags |= NT_IS_RESTLESS;
    }
    free(old_frames);
    free(new_frames);
    nt_map_free(&seen);
    nt_pool_free(&names);
}
