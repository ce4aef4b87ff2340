#include "ntrace/nettrace/seal_tail.h"

#include <string.h>

#include "annotator.h"
#include "ntrace/base/map.h"
#include "ntrace/nettrace/aot_events.h"
#include "ntrace/nettrace/methods.h"
#include "ntrace/nettrace/own_events.h"
#include "ntrace/nettrace/reader.h"
#include "ntrace/os/file.h"

/* Where something was found. */
enum {
    IN_TRACE = NT_NAMED_BY_TRACE,
    IN_CLOSING = 2,
    IN_SIDECAR = 4 /* or among the names that were read, which other tools do not take either */
};

enum {
    RUNDOWN_METHOD = 144,
    RUNDOWN_MODULE = 154,
    RUNDOWN_RUNTIME = 187,
    PROCESS_INFO = 1,
    CLOCK_SLACK = 60000 /* milliseconds that the wall clock may be set by, within one run */
};

/* The payload of an event that is needed once. */
typedef struct {
    nt_buf payload;
    uint32_t version;
    unsigned sources;
    bool used;
} fact;

struct nt_seal_tail {
    const nt_seal_request *request;
    nt_trace_header header;
    unsigned source; /* of the events that are being added */
    bool belongs;    /* whether they are of this process */
    bool has_rundown;
    nt_methods *methods;
    nt_annotator *annotator;
    nt_map frames; /* every address in a stack */
    bool *used;    /* for each method, whether a stack has it */
    fact *modules;
    size_t module_capacity;
    nt_map module_numbers; /* id to index + 1 */
    fact process, runtime;
    nt_aot_program aot;
};

/* One of the two threads that appended events are on. */
typedef struct {
    uint64_t key;
    uint32_t sequence;
} writer_thread;

typedef struct {
    nt_seal_tail *tail;
    nt_writer *writer;
    void (*drain)(void *context);
    void *context;
    unsigned present; /* the sources whose content needs no repeating */
    uint64_t timestamp;
    uint32_t next_id;
    nt_pool types; /* provider, event and version, numbered from `next_id` */
    writer_thread own, runtime;
    uint64_t no_thread; /* the key of NT_THREADLESS */
    nt_buf payload;
} tail_writer;

static void note_fact(fact *known, const nt_event *event, unsigned source)
{
    known->sources |= source;
    known->version = event->type->version;
    nt_buf_resize(&known->payload, 0);
    nt_buf_add(&known->payload, event->payload, event->payload_size);
}

static fact *module_of(nt_seal_tail *tail, const nt_event *event)
{
    nt_cursor payload = nt_payload_of(event);
    uint64_t *number = nt_map_at(&tail->module_numbers, nt_take_u64(&payload));

    if (!*number) {
        *number = tail->module_numbers.count;
        NT_GROW(tail->modules, tail->module_numbers.count, tail->module_capacity);
        tail->modules[*number - 1] = (fact){0};
    }
    return &tail->modules[*number - 1];
}

static void note_aot_program(nt_seal_tail *tail, const nt_event *event)
{
    nt_buf texts = {0};
    nt_aot_note note = nt_read_own_event(event, &texts).aot_note;

    tail->aot =
        (nt_aot_program){note.start, note.size, nt_strdup(note.path), nt_strdup(note.build_id)};
    nt_buf_free(&texts);
}

bool nt_seal_tail_add_frame(nt_seal_tail *tail, uint64_t address)
{
    return !(*nt_map_at(&tail->frames, address))++;
}

NT_OUT_OF_LINE static void note_event(nt_seal_tail *tail, const nt_event *event)
{
    nt_event_kind kind = event->type->kind;
    unsigned source = event->capture_thread == NT_NAMES_THREAD ? IN_SIDECAR : tail->source;

    /* Native names and inlined calls are in the trace itself, so none is ever lacking. */
    if (nt_methods_want(event) && kind != NT_EVENT_NATIVE_SYMBOL && !nt_tells_of_inlining(kind))
        nt_methods_add_from(tail->methods, event, source);
    /* Another trace's annotations would pass for ones that this trace has already. */
    if (tail->source == IN_TRACE || !nt_is_annotation(kind))
        nt_annotator_add(tail->annotator, event);
    if (kind == NT_EVENT_MODULE)
        note_fact(module_of(tail, event), event, source);
    else if (kind == NT_EVENT_PROCESS_INFO)
        note_fact(&tail->process, event, tail->source);
    else if (kind == NT_EVENT_RUNTIME_INFO)
        note_fact(&tail->runtime, event, source);
    else if (kind == NT_EVENT_AOT_PROGRAM && !tail->aot.path)
        note_aot_program(tail, event);
}

void nt_seal_tail_add(nt_seal_tail *tail, const nt_event *event)
{
    if (event->stack && !event->stack->tag) {
        event->stack->tag = 1;
        for (uint32_t i = 0; i < event->stack->depth; i++)
            nt_seal_tail_add_frame(tail, event->stack->frames[i]);
    }
    if (!nt_is_routine(event))
        note_event(tail, event);
}

/* The wall-clock time of tick 0, which is another after each boot. */
static int64_t boot_time(const nt_trace_header *header)
{
    return header->start_time - (int64_t)(nt_ticks_to_ns(header, header->start_ticks) / 1000000);
}

static void check_owner(void *context, const nt_trace_header *other)
{
    nt_seal_tail *tail = context;
    const nt_trace_header *own = &tail->header;
    int64_t drift = boot_time(other) - boot_time(own);

    if (!own->version && (!own->pid || own->pid == other->pid)) {
        tail->header = *other;
        drift = 0;
    }
    tail->belongs = other->pid == own->pid && other->pointer_size == own->pointer_size &&
                    (tail->source == IN_CLOSING || !own->start_time || llabs(drift) < CLOCK_SLACK);
}

static bool while_it_belongs(void *context, const nt_block *block)
{
    (void)block;
    return ((nt_seal_tail *)context)->belongs;
}

static void add_event(void *context, const nt_event *event)
{
    nt_seal_tail_add(context, event);
}

/* Whatever is wrong with such a stream, what came before the fault is good. */
static bool gather_from(nt_seal_tail *tail, const char *path, unsigned source)
{
    nt_read_options options = {
        {.event = add_event, .context = tail, .strict = tail->request->strict},
        .header = check_owner,
        .block = while_it_belongs};
    nt_reading reading;
    nt_error ignored;

    if (nt_path_is_special(path))
        return false;
    tail->source = source;
    tail->belongs = false;
    nt_read_trace(path, &options, &reading, &ignored);
    if (source == IN_CLOSING)
        tail->has_rundown = nt_tally_rundown(&reading.tally) == NT_RUNDOWN_FULL;
    nt_reading_free(&reading);
    return tail->belongs;
}

/* The caller frees them. */
static uint64_t *sorted_frames(const nt_seal_tail *tail)
{
    uint64_t *frames = nt_alloc(tail->frames.count, sizeof(*frames));
    size_t count = 0, position = 0;

    for (nt_map_entry *entry; (entry = nt_map_next(&tail->frames, &position)) != NULL;)
        frames[count++] = entry->key;
    NT_SORT(frames, count, nt_compare_u64);
    return frames;
}

/* Only these are written: a compiler has tens of thousands of methods, and room may be short. */
static void find_used_methods(nt_seal_tail *tail, const uint64_t *frames, const nt_tally *trace)
{
    size_t frame_count = tail->frames.count, next = 0, count;
    const nt_method *methods = nt_methods_all(tail->methods, &count);

    tail->used = nt_alloc(count, sizeof(*tail->used));
    for (size_t i = 0; i < count; i++) {
        while (next < frame_count && frames[next] < methods[i].start)
            next++;
        tail->used[i] = next < frame_count && frames[next] - methods[i].start < methods[i].size &&
                        methods[i].unloaded >= trace->first_timestamp;
    }
}

static void find_used_modules(nt_seal_tail *tail)
{
    size_t count;
    const nt_method *methods = nt_methods_all(tail->methods, &count);

    nt_methods_find_modules(tail->methods, tail->used);
    for (size_t i = 0; i < count; i++) {
        uint64_t module = nt_map_get(&tail->module_numbers, methods[i].module_id);

        if (tail->used[i] && module)
            tail->modules[module - 1].used = true;
    }
}

/* After a cut, the sidecars go on to tell of tests that belong in a later file. */
static void annotate(nt_seal_tail *tail, const uint64_t *frames, const nt_tally *trace)
{
    const nt_seal_request *request = tail->request;
    nt_annotated annotated = {tail->methods, frames, tail->frames.count,
                              request->closing_rundown ? trace->last_timestamp : NT_NEVER,
                              request->root};

    nt_annotator_study(tail->annotator, &annotated);
}

bool nt_seal_tail_gather(nt_seal_tail *tail, const nt_seal_request *request,
                         nt_trace_header *header, const nt_tally *trace)
{
    const char *stem = request->sidecars_of ? request->sidecars_of : request->path;
    nt_strings paths = nt_sidecar_paths(stem);
    bool found = false;
    uint64_t *frames;

    tail->request = request;
    tail->header = *header;
    for (size_t i = 0; request->earlier && i < request->earlier->count; i++)
        found |= gather_from(tail, request->earlier->items[i], IN_SIDECAR);
    for (size_t i = 0; i < paths.count; i++)
        found |= gather_from(tail, paths.items[i], IN_SIDECAR);
    nt_strings_free(&paths);
    if (request->closing_rundown)
        found |= gather_from(tail, request->closing_rundown, IN_CLOSING);
    frames = sorted_frames(tail);
    tail->source = IN_SIDECAR;
    if (tail->aot.path)
        found |= nt_aot_rundown(&tail->aot, request->root, frames, tail->frames.count,
                                &(nt_consumer){add_event, .context = tail});
    nt_methods_index(tail->methods);
    find_used_methods(tail, frames, trace);
    find_used_modules(tail);
    annotate(tail, frames, trace);
    free(frames);
    *header = tail->header;
    return found;
}

bool nt_seal_tail_has_rundown(const nt_seal_tail *tail)
{
    return tail->has_rundown;
}

bool nt_seal_tail_annotates(const nt_seal_tail *tail)
{
    return nt_annotator_count(tail->annotator) > 0;
}

static unsigned present_with(nt_seal_tail_form form)
{
    return form == NT_TAIL_RUNDOWN ? IN_TRACE | IN_CLOSING : IN_TRACE;
}

uint64_t nt_seal_tail_methods(const nt_seal_tail *tail, nt_seal_tail_form form)
{
    size_t count, lacking = 0;
    const nt_method *methods = nt_methods_all(tail->methods, &count);

    for (size_t i = 0; i < count && form <= NT_TAIL_NAMES; i++)
        lacking += tail->used[i] && !(methods[i].named_by & present_with(form));
    return lacking;
}

/* Writes self->payload, and empties it. */
static void write_event(tail_writer *self, writer_thread *thread, const nt_known_event *known,
                        uint32_t version)
{
    uint32_t key[] = {known->id, version, strcmp(known->provider, NT_RUNDOWN_PROVIDER) == 0,
                      known->kind == NT_EVENT_PROCESS_INFO};
    size_t defined = self->types.count;
    nt_record record = {
        {.timestamp = self->timestamp,
         .thread = nt_is_stored_threadless(known->kind) ? self->no_thread : thread->key,
         .capture_thread = thread->key,
         .payload = (const uint8_t *)self->payload.data,
         .payload_size = (uint32_t)self->payload.length,
         .sorted = true},
        .type_id = self->next_id + nt_intern(&self->types, key, sizeof(key)),
        .sequence = ++thread->sequence};

    if (self->types.count > defined)
        nt_write_type(self->writer, record.type_id, known, version);
    nt_write_event(self->writer, &record);
    nt_buf_resize(&self->payload, 0);
    self->drain(self->context);
}

static void write_known(tail_writer *self, const char *provider, uint32_t id, uint32_t version)
{
    write_event(self, &self->own, nt_known_event_by_id(provider, id), version);
}

static void write_own(tail_writer *self, nt_own_event own)
{
    nt_buf_add_own_event(&self->payload, &own);
    write_event(self, &self->own, nt_own_event_type(own.kind), 0);
}

static void write_method(tail_writer *self, const nt_method *method)
{
    nt_buf_add_method(&self->payload, method);
    write_known(self, NT_RUNDOWN_PROVIDER, RUNDOWN_METHOD, 1);
    if (method->unloaded != NT_NEVER || nt_methods_vary(self->tail->methods, method->start))
        write_own(self, (nt_own_event){NT_EVENT_METHOD_LIFETIME,
                                       .method_lifetime = {method->id, method->start,
                                                           method->loaded, method->unloaded}});
}

static void write_methods(tail_writer *self, bool unloaded)
{
    size_t count;
    const nt_method *methods = nt_methods_all(self->tail->methods, &count);

    for (size_t i = 0; i < count; i++)
        if (self->tail->used[i] && !(methods[i].named_by & self->present) &&
            (methods[i].unloaded != NT_NEVER) == unloaded)
            write_method(self, &methods[i]);
}

static void write_fact(tail_writer *self, const fact *known, uint32_t id)
{
    if (!known->sources || (known->sources & self->present))
        return;
    nt_buf_add(&self->payload, known->payload.data, known->payload.length);
    write_known(self, NT_RUNDOWN_PROVIDER, id, known->version);
}

static void write_names(tail_writer *self)
{
    const nt_seal_tail *tail = self->tail;

    write_fact(self, &tail->runtime, RUNDOWN_RUNTIME);
    /* TraceEvent gives a reused address to the first claim, and a real rundown has the last. */
    write_methods(self, false);
    write_methods(self, true);
    for (size_t i = 0; i < tail->module_numbers.count; i++)
        if (tail->modules[i].used)
            write_fact(self, &tail->modules[i], RUNDOWN_MODULE);
    for (size_t i = 0; i < nt_annotator_count(tail->annotator); i++)
        write_event(self, &self->own,
                    nt_own_event_type(nt_annotator_event(tail->annotator, i, &self->payload)), 0);
}

static void write_process(tail_writer *self)
{
    const fact *process = &self->tail->process;
    const char *command_line = self->tail->request->command_line;
    nt_cursor payload = nt_cursor_over(process->payload.data, process->payload.length);

    if ((process->sources & IN_TRACE) || (!process->sources && !command_line))
        return;
    if (!process->sources)
        nt_buf_add_as_utf16(&self->payload, command_line);
    for (int field = !process->sources; field < 3; field++) {
        nt_utf16 text = nt_take_utf16(&payload);

        nt_buf_add(&self->payload, text.units, text.count * 2);
        nt_buf_u16(&self->payload, 0);
    }
    write_known(self, NT_EVENTPIPE_PROVIDER, PROCESS_INFO, 1);
}

static void write_seal(tail_writer *self, uint64_t methods)
{
    const char *reason = self->tail->request->reason;
    nt_seal_note note = {reason ? reason : "", (uint32_t)methods, NT_VERSION};

    write_own(self, (nt_own_event){NT_EVENT_SEAL, .seal_note = note});
}

/* The names that the rundown lacks go before its last event, which stays the last. */
static void copy_rundown_event(void *context, const nt_event *event)
{
    const nt_event_type *type = event->type;
    nt_known_event known = {NT_RUNDOWN_PROVIDER, type->id, "", type->keywords, type->level};
    tail_writer *self = context;

    if (!type->is_rundown)
        return;
    if (type->kind == NT_EVENT_RUNDOWN_END)
        write_names(self);
    nt_buf_add(&self->payload, event->payload, event->payload_size);
    write_event(self, &self->runtime, &known, type->version);
}

static void copy_rundown(tail_writer *self)
{
    nt_read_options options = {{.event = copy_rundown_event, .context = self}};
    nt_reading reading;
    nt_error ignored; /* the file is judged afterwards, by what it holds */

    nt_read_trace(self->tail->request->closing_rundown, &options, &reading, &ignored);
    nt_reading_free(&reading);
}

static writer_thread claim_thread(tail_writer *self, const nt_decoder *decoder, uint64_t thread)
{
    if (self->writer->version < 6)
        return (writer_thread){thread, nt_decoder_sequence(decoder, thread)};
    nt_write_thread(self->writer, self->next_id, self->tail->header.pid, thread);
    return (writer_thread){self->next_id++, 0};
}

void nt_seal_tail_write(nt_seal_tail *tail, nt_seal_tail_form form, const nt_decoder *decoder,
                        nt_writer *writer, void (*drain)(void *context), void *context)
{
    const nt_tally *trace = nt_decoder_tally(decoder);
    tail_writer self = {tail, writer, drain, context, present_with(form)};

    if (form == NT_TAIL_NOTHING)
        return;
    /* TraceEvent names only the frames that it has met, so this must sort after them all. */
    self.timestamp =
        NT_MAX(NT_MAX(trace->last_timestamp, trace->settled_timestamp), tail->header.start_ticks) +
        1;
    self.next_id = (uint32_t)nt_decoder_unused_id(decoder);
    self.own = claim_thread(&self, decoder, NT_OWN_THREAD);
    self.no_thread = claim_thread(&self, decoder, NT_THREADLESS).key;
    if (form <= NT_TAIL_NAMES)
        write_process(&self);
    if (form == NT_TAIL_RUNDOWN) {
        self.runtime = claim_thread(&self, decoder, NT_SPLICE_THREAD);
        copy_rundown(&self);
    } else if (form <= NT_TAIL_NAMES) {
        write_names(&self);
    }
    if (form > NT_TAIL_RUNDOWN || trace->rundown_lost)
        write_seal(&self, nt_seal_tail_methods(tail, form));
    nt_write_sequence_point(writer, self.timestamp, 0, 0);
    nt_pool_free(&self.types);
    nt_buf_free(&self.payload);
}

nt_seal_tail *nt_seal_tail_new(void)
{
    nt_seal_tail *tail = nt_alloc(1, sizeof(*tail));

    tail->source = IN_TRACE;
    tail->methods = nt_methods_new();
    tail->annotator = nt_annotator_new();
    return tail;
}

void nt_seal_tail_free(nt_seal_tail *tail)
{
    if (!tail)
        return;
    for (size_t i = 0; i < tail->module_numbers.count; i++)
        nt_buf_free(&tail->modules[i].payload);
    nt_buf_free(&tail->process.payload);
    nt_buf_free(&tail->runtime.payload);
    nt_aot_program_free(&tail->aot);
    nt_methods_free(tail->methods);
    nt_annotator_free(tail->annotator);
    nt_map_free(&tail->frames);
    nt_map_free(&tail->module_numbers);
    free(tail->modules);
    free(tail->used);
    free(tail);
}
