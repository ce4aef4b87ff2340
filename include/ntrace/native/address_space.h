/*
 * The code of another process: where it lies, what it is called and how to unwind it. Calls may
 * block, and address spaces that share their libraries belong to one thread.
 */
#ifndef NT_NATIVE_ADDRESS_SPACE_H
#define NT_NATIVE_ADDRESS_SPACE_H

#include "ntrace/base/list.h"
#include "ntrace/native/function.h"
#include "ntrace/os/perf.h"

typedef struct nt_address_space nt_address_space;

/* Told of each function that a frame has had, when other code takes its place. May be NULL. */
typedef void nt_unload_visitor(void *context, const nt_native_function *function);

/* `libraries` is a list, empty at first, through which processes share what is read of files. */
nt_address_space *nt_address_space_new(uv_pid_t pid, nt_list *libraries,
                                       nt_unload_visitor *unloaded, void *context);
void nt_address_space_free(nt_address_space *space); /* and all its functions; NULL is fine */

/* On Windows. Without one, the JIT's code is unwound by following its instructions. */
void nt_address_space_find_parts(nt_address_space *space, nt_part_finder *find, void *context);

/* Takes in one new mapping, or all that the process has now. */
void nt_address_space_map(nt_address_space *space, const nt_mapping *mapping);
void nt_address_space_survey(nt_address_space *space);

/* How often unwinding has met an address in no known mapping, which may be a sign of a new one. */
uint64_t nt_address_space_misses(const nt_address_space *space);

#define NT_DEEPEST_STACK 1024

typedef struct {
    nt_code_frame frames[NT_DEEPEST_STACK]; /* innermost first */
    size_t depth;
    bool is_cut; /* it does not reach the thread's root */
} nt_code_stack;

/* The frames of a thread in user mode. */
void nt_unwind(nt_address_space *space, const nt_thread_context *state, nt_code_stack *stack);

typedef struct {
    nt_code_frame code;
    uint64_t sp; /* its part of the stack runs from here to the next frame's */
    uint64_t registers[NT_REGISTER_COUNT]; /* those that calls preserve; 0 where not known */
} nt_stack_frame;

#define NT_DEEPEST_FULL_STACK 100000

/* It is large, but only the part that a stack fills takes up memory. */
typedef struct {
    nt_stack_frame frames[NT_DEEPEST_FULL_STACK];
    size_t depth;
    bool is_cut;
} nt_full_stack;

/*
 * Likewise, with each frame's registers. It needs only the stack pointer and the program counter;
 * the others may be 0. Without the link register, arm64 lacks the caller of a function that has no
 * frame.
 */
void nt_unwind_fully(nt_address_space *space, const nt_thread_context *state, nt_full_stack *stack);

bool nt_is_in_c_library(const nt_native_function *function); /* NULL is not */

#endif
