#include <string.h>

#include "../term.h"
#include "session.h"

enum {
    LONGEST_LABEL = 1000
};

static int run(void *settings, const nt_words *words)
{
    const char *label = words->operands.items[1];
    cJSON *request, *reply;
    int exit_code;

    (void)settings;
    if (!*label || strlen(label) > LONGEST_LABEL)
        return nt_complain_with(NT_EXIT_USAGE, "a mark's label must have 1 to 1000 bytes");
    request = nt_message_new("mark");
    nt_json_set_text(request, "label", label);
    reply = nt_session_ask(words->operands.items[0], request, &exit_code);
    if (reply && !nt_json_count(reply, "traces"))
        nt_warn("no process is being traced just now, so the mark '%s' is in no trace", label);
    cJSON_Delete(reply);
    return exit_code;
}

const nt_command nt_mark_command = {
    .name = "mark",
    .summary = "Put a labelled event into every live trace of a session",
    .usage = "SESSION LABEL",
    .description = "A label serves as --from or --to when the trace is read.",
    .examples =
        "# Cut one phase out of a benchmark\nntrace mark bench warm\nntrace mark bench done\n"
        "ntrace report bench.nettrace --from warm --to done",
    .least_operands = 2,
    .most_operands = 2,
    .run = run,
};
