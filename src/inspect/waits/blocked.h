/* The part of the wait graph that begins in stacks: what each thread is blocked on. */
#ifndef NT_INSPECT_BLOCKED_H
#define NT_INSPECT_BLOCKED_H

#include "look.h"

/* After nt_read_tasks(). With `is_brief`, it leaves out the runtime's own sockets and pipes. */
void nt_read_blocked_threads(nt_look *look, bool is_brief);

#endif
