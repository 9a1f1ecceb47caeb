# Sourced by the scripts beside it. Each function does nothing if its work is already done.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

# Installs the Debian packages that are missing.
need_packages() {
  if ! command -v apt-get >/dev/null; then
    echo "This is not Debian or Ubuntu: make sure that you have $*" >&2
    return
  fi
  local package missing=() sudo=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${Status}' "$package" 2>/dev/null) == *"ok installed" ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || sudo=(sudo)
  "${sudo[@]}" apt-get update -qq >&2
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
}

# Makes the virtual environment $1, with the checkout and the extras $2 installed in it.
need_environment() {
  local venv=$root/$1
  cmp -s "$root/pyproject.toml" "$venv/installed.toml" && return
  python3 -c 'import ensurepip' 2>/dev/null || need_packages python3-venv
  python3 -m venv "$venv"
  # 32-bit Raspberry Pi OS can run a 64-bit kernel, whose name would make pip choose the wrong runtime.
  local personality=()
  [[ $(uname -m) == aarch64 && $(getconf LONG_BIT) == 32 ]] && personality=(linux32)
  "${personality[@]}" "$venv/bin/pip" install --quiet --editable "$root${2:-}" >&2
  cp "$root/pyproject.toml" "$venv/installed.toml"
}

# Installs conda-forge's packages $2... in .rig/$1. Fails if there is no micromamba.
need_conda() {
  local prefix=$root/.rig/$1
  [[ -e $prefix/installed ]] && return
  if ! command -v micromamba >/dev/null; then
    echo "Install micromamba, which fetches ${*:2} from conda-forge" >&2
    return 1
  fi
  rm -rf "$prefix"
  micromamba create --quiet --yes --prefix "$prefix" --channel conda-forge "${@:2}" >&2
  touch "$prefix/installed"
}

# The real Home Assistant Core, on the Python that it needs.
need_home_assistant() {
  local prefix=$root/.rig/home-assistant wanted=$root/tests/rig/home-assistant.txt
  need_conda home-assistant python=3.14 uv
  cmp -s "$wanted" "$prefix/installed.txt" && return
  "$prefix/bin/uv" pip install --quiet --python "$prefix/bin/python" --requirement "$wanted" >&2
  cp "$wanted" "$prefix/installed.txt"
}
