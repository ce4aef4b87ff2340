name: ntrace
description: >-
  Run a .NET command under ntrace. If it fails or is cancelled, say which test hung or crashed, and
  upload the traces.

inputs:
  command:
    description: >-
      The command. White space separates its words, and double quotes keep them together. No shell
      reads it.
    required: true
  options:
    description: More options of `ntrace collect`, such as `--stop-on hang=2m`, written the same way.
  timeout-minutes:
    description: >-
      Ends the command after this long, with a verdict. Use it in place of the step's own
      timeout-minutes, which also cancels the upload.
  upload:
    description: Set it to false if a later step uploads the output `traces`.
    default: "true"
  working-directory:
    description: Where the command runs.
    default: .
  artifact-name:
    description: The name of the upload. By default it is one that no other step has.
  packages:
    description: >-
      A folder or a feed with ntrace's NuGet packages. Without it, the ntrace on PATH is used, or
      on Debian or Ubuntu one is built from the action's own source.

outputs:
  traces:
    description: The folder of the traces.
    value: ${{ steps.prepare.outputs.traces }}

# Inputs reach the script as variables, and are never part of its text.
runs:
  using: composite
  steps:
    - id: prepare
      shell: bash
      env:
        NTRACE_PACKAGES: ${{ inputs.packages }}
      run: exec "$GITHUB_ACTION_PATH/scripts/action" prepare

    - id: collect
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        NTRACE_PROGRAM: ${{ steps.prepare.outputs.program }}
        NTRACE_TRACES: ${{ steps.prepare.outputs.traces }}
        NTRACE_MINUTES: ${{ inputs.timeout-minutes }}
        NTRACE_OPTIONS: ${{ inputs.options }}
        NTRACE_COMMAND: ${{ inputs.command }}
      run: exec "$GITHUB_ACTION_PATH/scripts/action" collect

    - id: finish
      if: always() && steps.prepare.outcome == 'success'
      shell: bash
      env:
        NTRACE_PROGRAM: ${{ steps.prepare.outputs.program }}
        NTRACE_TRACES: ${{ steps.prepare.outputs.traces }}
        NTRACE_UPLOAD: ${{ inputs.upload }}
      run: exec "$GITHUB_ACTION_PATH/scripts/action" finish

    - if: always() && steps.finish.outputs.upload == 'true'
      uses: actions/upload-artifact@v7
      with:
        name: ${{ inputs.artifact-name || steps.prepare.outputs.name }}
        path: ${{ steps.prepare.outputs.traces }}
