/* `ntrace help` and --help, from the option tables. */
#include "ntrace/cli/command.h"

#include <string.h>

#include "term.h"

enum {
    WIDTH = 100,
    HELP_COLUMN = 34
};

/* Adds `text` up to its line end, wrapped, with the cursor already at column `indent`. */
static void add_wrapped(nt_buf *out, const char *text, int indent)
{
    int column = indent;

    while (*text && *text != '\n') {
        int length = (int)strcspn(text, " \n");

        if (column > indent && column + 1 + length > WIDTH) {
            nt_buf_printf(out, "\n%*s", indent, "");
            column = indent;
        }
        nt_buf_printf(out, "%s%.*s", column > indent ? " " : "", length, text);
        column += length + (column > indent);
        text += length + (text[length] == ' ');
    }
    nt_buf_putc(out, '\n');
}

static const char *next_line(const char *text)
{
    text = strchr(text, '\n');
    return text && text[1] ? text + 1 : NULL;
}

void nt_buf_add_option_form(nt_buf *out, const nt_option *option)
{
    nt_buf_printf(out, "%s%s%s", option->alias ? option->alias : "", option->alias ? ", " : "",
                  option->name);
    if (option->kind == NT_OPT_SWITCH)
        nt_buf_puts(out, " [true|false]");
    else if (option->kind == NT_OPT_OPTIONAL)
        nt_buf_printf(out, " [%s]", option->value);
    else if (option->value)
        nt_buf_printf(out, " %s", option->value);
}

static void add_option(nt_buf *out, const nt_option *option)
{
    size_t start = out->length;
    int width;

    nt_buf_puts(out, "  ");
    nt_buf_add_option_form(out, option);
    width = (int)(out->length - start);
    if (width + 2 > HELP_COLUMN) {
        nt_buf_putc(out, '\n');
        width = 0;
    }
    nt_buf_printf(out, "%*s", HELP_COLUMN - width, "");
    add_wrapped(out, option->help, HELP_COLUMN);
}

static void add_options(nt_buf *out, const nt_option *table)
{
    for (; table && table->kind != NT_OPT_END; table++) {
        if (table->kind == NT_OPT_HEADING)
            nt_buf_printf(out, "\n%s:\n", table->help);
        else
            add_option(out, table);
    }
}

static void add_command(nt_buf *out, const nt_command *command)
{
    const char *line;

    nt_buf_printf(out, "%s\n\nUsage:\n", command->summary);
    for (line = command->usage; line; line = next_line(line))
        nt_buf_printf(out, "  ntrace %s%s%.*s\n", command->name, *line ? " " : "",
                      (int)strcspn(line, "\n"), line);
    if (command->examples)
        nt_buf_puts(out, "\nExamples:\n");
    for (line = command->examples; line; line = next_line(line))
        nt_buf_printf(out, "  %.*s\n", (int)strcspn(line, "\n"), line);
    for (line = command->description; line; line = next_line(line)) {
        nt_buf_putc(out, '\n');
        add_wrapped(out, line, 0);
    }
    if (!command->options || command->options[0].kind != NT_OPT_HEADING)
        nt_buf_puts(out, "\nOptions:\n");
    add_options(out, command->options);
    add_options(out, nt_common_options);
}

static void add_overview(nt_buf *out, nt_command_list commands)
{
    nt_buf_puts(out, "ntrace records .NET traces, and names the cause of a hang, a crash or a "
                     "slowdown.\n\nUsage:\n  ntrace COMMAND [options]\n\nCommands:\n");
    for (nt_command_list command = commands; *command; command++)
        if ((*command)->summary)
            nt_buf_printf(out, "  %-15s %s\n", (*command)->name, (*command)->summary);
    nt_buf_puts(out,
                "\nExamples:\n"
                "  ntrace collect -- dotnet app.dll\n"
                "  ntrace collect --preset ci --stop-on hang=2m -o traces/ -- dotnet test\n"
                "  ntrace collect -n MyService --session slow    # elsewhere: ntrace stop slow\n"
                "  ntrace report traces/\n"
                "\n`ntrace COMMAND --help` has a command's options. `@FILE` reads arguments "
                "from a file.\n");
}

void nt_print_help(nt_command_list commands, const nt_command *command)
{
    nt_buf out = {0};

    if (command && command->summary)
        add_command(&out, command);
    else
        add_overview(&out, commands);
    nt_print("%s", out.data);
    nt_buf_free(&out);
}

const nt_command *nt_find_command(nt_command_list commands, const char *name, nt_error *error)
{
    nt_guess guess = {.typed = name};

    for (nt_command_list command = commands; *command; command++) {
        if (nt_same_word((*command)->name, name))
            return *command;
        if ((*command)->summary && !(*command)->is_never_guessed)
            nt_guess_offer(&guess, (*command)->name);
    }
    if (guess.best)
        nt_fail(error, NT_E_USAGE, "unknown command '%s'; did you mean %s?", name, guess.best);
    else
        nt_fail(error, NT_E_USAGE, "unknown command '%s'; see `ntrace --help`", name);
    return NULL;
}

static int run(void *settings, const nt_words *words)
{
    const nt_command *command = NULL;
    nt_error error;

    (void)settings;
    if (words->operands.count &&
        !(command = nt_find_command(words->commands, words->operands.items[0], &error)))
        return nt_complain(&error);
    nt_print_help(words->commands, command);
    return NT_EXIT_OK;
}

const nt_command nt_help_command = {
    .name = "help",
    .summary = "Show the commands, or the options of one",
    .usage = "[COMMAND]",
    .examples = "# Every way to start and stop a trace\nntrace help collect",
    .most_operands = 1,
    .run = run,
};
