"""Debian's own programs at work, as commands for bash."""
import os
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]

REDIS = "redis-server --save '' --port 0 --unixsocket redis.sock & server=$!; until redis-cli -s redis.sock ping; do :; done"
REQUESTS = "redis-benchmark -s redis.sock -q -n 200000 -P 8 -c 4 -r 10000 -t set,get,zadd"

# Each is run again and again.
JOBS = {
    "build": "ls {source}/lib*/*.c {source}/libop/session/*.c | xargs -n1 -P{cpus} gcc -O2 -include "
             "{build}/config.h -I{source} -I/usr/include/libxml2 -DOP_BINDIR=0 -DOP_PKGLIBEXECDIR=0 "
             "-w -c -o /dev/null",
    "perl": "cat $(perl -MConfig -e 'print $Config{{privlib}}')/[A-P]*/*.pm | pod2text --errors=none",
    "redis-restarts": f"{REDIS}; {REQUESTS}; kill $server; wait",
}


def workload(name: str, build: Path, seconds: float) -> str:
    """A command that takes that much CPU time.  A job's own varies by half from run to run."""
    ticks = round(seconds * os.sysconf("SC_CLK_TCK"))
    if name == "program":
        return f"{build}/testsuite/workload/spin 0 {seconds}"
    if name == "redis":
        return (f"exec 3<> <(:); {REDIS}; {REQUESTS} -l & "
                "while read -ra one </proc/$server/stat; read -ra other </proc/$!/stat; "
                f"((one[13] + one[14] + other[13] + other[14] < {ticks})); do read -t 0.2 -u 3; done; "
                "kill $! $server; wait")
    job = JOBS[name].format(source=SOURCE, build=build, cpus=os.cpu_count())
    return f"while read -ra stat </proc/$BASHPID/stat; ((stat[15] + stat[16] < {ticks})); do {job}; done"
