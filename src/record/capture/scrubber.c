#include "scrubber.h"

#include <string.h>

#include "ntrace/nettrace/notes.h"

nt_scrubber nt_scrubber_for(const nt_providers *providers)
{
    const nt_provider *provider = nt_providers_find(providers, NT_DIAGNOSTIC_PROVIDER);
    const char *filter = provider && provider->arguments ? provider->arguments : "";
    bool has_calls = strstr(filter, NT_CALL_NOTES) != NULL;
    size_t ours = strlen(NT_DIAGNOSTIC_FILTER(NT_REQUEST_NOTES)) +
                  (has_calls ? strlen("\r\n" NT_CALL_NOTES) : 0);

    return (nt_scrubber){.has_notes = strstr(filter, NT_REQUEST_NOTES) != NULL,
                         .has_calls = has_calls,
                         .passes_others = strlen(filter) > ours};
}

bool nt_scrubber_admit(nt_scrubber *scrubber, nt_event *event, uint64_t queued)
{
    nt_buf *payload = &scrubber->payload;

    if (event->type->kind != NT_EVENT_DIAGNOSTIC) {
        if (!scrubber->has_calls || !nt_scrub_values(event, payload))
            return true;
    } else if (!nt_is_note(event)) {
        return scrubber->passes_others;
    } else if (queued) {
        nt_write_queue_note(queued, payload);
    } else {
        nt_scrub_note(event, payload);
    }
    event->payload = (const uint8_t *)nt_buf_text(payload);
    event->payload_size = (uint32_t)payload->length;
    return payload->length > 0;
}

void nt_scrubber_free(nt_scrubber *scrubber)
{
    nt_buf_free(&scrubber->payload);
}
