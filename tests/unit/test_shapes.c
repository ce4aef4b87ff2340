#include "unit.h"

#include "ntrace/nettrace/shapes.h"

typedef struct {
    const char *text, *shape;
} example;

static void check(void (*add_shape)(nt_buf *, const char *), const example *examples, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        nt_buf out = {0};

        add_shape(&out, examples[i].text);
        assert_string_equal(nt_buf_text(&out), examples[i].shape);
        nt_buf_free(&out);
    }
}

static void values_leave_a_statement(void **state)
{
    static const example examples[] = {
        {" SELECT l.\"Id\"\r\nFROM \"Lines\" AS l\n", "SELECT l.\"Id\" FROM \"Lines\" AS l"},
        {"a = 'it''s' OR b = N'x' OR c = E'\\\\' OR d = ''", "a = ? OR b = ? OR c = ? OR d = ?"},
        {"1, -2.5e-3, 0xFF, .5 AS t2", "?, -? AS t2"},
        {"@__id_0 + $1 + :name + ?3 + @@ROWCOUNT + a::text",
         "? + ? + ? + ? + @@ROWCOUNT + a::text"},
        {"$$it's$$ || $x$ $$ $x$ || v$session", "? || ? || v$session"},
        {"a -- it's\n/* 'b */ c/**/d", "a c d"},
        {"a IN (1, 2,3) AND b IN (@p0, @p1)", "a IN (?) AND b IN (?)"},
        {"INTO \"T\" (\"A\") VALUES (1, \"x\"), (2, \"y\")", "INTO \"T\" (\"A\") VALUES (?)"},
        {"SELECT CONCAT(\"x\"), \"y\" FROM t", "SELECT CONCAT(?), ? FROM t"},
        {"TRIM(\"x\" FROM \"y\") BETWEEN \"a\" AND \"b\"", "TRIM(? FROM ?) BETWEEN ? AND ?"},
        {"SELECT \"A\" FROM \"T\" WHERE \"B\" = \"x\"", "SELECT \"A\" FROM \"T\" WHERE \"B\" = ?"},
        {"FROM #a JOIN ##b ON c #>> '{d}'", "FROM #a JOIN ##b ON c #>> ?"},
        {"SET \"A\" = \"x\", \"B\" = \"T\".\"C\", \"a b\"",
         "SET \"A\" = ?, \"B\" = \"T\".\"C\", ?"},
        {"[Order Lines].[Id] = ARRAY['x']", "[Order Lines].[Id] = ARRAY[?]"},
    };

    (void)state;
    check(nt_add_sql_shape, examples, NT_COUNT(examples));
}

static void a_statement_ends_where_dialects_disagree(void **state)
{
    static const example examples[] = {
        {"a = 'x\\' secret '", "a = ..."},
        {"a = q'[it's secret]'", "a = ..."},
        {"a /* /* */ secret */", "a ..."},
        {"a # it is secret", "a ..."},
        {"a #secret", "a ..."},
        {"[it's] = 'secret'", "[..."},
        {"a = 'secret", "a = ..."},
        {"a = $x$secret$y$", "a = ..."},
        {"USER a IDENTIFIED BY secret", "USER a ..."},
    };

    (void)state;
    check(nt_add_sql_shape, examples, NT_COUNT(examples));
}

static void ids_and_parameters_leave_a_path(void **state)
{
    static const example examples[] = {
        {"/v2/stock/17/", "/v2/stock/{id}/"},
        {"/a;session=secret/0f8fad5b-d9cb?key=a/b", "/a/{id}"},
        {"/mail/ann@example.com/Users('ann')/key=x", "/mail/{id}/{id}/{id}"},
        {"/hooks/xyzABCdefGHI7jklMNOpqr/go%3fkey/secret", "/hooks/{id}/go"},
    };
    static const example requests[] = {
        {"/orders/17/card/4111111111111111;a=b", "/orders/17/card/{id}"},
        {"/reset/ann@example.com/0f8fad5b-d9cb", "/reset/{id}/{id}"},
    };

    (void)state;
    check(nt_add_path_shape, examples, NT_COUNT(examples));
    check(nt_add_request_shape, requests, NT_COUNT(requests));
}

static void a_route_has_the_names_of_its_values(void **state)
{
    static const char *const examples[][3] = {
        {"/products/products", "[slug, products]", "/products/{slug}"},
        {"/a/1/b/1", "[x, 1],[y, 1]", "/a/{x}/b/{y}"},
        {"/Home/Index/7", "[controller, Home],[action, Index],[id, 7]", "/Home/Index/{id}"},
        {"/files/a/b.txt", "[path, a/b],[ext, txt]", "/files/{path}.{ext}"},
        {"/v1/list", "[number, 1],[token, secret],[empty, ]", "/v1/list"},
        {"/a/x/b;session=secret", "[name, x]", "/a/{name}/b"},
        {"/a/b/c[1].txt", "[x, a],[rest, b/c[1].txt]", "/{x}/{rest}"},
        {"/@ann", "[user, ann]", "/@{user}"},
        {"/Privacy", "[page, /Privacy]", "/Privacy"},
    };

    (void)state;
    for (size_t i = 0; i < NT_COUNT(examples); i++) {
        nt_buf out = {0};

        nt_add_route_shape(&out, examples[i][0], examples[i][1]);
        assert_string_equal(out.data, examples[i][2]);
        nt_buf_free(&out);
    }
}

static void a_message_ends_before_any_value(void **state)
{
    static const example messages[] = {
        {"Duplicate entry 'secret' for key", "Duplicate entry ..."},
        {"One or more errors occurred. (no user secret)", "One or more errors occurred...."},
        {"Typ integer: »secret«", "Typ integer: ..."},
        {"GET http://a/b?key=secret failed", "GET http://a/b..."},
        {"Open() can't run. Is it shut?", "Open() can't run. Is it shut?"},
    };
    static const example errors[] = {
        {"P0001: no user secret", "P0001: ..."},
        {"secret: no such user", "..."},
    };

    (void)state;
    check(nt_add_message_shape, messages, NT_COUNT(messages));
    check(nt_add_error_code, errors, NT_COUNT(errors));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_leave_a_statement),
        cmocka_unit_test(a_statement_ends_where_dialects_disagree),
        cmocka_unit_test(ids_and_parameters_leave_a_path),
        cmocka_unit_test(a_route_has_the_names_of_its_values),
        cmocka_unit_test(a_message_ends_before_any_value),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
