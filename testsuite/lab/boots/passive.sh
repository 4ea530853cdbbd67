# shellcheck shell=sh
# Passive guests with known profiles.  Shares are asserted here, so time is counted.
# lab-timeout: 2400
# lab-counted: 1

# true_share ID: hot_a's share by the guest's own timing.
true_share() { lab-peek "$1" hot_a_ns hot_b_ns | awk '{ print 100 * $1 / ($1 + $2) }'; }

whole_host() {
	lab-guest -p other tiny pv idle=80 "cpus='1'"
	lab-guest -p web tiny pv slow=200 "cpus='1'"
	lab-guest -p db tiny pvh "swap=1 slow=200" "cpus='1'"
	opcontrol --passive-overhead=5 # a short run then has looks enough
	succeeds "the setup is saved" \
		opcontrol --xen=/images/xen-syms --passive-domains=2,3 --passive-images=/images/tiny,/images/tiny
	succeeds "X6: the daemon starts on stock Xen" opcontrol --start-daemon --passive-domains=2,3
	matches "X9: the start says what cannot be seen, and which setting would change that" vpmu=on "$err"
	status_text=$(opcontrol --status)
	matches "X1: the status shows Xen's image" /images/xen-syms "$status_text"
	matches "X1: the status shows the domain list" "Passive domains: 2,3" "$status_text"
	record 10 1 2 3

	report=$(opreport -lt1)
	near "X3: a PV guest's functions have their shares" 75 5 "$(share 'domain2-kernel.*hot_a' domain2- "$report")"
	near "X3: the same addresses in a PVH guest have theirs" 25 5 "$(share 'domain3-kernel.*hot_a' domain3- "$report")"
	near "X2: a guest's total is its CPU time" 100 3 \
		"$(percent "$(samples domain2- "$report")" "$(lab-peek 2 hot_a_ns hot_b_ns | awk '{ print ($1 + $2) / 1e6 }')")"
	lacks "a guest that is not listed has no samples" domain1- "$(opreport -l)"
	between "yet its CPU time is known" 100 3000 "$(figure other cpu-ns)"
	between "guests that share a CPU are seen to wait" 60 220 "$(percent "$(figure web waiting-ns)" "$(figure web cpu-ns)")"
	domains=$(opreport --domains)
	echo "$domains"
	matches "--domains has the PV guest" "web .*PV .*passive" "$domains"
	matches "--domains has the PVH guest" "db .*PVH .*passive" "$domains"
	matches "--domains has the guest that is not listed" "other .*unprofiled" "$domains"
	opreport --xml >host.xml
	guests destroy
}

idle_host() {
	asleep=$(lab-guest asleep tiny pv sleep=1)
	lab-guest -p held tiny pvh
	refuses "X2: an unknown id is refused by number" 99 opcontrol --passive-domains="$asleep,99"
	opcontrol --start --passive-domains=asleep,held
	sleep 10
	opcontrol --stop
	equal "X2: a guest that sleeps has no samples" 0 "$(figure asleep taken)"
	equal "an idle vCPU is never interrupted" 0 "$(figure asleep stolen-ns)"
	matches "X2: it is shown to have been idle" "asleep .*passive" "$(opreport --domains)"
	between "an idle dom0 has next to no samples" 0 400 "$(figure Domain-0 taken)"
	equal "X13: a guest that its owner paused stays paused" --p--- "$(state held)"
	equal "X13: it has no samples, and waits for nothing" "0 0" "$(figure held taken) $(figure held waiting-ns)"
	guests destroy
}

# estimate NAME MARGIN SECONDS CPU TYPE COMMAND_LINE
estimate() {
	id=$(lab-guest -p subject tiny "$5" "$6" "cpus='$4'")
	opcontrol --reset
	opcontrol --passive-domains=subject --passive-images=/images/tiny
	record "$3" "$id"
	near "$1" "$(true_share "$id")" "$2" "$(share hot_a hot_ "$(opreport -l domain:subject)")"
	xl destroy subject
}

accuracy() {
	opcontrol --passive-overhead=3
	estimate "a guest that works in long and short bursts has true shares" 6 20 1 pv burst=1
	estimate "a half-idle guest on dom0's own CPU has true shares" 6 5 0 pvh idle=50
	equal "the looks from its own CPU are counted" "$(figure subject looks)" "$(figure subject same-cpu-looks)"
}

stacks() {
	id=$(lab-guest -p unikernel tiny pvh "" "cpus='1'")
	opcontrol --passive-domains=unikernel --passive-images=/images/tiny --callgraph=16 --unwind=fp
	record 3 "$id"
	between "with call graphs too, looks take less than 1% of a guest's time" 0.01 1 \
		"$(percent "$(figure unikernel stolen-ns)" "$(figure unikernel cpu-ns)")"
	folded=$(opreport --format=folded domain:unikernel | awk '{ print $NF, $0 }')
	between "a guest that holds still gives whole stacks" 95 100 "$(share 'guest_main;work;hot_[ab] ' . "$folded")"
	xl destroy unikernel
}

overhead() {
	id=$(lab-guest -p busy tiny pv "" "cpus='1'")
	opcontrol --passive-domains=busy
	record 3 "$id"
	between "looks take less than 1% of a guest's time" 0.01 1 "$(percent "$(figure busy stolen-ns)" "$(figure busy cpu-ns)")"
	near "with no image, a guest still has its total, in its kernel" 100 3 \
		"$(percent "$(samples "domain$id-kernel" "$(opreport -l)")" "$(figure busy cpu-ns)")"
	xl destroy busy
}

hypervisor() {
	pv=$(lab-guest -p pv tiny pv hyper=5000 "cpus='1'")
	pvh=$(lab-guest -p pvh tiny pvh hyper=1000 "cpus='1'")
	narrow=$(lab-guest -p narrow tiny32 pvh "" "cpus='1'")
	opcontrol --passive-overhead=5 --xen=/images/xen-syms --passive-domains=all \
		--passive-images=pv=/images/tiny,pvh=/images/tiny,narrow=/images/tiny32
	record 6 "$pv" "$pvh"
	record 5 "$narrow"
	report=$(opreport -l)
	near "a PV guest's hypercalls are counted under Xen's handler" "$(outside "$pv" pv)" 15 \
		"$(share "domain$pv-xen.*do_xen_version" "domain$pv-" "$report")"
	near "and so are a PVH guest's" "$(outside "$pvh" pvh)" 15 \
		"$(share "domain$pvh-xen.*do_xen_version" "domain$pvh-" "$report")"
	near "a 32-bit guest is sampled" 75 15 "$(share "domain$narrow-kernel.*hot_a" "domain$narrow-" "$report")"
	guests destroy

	run opcontrol --start --xen=/bin/spin --passive-domains=none
	matches "a --xen file that is not the running Xen is set aside aloud" "not the Xen that is running" "$err"
	matches "X9: --check names the setting for samples inside Xen" vpmu=on "$(opcontrol --check 2>&1)"
}

# outside ID NAME: the share of its CPU time that the guest did not spend in hot_a and hot_b.
outside() {
	lab-peek "$1" hot_a_ns hot_b_ns | awk -v all="$(figure "$2" cpu-ns)" '{ print 100 - ($1 + $2) / 1e4 / all }'
}

mirageos() {
	for round in first second; do
		id=$(lab-guest -p unikernel tiny pv "" "cpus='1'")
		run sh -ec "opcontrol --reset
			opcontrol --shutdown
			opcontrol --start-daemon --event=CPU_CLK_UNHALTED:1000000 --xen=/images/xen-syms \
				--passive-domains=$id --passive-images=/images/tiny --no-vmlinux
			opcontrol --start
			/images/let-run 1 $id; xl destroy $id
			opcontrol --stop
			opreport -l | grep domain$id"
		matches "MirageOS's benchmark script works a $round time" "domain$id-kernel +hot_a" "$out$err"
	done
}

for story in whole_host idle_host accuracy overhead stacks hypervisor mirageos; do
	$story
	afresh
done
finish
