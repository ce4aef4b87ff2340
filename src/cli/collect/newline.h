/* Watches stdin for the newline that stops a trace. */
#ifndef NT_CLI_NEWLINE_H
#define NT_CLI_NEWLINE_H

#include <stdbool.h>
#include <uv.h>

typedef struct nt_newline nt_newline;
typedef void nt_newline_cb(void *owner, bool stops);

/*
 * Reads up to the line that stops, and not a byte further. With `only_empty`, a line with text on
 * it is reported as one that does not. Returns NULL if no thread can be started.
 */
nt_newline *nt_newline_watch(uv_loop_t *loop, bool only_empty, nt_newline_cb *callback,
                             void *owner);
void nt_newline_free(nt_newline *watch); /* takes NULL */

#endif
