#include "../../src/native/demangle.h"
#include "ntrace/native/kernel_symbols.h"
#include "ntrace/os/file.h"
#include "unit.h"

static void cxx_names_are_made_readable_or_left_alone(void **state)
{
    static const char *const cases[][2] = {
        {"_ZN3WKS7gc_heap10mark_phaseEi", "WKS::gc_heap::mark_phase"},
        {"_ZNK6Thread7IsAliveEv.cold", "Thread::IsAlive"},
        {"_ZL13ThreadStarterPv", "ThreadStarter"},
        {"_Znwm", "operator new"},
        {"_ZN6HolderD2Ev", "Holder::~Holder"},
        {"_ZNSt6vectorIiSaIiEEC1Ev", "std::vector<>::vector"},
        {"_ZSt4sortIPN3app4ItemEEvT_S3_", "std::sort<>"},
        {"_ZN5TableINS_4EdgeELb1ELi16EE4FindB5cxx11Ei", "Table<>::Find"},
        {"_ZZ4mainENKUlvE_clEv", "_ZZ4mainENKUlvE_clEv"},
        {"_ZN99short", "_ZN99short"},
        {"_Z", "_Z"},
        {"memcpy", "memcpy"},
    };

    (void)state;
    for (size_t i = 0; i < NT_COUNT(cases); i++) {
        char *name = nt_demangle(cases[i][0]);

        assert_string_equal(name, cases[i][1]);
        free(name);
    }
}

static nt_kernel_symbols *load(const char *list)
{
    char *path = nt_path_temporary("kallsyms");
    nt_kernel_symbols *symbols;

    assert_int_equal(nt_file_replace(path, list, strlen(list)), 0);
    symbols = nt_kernel_symbols_new(path);
    assert_true(nt_kernel_symbols_load(symbols));
    nt_file_remove(path);
    free(path);
    return symbols;
}

static void kernel_functions_have_names_but_not_their_addresses(void **state)
{
    nt_kernel_symbols *symbols = load("ffffffffc0001000 t ext4_read\t[ext4]\n"
                                      "ffffffff81000100 T schedule\n"
                                      "ffffffff81000180 D jiffies\n"
                                      "ffffffff81000200 t do_read\n");
    const nt_native_function *schedule = nt_kernel_function(symbols, 0xFFFFFFFF810001FF);

    (void)state;
    assert_string_equal(schedule->name, "schedule");
    assert_ptr_equal(schedule, nt_kernel_function(symbols, 0xFFFFFFFF81000100));
    assert_true(schedule->start < 0xFFFFFFFF00000000);
    assert_string_equal(nt_kernel_function(symbols, 0xFFFFFFFF81000200)->name, "do_read");
    assert_string_equal(nt_kernel_function(symbols, 0xFFFFFFFFC0001010)->name, "ext4_read");
    assert_string_equal(nt_kernel_function(symbols, 0xFFFFFFFFA0000000)->name, "unknown");
    nt_kernel_symbols_free(symbols);
}

static void hidden_kernel_addresses_name_nothing(void **state)
{
    nt_kernel_symbols *symbols = load("0000000000000000 T schedule\n");

    (void)state;
    assert_string_equal(nt_kernel_function(symbols, 0xFFFFFFFF81000100)->name, "unknown");
    nt_kernel_symbols_free(symbols);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cxx_names_are_made_readable_or_left_alone),
        cmocka_unit_test(kernel_functions_have_names_but_not_their_addresses),
        cmocka_unit_test(hidden_kernel_addresses_name_nothing),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
