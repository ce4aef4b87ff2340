/* Any bytes as what a runtime sends: a reply, its process information, and an advertisement. */
#include <string.h>

#include "fuzz.h"
#include "ntrace/ipc/discover.h"
#include "ntrace/ipc/runtime.h"

static void read_reply(const nt_buf *bytes)
{
    nt_runtime_info info = {0};
    nt_identity identity;
    nt_reply reply = {0};

    reply.ok = nt_wire_read_reply(bytes, &reply.payload, &reply.code);
    free(nt_reply_explain(&reply));
    nt_wire_read_info(reply.payload, &info);
    nt_identify_runtime(&info, &identity);
    /* The name becomes part of a path. */
    REQUIRE(*identity.name && strlen(identity.name) < 255 && !strpbrk(identity.name, "/\\:\n"));
    nt_identity_free(&identity);
    nt_runtime_info_free(&info);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    nt_buf bytes = {.data = (char *)data, .length = size};
    nt_advertisement advertisement;
    size_t length = nt_wire_reply_length(&bytes);

    REQUIRE(!length || length >= NT_WIRE_HEADER_SIZE);
    nt_wire_read_advertisement(&bytes, &advertisement);
    bytes.length = NT_MIN(length, size);
    read_reply(&bytes);
    return 0;
}
