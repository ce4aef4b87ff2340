#include "ntrace/base/sha256.h"

#include "ntrace/base/buf.h"
#include "unit.h"

/* The padding takes a second block from 56 bytes on. */
static void runs_of_a_letter_hash_as_with_sha256sum(void **state)
{
    static const struct {
        size_t length;
        const char *digest;
    } cases[] = {
        {0, "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"},
        {55, "9f4390f8d30c2dd92ec9f095b65e2b9ae9b0a925a5258e241c9f1e910f734318"},
        {56, "b35439a4ac6f0948b6d6f9e3c6af0f5f590ce20f1bde7090ef7970686ec6738a"},
        {64, "ffe054fe7ae0cb6dc65c3af9b61d5209f439851db43d0ba5997337df154668eb"},
        {200, "c2a908d98f5df987ade41b5fce213067efbcc21ef2240212a41e54b5e7c28ae5"},
    };
    char letters[200];

    (void)state;
    memset(letters, 'a', sizeof(letters));
    for (size_t i = 0; i < NT_COUNT(cases); i++) {
        uint8_t digest[NT_SHA256_SIZE];
        nt_buf text = {0};

        nt_sha256(letters, cases[i].length, digest);
        for (size_t byte = 0; byte < sizeof(digest); byte++)
            nt_buf_printf(&text, "%02x", digest[byte]);
        assert_string_equal(text.data, cases[i].digest);
        nt_buf_free(&text);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(runs_of_a_letter_hash_as_with_sha256sum)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
