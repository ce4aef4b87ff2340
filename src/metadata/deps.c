/* APP.deps.json, in which a build lists the assemblies of its projects and packages. */
#include <string.h>

#include "ntrace/base/json.h"
#include "ntrace/base/map.h"
#include "ntrace/metadata/assembly.h"
#include "ntrace/os/file.h"

enum {
    LARGEST_DEPS = 16 << 20
};

static void visit_library(const cJSON *library, bool is_project, nt_dependency_visitor *visit,
                          void *context)
{
    static const char *const lists[] = {"runtime", "runtimeTargets"};
    const cJSON *file;

    for (size_t i = 0; i < NT_COUNT(lists); i++)
        cJSON_ArrayForEach (file, nt_json_member(library, lists[i]))
            if (file->string)
                visit(context, file->string, is_project);
}

static bool has(const nt_pool *names, const char *name)
{
    return nt_pool_find(names, name, strlen(name)) != NT_NOT_INTERNED;
}

void nt_module_dependencies(const nt_module *module, nt_dependency_visitor *visit, void *context)
{
    char *path = nt_file_beside(module, ".deps.json");
    nt_buf text = {0};
    cJSON *json =
        path && !nt_file_load(path, LARGEST_DEPS, &text) ? cJSON_Parse(nt_buf_text(&text)) : NULL;
    const cJSON *target, *library;
    nt_pool projects = {0}, references = {0};

    cJSON_ArrayForEach (library, nt_json_member(json, "libraries")) {
        const char *type = nt_json_text(library, "type");

        if (library->string && (strcmp(type, "project") == 0 || strcmp(type, "reference") == 0))
            nt_intern_text(*type == 'p' ? &projects : &references, library->string);
    }
    cJSON_ArrayForEach (target, nt_json_member(json, "targets"))
        cJSON_ArrayForEach (library, target)
            if (library->string && !has(&references, library->string))
                visit_library(library, has(&projects, library->string), visit, context);
    nt_pool_free(&projects);
    nt_pool_free(&references);
    cJSON_Delete(json);
    nt_buf_free(&text);
    free(path);
}
