/* What the files of this folder share. linux_*.c and darwin_*.c each give the second half. */
#ifndef NT_OS_UNIX_H
#define NT_OS_UNIX_H

#include <signal.h>
#include <sys/resource.h>
#include <sys/un.h>

#include "../native.h"
#include "ntrace/os/pipe.h"
#include "ntrace/os/process.h"

#define NT_LONGEST_SOCKET_PATH (sizeof(((struct sockaddr_un *)NULL)->sun_path) - 1)

/* Blocks every signal in this thread, and returns the mask to put back. */
sigset_t nt_block_signals(void);

/* Between fork and exec: drops pending signals and handlers, and leaves ignored ones ignored. */
void nt_reset_signals(void);

/* execvp() for a command, and execv() for ntrace itself. */
typedef int nt_exec_fn(const char *program, char *const *argv);

/*
 * Runs `argv` as a child, which first calls `prepare` with every signal blocked. Returns its pid,
 * or the libuv error of the fork or the exec.
 */
pid_t nt_spawn(nt_exec_fn *exec, char *const *argv, void (*prepare)(const void *context),
               const void *context);

int nt_add_own_executable(nt_strings *argv);      /* returns 0 or a libuv error */
int nt_exit_code(int status);                     /* from wait(); 128 + N after signal N */
uint64_t nt_cpu_time(const struct rusage *usage); /* user and system, in nanoseconds */

/* Sets close-on-exec, and returns `file`; for a failed call's -1, the libuv error. */
uv_file nt_own_descriptor(int file);

/* The descriptors above 2 that survive an exec. The caller frees the array. */
size_t nt_list_inheritable(int **descriptors);

/* The value of one of these NAME=VALUE, which the caller frees; or NULL. Frees the list. */
char *nt_take_variable(nt_strings variables, const char *name);

/*
 * Where a runtime with that TMPDIR (or NULL), id and start time listens, in its own view of the
 * file system. The caller frees it.
 */
char *nt_runtime_socket_path(const char *temporary, uint64_t pid, uint64_t key);

/* Takes ownership of `path`, and hands on a socket's. Returns 0, UV_EACCES or UV_ENOENT. */
int nt_try_socket(char *path, char **address);

/* The same for the newest file in `folder` whose name starts so. */
int nt_try_newest_socket(const char *folder, const char *prefix, char **address);

nt_peer nt_socket_peer(int socket);

/* Makes orphaned descendants children of this process. False if the platform cannot. */
bool nt_adopt_orphans(void);

/* A short path that leads into the open `folder`; NULL if there is no such thing. */
char *nt_path_through(int folder);

#endif
