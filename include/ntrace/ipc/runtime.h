/*
 * One .NET runtime, and the queue of commands for it. Each command takes a connection of its own,
 * which is either dialled or has come in through a port. They go out in order, one at a time, each
 * in the newest version that the runtime knows.
 */
#ifndef NT_IPC_RUNTIME_H
#define NT_IPC_RUNTIME_H

#include "ntrace/ipc/wire.h"
#include "ntrace/os/conn.h"

typedef struct nt_runtime nt_runtime;
typedef struct nt_request nt_request;

typedef struct {
    bool ok;
    int unanswered;    /* a libuv error if no valid reply came, else 0 */
    uint32_t code;     /* the runtime's, if it refused */
    nt_cursor payload; /* valid during the callback */
    nt_conn *stream;   /* of a session that started; the callee's */
    uint64_t sent_at;  /* uv_hrtime() */
} nt_reply;

/* Never runs inside nt_runtime_ask(). The request is gone by then. */
typedef void nt_reply_cb(void *owner, const nt_reply *reply);

/* With no `address` it waits for nt_runtime_offer(). The caller holds the first reference. */
nt_runtime *nt_runtime_new(uv_loop_t *loop, const char *address);
nt_runtime *nt_runtime_hold(nt_runtime *runtime);
void nt_runtime_drop(nt_runtime *runtime); /* the last one cancels what is queued; takes NULL */

uv_loop_t *nt_runtime_loop(const nt_runtime *runtime);

/* Some 32-bit ARM runtimes die of SIGBUS on the second version of the collect command. */
void nt_runtime_note_arm32(nt_runtime *runtime);

/* What `ask` points to must outlive the request. `replied` may be NULL. */
nt_request *nt_runtime_ask(nt_runtime *runtime, const nt_ask *ask, nt_reply_cb *replied,
                           void *owner);

/* Lets a runtime that waits at start-up go on, once what is queued is done. */
void nt_runtime_resume(nt_runtime *runtime);

/* Whether it has been seen to be past the wait at its start. */
bool nt_runtime_is_running(const nt_runtime *runtime);
void nt_runtime_note_running(nt_runtime *runtime);

/* Withdraws a request, or hangs up on one that was sent. Takes NULL. */
void nt_request_cancel(nt_request *request);

bool nt_runtime_is_busy(const nt_runtime *runtime);

/*
 * A runtime serves one command at a time, so the progress of a long one, such as a rundown, is
 * progress for all that wait behind it. The time is from uv_hrtime(), and 0 before any progress.
 */
void nt_runtime_note_progress(nt_runtime *runtime);
uint64_t nt_runtime_last_progress(const nt_runtime *runtime);

/* Why a reply is not ok, to follow "process 12 ". The caller frees it. */
char *nt_reply_explain(const nt_reply *reply);

/* The rest is for ports. Hands over a connection for the next command. */
void nt_runtime_offer(nt_runtime *runtime, nt_conn *conn);

/* Whether it has a connection, idle or in use. `lonely` is called when it loses the last. */
bool nt_runtime_is_connected(const nt_runtime *runtime);
void nt_runtime_on_lonely(nt_runtime *runtime, void (*lonely)(void *owner), void *owner);

/* Closes the idle connection, which the runtime will make again. False if there was none. */
bool nt_runtime_evict(nt_runtime *runtime);

/* No connection will come: fails what is queued, and whatever is asked later. */
void nt_runtime_lose(nt_runtime *runtime);

#endif
