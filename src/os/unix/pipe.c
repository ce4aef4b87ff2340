#include "ntrace/os/pipe.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "ntrace/base/random.h"
#include "ntrace/base/units.h"
#include "ntrace/os/file.h"
#include "ntrace/os/timer.h"
#include "unix.h"

#define STARVED_RETRY (5 * NT_MILLISECOND)

struct nt_pipe_server {
    uv_loop_t *loop;
    char *path;
    nt_access access;
    bool was_private; /* its folder, at the start */
    int socket;
    ino_t inode;
    uv_poll_t *poll;
    nt_timer *retry;
    nt_timer *watch;
    nt_pipe_accept_cb *accepted;
    void *owner;
};

size_t nt_pipe_longest_address(void)
{
    return NT_LONGEST_SOCKET_PATH;
}

static int use_short_path(int socket, const char *path, bool binds)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    const struct sockaddr *generic = (const struct sockaddr *)&address;

    if (strlen(path) > nt_pipe_longest_address())
        return UV_ENAMETOOLONG;
    memcpy(address.sun_path, path, strlen(path) + 1);
    if (binds ? bind(socket, generic, sizeof(address)) : connect(socket, generic, sizeof(address)))
        return -errno;
    return 0;
}

/* Where no path leads through a descriptor, a link in /tmp serves for a moment. */
static char *link_to(const char *folder)
{
    char *link = nt_path_temporary("/tmp/"), *target = nt_path_absolute(folder);
    int result = symlink(target, link);

    free(target);
    if (result)
        free(link);
    return result ? NULL : link;
}

/* Binds or connects. A path too long for sun_path is reached through its open folder. */
static int use_path(int socket, const char *path, bool binds)
{
    int result = use_short_path(socket, path, binds), folder;
    char *folder_path, *through, *link;

    if (result != UV_ENAMETOOLONG)
        return result;
    folder_path = nt_path_folder(path);
    folder = nt_file_open(folder_path, UV_FS_O_RDONLY | UV_FS_O_DIRECTORY);
    if (folder < 0) {
        free(folder_path);
        return folder;
    }
    through = nt_path_through(folder);
    link = through ? NULL : link_to(folder_path);
    if (through || link) {
        char *shorter = nt_path_join(through ? through : link, nt_path_name(path));

        result = use_short_path(socket, shorter, binds);
        free(shorter);
    }
    if (link)
        unlink(link);
    free(link);
    free(through);
    free(folder_path);
    close(folder);
    return result;
}

static uv_file open_socket(const char *path, bool binds)
{
    uv_file file = nt_own_descriptor(socket(AF_UNIX, SOCK_STREAM, 0));
    int result;

    if (file < 0)
        return file;
    fcntl(file, F_SETFL, O_NONBLOCK);
    result = use_path(file, path, binds);
    if (result)
        close(file);
    return result ? result : file;
}

uv_file nt_pipe_connect(const char *address)
{
    return open_socket(address, false);
}

bool nt_pipe_has_listener(const char *address)
{
    uv_file file = nt_pipe_connect(address);

    if (file >= 0)
        close(file);
    return file != UV_ECONNREFUSED && file != UV_ENOENT && file != UV_ENOTSOCK;
}

void nt_pipe_remove(const char *address)
{
    struct stat status;

    if (lstat(address, &status) == 0 && S_ISSOCK(status.st_mode))
        unlink(address);
}

nt_peer nt_pipe_peer(const uv_pipe_t *pipe)
{
    uv_os_fd_t socket;

    return uv_fileno((const uv_handle_t *)pipe, &socket) ? (nt_peer){0} : nt_socket_peer(socket);
}

char *nt_pipe_make_address(const char *folder)
{
    uint64_t tag = nt_random();
    char *name, *path;

    name = nt_format("ntrace-%012" PRIx64 ".sock", tag >> 16);
    path = nt_path_join(folder, name);
    free(name);
    return path;
}

static bool anyone_can_enter(const char *folder)
{
    char *above = nt_path_folder(folder);
    struct stat status;
    bool can = stat(folder, &status) == 0 && (status.st_mode & 0011) == 0011 &&
               (strcmp(above, folder) == 0 || anyone_can_enter(above));

    free(above);
    return can;
}

/* With a link on the way, both the folders before it and those that it leads through count. */
bool nt_pipe_is_in_reach_of_all(const char *address)
{
    char *folder = nt_path_folder(address), *resolved = nt_path_resolve(folder);
    bool is_in_reach = anyone_can_enter(folder) && anyone_can_enter(resolved);

    free(folder);
    free(resolved);
    return is_in_reach;
}

char *nt_pipe_normal_address(const char *text)
{
    return nt_path_absolute(text);
}

void nt_pipe_server_rest(nt_pipe_server *server)
{
    uv_poll_stop(server->poll);
    nt_timer_start(server->retry, STARVED_RETRY);
}

static void on_readable(uv_poll_t *poll, int status, int events)
{
    nt_pipe_server *server = poll->data;
    uv_file file = nt_own_descriptor(accept(server->socket, NULL, NULL));

    (void)status;
    (void)events;
    if (file == UV_EAGAIN || file == UV_ECONNABORTED || file == UV_EINTR)
        return;
    /* libuv would accept and close, and a runtime answers that with thousands of retries. */
    if (file < 0)
        nt_pipe_server_rest(server);
    server->accepted(server->owner, file < 0 ? UV_EMFILE : file);
}

static void start_accepting(void *owner)
{
    nt_pipe_server *server = owner;

    uv_poll_start(server->poll, UV_READABLE, on_readable);
}

static void close_socket(nt_pipe_server *server)
{
    if (!server->poll)
        return;
    nt_handle_free(server->poll);
    close(server->socket);
}

/* Nobody can connect before listen(), so the mode is set in time. */
static int bind_socket(nt_pipe_server *server)
{
    uv_file file = open_socket(server->path, true);
    mode_t mode = server->access == NT_ACCESS_JOB ? 0666 : 0600;
    struct stat status;

    if (file < 0)
        return file;
    if ((server->access != NT_ACCESS_DEFAULT && chmod(server->path, mode)) ||
        lstat(server->path, &status) || listen(file, SOMAXCONN)) {
        int result = -errno;

        unlink(server->path);
        close(file);
        return result ? result : UV_EIO;
    }
    close_socket(server);
    server->socket = file;
    server->inode = status.st_ino;
    server->poll = nt_alloc(1, sizeof(*server->poll));
    uv_poll_init(server->loop, server->poll, file);
    server->poll->data = server;
    start_accepting(server);
    return 0;
}

/* A folder that was private is made so again. One that the user chose is left deleted. */
static void put_back_if_deleted(void *owner)
{
    nt_pipe_server *server = owner;

    if (!nt_file_exists(server->path)) {
        char *folder = nt_path_folder(server->path);

        if (server->access != NT_ACCESS_DEFAULT && !nt_file_exists(folder))
            (server->was_private ? nt_folder_make_private : nt_folder_make)(folder);
        bind_socket(server);
        free(folder);
    }
    nt_timer_start(server->watch, NT_PIPE_WATCH_PERIOD);
}

static bool is_in_private_folder(const char *path)
{
    char *folder = nt_path_folder(path);
    struct stat status;
    bool is_private = stat(folder, &status) == 0 && !(status.st_mode & 077);

    free(folder);
    return is_private;
}

static int clear_path(const char *path)
{
    struct stat status;

    if (lstat(path, &status) != 0)
        return 0;
    if (!S_ISSOCK(status.st_mode))
        return UV_EEXIST;
    if (nt_pipe_has_listener(path))
        return UV_EADDRINUSE;
    return nt_file_remove(path);
}

int nt_pipe_listen(uv_loop_t *loop, const char *address, nt_access access,
                   nt_pipe_accept_cb *accepted, void *owner, nt_pipe_server **server)
{
    nt_pipe_server *fresh = nt_alloc(1, sizeof(*fresh));
    int result = clear_path(address);

    fresh->loop = loop;
    fresh->path = nt_strdup(address);
    fresh->access = access;
    fresh->accepted = accepted;
    fresh->owner = owner;
    fresh->retry = nt_timer_new(loop, start_accepting, fresh);
    fresh->watch = nt_timer_new(loop, put_back_if_deleted, fresh);
    fresh->was_private = is_in_private_folder(address);
    nt_timer_start(fresh->watch, NT_PIPE_WATCH_PERIOD);
    if (!result)
        result = bind_socket(fresh);
    if (result)
        nt_pipe_server_close(fresh);
    *server = result ? NULL : fresh;
    return result;
}

void nt_pipe_server_close(nt_pipe_server *server)
{
    struct stat status;

    if (server->poll && lstat(server->path, &status) == 0 && status.st_ino == server->inode)
        unlink(server->path);
    close_socket(server);
    nt_timer_free(server->retry);
    nt_timer_free(server->watch);
    free(server->path);
    free(server);
}
