/* An assembly, on disk or in memory: the PE format, as far as it leads to metadata, IL and PDB. */
#ifndef NT_METADATA_IMAGE_H
#define NT_METADATA_IMAGE_H

#include "ntrace/metadata/assembly.h"
#include "ntrace/metadata/tables.h"
#include "ntrace/os/file.h"

typedef struct {
    uv_file file;
    nt_far_bytes memory; /* stands in for the file, if it has a `read` */
    bool is_mapped;      /* each section lies at its address, and not at its place in the file */
    uint16_t machine;
    uint64_t size;
    nt_buf head;
    nt_cursor sections, directories; /* within `head` */
} nt_image;

/* What the compiler noted of the PDB that it wrote. */
typedef struct {
    uint8_t id[NT_PDB_ID_SIZE]; /* zeros if there was none */
    nt_buf path;
    nt_buf checksum; /* its SHA-256, with its id zeroed; empty if that was not noted */
    uint32_t embedded_at, embedded_size; /* the place in the file of a packed PDB, or zeros */
} nt_pdb_reference;

/* False if it is no .dll or .exe file, and then there is nothing to close. */
bool nt_image_open(nt_image *image, const char *root, const char *path);
void nt_image_open_far(nt_image *image, nt_far_bytes memory, uint64_t size, bool is_mapped);
void nt_image_close(nt_image *image);

/* Replaces the content of `buf` with as much of that part as the file has. */
nt_cursor nt_image_load(const nt_image *image, uint64_t offset, uint64_t size, nt_buf *buf);

/* The same for an address in the image as a process would map it. */
nt_cursor nt_image_load_at(const nt_image *image, uint32_t address, uint32_t size, nt_buf *buf);

/* `metadata` starts as {0}. The caller frees it, whatever the result. */
bool nt_image_metadata(const nt_image *image, nt_metadata *metadata);

/* The IL of the method whose body has that address, up to a megabyte. */
nt_cursor nt_image_il(const nt_image *image, uint32_t body, nt_buf *buf);

nt_pdb_reference nt_image_pdb_reference(const nt_image *image);
void nt_pdb_reference_free(nt_pdb_reference *reference); /* leaves {0} */

#endif
