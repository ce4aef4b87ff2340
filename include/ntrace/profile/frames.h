/* The names of stack frames, numbered from 0. All the bodies of one method share a number. */
#ifndef NT_PROFILE_FRAMES_H
#define NT_PROFILE_FRAMES_H

#include "ntrace/base/buf.h"
#include "ntrace/base/map.h"
#include "ntrace/nettrace/methods.h"

/* From the frames that tell a reader least to those that tell most. */
typedef enum {
    NT_FRAME_PLACEHOLDER, /* no method: an address without a name, or a cut */
    NT_FRAME_CORE,        /* System.Private.CoreLib */
    NT_FRAME_FRAMEWORK,
    NT_FRAME_OWN
} nt_frame_kind;

/* Its texts last as long as the table. */
typedef struct {
    const char *name;   /* as dotnet-trace has it: "App!Shop.Cart.Add(int32)" */
    const char *brief;  /* "Cart.Add" */
    const char *module; /* "App"; "" for a placeholder */
    nt_frame_kind kind;
    bool is_poll; /* where the runtime parks a running thread so that it can be sampled */
} nt_frame;

/* {0} is empty. `items` moves as it grows. */
typedef struct {
    nt_frame *items;
    size_t count, capacity;
    nt_methods *methods; /* owned; set and indexed by the caller before any look-up */
    nt_pool names, briefs;
    nt_map by_body;
} nt_frames;

#define NT_NO_FRAME UINT32_MAX
#define NT_UNNAMED "?!?"
#define NT_CUT_STACK "[stack cut at 100 frames]"
#define NT_EMPTY_STACK "[no managed frames]"
#define NT_STATE_MACHINE " (MoveNext)" /* ends the brief name of an async method or an iterator */

/* The runtime keeps this many of a stack's innermost frames. */
enum {
    NT_RUNTIME_DEPTH = 100
};

uint32_t nt_frame_at(nt_frames *frames, uint64_t address, uint64_t timestamp);
uint32_t nt_frame_placeholder(nt_frames *frames, const char *name);
bool nt_frames_vary(const nt_frames *frames); /* whether any address changed hands */
void nt_frames_free(nt_frames *frames);

/* Frame numbers, innermost first. It borrows them. */
typedef struct {
    const uint32_t *frames;
    size_t depth;
} nt_calls;

/* The place of the innermost frame of the most telling kind. The depth must be above 0. */
size_t nt_telling_call(const nt_frames *frames, nt_calls calls);

static inline nt_calls nt_calls_in(const nt_pool *stacks, uint32_t number)
{
    const nt_interned *stack = &stacks->items[number];

    return (nt_calls){(const void *)stack->bytes, stack->length / sizeof(uint32_t)};
}

#endif
