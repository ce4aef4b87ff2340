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
    NT_TABLE_METHOD_DEF = 0x06,
    NT_TABLE_MEMBER_REF = 0x0A,
    NT_TABLE_ATTRIBUTE = 0x0C,
    NT_TABLE_ASSEMBLY_REF = 0x23,
    NT_TABLE_DOCUMENT = 0x30,
    NT_TABLE_METHOD_DEBUG = 0x31,
    NT_TABLE_CUSTOM_DEBUG = 0x37,
    NT_TABLE_COUNT = 64,
    NT_MOST_COLUMNS = 9,
    NT_LONGEST_NAME = 1024 /* bytes; a longer string reads as empty */
};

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
