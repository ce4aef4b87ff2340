#include "ntrace/nettrace/injector.h"

enum {
    FIRST_ID = 1 << 24, /* of types and of stacks */
    MOST_POOLED_BYTES = 1 << 20
};

static uint32_t type_id(nt_injector *injector, const nt_known_event *type)
{
    uint64_t *id = nt_map_at(&injector->type_ids, (uintptr_t)type);

    if (!*id) {
        *id = FIRST_ID + injector->type_ids.count - 1;
        nt_write_type(&injector->writer, (uint32_t)*id, type, type->version);
    }
    return (uint32_t)*id;
}

/* A stack that is met again after this gets a new id. */
static void empty_pool(nt_injector *injector)
{
    injector->stacks_before_pool += (uint32_t)injector->stacks.count;
    injector->pooled_bytes = 0;
    nt_pool_free(&injector->stacks);
}

static uint32_t stack_id(nt_injector *injector, const nt_stack *stack)
{
    size_t size = stack->depth * sizeof(*stack->frames), known;
    uint32_t number, id;

    if (injector->pooled_bytes > MOST_POOLED_BYTES)
        empty_pool(injector);
    known = injector->stacks.count;
    number = nt_intern(&injector->stacks, stack->frames, size);
    id = FIRST_ID + injector->stacks_before_pool + number;
    if (number == known) {
        injector->pooled_bytes += size;
        injector->stack_bytes += size;
        nt_write_stack(&injector->writer, id, stack, injector->pointer_size);
    }
    return id;
}

void nt_injector_begin(nt_injector *injector, const nt_tally *file)
{
    nt_buf_resize(&injector->blocks, 0);
    injector->offset = injector->writer.offset = file->bytes;
    injector->writer.out = &injector->blocks;
    injector->writer.version = 4;
    injector->pointer_size = file->header.pointer_size;
}

void nt_injector_add(nt_injector *injector, const nt_known_event *type, const nt_event *event)
{
    nt_record record = {*event};

    record.event.sorted = false; /* older events of the runtime's threads may still follow */
    record.type_id = type_id(injector, type);
    record.stack_id = event->stack ? stack_id(injector, event->stack) : 0;
    record.sequence = (uint32_t)(++*nt_map_at(&injector->sequences, event->capture_thread));
    nt_record_store_as(&record, type->kind);
    nt_write_event(&injector->writer, &record);
}

const nt_buf *nt_injector_end(nt_injector *injector)
{
    nt_writer_flush_aligned_with(&injector->writer, injector->offset);
    return &injector->blocks;
}

static void store_record(void *writer, nt_record *record)
{
    nt_record_store_as(record, record->event.type->kind);
    nt_write_event(writer, record);
}

const nt_buf *nt_injector_rewrite(nt_injector *injector, nt_decoder *file, const nt_block *block)
{
    nt_injector_begin(injector, &(nt_tally){nt_decoder_tally(file)->header, block->offset});
    nt_decoder_replay(file, block, store_record, &injector->writer);
    nt_writer_flush_aligned_with(&injector->writer, block->offset + block->size);
    nt_decoder_replace(file, block, injector->blocks.length);
    return &injector->blocks;
}

void nt_injector_forget_stacks(nt_injector *injector)
{
    empty_pool(injector);
    injector->stacks_before_pool = 0;
    injector->stack_bytes = 0;
}

void nt_injector_free(nt_injector *injector)
{
    nt_buf_free(&injector->blocks);
    nt_writer_free(&injector->writer);
    nt_map_free(&injector->type_ids);
    nt_map_free(&injector->sequences);
    nt_pool_free(&injector->stacks);
    *injector = (nt_injector){0};
}
