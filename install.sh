#!/bin/sh
# Installs git-abcd's three programs, man pages and completions: built from this checkout, or from a release archive
# whose checksum is beside it in ARCHIVE.sha256.
set -eu

usage="usage: install.sh [--prefix DIR] [--from ARCHIVE | --uninstall]    (DIR defaults to ~/.local)"
programs="git-abcd abcd-pre-push git-remote-abcd"

fail() {
  printf 'error: %s\nhint: %s\n' "$1" "$2" >&2
  exit 2
}

prefix=${HOME:+$HOME/.local}
uninstall=false
unset archive
while [ $# -gt 0 ]; do
  case $1 in
    --prefix)
      [ $# -gt 1 ] || fail "--prefix needs a directory" "$usage"
      prefix=$2
      shift
      ;;
    --prefix=*) prefix=${1#*=} ;;
    --from)
      [ $# -gt 1 ] || fail "--from needs an archive" "$usage"
      archive=$2
      shift
      ;;
    --from=*) archive=${1#*=} ;;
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

unpack() {
  case $archive in \~/*) archive=$HOME${archive#\~} ;; esac
  [ -f "$archive" ] || fail "there is no file $archive" "give --from the .tar.gz of a release"
  [ -f "$archive.sha256" ] || fail "there is no checksum in $archive.sha256" "download that file too, and put it beside the archive"
  work=$(mktemp -d)
  trap 'rm -rf "$work"' EXIT
  # The copy is what is checked, and then what is unpacked.
  cat <"$archive" >"$work/archive"
  wanted=$(LC_ALL=C tr -cd '[:print:]\n' <"$archive.sha256" | grep -Eo '[0-9a-fA-F]{64}' | head -n 1 | tr A-F a-f)
  found=$(if command -v sha256sum >/dev/null; then sha256sum; else shasum -a 256; fi <"$work/archive")
  [ "$wanted" = "${found%% *}" ] || fail "$archive does not have the checksum in $archive.sha256" "download both again"
  tar -xzf "$work/archive" -C "$work" --strip-components 1 || fail "$archive is not a .tar.gz" "give --from the archive of a release"
  built=$work/bin
  for program in $programs; do
    [ -f "$built/$program" ] || fail "$archive has no bin/$program" "give --from the archive of a release, not of the source"
  done
}

build() {
  CDPATH="" cd -- "$(dirname -- "$0")"
  [ -f Cargo.toml ] || fail "there is no source here to build" "to install a release, run: install.sh --from ARCHIVE"
  command -v cargo >/dev/null || fail "cargo is not on PATH" "install Rust 1.89 or newer, or a release with --from ARCHIVE"
  target=${CARGO_TARGET_DIR:-target}
  cargo build --release --locked --target-dir "$target"
  built=$target/release
}

[ -z "${archive+given}" ] || unpack
if ! mkdir -p "$prefix/bin" || [ ! -w "$prefix/bin" ]; then
  fail "cannot write to $prefix/bin" "choose another directory with --prefix"
fi
[ -n "${archive+given}" ] || build

# Tried where it is to be, before it replaces one that works.
cp "$built/git-abcd" "$prefix/bin/.git-abcd.new"
chmod 755 "$prefix/bin/.git-abcd.new"
if ! "$prefix/bin/.git-abcd.new" --version >/dev/null; then
  rm -f "$prefix/bin/.git-abcd.new"
  fail "those programs do not run on this machine" "take the archive for $(uname -s) on $(uname -m)"
fi

for program in $programs; do
  # A rename, so that a hook which starts meanwhile never meets half a program.
  cp "$built/$program" "$prefix/bin/.$program.new"
  chmod 755 "$prefix/bin/.$program.new"
  mv -f "$prefix/bin/.$program.new" "$prefix/bin/$program"
done
"$prefix/bin/git-abcd" generate "$prefix" >/dev/null

echo "installed git-abcd in $prefix/bin, with man pages and completions in $prefix/share"
case :$PATH: in
  *:"$prefix/bin":* | *:"$prefix/bin/":*) ;;
  *) echo "note: $prefix/bin is not on PATH; add this to your shell's profile: export PATH=\"$prefix/bin:\$PATH\"" ;;
esac
case ${SHELL-} in
  */zsh) echo "note: for completions, put this before compinit in ~/.zshrc: fpath+=(\"$prefix/share/zsh/site-functions\")" ;;
esac
echo "next: try 'git abcd demo', then run 'git abcd install' in each clone"
