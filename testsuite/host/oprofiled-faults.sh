# shellcheck shell=bash disable=SC2154
# Whatever befalls the daemon gives a right result or a clear error.
# shellcheck source=testsuite/lib/control.sh
. "$SRCDIR/testsuite/lib/control.sh"
share_programs

start() { opcontrol --start -e TIMER:1000000 "$@" >/dev/null; }
lost() { opcontrol --status 2>/dev/null | sed -n 's/.* samples, \([0-9]*\) lost.*/\1/p' | head -n 1; }
has_spun() { [ "$(spun)" -ge "$1" ]; }

start
spin 0 0.1
succeeds "samples reach the files unasked" eventually has_spun 80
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
spin 0 0.1
opcontrol --dump
kill -KILL "$(daemon_pid)"
between "what --dump acknowledged outlives a kill" 80 150 "$(spun)"
start 2>/dev/null
opcontrol --stop >/dev/null
matches "and later reports warn of the kill" "killed|died" "$(opreport 2>&1 >/dev/null)"
start_afresh

mkdir small && mount -t tmpfs -o mode=755,size=64m small small
start --session-dir=small
spin 0 0.1
opcontrol --dump
head -c 64m /dev/zero >small/filler 2>/dev/null
spin 0 0.2
refuses "a full disk fails the dump" "disk|space" opcontrol --dump
between "what could not be written is counted as lost" 160 100000 "$(lost)"
rm small/filler
spin 0 0.1
succeeds "with room again the recording goes on" opcontrol --stop
between "and has the samples from before and after" 160 300 "$(spun --session-dir=small)"
matches "the report warns of the rest" "lost" "$(opreport --session-dir=small 2>&1 >/dev/null)"
opcontrol --shutdown >/dev/null
mount -o remount,ro small
refuses "a start on a read-only disk fails" "Read-only" opcontrol --start
refuses "so does a reset" "Read-only" opcontrol --reset
between "and the session can still be read" 160 300 "$(spun --session-dir=small)"
umount small
start_afresh

# A disk in use cannot be remounted read-only, but its directories can be made immutable.
start
opcontrol --dump
if chattr -R +i $STATE/samples/current 2>/dev/null; then
	spin 0 0.1
	refuses "a disk that turns read-only fails the dump" "not permitted" opcontrol --dump
	between "and the samples are counted as lost" 80 100000 "$(lost)"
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
	spin 0 0.1
	succeeds "the daemon carries on after $victim is deleted" opcontrol --stop
	between "in a new session" 80 150 "$(spun --session-dir=doomed)"
	equal "under the same lock" "$pid" "$(daemon_pid doomed)"
	start_afresh
done

start
pid=$(daemon_pid)
opcontrol --stop >/dev/null
for ((unused = 0; ; unused++)); do [ -L "/proc/$pid/fd/$unused" ] || break; done
prlimit --pid "$pid" --nofile=$unused:
opcontrol --start >/dev/null
spin 0 0.1
run opcontrol --dump
matches "with no descriptor left the daemon still answers, and says so" "Too many open files" "$err"
prlimit --pid "$pid" --nofile=1024:
spin 0 0.1
succeeds "it recovers" opcontrol --stop
between "and each sample is in the report or counted as lost" 160 100000 $(($(spun) + $(lost)))
start_afresh
faults=
for limit in 4 5 6 7 8 9 10 12 14; do
	run prlimit --nofile=$limit opcontrol --start
	[[ $status == 0 || ($status == 1 && $err == *"Too many open files"*) ]] || faults+="$limit: $status $err"$'\n'
	start_afresh
done
equal "a start with too few descriptors works or says why not" "" "$faults"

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
for _ in {1..15}; do commands+=("opcontrol --start -e TIMER:1000000"); done
equal "20 opcontrols at once all succeed" "" "$(together "${commands[@]}" "opcontrol --unwind=fp" \
	"opcontrol --no-vmlinux" "opcontrol --passive-overhead=3" "opcontrol --buffer-size=200000" "opcontrol --status")"
equal "one of them starts the daemon" 1 "$(grep -c 'Daemon started' said)"
equal "no change is lost" 4 "$(grep -cE '=(fp|3|200000)$|VMLINUX=none' $RC)"

opcontrol --start >/dev/null 2>&1
spin 0 0.1
opcontrol --dump
commands=("spin 0 0.4")
for n in {1..5}; do commands+=("opcontrol --save=cut$n" "opcontrol --dump" "opcontrol --status" "opcontrol --start"); done
equal "so do saves, dumps and starts" "" "$(together "${commands[@]}")"
opcontrol --stop >/dev/null
total=0
for session in cut{1..5} current; do total=$((total + $(spun "session:$session"))); done
between "and the cuts lose and repeat no sample" 440 600 $total

opcontrol --start >/dev/null 2>&1
spin 0 0.05
opcontrol --dump
commands=("spin 0 0.3")
for _ in {1..8}; do commands+=("opcontrol --dump" "opreport -l"); done
equal "reports succeed while the daemon writes" "" "$(together "${commands[@]}")"
start_afresh
finish
