/* Windows's unwind codes, for prologues that are written out by hand. */
#include "unit.h"

#include "../../src/native/unwind_codes.h"

enum {
    RBX = 3,
    RSI = 4,
    RBP = 6,
    RSP = 7
};

/* clang-format off */
static const uint8_t infos[] = {
    /* 0: push rbp (to 1); push rbx (2); sub rsp, 0x100 (9); lea rbp, [rsp+0x20] (14);
     *    mov [rsp+0x40], rsi (19) */
    1, 19, 7, 0x25,  19, 0x64, 8, 0,  14, 0x03,  9, 0x01, 32, 0,  2, 0x30,  1, 0x50,  0, 0,
    /* 20: a part that is chained to that one, and has no prologue of its own */
    0x21, 0, 0, 0,  100, 0, 0, 0,  200, 0, 0, 0,  0, 0, 0, 0,
    /* 36: a machine frame with an error code, and sub rsp, 8 */
    1, 4, 2, 0,  4, 0x02,  0, 0x1A,
    /* 44: a part that is chained to itself */
    0x21, 0, 0, 0,  100, 0, 0, 0,  200, 0, 0, 0,  44, 0, 0, 0,
};
/* clang-format on */

static size_t read_infos(void *context, uint64_t address, void *bytes, size_t size)
{
    (void)context;
    size = NT_MIN(size, sizeof(infos) - (size_t)address);
    memcpy(bytes, infos + address, size);
    return size;
}

static const nt_far_bytes memory = {read_infos};

static nt_rule rule_at(uint32_t info, uint32_t offset)
{
    nt_rule rule;

    assert_true(
        nt_rule_from_codes(memory, (nt_function_part){100, 200, info}, 100 + offset, &rule));
    return rule;
}

static void assert_step(nt_rule rule, unsigned target, unsigned base, int offset, bool loads)
{
    const nt_rule_step *step = rule.steps;

    while (step < rule.steps + rule.count && step->target != target)
        step++;
    assert_true(step < rule.steps + rule.count);
    assert_int_equal(step->base, base);
    assert_int_equal(step->offset, offset);
    assert_int_equal(step->loads, loads);
}

static void only_the_steps_that_are_done_are_undone(void **unused)
{
    (void)unused;
    assert_int_equal(rule_at(0, 0).count, 2);
    assert_step(rule_at(0, 0), NT_REGISTER_PC, RSP, 0, true);
    assert_step(rule_at(0, 2), RBX, RSP, 0, true);
    assert_step(rule_at(0, 2), RBP, RSP, 8, true);
    assert_step(rule_at(0, 9), NT_CFA, RSP, 0x118, false);
}

static void a_body_is_left_by_its_frame_register(void **unused)
{
    (void)unused;
    for (uint32_t info = 0; info <= 20; info += 20) {
        nt_rule rule = rule_at(info, info ? 0 : 50);

        assert_step(rule, NT_CFA, RBP, 0xF8, false);
        assert_step(rule, NT_REGISTER_PC, RBP, 0xF0, true);
        assert_step(rule, RBX, RBP, 0xE0, true);
        assert_step(rule, RSI, RBP, 0x20, true);
    }
    assert_int_equal(nt_first_part(memory, (nt_function_part){300, 400, 20}).begin, 100);
}

static void a_machine_frame_has_the_interrupted_registers(void **unused)
{
    (void)unused;
    assert_true(rule_at(36, 10).is_signal);
    assert_step(rule_at(36, 10), NT_REGISTER_PC, RSP, 16, true);
    assert_step(rule_at(36, 10), NT_CFA, RSP, 40, true);
}

static void an_endless_chain_gives_no_rule(void **unused)
{
    (void)unused;
    assert_false(nt_rule_from_codes(memory, (nt_function_part){100, 200, 44}, 150, &(nt_rule){0}));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_the_steps_that_are_done_are_undone),
        cmocka_unit_test(a_body_is_left_by_its_frame_register),
        cmocka_unit_test(a_machine_frame_has_the_interrupted_registers),
        cmocka_unit_test(an_endless_chain_gives_no_rule),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
