#include "ntrace/nettrace/universal.h"

#include <string.h>

#include "ntrace/nettrace/payload.h"

static char *take_text(nt_cursor *payload)
{
    nt_cursor bytes = nt_take_cursor(payload, nt_take_u16(payload));
    nt_buf text = {0};

    if (nt_cursor_left(&bytes))
        nt_buf_add_valid_utf8(&text, (const char *)bytes.at, nt_cursor_left(&bytes));
    return nt_buf_detach(&text);
}

char *nt_read_universal_name(const nt_event *event)
{
    nt_cursor payload = nt_payload_of(event);

    nt_take_var(&payload); /* its id in its own namespace */
    return take_text(&payload);
}

char *nt_read_universal_mapping(const nt_event *event, uint64_t *id)
{
    nt_cursor payload = nt_payload_of(event);

    *id = nt_take_var(&payload) ^ event->space;
    for (int i = 0; i < 3; i++) /* its start, end and offset */
        nt_take_var(&payload);
    return take_text(&payload);
}

/*
 * Managed code is named as in a perf map, "int32 [App] Shop.Cart::Add(int32)[Tier1]". This cuts up
 * such a name in place, but for the arguments, which it copies to `arguments`.
 */
static void split_managed_name(char *name, char *arguments, nt_universal_symbol *symbol)
{
    char *colons = strstr(name, "::"), *assembly = NULL, *type = NULL, *open, *close;

    for (char *at = name; colons && (at = strstr(at, " [")) != NULL && at < colons; at++) {
        char *end = strchr(at, ']');

        if (end && end < colons && end[1] == ' ') {
            assembly = at + 2;
            type = end + 2;
        }
    }
    open = colons ? strchr(colons, '(') : NULL;
    close = open ? strrchr(open, ')') : NULL;
    if (!assembly || !close)
        return;
    memcpy(arguments, open, (size_t)(close + 1 - open));
    type[-2] = *colons = *open = '\0';
    symbol->assembly = assembly;
    symbol->type = type;
    symbol->name = colons + 2;
    symbol->arguments = arguments;
}

nt_universal_symbol nt_read_universal_symbol(const nt_event *event)
{
    nt_cursor payload = nt_payload_of(event);
    nt_universal_symbol symbol = {.type = "", .arguments = ""};
    uint64_t start, last;
    size_t length;
    char *name;

    nt_take_var(&payload); /* its id */
    symbol.mapping = nt_take_var(&payload) ^ event->space;
    start = nt_take_var(&payload);
    last = nt_take_var(&payload);
    name = take_text(&payload);
    length = strlen(name) + 1;
    symbol.name = symbol.buffer = memcpy(nt_alloc(2, length), name, length);
    free(name);
    symbol.start = start ^ event->space;
    symbol.is_kernel = start > INT64_MAX;
    if (!payload.failed && last - start < UINT32_MAX && symbol.start < UINT64_MAX - (last - start))
        symbol.size = (uint32_t)(last - start + 1);
    split_managed_name(symbol.buffer, symbol.buffer + length, &symbol);
    return symbol;
}
