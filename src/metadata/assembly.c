#include "ntrace/metadata/assembly.h"

#include <string.h>

#include "ntrace/base/json.h"
#include "ntrace/base/map.h"
#include "ntrace/dotnet/tables.h"
#include "ntrace/metadata/image.h"
#include "ntrace/metadata/members.h"
#include "ntrace/os/file.h"

enum {
    MOST_ANCESTORS = 16, /* of an attribute */
    MOST_NEIGHBORS = 64  /* other assemblies that are opened to follow the attributes of one */
};

/* IL. The instruction `newobj` has a constructor's token after it. */
enum {
    OP_NEWOBJ = 0x73,
    OP_THROW = 0x7A,
    THROW_NEW_SIZE = 6
};

typedef enum {
    NOT_YET_KNOWN,
    MARKS_NOTHING,
    MARKS_TEST,
    MARKS_ASYNC
} attribute_kind;

/* An assembly that defines attributes. */
typedef struct {
    nt_metadata metadata;
    nt_pool type_names; /* filled when first needed */
    nt_map types;       /* the number of a name to the type's token */
} library;

typedef struct {
    const nt_module *module;
    library own;
    nt_pool neighbor_names;
    library *neighbors[MOST_NEIGHBORS]; /* by the number of the name */
    nt_map kinds;                       /* the token of a constructor to its attribute_kind */
    nt_buf name;
} test_search;

static bool is_nested(const nt_metadata *metadata, uint32_t type)
{
    return (nt_metadata_cell(metadata, type, NT_TYPE_FLAGS) & 7) > 1;
}

/* Leaves it without types if the file is not there, or is not the build with that PDB id. */
static void load_library(library *self, const char *root, const char *path, const uint8_t *pdb_id)
{
    nt_pdb_reference reference = {0};
    nt_image image;

    if (!nt_image_open(&image, root, path))
        return;
    if (pdb_id)
        reference = nt_image_pdb_reference(&image);
    if ((pdb_id && memcmp(reference.id, pdb_id, NT_PDB_ID_SIZE) != 0) ||
        !nt_image_metadata(&image, &self->metadata))
        memset(self->metadata.tables, 0, sizeof(self->metadata.tables));
    nt_pdb_reference_free(&reference);
    nt_image_close(&image);
}

static void free_library(library *self)
{
    nt_metadata_free(&self->metadata);
    nt_pool_free(&self->type_names);
    nt_map_free(&self->types);
}

void nt_assembly_types(const char *path, void (*each)(void *context, const char *type),
                       void *context)
{
    library self = {0};
    nt_buf name = {0};

    load_library(&self, NULL, path, NULL);
    for (uint32_t row = 1; row <= self.metadata.tables[NT_TABLE_TYPE_DEF].rows; row++) {
        uint32_t type = nt_token(NT_TABLE_TYPE_DEF, row);

        if (!is_nested(&self.metadata, type))
            each(context, nt_metadata_type_name(&self.metadata, type, &name));
    }
    nt_buf_free(&name);
    free_library(&self);
}

/* Returns its token, or 0. */
static uint32_t find_type(library *self, const char *wanted)
{
    uint32_t rows = self->types.count ? 0 : self->metadata.tables[NT_TABLE_TYPE_DEF].rows;
    nt_buf name = {0};

    for (uint32_t row = 1; row <= rows; row++) {
        uint32_t type = nt_token(NT_TABLE_TYPE_DEF, row);
        uint32_t number =
            nt_intern_text(&self->type_names, nt_metadata_type_name(&self->metadata, type, &name));

        *nt_map_at(&self->types, number) = type;
    }
    nt_buf_free(&name);
    return (uint32_t)nt_map_get(&self->types,
                                nt_pool_find(&self->type_names, wanted, strlen(wanted)));
}

/* The assembly of this name in the module's folder; NULL if no more may be opened. */
static library *neighbor(test_search *search, const char *name)
{
    uint32_t number = nt_intern_text(&search->neighbor_names, name);

    if (number >= MOST_NEIGHBORS || strpbrk(name, "/\\"))
        return NULL;
    if (!search->neighbors[number]) {
        const char *own = search->module->path;
        char *path = nt_format("%.*s%s.dll", (int)(nt_path_name(own) - own), own, name);

        search->neighbors[number] = nt_alloc(1, sizeof(library));
        load_library(search->neighbors[number], search->module->root, path, NULL);
        free(path);
    }
    return search->neighbors[number];
}

static attribute_kind kind_by_name(const char *name)
{
    if (nt_is_test_attribute(name))
        return MARKS_TEST;
    if (strcmp(name, "System.Runtime.CompilerServices.AsyncStateMachineAttribute") == 0)
        return MARKS_ASYNC;
    return nt_skip_prefix(name, "System.") ? MARKS_NOTHING : NOT_YET_KNOWN;
}

/* Goes up through the type's ancestors, and from one assembly to the next. */
static attribute_kind kind_of_type(test_search *search, uint32_t type)
{
    library *home = &search->own;

    for (int step = 0; step < MOST_ANCESTORS && home && nt_token_row(type); step++) {
        const nt_metadata *metadata = &home->metadata;
        uint32_t scope = nt_metadata_cell(metadata, type, NT_TYPE_SCOPE);
        attribute_kind kind = kind_by_name(nt_metadata_type_name(metadata, type, &search->name));

        if (kind != NOT_YET_KNOWN)
            return kind;
        if (nt_token_table(type) == NT_TABLE_TYPE_DEF) {
            type = nt_metadata_cell(metadata, type, NT_TYPE_BASE);
        } else if (nt_token_table(type) == NT_TABLE_TYPE_REF &&
                   nt_token_table(scope) == NT_TABLE_ASSEMBLY_REF) {
            home = neighbor(search, nt_metadata_string(metadata, scope, NT_ASSEMBLY_REF_NAME));
            type = home ? find_type(home, nt_buf_text(&search->name)) : 0;
        } else {
            break;
        }
    }
    return MARKS_NOTHING;
}

static attribute_kind kind_of(test_search *search, uint32_t attribute)
{
    const nt_metadata *metadata = &search->own.metadata;
    uint32_t constructor = nt_metadata_cell(metadata, attribute, NT_ATTRIBUTE_CONSTRUCTOR);
    uint64_t *kind = nt_map_at(&search->kinds, constructor);

    if (*kind == NOT_YET_KNOWN)
        *kind = kind_of_type(search, nt_metadata_owner(metadata, constructor));
    return (attribute_kind)*kind;
}

/* The attribute's one argument is the name of a type. */
static const char *state_machine_of(test_search *search, uint32_t attribute)
{
    nt_cursor value = nt_metadata_blob(&search->own.metadata, attribute, NT_ATTRIBUTE_VALUE);

    nt_take(&value, 2);
    value = nt_take_cursor(&value, nt_take_compressed(&value));
    nt_buf_resize(&search->name, 0);
    nt_buf_add(&search->name, value.at, NT_MIN(nt_cursor_left(&value), NT_LONGEST_NAME));
    return nt_buf_text(&search->name);
}

/* The attributes of one owner are next to each other. */
static void visit_tests(test_search *search, nt_test_visitor *visit, void *context)
{
    const nt_metadata *metadata = &search->own.metadata;
    uint32_t async = 0;
    bool is_test = false;

    for (uint32_t row = 1; row <= metadata->tables[NT_TABLE_ATTRIBUTE].rows; row++) {
        uint32_t attribute = nt_token(NT_TABLE_ATTRIBUTE, row);
        uint32_t owner = nt_metadata_cell(metadata, attribute, NT_ATTRIBUTE_OWNER);
        attribute_kind kind;

        if (nt_token_table(owner) != NT_TABLE_METHOD_DEF)
            continue;
        kind = kind_of(search, attribute);
        is_test |= kind == MARKS_TEST;
        async = kind == MARKS_ASYNC ? attribute : async;
        if (nt_metadata_cell(metadata, attribute + 1, NT_ATTRIBUTE_OWNER) == owner)
            continue;
        if (is_test)
            visit(context,
                  &(nt_test_definition){owner, nt_metadata_string(metadata, owner, NT_METHOD_NAME),
                                        state_machine_of(search, async)});
        is_test = false;
        async = 0;
    }
}

void nt_assembly_tests(const nt_module *module, nt_test_visitor *visit, void *context)
{
    test_search search = {module};

    load_library(&search.own, module->root, module->path, module->pdb_path ? module->pdb_id : NULL);
    visit_tests(&search, visit, context);
    for (size_t i = 0; i < MOST_NEIGHBORS; i++) {
        if (search.neighbors[i])
            free_library(search.neighbors[i]);
        free(search.neighbors[i]);
    }
    free_library(&search.own);
    nt_pool_free(&search.neighbor_names);
    nt_map_free(&search.kinds);
    nt_buf_free(&search.name);
}

/* Returns the token of the constructor in a `throw new` that ends before `offset`, or 0. */
static uint32_t thrown_before(const nt_image *image, uint32_t body, uint32_t offset)
{
    nt_buf bytes = {0};
    nt_cursor code = nt_image_il(image, body, &bytes);
    uint32_t constructor = 0;

    nt_take(&code, offset - THROW_NEW_SIZE);
    if (nt_take_u8(&code) == OP_NEWOBJ)
        constructor = nt_take_u32(&code);
    if (nt_take_u8(&code) != OP_THROW)
        constructor = 0;
    nt_buf_free(&bytes);
    return constructor;
}

bool nt_assembly_throws_before(const char *path, uint32_t method, uint32_t offset, const char *type)
{
    nt_metadata metadata = {0};
    uint32_t constructor = 0;
    nt_buf name = {0};
    nt_image image;
    bool throws;

    if (!nt_image_open(&image, NULL, path))
        return false;
    if (nt_image_metadata(&image, &metadata))
        constructor =
            thrown_before(&image, nt_metadata_cell(&metadata, method, NT_METHOD_BODY), offset);
    throws =
        constructor &&
        strcmp(nt_metadata_type_name(&metadata, nt_metadata_owner(&metadata, constructor), &name),
               type) == 0;
    nt_buf_free(&name);
    nt_metadata_free(&metadata);
    nt_image_close(&image);
    return throws;
}

/* APP.deps.json, in which a build lists the assemblies of its projects and packages. */

enum {
    LARGEST_DEPS = 16 << 20
};

static void visit_library(const cJSON *entry, bool is_project, nt_dependency_visitor *visit,
                          void *context)
{
    static const char *const lists[] = {"runtime", "runtimeTargets"};
    const cJSON *file;

    for (size_t i = 0; i < NT_COUNT(lists); i++)
        cJSON_ArrayForEach (file, nt_json_member(entry, lists[i]))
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
    const cJSON *target, *entry;
    nt_pool projects = {0}, references = {0};

    cJSON_ArrayForEach (entry, nt_json_member(json, "libraries")) {
        const char *type = nt_json_text(entry, "type");

        if (entry->string && (strcmp(type, "project") == 0 || strcmp(type, "reference") == 0))
            nt_intern_text(*type == 'p' ? &projects : &references, entry->string);
    }
    cJSON_ArrayForEach (target, nt_json_member(json, "targets"))
        cJSON_ArrayForEach (entry, target)
            if (entry->string && !has(&references, entry->string))
                visit_library(entry, has(&projects, entry->string), visit, context);
    nt_pool_free(&projects);
    nt_pool_free(&references);
    cJSON_Delete(json);
    nt_buf_free(&text);
    free(path);
}
