/* Conversion, for `convert` and for `collect --format`. */
#ifndef NT_CLI_CONVERT_H
#define NT_CLI_CONVERT_H

#include "ntrace/base/error.h"

/* For an NT_OPT_CHOICE, which then gives one of the formats below. */
#define NT_FORMAT_CHOICES "nettrace|speedscope|chromium|folded|pprof"

enum {
    NT_FORMAT_NETTRACE = 1,
    NT_FORMAT_SPEEDSCOPE,
    NT_FORMAT_CHROMIUM,
    NT_FORMAT_FOLDED,
    NT_FORMAT_PPROF
};

const char *nt_format_extension(int format);

/*
 * Converts a finished trace to a file beside it, named as dotnet-trace would; `format` is not
 * NT_FORMAT_NETTRACE. Prints nothing, and may run on any thread. The caller frees `output`.
 */
int nt_convert_beside(const char *trace, int format, char **output, nt_error *error);

#endif
