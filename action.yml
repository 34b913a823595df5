name: hmz
description: Run a flow over coding agents, and leave a job summary and the exported epic.

inputs:
  flow:
    description: The flow, as -f takes it.
    required: true
  task:
    description: The task.
  agents:
    description: One agent a line, as -a takes it.
  params:
    description: One KEY=VALUE a line, as -p takes it.
  budget:
    description: One KEY=VALUE a line, as -b takes it.
  options:
    description: More options of hmz exec, one a line, such as --pr or --allow=forge.
  working-directory:
    description: The workspace.
    default: .
  install:
    description: Whether to build hmz from this action's source. With false, the hmz on PATH is used.
    default: "true"
  adapters:
    description: The adapters to build, with spaces between them.
    default: claude codex
  artifact:
    description: The name of the artifact that has the exported epic. If it is empty, nothing is uploaded.
    default: hmz-epic

outputs:
  epic:
    description: The epic's name. It is empty if the run was refused.
    value: ${{ steps.report.outputs.epic }}
  state:
    description: done, failed, stopped, unfinished or refused.
    value: ${{ steps.report.outputs.state }}

# An input reaches the shell only in a variable, so that no text in it can become a command.
runs:
  using: composite
  steps:
    - name: Install hmz
      if: inputs.install != 'false'
      shell: bash
      run: exec "$GITHUB_ACTION_PATH/scripts/action/install.sh"
      env:
        INPUT_ADAPTERS: ${{ inputs.adapters }}

    - name: Run the flow
      id: run
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      run: exec "$GITHUB_ACTION_PATH/scripts/action/run.sh"
      env:
        INPUT_FLOW: ${{ inputs.flow }}
        INPUT_TASK: ${{ inputs.task }}
        INPUT_AGENTS: ${{ inputs.agents }}
        INPUT_PARAMS: ${{ inputs.params }}
        INPUT_BUDGET: ${{ inputs.budget }}
        INPUT_OPTIONS: ${{ inputs.options }}

    - name: Sum the run up
      id: report
      if: always() && steps.run.outputs.folder != ''
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      run: exec "$GITHUB_ACTION_PATH/scripts/action/report.sh"
      env:
        RUN_FOLDER: ${{ steps.run.outputs.folder }}

    - name: Upload the epic
      if: always() && steps.report.outputs.archive != '' && inputs.artifact != ''
      uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
      with:
        name: ${{ inputs.artifact }}
        path: ${{ steps.report.outputs.archive }}
        if-no-files-found: error
