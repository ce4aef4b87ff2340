#include "masking.h"

#include <string.h>

#include "ntrace/nettrace/payload.h"

enum {
    MOST_NAME_BYTES = 16 << 20,
    LONGEST_NAME = 4096 /* bytes */
};

static const struct nt_exposure {
    nt_event_kind kind;
    const char *provider; /* all its events, in place of a kind */
    unsigned offset;      /* bytes before the first text */
    unsigned skipped;     /* texts before the one to mask */
    bool takes_rest;      /* not one text, but all that follow */
    bool names_test;
} exposures[] = {
    {NT_EVENT_PROCESS_INFO},
    {NT_EVENT_RUNTIME_INFO, .offset = 25},
    {NT_EVENT_PROCESS, .offset = 76, .skipped = 1},
    {NT_EVENT_EXCEPTION, .skipped = 1},
    {.provider = "xUnit.TestEventSource", .names_test = true},
    {.provider = "Microsoft-Diagnostics-DiagnosticSource", .takes_rest = true},
};

const struct nt_exposure *nt_exposure_of(const nt_event_type *type)
{
    for (size_t i = 0; i < NT_COUNT(exposures); i++)
        if (exposures[i].provider ? nt_same_word(type->provider, exposures[i].provider)
                                  : type->kind == exposures[i].kind)
            return &exposures[i];
    return NULL;
}

/* From 1, in the order in which they first came. */
static uint64_t number_of(nt_masked_tests *tests, const void *before, const void *after,
                          size_t size)
{
    uint64_t *number;

    if (tests->bytes > MOST_NAME_BYTES &&
        nt_pool_find(&tests->names, before, size) == NT_NOT_INTERNED)
        return 1;
    number = nt_map_at(&tests->numbers, nt_intern(&tests->names, before, size));
    if (!*number) {
        *number = ++*nt_map_at(&tests->counts, nt_intern(&tests->names, after, size));
        tests->bytes += 2 * size + 64;
    }
    return *number;
}

/*
 * Cases of a theory may differ only in a secret, and their starts and ends are paired by name. So
 * the second becomes Logs(password: "****2"), which says nothing of the secret.
 */
static void mask_test(uint8_t *name, size_t count, const nt_secrets *secrets,
                      nt_masked_tests *tests)
{
    uint8_t before[LONGEST_NAME];
    size_t size = NT_MIN(2 * count, sizeof(before)), end;
    uint64_t number;

    memcpy(before, name, size);
    end = nt_mask_utf16(secrets, name, count);
    number = end ? number_of(tests, before, name, size) : 1;
    if (number == 1)
        return;
    for (; number && end && name[2 * end - 2] == '*'; number /= 10)
        name[2 * --end] = (uint8_t)('0' + number % 10);
}

void nt_mask_event(const nt_event *event, const nt_secrets *secrets, nt_masked_tests *tests)
{
    const struct nt_exposure *exposure = event->type->exposure;
    nt_cursor payload = nt_payload_of(event);
    uint8_t *text;
    size_t count;

    nt_take(&payload, exposure->offset);
    for (unsigned i = 0; i < exposure->skipped; i++)
        nt_take_utf16(&payload);
    if (payload.failed)
        return;
    text = (uint8_t *)payload.at;
    count = exposure->takes_rest ? nt_cursor_left(&payload) / 2 : nt_take_utf16(&payload).count;
    if (exposure->names_test)
        mask_test(text, count, secrets, tests);
    else
        nt_mask_utf16(secrets, text, count);
}

void nt_masked_tests_free(nt_masked_tests *tests)
{
    nt_pool_free(&tests->names);
    nt_map_free(&tests->numbers);
    nt_map_free(&tests->counts);
}
