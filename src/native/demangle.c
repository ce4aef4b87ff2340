/* The grammar is that of the Itanium C++ ABI, section 5.1. */
#include "demangle.h"

#include <string.h>

#include "ntrace/base/cursor.h"
#include "ntrace/base/text.h"

static char peek(const nt_cursor *input)
{
    return (char)(nt_cursor_left(input) ? *input->at : 0);
}

static bool accept(nt_cursor *input, const char *text)
{
    size_t length = strlen(text);

    return nt_cursor_left(input) >= length && memcmp(input->at, text, length) == 0 &&
           nt_take(input, length);
}

/* Its length comes first. */
static nt_cursor take_identifier(nt_cursor *input)
{
    uint64_t length = 0;

    while (nt_is_digit(peek(input)) && length < 100000)
        length = length * 10 + (uint64_t)(nt_take_u8(input) - '0');
    return nt_take_cursor(input, length);
}

static void skip_past(nt_cursor *input, char last)
{
    while (nt_take_u8(input) != (uint8_t)last && !input->failed) {
    }
}

/* Skips template arguments, up to the E that closes them. It gives up on an expression. */
static void skip_arguments(nt_cursor *input)
{
    for (size_t depth = 1; depth && !input->failed;) {
        char letter = peek(input);

        if (nt_is_digit(letter)) {
            take_identifier(input);
            continue;
        }
        nt_take_u8(input);
        if (letter == 'E')
            depth--;
        else if (strchr("INJF", letter))
            depth++;
        else if (letter == 'D' || (letter == 'S' && peek(input) >= 'a'))
            nt_take_u8(input);
        else if (strchr("STA", letter))
            skip_past(input, '_');
        else if (letter == 'L' && peek(input) >= 'a') /* a number */
            skip_past(input, 'E');
        else if (strchr("LXZ", letter))
            nt_cursor_fail(input);
    }
}

/* Operators, and the abbreviations of the standard library. */
static const char *take_abbreviation(nt_cursor *input)
{
    static const char *const names[][2] = {{"St", "std"},
                                           {"Sa", "std::allocator"},
                                           {"Sb", "std::basic_string"},
                                           {"Ss", "std::string"},
                                           {"Si", "std::istream"},
                                           {"So", "std::ostream"},
                                           {"nw", "operator new"},
                                           {"na", "operator new[]"},
                                           {"dl", "operator delete"},
                                           {"da", "operator delete[]"},
                                           {"cl", "operator()"},
                                           {"ix", "operator[]"},
                                           {"aS", "operator="},
                                           {"eq", "operator=="},
                                           {"lt", "operator<"},
                                           {"ls", "operator<<"},
                                           {"rs", "operator>>"},
                                           {"pL", "operator+="}};

    for (size_t i = 0; i < NT_COUNT(names); i++)
        if (accept(input, names[i][0]))
            return names[i][1];
    nt_cursor_fail(input);
    return "";
}

/* One part of a qualified name. A constructor or destructor repeats the `last` identifier. */
static void take_part(nt_cursor *input, nt_cursor *last, nt_buf *name)
{
    nt_buf_puts(name, name->length ? "::" : "");
    accept(input, "L"); /* it is static */
    if (nt_is_digit(peek(input))) {
        *last = take_identifier(input);
        nt_buf_add(name, last->at, nt_cursor_left(last));
    } else if ((peek(input) == 'C' || peek(input) == 'D') && nt_cursor_left(last)) {
        nt_buf_puts(name, nt_take_u8(input) == 'D' ? "~" : "");
        nt_buf_add(name, last->at, nt_cursor_left(last));
        if (!nt_is_digit((char)nt_take_u8(input)))
            nt_cursor_fail(input);
    } else {
        nt_buf_puts(name, take_abbreviation(input));
    }
    while (accept(input, "B")) /* an ABI tag */
        take_identifier(input);
    if (accept(input, "I")) {
        skip_arguments(input);
        nt_buf_puts(name, "<>");
    }
}

char *nt_demangle(const char *symbol)
{
    nt_cursor input = nt_cursor_over(symbol, strlen(symbol)), last = nt_cursor_over(NULL, 0);
    nt_buf name = {0};

    if (!accept(&input, "_Z"))
        return nt_strdup(symbol);
    if (accept(&input, "N")) {
        while (peek(&input) && strchr("rVKRO", peek(&input))) /* qualifiers, such as const */
            nt_take_u8(&input);
        while (!input.failed && !accept(&input, "E"))
            take_part(&input, &last, &name);
    } else {
        if (accept(&input, "St"))
            nt_buf_puts(&name, "std");
        take_part(&input, &last, &name);
    }
    if (!input.failed && name.length)
        return nt_buf_detach(&name);
    nt_buf_free(&name);
    return nt_strdup(symbol);
}
