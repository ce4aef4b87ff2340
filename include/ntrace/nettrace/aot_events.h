/* The payload of ntrace's event AotProgram, and the names that a seal gives to such a program. */
#ifndef NT_NETTRACE_AOT_EVENTS_H
#define NT_NETTRACE_AOT_EVENTS_H

#include "ntrace/native/aot.h"
#include "ntrace/nettrace/decoder.h"

nt_aot_program nt_read_aot_program(const nt_event *event); /* NT_EVENT_AOT_PROGRAM */
void nt_buf_add_aot_program(nt_buf *payload, const nt_aot_program *program);

/*
 * NativeAOT has no rundown. This gives `consumer` the events that one would have for the methods at
 * `addresses`, which must rise, and for their modules. It blocks, and returns whether there were
 * any. `root` is as in nt_module.
 */
bool nt_aot_rundown(const nt_aot_program *program, const char *root, const uint64_t *addresses,
                    size_t count, const nt_consumer *consumer);

#endif
