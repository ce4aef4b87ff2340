/*
 * The events with which `dotnet-trace collect-linux` tells of processes and their code. Each
 * function takes an event of the kind that its comment names. The caller frees the texts.
 */
#ifndef NT_NETTRACE_UNIVERSAL_H
#define NT_NETTRACE_UNIVERSAL_H

#include "ntrace/nettrace/event.h"

char *nt_read_universal_name(const nt_event *event); /* NT_EVENT_UNIVERSAL_PROCESS */

/* NT_EVENT_UNIVERSAL_MAPPING: returns the file's path. The `id` is unique in the trace. */
char *nt_read_universal_mapping(const nt_event *event, uint64_t *id);

/* NT_EVENT_UNIVERSAL_SYMBOL. Its texts lie in `buffer`. Its size is 0 if the event is damaged. */
typedef struct {
    uint64_t mapping, start;
    uint32_t size;
    bool is_kernel;
    const char *assembly; /* NULL unless it is a managed method */
    const char *type, *name, *arguments;
    char *buffer;
} nt_universal_symbol;

nt_universal_symbol nt_read_universal_symbol(const nt_event *event);

#endif
