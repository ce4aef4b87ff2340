/* Any text as a variable, as a command line, and as what is to be masked. */
#include <string.h>

#include "fuzz.h"
#include "ntrace/base/secrets.h"

#define PLANTED "pl4nted-v4lue"

/* Only stars are written, and never over the NUL that ends a text. */
static void mask_units(const nt_secrets *secrets, const void *before, size_t count)
{
    uint8_t *after = memcpy(nt_alloc(count + !count, 2), before, 2 * count);
    size_t end = nt_mask_utf16(secrets, after, count);

    REQUIRE(end <= count);
    for (size_t i = 0; i < count; i++) {
        const uint8_t *unit = (const uint8_t *)before + 2 * i;

        if (memcmp(unit, after + 2 * i, 2) != 0)
            REQUIRE(i < end && (unit[0] || unit[1]) && memcmp(after + 2 * i, "*", 2) == 0);
    }
    free(after);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = nt_strndup((const char *)data, size);
    char *around = nt_format("%s" PLANTED "%s", text, text), *masked;
    nt_strings arguments = {0};
    nt_secrets secrets = {0};
    nt_buf units = {0};

    nt_strings_split(&arguments, text, '\n');
    nt_secrets_add_command(&secrets, &arguments);
    nt_secrets_add_variable(&secrets, text);
    nt_secrets_add_variable(&secrets, "TOKEN=" PLANTED);
    nt_buf_add_as_utf16(&units, text);
    mask_units(&secrets, units.data, units.length / 2);
    mask_units(&secrets, data, size / 2);
    masked = nt_masked(&secrets, around);
    REQUIRE(!strstr(masked, PLANTED));
    free(masked);
    free(around);
    free(text);
    nt_buf_free(&units);
    nt_strings_free(&arguments);
    nt_secrets_free(&secrets);
    return 0;
}
