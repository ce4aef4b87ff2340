/* Decodes machine code, as far as it bears on the stack and on where execution goes next. */
#ifndef NT_NATIVE_INSTRUCTION_H
#define NT_NATIVE_INSTRUCTION_H

#include "rule.h"

#define NT_LONGEST_INSTRUCTION 15

typedef enum {
    NT_GOES_NOWHERE, /* a trap, or what could not be decoded */
    NT_GOES_ON,
    NT_CALLS,
    NT_BRANCHES,   /* to the target, or on */
    NT_JUMPS,      /* to the target */
    NT_LEAVES,     /* a return or a tail call, to the address in NT_RA */
    NT_MAY_LEAVE,  /* a jump through a register: a tail call, or a `switch` */
    NT_ENDS_SIGNAL /* the start of the code to which a signal handler returns */
} nt_course;

/* The values that matter. NT_RA is the link register, which x64 is imagined to have. */
typedef enum {
    NT_SP,
    NT_FP,
    NT_RA,
    NT_PRESERVED, /* and on, as nt_preserved_register(); only their saving and restoring is told */
    NT_OTHER_VALUE = NT_PRESERVED + NT_MOST_PRESERVED
} nt_role;

typedef enum {
    NT_SET,  /* subject = base + offset */
    NT_LOAD, /* subject = the word at base + offset */
    NT_STORE /* the word at base + offset = subject */
} nt_effect_kind;

typedef struct {
    nt_effect_kind kind;
    nt_role subject, base;
    int64_t offset;
} nt_effect;

typedef struct {
    nt_course course;
    size_t length;
    int64_t distance; /* of the target from the start of this instruction */
    size_t effect_count;
    nt_effect effects[3]; /* in order */
} nt_instruction;

static inline void nt_add_effect(nt_instruction *instruction, nt_effect_kind action,
                                 nt_role subject, nt_role base, int64_t offset)
{
    if (subject != NT_OTHER_VALUE)
        instruction->effects[instruction->effect_count++] =
            (nt_effect){action, subject, base, offset};
}

nt_instruction nt_decode_x64(nt_cursor code);
nt_instruction nt_decode_arm64(nt_cursor code);

#endif
