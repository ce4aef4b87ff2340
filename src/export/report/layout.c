#include "layout.h"

#include <stdio.h>
#include <string.h>

#include "ntrace/base/text.h"

enum {
    FIGURE_WIDTH = 9,
    BAR_WIDTH = 10,
    LEAST_ASIDE = 12,
    LONGEST_CELL = 300
};

static bool starts_character(char byte)
{
    return (byte & 0xC0) != 0x80;
}

static size_t characters(const char *text)
{
    size_t count = 0;

    for (; *text; text++)
        count += starts_character(*text);
    return count;
}

size_t nt_add_clipped(nt_buf *out, const char *text, size_t width, const char *ellipsis)
{
    size_t start = out->length, count;

    nt_buf_add_printable(out, text);
    count = characters(nt_buf_text(out) + start);
    if (count <= width)
        return count;
    while (count && count + strlen(ellipsis) > width) {
        count -= starts_character(out->data[out->length - 1]);
        nt_buf_resize(out, out->length - 1);
    }
    nt_buf_puts(out, ellipsis);
    return count + strlen(ellipsis);
}

nt_cut_label nt_show_cut(size_t shown, size_t all)
{
    nt_cut_label label = {""};

    if (shown < all)
        snprintf(label.text, sizeof(label.text), " (%zu of %zu shown; -n %zu shows all)", shown,
                 all, all);
    return label;
}

static void add_spaces(nt_layout *l, size_t count)
{
    nt_buf_printf(l->out, "%*s", (int)count, "");
}

/* The columns that are left after `used`. */
static size_t room(const nt_layout *l, size_t used)
{
    if (l->style->verbose || l->style->markdown)
        return SIZE_MAX;
    return l->style->width - NT_MIN(used, l->style->width);
}

static size_t add_coloured(nt_layout *l, const char *colour, const char *text, size_t width)
{
    bool coloured = l->style->colour && *colour;
    size_t taken;

    if (coloured)
        nt_buf_printf(l->out, "\033[%sm", colour);
    taken = nt_add_clipped(l->out, text, width, "...");
    if (coloured)
        nt_buf_puts(l->out, "\033[0m");
    return taken;
}

/* Markdown lets a backslash go before any punctuation; only these need one within a line. */
static void add_escaped(nt_layout *l, const char *text)
{
    nt_buf printable = {0};

    nt_buf_add_printable(&printable, text);
    for (const char *at = nt_buf_text(&printable); *at; at++) {
        if (strchr("\\`*_[]<>|&~#$@", *at) || strncmp(at, "://", 3) == 0)
            nt_buf_putc(l->out, '\\');
        nt_buf_putc(l->out, *at);
    }
    nt_buf_free(&printable);
}

/* A span ends at a run of as many backticks as opened it, and a table's cell at any bare bar. */
static void add_code_span(nt_layout *l, const char *text)
{
    nt_buf printable = {0}, fence = {0};

    nt_buf_add_printable(&printable, text);
    for (const char *at = text; (at = strchr(at, '`')); at += strspn(at, "`"))
        while (fence.length < strspn(at, "`"))
            nt_buf_putc(&fence, '`');
    nt_buf_printf(l->out, "`%s%s", nt_buf_text(&fence), fence.length ? " " : "");
    for (const char *at = nt_buf_text(&printable); *at; at++) {
        if (*at == '|')
            nt_buf_puts(l->out, at > printable.data && at[-1] == '\\' ? " \\" : "\\");
        nt_buf_putc(l->out, *at);
    }
    nt_buf_printf(l->out, "%s%s`", fence.length || !*text ? " " : "", nt_buf_text(&fence));
    nt_buf_free(&printable);
    nt_buf_free(&fence);
}

void nt_layout_title(nt_layout *l, const char *name, const char *status, const char *colour,
                     const char *facts)
{
    if (l->style->markdown) {
        nt_buf_puts(l->out, "## ");
        add_escaped(l, name);
        nt_buf_printf(l->out, "\n\n**%s**, ", status);
        add_escaped(l, facts);
    } else {
        size_t used = add_coloured(l, NT_BOLD, name, room(l, 20)) + 2;

        add_spaces(l, 2);
        used += add_coloured(l, colour, status, SIZE_MAX) + 2;
        add_spaces(l, 2);
        add_coloured(l, NT_PLAIN, facts, room(l, used));
    }
    nt_buf_putc(l->out, '\n');
}

void nt_layout_heading(nt_layout *l, const char *title, const char *remark, ...)
{
    nt_buf text = {0};
    va_list args;

    va_start(args, remark);
    nt_buf_vprintf(&text, remark, args);
    va_end(args);
    if (l->style->markdown) {
        nt_buf_printf(l->out, "\n### %s\n\n%s\n", title, nt_buf_text(&text));
    } else {
        nt_buf_putc(l->out, '\n');
        add_coloured(l, NT_BOLD, title, SIZE_MAX);
        nt_buf_printf(l->out, "  %s\n", nt_buf_text(&text));
    }
    nt_buf_free(&text);
}

/* Each line is indented as the first is. */
static void add_wrapped(nt_layout *l, const char *colour, char *text)
{
    size_t indent = NT_MIN(strspn(text, " "), l->style->width / 2);
    size_t width = l->style->width - indent;

    for (text += indent; *text;) {
        size_t length = strlen(text);
        char *next;

        if (length > width) {
            for (length = width; length && text[length] != ' ';)
                length--;
            length = length ? length : strcspn(text, " ");
        }
        next = text + length + (text[length] == ' ');
        text[length] = '\0';
        nt_buf_printf(l->out, "%*s", (int)indent, "");
        add_coloured(l, colour, text, SIZE_MAX);
        nt_buf_putc(l->out, '\n');
        text = next;
    }
}

void nt_layout_prose(nt_layout *l, const char *colour, const char *format, ...)
{
    nt_buf text = {0};
    va_list args;

    va_start(args, format);
    nt_buf_vprintf(&text, format, args);
    va_end(args);
    if (l->style->markdown) {
        nt_buf_puts(l->out, strcmp(colour, NT_YELLOW) == 0 ? "\n> " : "\n");
        add_escaped(l, nt_buf_text(&text));
        nt_buf_putc(l->out, '\n');
    } else if (text.length) {
        add_wrapped(l, colour, text.data);
    }
    nt_buf_free(&text);
}

void nt_layout_alarm(nt_layout *l, const char *text)
{
    if (!l->style->markdown) {
        nt_layout_prose(l, NT_RED, "%s", text);
        return;
    }
    nt_buf_puts(l->out, "\n### ");
    add_escaped(l, text);
    nt_buf_putc(l->out, '\n');
}

void nt_layout_remark(nt_layout *l, const char *text)
{
    nt_layout_prose(l, NT_FAINT, "%s%s", l->style->markdown ? "" : "  ", text);
}

void nt_layout_command(nt_layout *l, const char *text)
{
    nt_layout_begin_block(l);
    nt_buf_printf(l->out, "    %s\n", text);
}

/* In Markdown a block is indented, not fenced, so that nothing in it can end it. */
void nt_layout_begin_block(nt_layout *l)
{
    if (l->style->markdown)
        nt_buf_putc(l->out, '\n');
}

static void end_with_aside(nt_layout *l, size_t used, size_t column, const char *aside)
{
    column = NT_MAX(used, column) + 2;
    if (aside && *aside && room(l, column) >= NT_MIN(LEAST_ASIDE, strlen(aside))) {
        add_spaces(l, column - used);
        add_coloured(l, NT_FAINT, aside, room(l, column));
    }
    nt_buf_putc(l->out, '\n');
}

void nt_layout_block_line(nt_layout *l, size_t indent, const char *colour, const char *text,
                          const char *aside)
{
    add_spaces(l, l->style->markdown ? indent + 4 : indent);
    end_with_aside(l, indent + add_coloured(l, colour, text, room(l, indent)), 0, aside);
}

/* No terminal's edge cuts a cell, and an exception's message can fill a page. */
static void add_cell(nt_layout *l, const char *text, void (*add)(nt_layout *, const char *))
{
    nt_buf clipped = {0};

    nt_add_clipped(&clipped, text, l->style->verbose ? SIZE_MAX : LONGEST_CELL, "...");
    add(l, nt_buf_text(&clipped));
    nt_buf_free(&clipped);
}

static void add_markdown_table(nt_layout *l, const char *const *columns, size_t figures,
                               const nt_table_row *rows, size_t count)
{
    size_t all = figures + (columns[figures + 1] ? 2 : 1);

    nt_buf_putc(l->out, '\n');
    for (size_t i = 0; i < all; i++)
        nt_buf_printf(l->out, "| %s %s", columns[i], i + 1 < all ? "" : "|\n");
    for (size_t i = 0; i < all; i++)
        nt_buf_printf(l->out, "|%s%s", i < figures ? "--:" : "---", i + 1 < all ? "" : "|\n");
    for (const nt_table_row *row = rows; row && row < rows + count; row++) {
        for (size_t i = 0; i < figures; i++)
            nt_buf_printf(l->out, "| %s ", row->figures[i].text);
        nt_buf_puts(l->out, "| ");
        add_cell(l, row->name, add_code_span);
        if (columns[figures + 1]) {
            nt_buf_puts(l->out, " | ");
            add_cell(l, row->aside ? row->aside : "", add_escaped);
        }
        nt_buf_puts(l->out, " |\n");
    }
}

/* In eighths of a column, with U+2588 to U+258F. */
static void add_bar(nt_layout *l, double share, const char *colour)
{
    size_t eighths = (size_t)(share * (BAR_WIDTH * 8) + 0.5);

    nt_buf_printf(l->out, "\033[%sm", colour);
    for (size_t i = 0; i < BAR_WIDTH; i++, eighths -= NT_MIN(eighths, 8)) {
        nt_buf_puts(l->out, eighths ? "\xE2\x96" : " ");
        if (eighths)
            nt_buf_u8(l->out, (uint8_t)(0x90 - NT_MIN(eighths, 8)));
    }
    nt_buf_puts(l->out, "\033[0m ");
}

static void add_plain_row(nt_layout *l, size_t figures, const nt_table_row *row, size_t name_width)
{
    size_t used = figures * FIGURE_WIDTH + 2, end;

    for (size_t i = 0; i < figures; i++)
        nt_buf_printf(l->out, " %*s", FIGURE_WIDTH - 1, row->figures[i].text);
    add_spaces(l, 2);
    if (row->bar && l->style->colour && room(l, used) > 5 * BAR_WIDTH) {
        add_bar(l, row->share, row->bar);
        used += BAR_WIDTH + 1;
    }
    end = used + add_coloured(l, row->stands_out ? NT_BOLD : NT_PLAIN, row->name, room(l, used));
    end_with_aside(l, end, used + name_width, row->aside);
}

void nt_layout_table(nt_layout *l, const char *const *columns, size_t figures,
                     const nt_table_row *rows, size_t count)
{
    size_t name_width = 0;

    if (l->style->markdown) {
        if (count)
            add_markdown_table(l, columns, figures, rows, count);
        return;
    }
    if (figures > 1 && count) {
        nt_buf titles = {0};

        for (size_t i = 0; i < figures; i++)
            nt_buf_printf(&titles, "%*s", FIGURE_WIDTH, columns[i]);
        nt_layout_block_line(l, 0, NT_FAINT, titles.data, NULL);
        nt_buf_free(&titles);
    }
    /* One long name should not push every aside off the line. */
    for (size_t i = 0; i < count; i++)
        if (characters(rows[i].name) <= l->style->width * 2 / 5)
            name_width = NT_MAX(name_width, characters(rows[i].name));
    for (size_t i = 0; i < count; i++)
        add_plain_row(l, figures, &rows[i], name_width);
}
