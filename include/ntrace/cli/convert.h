/* Conversion, for `convert` and for `collect --format`. */
#ifndef NT_CLI_CONVERT_H
#define NT_CLI_CONVERT_H

/* For an NT_OPT_CHOICE, which then gives an nt_trace_format. */
#define NT_FORMAT_CHOICES "nettrace|speedscope|chromium|folded|pprof"

typedef enum {
    NT_FORMAT_NETTRACE = 1,
    NT_FORMAT_SPEEDSCOPE,
    NT_FORMAT_CHROMIUM,
    NT_FORMAT_FOLDED,
    NT_FORMAT_PPROF
} nt_trace_format;

/*
 * Converts a finished trace to a file beside it, named as dotnet-trace would, and says so or why
 * not. Does nothing for NT_FORMAT_NETTRACE or 0. Blocks, and returns an exit code.
 */
int nt_convert_beside(const char *trace, int format);

#endif
