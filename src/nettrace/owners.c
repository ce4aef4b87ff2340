#include "ntrace/nettrace/owners.h"

#include <string.h>

#include "ntrace/base/text.h"

typedef struct {
    nt_pool names;
    nt_map owners; /* the number of a name to an nt_origin */
} owner_list;

static uint64_t *owner_of(owner_list *list, const char *name)
{
    return nt_map_at(&list->owners, nt_intern_text(&list->names, name));
}

/* A package may bring a deps.json of its own, in which it is a project. */
static void note_dependency(void *context, const char *path, bool is_project)
{
    char *name = nt_program_stem(path);
    uint64_t *owner = owner_of(context, name);

    *owner = is_project && *owner != NT_ORIGIN_PACKAGE ? NT_ORIGIN_APPLICATION : NT_ORIGIN_PACKAGE;
    free(name);
}

static bool has_pdb_here(const nt_module *module)
{
    char *path = nt_file_beside(module, ".pdb");
    bool is_here;

    path = path ? path : nt_local_file(module->root, module->pdb_path);
    is_here = path != NULL;
    free(path);
    return is_here;
}

/*
 * A deps.json tells projects from packages. A single file has none that can be read, nor need a
 * plug-in, but publishing leaves the PDBs of projects beside it and those of packages behind.
 */
void nt_find_owners(nt_owned_module *modules, size_t count)
{
    nt_owned_module *end = modules + count;
    bool has_lists, has_pdbs = false;
    owner_list list = {0};

    for (nt_owned_module *m = modules; m != end; m++)
        if (nt_origin_of(m->name, "", "", NT_ORIGIN_APPLICATION) == NT_ORIGIN_APPLICATION)
            nt_module_dependencies(m->module, note_dependency, &list);
    has_lists = list.owners.count;
    for (nt_owned_module *m = modules; m != end; m++) {
        uint64_t *owner = owner_of(&list, m->name);

        if (!*owner && nt_origin_of(m->name, "", "", NT_ORIGIN_NONE) == NT_ORIGIN_APPLICATION &&
            has_pdb_here(m->module))
            *owner = NT_ORIGIN_APPLICATION;
        has_pdbs |= *owner == NT_ORIGIN_APPLICATION;
    }
    for (nt_owned_module *m = modules; m != end; m++) {
        nt_origin owner = (nt_origin)*owner_of(&list, m->name);

        if (!owner && !has_lists && has_pdbs && strpbrk(m->module->pdb_path, "/\\"))
            owner = NT_ORIGIN_PACKAGE;
        m->owner = nt_origin_of(m->name, "", "", owner) == owner ? owner : NT_ORIGIN_NONE;
    }
    nt_pool_free(&list.names);
    nt_map_free(&list.owners);
}

static void note_test(void *context, const nt_test_definition *test)
{
    nt_test_set *tests = context;
    uint64_t name = 1 + (uint64_t)nt_intern_text(&tests->texts, test->name);

    *nt_map_at(&tests->methods, test->token) = name;
    if (strchr(test->state_machine, '+'))
        *nt_map_at(&tests->state_machines, nt_intern_text(&tests->texts, test->state_machine)) =
            name;
}

nt_test_set nt_test_set_of(const nt_module *module)
{
    nt_test_set tests = {0};

    nt_assembly_tests(module, note_test, &tests);
    return tests;
}

void nt_test_set_free(nt_test_set *tests)
{
    nt_pool_free(&tests->texts);
    nt_map_free(&tests->methods);
    nt_map_free(&tests->state_machines);
}

/* A state machine is nested in its test's type. Brackets hold the arguments of a generic type. */
bool nt_find_test(nt_test_set *tests, const nt_method *method, nt_test_body *body)
{
    size_t length = strcspn(method->type, "[");
    bool is_machine = strcmp(method->name, "MoveNext") == 0;
    uint64_t name = is_machine ? nt_map_get(&tests->state_machines,
                                            nt_pool_find(&tests->texts, method->type, length))
                               : nt_map_get(&tests->methods, method->token);

    if (!name)
        return false;
    while (is_machine && method->type[length] != '+')
        length--;
    body->is_state_machine = is_machine;
    body->type = nt_pool_text(&tests->texts, nt_intern(&tests->texts, method->type, length));
    body->name = nt_pool_text(&tests->texts, (uint32_t)(name - 1));
    return is_machine || strcmp(body->name, method->name) == 0;
}
