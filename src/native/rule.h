/* How to get from the registers of a frame to those of its caller. */
#ifndef NT_NATIVE_RULE_H
#define NT_NATIVE_RULE_H

#include "ntrace/os/perf.h"

enum {
    NT_CFA = NT_REGISTER_COUNT, /* a further register: the caller's stack pointer, once it is set */
    NT_MOST_STEPS = 20
};

/* The caller's `target` is this frame's `base` plus `offset`, or the word at that address. */
typedef struct {
    int32_t offset;
    uint8_t target, base;
    uint16_t loads;
} nt_rule_step;

/* Steps that set NT_CFA come first. Registers without a step keep their values. */
typedef struct {
    bool is_root;   /* it has no caller */
    bool is_signal; /* its "caller" was interrupted, and so is at no return address */
    uint16_t count;
    nt_rule_step steps[NT_MOST_STEPS];
} nt_rule;

static inline void nt_rule_add(nt_rule *rule, unsigned target, unsigned base, int64_t offset,
                               bool loads)
{
    if (rule->count < NT_MOST_STEPS)
        rule->steps[rule->count++] =
            (nt_rule_step){(int32_t)offset, (uint8_t)target, (uint8_t)base, loads};
}

/* Where a call leaves its return address on arm64. */
#define NT_LINK_REGISTER 30

#define NT_MOST_PRESERVED 10

/* The registers that calls preserve, other than the stack and frame pointers: 0 after the last. */
static inline uint8_t nt_preserved_register(nt_machine machine, size_t index)
{
    static const uint8_t numbers[][NT_MOST_PRESERVED] = {
        [NT_MACHINE_X64] = {3, 12, 13, 14, 15},
        [NT_MACHINE_ARM64] = {19, 20, 21, 22, 23, 24, 25, 26, 27, 28},
        [NT_MACHINE_X64_WINDOWS] = {3, 12, 13, 14, 15, 4, 5}};

    return index < NT_MOST_PRESERVED ? numbers[machine][index] : 0;
}

#endif
