/* The format is in Microsoft's "x64 exception handling". */
#include "unwind_codes.h"

enum {
    PUSH = 0,
    ALLOCATE_LARGE = 1,
    ALLOCATE_SMALL = 2,
    SET_FRAME_REGISTER = 3,
    SAVE = 4,
    SAVE_FAR = 5,
    EPILOGUE = 6,
    SAVE_VECTOR = 8,
    SAVE_VECTOR_FAR = 9,
    MACHINE_FRAME = 10
};

enum {
    IS_CHAINED = 4 << 3,
    LONGEST_CHAIN = 32,
    RSP = 4
};

/* From Windows's numbers of the registers to DWARF's. */
static const uint8_t numbers[16] = {0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15};

typedef struct {
    uint8_t flags, frame_register, frame_offset;
    nt_cursor codes;
    nt_function_part parent; /* if it is chained */
    uint8_t bytes[4 + 2 * 256 + sizeof(nt_function_part)];
} unwind_info;

static bool read_info(nt_far_bytes memory, nt_function_part part, unwind_info *info)
{
    nt_cursor rest =
        nt_cursor_over(info->bytes, memory.read(memory.context, memory.address + part.unwind,
                                                info->bytes, sizeof(info->bytes)));
    unsigned version, count, frame;

    info->flags = nt_take_u8(&rest);
    version = info->flags & 7U;
    nt_take(&rest, 1);
    count = nt_take_u8(&rest);
    frame = nt_take_u8(&rest);
    info->frame_register = frame & 15;
    info->frame_offset = frame & 0xF0;
    info->codes = nt_take_cursor(&rest, UINT64_C(2) * count);
    if (info->flags & IS_CHAINED) {
        nt_take(&rest, count % 2 ? 2 : 0);
        info->parent.begin = nt_take_u32(&rest);
        info->parent.end = nt_take_u32(&rest);
        info->parent.unwind = nt_take_u32(&rest);
    }
    return !rest.failed && (version == 1 || version == 2);
}

nt_function_part nt_first_part(nt_far_bytes memory, nt_function_part part)
{
    unwind_info info;

    for (int i = 0; i < LONGEST_CHAIN && read_info(memory, part, &info) && info.flags & IS_CHAINED;
         i++)
        part = info.parent;
    return part;
}

typedef struct {
    uint8_t operation, detail;
    uint32_t bytes;
} code;

static code take_code(nt_cursor *codes)
{
    unsigned both = nt_take_u8(codes);
    code c = {both & 15, (uint8_t)(both >> 4)};

    if (c.operation == ALLOCATE_SMALL)
        c.bytes = 8U * c.detail + 8;
    else if (c.operation == SAVE || c.operation == SAVE_VECTOR ||
             (c.operation == ALLOCATE_LARGE && !c.detail))
        c.bytes = 8U * nt_take_u16(codes);
    else if (c.operation == ALLOCATE_LARGE || c.operation == SAVE_FAR ||
             c.operation == SAVE_VECTOR_FAR)
        c.bytes = nt_take_u32(codes);
    else if (c.operation > MACHINE_FRAME || c.operation == EPILOGUE + 1)
        nt_cursor_fail(codes);
    return c;
}

/* A register of the frame that is being left, plus an offset. */
typedef struct {
    uint8_t base;
    int64_t offset;
} place;

/* Saved registers count from the frame register, once the prologue has set that. */
static place frame_of(const unwind_info *info, uint32_t done, place sp)
{
    if (!info->frame_register)
        return sp;
    for (nt_cursor codes = info->codes; nt_cursor_left(&codes);) {
        bool is_done = nt_take_u8(&codes) <= done;

        if (take_code(&codes).operation == SET_FRAME_REGISTER && !is_done)
            return sp;
    }
    return (place){numbers[info->frame_register], -info->frame_offset};
}

static void add_load(nt_rule *rule, unsigned target, place from, uint32_t offset)
{
    nt_rule_add(rule, target, from.base, from.offset + offset, true);
}

/* The codes come last step first. Those count that end within the `done` bytes. */
static bool undo_prologue(const unwind_info *info, uint32_t done, place *sp, nt_rule *rule)
{
    place frame = frame_of(info, done, *sp);
    nt_cursor codes = info->codes;

    while (nt_cursor_left(&codes)) {
        bool is_done = nt_take_u8(&codes) <= done;
        code c = take_code(&codes);

        if (!is_done)
            continue;
        if (c.operation == PUSH) {
            add_load(rule, numbers[c.detail], *sp, 0);
            sp->offset += 8;
        } else if (c.operation == ALLOCATE_LARGE || c.operation == ALLOCATE_SMALL) {
            sp->offset += c.bytes;
        } else if (c.operation == SET_FRAME_REGISTER) {
            *sp = frame;
        } else if (c.operation == SAVE || c.operation == SAVE_FAR) {
            add_load(rule, numbers[c.detail], frame, c.bytes);
        } else if (c.operation == MACHINE_FRAME) {
            sp->offset += c.detail ? 8 : 0; /* an error code */
            rule->is_signal = true;
        }
    }
    return !codes.failed;
}

bool nt_rule_from_codes(nt_far_bytes memory, nt_function_part part, uint32_t offset, nt_rule *rule)
{
    place sp = {numbers[RSP]};
    uint32_t done = offset - part.begin;
    unwind_info info;

    *rule = (nt_rule){.count = 2}; /* the first two are known last */
    for (int i = 0;; i++, part = info.parent, done = UINT32_MAX) {
        if (i == LONGEST_CHAIN || !read_info(memory, part, &info) ||
            !undo_prologue(&info, done, &sp, rule) || sp.offset > INT32_MAX / 2)
            return false;
        if (!(info.flags & IS_CHAINED))
            break;
    }
    /* A machine frame has the program counter, two more words, and the stack pointer. */
    rule->steps[0] = (nt_rule_step){(int32_t)sp.offset + (rule->is_signal ? 24 : 8), NT_CFA,
                                    sp.base, rule->is_signal};
    rule->steps[1] = (nt_rule_step){(int32_t)sp.offset, NT_REGISTER_PC, sp.base, true};
    return true;
}
