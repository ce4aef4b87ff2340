/* The part of the wait graph that begins in stacks: what each thread is blocked on. */
#ifndef NT_INSPECT_BLOCKED_H
#define NT_INSPECT_BLOCKED_H

#include "look.h"

void nt_read_blocked_threads(nt_look *look); /* after nt_read_tasks() */

#endif
