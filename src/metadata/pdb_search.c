/* Finds the PDB that belongs to a module, and refuses any other. */
#include <string.h>
#include <zlib.h>

#include "image.h"
#include "ntrace/metadata/assembly.h"
#include "pdb_checks.h"

enum {
    BEST_PACKING = 1032 /* deflate makes nothing smaller than this fraction */
};

typedef struct {
    const nt_module *module;
    nt_pdb_reference reference; /* {0} unless the file is still the one that was loaded */
    nt_error *error;
} pdb_search;

/* The first complaint is about the likeliest file, so it stays. */
static nt_pdb *refuse(pdb_search *search, const char *name, const char *why)
{
    if (!search->error->kind)
        nt_fail(search->error, NT_E_DAMAGED, "%s %s", name, why);
    return NULL;
}

/* Takes over the bytes. */
static nt_pdb *accept_bytes(pdb_search *search, const char *name, nt_buf *bytes)
{
    const nt_buf *checksum = &search->reference.checksum;
    bool is_windows = nt_skip_prefix(nt_buf_text(bytes), "Microsoft C/C++");
    nt_pdb *pdb = nt_pdb_parse(bytes);
    const char *why = NULL;

    if (is_windows)
        why = "is a Windows PDB; build with DebugType portable";
    else if (pdb && !nt_pdb_has_id(pdb, search->module->pdb_id))
        why = "is from another build";
    else if (!pdb || (checksum->length && !nt_pdb_has_checksum(pdb, checksum->data)))
        why = "is damaged";
    if (!why)
        return pdb;
    nt_pdb_free(pdb);
    return refuse(search, name, why);
}

/* After "MPDB" and the size comes deflate's raw form. Leaves `bytes` empty if it is damaged. */
static void unpack(nt_cursor packed, nt_buf *bytes)
{
    uint32_t magic = nt_take_u32(&packed), size = nt_take_u32(&packed);
    z_stream stream = {.next_in = (Bytef *)packed.at, .avail_in = (uInt)nt_cursor_left(&packed)};

    if (magic != 0x4244504D || size > NT_LARGEST_PDB || size / BEST_PACKING > stream.avail_in ||
        inflateInit2(&stream, -MAX_WBITS) != Z_OK)
        return;
    stream.next_out = (Bytef *)nt_buf_reserve(bytes, size);
    stream.avail_out = size;
    nt_buf_resize(bytes, inflate(&stream, Z_FINISH) == Z_STREAM_END ? stream.total_out : 0);
    inflateEnd(&stream);
}

static nt_pdb *try_embedded(pdb_search *search, const nt_image *image)
{
    const nt_pdb_reference *reference = &search->reference;
    nt_buf packed = {0}, bytes = {0};
    char *name = nt_format("the PDB within %s", search->module->path);
    nt_pdb *pdb;

    unpack(nt_image_load(image, reference->embedded_at, reference->embedded_size, &packed), &bytes);
    pdb = accept_bytes(search, name, &bytes);
    nt_buf_free(&packed);
    free(name);
    return pdb;
}

/* The assembly may hold the PDB, and otherwise it may have its checksum. */
static nt_pdb *try_assembly(pdb_search *search)
{
    const nt_module *module = search->module;
    nt_pdb *pdb = NULL;
    nt_image image;

    if (!nt_image_open(&image, module->root, module->path))
        return NULL;
    search->reference = nt_image_pdb_reference(&image);
    if (memcmp(search->reference.id, module->pdb_id, NT_PDB_ID_SIZE) != 0) {
        if (search->reference.embedded_size)
            refuse(search, module->path, "is from another build");
        nt_pdb_reference_free(&search->reference);
    } else if (search->reference.embedded_size) {
        pdb = try_embedded(search, &image);
    }
    nt_image_close(&image);
    return pdb;
}

static nt_pdb *try_file(pdb_search *search, const char *path)
{
    char *local = nt_has_suffix(path, ".pdb") ? nt_local_file(search->module->root, path) : NULL;
    nt_buf bytes = {0};
    int failure;

    if (!local)
        return NULL;
    failure = nt_file_load(local, NT_LARGEST_PDB, &bytes);
    free(local);
    if (!failure)
        return accept_bytes(search, path, &bytes);
    nt_buf_free(&bytes);
    return refuse(search, path, failure == UV_EFBIG ? "is larger than 256 MB" : "cannot be read");
}

static nt_pdb *try_beside(pdb_search *search)
{
    const char *module = search->module->path;
    char *path;
    nt_pdb *pdb;

    if (!nt_is_program_path(module))
        return NULL;
    path = nt_format("%.*s.pdb", (int)(strlen(module) - strlen(".dll")), module);
    pdb = try_file(search, path);
    free(path);
    return pdb;
}

nt_pdb *nt_pdb_find(const nt_module *module, nt_error *error)
{
    static const uint8_t no_id[NT_PDB_ID_SIZE];
    pdb_search search = {module, .error = error};
    nt_pdb *pdb;

    error->kind = NT_E_NONE;
    if (memcmp(module->pdb_id, no_id, sizeof(no_id)) == 0)
        return NULL;
    pdb = try_assembly(&search);
    pdb = pdb ? pdb : try_beside(&search);
    pdb = pdb ? pdb : try_file(&search, module->pdb_path);
    if (pdb)
        error->kind = NT_E_NONE;
    nt_pdb_reference_free(&search.reference);
    return pdb;
}

static nt_pdb *find_for_file(const char *path, nt_error *error)
{
    nt_pdb_reference reference = {0};
    nt_module module = {.path = path};
    nt_image image;
    nt_pdb *pdb;

    if (nt_image_open(&image, NULL, path)) {
        reference = nt_image_pdb_reference(&image);
        nt_image_close(&image);
    }
    module.pdb_path = nt_buf_text(&reference.path);
    memcpy(module.pdb_id, reference.id, NT_PDB_ID_SIZE);
    pdb = nt_pdb_find(&module, error);
    nt_pdb_reference_free(&reference);
    return pdb;
}

uint32_t nt_source_line_at(const char *path, uint32_t token, uint32_t offset, nt_buf *file,
                           nt_error *error)
{
    nt_pdb *pdb = find_for_file(path, error);
    nt_source_lines lines = pdb ? nt_pdb_lines(pdb, token, offset, offset) : (nt_source_lines){0};

    if (lines.file)
        nt_buf_puts(file, lines.file);
    else if (pdb && nt_pdb_is_damaged(pdb))
        nt_fail(error, NT_E_DAMAGED, "the PDB of %s is damaged", path);
    nt_pdb_free(pdb);
    return lines.line;
}
