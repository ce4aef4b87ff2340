/* Any bytes as a trace: read from a file with names and payloads, and as a stream to be split. */
#include <string.h>

#include "fuzz.h"
#include "ntrace/nettrace/methods.h"
#include "ntrace/nettrace/name_coverage.h"
#include "ntrace/nettrace/notes.h"
#include "ntrace/nettrace/payload.h"
#include "ntrace/nettrace/splitter.h"

typedef struct {
    nt_methods *methods;
    nt_buf text;
    int depth;
} inspector;

static void on_value(void *context, const nt_value *value)
{
    inspector *self = context;

    self->depth += value->kind == NT_VALUE_STRUCT || value->kind == NT_VALUE_ARRAY;
    self->depth -= value->kind == NT_VALUE_STRUCT_END || value->kind == NT_VALUE_ARRAY_END;
    REQUIRE(self->depth >= 0 && self->depth <= NT_MAX_NESTING + 1);
    nt_buf_resize(&self->text, 0);
    nt_buf_add_value(&self->text, value);
}

static void on_event(void *context, const nt_event *event)
{
    inspector *self = context;

    nt_payload_walk(event, on_value, self);
    REQUIRE(self->depth == 0);
    nt_methods_add(self->methods, event);
    nt_utf16_text(nt_read_exception(event).message, &self->text);
    nt_utf16_text(nt_read_allocation(event).type, &self->text);
    nt_utf16_text(nt_read_runtime_event(event).path, &self->text);
    nt_contention_ns(event);
    free(nt_request_name(event));
    REQUIRE(strlen(nt_read_request_note(event, NULL).remote_address) <
            sizeof((nt_request_note){0}.remote_address));
}

static void look_up_all(nt_methods *methods)
{
    const nt_method *all;
    size_t count;

    nt_methods_index(methods);
    all = nt_methods_all(methods, &count);
    for (size_t i = 0; i < count; i++) {
        const nt_method *found = nt_methods_find(methods, all[i].start, all[i].loaded);

        REQUIRE(all[i].module && all[i].type && all[i].name && all[i].signature);
        REQUIRE(!found || all[i].start - found->start < found->size);
        nt_methods_vary(methods, all[i].start);
    }
}

/* Names are measured strictly, so a flawed event that others read on past is damage there. */
static uint64_t count_strictly(const char *path)
{
    nt_read_options options = {{.keep_stacks = true, .strict = true}};
    nt_reading reading;
    nt_error error;
    uint64_t events;

    REQUIRE(nt_read_trace(path, &options, &reading, &error) == 0);
    events = reading.tally.events;
    nt_reading_free(&reading);
    return events;
}

static void read_file(const uint8_t *data, size_t size)
{
    inspector self = {nt_methods_new()};
    nt_read_options options = {{.event = on_event, .context = &self, .keep_stacks = true}};
    char *path = fuzz_file("", data, size);
    nt_reading reading;
    nt_name_coverage coverage;
    nt_error error;

    if (nt_read_trace(path, &options, &reading, &error) == 0) {
        look_up_all(self.methods);
        REQUIRE(nt_measure_name_coverage(path, NULL, &coverage, &error) == 0);
        REQUIRE(coverage.reading.tally.events == count_strictly(path));
        REQUIRE(coverage.reading.tally.damaged_bytes ||
                coverage.reading.tally.events == reading.tally.events);
        REQUIRE(coverage.named_frames <= coverage.frames);
    }
    nt_reading_free(&reading);
    nt_methods_free(self.methods);
    nt_buf_free(&self.text);
    fuzz_discard(path);
}

static void split_stream(const uint8_t *input, size_t size)
{
    uint8_t *copy = memcpy(nt_alloc(size + !size, 1), input, size), *data = copy;
    nt_buf out = {0};
    nt_splitter *splitter = nt_splitter_new(&out);
    nt_decoder *decoder = nt_decoder_new(&(nt_consumer){
        nt_splitter_event, nt_splitter_lost, nt_splitter_sequence_point, splitter, true});
    const nt_tally *tally = nt_decoder_tally(decoder);
    nt_decoder *file = nt_decoder_new(NULL);
    uint64_t events = 0;
    nt_block block, written;
    nt_error error;

    while (tally->header.version < 6 &&
           nt_decode(decoder, data, size, &block, &error) == NT_DECODED) {
        data += block.size;
        size -= block.size;
        nt_splitter_flush(splitter);
        while (out.length && nt_decode(file, out.data, out.length, &written, &error) == NT_DECODED)
            nt_buf_consume(&out, written.size);
        REQUIRE(!out.length && events + nt_decoder_tally(file)->events == tally->events);
        if (block.kind == NT_BLOCK_HEADER || block.size % 2) {
            events = tally->events;
            nt_decoder_free(file);
            file = nt_decoder_new(NULL);
            nt_splitter_begin(splitter, &tally->header, tally->settled_timestamp);
        }
    }
    nt_decoder_free(decoder);
    nt_decoder_free(file);
    nt_splitter_free(splitter);
    nt_buf_free(&out);
    free(copy);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    read_file(data, size);
    split_stream(data, size);
    return 0;
}
