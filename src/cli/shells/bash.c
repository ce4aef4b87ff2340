#include "ntrace/cli/shells.h"

static const char head[] =
    "# bash completion for ntrace. Written by `ntrace completion bash`.\n"
    "\n"
    "# Sets `options`, and `hint` for the word that follows $2 in the command $1.\n"
    "_ntrace_describe() {\n"
    "    case $1 in\n";

/* What `candidates` prints is others' text, so it never goes through compgen, which expands. */
static const char tail[] =
    "    esac\n"
    "}\n"
    "\n"
    "_ntrace_offer() {\n"
    "    local value\n"
    "    case $1 in\n"
    "    files) compopt -o default 2>/dev/null ;;\n"
    "    'words '*) mapfile -t COMPREPLY < <(compgen -W \"${1#words }\" -- \"$2\") ;;\n"
    "    'ask '*)\n"
    "        while IFS=$'\\t' read -r value _; do\n"
    "            printf -v value %q \"$value\"\n"
    "            [[ $value != \"$2\"* ]] || COMPREPLY+=(\"$value\")\n"
    "        done < <(command ntrace candidates \"${1#ask }\" 2>/dev/null)\n"
    "        ;;\n"
    "    esac\n"
    "}\n"
    "\n"
    "_ntrace_after_dashes() {\n"
    "    if declare -F _command_offset >/dev/null; then\n"
    "        _command_offset \"$1\"\n"
    "    elif (($1 == COMP_CWORD)); then\n"
    "        mapfile -t COMPREPLY < <(compgen -c -- \"$2\")\n"
    "    else\n"
    "        _ntrace_offer files\n"
    "    fi\n"
    "}\n"
    "\n"
    "_ntrace() {\n"
    "    local word=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}\n"
    "    local name='' options='' hint='' tail='' i\n"
    "    COMPREPLY=()\n"
    "    if [[ $word == = ]]; then\n"
    "        word=''\n"
    "    elif [[ $previous == = ]]; then\n"
    "        previous=${COMP_WORDS[COMP_CWORD - 2]}\n"
    "    fi\n"
    "    ((COMP_CWORD == 1)) || name=${COMP_WORDS[1]}\n"
    "    _ntrace_describe \"$name\" \"$previous\"\n"
    "    for ((i = 2; i < COMP_CWORD; i++)); do\n"
    "        if [[ $tail && ${COMP_WORDS[i]} == -- ]]; then\n"
    "            _ntrace_after_dashes $((i + 1)) \"$word\"\n"
    "            return\n"
    "        fi\n"
    "    done\n"
    "    [[ $word != -* ]] || hint=\"words $options\"\n"
    "    _ntrace_offer \"$hint\" \"$word\"\n"
    "}\n"
    "\n"
    "complete -F _ntrace ntrace\n";

static void add_case(nt_buf *out, const char *pattern, const char *alias, nt_completion_hint hint)
{
    static const char *const kinds[] = {[NT_HINT_NONE] = "",
                                        [NT_HINT_FILES] = "files",
                                        [NT_HINT_WORDS] = "words ",
                                        [NT_HINT_ASK] = "ask "};

    nt_buf_printf(out, "        %s%s%s) hint='%s%s' ;;\n", pattern, alias ? " | " : "",
                  alias ? alias : "", kinds[hint.kind], hint.text);
}

static void add_command(nt_buf *out, const nt_command *command)
{
    nt_buf_printf(out, "    %s)\n%s        options='", command->name,
                  command->takes_tail ? "        tail=yes\n" : "");
    NT_EACH_OPTION (option, command)
        nt_buf_printf(out, "\n            %s", option->name);
    nt_buf_puts(out, "'\n        case $2 in\n");
    NT_EACH_OPTION (option, command)
        if (nt_takes_value(option))
            add_case(out, option->name, option->alias, nt_value_hint(option));
    add_case(out, "*", NULL, nt_operand_hint(command));
    nt_buf_puts(out, "        esac\n        ;;\n");
}

void nt_complete_bash(nt_buf *out, nt_command_list commands)
{
    nt_buf_puts(out, head);
    nt_buf_puts(out, "    '')\n        options='--help --version'\n        hint='words");
    NT_EACH_COMMAND (command, commands)
        nt_buf_printf(out, " %s", command->name);
    nt_buf_puts(out, "'\n        ;;\n");
    NT_EACH_COMMAND (command, commands)
        add_command(out, command);
    nt_buf_puts(out, tail);
}
