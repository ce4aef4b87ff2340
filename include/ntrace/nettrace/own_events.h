/* The events of own_event_list.h as structs: nt_mark, nt_cpu_sample and so on. */
#ifndef NT_NETTRACE_OWN_EVENTS_H
#define NT_NETTRACE_OWN_EVENTS_H

#include "ntrace/nettrace/payload.h"

#define NT_FORMAT_VERSION 3 /* of docs/file-format.md; each of these events has it as its own */

#define NT_C_bool bool
#define NT_C_u32 uint32_t
#define NT_C_u64 uint64_t
#define NT_C_hex uint64_t
#define NT_C_tid uint64_t
#define NT_C_str const char *
#define NT_C_heap char *

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define EVENT(id, Name, KIND, name, fields) \
    typedef struct {                        \
        fields                              \
    } nt_##name;
#define FIELD(type, Name, member) NT_C_##type member;
#define FLAGS(bits) bits
#define BIT(mask, member) bool member;
NT_OWN_EVENTS(EVENT, FIELD, FLAGS, BIT)
#undef EVENT
#undef FIELD
#undef FLAGS
#undef BIT

/* One of them: {NT_EVENT_MARK, .mark = {"start"}}. No string may be NULL. */
typedef struct {
    nt_event_kind kind;
    union {
#define EVENT(id, Name, KIND, name, fields) nt_##name name;
        NT_OWN_EVENTS(EVENT, NT_SKIP, NT_SKIP, NT_SKIP)
#undef EVENT
    };
    bool is_short; /* the payload lacked a field, which was read as zero or empty */
} nt_own_event;
/* NOLINTEND(bugprone-macro-parentheses) */

void nt_buf_add_own_event(nt_buf *payload, const nt_own_event *own);

/* Its `str` members replace the content of `texts`, which may be NULL for a kind without any. */
nt_own_event nt_read_own_event(const nt_event *event, nt_buf *texts);

/* NT_EVENT_CPU_SAMPLE, which may also be one of `collect-linux`. */
nt_cpu_sample nt_read_cpu_sample(const nt_event *event);

/*
 * TraceEvent's thread time takes any event that looks like an EventSource's for a function, in
 * which its thread stays until its next event. It passes over an event that has no thread, and one
 * with the id of a manifest. So our events are stored without a thread, and have that in a field.
 * A CPU sample, whose stack needs a thread, has that id instead. The decoder undoes both.
 */
#define NT_THREADLESS UINT64_C(0xFFFFFFFF)
#define NT_MANIFEST_ID 0xFFFE

/* ProcessInfo is too, since the runtime repeats it whenever another session of ours ends. */
static inline bool nt_is_stored_threadless(nt_event_kind kind)
{
    return (nt_is_own_event(kind) && kind != NT_EVENT_CPU_SAMPLE) || kind == NT_EVENT_PROCESS_INFO;
}

/* The payload from the field of that name on; a failed cursor if it has none. */
nt_cursor nt_own_field(const nt_event *event, const char *name);

/* The thread that such an event is about. */
uint64_t nt_restored_thread(const nt_event *event);

#endif
