/*
 * Local sockets on Unix and named pipes on Windows, beneath os/conn.h. libuv's own bind and
 * connect cut long paths silently, cannot cancel a wait, and leave access wide open.
 */
#ifndef NT_OS_PIPE_H
#define NT_OS_PIPE_H

#include <uv.h>

#include "ntrace/base/units.h"

typedef enum {
    NT_ACCESS_OWNER,
    NT_ACCESS_DEFAULT, /* the umask decides; on Windows, the owner */
    /*
     * For a job's port. A descendant that changed its user would wait for ever if it could not
     * connect, so on Unix anyone can, and the listener must check each peer. On Windows, the owner.
     */
    NT_ACCESS_JOB
} nt_access;

typedef struct {
    uv_pid_t pid; /* as this process sees it; 0 when unknown */
    bool same_user;
} nt_peer;

#define NT_PIPE_WATCH_PERIOD NT_SECOND

typedef struct nt_pipe_server nt_pipe_server;

/* The callee owns `file`. It is UV_EMFILE, every few milliseconds, while descriptors are short. */
typedef void nt_pipe_accept_cb(void *owner, uv_file file);

/*
 * Replaces a socket that nobody listens on. UV_EADDRINUSE if somebody does, UV_EEXIST if the path
 * is another kind of file. A socket that is deleted, as when a job empties TMPDIR, is put back
 * within NT_PIPE_WATCH_PERIOD. Closing removes it.
 */
int nt_pipe_listen(uv_loop_t *loop, const char *address, nt_access access,
                   nt_pipe_accept_cb *accepted, void *owner, nt_pipe_server **server);
void nt_pipe_server_close(nt_pipe_server *server);
void nt_pipe_server_rest(nt_pipe_server *server); /* accepts nobody for a few milliseconds */

/* Never waits. A descriptor for uv_pipe_open(), or a libuv error: UV_EAGAIN means busy. */
uv_file nt_pipe_connect(const char *address);

bool nt_pipe_has_listener(const char *address);
void nt_pipe_remove(const char *address); /* what a dead listener left behind */
nt_peer nt_pipe_peer(const uv_pipe_t *pipe);

/* A new, unguessable address, in `folder` where addresses are paths. The caller frees it. */
char *nt_pipe_make_address(const char *folder);

/* Whether a process of any user could get to that address, through the folders on the way. */
bool nt_pipe_is_in_reach_of_all(const char *address);

/* The address that a user means by `text`, as a runtime wants it. The caller frees it. */
char *nt_pipe_normal_address(const char *text);

/* The longest address, in bytes, that a runtime can connect to. */
size_t nt_pipe_longest_address(void);

#endif
