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

lint_cpp() {
  clang-format --dry-run --Werror "$@"
  build protos # clang-tidy needs the generated headers.
  local flags
  read -ra flags < <(clang_flags)
  flags+=("-idirafter$ENVIRONMENTS/build/include") # GCC looks there unasked.
  # Headers are checked through the sources that include them, and a source
  # through its folder's translation unit, if it is part of one.
  local file units
  mapfile -t units < <(sed -n 's|.*"file": "\(.*/Unity/.*\)".*|\1|p' build/compile_commands.json)
  for file in "$@"; do
    [[ $file == *.cc ]] || continue
    grep -lF "$PWD/$file" /dev/null "${units[@]}" || echo "$file"
  done | sort -u |
    xargs --no-run-if-empty --max-procs="${JOBS:-$(nproc)}" --max-args=1 \
      clang-tidy -p build --config-file=.clang-tidy --quiet --extra-arg=-w "${flags[@]/#/--extra-arg=}"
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
  ((${#cpp[@]} == 0)) || lint_cpp "${cpp[@]}"
}
