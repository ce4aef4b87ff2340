/*
 * The tables and heaps of ECMA-335 metadata (partition II, sections 22 and 24), of which both an
 * assembly and a portable PDB are made. Whatever is out of bounds reads as 0 or as empty.
 */
#ifndef NT_METADATA_TABLES_H
#define NT_METADATA_TABLES_H

#include "ntrace/base/buf.h"
#include "ntrace/base/cursor.h"

/* The tables that are read. */
enum {
    NT_TABLE_TYPE_REF = 0x01,
    NT_TABLE_TYPE_DEF = 0x02,
    NT_TABLE_FIELD = 0x04,
    NT_TABLE_METHOD_DEF = 0x06,
    NT_TABLE_MEMBER_REF = 0x0A,
    NT_TABLE_ATTRIBUTE = 0x0C,
    NT_TABLE_TYPE_SPEC = 0x1B,
    NT_TABLE_ASSEMBLY = 0x20,
    NT_TABLE_ASSEMBLY_REF = 0x23,
    NT_TABLE_NESTING = 0x29,
    NT_TABLE_DOCUMENT = 0x30,
    NT_TABLE_METHOD_DEBUG = 0x31,
    NT_TABLE_CUSTOM_DEBUG = 0x37,
    NT_TABLE_COUNT = 64,
    NT_MOST_COLUMNS = 9,
    NT_LONGEST_NAME = 1024 /* bytes; a longer string reads as empty */
};

/* Their columns. A type's name is in the same ones whether it is defined or referred to. */
enum {
    NT_TYPE_FLAGS = 0,
    NT_TYPE_SCOPE = 0,
    NT_TYPE_NAME = 1,
    NT_TYPE_NAMESPACE = 2,
    NT_TYPE_BASE = 3,
    NT_TYPE_FIRST_METHOD = 5,
    NT_FIELD_NAME = 1,
    NT_FIELD_SIGNATURE = 2,
    NT_METHOD_BODY = 0,
    NT_METHOD_NAME = 3,
    NT_METHOD_SIGNATURE = 4,
    NT_MEMBER_OWNER = 0,
    NT_ATTRIBUTE_OWNER = 0,
    NT_ATTRIBUTE_CONSTRUCTOR = 1,
    NT_ATTRIBUTE_VALUE = 2,
    NT_ASSEMBLY_MAJOR = 1,
    NT_ASSEMBLY_REF_NAME = 6
};

/* Bytes that lie elsewhere, as in another process. `read` returns how many it got. */
typedef struct {
    size_t (*read)(void *context, uint64_t address, void *bytes, size_t size);
    void *context;
    uint64_t address;
} nt_far_bytes;

typedef struct {
    nt_cursor bytes;
    uint32_t rows;
    uint8_t row_size;
    uint8_t starts[NT_MOST_COLUMNS + 1]; /* of each column within a row, and then its end */
} nt_table;

typedef struct {
    nt_buf bytes; /* owned; all the rest points into it */
    nt_cursor strings, blobs, guids;
    nt_cursor pdb; /* the stream that only a PDB has, which begins with its id */
    nt_table tables[NT_TABLE_COUNT];
    nt_far_bytes source; /* if there is one, `bytes` is filled from it as it is needed */
    bool *has_page;
} nt_metadata;

/* A token names a row: its table is the top byte. Rows count from 1. */
static inline uint32_t nt_token(unsigned table, uint32_t row)
{
    return (uint32_t)table << 24 | row;
}

static inline unsigned nt_token_table(uint32_t token)
{
    return token >> 24;
}

static inline uint32_t nt_token_row(uint32_t token)
{
    return token & 0xFFFFFF;
}

/* Fills in the rest from `bytes`. False if they are not whole metadata. */
bool nt_metadata_parse(nt_metadata *metadata);

/* Likewise for `size` bytes elsewhere, of which it copies only what is asked for. */
bool nt_metadata_parse_far(nt_metadata *metadata, nt_far_bytes source, size_t size);

void nt_metadata_free(nt_metadata *metadata); /* leaves {0} */

/* A number, or a place in a heap. A column that refers to a row gives that row's token. */
uint32_t nt_metadata_cell(const nt_metadata *metadata, uint32_t token, unsigned column);

/* The content of the heap that the cell points into. */
const char *nt_metadata_string(const nt_metadata *metadata, uint32_t token, unsigned column);
nt_cursor nt_metadata_guid(const nt_metadata *metadata, uint32_t token, unsigned column);
nt_cursor nt_metadata_blob(const nt_metadata *metadata, uint32_t token, unsigned column);
nt_cursor nt_metadata_blob_at(const nt_metadata *metadata, uint32_t place);

/* The integers within a blob, of one, two or four bytes. */
uint32_t nt_take_compressed(nt_cursor *blob);
int32_t nt_take_compressed_signed(nt_cursor *blob);

#endif
