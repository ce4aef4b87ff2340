/* Reads the machine code of another process. */
#ifndef NT_NATIVE_CODE_WINDOW_H
#define NT_NATIVE_CODE_WINDOW_H

#include "mappings.h"

typedef struct {
    const nt_mappings *mappings;
    uv_file memory; /* the process's, if the right to debug it was granted */
    uv_file file;   /* else the mapped file that was last needed */
    uint64_t inode; /* of that */
    uint64_t start; /* of `bytes` */
    size_t length;  /* set it to 0 when they may have changed */
    uint8_t bytes[1024];
} nt_code_window;

void nt_code_window_open(nt_code_window *window, const nt_mappings *mappings);
void nt_code_window_close(nt_code_window *window);

/* An nt_code_reader, whose context is the window. */
nt_cursor nt_code_window_read(void *context, uint64_t address);

#endif
