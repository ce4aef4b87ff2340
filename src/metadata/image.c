/* The layouts are those of ECMA-335, partition II, section 25. */
#include "ntrace/metadata/image.h"

#include <string.h>

#include "ntrace/base/sha256.h"
#include "ntrace/metadata/assembly.h"

enum {
    HEAD = 4096,
    MOST_READ = 64 << 20,
    SECTION_SIZE = 40,
    DEBUG_DIRECTORY = 6,
    CLI_DIRECTORY = 14
};

/* The entries of the debug directory. */
enum {
    ENTRY_SIZE = 28,
    MOST_ENTRIES = 32,
    CODE_VIEW = 2,
    EMBEDDED_PDB = 17,
    PDB_CHECKSUM = 19
};

/* Even to look at a path that begins with two separators may send Windows to another machine. */
char *nt_local_file(const char *root, const char *path)
{
    char *local;

    if (!nt_path_is_absolute(path) || (nt_is_separator(path[0]) && !strcspn(path + 1, "/\\?")))
        return NULL;
    local = nt_format("%s%s", root ? root : "", path);
    if (nt_path_is_regular(local))
        return local;
    free(local);
    return NULL;
}

char *nt_file_beside(const nt_module *module, const char *ending)
{
    char *path, *local;

    if (!nt_is_program_path(module->path))
        return NULL;
    path = nt_format("%.*s%s", (int)(strlen(module->path) - strlen(".dll")), module->path, ending);
    local = nt_local_file(module->root, path);
    free(path);
    return local;
}

nt_cursor nt_image_load(const nt_image *image, uint64_t offset, uint64_t size, nt_buf *buf)
{
    size_t length = (size_t)NT_MIN(NT_MIN(size, image->size), MOST_READ);
    const nt_far_bytes *memory = &image->memory;
    int64_t got;
    char *room;

    nt_buf_resize(buf, 0);
    room = nt_buf_reserve(buf, length);
    got = memory->read
              ? (int64_t)memory->read(memory->context, memory->address + offset, room, length)
              : nt_file_read(image->file, room, length, (int64_t)offset);
    nt_buf_resize(buf, (size_t)NT_MAX(got, 0));
    return nt_cursor_over(buf->data, buf->length);
}

/* Where the bytes for an address lie; 0 if no section has them. */
static uint64_t offset_of(const nt_image *image, uint32_t address)
{
    for (nt_cursor rest = image->sections; nt_cursor_left(&rest);) {
        nt_cursor section = nt_take_cursor(&rest, SECTION_SIZE);
        uint32_t within = address - nt_u32_at(section, 12);

        if (within < nt_u32_at(section, 16))
            return image->is_mapped ? address : (uint64_t)nt_u32_at(section, 20) + within;
    }
    return 0;
}

nt_cursor nt_image_load_at(const nt_image *image, uint32_t address, uint32_t size, nt_buf *buf)
{
    uint64_t offset = offset_of(image, address);

    return nt_image_load(image, offset, offset ? size : 0, buf);
}

/* A header is "tiny" or "fat". */
nt_cursor nt_image_il(const nt_image *image, uint32_t body, nt_buf *buf)
{
    nt_cursor header = nt_image_load_at(image, body, 8, buf);
    uint32_t flags = nt_take_u32(&header), size = nt_take_u32(&header);

    if ((flags & 3) == 2)
        return nt_image_load_at(image, body + 1, (flags & 0xFF) >> 2, buf);
    return nt_image_load_at(image, body + (flags >> 12 & 15) * 4, NT_MIN(size, 1U << 20), buf);
}

/* Loads what an address in the mapped image and a size, both at `place`, stand for. */
static nt_cursor load_mapped(const nt_image *image, nt_cursor bytes, size_t place, nt_buf *buf)
{
    return nt_image_load_at(image, nt_u32_at(bytes, place), nt_u32_at(bytes, place + 4), buf);
}

static void read_headers(nt_image *image)
{
    nt_cursor head = nt_image_load(image, 0, HEAD, &image->head), header;

    nt_take(&head, nt_u32_at(head, 0x3C));
    header = nt_take_cursor(&head, 24);
    image->machine = (uint16_t)nt_u32_at(header, 4);
    image->directories = nt_take_cursor(&head, nt_u32_at(header, 20) & 0xFFFF);
    image->sections = nt_take_cursor(&head, (uint64_t)(nt_u32_at(header, 4) >> 16) * SECTION_SIZE);
    nt_take(&image->directories, (nt_u32_at(image->directories, 0) & 0xFFFF) == 0x20B ? 112 : 96);
}

bool nt_image_open(nt_image *image, const char *root, const char *path)
{
    char *local = nt_is_program_path(path) ? nt_local_file(root, path) : NULL;
    uv_stat_t stat;

    *image = (nt_image){local ? nt_file_open(local, UV_FS_O_RDONLY) : -1};
    free(local);
    if (image->file < 0)
        return false;
    image->size = nt_file_fstat(image->file, &stat) ? 0 : stat.st_size;
    read_headers(image);
    return true;
}

void nt_image_open_far(nt_image *image, nt_far_bytes memory, uint64_t size, bool is_mapped)
{
    *image = (nt_image){-1, memory, is_mapped, .size = size};
    read_headers(image);
}

void nt_image_close(nt_image *image)
{
    if (!image->memory.read)
        nt_file_close(image->file);
    nt_buf_free(&image->head);
}

bool nt_image_metadata(const nt_image *image, nt_metadata *metadata)
{
    nt_buf *bytes = &metadata->bytes;
    nt_cursor header = load_mapped(image, image->directories, (size_t)CLI_DIRECTORY * 8, bytes);
    uint32_t address = nt_u32_at(header, 8), size = nt_u32_at(header, 12);
    nt_far_bytes source = image->memory;

    if (!source.read) {
        nt_image_load_at(image, address, size, bytes);
        return nt_metadata_parse(metadata);
    }
    nt_buf_free(bytes);
    source.address += offset_of(image, address);
    return nt_metadata_parse_far(metadata, source, NT_MIN(size, MOST_READ));
}

static bool take_word(nt_cursor *data, const char *word, size_t size)
{
    const uint8_t *bytes = nt_take(data, size);

    return bytes && memcmp(bytes, word, size) == 0;
}

/* Precompiled code has a PDB of its own, whose entry comes first. The last is that of the IL. */
static void note_entry(nt_pdb_reference *reference, uint32_t kind, nt_cursor data)
{
    if (kind == CODE_VIEW && take_word(&data, "RSDS", 4) &&
        nt_cursor_left(&data) > NT_PDB_ID_SIZE + 4) {
        memcpy(reference->id, nt_take(&data, NT_PDB_ID_SIZE + 4), NT_PDB_ID_SIZE);
        nt_buf_resize(&reference->path, 0);
        nt_buf_puts(&reference->path, (const char *)data.at); /* its buffer ends with a NUL */
    } else if (kind == PDB_CHECKSUM && take_word(&data, "SHA256", 7) &&
               nt_cursor_left(&data) == NT_SHA256_SIZE) {
        nt_buf_resize(&reference->checksum, 0);
        nt_buf_add(&reference->checksum, data.at, NT_SHA256_SIZE);
    }
}

nt_pdb_reference nt_image_pdb_reference(const nt_image *image)
{
    nt_pdb_reference reference = {0};
    nt_buf directory = {0}, data = {0};
    nt_cursor entries =
        load_mapped(image, image->directories, (size_t)DEBUG_DIRECTORY * 8, &directory);

    for (int i = 0; i < MOST_ENTRIES && nt_cursor_left(&entries); i++) {
        nt_cursor entry = nt_take_cursor(&entries, ENTRY_SIZE);
        uint32_t kind = nt_u32_at(entry, 12), size = nt_u32_at(entry, 16);
        uint32_t offset = nt_u32_at(entry, image->is_mapped ? 20 : 24);

        if (kind == EMBEDDED_PDB) {
            reference.embedded_at = offset;
            reference.embedded_size = size;
        } else {
            note_entry(&reference, kind, nt_image_load(image, offset, NT_MIN(size, HEAD), &data));
        }
    }
    nt_buf_free(&directory);
    nt_buf_free(&data);
    return reference;
}

void nt_pdb_reference_free(nt_pdb_reference *reference)
{
    nt_buf_free(&reference->path);
    nt_buf_free(&reference->checksum);
    *reference = (nt_pdb_reference){0};
}
