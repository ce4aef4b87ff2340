#include <string.h>

#include "instruction.h"

/*
 * What follows each opcode, sixteen to a row:
 *   .  nothing                      m  a ModRM byte, with its SIB and displacement
 *   b  8 bits    B  both m and b    z  16 or 32 bits    Z  both m and z
 *   v  16, 32 or 64 bits            o  64 bits          t  m, and for TEST a value
 *   p  it is a prefix               x  it is invalid, a trap, or an escape to another map
 */
static const char plain_map[] = "mmmmbzxxmmmmbzxx"
                                "mmmmbzxxmmmmbzxx"
                                "mmmmbzpxmmmmbzpx"
                                "mmmmbzpxmmmmbzpx"
                                "xxxxxxxxxxxxxxxx"
                                "................"
                                "xxxmppppzZbB...."
                                "bbbbbbbbbbbbbbbb"
                                "BZxBmmmmmmmmmmmm"
                                "..........x....."
                                "oooo....bz......"
                                "bbbbbbbbvvvvvvvv"
                                "BBx.xxBZx.xxxxxx"
                                "mmmmxxx.mmmmmmmm"
                                "bbbbbbbbzzxb...."
                                "pxppx.tt......mm";

/* Likewise after 0F. */
static const char escaped_map[] = "mmmmx.xxxxxxxm.x"
                                  "mmmmmmmmmmmmmmmm"
                                  "mmmmxxxxmmmmmmmm"
                                  "....xxxxxxxxxxxx"
                                  "mmmmmmmmmmmmmmmm"
                                  "mmmmmmmmmmmmmmmm"
                                  "mmmmmmmmmmmmmmmm"
                                  "BBBBmmm.mmmmmmmm"
                                  "zzzzzzzzzzzzzzzz"
                                  "mmmmmmmmmmmmmmmm"
                                  "...mBmxx..xmBmmm"
                                  "mmmmmmmmmxBmmmmm"
                                  "mmBmBBBm........"
                                  "mmmmmmmmmmmmmmmm"
                                  "mmmmmmmmmmmmmmmm"
                                  "mmmmmmmmmmmmmmmx";

enum {
    REX_B = 1,
    REX_X = 2,
    REX_R = 4,
    REX_W = 8,
    RBX = 3,
    RSP = 4,
    RBP = 5,
    RSI = 6,
    RDI = 7,
    R12 = 12,
    NO_REGISTER = 16
};

typedef struct {
    bool is_short; /* its operands have 16 bits */
    uint8_t rex, map, opcode;
    bool is_direct; /* the operand is `base` itself, not the memory at base + displacement */
    unsigned reg;   /* ModRM's other register, or in its low bits more of the opcode */
    unsigned base;
    int64_t displacement, immediate;
} parts;

static void take_opcode(nt_cursor *code, parts *p)
{
    uint8_t byte;

    while (plain_map[byte = nt_take_u8(code)] == 'p')
        p->is_short |= byte == 0x66;
    if ((byte & 0xF0) == 0x40) {
        p->rex = byte;
        byte = nt_take_u8(code);
    }
    if (byte == 0x0F) {
        byte = nt_take_u8(code);
        p->map = byte == 0x38 ? 2 : byte == 0x3A ? 3 : 1;
        p->opcode = p->map == 1 ? byte : nt_take_u8(code);
    } else if (byte == 0xC5 || byte == 0xC4 || byte == 0x62) { /* VEX and EVEX */
        p->map = byte == 0xC5 ? 1 : nt_take_u8(code) & 7;
        nt_take(code, byte == 0x62 ? 2 : 1);
        p->opcode = nt_take_u8(code);
    } else {
        p->opcode = byte;
    }
}

static int64_t take_signed(nt_cursor *code, size_t size)
{
    return size == 1   ? (int8_t)nt_take_u8(code)
           : size == 2 ? (int16_t)nt_take_u16(code)
                       : (int32_t)nt_take_u32(code);
}

static void take_modrm(nt_cursor *code, parts *p)
{
    unsigned modrm = nt_take_u8(code), mode = modrm >> 6, base = modrm & 7;
    bool is_indexed = false, is_absolute;

    p->is_direct = mode == 3;
    p->reg = (modrm >> 3 & 7) | (p->rex & REX_R ? 8 : 0);
    if (!p->is_direct && base == RSP) {
        unsigned sib = nt_take_u8(code);

        is_indexed = (sib >> 3 & 7) != RSP || p->rex & REX_X;
        base = sib & 7;
    }
    is_absolute = mode == 0 && base == RBP;
    if (mode == 1 || mode == 2 || is_absolute)
        p->displacement = take_signed(code, mode == 1 ? 1 : 4);
    p->base = is_indexed || is_absolute ? NO_REGISTER : base | (p->rex & REX_B ? 8 : 0);
}

static void take_operands(nt_cursor *code, parts *p)
{
    int form = p->map == 0   ? plain_map[p->opcode]
               : p->map == 1 ? escaped_map[p->opcode]
               : p->map == 3 ? 'B'
                             : 'm';

    if (strchr("mBZt", form))
        take_modrm(code, p);
    if (form == 't' && (p->reg & 7) < 2)
        form = p->opcode & 1 ? 'z' : 'b';
    if (form == 'x' || form == 'p')
        nt_cursor_fail(code);
    else if (form == 'o' || (form == 'v' && p->rex & REX_W))
        nt_take(code, 8);
    else if (form == 'b' || form == 'B')
        p->immediate = take_signed(code, 1);
    else if (form == 'z' || form == 'Z' || form == 'v')
        p->immediate = take_signed(code, p->is_short && !(p->rex & REX_W) ? 2 : 4);
}

static nt_role role_of(unsigned number)
{
    return number == RSP ? NT_SP : number == RBP ? NT_FP : NT_OTHER_VALUE;
}

/* Of a register that is pushed or popped. */
static nt_role saved_role_of(unsigned number)
{
    if (number == RBX || number >= R12)
        return (nt_role)(NT_PRESERVED + (number == RBX ? 0 : 1 + number - R12));
    if (number == RSI || number == RDI)
        return (nt_role)(NT_PRESERVED + 5 + number - RSI);
    return role_of(number);
}

static void push(nt_instruction *out, nt_role role)
{
    nt_add_effect(out, NT_STORE, role, NT_SP, -8);
    nt_add_effect(out, NT_SET, NT_SP, NT_SP, -8);
}

static void pop(nt_instruction *out, nt_role role)
{
    nt_add_effect(out, NT_LOAD, role, NT_SP, 0);
    nt_add_effect(out, NT_SET, NT_SP, NT_SP, 8);
}

/* Moves and arithmetic on whole registers. */
static void interpret_move(const parts *p, nt_instruction *out)
{
    nt_role reg = role_of(p->reg), base = role_of(p->base);
    unsigned operation = p->reg & 7;

    switch (p->opcode) {
    case 0x81: /* ADD, SUB, CMP and others, with a constant */
    case 0x83:
        if (p->is_direct && operation != 7)
            nt_add_effect(out, NT_SET, base,
                          operation == 0 || operation == 5 ? base : NT_OTHER_VALUE,
                          operation ? -p->immediate : p->immediate);
        break;
    case 0x01: /* ADD and SUB, with a register */
    case 0x29:
        if (p->is_direct)
            nt_add_effect(out, NT_SET, base, NT_OTHER_VALUE, 0);
        break;
    case 0x03:
    case 0x2B:
        nt_add_effect(out, NT_SET, reg, NT_OTHER_VALUE, 0);
        break;
    case 0x89: /* MOV */
        if (p->is_direct)
            nt_add_effect(out, NT_SET, base, reg, 0);
        else
            nt_add_effect(out, NT_STORE, reg, base, p->displacement);
        break;
    case 0x8B:
    case 0x8D: /* LEA */
        nt_add_effect(out, p->opcode == 0x8D || p->is_direct ? NT_SET : NT_LOAD, reg, base,
                      p->displacement);
        break;
    default:
        break;
    }
}

static nt_course interpret_indirect(const parts *p, nt_instruction *out)
{
    unsigned operation = p->reg & 7;

    if (operation == 6)
        push(out, NT_OTHER_VALUE);
    if (operation != 4)
        return operation == 2 ? NT_CALLS : NT_GOES_ON;
    pop(out, NT_RA);
    /* The JIT marks a tail call through a register with REX.W, as Windows wants it. */
    return !p->is_direct || p->rex & REX_W ? NT_LEAVES : NT_MAY_LEAVE;
}

static nt_course interpret(const parts *p, nt_instruction *out)
{
    nt_role in_opcode = saved_role_of((p->opcode & 7U) | (p->rex & REX_B ? 8 : 0));
    uint8_t opcode = p->opcode;

    if (p->map)
        return p->map == 1 && opcode >> 4 == 8 ? NT_BRANCHES : NT_GOES_ON;
    if (opcode >> 4 == 7 || (opcode >= 0xE0 && opcode <= 0xE3))
        return NT_BRANCHES;
    if (opcode == 0xE8)
        return NT_CALLS;
    if (opcode == 0xE9 || opcode == 0xEB)
        return NT_JUMPS;
    if (opcode == 0xFF)
        return interpret_indirect(p, out);
    if (opcode == 0xC3) { /* RET */
        pop(out, NT_RA);
        return NT_LEAVES;
    }
    if (opcode == 0xC9) { /* LEAVE */
        nt_add_effect(out, NT_SET, NT_SP, NT_FP, 0);
        pop(out, NT_FP);
    } else if (opcode >> 4 == 5) {
        (opcode & 8 ? pop : push)(out, in_opcode);
    } else if (opcode == 0x68 || opcode == 0x6A || opcode == 0x9C) {
        push(out, NT_OTHER_VALUE);
    } else if (opcode == 0x8F || opcode == 0x9D) {
        pop(out, NT_OTHER_VALUE);
    } else if (p->rex & REX_W) {
        interpret_move(p, out);
    }
    return NT_GOES_ON;
}

nt_instruction nt_decode_x64(nt_cursor code)
{
    static const char sigreturn[] = "\x48\xC7\xC0\x0F\0\0\0\x0F\x05"; /* mov rax, 15; syscall */
    const uint8_t *start = code.at;
    nt_instruction out = {NT_GOES_NOWHERE};
    parts p = {0};

    if (nt_cursor_left(&code) >= sizeof(sigreturn) - 1 &&
        memcmp(start, sigreturn, sizeof(sigreturn) - 1) == 0)
        return (nt_instruction){NT_ENDS_SIGNAL};
    take_opcode(&code, &p);
    take_operands(&code, &p);
    if (code.failed)
        return out;
    out.length = (size_t)(code.at - start);
    out.distance = (int64_t)out.length + p.immediate;
    out.course = interpret(&p, &out);
    return out;
}
