/* Any bytes as an image that a process on Windows has loaded. */
#include <string.h>

#include "../../src/native/pe.h"
#include "../../src/native/unwind_codes.h"
#include "fuzz.h"

enum {
    STRIDE = 7
};

static size_t read_input(void *context, uint64_t address, void *bytes, size_t size)
{
    nt_cursor rest = *(const nt_cursor *)context;

    nt_take(&rest, address);
    size = NT_MIN(size, nt_cursor_left(&rest));
    if (size)
        memcpy(bytes, rest.at, size);
    return size;
}

static void check_rule(const nt_rule *rule)
{
    REQUIRE(rule->count >= 2 && rule->count <= NT_MOST_STEPS && rule->steps[0].target == NT_CFA);
    for (size_t i = 0; i < rule->count; i++)
        REQUIRE(rule->steps[i].target <= NT_CFA && rule->steps[i].base < NT_REGISTER_PC);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    nt_cursor input = nt_cursor_over(data, size);
    nt_far_bytes memory = {read_input, &input};
    nt_pe *pe = nt_pe_open(memory);

    for (uint32_t address = 0; pe && address < size; address += STRIDE) {
        nt_range range = {0, size};
        nt_function_part part;
        nt_rule rule;

        free(nt_pe_function(pe, address, &range));
        REQUIRE(address - range.start < range.size && range.start + range.size <= size);
        if (nt_pe_part(pe, address, &part) && nt_rule_from_codes(memory, part, address, &rule))
            check_rule(&rule);
    }
    if (pe) {
        nt_pe_export(pe, "Outer");
        nt_pe_is_managed(pe);
        nt_pe_major(pe);
    }
    nt_pe_free(pe);
    return 0;
}
