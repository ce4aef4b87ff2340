/* Any bytes as a library that a process has mapped, as its machine code, and as its stack. */
#include <string.h>

#include "../../src/native/demangle.h"
#include "fuzz.h"
#include "ntrace/native/address_space.h"
#include "ntrace/os/file.h"

enum {
    BASE = 0x10000,
    CODE_SIZE = 0x2000,
    STACK = 0x20000,
    ENTRY_AT = 24, /* in an ELF header. The samples lie after that address. */
    SAMPLES = 4,
    STRIDE = 28
};

static void check(const nt_code_stack *stack)
{
    REQUIRE(stack->depth >= 1 && stack->depth <= NT_DEEPEST_STACK);
    for (size_t i = 0; i < stack->depth; i++) {
        const nt_native_function *function = stack->frames[i].function;

        REQUIRE(stack->frames[i].address - BASE <= CODE_SIZE);
        if (function)
            REQUIRE(*function->name && function->size && function->start >= BASE &&
                    function->start + function->size <= BASE + CODE_SIZE);
    }
}

static void unwind_throughout(const char *path, nt_machine machine, nt_cursor bytes)
{
    static nt_code_stack stack;
    nt_thread_context state = {machine, .stack = bytes};
    uv_stat_t status;
    uint64_t entry;
    nt_list libraries;
    nt_address_space *space;

    nt_take(&bytes, ENTRY_AT);
    entry = nt_take_u16(&bytes);
    REQUIRE(nt_file_stat(path, &status) == 0);
    nt_list_init(&libraries);
    space = nt_address_space_new(0, &libraries, NULL, NULL);
    nt_address_space_map(space, &(nt_mapping){BASE, BASE + CODE_SIZE, 0, status.st_ino, path});
    for (size_t i = 0; i < NT_REGISTER_PC; i++)
        state.registers[i] = STACK;
    for (size_t i = 0; i < SAMPLES; i++) {
        state.registers[NT_REGISTER_PC] = BASE + (entry + i * STRIDE) % CODE_SIZE;
        nt_unwind(space, &state, &stack);
        check(&stack);
    }
    nt_address_space_free(space);
    REQUIRE(nt_list_empty(&libraries));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    nt_cursor bytes = nt_cursor_over(data, size);
    char *path = fuzz_file(".bin", data, size), *symbol = nt_strndup((const char *)bytes.at, size);

    unwind_throughout(path, NT_MACHINE_X64, bytes);
    unwind_throughout(path, NT_MACHINE_ARM64, bytes);
    free(nt_demangle(symbol));
    free(symbol);
    fuzz_discard(path);
    return 0;
}
