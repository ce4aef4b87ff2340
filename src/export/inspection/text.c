/* An inspection as text: its heading, its findings, and what it lacks. */
#include <inttypes.h>

#include "ntrace/base/units.h"
#include "phrases.h"

enum {
    MOST_FINDINGS = 10,
    MOST_WAITERS = 20, /* of one finding */
    MOST_NAMED = 4,    /* in its first line */
    MOST_STEPS = 16    /* from one waiter to the next */
};

const char *nt_finding_name(nt_finding_kind kind)
{
    static const char *const names[] = {
#define X(KIND, name) name,
        NT_FINDING_KINDS(X)
#undef X
    };

    return names[kind];
}

typedef struct {
    const nt_inspection_view *view;
    const nt_inspection *inspection;
    const nt_finding *finding;
    nt_map members;
    uint32_t waiters[MOST_WAITERS]; /* those that get a line */
    size_t count, left_out;
    bool has_users_code;
} account;

/* The framework's async methods are left out, unless there is nothing else to show. */
static bool gets_line(const account *a, const nt_node *node)
{
    if (node->kind == NT_NODE_AWAIT)
        return !a->has_users_code || a->view->verbose ||
               nt_origin_of_node(a->inspection, node) == NT_ORIGIN_APPLICATION;
    return node->kind == NT_NODE_THREAD || node->kind == NT_NODE_PROCESS;
}

static void choose_waiters(account *a)
{
    const nt_node *nodes = a->inspection->nodes;

    for (size_t i = 0; i < a->finding->count; i++) {
        *nt_map_at(&a->members, a->finding->nodes[i]) = 1;
        a->has_users_code |=
            nt_origin_of_node(a->inspection, &nodes[a->finding->nodes[i]]) == NT_ORIGIN_APPLICATION;
    }
    for (size_t i = 0; i < a->finding->count; i++) {
        if (!gets_line(a, &nodes[a->finding->nodes[i]]))
            continue;
        if (a->count < MOST_WAITERS)
            a->waiters[a->count++] = a->finding->nodes[i];
        else
            a->left_out++;
    }
}

/* What a node waits for: within the finding, or else the only thing. NULL if there is neither. */
static const nt_node *next_of(const account *a, const nt_node *node)
{
    for (size_t i = 0; i < node->edge_count; i++)
        if (nt_map_get(&a->members, node->edges[i]))
            return &a->inspection->nodes[node->edges[i]];
    return node->edge_count == 1 ? &a->inspection->nodes[node->edges[0]] : NULL;
}

static void add_wait(const account *a, nt_buf *line, const nt_node *waiter)
{
    const char *joint = " for ";
    const nt_node *node = next_of(a, waiter);
    bool is_timed = waiter->flags & NT_IS_TIMED && waiter->kind != NT_NODE_PROCESS;

    for (size_t steps = 0; node && steps < MOST_STEPS; steps++) {
        const nt_node *next = gets_line(a, node) ? NULL : next_of(a, node);
        bool is_passed_over = node->kind == NT_NODE_AWAIT ||
                              (node->kind == NT_NODE_TASK && next && next->kind != NT_NODE_THREAD);

        is_timed |= next && node->flags & NT_IS_TIMED;
        if (!next || !is_passed_over) {
            nt_buf_puts(line, joint);
            joint = NT_ARROW;
            if (nt_add_wait(line, a->inspection, node, next))
                break;
        }
        node = next;
    }
    if (is_timed)
        nt_buf_puts(line, ", with a time limit");
}

static void add_waiter(const account *a, const nt_node *node, nt_strings *lines)
{
    const nt_frames *frames = &a->inspection->frames;
    nt_outline outline = nt_outline_of(frames, node);
    char *place = outline.count ? nt_frame_place(&frames->items[outline.calls[0]]) : NULL;
    bool waits = next_of(a, node) && !(node->flags & NT_IS_RUNNING);
    nt_buf line = {0};

    nt_buf_puts(&line, "  ");
    nt_add_node_name(&line, a->inspection, node);
    nt_buf_puts(&line, waits                         ? " waits"
                       : node->flags & NT_IS_RUNNING ? " is running"
                                                     : " is blocked");
    if (place)
        nt_buf_printf(&line, " at %s", place);
    if (outline.count && node->kind == NT_NODE_THREAD) {
        nt_buf_puts(&line, " in ");
        nt_add_method(&line, frames, outline.calls[0]);
        nt_buf_puts(&line, nt_inlined_mark(nt_function_of(frames, outline.calls[0])));
    }
    if (waits) {
        add_wait(a, &line, node);
    } else if (outline.callee != NT_NO_FRAME) {
        nt_buf_puts(&line, ", in ");
        nt_add_method(&line, frames, outline.callee);
    }
    nt_strings_adopt(lines, nt_buf_detach(&line));
    if (a->view->verbose && node->kind == NT_NODE_THREAD) {
        nt_add_whole_stack(lines, 6, frames, node);
    } else if (outline.count > 1) {
        nt_buf_puts(&line, "    called from ");
        nt_add_outline(&line, frames, &outline, 1);
        nt_strings_adopt(lines, nt_buf_detach(&line));
    }
    free(place);
}

/* "thread 14 and thread 15" */
static void add_names(const account *a, nt_buf *line)
{
    size_t all = a->count + a->left_out, named = all > MOST_NAMED ? MOST_NAMED - 1 : all;

    for (size_t i = 0; i < named; i++) {
        nt_buf_puts(line, !i ? "" : i + 1 == all ? " and " : ", ");
        nt_add_node_name(line, a->inspection, &a->inspection->nodes[a->waiters[i]]);
    }
    if (named < all)
        nt_buf_printf(line, " and %s more", nt_show_count(all - named).text);
}

static void add_summary(const account *a, nt_buf *line)
{
    const nt_node *nodes = a->inspection->nodes;
    const nt_finding *finding = a->finding;
    bool is_one = a->count == 1;
    size_t threads, blocked;

    nt_buf_printf(line, "%s: ", nt_finding_title(finding->kind));
    switch (finding->kind) {
    case NT_FOUND_STOPPED:
        add_names(a, line);
        nt_buf_printf(line, "%s has been stopped, by a signal such as SIGSTOP or by a debugger",
                      a->count ? "" : "this process");
        break;
    case NT_FOUND_DEADLOCK:
    case NT_FOUND_TIMED_CYCLE:
        add_names(a, line);
        nt_buf_puts(line, is_one ? " waits for itself" : " wait for each other");
        if (finding->kind == NT_FOUND_TIMED_CYCLE)
            nt_buf_puts(line, ", until a time limit ends that");
        break;
    case NT_FOUND_SUSPENSION:
        nt_buf_puts(line, "the runtime is stopping all threads, as for a GC, and ");
        add_names(a, line);
        nt_buf_puts(line, is_one ? " has yet to stop" : " have yet to stop");
        break;
    case NT_FOUND_ABANDONED_LOCK:
        if (nodes[finding->nodes[1]].id)
            add_names(a, line);
        else
            nt_buf_puts(line, "a thread");
        nt_buf_printf(line, " has %s without releasing ",
                      nodes[finding->nodes[1]].flags & NT_IS_ENDED
                          ? "ended"
                          : "gone back to the thread pool");
        nt_add_wait(line, a->inspection, &nodes[finding->nodes[0]], NULL);
        break;
    case NT_FOUND_STARVED_POOL:
        threads = nt_count_pool_threads(a->inspection, &blocked);
        nt_buf_printf(line,
                      "queued work has waited for over a second, while the thread pool has %zu of "
                      "%zu threads blocked",
                      blocked, threads);
        break;
    case NT_FOUND_FULL_PIPE:
    case NT_FOUND_OPEN_PIPE:
        nt_add_node_name(line, a->inspection, &nodes[finding->nodes[finding->count - 2]]);
        nt_buf_puts(line, finding->kind == NT_FOUND_FULL_PIPE
                              ? " cannot write its output, since nothing in this process reads it"
                              : " waits for input, which this process neither writes nor closes");
        break;
    }
}

void nt_describe_finding(const nt_inspection_view *view, size_t index, nt_strings *lines)
{
    account a = {view, view->inspection, &view->findings->items[index]};
    nt_finding_kind kind = a.finding->kind;
    nt_buf line = {0};

    choose_waiters(&a);
    add_summary(&a, &line);
    nt_strings_adopt(lines, nt_buf_detach(&line));
    for (size_t i = 0; i < a.count && kind != NT_FOUND_STOPPED && kind != NT_FOUND_ABANDONED_LOCK;
         i++)
        add_waiter(&a, &view->inspection->nodes[a.waiters[i]], lines);
    if (a.left_out)
        nt_strings_format(lines, "  (%s more)", nt_show_count(a.left_out).text);
    nt_map_free(&a.members);
}

static void add_heading(const nt_inspection *inspection, nt_strings *lines)
{
    size_t threads = 0, awaits = 0;
    nt_buf line = {0};

    for (size_t i = 0; i < inspection->count; i++) {
        const nt_node *node = &inspection->nodes[i];

        threads += node->kind == NT_NODE_THREAD && !(node->flags & NT_IS_ENDED);
        awaits += node->kind == NT_NODE_AWAIT;
    }
    nt_buf_printf(&line, "%s (pid %" PRIu32 ")", inspection->name, inspection->pid);
    if (inspection->runtime)
        nt_buf_printf(&line, ", .NET %s", inspection->runtime);
    nt_buf_printf(&line, ": %s thread%s", nt_show_count(threads).text, threads == 1 ? "" : "s");
    if (!(inspection->gaps & NT_LACKS_AWAITS))
        nt_buf_printf(&line, ", %s pending await%s", nt_show_count(awaits).text,
                      awaits == 1 ? "" : "s");
    nt_strings_adopt(lines, nt_buf_detach(&line));
}

static void add_gaps(const nt_inspection *inspection, nt_strings *lines)
{
    static const struct {
        unsigned gap;
        const char *text;
    } gaps[] = {
        {NT_LACKS_STACKS, "some threads' stacks"},
        {NT_LACKS_OWNERS, "who holds each lock"},
        {NT_LACKS_AWAITS, "pending awaits"},
        {NT_LACKS_SOME_AWAITS, "some pending awaits"},
        {NT_LACKS_OUTSIDE, "which socket, pipe or child a wait is for"},
    };
    unsigned left = inspection->gaps;
    nt_buf line = {0};

    for (size_t i = 0; i < NT_COUNT(gaps); i++) {
        if (!(left & gaps[i].gap))
            continue;
        left &= ~gaps[i].gap;
        nt_buf_puts(&line, !line.length ? "Missing: " : left ? ", " : ", and ");
        nt_buf_puts(&line, gaps[i].text);
    }
    if (inspection->fallback)
        nt_buf_printf(&line, "%sMemory was not read: %s", line.length ? ". " : "",
                      inspection->fallback);
    if (!line.length)
        return;
    nt_strings_add(lines, "");
    nt_strings_adopt(lines, nt_buf_detach(&line));
}

void nt_describe_inspection(const nt_inspection_view *view, nt_strings *lines)
{
    size_t count = view->findings->count, shown = NT_MIN(count, MOST_FINDINGS), before;

    add_heading(view->inspection, lines);
    for (size_t i = 0; i < shown; i++) {
        nt_strings_add(lines, "");
        nt_describe_finding(view, i, lines);
    }
    if (shown < count)
        nt_strings_format(lines, "(%s more findings; --json has them all)",
                          nt_show_count(count - shown).text);
    nt_strings_add(lines, "");
    before = lines->count;
    nt_describe_chains(view, lines);
    if (lines->count == before) {
        free(lines->items[--lines->count]);
        lines->items[lines->count] = NULL;
    }
    add_gaps(view->inspection, lines);
}
