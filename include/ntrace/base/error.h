/*
 * Errors as values. A function that can fail returns 0, or fills an nt_error and returns -1. The
 * text is a sentence for the user: it names the cause and, where there is one, the next step.
 */
#ifndef NT_BASE_ERROR_H
#define NT_BASE_ERROR_H

#include "ntrace/base/buf.h"

enum {
    NT_EXIT_OK = 0,
    NT_EXIT_NO_SESSION = 1,
    NT_EXIT_TRACE = 2,
    NT_EXIT_USAGE = 3,
    NT_EXIT_CUT_SHORT = 124,
    NT_EXIT_CANNOT_RUN = 126,
    NT_EXIT_NOT_FOUND = 127,
    NT_EXIT_SIGNAL = 128
};

/* Each kind of error, and the exit code that it leads to. */
#define NT_ERROR_KINDS(X)                  \
    X(NT_E_USAGE, NT_EXIT_USAGE)           \
    X(NT_E_NOT_TRACE, NT_EXIT_USAGE)       \
    X(NT_E_LIMIT, NT_EXIT_USAGE)           \
    X(NT_E_DAMAGED, NT_EXIT_TRACE)         \
    X(NT_E_IO, NT_EXIT_TRACE)              \
    X(NT_E_NO_SESSION, NT_EXIT_NO_SESSION) \
    X(NT_E_NO_ROOM, NT_EXIT_NO_SESSION)    \
    X(NT_E_CANNOT_RUN, NT_EXIT_CANNOT_RUN) \
    X(NT_E_NO_COMMAND, NT_EXIT_NOT_FOUND)

typedef enum {
    NT_E_NONE,
#define NT_ERROR_KIND(name, exit_code) name,
    NT_ERROR_KINDS(NT_ERROR_KIND)
#undef NT_ERROR_KIND
} nt_error_kind;

typedef struct {
    nt_error_kind kind;
    char text[1024];
} nt_error;

/* Returns -1. An argument may be error->text itself, to add context to it. */
int nt_fail(nt_error *error, nt_error_kind kind, const char *format, ...) NT_PRINTF(3, 4);

int nt_error_exit_code(const nt_error *error);

#endif
