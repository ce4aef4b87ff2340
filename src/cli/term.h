/*
 * What the user sees. Results go to stdout; messages and one live line go to stderr. A message is
 * one line, and control characters in its arguments are made visible.
 */
#ifndef NT_CLI_TERM_H
#define NT_CLI_TERM_H

#include <cjson/cJSON.h>

#include "ntrace/base/error.h"

/* Silences nt_say() and the live line. Warnings and errors still show. */
void nt_term_be_quiet(void);

/*
 * Takes what would be written to stderr. `undo` is what has to be written later to put the
 * terminal back as it was, or "".
 */
typedef void nt_term_sink(void *owner, const char *text, size_t length, const char *undo);
void nt_term_divert(nt_term_sink *sink, void *owner); /* NULL ends it */

void nt_say(const char *format, ...) NT_PRINTF(1, 2);
void nt_warn(const char *format, ...) NT_PRINTF(1, 2);

/* Whole lines that are safe for a terminal already, with no prefix, and even when quiet. */
void nt_say_as_is(const char *lines);

/* Prints the error, and returns its exit code. */
int nt_complain(const nt_error *error);
int nt_complain_with(int exit_code, const char *format, ...) NT_PRINTF(2, 3);

/* The live line: redrawn in place on a terminal, and never shown elsewhere. */
bool nt_live_shows(void);
void nt_live(const char *format, ...) NT_PRINTF(1, 2);
void nt_live_clear(void);

/* From now on it has the bottom row to itself, so that another program can write above it. */
void nt_live_pin(void);

/* Whether colour suits descriptor 1 or 2: it is a terminal, and NO_COLOR is not set. */
bool nt_term_has_colour(int descriptor);

/* Results. Nothing is escaped: pass text from a trace through nt_buf_add_printable() first. */
void nt_print(const char *format, ...) NT_PRINTF(1, 2);
void nt_print_json(const cJSON *json);

/* The exit code to end with: `exit_code`, unless it is 0 and a result could not be written. */
int nt_term_finish(int exit_code);

#endif
