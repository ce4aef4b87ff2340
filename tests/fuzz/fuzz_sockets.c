/* Any bytes as Linux's reply about sockets, or its tables of them. The parsers are private, so
 * their file is included. */
#include "fuzz.h"

#ifdef __linux__
#include "../../src/os/unix/linux_socket_list.c" /* NOLINT(bugprone-suspicious-include) */

/* Each fact took up its room in the reply. */
static void check(void *room, const nt_socket_facts *facts)
{
    size_t size = sizeof(message_header) + (facts->tcp.state ? sizeof(facts->tcp) : 0);

    REQUIRE(!facts->peer || facts->family == AF_UNIX);
    REQUIRE(facts->tcp.state != NT_TCP_LISTENING && *(size_t *)room >= size);
    *(size_t *)room -= size;
}

static void check_line(void *text, const nt_socket_facts *facts)
{
    REQUIRE(facts->inode && !facts->peer && !facts->tcp.state);
    REQUIRE(!nt_cursor_left(&facts->name) ||
            (facts->name.at > (uint8_t *)text && !*facts->name.end));
}
#endif

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
#ifdef __linux__
    int ends[2];

    for (int is_unix = 0; is_unix < 2; is_unix++) {
        char *text = nt_strndup((const char *)nt_cursor_over(data, size).at, size);

        read_table(text, is_unix, check_line, text);
        free(text);
    }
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
