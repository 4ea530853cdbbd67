# shellcheck shell=sh
# Guests that come and go while they are sampled, and a daemon that is killed.
# lab-timeout: 2400
# lab-counted: 1

has_samples() { opcontrol --dump && [ "$(figure "$1" taken)" -ge "$2" ]; }
# grows NAME: the guest gains samples from now on.
grows() { opcontrol --dump && eventually has_samples "$1" $(($(figure "$1" taken) + 20)); }
has_crashed() { state "$1" | grep -q c; }
has_boots() { opcontrol --dump && [ "$(grep -l "$1" /var/lib/oprofile/samples/current/domain*/record | wc -l)" -ge "$2" ]; }
no_monitors() { ! pidof xl; }
no_sampler() { ! pidof opd-xen-sampler; }

comings_and_goings() {
	lab-guest steady tiny pv idle=90 "cpus='1'"
	opcontrol --start --passive-domains=all --callgraph=8 --unwind=fp --event=TIMER:5000000

	lab-guest brief tiny pvh idle=80 "cpus='1'"
	succeeds "a guest that starts later is sampled" grows brief
	xl destroy brief
	succeeds "X12: nothing keeps a destroyed guest alive" eventually no_zombies
	opcontrol --dump
	before=$(figure brief taken)
	succeeds "X12: the others carry on" grows steady
	equal "X12: its count stops growing, and its samples are kept" "$before" \
		"$(samples . "$(opreport -l domain:brief)")"

	lab-guest crasher tiny pv "crash=1 idle=50" "cpus='1'" "on_crash='preserve'"
	eventually has_crashed crasher
	opcontrol --dump
	before="$(figure crasher looks) $(figure crasher waiting-ns)"
	grows steady
	equal "a guest that has crashed is neither seen at work nor waiting" "$before" \
		"$(figure crasher looks) $(figure crasher waiting-ns)"
	guests destroy
	eventually no_monitors

	lab-guest looper tiny pv "crash=1 idle=50" "cpus='1'" "on_crash='restart'"
	succeeds "each boot of a guest has a directory of its own" eventually has_boots looper 2
	succeeds "and its samples go on growing" grows looper
	kill "$(pidof xl)" # which restarts it
	guests destroy
}

changing_lists() {
	lab-guest one tiny pv idle=90 "cpus='1'"
	lab-guest two tiny pv idle=90 "cpus='1'"
	opcontrol --start
	sleep 1
	opcontrol --dump
	between "with no Xen option, a guest's CPU time is recorded" 1 "$(figure Domain-0 sampling-ns)" "$(figure one cpu-ns)"
	between "and so is dom0's" 1 "$(figure Domain-0 sampling-ns)" "$(figure Domain-0 cpu-ns)"

	opcontrol --passive-domains=one
	succeeds "X1: a list given to a running daemon is honoured" grows one
	opcontrol --passive-domains=two
	opcontrol --dump
	before=$(figure one taken)
	succeeds "a guest that joins the list is sampled" grows two
	equal "one that left it is not" "$before" "$(figure one taken)"

	opcontrol --shutdown
	xl destroy two
	opcontrol --reset
	run opcontrol --start
	matches "a listed guest that has gone is named at the start" "two.* is gone" "$err"
	opcontrol --stop
	matches "and in the report" "two .*absent" "$(opreport --domains)"
	guests destroy
}

is_running() { state victim | grep -qv p; }
is_paused() { [ ! -e /tmp/stop-in-pause ] && ! is_running; }
samplers() { pidof opd-xen-sampler | tr ' ' '\n' | sort -n; }
daemon() { cat /var/lib/oprofile/lock; }

# catch_in_pause [OPTION...]: starts sampling, and returns with the sampler stopped in a pause.
catch_in_pause() {
	LD_PRELOAD=/images/stop-in-pause.so opcontrol --start --passive-domains=victim --callgraph=8 \
		--unwind=fp --event=TIMER:5000000 >/dev/null 2>&1
	touch /tmp/stop-in-pause
	eventually is_paused || fail "the sampler is caught in a pause"
	sampler=$(samplers | tail -n 1)
}

pauses() {
	lab-guest victim tiny pv idle=80 "cpus='1'"

	touch /tmp/stop-in-pause
	LD_PRELOAD=/images/stop-in-pause.so opcontrol --start --passive-domains=victim
	grows victim
	succeeds "without call graphs no domain is ever paused" rm /tmp/stop-in-pause
	opcontrol --shutdown

	catch_in_pause
	kill -KILL "$(daemon)"
	kill -CONT "$sampler"
	succeeds "the sampler ends with the daemon" eventually no_sampler
	succeeds "X13: a daemon that is killed in a pause leaves the guest running" is_running

	catch_in_pause
	xl pause victim
	kill -KILL "$(daemon)"
	kill -TERM "$sampler"
	kill -CONT "$sampler"
	eventually no_sampler
	equal "X13: an administrator's pause is never undone" --p--- "$(state victim | tr b -)"
	xl unpause victim
	succeeds "X13: and a sampler that is interrupted leaves none of its own" is_running

	catch_in_pause
	kill -KILL "$sampler"
	succeeds "X13: even a sampler that is killed in a pause leaves the guest running" eventually is_running
	succeeds "sampling then goes on" grows victim
	run opreport
	matches "and reports tell of the gap" "has a gap" "$err"
	guests destroy
}

afresh
for story in comings_and_goings changing_lists pauses; do
	$story
	afresh
done
finish
