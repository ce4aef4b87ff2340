/*
 * Named pipes. Names go to the system as bytes, through the calls that end in A, because that is
 * what a runtime does with the same UTF-8 text.
 */
#include "ntrace/os/pipe.h"

#include <inttypes.h>
#include <string.h>

#include "ntrace/base/random.h"
#include "ntrace/base/units.h"
#include "ntrace/os/file.h"
#include "win.h"

#define PREFIX "\\\\.\\pipe\\"
#define BUFFER_SIZE (256 * 1024)
#define STARVED_RETRY (5 * NT_MILLISECOND)

/* An instance of the pipe, which awaits one client. */
typedef struct {
    nt_pipe_server *server;
    HANDLE pipe; /* NULL while none could be made */
    OVERLAPPED connecting;
    nt_object_wait *wait;
} instance;

struct nt_pipe_server {
    uv_loop_t *loop;
    char *path;
    instance instances[8]; /* a runtime that finds them all taken backs off for up to 500 ms */
    nt_timer *retry;
    nt_pipe_accept_cb *accepted;
    void *owner;
};

size_t nt_pipe_longest_address(void)
{
    return 255 - strlen(PREFIX);
}

char *nt_pipe_make_address(const char *folder)
{
    uint64_t tag = nt_random();

    (void)folder;
    return nt_format("ntrace-%016" PRIx64, tag);
}

/* A runtime adds the prefix itself, and waits for ever if it is given one. */
bool nt_pipe_is_in_reach_of_all(const char *address)
{
    (void)address;
    return true; /* a pipe lies in no folder */
}

char *nt_pipe_normal_address(const char *text)
{
    static const char *const prefixes[] = {PREFIX, "\\\\?\\pipe\\", "//./pipe/"};

    for (size_t i = 0; i < NT_COUNT(prefixes); i++)
        if (nt_skip_prefix(text, prefixes[i]))
            return nt_strdup(text + strlen(prefixes[i]));
    return nt_strdup(text);
}

uv_file nt_own_handle(HANDLE handle)
{
    uv_file file = uv_open_osfhandle(handle);

    if (file < 0)
        CloseHandle(handle);
    return file < 0 ? UV_EMFILE : file;
}

/* Whoever listens may learn who we are, but cannot act as us. */
static int open_client(const char *path, HANDLE *pipe)
{
    *pipe =
        CreateFileA(path, GENERIC_READ | GENERIC_WRITE, 0, NULL, OPEN_EXISTING,
                    FILE_FLAG_OVERLAPPED | SECURITY_SQOS_PRESENT | SECURITY_IDENTIFICATION, NULL);
    if (*pipe == INVALID_HANDLE_VALUE)
        return GetLastError() == ERROR_PIPE_BUSY ? UV_EAGAIN : nt_last_error();
    if (GetFileType(*pipe) == FILE_TYPE_PIPE)
        return 0;
    CloseHandle(*pipe); /* a name with `..` in it */
    return UV_ENOTSOCK;
}

static int open_server(const char *path, DWORD flags, HANDLE *pipe)
{
    SECURITY_ATTRIBUTES security;
    int result = nt_owner_only(&security, false);

    if (result)
        return result;
    *pipe = CreateNamedPipeA(path, PIPE_ACCESS_DUPLEX | FILE_FLAG_OVERLAPPED | flags,
                             PIPE_TYPE_BYTE | PIPE_REJECT_REMOTE_CLIENTS, PIPE_UNLIMITED_INSTANCES,
                             BUFFER_SIZE, BUFFER_SIZE, 0, &security);
    if (*pipe == INVALID_HANDLE_VALUE) {
        result = nt_last_error();
        *pipe = NULL;
    }
    LocalFree(security.lpSecurityDescriptor);
    return result;
}

uv_file nt_pipe_connect(const char *address)
{
    char *path = nt_format(PREFIX "%s", address);
    HANDLE pipe;
    int result = open_client(path, &pipe);

    free(path);
    return result ? result : nt_own_handle(pipe);
}

int nt_pipe_pair(HANDLE *server, HANDLE *client)
{
    char *address = nt_pipe_make_address(NULL), *path = nt_format(PREFIX "%s", address);
    int result = open_server(path, FILE_FLAG_FIRST_PIPE_INSTANCE, server);

    if (!result) {
        result = open_client(path, client);
        if (result)
            CloseHandle(*server);
    }
    free(path);
    free(address);
    return result;
}

bool nt_pipe_has_listener(const char *address)
{
    uv_file file = nt_pipe_connect(address);

    nt_file_close(file);
    return file >= 0 || file == UV_EAGAIN || file == UV_EACCES || file == UV_EMFILE;
}

bool nt_pipe_exists(const char *address)
{
    char *path = nt_format(PREFIX "%s", address);
    bool exists = WaitNamedPipeA(path, 1) || GetLastError() == ERROR_SEM_TIMEOUT;

    free(path);
    return exists;
}

void nt_pipe_remove(const char *address)
{
    (void)address; /* a pipe goes with its last handle */
}

nt_peer nt_pipe_peer(const uv_pipe_t *pipe)
{
    uv_os_fd_t handle;
    DWORD flags;
    ULONG pid = 0;

    if (uv_fileno((const uv_handle_t *)pipe, &handle) ||
        !GetNamedPipeInfo(handle, &flags, NULL, NULL, NULL))
        return (nt_peer){0};
    if (flags & PIPE_SERVER_END) { /* no other user could have opened it */
        GetNamedPipeClientProcessId(handle, &pid);
        return (nt_peer){(uv_pid_t)pid, true};
    }
    GetNamedPipeServerProcessId(handle, &pid);
    return (nt_peer){(uv_pid_t)pid, nt_is_own_process(pid)};
}

static void on_client(void *owner);

static void await_client(instance *slot)
{
    HANDLE event = slot->connecting.hEvent;

    slot->connecting = (OVERLAPPED){.hEvent = event};
    ResetEvent(event);
    /* A client may have come already, and may even have written and gone. */
    if (ConnectNamedPipe(slot->pipe, &slot->connecting) || GetLastError() != ERROR_IO_PENDING)
        SetEvent(event);
    slot->wait = nt_wait_start(slot->server->loop, event, on_client, slot);
}

static void fill_instances(void *owner)
{
    nt_pipe_server *server = owner;

    for (size_t i = 0; i < NT_COUNT(server->instances); i++) {
        instance *slot = &server->instances[i];

        if (!slot->pipe && open_server(server->path, 0, &slot->pipe))
            nt_timer_start(server->retry, STARVED_RETRY);
        else if (!slot->wait)
            await_client(slot);
    }
}

static void on_client(void *owner)
{
    instance *slot = owner;
    nt_pipe_server *server = slot->server;
    HANDLE connected = slot->pipe;

    nt_wait_free(slot->wait);
    slot->wait = NULL;
    slot->pipe = NULL;
    /* A slot that stays empty during a rest makes clients wait. */
    if (!nt_timer_is_running(server->retry))
        fill_instances(server);
    server->accepted(server->owner, nt_own_handle(connected));
}

void nt_pipe_server_rest(nt_pipe_server *server)
{
    if (!nt_timer_is_running(server->retry))
        nt_timer_start(server->retry, STARVED_RETRY);
}

/*
 * A name lives on while the clients of a dead listener hold it, with the security that its maker
 * gave it. So an old name is taken over only if it is this user's.
 */
static int claim_name(const char *address, const char *path, HANDLE *pipe)
{
    int result;

    if (strlen(address) > nt_pipe_longest_address())
        return UV_ENAMETOOLONG;
    if (nt_pipe_has_listener(address))
        return UV_EADDRINUSE;
    result = open_server(path, FILE_FLAG_FIRST_PIPE_INSTANCE, pipe);
    if (result != UV_EACCES)
        return result;
    return open_server(path, 0, pipe) == 0 && nt_is_own_object(*pipe) ? 0 : UV_EADDRINUSE;
}

int nt_pipe_listen(uv_loop_t *loop, const char *address, nt_access access,
                   nt_pipe_accept_cb *accepted, void *owner, nt_pipe_server **server)
{
    nt_pipe_server *fresh = nt_alloc(1, sizeof(*fresh));
    int result;

    (void)access;
    fresh->loop = loop;
    fresh->path = nt_format(PREFIX "%s", address);
    fresh->retry = nt_timer_new(loop, fill_instances, fresh);
    fresh->accepted = accepted;
    fresh->owner = owner;
    result = claim_name(address, fresh->path, &fresh->instances[0].pipe);
    for (size_t i = 0; i < NT_COUNT(fresh->instances) && !result; i++) {
        fresh->instances[i].server = fresh;
        fresh->instances[i].connecting.hEvent = CreateEventW(NULL, TRUE, FALSE, NULL);
        if (!fresh->instances[i].connecting.hEvent)
            result = nt_last_error();
    }
    if (result)
        nt_pipe_server_close(fresh);
    else
        fill_instances(fresh);
    *server = result ? NULL : fresh;
    return result;
}

static void close_instance(instance *slot)
{
    HANDLE event = slot->connecting.hEvent;

    nt_wait_free(slot->wait);
    if (slot->wait) { /* the system writes to `connecting` until the connect has ended */
        CancelIoEx(slot->pipe, &slot->connecting);
        WaitForSingleObject(event, INFINITE);
    }
    if (slot->pipe)
        CloseHandle(slot->pipe);
    if (event)
        CloseHandle(event);
}

void nt_pipe_server_close(nt_pipe_server *server)
{
    for (size_t i = 0; i < NT_COUNT(server->instances); i++)
        close_instance(&server->instances[i]);
    nt_timer_free(server->retry);
    free(server->path);
    free(server);
}
