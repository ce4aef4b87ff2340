#include "ntrace/ipc/discover.h"
#include "ntrace/ipc/wire.h"
#include "unit.h"

static const uint32_t ids[] = {143};
static const nt_provider provider = {"A", 0x18, 5, "k", ids, 1};
static const nt_session_spec spec = {&provider, 1, 256, NT_USUAL_RUNDOWN};

/* `expected` is what follows the magic, in hexadecimal, with spaces for the reader. */
static void assert_encodes(const nt_ask *ask, int version, const char *expected)
{
    nt_buf message = {0}, actual = {0}, wanted = {0};
    nt_error error;

    assert_int_equal(nt_wire_encode(ask, version, &message, &error), 0);
    assert_string_equal(message.data, "DOTNET_IPC_V1");
    for (size_t i = 14; i < message.length; i++)
        nt_buf_printf(&actual, "%02x", (unsigned char)message.data[i]);
    for (; *expected; expected++)
        if (*expected != ' ')
            nt_buf_putc(&wanted, *expected);
    assert_string_equal(actual.data, wanted.data);
    nt_buf_free(&message);
    nt_buf_free(&actual);
    nt_buf_free(&wanted);
}

#define SIZES "00010000 01000000 "
#define PROVIDER "01000000 1800000000000000 05000000 02000000 41000000 02000000 6b000000 "
#define FILTER "01 01000000 8f000000 "

static void each_version_of_collect(void **state)
{
    nt_session_spec lean = {&provider, 1, 256, NT_KEYWORD_GC, true, true};
    nt_ask ask = {NT_ASK_COLLECT, &spec};

    (void)state;
    assert_encodes(&ask, 1, "3c00 0202 0000" SIZES PROVIDER);
    assert_encodes(&ask, 2, "3d00 0203 0000" SIZES "01" PROVIDER);
    assert_encodes(&ask, 3, "3e00 0204 0000" SIZES "01 01" PROVIDER);
    assert_encodes(&ask, 4, "4500 0205 0000" SIZES "3901028000000000 01" PROVIDER);
    assert_encodes(&ask, 5, "5200 0206 0000 00000000" SIZES "3901028000000000 01" PROVIDER FILTER);
    assert_int_equal(nt_wire_newest(&ask), 5);
    ask.spec = &lean;
    assert_encodes(&ask, 3, "3e00 0204 0000" SIZES "00 00" PROVIDER);
    assert_encodes(
        &ask, 6, "5600 0207 0000 00000000" SIZES "0100000000000000 00" PROVIDER FILTER "01000000");
    assert_int_equal(nt_wire_oldest(&ask), 6);
}

static void the_other_commands(void **state)
{
    (void)state;
    assert_encodes(&(nt_ask){NT_ASK_STOP, NULL, 0x1122334455667788}, 1,
                   "1c00 0201 0000 8877665544332211");
    assert_encodes(&(nt_ask){NT_ASK_RESUME}, 1, "1400 0401 0000");
    assert_encodes(&(nt_ask){NT_ASK_PROCESS_INFO}, 1, "1400 0400 0000");
    assert_encodes(&(nt_ask){NT_ASK_PROCESS_INFO}, 2, "1400 0404 0000");
    assert_encodes(&(nt_ask){NT_ASK_PERF_MAP}, 1, "1800 0405 0000 03000000");
}

static void what_would_crash_a_runtime_is_never_encoded(void **state)
{
    nt_session_spec empty = {&provider, 1, 0};
    nt_buf message = {0};
    nt_error error;

    (void)state;
    assert_int_equal(nt_wire_encode(&(nt_ask){NT_ASK_COLLECT, &empty}, 2, &message, &error), -1);
    assert_int_equal(message.length, 0);
}

#define BYTES(literal) (&(nt_buf){(char *)(literal), sizeof(literal) - 1, 0})

static void replies(void **state)
{
    nt_buf *refusal = BYTES("DOTNET_IPC_V1\0\x18\0\xff\xff\0\0\x85\x13\x13\x80");
    nt_cursor payload;
    uint32_t code;

    (void)state;
    assert_int_equal(nt_wire_reply_length(refusal), 24);
    assert_false(nt_wire_read_reply(refusal, &payload, &code));
    assert_int_equal(code, NT_UNKNOWN_COMMAND);
    assert_true(nt_wire_read_reply(BYTES("DOTNET_IPC_V1\0\x15\0\xff\0\0\0\x2a"), &payload, &code));
    assert_int_equal(nt_take_u8(&payload), 42);
    assert_int_equal(nt_wire_reply_length(BYTES("DOTNET_IPC_V2\0\x18\0\xff\0\0\0")), 0);
    assert_int_equal(nt_wire_reply_length(BYTES("DOTNET_IPC_V1\0\x13\0\xff\0\0\0")), 0);
    assert_int_equal(nt_wire_reply_length(BYTES("DOTNET_IPC_V1\0\x18\0\x02\0\0\0")), 0);
}

static void advertisements(void **state)
{
    nt_advertisement advertisement;

    (void)state;
    assert_true(nt_wire_read_advertisement(
        BYTES("ADVR_V1\0sixteen bytes ok\x39\x30\0\0\0\0\0\0\0\0"), &advertisement));
    assert_int_equal(advertisement.pid, 12345);
    assert_memory_equal(advertisement.cookie, "sixteen bytes ok", 16);
    assert_false(nt_wire_read_advertisement(BYTES("ADVR_V1\0short"), &advertisement));
    assert_false(nt_wire_read_advertisement(BYTES("GET / HTTP/1.1\r\nHost: localhost\r\n\r\n"),
                                            &advertisement));
}

static void process_information_cut_anywhere(void **state)
{
    static const char *const texts[] = {"dotnet /a/App.dll", "Linux", "x64", "../Entry"};
    nt_buf bytes = {0};
    size_t needed = 0;

    (void)state;
    nt_buf_u64(&bytes, 7);
    nt_buf_puts(&bytes, "sixteen bytes ok");
    for (size_t i = 0; i < NT_COUNT(texts); i++) {
        needed = bytes.length;
        nt_buf_u32(&bytes, (uint32_t)strlen(texts[i]) + 1);
        nt_buf_add_as_utf16(&bytes, texts[i]);
    }
    for (size_t length = 0; length <= bytes.length; length++) {
        nt_runtime_info info = {0};
        nt_identity identity;

        assert_int_equal(nt_wire_read_info(nt_cursor_over(bytes.data, length), &info),
                         length >= needed);
        nt_identify_runtime(&info, &identity);
        if (length >= needed)
            assert_string_equal(identity.name, length == bytes.length ? ".._Entry" : "App");
        nt_identity_free(&identity);
        nt_runtime_info_free(&info);
    }
    nt_buf_free(&bytes);
}

static void the_entry_assembly_from_a_command_line(void **state)
{
    static const char *const cases[][2] = {
        {"/usr/bin/dotnet bin/My.App.dll other.dll", "My.App"},
        {"dotnet exec --runtimeconfig x.json --depsfile y.json testhost.dll", "testhost"},
        {"C:\\dotnet\\DOTNET.EXE C:\\sdk\\MSBuild.DLL /nodemode:1", "MSBuild"},
        {"dotnet test Tests.dll", "dotnet-test"},
        {"./Service --plugin x.dll", "Service"},
        {"dotnet", "dotnet"},
        {"", "trace"},
    };

    (void)state;
    for (size_t i = 0; i < NT_COUNT(cases); i++) {
        nt_strings arguments = {0};
        char *name;

        nt_strings_split(&arguments, cases[i][0], ' ');
        name = nt_entry_name(&arguments);
        assert_string_equal(name, cases[i][1]);
        free(name);
        nt_strings_free(&arguments);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_version_of_collect),
        cmocka_unit_test(the_other_commands),
        cmocka_unit_test(what_would_crash_a_runtime_is_never_encoded),
        cmocka_unit_test(replies),
        cmocka_unit_test(advertisements),
        cmocka_unit_test(process_information_cut_anywhere),
        cmocka_unit_test(the_entry_assembly_from_a_command_line),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
