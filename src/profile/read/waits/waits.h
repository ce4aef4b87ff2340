/* What other collectors may ask those of locks and of awaits. */
#ifndef NT_PROFILE_READ_WAITS_WAITS_H
#define NT_PROFILE_READ_WAITS_WAITS_H

#include "../collector.h"

typedef struct {
    bool is_open; /* it never ended; if not, the rest is 0 */
    uint64_t since;
    uint64_t owner; /* the id of the thread that holds the lock; 0 if it is not known */
    uint32_t stack; /* a kept one */
} nt_open_wait;

/* For a collector that is closing: the thread's wait for a lock. */
nt_open_wait nt_lock_wait_of(const nt_pass *pass, uint64_t thread);

/* The task that the thread waits for without an await, or 0. */
uint32_t nt_task_blocking(const nt_pass *pass, uint64_t thread, uint64_t *since);

/*
 * Who awaits whom. A suspended method is on no thread's stack, so its callers are known only from
 * their own awaits. A chain is an await's place in the code, and the chain that awaits its method.
 */
#define NT_NO_CHAIN UINT32_MAX

typedef struct {
    uint32_t chain;    /* NT_NO_CHAIN if there is none */
    uint64_t activity; /* in which it began */
    bool was_outer;    /* the method that it waited for had awaits of its own */
} nt_ended_await;

/* The await that the latest transition has ended. */
nt_ended_await nt_await_just_ended(const nt_pass *pass);

/* The chain of an open await of `task`, or NT_NO_CHAIN. */
uint32_t nt_chain_awaiting(const nt_pass *pass, uint32_t task);

/* After a pass: the longest chain of an await that is pending in that activity, or NT_NO_CHAIN. */
uint32_t nt_chain_pending_in(const nt_pass *pass, uint64_t activity);

/* Names a chain as a stack. The result lasts until the next call. */
nt_calls nt_name_chain(const nt_pass *pass, uint32_t chain);

#endif
