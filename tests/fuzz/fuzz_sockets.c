/* Any bytes as Linux's reply about TCP sockets. The parser is private, so its file is included. */
#include "fuzz.h"

#ifdef __linux__
#include "../../src/os/unix/linux_tcp.c" /* NOLINT(bugprone-suspicious-include) */

static void check(void *room, uint32_t inode, const tcp_facts *facts)
{
    (void)inode;
    REQUIRE(facts->state != LISTENING_STATE && *(size_t *)room >= sizeof(*facts));
    *(size_t *)room -= sizeof(*facts);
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
