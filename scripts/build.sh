# shellcheck shell=bash
# Configures and builds in the folder $BUILD. Sourced by ./dev.

BUILD=build

# Does nothing if the folder is configured already.
configure() {
  [[ -f $BUILD/build.ninja ]] ||
    cmake -S . -B "$BUILD" -G Ninja --log-level=WARNING \
      -DCMAKE_PREFIX_PATH="$ENVIRONMENTS/build" "$@"
}

build() {
  use_environment build
  # Lets checkouts in different folders share what they have compiled.
  export CCACHE_BASEDIR=$PWD
  configure -DCMAKE_C_COMPILER=gcc -DCMAKE_CXX_COMPILER=g++ \
    -DCMAKE_CXX_COMPILER_LAUNCHER=ccache -DCMAKE_COMPILE_WARNING_AS_ERROR=ON
  (($#)) || set -- tensord tensorctl
  cmake --build "$BUILD" --parallel "${JOBS:-$(nproc)}" --target "$@"
}

# configure_with_clang FLAGS [CMAKE_ARGUMENT...]
# Clang is given the same standard library and C library as GCC.
configure_with_clang() {
  use_environment lint
  use_environment build
  local flags
  flags="--no-default-config --gcc-toolchain=$ENVIRONMENTS/build"
  flags+=" --target=$(g++ -dumpmachine) --sysroot=$(g++ -print-sysroot) $1"
  configure -DCMAKE_C_COMPILER=clang-22 -DCMAKE_C_FLAGS="$flags" \
    -DCMAKE_CXX_COMPILER=clang++-22 -DCMAKE_CXX_FLAGS="$flags" "${@:2}"
}
