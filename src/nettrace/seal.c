/*
 * In place, a seal drops what follows the last whole event, closes that event's block, and
 * appends. After each step the file is just a trace that was cut, so it can be done again. A file
 * with good blocks beyond damaged ones is copied block by block instead, and renamed.
 */
#include "ntrace/nettrace/seal.h"

#include <string.h>
#include <time.h>

#include "ntrace/base/units.h"
#include "ntrace/nettrace/framing.h"
#include "ntrace/nettrace/reader.h"
#include "ntrace/nettrace/seal_tail.h"
#include "ntrace/os/file.h"

/* Saves what follows the end of a trace into a file of its own, since a seal would overwrite it. */

/* {0} has no bytes. */
typedef struct {
    char *temporary;
    uv_file file;
    int fault; /* the first libuv error */
} trailer_scan;

#define EXTENSION ".nettrace"

/* Appends to a temporary file in the directory of `trace`. */
static void trailer_add(trailer_scan *trailer, const char *trace, const void *bytes, size_t length)
{
    if (!trailer->temporary) {
        trailer->temporary = nt_path_temporary(trace);
        trailer->file =
            nt_file_open(trailer->temporary, UV_FS_O_WRONLY | UV_FS_O_CREAT | UV_FS_O_EXCL);
        trailer->fault = NT_MIN(trailer->file, 0);
        if (!trailer->fault)
            nt_file_copy_mode(trailer->file, trace);
    }
    if (!trailer->fault)
        trailer->fault = nt_file_write(trailer->file, bytes, length, NT_HERE);
}

static char *unused_path(const char *trace, const char *extension)
{
    size_t stem = strlen(trace) - (nt_has_suffix(trace, EXTENSION) ? strlen(EXTENSION) : 0);

    for (unsigned number = 2;; number++) {
        char *path = nt_format("%.*s.%u%s", (int)stem, trace, number, extension);

        if (!nt_file_exists(path))
            return path;
        free(path);
    }
}

/*
 * Gives the bytes an unused name: for a.nettrace, a.2.nettrace if they are a trace, and otherwise
 * a.2.trailer. Returns 0 or a libuv error. The caller frees `*path`, which is NULL without bytes.
 */
static int trailer_keep(trailer_scan *trailer, const char *trace, bool is_trace, char **path)
{
    int fault = trailer->fault;

    *path = NULL;
    if (!trailer->temporary || fault)
        return fault;
    fault = nt_file_sync(trailer->file);
    nt_file_close(trailer->file);
    trailer->file = -1;
    if (fault)
        return fault;
    *path = unused_path(trace, is_trace ? EXTENSION : ".trailer");
    fault = nt_file_rename(trailer->temporary, *path);
    if (fault) {
        free(*path);
        *path = NULL;
    }
    return fault;
}

/* Removes what was not kept. */
static void trailer_free(trailer_scan *trailer)
{
    if (!trailer->temporary)
        return;
    nt_file_close(trailer->file);
    nt_file_remove(trailer->temporary);
    free(trailer->temporary);
}

enum {
    WRITE_STEP = 256 << 10
};

typedef struct {
    const nt_seal_request *request;
    const char *destination;
    char *temporary; /* the copy that is being written; NULL for a seal in place */
    uv_file file;
    int fault; /* the first libuv error of the current attempt */
    nt_buf out;
    nt_writer writer;
    nt_seal_tail *tail;
    nt_reading reading;
    nt_trace_header header;
    bool has_sidecars;
    bool was_noted;     /* rather than read */
    uint64_t whole_end; /* the offset up to which every block is whole, without the end tag */
    nt_block cut;   /* the good part of the block after those; its `content` is no longer valid */
    bool has_holes; /* good blocks follow damaged ones, so cutting the file short is not enough */
    uint64_t kept;  /* the offset at which the new ending begins */
    trailer_scan trailer;
    uv_stat_t studied; /* the original, just before it was read */
} sealer;

static void write_out(sealer *self)
{
    if (!self->fault)
        self->fault = nt_file_write(self->file, self->out.data, self->out.length,
                                    (int64_t)(self->writer.offset - self->out.length));
    nt_buf_resize(&self->out, 0);
}

static void drain(void *context)
{
    sealer *self = context;

    if (self->out.length >= WRITE_STEP)
        write_out(self);
}

static void cut_at(sealer *self, uint64_t length)
{
    int result = nt_file_truncate(self->file, length);

    self->fault = self->fault ? self->fault : result;
}

static void restart_writer(sealer *self, uint64_t offset)
{
    nt_writer_free(&self->writer);
    self->writer = (nt_writer){&self->out, offset, self->header.version};
}

static void on_event(void *context, const nt_event *event)
{
    nt_seal_tail_add(((sealer *)context)->tail, event);
}

static void on_header(void *context, const nt_trace_header *header)
{
    ((sealer *)context)->writer.version = header->version;
}

static void copy_block(sealer *self, const nt_block *block)
{
    if (block->kind == NT_BLOCK_HEADER || block->kind == NT_BLOCK_UNKNOWN) {
        size_t framing = block->size - block->content_size;

        nt_buf_add(&self->out, block->content - framing, block->size);
        self->writer.offset += block->size;
        if (block->flaw)
            nt_framing_reset_date(self->out.data, self->writer.version);
    } else {
        if (block->flaw) /* this lets its stacks have ids that were used before */
            nt_write_sequence_point(
                &self->writer, nt_decoder_tally(self->reading.decoder)->settled_timestamp, 0, 0);
        nt_write_block(&self->writer, block->kind, block->content, block->content_size);
    }
    drain(self);
}

static bool on_block(void *context, const nt_block *block)
{
    sealer *self = context;
    const nt_tally *tally = nt_decoder_tally(self->reading.decoder);

    if (block->kind == NT_BLOCK_TRAILER && self->request->trailer_beside)
        trailer_add(&self->trailer, self->request->trailer_beside, block->content, block->size);
    if (block->kind >= NT_BLOCK_END)
        return true;
    if (block->offset != self->whole_end || block->flaw)
        self->has_holes = true;
    else if (tally->bytes > block->offset)
        self->whole_end = tally->bytes;
    else
        self->cut = *block;
    if (self->temporary)
        copy_block(self, block);
    return !self->fault;
}

static bool is_empty(const char *path)
{
    uv_stat_t stat;

    return nt_file_stat(path, &stat) == 0 && nt_is_regular(&stat) && !stat.st_size;
}

/* A file that ends within its header needs a new one. This fills in what is not known. */
static void complete_header(nt_trace_header *header)
{
    header->version = 4;
    header->pointer_size = header->pointer_size ? header->pointer_size : 8;
    header->frequency = header->frequency ? header->frequency : NT_SECOND;
    header->processors = NT_MAX(header->processors, 1);
    header->sample_period = (uint32_t)NT_MILLISECOND;
    if (!header->start_time)
        header->start_time = (int64_t)time(NULL) * 1000;
    header->start_ticks = NT_MAX(header->start_ticks, 1);
}

static bool take_notes(sealer *self)
{
    nt_seal_notes *notes = self->request->notes;
    const nt_tally *tally = notes && notes->tail ? nt_decoder_tally(notes->decoder) : NULL;

    if (!tally || self->temporary || tally->header.version != 4 ||
        tally->bytes != self->studied.st_size)
        return false;
    self->tail = notes->tail;
    self->reading = (nt_reading){notes->decoder, *tally, tally->bytes};
    self->whole_end = tally->bytes - tally->ended;
    *notes = (nt_seal_notes){0};
    return self->was_noted = true;
}

/* Reads the trace, copying it if there is a temporary file, and then the sidecars. */
static int study(sealer *self, nt_error *error)
{
    const nt_seal_request *request = self->request;
    nt_read_options options = {
        {.event = on_event, .context = self, .keep_stacks = true, .strict = request->strict},
        .header = on_header,
        .block = on_block,
        .length = request->output ? request->length : 0};
    const nt_tally *tally = &self->reading.tally;
    bool empty = is_empty(request->path);

    nt_file_stat(request->path, &self->studied);
    self->writer.out = &self->out;
    if (!take_notes(self)) {
        self->tail = nt_seal_tail_new();
        if (nt_read_trace(request->path, &options, &self->reading, error) && !empty)
            return -1;
    }
    self->header = tally->header;
    if (!tally->header.version)
        self->header.pid = request->header.pid;
    self->has_sidecars = nt_seal_tail_gather(self->tail, request, &self->header, tally);
    if (!self->header.version)
        self->header = request->header;
    if (!tally->header.version)
        complete_header(&self->header);
    self->writer.version = self->header.version;
    return 0;
}

static bool has_saved_names(const sealer *self)
{
    return self->has_sidecars || self->reading.tally.has_read_names;
}

static bool needs_sealing(const sealer *self)
{
    const nt_tally *tally = &self->reading.tally;

    if (nt_tally_status(tally, self->request->rundown_expected) == NT_TRUNCATED)
        return true;
    if (self->request->tops_up && nt_seal_tail_annotates(self->tail))
        return true;
    return (nt_tally_rundown(tally) != NT_RUNDOWN_FULL || self->request->tops_up) &&
           has_saved_names(self) && nt_seal_tail_methods(self->tail, NT_TAIL_NAMES);
}

static bool needs_change(const sealer *self)
{
    return needs_sealing(self) || self->trailer.temporary;
}

/* The most informative ending that the trace needs, and that its sidecars can supply. */
static nt_seal_tail_form best_form(const sealer *self)
{
    const nt_tally *tally = &self->reading.tally;
    nt_rundown rundown = nt_tally_rundown(tally);

    if (!needs_sealing(self))
        return NT_TAIL_NOTHING;
    if (tally->sealed || *self->reading.damage)
        return NT_TAIL_NAMES;
    if (rundown == NT_RUNDOWN_FULL && tally->ended && !tally->damaged_bytes)
        return NT_TAIL_LACKING;
    if (nt_seal_tail_has_rundown(self->tail))
        return rundown == NT_RUNDOWN_FULL ? NT_TAIL_NOTHING : NT_TAIL_RUNDOWN;
    if (self->request->rundown_off && rundown == NT_RUNDOWN_NONE)
        return has_saved_names(self) ? NT_TAIL_LACKING : NT_TAIL_NOTHING;
    return NT_TAIL_NAMES;
}

/* Leaves the file ending with its last whole event, and the writer there. */
static void trim_in_place(sealer *self)
{
    const nt_tally *tally = &self->reading.tally;

    restart_writer(self, self->whole_end);
    if (!self->cut.content_size) {
        /* An end tag stays until it is overwritten, in case nothing can be written. */
        cut_at(self, tally->ended && !tally->damaged_bytes ? tally->bytes : self->whole_end);
        return;
    }
    nt_write_block_opening(&self->writer, self->cut.kind, self->cut.content_size);
    cut_at(self, self->writer.offset);
    if (!self->fault)
        self->fault =
            nt_file_write(self->file, self->out.data, self->out.length, (int64_t)self->whole_end);
    nt_buf_resize(&self->out, 0);
}

/*
 * Tries once to end the file, from self->kept. A `provisional` ending has a second end tag, which
 * tells a later repair that names are still due. Returns 0 or a libuv error.
 */
static int append(sealer *self, nt_seal_tail_form form, bool provisional)
{
    self->fault = 0;
    restart_writer(self, self->kept);
    if (!self->reading.tally.header.version)
        nt_write_header(&self->writer, &self->header);
    if (self->cut.content_size && !self->temporary)
        nt_write_block_closing(&self->writer);
    nt_seal_tail_write(self->tail, form, self->reading.decoder, &self->writer, drain, self);
    nt_write_end(&self->writer);
    if (provisional) {
        nt_buf_u8(&self->out, NT_TAG_END);
        self->writer.offset++;
    }
    write_out(self);
    cut_at(self, self->fault ? self->kept + 1 : self->writer.offset);
    return self->fault;
}

/* Tries ever smaller endings. Returns 0 if the names went in, or else the first libuv error. */
static int finish(sealer *self)
{
    nt_seal_tail_form best = best_form(self);
    int first_fault = 0;

    self->kept = self->writer.offset;
    for (int form = (int)best; form <= NT_TAIL_NOTHING; form++) {
        bool provisional = form == NT_TAIL_NOTHING && best != NT_TAIL_NOTHING;
        int fault = append(self, (nt_seal_tail_form)form, provisional);

        if (!fault)
            return form <= NT_TAIL_NAMES ? 0 : first_fault;
        if (form == NT_TAIL_LACKING && nt_tally_rundown(&self->reading.tally) == NT_RUNDOWN_FULL)
            return append(self, NT_TAIL_NOTHING, false); /* it was good enough as it was */
        if (form == NT_TAIL_LACKING)                     /* so the next two would not fit either */
            form = NT_TAIL_NAMES;
        first_fault = first_fault ? first_fault : fault;
    }
    if (!self->reading.tally.ended || append(self, NT_TAIL_NOTHING, false))
        cut_at(self, self->kept);
    return first_fault;
}

static int cannot_write(const sealer *self, int fault, nt_error *error)
{
    return nt_fail(error, NT_E_IO, "cannot write %s: %s", self->destination, uv_strerror(fault));
}

/* Another program may have swapped or changed the file meanwhile, and then it is not ours. */
static int check_unchanged(const sealer *self, nt_seal_result *result, nt_error *error)
{
    const uv_stat_t *then = &self->studied;
    uv_stat_t now;

    if (self->temporary)
        nt_file_stat(self->destination, &now);
    else
        nt_file_fstat(self->file, &now);
    result->was_disturbed = now.st_ino != then->st_ino || now.st_size != then->st_size;
    if (!result->was_disturbed)
        return 0;
    return nt_fail(error, NT_E_IO, "another program changed %s while it was being closed",
                   self->destination);
}

static int keep_trailer(sealer *self, nt_seal_result *result)
{
    result->trailer_is_trace = self->reading.tally.has_sequel;
    return trailer_keep(&self->trailer, self->request->trailer_beside, result->trailer_is_trace,
                        &result->trailer);
}

static int seal_in_place(sealer *self, nt_seal_result *result, nt_error *error)
{
    int fault;

    if (self->reading.gzipped)
        return nt_fail(error, NT_E_USAGE, "%s is gzipped; give -o FILE for a repaired copy",
                       self->destination);
    self->file = nt_file_open(self->destination, UV_FS_O_WRONLY);
    if (self->file < 0)
        return cannot_write(self, self->file, error);
    if (check_unchanged(self, result, error)) {
        nt_file_close(self->file);
        return -1;
    }
    fault = keep_trailer(self, result);
    if (!fault) {
        result->changed = true;
        trim_in_place(self);
        fault = self->fault ? self->fault : finish(self);
    }
    nt_file_close(self->file);
    return fault ? cannot_write(self, fault, error) : 0;
}

static int open_temporary(sealer *self, nt_error *error)
{
    if (nt_path_is_special(self->destination))
        return nt_fail(error, NT_E_USAGE, "%s is not a plain file", self->destination);
    if (self->request->output && nt_file_is_locked(self->destination))
        return nt_fail(error, NT_E_IO, "%s is being recorded; choose another output",
                       self->destination);
    nt_folder_make_parent(self->destination);
    self->temporary = nt_path_temporary(self->destination);
    self->file = nt_file_open(self->temporary, UV_FS_O_WRONLY | UV_FS_O_CREAT | UV_FS_O_EXCL);
    if (self->file < 0)
        return cannot_write(self, self->file, error);
    nt_file_copy_mode(self->file, self->destination);
    return 0;
}

/* Windows cannot rename over a file that is open. */
static int replace(const sealer *self)
{
    int *lock = self->request->lock;

    if (lock && *lock >= 0) {
        nt_file_close(*lock);
        *lock = -1;
    }
    return nt_file_rename(self->temporary, self->destination);
}

/* A copy that could not be finished is dropped, since the original still has it all. */
static int seal_copy(sealer *self, nt_seal_result *result, nt_error *error)
{
    int failed, fault = 0;

    if (open_temporary(self, error))
        return -1;
    failed = study(self, error);
    if (!failed) {
        write_out(self);
        fault = self->fault ? self->fault : finish(self);
    }
    if (!failed && !fault && !self->request->output)
        fault = nt_file_sync(self->file);
    nt_file_close(self->file);
    if (!failed && !fault && !self->request->output)
        failed = check_unchanged(self, result, error);
    if (!failed && !fault)
        fault = keep_trailer(self, result);
    if (!failed && !fault)
        fault = replace(self);
    if (failed || fault) {
        nt_file_remove(self->temporary);
        return failed ? -1 : cannot_write(self, fault, error);
    }
    result->changed = needs_change(self);
    return 0;
}

static void release(sealer *self)
{
    nt_seal_tail_free(self->tail);
    nt_reading_free(&self->reading);
    trailer_free(&self->trailer);
    nt_writer_free(&self->writer);
    nt_buf_free(&self->out);
    free(self->temporary);
    *self = (sealer){self->request, self->destination};
}

static int seal(sealer *self, nt_seal_result *result, nt_error *error)
{
    if (self->request->output)
        return seal_copy(self, result, error);
    if (study(self, error))
        return -1;
    if (!needs_change(self))
        return 0;
    if (!self->has_holes || self->reading.gzipped)
        return seal_in_place(self, result, error);
    release(self);
    return seal_copy(self, result, error);
}

/* The result comes from the file itself, so that it is true whatever went wrong. */
static void read_back(const char *path, bool strict, nt_tally *tally)
{
    nt_read_options options = {{.keep_stacks = strict, .strict = strict}};
    nt_reading reading;
    nt_error ignored;

    nt_read_trace(path, &options, &reading, &ignored);
    *tally = reading.tally;
    tally->bytes = reading.stored_bytes;
    nt_reading_free(&reading);
}

/* Of a file that has been sealed by its notes, only the new ending need be read. */
static bool read_ending(sealer *self, nt_tally *tally)
{
    nt_decoder *decoder = self->reading.decoder;
    size_t size = (size_t)(self->writer.offset - self->kept), at = 0;
    uv_file file = nt_file_open(self->destination, UV_FS_O_RDONLY);
    char *bytes = nt_buf_reserve(&self->out, size + 1);
    nt_error ignored;
    nt_block block;

    nt_decoder_reopen(decoder);
    if (nt_file_read(file, bytes, size + 1, (int64_t)self->kept) == (int64_t)size)
        while (nt_decode(decoder, bytes + at, size - at, &block, &ignored) == NT_DECODED)
            at += block.size;
    nt_file_close(file);
    *tally = *nt_decoder_tally(decoder);
    return at == size && tally->ended;
}

void nt_seal_notes_free(nt_seal_notes *notes)
{
    nt_seal_tail_free(notes->tail);
    nt_decoder_free(notes->decoder);
    *notes = (nt_seal_notes){0};
}

int nt_seal(const nt_seal_request *request, nt_seal_result *result, nt_error *error)
{
    sealer self = {request, request->output ? request->output : request->path};
    const nt_tally *before = &self.reading.tally;
    uint64_t size, dropped;
    bool is_read_back;
    int failed;

    *result = (nt_seal_result){0};
    failed = seal(&self, result, error);
    size = before->bytes + before->damaged_bytes;
    dropped = self.has_holes ? before->damaged_bytes : size - NT_MIN(size, self.kept);
    result->bytes_dropped = result->changed && before->damaged_bytes ? dropped : 0;
    result->used_sidecars = self.has_sidecars;
    result->tally = *before;
    result->tally.bytes = self.reading.stored_bytes;
    is_read_back =
        self.was_noted && result->changed && !failed && read_ending(&self, &result->tally);
    release(&self);
    if (request->output && failed)
        result->tally = (nt_tally){0};
    else if (request->output || (result->changed && !is_read_back))
        read_back(self.destination, request->strict, &result->tally);
    result->status = nt_tally_status(&result->tally, request->rundown_expected);
    return failed;
}
