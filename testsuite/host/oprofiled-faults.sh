# shellcheck shell=bash disable=SC2154
# Whatever befalls the daemon gives a right result or a clear error.
# shellcheck source=testsuite/lib/control.sh
. "$SRCDIR/testsuite/lib/control.sh"
share_programs

start() { opcontrol --start -e $EXACT "$@" >/dev/null; }
lost_by_status() { opcontrol --status 2>/dev/null | sed -n 's/.* samples, \([0-9]*\) lost.*/\1/p' | head -n 1; }
has_samples() { [ "$(touched)" -ge "$1" ]; }

start
faults 100
succeeds "samples reach the files unasked" eventually has_samples 100
start_afresh

# A disk in memory keeps the 200 rounds short, and a kill cannot tell the difference.
mkdir memory && mount -t tmpfs -o mode=755 memory memory
opcontrol --session-dir=memory --callgraph=8 --unwind=fp --no-vmlinux --image="$TMPDIR/bin/spin" -e TIMER:250000
spin &
load=$!
run python3 "$SRCDIR/testsuite/lib/kill-at-random.py" "$PWD/memory" 200
kill $load
equal "after each of 200 kills every session is readable and the next start works" 0 "$status$err"
between "many of them fell inside a dump, a reset or a save" 20 200 "$out"
start_afresh
umount memory

start
faults 100
opcontrol --dump
kill -KILL "$(daemon_pid)"
equal "what --dump acknowledged outlives a kill" 100 "$(touched)"
start 2>/dev/null
opcontrol --stop >/dev/null
matches "and later reports warn of the kill" "killed|died" "$(opreport 2>&1 >/dev/null)"
start_afresh

mkdir small && mount -t tmpfs -o mode=755,size=64m small small
start --session-dir=small
faults 100
opcontrol --dump
head -c 64m /dev/zero >small/filler 2>/dev/null
faults 200
refuses "a full disk fails the dump" "disk|space" opcontrol --dump
between "what could not be written is counted as lost" 200 1e12 "$(lost_by_status)"
rm small/filler
faults 100
succeeds "with room again the recording goes on" opcontrol --stop
equal "and has the samples from before and after" 200 "$(touched --session-dir=small)"
matches "the report warns of the rest" "lost" "$(opreport --session-dir=small 2>&1 >/dev/null)"
opcontrol --shutdown >/dev/null
mount -o remount,ro small
refuses "a start on a read-only disk fails" "Read-only" opcontrol --start
refuses "so does a reset" "Read-only" opcontrol --reset
equal "and the session can still be read" 200 "$(touched --session-dir=small)"
umount small
start_afresh

# A disk in use cannot be remounted read-only, but its directories can be made immutable.
start
opcontrol --dump
if chattr -R +i $STATE/samples/current 2>/dev/null; then
	faults 100
	refuses "a disk that turns read-only fails the dump" "not permitted" opcontrol --dump
	between "and the samples are counted as lost" 100 1e12 "$(lost_by_status)"
	chattr -R -i $STATE/samples/current
else
	skip "a disk that turns read-only" "this file system has no immutable flag"
fi
start_afresh

for victim in doomed/samples/current doomed/samples doomed; do
	start --session-dir=doomed
	pid=$(daemon_pid doomed)
	opcontrol --stop >/dev/null
	rm -rf $victim
	opcontrol --start >/dev/null 2>&1
	faults 100
	succeeds "the daemon carries on after $victim is deleted" opcontrol --stop
	equal "in a new session" 100 "$(touched --session-dir=doomed)"
	equal "under the same lock" "$pid" "$(daemon_pid doomed)"
	start_afresh
done

start
pid=$(daemon_pid)
# The daemon keeps its lowest free descriptor open on /, to make room for a client.
find_spare() { spare=$(find "/proc/$pid/fd" -lname / -printf '%f\n' 2>/dev/null) && [ -n "$spare" ]; }
eventually find_spare
prlimit --pid "$pid" --nofile=$((spare + 1)):
faults 100
run opcontrol --dump
matches "with no descriptor left the daemon still answers, and says so" "Too many open files" "$err"
prlimit --pid "$pid" --nofile=1024:
faults 100
succeeds "it recovers" opcontrol --stop
between "and each sample is in the report or counted as lost" 200 1e12 $(($(touched) + $(lost_by_status)))
start_afresh
wrong=
for limit in 4 5 6 7 8 9 10 12 14; do
	run prlimit --nofile=$limit opcontrol --start
	[[ $status == 0 || ($status == 1 && $err == *"Too many open files"*) ]] || wrong+="$limit: $status $err"$'\n'
	start_afresh
done
equal "a start with too few descriptors works or says why not" "" "$wrong"

# together COMMAND...: runs them all at once, and prints those that fail.
together() {
	local command pids=()
	for command; do
		# shellcheck disable=SC2086 # split on purpose
		{ $command >>said 2>&1 || echo "$command: $(tail -n 1 said)"; } &
		pids+=($!)
	done
	wait "${pids[@]}"
}
commands=()
for _ in {1..15}; do commands+=("opcontrol --start -e $EXACT"); done
equal "20 opcontrols at once all succeed" "" "$(together "${commands[@]}" "opcontrol --unwind=fp" \
	"opcontrol --no-vmlinux" "opcontrol --passive-overhead=3" "opcontrol --buffer-size=200000" "opcontrol --status")"
equal "one of them starts the daemon" 1 "$(grep -c 'Daemon started' said)"
equal "no change is lost" 4 "$(grep -cE '=(fp|3|200000)$|VMLINUX=none' $RC)"

opcontrol --start >/dev/null 2>&1
faults 100
opcontrol --dump
commands=()
for n in {1..5}; do commands+=("faults 400" "opcontrol --save=cut$n" "opcontrol --dump" "opcontrol --status" "opcontrol --start"); done
equal "so do saves, dumps and starts" "" "$(together "${commands[@]}")"
opcontrol --stop >/dev/null
total=0
for session in cut{1..5} current; do total=$((total + $(touched "session:$session"))); done
equal "and the cuts lose and repeat no sample" 2100 $total

opcontrol --start >/dev/null 2>&1
faults 50
opcontrol --dump
commands=("faults 3000")
for _ in {1..8}; do commands+=("opcontrol --dump" "opreport -l"); done
equal "reports succeed while the daemon writes" "" "$(together "${commands[@]}")"
start_afresh
finish
