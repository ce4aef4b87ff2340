/* Whose a process's modules are, and which methods are tests, by its files. Every call blocks. */
#ifndef NT_NETTRACE_OWNERS_H
#define NT_NETTRACE_OWNERS_H

#include "ntrace/dotnet/tables.h"
#include "ntrace/nettrace/methods.h"

typedef struct {
    const nt_module *module;
    const char *name;
    nt_origin owner; /* the application, a package, or none if the files do not tell */
} nt_owned_module;

/* Sets each `owner`. It needs all the modules of the process. */
void nt_find_owners(nt_owned_module *modules, size_t count);

/* The tests of one module. {0} is empty. */
typedef struct {
    nt_pool texts;
    nt_map methods;        /* a token to the number of its name, + 1 */
    nt_map state_machines; /* likewise for the number of a type's name */
} nt_test_set;

nt_test_set nt_test_set_of(const nt_module *module);
void nt_test_set_free(nt_test_set *tests);

/* Whether the method is a test or its state machine. If so it describes that, with the set's texts.
 */
bool nt_find_test(nt_test_set *tests, const nt_method *method, nt_test_body *body);

#endif
