/* The input of flamegraph.pl: "outer;inner SAMPLES". Its readers add up lines that repeat. */
#include "ntrace/export/convert.h"

#include <string.h>

#include "ntrace/base/text.h"
#include "ntrace/export/json.h"
#include "ntrace/profile/summary.h"

/* The format has no escapes, so a name's semicolons become colons. */
static void add_names(nt_strings *names, const nt_frames *frames)
{
    while (names->count < frames->count) {
        nt_buf name = {0};

        nt_buf_add_printable(&name, frames->items[names->count].name);
        for (char *at = name.data; (at = strchr(at, ';'));)
            *at = ':';
        nt_strings_adopt(names, nt_buf_detach(&name));
    }
}

static void add_batch(void *state, const nt_analysis *analysis, const nt_batch *batch,
                      nt_sink *sink)
{
    nt_strings *names = state;
    uint64_t *weights = nt_batch_weights(batch);

    add_names(names, &analysis->frames);
    for (size_t stack = 0; stack < batch->stacks->count && nt_sink_drain(sink); stack++) {
        nt_calls calls = nt_calls_in(batch->stacks, (uint32_t)stack);

        for (size_t i = calls.depth; i--;) {
            nt_buf_puts(&sink->buf, names->items[calls.frames[i]]);
            nt_buf_putc(&sink->buf, i ? ';' : ' ');
        }
        nt_json_number(&sink->buf, weights[2 * stack] + weights[2 * stack + 1]);
        nt_buf_putc(&sink->buf, '\n');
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
