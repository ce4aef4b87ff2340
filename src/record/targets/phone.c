#include "ntrace/record/phone.h"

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
