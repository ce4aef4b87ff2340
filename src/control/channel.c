#include "ntrace/control/channel.h"

#include <string.h>

#include "ntrace/base/units.h"

#define LONGEST_LINE (64 * NT_MB) /* the summary of some 100,000 traces */
#define READ_STEP (16 * NT_KB)

struct nt_channel {
    nt_conn *conn;
    nt_buf input;
    cJSON *request;
    nt_message_cb *received;
    void *owner;
    bool delivering;
};

static void free_channel(nt_channel *channel)
{
    cJSON_Delete(channel->request);
    nt_buf_free(&channel->input);
    free(channel);
}

/* Delivers the whole lines. Only the last `fresh` bytes can hold the first line end. */
static void deliver_lines(nt_channel *channel, size_t fresh)
{
    const char *start = channel->input.data, *limit = start + channel->input.length;
    const char *end = memchr(limit - fresh, '\n', fresh);

    for (; end && channel->conn; end = memchr(start, '\n', (size_t)(limit - start))) {
        cJSON *message = cJSON_ParseWithLength(start, (size_t)(end - start));

        if (message)
            channel->received(channel->owner, message);
        cJSON_Delete(message);
        start = end + 1;
    }
    nt_buf_consume(&channel->input, (size_t)(start - channel->input.data));
}

static void on_bytes(void *owner, ssize_t count)
{
    nt_channel *channel = owner;

    if (count < 0 || channel->input.length > LONGEST_LINE) {
        nt_conn_pause(channel->conn);
        channel->received(channel->owner, NULL);
        return;
    }
    channel->delivering = true;
    deliver_lines(channel, (size_t)count);
    channel->delivering = false;
    if (!channel->conn)
        free_channel(channel);
}

static nt_channel *channel_new(nt_message_cb *received, void *owner)
{
    nt_channel *channel = nt_alloc(1, sizeof(*channel));

    channel->received = received;
    channel->owner = owner;
    return channel;
}

nt_channel *nt_channel_open(nt_conn *conn, nt_message_cb *received, void *owner)
{
    nt_channel *channel = channel_new(received, owner);

    channel->conn = conn;
    nt_conn_read(conn, &channel->input, READ_STEP, on_bytes, channel);
    return channel;
}

static void on_connected(void *owner, ssize_t status)
{
    nt_channel *channel = owner;

    if (status < 0) {
        channel->received(channel->owner, NULL);
        return;
    }
    nt_channel_send(channel, channel->request);
    channel->request = NULL;
    nt_conn_read(channel->conn, &channel->input, READ_STEP, on_bytes, channel);
}

nt_channel *nt_channel_call(uv_loop_t *loop, const char *address, cJSON *request,
                            nt_message_cb *received, void *owner)
{
    nt_channel *channel = channel_new(received, owner);

    channel->request = request;
    channel->conn = nt_conn_dial(loop, address, on_connected, channel);
    return channel;
}

void nt_channel_send(nt_channel *channel, cJSON *message)
{
    if (channel) {
        char *line = cJSON_PrintUnformatted(message);
        size_t length = strlen(line);

        line[length] = '\n';
        nt_conn_write(channel->conn, line, length + 1);
        cJSON_free(line);
    }
    cJSON_Delete(message);
}

void nt_channel_close(nt_channel *channel)
{
    if (!channel)
        return;
    nt_conn_close(channel->conn);
    channel->conn = NULL;
    if (!channel->delivering)
        free_channel(channel);
}

cJSON *nt_message_new(const char *type)
{
    cJSON *message = cJSON_CreateObject();

    nt_json_set_text(message, "type", type);
    return message;
}

bool nt_message_is(const cJSON *message, const char *type)
{
    return strcmp(nt_json_text(message, "type"), type) == 0;
}

cJSON *nt_message_from_error(const nt_error *error)
{
    cJSON *message = nt_message_new("error");

    nt_json_set_text(message, "text", error->text);
    nt_json_set_count(message, "exit_code", (uint64_t)nt_error_exit_code(error));
    cJSON_AddBoolToObject(message, "no_room", error->kind == NT_E_NO_ROOM);
    return message;
}
