# shellcheck shell=bash
# All of this machine's CPU time is in a profile, or is counted as lost.

cp "$(command -v brief)" "$(command -v spin)" .
percent() { awk -v part="$1" -v whole="$2" 'BEGIN { if (whole) print 100 * part / whole }'; }
current=oprofile_data/samples/current

./spin 0 >/dev/null &
bystander=$!
used=$(operf ./brief 2>/dev/null)
kill $bystander
report=$(opreport -l 2>/dev/null)
near "threads that are shorter than a period have their CPU time" 100 15 "$(percent "$(taken)" "$used")"
between "and in their own function" 50 100 "$(share ' short_job$' . "$report")"
lacks "and programs beside them are not" 'hot_' "$report"
rm -r oprofile_data

# Timers that keep step would find one of the two always waiting for the other's interrupt.
if [ "$(nproc)" -ge 2 ]; then
	for event in TIMER:250000 TIMER:200000 TIMER:150000; do
		operf --events=$event relay 200000 2>/dev/null
		near "processes that take turns on two CPUs get equal shares with $event" 50 15 \
			"$(share ' first_turn$' '_turn$' "$(opreport -l 2>/dev/null)")"
	done
	rm -r oprofile_data
else
	skip "processes that take turns on two CPUs" "there is one CPU"
fi

# The programs may lie where an ordinary user cannot go.
mkdir -m 755 bin && mkdir -m 777 home && cp "$BUILDDIR"/bin/{operf,oprofiled,opreport} bin && cd home || exit
nobody() { setpriv --reuid=65534 --regid=65534 --clear-groups env PATH="$PWD/../bin:/usr/bin:/bin" "$@"; }
if [[ $(cat /proc/sys/kernel/perf_event_paranoid) == [12] ]]; then
	used=$(nobody operf ../brief 2>/dev/null)
	near "without per-CPU timers, samples and losses make up their CPU time" 100 10 "$(percent "$(taken)" "$used")"
	run nobody opreport
	matches "and the report says why" 'lost: threads ended' "$err"
	nobody operf ../spin 0 0.3 2>/dev/null
	equal "one long thread loses nothing" 0 "$(lost)"
	succeeds "an ordinary user can record stacks" nobody operf -g ../spin 0 0.1
	install -m 4755 ../spin ../privileged
	nobody operf ../privileged 0 0.2 2>/dev/null
	run nobody opreport
	matches "a setuid program is said to be the cause" 'privileged .*setuid' "$err"
	run nobody operf sh -c '../privileged 0 0.2; :'
	matches "also if a script starts it" 'privileged .*setuid' "$err"
	install -m 711 ../spin ../secret
	run nobody operf ../secret 0 0.2
	matches "and so is one that may only be run" 'secret .*may not be read' "$err"
else
	skip "an ordinary user's profile" "kernel.perf_event_paranoid is not 1 or 2"
fi
cd ..

install -m 4755 -o 65534 spin others
operf ./others 0 0.3 2>/dev/null
between "root samples another user's setuid program" 250 400 "$(samples ' hot_' "$(opreport -l 2>/dev/null)")"
rm -r oprofile_data

current=/var/lib/oprofile/samples/current
opcontrol --start --event=TIMER:250000 >/dev/null
./spin 0 1 >/dev/null
opcontrol --stop >/dev/null
accounted=$(awk '$2 == "cpu-ns" { print $3 / 250000 }' "$current/record")
near "the machine's samples make up the CPU time in its kernel's account" 100 10 "$(percent "$(taken)" "$accounted")"
between "the idle loop has none" 0 1 "$(share 'safe_halt|poll_idle|default_idle|intel_idle' . "$(opreport -l 2>/dev/null)")"

# A process whose /tmp never answers, where its JIT map would be.
gcc -O1 -o maker "$SRCDIR/testsuite/workload/maker.c"
if mknod /dev/fuse c 10 229 && exec 9<>/dev/fuse && [ "$(uname -m)" = x86_64 ]; then
	opcontrol --reset >/dev/null
	opcontrol --start >/dev/null 9<&-
	succeeds "a program runs on a dead mount" unshare --mount sh -c 'mount -ni -t fuse -o fd=9,rootmode=40000,user_id=0,group_id=0 dead /tmp && ./maker moved'
	./spin 0 0.3 >/dev/null
	succeeds "a dead mount does not stop the daemon" timeout 60 opcontrol --dump 9<&-
	between "or its sampling" 1000 1500 "$(samples ' hot_' "$(opreport -l "$PWD/spin" 2>/dev/null)")"
	exec 9<&-
else
	skip "a dead mount does not stop the daemon" "there is no FUSE"
fi
opcontrol --shutdown >/dev/null
finish
