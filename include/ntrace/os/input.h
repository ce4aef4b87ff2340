/* Standard input, read without changing the mode that it shares with other processes. */
#ifndef NT_OS_INPUT_H
#define NT_OS_INPUT_H

typedef enum {
    NT_STDIN_OTHER, /* a file, a device or nothing */
    NT_STDIN_TERMINAL,
    NT_STDIN_PIPE
} nt_stdin_kind;

nt_stdin_kind nt_kind_of_stdin(void);

/*
 * Blocks for one byte, and takes no more; -1 at the end of input. Meant for a thread of its own,
 * which need not end before the process does. A background job waits for the foreground.
 */
int nt_input_read_byte(void);

/* A terminal's settings, such as echo, for when a program that changed them is killed. */
typedef struct nt_input_mode nt_input_mode;

nt_input_mode *nt_input_mode_save(void); /* NULL if stdin is no terminal; the caller frees it */
void nt_input_mode_restore(const nt_input_mode *mode); /* takes NULL */

#endif
