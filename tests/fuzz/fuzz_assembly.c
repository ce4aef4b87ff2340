/* Any bytes as an assembly that a trace names. */
#include <string.h>

#include "fuzz.h"
#include "ntrace/metadata/assembly.h"

static void on_type(void *context, const char *type)
{
    (void)context;
    REQUIRE(strlen(type) < 4096);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *path = fuzz_file(".dll", data, size);

    nt_assembly_types(path, on_type, NULL);
    fuzz_discard(path);
    return 0;
}
