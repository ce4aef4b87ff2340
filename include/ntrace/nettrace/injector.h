/*
 * Encodes events that did not come in a runtime's stream, as blocks that can stand between any two
 * of that stream's. The stream must be of version 4.
 *
 * Their types and stacks get ids far above the runtime's. Their size is always a multiple of 4, so
 * the padding of the runtime's later blocks stays right.
 */
#ifndef NT_NETTRACE_INJECTOR_H
#define NT_NETTRACE_INJECTOR_H

#include "ntrace/base/map.h"
#include "ntrace/nettrace/writer.h"

/* One for each file. Starts as {0}; others only read `stack_bytes`. */
typedef struct {
    uint64_t stack_bytes; /* of the stacks that a reader must remember until a sequence point */
    nt_buf blocks;
    nt_writer writer;
    uint64_t offset; /* in the file, of the first of `blocks` */
    uint32_t pointer_size;
    nt_map type_ids;  /* by the address of the nt_known_event */
    nt_map sequences; /* by capture thread */
    nt_pool stacks;   /* the latest ones, so that a repeated stack is written once */
    uint64_t pooled_bytes;
    uint32_t stacks_before_pool;
} nt_injector;

/* Begins a batch of events that is to follow what `file` has counted. */
void nt_injector_begin(nt_injector *injector, const nt_tally *file);

/*
 * Adds an event to the batch; its `type` field is not used. Each capture thread's events must come
 * in the order of time, and that thread must be none of the runtime's.
 */
void nt_injector_add(nt_injector *injector, const nt_known_event *type, const nt_event *event);

/* Ends the batch. Its blocks, if any, are borrowed until the next batch begins. */
const nt_buf *nt_injector_end(nt_injector *injector);

/*
 * Returns what is to take the place of the runtime's block of events that `file` has just decoded:
 * the same events, but stored as nt_record_store_as() says.
 */
const nt_buf *nt_injector_rewrite(nt_injector *injector, nt_decoder *file, const nt_block *block);

/* Call this whenever the file gets a sequence point, after which no stack id is valid. */
void nt_injector_forget_stacks(nt_injector *injector);

void nt_injector_free(nt_injector *injector); /* it is then ready for another file */

#endif
