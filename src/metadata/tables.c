#include "ntrace/metadata/tables.h"

#include <string.h>

/* What a column can hold: a row of one table, a row of one of several, or something plain. */
/* clang-format off */
enum {
    MODULE, TYPE_REF, TYPE_DEF, FIELD_POINTER, FIELD, METHOD_POINTER, METHOD, PARAMETER_POINTER,
    PARAMETER, INTERFACE, MEMBER_REF, CONSTANT, ATTRIBUTE, MARSHAL, SECURITY, CLASS_LAYOUT,
    FIELD_LAYOUT, SIGNATURE, EVENT_MAP, EVENT_POINTER, EVENT, PROPERTY_MAP, PROPERTY_POINTER,
    PROPERTY, SEMANTICS, OVERRIDE, MODULE_REF, TYPE_SPEC, IMPORT, FIELD_DATA, EDIT_LOG, EDIT_MAP,
    ASSEMBLY, ASSEMBLY_PROCESSOR, ASSEMBLY_SYSTEM, ASSEMBLY_REF, FILE_REF = 0x26, EXPORTED_TYPE,
    RESOURCE, NESTING, GENERIC_PARAMETER, METHOD_SPEC, CONSTRAINT, DOCUMENT = 0x30, METHOD_DEBUG,
    LOCAL_SCOPE, LOCAL_VARIABLE, LOCAL_CONSTANT, IMPORT_SCOPE, STATE_MACHINE, CUSTOM_DEBUG,
    NO_TABLE = NT_TABLE_COUNT - 1,

    ANY_TYPE, ANY_METHOD, SCOPE, MEMBER_OWNER, CONSTRUCTOR, HAS_CONSTANT, HAS_MARSHAL, HAS_SECURITY,
    HAS_SEMANTICS, HAS_IMPORT, HOME, HAS_ATTRIBUTE, HAS_DEBUG,

    U16, U32, STRING, GUID, BLOB
};
/* clang-format on */

#define ATTRIBUTE_OWNERS                                                                     \
    METHOD, FIELD, TYPE_REF, TYPE_DEF, PARAMETER, INTERFACE, MEMBER_REF, MODULE, SECURITY,   \
        PROPERTY, EVENT, SIGNATURE, MODULE_REF, TYPE_SPEC, ASSEMBLY, ASSEMBLY_REF, FILE_REF, \
        EXPORTED_TYPE, RESOURCE, GENERIC_PARAMETER, CONSTRAINT, METHOD_SPEC

typedef struct {
    uint8_t count;
    uint8_t items[27];
} list;

#define LIST(...)                         \
    {                                     \
        sizeof((uint8_t[]){__VA_ARGS__}), \
        {                                 \
            __VA_ARGS__                   \
        }                                 \
    }

/* The lowest bits of such a cell choose among these tables. */
static const list choices[U16] = {
    [ANY_TYPE] = LIST(TYPE_DEF, TYPE_REF, TYPE_SPEC),
    [ANY_METHOD] = LIST(METHOD, MEMBER_REF),
    [SCOPE] = LIST(MODULE, MODULE_REF, ASSEMBLY_REF, TYPE_REF),
    [MEMBER_OWNER] = LIST(TYPE_DEF, TYPE_REF, MODULE_REF, METHOD, TYPE_SPEC),
    [CONSTRUCTOR] = LIST(NO_TABLE, NO_TABLE, METHOD, MEMBER_REF, NO_TABLE),
    [HAS_CONSTANT] = LIST(FIELD, PARAMETER, PROPERTY),
    [HAS_MARSHAL] = LIST(FIELD, PARAMETER),
    [HAS_SECURITY] = LIST(TYPE_DEF, METHOD, ASSEMBLY),
    [HAS_SEMANTICS] = LIST(EVENT, PROPERTY),
    [HAS_IMPORT] = LIST(FIELD, METHOD),
    [HOME] = LIST(FILE_REF, ASSEMBLY_REF, EXPORTED_TYPE),
    [HAS_ATTRIBUTE] = LIST(ATTRIBUTE_OWNERS),
    [HAS_DEBUG] =
        LIST(ATTRIBUTE_OWNERS, DOCUMENT, LOCAL_SCOPE, LOCAL_VARIABLE, LOCAL_CONSTANT, IMPORT_SCOPE),
};

/* Tables lie end to end, so this has every one that can come before one that is read. */
static const list columns[NT_TABLE_COUNT] = {
    [MODULE] = LIST(U16, STRING, GUID, GUID, GUID),
    [TYPE_REF] = LIST(SCOPE, STRING, STRING),
    [TYPE_DEF] = LIST(U32, STRING, STRING, ANY_TYPE, FIELD, METHOD),
    [FIELD_POINTER] = LIST(FIELD),
    [FIELD] = LIST(U16, STRING, BLOB),
    [METHOD_POINTER] = LIST(METHOD),
    [METHOD] = LIST(U32, U16, U16, STRING, BLOB, PARAMETER),
    [PARAMETER_POINTER] = LIST(PARAMETER),
    [PARAMETER] = LIST(U16, U16, STRING),
    [INTERFACE] = LIST(TYPE_DEF, ANY_TYPE),
    [MEMBER_REF] = LIST(MEMBER_OWNER, STRING, BLOB),
    [CONSTANT] = LIST(U16, HAS_CONSTANT, BLOB),
    [ATTRIBUTE] = LIST(HAS_ATTRIBUTE, CONSTRUCTOR, BLOB),
    [MARSHAL] = LIST(HAS_MARSHAL, BLOB),
    [SECURITY] = LIST(U16, HAS_SECURITY, BLOB),
    [CLASS_LAYOUT] = LIST(U16, U32, TYPE_DEF),
    [FIELD_LAYOUT] = LIST(U32, FIELD),
    [SIGNATURE] = LIST(BLOB),
    [EVENT_MAP] = LIST(TYPE_DEF, EVENT),
    [EVENT_POINTER] = LIST(EVENT),
    [EVENT] = LIST(U16, STRING, ANY_TYPE),
    [PROPERTY_MAP] = LIST(TYPE_DEF, PROPERTY),
    [PROPERTY_POINTER] = LIST(PROPERTY),
    [PROPERTY] = LIST(U16, STRING, BLOB),
    [SEMANTICS] = LIST(U16, METHOD, HAS_SEMANTICS),
    [OVERRIDE] = LIST(TYPE_DEF, ANY_METHOD, ANY_METHOD),
    [MODULE_REF] = LIST(STRING),
    [TYPE_SPEC] = LIST(BLOB),
    [IMPORT] = LIST(U16, HAS_IMPORT, STRING, MODULE_REF),
    [FIELD_DATA] = LIST(U32, FIELD),
    [EDIT_LOG] = LIST(U32, U32),
    [EDIT_MAP] = LIST(U32),
    [ASSEMBLY] = LIST(U32, U16, U16, U16, U16, U32, BLOB, STRING, STRING),
    [ASSEMBLY_PROCESSOR] = LIST(U32),
    [ASSEMBLY_SYSTEM] = LIST(U32, U32, U32),
    [ASSEMBLY_REF] = LIST(U16, U16, U16, U16, U32, BLOB, STRING, STRING, BLOB),
    [FILE_REF] = LIST(U32, STRING, BLOB),
    [EXPORTED_TYPE] = LIST(U32, U32, STRING, STRING, HOME),
    [RESOURCE] = LIST(U32, U32, STRING, HOME),
    [NESTING] = LIST(TYPE_DEF, TYPE_DEF),
    [DOCUMENT] = LIST(BLOB, GUID, BLOB, GUID),
    [METHOD_DEBUG] = LIST(DOCUMENT, BLOB),
    [LOCAL_SCOPE] = LIST(METHOD, IMPORT_SCOPE, LOCAL_VARIABLE, LOCAL_CONSTANT, U32, U32),
    [LOCAL_VARIABLE] = LIST(U16, U16, STRING),
    [LOCAL_CONSTANT] = LIST(STRING, BLOB),
    [IMPORT_SCOPE] = LIST(IMPORT_SCOPE, BLOB),
    [STATE_MACHINE] = LIST(METHOD, METHOD),
    [CUSTOM_DEBUG] = LIST(HAS_DEBUG, GUID, BLOB),
};

enum {
    PAGE = 4096,
    LONGEST_HEADER = 512 /* of the whole, and of the tables */
};

/* Copies the next `size` bytes from the source, unless they are here already. */
static nt_cursor fetch(const nt_metadata *metadata, nt_cursor from, size_t size)
{
    const nt_far_bytes *source = &metadata->source;
    size_t start, end;

    if (!source->read || !nt_cursor_left(&from))
        return from;
    start = (size_t)((const char *)from.at - metadata->bytes.data);
    end = start + NT_MIN(size, nt_cursor_left(&from));
    for (size_t at = start - start % PAGE; at < end; at += PAGE)
        if (!metadata->has_page[at / PAGE])
            metadata->has_page[at / PAGE] =
                source->read(source->context, source->address + at, metadata->bytes.data + at,
                             NT_MIN(metadata->bytes.length - at, PAGE));
    return from;
}

/* What the widths of columns depend on. */
typedef struct {
    uint32_t rows[NT_TABLE_COUNT]; /* in a PDB, those of its assembly too */
    uint8_t large_heaps;           /* a bit each for STRING, GUID and BLOB */
} sizes;

static unsigned choice_bits(const list *choice)
{
    unsigned bits = 0;

    while (1U << bits < choice->count)
        bits++;
    return bits;
}

static unsigned width_of(unsigned column, const sizes *known)
{
    uint32_t rows = 0;

    if (column >= STRING)
        return known->large_heaps >> (column - STRING) & 1 ? 4 : 2;
    if (column >= U16)
        return column == U32 ? 4 : 2;
    if (column < NT_TABLE_COUNT)
        return known->rows[column] > UINT16_MAX ? 4 : 2;
    for (size_t i = 0; i < choices[column].count; i++)
        rows = NT_MAX(rows, known->rows[choices[column].items[i]]);
    return rows > 0xFFFFU >> choice_bits(&choices[column]) ? 4 : 2;
}

static void take_row_counts(nt_cursor *stream, uint64_t present, sizes *known)
{
    for (unsigned table = 0; table < NT_TABLE_COUNT; table++)
        if (present >> table & 1)
            known->rows[table] = nt_take_u32(stream);
}

static bool find_tables(nt_metadata *metadata, nt_cursor stream)
{
    nt_cursor pdb = metadata->pdb;
    sizes known = {0};
    uint64_t present;

    nt_take(&pdb, 24); /* its id and the entry point */
    take_row_counts(&pdb, nt_take_u64(&pdb), &known);
    nt_take(&stream, 6);
    known.large_heaps = (uint8_t)nt_take_u16(&stream);
    present = nt_take_u64(&stream);
    nt_take(&stream, 8);
    take_row_counts(&stream, present, &known);
    for (unsigned number = 0; number < NT_TABLE_COUNT; number++) {
        const list *layout = &columns[number];
        nt_table *table = &metadata->tables[number];

        if (!(present >> number & 1))
            continue;
        if (!layout->count)
            break;
        for (size_t i = 0; i < layout->count; i++)
            table->starts[i + 1] = (uint8_t)(table->starts[i] + width_of(layout->items[i], &known));
        table->row_size = table->starts[layout->count];
        table->bytes = nt_take_cursor(&stream, (uint64_t)known.rows[number] * table->row_size);
        if (stream.failed || known.rows[number] != nt_token_row(known.rows[number]))
            return false;
        table->rows = known.rows[number];
    }
    return !stream.failed;
}

bool nt_metadata_parse(nt_metadata *metadata)
{
    const nt_cursor all = nt_cursor_over(metadata->bytes.data, metadata->bytes.length);
    nt_cursor root = fetch(metadata, all, LONGEST_HEADER), tables = nt_cursor_over(NULL, 0);

    metadata->strings = metadata->blobs = metadata->guids = metadata->pdb = tables;
    if (nt_take_u32(&root) != 0x424A5342) /* "BSJB" */
        return false;
    nt_take(&root, 8);
    nt_take(&root, nt_take_u32(&root));
    for (uint32_t count = nt_take_u32(&root) >> 16; count; count--) {
        nt_cursor stream = all;
        const char *name; /* the buffer ends with a NUL */

        nt_take(&stream, nt_take_u32(&root));
        stream = nt_take_cursor(&stream, nt_take_u32(&root));
        name = (const char *)root.at;
        if (!nt_take(&root, strlen(name) / 4 * 4 + 4) || stream.failed)
            return false;
        if (strcmp(name, "#~") == 0)
            tables = stream;
        else if (strcmp(name, "#Strings") == 0)
            metadata->strings = stream;
        else if (strcmp(name, "#Blob") == 0)
            metadata->blobs = stream;
        else if (strcmp(name, "#GUID") == 0)
            metadata->guids = stream;
        else if (strcmp(name, "#Pdb") == 0)
            metadata->pdb = stream;
    }
    return find_tables(metadata, fetch(metadata, tables, LONGEST_HEADER));
}

bool nt_metadata_parse_far(nt_metadata *metadata, nt_far_bytes source, size_t size)
{
    metadata->source = source;
    metadata->bytes = (nt_buf){nt_alloc(size + 1, 1), size, size + 1};
    metadata->has_page = nt_alloc(size / PAGE + 1, sizeof(bool));
    return nt_metadata_parse(metadata);
}

void nt_metadata_free(nt_metadata *metadata)
{
    nt_buf_free(&metadata->bytes);
    free(metadata->has_page);
    *metadata = (nt_metadata){0};
}

/* The token that a cell of this kind of column refers to, or the plain value. */
static uint32_t decode(unsigned column, uint32_t value)
{
    unsigned bits, choice;

    if (column >= U16)
        return value;
    if (column < NT_TABLE_COUNT)
        return nt_token(column, nt_token_row(value));
    bits = choice_bits(&choices[column]);
    choice = value & ((1U << bits) - 1);
    return choice < choices[column].count
               ? nt_token(choices[column].items[choice], nt_token_row(value >> bits))
               : 0;
}

uint32_t nt_metadata_cell(const nt_metadata *metadata, uint32_t token, unsigned column)
{
    unsigned number = NT_MIN(nt_token_table(token), NO_TABLE);
    const nt_table *table = &metadata->tables[number];
    uint32_t index = nt_token_row(token) - 1;
    nt_cursor cell = table->bytes;

    if (index >= table->rows || column >= columns[number].count)
        return 0;
    nt_take(&cell, (uint64_t)index * table->row_size + table->starts[column]);
    fetch(metadata, cell, 4);
    return decode(columns[number].items[column],
                  table->starts[column + 1] - table->starts[column] == 4 ? nt_take_u32(&cell)
                                                                         : nt_take_u16(&cell));
}

/* Empty metadata has NULL for its heaps, and C forbids adding even 0 to that. */
static nt_cursor heap_from(nt_cursor heap, uint64_t place)
{
    heap = nt_cursor_over(heap.at, nt_cursor_left(&heap));
    nt_take(&heap, place);
    return heap;
}

const char *nt_metadata_string(const nt_metadata *metadata, uint32_t token, unsigned column)
{
    nt_cursor heap = heap_from(metadata->strings, nt_metadata_cell(metadata, token, column));

    fetch(metadata, heap, NT_LONGEST_NAME + 1);
    return nt_cursor_left(&heap) &&
                   memchr(heap.at, 0, NT_MIN(nt_cursor_left(&heap), NT_LONGEST_NAME + 1))
               ? (const char *)heap.at
               : "";
}

nt_cursor nt_metadata_guid(const nt_metadata *metadata, uint32_t token, unsigned column)
{
    nt_cursor heap =
        heap_from(metadata->guids, (uint64_t)(nt_metadata_cell(metadata, token, column) - 1) * 16);

    return fetch(metadata, nt_take_cursor(&heap, 16), 16);
}

nt_cursor nt_metadata_blob_at(const nt_metadata *metadata, uint32_t place)
{
    nt_cursor heap = heap_from(metadata->blobs, place);

    fetch(metadata, heap, 4);
    return fetch(metadata, nt_take_cursor(&heap, nt_take_compressed(&heap)), SIZE_MAX);
}

nt_cursor nt_metadata_blob(const nt_metadata *metadata, uint32_t token, unsigned column)
{
    return nt_metadata_blob_at(metadata, nt_metadata_cell(metadata, token, column));
}

/* Big-endian, after a 0, a 10 or a 110 that tells how many `bits` follow. */
static uint32_t take_bits(nt_cursor *blob, unsigned *bits)
{
    uint32_t value = nt_take_u8(blob);

    *bits = value < 0x80 ? 7 : value < 0xC0 ? 14 : 29;
    if (value >= 0xE0)
        nt_cursor_fail(blob);
    for (unsigned more = *bits / 8; more; more--)
        value = value << 8 | nt_take_u8(blob);
    return blob->failed ? 0 : value & ((UINT32_C(1) << *bits) - 1);
}

uint32_t nt_take_compressed(nt_cursor *blob)
{
    unsigned bits;

    return take_bits(blob, &bits);
}

/* The sign has been rotated into the lowest bit. */
int32_t nt_take_compressed_signed(nt_cursor *blob)
{
    unsigned bits;
    uint32_t value = take_bits(blob, &bits);

    return (int32_t)(value >> 1) - (int32_t)((value & 1) << (bits - 1));
}
