# Run by /bin/sh once the host has died, or cannot clean up by itself: ends the
# tree of process $root and removes $private. See watchdog_unix.go for the
# variables and tree_unix.go for the rules. $scope is "tree", "root" (keep the
# descendants) or "blind" (the process table is not ours to read).

newline='
'
variable=AGENTRUNNER_TREE_$mark=1

# Each system has a function that sets $table to "pid:start:parent:session" for
# each live process, and one that sets $marked to the marked pids.
linux_table() {
	# Descriptor 3 lists the processes that are older than the tree, in the form
	# of ls. This shell is not among them, so an empty answer is a failure.
	stats= environs= limits=
	for pid in $(ls -1i /proc | grep -vwFf /proc/self/fd/3 | grep -o ' [0-9][0-9]*$'); do
		stats="$stats $pid/stat" environs="$environs $pid/environ" limits="$limits $pid/limits"
	done
	[ -n "$stats" ] || stats='[0-9]*/stat' environs='[0-9]*/environ' limits='[0-9]*/limits'
	table=
	cd /proc || return
	rows=$(grep -as ') ' $stats /dev/null)
	set -f
	IFS=$newline
	for row in $rows; do
		# The name, in parentheses, may hold anything. The shortest match is quicker.
		fields=${row#*) }
		case $fields in *') '*) fields=${row##*) } ;; esac
		IFS=' '
		set -- $fields
		[ $# -lt 20 ] || [ "$1:${18}" = Z:1 ] || table="$table ${row%%/*}:${20}:$2:$4"
	done
	unset IFS
	set +f
}

linux_marked() {
	for file in $(
		grep -lsF "$variable" $environs
		grep -ls "^Max file locks  *$mark " $limits
	); do
		marked="$marked${file%/*} "
	done
}

# The ps of macOS shows no session, so the process group stands in for it.
darwin_table() { table=$(darwin_rows); }

darwin_rows() {
	ps -ax -o pid= -o ppid= -o pgid= -o state= -o lstart= |
		while read -r pid parent group state _ month day time _; do
			case $state in
			Z*) ;;
			*) echo "$pid:$month-${day#0}-$time:$parent:$group" ;;
			esac
		done
}

darwin_marked() {
	# The brackets keep grep from finding itself.
	marked=" $(ps -axwwE -o pid= -o command= | grep " ${variable%1}[1]" |
		while read -r pid _; do printf '%s ' "$pid"; done)"
}

# scan sets $alive to the pids of the tree, and fails if there are none.
scan() {
	alive=' '
	if [ "$scope" = blind ]; then
		kill -0 "$root" && alive=" $root "
		return
	fi
	"${system}_table"
	marked=' '
	[ "$scope" = root ] || "${system}_marked"
	for row in $table; do
		# A session whose number has gone to a stranger is ours no more.
		pid=${row%%:*}
		case $sessions in *" $pid "*)
			case $members in
			*" ${row%:*:*} "*) ;;
			*) sessions="${sessions%% $pid *} ${sessions#* $pid }" ;;
			esac
			;;
		esac
	done
	before=
	while [ "$before" != "$alive" ]; do
		before=$alive
		for row in $table; do
			pid=${row%%:*} process=${row%:*:*} session=${row##*:}
			case $alive in *" $pid "*) continue ;; esac
			belongs || continue
			alive="$alive$pid "
			case $members in *" $process "*) continue ;; esac
			members="$members$process "
			[ "$session" != "$pid" ] || sessions="$sessions$pid "
		done
	done
	[ "$alive" != ' ' ]
}

belongs() {
	case $members in *" $process "*) return 0 ;; esac
	[ "$scope" = tree ] || return 1
	parent=${row%:*}
	case $alive in *" ${parent##*:} "*) return 0 ;; esac
	case $sessions in *" $session "*) return 0 ;; esac
	case $marked in *" $pid "*) return 0 ;; esac
	return 1
}

any_alive() {
	for pid in "$@"; do kill -0 "$pid" && return; done
	return 1
}

# linger gives the processes ten times $tenth seconds to exit.
linger() {
	for _ in 1 2 3 4 5 6 7 8 9 10; do
		any_alive "$@" || return
		sleep "$tenth"
	done
}

members=" $root:$root_start $members"
sessions=" ${sessions:-$root }"

# A process that forks and exits during one scan hides its child from it, but
# not from the next.
if scan || scan; then
	# The agent has just seen the end of its stdin, and may be saving its state.
	case $alive in *" $root "*)
		linger "$root"
		scan
		;;
	esac
	kill -TERM $alive
	linger $alive
	for _ in 1 2 3 4 5 6 7 8 9 10; do
		scan || scan || break
		kill -KILL $alive
		sleep 0.05
	done
fi
[ -z "$private" ] || rm -rf -- "$private"
