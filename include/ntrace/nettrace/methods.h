/*
 * Which method was at an address. Names mostly come at the end of a trace, so: add every event,
 * call nt_methods_index(), and only then look up.
 */
#ifndef NT_NETTRACE_METHODS_H
#define NT_NETTRACE_METHODS_H

#include "ntrace/nettrace/annotations.h"
#include "ntrace/nettrace/inlining.h"

#define NT_NEVER UINT64_MAX
#define NT_NAMED_BY_TRACE 1U

typedef enum {
    NT_CODE_MANAGED,
    NT_CODE_NATIVE,
    NT_CODE_KERNEL
} nt_code_kind;

/*
 * One body of code. A method that was compiled again has several, with equal names. A native or
 * kernel function has only a `module` ("libc.so.6") and a `name` ("memcpy"). If it has no symbol,
 * its name is its place in the module ("0x1a2b0").
 */
typedef struct {
    uint64_t start;
    uint32_t size;
    uint32_t token, flags;
    uint64_t id, module_id;
    uint64_t loaded, unloaded; /* timestamps; 0 and NT_NEVER if not known */
    /* Never NULL; equal texts are equal pointers. */
    const char *module;    /* "System.Private.CoreLib", from the file's name; "" if not known */
    const char *type;      /* "System.Threading.Thread" */
    const char *name;      /* "Sleep" */
    const char *signature; /* "void  (int32)" */
    nt_code_kind kind;
    bool size_is_guess; /* precompiled code of which only the entry point is known */
    uint8_t named_by;   /* the sources that name it in a way that TraceEvent also takes */
} nt_method;

/* Adds the payload of a rundown's event for it. */
void nt_buf_add_method(nt_buf *payload, const nt_method *method);

typedef struct nt_methods nt_methods;

nt_methods *nt_methods_new(void);
void nt_methods_free(nt_methods *methods); /* NULL is fine */

static inline bool nt_methods_want(const nt_event *event)
{
    nt_event_kind kind = event->type->kind;

    return kind >= NT_EVENT_METHOD_LOAD || kind == NT_EVENT_METHOD_LIFETIME ||
           kind == NT_EVENT_NATIVE_SYMBOL || nt_is_annotation(kind) || nt_tells_of_inlining(kind);
}

/* Takes events in any order, and ignores those that it does not want. */
void nt_methods_add(nt_methods *methods, const nt_event *event);

/* Likewise, where `source` is the bit for `named_by` instead of NT_NAMED_BY_TRACE. */
void nt_methods_add_from(nt_methods *methods, const nt_event *event, unsigned source);

void nt_methods_index(nt_methods *methods); /* once */

/*
 * After indexing: looks in the assemblies on this machine for the types of the `wanted` methods
 * (one flag for each) that have no module. A type that just one of them defines gives it.
 */
void nt_methods_find_modules(nt_methods *methods, const bool *wanted);

/* All of them, by address. What nt_methods_find() returns points into this array. */
const nt_method *nt_methods_all(const nt_methods *methods, size_t *count);

/* The method that a stack frame was in at `timestamp`, or NULL. */
const nt_method *nt_methods_find(const nt_methods *methods, uint64_t address, uint64_t timestamp);

/* Whether the answer for this address depends on the time, because code there was unloaded. */
bool nt_methods_vary(const nt_methods *methods, uint64_t address);
bool nt_methods_any_varies(const nt_methods *methods); /* at any address */

/* Whether other code has, at any time, been at one of the addresses of this one of them. */
bool nt_methods_overlap(const nt_methods *methods, const nt_method *method);

/*
 * Whose a module is, as its seal found. Failing that, one that was built elsewhere than `entry`,
 * the program's own module or NULL, is a package. NT_ORIGIN_NONE if the trace does not tell.
 */
nt_origin nt_methods_owner(const nt_methods *methods, const char *module, const char *entry);

/* The source lines and tests that the trace tells of. */
const nt_annotations *nt_methods_annotations(const nt_methods *methods);
const nt_inlining *nt_methods_inlining(const nt_methods *methods);

#endif
