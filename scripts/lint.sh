# shellcheck shell=bash
# The linters and formatters. Sourced by ./dev.

# Sorts the named files, or all of the project's, into cpp, python and shell.
sort_files() {
  cpp=() python=() shell=()
  local file
  while IFS= read -r file; do
    [[ -f $file ]] || continue
    case $file in
      *.cc | *.h) cpp+=("$file") ;;
      *.py) python+=("$file") ;;
      *.sh | dev | .ci/run) shell+=("$file") ;;
    esac
  done < <(git ls-files --cached --others --exclude-standard -- "$@")
}

format() {
  use_environment lint
  sort_files "$@"
  ((${#cpp[@]} == 0)) || clang-format -i "${cpp[@]}"
  ((${#python[@]} == 0)) || ruff format --quiet "${python[@]}"
}

# Most of clang-tidy's time goes to headers, so for the whole project it takes
# the units of the unity build. A named source it takes by itself, which proves
# that it compiles so. Headers are checked through their includers.
lint_cpp() {
  local unity=$1 folder=build/lint-unity-$1
  clang-format --dry-run --Werror "${cpp[@]}"
  # GCC searches its environment's headers unasked.
  BUILD=$folder configure_with_clang \
    "-Wno-everything -Wthread-safety -idirafter$ENVIRONMENTS/build/include" \
    -DTENSORD_UNITY_BUILD="$unity"
  BUILD=$folder build generated_headers
  if [[ $unity == ON ]]; then
    sed -n 's/^ *"file": "\(.*\)",$/\1/p' "$folder/compile_commands.json" |
      grep -v "/$folder/protos/"
  else
    printf '%s\n' "${cpp[@]}" | sed -n '/\.cc$/p'
  fi | xargs --no-run-if-empty --max-procs="${JOBS:-$(nproc)}" --max-args=1 \
    --delimiter='\n' clang-tidy -p "$folder" --config-file=.clang-tidy --quiet
}

lint_python() {
  ruff format --check --quiet "$@"
  ruff check --quiet "$@"
  # Tests need no annotations.
  local sources
  mapfile -t sources < <(printf '%s\n' "$@" | sed '/^tests\//d')
  if ((${#sources[@]})); then
    use_environment test
    mypy "${sources[@]}"
  fi
}

lint() {
  use_environment lint
  sort_files "$@"
  ((${#shell[@]} == 0)) || shellcheck --external-sources "${shell[@]}"
  ((${#python[@]} == 0)) || lint_python "${python[@]}"
  ((${#cpp[@]} == 0)) || lint_cpp "$( (($#)) && echo OFF || echo ON)"
}
