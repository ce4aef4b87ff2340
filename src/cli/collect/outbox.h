/* Writes to stderr from a thread, so that a reader that has stalled holds nothing else up. */
#ifndef NT_CLI_OUTBOX_H
#define NT_CLI_OUTBOX_H

#include <stddef.h>

/* Text is dropped while a megabyte waits. If no thread can be had, it is written at once. */
void nt_outbox_add(const char *text, size_t length);

/* Waits until all is written, or until the reader has taken nothing for two seconds. */
void nt_outbox_flush(void);

#endif
