#include "pe.h"

#include <string.h>

#include "demangle.h"
#include "ntrace/metadata/image.h"
#include "unwind_codes.h"

#define VERSION_SIGNATURE 0xFEEF04BD

enum {
    AMD64 = 0x8664,
    EXPORT_DIRECTORY = 0,
    RESOURCE_DIRECTORY = 2,
    EXCEPTION_DIRECTORY = 3,
    CLI_DIRECTORY = 14,
    LONGEST_STUB = 32,
    LARGEST_TABLE = 16 << 20
};

typedef struct {
    uint32_t address, order;
    const char *name;
} exported;

/* Each table is read when it is first needed. */
struct nt_pe {
    nt_image image;
    bool has_parts, has_exports;
    nt_buf parts, directory;
    exported *exports; /* by address; their names lie in `directory` */
    size_t export_count;
};

static nt_range directory_of(const nt_pe *pe, unsigned number)
{
    nt_cursor entry = pe->image.directories;
    uint32_t start;

    nt_take(&entry, UINT64_C(8) * number);
    start = nt_take_u32(&entry);
    return (nt_range){start, nt_take_u32(&entry)};
}

static nt_cursor load_directory(const nt_pe *pe, unsigned number, nt_buf *buf)
{
    nt_range range = directory_of(pe, number);

    return nt_image_load(&pe->image, range.start, NT_MIN(range.size, LARGEST_TABLE), buf);
}

nt_pe *nt_pe_open(nt_far_bytes memory)
{
    nt_pe *pe = nt_alloc(1, sizeof(*pe));

    nt_image_open_far(&pe->image, memory, UINT32_MAX, true);
    if (pe->image.machine == AMD64)
        return pe;
    nt_pe_free(pe);
    return NULL;
}

void nt_pe_free(nt_pe *pe)
{
    if (!pe)
        return;
    nt_image_close(&pe->image);
    nt_buf_free(&pe->parts);
    nt_buf_free(&pe->directory);
    free(pe->exports);
    free(pe);
}

bool nt_pe_is_managed(const nt_pe *pe)
{
    return directory_of(pe, CLI_DIRECTORY).size != 0;
}

/* The version follows a signature and one more word, somewhere among the resources. */
unsigned nt_pe_major(const nt_pe *pe)
{
    nt_buf bytes = {0};
    nt_cursor rest = load_directory(pe, RESOURCE_DIRECTORY, &bytes);
    unsigned major;

    while (nt_cursor_left(&rest) && nt_take_u32(&rest) != VERSION_SIGNATURE)
        continue;
    nt_take(&rest, 4);
    major = nt_take_u32(&rest) >> 16;
    nt_buf_free(&bytes);
    return major;
}

/* Exports. */

static nt_cursor from(nt_cursor bytes, uint64_t offset)
{
    nt_take(&bytes, offset);
    return bytes;
}

static int by_address(const void *a, const void *b)
{
    const exported *x = a, *y = b;

    return x->address != y->address ? NT_COMPARE(x->address, y->address)
                                    : NT_COMPARE(x->order, y->order);
}

/* Linkers put the tables and the names within the directory. An address there is a forwarder. */
static void read_exports(nt_pe *pe)
{
    nt_range range = directory_of(pe, EXPORT_DIRECTORY);
    nt_cursor all = load_directory(pe, EXPORT_DIRECTORY, &pe->directory);
    nt_cursor addresses = from(all, nt_u32_at(all, 28) - range.start);
    nt_cursor names = from(all, nt_u32_at(all, 32) - range.start);
    nt_cursor ordinals = from(all, nt_u32_at(all, 36) - range.start);
    size_t count = NT_MIN(nt_u32_at(all, 24), nt_cursor_left(&names) / 4);

    pe->exports = nt_alloc(count, sizeof(*pe->exports));
    for (uint32_t i = 0; i < count; i++) {
        nt_cursor rest = from(all, nt_take_u32(&names) - range.start);
        const char *name = (const char *)nt_take(&rest, 1); /* the buffer ends with a NUL */
        uint32_t address = nt_u32_at(addresses, UINT64_C(4) * nt_take_u16(&ordinals));

        if (name && *name && address && address - range.start >= range.size)
            pe->exports[pe->export_count++] = (exported){address, i, name};
    }
    NT_SORT(pe->exports, pe->export_count, by_address);
    pe->has_exports = true;
}

uint32_t nt_pe_export(nt_pe *pe, const char *name)
{
    if (!pe->has_exports)
        read_exports(pe);
    for (size_t i = 0; i < pe->export_count; i++)
        if (strcmp(pe->exports[i].name, name) == 0)
            return pe->exports[i].address;
    return 0;
}

/* Of several names for one address, that is the first in the alphabet: NtClose, not ZwClose. */
static size_t first_export_from(nt_pe *pe, uint64_t address)
{
    size_t at = 0;

    if (!pe->has_exports)
        read_exports(pe);
    NT_SKIP_WHILE(at, pe->export_count, pe->exports[at].address < address);
    return at;
}

static const char *name_at(nt_pe *pe, uint64_t address)
{
    size_t at = first_export_from(pe, address);

    return at < pe->export_count && pe->exports[at].address == address ? pe->exports[at].name
                                                                       : NULL;
}

/* Functions. */

bool nt_pe_part(nt_pe *pe, uint32_t address, nt_function_part *part)
{
    const nt_function_part *parts;
    size_t at = 0, count;

    if (!pe->has_parts)
        load_directory(pe, EXCEPTION_DIRECTORY, &pe->parts);
    pe->has_parts = true;
    parts = (const void *)pe->parts.data;
    count = pe->parts.length / sizeof(*parts);
    NT_SKIP_WHILE(at, count, parts[at].end <= address);
    if (at < count && parts[at].begin <= address) {
        *part = parts[at];
        return true;
    }
    *part =
        (nt_function_part){at ? parts[at - 1].end : 0, at < count ? parts[at].begin : UINT32_MAX};
    return false;
}

/* In a gap, only a short way after an export is taken for it, as in the stub of a system call. */
char *nt_pe_function(nt_pe *pe, uint32_t address, nt_range *range)
{
    nt_function_part part;
    bool is_listed = nt_pe_part(pe, address, &part);
    size_t next = first_export_from(pe, (uint64_t)address + 1);
    uint64_t start = part.begin, end = part.end;
    const char *name = NULL;

    if (is_listed) {
        name = name_at(pe, nt_first_part(pe->image.memory, part).begin);
    } else {
        uint64_t last = next ? pe->exports[next - 1].address : 0;

        end = next < pe->export_count ? NT_MIN(end, pe->exports[next].address) : end;
        if (last >= start && address - last < LONGEST_STUB) {
            name = name_at(pe, last);
            start = last;
            end = NT_MIN(end, last + LONGEST_STUB);
        } else if (last >= start) {
            start = last + LONGEST_STUB;
        }
    }
    nt_range_narrow(range, (nt_range){start, end - start}, address);
    return name ? nt_demangle(name) : NULL;
}
