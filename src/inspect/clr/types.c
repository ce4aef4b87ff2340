/* MethodTables, and how to tell one from any other bytes. */
#include <string.h>

#include "reader.h"

/* A table's first word. With elements, its low half is their size instead of flags. */
#define HAS_ELEMENTS UINT32_C(0x80000000)

enum {
    GENERICS = 0x30,
    CATEGORY = 0xC0000,
    VALUE = 0x40000,
    ARRAY = 0x80000,
    HAS_REFERENCES = 0x1000000,

    IS_SHARED_FORM = 1, /* in the pointer to its class */
    HAS_OWN_MODULE = 0x10,
    MOST_ANCESTORS = 128,
    SMALLEST_OBJECT = 24
};

/*
 * On .NET 8 a table names the module that loaded it. If another defines it, that one is the last of
 * five optional words. Two of those have room in the table, and the rest follow its virtuals.
 */
static uint64_t module_of(nt_clr *clr, uint64_t table)
{
    uint32_t present = nt_peek_u32(clr, table + clr->at.table_flags2);
    uint64_t before = 0, virtuals = nt_peek(clr, table + clr->at.table_virtuals, 2);

    if (clr->major > 8 || !(present & HAS_OWN_MODULE))
        return nt_peek_word(clr, table + clr->at.table_module);
    for (unsigned bit = 1; bit < HAS_OWN_MODULE; bit *= 2)
        before += (present & bit) != 0;
    if ((present & (HAS_OWN_MODULE - 1)) == 2) /* the interfaces always take the second word */
        before = 0;
    before += before < 2 ? 0 : (virtuals + 7) / 8;
    return nt_peek_word(clr, table + clr->at.table_arguments + 8 * before);
}

static uint32_t row_of(nt_clr *clr, uint64_t table)
{
    return nt_peek_u32(clr, table + clr->at.table_flags2) >> clr->at.table_row_shift;
}

/*
 * A class points back at the table of its shared form, and the other forms point at that. The
 * continuations of runtime-async methods have tables that are made up, and share one class.
 */
static bool find_class(nt_clr *clr, uint64_t table, nt_clr_type *found)
{
    uint64_t link = nt_peek_word(clr, table + clr->at.table_class), owner;

    found->shared = link & IS_SHARED_FORM ? link - IS_SHARED_FORM : table;
    found->shape = nt_peek_word(clr, found->shared + clr->at.table_class);
    if (!found->shape || (found->shared | found->shape) % 8)
        return false;
    owner = nt_peek_word(clr, found->shape + clr->at.class_table);
    if (owner != found->shared)
        return clr->continuation_table &&
               nt_peek_word(clr, table + clr->at.table_parent) == clr->continuation_table &&
               nt_peek_word(clr, owner + clr->at.table_class) == found->shape;
    return row_of(clr, table) == row_of(clr, owner) &&
           nt_peek(clr, table + clr->at.table_virtuals, 2) ==
               nt_peek(clr, owner + clr->at.table_virtuals, 2);
}

static const nt_type *type_at(nt_clr *clr, uint64_t table, unsigned depth);

static const nt_type *read_type(nt_clr *clr, uint64_t table, unsigned depth)
{
    uint64_t parent = nt_peek_word(clr, table + clr->at.table_parent);
    nt_clr_type found;

    memset(&found, 0, sizeof(found)); /* the padding is interned too */
    if (table != clr->free_table) {
        if (depth > MOST_ANCESTORS || !find_class(clr, table, &found))
            return NULL;
        found.type.parent = type_at(clr, parent, depth + 1);
        found.module = module_of(clr, found.shared);
        found.token = nt_token(NT_TABLE_TYPE_DEF, row_of(clr, table));
        if (!found.module || (parent && !found.type.parent))
            return NULL;
    }
    found.flags = nt_peek_u32(clr, table);
    if (!clr->may_unload && !clr->is_dead && found.flags >> clr->at.table_unloading_bit & 1) {
        clr->may_unload = true;
        nt_map_free(&clr->known[NT_KNOWN_MODULES]);
    }
    found.type.table = table;
    found.type.base_size = nt_peek_u32(clr, table + clr->at.table_size);
    found.type.element_size = found.flags & HAS_ELEMENTS ? found.flags & UINT16_MAX : 0;
    found.type.is_value = (found.flags & CATEGORY) == VALUE;
    found.type.has_references = found.flags & HAS_REFERENCES;
    return nt_clr_keep(clr, &found, sizeof(found));
}

static const nt_type *type_at(nt_clr *clr, uint64_t table, unsigned depth)
{
    const void *known;

    if (table % 8 || table <= UINT16_MAX || table >> 56)
        return NULL;
    if (nt_recall(clr, NT_KNOWN_TYPES, table, &known))
        return known;
    return nt_remember(clr, NT_KNOWN_TYPES, table, read_type(clr, table, depth));
}

const nt_type *nt_type_at(nt_clr *clr, uint64_t table)
{
    return type_at(clr, table, 0);
}

/* During a collection, the low bits of an object's first word are marks. */
const nt_type *nt_type_of(nt_clr *clr, uint64_t object)
{
    const nt_type *type =
        object % 8 ? NULL : type_at(clr, nt_peek_word(clr, object) & ~UINT64_C(7), 0);

    return type && (type->element_size || type->base_size >= SMALLEST_OBJECT) ? type : NULL;
}

bool nt_is_array_type(const nt_type *type)
{
    return (nt_whole_type(type)->flags & CATEGORY) == ARRAY && type->parent;
}

/*
 * A generic type has a dictionary for each generic ancestor and then its own, which begins with its
 * arguments. Their numbers precede the list. An array has its element's type in place of the list.
 */
uint64_t nt_argument_handle(nt_clr *clr, const nt_type *type, size_t index)
{
    uint64_t list = nt_peek_word(clr, type->table + clr->at.table_arguments);

    if (nt_is_array_type(type))
        return index ? 0 : list;
    if (type->element_size || !(nt_whole_type(type)->flags & GENERICS) ||
        index >= nt_peek(clr, list - 2, 2))
        return 0;
    return nt_peek_word(clr,
                        nt_peek_word(clr, list + 8 * (nt_peek(clr, list - 4, 2) - 1)) + 8 * index);
}

const nt_type *nt_type_argument(nt_clr *clr, const nt_type *type, size_t index)
{
    return type ? nt_type_at(clr, nt_argument_handle(clr, type, index)) : NULL;
}
