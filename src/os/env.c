#include "ntrace/os/self.h"

char *nt_getenv(const char *name)
{
    size_t size = 256;
    char *value = NULL;
    int result;

    do {
        value = nt_realloc(value, size, 1);
        result = uv_os_getenv(name, value, &size);
    } while (result == UV_ENOBUFS);
    if (!result && *value)
        return value;
    free(value);
    return NULL;
}
