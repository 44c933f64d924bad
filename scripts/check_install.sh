#!/bin/sh
# Installs the last commit from a git URL and from the output of `cargo package`, removes the source, and runs the
# demo with each binary in a cleared environment. With --debug both are debug builds that share the checkout's
# compiled dependencies.
set -eu
cd "$(dirname "$0")/.."
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

case ${1-} in
--debug) target=${CARGO_TARGET_DIR:-$PWD/target} profile=dev ;;
"") target=$scratch/target profile=release ;;
*) echo "usage: $0 [--debug]" >&2 && exit 2 ;;
esac

install_as() {
    root=$scratch/$1
    shift
    # Otherwise cargo would take a binary that was built from another copy of the source for this one's.
    [ ! -d "$target" ] || cargo clean --quiet --package watchdeck --profile "$profile" --target-dir "$target"
    cargo install --quiet --locked --profile "$profile" --target-dir "$target" --root "$root" "$@"
}

clone=$scratch/clone-of-watchdeck-$$
git clone --quiet . "$clone"
install_as git --git "file://$clone"
(cd "$clone" && cargo package --quiet --locked --no-verify --target-dir target)
tar -xzf "$clone"/target/package/watchdeck-*.crate -C "$scratch"
install_as package --path "$scratch"/watchdeck-*
rm -rf "$clone" "$scratch"/watchdeck-* "$scratch/target"
# Cargo keeps copies of the repository, under its name.
rm -rf "${CARGO_HOME:-$HOME/.cargo}"/git/*/"${clone##*/}"-*

mkdir "$scratch/home" "$scratch/tools"
ln -s "$(command -v git)" "$(command -v grep)" "$(command -v sh)" "$scratch/tools"
cd "$scratch/home"
for way in git package; do
    env -i HOME="$PWD" TMPDIR="$PWD" PATH="$scratch/tools" "$scratch/$way/bin/watchdeck" demo --headless >log 2>&1 || {
        tail -n 30 log
        echo "the binary from the $way failed the demo" >&2
        exit 1
    }
    echo "the binary from the $way ran the demo"
done
