/* Preloaded into ntrace under qemu-user, which cannot exec a foreign program by itself. */
#include <stdlib.h>
#include <unistd.h>

int execv(const char *path, char *const argv[])
{
    char *words[256] = {getenv("NTRACE_TEST_QEMU"), (char *)path};

    for (size_t i = 1; argv[i] && i + 2 < sizeof(words) / sizeof(*words); i++)
        words[i + 1] = argv[i];
    unsetenv("LD_PRELOAD");
    return execvp(words[0], words);
}
