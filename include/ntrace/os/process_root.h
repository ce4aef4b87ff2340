/*
 * The files of a process that has other mounts than ours, as in a container on Linux. They stay
 * within reach after it has gone, until the hold is released.
 */
#ifndef NT_OS_PROCESS_ROOT_H
#define NT_OS_PROCESS_ROOT_H

#include <uv.h>

/* {0} for a process that sees the files that we do, or whose files cannot be reached. */
typedef struct {
    char *path; /* stands for its root folder, in this process only */
    uv_file folder, mounts;
} nt_process_root;

nt_process_root nt_process_root_hold(uv_pid_t pid);

/* May block, since the last hold unmounts. Leaves {0}. */
void nt_process_root_release(nt_process_root *root);

#endif
