/*
 * What an assembly on disk defines. Every call blocks. Paths may come from a trace: anything but a
 * plain, local .dll or .exe file that holds an assembly, with 64 MB of metadata at most, defines
 * nothing.
 */
#ifndef NT_METADATA_ASSEMBLY_H
#define NT_METADATA_ASSEMBLY_H

#include <stdbool.h>
#include <stdint.h>

enum {
    NT_PDB_ID_SIZE = 16
};

/* A module as a process loaded it. The file at its path may since have been replaced. */
typedef struct {
    const char *root; /* where that process's root folder is found; NULL if it is our own */
    const char *path;
    const char *pdb_path;           /* where the PDB was written, or ""; NULL for any build */
    uint8_t pdb_id[NT_PDB_ID_SIZE]; /* which tells one build from another; zeros without a PDB */
} nt_module;

/*
 * Calls `each` with "Namespace.Name" of every type that is not nested. A runtime reports a
 * precompiled method without its module, and this is how a seal finds that.
 */
void nt_assembly_types(const char *path, void (*each)(void *context, const char *type),
                       void *context);

/* Valid during the visit. */
typedef struct {
    uint32_t token;
    const char *name;          /* "Pays" */
    const char *state_machine; /* of an async test: "Shop.CartTests+<Pays>d__3"; else "" */
} nt_test_definition;

typedef void nt_test_visitor(void *context, const nt_test_definition *test);

/*
 * Visits the methods that have an attribute that nt_is_test_attribute(), or one that derives from
 * such in this assembly or in those beside it. Visits none if the file is of another build.
 */
void nt_assembly_tests(const nt_module *module, nt_test_visitor *visit, void *context);

/*
 * Whether the IL of `method`, a token, has a `throw new TYPE(...)` that ends just before `offset`.
 * `type` is "Namespace.Name". It is never so for a nested or generic type.
 */
bool nt_assembly_throws_before(const char *path, uint32_t method, uint32_t offset,
                               const char *type);

/*
 * Returns where a file that a process knew as `path` can be opened, which the caller frees. The
 * path may come from a trace, so this is NULL for anything but a plain, local file.
 */
char *nt_local_file(const char *root, const char *path);

/* Likewise for the file that has this ending in place of the module's ".dll". */
char *nt_file_beside(const nt_module *module, const char *ending);

typedef void nt_dependency_visitor(void *context, const char *path, bool is_project);

/* Visits the assemblies in the module's deps.json, but not those that it only refers to by path. */
void nt_module_dependencies(const nt_module *module, nt_dependency_visitor *visit, void *context);

#endif
