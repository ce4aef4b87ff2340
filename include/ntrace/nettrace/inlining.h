/* What the JIT has inlined where: a table of the events Inlinee, InlinedCode and Invoker. */
#ifndef NT_NETTRACE_INLINING_H
#define NT_NETTRACE_INLINING_H

#include "ntrace/base/map.h"
#include "ntrace/nettrace/own_events.h"

enum {
    NT_DEEPEST_INLINING = 24 /* the JIT's own limit is 20 */
};

/* {0} is empty. It owns the texts. Add every event, index once, and only then look up. */
typedef struct {
    nt_inlined_code *code; /* by address and depth */
    size_t count, capacity;
    nt_inlinee *inlinees;
    size_t inlinee_capacity;
    nt_map by_id;    /* to an index of `inlinees` + 1 */
    nt_map invokers; /* the start of each to the id of its target */
    nt_pool texts;
    nt_buf text;
} nt_inlining;

static inline bool nt_tells_of_inlining(nt_event_kind kind)
{
    return kind == NT_EVENT_INLINEE || kind == NT_EVENT_INLINED_CODE || kind == NT_EVENT_INVOKER;
}

void nt_inlining_add(nt_inlining *inlining, const nt_event *event); /* one of those */
void nt_inlining_index(nt_inlining *inlining);
void nt_inlining_free(nt_inlining *inlining);

/*
 * The calls that lead to the instruction at `address`, from the compiled method inwards. Returns
 * how many there are. All but the first have a known inlinee.
 */
size_t nt_inlined_at(const nt_inlining *inlining, uint64_t method_id, uint64_t address,
                     const nt_inlined_code **calls);

/* Each is NULL if there is none. */
const nt_inlinee *nt_inlinee_of(const nt_inlining *inlining, uint64_t id);
const nt_inlinee *nt_invoked_by(const nt_inlining *inlining, uint64_t start);

#endif
