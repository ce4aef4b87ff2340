#include "ntrace/cli/shells.h"

static const char head[] =
    "#compdef ntrace\n"
    "# zsh completion for ntrace. Written by `ntrace completion zsh`.\n"
    "\n"
    "_ntrace_ask() {\n"
    "    local -a found=(${(f)\"$(command ntrace candidates $1 2>/dev/null)\"})\n"
    "    found=(${${found//:/\\\\:}/$'\\t'/:})\n"
    "    _describe $1 found\n"
    "}\n"
    "\n"
    "_ntrace() {\n"
    "    if ((CURRENT == 2)); then\n"
    "        _arguments --help --version '1:command:{_ntrace_ask commands}'\n"
    "        return\n"
    "    fi\n"
    "    shift words\n"
    "    ((CURRENT--))\n"
    "    case $words[1] in\n";

static const char after_dashes[] = "        local dashes=${words[(i)--]}\n"
                                   "        if ((dashes < CURRENT)); then\n"
                                   "            shift $dashes words\n"
                                   "            ((CURRENT -= dashes))\n"
                                   "            _normal\n"
                                   "            return\n"
                                   "        fi\n";

/* It is either loaded from $fpath, as the body of the function, or sourced. */
static const char tail[] = "    esac\n"
                           "}\n"
                           "\n"
                           "if [[ $funcstack[1] == _ntrace ]]; then\n"
                           "    _ntrace \"$@\"\n"
                           "else\n"
                           "    compdef _ntrace ntrace\n"
                           "fi\n";

static void add_action(nt_buf *spec, nt_completion_hint hint)
{
    if (hint.kind == NT_HINT_WORDS)
        nt_buf_printf(spec, ":(%s)", hint.text);
    else if (hint.kind == NT_HINT_ASK)
        nt_buf_printf(spec, ":{_ntrace_ask %s}", hint.text);
    else
        nt_buf_puts(spec, hint.kind == NT_HINT_FILES ? ":_files" : ": ");
}

/* Adds it as an argument on a line of its own, and frees it. */
static void add_spec(nt_buf *out, nt_buf *spec)
{
    nt_buf_puts(out, " \\\n            \"");
    nt_buf_add_escaped(out, spec->data, "\"\\$`", '\\');
    nt_buf_putc(out, '"');
    nt_buf_free(spec);
}

static void add_option(nt_buf *out, const nt_option *option, const char *name)
{
    const char *joint = name[1] == '-' ? "=" : "+";
    nt_buf spec = {0};

    nt_buf_printf(&spec, "%s%s%s[", option->kind == NT_OPT_LIST ? "*" : "", name,
                  nt_takes_value(option) ? joint : "");
    nt_buf_add_escaped(&spec, option->help, "[]\\", '\\');
    nt_buf_putc(&spec, ']');
    if (nt_takes_value(option)) {
        nt_buf_puts(&spec, option->kind == NT_OPT_OPTIONAL ? "::" : ":");
        nt_buf_add_escaped(&spec, option->value, ":", '\\');
        add_action(&spec, nt_value_hint(option));
    }
    add_spec(out, &spec);
}

static void add_command(nt_buf *out, const nt_command *command)
{
    nt_buf spec = {0};

    nt_buf_printf(out, "    %s)\n%s        _arguments", command->name,
                  command->takes_tail ? after_dashes : "");
    NT_EACH_OPTION (option, command) {
        add_option(out, option, option->name);
        if (option->alias)
            add_option(out, option, option->alias);
    }
    if (command->most_operands) {
        nt_buf_puts(&spec, command->most_operands == NT_ANY_NUMBER ? "*:argument" : "1:argument");
        add_action(&spec, nt_operand_hint(command));
        add_spec(out, &spec);
    }
    nt_buf_puts(out, "\n        ;;\n");
}

void nt_complete_zsh(nt_buf *out, nt_command_list commands)
{
    nt_buf_puts(out, head);
    NT_EACH_COMMAND (command, commands)
        add_command(out, command);
    nt_buf_puts(out, tail);
}
