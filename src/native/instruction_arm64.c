/* The encodings are those of the Arm Architecture Reference Manual, chapter C4. */
#include "instruction.h"

#define MOV_X8_SIGRETURN 0xD2801168U
#define SVC_0 0xD4000001U

static uint32_t field(uint32_t word, unsigned lowest, unsigned width)
{
    return word >> lowest & ((1U << width) - 1);
}

static int64_t signed_field(uint32_t word, unsigned lowest, unsigned width)
{
    return (int64_t)field(word, lowest, width) -
           ((int64_t)field(word, lowest + width - 1, 1) << width);
}

/* Of the register in an address or a sum, where 31 is the stack pointer. */
static nt_role base_role(uint32_t word, unsigned lowest)
{
    static const nt_role roles[] = {NT_FP, NT_RA, NT_SP};
    uint32_t number = field(word, lowest, 5);

    return number >= 29 ? roles[number - 29] : NT_OTHER_VALUE;
}

/* Of a register that is loaded or stored, where 31 is zero. Only whole integer ones count. */
static nt_role data_role(uint32_t word, unsigned lowest, bool is_whole)
{
    uint32_t preserved = field(word, lowest, 5) - nt_preserved_register(NT_MACHINE_ARM64, 0);
    nt_role role = preserved < NT_MOST_PRESERVED ? (nt_role)(NT_PRESERVED + preserved)
                                                 : base_role(word, lowest);

    return is_whole && !field(word, 26, 1) && role != NT_SP ? role : NT_OTHER_VALUE;
}

/* `indexing` is 1 if the base moves by `offset` afterwards, and 3 if it does so first. */
static void transfer(nt_instruction *out, uint32_t word, const nt_role roles[2], int64_t offset,
                     uint32_t indexing)
{
    nt_effect_kind action = field(word, 22, 1) ? NT_LOAD : NT_STORE;
    nt_role base = base_role(word, 5);

    for (int i = 0; i < 2; i++)
        nt_add_effect(out, action, roles[i], base, (indexing == 1 ? 0 : offset) + 8 * i);
    if (indexing & 1)
        nt_add_effect(out, NT_SET, base, base, offset);
}

static void interpret_data(uint32_t word, nt_instruction *out)
{
    uint32_t size = word >> 30;
    nt_role single[] = {data_role(word, 0, size == 3 && !field(word, 23, 1)), NT_OTHER_VALUE};

    if ((word & 0x3A000000) == 0x28000000) { /* LDP, STP */
        nt_role pair[] = {data_role(word, 0, size == 2), data_role(word, 10, size == 2)};
        int64_t unit = 4 << (field(word, 26, 1) ? size : size >> 1);

        transfer(out, word, pair, signed_field(word, 15, 7) * unit, field(word, 23, 2));
    } else if ((word & 0x3B200000) == 0x38000000) { /* LDR, STR, with an offset in bytes */
        transfer(out, word, single, signed_field(word, 12, 9), field(word, 10, 2));
    } else if ((word & 0x3B000000) == 0x39000000) { /* LDR, STR, with one in words */
        transfer(out, word, single, (int64_t)field(word, 10, 12) * 8, 0);
    } else if ((word & 0xBF800000) == 0x91000000) { /* ADD, SUB, MOV, with a constant */
        int64_t amount = (int64_t)field(word, 10, 12) << (12 * field(word, 22, 1));

        nt_add_effect(out, NT_SET, base_role(word, 0), base_role(word, 5),
                      field(word, 30, 1) ? -amount : amount);
    } else if ((word & 0xBFE00000) == 0x8B200000 || (word & 0xFF800000) == 0x92000000) {
        /* ADD and SUB with a register, and AND */
        nt_add_effect(out, NT_SET, base_role(word, 0), NT_OTHER_VALUE, 0);
    }
}

static nt_course interpret(uint32_t word, nt_instruction *out)
{
    if ((word & 0xFC000000) == 0x94000000 || (word & 0xFEFFF000) == 0xD63F0000) { /* BL, BLR */
        nt_add_effect(out, NT_SET, NT_RA, NT_OTHER_VALUE, 0);
        return NT_CALLS;
    }
    if ((word & 0xFC000000) == 0x14000000) { /* B */
        out->distance = signed_field(word, 0, 26) * 4;
        return NT_JUMPS;
    }
    if ((word & 0xFF000000) == 0x54000000 || (word & 0x7C000000) == 0x34000000) {
        /* B.cond, CBZ and CBNZ, or with fewer bits TBZ and TBNZ */
        out->distance = signed_field(word, 5, field(word, 25, 1) ? 14 : 19) * 4;
        return NT_BRANCHES;
    }
    if (word == 0xD65F03C0 || (word & 0xFFFFFBFF) == 0xD65F0BFF) /* RET, RETAA, RETAB */
        return NT_LEAVES;
    if ((word & 0xFEFFF000) == 0xD61F0000) /* BR */
        return NT_MAY_LEAVE;
    /* UDF, BRK, and other jumps through a register */
    if (word >> 16 == 0 || (word & 0xFFE00000) == 0xD4200000 || (word & 0xFE000000) == 0xD6000000)
        return NT_GOES_NOWHERE;
    interpret_data(word, out);
    return NT_GOES_ON;
}

nt_instruction nt_decode_arm64(nt_cursor code)
{
    uint32_t word = nt_take_u32(&code);
    nt_instruction out = {.length = 4};

    if (word == MOV_X8_SIGRETURN && nt_take_u32(&code) == SVC_0)
        out.course = NT_ENDS_SIGNAL;
    else
        out.course = interpret(word, &out);
    return out;
}
