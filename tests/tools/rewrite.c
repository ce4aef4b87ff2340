/*
 * Plays a finished trace through the recorder's writers, so that tests can have TraceEvent compare
 * the result with a known original. Both put a mark before every block of events.
 *
 *     rewrite mark TRACE OUT        copies it to OUT
 *     rewrite split TRACE OUT       splits it into OUT.0, OUT.1, ... and seals each with its
 * rundown
 */
#include <stdio.h>
#include <string.h>

#include "ntrace/nettrace/injector.h"
#include "ntrace/nettrace/seal.h"
#include "ntrace/nettrace/splitter.h"
#include "ntrace/os/file.h"

enum {
    BLOCKS_IN_A_FILE = 3
};

typedef struct {
    const char *trace, *output;
    nt_buf out;
    nt_injector injector;
    nt_splitter *splitter; /* NULL to copy */
    const nt_tally *tally;
    unsigned blocks, files;
} rewriter;

static void check(bool good, const char *what)
{
    if (good)
        return;
    fprintf(stderr, "rewrite: %s\n", what);
    exit(1);
}

static void save(rewriter *self, bool seal)
{
    char *path =
        self->splitter ? nt_format("%s.%u", self->output, self->files++) : nt_strdup(self->output);
    nt_seal_request request = {path, .closing_rundown = self->trace, .rundown_expected = true};
    nt_seal_result result;
    nt_error error;

    check(nt_file_replace(path, self->out.data, self->out.length) == 0, path);
    check(!seal || nt_seal(&request, &result, &error) == 0, error.text);
    nt_buf_resize(&self->out, 0);
    nt_injector_free(&self->injector);
    free(path);
}

static void add_mark(rewriter *self, const char *label, uint64_t timestamp)
{
    nt_event mark = {
        .timestamp = timestamp, .thread = NT_OWN_THREAD, .capture_thread = NT_OWN_THREAD};
    nt_buf payload = {0};
    const nt_buf *blocks;

    nt_buf_add_as_utf16(&payload, label);
    mark.payload = (const uint8_t *)payload.data;
    mark.payload_size = (uint32_t)payload.length;
    nt_injector_begin(&self->injector, &(nt_tally){self->tally->header, self->out.length});
    nt_injector_add(&self->injector, nt_own_event_type(NT_EVENT_MARK), &mark);
    blocks = nt_injector_end(&self->injector);
    nt_buf_add(&self->out, blocks->data, blocks->length);
    nt_buf_free(&payload);
}

/* Labels differ in length, to need every amount of padding. */
static void before_events(rewriter *self, const nt_block *block)
{
    char *label =
        nt_format("%u%.*s", self->blocks, (int)(self->blocks % 70),
                  "......................................................................");

    self->blocks++;
    if (self->splitter && self->blocks % BLOCKS_IN_A_FILE == 0 && !self->tally->rundown_begun) {
        save(self, true);
        nt_splitter_begin(self->splitter, &self->tally->header, self->tally->settled_timestamp);
    }
    add_mark(self, label, block->lowest_timestamp);
    free(label);
}

static void after_block(rewriter *self, const nt_block *block, const char *bytes)
{
    if (!self->splitter)
        nt_buf_add(&self->out, bytes, block->size);
    else if (block->kind == NT_BLOCK_HEADER)
        nt_splitter_begin(self->splitter, &self->tally->header, self->tally->header.start_ticks);
    else if (block->kind == NT_BLOCK_END)
        nt_splitter_end(self->splitter);
    else
        nt_splitter_flush(self->splitter);
}

int main(int argc, char **argv)
{
    rewriter self = {0};
    nt_consumer consumer = {0};
    nt_buf input = {0};
    nt_decoder *decoder;
    nt_block block;
    nt_error error = {0};

    check(argc == 4 && nt_file_load(argv[2], SIZE_MAX, &input) == 0, "mark|split TRACE OUT");
    self.trace = argv[2];
    self.output = argv[3];
    if (strcmp(argv[1], "split") == 0) {
        self.splitter = nt_splitter_new(&self.out);
        consumer = (nt_consumer){nt_splitter_event, nt_splitter_lost, nt_splitter_sequence_point,
                                 self.splitter, true};
    }
    decoder = nt_decoder_new(&consumer);
    self.tally = nt_decoder_tally(decoder);
    for (size_t at = 0; at < input.length; at += block.size) {
        char *bytes = input.data + at;
        size_t left = input.length - at;

        check(nt_decoder_peek(decoder, bytes, left, &block, &error) == NT_DECODED, error.text);
        if (block.kind == NT_BLOCK_EVENTS)
            before_events(&self, &block);
        check(nt_decode(decoder, bytes, left, &block, &error) == NT_DECODED, error.text);
        after_block(&self, &block, bytes);
    }
    save(&self, false);
    nt_decoder_free(decoder);
    nt_splitter_free(self.splitter);
    nt_buf_free(&self.out);
    nt_buf_free(&input);
    return 0;
}
