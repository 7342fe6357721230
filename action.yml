name: gpu-doctor
description: Gate a container image, or audit a codebase, for PyTorch on NVIDIA and AMD GPUs. It needs no GPU.
inputs:
  command: {description: '`image` or `audit`', required: true}
  source: {description: 'The image, or the paths to audit, one on each line', default: .}
  target: {description: 'The GPU, such as mi300x; for an image, several with commas', default: mi300x}
  driver: {description: "For an image: the hosts' driver, such as 580", default: ''}
  args: {description: 'Further options, split at white space', default: ''}
  upload-sarif: {description: 'Send the findings to code scanning, which needs `security-events: write`', default: 'true'}
outputs:
  exit-code: {description: '0 pass or warn, 1 fail, 2 bad input, 3 incomplete', value: '${{ steps.run.outputs.exit-code }}'}
  reports: {description: 'The folder with report.json, .html and .sarif', value: '${{ steps.run.outputs.reports }}'}
runs:
  using: composite
  steps:
    - id: install
      shell: bash
      run: |
        python3 -m venv "$RUNNER_TEMP/gpu-doctor"
        "$RUNNER_TEMP/gpu-doctor/bin/pip" install --quiet "$GITHUB_ACTION_PATH"
    - if: inputs.command == 'image'
      uses: actions/cache/restore@v4
      with:
        path: ${{ runner.temp }}/gpu-doctor-layers
        key: gpu-doctor-layers-${{ github.run_id }}-${{ github.run_attempt }}-${{ github.job }}
        restore-keys: gpu-doctor-layers-
    - id: run
      shell: bash
      # Inputs arrive as variables, so that none is ever read as shell code.
      env:
        COMMAND: ${{ inputs.command }}
        SOURCE: ${{ inputs.source }}
        TARGET: ${{ inputs.target }}
        DRIVER: ${{ inputs.driver }}
        ARGS: ${{ inputs.args }}
      run: |
        reports=$(mktemp -d "$RUNNER_TEMP/gpu-doctor-reports.XXXXXX")
        mapfile -t sources < <(tr -d '\r' <<<"$SOURCE" | sed '/^ *$/d')
        read -rd '' -a options <<<"$ARGS" || true
        case $COMMAND in
          image) options+=(--cache "$RUNNER_TEMP/gpu-doctor-layers" ${DRIVER:+--driver "$DRIVER"}) ;;
          audit) ;;
          *) echo "::error::command must be image or audit"; exit 2 ;;
        esac
        for format in json html sarif markdown github; do options+=("--$format" "$reports/report.$format"); done
        # Text from the image or the code must not be taken for a workflow command.
        echo "::stop-commands::${token:=$(od -An -N16 -tx1 /dev/urandom | tr -d ' ')}"
        code=0
        "$RUNNER_TEMP/gpu-doctor/bin/gpu-doctor" "$COMMAND" --target "$TARGET" "${options[@]}" -- "${sources[@]}" || code=$?
        echo "::$token::"
        if [ -f "$reports/report.github" ]; then
          cat "$reports/report.github"
          head -c 1000000 "$reports/report.markdown" >>"$GITHUB_STEP_SUMMARY"
          echo "reports=$reports" >>"$GITHUB_OUTPUT"
        fi
        echo "exit-code=$code" >>"$GITHUB_OUTPUT"
    - if: inputs.command == 'image' && steps.run.outputs.reports
      uses: actions/cache/save@v4
      with:
        path: ${{ runner.temp }}/gpu-doctor-layers
        key: gpu-doctor-layers-${{ github.run_id }}-${{ github.run_attempt }}-${{ github.job }}
    - if: inputs.upload-sarif == 'true' && steps.run.outputs.reports
      uses: github/codeql-action/upload-sarif@v4
      continue-on-error: true # a fork's pull request, or a repository without code scanning
      with:
        sarif_file: ${{ steps.run.outputs.reports }}/report.sarif
        category: gpu-doctor-${{ inputs.command }}
    - id: verdict
      shell: bash
      env:
        CODE: ${{ steps.run.outputs.exit-code }}
      run: exit "$CODE"
