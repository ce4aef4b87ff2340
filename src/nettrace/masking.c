#include "masking.h"

#include <string.h>

#include "ntrace/nettrace/notes.h"
#include "ntrace/nettrace/own_events.h"

enum {
    MOST_NAME_BYTES = 16 << 20,
    MOST_ARGUMENTS = 1000,
    LONGEST_NAME = 4096 /* bytes */
};

static const struct nt_exposure {
    const char *provider; /* all its events; or else those of this kind */
    const char *field;    /* of an event of ours, instead of `offset` and `skipped` */
    nt_event_kind kind;
    unsigned offset;  /* bytes before the first text */
    unsigned skipped; /* texts before the one to mask */
    bool takes_rest;  /* not one text, but all that follow */
    bool names_test;
} exposures[] = {
    {.kind = NT_EVENT_PROCESS_INFO},
    {.kind = NT_EVENT_RUNTIME_INFO, .offset = 25},
    {.kind = NT_EVENT_PROCESS, .field = "CommandLine"},
    {.kind = NT_EVENT_EXCEPTION, .skipped = 1},
    {.provider = NT_XUNIT_PROVIDER, .names_test = true},
    {.provider = NT_DIAGNOSTIC_PROVIDER, .takes_rest = true},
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
static uint64_t number_of(nt_masker *masker, const void *before, const void *after, size_t size)
{
    uint64_t *number;

    if (masker->bytes > MOST_NAME_BYTES &&
        nt_pool_find(&masker->names, before, size) == NT_NOT_INTERNED)
        return 1;
    number = nt_map_at(&masker->numbers, nt_intern(&masker->names, before, size));
    if (!*number) {
        *number = ++*nt_map_at(&masker->counts, nt_intern(&masker->names, after, size));
        masker->bytes += 2 * size + 64;
    }
    return *number;
}

static void learn_arguments(nt_masker *masker, const uint8_t *name, size_t count)
{
    if (masker->arguments.values.count >= MOST_ARGUMENTS)
        nt_secrets_free(&masker->arguments);
    nt_secrets_add_utf16(&masker->arguments, name, count);
}

/*
 * Cases of a theory may differ only in a secret, and their starts and ends are paired by name. So
 * the second becomes Logs(password: "****2"), which says nothing of the secret.
 */
static void mask_test(uint8_t *name, size_t count, const nt_secrets *secrets, nt_masker *masker)
{
    uint8_t before[LONGEST_NAME];
    size_t size = NT_MIN(2 * count, sizeof(before)), end;
    uint64_t number;

    memcpy(before, name, size);
    end = nt_mask_utf16(secrets, name, count);
    if (!end)
        return;
    learn_arguments(masker, before, size / 2);
    number = number_of(masker, before, name, size);
    if (number == 1)
        return;
    for (; number && end && name[2 * end - 2] == '*'; number /= 10)
        name[2 * --end] = (uint8_t)('0' + number % 10);
}

static bool is_digit_unit(const uint8_t *unit)
{
    return nt_is_digit(unit[0]) && !unit[1];
}

static bool is_same_but_for_digits(const uint8_t *a, const uint8_t *b, size_t count)
{
    for (; count; count--, a += 2, b += 2)
        if (memcmp(a, b, 2) != 0 && !(is_digit_unit(a) && is_digit_unit(b)))
            return false;
    return true;
}

/* Messages tend to repeat with other numbers. Only a known value can tell one digit from another.
 */
static void mask_text(uint8_t *text, size_t count, const nt_secrets *secrets, nt_masker *masker)
{
    nt_buf *innocent = &masker->innocent;
    const uint8_t *last = (const uint8_t *)nt_buf_text(innocent);

    if (innocent->length == 2 * count &&
        (memcmp(last, text, 2 * count) == 0 ||
         (!secrets->values.count && is_same_but_for_digits(last, text, count))))
        return;
    if (nt_mask_utf16(secrets, text, count))
        return;
    nt_buf_resize(innocent, 0);
    nt_buf_add(innocent, text, 2 * count);
}

void nt_mask_event(const nt_event *event, const nt_secrets *secrets, nt_masker *masker)
{
    const struct nt_exposure *exposure = event->type->exposure;
    nt_cursor payload =
        exposure->field ? nt_own_field(event, exposure->field) : nt_payload_of(event);
    uint8_t *text;
    size_t count;

    /* The recorder scrubs these, and a mask over one of two quotes would mislead it. */
    if (event->type->kind == NT_EVENT_DIAGNOSTIC && nt_is_note(event))
        return;
    nt_take(&payload, exposure->offset);
    for (unsigned i = 0; i < exposure->skipped; i++)
        nt_take_utf16(&payload);
    if (payload.failed)
        return;
    text = (uint8_t *)payload.at;
    count = exposure->takes_rest ? nt_cursor_left(&payload) / 2 : nt_take_utf16(&payload).count;
    if (exposure->names_test) {
        mask_test(text, count, secrets, masker);
        return;
    }
    mask_text(text, count, secrets, masker);
    if (masker->arguments.values.count)
        nt_mask_utf16(&masker->arguments, text, count);
}

void nt_masker_free(nt_masker *masker)
{
    nt_buf_free(&masker->innocent);
    nt_secrets_free(&masker->arguments);
    nt_pool_free(&masker->names);
    nt_map_free(&masker->numbers);
    nt_map_free(&masker->counts);
}
