/* The part of the wait graph that lies in the heap: async methods, tasks, and what they await. */
#ifndef NT_INSPECT_TASKS_H
#define NT_INSPECT_TASKS_H

#include "look.h"

/* Afterwards, the event on which a thread waits for tasks is known by their node. */
void nt_read_tasks(nt_look *look);

#endif
