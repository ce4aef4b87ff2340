#include "ntrace/record/phone.h"

#include <string.h>

#include "ntrace/os/self.h"
#include "ntrace/record/tunnel.h"

/* In the order of NT_PHONE_CHOICES. */
static const nt_phone phones[] = {
    {NT_LOOPBACK NT_TUNNEL_PORT, false, "127.0.0.1", NT_TUNNEL_ADB},
    {NT_LOOPBACK NT_APP_PORT, false, "10.0.2.2", NULL}, /* an emulator's name for its host */
    {NT_LOOPBACK NT_APP_PORT, true, "127.0.0.1", NULL},
    {NT_LOOPBACK NT_TUNNEL_PORT, true, "127.0.0.1", NT_TUNNEL_IPROXY},
};

const nt_phone *nt_phone_of(const nt_record_config *config)
{
    return &phones[config->phone - 1];
}

void nt_phone_properties(const nt_record_config *config, nt_strings *properties)
{
    const nt_phone *phone = nt_phone_of(config);

    nt_strings_adopt(properties, nt_format("DiagnosticAddress=%s", phone->app_host));
    nt_strings_add(properties, "DiagnosticPort=" NT_APP_PORT);
    nt_strings_adopt(properties,
                     nt_format("DiagnosticSuspend=%s", config->no_suspend ? "false" : "true"));
    nt_strings_adopt(properties, nt_format("DiagnosticListenMode=%s",
                                           phone->app_listens ? "listen" : "connect"));
}

/* MSBuild takes a variable for a property, unless the project or its command line sets that. */
static void export_properties(const nt_record_config *config)
{
    nt_strings properties = {0};

    nt_phone_properties(config, &properties);
    for (size_t i = 0; i < properties.count; i++) {
        char *name = properties.items[i], *equals = strchr(name, '='), *present;

        *equals = '\0';
        present = nt_getenv(name);
        if (!present)
            uv_os_setenv(name, equals + 1);
        free(present);
    }
    nt_strings_free(&properties);
}

/* Whoever holds the port may be using the tunnel too, so this comes before that is touched. */
static int check_port(nt_recorder *recorder, nt_error *error)
{
    const char *address = recorder->config->address;
    nt_listener *listener;
    int result = nt_listen(&recorder->loop, address, NT_ACCESS_DEFAULT, NULL, NULL, &listener);

    nt_listener_close(listener);
    if (!result)
        return 0;
    return nt_fail(error, NT_E_NO_SESSION, "cannot use %s: %s", address,
                   result == UV_EADDRINUSE ? "another program listens there, perhaps "
                                             "dotnet-dsrouter or one of `ntrace sessions`"
                                           : uv_strerror(result));
}

static void on_tunnel(void *owner, const cJSON *message)
{
    nt_recorder *recorder = owner;
    const char *text = nt_json_text(message, "text");

    if (nt_message_is(message, "ready")) {
        recorder->tunnel_ready = true;
    } else if (message && recorder->started_at) {
        nt_warning(recorder, "%s", text);
    } else if (message && !recorder->failure.kind) {
        nt_fail(&recorder->failure, NT_E_NO_SESSION, "%s", text);
    } else if (!message) {
        nt_channel_close(recorder->tunnel);
        recorder->tunnel = NULL;
        if (recorder->started_at)
            nt_recorder_stop(recorder, NT_STOP_EXIT);
        nt_recorder_wake(recorder);
    }
}

static int open_tunnel(nt_recorder *recorder, const char *kind, nt_error *error)
{
    uv_file helper = nt_tunnel_start(kind, recorder->config->connect_timeout);

    if (helper < 0)
        return nt_fail(error, NT_E_NO_SESSION, "cannot start the tunnel: %s", uv_strerror(helper));
    recorder->tunnel = nt_channel_open(nt_conn_adopt(&recorder->loop, helper), on_tunnel, recorder);
    while (recorder->tunnel && !recorder->tunnel_ready && recorder->phase == NT_PHASE_RECORDING)
        uv_run(&recorder->loop, UV_RUN_ONCE);
    if (recorder->tunnel && recorder->phase == NT_PHASE_RECORDING)
        return 0;
    return nt_fail(error, NT_E_NO_SESSION, "%s",
                   recorder->failure.kind ? recorder->failure.text
                                          : "stopped before the phone could be reached");
}

int nt_phone_open(nt_recorder *recorder, nt_error *error)
{
    const nt_phone *phone = nt_phone_of(recorder->config);

    if ((phone->tunnel || !phone->app_listens) && check_port(recorder, error))
        return -1;
    export_properties(recorder->config);
    return phone->tunnel ? open_tunnel(recorder, phone->tunnel, error) : 0;
}

bool nt_phone_close(nt_recorder *recorder)
{
    nt_channel_send(recorder->tunnel, nt_message_new("dismissed"));
    return !recorder->tunnel;
}
