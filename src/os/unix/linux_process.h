/* What the linux_*.c files read about a process from /proc. */
#ifndef NT_OS_LINUX_PROCESS_H
#define NT_OS_LINUX_PROCESS_H

#include "ntrace/os/process.h"

/* Fields of /proc/PID/stat, numbered as in proc(5). */
enum {
    NT_STAT_PARENT = 4,
    NT_STAT_FLAGS = 9,
    NT_STAT_USER_TICKS = 14,
    NT_STAT_KERNEL_TICKS = 15,
    NT_STAT_THREADS = 20,
    NT_STAT_START_TICKS = 22,
    NT_STAT_STACK_START = 28,
    NT_STAT_EXIT_STATUS = 52,
    NT_STAT_FIELDS
};

/* Loads /proc/PID/NAME. Returns 0 or a libuv error. */
int nt_proc_load(uv_pid_t pid, const char *name, nt_buf *content);

/* For a file of /proc that fits in one, and a caller that must not allocate. */
typedef struct {
    char text[4096];
} nt_page;

/* Both return the page's text, which is "" on failure. The first reads from the file's start. */
char *nt_page_read(int file, nt_page *page);
char *nt_page_load(int folder, uint64_t id, const char *name, nt_page *page);

/* Opens ID/NAME in a `folder` such as /proc, or /proc/PID/task. Below 0 on failure. */
int nt_proc_open(int folder, uint64_t id, const char *name);

/* The number that follows `label` in the text of such a file; 0 if that is absent. */
uint64_t nt_number_after(const char *text, const char *label);

/* Returns the process's state, or 0 if it is not there. */
char nt_proc_stat(uv_pid_t pid, uint64_t fields[NT_STAT_FIELDS]);
char nt_parse_stat(const char *text, uint64_t fields[NT_STAT_FIELDS]);

/* The name of the tracer that takes CPU samples. Its stops are so brief that they count as none. */
#define NT_SAMPLER_NAME "nt-sampler"

/* Whether a thread has a tracer other than that, of this ntrace or another. It does not allocate.
 */
bool nt_has_other_tracer(uv_pid_t thread);

/* Its id in each PID namespace, from ours inwards. Returns how many there are: 1 or more. */
#define NT_MOST_NAMESPACES 33
size_t nt_proc_ids(uv_pid_t pid, uint64_t ids[NT_MOST_NAMESPACES]);

/*
 * The folders of a process's control group and of those above it, the nearest first, in the
 * hierarchy at `mount`. `groups` is the text of /proc/PID/cgroup, where `label` precedes the
 * group's path; without that label, the result is `mount` alone. The caller frees it.
 */
nt_strings nt_cgroup_folders(const char *groups, const char *label, const char *mount);

#endif
