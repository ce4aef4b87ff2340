#include "ntrace/inspect/guide.h"

#include "clr/clr.h"

enum {
    MOST_TRIES = 8
};

/* The runtime is opened for the first address of the JIT's, by when it has started. */
typedef struct {
    uv_pid_t pid;
    nt_clr *clr;
    unsigned tries;
} guide;

static void *open_guide(uv_pid_t pid)
{
    guide *self = nt_alloc(1, sizeof(*self));

    self->pid = pid;
    return self;
}

static bool find_part(void *context, uint64_t address, uint64_t *base, nt_function_part *part)
{
    guide *self = context;
    bool may_be_early;
    nt_error ignored;

    if (!self->clr && self->tries < MOST_TRIES) {
        self->clr = nt_clr_try(self->pid, &may_be_early, &ignored);
        self->tries = may_be_early ? self->tries + 1 : MOST_TRIES;
    }
    return self->clr && nt_find_jitted_part(self->clr, address, base, part);
}

static void close_guide(void *context)
{
    guide *self = context;

    nt_clr_close(self->clr);
    free(self);
}

const nt_code_guide nt_runtime_guide = {open_guide, find_part, close_guide};
