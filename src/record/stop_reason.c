#include "stop_reason.h"

const nt_stop_reason_info nt_stop_reasons[NT_STOP_REASON_COUNT] = {
    [NT_STOP_SIGNAL] = {"signal", "a signal", .acts_late = true, .is_by_hand = true},
    [NT_STOP_NEWLINE] = {"newline", "a newline", .terminates = true},
    [NT_STOP_DURATION] = {"duration", "the duration is over", .terminates = true,
                          .acts_late = true},
    [NT_STOP_HANG] = {"hang", "a hang", .terminates = true, .acts_late = true},
    [NT_STOP_PARENT_EXIT] = {"parent-exit", "the process that started ntrace has gone",
                             .terminates = true, .acts_late = true},
    [NT_STOP_KILLED] = {"killed", "ntrace was killed", .terminates = true, .acts_late = true},
    [NT_STOP_STOPPING_EVENT] = {"trace-event", "the stopping event", .terminates = true},
    [NT_STOP_EXCEPTION] = {"trace-event", "an exception"},
    [NT_STOP_GC_PAUSE] = {"trace-event", "a long GC pause"},
    [NT_STOP_REQUEST] = {"trace-event", "a slow request"},
    [NT_STOP_CPU] = {"cpu", "high use of the CPU"},
    [NT_STOP_MEMORY] = {"memory", "high use of memory"},
    [NT_STOP_FILE] = {"stop-file", "the stop file", .is_by_hand = true},
    [NT_STOP_NAMED_EVENT] = {"named-event", "the named event", .is_by_hand = true},
    [NT_STOP_COMMAND] = {"command", "`ntrace stop`", .is_by_hand = true},
    [NT_STOP_MAX_SIZE] = {"max-size", "the size limit is reached"},
    [NT_STOP_DISK] = {"disk", "the disk is nearly full, or has failed"},
    [NT_STOP_EXIT] = {"exit", "the target has ended"},
};
