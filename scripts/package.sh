# shellcheck shell=bash
# Gathers the built programs with all that they need. Sourced by ./dev.

# Prints the path of each library that the programs load.
libraries() {
  ldd build/bin/tensord build/bin/tensorctl |
    sed -n 's|^\s.*[[:space:]]\(/.*\) (0x.*|\1|p; s|^\s\(/.*\) (0x.*|\1|p' | sort -u
}

# Copies the licence of the conda package that holds the file $1 into folder $2.
copy_licence() {
  local record source name
  record=$(grep -l --fixed-strings "\"$1\"" "$ENVIRONMENTS"/build/conda-meta/*.json | head -1)
  source=$(sed -n 's/.*"extracted_package_dir": "\(.*\)".*/\1/p' "$record")
  name=$(basename "$record" .json)
  mkdir -p "$2/$name"
  grep -m1 -o '"license": "[^"]*"' "$record" | cut -d'"' -f4 >"$2/$name/SPDX"
  if [[ -d $source/info/licenses ]]; then
    cp -R "$source/info/licenses/." "$2/$name"
  fi
}

# Fills the folder $1 with a tree that runs from anywhere, on glibc 2.28 or later.
stage() {
  local prefix=$ENVIRONMENTS/build licences=$1/share/licenses library file
  cmake --install build --component programs --strip --prefix "$1" >/dev/null
  mkdir -p "$1/lib" "$licences/tensord"
  cp LICENSE "$licences/tensord"
  cp -R examples "$1/share"
  while IFS= read -r library; do
    [[ $library == "$prefix"/* ]] || continue
    strip --strip-unneeded -o "$1/lib/${library##*/}" "$library"
    copy_licence "lib/$(basename "$(readlink -f "$library")")" "$licences"
  done < <(libraries)
  # These are compiled into the programs.
  for file in boost/version.hpp CLI/App.hpp flatbuffers/table.h hwy/highway.h nlohmann/json.hpp \
    opentelemetry/version.h; do
    copy_licence "include/$file" "$licences"
  done
}

# Fills the folder $1 with a whole root file system, on Debian or Ubuntu.
stage_root() {
  local library
  stage "$1/opt/tensord"
  while IFS= read -r library; do
    [[ $library == "$ENVIRONMENTS"/* ]] || install -D "$library" "$1$library"
  done < <(libraries)
  cp --parents /etc/ssl/certs/ca-certificates.crt /usr/share/doc/{libc6,ca-certificates}/copyright "$1"
  # Without /proc, the loader cannot tell where the programs' $ORIGIN is.
  mkdir "$1/proc"
}

package() {
  build
  local name
  name=tensord-$(build/bin/tensord --version | cut -d' ' -f2)-$(uname -m)
  rm -rf "build/dist/$name"
  stage "build/dist/$name"
  tar -C build/dist --owner=0 --group=0 -czf "build/dist/$name.tar.gz" "$name"
  rm -rf "build/dist/$name"
  echo "build/dist/$name.tar.gz"
}

image() {
  local options=() installer
  # The build then needs no download but the packages.
  if installer=$(type -P micromamba) && [[ $(uname) == Linux ]]; then
    [[ -e .env/bin/micromamba ]] || install -D "$installer" .env/bin/micromamba
  fi
  [[ -f ${SSL_CERT_FILE:-} ]] && options+=(--secret "id=ca,src=$SSL_CERT_FILE")
  # The variable may hold options too: "podman --runtime runc".
  # shellcheck disable=SC2086
  ${CONTAINER_ENGINE:-docker} build --tag tensord:latest "${options[@]}" "$@" .
}
