/* `ntrace completion`, and the hidden command that its scripts ask for what changes. */
#include <inttypes.h>

#include "ntrace/cli/shells.h"
#include "ntrace/ipc/discover.h"
#include "ntrace/ipc/providers.h"
#include "session/session.h"
#include "term.h"

/* What to print for one operand. It has one of the two functions. */
typedef struct {
    const char *word;
    void (*write)(nt_buf *out);
    void (*describe)(nt_buf *out, nt_command_list commands);
} writer;

static int print(const writer *writers, const nt_words *words, const nt_command *command)
{
    const char *word = words->operands.items[0];
    nt_buf out = {0};

    while (writers->word && !nt_same_word(writers->word, word))
        writers++;
    if (!writers->word)
        return nt_complain_with(NT_EXIT_USAGE, "'%s' is not one of %s", word, command->usage);
    if (writers->write)
        writers->write(&out);
    else
        writers->describe(&out, words->commands);
    nt_print("%s", nt_buf_text(&out));
    nt_buf_free(&out);
    return NT_EXIT_OK;
}

static int run_completion(void *settings, const nt_words *words)
{
    static const writer shells[] = {
        {"bash", .describe = nt_complete_bash},
        {"zsh", .describe = nt_complete_zsh},
        {"fish", .describe = nt_complete_fish},
        {"powershell", .describe = nt_complete_powershell},
        {"pwsh", .describe = nt_complete_powershell},
        {NULL},
    };

    (void)settings;
    return print(shells, words, &nt_completion_command);
}

static void add_candidate(nt_buf *out, const char *value, const char *remark)
{
    nt_buf_add_printable(out, value);
    if (*remark)
        nt_buf_putc(out, '\t');
    nt_buf_add_printable(out, remark);
    nt_buf_putc(out, '\n');
}

static void add_commands(nt_buf *out, nt_command_list commands)
{
    NT_EACH_COMMAND (command, commands)
        add_candidate(out, command->name, command->summary);
}

static void add_profiles(nt_buf *out)
{
    for (const nt_provider_profile *profile = nt_provider_profiles; profile->name; profile++)
        add_candidate(out, profile->name, profile->description);
}

static void add_additions(nt_buf *out)
{
    for (const nt_provider_profile *addition = nt_provider_additions; addition->name; addition++)
        add_candidate(out, addition->name, addition->description);
}

static void add_sessions(nt_buf *out)
{
    nt_error ignored;
    cJSON *entries = nt_session_list(&ignored);
    const cJSON *entry;

    cJSON_ArrayForEach (entry, entries)
        add_candidate(out, nt_json_text(entry, "session"), "");
    cJSON_Delete(entries);
}

static void add_processes(nt_buf *out, bool by_name)
{
    nt_identity *identities;
    size_t count = nt_list_runtimes(&identities);

    for (size_t i = 0; i < count; i++) {
        char *pid = nt_format("%" PRIu64, identities[i].pid);

        add_candidate(out, by_name ? identities[i].name : pid, identities[i].command);
        nt_identity_free(&identities[i]);
        free(pid);
    }
    free(identities);
}

static void add_pids(nt_buf *out)
{
    add_processes(out, false);
}

static void add_names(nt_buf *out)
{
    add_processes(out, true);
}

static int run_candidates(void *settings, const nt_words *words)
{
    static const writer kinds[] = {
        {"commands", .describe = add_commands},
        {"profiles", add_profiles},
        {"additions", add_additions},
        {"sessions", add_sessions},
        {"pids", add_pids},
        {"names", add_names},
        {NULL},
    };

    (void)settings;
    return print(kinds, words, &nt_candidates_command);
}

const nt_command nt_completion_command = {
    .name = "completion",
    .summary = "Print a script that completes ntrace's arguments in a shell",
    .usage = "bash|zsh|fish|powershell",
    .description = "It completes commands, options, their choices, profiles, live sessions and "
                   ".NET processes. The packages install it for bash, zsh and fish.",
    .examples = "# In ~/.bashrc; ~/.zshrc takes the same with zsh, after compinit\n"
                "source <(ntrace completion bash)\n"
                "# In fish\nntrace completion fish > ~/.config/fish/completions/ntrace.fish\n"
                "# In PowerShell's $PROFILE\n"
                "ntrace completion powershell | Out-String | Invoke-Expression",
    .least_operands = 1,
    .most_operands = 1,
    .run = run_completion,
};

const nt_command nt_candidates_command = {
    .name = "candidates",
    .usage = "commands|profiles|additions|sessions|pids|names",
    .least_operands = 1,
    .most_operands = 1,
    .run = run_candidates,
};
