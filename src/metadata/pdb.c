/* The layouts are those of the Portable PDB format specification, version 1.0. */
#include "ntrace/metadata/pdb.h"

#include <string.h>
#include <zlib.h>

#include "ntrace/base/map.h"
#include "ntrace/base/sha256.h"
#include "ntrace/base/text.h"
#include "ntrace/metadata/assembly.h"
#include "ntrace/metadata/image.h"
#include "ntrace/metadata/tables.h"

/* Columns. */
enum {
    DOCUMENT_NAME = 0,
    METHOD_DOCUMENT = 0,
    METHOD_POINTS = 1,
    CUSTOM_OWNER = 0,
    CUSTOM_KIND = 1,
    CUSTOM_VALUE = 2
};

enum {
    WHOLE_ID_SIZE = NT_PDB_ID_SIZE + 4, /* a stamp follows what a runtime reports */
    LONGEST_PATH = 4096,
    MOST_POINTS = 1 << 20 /* in one method */
};

/* 54FD2AC5-E925-401A-9C2A-F94F171072F8: the kind of record that lists a method's awaits. */
static const uint8_t awaits_kind[16] = {0xC5, 0x2A, 0xFD, 0x54, 0x25, 0xE9, 0x1A, 0x40,
                                        0x9C, 0x2A, 0xF9, 0x4F, 0x17, 0x10, 0x72, 0xF8};

/* The IL from `offset` up to the next point's. */
typedef struct {
    uint32_t offset;
    uint32_t document; /* a row */
    uint32_t line;     /* 0 if it is hidden: the compiler made the code up */
} sequence_point;

struct nt_pdb {
    nt_metadata metadata;
    nt_map awaits; /* a method's token to that of its record of them */
    nt_pool paths;
    nt_map documents; /* a row to the number of its path + 1 */
    bool is_damaged;

    uint32_t method;        /* the token that was last asked about */
    sequence_point *points; /* its points, in order of offset */
    size_t count, capacity;
    uint32_t *yields; /* the offset of each of its awaits */
    size_t yield_count, yield_capacity;
};

static void find_awaits(nt_pdb *pdb)
{
    const nt_metadata *metadata = &pdb->metadata;

    for (uint32_t row = 1; row <= metadata->tables[NT_TABLE_CUSTOM_DEBUG].rows; row++) {
        uint32_t record = nt_token(NT_TABLE_CUSTOM_DEBUG, row);
        nt_cursor kind = nt_metadata_guid(metadata, record, CUSTOM_KIND);

        if (!kind.failed && memcmp(kind.at, awaits_kind, sizeof(awaits_kind)) == 0)
            *nt_map_at(&pdb->awaits, nt_metadata_cell(metadata, record, CUSTOM_OWNER)) = record;
    }
}

nt_pdb *nt_pdb_parse(nt_buf *bytes)
{
    nt_pdb *pdb = nt_alloc(1, sizeof(*pdb));

    pdb->metadata.bytes = *bytes;
    *bytes = (nt_buf){0};
    if (!nt_metadata_parse(&pdb->metadata) || nt_cursor_left(&pdb->metadata.pdb) < WHOLE_ID_SIZE) {
        nt_pdb_free(pdb);
        return NULL;
    }
    find_awaits(pdb);
    return pdb;
}

void nt_pdb_free(nt_pdb *pdb)
{
    if (!pdb)
        return;
    nt_buf_free(&pdb->metadata.bytes);
    nt_map_free(&pdb->awaits);
    nt_pool_free(&pdb->paths);
    nt_map_free(&pdb->documents);
    free(pdb->points);
    free(pdb->yields);
    free(pdb);
}

static bool pdb_has_id(const nt_pdb *pdb, const uint8_t id[NT_PDB_ID_SIZE])
{
    return memcmp(pdb->metadata.pdb.at, id, NT_PDB_ID_SIZE) == 0;
}

/*
 * `checksum` has NT_SHA256_SIZE bytes. The compiler derives the id from it, so it was taken with
 * zeros for an id.
 */
static bool pdb_has_checksum(nt_pdb *pdb, const void *checksum)
{
    nt_buf *bytes = &pdb->metadata.bytes;
    char *id = bytes->data + ((const char *)pdb->metadata.pdb.at - bytes->data);
    uint8_t kept[WHOLE_ID_SIZE], digest[NT_SHA256_SIZE];

    memcpy(kept, id, sizeof(kept));
    memset(id, 0, sizeof(kept));
    nt_sha256(bytes->data, bytes->length, digest);
    memcpy(id, kept, sizeof(kept));
    return memcmp(digest, checksum, sizeof(digest)) == 0;
}

bool nt_pdb_is_damaged(const nt_pdb *pdb)
{
    return pdb->is_damaged;
}

/* Takes the rest of a point. Returns its line, or 0. `last` is the line of the last visible one. */
static uint32_t take_line(nt_cursor *blob, uint32_t last)
{
    uint32_t lines = nt_take_compressed(blob), columns = nt_take_compressed(blob);
    int64_t line;

    if (!lines && !columns)
        return 0;
    line = last ? (int64_t)last + nt_take_compressed_signed(blob) : nt_take_compressed(blob);
    nt_take_compressed(blob); /* the column */
    if (line <= 0 || line > INT32_MAX)
        nt_cursor_fail(blob);
    return (uint32_t)line;
}

static bool take_points(nt_pdb *pdb, nt_cursor blob, uint32_t document)
{
    uint64_t offset = 0;
    uint32_t last_line = 0;

    if (!nt_cursor_left(&blob))
        return !blob.failed;
    nt_take_compressed(&blob); /* the signature of the local variables */
    document = document ? document : nt_take_compressed(&blob);
    while (nt_cursor_left(&blob)) {
        uint32_t step = nt_take_compressed(&blob), line;

        if (!step && pdb->count) {
            document = nt_take_compressed(&blob);
            continue;
        }
        offset += step;
        if (offset > INT32_MAX || pdb->count == MOST_POINTS)
            return false;
        line = take_line(&blob, last_line);
        last_line = line ? line : last_line;
        NT_APPEND(pdb->points, pdb->count, pdb->capacity,
                  (sequence_point){(uint32_t)offset, document, line});
    }
    return !blob.failed;
}

/* How many points begin at or before `offset`. The last of them holds it. */
static size_t points_up_to(const nt_pdb *pdb, uint32_t offset)
{
    size_t low = 0;

    NT_SKIP_WHILE(low, pdb->count, pdb->points[low].offset <= offset);
    return low;
}

/* Makes a hidden point part of the statement before it. */
static void reveal(nt_pdb *pdb, size_t index)
{
    sequence_point *point = &pdb->points[index];

    if (index && !point->line)
        *point = (sequence_point){point->offset, point[-1].document, point[-1].line};
}

/*
 * A Debug build stores a condition, and hides the load and the short branch that follow. A tight
 * loop spends much of its time there. They take three or four bytes, too few for any call.
 */
static void reveal_branches(nt_pdb *pdb)
{
    for (size_t i = 0; i + 1 < pdb->count; i++) {
        uint32_t size = pdb->points[i + 1].offset - pdb->points[i].offset;

        if (size == 3 || size == 4)
            reveal(pdb, i);
    }
}

/* The code that suspends and resumes at an await is hidden, and follows that of its statement. */
static void reveal_awaits(nt_pdb *pdb)
{
    uint32_t record = (uint32_t)nt_map_get(&pdb->awaits, pdb->method);
    nt_cursor awaits = nt_metadata_blob(&pdb->metadata, record, CUSTOM_VALUE);

    nt_take_u32(&awaits); /* the handler of exceptions */
    while (nt_cursor_left(&awaits)) {
        uint32_t yield = nt_take_u32(&awaits);
        size_t count = points_up_to(pdb, yield);

        NT_APPEND(pdb->yields, pdb->yield_count, pdb->yield_capacity, yield);
        if (count)
            reveal(pdb, count - 1);
        nt_take_u32(&awaits); /* where it resumes, and in which method */
        nt_take_compressed(&awaits);
    }
}

static void load_method(nt_pdb *pdb, uint32_t token)
{
    const nt_metadata *metadata = &pdb->metadata;
    uint32_t row = nt_token(NT_TABLE_METHOD_DEBUG, nt_token_row(token));

    if (token == pdb->method)
        return;
    pdb->method = token;
    pdb->count = pdb->yield_count = 0;
    if (nt_token_table(token) != NT_TABLE_METHOD_DEF ||
        !nt_metadata_cell(metadata, row, METHOD_POINTS))
        return;
    if (take_points(pdb, nt_metadata_blob(metadata, row, METHOD_POINTS),
                    nt_token_row(nt_metadata_cell(metadata, row, METHOD_DOCUMENT)))) {
        reveal_branches(pdb);
        reveal_awaits(pdb);
    } else {
        pdb->count = 0;
        pdb->is_damaged = true;
    }
}

/* A name is stored as a separator and a list of parts. It is left empty if it is damaged. */
static void join_path(const nt_metadata *metadata, uint32_t document, nt_buf *path)
{
    nt_cursor name = nt_metadata_blob(metadata, nt_token(NT_TABLE_DOCUMENT, nt_token_row(document)),
                                      DOCUMENT_NAME);
    char separator = (char)nt_take_u8(&name);

    for (size_t parts = 0; nt_cursor_left(&name); parts++) {
        nt_cursor part = nt_metadata_blob_at(metadata, nt_take_compressed(&name));

        if (part.failed || parts > LONGEST_PATH ||
            path->length + nt_cursor_left(&part) > LONGEST_PATH) {
            nt_cursor_fail(&name);
            break;
        }
        if (parts && separator)
            nt_buf_add_valid_utf8(path, &separator, 1);
        nt_buf_add_valid_utf8(path, (const char *)part.at, nt_cursor_left(&part));
    }
    if (name.failed)
        nt_buf_free(path);
}

static const char *path_of(nt_pdb *pdb, uint32_t document)
{
    uint64_t *number = nt_map_at(&pdb->documents, document);

    if (!*number) {
        nt_buf path = {0};

        join_path(&pdb->metadata, document, &path);
        *number = 1 + nt_intern_text(&pdb->paths, nt_buf_text(&path));
        nt_buf_free(&path);
    }
    return nt_pool_text(&pdb->paths, (uint32_t)(*number - 1));
}

nt_source_lines nt_pdb_lines(nt_pdb *pdb, uint32_t token, uint32_t first, uint32_t last)
{
    nt_source_lines lines = {0};
    size_t next;

    load_method(pdb, token);
    next = points_up_to(pdb, first);
    for (next -= next > 0; next < pdb->count && pdb->points[next].offset <= last; next++) {
        const sequence_point *point = &pdb->points[next];
        const char *file = point->line ? path_of(pdb, point->document) : NULL;

        if (!file)
            continue;
        pdb->is_damaged |= !*file;
        if (!*file || (lines.file && lines.file != file))
            return (nt_source_lines){0};
        lines.line = lines.file ? NT_MIN(lines.line, point->line) : point->line;
        lines.last_line = NT_MAX(lines.last_line, point->line);
        lines.file = file;
    }
    return lines;
}

uint32_t nt_pdb_next_statement(nt_pdb *pdb, uint32_t token, uint32_t offset)
{
    size_t next;

    load_method(pdb, token);
    next = points_up_to(pdb, offset);
    while (next < pdb->count && !pdb->points[next].line)
        next++;
    return next < pdb->count ? pdb->points[next].offset : UINT32_MAX;
}

uint32_t nt_pdb_await(nt_pdb *pdb, uint32_t token, size_t index)
{
    load_method(pdb, token);
    return index < pdb->yield_count ? pdb->yields[index] : UINT32_MAX;
}

/* Finds the PDB that belongs to a module, and refuses any other. */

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
    else if (pdb && !pdb_has_id(pdb, search->module->pdb_id))
        why = "is from another build";
    else if (!pdb || (checksum->length && !pdb_has_checksum(pdb, checksum->data)))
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
static nt_pdb *try_assembly(pdb_search *search, const nt_image *image)
{
    const nt_module *module = search->module;

    search->reference = nt_image_pdb_reference(image);
    if (memcmp(search->reference.id, module->pdb_id, NT_PDB_ID_SIZE) != 0) {
        if (search->reference.embedded_size)
            refuse(search, module->path, "is from another build");
        nt_pdb_reference_free(&search->reference);
    }
    return search->reference.embedded_size ? try_embedded(search, image) : NULL;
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

nt_pdb *nt_pdb_find_for(const nt_module *module, const nt_image *image, nt_error *error)
{
    static const uint8_t no_id[NT_PDB_ID_SIZE];
    pdb_search search = {module, .error = error};
    nt_pdb *pdb;

    error->kind = NT_E_NONE;
    if (memcmp(module->pdb_id, no_id, sizeof(no_id)) == 0)
        return NULL;
    pdb = image ? try_assembly(&search, image) : NULL;
    pdb = pdb ? pdb : try_beside(&search);
    pdb = pdb ? pdb : try_file(&search, module->pdb_path);
    if (pdb)
        error->kind = NT_E_NONE;
    nt_pdb_reference_free(&search.reference);
    return pdb;
}

nt_pdb *nt_pdb_find(const nt_module *module, nt_error *error)
{
    nt_image image;
    bool is_open = nt_image_open(&image, module->root, module->path);
    nt_pdb *pdb = nt_pdb_find_for(module, is_open ? &image : NULL, error);

    if (is_open)
        nt_image_close(&image);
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
