/* The methods that the JIT has inlined at an address, which it notes under DOTNET_RichDebugInfo. */
#ifndef NT_INSPECT_CLR_INLINED_H
#define NT_INSPECT_CLR_INLINED_H

#include "reader.h"

/* A run of code that came from one statement of an inlined method, or may have its result. */
typedef struct {
    uint64_t start;
    uint32_t size;
    size_t depth;
    struct nt_inlined_call {
        nt_method method;
        nt_source_lines lines;
    } calls[NT_DEEPEST_INLINING + 1]; /* the compiled method first */
} nt_inlined_run;

/*
 * False if nothing was inlined there, or only the framework into itself. `tree` begins as {0}, and
 * saves work while the addresses stay in one body.
 */
bool nt_find_inlined(nt_clr *clr, nt_inline_tree *tree, uint64_t address, nt_inlined_run *run);
void nt_inline_tree_free(nt_inline_tree *tree);

/*
 * A dynamic method has no inline tree unless another variable is set. But if it calls just one of
 * the application's methods, as the invoker of a route does, this finds that.
 */
bool nt_find_invoked(nt_clr *clr, const nt_clr_code *code, nt_method *target);

#endif
