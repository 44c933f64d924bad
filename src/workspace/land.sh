# Moves the branch $1 from $2 to $3, and with it the files of this checkout if it is on that branch.
# It holds the checkout's index lock throughout, so `git switch` comes wholly before or wholly after.
# As a process of its own it finishes, and gives the lock back, also if the runner is killed.
branch=$1 tip=$2 commit=$3 index=$4 draft=$5
trap '' HUP INT PIPE TERM
set -C
if ! true > "$index.lock"; then
  [ -e "$index.lock" ] && echo "'$index.lock': File exists" >&2
  exit 1
fi
trap 'command -p rm -f "$draft" "$index.lock"' EXIT
echo "watchdeck $$ $tip $commit" >> "$index.lock" || exit
command -p rm -f "$draft" "$draft.lock"
[ ! -e "$index" ] || command -p cp -p "$index" "$draft" || exit
export GIT_INDEX_FILE="$draft"

files=$tip
check_out() {
  [ "$files" = "$1" ] && return
  git update-index -q --refresh > /dev/null
  git read-tree -m -u --no-recurse-submodules "$files" "$1" && files=$1
}

if [ "$(git symbolic-ref --quiet HEAD)" = "$branch" ]; then check_out "$commit" || exit; fi
git update-ref -m 'watchdeck: land' "$branch" "$commit" "$tip"
moved=$?
# A switch that needs no index, or had just written it, may have changed HEAD meanwhile.
if [ "$(git rev-parse --quiet --verify HEAD)" = "$commit" ]; then check_out "$commit"; else check_out "$tip"; fi
[ "$files" = "$tip" ] || command -p mv -f "$draft" "$index"
exit "$moved"
