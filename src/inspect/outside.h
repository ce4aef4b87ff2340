/*
 * The part of the wait graph that the kernel knows: sockets, pipes, files and other processes.
 * Each function returns a node, with all that it waits for in turn, or NT_NO_NODE. Asked twice
 * about one thing, they give the same node. Calls block.
 */
#ifndef NT_INSPECT_OUTSIDE_H
#define NT_INSPECT_OUTSIDE_H

#include "ntrace/inspect/inspection.h"
#include "threads.h"

typedef struct nt_outside nt_outside;

/* For one look. It adds to `inspection`, and reads nothing until it is asked. */
nt_outside *nt_outside_new(uv_pid_t pid, nt_inspection *inspection);
void nt_outside_free(nt_outside *outside);

/* What the thread's system call waits for. */
uint32_t nt_outside_of_thread(nt_outside *outside, const nt_thread_view *thread);

/* A read or a write on one of the process's descriptors; on a socket, an accept or connect too. */
uint32_t nt_outside_of_descriptor(nt_outside *outside, int descriptor, bool is_write);

/* The exit of a child, by the id that the process knows it by. */
uint32_t nt_outside_of_child(nt_outside *outside, uint64_t child);

#endif
