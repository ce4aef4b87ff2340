/* A trace, its names and a closing rundown, one after another with SEPARATOR between them. */
#include <string.h>

#include "fuzz.h"
#include "ntrace/nettrace/name_coverage.h"
#include "ntrace/nettrace/seal.h"

#define SEPARATOR "\n--\n"

static char *next_file(const char *suffix, const uint8_t **data, size_t *size)
{
    size_t length = 0, step = strlen(SEPARATOR);
    char *path;

    while (length < *size &&
           (*size - length < step || memcmp(*data + length, SEPARATOR, step) != 0))
        length++;
    path = fuzz_file(suffix, *data, length);
    length = NT_MIN(length + step, *size);
    *data += length;
    *size -= length;
    return path;
}

static void check_seal(const nt_seal_request *request, const nt_tally *before)
{
    nt_seal_request again = {request->output ? request->output : request->path};
    nt_seal_result result, second;
    nt_error error;

    if (nt_seal(request, &result, &error)) {
        REQUIRE(error.kind == NT_E_USAGE); /* gzipped, and in place */
        return;
    }
    REQUIRE(result.status != NT_TRUNCATED);
    REQUIRE(result.tally.events >= before->events);
    again.strict = request->strict;
    again.sidecars_of = "no such trace";
    REQUIRE(nt_seal(&again, &second, &error) == 0 && !second.changed);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *trace = next_file("", &data, &size);
    char *names = next_file(".names", &data, &size);
    char *closing = next_file(".closing", &data, &size);
    char *copy = fuzz_file(".copy", "", 0);
    nt_name_coverage before;
    nt_error error;

    if (nt_measure_name_coverage(trace, NULL, &before, &error) == 0) {
        check_seal(&(nt_seal_request){trace, copy, .closing_rundown = closing, .strict = true},
                   &before.reading.tally);
        check_seal(&(nt_seal_request){trace, .command_line = "app", .rundown_expected = true},
                   &before.reading.tally);
    }
    fuzz_discard(trace);
    fuzz_discard(names);
    fuzz_discard(closing);
    fuzz_discard(copy);
    return 0;
}
