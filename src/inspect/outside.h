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

/* On Windows. `kind` is that of a socket's node. */
uint32_t nt_outside_of_socket(nt_outside *outside, int descriptor, nt_node_kind kind);
uint32_t nt_outside_of_named_pipe(nt_outside *outside, int descriptor, nt_node_kind kind);

/* Likewise. A descriptor is a pipe to a child's standard `stream`: 0, 1 or 2. */
void nt_outside_add_pipe(nt_outside *outside, int descriptor, uv_pid_t child, int stream);

/* What a thread can wait on by a handle, on Windows. */
nt_waitable nt_outside_waitable(const nt_outside *outside, int descriptor);

/* The exit of a child, by the id that the process knows it by. */
uint32_t nt_outside_of_child(nt_outside *outside, uint64_t child);

#endif
