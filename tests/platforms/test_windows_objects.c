/* Pipes, events and files on Windows. */
#include "../unit/unit.h"

#include "../../src/os/win/win.h"
#include "ntrace/os/conn.h"
#include "ntrace/os/event.h"
#include "ntrace/os/file.h"

#include <aclapi.h>

#define CLIENTS 20 /* more than a listener has instances */

typedef struct {
    nt_conn *conns[CLIENTS];
    nt_buf received;
    size_t accepted;
    size_t ended;
} server;

static void count(void *owner)
{
    ++*(size_t *)owner;
}

static void on_dialled(void *owner, ssize_t status)
{
    assert_int_equal(status, 0);
    count(owner);
}

static void on_received(void *owner, ssize_t status)
{
    ((server *)owner)->ended += status < 0;
}

static void on_accepted(void *owner, nt_conn *conn)
{
    server *state = owner;

    state->conns[state->accepted++] = conn;
}

static void run_until(const size_t *counter, size_t value)
{
    while (*counter < value)
        assert_true(uv_run(uv_default_loop(), UV_RUN_ONCE) || *counter == value);
}

static nt_listener *listen_on(const char *address, server *state)
{
    nt_listener *listener;

    *state = (server){0};
    assert_int_equal(
        nt_listen(uv_default_loop(), address, NT_ACCESS_JOB, on_accepted, state, &listener), 0);
    return listener;
}

/* Nothing may keep the loop alive afterwards. */
static int drain(void **unused)
{
    (void)unused;
    return uv_run(uv_default_loop(), UV_RUN_DEFAULT);
}

static void assert_admits_owner_only(HANDLE object)
{
    PSECURITY_DESCRIPTOR descriptor;
    ACCESS_ALLOWED_ACE *entry;
    PSID owner;
    ACL *list;

    assert_true(nt_is_own_object(object));
    assert_int_equal(GetSecurityInfo(object, SE_KERNEL_OBJECT,
                                     OWNER_SECURITY_INFORMATION | DACL_SECURITY_INFORMATION, &owner,
                                     NULL, &list, NULL, &descriptor),
                     ERROR_SUCCESS);
    assert_non_null(list);
    assert_int_equal(list->AceCount, 1);
    assert_true(GetAce(list, 0, (void **)&entry));
    assert_int_equal(entry->Header.AceType, ACCESS_ALLOWED_ACE_TYPE);
    assert_true(EqualSid(&entry->SidStart, owner));
    LocalFree(descriptor);
}

static void a_crowd_of_clients_is_served_even_after_leaving(void **unused)
{
    char *address = nt_pipe_make_address(NULL);
    server state;
    nt_listener *listener = listen_on(address, &state);
    nt_conn *clients[CLIENTS];
    size_t dialled = 0;

    (void)unused;
    for (size_t i = 0; i < CLIENTS; i++)
        clients[i] = nt_conn_dial(uv_default_loop(), address, on_dialled, &dialled);
    run_until(&dialled, CLIENTS);
    assert_true(nt_conn_peer(clients[0]).same_user);
    for (size_t i = 0; i < CLIENTS; i++) {
        nt_conn_write(clients[i], "abc", 3);
        nt_conn_close(clients[i]);
    }
    run_until(&state.accepted, CLIENTS);
    assert_int_equal(nt_conn_peer(state.conns[0]).pid, uv_os_getpid());
    for (size_t i = 0; i < CLIENTS; i++) {
        nt_conn_read(state.conns[i], &state.received, 64, on_received, &state);
        run_until(&state.ended, i + 1);
        nt_conn_close(state.conns[i]);
    }
    assert_int_equal(state.received.length, 3 * CLIENTS);
    nt_listener_close(listener);
    nt_buf_free(&state.received);
    free(address);
}

static void a_pipe_is_private_and_has_one_listener(void **unused)
{
    char *address = nt_pipe_make_address(NULL);
    server state;
    nt_listener *listener = listen_on(address, &state), *second;
    uv_file client = nt_pipe_connect(address);

    (void)unused;
    assert_admits_owner_only(uv_get_osfhandle(client));
    assert_int_equal(
        nt_listen(uv_default_loop(), address, NT_ACCESS_OWNER, on_accepted, &state, &second),
        UV_EADDRINUSE);
    nt_listener_close(listener);
    assert_false(nt_pipe_has_listener(address));
    /* As when a recorder has died and a runtime still holds its end. */
    nt_listener_close(listen_on(address, &state));
    nt_file_close(client);
    assert_int_equal(nt_pipe_connect(address), UV_ENOENT);
    free(address);
}

static void a_dial_to_a_busy_pipe_can_be_dropped(void **unused)
{
    HANDLE pipe =
        CreateNamedPipeA("\\\\.\\pipe\\ntrace-test-busy", PIPE_ACCESS_DUPLEX, 0, 1, 0, 0, 0, NULL);
    uv_file holder = nt_pipe_connect("ntrace-test-busy");
    size_t dialled = 0;
    nt_conn *conn = nt_conn_dial(uv_default_loop(), "ntrace-test-busy", on_dialled, &dialled);

    assert_int_equal(nt_pipe_connect("ntrace-test-busy"), UV_EAGAIN);
    assert_true(nt_pipe_exists("ntrace-test-busy"));
    for (int turns = 0; turns < 3; turns++)
        uv_run(uv_default_loop(), UV_RUN_ONCE);
    nt_conn_close(conn);
    assert_int_equal(drain(unused), 0);
    assert_int_equal(dialled, 0);
    nt_file_close(holder);
    CloseHandle(pipe);
}

static void assert_made(char *made, const char *expected)
{
    assert_string_equal(made, expected);
    free(made);
}

static void addresses_lose_their_prefix(void **unused)
{
    (void)unused;
    assert_made(nt_pipe_normal_address("\\\\.\\PIPE\\port"), "port");
    assert_made(nt_pipe_normal_address("//./pipe/port"), "port");
    assert_made(nt_pipe_normal_address("port"), "port");
}

static void one_set_reaches_every_watch_of_a_private_event(void **unused)
{
    static const char *const names[][3] = {
        {"nt-test", "local\\nt-test", "Local\\nt-test"},
        {"Global\\nt-test", "GLOBAL\\nt-test", "Global\\nt-test"}};

    (void)unused;
    for (size_t i = 0; i < NT_COUNT(names); i++) {
        nt_event_watch *watches[2];
        size_t calls = 0;
        HANDLE event;

        for (size_t j = 0; j < 2; j++)
            assert_int_equal(
                nt_event_watch_start(uv_default_loop(), names[i][j], count, &calls, &watches[j]),
                0);
        event = OpenEventA(EVENT_ALL_ACCESS, FALSE, names[i][2]);
        assert_admits_owner_only(event);
        SetEvent(event);
        run_until(&calls, 2);
        nt_event_watch_free(watches[0]);
        nt_event_watch_free(watches[1]);
        /* The setter still holds it, which must not stop the next session. */
        nt_event_watch_start(uv_default_loop(), names[i][0], count, &calls, &watches[0]);
        assert_int_equal(WaitForSingleObject(event, 0), WAIT_TIMEOUT);
        nt_event_watch_free(watches[0]);
        CloseHandle(event);
    }
}

static void an_event_cannot_take_the_name_of_a_mutex(void **unused)
{
    HANDLE mutex = CreateMutexA(NULL, FALSE, "nt-test-mutex");
    nt_event_watch *watch;

    (void)unused;
    assert_int_equal(nt_event_watch_start(uv_default_loop(), "nt-test-mutex", count, NULL, &watch),
                     UV_EEXIST);
    CloseHandle(mutex);
}

static void a_lock_keeps_out_only_other_locks(void **unused)
{
    uv_file first = nt_file_open("locked", UV_FS_O_WRONLY | UV_FS_O_CREAT | UV_FS_O_TRUNC);
    uv_file second = nt_file_open("locked", UV_FS_O_RDWR);
    char byte;

    (void)unused;
    assert_int_equal(nt_file_lock(first, false), 0);
    assert_int_equal(nt_file_lock(second, false), UV_EBUSY);
    assert_int_equal(nt_file_write(second, "x", 1, 0), 0);
    assert_int_equal(nt_file_read(second, &byte, 1, 0), 1);
    assert_true(nt_file_has_writer("locked"));
    nt_file_close(first);
    assert_int_equal(nt_file_lock(second, true), 0);
    nt_file_close(second);
    assert_false(nt_file_has_writer("locked"));
}

static void close_soon(void *file)
{
    uv_sleep(50);
    nt_file_close(*(uv_file *)file);
}

static void a_replacement_outwaits_a_reader(void **unused)
{
    uv_file reader = nt_file_open("replaced", UV_FS_O_RDONLY | UV_FS_O_CREAT);
    uv_thread_t thread;

    (void)unused;
    assert_true(reader >= 0);
    uv_thread_create(&thread, close_soon, &reader);
    assert_int_equal(nt_file_replace("replaced", "new", 3), 0);
    uv_thread_join(&thread);
    assert_int_equal(nt_file_remove("replaced"), 0);
}

static void a_reader_that_stays_keeps_the_old_file(void **unused)
{
    nt_buf content = {0};
    uv_file reader;
    char old[4] = "";

    (void)unused;
    assert_int_equal(nt_file_replace("held", "old", 3), 0);
    reader = nt_file_open("held", UV_FS_O_RDONLY);
    assert_int_equal(nt_file_replace("held", "new", 3), 0);
    nt_file_read(reader, old, 3, 0);
    nt_file_close(reader);
    nt_file_load("held", 10, &content);
    assert_string_equal(old, "old");
    assert_string_equal(content.data, "new");
    nt_folder_make("folder");
    assert_int_equal(nt_file_rename("held", "folder"), UV_EISDIR);
    nt_buf_free(&content);
}

static void space_is_known_for_a_file_and_a_folder(void **unused)
{
    static const char *const paths[] = {"spaced", "spaced\\file"};

    (void)unused;
    nt_folder_make(paths[0]);
    nt_file_replace(paths[1], "", 0);
    for (size_t i = 0; i < NT_COUNT(paths); i++) {
        uint64_t available = 0, capacity = 0;

        assert_int_equal(nt_folder_space(paths[i], &available, &capacity), 0);
        assert_in_range(available, 1, capacity);
    }
}

static void long_paths_get_the_prefix(void **unused)
{
    char *part = memset(nt_alloc(151, 1), 'p', 150);
    char *drive = nt_format("C:/%s/./%s", part, part),
         *share = nt_format("\\\\s\\%s\\%s", part, part);
    char *long_drive = nt_format("\\\\?\\C:\\%s\\%s", part, part);
    char *long_share = nt_format("\\\\?\\UNC%s", share + 1);

    (void)unused;
    assert_made(nt_native_path("short/name"), "short/name");
    assert_made(nt_native_path(drive), long_drive);
    assert_made(nt_native_path(long_drive), long_drive);
    assert_made(nt_native_path(share), long_share);
    free(long_share);
    free(long_drive);
    free(share);
    free(drive);
    free(part);
}

static void a_private_folder_can_be_made_twice(void **unused)
{
    (void)unused;
    assert_int_equal(nt_folder_make_private("private\\\xc3\xa9"), 0);
    assert_int_equal(nt_folder_make_private("private\\\xc3\xa9"), 0);
    assert_int_equal(nt_file_replace("private\\\xc3\xa9\\file", "", 0), 0);
    assert_int_equal(nt_folder_make_private("private\\\xc3\xa9\\file"), UV_ENOTDIR);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(a_crowd_of_clients_is_served_even_after_leaving, drain),
        cmocka_unit_test_teardown(a_pipe_is_private_and_has_one_listener, drain),
        cmocka_unit_test(a_dial_to_a_busy_pipe_can_be_dropped),
        cmocka_unit_test(addresses_lose_their_prefix),
        cmocka_unit_test_teardown(one_set_reaches_every_watch_of_a_private_event, drain),
        cmocka_unit_test(an_event_cannot_take_the_name_of_a_mutex),
        cmocka_unit_test(a_lock_keeps_out_only_other_locks),
        cmocka_unit_test(a_replacement_outwaits_a_reader),
        cmocka_unit_test(a_reader_that_stays_keeps_the_old_file),
        cmocka_unit_test(space_is_known_for_a_file_and_a_folder),
        cmocka_unit_test(long_paths_get_the_prefix),
        cmocka_unit_test(a_private_folder_can_be_made_twice),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
