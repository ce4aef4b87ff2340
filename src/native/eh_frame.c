/* Names follow the DWARF standard, section 6.4, and the Linux Standard Base on .eh_frame. */
#include "eh_frame.h"

#include <string.h>

enum {
    LARGEST_ENTRY = 256 << 10,
    USUAL_ENTRY = 256,
    MOST_REMEMBERED = 4,
    INDEX_HEADER = 12,
    INDEX_ROW = 8
};

/* DW_EH_PE_*: how a pointer is written. */
enum {
    PE_ABSPTR = 0x00,
    PE_ULEB128 = 0x01,
    PE_UDATA2 = 0x02,
    PE_UDATA4 = 0x03,
    PE_UDATA8 = 0x04,
    PE_SLEB128 = 0x09,
    PE_SDATA2 = 0x0A,
    PE_SDATA4 = 0x0B,
    PE_SDATA8 = 0x0C,
    PE_PCREL = 0x10,
    PE_DATAREL = 0x30
};

/* DW_CFA_*. The first three have an operand in their low six bits. */
enum {
    CFA_ADVANCE_LOC = 0x40,
    CFA_OFFSET = 0x80,
    CFA_RESTORE = 0xC0,
    CFA_NOP = 0,
    CFA_ADVANCE_LOC1 = 2,
    CFA_ADVANCE_LOC2,
    CFA_ADVANCE_LOC4,
    CFA_OFFSET_EXTENDED,
    CFA_RESTORE_EXTENDED,
    CFA_UNDEFINED,
    CFA_SAME_VALUE,
    CFA_REGISTER,
    CFA_REMEMBER_STATE,
    CFA_RESTORE_STATE,
    CFA_DEF_CFA,
    CFA_DEF_CFA_REGISTER,
    CFA_DEF_CFA_OFFSET,
    CFA_DEF_CFA_EXPRESSION,
    CFA_EXPRESSION,
    CFA_OFFSET_EXTENDED_SF,
    CFA_DEF_CFA_SF,
    CFA_DEF_CFA_OFFSET_SF,
    CFA_VAL_OFFSET,
    CFA_VAL_OFFSET_SF,
    CFA_VAL_EXPRESSION,
    CFA_AARCH64_NEGATE_RA_STATE = 0x2D,
    CFA_GNU_ARGS_SIZE
};

/* DW_OP_* */
enum {
    OP_DEREF = 0x06,
    OP_PLUS_UCONST = 0x23,
    OP_BREG0 = 0x70
};

struct nt_eh_frame {
    const nt_elf *elf;
    uint64_t index_address;
    nt_buf index; /* a header, then rows of a function's and its FDE's address, in order */
    size_t row_count;
    nt_buf cie, fde; /* the last that were read */
};

/* What a function's FDE and its CIE say. The programs lie in the buffers above. */
typedef struct {
    nt_range range;
    uint64_t code_unit, data_unit, return_column;
    uint8_t encoding;
    bool has_augmentation, is_signal;
    nt_cursor common_program, program;
} function;

typedef enum {
    SAME,
    UNDEFINED,
    TOO_INTRICATE,
    VALUE, /* base + offset */
    LOADED /* the word at base + offset, plus `addend` */
} location_kind;

/* Offsets wrap around, so that a negative one is a large one. */
typedef struct {
    location_kind kind;
    uint64_t base, offset, addend;
} location;

/* A row of the standard's table. The last register stands for all that are of no interest. */
typedef struct {
    location cfa, registers[NT_REGISTER_PC + 1];
} row;

typedef struct {
    const function *function;
    uint64_t address;
    row now, initial, remembered[MOST_REMEMBERED];
    size_t remembered_count;
} interpreter;

static uint64_t take_signed(nt_cursor *input)
{
    const uint8_t *start = input->at;
    uint64_t value = nt_take_var(input);
    size_t bits = 7 * (size_t)(input->at - start);

    return bits && bits < 64 && value >> (bits - 1) ? value | UINT64_MAX << bits : value;
}

static uint64_t take_i32(nt_cursor *input)
{
    return (uint64_t)(int32_t)nt_take_u32(input);
}

static uint64_t take_encoded(nt_cursor *input, uint8_t encoding)
{
    switch (encoding & 0x0F) {
    case PE_ABSPTR:
    case PE_UDATA8:
    case PE_SDATA8:
        return nt_take_u64(input);
    case PE_ULEB128:
        return nt_take_var(input);
    case PE_SLEB128:
        return take_signed(input);
    case PE_UDATA2:
        return nt_take_u16(input);
    case PE_SDATA2:
        return (uint64_t)(int16_t)nt_take_u16(input);
    case PE_UDATA4:
        return nt_take_u32(input);
    case PE_SDATA4:
        return take_i32(input);
    default:
        nt_cursor_fail(input);
        return 0;
    }
}

nt_eh_frame *nt_eh_frame_new(const nt_elf *elf)
{
    /* Version 1, and the encodings that every linker uses. */
    static const uint8_t usual[] = {1, PE_PCREL | PE_SDATA4, PE_UDATA4, PE_DATAREL | PE_SDATA4};
    nt_eh_frame *frames = nt_alloc(1, sizeof(*frames));
    nt_range place = nt_elf_frame_index(elf);
    nt_cursor index = nt_elf_read(elf, place.start, place.size, &frames->index);
    const uint8_t *format = nt_take(&index, sizeof(usual) + 4);
    uint32_t count = nt_take_u32(&index);

    frames->elf = elf;
    frames->index_address = place.start;
    if (format && memcmp(format, usual, sizeof(usual)) == 0)
        frames->row_count = NT_MIN(count, nt_cursor_left(&index) / INDEX_ROW);
    return frames;
}

void nt_eh_frame_free(nt_eh_frame *frames)
{
    if (!frames)
        return;
    nt_buf_free(&frames->index);
    nt_buf_free(&frames->cie);
    nt_buf_free(&frames->fde);
    free(frames);
}

/* Column 0 is a function's address, and column 1 its FDE's. */
static uint64_t index_cell(const nt_eh_frame *frames, size_t number, size_t column)
{
    nt_cursor index = nt_cursor_over(frames->index.data, frames->index.length);

    nt_take(&index, INDEX_HEADER + number * INDEX_ROW + column * 4);
    return frames->index_address + take_i32(&index);
}

static size_t rows_up_to(const nt_eh_frame *frames, uint64_t address)
{
    size_t above = 0;

    NT_SKIP_WHILE(above, frames->row_count, index_cell(frames, above, 0) <= address);
    return above;
}

/* A CIE or an FDE, after its length. */
static nt_cursor read_entry(const nt_elf *elf, uint64_t address, nt_buf *buf)
{
    nt_cursor entry = nt_elf_read(elf, address, USUAL_ENTRY, buf);
    uint32_t length = nt_take_u32(&entry);

    if (length > nt_cursor_left(&entry) && length <= LARGEST_ENTRY)
        entry = nt_elf_read(elf, address + 4, length, buf);
    return nt_take_cursor(&entry, length);
}

static bool take_cie(nt_cursor cie, function *found)
{
    uint32_t id = nt_take_u32(&cie);
    uint8_t version = nt_take_u8(&cie);
    nt_cursor letters = cie, data;

    if (!cie.at)
        return false;
    nt_take(&cie, strnlen((const char *)cie.at, nt_cursor_left(&cie)) + 1);
    found->code_unit = nt_take_var(&cie);
    found->data_unit = take_signed(&cie);
    found->return_column = version == 1 ? nt_take_u8(&cie) : nt_take_var(&cie);
    found->has_augmentation = nt_take_u8(&letters) == 'z';
    data = nt_take_cursor(&cie, found->has_augmentation ? nt_take_var(&cie) : 0);
    for (uint8_t letter; found->has_augmentation && (letter = nt_take_u8(&letters)) != 0;) {
        if (letter == 'R')
            found->encoding = nt_take_u8(&data);
        else if (letter == 'P')
            take_encoded(&data, nt_take_u8(&data));
        else if (letter == 'L')
            nt_take_u8(&data);
        found->is_signal |= letter == 'S';
    }
    found->common_program = cie;
    return !id && !cie.failed && !data.failed && found->return_column < NT_REGISTER_PC;
}

static bool read_function(nt_eh_frame *frames, size_t number, function *found)
{
    uint64_t address = index_cell(frames, number, 1);
    nt_cursor fde = read_entry(frames->elf, address, &frames->fde);
    uint64_t cie_address = address + 4 - nt_take_u32(&fde);

    *found = (function){.range.start = index_cell(frames, number, 0)};
    if (!take_cie(read_entry(frames->elf, cie_address, &frames->cie), found))
        return false;
    take_encoded(&fde, found->encoding); /* the start, which the index has told */
    found->range.size = take_encoded(&fde, found->encoding);
    if (found->has_augmentation)
        nt_take(&fde, nt_take_var(&fde));
    found->program = fde;
    return !fde.failed;
}

nt_range nt_eh_frame_function(nt_eh_frame *frames, uint64_t address)
{
    size_t above = rows_up_to(frames, address);
    uint64_t end, next = above < frames->row_count ? index_cell(frames, above, 0) : UINT64_MAX;
    function found = {0};

    if (above && !read_function(frames, above - 1, &found))
        found.range.size = 0;
    end = found.range.start + found.range.size;
    return address < end ? found.range : (nt_range){end, next - end};
}

/*
 * Takes an expression of the form "register + offset", perhaps loaded and added to. That covers
 * realigned stacks, signal frames and OpenSSL's assembly code.
 */
static location take_expression(nt_cursor *program)
{
    nt_cursor code = nt_take_cursor(program, nt_take_var(program));
    location result = {VALUE, (uint64_t)nt_take_u8(&code) - OP_BREG0};

    result.offset = take_signed(&code);
    while (nt_cursor_left(&code)) {
        uint8_t operation = nt_take_u8(&code);

        if (operation == OP_DEREF && result.kind == VALUE)
            result.kind = LOADED;
        else if (operation == OP_PLUS_UCONST)
            *(result.kind == VALUE ? &result.offset : &result.addend) += nt_take_var(&code);
        else
            nt_cursor_fail(&code);
    }
    return code.failed || result.base >= NT_REGISTER_PC ? (location){TOO_INTRICATE} : result;
}

/* What an instruction about a single register makes of it; `initial` is what the CIE did. */
static location take_location(uint8_t instruction, nt_cursor *program, uint64_t unit,
                              location initial)
{
    location result;

    switch (instruction) {
    case CFA_OFFSET:
    case CFA_OFFSET_EXTENDED:
        return (location){LOADED, NT_CFA, nt_take_var(program) * unit};
    case CFA_OFFSET_EXTENDED_SF:
        return (location){LOADED, NT_CFA, take_signed(program) * unit};
    case CFA_VAL_OFFSET:
        return (location){VALUE, NT_CFA, nt_take_var(program) * unit};
    case CFA_VAL_OFFSET_SF:
        return (location){VALUE, NT_CFA, take_signed(program) * unit};
    case CFA_RESTORE:
    case CFA_RESTORE_EXTENDED:
        return initial;
    case CFA_UNDEFINED:
        return (location){UNDEFINED};
    case CFA_SAME_VALUE:
        return (location){SAME};
    case CFA_REGISTER:
        result = (location){VALUE, nt_take_var(program)};
        return result.base < NT_REGISTER_PC ? result : (location){TOO_INTRICATE};
    case CFA_VAL_EXPRESSION:
        return take_expression(program);
    case CFA_EXPRESSION:
        result = take_expression(program);
        result.kind = result.kind == VALUE ? LOADED : TOO_INTRICATE;
        return result;
    default:
        nt_cursor_fail(program);
        return initial;
    }
}

static void set_register(interpreter *self, uint8_t instruction, uint64_t number,
                         nt_cursor *program)
{
    size_t column = (size_t)NT_MIN(number, NT_REGISTER_PC);

    self->now.registers[column] = take_location(instruction, program, self->function->data_unit,
                                                self->initial.registers[column]);
}

static void execute(interpreter *self, nt_cursor *program)
{
    uint64_t code_unit = self->function->code_unit, data_unit = self->function->data_unit;
    uint8_t byte = nt_take_u8(program), instruction = byte & 0xC0 ? byte & 0xC0 : byte;
    location *cfa = &self->now.cfa;

    switch (instruction) {
    case CFA_ADVANCE_LOC:
        self->address += (byte & 0x3FU) * code_unit;
        break;
    case CFA_ADVANCE_LOC1:
        self->address += nt_take_u8(program) * code_unit;
        break;
    case CFA_ADVANCE_LOC2:
        self->address += nt_take_u16(program) * code_unit;
        break;
    case CFA_ADVANCE_LOC4:
        self->address += nt_take_u32(program) * code_unit;
        break;
    case CFA_REMEMBER_STATE:
        if (self->remembered_count < MOST_REMEMBERED)
            self->remembered[self->remembered_count++] = self->now;
        else
            nt_cursor_fail(program);
        break;
    case CFA_RESTORE_STATE:
        if (self->remembered_count)
            self->now = self->remembered[--self->remembered_count];
        break;
    case CFA_DEF_CFA:
    case CFA_DEF_CFA_SF:
        *cfa = (location){VALUE, nt_take_var(program)};
        cfa->offset = byte == CFA_DEF_CFA ? nt_take_var(program) : take_signed(program) * data_unit;
        break;
    case CFA_DEF_CFA_REGISTER:
        *cfa = (location){VALUE, nt_take_var(program), cfa->offset};
        break;
    case CFA_DEF_CFA_OFFSET:
        cfa->offset = nt_take_var(program);
        break;
    case CFA_DEF_CFA_OFFSET_SF:
        cfa->offset = take_signed(program) * data_unit;
        break;
    case CFA_DEF_CFA_EXPRESSION:
        *cfa = take_expression(program);
        break;
    case CFA_GNU_ARGS_SIZE:
        nt_take_var(program);
        break;
    case CFA_NOP:
    case CFA_AARCH64_NEGATE_RA_STATE: /* every return address is stripped of its signature */
        break;
    case CFA_OFFSET:
    case CFA_RESTORE:
        set_register(self, instruction, byte & 0x3FU, program);
        break;
    default:
        set_register(self, instruction, nt_take_var(program), program);
    }
}

static bool run_up_to(interpreter *self, nt_cursor program, uint64_t address)
{
    while (nt_cursor_left(&program) && self->address <= address)
        execute(self, &program);
    return !program.failed;
}

static bool add_step(nt_rule *rule, unsigned target, location from)
{
    if (from.kind < VALUE || (from.addend && target != NT_CFA))
        return false;
    nt_rule_add(rule, target, (unsigned)from.base, (int64_t)from.offset, from.kind == LOADED);
    if (from.addend)
        nt_rule_add(rule, NT_CFA, NT_CFA, (int64_t)from.addend, false);
    return true;
}

static bool make_rule(const row *last, const function *found, nt_machine machine, nt_rule *rule)
{
    location returns = last->registers[found->return_column];

    *rule = (nt_rule){.is_root = returns.kind == UNDEFINED, .is_signal = found->is_signal};
    if (rule->is_root)
        return true;
    if (returns.kind == SAME)
        returns = (location){VALUE, found->return_column};
    if (last->cfa.base >= NT_REGISTER_PC || !add_step(rule, NT_CFA, last->cfa) ||
        !add_step(rule, NT_REGISTER_PC, returns))
        return false;
    /* From the top, so that arm64's frame pointer is among those that there is room for. */
    for (unsigned number = NT_REGISTER_PC; number--;)
        if (number != nt_stack_pointer(machine) && number != found->return_column)
            add_step(rule, number, last->registers[number]);
    return true;
}

bool nt_eh_frame_rule(nt_eh_frame *frames, nt_machine machine, uint64_t address, nt_rule *rule)
{
    size_t above = rows_up_to(frames, address);
    function found;
    interpreter self = {&found};

    if (!above || !read_function(frames, above - 1, &found) ||
        address - found.range.start >= found.range.size)
        return false;
    self.address = found.range.start;
    if (!run_up_to(&self, found.common_program, address))
        return false;
    self.initial = self.now;
    return run_up_to(&self, found.program, address) && make_rule(&self.now, &found, machine, rule);
}
