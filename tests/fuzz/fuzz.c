#include "fuzz.h"

#include <stdio.h>

#include "ntrace/os/file.h"
#include "ntrace/os/self.h"

void fuzz_fail(const char *file, int line, const char *condition)
{
    fprintf(stderr, "%s:%d: not true: %s\n", file, line, condition);
    abort();
}

char *fuzz_file(const char *suffix, const void *bytes, size_t length)
{
    char *folder = nt_temporary_folder();
    char *name = nt_format("ntrace-fuzz-%d%s", (int)uv_os_getpid(), suffix);
    char *path = nt_path_join(folder, name);

    REQUIRE(nt_file_replace(path, bytes, length) == 0);
    free(folder);
    free(name);
    return path;
}

void fuzz_discard(char *path)
{
    nt_file_remove(path);
    free(path);
}
