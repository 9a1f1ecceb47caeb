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
  "$venv/bin/pip" install --quiet --editable "$root${2:-}" >&2
  cp "$root/pyproject.toml" "$venv/installed.toml"
}
