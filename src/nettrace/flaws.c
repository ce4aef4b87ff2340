#include "flaws.h"

#include <string.h>

#include "ntrace/nettrace/decoder.h"
#include "ntrace/nettrace/payload.h"

enum {
    TAG_OPCODE = 1,
    TAG_FIELDS = 2,
    RUNTIME_IL_MAP = 190,
    RUNDOWN_IL_MAPS = 149 /* and 150: of a rundown at the start, and at the end */
};

/* Steps over `fixed` bytes and then so many strings. False if the payload ends first. */
static bool take_strings(nt_cursor *payload, size_t fixed, int count)
{
    nt_take(payload, fixed);
    while (count--)
        nt_take_utf16(payload);
    return !payload->failed;
}

static bool is_il_map(const nt_event_type *type)
{
    if (type->is_rundown)
        return type->id == RUNDOWN_IL_MAPS || type->id == RUNDOWN_IL_MAPS + 1;
    return type->id == RUNTIME_IL_MAP && strcmp(type->provider, NT_RUNTIME_PROVIDER) == 0;
}

bool nt_event_is_flawed(const nt_event *event)
{
    const nt_event_type *type = event->type;
    nt_cursor payload = nt_payload_of(event);

    switch (type->kind) {
    case NT_EVENT_METHOD_LOAD:
    case NT_EVENT_METHOD_UNLOAD:
    case NT_EVENT_METHOD_RUNDOWN:
        return !take_strings(&payload, 36, 3);
    case NT_EVENT_MODULE: /* two paths; from version 2 on, the ids and paths of two PDB files */
        return !take_strings(&payload, 24, 2) ||
               (type->version >= 2 &&
                !(take_strings(&payload, 22, 1) && take_strings(&payload, 20, 1)));
    case NT_EVENT_PROCESS_INFO:
        return !take_strings(&payload, 0, 1);
    case NT_EVENT_RUNTIME_INFO:
        return !take_strings(&payload, 25, 1) || !take_strings(&payload, 16, 1);
    default:
        /* A map has a count, and then two offsets for each entry. */
        return is_il_map(type) &&
               !(nt_take(&payload, 17) && nt_take(&payload, (size_t)nt_take_u16(&payload) * 8));
    }
}

typedef enum {
    FIELDS_READ,
    FIELDS_ABANDONED, /* TraceEvent does without them, and goes on from where it stopped */
    FIELDS_FATAL
} fields_outcome;

/* It makes room for a list before it reads it, so an absurd count is fatal. */
static bool is_absurd_count(uint32_t count)
{
    return count > NT_MAX_BLOCK;
}

static fields_outcome take_fields(nt_cursor *input, int depth)
{
    uint32_t count = nt_take_u32(input);

    if (is_absurd_count(count) || depth > NT_MAX_NESTING)
        return FIELDS_FATAL;
    for (; count && !input->failed; count--) {
        uint32_t type = nt_take_u32(input);
        fields_outcome members =
            type == NT_FIELD_STRUCT ? take_fields(input, depth + 1) : FIELDS_READ;

        if (members != FIELDS_READ)
            return members;
        if (type != NT_FIELD_STRUCT && (type < NT_FIELD_BOOL32 || type > NT_FIELD_STRING))
            return FIELDS_ABANDONED;
        nt_take_utf16(input);
    }
    return FIELDS_READ;
}

/* In a tag, each field begins with its size, which counts itself. */
static bool are_sized_fields_fatal(nt_cursor input, int depth)
{
    uint32_t count = nt_take_u32(&input);

    if (is_absurd_count(count) || depth > NT_MAX_NESTING)
        return true;
    for (; count && nt_cursor_left(&input) >= 4; count--) {
        uint32_t size = nt_take_u32(&input) - 4;
        nt_cursor field = nt_take_cursor(&input, size);

        nt_take_utf16(&field);
        if (size > INT32_MAX ||
            (nt_take_u32(&field) == NT_FIELD_STRUCT && are_sized_fields_fatal(field, depth + 1)))
            return true;
    }
    return false;
}

bool nt_description_is_flawed(nt_cursor input)
{
    if (nt_cursor_left(&input) && take_fields(&input, 0) == FIELDS_FATAL)
        return true;
    while (nt_cursor_left(&input)) {
        uint32_t size = nt_take_u32(&input);
        uint8_t tag = nt_take_u8(&input);
        nt_cursor data = nt_take_cursor(&input, size);

        if ((tag == TAG_OPCODE && !size) || (tag == TAG_FIELDS && are_sized_fields_fatal(data, 0)))
            return true;
    }
    return input.failed;
}
