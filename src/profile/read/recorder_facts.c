#include "recorder_facts.h"

#include <string.h>

#include "ntrace/nettrace/payload.h"

static void set_text(char **field, nt_utf16 units)
{
    nt_buf text = {0};

    nt_utf16_text(units, &text);
    free(*field);
    *field = nt_buf_detach(&text);
}

void nt_recorder_facts_add(nt_analysis *analysis, const nt_event *event)
{
    nt_cursor payload = nt_payload_of(event);
    nt_event_kind kind = event->type->kind;

    if (kind == NT_EVENT_SEAL && nt_seal_reason(event).count) {
        set_text(&analysis->seal_reason, nt_seal_reason(event));
    } else if (kind == NT_EVENT_RECORDING) {
        set_text(&analysis->recorded, nt_take_utf16(&payload));
    } else if (kind == NT_EVENT_AOT_PROGRAM) {
        nt_take(&payload, 16); /* where its code is */
        set_text(&analysis->aot_program, nt_take_utf16(&payload));
    } else if (kind == NT_EVENT_TRIGGER) {
        analysis->trigger.from = nt_take_u64(&payload);
        analysis->trigger.fired = nt_take_u64(&payload);
        set_text(&analysis->trigger.condition, nt_take_utf16(&payload));
        set_text(&analysis->trigger.what, nt_take_utf16(&payload));
    }
}

bool nt_was_not_recording(const nt_analysis *analysis, const char *name)
{
    nt_strings names = {0};
    bool is_absent = analysis->recorded != NULL;

    nt_strings_split(&names, is_absent ? analysis->recorded : "", ',');
    for (size_t i = 0; i < names.count; i++)
        is_absent &= strcmp(names.items[i], name) != 0;
    nt_strings_free(&names);
    return is_absent;
}

bool nt_was_recording(const nt_analysis *analysis, const char *name)
{
    return analysis->recorded && !nt_was_not_recording(analysis, name);
}
