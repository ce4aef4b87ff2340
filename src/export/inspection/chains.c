/*
 * The rows of `stack`. Each follows a thread or an async method along its edges to the end. Nodes
 * that would read alike from there on get the same shape, so only what is shown is put into words.
 */
#include <inttypes.h>
#include <string.h>

#include "ntrace/base/units.h"
#include "phrases.h"

enum {
    MOST_ROWS = 60,
    MOST_VERBOSE_ROWS = 1000,
    MOST_LINES_OF_ROW = 40,
    MOST_LINES_OF_CITED_ROW = 4,
    MOST_BRANCHES = 8,
    DEEPEST_BRANCH = 6,
    FIRST_STEPS = 16, /* of a long chain, only so many and the last few are shown */
    LAST_STEPS = 8,
    MOST_THREAD_IDS = 6,
    MARGIN = 12
};

#define UNSEEN UINT32_MAX
#define OPEN (UINT32_MAX - 1)

typedef struct {
    uint32_t shape, count;
} branch;

typedef struct {
    uint32_t node;   /* the first that had this shape */
    bool is_repeat;  /* the chain has been here before */
    nt_origin best;  /* of the code from here on */
    uint32_t length; /* steps until the chain ends or forks */
    uint32_t ending; /* the shape from which LAST_STEPS of them are left */
    size_t first_branch, branch_count;
} shape;

/* What tells shapes apart. Their branches follow it. */
typedef struct {
    uint64_t kind, flags, id, count, label, stack, finding, is_repeat;
} shape_key;

typedef struct {
    uint32_t shape, count;
    uint64_t rank;
    uint64_t threads[MOST_THREAD_IDS];
} row;

typedef struct {
    const nt_inspection_view *view;
    const nt_inspection *inspection;
    const nt_node *nodes;
    uint32_t *shape_of; /* by node */
    bool *is_awaited;   /* by node: a row leads to it */
    uint32_t *path;     /* room for a walk */
    size_t *next_edge;

    nt_pool keys, outlines;
    nt_buf key;
    shape *shapes;
    size_t shape_count, shape_capacity;
    branch *branches;
    size_t branch_count, branch_capacity;
    row *rows;
    size_t row_count, row_capacity;
    nt_map row_of; /* by shape, from 1 */

    nt_strings *lines;
    size_t last_line; /* for the present row */
} chains;

/* A chain ends at a finding, which has told the rest. */
static size_t edges_to_follow(const chains *c, uint32_t n)
{
    return c->view->findings->of_node[n] ? 0 : c->nodes[n].edge_count;
}

static bool has_own_code(const chains *c, const nt_node *node)
{
    nt_origin origin = nt_origin_of_node(c->inspection, node);

    return origin >= NT_ORIGIN_PACKAGE && origin != NT_ORIGIN_TRACING;
}

static bool is_users(const chains *c, const nt_node *node)
{
    return nt_origin_of_node(c->inspection, node) == NT_ORIGIN_APPLICATION;
}

/* Shapes. */

static int by_shape(const void *a, const void *b)
{
    return NT_COMPARE(((const branch *)a)->shape, ((const branch *)b)->shape);
}

/* Merges like ones among the branches from `first` on. */
static void merge_branches(chains *c, size_t first)
{
    size_t kept = first;

    if (c->branch_count - first < 2)
        return;
    qsort(c->branches + first, c->branch_count - first, sizeof(branch), by_shape);
    for (size_t i = first + 1; i < c->branch_count; i++) {
        if (c->branches[i].shape == c->branches[kept].shape)
            c->branches[kept].count += c->branches[i].count;
        else
            c->branches[++kept] = c->branches[i];
    }
    c->branch_count = kept + 1;
}

static shape_key key_of(chains *c, uint32_t n, bool is_repeat)
{
    const nt_node *node = &c->nodes[n];
    bool is_thread = node->kind == NT_NODE_THREAD;
    shape_key key = {
        .kind = node->kind,
        .flags = node->flags &
                 (NT_IS_TIMED | NT_IS_RUNNING | NT_IS_ENDED | NT_IS_NEEDS_ONE | NT_IS_UNSTARTED),
        .id = node->kind == NT_NODE_PROCESS || (is_thread && c->is_awaited[n]) ? node->id : 0,
        .count = nt_phrase_has_count(node->kind) ? node->count : 0,
        .label = is_thread ? 0 : (uintptr_t)node->label,
        .stack = (uintptr_t)node->stack.frames,
        .finding = c->view->findings->of_node[n],
        .is_repeat = is_repeat,
    };

    if (is_thread && !c->view->verbose) {
        nt_outline outline = nt_outline_of(&c->inspection->frames, node);

        key.stack = nt_intern(&c->outlines, &outline, sizeof(outline));
    }
    return key;
}

static const shape *only_sequel(const chains *c, const shape *s)
{
    const branch *only = s->branch_count == 1 ? &c->branches[s->first_branch] : NULL;

    return only && only->count == 1 ? &c->shapes[only->shape] : NULL;
}

/* The shape of a node whose branches are those from `first` on. */
static uint32_t intern_shape(chains *c, uint32_t n, bool is_repeat, size_t first)
{
    shape_key key = key_of(c, n, is_repeat);
    shape s = {n, is_repeat, .first_branch = first, .branch_count = c->branch_count - first};
    const shape *sequel = only_sequel(c, &s);
    uint32_t number;

    nt_buf_resize(&c->key, 0);
    nt_buf_add(&c->key, &key, sizeof(key));
    if (s.branch_count)
        nt_buf_add(&c->key, c->branches + first, s.branch_count * sizeof(branch));
    number = nt_intern(&c->keys, c->key.data, c->key.length);
    if (number < c->shape_count) {
        c->branch_count = first;
        return number;
    }
    s.best = nt_origin_of_node(c->inspection, &c->nodes[n]);
    for (size_t i = first; i < c->branch_count; i++)
        s.best = NT_MAX(s.best, c->shapes[c->branches[i].shape].best);
    s.length = sequel ? sequel->length + 1 : 1;
    s.ending = sequel && s.length > LAST_STEPS ? sequel->ending : number;
    NT_APPEND(c->shapes, c->shape_count, c->shape_capacity, s);
    return number;
}

static bool is_library_await(const chains *c, const nt_node *node)
{
    return node->kind == NT_NODE_AWAIT && !is_users(c, node) && !c->view->verbose;
}

/* Of a run of the framework's awaits only the first is kept, which is the call that the user made.
 */
static uint32_t shape_after(chains *c, uint32_t from, uint32_t to)
{
    uint32_t number = c->shape_of[to];
    const shape *s, *sequel;

    if (number == OPEN)
        return intern_shape(c, to, true, c->branch_count);
    s = &c->shapes[number];
    sequel = only_sequel(c, s);
    if (sequel && is_library_await(c, &c->nodes[from]) && is_library_await(c, &c->nodes[s->node]))
        return (uint32_t)(sequel - c->shapes);
    return number;
}

static uint32_t make_shape(chains *c, uint32_t n)
{
    const nt_node *node = &c->nodes[n];
    size_t first = c->branch_count, edges = edges_to_follow(c, n);

    for (size_t i = 0; i < edges; i++) {
        branch b = {shape_after(c, n, node->edges[i]), 1};

        /* A task that only follows another adds nothing. */
        if (edges == 1 && node->kind == NT_NODE_TASK &&
            c->nodes[c->shapes[b.shape].node].kind != NT_NODE_THREAD)
            return b.shape;
        NT_APPEND(c->branches, c->branch_count, c->branch_capacity, b);
    }
    merge_branches(c, first);
    return intern_shape(c, n, false, first);
}

/* Gives a shape to `root` and all that it leads to, the far ends first. */
static void shape_all_from(chains *c, uint32_t root)
{
    size_t depth = 0;

    if (c->shape_of[root] != UNSEEN)
        return;
    c->shape_of[c->path[depth++] = root] = OPEN;
    while (depth) {
        uint32_t n = c->path[depth - 1];

        if (c->next_edge[n] == edges_to_follow(c, n)) {
            c->shape_of[n] = make_shape(c, n);
            depth--;
        } else if (c->shape_of[n = c->nodes[n].edges[c->next_edge[n]++]] == UNSEEN) {
            c->shape_of[c->path[depth++] = n] = OPEN;
        }
    }
}

/* Rows. */

static bool deserves_row(const chains *c, uint32_t n)
{
    const nt_node *node = &c->nodes[n];

    if (c->view->findings->of_node[n] || (node->flags & NT_IS_ENDED && !nt_is_case(node)) ||
        (c->view->only && !c->view->only[n]))
        return false;
    if (node->kind == NT_NODE_FAULT)
        return c->view->verbose || has_own_code(c, node);
    if (!nt_runs_code(node))
        return nt_is_case(node) || nt_holds_up_exit(node);
    return c->view->verbose || has_own_code(c, node) ||
           (node->flags & NT_IS_RUNNING &&
            nt_origin_of_node(c->inspection, node) == NT_ORIGIN_FRAMEWORK) ||
           (node->edge_count && nt_holds_up_exit(&c->nodes[node->edges[0]]));
}

static void mark_awaited_from(chains *c, uint32_t root)
{
    size_t count = 0;

    for (uint32_t n = root;; n = c->path[--count]) {
        for (size_t i = 0; i < edges_to_follow(c, n); i++) {
            uint32_t to = c->nodes[n].edges[i];

            if (!c->is_awaited[to])
                c->is_awaited[c->path[count++] = to] = true;
        }
        if (!count)
            return;
    }
}

static void add_to_row(chains *c, uint32_t n)
{
    uint64_t *number;
    row *r;

    shape_all_from(c, n);
    number = nt_map_at(&c->row_of, c->shape_of[n]);
    if (!*number) {
        NT_APPEND(c->rows, c->row_count, c->row_capacity, (row){c->shape_of[n]});
        *number = c->row_count;
    }
    r = &c->rows[*number - 1];
    if (r->count < MOST_THREAD_IDS)
        r->threads[r->count] = c->nodes[n].id;
    r->count++;
}

/* Cases first, then the user's code, and then the most common. */
static uint64_t rank_of(const chains *c, uint32_t number, uint32_t count)
{
    const shape *s = &c->shapes[number];

    return (uint64_t)nt_is_case(&c->nodes[s->node]) << 63 | (uint64_t)s->best << 32 | count;
}

static int by_rank(const void *a, const void *b)
{
    const row *first = a, *second = b;

    return first->rank != second->rank ? NT_COMPARE(second->rank, first->rank)
                                       : NT_COMPARE(first->shape, second->shape);
}

static void find_rows(chains *c)
{
    size_t count = c->inspection->count;

    for (uint32_t n = 0; n < count; n++)
        if (!c->is_awaited[n] && deserves_row(c, n))
            mark_awaited_from(c, n);
    for (uint32_t n = 0; n < count; n++)
        if (!c->is_awaited[n] && deserves_row(c, n))
            add_to_row(c, n);
    /* What is left lies on a cycle that is no finding, or that has yet to last. */
    for (uint32_t n = 0; n < count; n++)
        if (c->shape_of[n] == UNSEEN && deserves_row(c, n))
            add_to_row(c, n);
    for (size_t i = 0; i < c->row_count; i++)
        c->rows[i].rank = rank_of(c, c->rows[i].shape, c->rows[i].count);
    NT_SORT(c->rows, c->row_count, by_rank);
}

/* Words. */

static void end_line(chains *c, nt_buf *line)
{
    if (line->length)
        nt_strings_adopt(c->lines, nt_buf_detach(line));
}

static void add_thread(const chains *c, nt_buf *line, const nt_node *node)
{
    const nt_frames *frames = &c->inspection->frames;
    nt_outline outline = nt_outline_of(frames, node);
    const char *state = node->flags & NT_IS_RUNNING ? "running" : "blocked";

    if (node->flags & NT_IS_ENDED) {
        nt_buf_puts(line, "it has ended");
        return;
    }
    if (outline.count)
        nt_add_outline(line, frames, &outline, 0);
    else
        nt_buf_puts(line, node->flags & NT_IS_CUT ? "(an unreadable stack)" : "(no managed code)");
    if (!node->edge_count || node->flags & NT_IS_RUNNING)
        nt_buf_printf(line, NT_ARROW "%s%s", state, outline.callee == NT_NO_FRAME ? "" : " in ");
    else if (outline.callee != NT_NO_FRAME)
        nt_buf_puts(line, NT_ARROW);
    if (outline.callee != NT_NO_FRAME && node->edge_count &&
        nt_has_role(frames, outline.callee, NT_ROLE_TASK))
        nt_buf_puts(line, "blocks on a task");
    else if (outline.callee != NT_NO_FRAME)
        nt_add_method(line, frames, outline.callee);
    if (outline.wait != NT_NO_FRAME) {
        nt_buf_puts(line, ", in ");
        nt_add_method(line, frames, outline.wait);
    }
}

static void add_fault(const chains *c, nt_buf *line, const nt_node *node)
{
    const nt_frames *frames = &c->inspection->frames;
    nt_outline outline = nt_outline_of(frames, node);
    char *place = outline.count ? nt_frame_place(&frames->items[outline.calls[0]]) : NULL;

    if (outline.count)
        nt_add_method(line, frames, outline.calls[outline.count - 1]);
    else
        nt_buf_puts(line, "a task");
    nt_buf_printf(line, " ended with %s%s%s, and nothing has looked at that",
                  *node->label ? node->label : "an exception", place ? " at " : "",
                  place ? place : "");
    free(place);
}

/* The thread or process that a node leads to, if there is just one. */
static const nt_node *only_target(const chains *c, const nt_node *node)
{
    return node->edge_count == 1 ? &c->nodes[node->edges[0]] : NULL;
}

/* Returns whether it has named the next step. */
static bool add_step(const chains *c, nt_buf *line, const shape *s, bool is_named)
{
    const nt_node *node = &c->nodes[s->node];
    bool names_next = false;

    if (s->is_repeat)
        nt_buf_puts(line, "back to ");
    if (node->kind == NT_NODE_THREAD) {
        if (!is_named || s->is_repeat) {
            nt_add_node_name(line, c->inspection, node);
            nt_buf_puts(line, ": ");
        }
        add_thread(c, line, node);
    } else if (node->kind == NT_NODE_AWAIT && node->stack.depth) {
        nt_add_call(line, &c->inspection->frames, node->stack.frames[0]);
    } else if (node->kind == NT_NODE_FAULT) {
        add_fault(c, line, node);
    } else {
        names_next = nt_add_wait(line, c->inspection, node, only_target(c, node));
    }
    return names_next;
}

/* What need not be a step, since the one before has named it. */
static bool is_told_by_name(const chains *c, const shape *s)
{
    return c->nodes[s->node].kind == NT_NODE_PROCESS || c->view->findings->of_node[s->node];
}

static void add_remarks(const chains *c, nt_buf *line, const shape *s)
{
    const nt_node *node = &c->nodes[s->node];
    uint32_t finding = c->view->findings->of_node[s->node];

    if (node->kind == NT_NODE_PROCESS && node->flags & NT_IS_RUNNING)
        nt_buf_puts(line, ", which is running");
    else if (node->kind == NT_NODE_PROCESS && s->branch_count && !finding)
        nt_buf_puts(line, ", which waits for");
    if (finding)
        nt_buf_printf(line, " [behind the %s above]",
                      nt_finding_title(c->view->findings->items[finding - 1].kind));
}

/* Writes the steps up to the chain's end or fork, and returns the last of them. */
static const shape *add_steps(chains *c, nt_buf *line, const shape *s, bool is_named, size_t indent)
{
    for (size_t step = 0;; step++) {
        const nt_node *node = &c->nodes[s->node];
        const shape *sequel = only_sequel(c, s);

        if (step && is_named && is_told_by_name(c, s)) {
            is_named = false;
        } else {
            if (step && !line->length)
                nt_buf_printf(line, "%*s", (int)indent - 1, "");
            nt_buf_puts(line, step ? NT_ARROW : "");
            is_named = add_step(c, line, s, is_named);
        }
        add_remarks(c, line, s);
        if (c->view->verbose && node->kind != NT_NODE_AWAIT && node->stack.depth) {
            end_line(c, line);
            nt_add_whole_stack(c->lines, indent + 4, &c->inspection->frames, node);
        }
        if (!sequel)
            return s;
        s = sequel;
        if (step + 1 == FIRST_STEPS && s->length > LAST_STEPS + 1) {
            nt_buf_printf(line, NT_ARROW "(%s more)", nt_show_count(s->length - LAST_STEPS).text);
            s = &c->shapes[s->ending];
            is_named = false;
        }
    }
}

/* The few that rank highest, in order. Returns how many. */
static size_t choose_branches(const chains *c, const shape *s, row *chosen)
{
    size_t count = 0;

    for (size_t i = 0; i < s->branch_count; i++) {
        branch b = c->branches[s->first_branch + i];

        chosen[count++] = (row){b.shape, b.count, rank_of(c, b.shape, b.count)};
        for (size_t at = count - 1; at && by_rank(&chosen[at], &chosen[at - 1]) < 0; at--) {
            row swapped = chosen[at];

            chosen[at] = chosen[at - 1];
            chosen[at - 1] = swapped;
        }
        count = NT_MIN(count, MOST_BRANCHES);
    }
    return count;
}

/* It calls itself for each branch, DEEPEST_BRANCH deep at most. */
static void add_chain(chains *c, nt_buf *line, const shape *s, bool is_named, size_t depth)
{
    size_t indent = MARGIN + 2 * depth, count, shown = 0;
    row chosen[MOST_BRANCHES + 1];

    s = add_steps(c, line, s, is_named, indent);
    if (s->branch_count && line->length)
        nt_buf_putc(line, ':');
    end_line(c, line);
    count = depth < DEEPEST_BRANCH ? choose_branches(c, s, chosen) : 0;
    for (; shown < count && (!shown || c->lines->count < c->last_line); shown++) {
        nt_buf_printf(line, "%*s- ", (int)indent, "");
        if (chosen[shown].count > 1)
            nt_buf_printf(line, "%s times ", nt_show_count(chosen[shown].count).text);
        add_chain(c, line, &c->shapes[chosen[shown].shape], false, depth + 1);
    }
    if (shown < s->branch_count)
        nt_strings_format(c->lines, "%*s- (%s more)", (int)indent, "",
                          nt_show_count(s->branch_count - shown).text);
}

static void add_thread_ids(nt_buf *line, const row *r, const nt_node *first)
{
    nt_buf_puts(line, "[");
    for (size_t i = 0; i < NT_MIN(r->count, MOST_THREAD_IDS); i++)
        nt_buf_printf(line, "%s%" PRIu64, i ? ", " : "", r->threads[i]);
    if (r->count == 1 && (first->flags & NT_IS_MAIN || *first->label))
        nt_buf_printf(line, " %s", first->flags & NT_IS_MAIN ? "main" : first->label);
    nt_buf_puts(line, r->count > MOST_THREAD_IDS ? ", ...] " : "] ");
}

static const char *unit_of(nt_node_kind kind)
{
    static const char *const units[NT_NODE_KIND_COUNT] = {
        [NT_NODE_THREAD] = "thread",   [NT_NODE_AWAIT] = "await",
        [NT_NODE_TEST] = "test",       [NT_NODE_SET_UP] = "set-up",
        [NT_NODE_FIXTURE] = "fixture", [NT_NODE_TEAR_DOWN] = "tear-down",
        [NT_NODE_FAULT] = "task",
    };

    return units[kind] ? units[kind] : "wait";
}

static void add_row(chains *c, const row *r)
{
    const shape *s = &c->shapes[r->shape];
    const nt_node *node = &c->nodes[s->node];
    const char *unit = unit_of(node->kind);
    nt_buf line = {0};

    nt_buf_printf(&line, "%2s %s%s", nt_show_count(r->count).text, unit, r->count == 1 ? "" : "s");
    nt_buf_printf(&line, "%*s", (int)(MARGIN - NT_MIN(line.length, MARGIN - 2)), "");
    if (node->kind == NT_NODE_THREAD)
        add_thread_ids(&line, r, node);
    c->last_line = c->lines->count + (c->view->verbose ? MOST_VERBOSE_ROWS
                                      : c->view->only  ? MOST_LINES_OF_CITED_ROW
                                                       : MOST_LINES_OF_ROW);
    add_chain(c, &line, s, true, 0);
}

static void add_the_rest(const chains *c)
{
    static const char *const units[] = {"idle thread", "running thread", "idle await"};
    size_t counts[NT_COUNT(units)] = {0}, kinds = 0;
    nt_buf line = {0};

    for (size_t n = 0; n < c->inspection->count; n++) {
        const nt_node *node = &c->nodes[n];

        if (nt_runs_code(node) && c->shape_of[n] == UNSEEN && !c->view->findings->of_node[n] &&
            !(node->flags & NT_IS_ENDED))
            kinds += !counts[node->kind == NT_NODE_AWAIT ? 2 : !!(node->flags & NT_IS_RUNNING)]++;
    }
    for (size_t i = 0; i < NT_COUNT(units); i++) {
        if (!counts[i])
            continue;
        kinds--;
        nt_buf_printf(&line, "%*s %s%s%s", line.length ? 0 : 2, nt_show_count(counts[i]).text,
                      units[i], counts[i] == 1 ? "" : "s",
                      kinds > 1 ? ", "
                      : kinds   ? " and "
                                : " of the runtime; -v shows them");
    }
    if (line.length)
        nt_strings_adopt(c->lines, nt_buf_detach(&line));
}

void nt_describe_chains(const nt_inspection_view *view, nt_strings *lines)
{
    size_t count = view->inspection->count, shown;
    size_t usual = view->verbose ? MOST_VERBOSE_ROWS : MOST_ROWS;
    chains c = {view, view->inspection, view->inspection->nodes, .lines = lines};

    c.shape_of = nt_alloc(count, sizeof(*c.shape_of));
    c.is_awaited = nt_alloc(count, sizeof(*c.is_awaited));
    c.path = nt_alloc(count, sizeof(*c.path));
    c.next_edge = nt_alloc(count, sizeof(*c.next_edge));
    memset(c.shape_of, 0xFF, count * sizeof(*c.shape_of));
    find_rows(&c);
    shown = NT_MIN(c.row_count, view->rows ? view->rows : usual);
    for (size_t i = 0; i < shown; i++)
        add_row(&c, &c.rows[i]);
    if (shown < c.row_count)
        nt_strings_format(lines, "(%s more rows; %s)", nt_show_count(c.row_count - shown).text,
                          view->verbose ? "--json has them all" : "-v shows more");
    if (!view->only)
        add_the_rest(&c);
    free(c.shape_of);
    free(c.is_awaited);
    free(c.path);
    free(c.next_edge);
    free(c.shapes);
    free(c.branches);
    free(c.rows);
    nt_pool_free(&c.keys);
    nt_pool_free(&c.outlines);
    nt_buf_free(&c.key);
    nt_map_free(&c.row_of);
}
