/* The names that a seal gives to a NativeAOT program. */
#ifndef NT_NETTRACE_AOT_EVENTS_H
#define NT_NETTRACE_AOT_EVENTS_H

#include "ntrace/native/aot.h"
#include "ntrace/nettrace/decoder.h"

/*
 * NativeAOT has no rundown. This gives `consumer` the events that one would have for the methods at
 * `addresses`, which must rise, and for their modules. It blocks, and returns whether there were
 * any. `root` is as in nt_module.
 */
bool nt_aot_rundown(const nt_aot_program *program, const char *root, const uint64_t *addresses,
                    size_t count, const nt_consumer *consumer);

#endif
