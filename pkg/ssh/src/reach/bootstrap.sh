# Starts the agent, and first fetches its copy if need be. It needs only POSIX sh and coreutils or BusyBox, and with the
# copy in place it starts only `uname` before it.
#
# Set above: builds (MACHINE:SHA256:SIZE words), folder, renews, mask, level.

say() { printf '\nzester-ssh: %s\n' "$*"; }
fail() {
  say "failed $*" >&2
  exit 1
}
trap 'exit 1' HUP INT PIPE TERM
unset CDPATH
[ -z "$mask" ] || umask "$mask"

set -- $(uname -snm)
[ $# = 3 ] || fail tool uname
# Hosts may share the folder over NFS.
system="$1 $3" own=$2.$$
checksum=
for build in $builds; do
  if [ "Linux ${build%%:*}" = "$system" ]; then
    size=${build##*:} checksum=${build#*:}
    checksum=${checksum%:*}
  fi
done
[ -n "$checksum" ] || fail system "$system"

# Only root owns `/`.
case $folder in
  '') if [ -O / ]; then folder=/var/cache/zester/ssh; else folder=$HOME/.cache/zester/ssh; fi ;;
  /*) ;;
  *) folder=$HOME/${folder#'~/'} ;;
esac

is_whole() { [ "$(sha256sum <"$1")" = "$checksum  -" ]; }
is_ours() { [ -O "$1" ] && [ ! -L "$1" ]; }
is_private() { is_ours "$1" && case $(ls -ld "$1") in d????-??-*) ;; *) false ;; esac }

# It leaves an empty draft. `true` is not a special built-in, so a redirection that fails does not end the shell.
draft=draft.$own
check_programs_run() {
  trap 'rm -f $draft' EXIT
  true >$draft && chmod 700 $draft || fail write "$folder"
  ./$draft || fail noexec "$folder"
}

# All that follows is relative to the folder that was entered and checked, so it cannot be swapped meanwhile.
start() {
  ./zester-call --over-ssh "$own" "$level" && exit
  status=$?
  rm -rf "../job.$own"
  [ ! -f zester-call ] || is_whole zester-call || return 0
  [ $status != 126 ] || check_programs_run
  fail "ended $status" "$system"
}

if [ -z "$renews" ] && is_ours "$folder" && cd "$folder/$checksum" 2>/dev/null && is_ours . && is_ours zester-call &&
  [ -s zester-call ]; then
  start
fi

for tool in head sha256sum; do
  command -v $tool >/dev/null || fail tool $tool
done
[ -d "$folder" ] || LC_ALL=C mkdir -p -m 700 "$folder" || fail write "$folder"
is_private "$folder" && cd "$folder" && is_private . || fail foreign "$folder"
LC_ALL=C mkdir -p -m 700 "$checksum" && cd "$checksum" || fail write "$folder"
check_programs_run
say "send $checksum"
LC_ALL=C head -c "$size" >$draft || fail write "$folder"
is_whole $draft || fail damaged
sync $draft 2>/dev/null
mv -f $draft zester-call || fail write "$folder"
start
fail damaged
