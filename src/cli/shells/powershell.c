#include "ntrace/cli/shells.h"

static const char head[] =
    "# PowerShell completion for ntrace. Written by `ntrace completion powershell`.\n"
    "\n"
    "Register-ArgumentCompleter -Native -CommandName ntrace, ntrace.exe -ScriptBlock {\n"
    "    param($word, $line, $cursor)\n"
    "\n"
    "    # For each command: its options' help, and hints for their values and its operands.\n"
    "    $commands = @{\n"
    "        '' = @{\n"
    "            Help = @{ '--help' = 'Show the commands'; '--version' = 'Show the version' }\n"
    "            Hints = @{ '' = 'ask commands' }\n"
    "        }\n";

/* With no result, PowerShell offers files. */
static const char tail[] =
    "    }\n"
    "\n"
    "    $before = @($line.CommandElements | Where-Object { $_.Extent.EndOffset -lt $cursor } |\n"
    "            ForEach-Object { $_.Extent.Text })\n"
    "    $command = $commands[[string]$before[1]]\n"
    "    if (-not $command -or $before -contains '--') { return }\n"
    "    $hint = $command.Hints[$before[-1]]\n"
    "    if ($null -eq $hint) { $hint = $command.Hints[''] }\n"
    "    $kind, $words = $hint.Split(' ')\n"
    "    $rows = if ($word.StartsWith('-')) {\n"
    "        $command.Help.Keys | Sort-Object | ForEach-Object { $_ + \"`t\" + $command.Help[$_] "
    "}\n"
    "    } elseif ($kind -eq 'ask') {\n"
    "        ntrace candidates $words 2>$null\n"
    "    } else {\n"
    "        $words\n"
    "    }\n"
    "    $quoter = [Management.Automation.Language.CodeGeneration]\n"
    "    foreach ($row in $rows) {\n"
    "        $value, $remark = $row.Split(\"`t\")\n"
    "        if (-not $value.StartsWith($word.Trim(\"'\"), 'OrdinalIgnoreCase')) { continue }\n"
    "        if (-not $remark) { $remark = $value }\n"
    "        $typed = $value\n"
    "        if ($value -match '[^\\w.-]') {\n"
    "            $typed = \"'\" + $quoter::EscapeSingleQuotedStringContent($value) + \"'\"\n"
    "        }\n"
    "        [Management.Automation.CompletionResult]::new($typed, $value, 'ParameterValue', "
    "$remark)\n"
    "    }\n"
    "}\n";

static void add_hint(nt_buf *out, const char *name, nt_completion_hint hint)
{
    const char *kind = hint.kind == NT_HINT_ASK ? "ask " : "words ";

    if (name)
        nt_buf_printf(out, "                '%s' = '%s%s'\n", name, *hint.text ? kind : "",
                      hint.text);
}

static void add_command(nt_buf *out, const nt_command *command)
{
    nt_buf_printf(out, "        '%s' = @{\n            Help = @{\n", command->name);
    NT_EACH_OPTION (option, command) {
        nt_buf_printf(out, "                '%s' = '", option->name);
        nt_buf_add_escaped(out, option->help, "'", '\'');
        nt_buf_puts(out, "'\n");
    }
    nt_buf_puts(out, "            }\n            Hints = @{\n");
    add_hint(out, "", nt_operand_hint(command));
    NT_EACH_OPTION (option, command) {
        if (!nt_takes_value(option))
            continue;
        add_hint(out, option->name, nt_value_hint(option));
        add_hint(out, option->alias, nt_value_hint(option));
    }
    nt_buf_puts(out, "            }\n        }\n");
}

void nt_complete_powershell(nt_buf *out, nt_command_list commands)
{
    nt_buf_puts(out, head);
    NT_EACH_COMMAND (command, commands)
        add_command(out, command);
    nt_buf_puts(out, tail);
}
