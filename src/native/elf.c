#include "elf.h"

#include <string.h>

#include "ntrace/base/text.h"
#include "ntrace/os/file.h"

enum {
    HEADER_SIZE = 64,
    SEGMENT_SIZE = 56,
    SECTION_SIZE = 64,
    SYMBOL_SIZE = 24,
    SEGMENT_LOAD = 1,
    SEGMENT_NOTE = 4,
    SEGMENT_FRAME_INDEX = 0x6474E550,
    EXECUTABLE = 1,
    SECTION_SYMBOLS = 2,
    SECTION_DYNAMIC_SYMBOLS = 11,
    NOTE_BUILD_ID = 3,
    SYMBOL_FUNCTION = 2,
    BINDING_GLOBAL = 1
};

/* Limits, which keep the recorder small whatever a process has loaded. */
enum {
    MOST_SEGMENTS = 64,
    MOST_SYMBOLS = 1 << 18,
    LARGEST_READ = 4 << 20,
    LONGEST_NOTES = 1024,
    LONGEST_NAME = 1024,
    SYMBOLS_AT_ONCE = 2048
};

typedef struct {
    uint64_t offset, address, size;
    bool is_code;
} segment;

typedef struct {
    uint32_t name, type, link;
    uint64_t address, offset, size;
} section;

typedef struct {
    uint64_t start;
    uint32_t size;
    uint32_t name : 31; /* its offset among the strings */
    uint32_t is_global : 1;
} symbol;

struct nt_elf {
    uv_file file; /* or below 0, and then it is `bytes` */
    nt_cursor bytes;
    segment segments[MOST_SEGMENTS];
    size_t segment_count;
    nt_range frame_index;
    nt_buf build_id;
    uint64_t sections_at;
    uint16_t section_count, section_of_names;
    bool has_read_symbols;
    symbol *symbols; /* by address */
    size_t symbol_count, symbol_capacity;
    section strings;
};

static nt_cursor read_at(const nt_elf *elf, uint64_t offset, uint64_t size, nt_buf *buf)
{
    nt_cursor rest = elf->bytes;
    size_t wanted = (size_t)NT_MIN(size, LARGEST_READ);

    nt_buf_resize(buf, 0);
    if (elf->file < 0) {
        nt_take(&rest, offset);
        nt_buf_add(buf, rest.at, NT_MIN(wanted, nt_cursor_left(&rest)));
    } else if (offset < INT64_MAX) {
        int64_t got = nt_file_read(elf->file, nt_buf_reserve(buf, wanted), wanted, (int64_t)offset);

        nt_buf_resize(buf, (size_t)NT_MAX(got, 0));
    }
    return nt_cursor_over(buf->data, buf->length);
}

static nt_cursor take_padded(nt_cursor *notes, uint32_t size)
{
    nt_cursor content = nt_take_cursor(notes, size);

    nt_take(notes, (4 - size % 4) % 4);
    return content;
}

static void find_build_id(nt_elf *elf, segment place)
{
    nt_buf buf = {0};
    nt_cursor notes = read_at(elf, place.offset, NT_MIN(place.size, LONGEST_NOTES), &buf);

    while (nt_cursor_left(&notes) && !elf->build_id.length) {
        uint32_t owner_size = nt_take_u32(&notes), size = nt_take_u32(&notes);
        uint32_t type = nt_take_u32(&notes);
        nt_cursor owner = take_padded(&notes, owner_size), content = take_padded(&notes, size);

        if (type == NOTE_BUILD_ID && nt_cursor_left(&owner) == 4 && memcmp(owner.at, "GNU", 4) == 0)
            while (nt_cursor_left(&content))
                nt_buf_printf(&elf->build_id, "%02x", nt_take_u8(&content));
    }
    nt_buf_free(&buf);
}

static void take_segment(nt_elf *elf, nt_cursor entry)
{
    uint32_t type = nt_take_u32(&entry);
    segment place;

    place.is_code = nt_take_u32(&entry) & EXECUTABLE;
    place.offset = nt_take_u64(&entry);
    place.address = nt_take_u64(&entry);
    nt_take_u64(&entry); /* the physical address */
    place.size = nt_take_u64(&entry);
    if (type == SEGMENT_LOAD && elf->segment_count < MOST_SEGMENTS)
        elf->segments[elf->segment_count++] = place;
    else if (type == SEGMENT_NOTE)
        find_build_id(elf, place);
    else if (type == SEGMENT_FRAME_INDEX)
        elf->frame_index = (nt_range){place.address, place.size};
}

static nt_elf *read_headers(nt_elf *elf)
{
    nt_buf buf = {0};
    nt_cursor header = read_at(elf, 0, HEADER_SIZE, &buf), table;
    const uint8_t *magic = nt_take(&header, 32);
    uint64_t segments_at = nt_take_u64(&header), segment_count;

    elf->sections_at = nt_take_u64(&header);
    nt_take(&header, 8); /* the flags, and the sizes of this header and of a segment's */
    segment_count = nt_take_u16(&header);
    nt_take_u16(&header);
    elf->section_count = nt_take_u16(&header);
    elf->section_of_names = nt_take_u16(&header);
    if (header.failed || !magic || memcmp(magic, "\177ELF\2\1", 6) != 0) {
        nt_elf_free(elf);
        elf = NULL;
    } else {
        table =
            read_at(elf, segments_at, NT_MIN(segment_count, MOST_SEGMENTS) * SEGMENT_SIZE, &buf);
        while (nt_cursor_left(&table))
            take_segment(elf, nt_take_cursor(&table, SEGMENT_SIZE));
    }
    nt_buf_free(&buf);
    return elf;
}

nt_elf *nt_elf_open(uv_file file)
{
    nt_elf *elf = nt_alloc(1, sizeof(*elf));

    elf->file = file;
    elf->bytes = nt_cursor_over(NULL, 0);
    return read_headers(elf);
}

nt_elf *nt_elf_over(nt_cursor bytes)
{
    nt_elf *elf = nt_alloc(1, sizeof(*elf));

    elf->file = -1;
    elf->bytes = bytes;
    return read_headers(elf);
}

void nt_elf_free(nt_elf *elf)
{
    if (!elf)
        return;
    nt_file_close(elf->file);
    nt_buf_free(&elf->build_id);
    free(elf->symbols);
    free(elf);
}

bool nt_elf_address_of(const nt_elf *elf, uint64_t offset, uint64_t *address)
{
    for (const segment *s = elf->segments; s && s < elf->segments + elf->segment_count; s++) {
        if (s->is_code && offset - s->offset < s->size) {
            *address = s->address + (offset - s->offset);
            return true;
        }
    }
    return false;
}

nt_cursor nt_elf_read(const nt_elf *elf, uint64_t address, uint64_t size, nt_buf *buf)
{
    for (const segment *s = elf->segments; s && s < elf->segments + elf->segment_count; s++) {
        uint64_t within = address - s->address;

        if (within < s->size)
            return read_at(elf, s->offset + within, NT_MIN(size, s->size - within), buf);
    }
    return nt_cursor_over(NULL, 0);
}

nt_range nt_elf_frame_index(const nt_elf *elf)
{
    return elf->frame_index;
}

const char *nt_elf_build_id(const nt_elf *elf)
{
    return nt_buf_text(&elf->build_id);
}

static section section_at(nt_cursor table, uint64_t index)
{
    section found;

    nt_take(&table, index * SECTION_SIZE);
    found.name = nt_take_u32(&table);
    found.type = nt_take_u32(&table);
    nt_take_u64(&table); /* the flags */
    found.address = nt_take_u64(&table);
    found.offset = nt_take_u64(&table);
    found.size = nt_take_u64(&table);
    found.link = nt_take_u32(&table);
    return found;
}

nt_range nt_elf_section(const nt_elf *elf, const char *name)
{
    nt_buf buf = {0}, text = {0};
    nt_cursor table = read_at(elf, elf->sections_at, elf->section_count * SECTION_SIZE, &buf);
    section names = section_at(table, elf->section_of_names);
    nt_range range = {0};

    read_at(elf, names.offset, names.size, &text);
    for (size_t i = 0; i < elf->section_count; i++) {
        section one = section_at(table, i);

        if (one.name < text.length && strcmp(text.data + one.name, name) == 0)
            range = (nt_range){one.address, one.size};
    }
    nt_buf_free(&buf);
    nt_buf_free(&text);
    return range;
}

uint64_t nt_elf_export(const nt_elf *elf, const char *name)
{
    nt_buf buf = {0}, text = {0};
    nt_cursor table = read_at(elf, elf->sections_at, elf->section_count * SECTION_SIZE, &buf);
    section symbols = {0}, names;
    uint64_t address = 0;

    for (size_t i = 0; i < elf->section_count; i++)
        if (section_at(table, i).type == SECTION_DYNAMIC_SYMBOLS)
            symbols = section_at(table, i);
    names = section_at(table, symbols.link);
    read_at(elf, names.offset, names.size, &text);
    table = read_at(elf, symbols.offset, symbols.size, &buf);
    while (nt_cursor_left(&table) && !address) {
        nt_cursor entry = nt_take_cursor(&table, SYMBOL_SIZE);
        uint32_t at = nt_take_u32(&entry);

        nt_take(&entry, 2); /* its kind and visibility; an import then has no section */
        if (nt_take_u16(&entry) && at < text.length && strcmp(text.data + at, name) == 0)
            address = nt_take_u64(&entry);
    }
    nt_buf_free(&buf);
    nt_buf_free(&text);
    return address;
}

static void take_symbol(nt_elf *elf, nt_cursor entry)
{
    uint32_t name = nt_take_u32(&entry);
    uint8_t info = nt_take_u8(&entry);
    uint64_t start, size;

    nt_take(&entry, 3); /* its visibility and section */
    start = nt_take_u64(&entry);
    size = nt_take_u64(&entry);
    if ((info & 15) != SYMBOL_FUNCTION || !start || !size || size > UINT32_MAX || name > INT32_MAX)
        return;
    NT_APPEND(elf->symbols, elf->symbol_count, elf->symbol_capacity,
              (symbol){start, (uint32_t)size, name & INT32_MAX, info >> 4 == BINDING_GLOBAL});
}

/* Of several names for one function, a global one comes last, and so is the one that is found. */
static int by_address(const void *left, const void *right)
{
    const symbol *a = left, *b = right;

    if (a->start != b->start)
        return NT_COMPARE(a->start, b->start);
    return a->is_global != b->is_global ? NT_COMPARE(a->is_global, b->is_global)
                                        : NT_COMPARE(a->name, b->name);
}

/* The full table has all that the dynamic one has, but is often stripped. */
static void read_symbols(nt_elf *elf)
{
    const uint64_t batch = SYMBOLS_AT_ONCE * SYMBOL_SIZE;
    nt_buf buf = {0};
    nt_cursor table = read_at(elf, elf->sections_at, elf->section_count * SECTION_SIZE, &buf);
    section best = {0};

    for (size_t i = 0; i < elf->section_count && best.type != SECTION_SYMBOLS; i++) {
        section candidate = section_at(table, i);

        if (candidate.type == SECTION_SYMBOLS || candidate.type == SECTION_DYNAMIC_SYMBOLS)
            best = candidate;
    }
    elf->has_read_symbols = true;
    elf->strings = section_at(table, best.link);
    for (uint64_t at = 0; at < best.size && elf->symbol_count < MOST_SYMBOLS; at += batch) {
        nt_cursor entries = read_at(elf, best.offset + at, NT_MIN(best.size - at, batch), &buf);

        if (!nt_cursor_left(&entries))
            break;
        while (nt_cursor_left(&entries))
            take_symbol(elf, nt_take_cursor(&entries, SYMBOL_SIZE));
    }
    NT_SORT(elf->symbols, elf->symbol_count, by_address);
    nt_buf_free(&buf);
}

bool nt_elf_symbol(nt_elf *elf, uint64_t address, nt_range *range, nt_buf *name)
{
    size_t above = 0, length;
    const symbol *found;
    nt_buf text = {0};

    if (!elf->has_read_symbols)
        read_symbols(elf);
    NT_SKIP_WHILE(above, elf->symbol_count, elf->symbols[above].start <= address);
    found = above ? &elf->symbols[above - 1] : NULL;
    if (!found || address - found->start >= found->size) {
        range->start = found ? found->start + found->size : 0;
        range->size =
            (above < elf->symbol_count ? elf->symbols[above].start : UINT64_MAX) - range->start;
        return false;
    }
    *range = (nt_range){found->start, found->size};
    read_at(elf, elf->strings.offset + found->name, LONGEST_NAME, &text);
    length = strcspn(nt_buf_text(&text), "@"); /* a version may follow */
    nt_buf_add_valid_utf8(name, nt_buf_text(&text), length);
    nt_buf_free(&text);
    return length > 0;
}
