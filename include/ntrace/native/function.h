/* A function that is not managed. It never changes, so any thread may read it. */
#ifndef NT_NATIVE_FUNCTION_H
#define NT_NATIVE_FUNCTION_H

#include "ntrace/base/alloc.h"

typedef struct {
    uint64_t start;
    uint32_t size;
    bool is_kernel;
    char *name;         /* "memcpy"; without a symbol, its place in the module: "0x1a2b0" */
    const char *module; /* "libc.so.6" */
} nt_native_function;

/* A function or a part of one, as Windows lists them. These are offsets from some base. */
typedef struct {
    uint32_t begin, end, unwind;
} nt_function_part;

/* Finds that for the JIT's code, which is in no image. */
typedef bool nt_part_finder(void *context, uint64_t address, uint64_t *base,
                            nt_function_part *part);

typedef struct {
    uint64_t address;
    const nt_native_function *function; /* NULL for managed code and the runtime's stubs */
} nt_code_frame;

#endif
