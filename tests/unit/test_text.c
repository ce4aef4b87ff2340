#include "ntrace/base/text.h"
#include "unit.h"

#define REPLACEMENT "\xEF\xBF\xBD"

static void utf16_there_and_back(void **state)
{
    static const char text[] = "a\xC3\xA9\xE2\x82\xAC\xF0\x9F\x98\x80";
    nt_buf units = {0}, back = {0};

    (void)state;
    nt_buf_add_as_utf16(&units, text);
    assert_int_equal(units.length, 12);
    assert_memory_equal(units.data, "a\0\xE9\0\xAC\x20\x3D\xD8\x00\xDE\0\0", 12);
    nt_buf_add_from_utf16(&back, units.data, 5);
    assert_string_equal(back.data, text);
    nt_buf_resize(&back, 0);
    nt_buf_add_from_utf16(&back, "\x3D\xD8x\0\x00\xDE\x3D\xD8", 4);
    assert_string_equal(back.data, REPLACEMENT "x" REPLACEMENT REPLACEMENT);
    nt_buf_free(&units);
    nt_buf_free(&back);
}

static void text_cannot_drive_a_terminal(void **state)
{
    nt_buf shown = {0};

    (void)state;
    nt_buf_add_printable(&shown, "\033[2J\n\xC2\x9B\xC3\xA9|\xC0\x9B|\xED\xA0\x80|\xFF|\xE2\x82");
    assert_string_equal(shown.data, "\\x1b[2J\\x0a\\x9b\xC3\xA9|" REPLACEMENT "|" REPLACEMENT
                                    "|" REPLACEMENT "|" REPLACEMENT);
    nt_buf_free(&shown);
}

static void text_cannot_reverse_its_neighbours(void **state)
{
    static const char override[] = {'\xE2', '\x80', '\xAE', '\xC2', '\x9B', '\n', '\0'};
    nt_buf shown = {0};
    uint32_t point;

    (void)state;
    nt_buf_add_printable(&shown, override);
    nt_buf_add_printable_json(&shown, override);
    assert_string_equal(shown.data, "\\u202e\\x9b\\x0a\\u202e\\u009b\n");
    assert_int_equal(nt_control_at(override, &point), 3);
    assert_int_equal(point, 0x202E);
    assert_int_equal(nt_control_at("\xE2\x80\xA6", &point), 0);
    assert_int_equal(nt_control_at("\xE2\x80", &point), 0);
    nt_buf_free(&shown);
}

static void globs(void **state)
{
    (void)state;
    assert_true(nt_glob_within("TestHost", "dotnet exec testhost.dll"));
    assert_true(nt_glob_within("*my*.dll", "dotnet MyApp.dll"));
    assert_true(nt_glob_within("aab", "aaab"));
    assert_true(nt_glob_within("a?c*", "xabc"));
    assert_false(nt_glob_within("a?c", "ac"));
    assert_false(nt_glob_within("b*a", "ab"));
}

static void guesses(void **state)
{
    nt_guess near = {.typed = "durtion"}, far = {.typed = "colour"};

    (void)state;
    nt_guess_offer(&near, "duration");
    nt_guess_offer(&near, "detach");
    nt_guess_offer(&far, "duration");
    assert_string_equal(near.best, "duration");
    assert_null(far.best);
}

static void stems_of_programs(void **state)
{
    static const char *const cases[][2] = {
        {"/opt/app/My.App.dll", "My.App"},
        {"C:\\bin\\App.EXE", "App"},
        {"dotnet", "dotnet"},
        {"a.dll/run.sh", "run.sh"},
        {"folder/", ""},
    };

    (void)state;
    for (size_t i = 0; i < NT_COUNT(cases); i++) {
        char *stem = nt_program_stem(cases[i][0]);

        assert_string_equal(stem, cases[i][1]);
        free(stem);
    }
}

static void text_cannot_command_a_ci_system(void **state)
{
    static const char *const cases[][3] = {
        {"", "a ##vso[b] ###[c]", "a # #vso[b] # # #[c]"},
        {"#", "#teamcity[a]", "# #teamcity[a]"},
        {"a\n ", "\xC2\xA0::error::b", "a\n \xC2\xA0: :error::b"},
        {"at ", "::1 std::sort C# #2", "at ::1 std::sort C# #2"},
    };
    nt_buf shown = {0};

    (void)state;
    for (size_t i = 0; i < NT_COUNT(cases); i++) {
        nt_buf_puts(&shown, cases[i][0]);
        nt_buf_add_printable(&shown, cases[i][1]);
        assert_string_equal(shown.data, cases[i][2]);
        nt_buf_free(&shown);
    }
    nt_buf_add_printable_json(&shown, "[\"##[a]\"]");
    assert_string_equal(shown.data, "[\"#\\u0023[a]\"]");
    nt_buf_free(&shown);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(utf16_there_and_back),
        cmocka_unit_test(text_cannot_drive_a_terminal),
        cmocka_unit_test(text_cannot_reverse_its_neighbours),
        cmocka_unit_test(text_cannot_command_a_ci_system),
        cmocka_unit_test(globs),
        cmocka_unit_test(guesses),
        cmocka_unit_test(stems_of_programs),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
