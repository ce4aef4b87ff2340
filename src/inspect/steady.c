#include "ntrace/inspect/steady.h"

static uint64_t mix(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * UINT64_C(0x9E3779B97F4A7C15);
    return hash ^ hash >> 29;
}

/* The address is mixed first: like cases have their links at the same distance from it. */
uint64_t nt_case_id(nt_anchor anchor, nt_cursor bytes)
{
    uint64_t hash = mix(mix(1, anchor.era), anchor.address);

    while (nt_cursor_left(&bytes) >= sizeof(uint64_t))
        hash = mix(hash, nt_take_u64(&bytes));
    return hash >> 11; /* JSON's numbers hold no more */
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

    if (nt_is_case(node))
        return identity_of(node);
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

/* What tells a case whose thread sleeps, and has had no more turns; 0 for any other node. */
static uint64_t key_of_sleeper(const nt_inspection *inspection, const nt_node *node)
{
    const nt_node *thread = nt_is_case(node) ? &inspection->nodes[*node->edges] : NULL;

    if (!thread || thread->kind != NT_NODE_THREAD || !thread->count ||
        thread->flags & NT_IS_RUNNING)
        return 0;
    return mix(identity_of(thread), thread->count);
}

/* A collection changes the id of a case. But a thread that has not run is still in the same one. */
static void carry_blocked_cases(const nt_inspection *earlier, nt_inspection *later)
{
    nt_map ages = {0};

    for (size_t n = 0; n < earlier->count; n++)
        if (key_of_sleeper(earlier, &earlier->nodes[n]))
            *nt_map_at(&ages, key_of_sleeper(earlier, &earlier->nodes[n])) =
                earlier->nodes[n].steady;
    for (size_t n = 0; ages.count && n < later->count; n++) {
        const uint64_t *age = nt_map_find(&ages, key_of_sleeper(later, &later->nodes[n]));

        if (age)
            later->nodes[n].steady = *age + (later->time - earlier->time);
    }
    nt_map_free(&ages);
}

/* For each node of `these`, the number of its like among `those`, or NT_NO_NODE. The caller frees
 * it. */
static uint32_t *match(const nt_inspection *these, const nt_inspection *those)
{
    nt_pool names = {0};
    nt_map seen = {0};
    uint64_t *their_frames = common_frames(&those->frames, &names);
    uint64_t *frames = common_frames(&these->frames, &names);
    uint32_t *likes = nt_alloc(these->count, sizeof(*likes));

    for (size_t i = 0; i < those->count; i++)
        *nt_map_at(&seen, fingerprint(those, their_frames, &those->nodes[i])) = i + 1;
    for (size_t i = 0; i < these->count; i++)
        likes[i] = (uint32_t)nt_map_get(&seen, fingerprint(these, frames, &these->nodes[i])) - 1;
    free(their_frames);
    free(frames);
    nt_map_free(&seen);
    nt_pool_free(&names);
    return likes;
}

void nt_carry_steady(const nt_inspection *earlier, nt_inspection *later)
{
    uint32_t *likes = match(later, earlier);

    for (size_t i = 0; i < later->count; i++) {
        nt_node *node = &later->nodes[i];

        if (likes[i] == NT_NO_NODE)
            continue;
        node->steady = earlier->nodes[likes[i]].steady + (later->time - earlier->time);
        if (has_stirred(&earlier->nodes[likes[i]], node))
            node->flags |= NT_IS_RESTLESS;
    }
    carry_blocked_cases(earlier, later);
    free(likes);
}

void nt_renew_cases(nt_inspection *later, const nt_map *ended)
{
    for (nt_node *node = later->nodes; node < later->nodes + later->count; node++)
        if (nt_is_case(node) && nt_map_find(ended, node->id))
            node->steady = 0;
}

void nt_mark_lingering(nt_inspection *earlier, const nt_inspection *later)
{
    uint32_t *likes = match(earlier, later);

    for (size_t i = 0; i < earlier->count; i++) {
        nt_node *node = &earlier->nodes[i];

        if (likes[i] == NT_NO_NODE || nt_is_case(node))
            continue;
        node->steady += later->time - earlier->time;
        node->flags |=
            NT_IS_LINGERING | (has_stirred(node, &later->nodes[likes[i]]) ? NT_IS_RESTLESS : 0U);
    }
    free(likes);
}
