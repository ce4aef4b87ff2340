#include "ntrace/nettrace/excerpt.h"

#include "ntrace/nettrace/catalog.h"
#include "ntrace/nettrace/injector.h"
#include "ntrace/nettrace/own_events.h"
#include "ntrace/nettrace/reader.h"
#include "ntrace/nettrace/series.h"
#include "ntrace/nettrace/splitter.h"
#include "ntrace/os/file.h"

typedef struct {
    const nt_excerpt *excerpt;
    uv_file file;
    int fault; /* the first libuv error */
    nt_buf out;
    nt_splitter *splitter;
    uint64_t from;     /* the excerpt's, unless the files begin later */
    uint64_t earliest; /* the oldest timestamp that the next event may have */
    bool has_begun;    /* an event from `from` on has come */
    bool is_in_ending; /* of a file: its rundown, or what a seal added */
} excerpt_writer;

void nt_excerpt_choose_files(nt_excerpt *excerpt)
{
    nt_strings *files = &excerpt->files, chosen = {0};
    size_t first = files->count - 1;

    while (first && nt_read_header(files->items[first]).start_ticks > excerpt->from &&
           nt_series_follows(files->items[first], files->items[first - 1]) &&
           nt_read_header(files->items[first - 1]).version)
        first--;
    for (; first < files->count; first++)
        nt_strings_add(&chosen, files->items[first]);
    nt_strings_free(files);
    *files = chosen;
}

static void write_out(excerpt_writer *self)
{
    nt_splitter_flush(self->splitter);
    if (!self->fault)
        self->fault = nt_file_write(self->file, self->out.data, self->out.length, NT_HERE);
    nt_buf_resize(&self->out, 0);
}

/* A reader sets its window by this, so it comes before every other event. */
static void add_trigger(excerpt_writer *self, const nt_trace_header *header)
{
    const nt_snapshot_cause *cause = &self->excerpt->cause;
    nt_trigger_note note = {nt_trace_time(header, cause->began),
                            nt_trace_time(header, cause->fired), cause->condition, cause->what};
    nt_injector injector = {0};
    const nt_buf *blocks;
    nt_buf payload = {0};

    nt_buf_add_own_event(&payload, &(nt_own_event){NT_EVENT_TRIGGER, .trigger_note = note});
    nt_injector_begin(&injector, &(nt_tally){*header, .bytes = self->out.length});
    nt_injector_add(&injector, nt_own_event_type(NT_EVENT_TRIGGER),
                    &(nt_event){.timestamp = header->start_ticks,
                                .capture_thread = NT_TRIGGER_THREAD,
                                .payload = (const uint8_t *)payload.data,
                                .payload_size = (uint32_t)payload.length});
    blocks = nt_injector_end(&injector);
    nt_buf_add(&self->out, blocks->data, blocks->length);
    nt_injector_free(&injector);
    nt_buf_free(&payload);
}

static void on_header(void *context, const nt_trace_header *first)
{
    excerpt_writer *self = context;
    nt_trace_header header;

    self->from = NT_MAX(self->excerpt->from, first->start_ticks);
    header = nt_splitter_begin(self->splitter, first, self->from);
    self->earliest = header.start_ticks;
    if (self->excerpt->cause.what)
        add_trigger(self, &header);
}

/* These hold for the rest of their file, so they are taken however old they are. */
static bool is_lasting(const nt_event *event)
{
    nt_event_kind kind = event->type->kind;

    return event->capture_thread == NT_NAMES_THREAD || kind == NT_EVENT_NATIVE_SYMBOL ||
           kind == NT_EVENT_THREAD_NAME || kind == NT_EVENT_SAMPLING ||
           kind == NT_EVENT_RECORDING || kind == NT_EVENT_AOT_PROGRAM;
}

static bool begins_ending(const nt_event *event)
{
    return (event->type->is_rundown && event->capture_thread != NT_NAMES_THREAD) ||
           (event->capture_thread == NT_OWN_THREAD && event->type->kind != NT_EVENT_MARK);
}

/* Neighbouring files may overlap by a millisecond, and one file must keep its order. */
static void on_event(void *context, const nt_event *event)
{
    excerpt_writer *self = context;
    bool is_old = event->timestamp < self->from;
    nt_event placed = *event;

    self->is_in_ending |= begins_ending(event);
    if (self->is_in_ending || (is_old && !is_lasting(event)))
        return;
    self->has_begun |= !is_old;
    placed.timestamp = NT_MAX(event->timestamp, self->earliest);
    placed.lost_before = is_old ? 0 : event->lost_before;
    if (placed.sorted)
        self->earliest = placed.timestamp;
    nt_splitter_event(self->splitter, &placed);
}

static void on_lost(void *context, uint64_t capture_thread, uint32_t count)
{
    excerpt_writer *self = context;

    if (self->has_begun && !self->is_in_ending)
        nt_splitter_lost(self->splitter, capture_thread, count);
}

static void on_sequence_point(void *context, uint64_t timestamp)
{
    excerpt_writer *self = context;

    if (!self->has_begun || self->is_in_ending || timestamp < self->earliest)
        return;
    self->earliest = timestamp;
    nt_splitter_sequence_point(self->splitter, timestamp);
}

static bool on_block(void *context, const nt_block *block)
{
    excerpt_writer *self = context;

    if (block->kind == NT_BLOCK_HEADER)
        self->is_in_ending = false;
    write_out(self);
    return !self->fault;
}

int nt_excerpt_write(const nt_excerpt *excerpt, const char *output, nt_error *error)
{
    excerpt_writer self = {excerpt};
    const nt_strings *files = &excerpt->files;
    nt_read_options options = {
        {on_event, on_lost, on_sequence_point, &self, .keep_stacks = true},
        .header = on_header,
        .block = on_block,
        .length = excerpt->length,
        .series = files,
    };
    nt_reading reading;
    int failed;

    if (excerpt->cause.what && nt_read_header(files->items[0]).start_ticks > excerpt->cause.fired)
        return nt_fail(error, NT_E_IO,
                       "the file with that moment was deleted or moved before its turn");
    self.file = nt_file_open(output, UV_FS_O_WRONLY | UV_FS_O_CREAT | UV_FS_O_EXCL);
    if (self.file < 0)
        return nt_fail(error, NT_E_IO, "cannot write %s: %s", output, uv_strerror(self.file));
    self.splitter = nt_splitter_new(&self.out);
    failed = nt_read_trace(files->items[files->count - 1], &options, &reading, error);
    nt_reading_free(&reading);
    nt_splitter_free(self.splitter);
    nt_buf_free(&self.out);
    nt_file_close(self.file);
    if (self.fault)
        return nt_fail(error, NT_E_IO, "cannot write %s: %s", output, uv_strerror(self.fault));
    return failed;
}
