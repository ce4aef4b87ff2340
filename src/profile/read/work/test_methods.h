/* Tests as their methods show them: in first compilations, on stacks and in awaits. */
#ifndef NT_PROFILE_READ_WORK_TEST_METHODS_H
#define NT_PROFILE_READ_WORK_TEST_METHODS_H

#include "ntrace/profile/analysis.h"

static inline void nt_test_list_add(nt_test_list *list, nt_test test)
{
    NT_APPEND(list->items, list->count, list->capacity, test);
}

/* The lists are in no order. The caller frees the result with nt_tests_free(). */
nt_tests nt_find_test_methods(const nt_analysis *analysis, const nt_methods *methods,
                              const nt_trace_header *header);

#endif
