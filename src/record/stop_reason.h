/* Why a recording stops, and what each reason means for a launched command. */
#ifndef NT_RECORD_STOP_REASON_H
#define NT_RECORD_STOP_REASON_H

#include <stdbool.h>

typedef enum {
    NT_STOP_NONE,
    NT_STOP_SIGNAL,
    NT_STOP_NEWLINE,
    NT_STOP_DURATION,
    NT_STOP_HANG,
    NT_STOP_PARENT_EXIT,
    NT_STOP_KILLED,
    NT_STOP_STOPPING_EVENT,
    NT_STOP_EXCEPTION,
    NT_STOP_GC_PAUSE,
    NT_STOP_REQUEST,
    NT_STOP_READY,
    NT_STOP_CPU,
    NT_STOP_MEMORY,
    NT_STOP_FILE,
    NT_STOP_NAMED_EVENT,
    NT_STOP_COMMAND,
    NT_STOP_MAX_SIZE,
    NT_STOP_DISK,
    NT_STOP_EXIT,
    NT_STOP_REASON_COUNT
} nt_stop_reason;

typedef struct {
    const char *key;   /* the summary's `stop_reason` */
    const char *words; /* for the user */
    bool terminates;   /* a launched command, unless --on-stop says otherwise */
    bool acts_late;    /* on the command, even after another reason has stopped the recording */
    bool is_by_hand;   /* someone chose that moment */
} nt_stop_reason_info;

extern const nt_stop_reason_info nt_stop_reasons[NT_STOP_REASON_COUNT];

#endif
