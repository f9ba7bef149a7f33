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

# unpack_packages NAME APT_ARGUMENT...
# For programs that conda-forge lacks: has apt-get fetch Debian's or Ubuntu's
# packages, and unpacks them into .env/NAME. It installs nothing on the system,
# and needs no root.
unpack_packages() {
  local folder=$ENVIRONMENTS/$1 package
  [[ -f $folder/unpacked && $(<"$folder/unpacked") == "$*" ]] && return
  echo "Unpacking packages into .env/$1" >&2
  rm -rf "$folder"
  mkdir -p "$folder"/{lists,archives}/partial
  local apt=(apt-get -qq -o "Dir::State::Lists=$folder/lists" -o "Dir::Cache=$folder"
    -o Debug::NoLocking=true -o "APT::Sandbox::User=$(id -un)")
  "${apt[@]}" update
  (cd "$folder/archives" && "${apt[@]}" "${@:2}")
  for package in "$folder"/archives/*.deb; do dpkg-deb --extract "$package" "$folder"; done
  echo "$*" >"$folder/unpacked"
}

# conda-forge's Prometheus comes without promtool.
use_promtool() {
  type -P promtool >/dev/null && return
  unpack_packages promtool download '?name(^prometheus$)|?name(^promtool$)'
  PATH=$PATH:$ENVIRONMENTS/promtool/usr/bin
}
