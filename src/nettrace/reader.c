#include "ntrace/nettrace/reader.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <zlib.h>

#include "ntrace/base/error.h"
#include "ntrace/base/units.h"
#include "ntrace/nettrace/framing.h"
#include "ntrace/nettrace/series.h"
#include "ntrace/os/file.h"
#include "ntrace/os/secrets.h"
#include "ntrace/os/self.h"

/* The bytes of a file or of stdin, unpacked if they are gzipped. */

typedef struct {
    uv_file file;
    uint64_t done, total;        /* bytes as stored; `total` is 0 for a pipe */
    uint64_t most;               /* stored bytes to read at most */
    bool corrupt;                /* the gzip data ended in a fault */
    struct z_stream_s *inflater; /* NULL for a plain file */
    nt_buf stored;               /* read, and not yet handed on or unpacked */
    uv_file copy;                /* of what a pipe has given; 0 if there is none, or it failed */
    bool is_borrowed;            /* `file` is such a copy */
} byte_source;

typedef struct {
    uint64_t length; /* 0 means all */
    bool copies;     /* a pipe into a temporary file without a name; take `copy` before closing */
    uv_file copy;    /* read this copy, which it borrows, in place of the path; or 0 */
} source_options;

enum {
    SOURCE_STEP = 64 << 10,
    HEAD = 512, /* enough to tell what kind of file it is */
    GZIP_ONLY = 16 + MAX_WBITS
};

/* Returns 0 if it cannot. A trace may hold secrets, so nobody else can open the file. */
static uv_file open_copy(void)
{
    char *folder = nt_temporary_folder(), *model = nt_path_join(folder, "ntrace-input");
    char *path = nt_path_temporary(model);
    uv_file file = 0;

    if (nt_file_create_private(path) == 0) {
        file = nt_file_open(path, UV_FS_O_RDWR);
        nt_file_remove(path);
    }
    free(folder);
    free(model);
    free(path);
    return NT_MAX(file, 0);
}

static void drop_copy(byte_source *source)
{
    if (source->copy)
        nt_file_close(source->copy);
    source->copy = 0;
}

static int64_t read_stored(byte_source *source, char *bytes, size_t length, nt_error *error)
{
    int64_t got = 0;

    length = (size_t)NT_MIN(length, source->most - source->done);
    if (length)
        got = nt_file_read(source->file, bytes, length,
                           source->is_borrowed ? (int64_t)source->done : NT_HERE);
    if (got < 0)
        return nt_fail(error, NT_E_IO, "cannot read it: %s", uv_strerror((int)got));
    if (source->copy && nt_file_write(source->copy, bytes, (size_t)got, NT_HERE))
        drop_copy(source);
    source->done += (uint64_t)got;
    return got;
}

/* How much to read at a time: `most`, or less for a small file. */
static size_t source_step(const byte_source *source, size_t most)
{
    return source->total ? (size_t)NT_MIN(most, source->total + HEAD) : most;
}

static int64_t store_more(byte_source *source, nt_error *error)
{
    size_t step = source_step(source, SOURCE_STEP);
    int64_t got = read_stored(source, nt_buf_reserve(&source->stored, step), step, error);

    nt_buf_resize(&source->stored, source->stored.length + (size_t)NT_MAX(got, 0));
    return got;
}

static int open_file(byte_source *source, const char *path, nt_error *error)
{
    uv_stat_t stat;

    if (source->is_borrowed) {
        source->total = source->most;
        return 0;
    }
    if (strcmp(path, "-") == 0) {
        if (uv_guess_handle(0) == UV_TTY)
            return nt_fail(error, NT_E_USAGE, "it is a terminal; pipe a trace in, or name a file");
    } else if (nt_path_is_folder(path)) {
        return nt_fail(error, NT_E_USAGE, "it is a folder; name a trace in it");
    } else {
        source->file = nt_file_open(path, UV_FS_O_RDONLY);
        if (source->file < 0)
            return nt_fail(error, NT_E_USAGE, "%s", uv_strerror(source->file));
    }
    if (nt_file_fstat(source->file, &stat) == 0 && nt_is_regular(&stat))
        source->total = NT_MIN(stat.st_size, source->most);
    return 0;
}

/* `-` is stdin. Close it whatever the result. */
static int source_open(byte_source *source, const char *path, source_options options,
                       nt_error *error)
{
    int64_t got = 1;

    *source = (byte_source){options.copy, .most = options.length ? options.length : UINT64_MAX,
                            .is_borrowed = options.copy != 0};
    if (open_file(source, path, error))
        return -1;
    if (options.copies && (!source->file || !source->total))
        source->copy = open_copy();
    while (got > 0 && source->stored.length < HEAD)
        got = store_more(source, error);
    if (got < 0)
        return -1;
    if (strncmp(nt_buf_text(&source->stored), "\x1F\x8B", 2) != 0)
        return 0;
    source->inflater = nt_alloc(1, sizeof(*source->inflater));
    source->inflater->next_in = (Bytef *)source->stored.data;
    source->inflater->avail_in = (uInt)source->stored.length;
    if (inflateInit2(source->inflater, GZIP_ONLY) != Z_OK)
        return nt_fail(error, NT_E_IO, "zlib cannot start");
    return 0;
}

static int64_t unpack(byte_source *source, char *bytes, size_t length, nt_error *error)
{
    z_stream *inflater = source->inflater;

    inflater->next_out = (Bytef *)bytes;
    inflater->avail_out = (uInt)length;
    while (inflater->avail_out && !source->corrupt) {
        int result;

        if (!inflater->avail_in) {
            nt_buf_resize(&source->stored, 0);
            if (store_more(source, error) < 0)
                return -1;
            inflater->next_in = (Bytef *)source->stored.data;
            inflater->avail_in = (uInt)source->stored.length;
        }
        result = inflate(inflater, Z_NO_FLUSH);
        if (result == Z_BUF_ERROR)
            break;
        if (result == Z_STREAM_END) /* a gzip file may have several members */
            result = inflateReset(inflater);
        source->corrupt = result != Z_OK;
    }
    return (int64_t)(length - inflater->avail_out);
}

/* The count of bytes, 0 at the end, or -1. */
static int64_t source_read(byte_source *source, char *bytes, size_t length, nt_error *error)
{
    if (source->inflater)
        return unpack(source, bytes, length, error);
    if (!source->stored.length)
        return read_stored(source, bytes, length, error);
    length = NT_MIN(length, source->stored.length);
    memcpy(bytes, source->stored.data, length);
    nt_buf_consume(&source->stored, length);
    return (int64_t)length;
}

static void source_close(byte_source *source)
{
    if (source->file > 0 && !source->is_borrowed)
        nt_file_close(source->file);
    drop_copy(source);
    if (source->inflater)
        inflateEnd(source->inflater);
    free(source->inflater);
    nt_buf_free(&source->stored);
}

enum {
    LOOKAHEAD = 16,
    STEP = 256 << 10 /* small enough to be decoded while it is still in the cache */
};

typedef struct {
    const nt_read_options *options;
    nt_reading *reading;
    const nt_tally *tally;
    byte_source *source;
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

static bool can_repeat(const byte_source *source)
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
    size_t step = source_step(reader->source, STEP);
    int64_t got;

    drop_used(reader);
    got = source_read(reader->source, nt_buf_reserve(window, step), step, error);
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

static int read_file(trace_reader *reader, const char *path, source_options how, nt_error *error)
{
    nt_reading *reading = reader->reading;
    byte_source source;
    int result = source_open(&source, path, how, error);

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
    source_close(&source);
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

        if (exists && read_file(reader, path, (source_options){0}, error))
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
    source_options how = {options->length, options->will_repeat};
    trace_reader reader = {options, reading};
    nt_consumer consumer = options->consumer;
    int result = 0;

    if (earlier)
        how = (source_options){earlier->stored_bytes, .copy = earlier->copy};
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
