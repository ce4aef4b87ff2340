/*
 * Waits on Windows, where nothing tells which handle a thread's call is for, or what lies at the
 * other end of a pipe. The framework's objects know.
 */
#ifndef NT_INSPECT_HANDLES_H
#define NT_INSPECT_HANDLES_H

#include "locks.h"

/* Tells the look's `outside` of the pipes to its process's children. Call it before any wait. */
void nt_read_childrens_pipes(nt_look *look);

/* A blocking call on a socket, a pipe or a file, among the thread's calls up to `last`. */
nt_wait_reader nt_read_transfer;

#endif
