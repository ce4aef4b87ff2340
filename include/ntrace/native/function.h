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

typedef struct {
    uint64_t address;
    const nt_native_function *function; /* NULL for managed code and the runtime's stubs */
} nt_code_frame;

#endif
