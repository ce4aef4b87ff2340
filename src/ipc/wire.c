#include "ntrace/ipc/wire.h"

#include <string.h>

#define MAGIC "DOTNET_IPC_V1"
#define ADVERTISEMENT_MAGIC "ADVR_V1"

enum {
    SET_DUMP = 0x01,
    SET_EVENTPIPE = 0x02,
    SET_PROCESS = 0x04,
    SET_REPLY = 0xFF,
    REPLY_OK = 0x00,
    FORMAT_NETTRACE = 1,
    PERF_MAP_ONLY = 3,
    DUMP_WITH_HEAP = 2
};

static const struct {
    uint8_t set;
    uint8_t ids[6]; /* by version, from 1 */
} commands[NT_ASK_KINDS] = {
    [NT_ASK_COLLECT] = {SET_EVENTPIPE, {2, 3, 4, 5, 6, 7}},
    [NT_ASK_STOP] = {SET_EVENTPIPE, {1}},
    [NT_ASK_RESUME] = {SET_PROCESS, {1}},
    [NT_ASK_PROCESS_INFO] = {SET_PROCESS, {0, 4}},
    [NT_ASK_PERF_MAP] = {SET_PROCESS, {5}},
    [NT_ASK_DUMP] = {SET_DUMP, {1}},
};

/* Version 6 adds only blocking, and no released runtime has shown that its layout is right. */
int nt_wire_newest(const nt_ask *ask)
{
    if (ask->kind == NT_ASK_COLLECT)
        return ask->spec->blocks ? 6 : 5;
    return ask->kind == NT_ASK_PROCESS_INFO ? 2 : 1;
}

int nt_wire_oldest(const nt_ask *ask)
{
    return ask->kind == NT_ASK_COLLECT && ask->spec->blocks ? 6 : 1;
}

static void add_string(nt_buf *message, const char *text)
{
    nt_buf units = {0};

    if (text && *text)
        nt_buf_add_as_utf16(&units, text);
    nt_buf_u32(message, (uint32_t)(units.length / 2));
    nt_buf_add(message, units.data, units.length);
    nt_buf_free(&units);
}

static void add_provider(nt_buf *message, const nt_provider *provider, int version)
{
    nt_buf_u64(message, provider->keywords);
    nt_buf_u32(message, provider->level);
    add_string(message, provider->name);
    add_string(message, provider->arguments);
    if (version < 5)
        return;
    nt_buf_u8(message, provider->only_id_count > 0); /* else: all but those of an empty list */
    nt_buf_u32(message, provider->only_id_count);
    for (uint32_t i = 0; i < provider->only_id_count; i++)
        nt_buf_u32(message, provider->only_ids[i]);
}

static void add_session(nt_buf *message, const nt_session_spec *spec, int version)
{
    if (version >= 5)
        nt_buf_u32(message, 0); /* a stream, not user_events */
    nt_buf_u32(message, spec->buffer_mb);
    nt_buf_u32(message, FORMAT_NETTRACE);
    if (version >= 4)
        nt_buf_u64(message, spec->rundown_keywords);
    else if (version >= 2) /* all or nothing; one that was not for names becomes nothing */
        nt_buf_u8(message, (spec->rundown_keywords & NT_KEYWORD_JIT) != 0);
    if (version >= 3)
        nt_buf_u8(message, !spec->no_stacks);
    nt_buf_u32(message, (uint32_t)spec->provider_count);
    for (size_t i = 0; i < spec->provider_count; i++)
        add_provider(message, &spec->providers[i], version);
    if (version >= 6)
        nt_buf_u32(message, spec->blocks);
}

static void add_dump(nt_buf *message, const char *path)
{
    add_string(message, path);
    nt_buf_u32(message, DUMP_WITH_HEAP);
    nt_buf_u32(message, 0); /* no logging */
}

int nt_wire_encode(const nt_ask *ask, int version, nt_buf *message, nt_error *error)
{
    nt_buf payload = {0};
    size_t length;

    if (ask->kind == NT_ASK_COLLECT && !ask->spec->buffer_mb)
        return nt_fail(error, NT_E_USAGE, "a buffer of 0 MB would crash the runtime");
    if (ask->kind == NT_ASK_COLLECT)
        add_session(&payload, ask->spec, version);
    else if (ask->kind == NT_ASK_STOP)
        nt_buf_u64(&payload, ask->session);
    else if (ask->kind == NT_ASK_PERF_MAP)
        nt_buf_u32(&payload, PERF_MAP_ONLY);
    else if (ask->kind == NT_ASK_DUMP)
        add_dump(&payload, ask->path);
    length = NT_WIRE_HEADER_SIZE + payload.length;
    if (length <= UINT16_MAX) {
        nt_buf_add(message, MAGIC, sizeof(MAGIC));
        nt_buf_u16(message, (uint16_t)length);
        nt_buf_u8(message, commands[ask->kind].set);
        nt_buf_u8(message, commands[ask->kind].ids[version - 1]);
        nt_buf_u16(message, 0);
        nt_buf_add(message, payload.data, payload.length);
    }
    nt_buf_free(&payload);
    if (length > UINT16_MAX)
        return nt_fail(error, NT_E_LIMIT,
                       "the providers take %zu bytes, and a runtime accepts 65535; use fewer or "
                       "shorter ones",
                       length);
    return 0;
}

static bool take_magic(nt_cursor *cursor, const char *magic)
{
    const uint8_t *bytes = nt_take(cursor, strlen(magic) + 1);

    return bytes && memcmp(bytes, magic, strlen(magic) + 1) == 0;
}

size_t nt_wire_reply_length(const nt_buf *reply)
{
    nt_cursor cursor = nt_cursor_over(reply->data, reply->length);
    size_t length = take_magic(&cursor, MAGIC) ? nt_take_u16(&cursor) : 0;

    return length >= NT_WIRE_HEADER_SIZE && nt_take_u8(&cursor) == SET_REPLY ? length : 0;
}

bool nt_wire_read_reply(const nt_buf *reply, nt_cursor *payload, uint32_t *code)
{
    bool ok;

    *payload = nt_cursor_over(reply->data, reply->length);
    nt_take(payload, sizeof(MAGIC) + 3);
    ok = nt_take_u8(payload) == REPLY_OK;
    nt_take_u16(payload);
    *code = ok ? 0 : nt_take_u32(payload);
    return ok && !payload->failed;
}

const char *nt_wire_explain(uint32_t code)
{
    static const struct {
        uint32_t code;
        const char *meaning;
    } meanings[] = {
        {0x80131384, "it found the request malformed"},
        {NT_UNKNOWN_COMMAND, "it is too old to know the command"},
        {0x80131386, "it speaks another protocol"},
        {NT_GENERAL_FAILURE, "a general failure"},
        {0x80131515, "it does not support that"},
        {0x8013135B, "it is not ready yet"},
        {0x80131371, "it is not initialised"},
        {0x80070057, "it found an argument wrong"},
    };

    for (size_t i = 0; i < NT_COUNT(meanings); i++)
        if (meanings[i].code == code)
            return meanings[i].meaning;
    return "an unknown error";
}

bool nt_wire_read_advertisement(const nt_buf *bytes, nt_advertisement *advertisement)
{
    nt_cursor cursor = nt_cursor_over(bytes->data, bytes->length);
    bool known = take_magic(&cursor, ADVERTISEMENT_MAGIC);
    const uint8_t *cookie = nt_take(&cursor, sizeof(advertisement->cookie));

    advertisement->pid = nt_take_u64(&cursor);
    if (cookie)
        memcpy(advertisement->cookie, cookie, sizeof(advertisement->cookie));
    return known && !cursor.failed;
}

static char *take_string(nt_cursor *cursor)
{
    uint32_t count = nt_take_u32(cursor);
    const uint8_t *units = nt_take(cursor, (uint64_t)count * 2);
    nt_buf text = {0};

    if (units)
        nt_buf_add_from_utf16(&text, units, count);
    return nt_buf_detach(&text);
}

bool nt_wire_read_info(nt_cursor payload, nt_runtime_info *info)
{
    char *version;
    bool whole;

    info->pid = nt_take_u64(&payload);
    nt_take(&payload, 16);
    info->command_line = take_string(&payload);
    free(take_string(&payload)); /* the operating system */
    info->architecture = take_string(&payload);
    whole = !payload.failed;
    info->assembly = take_string(&payload);
    version = take_string(&payload);
    info->major_version = strtol(version, NULL, 10);
    free(version);
    return whole;
}

void nt_runtime_info_free(nt_runtime_info *info)
{
    free(info->command_line);
    free(info->architecture);
    free(info->assembly);
}
