#include "ntrace/ipc/port.h"

#include <string.h>

#include "ntrace/base/list.h"
#include "ntrace/base/units.h"
#include "ntrace/os/file.h"
#include "ntrace/os/process.h"
#include "ntrace/os/self.h"
#include "ntrace/os/timer.h"

/* How often a runtime with no connection is looked for, and how long one out of sight may take. */
#define CHECK_PERIOD (50 * NT_MILLISECOND)
#define MOST_ABSENCE (5 * NT_SECOND)

enum {
    MOST_DEPARTED = 256
};

struct nt_port {
    uv_loop_t *loop;
    nt_listener *listener;
    nt_list callers; /* connections that have not said whose they are */
    nt_list members; /* by their latest connection, oldest first */
    /* The latest runtimes to have exited. Their last calls may still be waiting in the queue. */
    nt_advertisement departed[MOST_DEPARTED];
    size_t departures, capacity;
    nt_arrival_cb *arrived;
    void *owner;
};

typedef struct {
    nt_list link;
    nt_port *port;
    nt_conn *conn;
    nt_buf bytes;
} caller;

typedef struct {
    nt_list link;
    nt_port *port;
    nt_runtime *runtime;
    nt_advertisement advertisement;
    uv_pid_t pid;
    nt_timer *check;
    uint64_t absent_for;
} member;

/* Safe at any time: if the runtime calls again it is taken as new, and resumed. */
static void forget(member *m)
{
    nt_list_remove(&m->link);
    nt_runtime_lose(m->runtime);
    nt_runtime_drop(m->runtime);
    nt_timer_free(m->check);
    free(m);
}

static void check_presence(void *owner)
{
    member *m = owner;
    bool overdue;

    if (nt_runtime_is_connected(m->runtime))
        return;
    m->absent_for += CHECK_PERIOD;
    overdue = m->absent_for >= MOST_ABSENCE;
    if (m->pid ? nt_process_state_of(m->pid) != NT_PROCESS_GONE : !overdue) {
        nt_timer_start(m->check, overdue ? MOST_ABSENCE : CHECK_PERIOD);
        return;
    }
    if (m->pid)
        m->port->departed[m->port->departures++ % MOST_DEPARTED] = m->advertisement;
    forget(m);
}

static void on_lonely(void *owner)
{
    member *m = owner;

    if (!nt_timer_is_running(m->check))
        nt_timer_start(m->check, CHECK_PERIOD);
}

static bool is_same(const nt_advertisement *a, const nt_advertisement *b)
{
    return a->pid == b->pid && !memcmp(a->cookie, b->cookie, sizeof(a->cookie));
}

/* The caller is looked for again: what exited may have been a relay, and not the runtime. */
static bool has_departed(const nt_port *port, nt_conn *conn, const nt_advertisement *advertisement)
{
    for (size_t i = 0; i < port->departures && i < MOST_DEPARTED; i++)
        if (is_same(&port->departed[i], advertisement))
            return nt_conn_peer(conn).pid &&
                   nt_process_state_of(nt_conn_peer(conn).pid) == NT_PROCESS_GONE;
    return false;
}

static member *find_member(nt_port *port, const nt_advertisement *advertisement)
{
    NT_LIST_EACH (link, &port->members) {
        member *m = NT_OWNER(link, member, link);

        if (is_same(&m->advertisement, advertisement))
            return m;
    }
    return NULL;
}

static void welcome(nt_port *port, nt_conn *conn, const nt_advertisement *advertisement)
{
    member *m = find_member(port, advertisement);

    if (m) {
        nt_list_remove(&m->link);
    } else {
        nt_arrival arrival = {nt_runtime_new(port->loop, NULL), advertisement->pid,
                              nt_conn_peer(conn)};

        m = nt_alloc(1, sizeof(*m));
        m->port = port;
        m->runtime = arrival.runtime;
        m->advertisement = *advertisement;
        m->pid = arrival.peer.pid;
        m->check = nt_timer_new(port->loop, check_presence, m);
        nt_runtime_on_lonely(m->runtime, on_lonely, m);
        port->arrived(port->owner, &arrival);
    }
    nt_list_add(&port->members, &m->link);
    m->absent_for = 0;
    nt_timer_stop(m->check);
    nt_runtime_offer(m->runtime, conn);
}

static void free_caller(caller *c)
{
    nt_list_remove(&c->link);
    nt_buf_free(&c->bytes);
    free(c);
}

static void on_advertisement_bytes(void *owner, ssize_t count)
{
    caller *c = owner;
    size_t missing = NT_ADVERTISEMENT_SIZE - c->bytes.length;
    nt_advertisement advertisement;

    if (count >= 0 && missing) {
        nt_conn_read(c->conn, &c->bytes, missing, on_advertisement_bytes, c);
        return;
    }
    if (!missing && nt_wire_read_advertisement(&c->bytes, &advertisement) &&
        !has_departed(c->port, c->conn, &advertisement))
        welcome(c->port, c->conn, &advertisement);
    else
        nt_conn_close(c->conn);
    free_caller(c);
}

static size_t count_connections(const nt_port *port)
{
    size_t count = 0;

    NT_LIST_EACH (link, &port->callers)
        count++;
    NT_LIST_EACH (link, &port->members)
        count += nt_runtime_is_connected(NT_OWNER(link, member, link)->runtime);
    return count;
}

/* The evicted runtime queues up again behind the newcomer, so they all take turns. */
static void make_room(nt_port *port)
{
    nt_listener_rest(port->listener);
    NT_LIST_EACH (link, &port->members)
        if (nt_runtime_evict(NT_OWNER(link, member, link)->runtime))
            return;
}

static void on_connection(void *owner, nt_conn *conn)
{
    nt_port *port = owner;
    caller *c;

    if (!conn || count_connections(port) >= port->capacity)
        make_room(port);
    if (!conn)
        return;
    c = nt_alloc(1, sizeof(*c));
    c->port = port;
    c->conn = conn;
    nt_list_add(&port->callers, &c->link);
    on_advertisement_bytes(c, 0);
}

static const char *explain_listen(int result)
{
    if (result == UV_EADDRINUSE)
        return "another program listens there; to connect to it, add `,connect`";
    return result == UV_EEXIST ? "that file exists and is not a socket" : uv_strerror(result);
}

int nt_port_open(uv_loop_t *loop, const char *address, nt_access access, nt_arrival_cb *arrived,
                 void *owner, nt_port **port, nt_error *error)
{
    nt_port *fresh = nt_alloc(1, sizeof(*fresh));
    int result = nt_path_is_absolute(address) ? nt_folder_make_parent(address) : 0;

    *fresh = (nt_port){.loop = loop, .capacity = SIZE_MAX, .arrived = arrived, .owner = owner};
    nt_list_init(&fresh->callers);
    nt_list_init(&fresh->members);
    if (!result)
        result = nt_listen(loop, address, access, on_connection, fresh, &fresh->listener);
    if (result) {
        free(fresh);
        return nt_fail(error, NT_E_NO_SESSION, "cannot listen on %s: %s", address,
                       explain_listen(result));
    }
    *port = fresh;
    return 0;
}

void nt_port_close(nt_port *port)
{
    if (!port)
        return;
    nt_listener_close(port->listener);
    NT_LIST_EACH (link, &port->callers) {
        caller *c = NT_OWNER(link, caller, link);

        nt_conn_close(c->conn);
        free_caller(c);
    }
    NT_LIST_EACH (link, &port->members)
        forget(NT_OWNER(link, member, link));
    free(port);
}

void nt_port_set_capacity(nt_port *port, size_t connections)
{
    port->capacity = connections;
}

void nt_port_resume_all(nt_port *port)
{
    NT_LIST_EACH (link, &port->members)
        nt_runtime_resume(NT_OWNER(link, member, link)->runtime);
}

bool nt_port_is_busy(const nt_port *port)
{
    NT_LIST_EACH (link, &port->members)
        if (nt_runtime_is_busy(NT_OWNER(link, member, link)->runtime))
            return true;
    return !nt_list_empty(&port->callers);
}

/* The addresses of ports, and the variable that leads runtimes to them. */

/*
 * `dotnet test` kills a test host that takes over 100 ms to exit, as a traced one does. That would
 * cost it its rundown, and also its own exit handlers, in which coverage is written.
 */
#define TEST_HOST_VARIABLE "VSTEST_TESTHOST_SHUTDOWN_TIMEOUT"
#define TEST_HOST_TIMEOUT_MS "10000"

int nt_port_check_address(const char *address, nt_error *error)
{
    if (strlen(address) > nt_pipe_longest_address())
        return nt_fail(error, NT_E_USAGE,
                       "the socket path is too long: it has %zu bytes, and a runtime can use %zu; "
                       "choose a shorter one than %s",
                       strlen(address), nt_pipe_longest_address(), address);
    if (strpbrk(address, ",;"))
        return nt_fail(error, NT_E_USAGE,
                       "the address %s holds a comma or a semicolon, which " NT_PORTS_VARIABLE
                       " cannot carry; choose another",
                       address);
    return 0;
}

static bool can_listen_at(const char *address)
{
    nt_error ignored;

    return !nt_port_check_address(address, &ignored) &&
           (!nt_path_is_absolute(address) || !nt_file_check_writable(address));
}

/*
 * TMPDIR gives way to /tmp where a runtime might otherwise wait for ever: `export $(ntrace env)`
 * cuts an address at a space, and a process that changes its user cannot enter a private folder.
 */
char *nt_port_private_address(bool for_any_user)
{
    char *chosen = nt_temporary_folder(), *folder = nt_path_absolute(chosen);
    char *address = nt_pipe_make_address(folder), *spare = nt_pipe_make_address("/tmp");
    bool is_awkward =
        strpbrk(address, NT_WORD_BREAKS) || (for_any_user && !nt_pipe_is_in_reach_of_all(address));
    bool needs_spare =
        !nt_file_exists(folder) || !can_listen_at(address) || (is_awkward && can_listen_at(spare));

    free(chosen);
    free(folder);
    free(needs_spare ? address : spare);
    return needs_spare ? spare : address;
}

char *nt_port_variable(const char *address, bool suspends)
{
    char *present = nt_getenv(NT_PORTS_VARIABLE);
    nt_strings others = {0};
    nt_buf value = {0};

    nt_strings_split(&others, present ? present : "", ';');
    for (size_t i = 0; i < others.count; i++) {
        const char *other = others.items[i];
        size_t length = strcspn(other, ",");

        if (length == strlen(address) && strncmp(other, address, length) == 0)
            continue;
        /* The value may be exported beyond the life of an ntrace that wraps this one. */
        if (!suspends && nt_skip_prefix(nt_path_name(other), "ntrace-") &&
            nt_has_suffix(other, ",suspend"))
            nt_buf_printf(&value, "%.*s,nosuspend;", (int)length, other);
        else
            nt_buf_printf(&value, "%s;", other);
    }
    nt_buf_printf(&value, "%s,%s", address, suspends ? "suspend" : "nosuspend");
    nt_strings_free(&others);
    free(present);
    return nt_buf_detach(&value);
}

void nt_port_environment(const char *address, bool suspends, nt_strings *lines)
{
    char *ports = nt_port_variable(address, suspends), *timeout = nt_getenv(TEST_HOST_VARIABLE);

    nt_strings_format(lines, NT_PORTS_VARIABLE "=%s", ports);
    nt_strings_format(lines, TEST_HOST_VARIABLE "=%s", timeout ? timeout : TEST_HOST_TIMEOUT_MS);
    free(ports);
    free(timeout);
}
