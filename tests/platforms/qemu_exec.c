/* Linked into ntrace as its execv(), since qemu-user cannot exec a foreign program by itself. */
#include <stdlib.h>
#include <unistd.h>

int exec_through_qemu(const char *path, char *const argv[]);

int exec_through_qemu(const char *path, char *const argv[])
{
    char *words[256] = {getenv("NTRACE_TEST_QEMU"), (char *)path};

    for (size_t i = 1; argv[i] && i + 2 < sizeof(words) / sizeof(*words); i++)
        words[i + 1] = argv[i];
    return execvp(words[0], words);
}
