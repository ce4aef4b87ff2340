#include "phone_link.h"

#include <string.h>

#include "ntrace/control/channel.h"
#include "ntrace/os/self.h"
#include "ntrace/record/phone.h"
#include "ntrace/record/tunnel.h"

struct nt_phone_link {
    nt_phone_link_callbacks callbacks;
    nt_channel *tunnel; /* to the helper; NULL once it has gone */
};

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
static int check_port(uv_loop_t *loop, const char *address, nt_error *error)
{
    nt_listener *listener;
    int result = nt_listen(loop, address, NT_ACCESS_DEFAULT, NULL, NULL, &listener);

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
    nt_phone_link *link = owner;
    nt_error error;

    if (nt_message_is(message, "ready")) {
        link->callbacks.ready(link->callbacks.owner);
    } else if (message) {
        nt_fail(&error, NT_E_NO_SESSION, "%s", nt_json_text(message, "text"));
        link->callbacks.trouble(link->callbacks.owner, &error);
    } else {
        nt_channel_close(link->tunnel);
        link->tunnel = NULL;
        link->callbacks.closed(link->callbacks.owner);
    }
}

int nt_phone_link_open(uv_loop_t *loop, const nt_record_config *config,
                       const nt_phone_link_callbacks *callbacks, nt_phone_link **link,
                       nt_error *error)
{
    const nt_phone *phone = nt_phone_of(config);
    uv_file helper;

    *link = NULL;
    if ((phone->tunnel || !phone->app_listens) && check_port(loop, config->address, error))
        return -1;
    export_properties(config);
    if (!phone->tunnel)
        return 0;
    helper = nt_tunnel_start(phone->tunnel, config->connect_timeout);
    if (helper < 0)
        return nt_fail(error, NT_E_NO_SESSION, "cannot start the tunnel: %s", uv_strerror(helper));
    *link = nt_alloc(1, sizeof(**link));
    (*link)->callbacks = *callbacks;
    (*link)->tunnel = nt_channel_open(nt_conn_adopt(loop, helper), on_tunnel, *link);
    return 0;
}

bool nt_phone_link_close(nt_phone_link *link)
{
    if (link)
        nt_channel_send(link->tunnel, nt_message_new("dismissed"));
    return !link || !link->tunnel;
}

void nt_phone_link_free(nt_phone_link *link)
{
    free(link);
}
