#!/bin/sh
# Builds a release for this machine's system and processor into DIR (default: target/dist): an archive with its
# checksum, and a Python wheel. It needs cargo, python3 and maturin, and on Linux zig: pip install 'maturin[zig]'.
# On Windows, run it in Git Bash. CARGO_BUILD_TARGET chooses a Windows target on another system.
# If npm is installed, it also builds the extension for VS Code, which is the same for every system.
set -eu

out=${1:-$(dirname -- "$0")/target/dist}
mkdir -p "$out"
out=$(CDPATH="" cd -- "$out" && pwd)
CDPATH="" cd -- "$(dirname -- "$0")"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

target=${CARGO_BUILD_TARGET:-$(rustc --print host-tuple)}
case $target in
  # Zig links against an old glibc, whatever this machine has.
  *-linux-gnu) set -- --zig --compatibility manylinux_2_28 ;;
  # The programs then need no Visual C++ runtime.
  *-windows-msvc) RUSTFLAGS="${RUSTFLAGS-} -C target-feature=+crt-static" && set -- ;;
  *) set -- ;;
esac
# A panic names its source file, which for a dependency would be in the builder's home.
export RUSTFLAGS="${RUSTFLAGS-} --remap-path-prefix=${CARGO_HOME:-$HOME/.cargo}=cargo"
export CARGO_PROFILE_RELEASE_LTO="${CARGO_PROFILE_RELEASE_LTO:-fat}" CARGO_PROFILE_RELEASE_CODEGEN_UNITS="${CARGO_PROFILE_RELEASE_CODEGEN_UNITS:-1}"
maturin build --release --locked --target "$target" --out "$work" "$@"

# The archive has the wheel's very programs.
python3 -m zipfile -e "$work"/*.whl "$work/wheel"
mv "$work"/wheel/*.data/scripts "$work/bin"
chmod 755 "$work"/bin/*
version=$(sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
name=git-abcd-$version-$target
mkdir "$work/$name"
mv "$work/bin" "$work/$name"
cp -R CHANGELOG.md LICENSE README.md docs "$work/$name"
case $target in
  *-windows-*)
    archive=$name.zip
    python3 -m zipfile -c "$out/$archive" "$work/$name"
    ;;
  *)
    archive=$name.tar.gz
    "$work/$name/bin/git-abcd" generate "$work/$name" >/dev/null
    cp install.sh "$work/$name"
    COPYFILE_DISABLE=1 tar -czf "$out/$archive" -C "$work" "$name"
    ;;
esac
mv "$work"/*.whl "$out"

if command -v npm >/dev/null; then
  npm --prefix helpers/vscode ci --no-audit --no-fund --ignore-scripts
  npm --prefix helpers/vscode run package -- --out "$out/git-abcd-$version.vsix"
else
  echo "warning: the extension for VS Code was not built, because npm is not installed" >&2
fi

cd "$out"
if command -v sha256sum >/dev/null; then sha256sum "$archive"; else shasum -a 256 "$archive"; fi >"$archive.sha256"
ls "$out"
