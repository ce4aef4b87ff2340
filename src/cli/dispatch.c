#include "ntrace/cli/command.h"

#include <string.h>

#include "ntrace/os/file.h"
#include "term.h"

#define ADDRESS(name) &nt_##name##_command,
const nt_command *const nt_commands[] = {NT_COMMANDS(ADDRESS) NULL};
#undef ADDRESS

static void expand_wildcards(nt_strings *operands)
{
    nt_strings paths = {0};

    for (size_t i = 0; i < operands->count; i++)
        nt_path_expand(operands->items[i], &paths);
    nt_strings_free(operands);
    *operands = paths;
}

static int run(const nt_command *command, const nt_strings *arguments)
{
    void *settings = nt_alloc(1, command->settings_size);
    nt_common_settings common = {0};
    nt_words words = {.all = arguments, .commands = nt_commands};
    int exit_code = NT_EXIT_OK;
    nt_error error;
    bool failed;

    if (command->defaults)
        memcpy(settings, command->defaults, command->settings_size);
    failed = nt_parse_options(command, settings, &common, &words, &error) != 0;
    if (common.quiet)
        nt_term_be_quiet();
    if (common.help) {
        nt_print_help(nt_commands, command);
    } else if (failed) {
        if (command->refused)
            command->refused(settings);
        exit_code = nt_complain(&error);
    } else {
        if (command->takes_wildcards)
            expand_wildcards(&words.operands);
        exit_code = command->run(settings, &words);
    }
    nt_release_options(command, settings, &words);
    free(settings);
    return exit_code;
}

static int run_words(const nt_strings *words)
{
    const char *first = words->count ? words->items[0] : "--help";
    const nt_command *command;
    nt_error error;

    if (nt_same_word(first, "--version")) {
        nt_print("ntrace %s\n", NT_VERSION);
        return NT_EXIT_OK;
    }
    if (nt_same_word(first, "--help") || nt_same_word(first, "-h") || nt_same_word(first, "-?")) {
        nt_print_help(nt_commands, NULL);
        return words->count ? NT_EXIT_OK : NT_EXIT_USAGE;
    }
    command = nt_find_command(nt_commands, first, &error);
    if (!command)
        return nt_complain(&error);
    return run(command, &(nt_strings){words->items + 1, words->count - 1, 0});
}

int nt_dispatch(const nt_strings *arguments)
{
    nt_strings words = {0};
    nt_error error;
    int exit_code;

    if (nt_expand_response_files(arguments, &words, &error))
        exit_code = nt_complain(&error);
    else
        exit_code = run_words(&words);
    nt_strings_free(&words);
    return nt_term_finish(exit_code);
}
