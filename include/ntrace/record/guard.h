/*
 * The guard stands by to stand in for a recorder that dies. If its connection to the recorder
 * closes without a message, it resumes every runtime that calls at `port`, while any process knows
 * that address, and then removes the socket.
 */
#ifndef NT_RECORD_GUARD_H
#define NT_RECORD_GUARD_H

#include "ntrace/os/helper.h"

/* Returns the starter's end of the connection, or a libuv error. */
uv_file nt_guard_start(const char *port);

/* The guard process's main function. Takes ownership of `helper`. */
void nt_guard(const char *port, nt_helper *helper, uv_file starter);

#endif
