# shellcheck shell=bash
# The perf_event source: where samples land, and that none goes missing.

# Copies, so that the machine's other users of these workloads stay out of the figures.
cp "$(command -v spin)" "$(command -v forks)" .

./spin 0 >/dev/null &
old=$!
sleep 0.2
opcontrol --start --event=TIMER:250000 >/dev/null
until [ "$(awk '{ print $14 }' /proc/$old/stat)" -gt 150 ]; do sleep 0.1; done
kill $old
dd if=/dev/urandom of=/dev/null bs=1M count=100 status=none
opcontrol --stop >/dev/null
report=$(opreport -l "$PWD/spin")
near "a process that was already running has 75% in hot_a" 75 4 "$(share hot_a . "$report")"
near "and 25% in hot_b" 25 4 "$(share hot_b . "$report")"
matches "kernel functions are named with no vmlinux" 'chacha|random' "$(opreport -l /proc/kallsyms)"
matches "their names are kept in the session" 'chacha|random' "$(cat "$current/symbols")"
equal "reported + lost = taken" "$(taken)" "$(($(samples . "$(opreport)") + $(lost)))"

opcontrol --reset >/dev/null
opcontrol --start >/dev/null
./forks 400 2000000 exec
opcontrol --stop >/dev/null
report=$(opreport -l "$PWD/forks")
near "short-lived workers that move between CPUs have 75% in worker_a" 75 4 "$(share worker_a worker_ "$report")"
between "their samples are placed" 0 1 "$(share '\[unknown\]' 'forks|\[unknown\]' "$(opreport)")"

opcontrol --reset >/dev/null
opcontrol --start >/dev/null
for style in '' -Wl,--build-id=none; do
	for name in first second; do
		gcc -O1 $style -Dhot_a="${name}_a" -o "rebuilt${style:+-plain}" "$SRCDIR/testsuite/workload/spin.c"
		"./rebuilt${style:+-plain}" 0 0.2
	done
done
opcontrol --stop >/dev/null
report=$(opreport -f)
equal "a program that is rebuilt while sampling has a row for each build" 4 "$(grep -c "^ .* $PWD/rebuilt" <<<"$report")"
for name in rebuilt rebuilt-plain; do
	report=$(opreport -l "$PWD/$name" "$PWD/$name#2" 2>/dev/null)
	near "only the second build of $name gets its symbols" 37.5 8 "$(share second_a . "$report")"
done

# A container: another program at the same path, which is gone by the time of the report.
opcontrol --reset >/dev/null
opcontrol --start >/dev/null
mkdir app
cp spin app/server
gcc -O1 -Dhot_a=contained_a -o contained "$SRCDIR/testsuite/workload/spin.c"
unshare --mount --pid --fork sh -c 'mount -t tmpfs none app && cp contained app/server && app/server 0 0.5'
rm contained
app/server 0 0.5
opcontrol --stop >/dev/null
report=$(opreport -l "$PWD/app/server*")
near "a container's program is named through its own root" 37.5 5 "$(share contained_a . "$report")"
near "and the host's program at that path keeps its own names" 37.5 5 "$(share hot_a . "$report")"

# Each starts just after other programs, and nothing else starts until it has gone.
for n in {1..5}; do gcc -O1 -Dhot_a="brief_$n" -o "brief$n" "$SRCDIR/testsuite/workload/spin.c"; done
# shellcheck disable=SC2016 # for the inner shell
operf unshare --mount sh -c 'for n in 1 2 3 4 5; do
	mount -t tmpfs none app && cp brief$n app/ && app/brief$n 0 0.25 && umount -l app; done' 2>/dev/null
equal "so are programs that live for a quarter of a second" 5 "$(opreport -l 2>/dev/null | grep -c ' brief_')"
rm -r oprofile_data

opcontrol --shutdown >/dev/null
opcontrol --reset >/dev/null
run opcontrol --start --vmlinux="$PWD/spin"
matches "a --vmlinux that is not running is set aside, aloud" 'set aside' "$err"
dd if=/dev/urandom of=/dev/null bs=1M count=50 status=none
opcontrol --shutdown >/dev/null
matches "and the kernel keeps its own symbols" 'kallsyms .*(chacha|random)' "$(opreport -l 2>/dev/null)"

# A daemon that is held up, with a small buffer.
opcontrol --reset >/dev/null
opcontrol --start --vmlinux=auto --cpu-buffer-size=256 >/dev/null
daemon=$(cat /var/lib/oprofile/lock)
kill -STOP "$daemon"
./spin 0 1
kill -CONT "$daemon"
opcontrol --shutdown >/dev/null
run opreport
matches "an overflow is reported, with its remedy" 'cpu-buffer-size' "$err"
between "the lost samples are counted" 3000 1000000 "$(lost)"
equal "reported + lost = taken" "$(taken)" "$(($(samples . "$out") + $(lost)))"
oparchive -o archive 2>/dev/null
run opreport archive:archive
matches "an archive warns too" 'overflow' "$err"

# An independent count: the CPU time that the kernel charged to the workload.
operf --events TIMER:100000 ./spin 0 1 2>/dev/null
between "a second of CPU time at 10 kHz is 10,000 samples" 9000 12500 "$(current=oprofile_data/samples/current taken)"

# A task's timer starts with it, hence the short period.
count=10000
succeeds "$count short processes are profiled" operf -e TIMER:50000 ./forks "$count" $((1000000000 / count)) exec
report=$(opreport -l 2>/dev/null)
near "they have 75% in worker_a" 75 5 "$(share worker_a worker_ "$report")"
between "and next to none is unplaced" 0 0.5 "$(share '\[unknown\]' . "$report")"
finish
