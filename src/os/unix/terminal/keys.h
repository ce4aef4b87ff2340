/* Follows what is typed at a terminal, to know what each key will mean to it. */
#ifndef NT_OS_KEYS_H
#define NT_OS_KEYS_H

#include <stdbool.h>
#include <termios.h>

#include "ntrace/base/buf.h"

typedef enum {
    NT_KEY_OTHER,
    NT_KEY_INTERRUPT, /* Ctrl-C */
    NT_KEY_QUIT,      /* Ctrl-\ */
    NT_KEY_SUSPEND,   /* Ctrl-Z */
    NT_KEY_LINE,      /* Enter, after some text */
    NT_KEY_EMPTY_LINE /* Enter, after at most white space */
} nt_key;

/* {0} is the start of a line. Free `line` with nt_buf_free(). */
typedef struct {
    nt_buf line;     /* as the terminal's line editing has left it */
    bool is_literal; /* the last key was Ctrl-V */
} nt_keys;

/* Takes the next byte, which a terminal in `mode` is about to get. */
nt_key nt_keys_press(nt_keys *keys, const struct termios *mode, unsigned char byte);

#endif
