/* The hidden commands, by which ntrace starts further copies of itself. */
#include "ntrace/cli/collect.h"
#include "ntrace/os/resumer.h"
#include "ntrace/os/terminal.h"
#include "ntrace/record/guard.h"
#include "ntrace/record/hook.h"
#include "ntrace/record/recorder.h"
#include "ntrace/record/tunnel.h"
#include "term.h"

static int refuse(void)
{
    return nt_complain_with(NT_EXIT_USAGE,
                            "that command is for ntrace's own use; see `ntrace --help`");
}

static int run_recorder(void *settings, const nt_words *words)
{
    nt_collect_settings *s = settings;
    int exit_code = NT_EXIT_OK;
    nt_helper *helper;
    nt_error error;
    uv_file front;

    s->config.parent = (uv_pid_t)strtol(words->operands.items[1], NULL, 10);
    if (nt_collect_plan(s, &words->tail, &error))
        exit_code = nt_complain(&error);
    else if ((helper = nt_helper_begin(words->operands.items[0], &front)) != NULL)
        nt_recorder_run(&s->config, helper, front);
    else
        exit_code = refuse();
    nt_collect_release(s);
    return exit_code;
}

static int run_with_operand(const nt_words *words, void (*run)(const char *, nt_helper *, uv_file))
{
    uv_file starter;
    nt_helper *helper = nt_helper_begin(words->operands.items[0], &starter);

    if (!helper)
        return refuse();
    run(words->operands.items[1], helper, starter);
    return NT_EXIT_OK;
}

static int run_guard(void *settings, const nt_words *words)
{
    (void)settings;
    return run_with_operand(words, nt_guard);
}

static int run_resumer(void *settings, const nt_words *words)
{
    (void)settings;
    return run_with_operand(words, nt_resumer);
}

static int run_hook(void *settings, const nt_words *words)
{
    uv_file recorder;
    nt_helper *helper = nt_helper_begin(words->operands.items[0], &recorder);

    (void)settings;
    if (!helper || !words->tail.count)
        return refuse();
    nt_hook(words->tail.items[0], helper, recorder);
    return NT_EXIT_OK;
}

static int run_terminal(void *settings, const nt_words *words)
{
    uv_file recorder;
    nt_helper *helper = nt_helper_begin(words->operands.items[0], &recorder);

    (void)settings;
    if (!helper || !nt_terminal_host(words->operands.items[1], &words->tail, helper, recorder))
        return refuse();
    return NT_EXIT_OK;
}

static int run_tunnel(void *settings, const nt_words *words)
{
    char *const *operands = words->operands.items;
    uv_file starter;
    nt_helper *helper = nt_helper_begin(operands[0], &starter);

    (void)settings;
    if (!helper)
        return refuse();
    nt_tunnel(operands[1], operands[2], helper, starter);
    return NT_EXIT_OK;
}

const nt_command nt_recorder_command = {
    .name = "recorder",
    .usage = "TOKEN PARENT [options of collect]",
    .options = nt_collect_options,
    .settings_size = sizeof(nt_collect_settings),
    .defaults = &nt_collect_defaults,
    .least_operands = 2,
    .most_operands = 2,
    .takes_tail = true,
    .run = run_recorder,
    .preset = nt_collect_preset,
};

const nt_command nt_guard_command = {
    .name = "guard",
    .usage = "TOKEN PORT",
    .least_operands = 2,
    .most_operands = 2,
    .run = run_guard,
};

const nt_command nt_resumer_command = {
    .name = "resumer",
    .usage = "TOKEN LIST",
    .least_operands = 2,
    .most_operands = 2,
    .run = run_resumer,
};

const nt_command nt_hook_command = {
    .name = "hook",
    .usage = "TOKEN -- COMMAND",
    .least_operands = 1,
    .most_operands = 1,
    .takes_tail = true,
    .run = run_hook,
};

const nt_command nt_terminal_command = {
    .name = "terminal",
    .usage = "TOKEN TERMINAL -- COMMAND [ARG...]",
    .least_operands = 2,
    .most_operands = 2,
    .takes_tail = true,
    .run = run_terminal,
};

const nt_command nt_tunnel_command = {
    .name = "tunnel",
    .usage = "TOKEN KIND PATIENCE",
    .least_operands = 3,
    .most_operands = 3,
    .run = run_tunnel,
};
