/*
 * `live_names PID TRACE` compares what is read in a process's memory with a rundown of it, at
 * addresses all over each method. Prints a line for each method:
 *
 *     VERDICT <tab> jit|precompiled <tab> lines|none <tab> the rundown's frame <tab> ours
 *
 * The verdict is right, wrong, missing, or unmarked: the same line, but not called approximate.
 */
#include <stdio.h>
#include <string.h>

#include "../../src/inspect/clr/clr.h"
#include "../../src/nettrace/annotator.h"
#include "ntrace/nettrace/reader.h"

enum {
    PROBES = 6,   /* in each method */
    IS_JITTED = 8 /* in its flags */
};

typedef struct {
    nt_methods *methods;
    nt_annotator *annotator;
    nt_annotations lines;
    nt_frames frames;
    nt_clr *clr;
} comparison;

static void take_event(void *context, const nt_event *event)
{
    comparison *self = context;

    nt_methods_add(self->methods, event);
    nt_annotator_add(self->annotator, event);
}

static uint64_t probe(const nt_method *method, uint64_t index)
{
    return method->start + (method->size - 1) * index / (PROBES - 1);
}

/* As a seal would, if each probe were on a stack. */
static void find_lines(comparison *self, const nt_method *methods, size_t count)
{
    uint64_t *probes = nt_alloc(count * PROBES, sizeof(*probes));

    for (size_t i = 0; i < count * PROBES; i++)
        probes[i] = probe(&methods[i / PROBES], i % PROBES);
    nt_annotator_study(self->annotator, &(nt_annotated){self->methods, probes, count * PROBES});
    for (size_t i = 0; i < nt_annotator_count(self->annotator); i++) {
        nt_buf payload = {0};
        nt_event_type type = {.kind = nt_annotator_event(self->annotator, i, &payload)};
        nt_event event = {.type = &type,
                          .payload = (const uint8_t *)payload.data,
                          .payload_size = (uint32_t)payload.length};

        nt_annotations_add(&self->lines, &event);
        nt_buf_free(&payload);
    }
    nt_annotations_index(&self->lines);
    free(probes);
}

static void print_frame(const nt_frames *frames, uint32_t frame)
{
    char *place = frame == NT_NO_FRAME ? NULL : nt_frame_place(&frames->items[frame]);

    printf("\t%s %s", frame == NT_NO_FRAME ? "" : nt_function_of(frames, frame)->name,
           place ? place : "");
    free(place);
}

static const char *verdict(nt_frames *frames, uint32_t theirs, uint32_t ours)
{
    nt_source_lines lines;

    if (ours == theirs)
        return "right";
    /* A method of a module that was emitted at run time has "?" for its name. */
    if (ours == NT_NO_FRAME || strstr(nt_function_of(frames, ours)->name, "!?("))
        return "missing";
    lines = frames->items[ours].source;
    if (!lines.line && frames->items[ours].function == frames->items[theirs].function)
        return "missing";
    lines.is_approximate = true;
    return nt_frame_with_lines(frames, ours, lines) == theirs ? "unmarked" : "wrong";
}

/* A rundown has no lines for precompiled code. */
static void compare(comparison *self, const nt_method *method)
{
    nt_frames *frames = &self->frames;
    uint32_t named = nt_frame_of_method(frames, method, NT_ORIGIN_NONE), theirs = 0, ours = 0;
    bool is_jitted = method->flags & IS_JITTED, has_lines = false;

    for (uint64_t i = 0; i < PROBES && ours == theirs; i++) {
        const nt_line_range *range = nt_line_range_at(&self->lines, method->id, probe(method, i));

        theirs = range ? nt_frame_with_lines(frames, named, range->lines) : named;
        ours = nt_frame_of_code(self->clr, frames, probe(method, i), false);
        has_lines |= ours != NT_NO_FRAME && frames->items[ours].source.line;
        if (ours != NT_NO_FRAME && !is_jitted)
            ours = nt_frame_with_lines(frames, ours, (nt_source_lines){0});
    }
    printf("%s\t%s\t%s", verdict(frames, theirs, ours), is_jitted ? "jit" : "precompiled",
           has_lines ? "lines" : "none");
    print_frame(frames, theirs);
    print_frame(frames, ours);
    putchar('\n');
}

int main(int argc, char **argv)
{
    comparison self = {nt_methods_new(), nt_annotator_new()};
    nt_read_options options = {{take_event, .context = &self}};
    nt_error error = {.text = "usage: live_names PID TRACE"};
    nt_reading reading = {0};
    const nt_method *methods;
    size_t count;

    if (argc == 3 && nt_read_trace(argv[2], &options, &reading, &error) == 0)
        self.clr = nt_clr_open((uv_pid_t)strtol(argv[1], NULL, 10), &error);
    if (!self.clr) {
        fprintf(stderr, "%s\n", error.text);
        exit(1);
    }
    nt_methods_index(self.methods);
    methods = nt_methods_all(self.methods, &count);
    find_lines(&self, methods, count);
    for (size_t i = 0; i < count; i++)
        compare(&self, &methods[i]);
    nt_clr_close(self.clr);
    nt_frames_free(&self.frames);
    nt_annotations_free(&self.lines);
    nt_annotator_free(self.annotator);
    nt_methods_free(self.methods);
    nt_reading_free(&reading);
    return 0;
}
