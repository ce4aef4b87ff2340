#include "ntrace/nettrace/notes.h"

#include <inttypes.h>
#include <string.h>

#include "ntrace/base/units.h"
#include "ntrace/nettrace/payload.h"
#include "ntrace/nettrace/shapes.h"

enum {
    LONGEST_PATH = 300 /* UTF-16 units */
};

/* The pairs of a note. Start with pairs_of(), and then call next_pair() until it fails. */
typedef struct {
    nt_cursor payload;
    unsigned left;
    char key[16]; /* in lower case, and without "nt." */
    nt_utf16 value;
} pairs;

/* The start of a text that is expected to be ASCII, in lower case. */
static void copy_ascii(nt_utf16 text, char *out, size_t size)
{
    size_t count = NT_MIN(text.count, size - 1);

    for (size_t i = 0; i < count; i++)
        out[i] = nt_lower((char)text.units[2 * i]);
    out[count] = '\0';
}

static pairs pairs_of(const nt_event *event)
{
    pairs all = {nt_payload_of(event)};

    nt_take_utf16(&all.payload); /* the source, and then the name of its event */
    nt_take_utf16(&all.payload);
    all.left = nt_take_u16(&all.payload);
    return all;
}

static bool next_pair(pairs *all)
{
    nt_utf16 key = nt_take_utf16(&all->payload);

    if (!all->left-- || key.count < 3 || memcmp(key.units, "n\0t\0.", 6) != 0)
        return false;
    copy_ascii((nt_utf16){key.units + 6, key.count - 3}, all->key, sizeof(all->key));
    all->value = nt_take_utf16(&all->payload);
    return true;
}

static bool is_at(const pairs *all, const char *key)
{
    return strcmp(all->key, key) == 0;
}

bool nt_is_note(const nt_event *event)
{
    pairs all = pairs_of(event);

    return next_pair(&all);
}

nt_request_note nt_read_request_note(const nt_event *event, nt_buf *route)
{
    nt_request_note note = {0};
    char value[sizeof(note.local_address)] = "";

    for (pairs all = pairs_of(event); next_pair(&all);) {
        copy_ascii(all.value, value, sizeof(value));
        note.is_at_start |= is_at(&all, "protocol");
        note.owns_connection |= is_at(&all, "protocol") && nt_skip_prefix(value, "http/1");
        note.is_secure |= is_at(&all, "secure") && !strcmp(value, "true");
        note.asks_for_upgrade |= is_at(&all, "upgrade") && !strcmp(value, "true");
        note.is_ok |= is_at(&all, "status") && !strcmp(value, "200");
        note.is_stream |= (is_at(&all, "status") && !strcmp(value, "101")) ||
                          (is_at(&all, "type") && nt_skip_prefix(value, "text/event-stream"));
        if (is_at(&all, "local"))
            memcpy(note.local_address, value, sizeof(value));
        else if (is_at(&all, "remote"))
            memcpy(note.remote_address, value, sizeof(value));
        else if (is_at(&all, "localport"))
            note.local_port = (uint16_t)strtoul(value, NULL, 10);
        else if (is_at(&all, "remoteport"))
            note.remote_port = (uint16_t)strtoul(value, NULL, 10);
        else if (is_at(&all, "queuedms"))
            note.queued = (uint32_t)strtoul(value, NULL, 10) * NT_MILLISECOND;
        else if (is_at(&all, "route") && route)
            nt_buf_add_text(route, all.value);
    }
    return note;
}

static uint64_t digest(nt_utf16 text)
{
    uint64_t sum = 0;

    for (size_t i = 0; i < text.count; i++)
        sum = (sum ^ text.units[2 * i]) * UINT64_C(0x100000001B3);
    return sum ? sum : 1;
}

nt_call_note nt_read_call_note(const nt_event *event, nt_buf *shape)
{
    nt_call_note note = {0};

    nt_buf_resize(shape, 0);
    if (event->type->kind == NT_EVENT_COMMAND) {
        nt_cursor payload = nt_payload_of(event);

        nt_buf_add_text(shape, nt_take_utf16(&payload));
        return (nt_call_note){event->payload_size ? NT_CALL_BEGINS : NT_CALL_ENDS};
    }
    for (pairs all = pairs_of(event); next_pair(&all);) {
        bool begins = is_at(&all, "call") || is_at(&all, "outer");

        if (begins || is_at(&all, "done") || is_at(&all, "failed")) {
            note.step = begins                ? NT_CALL_BEGINS
                        : is_at(&all, "done") ? NT_CALL_ENDS
                                              : NT_CALL_FAILS;
            note.id = digest(all.value);
            note.is_outer = is_at(&all, "outer");
        } else if (note.step == NT_CALL_FAILS && is_at(&all, "answer")) {
            note.step = NT_CALL_ENDS;
        } else if (note.step == NT_CALL_BEGINS) {
            note.kind = is_at(&all, "verb")     ? NT_CALL_HTTP
                        : is_at(&all, "source") ? NT_CALL_ACTIVITY
                                                : note.kind;
            nt_buf_add_text(shape, all.value);
            nt_buf_puts(shape, is_at(&all, "verb") || is_at(&all, "source") ? " " : "");
        }
    }
    /* A runtime obeys one line for each ActivitySource, so both ends have the same keys. */
    if (note.kind == NT_CALL_ACTIVITY && nt_has_suffix(event->type->name, "Stop"))
        note.step = NT_CALL_ENDS;
    return note;
}

static void add_shape(nt_buf *payload, nt_utf16 text, void (*shape_of)(nt_buf *, const char *))
{
    nt_buf raw = {0}, shape = {0};

    shape_of(&shape, nt_utf16_text(text, &raw));
    nt_buf_add_as_utf16(payload, nt_buf_text(&shape));
    nt_buf_free(&raw);
    nt_buf_free(&shape);
}

static nt_utf16 at_most(nt_utf16 text, size_t count)
{
    return (nt_utf16){text.units, NT_MIN(text.count, count)};
}

/* Adds a pair, unless routing took nothing from the path. */
static bool add_route(nt_buf *payload, nt_utf16 asked, nt_utf16 values)
{
    nt_buf path = {0}, pairs_text = {0}, route = {0};
    bool has_route;

    if (!values.count)
        return false;
    nt_add_route_shape(&route, nt_utf16_text(at_most(asked, LONGEST_PATH), &path),
                       nt_utf16_text(at_most(values, (size_t)4 * LONGEST_PATH), &pairs_text));
    has_route = strcmp(nt_buf_text(&route), nt_buf_text(&path)) != 0;
    if (has_route) {
        nt_buf_add_as_utf16(payload, "nt.Route");
        nt_buf_add_as_utf16(payload, route.data);
    }
    nt_buf_free(&path);
    nt_buf_free(&pairs_text);
    nt_buf_free(&route);
    return has_route;
}

/* It has no source and no name, which would be half of its size. */
static void begin_note(nt_buf *payload, uint16_t count)
{
    nt_buf_resize(payload, 0);
    nt_buf_u32(payload, 0);
    nt_buf_u16(payload, count);
}

void nt_write_queue_note(uint64_t nanoseconds, nt_buf *payload)
{
    char *value = nt_format("%" PRIu64, nanoseconds / NT_MILLISECOND);

    begin_note(payload, 1);
    nt_buf_add_as_utf16(payload, "nt.QueuedMs");
    nt_buf_add_as_utf16(payload, value);
    free(value);
}

/* Returns whether a file has a use for them. */
static bool scrub_pairs(const nt_event *event, nt_buf *payload)
{
    nt_request_note request = nt_read_request_note(event, NULL);
    bool is_wanted = request.is_stream;
    nt_utf16 asked = {0};
    pairs all = pairs_of(event);
    uint8_t count = 0;

    begin_note(payload, 0);
    for (const uint8_t *key = all.payload.at; next_pair(&all); key = all.payload.at) {
        is_wanted |= is_at(&all, "call") || is_at(&all, "outer") || is_at(&all, "done") ||
                     is_at(&all, "failed");
        if (is_at(&all, "asked")) {
            asked = all.value;
        } else if (is_at(&all, "values") && add_route(payload, asked, all.value)) {
            is_wanted = true;
            count++;
        } else if (is_wanted && !is_at(&all, "values") && !all.payload.failed) {
            nt_buf_add(payload, key, (size_t)(all.value.units - key));
            if (is_at(&all, "sql"))
                add_shape(payload, all.value, nt_add_sql_shape);
            else if (is_at(&all, "path") || is_at(&all, "name"))
                add_shape(payload, at_most(all.value, LONGEST_PATH), nt_add_path_shape);
            else
                nt_buf_add(payload, all.value.units, 2 * all.value.count + 2);
            count++;
        }
    }
    payload->data[4] = (char)count;
    return is_wanted;
}

void nt_scrub_note(const nt_event *event, nt_buf *payload)
{
    if (!scrub_pairs(event, payload))
        nt_buf_resize(payload, 0);
}

static bool is_from_database(nt_utf16 type)
{
    static const char *const endings[] = {"PostgresException", "SqlException", "OracleException",
                                          "OdbcException",     "DB2Exception", "FbException"};
    nt_buf name = {0};
    bool is_found = false;

    nt_utf16_text(type, &name);
    for (size_t i = 0; i < NT_COUNT(endings); i++)
        is_found |= nt_has_suffix(nt_buf_text(&name), endings[i]);
    nt_buf_free(&name);
    return is_found;
}

bool nt_scrub_values(const nt_event *event, nt_buf *payload)
{
    nt_event_kind kind = event->type->kind;
    nt_cursor rest = nt_payload_of(event);
    nt_utf16 first, second;
    size_t tail;

    if (!event->payload_size ||
        (kind != NT_EVENT_COMMAND && kind != NT_EVENT_REQUEST_START && kind != NT_EVENT_EXCEPTION))
        return false;
    nt_buf_resize(payload, 0);
    first = nt_take_utf16(&rest);
    if (kind == NT_EVENT_COMMAND) {
        add_shape(payload, first, nt_add_sql_shape);
        return true;
    }
    second = nt_take_utf16(&rest);
    nt_buf_add(payload, first.units, 2 * first.count);
    nt_buf_u16(payload, 0);
    if (kind == NT_EVENT_REQUEST_START) {
        add_shape(payload, second, nt_add_request_shape);
        return true;
    }
    add_shape(payload, second, is_from_database(first) ? nt_add_error_code : nt_add_message_shape);
    /* The address, HRESULT, flags and runtime. Before them may be more of a message with a NUL. */
    tail = NT_MIN(nt_cursor_left(&rest), event->type->pointer_size + 8U);
    nt_buf_add(payload, event->payload + event->payload_size - tail, tail);
    return true;
}
