/* The messages of the .NET diagnostics protocol, as bytes. Nothing here does any I/O. */
#ifndef NT_IPC_WIRE_H
#define NT_IPC_WIRE_H

#include "ntrace/base/cursor.h"
#include "ntrace/ipc/providers.h"

enum {
    NT_WIRE_HEADER_SIZE = 20,
    NT_ADVERTISEMENT_SIZE = 34
};

#define NT_UNKNOWN_COMMAND UINT32_C(0x80131385)
#define NT_GENERAL_FAILURE UINT32_C(0x80004005)

typedef enum {
    NT_ASK_COLLECT,
    NT_ASK_STOP,
    NT_ASK_RESUME,
    NT_ASK_PROCESS_INFO,
    NT_ASK_PERF_MAP,
    NT_ASK_DUMP,
    NT_ASK_KINDS
} nt_ask_kind;

/* One EventPipe session. */
typedef struct {
    const nt_provider *providers;
    size_t provider_count;
    uint32_t buffer_mb;
    uint64_t rundown_keywords; /* 0 for no rundown */
    bool no_stacks;            /* a wish, for runtimes that can */
    bool blocks;               /* when the buffer is full, instead of dropping events */
} nt_session_spec;

typedef struct {
    nt_ask_kind kind;
    const nt_session_spec *spec; /* to collect */
    uint64_t session;            /* to stop */
    const char *path;            /* to dump: a pattern, in which % is special */
} nt_ask;

/* The versions of the command that can carry `ask`, from 1. */
int nt_wire_newest(const nt_ask *ask);
int nt_wire_oldest(const nt_ask *ask);

/* Appends the message. Refuses one that is too long, or that would crash some runtimes. */
int nt_wire_encode(const nt_ask *ask, int version, nt_buf *message, nt_error *error);

/* The full length of a reply whose header has arrived; 0 if it is no reply. */
size_t nt_wire_reply_length(const nt_buf *reply);

/* Whether a whole reply is a success. Gives its payload, and for a failure the error code. */
bool nt_wire_read_reply(const nt_buf *reply, nt_cursor *payload, uint32_t *code);

/* What an error code means, in a few words. */
const char *nt_wire_explain(uint32_t code);

/* What a runtime sends first when it connects to a port. */
typedef struct {
    uint8_t cookie[16];
    uint64_t pid;
} nt_advertisement;

bool nt_wire_read_advertisement(const nt_buf *bytes, nt_advertisement *advertisement);

typedef struct {
    uint64_t pid;
    char *command_line, *architecture;
    char *assembly;     /* "" before .NET 6 */
    long major_version; /* 0 before .NET 6 */
} nt_runtime_info;

/* Free `info` whatever the result. */
bool nt_wire_read_info(nt_cursor payload, nt_runtime_info *info);
void nt_runtime_info_free(nt_runtime_info *info);

#endif
