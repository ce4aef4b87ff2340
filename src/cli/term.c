#include "term.h"

#include <string.h>

#include "ntrace/base/json.h"
#include "ntrace/os/self.h"

#define ERASE_LINE "\r\033[K"
#define ERASE_BOTTOM "\033[999;1H\033[K"
#define SAVE_CURSOR "\0337"
#define RESTORE_CURSOR "\0338"
#define UNPIN SAVE_CURSOR "\033[r" ERASE_BOTTOM RESTORE_CURSOR

/* A process has one terminal, so its state is global. */
static struct {
    bool quiet;
    bool live;
    bool pinned;
    int stdout_error;
    nt_term_sink *sink;
    void *sink_owner;
} term;

void nt_term_be_quiet(void)
{
    term.quiet = true;
}

bool nt_term_has_colour(int descriptor)
{
    char *refused = nt_getenv("NO_COLOR");
    bool colour = !refused && nt_terminal_width(descriptor);

    free(refused);
    return colour;
}

NT_PRINTF(2, 0) static void add_printable(nt_buf *line, const char *format, va_list args)
{
    nt_buf raw = {0};

    nt_buf_vprintf(&raw, format, args);
    nt_buf_add_printable(line, nt_buf_text(&raw));
    nt_buf_free(&raw);
}

void nt_term_divert(nt_term_sink *sink, void *owner)
{
    term.sink = sink;
    term.sink_owner = owner;
}

/* Writes `text`, and empties it. */
static void to_stderr(nt_buf *text)
{
    if (term.sink)
        term.sink(term.sink_owner, nt_buf_text(text), text->length,
                  term.live && term.pinned ? UNPIN : "");
    else
        nt_terminal_write(2, text->data, text->length);
    nt_buf_free(text);
}

NT_PRINTF(3, 0)
static void message(const char *label, int colour, const char *format, va_list args)
{
    nt_buf line = {0};

    nt_live_clear();
    nt_buf_puts(&line, "ntrace: ");
    if (label && nt_term_has_colour(2))
        nt_buf_printf(&line, "\033[1;%dm%s:\033[0m ", colour, label);
    else if (label)
        nt_buf_printf(&line, "%s: ", label);
    add_printable(&line, format, args);
    nt_buf_putc(&line, '\n');
    to_stderr(&line);
}

void nt_say(const char *format, ...)
{
    va_list args;

    if (term.quiet)
        return;
    va_start(args, format);
    message(NULL, 0, format, args);
    va_end(args);
}

void nt_warn(const char *format, ...)
{
    va_list args;

    va_start(args, format);
    message("warning", 33, format, args);
    va_end(args);
}

void nt_say_as_is(const char *lines)
{
    nt_buf text = {0};

    if (!*lines)
        return;
    nt_live_clear();
    nt_buf_puts(&text, lines);
    to_stderr(&text);
}

int nt_complain_with(int exit_code, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    message("error", 31, format, args);
    va_end(args);
    return exit_code;
}

int nt_complain(const nt_error *error)
{
    return nt_complain_with(nt_error_exit_code(error), "%s", error->text);
}

bool nt_live_shows(void)
{
    return !term.quiet && nt_terminal_width(2) > 0 && !nt_in_background(2);
}

/* A line that wrapped could not be erased. A byte never takes more than one column. */
static void cut_to(nt_buf *line, size_t length)
{
    if (line->length <= length)
        return;
    while (length && (line->data[length] & 0xC0) == 0x80)
        length--;
    nt_buf_resize(line, length);
}

void nt_live_pin(void)
{
    term.pinned = true;
}

/* Fences the bottom row off from scrolling, as apt does, and leaves the cursor where it was. */
static void add_pinned(nt_buf *out, const char *text)
{
    int rows = nt_terminal_height(2);

    if (rows < 4)
        return;
    if (!term.live)
        nt_buf_puts(out, "\033D\033[A"); /* scrolls if the cursor is on that row */
    nt_buf_printf(out, SAVE_CURSOR "\033[1;%dr" ERASE_BOTTOM "%s" RESTORE_CURSOR, rows - 1, text);
}

void nt_live(const char *format, ...)
{
    nt_buf text = {0}, out = {0};
    va_list args;

    if (!nt_live_shows())
        return;
    va_start(args, format);
    add_printable(&text, format, args);
    va_end(args);
    cut_to(&text, (size_t)nt_terminal_width(2) - 1);
    if (term.pinned)
        add_pinned(&out, nt_buf_text(&text));
    else
        nt_buf_printf(&out, ERASE_LINE "%s", nt_buf_text(&text));
    nt_buf_free(&text);
    term.live |= out.length > 0;
    to_stderr(&out);
}

void nt_live_clear(void)
{
    nt_buf codes = {0};

    if (!term.live)
        return;
    term.live = false;
    nt_buf_puts(&codes, term.pinned ? UNPIN : ERASE_LINE);
    to_stderr(&codes);
}

void nt_print(const char *format, ...)
{
    nt_buf text = {0};
    va_list args;

    nt_live_clear();
    va_start(args, format);
    nt_buf_vprintf(&text, format, args);
    va_end(args);
    if (!term.stdout_error)
        term.stdout_error = nt_terminal_write(1, text.data, text.length);
    nt_buf_free(&text);
}

void nt_print_json(const cJSON *json)
{
    nt_buf text = {0};

    nt_buf_add_json(&text, json);
    nt_print("%s", text.data);
    nt_buf_free(&text);
}

int nt_term_finish(int exit_code)
{
    nt_live_clear();
    /* A reader that left early, such as `head`, has what it wanted. */
    if (!term.stdout_error || term.stdout_error == UV_EPIPE)
        return exit_code;
    return nt_complain_with(exit_code ? exit_code : NT_EXIT_TRACE, "cannot write to stdout: %s",
                            uv_strerror(term.stdout_error));
}
