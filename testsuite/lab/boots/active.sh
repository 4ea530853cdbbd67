# shellcheck shell=sh disable=SC2154 # run() sets out, err and status
# Dom0, two active guests, a passive one and one that never joins, in one profile.
# lab-counted: 1
# lab-cpus: 1

web=$(lab-guest -n web linux pv)
db=$(lab-guest -n db linux pvh)
mute=$(lab-guest -p mute tiny pv)
uni=$(lab-guest -p uni tiny pvh)
lab-wait web
lab-wait db

report() { opreport "$@" 2>/dev/null; }
# hot_share NAME REPORT: the known profile is 75% in hot_a and 25% in hot_b.
hot_share() { near "$1" 75 5 "$(share ' hot_a$' ' hot_[ab]$' "$2")"; }
# work NAME SECONDS: a command for a guest.  Its program is a copy that dom0 does not have.
work() { echo "cp /bin/spin /tmp/$1 && /tmp/$1 0 $2"; }

refuses "one guest cannot be both active and passive" 'both' \
	opcontrol --start-daemon --active-domains=web --passive-domains=web

lab-in web "opcontrol --start && $(work mine 0.5)" >/dev/null 2>&1
succeeds "dom0's daemon starts, with guests that have no daemon yet" opcontrol --start-daemon \
	"--active-domains=$web,$db,$mute" --passive-domains=all --passive-overhead=20 --passive-images=uni=/images/tiny
succeeds "a guest starts with the classic options" \
	lab-in db "opcontrol --start --xen=/bin/spin --event=CPU_CLK_UNHALTED:9000000 --separate=cpu"
matches "and is told that dom0's settings will apply" 'dom0 has listed this guest' "$err"
succeeds "dom0 starts" opcontrol --start
matches "X5: the guest that never joins is named" "domain $mute \(mute\) has not joined" "$err"
lacks "and the others are not" '\((web|db)\)' "$err"
matches "a guest's status gives dom0's event" 'dom0 controls.*TIMER:1000000' "$(lab-in db 'opcontrol --status')"

lab-in web "$(work erased 0.3)"
succeeds "dom0 resets while its guests sample" opcontrol --reset
# One at a time, so that none waits for a CPU.
lab-in web "$(work server 1.5)"
lab-in db "$(work database 1.5)"
spin 0 1.5
xl unpause uni
sleep 4
xl pause uni
succeeds "dom0 stops" opcontrol --stop

host=$(report -l)
hot_share "one report has dom0's shares" "$(echo "$host" | grep -v ' domain')"
hot_share "an active PV guest's" "$(echo "$host" | grep " server .* domain$web-apps ")"
hot_share "an active PVH guest's" "$(echo "$host" | grep " database .* domain$db-apps ")"
hot_share "and a passive guest's" "$(echo "$host" | grep " domain$uni-kernel ")"
near "1.5 s of a guest's CPU time are 1500 samples" 1500 200 "$(samples ' server ' "$host")"
matches "a guest's kernel functions have names" "domain$db-kernel +[a-z_]+$" "$host"
lacks "no sample from before the reset arrives after it" ' (erased|mine) ' "$host"
equal "the guests and dom0 share one column" 1 "$(echo "$host" | grep -c '^Counted\|^Profiling through')"

domains=$(report --domains)
matches "--passive-domains=all leaves an active guest to its daemon" 'web .* active' "$domains"
matches "X5: --domains names the absent guest" 'mute .* absent' "$domains"
matches "X5: and so does --status" 'mute.*absent' "$(opcontrol --status)"

counts() { awk '/^ *[0-9]+ / { print $1, $NF }' | sort; }
equal "opreport in the guest has the same counts" \
	"$(report -l domain:web | counts)" "$(lab-in web 'opreport -l' 2>/dev/null | counts)"
# shellcheck disable=SC2016 # for the guest's shell
own=$(lab-in web 'opreport session:$(basename /var/lib/oprofile/samples/own-*)' 2>/dev/null)
near "dom0's reset spared what the guest recorded for itself" 500 100 "$(samples ' mine$' "$own")"

before=$(samples . "$(report domain:web)")
lab-in web "$(work unseen 0.2)"
succeeds "dom0 saves" opcontrol --save=first
equal "a guest samples nothing after dom0's stop" "$before" "$(samples . "$(report session:first domain:web)")"
succeeds "dom0 shuts down" opcontrol --shutdown
run lab-in web "$(work after 0.5); opcontrol --dump; opreport"
near "the guest then carries on for itself" 500 100 "$(samples ' after$' "$out")"
lacks "and dom0 leaves nothing in xenstore" oprofile "$(xenstore-list "/local/domain/$web")"

# Dom0 first this time, and with other settings.  The database's daemon only waits, as at boot.
lab-in db 'opcontrol --shutdown; opcontrol --reset; opcontrol --start-daemon' >/dev/null 2>&1
lab-in web 'opcontrol --shutdown' >/dev/null
equal "a guest that is only available takes no samples" 0 \
	"$(samples . "$(lab-in db 'spin 0 0.2; opcontrol --dump; opreport' 2>/dev/null)")"
succeeds "X5: dom0 starts before a guest does" opcontrol --start --active-domains=web,db \
	--passive-domains=none --event=TIMER:2000000 --callgraph=8 --separate=thread
run lab-in web "opcontrol --start"
matches "X5: which is told that dom0 is in control" 'dom0 controls.*TIMER:2000000.*depth \(8\)' "$err"
pid=$(lab-in db "cp /bin/spin /tmp/deep; /tmp/deep 0 1 & echo \$!; wait")
lab-in web "$(work late 0.5)"
lab-in web generated
succeeds "dom0 dumps" opcontrol --dump
near "generated code gets the name that its runtime gives it afterwards" 250 50 \
	"$(samples ' count_down$' "$(report -l --merge=all domain:web)")"
near "X5: the guest that came late is counted" 250 50 "$(samples ' late$' "$(report --merge=all domain:web)")"
near "dom0's period and separation apply" 500 100 "$(samples ' deep$' "$(report domain:db "tgid:$pid")")"

xl destroy db
succeeds "X12: dom0 shuts down after a guest is destroyed" opcontrol --shutdown
stacks=$(report --format=folded domain:db | awk '{ print $NF, $0 }')
near "whole stacks arrive, and keep their names when the guest is gone" 75 8 \
	"$(share ';main;work;hot_a ' ';hot_[ab] ' "$stacks")"
lacks "X12: no zombie is left" null "$(xl list)"

# The lab has no counters, so dom0's are played at perf_event_open.
opcontrol --reset
succeeds "X4: dom0 samples cycles, and the guest has only a timer" env LD_PRELOAD=/bin/fake-pmu.so FAKE_PMU=works \
	opcontrol --start --active-domains=web --event=CPU_CLK_UNHALTED:1000000 --callgraph=0 --separate=none
lab-in web "$(work timed 0.3)"
spin 0 0.3
opcontrol --shutdown >/dev/null
host=$(report)
matches "X4: cycles are dom0's column" '^ +[1-9][0-9]+ +[0-9.]+ +0 +0 spin$' "$host"
matches "X4: and the timer is the guest's" "^ +0 +0 +[1-9][0-9]+ +[0-9.]+ domain$web-apps\$" "$host"
finish
