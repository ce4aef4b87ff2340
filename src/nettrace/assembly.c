/* The layouts are those of ECMA-335, partition II, sections 22, 24 and 25. */
#include "ntrace/nettrace/assembly.h"

#include <string.h>

#include "ntrace/base/cursor.h"
#include "ntrace/os/file.h"

enum {
    HEAD = 4096,
    MOST_READ = 16 << 20,
    CLI_DIRECTORY = 14
};

enum {
    MODULE,
    TYPE_REF,
    TYPE_DEF,
    FIELD = 4,
    METHOD_DEF = 6,
    MODULE_REF = 0x1A,
    TYPE_SPEC,
    ASSEMBLY_REF = 0x23,
    TABLE_COUNT = 64
};

typedef struct {
    uint64_t offset;
    uint32_t size;
} extent;

typedef struct {
    uv_file file;
    nt_buf head, scratch, names;
    nt_cursor sections;
    extent tables, strings;
} image;

/* Over as much of it as the file has. */
static nt_cursor load(const image *self, uint64_t offset, uint64_t size, nt_buf *buf)
{
    size_t length = (size_t)NT_MIN(size, MOST_READ);
    int64_t got;

    nt_buf_resize(buf, 0);
    got = nt_file_read(self->file, nt_buf_reserve(buf, length), length, (int64_t)offset);
    nt_buf_resize(buf, (size_t)NT_MAX(got, 0));
    return nt_cursor_over(buf->data, buf->length);
}

static uint32_t u32_at(nt_cursor bytes, size_t offset)
{
    nt_take(&bytes, offset);
    return nt_take_u32(&bytes);
}

/* Where an address of the mapped image lies in the file; 0 if nowhere. */
static uint64_t offset_of(const image *self, uint32_t address)
{
    for (nt_cursor rest = self->sections; nt_cursor_left(&rest);) {
        nt_cursor section = nt_take_cursor(&rest, 40);
        uint32_t within = address - u32_at(section, 12);

        if (within < u32_at(section, 16))
            return (uint64_t)u32_at(section, 20) + within;
    }
    return 0;
}

static uint64_t find_metadata(image *self)
{
    nt_cursor head = load(self, 0, HEAD, &self->head), header, optional;
    size_t directories;

    nt_take(&head, u32_at(head, 0x3C));
    header = nt_take_cursor(&head, 24);
    optional = nt_take_cursor(&head, u32_at(header, 20) & 0xFFFF);
    self->sections = nt_take_cursor(&head, (u32_at(header, 4) >> 16) * 40);
    directories = (u32_at(optional, 0) & 0xFFFF) == 0x20B ? 112 : 96;
    header = load(self, offset_of(self, u32_at(optional, directories + CLI_DIRECTORY * 8)), 12,
                  &self->scratch);
    return offset_of(self, u32_at(header, 8));
}

static bool find_streams(image *self)
{
    uint64_t start = find_metadata(self);
    nt_cursor root = load(self, start, HEAD, &self->scratch);

    if (nt_take_u32(&root) != 0x424A5342) /* "BSJB" */
        return false;
    nt_take(&root, 8);
    nt_take(&root, nt_take_u32(&root));
    for (uint32_t count = nt_take_u32(&root) >> 16; count && !root.failed; count--) {
        extent stream = {start + nt_take_u32(&root)};
        const char *name; /* the buffer ends with a NUL */

        stream.size = nt_take_u32(&root);
        name = (const char *)root.at;
        if (strcmp(name, "#~") == 0)
            self->tables = stream;
        else if (strcmp(name, "#Strings") == 0)
            self->strings = stream;
        nt_take(&root, strlen(name) / 4 * 4 + 4);
    }
    return self->tables.size && self->strings.size;
}

/* The bytes of an index into so many rows, of which `tag_bits` choose the table. */
static size_t index_size(uint32_t rows, int tag_bits)
{
    return rows < 0x10000U >> tag_bits ? 2 : 4;
}

/* Loads the table of types, and gives the size of a row and of a string's index in it. */
static nt_cursor load_type_table(image *self, size_t *row_size, size_t *string)
{
    nt_cursor head = load(self, self->tables.offset, HEAD, &self->scratch);
    uint32_t heaps = u32_at(head, 4) >> 16, rows[TABLE_COUNT] = {0}, scopes, bases;
    uint64_t present, before;

    nt_take(&head, 8);
    present = nt_take_u64(&head);
    nt_take(&head, 8);
    for (int table = 0; table < TABLE_COUNT; table++)
        rows[table] = present >> table & 1 ? nt_take_u32(&head) : 0;
    scopes = NT_MAX(rows[TYPE_REF], NT_MAX(rows[MODULE_REF], rows[ASSEMBLY_REF]));
    bases = NT_MAX(rows[TYPE_REF], NT_MAX(rows[TYPE_DEF], rows[TYPE_SPEC]));
    *string = heaps & 1 ? 4 : 2;
    *row_size = 4 + 2 * *string + index_size(bases, 2) + index_size(rows[FIELD], 0) +
                index_size(rows[METHOD_DEF], 0);
    before = self->scratch.length - nt_cursor_left(&head) +
             (uint64_t)rows[MODULE] * (2 + *string + (heaps & 2 ? 12 : 6)) +
             (uint64_t)rows[TYPE_REF] * (index_size(scopes, 2) + 2 * *string);
    return load(self, self->tables.offset + before, (uint64_t)rows[TYPE_DEF] * *row_size,
                &self->scratch);
}

static const char *take_string(const image *self, nt_cursor *row, size_t size)
{
    size_t index = size == 4 ? nt_take_u32(row) : nt_take_u16(row);

    return self->names.data + NT_MIN(index, self->names.length);
}

static void list_types(image *self, void (*each)(void *context, const char *type), void *context)
{
    size_t row_size, string;
    nt_cursor table = load_type_table(self, &row_size, &string);
    nt_buf type = {0};

    load(self, self->strings.offset, self->strings.size, &self->names);
    while (nt_cursor_left(&table) >= row_size) {
        nt_cursor row = nt_take_cursor(&table, row_size);
        bool nested = (nt_take_u32(&row) & 7) > 1;
        const char *name = take_string(self, &row, string);
        const char *space = take_string(self, &row, string);

        if (nested)
            continue;
        nt_buf_resize(&type, 0);
        nt_buf_printf(&type, "%.1024s%s%.1024s", space, *space ? "." : "", name);
        each(context, nt_buf_text(&type));
    }
    nt_buf_free(&type);
}

/* Even to look at a path that begins with two separators may send Windows to another machine. */
static bool is_local_assembly(const char *path)
{
    return nt_is_program_path(path) && nt_path_is_absolute(path) &&
           !(nt_is_separator(path[0]) && !strcspn(path + 1, "/\\?")) && nt_path_is_regular(path);
}

void nt_assembly_types(const char *path, void (*each)(void *context, const char *type),
                       void *context)
{
    image self = {is_local_assembly(path) ? nt_file_open(path, UV_FS_O_RDONLY) : -1};

    if (self.file < 0)
        return;
    if (find_streams(&self))
        list_types(&self, each, context);
    nt_file_close(self.file);
    nt_buf_free(&self.head);
    nt_buf_free(&self.scratch);
    nt_buf_free(&self.names);
}
