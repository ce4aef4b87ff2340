#include "ntrace/base/units.h"
#include "unit.h"

typedef int parser(const char *text, uint64_t *value, nt_error *error);

typedef struct {
    const char *text;
    uint64_t value;
} example;

static void assert_parses(parser *parse, const example *examples, const char *const *refused)
{
    nt_error error;
    uint64_t value;

    for (; examples->text; examples++)
        if (parse(examples->text, &value, &error) || value != examples->value)
            fail_msg("'%s' is misread", examples->text);
    for (; *refused; refused++)
        if (!parse(*refused, &value, &error))
            fail_msg("'%s' is accepted", *refused);
}

static void durations(void **state)
{
    static const example examples[] = {
        {"0", 0},
        {"500ms", 500 * NT_MILLISECOND},
        {" 1.5 S\r", 1500 * NT_MILLISECOND},
        {"1h30m", 5400 * NT_SECOND},
        {"2 minutes 5 seconds", 125 * NT_SECOND},
        {"00:30", 1800 * NT_SECOND},
        {"00:00:01.25", 1250 * NT_MILLISECOND},
        {"01:02:03:04", 93784 * NT_SECOND},
        {"1.02:03:04", 93784 * NT_SECOND},
        {NULL},
    };
    static const char *const refused[] = {"",         "30",     "s",         "-1s",       "1e3s",
                                          "1,5s",     "1.2.3s", "5 parsecs", "1h30",      "00:60",
                                          "00:00:90", "1:",     "1:2:3:4:5", "99999999d", NULL};

    (void)state;
    assert_parses(nt_parse_duration, examples, refused);
}

static void sizes(void **state)
{
    static const example examples[] = {
        {"0", 0},     {"100B", 100}, {"64mb", 64 * NT_MB}, {"1.5 GiB", 1536 * NT_MB},
        {"2K", 2048}, {NULL},
    };
    static const char *const refused[] = {"", "64", "MB", "-1MB", "1XB", "9999999TB", NULL};

    (void)state;
    assert_parses(nt_parse_size, examples, refused);
}

static void percentages(void **state)
{
    static const char *const refused[] = {"", "%", "-1", "1e3", "nan", "5%%", "5 of 7", "1,5"};
    nt_error error;
    double share;

    (void)state;
    assert_int_equal(nt_parse_percent("250", &share, &error), 0);
    assert_int_equal(share * 100, 250);
    assert_int_equal(nt_parse_percent(" 12.5 % \r\n", &share, &error), 0);
    assert_int_equal(share * 1000, 125);
    for (size_t i = 0; i < NT_COUNT(refused); i++)
        assert_int_equal(nt_parse_percent(refused[i], &share, &error), -1);
}

static void what_people_read(void **state)
{
    (void)state;
    assert_string_equal(nt_show_size(999).text, "999 B");
    assert_string_equal(nt_show_size(1764934).text, "1.7 MB");
    assert_string_equal(nt_show_size(365 * NT_MB).text, "365 MB");
    assert_string_equal(nt_show_count(0).text, "0");
    assert_string_equal(nt_show_count(UINT64_MAX).text, "18,446,744,073,709,551,615");
    assert_string_equal(nt_show_duration(12 * NT_MILLISECOND).text, "12ms");
    assert_string_equal(nt_show_duration(NT_SECOND - 1).text, "999ms");
    assert_string_equal(nt_show_duration(185 * NT_SECOND).text, "3m05s");
    assert_string_equal(nt_show_duration(5400 * NT_SECOND).text, "1h30m");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(durations),
        cmocka_unit_test(sizes),
        cmocka_unit_test(percentages),
        cmocka_unit_test(what_people_read),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
