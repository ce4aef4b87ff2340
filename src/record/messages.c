#include "messages.h"

#include <string.h>

#include "ntrace/base/units.h"
#include "ntrace/os/file.h"

/* Of a flood of warnings, MOST_WARNINGS are said at once, and then one for each such period. */
#define WARNING_PERIOD (60 * NT_SECOND)

enum {
    MOST_WARNINGS = 50
};

typedef struct {
    uv_file log;
    nt_buf text;
} log_line;

static void write_line(void *context)
{
    log_line *line = context;

    nt_file_write(line->log, line->text.data, line->text.length, NT_HERE);
    nt_buf_free(&line->text);
}

static void add_to_log(nt_messages *messages, bool is_warning, const char *text)
{
    log_line *line = nt_alloc(1, sizeof(*line));

    line->log = messages->log;
    nt_buf_printf(&line->text, "ntrace: %s", is_warning ? "warning: " : "");
    nt_buf_add_printable(&line->text, text);
    nt_buf_putc(&line->text, '\n');
    nt_work_queue_add(messages->writes, write_line, free, line);
}

static void keep_warning(nt_messages *messages, const char *text)
{
    nt_strings *kept = &messages->warnings;

    if (kept->count == MOST_WARNINGS) {
        free(kept->items[0]);
        memmove(kept->items, kept->items + 1, --kept->count * sizeof(*kept->items));
        messages->omitted++;
    }
    nt_strings_add(kept, text);
}

bool nt_may_say_warning(nt_messages *messages, uint64_t now)
{
    uint64_t paid_at = NT_MAX(messages->paid_at, now) + WARNING_PERIOD;

    if (paid_at > now + MOST_WARNINGS * WARNING_PERIOD)
        return false;
    messages->paid_at = paid_at;
    return true;
}

NT_PRINTF(3, 0)
static void say(nt_messages *messages, bool is_warning, const char *format, va_list args)
{
    nt_buf text = {0};

    nt_buf_vprintf(&text, format, args);
    if (is_warning)
        keep_warning(messages, text.data);
    if (!is_warning || nt_may_say_warning(messages, uv_hrtime())) {
        if (messages->log >= 0)
            add_to_log(messages, is_warning, text.data);
        messages->say(messages->owner, is_warning, text.data);
    }
    nt_buf_free(&text);
}

void nt_note(nt_messages *messages, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    say(messages, false, format, args);
    va_end(args);
}

void nt_warning(nt_messages *messages, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    say(messages, true, format, args);
    va_end(args);
}

bool nt_is_first_on(nt_messages *messages, nt_topic topic)
{
    bool is_first = !messages->told[topic];

    messages->told[topic] = true;
    return is_first;
}
