/*
 * The files, pipes and sockets that another process has open. Linux tells of all, and Windows of
 * a few; there a descriptor is the number of a handle. Calls block.
 */
#ifndef NT_OS_DESCRIPTORS_H
#define NT_OS_DESCRIPTORS_H

#include <uv.h>

#include "ntrace/base/buf.h"

typedef enum {
    NT_OPEN_OTHER = 0,
    NT_OPEN_FILE = 1, /* a terminal or another device too */
    NT_OPEN_PIPE = 2, /* a FIFO too */
    NT_OPEN_SOCKET = 4
} nt_open_kind;

typedef struct {
    int number;
    nt_open_kind kind;
    uint64_t device, inode;   /* the device is 0 for a socket, or a pipe without a name */
    bool may_read, may_write; /* told of pipes only */
} nt_descriptor;

/* Of those `kinds`. The caller frees the array, even if the process cannot be read: then false. */
bool nt_list_descriptors(uv_pid_t pid, unsigned kinds, nt_descriptor **list, size_t *count);

typedef struct {
    int of[3]; /* standard input, output and error; below 0 if not known */
} nt_standard_descriptors;

nt_standard_descriptors nt_standard_descriptors_of(uv_pid_t pid);

/* Appends its path, if it has one, as the process sees it. `path` may be NULL. */
nt_descriptor nt_descriptor_of(uv_pid_t pid, int number, nt_buf *path);

/* Likewise for what it would get by opening `name`. A `folder` below 0 is its current one. */
nt_descriptor nt_descriptor_at(uv_pid_t pid, int folder, const char *name, nt_buf *path);

typedef enum {
    NT_LOCK_WHOLE,     /* flock() */
    NT_LOCK_OF_FILE,   /* a range, which an open file holds */
    NT_LOCK_OF_PROCESS /* a range, which never stands in the way of its own process */
} nt_file_lock_kind;

typedef struct {
    nt_file_lock_kind kind;
    bool is_exclusive;
    uint64_t start, end;
} nt_lock_request;

/* Whether a lock that is held through the descriptor is in the way of a process's request. */
bool nt_descriptor_blocks(uv_pid_t pid, int number, const nt_lock_request *request,
                          uv_pid_t requester);

/* Only Windows has these. */

/* Of one for overlapped use, since any other may block the call. NULL if it is not known. */
char *nt_name_of_pipe(uv_pid_t pid, int number);

/* Each is 0 unless the handle is of that kind. */
typedef struct {
    uv_pid_t process;
    uint64_t holder; /* the thread that has a mutex; Wine does not tell */
} nt_waitable;

nt_waitable nt_waitable_of(uv_pid_t pid, int number);

#endif
