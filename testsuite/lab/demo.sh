# shellcheck shell=sh
# What `demo` runs in dom0.
set -e

show() {
	printf '\n# %s\n' "$*"
	"$@"
}

echo "Starting two guests: db runs Linux, and web is a unikernel."
lab-guest db linux pvh >/dev/null
lab-guest web tiny pv "idle=60 hyper=20" >/dev/null
lab-in db 'spin 50 >/dev/null 2>&1 &'
show xl list

# Emulated samples are slow, hence the period and the overhead.
show opcontrol --start --xen=/images/xen-syms --passive-domains=all --passive-images=web=/images/tiny \
	--callgraph=32 --unwind=fp --event=TIMER:5000000 --passive-overhead=3
show sleep 20
show opcontrol --stop
guests pause
show opreport --domains
show opreport --symbols --threshold=1
show opreport --format=flamegraph -o flamegraph.html
echo
echo "Each guest's workload spends three times as long in hot_a as in hot_b."
