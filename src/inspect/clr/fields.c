/* The fields of a type. The runtime keeps where each lies, but its type only as a signature. */
#include <string.h>

#include "reader.h"

enum {
    OFFSET_BITS = 27, /* the kind of element follows */
    MOST_FIELDS = 4096,
    MOST_ARGUMENTS = 32,
    MOST_DEPTH = 8,
    MOST_STEPS = 1 << 20 /* through the runtime's tables, for one field */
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

/* Finds the struct that a signature means. Any class is as good as Object, for a layout. */
typedef struct {
    nt_clr *clr;
    const nt_type *owner;
    uint64_t *modules;
    size_t module_count, steps;
} resolver;

static const nt_type *resolve_token(resolver *self, uint32_t token)
{
    nt_clr *clr = self->clr;
    uint64_t module = nt_whole_type(self->owner)->module;
    bool is_own = nt_token_table(token) == NT_TABLE_TYPE_DEF;
    uint64_t map = module + (is_own ? clr->at.module_types : clr->at.module_references);
    const nt_type *type = nt_type_at(clr, nt_module_lookup(clr, map, token));
    nt_buf name = {0};

    if (type || is_own)
        return type;
    /* The runtime need not have noted what a reference led to. */
    nt_buf_add_type_path(&name, nt_metadata_at(clr, module), token);
    for (size_t i = 0; !type && i < self->module_count; i++)
        type = nt_type_named(clr, self->modules[i], nt_buf_text(&name));
    nt_buf_free(&name);
    return type;
}

typedef struct {
    const nt_clr_type *definition;
    const nt_type *arguments[MOST_ARGUMENTS];
    size_t count;
} instance;

static bool is_instance(nt_clr *clr, const nt_type *type, const instance *wanted)
{
    if (!type || nt_whole_type(type)->token != wanted->definition->token ||
        nt_whole_type(type)->module != wanted->definition->module)
        return false;
    for (size_t i = 0; i < wanted->count; i++) {
        const nt_type *has = nt_type_argument(clr, type, i), *wants = wanted->arguments[i];

        if (!has || has->is_value != wants->is_value ||
            (has->is_value && nt_whole_type(has)->shape != nt_whole_type(wants)->shape))
            return false;
    }
    return true;
}

/*
 * A module has a hash table of the instances that it loaded. Their hash differs among versions, so
 * this reads all. The buckets follow their number and one or two more words. An entry has a type
 * and then the next entry, which is odd or 0 at the end.
 */
static const nt_type *search_instances(resolver *self, uint64_t module, const instance *wanted)
{
    nt_clr *clr = self->clr;
    uint64_t buckets = nt_peek_word(clr, nt_peek_word(clr, module + clr->at.module_generics) +
                                             clr->at.generics_buckets);
    uint64_t end = 3 + (uint64_t)nt_peek_u32(clr, buckets);

    for (uint64_t i = 2; i < end && self->steps++ < MOST_STEPS; i++) {
        for (uint64_t entry = nt_peek_word(clr, buckets + 8 * i);
             entry && entry % 8 == 0 && self->steps++ < MOST_STEPS;
             entry = nt_peek_word(clr, entry + 8)) {
            const nt_type *type = nt_type_at(clr, nt_peek_word(clr, entry) & ~UINT64_C(1));

            if (is_instance(clr, type, wanted))
                return type;
        }
    }
    return NULL;
}

static const nt_type *resolve(resolver *self, nt_cursor signature, unsigned depth);

static const nt_type *resolve_instance(resolver *self, nt_cursor signature, unsigned depth)
{
    instance wanted = {nt_whole_type(resolve_token(self, nt_take_type_token(&signature)))};
    const nt_type *type;

    wanted.count = nt_take_compressed(&signature);
    if (!wanted.definition || wanted.count > MOST_ARGUMENTS)
        return NULL;
    for (size_t i = 0; i < wanted.count; i++, nt_skip_type(&signature)) {
        wanted.arguments[i] = resolve(self, signature, depth + 1);
        if (!wanted.arguments[i])
            return NULL;
    }
    type = search_instances(self, wanted.definition->module, &wanted);
    for (size_t i = 0; !type && i < self->module_count; i++)
        type = search_instances(self, self->modules[i], &wanted);
    return type;
}

static const nt_type *resolve(resolver *self, nt_cursor signature, unsigned depth)
{
    uint8_t element = nt_take_u8(&signature);

    if (signature.failed || depth > MOST_DEPTH)
        return NULL;
    if (element == NT_ELEMENT_REQUIRED || element == NT_ELEMENT_OPTIONAL) {
        nt_take_type_token(&signature);
        return resolve(self, signature, depth + 1);
    }
    if (element == NT_ELEMENT_TYPE_PARAMETER)
        return nt_type_argument(self->clr, self->owner, nt_take_compressed(&signature));
    if (element == NT_ELEMENT_VALUE)
        return resolve_token(self, nt_take_type_token(&signature));
    if (element == NT_ELEMENT_GENERIC && nt_take_u8(&signature) == NT_ELEMENT_VALUE)
        return resolve_instance(self, signature, depth);
    return nt_core_type(self->clr,
                        nt_element_type(element) ? nt_element_type(element) : "System.Object");
}

static const nt_type *read_field_type(nt_clr *clr, const nt_type *owner, uint64_t field)
{
    const nt_metadata *metadata = nt_metadata_at(clr, nt_whole_type(owner)->module);
    nt_cursor signature = nt_metadata_blob(metadata, token_of(clr, field), NT_FIELD_SIGNATURE);
    resolver self = {clr, owner};
    const nt_type *type;

    nt_take_u8(&signature);
    self.modules = nt_list_modules(clr, &self.module_count);
    type = resolve(&self, signature, 0);
    free(self.modules);
    return type && type->is_value ? type : NULL;
}

const nt_type *nt_type_of_field(nt_clr *clr, const nt_type *type, const nt_clr_field *field)
{
    size_t count, index = 0;
    const nt_clr_field *fields = nt_type_fields(clr, type, &count);
    const void *known;
    uint64_t key;

    while (field && index < count &&
           (fields[index].name != field->name || fields[index].offset != field->offset))
        index++;
    if (!field || index == count)
        return NULL;
    key = type->table * MOST_FIELDS / 8 + index;
    if (nt_recall(clr, NT_KNOWN_FIELD_TYPES, key, &known))
        return known;
    for (size_t own; type && index >= (own = count_own_fields(clr, type)); type = type->parent)
        index -= own;
    return nt_remember(clr, NT_KNOWN_FIELD_TYPES, key,
                       type ? read_field_type(clr, type, field_at(clr, type, index)) : NULL);
}
