/* This process: its start-up, environment and terminal. */
#ifndef NT_OS_SELF_H
#define NT_OS_SELF_H

#include <time.h>
#include <uv.h>

#include "ntrace/base/text.h"

/*
 * The first call of main(). Gives the arguments as UTF-8, without the program's name. Afterwards
 * descriptors 0 to 2 are open and binary, and a broken pipe or a file size limit is an error from
 * write(), not a signal. None of this changes what a child inherits.
 */
void nt_self_init(int argc, char **argv, nt_strings *arguments);

/* A variable's value, which the caller frees; NULL when it is unset or empty. */
char *nt_getenv(const char *name);

/* The folder for temporary files, as a .NET runtime would choose it. The caller frees it. */
char *nt_temporary_folder(void);

/* This user's folder for sessions, the same in every shell. The caller frees it. */
char *nt_default_state_folder(void);

/* The columns of the terminal on descriptor 1 or 2; 0 unless it is one that takes ANSI codes. */
int nt_terminal_width(uv_file descriptor);
int nt_terminal_height(uv_file descriptor); /* its rows; 0 if unknown */

/* Whether that terminal belongs to another job of the shell just now. */
bool nt_in_background(uv_file descriptor);

/* Writes UTF-8 text to descriptor 1 or 2, unbuffered. Returns 0 or a libuv error. */
int nt_terminal_write(uv_file descriptor, const char *text, size_t length);

struct tm nt_local_time(time_t time);

#endif
