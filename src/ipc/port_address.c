/* The addresses of ports, and the variable that leads runtimes to them. */
#include "ntrace/ipc/port.h"

#include <string.h>

#include "ntrace/os/file.h"
#include "ntrace/os/self.h"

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
