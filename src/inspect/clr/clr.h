/*
 * The runtime in another process: its memory, its types and its code. Nothing that is read there
 * is trusted, and all of it may change meanwhile. What cannot be read is 0, NULL or empty.
 */
#ifndef NT_INSPECT_CLR_H
#define NT_INSPECT_CLR_H

#include <uv.h>

#include "layout.h"
#include "ntrace/base/error.h"
#include "ntrace/native/function.h"
#include "ntrace/profile/frames.h"

enum {
    NT_OLDEST_CLR = 8,
    NT_NEWEST_CLR = 11
};

typedef struct nt_clr nt_clr;

/* Finds the runtime and checks its layouts against it. On any doubt it fails, and says why. */
nt_clr *nt_clr_open(uv_pid_t pid, nt_error *error);

/* The same. `may_be_early` says that it could also succeed once the runtime has started. */
nt_clr *nt_clr_try(uv_pid_t pid, bool *may_be_early, nt_error *error);
void nt_clr_close(nt_clr *clr); /* NULL is fine */

/* Call it before each look: memory that was read earlier is stale. */
void nt_clr_refresh(nt_clr *clr);
bool nt_clr_is_alive(nt_clr *clr);

unsigned nt_clr_major(const nt_clr *clr);      /* 8 to 11 */
const char *nt_clr_version(const nt_clr *clr); /* "10.0.12" */

bool nt_clr_is_on_windows(const nt_clr *clr);

const nt_clr_layout *nt_layout_of(const nt_clr *clr);
uint64_t nt_variable(nt_clr *clr, nt_clr_variable variable); /* its value */

/* An address in the runtime's table of globals for debuggers, whose order differs by build. */
uint64_t nt_listed_global(nt_clr *clr, unsigned slot);

/* The runtime's record of the thread after `record`, or of the first for 0. 0 after the last. */
uint64_t nt_next_thread(nt_clr *clr, uint64_t record);

/* From the system's id of each thread to its record. The caller frees it. */
nt_map nt_thread_records(nt_clr *clr);

/* Memory. Small reads come from a cache of bounded size. */

uint64_t nt_peek(nt_clr *clr, uint64_t address, size_t size); /* of 1, 2, 4 or 8 bytes */

static inline uint64_t nt_peek_word(nt_clr *clr, uint64_t address)
{
    return nt_peek(clr, address, sizeof(uint64_t));
}

/* Past the cache. Returns how many bytes from the start could be read. */
size_t nt_peek_bytes(nt_clr *clr, uint64_t address, void *bytes, size_t size);

/* Types. They last as long as the runtime's reader. */

typedef struct nt_type {
    uint64_t table;               /* its MethodTable */
    const struct nt_type *parent; /* NULL for Object */
    uint32_t base_size;           /* of an object, with its header */
    uint32_t element_size;        /* 0 unless it is an array, a string or free space */
    bool is_value, has_references;
} nt_type;

/* NULL unless a real MethodTable is there. The GC's free space has one too, without a name. */
const nt_type *nt_type_at(nt_clr *clr, uint64_t table);

/* NULL unless an object is at that address, which may be any word. */
const nt_type *nt_type_of(nt_clr *clr, uint64_t object);

/* Names are read when first asked for. "System.Threading.Tasks.Task`1", "Shop.Cart+<Pay>d__4" */
const char *nt_type_definition(nt_clr *clr, const nt_type *type);

/* As C# has it, without namespaces: "Dictionary<String, Cart.Line[]>" */
const char *nt_type_label(nt_clr *clr, const nt_type *type);

/* Appends "System.Collections.Generic.List`1[System.__Canon]". */
void nt_buf_add_runtime_type(nt_buf *out, nt_clr *clr, const nt_type *type);

nt_origin nt_origin_of_type(nt_clr *clr, const nt_type *type);

/* Of a generic type, counted from 0. */
const nt_type *nt_type_argument(nt_clr *clr, const nt_type *type, size_t index);

/* A loaded type of System.Private.CoreLib that is not generic, by its definition's name. */
const nt_type *nt_core_type(nt_clr *clr, const char *definition);

typedef struct {
    const char *name;
    uint32_t offset; /* from the start of a value, or from the word after an object's table */
    uint8_t size;    /* of a number or a reference; 0 for a struct */
    bool is_reference;
} nt_clr_field;

/* The instance fields of a type, with those that it inherits. Its own come first. */
const nt_clr_field *nt_type_fields(nt_clr *clr, const nt_type *type, size_t *count);
const nt_clr_field *nt_type_field(nt_clr *clr, const nt_type *type, const char *name);

typedef struct {
    const char *name;
    const nt_type *owner;
} nt_static_field;

/* Sets the owner of those that a heap snapshot lists, in its order, unless that is in doubt. */
void nt_find_static_owners(nt_clr *clr, nt_static_field *fields, size_t count);

/* Code. Each of these adds to `frames`, with the source line if there is one, or is NT_NO_FRAME. */

/* A return address counts as part of the call before it. */
uint32_t nt_frame_of_code(nt_clr *clr, nt_frames *frames, uint64_t address, bool is_return);

/* The methods that were inlined there, the innermost first. Returns how many. */
size_t nt_frames_inlined_in(nt_clr *clr, nt_frames *frames, uint64_t address, bool is_return,
                            uint32_t room[NT_DEEPEST_INLINING]);

/* With all the lines of its method, for code that has no line of its own. */
uint32_t nt_frame_around_code(nt_clr *clr, nt_frames *frames, uint64_t address);

/* Likewise for a MethodDesc. */
uint32_t nt_frame_of_handle(nt_clr *clr, nt_frames *frames, uint64_t method);

/* The MoveNext of a state machine, at the await that `state` stands for; without a line if none. */
uint32_t nt_frame_of_await(nt_clr *clr, nt_frames *frames, const nt_type *machine, int32_t state);

/*
 * Visits the name of each field that a method loads, and of each method that it calls, in order.
 * That is the MoveNext of `machine`, or without one the method at `address`.
 */
void nt_visit_members_used(nt_clr *clr, const nt_type *machine, uint64_t address,
                           void (*visit)(void *context, const char *name), void *context);

/* Whether a method's code is there. The stubs that the runtime makes, some from IL, are none. */
bool nt_is_method_code(nt_clr *clr, uint64_t address);

/* Its context is the nt_clr. */
nt_part_finder nt_find_jitted_part;

/* The type that the method at `address` belongs to; the shared form, if it is generic. */
const nt_type *nt_type_of_code(nt_clr *clr, uint64_t address);

#endif
