/* Any bytes as a statement, as the inside of a literal or comment, as a path and as a note. */
#include <string.h>

#include "fuzz.h"
#include "ntrace/nettrace/notes.h"
#include "ntrace/nettrace/shapes.h"

#define PLANTED "planted"

/* How some dialect quotes a text: each character of `special` gets `escape` before it. */
static const struct {
    const char *open, *close, *special;
    char escape;
} quotings[] = {
    {"'", "'", "'", '\''},     {"N'", "'", "'", '\''},     {"'", "'", "'\\", '\\'},
    {"E'", "'", "'\\", '\\'},  {"\"", "\"", "\"\\", '\\'}, {"$q$", "$q$", "$q", '-'},
    {"/* ", " */", "*/", ' '}, {"q'[", "]'", "'", ' '},
};

/* The second literal shows whether the first has ended where it should. */
static void hide(const char *text)
{
    for (size_t i = 0; i < NT_COUNT(quotings); i++) {
        nt_buf sql = {0}, shape = {0};

        for (int literal = 0; literal < 2; literal++) {
            nt_buf_printf(&sql, " OR a = %s", quotings[i].open);
            for (const char *c = text; *c; c++) {
                if (strchr(quotings[i].special, *c))
                    nt_buf_putc(&sql, quotings[i].escape);
                nt_buf_putc(&sql, *c);
            }
            nt_buf_printf(&sql, " " PLANTED "%s", quotings[i].close);
        }
        nt_add_sql_shape(&shape, sql.data);
        REQUIRE(strspn(shape.data, "OR a=?.") == shape.length);
        nt_buf_free(&sql);
        nt_buf_free(&shape);
    }
}

static void scrub(nt_event_kind kind, const uint8_t *data, size_t size)
{
    nt_event_type type = {kind, .name = "Event"};
    nt_event event = {&type, .payload = data, .payload_size = (uint32_t)size};
    nt_buf payload = {0}, shape = {0};

    nt_read_call_note(&event, &shape);
    nt_read_request_note(&event, &shape);
    if (!nt_scrub_values(&event, &payload))
        nt_scrub_note(&event, &payload);
    nt_buf_free(&payload);
    nt_buf_free(&shape);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = nt_strndup((const char *)data, size);
    nt_buf out = {0};

    nt_add_sql_shape(&out, text);
    REQUIRE(out.length <= NT_LONGEST_SQL + strlen(" ...") && !strchr(nt_buf_text(&out), '\''));
    nt_buf_resize(&out, 0);
    nt_add_path_shape(&out, text);
    REQUIRE(!strpbrk(nt_buf_text(&out), "?;"));
    if (size < 1000)
        nt_add_route_shape(&out, text, text);
    hide(text);
    scrub(NT_EVENT_DIAGNOSTIC, data, size);
    scrub(NT_EVENT_COMMAND, data, size);
    scrub(NT_EVENT_EXCEPTION, data, size);
    scrub(NT_EVENT_REQUEST_START, data, size);
    nt_buf_free(&out);
    free(text);
    return 0;
}
