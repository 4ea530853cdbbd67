# shellcheck shell=bash disable=SC2154 # run sets out and err
# The reports of seconds, and the words of time and process, on sessions whose every count is known.
# shellcheck source=testsuite/reports/common.sh
. "$SRCDIR/testsuite/reports/common.sh"
SCHEMA=$SRCDIR/doc/opreport.xsd
export TZ=UTC START=1798898400 # 2027-01-02T14:00:00

# Ten minutes of three guests, each with a tenth of a CPU.  From 301 s to 304 s db has a whole one.
awk 'BEGIN {
	split("web db mail", names)
	for (tenth = 0; tenth < 6000; tenth++) {
		print "at", tenth / 10
		for (i = 1; i <= 3; i++) {
			printf "domain %d %s passive\nlook 10\nadd cpu 10000000\n", i, names[i]
			printf "process 10 /bin/%sd\nstack 10 umain userve\n", names[i]
			if (i == 2 && tenth >= 3010 && tenth < 3040)
				print "add cpu 90000000\nadd waiting 20000000\nprocess 77 /bin/gzip\nstack 90 umain udeflate"
		}
	}
	print "at 600"
}' | write_session oprofile_data stacks

equal "a burst is plain to see at the default step" \
	"302.0 14:05:02 db busy 2.000 100.0 0.400 - - 2.000 1.800 gzip deflate" \
	"$(rows --timeline | sort -k5,5nr | head -n 1 | cut -d' ' -f1-11,13-)"
equal "every step of every guest has a row" 900 "$(rows --timeline domain:web,db,mail | wc -l)"
equal "--threshold leaves the steps around it" "300.0 302.0" "$(rows --timeline -t 20 | cut -d' ' -f1 | xargs)"
equal "--step sets their length" "301.0 301.5 302.0 302.5 303.0 303.5" \
	"$(rows --timeline --step=500ms -t 50 | cut -d' ' -f1 | xargs)"
refuses "but not below what is kept" '100ms' opreport --timeline --step=10ms

burst() { rows -l "$@" | awk '$NF == "deflate" { print $1 }'; }
equal "since: and until: count from the start" 1350 "$(burst since:301.5s until:303s)"
equal "or from the end" 900 "$(burst since:-297s)"
equal "or are times of day" 1800 "$(burst since:14:05:01.5 until:14:05:03.5)"
equal "or dates" 900 "$(burst until:2027-01-02T14:05:02)"
equal "a time of day before the start is that day's" 2700 "$(burst since:13:59 until:14:30)"
equal "they narrow stacks too" "domain2:db;gzip;main;deflate 900" \
	"$(opreport --format=folded since:5m until:302s process:gzip)"
equal "and the figures of --domains" "busy 3.000 3000 300 0.600" \
	"$(rows --domains domain:db since:301s until:304s | cut -d' ' -f5-7,11,14)"
refuses "a time outside the recording is answered with its span" \
	'600.0s, from 2027-01-02T14:00:00 to 2027-01-02T14:10:00' opreport since:11m
refuses "an empty span is said to be so" 'not later than' opreport since:20s until:10s
for word in since:soon since: until:25:00 since:2027-02-30T01:00 since:1e3s; do
	refuses "$word is no time" '12.5s from the start' opreport $word
done

write_session host stacks <<-EOF
	add cpu 3000000000
	process 7 /usr/bin/redis-check-rdb redis-server
	stack 600 umain ucall uwalk uwalk
	stack 200 umain ucall lwrite kvfs_write
	thread 8 bio
	stack 100 uflush lwrite kvfs_write xdo_iret
	process 9 /bin/sh
	stack 100 umain
	lose overflow 500
	domain 2 web passive
	add cpu 1000000000
	look 10
	process 7 /bin/nginx
	stack 500 umain uparse
	process 8 -
	stack 500 kschedule
	at 4
EOF
host() { rows --session-dir=host "$@" | sed "s/ $(uname -n) / host /"; }
equal "--processes splits each thread's seconds, and says what the rest is" \
	"1.500 - 37.5 - - - host [unsampled] [unsampled]
0.800 - 20.0 0.600 0.200 0.000 host redis-server redis-server
0.500 - 12.5 - - - host [lost] [lost]
0.500 0.100 12.5 0.000 0.500 0.000 web [unknown] [unknown]
0.500 0.100 12.5 0.500 0.000 0.000 web nginx nginx
0.100 - 2.5 0.000 0.000 0.100 host redis-server bio
0.100 - 2.5 0.100 0.000 0.000 host sh sh" "$(host --processes)"
run opreport --session-dir=host
matches "OProfile's layouts warn of that rest" '1.50 of 3.00 seconds of CPU time could not be sampled' "$err"
matches "and of samples without a process" 'domain 2 \(web\): 50% of the samples have no process' "$err"
equal "--functions has self and total seconds, and counts a recursion once" \
	"0.600 - 66.7 0.600 - 66.7 host redis-check-rdb - walk
0.200 - 22.2 0.300 - 33.3 host vmlinux - vfs_write
0.100 - 11.1 0.100 - 11.1 host xen - do_iret
0.000 - 0.0 0.800 - 88.9 host redis-check-rdb - call" "$(host --functions process:redis-server | head -n 4)"
for case in process:redis-server=900 process:redis-check-rdb=900 'process:redis*,sh=1000' thread:bio=100 \
	tgid:9=100 tid:8=600; do
	equal "${case%=*} needs no --separate" "${case#*=} ${case#*=}" "$(samples . "$(host -l "${case%=*}")") $(
		opreport --session-dir=host --format=folded "${case%=*}" 2>/dev/null | awk '{ n += $NF } END { print n }')"
done
refuses "a process that never ran is answered with those that did" 'has: redis-server, sh, nginx' \
	opreport --session-dir=host process:cron
run opreport --session-dir=host -l -i walk,wlak process:redis-server,cron
matches "a symbol that matches nothing is named" 'include-symbols=wlak matches no symbol' "$err"
matches "and so is a process" 'process:cron matches no process' "$err"
lacks "but not those that match" 'walk matches|server matches' "$err"

# The second run has another period and kernel, and its guest has been rebooted and migrated.
write_session runs stacks <<-EOF
	domain 2 web passive
	image kernel /boot/vmlinux-6.1
	samples 400 0x10 copy.isra.0
	process 7 /old/app
	stack 886 uslow
	stack 500 usteady
	stack 100 ugone
	at 5
	save before
EOF
write_session runs stacks <<-EOF
	domain 5 web--migratedaway passive
	event TIMER 500000
	image kernel /boot/vmlinux-6.12
	samples 200 0x90 copy.constprop.3
	process 7 /new/app
	stack 1200 uslow
	stack 1010 usteady
	domain 6 web passive
	event TIMER 500000
	process 7 /new/app
	stack 1010 uslow
	stack 2000 unew
	at 5
EOF
sides=(--session-dir=runs '{' session:before '}' '{' session:current '}')
equal "--compare is in seconds, pairs by name, and marks noise" "total 1.886 2.710 0.824 more - -
domain 1.886 2.710 0.824 more web -
function 0.000 1.000 1.000 more web new
function 0.400 0.100 -0.300 less web copy
function 0.886 1.105 0.219 more web slow
function 0.100 0.000 -0.100 less web gone
function 0.500 0.505 0.005 noise web steady" "$(rows --compare "${sides[@]}" | cut -d' ' -f1-4,7,8,10)"
equal "its threshold is a share of the total" "new copy" \
	"$(rows --compare -t 10 "${sides[@]}" | awk '$1 == "function" { print $NF }' | xargs)"
refuses "it needs two sides" 'BEFORE' opreport --compare
equal "a guest that migrated is one in stacks" "domain2:web;app;slow 2210" \
	"$(opreport --session-dir=runs --format=folded 2>/dev/null | grep slow)"
equal "and under its name" 5420 "$(samples . "$(rows --session-dir=runs -l domain:web)")"

write_session moved stacks <<-EOF
	domain 2 web passive
	image kernel vmlinux aa11
	samples 1 0x10 hypercall
	caller
	image xen domain2-xen
	samples 30 0x10 do_xen_version
	domain 3 web passive
	image kernel vmlinux aa11
	samples 1 0x10 hypercall
	caller
	image xen domain3-xen
	samples 20 0x10 do_xen_version
EOF
equal "a guest's call graph has each function once" "50 do_xen_version|2 hypercall" \
	"$(opreport --session-dir=moved -cn domain:web 2>/dev/null | awk '/^[0-9]/ { print $1, $NF }' | paste -sd'|')"
equal "and OProfile's difference pairs its boots by name" "20 -1.5873 do_xen_version|1 +47.6190 hypercall" \
	"$(rows --session-dir=moved -l '{' domain:0,2 '}' '{' domain:0,3 '}' | awk '{ print $1, $3, $NF }' | paste -sd'|')"

write_session alone <<-EOF
	image kernel vmlinux
	samples 100 0x10 work
	domain 4 hog unprofiled
	add cpu 300000000
	at 1
EOF
equal "a guest that was not profiled has a row for its time" "0.300 hog [unprofiled]" \
	"$(rows --session-dir=alone --processes | head -n 1 | cut -d' ' -f1,7,8)"
equal "and adds no column to OProfile's layout" "100 100.000 work" "$(rows --session-dir=alone -l)"

awk 'BEGIN {
	for (minute = 0; minute < 5; minute++) {
		printf "at %d\ndomain 2 web passive\nimage kernel vmlinux aa11\nsamples %d 0x10 work\n", 60 * minute + 30, 10 ^ minute
		printf "at %d\n%s\n", 60 * minute + 60, minute < 4 ? "save interval-" minute : ""
	}
}' | write_session intervals
cp -a intervals/samples/interval-1 intervals/samples/copy
equal "a clock time reads the saved intervals that overlap it, each once" "1110 work" \
	"$(rows --session-dir=intervals -l since:14:01 until:14:03:45 | awk '{ print $1, $NF }')"
equal "and no others" 1 \
	"$(opreport --session-dir=intervals -V all since:14:02:10 until:14:02:50 2>&1 | grep -c 'reading the session')"
equal "a timeline runs through them" "0.001 0.010 0.100 1.000 10.000" \
	"$(rows --session-dir=intervals --timeline --step=1m domain:web since:14:00 | cut -d' ' -f5 | xargs)"
equal "session: still means that one alone" 10 \
	"$(samples . "$(rows --session-dir=intervals -l session:copy since:14:00)")"

awk 'BEGIN {
	for (tenth = 0; tenth < 40; tenth++) {
		print "at", tenth / 10
		print "domain 2 db passive\nadd cpu 30000000\nadd requests 20\nadd written 81920"
		print "process 0 /swapper\nstack 25 kdefault_idle"
		print "process 7 /bin/sqlite3\nstack 5 umain ustep"
		print "wait disk 95000 umain ucommit lfsync kjbd2_log_wait_commit kschedule k__schedule"
		print "process 8 /bin/cron\nwait lock", 50000, "umain lflock klocks_lock_inode_wait kschedule"
		print "process 9 /bin/client\nwait", tenth % 2 ? "futex" : "socket", 100000, "umain lread"
		print "process 20 /bin/pool"
		for (tid = 20; tid < 320; tid++)
			print "thread", tid, "worker-" tid "\nwait futex 100000 uwork kfutex_wait kschedule"
	}
	print "at 4"
}' | write_session slow flat
equal "--waits leads with what is held up, and folds idle workers" \
	"3.800 disk db sqlite3 sqlite3 commit;fsync;jbd2_log_wait_commit
2.000 lock db cron cron main;flock;locks_lock_inode_wait
2.000 futex db client client main;read
2.000 socket db client client main;read
1200.000 sleep db - - [300 threads that slept throughout]" "$(rows --session-dir=slow --waits | cut -d' ' -f1,4-)"
awk 'BEGIN {
	print "domain 2 db passive\nprocess 20 /bin/pool"
	for (tenth = 0; tenth < 10; tenth++)
		for (tid = 20; tid < 40; tid++)
			print "at", tenth / 10 + 0.05 "\nthread", tid, "worker\nwait futex", tenth % 9 ? 100000 : 10000, "uwork kschedule"
	print "at 1"
}' | write_session brief flat
matches "also if a brief watch covers little of its first and last ticks" '\[20 threads that slept' "$(rows --session-dir=brief --waits)"
equal "a process that is asked for is not folded" 300 "$(rows --session-dir=slow --waits process:pool | wc -l)"
equal "other reports leave waits out" 1200 "$(samples . "$(rows --session-dir=slow -l)")"
equal "event:WAIT gives their stacks, under their reasons" \
	"domain2:db;cron;[lock];main;flock;locks_lock_inode_wait;schedule 500000" \
	"$(opreport --session-dir=slow --format=folded event:WAIT process:cron since:3s 2>/dev/null)"
equal "and their timeline, with the disk's work" "disk 200 819200 0.950 sqlite3 commit;fsync;jbd2_log_wait_commit" \
	"$(rows --session-dir=slow --timeline --step=1s event:WAIT process:sqlite3 domain:db | head -n 1 | cut -d' ' -f4,8,9,11,13-)"
matches "and their change" '^disk 0.950 2.850 1.900 .* more db - commit;' \
	"$(rows --session-dir=slow --compare event:WAIT '{' until:1s '}' '{' since:1s '}')"
equal "a guest that waits for its disk is not busy" "disk 800 3276800" \
	"$(rows --session-dir=slow --domains domain:db | cut -d' ' -f5,22,23)"
refuses "a session without waits says how to get them" 'opcontrol --waits=yes' opreport --waits

write_session odd stacks <<<$'process\t7\t/bin/a b\nthread\t8\tWeb <Content>\nstack\t5\tuf(int, "&")'
equal "only the last column has blanks" "a_b Web <Content>" "$(rows --session-dir=odd --processes | cut -d' ' -f8-)"
for report in --processes --functions --timeline --domains; do
	validates "$report as XML follows the schema" "$SCHEMA" --session-dir=host $report
done
validates "so does --waits" "$SCHEMA" --session-dir=slow --waits
validates "and --compare" "$SCHEMA" --compare "${sides[@]}"
equal "with the figures of the text" 0.219 "$(xpath 'string(//change[@function="slow"]/@change)')"
validates "an odd name" "$SCHEMA" --session-dir=odd --functions
equal "stays text" 'f(int, "&")' "$(xpath 'string(//function/@name)')"
finish
