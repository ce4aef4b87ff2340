/* A cause in words: one sentence that has the user's line, and the chain as its evidence. */
#include <inttypes.h>
#include <string.h>

#include "../inspection/phrases.h"
#include "inquiry.h"

#define UNSEEN_START NT_SECOND /* of a case, before the first look at it */

enum {
    MOST_PLACES = 2, /* in the sentence of a finding */
    MOST_WAITS = 6   /* in that of a path */
};

typedef struct {
    nt_diagnosis *diagnosis;
    nt_buf *text;
    const nt_look_back *look;
    const nt_inspection *inspection;
    const nt_cause *cause;
    bool is_past;
} sentence;

static const nt_node *node_at(const sentence *s, size_t at)
{
    return at < s->cause->length ? &s->inspection->nodes[s->cause->path[at]] : NULL;
}

static const char *verb_of(const sentence *s, const nt_node *node)
{
    if (node->flags & NT_IS_RUNNING && !node->edge_count)
        return s->is_past ? "was running" : "is running";
    return s->is_past ? "was waiting" : "waits";
}

/* " at Bank.cs:11 in Bank.Pay" */
static void add_place(const sentence *s, const nt_node *node)
{
    const nt_frames *frames = &s->inspection->frames;

    if (!node->stack.depth)
        return;
    nt_buf_putc(s->text, ' ');
    nt_add_place(s->text, frames, node->stack.frames[nt_telling_call(frames, node->stack)]);
}

static void add_callee(const sentence *s, const nt_node *node)
{
    nt_outline outline = nt_outline_of(&s->inspection->frames, node);

    if (outline.callee == NT_NO_FRAME)
        return;
    nt_buf_puts(s->text, ", in ");
    nt_add_method(s->text, &s->inspection->frames, outline.callee);
}

/* Tasks and the framework's async methods only pass a wait on. */
static bool is_passed_over(const nt_node *node, const nt_node *next)
{
    return next &&
           (node->kind == NT_NODE_AWAIT || node->kind == NT_NODE_TASK ||
            node->kind == NT_NODE_ALL || node->kind == NT_NODE_ANY) &&
           (next->kind != NT_NODE_THREAD || node->kind == NT_NODE_AWAIT);
}

/* What the node at `from` waits for, as far as the node at `to`. */
static void add_waits(const sentence *s, size_t from, size_t to)
{
    const char *joint = " for ";
    bool is_named = false;

    for (size_t at = from + 1, told = 0; at < to && told < MOST_WAITS; at++) {
        const nt_node *node = node_at(s, at), *next = node_at(s, at + 1);
        nt_node bare = *node;

        if (is_passed_over(node, next))
            continue;
        if (is_named) {
            joint = s->is_past ? ", which was waiting for " : ", which waits for ";
            if (!next && node->flags & NT_IS_RUNNING)
                nt_buf_printf(s->text, ", which %s", verb_of(s, node));
            is_named = false;
            continue;
        }
        /* Who may complete a promise is told in a clause of its own, or in the evidence. */
        bare.edge_count = 0;
        nt_buf_puts(s->text, joint);
        is_named = nt_add_wait(s->text, s->inspection, &bare, next);
        joint = NT_ARROW;
        told++;
    }
}

static void add_clause(const sentence *s, size_t from, size_t to, bool is_first)
{
    const nt_node *node = node_at(s, from);

    if (node->kind == NT_NODE_THREAD && !(is_first && s->is_past))
        nt_add_node_name(s->text, s->inspection, node);
    else
        nt_buf_puts(s->text, is_first ? "it" : "the code that must complete that");
    nt_buf_printf(s->text, " %s", verb_of(s, node));
    add_place(s, node);
    if (from + 1 == s->cause->length)
        add_callee(s, node);
    add_waits(s, from, to);
}

static void add_beside(const sentence *s, const nt_node *node)
{
    nt_buf_puts(s->text, "; beside it, ");
    if (node->kind == NT_NODE_FAULT) {
        nt_buf_printf(s->text, "a task has died of %s",
                      *node->label ? node->label : "an exception");
    } else {
        if (node->kind == NT_NODE_THREAD)
            nt_add_node_name(s->text, s->inspection, node);
        nt_buf_printf(s->text, "%s %s", node->kind == NT_NODE_THREAD ? "" : "other code",
                      verb_of(s, node));
    }
    add_place(s, node);
}

static void add_shutdown(const sentence *s)
{
    for (size_t at = 0; at < s->cause->length; at++) {
        if (nt_holds_up_exit(node_at(s, at))) {
            nt_buf_puts(s->text, node_at(s, at)->kind == NT_NODE_FOREGROUND
                                     ? "Main has returned, but a foreground thread keeps the "
                                       "process alive: "
                                     : "a handler of the process's exit has not returned: ");
            return;
        }
    }
}

static void add_path(const sentence *s)
{
    const nt_cause *cause = s->cause;
    const nt_node *root = node_at(s, 0), *place = node_at(s, cause->place);
    const nt_node *end = node_at(s, cause->length - 1);
    bool is_handed_over = cause->handover != cause->place && cause->kind != NT_CAUSE_SHUTDOWN;

    if (cause->kind == NT_CAUSE_SHUTDOWN)
        add_shutdown(s);
    if (is_handed_over) {
        add_clause(s, cause->handover, cause->place, true);
        nt_buf_puts(s->text, ", and ");
    }
    add_clause(s, cause->place, cause->length, !is_handed_over);
    if (end->kind == NT_NODE_TIMER && !s->is_past &&
        (end->count ? end->count < root->steady / NT_MILLISECOND / 4
                    : place->flags & NT_IS_RESTLESS))
        nt_buf_puts(s->text, ", so it seems to poll for something that does not come");
    if (cause->beside != NT_NO_NODE)
        add_beside(s, &s->inspection->nodes[cause->beside]);
    nt_set_place(s->diagnosis, &s->inspection->frames, nt_users_frame(s->inspection, place));
    if (place->kind == NT_NODE_THREAD)
        nt_add_culprit(s->diagnosis, place->id);
}

static void add_watcher(const sentence *s)
{
    const nt_node *place = node_at(s, s->cause->place), *walker = node_at(s, s->cause->length - 1);
    const nt_node *folder = walker->edge_count ? &s->inspection->nodes[*walker->edges] : NULL;

    nt_buf_printf(s->text, "a FileSystemWatcher %s walking the whole tree of %s, for the call",
                  s->is_past ? "was" : "is",
                  folder && folder->kind == NT_NODE_FILE ? folder->label : "a folder");
    add_place(s, place);
    nt_buf_puts(s->text, "; watch a smaller folder, or turn off reloadOnChange");
    nt_set_place(s->diagnosis, &s->inspection->frames, nt_users_frame(s->inspection, place));
    nt_add_culprit(s->diagnosis, walker->id);
}

/* Adds the user's first places among the nodes, and returns whether there are any. */
static bool add_places(const sentence *s, const char *lead, const uint32_t *nodes, size_t count)
{
    uint32_t last = NT_NO_FRAME;
    size_t told = 0;

    for (size_t i = 0; i < count && told < MOST_PLACES; i++) {
        const nt_node *node = nodes[i] == NT_NO_NODE ? NULL : &s->inspection->nodes[nodes[i]];
        uint32_t frame = node ? nt_users_frame(s->inspection, node) : NT_NO_FRAME;

        if (frame == NT_NO_FRAME || frame == last)
            continue;
        if (!told)
            nt_set_place(s->diagnosis, &s->inspection->frames, frame);
        nt_buf_puts(s->text, told++ ? " and" : lead);
        add_place(s, node);
        last = frame;
    }
    return told > 0;
}

/* The user's code that is nearest behind a finding: that of `root`, if there is one. */
static uint32_t waiter_behind(const sentence *s, const nt_finding *finding, uint32_t root)
{
    uint32_t found = NT_NO_NODE;
    bool *is_held_up;

    if (root != NT_NO_NODE) {
        nt_cause cause = nt_cause_of(s->inspection, &s->look->findings, root);

        found = cause.path[cause.place];
        nt_cause_free(&cause);
        return found;
    }
    is_held_up = nt_held_up_by(s->inspection, finding);
    for (uint32_t n = 0; n < s->inspection->count && found == NT_NO_NODE; n++)
        if (is_held_up[n] && nt_runs_code(&s->inspection->nodes[n]) &&
            nt_users_frame(s->inspection, &s->inspection->nodes[n]) != NT_NO_FRAME)
            found = n;
    free(is_held_up);
    return found;
}

static bool is_cited(const nt_strings *evidence, const char *line)
{
    for (size_t i = 0; i < evidence->count; i++)
        if (strcmp(evidence->items[i], line) == 0)
            return true;
    return false;
}

/* A later finding that shares a node is no diagnosis of its own, but may have other waiters. */
static void cite_other_views(const sentence *s)
{
    const nt_findings *findings = &s->look->findings;

    for (size_t index = s->cause->finding + 1; index < findings->count; index++) {
        nt_strings lines = {0};

        for (size_t i = 0; i < findings->items[index].count && !lines.count; i++)
            if (findings->of_node[findings->items[index].nodes[i]] == s->cause->finding + 1)
                nt_describe_finding(&(nt_inspection_view){s->inspection, findings}, index, &lines);
        for (size_t i = 1; i < lines.count; i++)
            if (!is_cited(&s->diagnosis->evidence, lines.items[i] + strlen("  ")))
                nt_strings_add(&s->diagnosis->evidence, lines.items[i] + strlen("  "));
        nt_strings_free(&lines);
    }
}

/* The user's thread that has asked for a suspension, or NT_NO_NODE. */
static uint32_t suspender_of(const nt_inspection *inspection, uint32_t suspension)
{
    for (uint32_t n = 0; n < inspection->count; n++)
        if (inspection->nodes[n].edge_count && *inspection->nodes[n].edges == suspension &&
            nt_users_frame(inspection, &inspection->nodes[n]) != NT_NO_FRAME)
            return n;
    return NT_NO_NODE;
}

static void add_finding(const sentence *s)
{
    const nt_finding *finding = &s->look->findings.items[s->cause->finding];
    bool is_pipe = finding->kind == NT_FOUND_FULL_PIPE || finding->kind == NT_FOUND_OPEN_PIPE;
    uint32_t other =
        finding->kind == NT_FOUND_STARVED_POOL ? nt_pool_hog(s->inspection) : NT_NO_NODE;
    nt_strings lines = {0};

    nt_describe_finding(&(nt_inspection_view){s->inspection, &s->look->findings}, s->cause->finding,
                        &lines);
    nt_buf_puts(s->text, lines.items[0] + strlen(nt_finding_title(finding->kind)) + strlen(": "));
    for (size_t i = 1; i < lines.count; i++)
        nt_strings_add(&s->diagnosis->evidence, lines.items[i] + strlen("  "));
    cite_other_views(s);
    for (size_t i = 0; i < finding->count; i++)
        if (s->inspection->nodes[finding->nodes[i]].kind == NT_NODE_THREAD)
            nt_add_culprit(s->diagnosis, s->inspection->nodes[finding->nodes[i]].id);
    if (!add_places(s, ", most of them", &other, 1) &&
        !add_places(s, is_pipe ? "; the wait is" : ",", finding->nodes, finding->count)) {
        other = waiter_behind(s, finding, s->cause->blamed);
        add_places(s, "; the wait is", &other, 1);
        other = s->cause->blamed == NT_NO_NODE ? other : NT_NO_NODE;
    }
    if (finding->kind == NT_FOUND_SUSPENSION && s->cause->blamed == NT_NO_NODE)
        other = suspender_of(s->inspection, *finding->nodes);
    nt_cite_chain(s->diagnosis, s->look, other);
    nt_strings_free(&lines);
}

void nt_tell_cause(nt_diagnosis *diagnosis, nt_buf *text, const nt_look_back *look,
                   const nt_cause *cause, bool is_past)
{
    sentence s = {diagnosis, text, look, &look->inspection, cause, is_past};
    uint32_t root = cause->length ? *cause->path : cause->blamed;

    if (cause->kind == NT_CAUSE_FINDING && cause->length &&
        nt_runs_code(node_at(&s, cause->place))) {
        add_clause(&s, cause->place, cause->length, true);
        nt_buf_printf(text, "; %s: ", nt_finding_title(look->findings.items[cause->finding].kind));
    }
    if (cause->kind == NT_CAUSE_FINDING)
        add_finding(&s);
    else if (cause->kind == NT_CAUSE_WATCHER)
        add_watcher(&s);
    else if (cause->kind != NT_CAUSE_UNKNOWN)
        add_path(&s);
    else
        nt_buf_printf(text, "I do not know %s",
                      is_past ? "what it was doing" : "why: its code is on no stack or await");
    /* The finding has told all about a case whose own thread or method is part of it. */
    if (root != NT_NO_NODE && look->inspection.nodes[root].edge_count == 1 &&
        look->findings.of_node[*look->inspection.nodes[root].edges])
        root = NT_NO_NODE;
    /* Of several cases that wait behind it, none is to blame. */
    if (root != NT_NO_NODE && cause->blamed == NT_NO_NODE && nt_is_case(node_at(&s, 0)))
        root = cause->path[cause->place];
    nt_cite_chain(diagnosis, look, root);
    nt_cite_chain(diagnosis, look, cause->beside);
}

/*
 * Libraries turn a child's output or exit into a signal of their own, where the edges end. A child
 * is taken for a case's if no other case runs, and no other child began within this one.
 */
nt_inquiry *nt_tell_child(nt_inquiry *inquiry, nt_buf *text, const nt_look_back *look,
                          const nt_cause *cause)
{
    size_t count = 0;
    uint64_t now = (uint64_t)inquiry->analysis->profile.start_time + look->time / NT_MILLISECOND;
    nt_inquiry *child = NULL;
    uint64_t began;
    uint32_t n;

    if (!cause->awaits_signal || nt_count_cases(&look->inspection, &n) != 1 || n != *cause->path)
        return NULL;
    began = now - (look->inspection.nodes[n].steady + UNSEEN_START) / NT_MILLISECOND;
    for (nt_inquiry *other = inquiry; (other = nt_next_child(inquiry, other, now));)
        if (other->member->facts.start_time >= began && !count++)
            child = other;
    if (count != 1)
        return NULL;
    nt_buf_printf(text, "; beside it, its child %s (pid %" PRIu32 ") %s not ended",
                  child->member->facts.name, child->member->facts.pid,
                  look->inspection.nodes[n].flags & NT_IS_FAILED ? "had" : "has");
    return child;
}
