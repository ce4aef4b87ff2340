#include "ntrace/os/conn.h"

#include <string.h>

#include "ntrace/base/text.h"
#include "ntrace/base/units.h"

bool nt_address_is_tcp(const char *address)
{
    return nt_skip_prefix(address, "tcp://") != NULL;
}

static int parse_host(char *host, int port, struct sockaddr_storage *parsed, bool *is_loopback)
{
    static const uint8_t loopback6[16] = {[15] = 1};
    struct sockaddr_in *four = (struct sockaddr_in *)parsed;
    struct sockaddr_in6 *six = (struct sockaddr_in6 *)parsed;
    int result;

    if (host[0] == '[' && nt_has_suffix(host, "]")) {
        host[strlen(host) - 1] = '\0';
        result = uv_ip6_addr(host + 1, port, six);
        *is_loopback = memcmp(&six->sin6_addr, loopback6, sizeof(loopback6)) == 0;
    } else {
        result = uv_ip4_addr(nt_same_word(host, "localhost") ? "127.0.0.1" : host, port, four);
        *is_loopback = *(const uint8_t *)&four->sin_addr == 127;
    }
    return result;
}

int nt_address_parse_tcp(const char *address, struct sockaddr_storage *parsed, bool *is_loopback)
{
    const char *start = nt_skip_prefix(address, "tcp://");
    const char *colon = start ? strrchr(start, ':') : NULL;
    nt_error ignored;
    uint64_t port;
    char *host;
    int result;

    if (!colon || nt_parse_number(colon + 1, UINT16_MAX, &port, &ignored) || !port)
        return UV_EINVAL;
    host = nt_strndup(start, (size_t)(colon - start));
    result = parse_host(host, (int)port, parsed, is_loopback);
    free(host);
    return result;
}
