# shellcheck shell=bash
# Threads that are not running, on this machine: their seconds, reasons and stacks.

# waited PATTERN [SPECIFICATION...]: the seconds in the folded stacks that match.
waited() {
	opreport event:WAIT --format=folded "${@:2}" 2>/dev/null |
		awk -v pattern="$1" '$0 ~ pattern { sum += $NF } END { print sum / 1e6 }'
}
# within NAME TRUTH VALUE: to a tenth.
within() { near "$1" "$2" "$(awk "BEGIN { print $2 / 10 }")" "$3"; }
record() { operf --waits --callgraph "$@" 2>/dev/null; }

cp "$(command -v waiter)" .
truth=$(record ./waiter flock 1)
within "a process that is blocked in flock" "$truth" "$(waited '\\[lock\\];_start;.*main;.*take_file_lock;.*flock.*lock_inode_wait')"
matches "leads the table, with its place" '^ *[0-9.]+ .* lock .* waiter .*take_file_lock' "$(opreport --waits 2>/dev/null | grep -m 1 -E ' (lock|sleep) ')"
lacks "and other reports leave waits out" 'WAIT|lock_inode_wait' "$(opreport -l 2>&1)"

truth=$(record ./waiter mutex 1)
within "threads that contend for a mutex" "$truth" "$(waited ';contend;take_mutex;.*futex' thread:contender)"
between "have the reason futex" 0.9 1 "$(awk "BEGIN { print $(waited '\\[futex\\].*take_mutex') / $(waited '\\[(futex|lock|other|sleep|socket|disk)\\].*take_mutex') }")"

truth=$(record ./waiter crowd 1)
within "four busy processes on one CPU" "$truth" "$(waited '\\[cpu\\];_start;.*main;.*crunch')"

truth=$(record ./waiter storm 1)
within "a wait is no longer because rounds become rare during it" "$truth" "$(waited '\\[sleep\\].*;nap;')"

gcc -O0 -pthread -D_GNU_SOURCE -o unoptimized "$SRCDIR/testsuite/workload/waiter.c"
truth=$(record ./unoptimized flock 0.5)
within "a stack that rests on frame pointers is whole too" "$truth" "$(waited '_start;.*main;block_in_flock;take_file_lock;')"

# A disk that takes 50 writes a second from one control group.
slow_disk() {
	truncate -s 32M disk.img && mkfs.ext4 -q disk.img && mknod /dev/loop-control c 10 237 || return
	device=$(losetup -f | awk '{ print $1 }')
	mknod "$device" b 7 "${device#/dev/loop}" && mkdir disk && mount -o "loop=$device" disk.img disk || return
	if [ -d /sys/fs/cgroup/blkio ]; then
		group=/sys/fs/cgroup/blkio/oprofile-test-$$
		mkdir "$group" && echo "7:${device#/dev/loop} 50" >"$group/blkio.throttle.write_iops_device"
	else
		group=/sys/fs/cgroup/oprofile-test-$$
		mkdir "$group" && echo "7:${device#/dev/loop} wiops=50" >"$group/io.max"
	fi
}
if command -v sqlite3 >/dev/null && slow_disk 2>/dev/null; then
	inserts="create table t(x); $(printf 'insert into t values(%d);' {1..20})"
	record bash -c "echo \$\$ >$group/cgroup.procs; TIMEFORMAT='%R %U %S'; { time sqlite3 disk/db '$inserts'; } 2>timed"
	within "SQLite, bound by fsync on a slow disk" "$(awk -v queued="$(waited '\\[cpu\\]' process:sqlite3)" '{ print $1 - $2 - $3 - queued }' timed)" \
		"$(waited '\\[disk\\];.*sqlite3_step;.*;f(data)?sync;')"
else
	skip "SQLite, bound by fsync on a slow disk" "it needs sqlite3, a loop device and throttling"
fi
[ ! -d "${group-}" ] || rmdir "$group"
! mountpoint -q disk || umount disk

if [[ $(cat /proc/sys/kernel/perf_event_paranoid) == [12] ]]; then
	mkdir -m 755 bin && mkdir -m 777 home && cp "$BUILDDIR"/bin/{operf,oprofiled} bin && cd home || exit
	truth=$(setpriv --reuid=65534 --regid=65534 --clear-groups ../bin/operf --waits ../waiter flock 0.5 2>/dev/null)
	within "an ordinary user gets the seconds and the reason" "$truth" "$(waited '\\[lock\\].*lock')"
	cd ..
fi
rm -r oprofile_data

mkfifo said
./waiter sleepers 100 >said &
read -r _ <said
opcontrol --start --waits=yes >/dev/null
sleep 2
opcontrol --shutdown >/dev/null
kill $!
seconds=$(awk '$2 == "sampling-ns" { print $3 / 1e9 }' "$current/record")
between "2,000 threads that were asleep before and never wake" 4000 "$(awk "BEGIN { print 2000 * $seconds }")" \
	"$(waited '\\[sleep\\].*pause' tgid:$!)"
matches "are folded into one line" '2[0-9]{3} threads that slept throughout' "$(opreport --waits 2>/dev/null | tail -n 1)"
finish
