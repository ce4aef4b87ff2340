/* From .NET 9 on, a runtime describes some of its structures in JSON, for tools such as this. */
#include <string.h>

#include "reader.h"

#define MAGIC UINT64_C(0x0043414443434E44) /* "DNCCDAC" */

enum {
    FLAGS = 8,
    JSON_SIZE = 12,
    JSON_TEXT = 16,
    POINTERS = 32,
    IS_32_BIT = 2,
    LARGEST_JSON = 1 << 20
};

/* A value is a number, a text, or [slot] in the table of pointers. It may be paired with a type. */
static uint64_t value_of(nt_clr *clr, size_t descriptor, const cJSON *item)
{
    bool is_slot;
    uint64_t value = 0;

    if (cJSON_GetArraySize(item) == 2)
        item = item->child;
    is_slot = cJSON_IsArray(item);
    item = is_slot ? item->child : item;
    if (cJSON_IsString(item))
        value = strtoull(item->valuestring, NULL, 0);
    else if (cJSON_IsNumber(item))
        value = (uint64_t)item->valueint;
    return is_slot ? nt_peek_word(clr, clr->descriptors[descriptor].pointers + 8 * value) : value;
}

static const cJSON *part_of(const nt_clr *clr, size_t descriptor, const char *part, const char *key)
{
    return nt_json_member(nt_json_member(clr->descriptors[descriptor].json, part), key);
}

static bool read_descriptor(nt_clr *clr, size_t descriptor, uint64_t address)
{
    uint32_t size = nt_peek_u32(clr, address + JSON_SIZE);
    nt_buf text = {0};

    if (nt_peek_word(clr, address) != MAGIC || nt_peek_u32(clr, address + FLAGS) & IS_32_BIT ||
        size > LARGEST_JSON)
        return false;
    nt_peek_buf(clr, nt_peek_word(clr, address + JSON_TEXT), size, &text);
    clr->descriptors[descriptor].json = cJSON_Parse(nt_buf_text(&text));
    clr->descriptors[descriptor].pointers = nt_peek_word(clr, address + POINTERS);
    nt_buf_free(&text);
    return clr->descriptors[descriptor].json;
}

bool nt_read_descriptors(nt_clr *clr)
{
    uint64_t address = nt_export_address(clr->exports, "DotNetRuntimeContractDescriptor");
    const cJSON *item;
    size_t count = 1;

    if (address && !read_descriptor(clr, 0, address))
        return false;
    cJSON_ArrayForEach (item, nt_json_member(clr->descriptors[0].json, "subDescriptors"))
        if (count < NT_MOST_DESCRIPTORS)
            count += read_descriptor(clr, count, nt_peek_word(clr, value_of(clr, 0, item)));
    return true;
}

/* Only from 11 on does a descriptor name its version. */
unsigned nt_described_major(nt_clr *clr)
{
    if (!clr->descriptors[0].json)
        return 8;
    return (unsigned)nt_described_global(clr, "RuntimeProductVersionString",
                                         part_of(clr, 0, "contracts", "ExecutionManager") ? 10 : 9);
}

uint32_t nt_described_offset(nt_clr *clr, const char *field, uint32_t otherwise)
{
    const char *dot = strchr(field, '.');
    char *type = nt_strndup(field, dot ? (size_t)(dot - field) : 0);
    const cJSON *item = NULL;

    for (size_t i = 0; dot && !item && i < NT_MOST_DESCRIPTORS; i++)
        item = nt_json_member(part_of(clr, i, "types", type), dot + 1);
    free(type);
    return item ? (uint32_t)value_of(clr, 0, item) : otherwise;
}

uint64_t nt_described_global(nt_clr *clr, const char *name, uint64_t otherwise)
{
    for (size_t i = 0; i < NT_MOST_DESCRIPTORS; i++) {
        const cJSON *item = part_of(clr, i, "globals", name);

        if (item)
            return value_of(clr, i, item);
    }
    return otherwise;
}
