/*
 * A heap snapshot lists static fields by their bare names, in the order of the modules, their types
 * and their fields, and leaves out those that are null. So its list is matched with that of the
 * metadata, once as early as can be and once as late. Where both agree, there is no other choice.
 */
#include <string.h>

#include "reader.h"

enum {
    FIELD_FLAGS = 0,
    FIRST_FIELD = 4,
    IS_STATIC = 0x10,
    IS_LITERAL = 0x40
};

#define NO_MATCH SIZE_MAX

typedef struct {
    uint64_t table;
    uint32_t name;
} candidate;

typedef struct {
    nt_pool names; /* that are asked for */
    candidate *items;
    size_t count, capacity;
} candidates;

static void add_candidates(candidates *list, nt_clr *clr, uint64_t module)
{
    const nt_metadata *metadata = nt_metadata_at(clr, module);
    uint32_t types = metadata->tables[NT_TABLE_TYPE_DEF].rows, done = 0;

    for (uint32_t row = 1; row <= types; row++) {
        uint32_t type = nt_token(NT_TABLE_TYPE_DEF, row), end, first;
        uint64_t table = nt_module_lookup(clr, module + clr->at.module_types, type);

        if (!table)
            continue;
        first = nt_token_row(nt_metadata_cell(metadata, type, FIRST_FIELD));
        end = row < types ? nt_token_row(nt_metadata_cell(metadata, type + 1, FIRST_FIELD))
                          : UINT32_MAX;
        end = NT_MIN(end, metadata->tables[NT_TABLE_FIELD].rows + 1);
        for (done = NT_MAX(done, first); done < end; done++) {
            uint32_t field = nt_token(NT_TABLE_FIELD, done), number;
            const char *name;

            if ((nt_metadata_cell(metadata, field, FIELD_FLAGS) & (IS_STATIC | IS_LITERAL)) !=
                IS_STATIC)
                continue;
            name = nt_metadata_string(metadata, field, NT_FIELD_NAME);
            number = nt_pool_find(&list->names, name, strlen(name));
            if (number != NT_NOT_INTERNED)
                NT_APPEND(list->items, list->count, list->capacity, (candidate){table, number});
        }
    }
}

/*
 * Moves `from` past the next of that name in one direction, and returns that. One that has no
 * match, as in a module that was emitted at run time, is passed over.
 */
static size_t match(const candidates *list, uint32_t name, size_t *from, bool is_backwards)
{
    for (size_t step = *from; step < list->count; step++) {
        size_t at = is_backwards ? list->count - 1 - step : step;

        if (list->items[at].name == name) {
            *from = step + 1;
            return at;
        }
    }
    return NO_MATCH;
}

void nt_find_static_owners(nt_clr *clr, nt_static_field *fields, size_t count)
{
    size_t *earliest = nt_alloc(count, sizeof(*earliest)), module_count;
    uint64_t *modules = nt_list_modules(clr, SIZE_MAX, &module_count);
    candidates list = {0};

    for (size_t i = 0; i < count; i++)
        nt_intern_text(&list.names, fields[i].name);
    for (size_t i = 0; i < module_count; i++)
        add_candidates(&list, clr, modules[i]);
    for (size_t i = 0, from = 0; i < count; i++)
        earliest[i] = match(&list, nt_intern_text(&list.names, fields[i].name), &from, false);
    for (size_t i = count, from = 0; i--;) {
        size_t latest = match(&list, nt_intern_text(&list.names, fields[i].name), &from, true);

        if (latest != NO_MATCH && latest == earliest[i])
            fields[i].owner = nt_type_at(clr, list.items[latest].table);
    }
    nt_pool_free(&list.names);
    free(list.items);
    free(modules);
    free(earliest);
}
