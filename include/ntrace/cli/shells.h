/* Completion scripts, written from the option tables. Each shell has a file in src/cli/shells/. */
#ifndef NT_CLI_SHELLS_H
#define NT_CLI_SHELLS_H

#include "ntrace/cli/command.h"

/* What a value or an operand can be. */
typedef enum {
    NT_HINT_NONE,
    NT_HINT_FILES,
    NT_HINT_WORDS, /* `text` lists them, with spaces between */
    NT_HINT_ASK    /* `ntrace candidates TEXT` prints them, one a line: VALUE, a tab, a remark */
} nt_hint_kind;

typedef struct {
    nt_hint_kind kind;
    char text[128];
} nt_completion_hint;

nt_completion_hint nt_value_hint(const nt_option *option);
nt_completion_hint nt_operand_hint(const nt_command *command);

/* Whether the next word may be its value. A switch's is better written with `=`. */
bool nt_takes_value(const nt_option *option);

/* The command's own options and then the common ones, without headings. Start with NULL. */
const nt_option *nt_next_option(const nt_command *command, const nt_option *previous);

/* The commands that are not hidden. Start with NULL. */
const nt_command *nt_next_command(nt_command_list commands, const nt_command *previous);

#define NT_EACH_COMMAND(command, commands)   \
    for (const nt_command *(command) = NULL; \
         ((command) = nt_next_command(commands, command)) != NULL;)
#define NT_EACH_OPTION(option, command) \
    for (const nt_option *(option) = NULL; ((option) = nt_next_option(command, option)) != NULL;)

/* Appends `text`, with `escape` before each of the characters in `special`. */
void nt_buf_add_escaped(nt_buf *out, const char *text, const char *special, char escape);

void nt_complete_bash(nt_buf *out, nt_command_list commands);
void nt_complete_zsh(nt_buf *out, nt_command_list commands);
void nt_complete_fish(nt_buf *out, nt_command_list commands);
void nt_complete_powershell(nt_buf *out, nt_command_list commands);

#endif
