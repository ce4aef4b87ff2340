/* What we know of .NET by name. */
#include "ntrace/dotnet/names.h"
#include "ntrace/dotnet/tables.h"
#include "unit.h"

static void assert_shortened(void (*shorten)(char *), const char *name, const char *expected)
{
    char *copy = nt_strdup(name);

    shorten(copy);
    assert_string_equal(copy, expected);
    free(copy);
}

static void generated_names_are_the_same_in_every_run(void **state)
{
    static const char *const cases[][2] = {
        {"lambda_method79(pMT: 0x7f11a0,int32,pMT: 00007FFA[])", "lambda_method(pMT,int32,pMT[])"},
        {"dynamicClass.Regex12_Scan", "dynamicClass.Regex_Scan"},
        {"Deserialize0f8fad5b-d9cb-469f-a165-70867728950e()", "Deserialize()"},
        {"ICartProxy_3.Pay", "ICartProxy.Pay"},
        {"ReadInt32-a", "ReadInt32-a"},
        {"", ""},
    };

    (void)state;
    for (size_t i = 0; i < NT_COUNT(cases); i++)
        assert_shortened(nt_drop_run_numbers, cases[i][0], cases[i][1]);
    assert_shortened(nt_drop_build_numbers, "A2+<>c__DisplayClass4_0+<<Pay>g__Add|1_2>d__3.F1",
                     "A2+<>c__DisplayClass+<<Pay>g__Add|>d__.F1");
}

static void a_method_has_the_roles_of_every_start_that_fits(void **state)
{
    (void)state;
    assert_int_equal(nt_roles_of("", "WaitHandle.WaitOneNoCheck"), NT_ROLE_SLEEPS | NT_ROLE_HANDLE);
    assert_int_equal(nt_roles_of("", "WaitHandle.WaitAll"), NT_ROLE_SLEEPS);
    assert_int_equal(nt_roles_of("", "WaitHandle.Close"), 0);
}

static void tunit_is_a_test_framework(void **state)
{
    (void)state;
    assert_true(nt_is_test_framework("TUnit.Core"));
    assert_false(nt_is_test_framework("TUnit.Engine"));
    assert_true(nt_is_test_attribute("TUnit.Core.TestAttribute"));
    assert_false(nt_is_test_attribute("TUnit.Core.BeforeAttribute"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(generated_names_are_the_same_in_every_run),
        cmocka_unit_test(a_method_has_the_roles_of_every_start_that_fits),
        cmocka_unit_test(tunit_is_a_test_framework),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
