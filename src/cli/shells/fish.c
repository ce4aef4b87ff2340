#include "ntrace/cli/shells.h"

static const char head[] =
    "# fish completion for ntrace. Written by `ntrace completion fish`.\n"
    "\n"
    "function __ntrace_in --argument-names name\n"
    "    set -l words (commandline -opc)\n"
    "    test \"$words[2]\" = \"$name\"; and not contains -- -- $words\n"
    "end\n"
    "\n"
    "function __ntrace_after_dashes\n"
    "    set -l words (commandline -opc)\n"
    "    set -e words[1..(contains -i -- -- $words)]\n"
    "    complete -C (string join -- ' ' (string escape -- $words) (commandline -ct))\n"
    "end\n"
    "\n"
    "complete -c ntrace -f\n"
    "complete -c ntrace -n 'contains -- -- (commandline -opc)' -a '(__ntrace_after_dashes)'\n"
    "complete -c ntrace -n __ntrace_in -l help\n"
    "complete -c ntrace -n __ntrace_in -l version\n";

static void add_hint(nt_buf *out, nt_completion_hint hint)
{
    if (hint.kind == NT_HINT_WORDS)
        nt_buf_printf(out, " -a '%s'", hint.text);
    else if (hint.kind == NT_HINT_ASK)
        nt_buf_printf(out, " -a '(command ntrace candidates %s 2>/dev/null)'", hint.text);
    nt_buf_puts(out, hint.kind == NT_HINT_FILES ? " -F" : " -f");
}

static void add_remark(nt_buf *out, const char *text)
{
    nt_buf_puts(out, " -d '");
    nt_buf_add_escaped(out, text, "'\\", '\\');
    nt_buf_puts(out, "'\n");
}

static void add_name(nt_buf *out, const char *name)
{
    if (name)
        nt_buf_printf(out, name[1] == '-' ? " -l %s" : " -s %s", name + 1 + (name[1] == '-'));
}

static void add_command(nt_buf *out, const nt_command *command)
{
    char *rule = nt_format("complete -c ntrace -n '__ntrace_in %s'", command->name);

    nt_buf_printf(out, "\ncomplete -c ntrace -n __ntrace_in -a %s", command->name);
    add_remark(out, command->summary);
    nt_buf_puts(out, rule);
    add_hint(out, nt_operand_hint(command));
    nt_buf_putc(out, '\n');
    NT_EACH_OPTION (option, command) {
        nt_buf_puts(out, rule);
        add_name(out, option->name);
        add_name(out, option->alias);
        if (nt_takes_value(option)) {
            nt_buf_puts(out, option->kind == NT_OPT_OPTIONAL ? "" : " -r");
            add_hint(out, nt_value_hint(option));
        }
        add_remark(out, option->help);
    }
    free(rule);
}

void nt_complete_fish(nt_buf *out, nt_command_list commands)
{
    nt_buf_puts(out, head);
    NT_EACH_COMMAND (command, commands)
        add_command(out, command);
}
