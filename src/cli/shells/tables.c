/* The option tables, as a shell needs them. */
#include "ntrace/cli/shells.h"

#include <stdio.h>
#include <string.h>

static nt_completion_hint hint(nt_hint_kind kind, const char *text)
{
    nt_completion_hint result = {kind};

    snprintf(result.text, sizeof(result.text), "%s", text);
    for (char *bar = result.text; (bar = strchr(bar, '|')) != NULL;)
        *bar = ' ';
    return result;
}

/* The help writes what is typed as it stands in lower case, and a placeholder in capitals. */
static nt_completion_hint hint_from_help(const char *form)
{
    if (*form >= 'a' && *form <= 'z')
        return hint(NT_HINT_WORDS, form);
    if (nt_skip_prefix(form, "FILE") || nt_skip_prefix(form, "ADDRESS"))
        return hint(NT_HINT_FILES, "");
    if (nt_skip_prefix(form, "SESSION"))
        return hint(NT_HINT_ASK, "sessions");
    if (nt_skip_prefix(form, "COMMAND"))
        return hint(NT_HINT_ASK, "commands");
    return nt_skip_prefix(form, "PID") ? hint(NT_HINT_ASK, "pids") : hint(NT_HINT_NONE, "");
}

nt_completion_hint nt_value_hint(const nt_option *option)
{
    if (strcmp(option->name, "--name") == 0)
        return hint(NT_HINT_ASK, "names");
    if (strcmp(option->name, "--profile") == 0)
        return hint(NT_HINT_ASK, "profiles");
    if (strcmp(option->name, "--with") == 0)
        return hint(NT_HINT_ASK, "additions");
    return hint_from_help(option->value);
}

nt_completion_hint nt_operand_hint(const nt_command *command)
{
    return hint_from_help(command->most_operands ? command->usage + (*command->usage == '[') : "");
}

bool nt_takes_value(const nt_option *option)
{
    return option->kind != NT_OPT_FLAG && option->kind != NT_OPT_SWITCH;
}

const nt_option *nt_next_option(const nt_command *command, const nt_option *previous)
{
    const nt_option *row = previous ? previous + 1 : command->options;

    while (row && row->kind == NT_OPT_HEADING)
        row++;
    if (row && row->kind != NT_OPT_END)
        return row;
    for (row = nt_common_options; row->kind != NT_OPT_END; row++)
        if (row == previous)
            return NULL;
    return nt_common_options;
}

const nt_command *nt_next_command(nt_command_list commands, const nt_command *previous)
{
    bool is_past = !previous;

    for (nt_command_list command = commands; *command; command++) {
        if (is_past && (*command)->summary)
            return *command;
        is_past |= *command == previous;
    }
    return NULL;
}

void nt_buf_add_escaped(nt_buf *out, const char *text, const char *special, char escape)
{
    for (; *text; text++) {
        if (strchr(special, *text))
            nt_buf_putc(out, escape);
        nt_buf_putc(out, *text);
    }
}
