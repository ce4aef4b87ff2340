/* A program that NativeAOT has compiled. Only its ELF symbols name its methods. Calls block. */
#ifndef NT_NATIVE_AOT_H
#define NT_NATIVE_AOT_H

#include <uv.h>

#include "ntrace/base/buf.h"

/* It owns its texts. {0} is no program. */
typedef struct {
    uint64_t start, size;  /* of its managed code, in its process */
    char *path, *build_id; /* the path is as that process sees it */
} nt_aot_program;

nt_aot_program nt_aot_program_of(uv_pid_t pid); /* {0} for any other kind of process */
void nt_aot_program_free(nt_aot_program *program);

/* Valid during the visit. A symbol has an underscore for each dot, and for much else. */
typedef void nt_aot_visitor(void *context, uint64_t start, uint32_t size, const char *symbol);

/*
 * Visits, once each, the methods at `addresses`, which must rise. `path` is the program or its
 * debug file. Returns false if that has no symbols of this very build for them.
 */
bool nt_aot_visit_methods(const nt_aot_program *program, const char *path,
                          const uint64_t *addresses, size_t count, nt_aot_visitor *visit,
                          void *context);

#endif
