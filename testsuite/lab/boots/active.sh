# shellcheck shell=sh disable=SC2154 # run() sets out, err and status
# Dom0, active PV and PVH guests and a passive guest, in one report.  On the way the PV guest is
# migrated and the PVH guest is saved and restored; wide/active-suspend.sh has the other cases.
#
# With the counted clock, a PVH guest that takes many timer interrupts soon deadlocks in QEMU's
# emulation.  So this boot runs in real time, with a long period, and asserts only shares.
# lab-timeout: 1200
# lab-dom0-mb: 900
# lab-mb: 2304

lab-guest -n web linux pv >/dev/null
lab-guest -n db linux pvh >/dev/null
uni=$(lab-guest -p uni tiny pv "" "cpus='1'")
lab-wait web
lab-wait db

# A guest may be late on a loaded machine.
settle() { for _ in $(seq 6); do opcontrol --dump 2>&1 | grep 'is late' || break; done; }
looks() {
	opcontrol --dump 2>/dev/null
	awk '$2 == "looks" { count = $3 } END { print count + 0 }' \
		"/var/lib/oprofile/samples/current/domain$uni/record"
}
# rows PATTERN: those of the host's report.
rows() { opreport -l 2>/dev/null | grep -E -- "$1"; }
# hot_share NAME ROWS: the known profile is 75% in hot_a and 25% in hot_b.  Four standard errors of 500 samples.
hot_share() { near "$1" 75 8 "$(share ' hot_a$' ' hot_[ab]$' "$2")"; }

succeeds "dom0's daemon starts" opcontrol --start-daemon --no-vmlinux --event=TIMER:8000000 \
	--active-domains=web,db --passive-domains=all --passive-images=uni=/images/tiny --passive-overhead=20
lab-in web 'opcontrol --start-daemon --no-vmlinux' >/dev/null &
lab-in db 'opcontrol --start-daemon --no-vmlinux' >/dev/null
wait
succeeds "dom0 starts" opcontrol --start
settle

# Its start and its exit come on top of the half second, so the most is a sample in each period that it lives.
periods=$(lab-in web 'cp /bin/spin /tmp/early && time -p /tmp/early 0 0.5' 2>&1 |
	awk '$1 == "real" { print int(($2 + 0.01) / 0.008) + 1 }')
settle
early() { samples ' early$' "$(opreport domain:web 2>/dev/null)"; }
early=$(early)
succeeds "a PV guest is migrated while it samples" xl migrate -s '' web 'xl migrate-receive'
xl save db /tmp/db.save >/dev/null 2>&1
succeeds "a PVH guest is restored" xl restore /tmp/db.save
rm /tmp/db.save
for guest in web db; do
	succeeds "$guest joins again by itself" eventually lab-in $guest "opcontrol --status 2>&1 | grep 'dom0 controls'"
done
settle

# Each guest's program is a copy that dom0 does not have.
lab-in web 'cp /bin/spin /tmp/server && /tmp/server 0 6' &
# This one runs between two readings of dom0's clock.
data=/local/domain/$(xl domid db)/data
job='read -r _ && xenstore-write data/set 1 && read -r _ && /tmp/database 0 6; xenstore-write data/done 1'
lab-in db "cp /bin/spin /tmp/database; xenstore-watch -n 2 data/go | { $job; }" &
eventually xenstore-exists "$data/set"
# shellcheck disable=SC3028 # busybox has it
times=$(echo "$EPOCHREALTIME" && xenstore-write "$data/go" 1 && xenstore-watch -n 2 "$data/done" >/dev/null &&
	echo "$EPOCHREALTIME")
wait
spin 0 6
# Not beside dom0's work, which the sampler would starve on a loaded machine.
xl unpause uni
for _ in $(seq 30); do
	sleep 3
	seen=$(looks)
	echo "    $seen looks"
	[ "$seen" -lt 100 ] || break
done
xl pause uni
succeeds "dom0 stops" opcontrol --stop
settle
COMPLAINTS='Oops|BUG|WARNING|Call Trace'
lacks "the restored kernel has no complaint" "$COMPLAINTS" "$(lab-in db 'opcontrol --shutdown; dmesg | tail -n 50' 2>&1)"
xl destroy db

hot_share "one report has dom0's shares" "$(rows ' spin ')"
hot_share "an active PV guest's" "$(rows ' server .* domain[0-9]+-apps ')"
hot_share "those of an active PVH guest, which is gone" "$(rows ' database .* domain[0-9]+-apps ')"
between "a passive guest is looked at" 100 100000 "$seen"
near "and has its shares, within four standard errors of 100 looks" 75 17 \
	"$(share ' hot_a$' ' hot_[ab]$' "$(rows " domain$uni-kernel ")")"
between "what was sent before the migration is there" 20 "$periods" "$early"
equal "and counts once, under the guest's name" "$early" "$(early)"

# moment LINE SECONDS: so long after that line of $times, from the start of the recording.
moment() {
	echo "$times" | awk -v line="$1" -v more="$2" -v start="$(awk -F '\t' '$1 == "recording" { print $4 }' "$current/record")" \
		'NR == line { printf "%.1fs\n", $1 + more - start / 1e9 }'
}
database() { samples ' database$' "$(opreport domain:db "$@" 2>/dev/null)"; }
between "a restored guest's samples are there" 400 800 "$(database)"
equal "and their times are right to 200 ms" "$(database)" "$(database "since:$(moment 1 -0.2)" "until:$(moment 2 0.2)")"
matches "they have their process's name" 'db .* database$' "$(opreport --processes 2>/dev/null)"
equal "they share one column" 1 "$(opreport 2>/dev/null | grep -c '^Counted\|^Profiling through')"
matches "--passive-domains=all leaves an active guest to its daemon" 'web .* active' \
	"$(opreport --domains 2>/dev/null)"
succeeds "dom0 shuts down" opcontrol --shutdown
lacks "the destroyed guest is no zombie" null "$(xl list)"

opcontrol --reset >/dev/null
opcontrol --start --passive-domains=none --active-domains=web --waits=yes >/dev/null
eventually lab-in web "opcontrol --status 2>&1 | grep 'has started it'"
# shellcheck disable=SC2016 # for the guest's shell
took=$(lab-in web 'cp /bin/busybox /tmp/sleep; echo $EPOCHREALTIME; /tmp/sleep 3; echo $EPOCHREALTIME' |
	awk 'NR == 2 { print 1100 * ($1 - start) } { start = $1 }')
settle
slept() { awk '/;sleep;\[sleep\]/ { us += $NF } END { print us / 1000 }'; }
there=$(lab-in web 'opcontrol --dump; opreport --format=folded event:WAIT process:sleep' 2>/dev/null | slept)
between "--waits is passed on, and right to 10%" 2700 "$took" "$there"
equal "and dom0 has the guest's waits" "$there" "$(opreport --format=folded event:WAIT domain:web 2>/dev/null | slept)"
lacks "the migrated kernel has no complaint" "$COMPLAINTS" "$(lab-in web 'dmesg | tail -n 50')"

xl pause web
opcontrol --save=during >/dev/null 2>&1
opcontrol --shutdown >/dev/null 2>&1
opcontrol --save=after >/dev/null
for session in during after; do
	run opreport session:$session
	matches "a late guest is said to be so in a session saved $session the run" '\(web\) is late' "$err"
done
finish
