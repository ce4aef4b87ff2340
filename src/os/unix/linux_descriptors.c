/* Descriptors on Linux, from /proc. */
#include "ntrace/os/descriptors.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "linux_process.h"

/* The kernel's struct statx, since a C library may lack it. */
typedef struct {
    uint32_t before[7];
    uint16_t mode, padding;
    uint64_t inode, between[12];
    uint32_t major, minor;
    uint64_t after[14];
} file_facts;

enum {
    FROM_CACHE = 0x4000,
    TYPE_AND_INODE = 0x101
};

/* The process may hang on a file server that is down, and stat() would join it there. */
static void identify(int folder, const char *name, nt_descriptor *found)
{
    file_facts facts = {0};
    struct stat status;

    if (syscall(SYS_statx, folder, name, FROM_CACHE, TYPE_AND_INODE, &facts) == 0)
        status = (struct stat){.st_mode = facts.mode,
                               .st_dev = makedev(facts.major, facts.minor),
                               .st_ino = facts.inode};
    else if (fstatat(folder, name, &status, 0) != 0)
        return;
    found->kind = S_ISFIFO(status.st_mode) ? NT_OPEN_PIPE : NT_OPEN_FILE;
    found->device = status.st_dev;
    found->inode = status.st_ino;
}

/* `name` is a link to a path, or such as "socket:[1234]". Its own mode tells how it was opened. */
static nt_descriptor follow(int folder, const char *name, unsigned kinds, nt_buf *path)
{
    nt_descriptor found = {0};
    char target[PATH_MAX];
    ssize_t length = readlinkat(folder, name, target, sizeof(target) - 1);
    struct stat link;

    target[NT_MAX(length, 0)] = '\0';
    if (*target == '/' && kinds != NT_OPEN_SOCKET) {
        identify(folder, name, &found);
        if (path)
            nt_buf_add_valid_utf8(path, target, (size_t)length);
    } else if (nt_skip_prefix(target, "socket:") || nt_skip_prefix(target, "pipe:")) {
        found.kind = *target == 's' ? NT_OPEN_SOCKET : NT_OPEN_PIPE;
        found.inode = nt_number_after(target, "[");
    }
    if (found.kind & kinds & NT_OPEN_PIPE && !fstatat(folder, name, &link, AT_SYMLINK_NOFOLLOW)) {
        found.may_read = link.st_mode & S_IRUSR;
        found.may_write = link.st_mode & S_IWUSR;
    }
    return found;
}

bool nt_list_descriptors(uv_pid_t pid, unsigned kinds, nt_descriptor **list, size_t *count)
{
    char path[64];
    size_t capacity = 0;
    DIR *folder;

    *list = NULL;
    *count = 0;
    snprintf(path, sizeof(path), "/proc/%d/fd", pid);
    folder = opendir(path);
    if (!folder)
        return false;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        nt_descriptor found = follow(dirfd(folder), entry->d_name, kinds, NULL);

        found.number = (int)strtol(entry->d_name, NULL, 10);
        if (found.kind & kinds)
            NT_APPEND(*list, *count, capacity, found);
    }
    closedir(folder);
    return true;
}

nt_descriptor nt_descriptor_of(uv_pid_t pid, int number, nt_buf *path)
{
    char link[64];
    nt_descriptor found;

    snprintf(link, sizeof(link), "/proc/%d/fd/%d", pid, number);
    found = follow(AT_FDCWD, link, UINT_MAX, path);
    found.number = number;
    return found;
}

nt_descriptor nt_descriptor_at(uv_pid_t pid, int folder, const char *name, nt_buf *path)
{
    char *start = *name == '/' ? nt_format("/proc/%d/root", pid)
                  : folder < 0 ? nt_format("/proc/%d/cwd", pid)
                               : nt_format("/proc/%d/fd/%d", pid, folder);
    char *whole = nt_format("%s/%s", start, name);
    nt_descriptor found = {-1};

    if (*name != '/') {
        follow(AT_FDCWD, start, UINT_MAX, path);
        nt_buf_puts(path, nt_has_suffix(nt_buf_text(path), "/") ? "" : "/");
    }
    nt_buf_add_valid_utf8(path, name, strlen(name));
    identify(AT_FDCWD, whole, &found);
    free(whole);
    free(start);
    return found;
}

/* "1: POSIX  ADVISORY  WRITE 1234 fe:00:5678 100 EOF" */
static bool is_in_the_way(const char *line, const nt_lock_request *request, bool is_own)
{
    char kind[8], type[8], first[24], last[24];
    bool is_whole, is_of_process;

    if (sscanf(line, "%*s %7s %*s %7s %*s %*s %23s %23s", kind, type, first, last) != 4)
        return false;
    is_whole = strcmp(kind, "FLOCK") == 0;
    is_of_process = strcmp(kind, "POSIX") == 0;
    if (request->kind == NT_LOCK_WHOLE ? !is_whole : !is_of_process && strcmp(kind, "OFDLCK") != 0)
        return false;
    if (is_own && is_of_process && request->kind == NT_LOCK_OF_PROCESS)
        return false;
    return (request->is_exclusive || strcmp(type, "WRITE") == 0) &&
           strtoull(first, NULL, 10) < request->end &&
           (strcmp(last, "EOF") == 0 || strtoull(last, NULL, 10) >= request->start);
}

/* /proc/locks would name the process that took a lock, which may have passed it on and gone. */
bool nt_descriptor_blocks(uv_pid_t pid, int number, const nt_lock_request *request,
                          uv_pid_t requester)
{
    static const char label[] = "\nlock:";
    char *name = nt_format("fdinfo/%d", number);
    nt_buf text = {0};
    bool blocks = false;

    nt_proc_load(pid, name, &text);
    for (const char *at = nt_buf_text(&text); !blocks && (at = strstr(at, label)) != NULL;) {
        at += strlen(label);
        blocks = is_in_the_way(at, request, pid == requester);
    }
    nt_buf_free(&text);
    free(name);
    return blocks;
}
