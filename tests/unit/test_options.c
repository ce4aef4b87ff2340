#include "ntrace/base/units.h"
#include "ntrace/cli/collect.h"
#include "unit.h"

typedef struct {
    nt_strings all;
    nt_words words;
    nt_collect_settings settings;
    nt_common_settings common;
    nt_error error;
} parsed;

static int parse(parsed *p, const char *line)
{
    *p = (parsed){.settings = nt_collect_defaults};
    nt_strings_split(&p->all, line, ' ');
    p->words.all = &p->all;
    return nt_parse_options(&nt_collect_command, &p->settings, &p->common, &p->words, &p->error);
}

static void release(parsed *p)
{
    nt_release_options(&nt_collect_command, &p->settings, &p->words);
    nt_strings_free(&p->all);
}

static void every_spelling_of_a_value(void **state)
{
    static const char *const lines[] = {"-o C:\\a=b",       "-oC:\\a=b",
                                        "-o:C:\\a=b",       "--output=C:\\a=b",
                                        "--Output:C:\\a=b", "-o x --output C:\\a=b"};
    parsed p;

    (void)state;
    for (size_t i = 0; i < NT_COUNT(lines); i++) {
        assert_int_equal(parse(&p, lines[i]), 0);
        assert_string_equal(p.settings.config.output, "C:\\a=b");
        release(&p);
    }
}

static void each_kind_of_option(void **state)
{
    parsed p;

    (void)state;
    assert_int_equal(parse(&p,
                           "--stop-on-file --rundown FALSE --once --only a --only=b -q -p 7 "
                           "--on-stop Terminate --max-size 2kb --keep-on=failure -- app -p -- x"),
                     0);
    assert_string_equal(p.settings.stop_file, "");
    assert_int_equal(p.settings.rundown, NT_NO);
    assert_int_equal(p.settings.resume, NT_UNSET);
    assert_true(p.settings.config.once && p.common.quiet);
    assert_int_equal(p.settings.config.only.count, 2);
    assert_int_equal(p.settings.config.pid, 7);
    assert_int_equal(p.settings.config.on_stop, NT_ON_STOP_TERMINATE);
    assert_int_equal(p.settings.config.keep_on, NT_KEEP_ON_FAILURE);
    assert_int_equal(p.settings.config.max_size, 2048);
    assert_true(p.settings.config.stop_timeout == 30 * NT_SECOND);
    assert_int_equal(p.words.tail.count, 4);
    release(&p);
}

static void the_first_fault_is_reported_and_the_rest_is_read(void **state)
{
    parsed p;

    (void)state;
    assert_int_equal(parse(&p, "-output x --keep 0 --session s"), -1);
    assert_contains(p.error.text, "--output");
    assert_string_equal(p.settings.config.session, "s");
    release(&p);
    assert_int_equal(parse(&p, "--session --detach"), -1);
    assert_contains(p.error.text, "value is missing");
    release(&p);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_spelling_of_a_value),
        cmocka_unit_test(each_kind_of_option),
        cmocka_unit_test(the_first_fault_is_reported_and_the_rest_is_read),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
