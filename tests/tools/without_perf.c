/*
 * without_perf [--nor-ptrace | --only-ptrace] COMMAND...: runs it with perf_event_open() refused,
 * as Docker's default profile does. The options refuse ptrace() too, or in its place.
 */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    const char *option = argc > 2 && argv[1][0] == '-' ? *++argv : "";
    unsigned first = strcmp(option, "--only-ptrace") == 0 ? SYS_ptrace : SYS_perf_event_open;
    unsigned second = *option ? SYS_ptrace : SYS_perf_event_open;
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, first, 1, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, second, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {sizeof(filter) / sizeof(*filter), filter};

    if (*option) /* LeakSanitizer needs ptrace() */
        setenv("LSAN_OPTIONS", "detect_leaks=0", 1);
    if (argc > 1 && prctl(PR_SET_NO_NEW_PRIVS, 1UL, 0UL, 0UL, 0UL) == 0 &&
        prctl(PR_SET_SECCOMP, (unsigned long)SECCOMP_MODE_FILTER, &program) == 0)
        execvp(argv[1], argv + 1);
    perror("without_perf");
    return 127;
}
