/* Many tasks are bare. Only the thing that will complete one knows what it stands for. */
#ifndef NT_INSPECT_SOURCES_H
#define NT_INSPECT_SOURCES_H

#include "awaitables.h"

/* Before any task is read: gives their nodes to those that wait for a child, a connection or room.
 */
void nt_read_sources(nt_awaitables *self);

/* After all are read: leads from a TaskCompletionSource to async methods that would complete it. */
void nt_link_completers(nt_awaitables *awaitables);

#endif
