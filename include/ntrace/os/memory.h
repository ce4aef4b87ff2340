/* Keeps a long-lived process small, where its allocator would hold on to every peak. */
#ifndef NT_OS_MEMORY_H
#define NT_OS_MEMORY_H

void nt_memory_be_frugal(void); /* before any thread starts */
void nt_memory_give_back(void); /* after a piece of work that needed much */

#endif
