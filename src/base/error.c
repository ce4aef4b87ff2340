#include "ntrace/base/error.h"

#include <stdio.h>

int nt_fail(nt_error *error, nt_error_kind kind, const char *format, ...)
{
    nt_error fresh = {.kind = kind};
    va_list args;

    va_start(args, format);
    vsnprintf(fresh.text, sizeof(fresh.text), format, args);
    va_end(args);
    *error = fresh;
    return -1;
}

int nt_error_exit_code(const nt_error *error)
{
#define EXIT_CODE(name, exit_code) [name] = (exit_code),
    static const int codes[] = {NT_ERROR_KINDS(EXIT_CODE)};
#undef EXIT_CODE

    return codes[error->kind];
}
