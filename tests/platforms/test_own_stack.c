/*
 * Unwinds this program's own stacks, as its compiler and C library made them. Under qemu that is
 * real arm64 code. A signal handler takes the sample, the way that the kernel would.
 */
#include <pthread.h>
#include <signal.h>
#include <ucontext.h>
#include <unistd.h>

#include "../unit/unit.h"
#include "ntrace/base/buf.h"
#include "ntrace/native/address_space.h"
#include "ntrace/os/file.h"

#define APART __attribute__((noinline))

static nt_thread_context sampled;
static uint64_t copy[8192];
static volatile int calls; /* counted after each call, so that none is a tail call */
static size_t unloads;

static void take_sample(int number, siginfo_t *info, void *context)
{
    const mcontext_t *machine = &((const ucontext_t *)context)->uc_mcontext;
    uv_file memory = nt_file_open("/proc/self/mem", UV_FS_O_RDONLY);
    uint64_t sp;

    (void)number, (void)info;
#ifdef __aarch64__
    sampled.machine = NT_MACHINE_ARM64;
    memcpy(sampled.registers, machine->regs, sizeof(machine->regs));
    sampled.registers[NT_REGISTER_PC] = machine->pc;
    sp = sampled.registers[31] = machine->sp;
#else
    sampled.registers[NT_REGISTER_PC] = (uint64_t)machine->gregs[REG_RIP];
    sampled.registers[6] = (uint64_t)machine->gregs[REG_RBP];
    sp = sampled.registers[7] = (uint64_t)machine->gregs[REG_RSP];
#endif
    sampled.stack =
        nt_cursor_over(copy, (size_t)nt_file_read(memory, copy, sizeof(copy), (int64_t)sp));
    nt_file_close(memory);
}

APART static void in_handler(int number)
{
    (void)number;
    raise(SIGUSR1);
    calls++;
}

APART static int in_comparison(const void *left, const void *right)
{
    (void)left, (void)right;
    raise(SIGUSR2);
    return calls++;
}

APART static void *in_thread(void *unused)
{
    int numbers[2] = {0};

    qsort(numbers, 2, sizeof(*numbers), in_comparison);
    calls++;
    return unused;
}

static void count_unload(void *context, const nt_native_function *function)
{
    (void)context;
    unloads += strcmp(function->name, "in_thread") == 0;
}

static nt_address_space *unwind(nt_list *libraries, nt_code_stack *stack)
{
    nt_address_space *space;

    nt_list_init(libraries);
    space = nt_address_space_new(getpid(), libraries, count_unload, NULL);
    nt_address_space_survey(space);
    nt_unwind(space, &sampled, stack);
    return space;
}

/* Those of this program's functions that start with "in_", innermost first. */
static void assert_whole_stack(const char *expected)
{
    static nt_code_stack stack;
    nt_list libraries;
    nt_address_space *space = unwind(&libraries, &stack);
    nt_buf names = {0};

    for (size_t i = 0; i < stack.depth; i++) {
        const nt_native_function *function = stack.frames[i].function;

        if (function && strncmp(function->name, "in_", 3) == 0)
            nt_buf_printf(&names, "%.*s ", (int)strcspn(function->name, "."), function->name);
    }
    assert_string_equal(nt_buf_text(&names), expected);
    assert_false(stack.is_cut);
    nt_buf_free(&names);
    nt_address_space_free(space);
}

static void the_main_thread_is_whole_through_the_c_library_and_a_signal(void **state)
{
    in_thread(state);
    assert_whole_stack("in_handler in_comparison in_thread ");
}

static void so_is_another_thread(void **state)
{
    pthread_t thread;

    assert_int_equal(pthread_create(&thread, NULL, in_thread, state), 0);
    pthread_join(thread, NULL);
    assert_whole_stack("in_handler in_comparison in_thread ");
}

static void a_short_copy_gives_a_stack_that_says_it_is_cut(void **state)
{
    static nt_code_stack stack;
    nt_list libraries;

    in_thread(state);
    sampled.stack = nt_take_cursor(&sampled.stack, 1024);
    nt_address_space_free(unwind(&libraries, &stack));
    assert_true(stack.is_cut);
}

static void a_function_is_unloaded_when_other_code_takes_its_place(void **state)
{
    static nt_code_stack stack;
    uint64_t page = (uintptr_t)in_thread & ~UINT64_C(0xFFF);
    nt_list libraries;
    nt_address_space *space;

    in_thread(state);
    space = unwind(&libraries, &stack);
    nt_address_space_survey(space);
    assert_int_equal(unloads, 0);
    nt_address_space_map(space, &(nt_mapping){page, page + 0x1000, .path = ""});
    assert_int_equal(unloads, 1);
    nt_address_space_free(space);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_main_thread_is_whole_through_the_c_library_and_a_signal),
        cmocka_unit_test(so_is_another_thread),
        cmocka_unit_test(a_short_copy_gives_a_stack_that_says_it_is_cut),
        cmocka_unit_test(a_function_is_unloaded_when_other_code_takes_its_place),
    };

    sigaction(SIGUSR1, &(struct sigaction){.sa_sigaction = take_sample, .sa_flags = SA_SIGINFO},
              NULL);
    sigaction(SIGUSR2, &(struct sigaction){.sa_handler = in_handler}, NULL);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
