#include "stand_in.h"

#include <string.h>

#include "ntrace/export/inspection.h"
#include "ntrace/nettrace/injector.h"

#define SAMPLE_PERIOD NT_MILLISECOND

/* Each frame passes for a body of code of its own, at a made-up address. */
enum {
    FIRST_ADDRESS = 0x10000000,
    CODE_SIZE = 16
};

/* The runtime's numbers. */
enum {
    PROCESS_INFO = 1,
    RUNDOWN_METHOD = 144,
    RUNDOWN_MODULE = 154,
    METHOD_IS_JITTED = 8,
    SAMPLE_IN_NATIVE_CODE = 1,
    SAMPLE_IN_MANAGED_CODE = 2
};

typedef struct {
    nt_injector injector;
    nt_event_queue queue;
    uint64_t time; /* of the latest event; the file's ticks are those of uv_hrtime() */
    nt_buf payload;
    nt_frames frames; /* of all the samples */
    nt_pool modules;
} encoder;

static void write_event(void *context, const nt_known_event *type, const nt_event *event)
{
    encoder *e = context;
    nt_event timed = *event;

    timed.timestamp = e->time = NT_MAX(e->time, event->timestamp);
    nt_injector_add(&e->injector, type, &timed);
}

static void write_queue(encoder *e, nt_event_queue *queue, uint64_t until)
{
    nt_event_queue_take(queue, until, write_event, e);
}

static void write_own(encoder *e, nt_own_event own)
{
    nt_event_queue_add_own(&e->queue, 0, own);
    write_queue(e, &e->queue, UINT64_MAX);
}

/* Writes e->payload, and empties it. */
static void write_known(encoder *e, const char *provider, uint32_t id, uint64_t thread,
                        nt_stack *stack)
{
    write_event(e, nt_known_event_by_id(provider, id),
                &(nt_event){.thread = thread,
                            .capture_thread = stack ? NT_PULSES_THREAD : NT_OWN_THREAD,
                            .stack = stack,
                            .payload = (const uint8_t *)e->payload.data,
                            .payload_size = (uint32_t)e->payload.length});
    nt_buf_resize(&e->payload, 0);
}

static void write_process_info(encoder *e, const nt_identity *identity)
{
    nt_buf_add_as_utf16(&e->payload, identity->command);
    nt_buf_add_as_utf16(&e->payload, "");
    nt_buf_add_as_utf16(&e->payload, "");
    write_known(e, NT_EVENTPIPE_PROVIDER, PROCESS_INFO, NT_OWN_THREAD, NULL);
}

static uint64_t address_of(uint32_t frame)
{
    return FIRST_ADDRESS + (uint64_t)frame * CODE_SIZE;
}

static void write_sample(encoder *e, const nt_frames *frames, const nt_node *thread)
{
    uint64_t *addresses = nt_alloc(thread->stack.depth, sizeof(*addresses));
    nt_stack stack = {addresses};

    for (size_t i = 0; i < thread->stack.depth; i++)
        if (nt_is_managed(nt_function_of(frames, thread->stack.frames[i])))
            addresses[stack.depth++] =
                address_of(nt_frame_copy(&e->frames, frames, thread->stack.frames[i])) + 1;
    if (stack.depth) {
        nt_buf_u32(&e->payload,
                   thread->flags & NT_IS_RUNNING ? SAMPLE_IN_MANAGED_CODE : SAMPLE_IN_NATIVE_CODE);
        write_known(e, NT_SAMPLE_PROVIDER, 0, thread->id, &stack);
    }
    free(addresses);
}

static void write_round(encoder *e, const nt_inspection *inspection)
{
    for (size_t i = 0; i < inspection->count; i++)
        if (inspection->nodes[i].kind == NT_NODE_THREAD)
            write_sample(e, &inspection->frames, &inspection->nodes[i]);
}

static void write_inspection(encoder *e, const nt_kept_inspection *kept)
{
    nt_event_queue parts = {NT_INSPECTIONS_THREAD};
    nt_inspection inspection = {0};

    nt_event_queue_add_inspection(&parts, kept->time, &kept->json);
    write_queue(e, &parts, UINT64_MAX);
    nt_inspection_parse(kept->json.data, kept->json.length, &inspection);
    /* TraceEvent's thread time shows a sample only once the thread's next one has ended it. */
    write_round(e, &inspection);
    e->time += SAMPLE_PERIOD;
    write_round(e, &inspection);
    nt_inspection_free(&inspection);
    nt_event_queue_free(&parts);
}

/* Writes a module the first time that it is met. Returns its id. */
static uint64_t write_module(encoder *e, const nt_function *function)
{
    size_t known = e->modules.count;
    uint64_t id = nt_intern_text(&e->modules, function->module) + UINT64_C(1);
    char *path;

    if (id <= known)
        return id;
    path = nt_format("%s.dll", function->module);
    nt_buf_u64(&e->payload, id);
    nt_buf_u64(&e->payload, id); /* its assembly's */
    nt_buf_u64(&e->payload, 0);  /* flags, and a reserved field */
    nt_buf_add_as_utf16(&e->payload, path);
    nt_buf_add_as_utf16(&e->payload, "");
    write_known(e, NT_RUNDOWN_PROVIDER, RUNDOWN_MODULE, NT_OWN_THREAD, NULL);
    free(path);
    if (function->origin == NT_ORIGIN_APPLICATION || function->origin == NT_ORIGIN_PACKAGE)
        write_own(e, (nt_own_event){NT_EVENT_MODULE_OWNER,
                                    .module_owner = {function->origin == NT_ORIGIN_APPLICATION,
                                                     function->module}});
    return id;
}

/* The length of the type in "Shop.Cart`1[Shop.Item]..ctor". */
static size_t type_length(const char *name)
{
    size_t length = 0, depth = 0;

    for (size_t i = 1; name[i]; i++) {
        if (name[i] == '[' || name[i] == '<')
            depth++;
        else if ((name[i] == ']' || name[i] == '>') && depth)
            depth--;
        else if (name[i] == '.' && name[i - 1] != '.' && !depth)
            length = i;
    }
    return length;
}

/* Takes "App!Shop.Cart.Add(int32)" apart again. */
static void write_method(encoder *e, uint32_t frame)
{
    const nt_function *function = nt_function_of(&e->frames, frame);
    const nt_source_lines *source = &e->frames.items[frame].source;
    const char *mark = strchr(function->name, '!'), *full = mark ? mark + 1 : function->name;
    char *type = nt_strndup(full, strcspn(full, "("));
    size_t length = type_length(type);
    nt_method method = {.start = address_of(frame),
                        .size = CODE_SIZE,
                        .flags = METHOD_IS_JITTED,
                        .id = address_of(frame),
                        .module_id = write_module(e, function),
                        .type = length ? type : "",
                        .name = length ? type + length + 1 : type,
                        .signature = full + strlen(type)};

    if (length)
        type[length] = '\0';
    nt_buf_add_method(&e->payload, &method);
    write_known(e, NT_RUNDOWN_PROVIDER, RUNDOWN_METHOD, NT_OWN_THREAD, NULL);
    if (source->file)
        write_own(e, (nt_own_event){NT_EVENT_SOURCE_LINE,
                                    .source_line = {method.id, method.start, method.size,
                                                    source->line, source->last_line,
                                                    source->is_approximate, source->file, ""}});
    free(type);
}

static void write_events(encoder *e, const nt_stand_in *stand_in)
{
    write_process_info(e, stand_in->identity);
    write_own(e, (nt_own_event){NT_EVENT_RECORDING, .recording_note = {stand_in->kinds, ""}});
    for (size_t i = 0; i < stand_in->inspection_count; i++) {
        write_queue(e, stand_in->marks, stand_in->inspections[i].time);
        write_inspection(e, &stand_in->inspections[i]);
    }
    write_queue(e, stand_in->marks, UINT64_MAX);
    /* TraceEvent names only the frames that it has met, so the names must sort after them all. */
    e->time = NT_MAX(e->time + 1, stand_in->ended);
    write_queue(e, stand_in->facts, UINT64_MAX);
    for (uint32_t i = 0; i < e->frames.count; i++)
        write_method(e, i);
}

void nt_stand_in_encode(const nt_stand_in *stand_in, nt_buf *out)
{
    nt_trace_header header = {
        .pointer_size = sizeof(void *),
        .pid = (uint32_t)stand_in->identity->pid,
        .processors = uv_available_parallelism(),
        .sample_period = SAMPLE_PERIOD,
        .start_time = (int64_t)(nt_wall_clock() - (uv_hrtime() - stand_in->began) / NT_MILLISECOND),
        .start_ticks = stand_in->began,
        .frequency = NT_SECOND,
    };
    encoder e = {.queue = {NT_OWN_THREAD}, .time = stand_in->began};
    nt_writer writer = {out, 0, 4};
    const nt_buf *blocks;

    nt_write_header(&writer, &header);
    nt_injector_begin(&e.injector, &(nt_tally){header, writer.offset});
    write_events(&e, stand_in);
    blocks = nt_injector_end(&e.injector);
    nt_buf_add(out, blocks->data, blocks->length);
    writer.offset = out->length;
    nt_write_sequence_point(&writer, e.time, 0, 0);
    nt_write_end(&writer);
    nt_writer_free(&writer);
    nt_injector_free(&e.injector);
    nt_event_queue_free(&e.queue);
    nt_buf_free(&e.payload);
    nt_frames_free(&e.frames);
    nt_pool_free(&e.modules);
}
