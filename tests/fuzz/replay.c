/* Stands in for libFuzzer in ordinary builds: runs a target on each file of a folder. */
#include <stdio.h>
#include <string.h>

#include "fuzz.h"
#include "ntrace/os/file.h"

int main(int argc, char **argv)
{
    nt_strings names = {0};

    REQUIRE(argc == 2 && nt_folder_list(argv[1], &names) == 0 && names.count);
    for (size_t i = 0; i < names.count; i++) {
        char *path = nt_path_join(argv[1], names.items[i]);
        nt_buf input = {0};
        uint8_t *exact; /* without the buffer's slack, so that a sanitizer sees an overrun */

        fprintf(stderr, "%s\n", path);
        REQUIRE(nt_file_load(path, SIZE_MAX, &input) == 0);
        exact = memcpy(nt_alloc(input.length, 1), nt_buf_text(&input), input.length);
        LLVMFuzzerTestOneInput(exact, input.length);
        free(exact);
        nt_buf_free(&input);
        free(path);
    }
    nt_strings_free(&names);
    return 0;
}
