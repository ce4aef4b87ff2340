#include "callers.h"

#include <string.h>

static uint32_t function_at(const nt_callers *c, nt_calls calls, size_t at)
{
    return c->frames->items[calls.frames[at]].function;
}

static nt_calls part_of(nt_calls calls, size_t from, size_t to)
{
    return (nt_calls){calls.frames + from, to - from};
}

/* The frame of two equal functions: with their line if they agree on that too. */
static uint32_t common_frame(nt_callers *c, uint32_t a, uint32_t b)
{
    return a == b ? a : nt_frame_with_lines(c->frames, a, (nt_source_lines){0});
}

/* Narrows the stack `*known` - 1 to the end that it shares with `calls`: the inner or the outer. */
static void agree(nt_callers *c, uint64_t *known, nt_calls calls, bool at_root)
{
    nt_calls before = *known ? nt_calls_in(&c->known, (uint32_t)(*known - 1)) : calls;
    size_t most = NT_MIN(before.depth, calls.depth), shared = 0;

    NT_GROW(c->calls, most + 1, c->call_capacity);
    before = at_root ? part_of(before, before.depth - most, before.depth) : before;
    calls = at_root ? part_of(calls, calls.depth - most, calls.depth) : calls;
    for (; shared < most; shared++) {
        size_t at = at_root ? most - 1 - shared : shared;

        if (function_at(c, before, at) != function_at(c, calls, at))
            break;
        c->calls[at] = common_frame(c, before.frames[at], calls.frames[at]);
    }
    *known = 1 + nt_calls_intern(&c->known,
                                 (nt_calls){c->calls + (at_root ? most - shared : 0), shared});
}

static nt_calls agreed(const nt_callers *c, const nt_map *by_key, uint64_t key)
{
    uint64_t known = nt_map_get(by_key, key);

    return known ? nt_calls_in(&c->known, (uint32_t)(known - 1)) : (nt_calls){0};
}

/* What called the outermost async method is still on some thread, or has returned. */
void nt_callers_learn(nt_callers *c, nt_calls chain)
{
    size_t end = chain.depth;

    while (end > 1 && !nt_is_state_machine(nt_function_of(c->frames, chain.frames[end - 1])))
        end--;
    agree(c, nt_map_at(&c->awaiters, function_at(c, chain, 0)), part_of(chain, 1, end), false);
}

/* Joins two stacks, with a placeholder between them or at the root. */
static uint32_t join(nt_callers *c, nt_pool *stacks, nt_calls inner, nt_calls outer,
                     const char *root)
{
    size_t depth = inner.depth + outer.depth;

    NT_GROW(c->calls, depth + 1, c->call_capacity);
    memcpy(c->calls, inner.frames, inner.depth * sizeof(*c->calls));
    memcpy(c->calls + inner.depth, outer.frames, outer.depth * sizeof(*c->calls));
    if (root)
        c->calls[depth++] = nt_frame_placeholder(c->frames, root);
    return nt_calls_intern(stacks, (nt_calls){c->calls, depth});
}

/* The place of the async method that was resumed, and not called, or NT_NO_CALL. */
static size_t find_resumed(const nt_frames *frames, nt_calls calls)
{
    size_t machine = NT_NO_CALL;

    for (size_t at = 0; at < calls.depth; at++) {
        const nt_function *function = nt_function_of(frames, calls.frames[at]);

        if (nt_is_state_machine(function))
            machine = at;
        else if (function->origin > NT_ORIGIN_RUNTIME)
            machine = NT_NO_CALL;
        else if (machine != NT_NO_CALL && function->roles & (NT_ROLE_STEPS | NT_ROLE_RESUMES))
            return machine;
    }
    return NT_NO_CALL;
}

static uint32_t add_awaiters(nt_callers *c, nt_pool *stacks, uint32_t stack)
{
    nt_calls calls = nt_calls_in(stacks, stack), awaiters;
    size_t resumed = find_resumed(c->frames, calls);

    if (resumed == NT_NO_CALL)
        return stack;
    awaiters = agreed(c, &c->awaiters, function_at(c, calls, resumed));
    return awaiters.depth ? join(c, stacks, part_of(calls, 0, resumed + 1), awaiters, NT_RESUMED)
                          : stack;
}

static void add_all_awaiters(nt_callers *c, nt_row *rows, size_t count, nt_pool *stacks)
{
    uint32_t *longer = nt_alloc(stacks->count, sizeof(*longer)); /* by stack: the new one + 1 */

    for (nt_row *row = rows; row < rows + count; row++) {
        if (!longer[row->stack])
            longer[row->stack] = 1 + add_awaiters(c, stacks, row->stack);
        row->stack = longer[row->stack] - 1;
    }
    free(longer);
}

static bool is_cut(const nt_frames *frames, nt_calls calls)
{
    const nt_function *root = nt_function_of(frames, calls.frames[calls.depth - 1]);

    return calls.depth > 1 && root->origin == NT_ORIGIN_NONE &&
           strcmp(root->name, NT_CUT_STACK) == 0;
}

static uint64_t pair(uint32_t thread, uint32_t other)
{
    return (uint64_t)thread << 32 | other;
}

/* Takes a whole stack as evidence of what lies outside the functions at which others were cut. */
static void learn_roots(nt_callers *c, nt_map *roots, uint32_t thread, nt_calls calls)
{
    for (size_t at = 0; at < calls.depth; at++) {
        uint64_t *known = nt_map_find(roots, pair(thread, function_at(c, calls, at)));

        if (known)
            agree(c, known, part_of(calls, at + 1, calls.depth), true);
    }
}

/* The roots are those that every whole stack of the thread has around the last function kept. */
static void add_roots(nt_callers *c, nt_row *rows, size_t count, nt_pool *stacks)
{
    nt_map roots = {0}, done = {0};

    for (const nt_row *row = rows; row < rows + count; row++) {
        nt_calls calls = nt_calls_in(stacks, row->stack);

        if (is_cut(c->frames, calls))
            nt_map_at(&roots, pair(row->thread, function_at(c, calls, calls.depth - 2)));
    }
    for (const nt_row *row = rows; roots.count && row < rows + count; row++) {
        nt_calls calls = nt_calls_in(stacks, row->stack);

        if (!nt_is_kernel_sample(row) && !is_cut(c->frames, calls) &&
            !(*nt_map_at(&done, pair(row->thread, row->stack)))++)
            learn_roots(c, &roots, row->thread, calls);
    }
    for (nt_row *row = rows; done.count && row < rows + count; row++) {
        nt_calls calls = nt_calls_in(stacks, row->stack), outer;

        if (!is_cut(c->frames, calls))
            continue;
        outer = agreed(c, &roots, pair(row->thread, function_at(c, calls, calls.depth - 2)));
        if (outer.depth)
            row->stack = join(c, stacks, calls, outer, NULL);
    }
    nt_map_free(&roots);
    nt_map_free(&done);
}

void nt_callers_add(nt_callers *c, nt_row *rows, size_t count, nt_pool *stacks)
{
    add_roots(c, rows, count, stacks);
    if (c->awaiters.count)
        add_all_awaiters(c, rows, count, stacks);
}

void nt_callers_free(nt_callers *c)
{
    nt_pool_free(&c->known);
    nt_map_free(&c->awaiters);
    free(c->calls);
}
