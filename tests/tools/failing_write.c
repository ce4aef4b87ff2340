/*
 * Preloaded into ntrace to make the Nth write to a trace or a sidecar fail. FAIL_WRITE is "N" for
 * that write alone, or "N+" for all from it on. The file FAIL_WRITE_PROOF shows that N was reached.
 * With FAIL_WRITE_EXTENSION, only the writes to such a file count towards N. With
 * FAIL_WRITE_ONLY_SEALS, only those at a given offset, which is how a seal writes, count or fail.
 * FAIL_WRITE_QUOTA names a file: while that exists, all writes in its folder exceed a quota.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* How much of the write to let through before it fails; all of it if it is not to fail. */
static size_t allowance(int file, size_t length)
{
    static atomic_long count;
    const char *plan = getenv("FAIL_WRITE"), *proof = getenv("FAIL_WRITE_PROOF");
    const char *extension = getenv("FAIL_WRITE_EXTENSION"), *quota = getenv("FAIL_WRITE_QUOTA");
    char link[64], path[4096] = {0}, *rest;
    long chosen;

    snprintf(link, sizeof(link), "/proc/self/fd/%d", file);
    if (readlink(link, path, sizeof(path) - 1) < 0)
        return length;
    if (quota && !access(quota, F_OK) &&
        !strncmp(path, quota, (size_t)(strrchr(quota, '/') - quota)))
        return 0;
    if (!plan || !proof || !strstr(path, ".nettrace"))
        return length;
    chosen = strtol(plan, &rest, 10);
    if ((!extension || strcmp(strrchr(path, '.'), extension) == 0) && ++count == chosen) {
        close(creat(proof, 0600));
        return length / 2;
    }
    return count >= chosen && *rest == '+' ? 0 : length;
}

static ssize_t outcome(long written, size_t length, size_t allowed)
{
    if (allowed == length)
        return written;
    errno = getenv("FAIL_WRITE_QUOTA") ? EDQUOT : EIO;
    return -1;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
ssize_t write(int file, const void *bytes, size_t length)
{
    size_t allowed = getenv("FAIL_WRITE_ONLY_SEALS") ? length : allowance(file, length);

    return outcome(syscall(SYS_write, file, bytes, allowed), length, allowed);
}

ssize_t pwrite64(int file, const void *bytes, size_t length, off64_t offset)
{
    size_t allowed = allowance(file, length);

    return outcome(syscall(SYS_pwrite64, file, bytes, allowed, offset), length, allowed);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
