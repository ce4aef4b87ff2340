#include "ntrace/base/text.h"
#include "ntrace/nettrace/methods.h"
#include "ntrace/nettrace/own_events.h"
#include "unit.h"

enum {
    PRECOMPILED = 0,
    JITTED = 8,
    CORE = 1,
    APP = 2
};

static void add(nt_methods *methods, nt_event_kind kind, uint64_t time, nt_buf *payload)
{
    nt_event_type type = {kind, .pointer_size = 8};
    nt_event event = {&type, time, .payload = (const uint8_t *)payload->data,
                      .payload_size = (uint32_t)payload->length};

    nt_methods_add(methods, &event);
    nt_buf_free(payload);
}

static void add_names(nt_buf *payload, const char *name)
{
    nt_buf_add_as_utf16(payload, "Type");
    nt_buf_add_as_utf16(payload, name);
    nt_buf_add_as_utf16(payload, "void  ()");
}

/* A method's id is its one-letter name. */
static void add_body(nt_methods *methods, nt_event_kind kind, uint64_t time, const char *name,
                     uint64_t start, uint64_t module, uint32_t flags)
{
    nt_buf payload = {0};

    nt_buf_u64(&payload, (uint8_t)*name);
    nt_buf_u64(&payload, module);
    nt_buf_u64(&payload, start);
    nt_buf_u32(&payload, 0x100);
    nt_buf_u32(&payload, 0);
    nt_buf_u32(&payload, flags);
    add_names(&payload, name);
    add(methods, kind, time, &payload);
}

static void add_entry(nt_methods *methods, uint64_t time, const char *name, uint64_t start)
{
    nt_buf payload = {0};

    nt_buf_u64(&payload, (uint8_t)*name);
    add_names(&payload, name);
    nt_buf_u64(&payload, start);
    add(methods, NT_EVENT_METHOD_ENTRY, time, &payload);
}

static void add_module(nt_methods *methods, uint64_t time, uint64_t id, const char *path)
{
    nt_buf payload = {0};

    nt_buf_u64(&payload, id);
    nt_buf_u64(&payload, 0);
    nt_buf_u64(&payload, 0);
    nt_buf_add_as_utf16(&payload, path);
    add(methods, NT_EVENT_MODULE, time, &payload);
}

/* "Module!Name", or "" for none. */
static void assert_owner(const nt_methods *methods, uint64_t address, uint64_t time,
                         const char *expected)
{
    const nt_method *method = nt_methods_find(methods, address, time);
    char *found = method ? nt_format("%s!%s", method->module, method->name) : nt_strdup("");

    assert_string_equal(found, expected);
    free(found);
}

static void a_reused_address_belongs_to_whoever_had_it_then(void **state)
{
    nt_methods *methods = nt_methods_new();

    (void)state;
    add_body(methods, NT_EVENT_METHOD_RUNDOWN, 99, "D", 0x1000, 0, JITTED);
    add_body(methods, NT_EVENT_METHOD_RUNDOWN, 5, "A", 0x1000, 0, JITTED); /* a checkpoint */
    add_body(methods, NT_EVENT_METHOD_UNLOAD, 30, "B", 0x1000, 0, JITTED);
    add_body(methods, NT_EVENT_METHOD_UNLOAD, 10, "A", 0x1000, 0, JITTED);
    add_body(methods, NT_EVENT_METHOD_LOAD, 20, "B", 0x1000, 0, JITTED);
    add_body(methods, NT_EVENT_METHOD_LOAD, 40, "C", 0x0F80, 0, JITTED);
    add_body(methods, NT_EVENT_METHOD_UNLOAD, 50, "C", 0x0F80, 0, JITTED);
    add_body(methods, NT_EVENT_METHOD_LOAD, 60, "D", 0x1000, 0, JITTED);
    add_body(methods, NT_EVENT_METHOD_LOAD, 70, "D", 0x2000, 0, JITTED); /* its next tier */
    nt_methods_index(methods);
    assert_owner(methods, 0x1010, 7, "!A");
    assert_owner(methods, 0x1010, 25, "!B");
    assert_owner(methods, 0x1010, 45, "!C");
    assert_owner(methods, 0x1010, 59, "!D");
    assert_owner(methods, 0x10FF, 80, "!D");
    assert_owner(methods, 0x2000, 80, "!D");
    assert_owner(methods, 0x1100, 80, "");
    assert_owner(methods, 0x0F90, 80, "");
    assert_true(nt_methods_vary(methods, 0x1010));
    assert_false(nt_methods_vary(methods, 0x2010));
    nt_methods_free(methods);
}

static void an_entry_point_reaches_to_the_next_but_not_far(void **state)
{
    nt_methods *methods = nt_methods_new();

    (void)state;
    add_entry(methods, 1, "A", 0x10000);
    add_entry(methods, 1, "B", 0x10040);
    add_entry(methods, 1, "C", 0x30000);
    add_entry(methods, 1, "Z", 0);
    add_body(methods, NT_EVENT_METHOD_RUNDOWN, 9, "C", 0x30000, 0, PRECOMPILED);
    nt_methods_index(methods);
    assert_owner(methods, 0x1003F, 5, "!A");
    assert_owner(methods, 0x12000, 5, "!B");
    assert_owner(methods, 0x18000, 5, "");
    assert_owner(methods, 0x300FF, 5, "!C");
    assert_owner(methods, 0x30100, 5, "");
    assert_owner(methods, 1, 5, "");
    nt_methods_free(methods);
}

static void an_entry_point_gets_a_module_only_on_evidence(void **state)
{
    nt_methods *methods = nt_methods_new();

    (void)state;
    add_module(methods, 1, CORE, "C:\\dotnet\\System.Private.CoreLib.dll");
    add_entry(methods, 2, "A", 0x10000);
    add_module(methods, 3, APP, "/app/My.App.dll");
    add_entry(methods, 4, "B", 0x10100);
    add_entry(methods, 4, "C", 0x10200);
    add_entry(methods, 4, "D", 0x10300);
    add_entry(methods, 4, "E", 0x50000);
    add_body(methods, NT_EVENT_METHOD_LOAD, 5, "C", 0x90000, CORE, JITTED);
    add_body(methods, NT_EVENT_METHOD_LOAD, 5, "E", 0x91000, APP, JITTED);
    nt_methods_index(methods);
    assert_owner(methods, 0x10000, 9, "System.Private.CoreLib!A");
    assert_owner(methods, 0x10100, 9, "System.Private.CoreLib!B");
    assert_owner(methods, 0x10200, 9, "System.Private.CoreLib!C");
    assert_owner(methods, 0x10300, 9, "!D");
    assert_owner(methods, 0x50000, 9, "My.App!E");
    nt_methods_free(methods);
}

static void add_native(nt_methods *methods, uint64_t time, nt_native_symbol symbol,
                       const char *name)
{
    nt_buf payload = {0};

    symbol.name = name;
    symbol.module = symbol.is_kernel ? "kernel" : "libz.so";
    nt_buf_add_own_event(&payload,
                         &(nt_own_event){NT_EVENT_NATIVE_SYMBOL, .native_symbol = symbol});
    add(methods, NT_EVENT_NATIVE_SYMBOL, time, &payload);
}

static void a_native_function_has_its_address_until_it_is_unloaded(void **state)
{
    nt_methods *methods = nt_methods_new();

    (void)state;
    add_native(methods, 10, (nt_native_symbol){0x10000, 0x80}, "deflate");
    add_native(methods, 20, (nt_native_symbol){0x10000, 0x80, .is_unloaded = true}, "deflate");
    add_native(methods, 10, (nt_native_symbol){0xFFFF800000000010, 16, true}, "schedule");
    add_module(methods, 1, APP, "/app/My.App.dll");
    add_body(methods, NT_EVENT_METHOD_RUNDOWN, 99, "A", 0x10000, APP, JITTED);
    nt_methods_index(methods);
    assert_owner(methods, 0x10000, 15, "libz.so!deflate");
    assert_owner(methods, 0x10000, 25, "My.App!A");
    assert_owner(methods, 0xFFFF800000000010, 15, "kernel!schedule");
    assert_int_equal(nt_methods_find(methods, 0xFFFF800000000010, 15)->kind, NT_CODE_KERNEL);
    nt_methods_free(methods);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_reused_address_belongs_to_whoever_had_it_then),
        cmocka_unit_test(an_entry_point_reaches_to_the_next_but_not_far),
        cmocka_unit_test(an_entry_point_gets_a_module_only_on_evidence),
        cmocka_unit_test(a_native_function_has_its_address_until_it_is_unloaded),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
