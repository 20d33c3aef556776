name: TileSpill gate
description: Fail on new register spills in GPU kernels, with no GPU.

inputs:
  baseline:
    description: What `tilespill inspect BUILD --json` printed for a good build, or that build itself.
    required: true
  build:
    description: The new build. It may be a library, a wheel, a build folder, a Triton cache, PTX or a cubin.
    required: true
  arguments:
    description: More flags of `tilespill diff`, such as `--arch sm_90,sm_100`. They are split at spaces.
    default: ""
  sarif:
    description: The file that gets the regressions as SARIF. With an empty name, none is written.
    default: tilespill.sarif
  wheel:
    description: A wheel of TileSpill. Without one it is built from this action's source, which takes Rust 1.95 and some minutes.
    default: ""

runs:
  using: composite
  steps:
    - name: Install TileSpill
      shell: bash
      env:
        WHEEL: ${{ inputs.wheel }}
      run: |
        python3 -I -m venv "$RUNNER_TEMP/tilespill"
        "$RUNNER_TEMP/tilespill/bin/pip" install --quiet "${WHEEL:-$GITHUB_ACTION_PATH}"

    - name: Compare with the baseline
      shell: bash
      env:
        BASELINE: ${{ inputs.baseline }}
        BUILD: ${{ inputs.build }}
        ARGUMENTS: ${{ inputs.arguments }}
        SARIF: ${{ inputs.sarif }}
      run: |
        read -r -d '' -a flags <<< "$ARGUMENTS" || true
        compare() { "$RUNNER_TEMP/tilespill/bin/tilespill" diff "${flags[@]}" "$1" -- "$BASELINE" "$BUILD"; }
        status=0
        compare --markdown | tee -a "$GITHUB_STEP_SUMMARY" || status=$?
        if [ "$status" -le 1 ]; then
          if [ -n "$SARIF" ]; then
            mkdir -p -- "$(dirname -- "$SARIF")"
            compare --sarif > "$SARIF.partial" || [ "$?" = "$status" ]
            mv -- "$SARIF.partial" "$SARIF"
          fi
        else
          echo "**Registers and spills:** the builds could not be compared. The step's log says why." >> "$GITHUB_STEP_SUMMARY"
        fi
        exit "$status"
