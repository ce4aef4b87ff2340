#include "ntrace/nettrace/reader.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "ntrace/base/units.h"
#include "ntrace/nettrace/framing.h"
#include "ntrace/nettrace/series.h"
#include "ntrace/nettrace/source.h"
#include "ntrace/os/secrets.h"

enum {
    LOOKAHEAD = 16,
    STEP = 256 << 10 /* small enough to be decoded while it is still in the cache */
};

typedef struct {
    const nt_read_options *options;
    nt_reading *reading;
    const nt_tally *tally;
    nt_source *source;
    nt_buf window;  /* the part of the file that is in memory */
    size_t used;    /* bytes at the start of the window that are dealt with */
    bool searching; /* after damage, until the start of a block is found */
    bool exhausted; /* the source has no more */
    bool stopped;   /* the consumer wants no more */
    bool follows_gap;
    uint64_t done, total; /* bytes of a series, for the progress: before this file, and in all */
} trace_reader;

static nt_cursor unread(const trace_reader *reader)
{
    return nt_cursor_over(nt_buf_text(&reader->window) + reader->used,
                          reader->window.length - reader->used);
}

/* The same, for the decoder to mask. */
static char *unread_bytes(trace_reader *reader)
{
    return reader->window.data + reader->used;
}

static bool has_text(nt_cursor head, size_t offset, const char *text)
{
    const uint8_t *bytes = nt_take(&head, offset) ? nt_take(&head, strlen(text)) : NULL;

    return bytes && memcmp(bytes, text, strlen(text)) == 0;
}

static void name_foreign_file(nt_cursor head, nt_error *error)
{
    static const struct {
        size_t offset;
        const char *text, *what;
    } kinds[] = {
        {39, "Microsoft.Diagnostics.Tracing.Etlx", "an ETLX file; give the trace it was made from"},
        {39, "GCHeapDump", "a gcdump file, which dotnet-gcdump reads"},
        {4, NT_SERIALIZER, "a netperf file, the format of .NET Core 2, which PerfView reads"},
        {74, "\x02\xC0", "an ETL file, which PerfView or WPA reads"},
        {74, "\x01\xC0", "an ETL file, which PerfView or WPA reads"},
        {0, "PERFILE2", "a perf.data file, which Linux perf reads"},
        {0, "PK\3\4", "a zip archive; unpack it first"},
        {0, "\x28\xB5\x2F\xFD", "compressed with zstd; unpack it first"},
        {1, "7zXZ", "compressed with xz; unpack it first"},
        {257, "ustar", "a tar archive; unpack it first"},
        {0, "MDMP", "a memory dump, which dotnet-dump reads"},
        {0, "\177ELF", "a program or a core dump"},
        {0, "version https://git-lfs", "a Git LFS pointer; fetch it with `git lfs pull`"},
        {0, "\xFF\xFEN", "UTF-16 text, as `>` makes of binary output in Windows PowerShell"},
        {0, "{", "JSON; give the trace it was made from"},
    };

    for (size_t i = 0; i < NT_COUNT(kinds); i++) {
        if (has_text(head, kinds[i].offset, kinds[i].text)) {
            nt_fail(error, NT_E_NOT_TRACE, "it is not a nettrace file but %s", kinds[i].what);
            return;
        }
    }
}

static bool can_repeat(const nt_source *source)
{
    return source->copy || (source->file && source->total);
}

static void drop_used(trace_reader *reader)
{
    const nt_read_options *options = reader->options;

    if (options->bytes && reader->used &&
        !options->bytes(options->consumer.context, reader->window.data, reader->used))
        reader->stopped = true;
    nt_buf_consume(&reader->window, reader->used);
    reader->used = 0;
}

static int refill(trace_reader *reader, nt_error *error)
{
    const nt_read_options *options = reader->options;
    nt_buf *window = &reader->window;
    size_t step = nt_source_step(reader->source, STEP);
    int64_t got;

    drop_used(reader);
    got = nt_source_read(reader->source, nt_buf_reserve(window, step), step, error);
    if (got < 0)
        return -1;
    nt_buf_resize(window, window->length + (size_t)got);
    reader->exhausted = !got;
    reader->reading->can_repeat = can_repeat(reader->source);
    if (options->progress.report)
        options->progress.report(options->progress.context, options->pass,
                                 reader->done + reader->source->done,
                                 NT_MAX(reader->total, reader->source->total));
    return 0;
}

static void note_gap(trace_reader *reader)
{
    const nt_read_options *options = reader->options;
    nt_reading *reading = reader->reading;
    uint64_t to = nt_trace_time(&reading->tally.header, reader->tally->header.start_ticks);
    uint64_t from = nt_trace_time(&reading->tally.header, reading->tally.last_timestamp);
    nt_gap gap = {NT_MIN(from, to), to};

    NT_APPEND(reading->gaps, reading->gap_count, reading->gap_capacity, gap);
    if (options->gap)
        options->gap(options->consumer.context, gap);
}

static void deliver(trace_reader *reader, const nt_block *block)
{
    const nt_read_options *options = reader->options;

    if (block->kind == NT_BLOCK_HEADER && reader->follows_gap)
        note_gap(reader);
    if (block->kind == NT_BLOCK_HEADER && options->header && !reader->reading->file_count)
        options->header(options->consumer.context, &reader->tally->header);
    if (options->block && !options->block(options->consumer.context, block))
        reader->stopped = true;
}

static void skip(trace_reader *reader, size_t length)
{
    nt_decoder_skip(reader->reading->decoder, length);
    reader->used += length;
}

static void note_damage(trace_reader *reader, const char *what, uint64_t offset)
{
    char *damage = reader->reading->damage;

    if (!*damage)
        snprintf(damage, sizeof(reader->reading->damage), "%.150s, at byte %" PRIu64, what, offset);
}

/*
 * Delivers the whole events at the start of a bad block, and steps over it. If its size cannot be
 * trusted, the next block may begin anywhere within it, so a search follows.
 */
static void pass_damage(trace_reader *reader, nt_block *block)
{
    nt_cursor rest = unread(reader);

    if (block->size) {
        if (block->content_size)
            deliver(reader, block);
        skip(reader, block->size);
        return;
    }
    if (block->kind == NT_BLOCK_EVENTS) {
        nt_cursor after = nt_cursor_over(rest.at + 1, nt_cursor_left(&rest) - 1);
        size_t next = 1 + nt_framing_search(after, reader->tally->header.version);

        /* A match in the last few bytes may be chance, so it does not end this block. */
        if (nt_cursor_left(&rest) - next >= NT_EVENT_BLOCK_HEADER)
            rest.end = rest.at + next;
    }
    if (nt_decode_cut_block(reader->reading->decoder, unread_bytes(reader), nt_cursor_left(&rest),
                            block))
        deliver(reader, block);
    skip(reader, 1);
    reader->searching = true;
}

/* Skips to the next block or trace. Returns false if that needs more input. */
static bool search(trace_reader *reader)
{
    nt_cursor rest = unread(reader);

    skip(reader, nt_framing_search(rest, reader->tally->header.version));
    rest = unread(reader);
    reader->searching = nt_cursor_left(&rest) < NT_EVENT_BLOCK_HEADER;
    return !reader->searching;
}

/* Decodes what the window holds. */
static int drain(trace_reader *reader, nt_error *error)
{
    while (!reader->stopped && (!reader->searching || search(reader))) {
        nt_cursor rest = unread(reader);
        size_t left = nt_cursor_left(&rest);
        nt_decode_result result;
        nt_block block;

        /* It takes several bytes to tell an end tag from damage, or another trace from either. */
        if (left < LOOKAHEAD && !reader->exhausted)
            break;
        result = nt_decode(reader->reading->decoder, unread_bytes(reader), left, &block, error);
        if (result == NT_DECODED) {
            if (block.flaw)
                note_damage(reader, block.flaw, block.offset);
            deliver(reader, &block);
            reader->used += block.size;
        } else if (result == NT_DECODE_MORE) {
            if (!reader->exhausted || !left || !reader->tally->header.version)
                break;
            pass_damage(reader, &block);
        } else if (error->kind == NT_E_DAMAGED && reader->tally->header.version) {
            note_damage(reader, error->text, block.offset);
            pass_damage(reader, &block);
        } else {
            if (error->kind == NT_E_NOT_TRACE)
                name_foreign_file(rest, error);
            return -1;
        }
    }
    return 0;
}

static int read_all(trace_reader *reader, nt_error *error)
{
    while (!reader->exhausted && !reader->stopped)
        if (refill(reader, error) || drain(reader, error))
            return -1;
    if (reader->stopped)
        return 0;
    skip(reader, reader->window.length - reader->used);
    drop_used(reader);
    if (reader->source->corrupt) {
        note_damage(reader, "its gzip data is damaged", reader->source->done);
        nt_decoder_skip(reader->reading->decoder, 1);
    }
    if (!reader->tally->bytes && !reader->tally->damaged_bytes)
        return nt_fail(error, NT_E_NOT_TRACE, "it is empty");
    return 0;
}

static void add_tally(nt_tally *sum, const nt_tally *next)
{
    nt_tally before = *sum;

    *sum = *next;
    if (!before.header.version)
        return;
    sum->header = before.header;
    sum->bytes += before.bytes;
    sum->events += before.events;
    sum->samples += before.samples;
    sum->cpu_samples += before.cpu_samples;
    sum->marks += before.marks;
    sum->lost += before.lost;
    sum->first_timestamp = before.first_timestamp;
    sum->last_timestamp = NT_MAX(sum->last_timestamp, before.last_timestamp);
}

static int read_file(trace_reader *reader, const char *path, nt_source_options how, nt_error *error)
{
    nt_reading *reading = reader->reading;
    nt_source source;
    int result = nt_source_open(&source, path, how, error);

    reader->source = &source;
    reader->used = 0;
    reader->searching = reader->exhausted = false;
    nt_buf_resize(&reader->window, 0);
    nt_decoder_restart(reading->decoder);
    *reading->damage = '\0';
    if (!result)
        result = read_all(reader, error);
    add_tally(&reading->tally, reader->tally);
    reading->file_count++;
    reading->stored_bytes = NT_MAX(source.done, source.total);
    reading->gzipped = source.inflater != NULL;
    reading->copy = source.copy;
    source.copy = 0;
    reader->done += reading->stored_bytes;
    reader->source = NULL;
    nt_source_close(&source);
    if (result)
        nt_fail(error, error->kind, "%s: %s", strcmp(path, "-") ? path : "stdin", error->text);
    return result;
}

/* All but the last file. A recorder may delete the oldest meanwhile, and that is no error. */
static int read_earlier_files(trace_reader *reader, const nt_strings *series, nt_error *error)
{
    uv_stat_t stat;

    for (size_t i = 0; i < series->count; i++)
        reader->total += nt_file_stat(series->items[i], &stat) ? 0 : stat.st_size;
    for (size_t i = 0; i + 1 < series->count && !reader->stopped; i++) {
        const char *path = series->items[i];
        bool exists = nt_file_exists(path);

        if (exists && read_file(reader, path, (nt_source_options){0}, error))
            return -1;
        reader->follows_gap = reader->reading->file_count &&
                              (!exists || nt_tally_status(reader->tally, false) == NT_TRUNCATED ||
                               !nt_series_follows(series->items[i + 1], path));
    }
    return 0;
}

int nt_read_trace(const char *path, const nt_read_options *options, nt_reading *reading,
                  nt_error *error)
{
    const nt_reading *earlier = options->earlier;
    nt_source_options how = {options->length, options->will_repeat};
    trace_reader reader = {options, reading};
    nt_consumer consumer = options->consumer;
    int result = 0;

    if (earlier)
        how = (nt_source_options){earlier->stored_bytes, .copy = earlier->copy};
    consumer.secrets = nt_own_secrets();
    *reading = (nt_reading){nt_decoder_new(&consumer)};
    reader.tally = nt_decoder_tally(reading->decoder);
    if (options->series)
        result = read_earlier_files(&reader, options->series, error);
    if (!result && !reader.stopped)
        result = read_file(&reader, path, how, error);
    nt_buf_free(&reader.window);
    return result;
}

void nt_reading_free(nt_reading *reading)
{
    nt_decoder_free(reading->decoder);
    free(reading->gaps);
    if (reading->copy)
        nt_file_close(reading->copy);
    reading->decoder = NULL;
    reading->gaps = NULL;
    reading->gap_count = 0;
    reading->copy = 0;
}

static bool stop_reading(void *context, const nt_block *block)
{
    (void)context;
    (void)block;
    return false;
}

nt_trace_header nt_read_header(const char *path)
{
    nt_reading reading;
    nt_error ignored;

    if (nt_path_is_special(path)) /* It might never answer, and could not be read a second time. */
        return (nt_trace_header){0};
    nt_read_trace(path, &(nt_read_options){.block = stop_reading}, &reading, &ignored);
    nt_reading_free(&reading);
    return reading.tally.header;
}

char *nt_describe_trailer(const nt_reading *reading)
{
    const nt_tally *tally = &reading->tally;

    if (!tally->trailing_bytes)
        return NULL;
    return nt_format(
        "%s, and those %s were not read. `ntrace repair` moves them to a file of their "
        "own.",
        tally->has_sequel ? "Another trace follows this one in the same file"
                          : "The file goes on after the end of the trace",
        nt_show_size(tally->trailing_bytes).text);
}
