#include "ntrace/dotnet/names.h"

#include <string.h>

#define HEX "0123456789abcdef"

void nt_buf_add_brief_type(nt_buf *out, const char *type)
{
    size_t depth = 0;
    const char *at = type + strcspn(type, "[");

    while (at > type && at[-1] != '.') /* over the namespace, at one go */
        at--;
    for (; *at; at++) {
        if (*at == '[')
            depth++;
        else if (*at == ']' && depth)
            depth--;
        else if (*at == '`')
            at += strspn(at + 1, "0123456789");
        else if (*at == '.' && !depth)
            nt_buf_resize(out, 0);
        else if (!depth)
            nt_buf_putc(out, *at);
        if (depth)
            at += strcspn(at + 1, "[]");
    }
}

void nt_buf_add_type_label(nt_buf *out, const char *type)
{
    size_t start = out->length; /* of the name that may yet turn out to be a namespace */
    bool is_past_namespace = false;

    for (const char *at = type; *at; at++) {
        size_t ranks = *at == '[' ? strspn(at + 1, ",*") : 0;

        if (*at == '[' && at[ranks + 1] == ']') {
            nt_buf_add(out, at, ranks + 2);
            at += ranks + 1;
        } else if (*at == '[' || *at == ',') {
            nt_buf_puts(out, *at == '[' ? "<" : ", ");
            start = out->length;
            is_past_namespace = false;
        } else if (*at == '`') {
            at += strspn(at + 1, "0123456789");
        } else if (*at == '.' && !is_past_namespace) {
            nt_buf_resize(out, start);
        } else {
            is_past_namespace |= *at == '+' || *at == '<';
            at += *at == '\\' && at[1];
            nt_buf_add(out, *at == '+' ? "." : *at == ']' ? ">" : at, 1);
        }
    }
}

/* Appends the "Outer" of a compiler's name, such as "<Outer>b__0_1" or "<<Outer>g__Local|0>d". */
static void add_written_name(nt_buf *out, const char *made)
{
    const char *outer = made + strspn(made, "<"), *local = strstr(made, ">g__");

    /* "<>n__0" lets a lambda or an async method call its base class, and is in no method. */
    if (*outer == '>')
        nt_buf_puts(out, made);
    nt_buf_add(out, outer, strcspn(outer, ">"));
    if (local)
        nt_buf_printf(out, ".%.*s", (int)strcspn(local + 4, "|>"), local + 4);
    else if (strstr(made, ">b__"))
        nt_buf_puts(out, " (lambda)");
}

void nt_buf_add_brief_name(nt_buf *out, const char *full_type, const char *name)
{
    nt_buf type = {0};
    const char *made_type, *machine = NULL;

    nt_buf_add_brief_type(&type, full_type);
    made_type = strstr(nt_buf_text(&type), "+<");
    if (made_type && strcmp(name, "MoveNext") == 0 && strstr(made_type, ">d"))
        machine = strrchr(made_type, '+') + 1;
    if (machine || (name[0] == '<' && strstr(name, "__") && type.length)) {
        nt_buf_add(out, type.data, made_type ? (size_t)(made_type - type.data) : type.length);
        nt_buf_putc(out, '.');
        add_written_name(out, machine ? machine : name);
        nt_buf_puts(out, machine ? NT_STATE_MACHINE : "");
    } else {
        nt_buf_puts(out, nt_buf_text(&type));
        nt_buf_puts(out, type.length ? "." : "");
        nt_buf_puts(out, name);
    }
    nt_buf_free(&type);
}

/* Drops the run of `digits` after each `mark`. */
static void drop_numbers(char *name, const char *mark, const char *digits)
{
    char *out = strstr(name, mark);

    for (const char *at = out, *next; at; at = next) {
        size_t length;

        memmove(out, at, strlen(mark));
        out += strlen(mark);
        at += strlen(mark);
        at += strspn(at, digits);
        next = strstr(at, mark);
        length = next ? (size_t)(next - at) : strlen(at) + 1;
        memmove(out, at, length);
        out += length;
    }
}

void nt_drop_run_numbers(char *name)
{
    char *dash = strchr(name, '-');

    /* Dapper ends a method's name with a GUID. */
    if (dash && dash - name > 8 && strspn(dash - 8, HEX "-") == 36)
        memmove(dash - 8, dash + 28, strlen(dash + 28) + 1);
    drop_numbers(name, "pMT", ": x" HEX "ABCDEF");
    drop_numbers(name, "lambda_method", "0123456789");
    drop_numbers(name, "dynamicClass.Regex", "0123456789");
    drop_numbers(name, "Proxy", "_0123456789");
}

void nt_drop_build_numbers(char *name)
{
    static const char *const marks[] = {">d__", ">b__", "__DisplayClass", "|", "[thread "};

    for (size_t i = 0; i < NT_COUNT(marks); i++)
        drop_numbers(name, marks[i], "0123456789_");
}
