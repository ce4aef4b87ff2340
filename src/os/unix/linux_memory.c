/* Another process's memory on Linux. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include "linux_process.h"
#include "ntrace/os/file.h"
#include "ntrace/os/process_memory.h"

enum {
    PTRACE_CAPABILITY = 19
};

struct nt_process_memory {
    uv_pid_t pid;
    int file; /* /proc/PID/mem, which stays with the memory that it was opened on */
};

static uint64_t yama_scope(void)
{
    nt_buf text = {0};
    uint64_t scope;

    nt_file_load("/proc/sys/kernel/yama/ptrace_scope", 64, &text);
    scope = nt_number_after(nt_buf_text(&text), "");
    nt_buf_free(&text);
    return scope;
}

static uint64_t capabilities(uv_pid_t pid, const char *label)
{
    nt_buf status = {0};
    const char *at = nt_proc_load(pid, "status", &status) ? NULL : strstr(status.data, label);
    uint64_t set = at ? strtoull(at + strlen(label), NULL, 16) : 0;

    nt_buf_free(&status);
    return set;
}

/* Follows the kernel's own checks. `path` belongs to root if the process is not dumpable. */
static const char *why_denied(uv_pid_t pid, const char *path)
{
    uint64_t ours = capabilities(getpid(), "\nCapEff:"), scope = yama_scope();
    char *folder = nt_path_folder(path);
    struct stat process, file;
    bool is_known = stat(folder, &process) == 0 && stat(path, &file) == 0;

    free(folder);
    if (scope >= 3)
        return "kernel.yama.ptrace_scope is 3, which forbids that to everyone until a restart";
    if (is_known && !(ours >> PTRACE_CAPABILITY & 1)) {
        if (geteuid() == 0)
            return "ntrace runs as root but lacks CAP_SYS_PTRACE, as in a container. Start the "
                   "container with --cap-add=SYS_PTRACE";
        if (process.st_uid != geteuid())
            return "it is another user's. Run ntrace as that user, or with sudo";
        if (file.st_uid != geteuid() || capabilities(pid, "\nCapPrm:") & ~ours)
            return "it is not dumpable, as when it has changed its user or its program has "
                   "capabilities. Run ntrace with sudo";
        if (scope)
            return "Yama (kernel.yama.ptrace_scope) forbids that. Run ntrace with sudo, or allow "
                   "it with `sudo sysctl kernel.yama.ptrace_scope=0`";
    }
    return "the system forbids that. Run ntrace in the same container as the process, or as root "
           "outside any, and check the policy of AppArmor or SELinux";
}

nt_process_memory *nt_process_memory_open(uv_pid_t pid, nt_error *error)
{
    nt_process_memory *memory;
    const char *why;
    char path[64];
    int file, code;

    snprintf(path, sizeof(path), "/proc/%d/mem", pid);
    file = open(path, O_RDONLY | O_CLOEXEC);
    code = errno;
    if (file >= 0 && sizeof(void *) == 8) {
        memory = nt_alloc(1, sizeof(*memory));
        *memory = (nt_process_memory){pid, file};
        return memory;
    }
    nt_file_close(file);
    if (sizeof(void *) != 8)
        why = "that needs a 64-bit system";
    else if (nt_process_state_of(pid) == NT_PROCESS_GONE)
        why = "it is not running";
    else if (code == ENOENT)
        why = "/proc does not show it. Run ntrace as the same user, with /proc mounted";
    else
        why = code == EACCES || code == EPERM ? why_denied(pid, path) : uv_strerror(-code);
    nt_fail(error, NT_E_NO_SESSION, "cannot read the memory of process %d: %s", pid, why);
    return NULL;
}

void nt_process_memory_close(nt_process_memory *memory)
{
    if (memory)
        close(memory->file);
    free(memory);
}

bool nt_process_memory_is_current(nt_process_memory *memory)
{
    char byte;

    return pread(memory->file, &byte, 1, 0) != 0; /* an error, while there is memory */
}

/*
 * process_vm_readv() is the faster, and unlike the file it leaves alone what is only reserved. But
 * it goes by the id, so the file must then vouch for it.
 */
size_t nt_process_memory_read(nt_process_memory *memory, uint64_t address, void *bytes, size_t size)
{
    struct iovec ours = {bytes, size};
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    struct iovec theirs = {(void *)(uintptr_t)address, size};
    ssize_t got;

    if (address > INT64_MAX)
        return 0;
    got = process_vm_readv(memory->pid, &ours, 1, &theirs, 1, 0);
    if (got < 0 && errno != EFAULT) /* a seccomp filter may refuse the call */
        got = pread(memory->file, bytes, size, (off_t)address);
    else if (got > 0 && !nt_process_memory_is_current(memory))
        got = 0;
    return (size_t)NT_MAX(got, 0);
}

bool nt_code_outlives_process(void)
{
    return true;
}
