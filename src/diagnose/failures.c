#include "ntrace/diagnose/failures.h"

#include <string.h>

#include "ntrace/base/text.h"
#include "ntrace/inspect/steady.h"

static bool is_of_case(const nt_function *function, const char *name)
{
    const char *rest = nt_skip_prefix(function->brief, name);

    return function->test ? strcmp(function->test, name) == 0
                          : rest && (!*rest || strcmp(rest, NT_STATE_MACHINE) == 0);
}

/* Whether the user's outermost call is the method of that case. */
static bool begins_in(const nt_inspection *inspection, const nt_node *node, const char *name)
{
    size_t depth = node->stack.depth;

    while (depth && !nt_is_application(&inspection->frames, node->stack.frames[depth - 1]))
        depth--;
    return depth &&
           is_of_case(nt_function_of(&inspection->frames, node->stack.frames[depth - 1]), name);
}

/* What an inspection has of the cases of one method. */
typedef struct {
    size_t cases, bodies, failures;
    bool has_same; /* that very case */
    const nt_node *failure;
} tally;

static tally tally_of(const nt_inspection *inspection, const nt_node *wanted)
{
    tally found = {0};

    for (size_t n = 0; n < inspection->count; n++) {
        const nt_node *node = &inspection->nodes[n];

        if (nt_is_case(node)) {
            found.cases += strcmp(node->label, wanted->label) == 0;
            found.has_same |= node->id == wanted->id;
        } else if (!begins_in(inspection, node, wanted->label)) {
            continue;
        } else if (node->kind == NT_NODE_FAILURE) {
            found.failures++;
            found.failure = node;
        } else {
            found.bodies += node->kind == NT_NODE_AWAIT || node->kind == NT_NODE_THREAD;
        }
    }
    return found;
}

static void copy_failure(nt_inspection *to, uint64_t id, const nt_inspection *from,
                         const nt_node *failure)
{
    uint32_t *calls = nt_alloc(failure->stack.depth, sizeof(*calls));

    for (size_t i = 0; i < failure->stack.depth; i++)
        calls[i] = nt_frame_copy(&to->frames, &from->frames, failure->stack.frames[i]);
    nt_node_add(
        to, (nt_node){
                NT_NODE_FAILURE, .id = id, .label = failure->label, {calls, failure->stack.depth}});
    free(calls);
}

/* Either one more exception has come out of it, or it goes on though nothing waits for it now. */
size_t nt_mark_failures(nt_inspection *earlier, const nt_inspection *later)
{
    size_t count = earlier->count, failed = 0;

    for (size_t n = 0; n < count; n++) {
        nt_node node = earlier->nodes[n];
        tally before, after;

        if (!nt_is_case(&node) || (after = tally_of(later, &node)).has_same)
            continue;
        before = tally_of(earlier, &node);
        if (after.failures > before.failures && !node.count && after.cases >= before.cases)
            continue; /* it is being tried again */
        if (after.failures > before.failures)
            copy_failure(earlier, node.id, later, after.failure);
        else if (!(node.flags & NT_IS_TIMED) ||
                 later->gaps & (NT_LACKS_AWAITS | NT_LACKS_SOME_AWAITS) ||
                 after.bodies + before.cases <= before.bodies + after.cases)
            continue;
        earlier->nodes[n].flags |= NT_IS_FAILED;
        failed++;
    }
    if (failed)
        nt_mark_lingering(earlier, later);
    return failed;
}
