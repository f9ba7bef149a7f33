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

# Prints what makes Clang use the same standard library and C library as GCC.
clang_flags() {
  echo --no-default-config "--gcc-toolchain=$ENVIRONMENTS/build" \
    "--target=$(g++ -dumpmachine)" "--sysroot=$(g++ -print-sysroot)"
}
