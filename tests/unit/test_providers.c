#include <inttypes.h>

#include "ntrace/ipc/providers.h"
#include "unit.h"

/* Each provider as NAME/KEYWORDS/LEVEL/ARGUMENTS, then any warning or error. */
static char *outcome(const char *providers, const char *profiles, const char *events)
{
    nt_provider_choice choice = {0};
    nt_providers list = {0};
    nt_buf text = {0};
    nt_error error;

    nt_strings_add(&choice.providers, providers);
    nt_strings_add(&choice.profiles, profiles);
    nt_strings_add(&choice.clr_events, events);
    if (nt_providers_choose(&list, &choice, &error))
        nt_buf_printf(&text, "error: %s", error.text);
    for (size_t i = 0; i < list.count; i++)
        nt_buf_printf(&text, "%s/%" PRIx64 "/%" PRIu32 "/%s ", list.items[i].name,
                      list.items[i].keywords, list.items[i].level,
                      list.items[i].arguments ? list.items[i].arguments : "");
    for (size_t i = 0; i < list.warnings.count; i++)
        nt_buf_printf(&text, "warning: %s", list.warnings.items[i]);
    nt_providers_free(&list);
    nt_strings_free(&choice.providers);
    nt_strings_free(&choice.profiles);
    nt_strings_free(&choice.clr_events);
    return nt_buf_detach(&text);
}

#define CLR "Microsoft-Windows-DotNETRuntime"

static void what_is_accepted(void **state)
{
    static const char *const cases[][4] = {
        {"", "", "", CLR "/100003801d/4/ Microsoft-DotNETCore-SampleProfiler/f00000000000/4/ "},
        {" A , B:0XfF : VERBOSE ,,", "", "", "A/0/4/ B/ff/5/ "},
        {"A:0000ffffffffffffffff:77", "", "", "A/ffffffffffffffff/5/ "},
        {"A:1:2,a:2:4,B:0:5,B:0:logalways", "", "", "A/3/4/ B/0/0/ "},
        {"A:::k=1; url=http://x?a=b;", "", "", "A/0/4/k=1;url=\"http://x?a=b\" "},
        {"A:::k=\"a;b,c\",B:1", "", "", "A/0/4/k=\"a;b,c\" B/1/4/ "},
        {"A:::k=\\\"a\\r\\n;\\u00e9\\x41\\\\\\Q\\\"", "", "",
         "A/0/4/k=\"a\r\n;\xc3\xa9"
         "A\\\\Q\" "},
        {CLR ":2:1", "gc-verbose", "", CLR "/2/1/ "},
        {"", " GC-Verbose , dotnet-common", "", CLR "/8003/5/ "},
        {"", "", "GC + allocationsampling", CLR "/80000000001/4/ "},
        {"", "", "gc,jit+loader", CLR "/19/4/ "},
        {"system.runtime,my-source", "", "", "System.Runtime/0/4/ my-source/0/4/ "},
    };

    (void)state;
    for (size_t i = 0; i < NT_COUNT(cases); i++) {
        char *text = outcome(cases[i][0], cases[i][1], cases[i][2]);

        assert_string_equal(text, cases[i][3]);
        free(text);
    }
}

static void what_is_refused_or_doubted(void **state)
{
    static const char *const cases[][4] = {
        {"A:0x", "", "", "error: the provider 'A:0x': '0x' is not a set"},
        {"A:1ffffffffffffffff", "", "", "up to 16 hexadecimal digits"},
        {"A:-1", "", "", "not a set of keywords"},
        {"A:1:-1", "", "", "not a level"},
        {"A:::k=1,A:::j=2", "", "", "arguments twice"},
        {"A:::k=\"open", "", "", "a quote is not closed"},
        {"e13c0d23-ccbc-4e12-931b-d9cc2eee27e4", "", "", "warning: the provider"},
        {"A,k=v", "", "", "looks like a fragment"},
        {"", "dotnet-common", "gc", "warning: --clrevents is ignored"},
        {"", "thread-time", "", "error: unknown profile"},
    };

    (void)state;
    for (size_t i = 0; i < NT_COUNT(cases); i++) {
        char *text = outcome(cases[i][0], cases[i][1], cases[i][2]);

        assert_contains(text, cases[i][3]);
        free(text);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_is_accepted),
        cmocka_unit_test(what_is_refused_or_doubted),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
