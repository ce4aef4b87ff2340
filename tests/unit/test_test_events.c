#include <string.h>

#include "ntrace/base/text.h"
#include "ntrace/nettrace/test_events.h"
#include "unit.h"

static void add(nt_test_events *events, const char *word, uint64_t time)
{
    static const char signs[] = "+-{}";
    static const uint32_t ids[] = {1, 2, 11, 12};
    nt_event_type type = {.provider = NT_XUNIT_PROVIDER, .id = ids[strchr(signs, *word) - signs]};
    nt_buf name = {0};

    nt_buf_add_as_utf16(&name, word + 1);
    nt_test_events_add(events,
                       &(nt_event){&type, .payload = (const void *)name.data,
                                   .payload_size = (uint32_t)name.length},
                       time);
    nt_buf_free(&name);
}

static void check(const char *story, const char *expected, bool is_backwards)
{
    nt_test_events events = {0};
    nt_strings words = {0};
    nt_buf running = {0};

    nt_strings_split(&words, story, ' ');
    for (size_t i = 0; i < words.count; i++) {
        size_t at = is_backwards ? words.count - 1 - i : i;

        add(&events, words.items[at], at + 1);
    }
    for (uint32_t i = 0; i < events.names.count; i++)
        if (nt_test_is_running(&events, i))
            nt_buf_puts(&running, nt_test_events_name(&events, i));
    assert_string_equal(nt_buf_text(&running), expected);
    nt_buf_free(&running);
    nt_strings_free(&words);
    nt_test_events_free(&events);
}

/* A test starts with + and ends with -. One of xUnit 3's cases opens with { and closes with }. */
static void test_which_tests_are_running(void **state)
{
    static const char *const rows[][2] = {
        {"+Shop.Cart.Pays", "Cart.Pays"},
        {"+A +B -A", "B"},
        {"+A +A -A", "A"},
        {"-A +A", "A"},
        {"+A(1) -A(1) +A(2) -A(2)", ""},
        {"{A +A", "A"},
        {"{A +A }A", ""},
        {"{A +A(1) +A(2)", "A(2)"},
        {"{A +A<Int32>(1) +A<Char>(2)", "A<Char>(2)"},
        {"{A +A(1) +A(2) }A", ""},
        {"{A(1) +A(1) }A(1) {A(2) +A(2)", "A(2)"},
        {"{A +first +second }A {B +B", "B"},
        {"{A +A(1) +second", ""},
        {"{B +B {A +first", "B"},
    };

    (void)state;
    for (size_t i = 0; i < NT_COUNT(rows); i++) {
        check(rows[i][0], rows[i][1], false);
        check(rows[i][0], rows[i][1], true);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_which_tests_are_running)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
