/* Unwinds made-up stacks through code that has no call frame information, as managed code has none.
 */
#include <inttypes.h>

#include "ntrace/native/address_space.h"
#include "ntrace/os/file.h"
#include "unit.h"

enum {
    CODE = 0x400000,
    STACK = 0x7000,
    ROOT = CODE + 0x100 /* calls `outer`, and leads nowhere itself */
};

/* clang-format off */
static const uint8_t x64_code[] = {
    /* 00 outer:   push rbp; push rbx  */ 0x55, 0x53,
    /* 02          sub rsp, 24         */ 0x48, 0x83, 0xEC, 0x18,
    /* 06          lea rbp, [rsp + 32] */ 0x48, 0x8D, 0x6C, 0x24, 0x20,
    /* 0b          call middle         */ 0xE8, 0x0F, 0, 0, 0,
    /* 10          vpxor ymm0, ...     */ 0xC5, 0xFD, 0xEF, 0xC0,
    /* 14          test; jne 0b        */ 0x85, 0xC0, 0x75, 0xF3,
    /* 18          add rsp, 24         */ 0x48, 0x83, 0xC4, 0x18,
    /* 1c          pop; pop; ret       */ 0x5B, 0x5D, 0xC3,
    /* 1f middle:  push rax            */ 0x50,
    /* 20          test; je 2a         */ 0x85, 0xFF, 0x74, 0x06,
    /* 24          call leaf; int3     */ 0xE8, 0x11, 0, 0, 0, 0xCC,
    /* 2a          call stub           */ 0xE8, 0x05, 0, 0, 0,
    /* 2f          add rsp, 8; ret     */ 0x48, 0x83, 0xC4, 0x08, 0xC3,
    /* 34 stub:    jmp [rip]           */ 0xFF, 0x25, 0, 0, 0, 0,
    /* 3a leaf:    mov rax, ...; ret   */ 0x48, 0xB8, 0x5D, 0x5D, 0xC3, 0, 0, 0, 0, 0, 0xC3,
    /* 45 signal:  mov rax, 15; syscall*/ 0x48, 0xC7, 0xC0, 0x0F, 0, 0, 0, 0x0F, 0x05,
    /* 4e endless: call leaf; jmp 4e   */ 0xE8, 0xE7, 0xFF, 0xFF, 0xFF, 0xEB, 0xF9,
    /* 60 thrower: push rax            */ [0x60] = 0x50,
    /* 61          call leaf; int3     */ 0xE8, 0xD4, 0xFF, 0xFF, 0xFF, 0xCC};

static const uint32_t arm64_code[] = {
    /* 00 outer:  stp fp, lr, [sp, -48]! */ 0xA9BD7BFD,
    /* 04         stp x19, x20, [sp, 32] */ 0xA90253F3,
    /* 08         mov fp, sp             */ 0x910003FD,
    /* 0c         sub sp, sp, 64         */ 0xD10103FF,
    /* 10         bl middle; cbnz 10     */ 0x94000006, 0x35FFFFE0,
    /* 18         mov sp, fp             */ 0x910003BF,
    /* 1c         ldp x19, x20, [sp, 32] */ 0xA94253F3,
    /* 20         ldp fp, lr, [sp], 48   */ 0xA8C37BFD,
    /* 24         ret                    */ 0xD65F03C0,
    /* 28 middle: sub sp, sp, 96         */ 0xD10183FF,
    /* 2c         stp fp, lr, [sp, 16]   */ 0xA9017BFD,
    /* 30         add fp, sp, 16         */ 0x910043FD,
    /* 34         tbz 40; bl leaf; brk   */ 0x36000060, 0x94000008, 0xD4200000,
    /* 40         bl stub                */ 0x94000004,
    /* 44         ldp fp, lr, [sp, 16]   */ 0xA9417BFD,
    /* 48         add sp, sp, 96; ret    */ 0x910183FF, 0xD65F03C0,
    /* 50 stub:   ldr x11, ...; br x11   */ 0x5800000B, 0xD61F0160,
    /* 58 leaf:   add x0, x0, 1; ret     */ 0x91000400, 0xD65F03C0,
    /* 60 signal: mov x8, 139; svc 0     */ 0xD2801168, 0xD4000001};
/* clang-format on */

typedef struct {
    nt_machine machine;
    char *path;
    nt_list libraries;
    nt_address_space *space;
    uint64_t words[256]; /* the stack, from STACK up */
    size_t copied;       /* how many of them a sample has */
    uint64_t chain[4];
    size_t chain_depth;
} scene;

static void set_up(scene *s, nt_machine machine, const void *code, size_t size)
{
    uv_stat_t status;

    *s = (scene){machine, nt_path_temporary("code"), .copied = NT_COUNT(s->words)};
    assert_int_equal(nt_file_replace(s->path, code, size), 0);
    assert_int_equal(nt_file_stat(s->path, &status), 0);
    nt_list_init(&s->libraries);
    s->space = nt_address_space_new(0, &s->libraries, NULL, NULL);
    nt_address_space_map(s->space, &(nt_mapping){CODE, CODE + 0x1000, 0, status.st_ino, s->path});
}

static void tear_down(scene *s)
{
    nt_address_space_free(s->space);
    nt_file_remove(s->path);
    free(s->path);
}

static uint64_t word(size_t index)
{
    return STACK + 8 * index;
}

/* `sp` and `fp` are indexes of words. The others are offsets in the code, as are the `callers`. */
static void assert_callers(const scene *s, uint64_t pc, size_t sp, size_t fp, uint64_t lr,
                           const char *callers)
{
    static nt_code_stack stack;
    bool is_x64 = s->machine == NT_MACHINE_X64;
    nt_thread_context state = {s->machine, .chain = s->chain, .chain_depth = s->chain_depth};
    nt_buf found = {0};

    state.stack = nt_cursor_over(s->words + sp, 8 * (s->copied - sp));
    state.registers[NT_REGISTER_PC] = CODE + pc;
    state.registers[is_x64 ? 7 : 31] = word(sp);
    state.registers[is_x64 ? 6 : 29] = word(fp);
    state.registers[30] = CODE + lr;
    nt_unwind(s->space, &state, &stack);
    assert_int_equal(stack.frames[0].address, CODE + pc);
    for (size_t i = 1; i < stack.depth; i++)
        nt_buf_printf(&found, "%s%" PRIx64, i > 1 ? " " : "", stack.frames[i].address - CODE);
    assert_string_equal(nt_buf_text(&found), callers);
    assert_true(stack.is_cut); /* nothing says that ROOT is one */
    nt_buf_free(&found);
}

/* ROOT, with its frame at word 200, calls `outer`, which calls `middle`, which calls `stub`. */
static void set_up_x64(scene *s)
{
    set_up(s, NT_MACHINE_X64, x64_code, sizeof(x64_code));
    s->words[108] = ROOT;
    s->words[107] = word(200);
    s->words[104] = s->words[101] = CODE + 0x53; /* left over from earlier calls */
    s->words[102] = CODE + 0x10;
    s->words[100] = CODE + 0x2F;
}

static void x64_callers_are_found_at_every_stage_of_a_frame(void **state)
{
    scene s;

    (void)state;
    set_up_x64(&s);
    assert_callers(&s, 0x00, 108, 200, 0, "100");
    assert_callers(&s, 0x01, 107, 200, 0, "100");
    assert_callers(&s, 0x02, 106, 200, 0, "100");
    assert_callers(&s, 0x06, 103, 200, 0, "100");
    assert_callers(&s, 0x0B, 103, 107, 0, "100");
    assert_callers(&s, 0x16, 103, 107, 0, "100");
    assert_callers(&s, 0x1C, 106, 107, 0, "100");
    assert_callers(&s, 0x1D, 107, 107, 0, "100");
    assert_callers(&s, 0x1E, 108, 200, 0, "100");
    tear_down(&s);
}

static void x64_code_without_a_frame_hides_no_caller(void **state)
{
    scene s;

    (void)state;
    set_up_x64(&s);
    assert_callers(&s, 0x1F, 102, 107, 0, "10 100");
    assert_callers(&s, 0x20, 101, 107, 0, "10 100");
    assert_callers(&s, 0x34, 100, 107, 0, "2f 10 100");
    assert_callers(&s, 0x3A, 100, 107, 0, "2f 10 100");
    s.words[100] = CODE + 0x66;
    assert_callers(&s, 0x3A, 100, 107, 0, "66 10 100");
    tear_down(&s);
}

static void x64_endless_loop_is_left_by_its_frame_pointer(void **state)
{
    scene s;

    (void)state;
    set_up_x64(&s);
    s.words[90] = CODE + 0x53;
    s.words[95] = word(107);
    s.words[96] = CODE + 0x2F;
    s.words[98] = CODE + 0x10;
    s.words[104] = ROOT;
    assert_callers(&s, 0x3A, 90, 95, 0, "53 2f 10 100");
    tear_down(&s);
}

static void x64_signal_frame_leads_to_the_interrupted_code(void **state)
{
    scene s;

    (void)state;
    set_up_x64(&s);
    s.words[9] = CODE + 0x45;
    s.words[10 + 15] = word(107);
    s.words[10 + 20] = word(102);
    s.words[10 + 21] = CODE + 0x1F;
    assert_callers(&s, 0x3A, 9, 0, 0, "45 1f 10 100");
    tear_down(&s);
}

static void the_chain_of_frame_pointers_goes_on_beyond_the_copy(void **state)
{
    const uint64_t chain[] = {CODE + 0x3A, ROOT, CODE + 0x200, 0x1234};
    scene s;

    (void)state;
    set_up_x64(&s);
    s.copied = 105;
    assert_callers(&s, 0x3A, 100, 107, 0, "2f 10");
    memcpy(s.chain, chain, sizeof(chain));
    s.chain_depth = NT_COUNT(chain);
    assert_callers(&s, 0x3A, 100, 107, 0, "2f 10 100 200");
    tear_down(&s);
}

static void set_up_arm64(scene *s)
{
    set_up(s, NT_MACHINE_ARM64, arm64_code, sizeof(arm64_code));
    s->words[121] = ROOT | UINT64_C(0x002A) << 48; /* signed */
    s->words[120] = word(200);
    s->words[103] = CODE + 0x14;
    s->words[102] = word(120);
}

static void arm64_callers_are_found_at_every_stage_of_a_frame(void **state)
{
    scene s;

    (void)state;
    set_up_arm64(&s);
    assert_callers(&s, 0x00, 126, 200, 0x100, "100");
    assert_callers(&s, 0x04, 120, 200, 0x100, "100");
    assert_callers(&s, 0x0C, 120, 120, 0x100, "100");
    assert_callers(&s, 0x14, 112, 120, 0x14, "100");
    assert_callers(&s, 0x20, 120, 120, 0x14, "100");
    assert_callers(&s, 0x24, 126, 200, 0x100, "100");
    assert_callers(&s, 0x28, 112, 120, 0x14, "14 100");
    assert_callers(&s, 0x2C, 100, 120, 0x14, "14 100");
    assert_callers(&s, 0x34, 100, 102, 0x14, "14 100");
    assert_callers(&s, 0x44, 100, 102, 0x44, "14 100");
    assert_callers(&s, 0x48, 100, 120, 0x14, "14 100");
    assert_callers(&s, 0x50, 100, 102, 0x44, "44 14 100");
    assert_callers(&s, 0x58, 100, 102, 0x44, "44 14 100");
    tear_down(&s);
}

static void arm64_stack_pointer_is_found_again_after_a_frame_pointer_step(void **state)
{
    scene s;

    (void)state;
    set_up_arm64(&s);
    s.words[83] = CODE + 0x44;
    s.words[82] = word(102);
    s.words[87] = CODE + 0x58; /* where a wrong guess would look */
    assert_callers(&s, 0x58, 80, 82, 0x3C, "3c 44 14 100");
    tear_down(&s);
}

static void arm64_signal_frame_leads_to_the_interrupted_code(void **state)
{
    scene s;

    (void)state;
    set_up_arm64(&s);
    s.words[68] = word(102);
    s.words[69] = CODE + 0x44;
    s.words[70] = word(100);
    s.words[71] = CODE + 0x58;
    assert_callers(&s, 0x58, 0, 0, 0x60, "60 58 44 14 100");
    tear_down(&s);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(x64_callers_are_found_at_every_stage_of_a_frame),
        cmocka_unit_test(x64_code_without_a_frame_hides_no_caller),
        cmocka_unit_test(x64_endless_loop_is_left_by_its_frame_pointer),
        cmocka_unit_test(x64_signal_frame_leads_to_the_interrupted_code),
        cmocka_unit_test(the_chain_of_frame_pointers_goes_on_beyond_the_copy),
        cmocka_unit_test(arm64_callers_are_found_at_every_stage_of_a_frame),
        cmocka_unit_test(arm64_stack_pointer_is_found_again_after_a_frame_pointer_step),
        cmocka_unit_test(arm64_signal_frame_leads_to_the_interrupted_code),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
