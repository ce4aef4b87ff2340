#include "ntrace/nettrace/inlining.h"

static void add_inlinee(nt_inlining *self, const nt_inlinee *told)
{
    uint64_t *number = nt_map_at(&self->by_id, told->id);
    nt_pool *texts = &self->texts;

    if (*number)
        return;
    *number = self->by_id.count;
    NT_GROW(self->inlinees, self->by_id.count, self->inlinee_capacity);
    self->inlinees[*number - 1] =
        (nt_inlinee){told->id, nt_pool_keep(texts, told->module), nt_pool_keep(texts, told->type),
                     nt_pool_keep(texts, told->name), nt_pool_keep(texts, told->signature)};
}

void nt_inlining_add(nt_inlining *inlining, const nt_event *event)
{
    nt_own_event own = nt_read_own_event(event, &inlining->text);

    if (own.is_short)
        return;
    if (own.kind == NT_EVENT_INLINEE) {
        add_inlinee(inlining, &own.inlinee);
    } else if (own.kind == NT_EVENT_INVOKER) {
        *nt_map_at(&inlining->invokers, own.invoker.start) = own.invoker.target;
    } else {
        own.inlined_code.file = nt_pool_keep(&inlining->texts, own.inlined_code.file);
        NT_APPEND(inlining->code, inlining->count, inlining->capacity, own.inlined_code);
    }
}

static int by_place(const void *left, const void *right)
{
    const nt_inlined_code *a = left, *b = right;

    if (a->start != b->start)
        return NT_COMPARE(a->start, b->start);
    return a->method_id != b->method_id ? NT_COMPARE(a->method_id, b->method_id)
                                        : NT_COMPARE(a->depth, b->depth);
}

/* Each file of a series tells the same again. */
void nt_inlining_index(nt_inlining *inlining)
{
    nt_inlined_code *code = inlining->code;
    size_t kept = 0;

    NT_SORT(code, inlining->count, by_place);
    for (size_t i = 0; i < inlining->count; i++) {
        const nt_inlined_code *last = kept ? &code[kept - 1] : NULL;
        bool goes_on = last && last->start == code[i].start &&
                       last->method_id == code[i].method_id && last->depth + 1 == code[i].depth;

        if (code[i].depth ? goes_on && code[i].depth <= NT_DEEPEST_INLINING &&
                                nt_inlinee_of(inlining, code[i].inlinee)
                          : !last || by_place(last, &code[i]))
            code[kept++] = code[i];
    }
    inlining->count = kept;
}

size_t nt_inlined_at(const nt_inlining *inlining, uint64_t method_id, uint64_t address,
                     const nt_inlined_code **calls)
{
    const nt_inlined_code *innermost;
    size_t next = 0;

    NT_SKIP_WHILE(next, inlining->count, inlining->code[next].start <= address);
    innermost = next ? &inlining->code[next - 1] : NULL;
    if (!innermost || innermost->method_id != method_id ||
        address - innermost->start >= innermost->size)
        return 0;
    *calls = innermost - innermost->depth;
    return innermost->depth + 1;
}

const nt_inlinee *nt_inlinee_of(const nt_inlining *inlining, uint64_t id)
{
    uint64_t number = nt_map_get(&inlining->by_id, id);

    return number ? &inlining->inlinees[number - 1] : NULL;
}

const nt_inlinee *nt_invoked_by(const nt_inlining *inlining, uint64_t start)
{
    const uint64_t *target = nt_map_find(&inlining->invokers, start);

    return target ? nt_inlinee_of(inlining, *target) : NULL;
}

void nt_inlining_free(nt_inlining *inlining)
{
    free(inlining->code);
    free(inlining->inlinees);
    nt_map_free(&inlining->by_id);
    nt_map_free(&inlining->invokers);
    nt_pool_free(&inlining->texts);
    nt_buf_free(&inlining->text);
}
