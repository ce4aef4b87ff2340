/* The fields of a type. The runtime keeps where each lies, and the metadata its name. */
#include <string.h>

#include "reader.h"

enum {
    OFFSET_BITS = 27, /* the kind of element follows */
    MOST_FIELDS = 4096
};

typedef struct {
    const nt_clr_field *items;
    size_t count;
} field_list;

/* With those that it inherits. */
static size_t count_fields(nt_clr *clr, const nt_type *type)
{
    return type ? (size_t)nt_peek(clr, nt_whole_type(type)->shape + clr->at.class_field_count, 2)
                : 0;
}

static size_t count_own_fields(nt_clr *clr, const nt_type *type)
{
    size_t all = count_fields(clr, type), inherited = count_fields(clr, type->parent);

    return all > inherited ? all - inherited : 0;
}

static uint64_t field_at(nt_clr *clr, const nt_type *type, size_t index)
{
    return nt_peek_word(clr, nt_whole_type(type)->shape + clr->at.class_fields) +
           index * clr->at.field_end;
}

static uint32_t token_of(nt_clr *clr, uint64_t field)
{
    return nt_token(NT_TABLE_FIELD, nt_token_row(nt_peek_u32(clr, field + clr->at.field_row)));
}

static void add_field(nt_clr *clr, const nt_type *owner, uint64_t address, nt_buf *list)
{
    const nt_metadata *metadata = nt_metadata_at(clr, nt_whole_type(owner)->module);
    uint32_t place = nt_peek_u32(clr, address + clr->at.field_place);
    nt_clr_field field;
    nt_buf name = {0};

    memset(&field, 0, sizeof(field)); /* the padding is interned too */
    nt_buf_puts(&name, nt_metadata_string(metadata, token_of(clr, address), NT_FIELD_NAME));
    field.name = nt_clr_keep_text(clr, &name);
    field.offset = place & ((1U << OFFSET_BITS) - 1);
    field.size = nt_element_size(place >> OFFSET_BITS);
    field.is_reference = place >> OFFSET_BITS == NT_ELEMENT_CLASS;
    nt_buf_add(list, &field, sizeof(field));
}

static const field_list *read_fields(nt_clr *clr, const nt_type *type)
{
    field_list list = {0};
    nt_buf items = {0};

    for (; type; type = type->parent)
        for (size_t i = 0; i < count_own_fields(clr, type) && list.count < MOST_FIELDS;
             i++, list.count++)
            add_field(clr, type, field_at(clr, type, i), &items);
    list.items = nt_clr_keep(clr, items.data, items.length);
    nt_buf_free(&items);
    return nt_clr_keep(clr, &list, sizeof(list));
}

const nt_clr_field *nt_type_fields(nt_clr *clr, const nt_type *type, size_t *count)
{
    uint64_t key = type ? nt_whole_type(type)->shape : 0;
    const void *list;

    if (!nt_recall(clr, NT_KNOWN_FIELDS, key, &list))
        list = nt_remember(clr, NT_KNOWN_FIELDS, key, read_fields(clr, type));
    *count = ((const field_list *)list)->count;
    return ((const field_list *)list)->items;
}

const nt_clr_field *nt_type_field(nt_clr *clr, const nt_type *type, const char *name)
{
    size_t count;
    const nt_clr_field *fields = nt_type_fields(clr, type, &count);

    for (size_t i = 0; i < count; i++)
        if (strcmp(fields[i].name, name) == 0)
            return &fields[i];
    return NULL;
}
