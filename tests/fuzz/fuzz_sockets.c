/* Any bytes as Linux's reply about sockets. The parser is private, so its file is included. */
#include "fuzz.h"

#ifdef __linux__
#include "../../src/os/unix/linux_sockets.c" /* NOLINT(bugprone-suspicious-include) */

/* Each fact took up its room in the reply. */
static void check(void *room, const socket_facts *facts)
{
    size_t size = sizeof(message_header) + (facts->tcp.state ? sizeof(facts->tcp) : 0);

    REQUIRE(!facts->peer || facts->family == AF_UNIX);
    REQUIRE(facts->tcp.state != LISTENING_STATE && *(size_t *)room >= size);
    *(size_t *)room -= size;
}
#endif

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
#ifdef __linux__
    int ends[2];

    REQUIRE(socketpair(AF_UNIX, SOCK_DGRAM, 0, ends) == 0);
    send(ends[0], data, size, MSG_DONTWAIT);
    read_replies(ends[1], check, &size);
    close(ends[0]);
    close(ends[1]);
#endif
    (void)data;
    (void)size;
    return 0;
}
