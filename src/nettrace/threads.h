/* What a trace has said of its threads: their sequence numbers, and version 6's tables. */
#ifndef NT_NETTRACE_THREADS_H
#define NT_NETTRACE_THREADS_H

#include "ntrace/base/cursor.h"
#include "ntrace/base/map.h"
#include "ntrace/nettrace/event.h"

/* What the labels of an event put in the place of its type's own. */
typedef struct {
    uint64_t keywords;
    uint8_t opcode, level, version;
    bool has_keywords, has_opcode, has_level, has_version;
    bool has_any;
} nt_overrides;

/* {0} knows none. A thread's `key` is its id, or in version 6 its index. */
typedef struct {
    nt_map sequences; /* key to the number of its last event */
    bool forgetful;   /* so a thread that is not in `sequences` may have had events */
    nt_map ids;       /* index to the system's id */
    uint64_t highest_index;
    uint32_t pid;     /* of the last thread that had one */
    nt_map owners;    /* index to its process's id, and in the high bits that one's space */
    nt_map processes; /* id to its number, from 1 */
    nt_map labels;    /* index of a list of labels to its number in `lists`, plus 1 */
    nt_pool lists;
} nt_threads;

/*
 * Notes that a thread's events up to number `passed` have gone by, and gives in `lost` how many of
 * them were not seen. Returns where that number is kept, until the next call.
 */
uint64_t *nt_threads_advance(nt_threads *threads, uint64_t key, uint32_t passed, uint32_t *lost);

/* Version 6's blocks. False if malformed, or with `strict` if a thread has an unknown detail. */
bool nt_threads_define(nt_threads *threads, nt_cursor block, bool strict);
bool nt_threads_define_labels(nt_threads *threads, nt_cursor block);

uint64_t nt_threads_id(const nt_threads *threads, uint64_t index);
void nt_threads_owner(const nt_threads *threads, uint64_t index, nt_event *event); /* its process */
nt_overrides nt_threads_label(const nt_threads *threads, uint64_t list, nt_event *event);

/* For a sequence point: lists of labels lapse, and with `threads_too` so does the rest. */
void nt_threads_lapse(nt_threads *threads, bool threads_too);

/* The entries of its largest table. */
size_t nt_threads_size(const nt_threads *threads);
void nt_threads_free(nt_threads *threads);

#endif
