# shellcheck shell=bash
# Installs conda environments into the checkout. Sourced by ./dev.

ENVIRONMENTS=$(readlink -f .env)
MICROMAMBA_VERSION=2.9.0-0

# Prints the path of micromamba, mamba or conda, fetching the first if need be.
find_installer() {
  local name platform=linux-64 program=$ENVIRONMENTS/bin/micromamba
  for name in micromamba mamba conda "$program"; do
    type -P "$name" && return
  done
  [[ $(uname -m) == aarch64 ]] && platform=linux-aarch64
  echo "Fetching micromamba $MICROMAMBA_VERSION" >&2
  curl --fail --silent --show-error --location --create-dirs \
    --output "$program.part" \
    "https://github.com/mamba-org/micromamba-releases/releases/download/$MICROMAMBA_VERSION/micromamba-$platform" ||
    return
  chmod +x "$program.part"
  mv "$program.part" "$program"
  echo "$program"
}

# Puts the named environment first on PATH. It is installed anew if its file has
# changed since the last time.
use_environment() {
  local prefix=$ENVIRONMENTS/$1 file=environments/$1.yml installer
  [[ $1 == build ]] && file=environment.yml
  if ! cmp --silent "$file" "$prefix/installed.yml"; then
    installer=$(find_installer)
    echo "Installing $file into .env/$1" >&2
    rm -rf "$prefix"
    "$installer" env create --yes --quiet --prefix "$prefix" --file "$file" >&2
    cp "$file" "$prefix/installed.yml"
  fi
  PATH=$prefix/bin:$PATH
}

# conda-forge's Prometheus comes without promtool, so this unpacks Debian's or
# Ubuntu's package. It installs nothing on the system, and needs no root.
use_promtool() {
  local folder=$ENVIRONMENTS/promtool package
  PATH=$PATH:$folder/usr/bin
  type -P promtool >/dev/null && return
  mkdir -p "$folder/lists/partial"
  local apt=(apt-get -qq -o "Dir::State::Lists=$folder/lists" -o "Dir::Cache=$folder"
    -o "APT::Sandbox::User=$(id -un)")
  "${apt[@]}" update
  (cd "$folder" && "${apt[@]}" download '?name(^prometheus$)|?name(^promtool$)')
  for package in "$folder"/*.deb; do dpkg-deb --extract "$package" "$folder"; done
}
