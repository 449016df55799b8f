#!/bin/sh
# Builds git-abcd from this checkout and installs its three programs, man pages and completions.
set -eu

usage="usage: install.sh [--prefix DIR] [--uninstall]    (DIR defaults to ~/.local)"
programs="git-abcd abcd-pre-push git-remote-abcd"

fail() {
  printf 'error: %s\nhint: %s\n' "$1" "$2" >&2
  exit 2
}

prefix=${HOME:+$HOME/.local}
uninstall=false
while [ $# -gt 0 ]; do
  case $1 in
    --prefix)
      [ $# -gt 1 ] || fail "--prefix needs a directory" "$usage"
      prefix=$2
      shift
      ;;
    --prefix=*) prefix=${1#*=} ;;
    --uninstall) uninstall=true ;;
    -h | --help)
      echo "$usage"
      exit 0
      ;;
    *) fail "unknown argument $1" "$usage" ;;
  esac
  shift
done
# The shell leaves the tilde in --prefix=~/x alone.
case $prefix in
  "") fail "there is no directory to install in" "$usage" ;;
  \~ | \~/*) prefix=$HOME${prefix#\~} ;;
  /*) ;;
  *) prefix=$PWD/$prefix ;;
esac
prefix=${prefix%/}

if $uninstall; then
  for program in $programs; do rm -f "$prefix/bin/$program"; done
  rm -f "$prefix/share/man/man1/git-abcd.1" "$prefix/share/man/man1"/git-abcd-*.1 \
    "$prefix/share/bash-completion/completions/git-abcd" \
    "$prefix/share/zsh/site-functions/_git-abcd" \
    "$prefix/share/fish/vendor_completions.d/git-abcd.fish"
  echo "removed git-abcd from $prefix"
  echo "note: a clone where 'git abcd uninstall' was not run refuses pushes, and says how to remove its hook"
  exit 0
fi

command -v cargo >/dev/null || fail "cargo is not on PATH" "install Rust 1.89 or newer"
if ! mkdir -p "$prefix/bin" || [ ! -w "$prefix/bin" ]; then
  fail "cannot write to $prefix/bin" "choose another directory with --prefix"
fi
CDPATH="" cd -- "$(dirname -- "$0")"
target=${CARGO_TARGET_DIR:-target}
cargo build --release --locked --target-dir "$target"

for program in $programs; do
  # A rename, so that a hook which starts meanwhile never meets half a program.
  cp "$target/release/$program" "$prefix/bin/.$program.new"
  chmod 755 "$prefix/bin/.$program.new"
  mv -f "$prefix/bin/.$program.new" "$prefix/bin/$program"
done
"$prefix/bin/git-abcd" generate "$prefix"

echo "installed git-abcd in $prefix/bin, with man pages and completions in $prefix/share"
case :$PATH: in
  *:"$prefix/bin":* | *:"$prefix/bin/":*) ;;
  *) echo "note: $prefix/bin is not on PATH; add this to your shell's profile: export PATH=\"$prefix/bin:\$PATH\"" ;;
esac
case ${SHELL-} in
  */zsh) echo "note: for completions, put this before compinit in ~/.zshrc: fpath+=(\"$prefix/share/zsh/site-functions\")" ;;
esac
echo "next: try 'git abcd demo', then run 'git abcd install' in each clone"
