/* From a graph of objects to the steps of a summary, and to what its types retain. */
#ifndef NT_INSPECT_HEAP_PATHS_H
#define NT_INSPECT_HEAP_PATHS_H

#include "names.h"

/* The graph is closed, and `names` has named its types and roots. */
void nt_find_paths(const nt_graph *graph, nt_heap_names *names, nt_heap_summary *heap);

#endif
