/* Portable PDBs, which tell the source file and line that a method's IL came from. */
#ifndef NT_METADATA_PDB_H
#define NT_METADATA_PDB_H

#include "ntrace/base/error.h"
#include "ntrace/metadata/image.h"

enum {
    NT_LARGEST_PDB = 256 << 20
};

/* Some statement that begins from `line` to `last_line`. Mostly they are equal. {0} is unknown. */
typedef struct {
    const char *file; /* as the compiler knew it */
    uint32_t line, last_line;
    bool is_approximate; /* optimized code, of which only most comes from there */
} nt_source_lines;

typedef struct nt_pdb nt_pdb;

/*
 * Blocks. Finds the PDB of this very build: within the assembly, beside it, or where it was
 * written. If there is none it returns NULL, and `error` tells why those that it found will not do.
 * The error's kind is NT_E_NONE if it found none at all.
 */
nt_pdb *nt_pdb_find(const nt_module *module, nt_error *error);

/* Likewise, where the assembly's image is at hand. */
nt_pdb *nt_pdb_find_for(const nt_module *module, const nt_image *image, nt_error *error);

/* Takes over the bytes. NULL if they are no portable PDB. */
nt_pdb *nt_pdb_parse(nt_buf *bytes);

void nt_pdb_free(nt_pdb *pdb); /* NULL is fine */

/*
 * The statements that a method's IL belongs to, from the offset `first` to `last`. Unknown for
 * code that the compiler made up, and for code from several files. The PDB owns the file's name.
 */
nt_source_lines nt_pdb_lines(nt_pdb *pdb, uint32_t token, uint32_t first, uint32_t last);

/* Where the next statement of the source begins after the IL offset, or UINT32_MAX. */
uint32_t nt_pdb_next_statement(nt_pdb *pdb, uint32_t token, uint32_t offset);

/*
 * The IL offset at which the method, a MoveNext, has stored its state in order to wait at its
 * await number `index`. UINT32_MAX after the last.
 */
uint32_t nt_pdb_await(nt_pdb *pdb, uint32_t token, size_t index);

/* Whether one of the look-ups so far has met with damage, and so gave no lines. */
bool nt_pdb_is_damaged(const nt_pdb *pdb);

/*
 * Blocks. One look-up for the assembly that is now at `path`. Returns the line and appends the
 * file's name to `file`, or returns 0 and sets `error` as nt_pdb_find() does.
 */
uint32_t nt_source_line_at(const char *path, uint32_t token, uint32_t offset, nt_buf *file,
                           nt_error *error);

#endif
