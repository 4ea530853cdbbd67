# shellcheck shell=bash
# A session keeps the names of the functions that were hit, so it outlives their files.
# shellcheck source=testsuite/lib/control.sh
. "$SRCDIR/testsuite/lib/control.sh"
# shellcheck source=testsuite/host/exact.bash
. "$SRCDIR/testsuite/host/exact.bash"
share_programs

helper() { pgrep -P "$(daemon_pid)" -x opd-symbols; }

opcontrol --start -e $EXACT >/dev/null
build deleted in_deleted && ./deleted 30
build rebuilt in_first && ./rebuilt 40
build overwritten in_old -Wl,--build-id=none && ./overwritten 50
(umask 077 && mkdir secret && build secret/program in_secret) && secret/program 60
opcontrol --dump
rm -r deleted secret
build rebuilt in_second && ./rebuilt 70
build other in_new -Wl,--build-id=none && cp other overwritten && ./overwritten 80
opcontrol --dump
rm rebuilt overwritten
equal "a deleted program keeps its names" 30 "$(named in_deleted)"
equal "and each build of one that was rebuilt" "40 70" "$(named in_first) $(named in_second)"
equal "and of one without a build id that was written over" "50 80" "$(named in_old) $(named in_new)"
equal "and one that only its owner may read" 60 "$(named in_secret)"
matches "the names are read as nobody" '^Uid:\s+65534\s+65534\s+65534' "$(cat "/proc/$(helper)/status")"

# A tracer keeps the daemon from reaping it for a while, as a busy machine does.
build later in_later
mkfifo killed
python3 -c 'import ctypes, os, sys, time
ctypes.CDLL(None).ptrace(0x4206, int(sys.argv[1]), 0, 0)  # PTRACE_SEIZE
os.kill(int(sys.argv[1]), 9)
print(flush=True)
time.sleep(0.5)' "$(helper)" >killed &
read -r <killed
./later 20
opcontrol --save=kept >/dev/null
wait
rm later
equal "a helper that is killed is replaced" 20 "$(named in_later session:kept)"

# One program runs before a save, and one while it waits for that one's names.
build before in_before
build during in_during
kill -STOP "$(helper)"
./before 15
opcontrol --save=slow >/dev/null &
sleep 0.5
./during 45
kill -CONT "$(helper)"
wait
opcontrol --dump
rm before during
equal "a save waits for names" 15 "$(named in_before session:slow)"
equal "and what runs meanwhile has its own" 45 "$(named in_during session:slow,current)"

build running in_running && ./running 10
opcontrol --reset >/dev/null
./running 25
opcontrol --shutdown >/dev/null
rm running
equal "a new session gets the names again" 25 "$(named in_running)"

build short in_short
operf -e $EXACT ./short 35 2>/dev/null
rm short
equal "operf keeps them too" 35 "$(named in_short)"
cp -a oprofile_data cut
truncate -s 30 cut/samples/current/symbols
run opreport -l --session-dir=cut
matches "a report says when their file is cut short" 'symbols is missing or cut short' "$err"
finish
