/*
 * What stacks are made of. A frame is a location: a function, and perhaps a file and a line. Frames
 * and functions are each numbered from 0. All the compiled bodies of one method are one function.
 */
#ifndef NT_PROFILE_FRAMES_H
#define NT_PROFILE_FRAMES_H

#include "ntrace/base/map.h"
#include "ntrace/dotnet/names.h"
#include "ntrace/dotnet/tables.h"
#include "ntrace/nettrace/methods.h"

/* The table owns the texts. */
typedef struct {
    const char *name;   /* as dotnet-trace has it: "App!Shop.Cart.Add(int32)" */
    const char *brief;  /* "Cart.Add"; a package's is "Markdig!Markdown.ToHtml" */
    const char *module; /* "App"; "" for a placeholder */
    nt_origin origin;
    nt_code_kind code;
    unsigned roles;   /* NT_ROLE_* */
    const char *test; /* "CartTests.Pays" for a test or its state machine, else NULL */
    bool is_inlined;  /* in some or all of the stacks that have it */
} nt_function;

typedef struct {
    uint32_t function;
    nt_source_lines source; /* the table owns the name of the file */
    bool is_inlined;        /* only if the table `tells_inlined_apart` */
} nt_frame;

/* {0} is empty. The arrays move as they grow, and the texts do not. */
typedef struct {
    nt_frame *items;
    size_t count, capacity;
    nt_function *functions;
    size_t function_count, function_capacity;
    nt_pool locations, names, texts;
    bool is_service;          /* they are of a generic host, which waits until it is told to stop */
    bool tells_inlined_apart; /* otherwise a line is one frame, however it was compiled */
} nt_frames;

#define NT_NO_FRAME UINT32_MAX
#define NT_UNNAMED "?!?"
#define NT_CUT_STACK "[stack cut at 100 frames]"
#define NT_RESUMED "[resumed after an await]"
#define NT_INLINED " [inlined]"
#define NT_INVOKER_OF " for " /* between a generated method and the one that it calls */
#define NT_EMPTY_STACK "[no managed frames]"

/* The runtime keeps this many of a stack's innermost frames. */
enum {
    NT_RUNTIME_DEPTH = 100
};

/* Each returns the number of a frame, which it adds if it is new. They copy the texts. */
uint32_t nt_frame_add(nt_frames *frames, const nt_function *function);
uint32_t nt_frame_of_method(nt_frames *frames, const nt_method *method,
                            nt_origin told); /* of its module */
uint32_t nt_frame_placeholder(nt_frames *frames, const char *name);
uint32_t nt_frame_copy(nt_frames *frames, const nt_frames *other, uint32_t frame);
uint32_t nt_frame_with_lines(nt_frames *frames, uint32_t frame, nt_source_lines lines);
uint32_t nt_frame_as_inlined(nt_frames *frames, uint32_t frame); /* it marks the function too */

/* A line can have a sure frame and an approximate one. A sum over both is the latter's. */
uint32_t nt_frame_of_whole_line(const nt_frames *frames, uint32_t frame);

/* Notes that the frame's function is a body of this test. */
void nt_frame_mark_test(nt_frames *frames, uint32_t frame, const nt_test_body *test);

char *nt_test_name(const nt_test_body *test); /* "CartTests.Pays"; the caller frees it */

/*
 * "Cart.cs:11", "Cart.cs:11-12" for one of those lines, "Cart.cs:~11" if it is approximate, or NULL
 * if it is unknown. The caller frees it.
 */
char *nt_frame_place(const nt_frame *frame);

static inline const nt_function *nt_function_of(const nt_frames *frames, uint32_t frame)
{
    return &frames->functions[frames->items[frame].function];
}

/* What follows a function's name in a report. */
static inline const char *nt_inlined_mark(const nt_function *function)
{
    return function->is_inlined ? NT_INLINED : "";
}

static inline bool nt_is_managed(const nt_function *function)
{
    return function->code == NT_CODE_MANAGED && function->origin != NT_ORIGIN_NONE;
}

static inline bool nt_is_application(const nt_frames *frames, uint32_t frame)
{
    return nt_function_of(frames, frame)->origin == NT_ORIGIN_APPLICATION;
}

static inline bool nt_has_role(const nt_frames *frames, uint32_t frame, unsigned roles)
{
    return nt_function_of(frames, frame)->roles & roles;
}

unsigned nt_roles_of_function(const nt_function *function); /* by its other fields */
bool nt_is_state_machine(const nt_function *function);

void nt_frames_free(nt_frames *frames);

/* A stack: frame numbers, innermost first. It borrows them. */
typedef struct {
    const uint32_t *frames;
    size_t depth;
} nt_calls;

/*
 * The place of the call that tells a reader most: the application's innermost, or failing that the
 * outermost generated one, a package's innermost, and so on. The depth must be above 0.
 */
size_t nt_telling_call(const nt_frames *frames, nt_calls calls);

#define NT_NO_CALL SIZE_MAX

/*
 * Looks among the framework's innermost calls for those that have one of the `roles`. Returns the
 * place of the outermost, which is the one that other code made, or NT_NO_CALL.
 */
size_t nt_find_wait(const nt_frames *frames, nt_calls calls, unsigned roles);

/*
 * Whether a wait holds up none of the application's work: the stack has none of its code, it
 * only waits for an async Main, or a service's Main or background loop only sleeps there.
 */
bool nt_is_idle(const nt_frames *frames, nt_calls calls);

/*
 * A task that ends resumes its waiters at once, so async methods that have finished stay on the
 * stack, above a call with NT_ROLE_RESUMES. nt_own_calls() cuts a stack there.
 */
nt_calls nt_own_calls(const nt_frames *frames, nt_calls calls);

/* A table of stacks is a pool. These add a stack to one and get it back by its number. */
static inline uint32_t nt_calls_intern(nt_pool *stacks, nt_calls calls)
{
    return nt_intern(stacks, calls.frames, calls.depth * sizeof(*calls.frames));
}

static inline nt_calls nt_calls_in(const nt_pool *stacks, uint32_t number)
{
    const nt_interned *stack = &stacks->items[number];

    return (nt_calls){(const void *)stack->bytes, stack->length / sizeof(uint32_t)};
}

#endif
