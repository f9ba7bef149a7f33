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

# clang-tidy takes each source by itself, which also proves that it compiles
# outside its folder's unity build. Headers are checked through their includers.
lint_cpp() {
  clang-format --dry-run --Werror "$@"
  # GCC searches its environment's headers unasked.
  BUILD=build/lint configure_with_clang \
    "-Wno-everything -Wthread-safety -idirafter$ENVIRONMENTS/build/include" \
    -DTENSORD_UNITY_BUILD=OFF
  BUILD=build/lint build generated_headers
  printf '%s\n' "$@" | sed -n '/\.cc$/p' |
    xargs --no-run-if-empty --max-procs="${JOBS:-$(nproc)}" --max-args=1 \
      clang-tidy -p build/lint --quiet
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
