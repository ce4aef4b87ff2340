/*
 * The locks, events and other objects on which a thread can block. Each reader finds its object
 * among the words that the thread's calls hold, and returns its node, or NT_NO_NODE.
 */
#ifndef NT_INSPECT_LOCKS_H
#define NT_INSPECT_LOCKS_H

#include "look.h"

/* Starts as {look}. The maps are filled when first needed. */
typedef struct {
    nt_look *look;
    const nt_seen_thread *thread;
    size_t first, last; /* its calls that belong to the thing that it waits on */

    nt_map lock_users;  /* the Lock behind a monitor, to the object whose monitor it is */
    nt_map witnessed;   /* a private part of an object, to that object */
    nt_map type_starts; /* a type whose static constructor runs, to the node + 1 of that thread */
} nt_blocked;

typedef uint32_t nt_wait_reader(nt_blocked *self);

nt_wait_reader nt_read_monitor, nt_read_lock, nt_read_read_write_lock, nt_read_old_read_write_lock,
    nt_read_semaphore, nt_read_slim_event, nt_read_countdown, nt_read_wait_handle, nt_read_child,
    nt_read_socket_call, nt_read_sqlite;

#endif
