#include "ntrace/nettrace/mark.h"

#include "ntrace/base/text.h"
#include "ntrace/nettrace/writer.h"

enum {
    MARK_TYPE_ID = 1 << 24 /* far above any that the runtime will define later */
};

/* It is not marked as sorted, since older events of other threads may still follow. */
static void write_mark(nt_writer *writer, uint32_t number, const nt_buf *payload,
                       uint64_t timestamp)
{
    nt_record record = {{.timestamp = timestamp,
                         .thread = NT_OWN_THREAD,
                         .capture_thread = NT_OWN_THREAD,
                         .payload = (const uint8_t *)payload->data,
                         .payload_size = (uint32_t)payload->length},
                        .type_id = MARK_TYPE_ID,
                        .sequence = number};

    if (number == 1)
        nt_write_type(writer, MARK_TYPE_ID, nt_known_event_by_id(NT_OWN_PROVIDER, NT_MARK_ID), 0);
    nt_write_event(writer, &record);
    nt_writer_flush(writer);
    nt_writer_free(writer);
}

void nt_write_mark(nt_marker *marker, nt_buf *out, uint64_t offset, const char *label,
                   uint64_t timestamp)
{
    size_t before = out->length;
    nt_buf payload = {0};

    marker->count++;
    nt_buf_add_as_utf16(&payload, label);
    /* Readers ignore what follows a payload's last field, so that is where to pad. */
    do {
        nt_writer writer = {out, offset, 4};

        nt_buf_resize(out, before);
        write_mark(&writer, marker->count, &payload, timestamp);
        nt_buf_u8(&payload, 0);
    } while ((out->length - before) % 4);
    nt_buf_free(&payload);
}
