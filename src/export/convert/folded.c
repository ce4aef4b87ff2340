/* The input of flamegraph.pl: "outer;inner WEIGHT". Its readers add up lines that repeat. */
#include "ntrace/export/convert.h"

#include <string.h>

#include "ntrace/base/text.h"
#include "ntrace/export/json.h"

/* The format has no escapes, so a name's semicolons become colons. */
static void add_names(nt_strings *names, const nt_frames *frames)
{
    while (names->count < frames->count) {
        nt_buf name = {0};

        nt_buf_add_printable(&name, nt_function_of(frames, (uint32_t)names->count)->name);
        for (char *at = name.data; (at = strchr(at, ';'));)
            *at = ':';
        if (frames->items[names->count].is_inlined)
            nt_buf_puts(&name, "_[i]"); /* as flamegraph.pl has it */
        nt_strings_adopt(names, nt_buf_detach(&name));
    }
}

static void add_batch(void *state, const nt_conversion *c, const nt_batch *batch)
{
    nt_strings *names = state; /* by frame */
    uint64_t *weights = nt_batch_weights(batch, c->metric);
    nt_buf *out = &c->sink->buf;

    add_names(names, &c->profile->frames);
    for (uint32_t stack = 0; stack < batch->stacks->count && nt_sink_drain(c->sink); stack++) {
        nt_calls calls = nt_calls_in(batch->stacks, stack);

        if (!weights[stack])
            continue;
        for (size_t i = calls.depth; i--;) {
            nt_buf_puts(out, names->items[calls.frames[i]]);
            nt_buf_putc(out, i ? ';' : ' ');
        }
        nt_json_number(out, weights[stack]);
        nt_buf_putc(out, '\n');
    }
    free(weights);
}

static void release(void *state)
{
    nt_strings_free(state);
}

const nt_exporter nt_folded_exporter = {
    NT_DETAIL_TOTALS, sizeof(nt_strings), NULL, add_batch, NULL, release,
};
